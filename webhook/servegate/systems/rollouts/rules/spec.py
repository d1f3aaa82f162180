"""What the controller rejects in a Rollout's spec, outside its steps.

The source is `pkg/apis/rollouts/validation` in argoproj/argo-rollouts, from v1.0 to v1.10.
"""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Remedy,
    Review,
    kind_of,
    rule,
    safe,
    selects,
    unsafe,
)
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS, Controller
from servegate.systems.rollouts.features import (
    MAX_TRAFFIC_WEIGHT,
    PING_PONG_ROUTERS,
    SERVICES_BY_ROUTER,
    SEVERAL_ALBS,
    SEVERAL_NGINX,
    SEVERAL_VIRTUAL_SERVICES,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    Rollout,
    controller_of,
    integer_or,
    rollout_of,
)

_WORKLOAD_KINDS = {("apps", "Deployment"), ("apps", "ReplicaSet"), ("", "PodTemplate")}
_ALWAYS_NEED_SERVICES = {"ambassador", "apisix", "appMesh", "nginx", "smi", "traefik"}
_LONGEST_STICKINESS = 604_800
_DEFAULT_HISTORY = 10
_DEFAULT_DEADLINE = 600


def _fault(
    field: Field, message: str, fix: str, subject: str = "", remedy: Remedy | None = None
) -> Problem:
    return Problem(field, message, fix, subject=f"{field.path} {subject}", remedy=remedy)


@rule(
    "rollout-spec",
    since="0.1",
    on=ROLLOUT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=CONTROLLER_NEEDS,
    fix="Correct the field that the message names.",
)
def rollout_spec(review: Review) -> Iterator[Problem]:
    """Argo Rollouts would reject the strategy, a router or the workload.

    Argo Rollouts has no webhook. It stores such a Rollout, marks it Degraded with the condition
    InvalidSpec, and names only the first fault. This rule names them all, for the version of the
    controller that runs in the cluster. Where the version is unknown, it denies only what every
    version rejects.
    """
    rollout, controller = review.derive(rollout_of), review.derive(controller_of)
    yield from _workload(rollout.spec)
    yield from _counts(rollout.spec)
    strategy = rollout.spec["strategy"]
    chosen = [strategy[name] for name in ("canary", "blueGreen") if strategy[name].given]
    if len(chosen) != 1:
        state = "both `canary` and `blueGreen`" if chosen else "neither `canary` nor `blueGreen`"
        yield _fault(strategy, f"has {state}", "Set exactly one of them.", state)
    for field in chosen:
        yield from _anti_affinity(field["antiAffinity"])
    if strategy["blueGreen"].given:
        yield from _blue_green(strategy["blueGreen"], rollout.spec)
    if rollout.canary.given:
        yield from _services(rollout, controller)
        yield from _ping_pong(rollout, controller)
        yield from _scaling(rollout)
        yield from _routers(rollout, controller)


def _workload(spec: Field) -> Iterator[Problem]:
    template, reference, selector = spec["template"], spec["workloadRef"], spec["selector"]
    labels = template["metadata"]["labels"]
    if reference.given:
        if labels or labels.beside("annotations"):
            yield _fault(template, "is set beside `workloadRef`", "Remove one of the two.")
        if (kind := kind_of(reference.value)) not in _WORKLOAD_KINDS:
            yield _fault(
                reference,
                f"names the kind {kind.name!r} in the group {kind.group!r}, which is not supported",
                "Name an apps/v1 Deployment or ReplicaSet, or a v1 PodTemplate.",
            )
        return
    if not (selector["matchLabels"] or selector["matchExpressions"]):
        fix = "Set `matchLabels` to labels of the pod template."
        yield _fault(selector, "is missing or empty", fix)
    elif not selects(selector.mapping, labels.mapping):
        fix = "Give the pod template the labels that the selector asks for."
        yield _fault(labels, "do not match `spec.selector`", fix)
    if not list(containers := template["spec"]["containers"]):
        fix = "Add a container, or refer to a Deployment with `workloadRef`."
        yield _fault(containers, "is missing or empty", fix)


