"""A SeldonDeployment's stored route against the one that its spec asks for."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Json,
    Problem,
    Review,
    Stage,
    clone,
    integer,
    name_of,
    quoted,
    rule,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    ingress,
    live,
    shadows,
)
from servegate.systems.seldon.readiness import UNREADY, unready_deployments, unready_of
from servegate.systems.seldon.route_patch import (
    MIRRORS_RULE,
    PATCH_NEEDS,
    patch_route,
)
from servegate.systems.seldon.splits import (
    actual_splits,
    percentages,
    stored_route,
    wanted_split,
)


def _blockers(review: Review) -> dict[str, list[Json]]:
    """The unready shadows, each with its unready Deployments."""
    if not review.derive(shadows) or not review.derive(unready_deployments):
        return {}
    # Starting up, or scaled to zero: no shadow is to blame for that.
    if all(any(map(_is_down, unready_of(predictor, review))) for predictor in review.derive(live)):
        return {}
    found = {predictor.name: unready_of(predictor, review) for predictor in review.derive(shadows)}
    return {name: deployments for name, deployments in found.items() if deployments}


def _is_down(deployment: Json) -> bool:
    return not integer(deployment, "status", "readyReplicas")


@rule(
    "shadow-freezes-route",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    stage=Stage.INSPECT,
    reads=(UNREADY, VIRTUAL_SERVICE, *INGRESS_NEEDS),
    fix="Get the shadow's pods ready, or remove it from `spec.predictors`.",
)
def freezes_route(review: Review) -> Iterator[Problem]:
    """A shadow is not ready, so the operator does not update the route.

    Seldon writes the route only when every Deployment is ready, those of shadows included. One
    shadow that crashes holds back every change of weights, even a rollback, while `kubectl apply`
    reports success. Scaling the shadow to zero does not help: the operator wants a ready replica.
    """
    blockers = review.derive(_blockers)
    for shadow in review.derive(shadows):
        if deployments := blockers.get(shadow.name):
            yield Problem(
                shadow.field,
                f"the shadow {shadow.name!r} is not ready"
                f" ({'; '.join(map(_readiness, deployments))}), so the operator does not update"
                f" the route. {review.derive(_standstill)}",
                f"Get the pods of {shadow.name!r} ready, or remove it from `spec.predictors`; the"
                " operator then writes the route. `replicas: 0` does not release it.",
                subject=shadow.name,
            )


def _readiness(deployment: Json) -> str:
    ready = integer(deployment, "status", "readyReplicas") or 0
    missing = integer(deployment, "status", "unavailableReplicas") or 0
    return f"Deployment {name_of(deployment)}: {ready} ready, {missing} unavailable"


def _standstill(review: Review) -> str:
    wanted, route = wanted_split(review), stored_route(review)
    if route is None:
        on_istio = review.derive(ingress).named("istio")
        actual = "no VirtualService yet" if on_istio else "whatever it wrote last"
        return f"Wanted: {wanted}. Actual: {actual}"
    if stale := [split for split in actual_splits(route, review) if split != wanted]:
        return f"Wanted: {wanted}. Actual: {stale[0]}"
    return f"It has the wanted {wanted} now, but the next change will wait, even a rollback"


@rule(
    "seldon-route-mismatch",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    stage=Stage.INSPECT,
    reads=(UNREADY, VIRTUAL_SERVICE, *PATCH_NEEDS),
    fix="The operator rewrites the route once every Deployment is ready. If they all are, see that"
    " it runs, and that the backend and the policy allow `seldon-route-mirrors`.",
)
def route_mismatch(review: Review) -> Iterator[Problem]:
    """The stored VirtualService's mirrors are not the SeldonDeployment's shadows.

    A shadow gets no copies or the wrong share, or requests are still copied to one that is gone.
    Two causes have findings of their own instead: a route that only lacks the patch of
    `seldon-route-mirrors`, which `servegate repair` fixes, and `shadow-freezes-route`. An audit can
    also catch the operator before its write, so look again.
    """
    route = stored_route(review)
    if route is None or review.derive(_blockers):
        return
    wanted = wanted_split(review).mirrored
    stale = [split.mirrored for split in actual_splits(route, review) if split.mirrored != wanted]
    if not stale or _patch_would_fix(route, wanted, review):
        return
    starved = sorted(wanted.keys() - stale[0].keys())
    yield Problem(
        review.spec["predictors"],
        f"VirtualService {name_of(route)} mirrors to {percentages(stale[0])}, but the spec asks"
        f" for {percentages(wanted)}"
        + (f", so no copies reach {quoted(starved)}" if starved else ""),
    )


def _patch_would_fix(route: Json, wanted: dict[str, float], review: Review) -> bool:
    if review.settings.actions.get(MIRRORS_RULE) is Action.OFF:
        return False
    patched = review.of(clone(route))
    list(patch_route(patched))
    return all(split.mirrored == wanted for split in actual_splits(patched.object, review))
