"""Where a person would edit a field of a built object."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from servegate.documents.checkout import Checkout
from servegate.documents.read import Document, FilePosition, Undoing, printable, text_of
from servegate.objects.paths import Key
from servegate.objects.paths import Path as FieldPath
from servegate.objects.raw import Json, name_of, text
from servegate.objects.regexes import go_regex

_SOURCE = re.compile(r"^# Source: (.+?) *$", re.MULTILINE)
_ITEM = re.compile(r" *- ")


class Patch(NamedTuple):
    """One thing that a kustomization writes into the objects of a kind and a name."""

    # Regular expressions, as in a patch's target. Empty for any.
    kind: str
    name: str
    # Where in the object it goes; `-` is the end of a list.
    at: tuple[Key, ...]
    value: Any
    # The place of a field of `value`.
    locate: Callable[[FieldPath], FilePosition]


def kustomized(built: Document, source: Document, patches: Sequence[Patch]) -> Document:
    """`patches` are in the order in which they were applied."""
    # A patch that changes nothing today may do so once the source is edited.
    if built.object == source.object and not any(
        targets(patch, source, built) for patch in patches
    ):
        return source

    def origin(path: FieldPath) -> FilePosition:
        reached, same = _follow(source.object, built.object, path)
        best, place = (len(reached), same), source.place_of(reached)
        for patch in reversed(patches):
            if targets(patch, source, built) and (rest := _below(patch, built.object, path)):
                reached, same = _follow(patch.value, *rest)
                if (score := (len(patch.at) + len(reached), same)) > best:
                    best, place = score, patch.locate(reached)
        return place

    def undoings() -> list[Undoing]:
        own = (patch for patch in patches if targets(patch, source, built))
        return [
            undoing for patch in own if (undoing := _undoing(patch, source.object, built.object))
        ]

    return replace(built, file=source.file, origin=origin, undoings=undoings)


def _undoing(patch: Patch, source: Json, built: Json) -> Undoing | None:
    """Each field that the patch reaches is given the base's value again."""
    changed: list[FilePosition] = []
    dropped: dict[str, FilePosition] = {}

    def reach(path: FieldPath) -> FilePosition | None:
        if rest := _below(patch, built, path):
            reached, _ = _follow(patch.value, *rest)
            return patch.locate(reached) if len(reached) == len(rest[1]) else None
        return None

    def undone(old: Any, new: Any, path: FieldPath) -> Any:
        if old == new or path in (("metadata", "name"), ("metadata", "namespace")):
            return new
        if isinstance(old, dict) and isinstance(new, dict):
            result = {key: undone(old.get(key), value, path / key) for key, value in new.items()}
            if (lost := [key for key in old if key not in new]) and (place := reach(path)):
                dropped.update(dict.fromkeys(lost, place))
                result |= {key: old[key] for key in lost}
            return {key: value for key, value in result.items() if value is not None}
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            return [
                undone(*pair, path / index) for index, pair in enumerate(zip(old, new, strict=True))
            ]
        if place := reach(path):
            changed.append(place)
            return old
        return new

    obj = undone(source, built, FieldPath())
    places = [*dropped.values(), *changed]
    return Undoing(places[0], obj, list(dropped)) if places else None


def targets(patch: Patch, source: Document, built: Document) -> bool:
    def matches(pattern: str, *words: str) -> bool:
        if not pattern or pattern in words:
            return True
        regex = go_regex(pattern)
        return regex is not None and any(map(regex.fullmatch, words))

    names = name_of(source.object), name_of(built.object)
    return matches(patch.kind, text(built.object, "kind")) and matches(patch.name, *names)


def _below(patch: Patch, built: Any, path: Sequence[Key]) -> tuple[Any, Sequence[Key]] | None:
    """The built value where the patch writes and the rest of the path, if that leads through it."""
    if len(patch.at) > len(path):
        return None
    for written, key in zip(patch.at, path, strict=False):
        built = _child(built, key)
        if str(written) != str(key) and not (written == "-" and built == patch.value):
            return None
    return built, path[len(patch.at) :]