def _counts(spec: Field) -> Iterator[Problem]:
    for name in ("replicas", "minReadySeconds", "revisionHistoryLimit"):
        if (value := spec[name].integer or 0) < 0:
            yield _fault(spec[name], f"is {value}", "Use 0 or more.")
    ready, deadline = spec["minReadySeconds"].integer or 0, spec["progressDeadlineSeconds"]
    if (seconds := integer_or(deadline, _DEFAULT_DEADLINE)) <= max(ready, -1):
        message = f"is {seconds}, which is not more than `minReadySeconds` ({ready})"
        yield _fault(deadline, message, "Raise it above `minReadySeconds`.")


def _anti_affinity(field: Field) -> Iterator[Problem]:
    if not field.given:
        return
    preferred, required = (
        field[f"{kind}DuringSchedulingIgnoredDuringExecution"] for kind in ("preferred", "required")
    )
    if preferred.given == required.given:
        state = "both a preferred and" if preferred.given else "neither a preferred nor"
        yield _fault(field, f"has {state} a required rule", "Set exactly one of them.")
    if preferred.given and not 1 <= (weight := preferred["weight"].integer or 0) <= 100:
        yield _fault(field, f"has the weight {weight}", "Use a weight from 1 to 100.", "weight")


def _blue_green(strategy: Field, spec: Field) -> Iterator[Problem]:
    active, limit = strategy["activeService"], strategy["scaleDownDelayRevisionLimit"]
    if active.text == strategy["previewService"].text:
        message = f"{active.text!r} is also the `previewService`" if active.text else "is missing"
        fix = "Name one Service for live traffic, and another or none for the preview."
        yield _fault(active, message, fix)
    history = integer_or(spec["revisionHistoryLimit"], _DEFAULT_HISTORY)
    if limit.integer is not None and limit.integer > history:
        message = f"is {limit.integer}, more than `revisionHistoryLimit` ({history})"
        yield _fault(limit, message, "Lower it, or raise `spec.revisionHistoryLimit`.")


