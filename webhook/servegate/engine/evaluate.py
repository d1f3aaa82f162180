"""The engine: an object in, findings and a patch out. Webhook, audit and files all call this."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

from servegate.engine import budget
from servegate.engine.cluster import Need
from servegate.engine.findings import Action, Finding, Problem, denials
from servegate.engine.patches import diff
from servegate.engine.rule import RELEASES, Review, Rule, RuleFunction, Stage
from servegate.engine.running import Failure, Unfinished, problems_of
from servegate.engine.selection import Selection
from servegate.engine.settings import Mode
from servegate.engine.verdicts import apply_policy, exception_from, finding_of
from servegate.objects.edits import apply_edits
from servegate.objects.raw import Json, Kind, clone, is_terminating

P = ParamSpec("P")
T = TypeVar("T")
_MOST_NARROWED = 16


def _budgeted(method: Callable[P, T]) -> Callable[P, T]:
    @wraps(method)
    def within_budget(*arguments: P.args, **named: P.kwargs) -> T:
        return budget.meter.review(lambda: method(*arguments, **named))

    return within_budget


@dataclass(frozen=True, slots=True)
class Outcome:
    submitted: Json
    # The same dict as `submitted` when nothing was changed.
    object: Json
    findings: list[Finding]

    @property
    def changed(self) -> bool:
        return self.object is not self.submitted

    @property
    def patch(self) -> list[Json]:
        return diff(self.submitted, self.object) if self.changed else []


class Engine:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = sorted(rules, key=lambda rule: (rule.order, rule.id))
        by_kind: dict[tuple[Stage, Kind], list[Rule]] = {}
        for rule in self.rules:
            for resource in rule.on:
                by_kind.setdefault((rule.stage, resource.kind), []).append(rule)
        self._by_kind = {key: Selection(listed) for key, listed in by_kind.items()}
        self._as_of = {"": self, RELEASES[-1]: self}
        # Making an engine costs half as much as a review.
        self._narrowed = lru_cache(_MOST_NARROWED)(self._narrow)
        # Schema rules are not chosen by kind. `subjects` holds the resources that rules are on.
        self.schema_rules = [rule for rule in self.rules if rule.stage is Stage.SCHEMA]
        self.subjects = {on.kind: on for rule in self.rules for on in rule.on}
        # The kinds for which some rule applies only to the object of one name.
        self._confined = {on.kind for rule in self.rules for on in rule.on if on.only}

    def as_of(self, release: str) -> "Engine":
        """An engine with only the rules that run under `rulesAsOf`."""
        if release not in self._as_of:
            self._as_of[release] = Engine(rule for rule in self.rules if rule.runs_as_of(release))
        return self._as_of[release]

    def narrowed(self, rule_ids: Collection[str]) -> "Engine":
        """An engine with only these validating rules, and all rules of the other stages."""
        return self._narrowed(frozenset(rule_ids))

    def _narrow(self, rule_ids: frozenset[str]) -> "Engine":
        return Engine(r for r in self.rules if r.stage is not Stage.VALIDATE or r.id in rule_ids)

    def needs(self, *stages: Stage) -> list[Need]:
        """What the rules of these stages read."""
        return [need for rule in self.rules if rule.stage in stages for need in rule.reads]

    def rules_for(self, stage: Stage, review: Review, *, selected: bool = False) -> list[Rule]:
        """`selected` leaves out the rules that would have nothing to say of the object."""
        if is_terminating(review.object):
            return []
        kind, rules = review.kind, []
        if of_kind := self.as_of(review.settings.rules_as_of)._by_kind.get((stage, kind)):
            rules = of_kind.of(review) if selected else of_kind.rules
        if kind in self._confined:
            rules = [
                rule
                for rule in rules
                if any(on.only in ("", review.name) for on in rule.on if on.kind == kind)
            ]
        if custom := review.settings.custom_rules:
            # A custom rule keeps an id that a later release has given to a built-in one.
            taken = {rule.id for rule in custom}
            rules = [rule for rule in rules if rule.id not in taken or rule.runs_as_of(RELEASES[0])]
            if stage is Stage.VALIDATE:
                rules += [rule for rule in custom if any(on.kind == kind for on in rule.on)]
        return rules

    @_budgeted
    def evaluate(self, review: Review) -> Outcome:
        """Mutations, then validation of their result, as in the API server."""
        mutated = self.mutate(review)
        # An unchanged object keeps its review, and with it all that has been derived.
        patched = review.of(mutated.object) if mutated.changed else review
        return Outcome(review.object, mutated.object, mutated.findings + self.validate(patched))

    @_budgeted
    def mutate(self, review: Review, rules: Iterable[Rule] | None = None) -> Outcome:
        obj = review.object
        findings: list[Finding] = []
        for rule in self.rules_for(Stage.MUTATE, review) if rules is None else rules:
            obj, found = _mutation(rule, review.of(obj))
            findings += found
        # Our own patch must not turn a harmless update, such as of a finalizer, into a denial.
        was_harmless = obj is not review.object and _spec_unchanged(review)
        if was_harmless and denials(self.validate(_enforcing(review.of(obj)))):
            return Outcome(review.object, review.object, [])
        return Outcome(review.object, obj, findings)

    @_budgeted
    def validate(self, review: Review) -> list[Finding]:
        if review.settings.mode is not Mode.OBSERVE:
            return list(_verdicts(review, self._problems_at(Stage.VALIDATE, review)))
        # Report what enforcing would say of the patched object, but run the guards on the unpatched
        # one, which is what gets stored.
        patched = review.of(self.mutate(_enforcing(review)).object)
        rules = self.rules_for(Stage.VALIDATE, review, selected=True)
        found = _problems([rule for rule in rules if rule.guards], review)
        guards = [(rule, problem) for rule, problem in found if problem.guard]
        guarded = {(rule, problem.subject) for rule, problem in guards}
        others = [
            (rule, replace(problem, guard=False))
            for rule, problem in self._problems_at(Stage.VALIDATE, patched)
            if (rule, problem.subject) not in guarded
        ]
        return list(_verdicts(review, guards + others, patched))

    @_budgeted
    def conform(self, review: Review) -> list[Finding]:
        """What is wrong with an object's form. No rule is chosen by kind, which may be misspelt."""
        rules = self.as_of(review.settings.rules_as_of).schema_rules
        return list(_verdicts(review, _problems(rules, review)))

    @_budgeted
    def inspect(self, review: Review) -> list[Finding]:
        """What is wrong with a stored object beyond what admission would say."""
        return list(_verdicts(review, self._problems_at(Stage.INSPECT, review)))

    def _problems_at(self, stage: Stage, review: Review) -> Iterator[tuple[Rule, Problem]]:
        return _problems(self.rules_for(stage, review, selected=True), review)


