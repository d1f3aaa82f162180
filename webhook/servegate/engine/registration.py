"""When the API server is to call us. The chart's webhook configurations are made of these.

A condition that fails to evaluate counts as a failed call: it skips a webhook that fails open, and
refuses the write for any other. A mutating webhook comes before the schema check, so its conditions
check each type, and call us for a list that is too long to search within CEL's cost limit.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Review, Rule, RuleFunction, Stage
from servegate.engine.running import problems_of
from servegate.engine.verdicts import finding_of
from servegate.objects.raw import is_terminating

# A finalizer can be removed without us, whatever the failurePolicy.
NOT_TERMINATING = {"not-terminating": "!has(object.metadata.deletionTimestamp)"}
LONGEST_SEARCHED = 100
_MAPS = ("object", "object.metadata")


class OnFailure(StrEnum):
    IGNORE = "Ignore"
    FAIL = "Fail"
    CHOSEN = "chosen"  # by the chart's webhooks.failurePolicy


@dataclass(frozen=True)
class Registration:
    # The part of the webhook's name before `.servegate.io`.
    name: str
    # The route that is called.
    stage: Stage
    kinds: tuple[Resource, ...]
    on_failure: OnFailure = OnFailure.IGNORE
    # CEL, by name. All must hold.
    conditions: Mapping[str, str] = field(default_factory=dict)
    # A label of the namespace, and whether it must be there or must not.
    namespace_label: tuple[str, bool] | None = None
    # It validates, but in the mutating phase, ahead of every validating webhook.
    early: bool = False
    # The kinds' versions do not differ, and no one of them is served everywhere.
    any_version: bool = False


class OwnedRoutes(NamedTuple):
    """Routes that a controller writes for its objects, and that we patch and heal."""

    route: Resource
    owner: Resource
    # An annotation of ours, by which a route is known after it has lost its owner.
    record: str = ""


class Trigger(NamedTuple):
    """Says which writes need a mutation. A mutation without a Trigger is called for all writes."""

    rule: Rule
    # CEL that is true whenever the rule could change the object or say something, in any cluster
    # and under any policy.
    condition: str
    # The warnings that `condition` leaves out. The validating webhook gives them.
    remarks: RuleFunction | None = None


def remarks_on(review: Review, triggers: Iterable[Trigger]) -> list[Finding]:
    """The warnings of mutations that the API server may have skipped for this object."""
    return [
        finding_of(rule, problem, review, Action.WARN, problem.message)
        for rule, _, remarks in triggers
        if remarks
        for on in rule.on
        if on.kind == review.kind and not is_terminating(review.object)
        for problem in problems_of(rule, review, remarks)
    ]


def may_be_rewritten(
    kinds: Iterable[Resource], rules: Iterable[Rule], triggers: Iterable[Trigger]
) -> dict[str, str]:
    """A mutating webhook's matchCondition. A rule that edits nothing needs a Trigger to count."""
    conditions = {trigger.rule: trigger.condition for trigger in triggers}
    mutations = [
        rule
        for rule in rules
        if rule.stage is Stage.MUTATE and (rule.action is Action.MUTATE or rule in conditions)
    ]
    by_kind = {
        kind.kind.name: [conditions.get(rule, "true") for rule in mutations if kind in rule.on]
        for kind in kinds
    }
    if all("true" in of_kind for of_kind in by_kind.values()):
        return {}
    cases = (f"object.kind == '{kind}' && {any_of(*of_kind)}" for kind, of_kind in by_kind.items())
    return {"may-be-rewritten": " || ".join(cases)}


# The functions below write CEL. A path is a variable and its fields, such as "object.spec.http".


def any_of(*conditions: str) -> str:
    return f"({' || '.join(conditions)})"


def _present(path: str) -> str:
    """CEL that tests the path step by step, since even `a.?b` is an error where `a` is a list."""
    steps = pairwise(accumulate(path.split("."), "{}.{}".format))
    checks = (
        f"has({inner})" if outer in _MAPS else f"type({outer}) == map && has({inner})"
        for outer, inner in steps
        if inner not in _MAPS
    )
    return " && ".join(checks)


def value_at(path: str) -> str:
    """CEL for the value at the path, or null where it is absent."""
    return f"({_present(path)} ? {path} : null)"


def list_at(path: str) -> str:
    """CEL for the list at the path, or an empty list where there is none."""
    return f"({_present(path)} && type({path}) == list ? {path} : [])"


def has_key(path: str, key: str) -> str:
    return f"({_present(path)} && type({path}) == map && '{key}' in {path})"


def annotated(key: str) -> str:
    """The object has the annotation, or had it until this write."""
    return any_of(
        *(has_key(f"{variable}.metadata.annotations", key) for variable in ("object", "oldObject"))
    )


def too_long(*lists: str) -> str:
    return any_of(*(f"{expression}.size() > {LONGEST_SEARCHED}" for expression in lists))


def given(condition: str, **values: str) -> str:
    """The condition, with names for values. Kubernetes has no `cel.bind`."""
    for name, value in reversed(values.items()):
        condition = f"[{value}].exists({name}, {condition})"
    return condition
