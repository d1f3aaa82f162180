"""Where each value of one YAML or JSON document is written."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from servegate.documents.parse import Loader
from servegate.documents.scalars import resolve
from servegate.objects.paths import Key

# The parser refuses these, and `parse` gets around them. Blanking them shifts no offset.
_IN_THE_WAY = re.compile(r"\\u[dD][89a-fA-F]\w\w|^%(YAML|TAG) .*$", re.MULTILINE)
_UP_TO_DASH = re.compile(r"(?:\s|#.*+|[&!]\S*+)*+")


class Entry(NamedTuple):
    """An item of a list, or a key with its value."""

    key: Key
    # The offset of the key, of a block list's dash, or of a flow list's item.
    start: int
    # The offset just after the key or the dash.
    key_end: int
    value: "Node"
    merges: bool = False


@dataclass
class Node:
    event: Any
    # The span includes the anchor and tag, but not the comments and blank lines that follow.
    start: int
    end: int
    entries: list[Entry] = field(default_factory=list)
    # An alias refers to it.
    shared: bool = False

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.event, yaml.ScalarEvent)

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, yaml.SequenceStartEvent)

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    @property
    def is_block(self) -> bool:
        return bool(self.entries) and not self.is_flow

    def holds(self, key: Key) -> bool:
        """Whether the node is a list for an index, or a mapping for any other key."""
        if isinstance(key, int):
            return self.is_list
        return isinstance(self.event, yaml.MappingStartEvent)

    def entry(self, key: Key) -> Entry | None:
        if isinstance(key, int):
            return self.entries[key] if key < len(self.entries) else None
        return next(
            (entry for entry in self.entries if entry.key == key and not entry.merges), None
        )

    def walk(self) -> Iterator["Node"]:
        yield self
        for entry in self.entries:
            yield from entry.value.walk()


def layout_of(source: str) -> Node:
    """`source` is a document that `parse` has read."""
    blanked = _IN_THE_WAY.sub(lambda found: " " * len(found[0]), source)
    following = Loader(blanked).get_event
    anchors: dict[str, Node] = {}

    def read(event: Any) -> Node:
        node = Node(event, event.start_mark.index, event.end_mark.index)
        if node.is_alias:
            anchors.get(event.anchor, node).shared = True
            return node
        if event.anchor:
            anchors[event.anchor] = node
        if node.is_scalar:
            if event.style in ("|", ">"):
                written = source[node.start : node.end]
                keeps_blank_lines = "+" in written.split(None, 1)[0]
                node.end = node.start + len(written[:-1] if keeps_blank_lines else written.rstrip())
            return node
        end = node.start
        while not issubclass(type(inner := following()), yaml.CollectionEndEvent):
            node.entries.append(item(node, read(inner), end) if node.is_list else pair(read(inner)))
            end = node.entries[-1].value.end
        node.end = inner.end_mark.index if node.is_flow else end
        return node

    def item(parent: Node, value: Node, after: int) -> Entry:
        if parent.is_flow:
            return Entry(len(parent.entries), value.start, value.start, value)
        skipped = _UP_TO_DASH.match(source, after)
        dash = skipped.end() if skipped else after
        return Entry(len(parent.entries), dash, dash + 1, value)

    def pair(key: Node) -> Entry:
        written = getattr(key.event, "value", "")
        plain = not getattr(key.event, "style", None)
        meant = resolve(written) if plain else written
        if source[key.start : key.end] != blanked[key.start : key.end]:
            meant = json.loads(source[key.start : key.end])
        name = meant if isinstance(meant, str) else json.dumps(meant)
        return Entry(name, key.start, key.end, read(following()), plain and written == "<<")

    following(), following()  # the start of the stream, and of the document
    return read(following())
