"""Whether a Rollout's Services lead to its pods, and whether users come through them."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Problem,
    Review,
    quoted,
    rule,
)
from servegate.platform.checks.ownership import name_taken
from servegate.platform.checks.selection.services import selection_new_version
from servegate.platform.checks.target_ports import service_target_port
from servegate.platform.expansion.shared_check import including
from servegate.systems.rollouts.ingresses import INGRESS_NEEDS, is_of_router, reaching
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import rollout_of
from servegate.systems.rollouts.pods import (
    lacks_port,
    ports_of,
)


@including(service_target_port)
@rule(
    "rollout-service-port",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(SERVICE,),
    fix="Give the Rollout's Services the same ports, each with a `targetPort` that the pods have.",
)
def rollout_service_port(review: Review) -> Iterator[Problem]:
    """A Service's port leads nowhere, or the canary Service lacks a port of the stable one.

    The controller checks only selectors. A named `targetPort` that no container has gives no
    endpoint, and NGINX, Istio's header routes and Ambassador reach the canary on the stable
    Service's port (`rollout/trafficrouting/`). A number that no container declares is only
    recorded.
    """
    rollout = review.derive(rollout_of)
    if not rollout.services:
        return
    if rollout.routers & {"nginx", "ambassador"}:
        ports = ports_of(review, rollout.stable)
        lacked = [
            port["port"].integer
            for port in ports
            if lacks_port(review, rollout.canary_service, port["port"])
        ]
        if lacked:
            yield Problem(
                rollout.canary["canaryService"],
                f"Service {rollout.canary_service!r} lacks the port {quoted(lacked)} of "
                f"{rollout.stable!r}, so the canary's share of requests there fails",
                subject="canary ports",
                action=None if len(lacked) == len(ports) else Action.AUDIT,
            )


rollout_shared = name_taken.reported_as("rollout-shared", since="0.2", on=ROLLOUT)


@including(selection_new_version)
@rule(
    "rollout-blue-green-entry",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Point the Ingress at the `activeService`.",
)
def rollout_blue_green_entry(review: Review) -> Iterator[Problem]:
    """An Ingress leads to a blue-green Rollout in a way that defeats the switch.

    Only the active and preview Services are pinned to a revision (`rollout/service.go`). Any other
    that selects the pods reaches the preview as soon as it is ready. And an ALB replaces its
    targets at the switch with a gap between (`docs/features/bluegreen.md`), which is only recorded.
    """
    active = review.spec.at("strategy.blueGreen.activeService")
    if not active.text:
        return
    place = (review.cluster, review.namespace)
    entries = reaching(*place, {active.text})
    for ingress in entries:
        by_pod = ingress.annotations.get("alb.ingress.kubernetes.io/target-type") == "ip"
        if by_pod and is_of_router(ingress, "alb", frozenset(), review.cluster):
            yield Problem(
                active,
                f"ALB Ingress {ingress.name!r} can be without a healthy target just after the "
                "switch",
                "Use `--aws-verify-target-group`, or a canary with `pingPong` (from 1.2) and one "
                "step to 100.",
                f"alb {ingress.name}",
                action=Action.AUDIT,
            )
