"""A system's known bugs as rules: one for each entry, so that a policy can silence any one."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial, wraps
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec

from servegate.engine import budget
from servegate.engine.cluster import Need, Resource
from servegate.engine.findings import Action, Category, Problem
from servegate.engine.rule import Review, Rule, Stage, words_in
from servegate.objects.fields import Field
from servegate.objects.versions import Basis, Feature, Project, Version, VersionRange, dotted
from servegate.platform.known_bugs.entries import Bug, parse_range
from servegate.platform.known_bugs.paths import Path, Scope
from servegate.platform.known_bugs.triggers import Condition, Vocabulary
from servegate.platform.known_bugs.wording import (
    filled_in,
    fix_of,
    in_general,
    reason_of,
    releases_in,
)
from servegate.platform.kubernetes.version import kubernetes_of
from servegate.platform.upstream import Upstream

# A tenant can make up releases, so what is remembered of them is bounded.
_MOST_RELEASES = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class BugRule(Rule):
    bug: Bug
    table: "KnownBugs"


class _Suspect(NamedTuple):
    """A bug of the release, with the parts of its trigger."""

    id: str
    words: frozenset[str]
    holds: Callable[[Scope], bool]


@dataclass(frozen=True, eq=False)
class KnownBugs:
    # The system's package, which holds `known_bugs.toml`.
    package: str
    project: Project
    upstream: Upstream
    kinds: tuple[Resource, ...]
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    # What the vocabulary's facts read.
    reads: tuple[Need, ...] = ()

    @cached_property
    def bugs(self) -> dict[str, Bug]:
        written = files(self.package).joinpath("known_bugs.toml").read_text("utf-8")
        return msgspec.convert(tomllib.loads(written), dict[str, Bug])

    @cached_property
    def rules(self) -> list[BugRule]:
        kinds = {resource.kind.name: resource for resource in self.kinds}
        reads = (*self.upstream.reads, *self.reads, *self.vocabulary.neighbours)
        among = self._triggered
        return [
            BugRule(
                id=bug_id,
                run=partial(self._problems, bug),
                stage=Stage.VALIDATE,
                on=tuple(kinds[name] for name in bug.on),
                action=bug.action,
                summary=f"{bug.sees[0].upper()}{bug.sees[1:]}.",
                reason=reason_of(bug, self.project),
                fix=fix_of(bug, self.project, bug.ranges[-1]),
                since=bug.since,
                category=Category.KNOWN_BUG,
                reads=reads,
                # These rules run last, when other rules have worked out the release.
                order=1,
                only_among=among,
                bug=bug,
                table=self,
            )
            for bug_id, bug in self.bugs.items()
            if not bug.reports_as
        ]

    def added_to(self, rule: Rule) -> Rule:
        """The written rule, which also reports the entries that name it."""
        if not (bugs := [bug for bug in self.bugs.values() if bug.reports_as == rule.id]):
            return rule

        @wraps(rule.run)
        def run(review: Review, **params: Any) -> Iterator[Problem]:
            yield from rule.run(review, **params)
            for bug in bugs:
                if review.kind.name in bug.on:
                    yield from self._faults(rule, bug, review)

        reasons = (
            f"Known bug: {in_general(bug.sees)}. {reason_of(bug, self.project)}" for bug in bugs
        )
        reads = (*rule.reads, *self.upstream.reads, *self.reads, *self.vocabulary.neighbours)
        reason = "\n\n".join((rule.reason, *reasons))
        return replace(rule, run=run, reason=reason, reads=tuple(dict.fromkeys(reads)))

    def release_of(self, review: Review) -> VersionRange:
        """The controller's release. It is unknown for a fork, which takes fixes at its own pace."""
        return (
            self.project.unknown() if self.upstream.fork(review) else self.upstream.release(review)
        )

    def place(self, condition: str, review: Review) -> Field | None:
        return self.condition(condition).place(Scope(review))

    @cached_property
    def condition(self) -> Callable[[str], Condition]:
        """Compiles a condition when it is first needed, which for most is never."""
        return cache(self.vocabulary.condition)

    @cached_property
    def _path(self) -> Callable[[str], Path]:
        return cache(self.vocabulary.path)

    def _triggered(self, review: Review) -> frozenset[str]:
        """The ids of the rules that are worth running."""
        suspects: list[_Suspect] = []
        try:
            return budget.meter.step(self._sift, review, suspects)
        except (Exception, budget.OverBudget):
            # Each of these rules then says why it could not finish. If it is the release that
            # cannot be read, there are none, and the system's other rules say so.
            return frozenset(suspect.id for suspect in suspects)

    def _sift(self, review: Review, suspects: list[_Suspect]) -> frozenset[str]:
        release = self.release_of(review)
        if not release.known:
            return frozenset()
        affecting = _affecting(self, review.kind.name, release.lowest, release.highest)
        words = review.derive(words_in) if affecting else set()
        suspects += [suspect for suspect in affecting if suspect.words <= words]
        scope = Scope(review)
        return frozenset([suspect.id for suspect in suspects if suspect.holds(scope)])

    def _problems(self, bug: Bug, review: Review) -> Iterator[Problem]:
        release = self.release_of(review)
        if (affected := bug.range_of(release)) is None:
            return
        title = release.title
        if bug.kubernetes:
            kubernetes = kubernetes_of(review)
            if not kubernetes.has(parse_range(bug.kubernetes)):
                return
            title += f" on {kubernetes.title}"
        if (place := self.place(bug.when, review)) is None:
            return
        if not bug.pending or self.place(bug.pending_in(affected), review) is not None:
            yield self._problem(bug, place, release, affected, title)

    def _faults(self, rule: Rule, bug: Bug, review: Review) -> Iterator[Problem]:
        """The problems that an entry adds to a written rule."""
        if (place := self.place(bug.when, review)) is None:
            return
        # As in the rest of that rule, a fork counts as the release that it is built on.
        release = self.upstream.release(review)
        certain = bug.range_of(release)
        if (affected := certain or (bug.possible_range(release) if bug.presumed else None)) is None:
            return
        title = release.title if certain else releases_in(self.project, affected)
        for found in self._path(bug.for_each).fields(Scope(review)) if bug.for_each else [place]:
            problem = self._problem(bug, found, release, affected, title)
            yield replace(
                problem,
                message=filled_in(problem.message, found),
                fix=filled_in(problem.fix, found),
                subject=_names_above(found) + filled_in(bug.sees, found) if bug.for_each else "",
                # No denial may rest on an assumption.
                uncertain=problem.uncertain or (not certain and rule.action is Action.DENY),
            )

    def _problem(
        self, bug: Bug, place: Field, release: VersionRange, affected: Feature, title: str
    ) -> Problem:
        fix = fix_of(bug, self.project, affected)
        may_be_fixed = affected.until is None and release.highest > self.project.releases[-1]
        if may_be_fixed and not bug.presumed:
            doubt = f"{title} may {'well ' * bug.fixed_on_main}have a fix"
            message = f"up to {self.project.title} {self.project.newest}, {bug.sees} ({doubt})"
            return Problem(place, message, fix, action=Action.AUDIT, uncertain=True)
        fixed_in = dotted(affected.until) if affected.until and not bug.pending else ""
        return Problem(place, f"in {title}, {bug.sees}", fix, fixed_in=fixed_in)


def _names_above(place: Field) -> str:
    """The names of the list items that hold a field. Unlike indexes, they survive a reordering."""
    names = ""
    while (above := place.parent) is not None:
        place = above
        if type(place.key) is int and (name := place["name"].text):
            names = f"{name}/{names}"
    return names


@lru_cache(_MOST_RELEASES)
def _affecting(table: KnownBugs, kind: str, lowest: Version, highest: Version) -> list[_Suspect]:
    """The bugs that objects of a kind can have on these releases."""
    release = VersionRange(table.project, lowest, highest, Basis.OBSERVED)
    suspects = []
    for bug_id, bug in table.bugs.items():
        if kind in bug.on and not bug.reports_as and (affected := bug.range_of(release)):
            parts = (bug.pending_in(affected), bug.when)
            if "false" not in parts:
                trigger = table.condition(" and ".join(f"({part})" for part in parts if part))
                suspects.append(_Suspect(bug_id, trigger.words, trigger.holds))
    return suspects
