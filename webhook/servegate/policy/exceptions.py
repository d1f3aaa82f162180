"""Finding an object's exceptions at a cost that does not grow with their number."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

import msgspec

from servegate.engine.findings import Finding
from servegate.engine.settings import ExceptionInForce
from servegate.objects.paths import parse_path
from servegate.objects.raw import Json
from servegate.policy.reading import DatedException, ServingPolicy

_WILDCARD = re.compile(r"[][*?]")
# How many characters a pattern spells out at its start, and at its end.
_Shape = tuple[int, int]


class ExceptionIndex:
    """Each entry is filed under the literal ends of its patterns, which every match shares."""

    def __init__(self, policies: Iterable[ServingPolicy]) -> None:
        """`policies` are the strongest first."""
        self._shapes: dict[str, set[tuple[_Shape, _Shape]]] = {}
        self._filed: dict[tuple[str, ...], list[int]] = {}
        self._entries: list[tuple[ServingPolicy, DatedException]] = [
            (policy, exception) for policy in policies for exception in policy.exceptions
        ]
        # By rule id, the globs that match it.
        self._globs: dict[str, set[str]] = {}
        for policy in dict.fromkeys(policy for policy, _ in self._entries):
            for glob, reach in policy.reach.items():
                for rule_id in reach:
                    self._globs.setdefault(rule_id, set()).add(glob)
        for position, (_, (entry, _, _)) in enumerate(self._entries):
            place, name = _shape(entry.namespace), _shape(entry.name)
            self._shapes.setdefault(entry.rule, set()).add((place, name))
            key = (entry.rule, *_ends(entry.namespace, place), *_ends(entry.name, name))
            self._filed.setdefault(key, []).append(position)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def candidates(
        self, policies: Collection[ServingPolicy], namespace: str, now: float, rule: str, name: str
    ) -> Iterator[ExceptionInForce]:
        """The exceptions in force in a namespace that may cover this name, the strongest first."""
        for policy, dated in self._near(policies, namespace, now, rule, name):
            yield _in_force(policy, dated, rule)

    def covering(
        self, policies: Collection[ServingPolicy], now: float, finding: Finding, obj: Json
    ) -> Iterator[tuple[ServingPolicy, DatedException]]:
        near = self._near(policies, finding.namespace, now, finding.rule, finding.name)
        return (found for found in near if _in_force(*found, finding.rule).covers(finding, obj))

    def _near(
        self, policies: Collection[ServingPolicy], namespace: str, now: float, rule: str, name: str
    ) -> Iterator[tuple[ServingPolicy, DatedException]]:
        keys = (
            (written, *_ends(namespace, place), *_ends(name, shape))
            for written in (rule, *self._globs.get(rule, ()))
            for place, shape in self._shapes.get(written, ())
        )
        for position in sorted({filed for key in keys for filed in self._filed.get(key, ())}):
            policy, (entry, _, until) = self._entries[position]
            if now < until and policy in policies and fnmatchcase(namespace, entry.namespace):
                yield self._entries[position]


def _in_force(policy: ServingPolicy, dated: DatedException, rule: str) -> ExceptionInForce:
    entry = dated.entry
    expiry = f" until {entry.expires}" if entry.expires else ""
    note = f"by ServingPolicy {policy.name!r}{expiry}: {entry.reason}"
    field = parse_path(entry.field)
    selector = msgspec.to_builtins(entry.selector)
    kinds = policy.reach.get(entry.rule, {}).get(rule)
    return ExceptionInForce(
        rule, entry.kind, entry.name, note, field, entry.fault, entry.magnitude, selector, kinds
    )


def _shape(pattern: str) -> _Shape:
    literals = _WILDCARD.split(pattern)
    return len(literals[0]), len(literals[-1])


def _ends(word: str, shape: _Shape) -> tuple[str, str]:
    return word[: shape[0]], word[len(word) - shape[1] :]
