"""Comparing Istio request matches. Where a regular expression leaves doubt, the answer is no."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from servegate.objects.raw import Json, mapping, mappings, text
from servegate.systems.rollouts.model import HEADER, RouteStep


class Condition(NamedTuple):
    exact: str = ""
    prefix: str = ""
    regex: str = ""

    @property
    def start(self) -> str:
        """What every value that fits it starts with."""
        return self.prefix or self.exact

    def includes(self, narrow: "Condition") -> bool:
        return self == narrow or bool(self.prefix and narrow.start.startswith(self.prefix))


# The conditions that must all hold, by "uri", "method" or "header <name>".
Match = dict[str, Condition]


def _conditions(match: Json, path_key: str) -> Match:
    found = {"uri": mapping(match, path_key), "method": mapping(match, "method")}
    for name, value in mapping(match, "headers").items():
        found[f"header {name.lower()}"] = mapping(value)
    return {
        key: Condition(*(text(value, way) for way in Condition._fields))
        for key, value in found.items()
        if value and not _takes_all(key, value)
    }


def _takes_all(key: str, condition: Json) -> bool:
    if key == "uri":
        return condition.get("prefix") == "/" or condition.get("regex") in (".*", "/.*", "^/.*")
    return key == "method" and condition.get("regex") == ".*"


def of_step(step: RouteStep) -> list[Match]:
    matches = mappings(step.field.value, "match")
    if step.kind == HEADER:
        matches = [
            {"headers": {text(match, "headerName"): match.get("headerValue")}} for match in matches
        ]
    return [_conditions(match, "path") for match in matches]


def of_route(route: Json) -> list[Match]:
    """Conditions that a step cannot express, such as a port or a gateway, are left out."""
    return [_conditions(match, "uri") for match in mappings(route, "match")] or [{}]


def common(one: Match, other: Match) -> Match:
    """The requests that fit both of two matches that meet."""
    narrower = {key: one[key] for key in one.keys() & other.keys() if other[key].includes(one[key])}
    return one | other | narrower


class _Node:
    def __init__(self) -> None:
        # One bit for each owner of a match that ends here.
        self.owners = 0
        self.match: Match = {}
        self.branches: dict[str, _Branch] = {}


class _Branch(dict[Condition, _Node]):
    """The conditions on one key that can come next."""

    @cached_property
    def _prefix_lengths(self) -> set[int]:
        return {len(condition.prefix) for condition in self if condition.prefix}

    @cached_property
    def _sorted(self) -> list[Condition]:
        return sorted(self, key=lambda condition: condition.start)

    def wider(self, narrow: Condition) -> set[Condition]:
        prefixes = (narrow.start[:length] for length in self._prefix_lengths)
        return self.keys() & {narrow, *(Condition(prefix=prefix) for prefix in prefixes if prefix)}

    def narrower(self, wide: Condition) -> Iterator[Condition]:
        first = bisect_left(self._sorted, wide.prefix, key=lambda condition: condition.start)
        for place in range(first, len(self)) if wide.prefix else ():
            if not wide.includes(self._sorted[place]):
                return
            yield self._sorted[place]


class MatchTree:
    """Many matches, so that a question costs what its answer does, and not their number.

    Owners are given by their place, and a set of them is an integer with those bits.
    """

    def __init__(self, matches_by_owner: Iterable[list[Match]]) -> None:
        self._root = _Node()
        for owner, matches in enumerate(matches_by_owner):
            for match in matches:
                node = self._root
                # Paths first: they tell matches apart soonest.
                for key in sorted(match, reverse=True):
                    branch = node.branches.setdefault(key, _Branch())
                    node = branch.setdefault(match[key], _Node())
                node.owners |= 1 << owner
                node.match = match

    def covering(self, narrow: Match) -> int:
        """The owners of a match that every request of this one fits."""
        owners, nodes = 0, [self._root]
        while nodes:
            node = nodes.pop()
            owners |= node.owners
            for key in node.branches.keys() & narrow.keys():
                branch = node.branches[key]
                nodes += (branch[condition] for condition in branch.wider(narrow[key]))
        return owners

    def meeting(self, match: Match) -> Iterator[tuple[int, Match]]:
        """The matches that certainly share a request with this one, each after its owners."""
        nodes = [self._root]
        while nodes:
            node = nodes.pop()
            if node.owners:
                yield node.owners, node.match
            for key, branch in node.branches.items():
                own = match.get(key)
                met = branch if own is None else branch.wider(own).union(branch.narrower(own))
                nodes += (branch[condition] for condition in met)


def places(owners: int) -> Iterator[int]:
    while owners:
        lowest = owners & -owners
        yield lowest.bit_length() - 1
        owners ^= lowest
