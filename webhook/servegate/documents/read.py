"""Finding the Kubernetes objects in files, folders and standard input."""

import os
import pathlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import yaml

from servegate.documents.checkout import Checkout, OutsideError, refuse_escaping_link
from servegate.documents.encodings import encoding_of
from servegate.documents.parse import UNRENDERED, Loader, Parsed, SyntaxProblem, Unusable, parse
from servegate.objects.paths import WHOLE, Key, Path, RepeatedKey
from servegate.objects.raw import Json, mapping, sequence, text

STDIN = "-"
STDIN_NAME = "<stdin>"
MAX_FILE_BYTES = 64 * 2**20
_MOST_ALIKE = 3

SUFFIXES = (".yaml", ".yml", ".json")
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
# JSON writes an emoji as two of these, which YAML refuses.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]\w\w")


class FileProblem(NamedTuple):
    file: str
    # 0 when the whole file is meant.
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.cause}"


def grouped(problems: Iterable[FileProblem]) -> Iterator[str]:
    """One line for each, but a single line for the many that share a cause."""
    by_cause: dict[str, list[FileProblem]] = {}
    for problem in problems:
        by_cause.setdefault(problem.cause, []).append(problem)
    for cause, alike in by_cause.items():
        if len(alike) <= _MOST_ALIKE:
            yield from map(str, alike)
        else:
            files = ", ".join(list(dict.fromkeys(problem.file for problem in alike))[:2])
            yield f"{len(alike)} places, such as {files} (-o json lists them): {cause}"


class FilePosition(NamedTuple):
    file: str
    line: int


class Undoing(NamedTuple):
    """A built object as it would be without one patch."""

    place: FilePosition
    object: Json
    # The fields of the base that the patch takes away.
    dropped: list[str]


@dataclass(frozen=True, slots=True)
class Document:
    object: Json
    file: str
    parsed: Parsed
    # Where the object sits in the parsed text, when that is a List.
    place: Path = WHOLE
    # For built output: where a person would edit a field.
    origin: Callable[[Path], FilePosition] | None = None
    undoings: Callable[[], list[Undoing]] | None = None
    # Where a sync tool puts the object, which names no namespace itself.
    destination: str = ""

    @property
    def placed(self) -> Json:
        """The object in its destination."""
        if not self.destination:
            return self.object
        metadata = mapping(self.object, "metadata") | {"namespace": self.destination}
        return self.object | {"metadata": metadata}

    def repeated_keys(self) -> list[RepeatedKey]:
        """The repeated keys. None for built output, since charts often repeat a label."""
        if self.built or not self.parsed.has_repeats:
            return []
        start = len(self.place)
        return [
            RepeatedKey(Path(path[start:]), self.parsed.line + line, same)
            for path, line, same in _repeats_in(_nodes(self.parsed.source), (), set())
            if path[:start] == tuple(self.place)
        ]

    @property
    def built(self) -> bool:
        """Whether a build made it, so that `parsed` is not the editable text of `file`."""
        return self.origin is not None

    def place_of(self, path: Path = WHOLE) -> FilePosition:
        """The position of the field at `path`, or of its nearest written parent."""
        if self.origin:
            return self.origin(path)
        return FilePosition(self.file, _line_of(self.parsed, (*self.place, *path)))

    def line_of(self, path: Path = WHOLE) -> int:
        return self.place_of(path).line

    def objects_under(self, key: str) -> list["Document"]:
        """The objects in the list under `key`, each as a document."""
        found = [
            Document(value, self.file, self.parsed, place)
            for place, value in _unlisted(sequence(self.object, key), self.place / key)
            if text(value, "apiVersion") and text(value, "kind")
        ]
        return (
            [replace(inner, origin=partial(self._place_within, inner.place)) for inner in found]
            if self.built
            else found
        )

    def _place_within(self, place: Path, path: Path) -> FilePosition:
        return self.place_of(Path((*place[len(self.place) :], *path)))


