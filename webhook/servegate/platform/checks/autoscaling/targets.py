"""Autoscalers that scale nothing, that work against another writer, or that are out of date."""

from collections.abc import Iterator
from typing import Any

from servegate.engine.authoring import (
    AUTOSCALER,
    DEPLOYMENT,
    SCALED_OBJECT,
    Action,
    Category,
    Field,
    Path,
    Problem,
    Review,
    follow,
    kind_of,
    parse_quantity,
)
from servegate.objects.raw import name_of
from servegate.platform.checks.autoscaling.scaled import Scaled, of_object, scaled_of
from servegate.platform.expansion.expander import OBJECTS, PHASES, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.kubernetes.autoscalers import AUTOSCALER_NEEDS, autoscalers_of

# What decides the number of Pods, with the value that an omitted field means.
_DECISIVE: dict[str, Any] = {
    "minReplicas": 1,
    "maxReplicas": None,
    "metrics": None,
    "minReplicaCount": 0,
    "maxReplicaCount": 100,
    "triggers": None,
}


@shared_check(
    "autoscaler-target",
    since="0.3",
    aspects=(PHASES, OBJECTS),
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=(*AUTOSCALER_NEEDS, DEPLOYMENT),
    fix="Have one autoscaler scale each workload, through the object's own settings if it has any.",
)
def autoscaler_target(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """An autoscaler that is meant for this object scales nothing, or has a rival.

    It names the object in the wrong API group, a Deployment of the object's name that does not
    exist, or a kind without a usable scale. Two autoscalers on one workload stop each other, and a
    controller puts back the `replicas` that it is given.
    """
    yield from _without_target(review, expansion)
    if len(own := review.derive(of_object)) > 1:
        kind = kind_of(review.object).name
        message = f"{own[0].title} and {own[1].title} both scale this {kind}, and stop each other"
        yield Problem(review.spec, message, "Keep one, with the metrics of both.", "several")
    first: dict[str, Scaled] = {}
    for scaled in expansion.derive(scaled_of):
        if not scaled.is_of_object:
            earlier = first.setdefault(scaled.workload.name, scaled)
            yield from _rivalry(scaled, None if earlier is scaled else earlier)


def _without_target(review: Review, expansion: Expansion) -> Iterator[Problem]:
    kind = kind_of(review.object)
    for scaler in autoscalers_of(review, review.name):
        fix = ""
        if scaler.is_generated:
            continue
        if scaler.target == kind:
            running = [pods for phase in expansion[PHASES][:1] for pods in phase.pods]
            if not running or any(pods.is_counted for pods in running):
                continue
            message = f"{scaler.title} targets this object, which has no selector to scale by"
        elif scaler.target.name == kind.name:
            message = f"{scaler.title} looks for a {kind.name} in the API group "
            message += repr(scaler.target.group)
            fix = f"Set its `scaleTargetRef.apiVersion` to `{review.root['apiVersion'].text}`."
        elif scaler.target == DEPLOYMENT.kind and _lacks_deployment(review, expansion):
            message = f"{scaler.title} targets a Deployment of this name, and there is none"
            if any(pods.is_counted for phase in expansion[PHASES][:1] for pods in phase.pods):
                fix = f"Give its `scaleTargetRef` the `apiVersion` and `kind` of this {kind.name}."
        else:
            continue
        yield Problem(review.spec, f"{message}, so it scales nothing", fix, scaler.title)


def _lacks_deployment(review: Review, expansion: Expansion) -> bool:
    """Whether the object builds no Deployment, and the Deployment of its own name is missing."""
    is_built = any((b.kind, b.name) == (DEPLOYMENT.kind, review.name) for b in expansion[OBJECTS])
    if is_built or not expansion[PHASES]:
        return False
    return follow(review, review.spec, DEPLOYMENT, name=review.name).absent


def _rivalry(scaled: Scaled, earlier: Scaled | None) -> Iterator[Problem]:
    workload, title = scaled.workload, scaled.scaler.title
    message = f"works against {title}, which scales the {workload.title}"
    replicas = workload.root["spec"]["replicas"]
    if earlier and earlier.built:
        yield Problem(earlier.built.cause, message, subject=title)
    elif earlier:
        message = f"{earlier.scaler.title} and {title} both scale the {workload.title}"
        yield Problem(workload.cause, f"{message}, and stop each other", subject=title)
    elif not scaled.built and replicas.given:
        [problem] = workload.located([Problem(replicas, message, subject=title)])
        # A count in a Deployment of the user's own is not the controller's to put back.
        if problem.origin is None and workload.origin(replicas.path).field.value == replicas.value:
            yield problem


@shared_check(
    "autoscaler-stale",
    since="0.3",
    aspects=(PHASES, OBJECTS),
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=AUTOSCALER_NEEDS,
    fix="Start a release, such as by changing an annotation of the Pod template, or edit the copy.",
)
def autoscaler_stale(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """The controller's copy of your autoscaler, which scales the serving Pods, is out of date.

    Flagger writes that copy only when it promotes, and an edit of the autoscaler starts no release
    (`pkg/canary/hpa_reconciler.go`, `scaled_object_reconciler.go`).
    """
    for scaled in expansion.derive(scaled_of):
        if (built := scaled.built) is None:
            continue
        source = built.owner_of(Path(["spec"]))
        # What comes from the object itself is written as soon as the object changes.
        if source is review.object or name_of(source) == built.name:
            continue
        resource = AUTOSCALER if built.kind == AUTOSCALER.kind else SCALED_OBJECT
        stored = Field(review.cluster.get(resource, review.namespace, built.name))["spec"]
        for key, default in _DECISIVE.items() if stored else ():
            wanted = built.root["spec"][key]
            new, old = (field.value if field.given else default for field in (wanted, stored[key]))
            if new is not None and built.knows(wanted) and not _is_same(new, old):
                has = f"`{key}: {old}`, not {new}" if type(new) is int else f"other `{key}`"
                message = (
                    f"{built.title}, which scales the serving Pods, still has {has}: it follows "
                    f"{kind_of(source).name} {name_of(source)!r} only at the next promotion"
                )
                yield Problem(built.cause, message, subject=built.name)
                break


def _is_same(written: Any, stored: Any) -> bool:
    """The API server respells quantities, and Go adds and drops what is empty."""
    if isinstance(written, dict) and isinstance(stored, dict):
        return all(_is_same(value, stored.get(key)) for key, value in written.items())
    if isinstance(written, list) and isinstance(stored, list):
        return len(written) == len(stored) and all(map(_is_same, written, stored))
    if (written or None) == (stored or None):
        return True
    amount = parse_quantity(written)
    return amount is not None and amount == parse_quantity(stored)
