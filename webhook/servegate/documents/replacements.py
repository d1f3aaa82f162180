"""One edit by path, as the smallest replacement in a document's text."""

import json
import re
from typing import Any, NamedTuple

from servegate.documents.layout import Entry, Node, layout_of
from servegate.documents.scalars import resolve
from servegate.documents.style import Carried, Style, column_of, margin_of
from servegate.objects.paths import Key, Path

_COMMA = re.compile(r"(?:\s|#.*+)*+,")
_COLON = re.compile(r"\s*:|")


class Refused(Exception):
    """The edit cannot be made without changing something else. The text says why."""


class Replacement(NamedTuple):
    start: int
    end: int
    text: str = ""


class Editor:
    """`source` ends with a line feed, and has no other line ends."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._root = layout_of(source)
        self._style = Style.of(source, self._root)

    def set(self, path: Path, value: Any) -> list[Replacement]:
        holder, entry, depth = self._find(path)
        for key in reversed(path[depth + 1 :]):
            value = [value] if isinstance(key, int) else {key: value}
        if entry is None:
            return self._add(holder, path[depth], value)
        return self._replace(holder, entry, value)

    def insert(self, path: Path, value: Any) -> list[Replacement]:
        holder, _, depth = self._find(path)
        if depth < len(path) - 1:
            return self.set(path, value)
        return self._add(holder, path[-1], value)

    def rename(self, path: Path, key: Key) -> list[Replacement]:
        holder, entry = self._written(path)
        name = self._style.inline(key, in_flow=holder.is_flow, quote=self._source[entry.start])
        return [Replacement(entry.start, entry.key_end, name)]

    def take(self, path: Path, value: Any, to: Path) -> tuple[list[Replacement], Any]:
        """The first half of a move, and what to set `to` afterwards."""
        holder, entry = self._written(path)
        removal, source = self.remove(path), self._source
        if holder.is_flow:
            return removal, value
        start, end = self._after_colon(holder, entry), self._line_end(entry.value.end)
        column = column_of(source, entry.start)
        if not self._is_in_flow(to):
            return removal, Carried(value, source[start:end], column)
        # The entry's comments cannot move into flow style, so they stay behind.
        scalars = [node for node in entry.value.walk() if node.is_scalar]
        edges = [start, *(edge for node in scalars for edge in (node.start, node.end)), end]
        gaps = (source[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        comments = [
            f"{' ' * column}{comment}\n" for gap in gaps for comment in re.findall("#.*", gap)
        ]
        return [*removal, Replacement(end + 1, end + 1, "".join(comments))], value

    def _is_in_flow(self, path: Path) -> bool:
        start = self._find(path)[0].start
        flows = (node for node in self._root.walk() if node.is_flow and node.entries)
        return any(node.start <= start < node.end for node in flows)

    def remove(self, path: Path) -> list[Replacement]:
        holder, entry = self._written(path)
        _refuse_if_shared(*entry.value.walk())
        if holder.is_flow:
            return self._remove_from_flow(holder, entry)
        source, end = self._source, self._line_end(entry.value.end)
        line = entry.start - column_of(source, entry.start)
        begins_line = not source[line : entry.start].strip()
        if len(holder.entries) == 1:
            empty = "[]" if holder.is_list else "{}"
            if not begins_line:
                return [Replacement(entry.start, end, empty)]
            above, own = self._written(path.parent)
            # After the anchor or tag, if it has one.
            props = holder.event.anchor or holder.event.tag
            colon = self._after_colon(above, own)
            if props:
                colon = holder.start + len(source[holder.start : line].split("#")[0].rstrip())
            return [Replacement(colon, colon, f" {empty}"), Replacement(line, end + 1)]
        if begins_line:
            return [Replacement(line, end + 1)]
        # It shares its line with the dash of the item that it opens.
        following = holder.entries[1].start
        if source[end:following].strip():
            return [Replacement(line + len(source[line : entry.start].rstrip()), end)]
        return [Replacement(entry.start, following)]

    def _find(self, path: Path) -> tuple[Node, Entry | None, int]:
        """The last collection that is written on the path, its entry, and which key that is."""
        holder, depth = self._root, 0
        while True:
            _refuse_if_shared(holder)
            entry = holder.entry(path[depth])
            if entry is None or depth == len(path) - 1:
                return holder, entry, depth
            if entry.value.is_alias:
                name = entry.value.event.anchor
                raise Refused(f"it lies in the alias *{name}, whose text is used elsewhere too")
            if not entry.value.holds(path[depth + 1]):
                return holder, entry, depth
            holder, depth = entry.value, depth + 1

    def merges_into(self, path: Path) -> int | None:
        """How many keys of the path lead to a mapping where a merge key may give the next."""
        holder, entry, depth = self._find(path)
        return (
            depth if entry is None and any(sibling.merges for sibling in holder.entries) else None
        )

    def _written(self, path: Path) -> tuple[Node, Entry]:
        holder, entry, depth = self._find(path)
        if entry is None or depth < len(path) - 1:
            raise Refused(f"{path} is not written there")
        return holder, entry

    def _line_end(self, offset: int) -> int:
        return self._source.index("\n", offset)

    def _after_colon(self, holder: Node, entry: Entry) -> int:
        colon = None if holder.is_list else _COLON.match(self._source, entry.key_end)
        return colon.end() if colon else entry.key_end

    def _own_margin(self, entry: Entry) -> str | None:
        """The indentation of an entry that begins its line."""
        margin = margin_of(self._source, entry.start)
        return margin if len(margin) == column_of(self._source, entry.start) else None

    def _replace(self, holder: Node, entry: Entry, value: Any) -> list[Replacement]:
        old, style, source = entry.value, self._style, self._source
        _refuse_if_shared(*old.walk())
        # `1.10` reads as 1.1, and a rule that quotes it sees only that.
        written = old.event.value if old.is_scalar and not old.event.style else ""
        if written and written != value == json.dumps(resolve(written)):
            raise Refused(f"it is written {written}, and may mean that and not {value}")
        quote = old.event.style if old.is_scalar and isinstance(value, str) else None
        anchor = f"&{old.event.anchor} " if old.event.anchor and not old.is_alias else ""
        colon = self._after_colon(holder, entry)
        if holder.is_flow:
            text = anchor + style.in_flow(value, self._own_margin(entry), quote)
            if old.start == old.end:
                return [Replacement(entry.key_end, colon, f": {text}")]
            return [Replacement(old.start, old.end, text)]
        nested = bool(value) and isinstance(value, dict | list)
        if not nested or (old.is_flow and old.entries):
            text = anchor + style.inline(value, in_flow=False, quote=quote)
            if old.is_block or old.start == old.end:
                return self._instead_of_lines(colon, old, f" {text}")
            return [Replacement(old.start, old.end, text)]
        margin = " " * column_of(source, entry.start)
        if holder.is_list:
            return [Replacement(colon, old.end, f" {style.block(value, margin + '  ')}")]
        # A comment on the key's line stays on it.
        line_end = self._line_end(colon)
        below = style.after_key(value, margin)
        if old.end <= line_end:
            return [Replacement(colon, max(colon, old.end)), Replacement(line_end, line_end, below)]
        start = line_end if old.start > line_end else colon
        return [Replacement(start, self._line_end(old.end), below)]

    def _instead_of_lines(self, colon: int, old: Node, text: str) -> list[Replacement]:
        line_end = self._line_end(colon)
        if old.start > line_end:
            return [Replacement(colon, colon, text), Replacement(line_end, self._line_end(old.end))]
        return [Replacement(colon, max(colon, old.end), text)]

    def _add(self, holder: Node, key: Key, value: Any) -> list[Replacement]:
        entries, source = holder.entries, self._source
        index = min(key, len(entries)) if isinstance(key, int) else len(entries)
        if holder.is_flow:
            return self._add_to_flow(holder, index, key, value)
        column = column_of(source, entries[0].start)
        margin = " " * column
        text = self._style.block([value] if holder.is_list else {key: value}, margin)
        if index == 0:
            return [Replacement(entries[0].start, entries[0].start, f"{text}\n{margin}")]
        end = self._line_end(entries[index - 1].value.end)
        # Comments that are indented further belong to the entry above them.
        while comment := re.compile(rf"\n {{{column + 1},}}#.*").match(source, end):
            end = comment.end()
        return [Replacement(end, end, f"\n{margin}{text}")]

    def _add_to_flow(self, holder: Node, index: int, key: Key, value: Any) -> list[Replacement]:
        entries, style = holder.entries, self._style
        if not entries:
            return self._fill(holder, [value] if holder.is_list else {key: value})
        margin = self._own_margin(entries[-1])
        text = style.in_flow(value, margin)
        if not holder.is_list:
            text = f"{style.inline(key, in_flow=True)}: {text}"
        separator = ", " if margin is None else f",\n{margin}"
        if index == 0:
            return [Replacement(entries[0].start, entries[0].start, text + separator)]
        end = entries[index - 1].value.end
        return [Replacement(end, end, separator + text)]

    def _fill(self, empty: Node, value: Any) -> list[Replacement]:
        """`{}` and `[]` say nothing of the style that their author wants for entries."""
        for node in self._root.walk():
            for entry in node.entries:
                if entry.value is empty and "#" not in self._source[empty.start : empty.end]:
                    return self._replace(node, entry, value)
        inside = self._style.inline(value, in_flow=True)[1:-1]
        return [Replacement(empty.end - 1, empty.end - 1, inside)]

    def _remove_from_flow(self, holder: Node, entry: Entry) -> list[Replacement]:
        source, entries, end = self._source, holder.entries, entry.value.end
        index = next(i for i, sibling in enumerate(entries) if sibling is entry)
        # The blanks before it go too, unless they end a comment.
        before = source[: entry.start].rstrip()
        start = entry.start if "#" in before[before.rfind("\n") + 1 :] else len(before)
        comma = _COMMA.match(source, end)
        if index + 1 < len(entries) and comma:
            following = entries[index + 1].start
            if source[end:following].strip() == ",":
                return [Replacement(entry.start, following)]
        if comma:
            return [Replacement(start, end), Replacement(comma.end() - 1, comma.end())]
        if index and (previous := _COMMA.match(source, entries[index - 1].value.end)):
            return [Replacement(previous.end() - 1, previous.end()), Replacement(start, end)]
        only_blanks_follow = not source[end : holder.end - 1].strip() and start == len(before)
        return [Replacement(start, holder.end - 1 if only_blanks_follow else end)]


def _refuse_if_shared(*nodes: Node) -> None:
    for node in nodes:
        if node.shared and not node.is_alias:
            raise Refused(
                f"it would change the anchor &{node.event.anchor}, which is used elsewhere"
            )
