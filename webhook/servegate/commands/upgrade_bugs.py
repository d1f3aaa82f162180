"""What another release means for an object's known bugs: which go, which come, what restarts."""

from collections.abc import Iterator

from servegate.engine.findings import Finding, Problem
from servegate.engine.rule import Review
from servegate.engine.verdicts import apply_policy
from servegate.objects.raw import kind_of
from servegate.objects.versions import Feature, VersionRange
from servegate.platform.known_bugs.entries import Consequence, parse_range
from servegate.platform.known_bugs.table import BugRule
from servegate.results import UpgradeEffect
from servegate.rules.registry import known_bugs

_Change = tuple[UpgradeEffect, Finding]


class BugComparison:
    def __init__(self, declared: tuple[VersionRange, ...]) -> None:
        self._declared = declared
        self._once = [rule for rule in known_bugs().values() if rule.bug.pending]
        # The titles of the declared controllers, by whether the release that runs today is certain.
        self._compared: set[str] = set()
        self._unknown: set[str] = set()
        self._restarting: set[str] = set()

    def changes(
        self, today: Review, before: list[Finding], review: Review, after: list[Finding]
    ) -> Iterator[_Change]:
        """`today` and `before` are under the observed releases, and the others as declared."""
        was, now = _lasting(before), _lasting(after)
        yield from ((UpgradeEffect.BUG_FIXED, was[key]) for key in was if key not in now)
        for key in now:
            if key not in was and self._is_new(known_bugs()[key], today):
                yield UpgradeEffect.BUG_BROUGHT, now[key]
        kind = kind_of(review.object)
        for rule in self._once:
            if any(on.kind == kind for on in rule.on):
                yield from self._on_crossing(rule, today, review)

    def _is_new(self, rule: BugRule, today: Review) -> bool:
        """Whether the upgrade brings the bug. False if today's release may have it already."""
        running = rule.table.release_of(today)
        return bool(rule.bug.range_of(running)) or all(map(running.lacks, rule.bug.ranges))

    def _on_crossing(self, rule: BugRule, today: Review, review: Review) -> Iterator[_Change]:
        table = rule.table
        if not any(release.project is table.project for release in self._declared):
            return
        running, target = table.release_of(today), table.release_of(review)
        arrivals = [Feature(affected.since) for affected in rule.bug.ranges]
        is_clear = all(running.has(arrival) or running.lacks(arrival) for arrival in arrivals)
        (self._compared if is_clear else self._unknown).add(table.project.title)
        if not rule.bug.is_crossed(running, target):
            return
        if (place := table.place(rule.bug.when, review)) is not None:
            problem = Problem(place, f"from {running.title} to {target.number}, {rule.bug.sees}")
            if finding := apply_policy(rule, problem, review):
                restarts = rule.bug.consequence is Consequence.RESTART
                if restarts:
                    self._restarting.add(table.project.title)
                yield UpgradeEffect.RESTARTED if restarts else UpgradeEffect.CHANGED, finding

    def notes(self) -> tuple[str, ...]:
        """Sentences that hold whatever the objects."""
        newer = {release.project.title for release in self._declared if release.is_newer}
        quiet = sorted(self._compared - self._restarting - self._unknown - newer)
        return (
            *(f"No known effect of this change of {title} restarts a workload." for title in quiet),
            *(
                f"The release of {title} that runs today is not certain, so servegate cannot tell"
                " whether the change restarts workloads, nor which known bugs are new."
                for title in sorted(self._unknown)
            ),
            *(limit for release in self._declared for limit in _kubernetes_limits(release)),
        )


def without_bugs(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.rule not in known_bugs()]


def _lasting(findings: list[Finding]) -> dict[str, Finding]:
    bugs = known_bugs()
    return {f.rule: f for f in findings if f.rule in bugs and not bugs[f.rule].bug.pending}


def _kubernetes_limits(release: VersionRange) -> Iterator[str]:
    for rule in known_bugs().values():
        bug = rule.bug
        is_limit = bug.consequence is Consequence.CANNOT_RUN and bug.kubernetes
        if is_limit and rule.table.project is release.project and bug.range_of(release):
            since, until = parse_range(bug.kubernetes)
            where = f"before {until[0]}.{until[1]}" if until else f"{since[0]}.{since[1]} or later"
            yield f"With {release.title} on Kubernetes {where}, {bug.sees}."
