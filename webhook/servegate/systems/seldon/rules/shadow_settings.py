"""Shadows that are accepted, and then get nothing or hold up the rest."""

from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import Json, entries, integer, mappings, text
from servegate.engine.rule import Review, rule
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    MARKER,
    Predictor,
    has_separate_orchestrator,
    ingress,
    live,
    shadows,
)


@rule(
    "shadow-percent",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    fix="Use a whole number from 1 to 100.",
)
def shadow_percent(review: Review) -> Iterator[Problem]:
    """A shadow's mirror percentage is out of range.

    Seldon checks the range only on the shadow that is not demoted. A marker of 0 is refused as
    ambiguous: Seldon reads `traffic: 0` as all requests, and Istio reads 0 as none.
    """
    for each in review.derive(shadows):
        if each.flagged and not 0 <= each.traffic <= 100:
            field, value = f"{each.field}.traffic", repr(each.traffic)
        elif each.demoted and each.marked_percent is None:
            field, value = each.field, f"{each.annotations[MARKER]!r} (`traffic`, or `{MARKER}`)"
        else:
            continue
        yield Problem(
            field, f"the shadow {each.name!r} has the mirror percentage {value}", subject=each.name
        )


@rule(
    "shadow-zero-replicas",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    fix="Give the shadow at least one replica, or remove it.",
)
def shadow_zero_replicas(review: Review) -> Iterator[Problem]:
    """A shadow is scaled to zero.

    The operator writes routes only when every Deployment has a ready replica. A shadow without
    one blocks the first route and every later change of weights, rollbacks included. Scaling the
    whole SeldonDeployment to zero is allowed.

    Its explainer and its separate orchestrator count too. An autoscaler that may reach zero only
    warns; KEDA's does unless `minReplicaCount` is set.
    """
    found, serving = review.derive(shadows), review.derive(live)
    if not found or all(_zeroed_by(each, review.object) for each in serving):
        return
    # Where the live predictors go idle too, no shadow is to blame.
    all_idle = all(map(_may_idle_by, serving))
    for each in found:
        if field := _zeroed_by(each, review.object):
            yield Problem(
                field,
                f"the shadow {each.name!r} has 0 replicas, which freezes the route of the whole"
                " SeldonDeployment",
                f"Set `{field}` to 1 or more, or remove the shadow.",
                subject=each.name,
            )
        elif not all_idle and (field := _may_idle_by(each)):
            yield Problem(
                field,
                f"its autoscaler may take the shadow {each.name!r} to 0 replicas, which freezes the"
                " route of the whole SeldonDeployment",
                "Keep one replica: a minimum of 1 or more, and no `idleReplicaCount`.",
                subject=each.name,
                action=Action.WARN,
            )


def _zeroed_by(predictor: Predictor, deployment: Json) -> str:
    """The field that leaves one of the predictor's Deployments without replicas, if any."""
    raw = predictor.raw
    inherited = [
        (predictor.field, integer(raw, "replicas")),
        ("spec", integer(deployment, "spec", "replicas")),
    ]
    # For each Deployment, the settings that count, the strongest first.
    chains = [
        [(f"{predictor.field}.componentSpecs[{index}]", integer(component, "replicas")), *inherited]
        for index, component in entries(raw, "componentSpecs") or [(0, {})]
        if component.get("hpaSpec") is None and component.get("kedaSpec") is None
    ]
    if predictor.has_orchestrator and has_separate_orchestrator(deployment):
        own = (f"{predictor.field}.svcOrchSpec", integer(raw, "svcOrchSpec", "replicas"))
        chains.append([own, *inherited])
    if text(raw, "explainer", "type"):
        own = (f"{predictor.field}.explainer", integer(raw, "explainer", "replicas"))
        # An inherited 0 beats the explainer's own count, and any other number does not.
        first = [each for each in inherited if each[1] is not None][:1]
        chains += [first, [own]]
    for chain in chains:
        field, replicas = next((each for each in chain if each[1] is not None), ("", None))
        if replicas == 0:
            return f"{field}.replicas"
    return ""


def _may_idle_by(predictor: Predictor) -> str:
    """The field that lets an autoscaler take one of the predictor's Deployments to zero, if any."""
    for index, component in entries(predictor.raw, "componentSpecs"):
        field, keda = f"{predictor.field}.componentSpecs[{index}]", component.get("kedaSpec")
        if keda is None:
            if integer(component, "hpaSpec", "minReplicas") == 0:
                return f"{field}.hpaSpec.minReplicas"
        # These two triggers measure running pods, so KEDA keeps one.
        elif any(
            text(each, "type") not in ("cpu", "memory") for each in mappings(keda, "triggers")
        ):
            if not integer(keda, "minReplicaCount"):
                return f"{field}.kedaSpec.minReplicaCount"
            if integer(keda, "idleReplicaCount") == 0:
                return f"{field}.kedaSpec.idleReplicaCount"
    return ""


@rule(
    "shadow-ambassador-idle",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    reads=INGRESS_NEEDS,
    fix="Set `traffic: 100` on the shadow, or the percentage that you want mirrored.",
)
def shadow_ambassador_idle(review: Review) -> Iterator[Problem]:
    """A shadow without `traffic` gets nothing from Ambassador.

    With `AMBASSADOR_VERSION=v2` Seldon writes the missing value as `weight: 0`, which mirrors
    nothing. Istio and Ambassador's annotation mode mirror everything to the same predictor.
    """
    first = next((each for each in review.derive(shadows) if each.flagged), None)
    if first is None or first.traffic:
        return
    ambassador = review.derive(ingress).named("ambassador")
    if ambassador and ambassador.version == "v2":
        yield Problem(
            first.field,
            f"the shadow {first.name!r} has no `traffic`, so Ambassador mirrors nothing to it",
            subject=first.name,
        )
