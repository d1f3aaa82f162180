"""Shadows that are accepted, and then get nothing or hold up the rest."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Problem, Review, rule, unsafe
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    MARKER,
    ingress,
    live,
    shadows,
)
from servegate.systems.seldon.replicas import may_idle_by, may_stop, zeroed_by


@rule(
    "shadow-percent",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    fix="Use a whole number from 1 to 100.",
)
def shadow_percent(review: Review) -> Iterator[Problem]:
    """A shadow's mirror percentage is out of range.

    Seldon checks the range only on the shadow that is not demoted. A marker of 0 is refused as
    ambiguous: Seldon reads `traffic: 0` as all requests, and Istio reads 0 as none.
    """
    for shadow in review.derive(shadows):
        if shadow.flagged and not 0 <= shadow.traffic <= 100:
            field, value = shadow.field["traffic"], repr(shadow.traffic)
        elif shadow.demoted and shadow.marked_percent is None:
            field, value = (
                shadow.field,
                f"{shadow.annotations[MARKER]!r} (`traffic`, or `{MARKER}`)",
            )
        else:
            continue
        yield Problem(
            field,
            f"the shadow {shadow.name!r} has the mirror percentage {value}",
            subject=shadow.name,
        )


@rule(
    "shadow-zero-replicas",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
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
    if not any(may_stop(predictor, review) for predictor in found):
        return
    if all(zeroed_by(predictor, review) is not None for predictor in serving):
        return
    # Where the live predictors go idle too, no shadow is to blame.
    all_idle = all(may_idle_by(predictor) is not None for predictor in serving)
    for shadow in found:
        if (field := zeroed_by(shadow, review)) is not None:
            yield Problem(
                field,
                f"the shadow {shadow.name!r} has 0 replicas, which freezes the route of the whole"
                " SeldonDeployment",
                f"Set `{field.path}` to 1 or more, or remove the shadow.",
                subject=shadow.name,
            )
        elif not all_idle and (field := may_idle_by(shadow)) is not None:
            yield Problem(
                field,
                f"its autoscaler may take the shadow {shadow.name!r} to 0 replicas, which freezes"
                " the route of the whole SeldonDeployment",
                "Keep one replica: a minimum of 1 or more, and no `idleReplicaCount`.",
                subject=shadow.name,
                uncertain=True,
            )


@rule(
    "shadow-ambassador-idle",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Set `traffic: 100` on the shadow, or the percentage that you want mirrored.",
)
def shadow_ambassador_idle(review: Review) -> Iterator[Problem]:
    """A shadow without `traffic` gets nothing from Ambassador.

    With `AMBASSADOR_VERSION=v2` Seldon writes the missing value as `weight: 0`, which mirrors
    nothing. Istio and Ambassador's annotation mode mirror everything to the same predictor.
    """
    first = next((predictor for predictor in review.derive(shadows) if predictor.flagged), None)
    if first is None or first.traffic:
        return
    ambassador = review.derive(ingress).named("ambassador")
    if ambassador and ambassador.version == "v2":
        yield Problem(
            first.field,
            f"the shadow {first.name!r} has no `traffic`, so Ambassador mirrors nothing to it",
            subject=first.name,
            remedy=unsafe(first.field["traffic"].set(100)),
        )