def _services(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    stable, canary = rollout.canary["stableService"], rollout.canary["canaryService"]
    if stable.text and stable.text == canary.text:
        message = f"{stable.text!r} is also the `canaryService`"
        yield _fault(stable, message, "Use two different Services.", "same")
    for field in (stable, canary):
        if not field.text and _needs_services(rollout, controller):
            message = f"is missing; {controller.title} needs it with {rollout.router_titles}"
            yield _fault(field, message, "Name a Service that selects the Rollout's pods.")


def _needs_services(rollout: Rollout, controller: Controller) -> bool:
    subsets = rollout.subsets.given
    before_1_7 = rollout.routed and not subsets and not rollout.has_ping_pong
    by_host = "alb" in rollout.routers or ("istio" in rollout.routers and not subsets)
    since_1_7 = bool(rollout.routers & _ALWAYS_NEED_SERVICES) or (
        by_host and not rollout.has_ping_pong
    )
    if controller.release.has(SERVICES_BY_ROUTER):
        return since_1_7
    return before_1_7 and (since_1_7 or controller.release.lacks(SERVICES_BY_ROUTER))


def _ping_pong(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    if not rollout.has_ping_pong:
        return
    field = rollout.canary["pingPong"]
    ping, pong = rollout.ping_pong
    if not ping or not pong or ping == pong:
        message = f"has the `pingService` {ping!r} and the `pongService` {pong!r}"
        yield _fault(field, message, "Name two different Services.", "services")
    if rollout.routed and not controller.may_route(PING_PONG_ROUTERS, rollout.routers):
        yield _fault(
            field,
            f"{controller.title} cannot use ping-pong with {rollout.router_titles}",
            "Remove `pingPong`, or route with ALB, Istio (from 1.7) or a plugin (from 1.10).",
        )
    alb = rollout.routing["alb"]
    if isinstance(alb.value, dict) and not (root := alb["rootService"]).text:
        fix = "Name the Service that the Ingress's rules refer to."
        yield _fault(root, "is missing, and ping-pong needs it", fix)


def _scaling(rollout: Rollout) -> Iterator[Problem]:
    canary = rollout.canary
    delay, dynamic = canary["scaleDownDelaySeconds"], canary["dynamicStableScale"]
    if not rollout.routed:
        for field, used in ((delay, delay.given), (dynamic, dynamic.is_true)):
            if used:
                fix, remedy = "Remove it, or add a router.", unsafe(field.remove())
                yield _fault(field, "needs `trafficRouting`", fix, remedy=remedy)
    elif delay.given and dynamic.is_true:
        message = "cannot be combined with `scaleDownDelaySeconds`"
        yield _fault(dynamic, message, "Remove one of the two.", "delay")
    if _is_zero(surge := canary["maxSurge"]) and _is_zero(canary["maxUnavailable"]):
        message = "and `maxUnavailable` are both 0, so no pod could be replaced"
        yield _fault(surge, message, "Raise one of them.")


@rule(
    "rollout-surge",
    since="0.2",
    on=ROLLOUT,
    only_with=("maxSurge", "maxUnavailable"),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Write a number of pods or a percentage, such as 1 or 25%.",
)
def rollout_surge(review: Review) -> Iterator[Problem]:
    """`maxSurge` or `maxUnavailable` is negative, or is neither a number nor a percentage.

    The controller accepts it. If one cannot be read, it takes both as 0. Without a router, they
    bound every change of size (`resolveFenceposts` in `utils/replicaset/replicaset.go`).
    """
    rollout = review.derive(rollout_of)
    amounts = [rollout.canary[key] for key in ("maxSurge", "maxUnavailable")]
    # `rollout-spec` reports two that read as 0.
    if rollout.routed or all(map(_is_zero, amounts)):
        return
    for amount in amounts:
        malformed = isinstance(amount.value, str) and not re.fullmatch(r"\+?[0-9]+%*", amount.text)
        if malformed or (amount.integer or 0) < 0:
            message = (
                f"is {amount.value!r}, which leaves no room to replace pods, so a release hangs"
            )
            yield Problem(amount, message, subject=str(amount.key))


def _is_zero(amount: Field) -> bool:
    """A string that is neither a number nor a percentage reads as 0 too."""
    if not isinstance(amount.value, str):
        return amount.integer == 0
    number = re.fullmatch(r"(\d+)%|[-+]?(\d+)", amount.text, re.ASCII)
    return number is None or not (number[1] or number[2]).strip("0")


def _routers(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    routing = rollout.routing
    for router, one, several, feature in (
        ("alb", "ingress", "ingresses", SEVERAL_ALBS),
        ("nginx", "stableIngress", "stableIngresses", SEVERAL_NGINX),
        ("istio", "virtualService", "virtualServices", SEVERAL_VIRTUAL_SERVICES),
    ):
        if not isinstance((field := routing[router]).value, dict):
            continue
        has_one, has_several = field[one].value not in (None, ""), bool(field[several])
        if has_several and controller.release.lacks(feature):
            yield Problem(
                field[several],
                f"is unknown to {controller.title}, which manages only `{one}`",
                f"Upgrade Argo Rollouts and its CRDs to {feature.first} or later.",
                subject=several,
                action=Action.WARN if has_one else None,
            )
        elif has_one and has_several and not controller.may_lack(feature):
            fix = f"Move the value of `{one}` into `{several}`."
            listed = any(entry.value == field[one].value for entry in field[several])
            moved = field[several].insert(field[one].value, 0), field[one].remove()
            remedy = safe(field[one].remove()) if listed else unsafe(*moved)
            yield _fault(field, f"has both `{one}` and `{several}`", fix, "both", remedy)
        elif not has_one and not has_several:
            yield _fault(field, f"has neither `{one}` nor `{several}`", "Set one of them.")
    if "ambassador" in rollout.routers and not (mappings := routing.at("ambassador.mappings")):
        yield _fault(mappings, "is missing or empty", "Name the Mapping of the stable Service.")
    if "appMesh" in rollout.routers and not (mesh := routing.at("appMesh.virtualService")).given:
        yield _fault(mesh, "is missing", "Name the App Mesh VirtualService.")
    most = routing["maxTrafficWeight"]
    weighs_freely = rollout.routers & {"nginx", "plugins"}
    if most.given and not weighs_freely and not controller.may_lack(MAX_TRAFFIC_WEIGHT):
        message = f"works only with NGINX or a plugin, not with {rollout.router_titles}"
        yield _fault(most, message, "Remove it, and use weights to 100.")
    duration = routing.at("alb.stickinessConfig.durationSeconds")
    seconds = duration.integer or 0
    if duration.beside("enabled").is_true and not 1 <= seconds <= _LONGEST_STICKINESS:
        message = f"is {seconds}, so the controller could never set a weight"
        yield _fault(duration, message, f"Use 1 to {_LONGEST_STICKINESS} seconds (7 days).")
