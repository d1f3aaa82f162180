"""A check of what will be built, and the rule ids under which it reports.

Ids are public, so a system that already has one for a check's fault claims the check for it. For
all other kinds the check is a rule with its own id.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import Any

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Need,
    Path,
    Problem,
    Resource,
    Review,
    Rule,
    rule,
)
from servegate.platform.expansion.expander import Aspect, Expansion, Prediction

CheckFunction = Callable[[Review, Expansion], Iterable[Problem]]


@dataclass(frozen=True, eq=False)
class SharedCheck:
    # The check's id, action, documentation and own reads. The rule applies to no kind yet.
    rule: Rule
    run: CheckFunction
    # The check applies to the kinds that have the first aspect, and may ask for all of them.
    aspects: tuple[Aspect[Any], ...]
    # The check calls `Expansion.others`, and so reads every system's index of those aspects.
    asks_for_others: bool = False

    def completed(self, problem: Problem) -> Problem:
        """The problem with this check's defaults, which hold under any rule's id."""
        return replace(
            problem,
            action=problem.action or self.rule.action,
            category=problem.category or self.rule.category,
            fix=problem.fix or self.rule.fix,
        )

    def reported_as(self, rule_id: str, *, since: str, on: Resource) -> Rule:
        """This check under an id that a system has had for it."""

        def nothing(_: Review) -> Iterable[Problem]:
            return ()

        # A rule is of the system whose module has its function: here, the module that claims it.
        nothing.__module__ = sys._getframe(1).f_globals["__name__"]
        return including(self)(replace(self.rule, id=rule_id, since=since, on=(on,), run=nothing))


@dataclass(frozen=True, eq=False)
class RuleWithChecks(Rule):
    checks: tuple[SharedCheck, ...] = ()


def shared_check(
    rule_id: str,
    *,
    since: str,
    aspects: tuple[Aspect[Any], ...],
    action: Action,
    category: Category,
    fix: str,
    reads: tuple[Need, ...] = (),
    asks_for_others: bool = False,
) -> Callable[[CheckFunction], SharedCheck]:
    """As `rule`, for a function that also takes the Expansion. `reads` are only its own."""
    describe = rule(
        rule_id, since=since, on=(), action=action, category=category, fix=fix, reads=reads
    )
    return lambda function: SharedCheck(describe(function), function, aspects, asks_for_others)


def including(*checks: SharedCheck) -> Callable[[Rule], Rule]:
    """Put it above `@rule`, where a system's id covers these checks' faults beside its own."""

    def include(own: Rule) -> Rule:
        values = {field.name: getattr(own, field.name) for field in fields(Rule)}
        return RuleWithChecks(**values, checks=checks)

    return include


def with_shared_checks(
    rules: Sequence[Rule], checks: Iterable[SharedCheck], predictions: Sequence[Prediction[Any]]
) -> Iterator[Rule]:
    """The rules, able to run what they include, and a rule of each check for the other kinds."""
    claiming = [found for found in rules if isinstance(found, RuleWithChecks)]
    claimed = {(check, on) for own in claiming for check in own.checks for on in own.on}
    yield from (found for found in rules if not isinstance(found, RuleWithChecks))
    yield from (_composed(own, own.checks, predictions) for own in claiming)
    for check in checks:
        kinds = (found.on for found in predictions if found.aspect is check.aspects[0])
        if on := tuple(kind for kind in kinds if (check, kind) not in claimed):
            yield _composed(replace(check.rule, on=on, run=_nothing), (check,), predictions)


def _composed(
    own: Rule, checks: tuple[SharedCheck, ...], predictions: Sequence[Prediction[Any]]
) -> Rule:
    aspects = {aspect for check in checks for aspect in check.aspects}
    used = [found for found in predictions if found.on in own.on and found.aspect in aspects]
    by_kind = {
        resource.kind: {found.aspect: found for found in used if found.on.kind == resource.kind}
        for resource in own.on
    }
    indexed = {aspect for check in checks if check.asks_for_others for aspect in check.aspects}
    indexes = [found.index for found in predictions if found.index and found.aspect in indexed]

    own_run, first = own.run, checks[0]
    completed = first.completed

    def run_alone(review: Review) -> Iterator[Problem]:
        return map(completed, first.run(review, Expansion(review, by_kind[review.kind], indexes)))

    def run_beside_own(review: Review, **params: Any) -> Iterator[Problem]:
        # A shared check's doubt about a field adds nothing to what the system knows of it.
        spoken_for = set()
        for problem in own_run(review, **params) if params else own_run(review):
            spoken_for.add(_path_of(problem))
            yield problem
        expansion = Expansion(review, by_kind[review.kind], indexes)
        for check in checks:
            for problem in check.run(review, expansion):
                if problem.action is not Action.AUDIT or _path_of(problem) not in spoken_for:
                    yield check.completed(problem)

    run = wraps(own_run)(run_alone if own_run is _nothing else run_beside_own)
    borrowed = [
        *indexes,
        *(need for check in checks for need in check.rule.reads),
        *(need for prediction in used for need in prediction.reads),
    ]
    reads = tuple(dict.fromkeys([*own.reads, *borrowed]))
    return including(*checks)(replace(own, run=run, reads=reads, only_with=frozenset()))


def _path_of(problem: Problem) -> Path:
    return problem.field.path if isinstance(problem.field, Field) else problem.field


def _nothing(_: Review) -> Iterable[Problem]:
    return ()