def _child(value: Any, key: Key) -> Any:
    if isinstance(value, list):
        return value[key] if isinstance(key, int) and key < len(value) else None
    return value.get(key) if isinstance(value, dict) else None


def _follow(written: Any, built: Any, path: Sequence[Key]) -> tuple[FieldPath, bool]:
    """How far a built object's path leads in a written one, and whether it finds the same there."""
    reached = FieldPath()
    for key in path:
        if isinstance(written, list) and isinstance(key, int):
            own = _index_in(written, _child(built, key), key)
        else:
            own = key if isinstance(written, dict) and key in written else None
        if own is None:
            break
        written, built, reached = written[own], _child(built, key), reached / own
    return reached, written == built


def _index_in(written: list[Any], item: Any, index: int) -> Key | None:
    """The index of a built item in the written list, which may differ since patches move items."""
    if _child(written, index) == item:
        return index if index < len(written) else None
    if item in written:
        return written.index(item)
    if name := text(item, "name"):
        named = (n for n, entry in enumerate(written) if text(entry, "name") == name)
        return next(named, None)
    return index if index < len(written) else None


def helm_source(document: Document) -> str:
    """The template that Helm names above a document, as `chart/templates/a.yaml`."""
    found = _SOURCE.search(document.parsed.source)
    return found[1] if found else ""


def templated(built: Document, template: Path, checkout: Checkout) -> Document:
    file = printable(template)

    def origin(path: FieldPath) -> FilePosition:
        content = text_of(template) if checkout.has_file(template) else ""
        return FilePosition(file, _line_in(content, built.object, path))

    return replace(built, file=file, origin=origin)


def _line_in(template: str, obj: Json, path: Sequence[Key]) -> int:
    """A template is no YAML, so its keys are followed by their indentation."""
    lines = template.split("\n")
    kind = re.compile(rf"kind: *[\"']?{re.escape(text(obj, 'kind'))}\b")
    starts = [n for n, line in enumerate(lines) if kind.match(line)] or [0]
    # If the template has several objects of the kind, prefer the one whose name is written out.
    named = re.compile(rf"name: *[\"']?{re.escape(name_of(obj))}[\"']?$")
    at = next((n for n in starts if any(map(named.search, lines[n : n + 4]))), starts[0])
    depth, on_item = -1, True
    for key in path:
        inside = list(_block(lines, at, depth, on_item=on_item))
        if isinstance(key, int):
            items = [(n, lines[n].index("-")) for n in inside if _ITEM.match(lines[n])]
            items = [item for item in items if item[1] == items[0][1]]
            # If fewer items are written, they come from a loop.
            found = items[key : key + 1] or items[-1:]
        else:
            written = re.compile(rf"([ -]*)[\"']?{re.escape(key)}[\"']?:")
            keys = [(n, len(match[1])) for n in inside if (match := written.match(lines[n]))]
            found = sorted(keys, key=lambda pair: pair[1])
            # Not written out, but perhaps within `{...}` on one line.
            found = found or [
                (n, depth) for n in inside if f" {key}:" in lines[n].replace("{", " ")
            ]
        if not found:
            break
        (at, depth), on_item = found[0], isinstance(key, int)
    return at + 1


def _block(lines: list[str], at: int, depth: int, *, on_item: bool) -> Iterator[int]:
    """The lines that belong to the key or the item at a line."""
    if on_item:
        yield at
    for number in range(at + 1, len(lines)):
        line = lines[number].lstrip()
        if not line or line.startswith(("{{", "#")):
            continue
        # A key's list may be indented no further than the key.
        indent = len(lines[number]) - len(line) + (line.startswith("- ") and not on_item)
        if indent <= depth or line.startswith("---"):
            return
        yield number
