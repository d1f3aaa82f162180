"""Experiments that the scheduler refuses, or serves otherwise than they read."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Index,
    Json,
    OneOf,
    Problem,
    Range,
    Resource,
    Review,
    follow,
    integer,
    namespace_of,
    quoted,
    rule,
    text,
    unsafe,
    violations,
)
from servegate.systems.seldon2.kinds import EXPERIMENT, MODEL, PIPELINE

_UNSIGNED = "the operator can no longer list any Experiment"
_DECODING = (
    Range("spec.candidates[].weight", low=0, then=_UNSIGNED),
    Range("spec.mirror.percent", low=0, then=_UNSIGNED),
    OneOf("spec.resourceType", ("model", "pipeline"), then="it is read as 'model'"),
)
_REFUSED = "so the scheduler refuses the Experiment"
_NO_TABLE = "so Envoy refuses the namespace's"


def _resource(experiment: Json | None) -> Resource:
    return PIPELINE if text(experiment, "spec", "resourceType") == "pipeline" else MODEL


def _candidates(review: Review) -> list[Field]:
    return [candidate["name"] for candidate in review.spec["candidates"].objects]


def _default_key(experiment: Json) -> Iterator[str]:
    if default := text(experiment, "spec", "default"):
        yield f"{namespace_of(experiment)}/{_resource(experiment).plural}/{default}"


_BY_DEFAULT = Index(EXPERIMENT, _default_key)


def _splitting(name: Field, review: Review) -> list[str]:
    """The other Experiments that have this name as their default."""
    key = f"{review.namespace}/{_resource(review.object).plural}/{name.text}"
    return [other for other in review.cluster.names(_BY_DEFAULT, key) if other != review.name]


@rule(
    "seldon-v2-experiment-value",
    since="0.2",
    on=EXPERIMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Use weights and a percentage of 0 or more, and `model` or `pipeline`.",
)
def experiment_value(review: Review) -> Iterator[Problem]:
    """A value that the CRD accepts and the operator misreads.

    Weights and the percentage are unsigned, so one negative number keeps the operator from
    decoding the list of all Experiments (`experiment_types.go`).
    """
    return violations(review, _DECODING)


@rule(
    "seldon-v2-experiment-refused",
    since="0.2",
    on=EXPERIMENT,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(_BY_DEFAULT,),
    fix="List each candidate once, with the default among them and the mirror apart.",
)
def experiment_refused(review: Review) -> Iterator[Problem]:
    """The scheduler refuses the Experiment.

    The operator does not try again, and after an edit the old split stays in force
    (`scheduler/pkg/store/experiment/validate.go`).
    """
    names, default, mirror = _candidates(review), review.spec["default"], review.spec["mirror"]
    if not names and not mirror.given:
        message = f"there is neither a candidate nor a mirror, {_REFUSED}"
        yield Problem(review.spec["candidates"], message, subject="empty")
    elif default.given and default.text not in {field.text for field in names}:
        yield Problem(default, f"{default.text!r} is no candidate, {_REFUSED}", subject="default")
    elif others := _splitting(default, review):
        message = (
            f"{default.text!r} is the default of {quoted(others)} too, {_REFUSED} that is second"
        )
        yield Problem(default, message, "Keep one Experiment for each default.", "shared")
    seen = set()
    for name in (*names, mirror["name"]):
        if name.text and name.text in seen:
            yield Problem(name, f"{name.text!r} is named twice, {_REFUSED}", subject=name.text)
        seen.add(name.text)


@rule(
    "seldon-v2-experiment-weights",
    since="0.2",
    on=EXPERIMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Give a candidate a weight above 0, and the mirror a percentage from 1 to 100.",
)
def experiment_weights(review: Review) -> Iterator[Problem]:
    """The weights or the mirror's percentage make a route that Envoy refuses.

    The Experiment is reported as active. A namespace's routes are sent as one table, and its
    mirrors as another, so later changes to other Models do not arrive either. Unlike a shadow's
    `traffic` in Core 1, `percent: 0` does not mean all (`scheduler/pkg/envoy/xdscache`).
    """
    candidates, mirror = review.spec["candidates"], review.spec["mirror"]
    weights = [field["weight"].number for field in candidates.objects]
    if weights and not any(weights):
        yield Problem(candidates, f"all weights are 0, {_NO_TABLE} routes", subject="weights")
    elif not weights and mirror.given and not review.spec["default"].given:
        message = f"is empty beside a mirror, {_NO_TABLE} routes"
        yield Problem(candidates, message, "Add the candidate that answers users.", "weights")
    percent = mirror["percent"]
    if percent.number == 0:
        message = (
            f"is 0, which mirrors nothing and is the mirror's only weight, {_NO_TABLE} mirrors"
        )
        fix = "Remove `mirror` to stop copying, or write 100 to copy all requests."
        yield Problem(percent, message, fix, "percent")
    elif (percent.number or 0) > 100:
        message = f"is {percent.number}, and 100 is used"
        yield Problem(percent, message, "Write 100.", "percent", remedy=unsafe(percent.set(100)))


@rule(
    "seldon-v2-experiment-target",
    since="0.2",
    on=EXPERIMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(MODEL, PIPELINE, _BY_DEFAULT),
    fix="Create it, or correct the name.",
)
def experiment_target(review: Review) -> Iterator[Problem]:
    """A candidate or the mirror cannot take requests.

    One missing Model, even the mirror, cancels the whole split, and the default takes all
    requests. A missing Pipeline is routed to all the same
    (`scheduler/pkg/envoy/processor/incremental.go`).
    """
    kind, resource = review.spec["resourceType"], _resource(review.object)
    if kind.text not in ("", "model", "pipeline"):
        return
    if review.old and _resource(review.old) is not resource and text(review.old, "spec", "default"):
        message = "is changed in place, so the former default keeps its split"
        yield Problem(kind, message, "Delete the Experiment, and create it anew.", "resourceType")
    other = MODEL if resource is PIPELINE else PIPELINE
    then = "the whole split is cancelled" if resource is MODEL else "its share of requests fails"
    named = (*_candidates(review), review.spec["mirror"]["name"])
    for name in {field.text: field for field in named if field.text}.values():
        found = follow(review, name, resource)
        if found.absent:
            fix = f"It is a {other.kind.name}: set `resourceType: {other.kind.name.lower()}`."
            yield from found.missing(then, fix if follow(review, name, other).object else "")
        elif integer(found.object, "spec", "replicas") == 0:
            message = f"{found.title} has 0 replicas, so {then}"
            yield Problem(name, message, "Scale it up, or take it out.", found.title)
        elif name.text != review.spec["default"].text and (others := _splitting(name, review)):
            message = f"is the default of {quoted(others)}, whose split these requests bypass"
            yield Problem(
                name, message, "List its candidates here.", found.title, action=Action.AUDIT
            )
