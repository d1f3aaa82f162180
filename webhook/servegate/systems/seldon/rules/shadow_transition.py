"""A shadow's new pods must not start behind a route that still treats it as live."""

from collections.abc import Container, Iterator
from typing import Any

from servegate.engine.authoring import (
    Action,
    Category,
    Fetched,
    Json,
    Problem,
    Review,
    Unreadable,
    mapping,
    mappings,
    rule,
    text,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.first_step import first_step
from servegate.systems.seldon.kafka import OUTPUT
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import Predictor, ingress, predictors_of, shadows, shortened
from servegate.systems.seldon.route_patch import live_destinations


@rule(
    "shadow-still-live",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=(Fetched(VIRTUAL_SERVICE), *INGRESS_NEEDS),
    guards=True,
    fix="Take two steps: first remove it, or make it a shadow with its pods unchanged, and wait"
    " until the SeldonDeployment is Available; then apply this. Or give the shadow a new name.",
)
def shadow_still_live(review: Review) -> Iterator[Problem]:
    """A shadow gets new pods while its Service still gets live traffic.

    The operator starts new pods at once, but writes the route only when every Deployment is
    ready. If a live predictor becomes a shadow and changes its model in one edit, the untried
    model answers real users in between. The same holds for a later edit while the stored
    VirtualService has not caught up. On Istio, a canary that is already at weight 0 in both the
    spec and the route may take both steps at once.

    So that a rollback is not held up, the denial prints a `kubectl patch` that takes users off
    the predictor at once.
    """
    if review.old is None or not (found := review.derive(shadows)):
        return
    # A route reaches pods through a Service, whichever predictor has it now.
    before = {predictor.service(review.old): predictor for predictor in predictors_of(review.old)}
    pods_before = {service: _pods(predictor) for service, predictor in before.items()}
    fix = ""
    # These are checked last, so that an unreadable route hides nothing that the two specs prove.
    renewed: list[tuple[Predictor, str]] = []
    for shadow in found:
        service = shadow.service(review.object)
        previous = before.get(service)
        # Demotion restarts the pods, and a policy may have let these in while they were Seldon's.
        restarts = previous and previous.flagged and shadow.demoted
        if previous and not restarts and pods_before[service] == _pods(shadow):
            continue
        if previous and not previous.shadow and not _was_idle(previous, service, review):
            # One command does for all of them.
            fix = "Take the same first step." if fix else review.derive(_two_steps)
            yield Problem(
                shadow.field,
                f"{shadow.name!r} goes from live to shadow and changes its pods in one edit, so"
                " the new pods would answer real users until the route is rewritten",
                fix,
                subject=shadow.name,
                guard=shadow.demoted,
            )
        else:
            renewed.append((shadow, service))
    exposed = [pair for pair in renewed if pair[1] in review.derive(_live_services)]
    stuck = {before[service].index for _, service in exposed if service in before}
    # The operator waits for every predictor, so one that crashes keeps its users for good.
    fix = _two_steps(review, stuck) if stuck else ""
    for shadow, service in exposed:
        yield Problem(
            shadow.field,
            f"the shadow {shadow.name!r} gets new pods, but the VirtualService still sends real"
            f" users to its Service {service!r}",
            "Wait until the operator has rewritten the route, which takes every predictor being"
            f" ready. {fix or 'If this one never will be, give it a new name.'}",
            subject=shadow.name,
            guard=shadow.demoted,
        )
        fix = ""


def _two_steps(review: Review, stuck: Container[int] = ()) -> str:
    command = first_step(review, stuck)
    return command and (
        f"To take users off it now: `{command}`. Once the SeldonDeployment is Available, apply this"
        " again (server-side, with `--force-conflicts`). Or give the shadow a new name."
    )


def _was_idle(previous: Predictor, service: str, review: Review) -> bool:
    """Whether it is proven that nothing reaches this former live predictor."""
    # The first predictor answers on status.address.url.
    if previous.traffic or previous.index == 0:
        return False
    serving = review.derive(_proven_live_services)
    return bool(serving) and service not in serving


def _proven_live_services(review: Review) -> set[str]:
    """Empty where the stored route does not tell all. Ambassador's routes we do not read."""
    backends = review.derive(ingress)
    if backends.named("ambassador") or not backends.named("istio"):
        return set()
    if not any(
        predictor.traffic > 0 for predictor in predictors_of(review.old) if not predictor.shadow
    ):
        return set()
    try:
        return review.derive(_live_services)
    except Unreadable:
        return set()


def _pods(predictor: Predictor) -> list[Any]:
    """The parts of a predictor that decide its answers.

    Scaling, labels and where the answers go do not.
    """
    raw = predictor.raw
    components = [mapping(spec, "spec") for spec in mappings(raw, "componentSpecs")]
    env = [entry for entry in mappings(raw, "svcOrchSpec", "env") if entry.get("name") != OUTPUT]
    return [raw.get("graph"), [component for component in components if component], env]


def _live_services(review: Review) -> set[str]:
    place = (VIRTUAL_SERVICE, review.namespace, shortened(review.name))
    route: Json | None
    try:
        route = review.cluster.fetch(*place)
    except Unreadable:
        route = review.cluster.get(*place)
    return {
        text(destination, "host").partition(".")[0]
        for http in mappings(route, "spec", "http")
        for destination in live_destinations(http)
    }
