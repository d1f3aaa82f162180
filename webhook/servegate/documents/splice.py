"""Edits by path, made in the user's own file. Whatever they do not touch keeps its bytes."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from operator import getitem
from typing import Any, NamedTuple

import yaml

from servegate.documents.encodings import encoding_of
from servegate.documents.parse import Parsed, parse
from servegate.documents.read import Document
from servegate.documents.replacements import Editor, Refused, Replacement
from servegate.objects.edits import Edit, Operation, apply_edits
from servegate.objects.fields import Field
from servegate.objects.paths import Path

# What reading drops: the first half of a CRLF, and a byte order mark at the start of a line.
_DROPPED = re.compile("\r(?=\n)|(?<![^\r\n])\ufeff")
_LINE_END = re.compile(r"\r\n?|\n")
_UNFORESEEN = "the file is written in a way that servegate cannot edit faithfully"


class Change(NamedTuple):
    """Edits that are made together or not at all. No change may depend on another."""

    document: Document
    edits: Sequence[Edit]


class Spliced(NamedTuple):
    content: bytes
    # Why a change was left out, by its position.
    refused: dict[int, str]


def splice(raw: bytes, changes: Sequence[Change]) -> Spliced:
    """`raw` is the content from which the changes' documents were read."""
    encoding = encoding_of(raw)
    written = raw.decode(encoding)
    line_end = found[0] if (found := _LINE_END.search(written)) else "\n"
    # Reading ends the last line.
    added = "" if written.endswith(("\n", "\r")) else line_end
    text = _Text(written + added, line_end)
    starts = [0, *accumulate(len(line) + 1 for line in text.plain.split("\n"))]
    by_start: dict[int, dict[int, Change]] = {}
    refused: dict[int, str] = {}
    for number, change in enumerate(changes):
        parsed = change.document.parsed
        start = text.plain.find(parsed.source, starts[min(parsed.line, len(starts)) - 1])
        if start < 0:
            refused[number] = "the file has changed since it was read"
        else:
            by_start.setdefault(start, {})[number] = change
    pieces, done = [], 0
    for start, own in sorted(by_start.items()):
        parsed = next(iter(own.values())).document.parsed
        first, last = text.offset(start), text.offset(start + len(parsed.source))
        part = _Text(text.written[first:last], line_end)
        part, _ = _as_many_as_possible(part, parsed.value, list(own.items()), refused)
        pieces += [text.written[done:first], part.written]
        done = last
    result = "".join(pieces) + text.written[done:]
    if not result.endswith(added * 2):
        result = result.removesuffix(added)
    return Spliced(result.encode(encoding), refused)


class _Text:
    """Text as it is written, edited by offsets into the text as it is read."""

    def __init__(self, written: str, line_end: str) -> None:
        self.written, self._line_end = written, line_end
        self.plain = _DROPPED.sub("", written).replace("\r", "\n")
        # The first offset that each dropped character shifts. A line ends before its CR.
        self._shifts = [
            found.start() - count + (found[0] == "\r")
            for count, found in enumerate(_DROPPED.finditer(written))
        ]

    def offset(self, plain: int) -> int:
        return plain + bisect_right(self._shifts, plain)

    def replaced(self, replacements: list[Replacement]) -> "_Text":
        pieces, done = [], 0
        for start, end, new in sorted(replacements):
            first = self.offset(start)
            own = _LINE_END.search(self.written, first)
            pieces += [
                self.written[done:first],
                new.replace("\n", own[0] if own else self._line_end),
            ]
            done = self.offset(end)
        return _Text("".join(pieces) + self.written[done:], self._line_end)


def _as_many_as_possible(
    text: _Text, value: Any, changes: list[tuple[int, Change]], refused: dict[int, str]
) -> tuple[_Text, Any]:
    try:
        return _edited(text, value, [change for _, change in changes])
    except Refused as why:
        if len(changes) == 1:
            refused[changes[0][0]] = str(why)
            return text, value
    half = len(changes) // 2
    text, value = _as_many_as_possible(text, value, changes[:half], refused)
    return _as_many_as_possible(text, value, changes[half:], refused)


_Step = Callable[[Editor], list[Replacement]]


def _edited(text: _Text, value: Any, changes: list[Change]) -> tuple[_Text, Any]:
    """The text, and the value that it has been seen to parse to."""
    by_object: dict[Path, list[Edit]] = {}
    for document, edits in changes:
        by_object.setdefault(document.place, []).extend(edits)
    top = apply_edits({"": value}, [])
    queues = [_steps(top, place, edits) for place, edits in by_object.items()]
    try:
        # The objects of a List do not overlap, so one parse serves a step of each.
        while steps := [step for queue in queues if (step := next(queue, None))]:
            editor = Editor(text.plain + "\n" * (not text.plain.endswith("\n")))
            text = text.replaced([replacement for step in steps for replacement in step(editor)])
    except yaml.YAMLError:
        raise Refused(_UNFORESEEN) from None
    if [part.value if isinstance(part, Parsed) else part for part in parse(text.plain)] != [
        top[""]
    ]:
        raise Refused(_UNFORESEEN)
    return text, top[""]


def _steps(top: Any, place: Path, edits: list[Edit]) -> Iterator[_Step]:
    """The edit steps, each for the text that the previous one leaves. `top` is edited alongside."""
    *above, last = "", *place
    holder = reduce(getitem, above, top)
    for edit in edits:
        yield from _steps_of(edit, Field(holder[last]), place)
        holder[last] = apply_edits(holder[last], [edit])


def _steps_of(edit: Edit, obj: Field, place: Path) -> Iterator[_Step]:
    op, path, value = edit

    def located(editor: Editor, path: Path) -> Path:
        whole = Path((*place, *path))
        depth = editor.merges_into(whole)
        if depth is not None and (
            depth < len(place) or exists(Path(whole[len(place) : depth + 1]))
        ):
            raise Refused("it comes from a merge key (<<), whose text is used elsewhere too")
        return whole

    def exists(path: Path) -> bool:
        return str(path[-1]) in reduce(Field.__getitem__, path.parent, obj)

    if op is Operation.SET:
        yield lambda editor: editor.set(located(editor, path), value)
    elif op is Operation.INSERT:
        yield lambda editor: editor.insert(located(editor, path), value)
    elif op is Operation.REMOVE:
        yield lambda editor: editor.remove(located(editor, path))
    elif path.parent == value.parent and not exists(value):
        yield lambda editor: editor.rename(located(editor, path), value[-1])
    else:
        moved = reduce(Field.__getitem__, path, obj).value

        def take(editor: Editor) -> list[Replacement]:
            nonlocal moved
            removal, moved = editor.take(located(editor, path), moved, located(editor, value))
            return removal

        yield take
        yield lambda editor: editor.set(located(editor, value), moved)
