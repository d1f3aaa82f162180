"""A queue whose flows take turns, so that a long flow does not hold up a short one."""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)
Flow = tuple[Hashable, ...]


class FairQueue(Generic[Item]):
    """Flows nest: those that begin alike share one turn. All must be of one length."""

    def __init__(self) -> None:
        self._flows: dict[Item, Flow] = {}
        # One level for each part of a flow, and the items last. At each level, the next in turn is
        # first.
        self._tree: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self._flows)

    def __contains__(self, item: Item) -> bool:
        return item in self._flows

    def add(self, item: Item, flow: Flow) -> None:
        self.discard(item)
        self._flows[item] = flow
        level = self._tree
        for part in flow:
            level = level.setdefault(part, {})
        level[item] = None

    def discard(self, item: Item) -> None:
        if item in self._flows:
            _prune(self._tree, (*self._flows.pop(item), item))

    def pop(self) -> Item:
        level = self._tree
        while level is not None:
            first: Item = next(iter(level))
            level[first] = level.pop(first)
            level = level[first]
        self.discard(first)
        return first


def _prune(level: dict[Any, Any], path: Flow) -> None:
    first, rest = path[0], path[1:]
    if rest:
        _prune(level[first], rest)
    if not level[first]:
        del level[first]
