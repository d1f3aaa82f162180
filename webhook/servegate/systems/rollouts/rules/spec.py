"""What the controller rejects in a Rollout's spec, outside its steps.

The source is `pkg/apis/rollouts/validation` in argoproj/argo-rollouts, from v1.0 to v1.10.
"""

import re
from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import Json, dig, integer, kind_of, mapping, sequence, text
from servegate.engine.rule import Review, rule
from servegate.engine.selectors import selects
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
    CANARY,
    ROUTING,
    Rollout,
    controller_of,
    given,
    rollout_of,
)

_BLUE_GREEN = "spec.strategy.blueGreen"
_WORKLOAD_KINDS = {("apps", "Deployment"), ("apps", "ReplicaSet"), ("", "PodTemplate")}
_ALWAYS_NEED_SERVICES = {"ambassador", "apisix", "appMesh", "nginx", "smi", "traefik"}
_LONGEST_STICKINESS = 604_800
_DEFAULT_HISTORY = 10
_DEFAULT_DEADLINE = 600


def _fault(field: str, message: str, fix: str, subject: str = "") -> Problem:
    return Problem(field, message, fix, subject=f"{field} {subject}")


@rule(
    "rollout-spec",
    since="0.1",
    on=ROLLOUT,
    action=Action.DENY,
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
    strategy = mapping(rollout.spec, "strategy")
    chosen = [name for name in ("canary", "blueGreen") if given(strategy, name)]
    if len(chosen) != 1:
        state = "both `canary` and `blueGreen`" if chosen else "neither `canary` nor `blueGreen`"
        yield _fault("spec.strategy", f"has {state}", "Set exactly one of them.", state)
    for name in chosen:
        yield from _anti_affinity(mapping(strategy, name), f"spec.strategy.{name}.antiAffinity")
    if "blueGreen" in chosen:
        yield from _blue_green(rollout.spec)
    if "canary" in chosen:
        yield from _services(rollout, controller)
        yield from _ping_pong(rollout, controller)
        yield from _scaling(rollout)
        yield from _routers(rollout, controller)


def _workload(spec: Json) -> Iterator[Problem]:
    metadata = mapping(spec, "template", "metadata")
    if given(spec, "workloadRef"):
        if metadata.get("labels") or metadata.get("annotations"):
            yield _fault("spec.template", "is set beside `workloadRef`", "Remove one of the two.")
        if (kind := kind_of(spec["workloadRef"])) not in _WORKLOAD_KINDS:
            yield _fault(
                "spec.workloadRef",
                f"names the kind {kind.name!r} in the group {kind.group!r}, which is not supported",
                "Name an apps/v1 Deployment or ReplicaSet, or a v1 PodTemplate.",
            )
        return
    selector = mapping(spec, "selector")
    if not (selector.get("matchLabels") or selector.get("matchExpressions")):
        fix = "Set `matchLabels` to labels of the pod template."
        yield _fault("spec.selector", "is missing or empty", fix)
    elif not selects(selector, mapping(metadata, "labels")):
        fix = "Give the pod template the labels that the selector asks for."
        yield _fault("spec.template.metadata.labels", "do not match `spec.selector`", fix)
    if not sequence(spec, "template", "spec", "containers"):
        fix = "Add a container, or refer to a Deployment with `workloadRef`."
        yield _fault("spec.template.spec.containers", "is missing or empty", fix)


def _counts(spec: Json) -> Iterator[Problem]:
    for name in ("replicas", "minReadySeconds", "revisionHistoryLimit"):
        if (value := integer(spec, name) or 0) < 0:
            yield _fault(f"spec.{name}", f"is {value}", "Use 0 or more.")
    ready = integer(spec, "minReadySeconds") or 0
    deadline = _or_default(integer(spec, "progressDeadlineSeconds"), _DEFAULT_DEADLINE)
    if deadline <= max(ready, -1):
        yield _fault(
            "spec.progressDeadlineSeconds",
            f"is {deadline}, which is not more than `minReadySeconds` ({ready})",
            "Raise it above `minReadySeconds`.",
        )


def _or_default(value: int | None, default: int) -> int:
    return default if value is None else value


def _anti_affinity(strategy: Json, field: str) -> Iterator[Problem]:
    if not given(strategy, "antiAffinity"):
        return
    preferred, required = (
        dig(strategy, "antiAffinity", f"{kind}DuringSchedulingIgnoredDuringExecution")
        for kind in ("preferred", "required")
    )
    if (preferred is None) == (required is None):
        state = "neither a preferred nor" if preferred is None else "both a preferred and"
        yield _fault(field, f"has {state} a required rule", "Set exactly one of them.")
    if preferred is not None and not 1 <= (weight := integer(preferred, "weight") or 0) <= 100:
        yield _fault(field, f"has the weight {weight}", "Use a weight from 1 to 100.", "weight")


def _blue_green(spec: Json) -> Iterator[Problem]:
    strategy = mapping(spec, "strategy", "blueGreen")
    if (active := text(strategy, "activeService")) == text(strategy, "previewService"):
        message = f"{active!r} is also the `previewService`" if active else "is missing"
        fix = "Name one Service for live traffic, and another or none for the preview."
        yield _fault(f"{_BLUE_GREEN}.activeService", message, fix)
    history = _or_default(integer(spec, "revisionHistoryLimit"), _DEFAULT_HISTORY)
    limit = integer(strategy, "scaleDownDelayRevisionLimit")
    if limit is not None and limit > history:
        yield _fault(
            f"{_BLUE_GREEN}.scaleDownDelayRevisionLimit",
            f"is {limit}, more than `revisionHistoryLimit` ({history})",
            "Lower it, or raise `spec.revisionHistoryLimit`.",
        )


def _services(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    if rollout.stable and rollout.stable == rollout.canary_service:
        message = f"{rollout.stable!r} is also the `canaryService`"
        yield _fault(f"{CANARY}.stableService", message, "Use two different Services.", "same")
    if _needs_services(rollout, controller):
        for name in ("stableService", "canaryService"):
            if not text(rollout.canary, name):
                yield _fault(
                    f"{CANARY}.{name}",
                    f"is missing; {controller.title} needs it with {rollout.router_titles}",
                    "Name a Service that selects the Rollout's pods.",
                )


def _needs_services(rollout: Rollout, controller: Controller) -> bool:
    subsets = given(rollout.routing, "istio", "destinationRule")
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
    field = f"{CANARY}.pingPong"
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
    alb = rollout.routing.get("alb")
    if isinstance(alb, dict) and not text(alb, "rootService"):
        fix = "Name the Service that the Ingress's rules refer to."
        yield _fault(f"{ROUTING}.alb.rootService", "is missing, and ping-pong needs it", fix)


def _scaling(rollout: Rollout) -> Iterator[Problem]:
    canary = rollout.canary
    delayed = given(canary, "scaleDownDelaySeconds")
    dynamic = canary.get("dynamicStableScale") is True
    if not rollout.routed:
        for name, used in (("scaleDownDelaySeconds", delayed), ("dynamicStableScale", dynamic)):
            if used:
                fix = "Remove it, or add a router."
                yield _fault(f"{CANARY}.{name}", "needs `trafficRouting`", fix)
    elif delayed and dynamic:
        message = "cannot be combined with `scaleDownDelaySeconds`"
        yield _fault(f"{CANARY}.dynamicStableScale", message, "Remove one of the two.", "delay")
    if _is_zero(canary.get("maxSurge")) and _is_zero(canary.get("maxUnavailable")):
        message = "and `maxUnavailable` are both 0, so no pod could be replaced"
        yield _fault(f"{CANARY}.maxSurge", message, "Raise one of them.")


def _is_zero(amount: object) -> bool:
    """A string that is neither a number nor a percentage reads as 0 too."""
    if not isinstance(amount, str):
        return integer(amount) == 0
    number = re.fullmatch(r"(\d+)%|[-+]?(\d+)", amount, re.ASCII)
    return number is None or not (number[1] or number[2]).strip("0")


def _routers(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    routing = rollout.routing
    for router, one, several, feature in (
        ("alb", "ingress", "ingresses", SEVERAL_ALBS),
        ("nginx", "stableIngress", "stableIngresses", SEVERAL_NGINX),
        ("istio", "virtualService", "virtualServices", SEVERAL_VIRTUAL_SERVICES),
    ):
        if not isinstance(config := routing.get(router), dict):
            continue
        field = f"{ROUTING}.{router}"
        has_one, has_several = config.get(one) not in (None, ""), bool(config.get(several))
        if has_several and controller.release.lacks(feature):
            yield Problem(
                f"{field}.{several}",
                f"is unknown to {controller.title}, which manages only `{one}`",
                f"Upgrade Argo Rollouts and its CRDs to {feature.first} or later.",
                subject=f"{field}.{several}",
                action=Action.WARN if has_one else None,
            )
        elif has_one and has_several and not controller.may_lack(feature):
            fix = f"Move the value of `{one}` into `{several}`."
            yield _fault(field, f"has both `{one}` and `{several}`", fix, "both")
        elif not has_one and not has_several:
            yield _fault(field, f"has neither `{one}` nor `{several}`", "Set one of them.")
    if "ambassador" in rollout.routers and not dig(routing, "ambassador", "mappings"):
        fix = "Name the Mapping of the stable Service."
        yield _fault(f"{ROUTING}.ambassador.mappings", "is missing or empty", fix)
    if "appMesh" in rollout.routers and not given(routing, "appMesh", "virtualService"):
        fix = "Name the App Mesh VirtualService."
        yield _fault(f"{ROUTING}.appMesh.virtualService", "is missing", fix)
    weighs_freely = rollout.routers & {"nginx", "plugins"} or controller.may_lack(
        MAX_TRAFFIC_WEIGHT
    )
    if given(routing, "maxTrafficWeight") and not weighs_freely:
        message = f"works only with NGINX or a plugin, not with {rollout.router_titles}"
        yield _fault(f"{ROUTING}.maxTrafficWeight", message, "Remove it, and use weights to 100.")
    stickiness = mapping(routing, "alb", "stickinessConfig")
    seconds = integer(stickiness, "durationSeconds") or 0
    if stickiness.get("enabled") is True and not 1 <= seconds <= _LONGEST_STICKINESS:
        yield _fault(
            f"{ROUTING}.alb.stickinessConfig.durationSeconds",
            f"is {seconds}, so the controller could never set a weight",
            f"Use 1 to {_LONGEST_STICKINESS} seconds (7 days).",
        )
