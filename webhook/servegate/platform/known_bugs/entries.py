"""An entry of a system's `known_bugs.toml`. docs/known-bugs.md describes its keys."""

import re
from enum import StrEnum
from functools import cache
from itertools import filterfalse

from msgspec import Struct

from servegate.engine.findings import Action
from servegate.objects.versions import FIRST, Feature, Version, VersionRange, releases

_RANGE = re.compile(r"(?:>=(\d+\.\d+\.\d+))? ?(?:<(\d+\.\d+\.\d+))?")


class Consequence(StrEnum):
    TRAFFIC = "traffic"  # requests are lost, or reach the wrong version
    GATE = "gate"  # a gate is bypassed
    HANG = "hang"  # a release, or the controller, does not go on
    CANNOT_RUN = "cannot-run"  # the controller does not work on that Kubernetes
    FAILURE = "failure"  # a good release fails, or a valid object is refused
    RESTART = "restart"  # an unchanged workload is restarted or released again
    CAPACITY = "capacity"  # too many Pods run, or too few
    IGNORED = "ignored"  # a setting has no effect, or another than documented
    NUISANCE = "nuisance"  # a wrong status, a lost notification, needless writes


_WARNED = (Consequence.TRAFFIC, Consequence.GATE, Consequence.HANG, Consequence.CANNOT_RUN)


@cache
def parse_range(written: str) -> Feature:
    """Parse a range such as `>=1.4.0 <1.6.2`, or either half of one."""
    if not (written and (match := _RANGE.fullmatch(written))):
        raise ValueError(f"{written!r} is no range such as '>=1.4.0 <1.6.2'")
    since, until = (releases(half)[0] if half else None for half in match.groups())
    return Feature(since or FIRST, until)


class Bug(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    # The names of kinds.
    on: tuple[str, ...]
    # The affected ranges, oldest first. A backport leaves a gap between two ranges.
    affects: tuple[str, ...]
    consequence: Consequence
    # What the user sees, without a capital or a full stop.
    sees: str
    # The address of the fix, or of the report or the source if there is no fix.
    upstream: str
    # The commit of the same repository that brought the bug in, which starts the first range.
    introduced_by: str = ""
    # The condition that triggers the bug. It is empty if every object of the kinds has the bug.
    when: str = ""
    workaround: str = ""
    # The bug also takes a race, or an event that no spec shows, such as an abort.
    occasional: bool = False
    # The Kubernetes releases on which it occurs. Empty for all.
    kubernetes: str = ""
    # Upstream's main branch has a fix that no known release has.
    fixed_on_main: bool = False
    # Set for what happens once, on an upgrade to or past the start of a range. It is the condition
    # that shows an object to have that still ahead, where the earlier release is not known: one for
    # all ranges, or one for each.
    pending: str | tuple[str, ...] = ""
    # The written rule under whose id and action it is reported, in place of being a rule itself.
    reports_as: str = ""
    # With `reports_as`: a path, each of whose fields gets a finding once `when` holds.
    for_each: str = ""
    # With `reports_as`: it is also reported where the release may be affected, or is unknown.
    presumed: bool = False
    # The release of servegate that added it.
    since: str = "0.3"

    @property
    def ranges(self) -> list[Feature]:
        return list(map(parse_range, self.affects))

    @property
    def action(self) -> Action:
        return Action.WARN if self.consequence in _WARNED and not self.occasional else Action.AUDIT

    def range_of(self, release: VersionRange) -> Feature | None:
        """The affected range that contains every version that the release may be."""
        return next(filter(release.has, self.ranges), None)

    def possible_range(self, release: VersionRange) -> Feature | None:
        """The first affected range that the release is not known to lie outside."""
        return next(filterfalse(release.lacks, self.ranges), None)

    def is_in(self, version: Version) -> bool:
        return any(
            since <= version and (until is None or version < until) for since, until in self.ranges
        )

    def is_crossed(self, before: VersionRange, after: VersionRange) -> bool:
        """Whether an upgrade certainly sets off what happens once."""
        arrivals = (Feature(affected.since) for affected in self.ranges)
        return bool(self.pending) and any(before.lacks(a) and after.has(a) for a in arrivals)

    def pending_in(self, affected: Feature) -> str:
        if isinstance(self.pending, str):
            return self.pending
        return self.pending[self.ranges.index(affected)]
