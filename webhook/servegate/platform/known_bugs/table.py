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
from servegate.platform.known_bugs.paths import Scope
from servegate.platform.known_bugs.triggers import Condition, Vocabulary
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
                reason=self._reason(bug),
                fix=self._fix(bug, bug.ranges[-1]),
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
                # As in the rest of that rule, a fork counts as the release that it is built on.
                yield from self._problems_in(self.upstream.release(review), bug, review)

        reasons = (f"Known bug: {bug.sees}. {self._reason(bug)}" for bug in bugs)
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
        return self._problems_in(self.release_of(review), bug, review)

    def _problems_in(self, release: VersionRange, bug: Bug, review: Review) -> Iterator[Problem]:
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
        if bug.pending and self.place(bug.pending_in(affected), review) is None:
            return
        fix = self._fix(bug, affected)
        if affected.until is None and release.highest > self.project.releases[-1]:
            doubt = f"{title} may {'well ' * bug.fixed_on_main}have a fix"
            message = f"up to {self.project.title} {self.project.newest}, {bug.sees} ({doubt})"
            yield Problem(place, message, fix, action=Action.AUDIT, uncertain=True)
        else:
            fixed_in = dotted(affected.until) if affected.until and not bug.pending else ""
            yield Problem(place, f"in {title}, {bug.sees}", fix, fixed_in=fixed_in)

    def _fix(self, bug: Bug, affected: Feature) -> str:
        if bug.pending:
            return bug.workaround
        if affected.until:
            upgrade = f"{self.project.title} {dotted(affected.until)}"
            if bug.workaround:
                return f"{bug.workaround} {upgrade} fixes it."
            return f"Upgrade to {upgrade}."
        where = "; upstream's main branch does" if bug.fixed_on_main else ""
        return f"{bug.workaround} No release up to {self.project.newest} fixes it{where}.".strip()

    def _reason(self, bug: Bug) -> str:
        kubernetes = f", on Kubernetes {bug.kubernetes}" if bug.kubernetes else ""
        trigger = f" Trigger: `{' '.join(bug.when.split())}`." if bug.when else ""
        origin = f", since commit {bug.introduced_by}" if bug.introduced_by else ""
        return (
            f"Affects {self.project.title} {' and '.join(bug.affects)}{kubernetes}{origin}."
            f" Consequence: {bug.consequence}.{trigger} Upstream: {bug.upstream}"
        )


@lru_cache(_MOST_RELEASES)
def _affecting(table: KnownBugs, kind: str, lowest: Version, highest: Version) -> list[_Suspect]:
    """The bugs that objects of a kind can have on these releases."""
    release = VersionRange(table.project, lowest, highest, Basis.OBSERVED)
    suspects = []
    for bug_id, bug in table.bugs.items():
        if kind in bug.on and not bug.reports_as and (affected := bug.range_of(release)):
            parts = (bug.pending_in(affected), bug.when)
            trigger = table.condition(" and ".join(f"({part})" for part in parts if part))
            suspects.append(_Suspect(bug_id, trigger.words, trigger.holds))
    return suspects
