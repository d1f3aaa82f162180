"""`workloadRef` and autoscalers."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    AUTOSCALER,
    DEPLOYMENT,
    SCALED_OBJECT,
    Action,
    Category,
    Field,
    OneOf,
    Problem,
    Review,
    counted,
    follow,
    kind_of,
    rule,
    selects,
    unsafe,
    violations,
)
from servegate.platform.checks.autoscaling.requests import autoscaler_request
from servegate.platform.checks.autoscaling.targets import autoscaler_target
from servegate.platform.expansion.shared_check import including
from servegate.platform.kubernetes.autoscalers import (
    AUTOSCALER_NEEDS,
    Autoscaler,
    autoscalers_of,
    read_autoscaler,
)
from servegate.systems.rollouts.controller import (
    CONTROLLER_NEEDS,
)
from servegate.systems.rollouts.features import WORKLOAD_SCALE_DOWN
from servegate.systems.rollouts.kinds import POD_TEMPLATE, REPLICA_SET, ROLLOUT
from servegate.systems.rollouts.model import controller_of, integer_or
from servegate.systems.rollouts.pods import (
    deployment_of,
    own_autoscalers,
    template_of,
    written_replicas,
)

_SCALE_DOWN = [
    OneOf(
        "scaleDown", ("never", "onsuccess", "progressively"), then="the Deployment keeps its pods"
    )
]
_OTHER_WORKLOADS = {resource.kind: resource for resource in (REPLICA_SET, POD_TEMPLATE)}


@rule(
    "rollout-workload-ref",
    since="0.2",
    on=ROLLOUT,
    only_with=("workloadRef",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(DEPLOYMENT, REPLICA_SET, POD_TEMPLATE, *CONTROLLER_NEEDS),
    fix="Refer to a Deployment, and leave the selector and the template to it.",
)
def rollout_workload_ref(review: Review) -> Iterator[Problem]:
    """The workload that `workloadRef` names is absent or does not fit, or a setting is ignored.

    The Rollout's own selector must match the referenced template. `scaleDown` is compared with
    three lower-case words, and acts only on a Deployment (`rollout/templateref.go`,
    `rollout/scale_utils.go`). `rollout-missing-reference` reports an absent Deployment.
    """
    spec, reference = review.spec, review.spec["workloadRef"]
    if not reference:
        return
    yield from violations(review, _SCALE_DOWN, reference)
    if not reference["name"].text:
        message = "is missing, so the Rollout has no template and will be Degraded"
        yield Problem(reference["name"], message, "Name the workload.", "name")
    scale_down, template = reference["scaleDown"], review.derive(template_of)
    scales = scale_down.text in ("onsuccess", "progressively")
    if other := _OTHER_WORKLOADS.get(kind_of(reference.value)):
        workload = follow(review, reference["name"], other)
        yield from workload.missing("the Rollout will be Degraded")
        template = Field(workload.object).at(
            "spec.template" if other is REPLICA_SET else "template"
        )
        if scales:
            message = f"acts only on a Deployment, not on a {other.kind.name}"
            yield Problem(
                scale_down,
                message,
                "Remove it.",
                "kind",
                action=Action.AUDIT,
                remedy=unsafe(scale_down.remove()),
            )
        if other is POD_TEMPLATE and not spec["selector"]:
            message = "is missing, and a PodTemplate has none to lend, so no pod is managed"
            yield Problem(spec["selector"], message, "Select the template's labels.", "no selector")
    elif scales and (controller := review.derive(controller_of)).release.lacks(WORKLOAD_SCALE_DOWN):
        fix = "Upgrade Argo Rollouts to 1.7 or later, or scale the Deployment down yourself."
        yield Problem(scale_down, f"is unknown to {controller.title}", fix, "release")
    if template and not selects(spec["selector"].mapping, template.at("metadata.labels").mapping):
        message = (
            "does not match the labels of the referenced template, so the Rollout will be Degraded"
        )
        yield Problem(spec["selector"], message, "Remove it, or select those labels.", "selector")
    # With labels or annotations in it, `rollout-spec` denies the template.
    own = spec["template"]
    if own.at("spec.containers") and not (
        own.at("metadata.labels") or own.at("metadata.annotations")
    ):
        yield Problem(own, "is ignored beside `workloadRef`", "Remove it.", "template")


@rule(
    "rollout-workload-replicas",
    since="0.2",
    on=ROLLOUT,
    only_with=("workloadRef",),
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=(DEPLOYMENT, *AUTOSCALER_NEEDS),
    fix="Give the Rollout the Deployment's `replicas`, and scale the Deployment down afterwards, as"
    " `workloadRef.scaleDown: onsuccess` does from 1.7.",
)
def rollout_workload_replicas(review: Review) -> Iterator[Problem]:
    """Taking over from a Deployment leaves too few pods, or both sets of them.

    A Rollout does not inherit `replicas`, and without any has one pod. `scaleDown` empties the
    Deployment once that pod is healthy, before an autoscaler can act (`rollout/sync.go`). Without
    `scaleDown` the Deployment's own pods stay, and take each new image at once, past every step.
    Write `scaleDown: never` to run both on purpose.
    """
    deployment = review.derive(deployment_of)
    if deployment is None or deployment.object is None:
        return
    theirs = integer_or(Field(deployment.object).at("spec.replicas"), 1)
    replicas, scale_down = review.spec["replicas"], review.spec.at("workloadRef.scaleDown")
    ours = integer_or(replicas, 1)
    if scale_down.text in ("onsuccess", "progressively") and ours * 2 <= theirs:
        yield Problem(
            replicas,
            f"is {ours if replicas.given else 'omitted, which means 1'}, so `scaleDown` replaces "
            f"the {counted(theirs, 'pod')} of {deployment.title} with {ours}",
            f"Set `replicas: {theirs}`, at least until the Deployment is empty.",
            "drop",
            remedy=unsafe(replicas.set(theirs)),
        )
    # An autoscaler on the Deployment is the cause then, and `rollout-autoscaler` says so.
    elif theirs and not scale_down.text and not _on_deployment(review, deployment.name):
        yield Problem(
            scale_down,
            f"is not set, so {deployment.title} keeps {counted(theirs, 'pod')} beside the "
            "Rollout's, and updates them without any step",
            "Set it to `onsuccess`, or give the Deployment `replicas: 0`.",
            "both",
        )


def _on_deployment(review: Review, name: str) -> list[Autoscaler]:
    return [
        autoscaler
        for autoscaler in autoscalers_of(review, name)
        if autoscaler.target == DEPLOYMENT.kind
    ]


@including(autoscaler_target, autoscaler_request)
@rule(
    "rollout-autoscaler",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=(DEPLOYMENT, ROLLOUT, *AUTOSCALER_NEEDS),
    fix="Give one autoscaler a `scaleTargetRef` with `apiVersion: argoproj.io/v1alpha1`, `kind: "
    "Rollout` and the Rollout's name.",
)
def rollout_autoscaler(review: Review) -> Iterator[Problem]:
    """An autoscaler that is meant for the Rollout does not scale it.

    It still targets the Deployment that the Rollout refers to or has replaced, or has the wrong API
    group or name. Two autoscalers on one Rollout stop each other, and utilisation cannot be
    computed for a container without a request (`docs/features/hpa-support.md`).
    """
    spec, own = review.spec, review.derive(own_autoscalers)
    deployment = review.derive(deployment_of)
    # A Rollout with an autoscaler of its own may be running beside the Deployment on purpose.
    if deployment and not (own and spec.at("workloadRef.scaleDown").text in ("", "never")):
        for autoscaler in _on_deployment(review, deployment.name):
            message = (
                f"{autoscaler.title} scales {deployment.title}, not the Rollout, which takes only "
                "its template"
            )
            yield Problem(spec["workloadRef"], message, subject=autoscaler.title)
    if not own:
        yield from _of_an_absent_rollout(review)


def _of_an_absent_rollout(review: Review) -> Iterator[Problem]:
    """Unless it is configured to, kustomize puts no prefix on a Rollout's name in an autoscaler."""
    for resource, suffix in ((AUTOSCALER, ""), (AUTOSCALER, "-hpa"), (SCALED_OBJECT, "")):
        if found := review.cluster.get(resource, review.namespace, review.name + suffix):
            scaler = read_autoscaler(Field(found))
            name = scaler.spec["scaleTargetRef"]["name"].text
            is_of_another = scaler.target == ROLLOUT.kind and name not in ("", review.name)
            if is_of_another and follow(review, review.spec, ROLLOUT, name=name).absent:
                message = f"{scaler.title} targets the Rollout {name!r}, and there is none"
                yield Problem(review.spec, f"{message}, so it scales nothing", subject=scaler.title)


@rule(
    "rollout-replicas-reset",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=AUTOSCALER_NEEDS,
    fix="Leave `replicas` out of the manifest, or keep it within the autoscaler's range.",
)
def rollout_replicas_reset(review: Review) -> Iterator[Problem]:
    """The manifest's `replicas` is outside the range of the Rollout's autoscaler.

    Each apply then sets a size that the autoscaler has to undo, which during a release also resizes
    the stable pods. With 0 an HPA stops scaling altogether.
    """
    if (written := written_replicas(review)) is None:
        return
    for autoscaler in review.derive(own_autoscalers)[:1]:
        if not autoscaler.least <= written <= autoscaler.most:
            message = (
                f"is {written}, outside the {autoscaler.least} to {autoscaler.most} of "
                f"{autoscaler.title}, so each apply resizes the Rollout"
            )
            yield Problem(review.spec["replicas"], message)