@dataclass
class Inputs:
    documents: list[Document] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    sorts: dict[FileProblem, Unusable | None] = field(default_factory=dict)

    def add_problem(self, problem: FileProblem, sort: Unusable | None) -> None:
        self.problems.append(problem)
        self.sorts[problem] = sort


def read_paths(paths: Iterable[str], *, repeats: bool = False) -> Inputs:
    """Every object that can be read, and a problem for each thing that cannot."""
    inputs = Inputs()
    seen: set[str] = set()
    for path in paths:
        in_folder = path != STDIN and os.path.isdir(path)
        for file in _files_under(path, inputs.problems) if in_folder else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                _read_file(file, inputs, named=not in_folder, repeats=repeats)
    return inputs


def read_file(path: str, *, named: bool) -> Inputs:
    """A file that the user has `named` must hold nothing but objects."""
    inputs = Inputs()
    _read_file(path, inputs, named=named, repeats=True)
    return inputs


def read_text(content: str, file: str = "<text>", *, repeats: bool = False) -> Inputs:
    inputs = Inputs()
    _collect(content, file, inputs, named=True, repeats=repeats)
    return inputs


def text_of(path: pathlib.Path) -> str:
    """A file's text, decoded leniently for searching. Empty if it cannot be read."""
    try:
        raw = _bytes_of(str(path.absolute())) if os.path.isfile(path) else b""
    except OSError:
        return ""
    try:
        return decode(raw)
    except SyntaxProblem:
        return raw.decode(errors="replace")


def printable(path: str | pathlib.Path) -> str:
    """A path as text that can be printed, even if the name is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _files_under(folder: str, problems: list[FileProblem]) -> Iterator[str]:
    def report(error: OSError) -> None:
        problems.append(FileProblem(str(error.filename), 0, str(error.strerror)))

    try:
        refuse_escaping_link(folder)
    except OutsideError as error:
        report(error)
        return
    checkout = Checkout.around(folder)
    for parent, folders, files in os.walk(folder, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = pathlib.Path(parent, name)
            # Reading a pipe would never end. A dangling link is read, and so reported.
            readable = os.path.isfile(path) or not os.path.exists(path)
            if name.lower().endswith(SUFFIXES) and not name.startswith(".") and readable:
                if os.path.islink(path) and not checkout.holds(path):
                    report(OutsideError(path))
                else:
                    yield str(path)


def _read_file(path: str, inputs: Inputs, *, named: bool, repeats: bool) -> None:
    file = STDIN_NAME if path == STDIN else printable(path)
    try:
        raw = _bytes_of(path)
        # A folder may hold YAML and JSON of any other sort, size and encoding.
        if named or _mentions_an_object(raw):
            _collect(decode(raw), file, inputs, named=named, repeats=repeats)
    except OSError as error:
        inputs.problems.append(FileProblem(file, 0, str(error.strerror)))
    except SyntaxProblem as problem:
        inputs.add_problem(FileProblem(file, problem.line, problem.cause), problem.sort)


def _bytes_of(path: str) -> bytes:
    """Read at most one byte past the limit, which is enough to tell that a file is too large."""
    if path == STDIN:
        return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    refuse_escaping_link(path)
    with open(path, "rb") as stream:
        return stream.read(MAX_FILE_BYTES + 1)


def _mentions_an_object(raw: bytes) -> bool:
    letters = raw.replace(b"\0", b"")  # UTF-16 puts a NUL beside each ASCII letter.
    return b"apiVersion" in letters or (b"kind" in letters and b"metadata" in letters)


def decode(raw: bytes) -> str:
    if len(raw) > MAX_FILE_BYTES:
        raise SyntaxProblem(0, f"larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    encoding = encoding_of(raw)
    try:
        content = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        cause = f"not valid {encoding[:6].upper()}; save it as UTF-8"
        raise SyntaxProblem(line, cause, Unusable.ENCODING) from None
    # Files joined with `cat` keep their byte order marks, at the start of a line.
    content = content.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    return content.removeprefix("\ufeff")


def _collect(
    content: str, file: str, inputs: Inputs, *, named: bool, repeats: bool = False
) -> None:
    for parsed in parse(content, repeats=repeats):
        if isinstance(parsed, SyntaxProblem):
            inputs.add_problem(FileProblem(file, parsed.line, parsed.cause), parsed.sort)
            continue
        for place, value in _unlisted(parsed.value, WHOLE):
            if templated := _templated_field(value):
                line = _line_of(parsed, (*place, *templated))
                inputs.add_problem(FileProblem(file, line, UNRENDERED), Unusable.TEMPLATE)
            elif text(value, "apiVersion") and text(value, "kind"):
                inputs.documents.append(Document(value, file, parsed, place))
            elif named or _resembles_an_object(value):
                cause = f"not a Kubernetes object: {_what_is_missing(value)}"
                inputs.add_problem(
                    FileProblem(file, _line_of(parsed, place), cause), Unusable.NO_OBJECT
                )


def _templated_field(value: Any) -> tuple[str, ...]:
    """A template can be valid YAML. Elsewhere `{{` may be meant, as in Argo's `{{args.x}}`."""
    return next((path for path in _IDENTITY if "{{" in text(value, *path)), ())


