"""Splits that are served otherwise than written, or not until something else changes."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Problem, Review, rule
from servegate.systems.seldon.controller import (
    INGRESS_NEEDS,
)
from servegate.systems.seldon.faults import fault
from servegate.systems.seldon.graph import (
    explained,
    layouts,
    pods,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    ingress,
    live,
    predictors,
    predictors_of,
    shadows,
)
from servegate.systems.seldon.readiness import UNREADY, unready_of
from servegate.systems.seldon.replicas import may_idle_by, may_stop, zeroed_by


@rule(
    "shadow-traffic-zero",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="To stop mirroring, remove the shadow. To mirror everything, write `traffic: 100`.",
)
def shadow_traffic_zero(review: Review) -> Iterator[Problem]:
    """A shadow has `traffic: 0`, and gets a copy of every request.

    The operator cannot tell 0 from a missing value, which means all (`createIstioResources`).
    """
    for shadow in review.derive(shadows):
        if shadow.flagged and (share := shadow.field["traffic"]).integer == 0:
            ambassador = review.derive(ingress).named("ambassador")
            if not (ambassador and ambassador.version == "v2"):
                yield fault(share, f"is 0, which mirrors all requests to {shadow.name!r}, not none")


@rule(
    "seldon-zero-replicas",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Keep one replica, or remove that part.",
)
def zero_replicas(review: Review) -> Iterator[Problem]:
    """One part is scaled to zero while the rest runs, which freezes the route.

    The operator writes routes only when every Deployment has a ready replica. A canary parked at
    `replicas: 0` keeps its old share of users, and no later change of weights arrives. KEDA goes to
    zero unless `minReplicaCount` is set.
    """
    serving = review.derive(live)
    if not any(may_stop(predictor, review) for predictor in serving):
        return
    if len(review.derive(pods)) + len(review.derive(explained)) < 2 and not any(
        layout.separate for layout in review.derive(layouts)
    ):
        return
    zeros = {predictor.index: zeroed_by(predictor, review) for predictor in serving}
    # A predictor's or the object's count stops all that is below it.
    whole = [zero is not None and len(zero.path) <= 4 for zero in zeros.values()]
    if all(whole):
        return
    idling = {predictor.index: may_idle_by(predictor) for predictor in serving}
    all_idle = all(field is not None for field in idling.values())
    for predictor in serving:
        if (zero := zeros[predictor.index]) is not None:
            yield fault(
                zero, f"is 0 for {predictor.name!r}, so the operator no longer writes the route"
            )
        elif (idle := idling[predictor.index]) is not None and not all_idle:
            yield fault(
                idle, f"lets {predictor.name!r} go to 0 replicas, and no route is written then"
            )


@rule(
    "seldon-weights-held",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(UNREADY,),
    fix="Remove that predictor in the same edit, or get its pods ready.",
)
def weights_held(review: Review) -> Iterator[Problem]:
    """An edit changes the weights while a predictor that it keeps is not ready.

    The operator writes the route only when every Deployment is ready. Setting a crashing canary's
    `traffic` to 0 therefore leaves it its users.
    """
    if review.old is None or len(found := review.derive(predictors)) < 2:
        return
    before = {predictor.name: predictor for predictor in predictors_of(review.old)}
    if all(
        predictor.traffic == before.get(predictor.name, predictor).traffic for predictor in found
    ):
        return
    for predictor in found:
        old = before.get(predictor.name)
        keys = ("graph", "componentSpecs", "replicas")
        unchanged = old and all(old.raw.get(key) == predictor.raw.get(key) for key in keys)
        if unchanged and unready_of(predictor, review):
            message = f"{predictor.name!r} is not ready, and the new weights wait until it is"
            yield fault(predictor.field, message)