def _enforcing(review: Review) -> Review:
    enforcing = review.of(review.object)
    if review.settings.mode is Mode.OBSERVE:
        enforcing.settings = replace(review.settings, mode=Mode.ENFORCE)
    return enforcing


def _spec_unchanged(review: Review) -> bool:
    return review.old is not None and review.old.get("spec") == review.object.get("spec")


def _problems(rules: Iterable[Rule], review: Review) -> Iterator[tuple[Rule, Problem]]:
    settings, kind = review.settings, review.kind
    is_tuned = bool(settings.actions or settings.globs)
    for rule in rules:
        if not is_tuned or rule.guards or not settings.turns_off(rule.id, kind):
            for problem in problems_of(rule, review):
                yield rule, problem


def _verdicts(
    review: Review, problems: Iterable[tuple[Rule, Problem]], found_in: Review | None = None
) -> Iterator[Finding]:
    """`found_in` is the review of the patched object, if the rules ran on that."""
    found_in = found_in or review
    before: dict[Rule, dict[str, list[Problem]]] = {}
    for rule, problem in problems:
        finding = apply_policy(rule, problem, found_in)
        could_deny = finding is not None and (
            finding.action is Action.DENY or review.settings.mode is Mode.OBSERVE
        )
        if could_deny and review.old is not None:
            if isinstance(problem, Unfinished):
                excused = review.derive(_spec_unchanged)
            else:
                if rule not in before:
                    before[rule] = _stored_problems(rule, review)
                excused = _is_excused(problem, before[rule], review)
            if excused:
                finding = apply_policy(rule, problem, found_in, excused=True)
        if finding:
            yield finding


