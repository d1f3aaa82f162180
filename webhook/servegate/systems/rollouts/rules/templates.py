"""The pod template, and the selector and labels that tie pods to a Rollout."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    DEPLOYMENT,
    Action,
    Category,
    Field,
    Problem,
    Review,
    rule,
    selects,
)
from servegate.platform.pods.templates import metadata_problems, template_problems
from servegate.platform.pods.values import BadQuantity
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import integer_or
from servegate.systems.rollouts.pods import deployment_of, template_of

_REJECTED = "the Rollout will be Degraded"
_TAKES_VALUES = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}
_ROLE_METADATA = (
    "canary.canaryMetadata",
    "canary.stableMetadata",
    "blueGreen.activeMetadata",
    "blueGreen.previewMetadata",
)


@rule(
    "rollout-pod-template",
    since="0.2",
    on=ROLLOUT,
    action=Action.DENY,
    category=Category.INVALID,
    fix="Correct the field as you would in a Deployment.",
)
def rollout_pod_template(review: Review) -> Iterator[Problem]:
    """The pod template is one that Kubernetes would refuse.

    The CRD hardly checks it. The controller does, and marks the Rollout Degraded
    (`ValidateRolloutSpec` in `pkg/apis/rollouts/validation/validation.go`). A malformed quantity
    only warns: the controller drops it and goes on.
    """
    spec = review.spec
    # `rollout-spec` reports a template without containers.
    if not spec["workloadRef"].given and spec.at("template.spec.containers"):
        for problem in template_problems(spec["template"]):
            # `utils/tolerantinformer` carries on with what it could decode.
            if isinstance(problem, BadQuantity):
                message = f"{problem.message}, so the controller runs the pods without it"
                yield replace(problem, message=message, action=Action.WARN)
            else:
                yield replace(problem, message=f"{problem.message}, so {_REJECTED}")
    for term in spec.at("selector.matchExpressions").objects:
        operator = term["operator"].text
        if operator in _TAKES_VALUES and _TAKES_VALUES[operator] != bool(term["values"]):
            state = "needs `values`" if _TAKES_VALUES[operator] else "takes no `values`"
            message = f"the operator {operator} {state}, so {_REJECTED}"
            yield Problem(term, message, subject=f"selector {term['key'].text}")


@rule(
    "rollout-role-metadata",
    since="0.2",
    on=ROLLOUT,
    only_with=("canaryMetadata", "stableMetadata", "activeMetadata", "previewMetadata"),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(DEPLOYMENT,),
    fix="Use a label of its own, such as `role`, that no selector of the Rollout names.",
)
def rollout_role_metadata(review: Review) -> Iterator[Problem]:
    """A label for the stable, canary, active or preview pods cannot be set.

    The controller writes these into a ReplicaSet's template (`rollout/ephemeralmetadata.go`). The
    API server refuses a malformed label there, and one that contradicts the selector.
    """
    for metadata in filter(None, map(review.spec["strategy"].at, _ROLE_METADATA)):
        yield from metadata_problems(metadata, then="no ReplicaSet can carry it")
        selector = review.spec["selector"]
        if not selector and (deployment := review.derive(deployment_of)):
            selector = Field(deployment.object).at("spec.selector")
        for label in metadata["labels"].entries:
            wanted = selector["matchLabels"][label.key]
            if wanted.given and wanted.value != label.value:
                message = (
                    f"is {label.value!r}, but the selector needs {wanted.value!r}, so no "
                    "ReplicaSet can carry it"
                )
                yield Problem(label, message, subject=f"{metadata.key} {label.key}")


@rule(
    "rollout-selector-changed",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.INVALID,
    fix="Keep the selector, and add new labels to the pod template only.",
)
def rollout_selector_changed(review: Review) -> Iterator[Problem]:
    """An update gives a Rollout a selector that its running pods do not match.

    The controller finds its ReplicaSets by that selector (`getReplicaSetsForRollouts` in
    `rollout/replicaset.go`). Finding none, it starts the new version at full size without any
    step, and the old pods keep running.
    """
    selector, before = review.spec["selector"], Field(review.old)["spec"]
    labels = before.at("template.metadata.labels") or before.at("selector.matchLabels")
    if (
        labels
        and selector.value != before["selector"].value
        and not selects(selector.mapping, labels.mapping)
    ):
        yield Problem(
            selector,
            "no longer matches the running pods, so they are left behind and the new version "
            "skips the strategy",
        )


@rule(
    "rollout-deadline",
    since="0.2",
    on=ROLLOUT,
    only_with=("progressDeadlineSeconds", "minReadySeconds", "initialDelaySeconds", "workloadRef"),
    action=Action.WARN,
    category=Category.GATE,
    reads=(DEPLOYMENT,),
    fix="Raise `progressDeadlineSeconds` well above the time that a pod takes to become available.",
)
def rollout_deadline(review: Review) -> Iterator[Problem]:
    """No pod can become available within `progressDeadlineSeconds`.

    A probe's initial delay and `minReadySeconds` both count. Every release then times out, and with
    `progressDeadlineAbort` is aborted (`utils/conditions/conditions.go`).
    """
    field, ready = (
        review.spec["progressDeadlineSeconds"],
        review.spec["minReadySeconds"].integer or 0,
    )
    probes = review.derive(template_of).select("spec.containers[].*.initialDelaySeconds")
    delays = [
        delay.integer or 0
        for delay in probes
        if delay.path[-2] in ("readinessProbe", "startupProbe")
    ]
    deadline, needed = integer_or(field, 600), max(delays, default=0) + ready
    # `rollout-spec` reports a deadline within `minReadySeconds` alone.
    if ready < deadline <= needed:
        message = (
            f"is {deadline}, but a pod takes at least {needed} seconds to become available, so "
            "every release times out"
        )
        yield Problem(field, message)
