"""What a change of policy would do to the objects that exist."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from servegate.engine.findings import Action, Finding
from servegate.objects.raw import Json

_WEIGHT = {None: 0, Action.AUDIT: 0, Action.MUTATE: 0, Action.WARN: 1, Action.DENY: 2}


class Effect(StrEnum):
    DENIED = "denied"
    WARNED = "warned"
    RELEASED = "released"
    PATCHED = "patched"
    UNPATCHED = "unpatched"


HEADINGS = {
    Effect.DENIED: "Newly denied",
    Effect.WARNED: "Newly warned about",
    Effect.RELEASED: "Released",
    Effect.PATCHED: "Newly patched",
    Effect.UNPATCHED: "No longer patched",
}


class Change(NamedTuple):
    effect: Effect
    before: Action | None
    after: Action | None
    # The finding under the new policy, or under the old one if it goes away.
    finding: Finding
    # Observe mode hides the change, so `before` and `after` are the actions when enforcing.
    once_enforced: bool = False

    def as_json(self) -> Json:
        fields = {key: value for key, value in self.finding.as_json().items() if key != "action"}
        steps = {"before": self.before, "after": self.after, "onceEnforced": self.once_enforced}
        return {"change": self.effect, **steps, **fields}


def changes_between(before: Iterable[Finding], after: Iterable[Finding]) -> Iterator[Change]:
    """For one object. A finding is known by its rule and field, since a policy alters its text."""
    was, now = _most_severe(before), _most_severe(after)
    # A changed limit can move a finding to another field. That is neither a release nor a new
    # denial.
    for key in sorted(was.keys() - now.keys()):
        for other in sorted(now.keys() - was.keys()):
            if other[0] == key[0]:
                was[other] = was.pop(key)
                break
    for key in sorted(was.keys() | now.keys()):
        old, new = (side[key].action if key in side else None for side in (was, now))
        enforced = (side[key].enforced().action if key in side else None for side in (was, now))
        old_enforced, new_enforced = enforced
        finding = now.get(key) or was[key]
        effect, once_enforced = _effect(old, new), _effect(old_enforced, new_enforced)
        if once_enforced and once_enforced is not effect:
            yield Change(once_enforced, old_enforced, new_enforced, finding, once_enforced=True)
        elif effect:
            yield Change(effect, old, new, finding)


def _most_severe(findings: Iterable[Finding]) -> dict[tuple[str, str], Finding]:
    def severity(finding: Finding) -> tuple[bool, int]:
        action = finding.enforced().action
        return action is Action.MUTATE, _WEIGHT[action]

    return {(finding.rule, finding.field): finding for finding in sorted(findings, key=severity)}


def _effect(old: Action | None, new: Action | None) -> Effect | None:
    if new is Action.DENY:
        return None if old is Action.DENY else Effect.DENIED
    if (old is Action.MUTATE) != (new is Action.MUTATE):
        return Effect.PATCHED if new is Action.MUTATE else Effect.UNPATCHED
    if _WEIGHT[new] == _WEIGHT[old]:
        return None
    return Effect.WARNED if _WEIGHT[new] > _WEIGHT[old] else Effect.RELEASED