def _stored_problems(rule: Rule, review: Review) -> dict[str, list[Problem]]:
    """The rule's problems with the stored object, by subject."""
    found: dict[str, list[Problem]] = {}
    for problem in _edit(rule, review.derive(_unchanged_update), rule.run)[1]:
        found.setdefault(problem.subject, []).append(problem)
    return found


def _unchanged_update(review: Review) -> Review:
    """The stored object sent back as it is: whatever a rule says of this is not new."""
    stored = review.old or {}
    return Review(
        stored, stored, review.namespace, review.cluster, review.settings, None, review.user
    )


def _is_excused(problem: Problem, before: dict[str, list[Problem]], review: Review) -> bool:
    failed = isinstance(problem, Failure)
    # If the rule did not get through the stored object, that may well have the problem too.
    unknown = any(isinstance(old, Unfinished) for old in before.get("", [])[-1:])
    if unknown and problem.digest:
        return review.derive(_spec_unchanged)
    if not unknown and not any(
        old.magnitude >= problem.magnitude
        and old.digest == problem.digest
        and isinstance(old, Failure) == failed
        # A doubt that has become a certainty is a new problem.
        and (_only_warns(problem) or not _only_warns(old))
        for old in before.get(problem.subject, ())
    ):
        return False
    if review.derive(_spec_unchanged):
        return True
    return not (problem.guard or failed or review.settings.mode is Mode.STRICT)


def _only_warns(problem: Problem) -> bool:
    return problem.uncertain or problem.action is Action.WARN


def _mutation(rule: Rule, review: Review) -> tuple[Json, list[Finding]]:
    """The object after one mutation, and what there is to say about it."""
    settings = review.settings
    findings: list[Finding] = []
    if settings.actions.get(rule.id) is not Action.OFF:
        edited, problems = _edit(rule, review, rule.run)
        findings = list(_verdicts(review, ((rule, problem) for problem in problems)))
        if settings.mode is not Mode.OBSERVE and not exception_from(rule, review):
            return edited, findings
    if rule.when_off is None:
        return review.object, findings
    edited, problems = _edit(rule, review, rule.when_off)
    kept = [
        finding_of(rule, problem, review, Action.WARN, problem.message)
        for problem in problems
        if not isinstance(problem, Unfinished)
    ]
    kept += _verdicts(
        review, ((rule, problem) for problem in problems if isinstance(problem, Unfinished))
    )
    return edited, findings + kept


def _edit(rule: Rule, review: Review, check: RuleFunction) -> tuple[Json, list[Problem]]:
    """The object as the rule leaves it, and its problems. `review.object` is never changed."""
    if rule.action is not Action.MUTATE:
        return review.object, problems_of(rule, review, check)
    if rule.stage is Stage.FIX:
        problems = problems_of(rule, review, check)
        edits = [edit for problem in problems if problem.remedy for edit in problem.remedy.edits]
        return apply_edits(review.object, edits) if edits else review.object, problems
    draft = review.of(clone(review.object))
    problems = problems_of(rule, draft, check)
    abandoned = any(
        isinstance(problem, Failure) or problem.action is Action.DENY for problem in problems
    )
    if abandoned or draft.object == review.object:
        remarks = [problem for problem in problems if problem.action not in (None, Action.MUTATE)]
        return review.object, remarks
    return draft.object, problems
