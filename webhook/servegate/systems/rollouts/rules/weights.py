"""Steps that are valid, and give the canary another share than they say."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    DEPLOYMENT,
    SERVICE,
    Action,
    Category,
    OneOf,
    Problem,
    Review,
    counted,
    rule,
    violations,
)
from servegate.platform.kubernetes.autoscalers import AUTOSCALER_NEEDS
from servegate.platform.kubernetes.selecting import SERVICES
from servegate.systems.rollouts.expansion.sizes import split_at
from servegate.systems.rollouts.ingresses import (
    BY_SERVICE,
    INGRESSES,
    reaching,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    CanaryState,
    Rollout,
    rollout_of,
)
from servegate.systems.rollouts.pods import (
    nearest_ratio,
    open_services,
    pod_labels,
    size_of,
)

# In percentage points.
_FAR_OFF, _NOTICEABLY_OFF = 20, 10
# Times the load that a pod has between releases.
_OVERLOAD = 2.5


def _partial(rollout: Rollout) -> list[CanaryState]:
    return [state for state in rollout.waiting_stages if 0 < state.weight < rollout.most_weight]


@rule(
    "rollout-weight-unreachable",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=AUTOSCALER_NEEDS,
    fix="Run more replicas, use weights that they can make, or add a router under "
    "`trafficRouting`.",
)
def rollout_weight_unreachable(review: Review) -> Iterator[Problem]:
    """Without a router, there are too few pods to make a step's weight.

    The share is then a ratio of pods, and the controller picks the nearest without a word
    (`utils/replicaset/canary.go`). One replica gives 50% whatever the weight. This warns from 20
    points off, and is recorded from 10, or if an autoscaler can add enough pods.
    """
    rollout = review.derive(rollout_of)
    if rollout.routed or not (stages := _partial(rollout)):
        return
    size = review.derive(size_of)
    if not 0 < size.least <= size.most < 2**31:
        return

    def error(stage: CanaryState, replicas: int = size.least) -> float:
        canary, total = nearest_ratio(rollout, replicas, stage.weight)
        return abs(100 * canary / total - stage.weight)

    worst = max(stages, key=error)
    if error(worst) >= _NOTICEABLY_OFF:
        canary, total = nearest_ratio(rollout, size.least, worst.weight)
        yield Problem(
            worst.weighted_by,
            f"is {worst.weight}, but with {counted(size.least, 'replica')} and no router the "
            f"canary gets {canary} of {counted(total, 'pod')}, or {100 * canary / total:.0f}%",
            action=None if error(worst, size.most) >= _FAR_OFF else Action.AUDIT,
        )


@rule(
    "rollout-canary-overloaded",
    since="0.2",
    on=ROLLOUT,
    only_with=("setCanaryScale",),
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=AUTOSCALER_NEEDS,
    fix="Put `setCanaryScale: {matchTrafficWeight: true}` before the weight is raised.",
)
def rollout_canary_overloaded(review: Review) -> Iterator[Problem]:
    """The canary's size is still pinned when its weight goes up.

    `setCanaryScale` holds until another replaces it, so a later `setWeight` moves traffic and adds
    no pod (`UseSetCanaryScale` in `utils/replicaset/canary.go`). This warns once a canary pod gets
    two and a half times its usual load.
    """
    rollout = review.derive(rollout_of)
    pinned = [
        state
        for state in rollout.waiting_stages
        if state.pinned is not None and 0 < state.weight <= rollout.most_weight
    ]
    if not rollout.routers or not pinned:
        return
    replicas = review.derive(size_of).least
    for stage in sorted(pinned, key=lambda state: -state.weight):
        pods = split_at(rollout, stage, replicas).canary
        if replicas > 0 and stage.weight * replicas >= _OVERLOAD * pods * rollout.most_weight:
            then = (
                f"{counted(pods, 'pod')} for what "
                f"{-(-stage.weight * replicas // rollout.most_weight)} serve between releases"
                if pods
                else "no pod, so it gets no traffic"
            )
            yield Problem(
                stage.weighted_by,
                f"is {stage.weight} while `setCanaryScale` leaves the canary {then}",
            )
            return


@rule(
    "rollout-progress-threshold",
    since="0.2",
    on=ROLLOUT,
    only_with=("replicaProgressThreshold",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=AUTOSCALER_NEEDS,
    fix="Use `type: Percent` with a value of at most 100.",
)
def rollout_progress_threshold(review: Review) -> Iterator[Problem]:
    """`replicaProgressThreshold` can never be met, or is read as a number of pods.

    Any type but exactly `Percent` counts pods, and the count is not capped at the canary's size, so
    the step waits until the deadline (`ReplicaProgressThresholdMet` in
    `utils/replicaset/canary.go`).
    """
    rollout = review.derive(rollout_of)
    if not (threshold := rollout.canary["replicaProgressThreshold"]):
        return
    types = [OneOf("type", ("Percent", "Pods"), then="`value` is read as a number of pods")]
    if misspelt := list(violations(review, types, threshold)):
        yield from misspelt
        return
    value, most, what = threshold["value"], 100, "percent can be available"
    if threshold["type"].text != "Percent":
        replicas = review.derive(size_of).least
        sizing = [
            state
            for state in rollout.stages
            if state.step["setWeight"].given or state.step["setCanaryScale"].given
        ]
        most = min(
            (split_at(rollout, state, replicas).canary for state in sizing), default=replicas
        )
        what = "pods run at the canary's smallest step"
    if (value.integer or 0) > most:
        yield Problem(value, f"is {value.integer}, but only {most} {what}, so the release hangs")


@rule(
    "rollout-services-without-router",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(SERVICES.index, DEPLOYMENT, BY_SERVICE, INGRESSES),
    fix="Remove `stableService`, so that the Service reaches all pods, or add a router under "
    "`trafficRouting`.",
)
def rollout_services_without_router(review: Review) -> Iterator[Problem]:
    """Users reach only `stableService`, and nothing routes any of them to the canary.

    The controller pins that Service to the stable pods with or without a router
    (`rollout/service.go`). Without one it also scales those pods down step by step, so ever fewer
    take all the requests.
    """
    rollout = review.derive(rollout_of)
    if rollout.routed or not rollout.stable or not review.derive(pod_labels):
        return
    if not (weights := [state.weight for state in _partial(rollout)]):
        return
    if not review.cluster.supplies(SERVICE):
        return
    others, place = review.derive(open_services), (review.cluster, review.namespace)
    entries = reaching(*place, {rollout.stable})
    if others and (not entries or reaching(*place, others)):
        return
    who = (
        f"Ingress {entries[0].name!r} leads only there"
        if entries
        else "no other Service reaches all pods"
    )
    yield Problem(
        rollout.canary["stableService"],
        f"pins {rollout.stable!r} to the stable pods, there is no router, and {who}: at the "
        f"weight {max(weights)}, {100 - max(weights)}% of the pods take all its requests",
        # With a Service for each version and no entry in sight, that may be what is meant.
        action=Action.AUDIT if rollout.canary["canaryService"] and not entries else None,
    )


@rule(
    "rollout-no-gate",
    since="0.2",
    on=ROLLOUT,
    action=Action.AUDIT,
    category=Category.GATE,
    fix="Put a `pause` or an `analysis` after a `setWeight` below the maximum.",
)
def rollout_no_gate(review: Review) -> Iterator[Problem]:
    """The steps never hold the canary at a share of the traffic, or measure it before it has a pod.

    A `setWeight` is done as soon as its pods are ready (`completedCurrentCanaryStep` in
    `rollout/canary.go`), so steps without a wait make a rolling update. An analysis step ahead of
    the first pod measures the old version.
    """
    rollout = review.derive(rollout_of)
    if any(state.weight for state in rollout.stages) and not rollout.waiting_stages:
        message = "have no pause, analysis or experiment, so a release runs through to 100% at once"
        yield Problem(rollout.canary["steps"], message, subject="no wait")
    elif (
        first := next(
            (state for state in rollout.waiting_stages if state.weight or state.has_pods), None
        )
    ) and first.weight == rollout.most_weight:
        message = "gives the canary all the traffic before the first pause or analysis"
        yield Problem(first.weighted_by, message, subject="all at once")
    for stage in rollout.waiting_stages:
        if stage.step["analysis"].given and not stage.has_pods:
            fix = (
                "Put a `setWeight` or `setCanaryScale` before it, unless it is a check of "
                "something else."
            )
            yield Problem(stage.step["analysis"], "runs while the canary has no pod", fix, "no pod")
            return