def _unlisted(value: Any, place: Path) -> Iterator[tuple[Path, Any]]:
    """The items of a List or an array, at any depth; anything else as it is."""
    kind = text(value, "kind")
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unlisted(item, place / index)
    elif kind.endswith("List") and isinstance(value.get("items", 0), list | None):
        # The API server leaves the type off the items of a typed list.
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
        items = [
            implied | item if isinstance(item, dict) and "kind" not in item else item
            for item in value["items"] or []
        ]
        yield from _unlisted(items, place / "items")
    elif value is not None:
        yield place, value


def _resembles_an_object(value: Any) -> bool:
    keys = set(value) if isinstance(value, dict) else set()
    return "metadata" in keys and not keys.isdisjoint({"kind", "apiVersion"})


def _what_is_missing(value: Any) -> str:
    if not isinstance(value, dict):
        return "it is not a mapping"
    return "it has no " + " and no ".join(k for k in ("apiVersion", "kind") if not text(value, k))


@lru_cache(maxsize=1)
def _nodes(source: str) -> Any:
    """Parsed again, with positions: only the few documents with a finding pay for them."""
    try:
        return yaml.compose(_SURROGATE.sub(r"\\ufffd", source), Loader)
    except yaml.YAMLError:
        return None


def _repeats_in(
    node: Any, path: tuple[Key, ...], entered: set[int]
) -> Iterator[tuple[tuple[Key, ...], int, bool]]:
    """The path of each key that a later one replaces, its line, and whether the values agree."""
    if id(node) in entered:
        return
    entered.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _repeats_in(item, (*path, index), entered)
    elif isinstance(node, yaml.MappingNode):
        last = {str(key.value): (key, value) for key, value in node.value}
        for key, value in node.value:
            last_key, last_value = last[name := str(key.value)]
            if key is last_key:
                yield from _repeats_in(value, (*path, name), entered)
            elif name != "<<":
                same = yaml.serialize(value) == yaml.serialize(last_value)
                yield (*path, name), key.start_mark.line, same


def _line_of(parsed: Parsed, path: tuple[Key, ...]) -> int:
    return parsed.line + _lines_above(parsed.source, path)


@lru_cache(maxsize=4096)
def _lines_above(source: str, path: tuple[Key, ...]) -> int:
    """Cached, since a finding is placed once to drop repeats and again for the report."""
    node = _nodes(source)
    if node is None:
        return 0
    line: int = node.start_mark.line
    for step in map(str, path):
        if isinstance(node, yaml.SequenceNode) and step.isdecimal() and int(step) < len(node.value):
            marked = node = node.value[int(step)]
        elif isinstance(node, yaml.MappingNode) and (
            pair := next((pair for pair in reversed(node.value) if pair[0].value == step), None)
        ):
            marked, node = pair
        else:
            break
        line = marked.start_mark.line
    return line
