"""Faults in the Ingresses that a Rollout does list."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Field,
    Problem,
    Review,
    Stage,
    mappings,
    quoted,
    rule,
)
from servegate.systems.rollouts.alb import (
    LISTENER_OR_SERVICE_PORT,
    Alb,
    alb_of,
    read_alb,
)
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.ingresses import (
    INGRESSES,
    USE_ANNOTATION,
    Ingress,
    existing,
    forwarded_to,
    port_of,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import rollout_of


def _listed_albs(review: Review) -> list[Ingress]:
    alb = review.derive(alb_of)
    return existing(review.cluster, review.namespace, alb.listed if alb else [])


@rule(
    "rollout-ingress",
    since="0.1",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*CONTROLLER_NEEDS, INGRESSES, SERVICE),
    fix="Give each listed Ingress a rule to the Rollout's `rootService`, or else `stableService`.",
)
def rollout_ingress(review: Review) -> Iterator[Problem]:
    """The controller would reject a listed Ingress, or never weight it.

    It needs a rule to the stable Service, or on an ALB to `rootService` if that is set. An ALB
    reads the weights only where that backend's port is named `use-annotation`, which the
    controller does not check: the release then looks healthy and no request reaches the canary.
    The Ingress may be about to change in the same apply, so this only warns.
    """
    rollout = review.derive(rollout_of)
    if rollout.stable:
        for ingress in existing(review.cluster, review.namespace, rollout.nginx_ingresses):
            yield from _rejected(ingress, rollout.stable, rollout.routing["nginx"])
    alb = review.derive(alb_of)
    if alb is None:
        return
    for ingress in review.derive(_listed_albs):
        yield from _rejected(ingress, alb.action_service, alb.field)
        yield from _unweighted(ingress, alb, review)
    yield from _service_port(alb, review)
    yield from _appended(alb, review)


def _rejected(ingress: Ingress, service: str, field: Field) -> Iterator[Problem]:
    name = ingress.name
    if ingress.crashes_controller(service):
        yield Problem(
            field,
            f"Ingress {name!r} has a `resource` backend ahead of any path to {service!r}, which "
            "makes the controller panic",
            f"Put a path to {service!r} first.",
            subject=f"resource {name}",
        )
    elif not ingress.backends_to(service):
        yield Problem(
            field,
            f"Ingress {name!r} has no rule to {service!r}, so the Rollout will be Degraded",
            f"Give it a rule whose backend is {service!r}; `defaultBackend` does not count.",
            subject=f"rule {name}",
        )


def _unweighted(ingress: Ingress, alb: Alb, review: Review) -> Iterator[Problem]:
    name, service = ingress.name, alb.action_service
    ports = list(dict.fromkeys(map(port_of, ingress.backends_to(service))))
    if USE_ANNOTATION in ports:
        # Beside a weighted path, one to another port is a different service, such as metrics.
        place = (review.namespace, review.cluster)
        ports = [port for port in ports if alb.is_service_port(service, port, *place)]
    if ports:
        yield Problem(
            alb.field,
            f"Ingress {name!r} sends requests straight to {service!r} on port {', '.join(ports)}, "
            "so its ALB ignores the canary weight",
            f"Change that backend's port to `name: {USE_ANNOTATION}`.",
            subject=f"port {name}",
        )
    if others := [
        manager for manager in ingress.managers_of(alb.action_key) if manager != review.name
    ]:
        yield Problem(
            alb.field,
            f"Rollout {quoted(others)} also writes the action {service!r} of Ingress {name!r}",
            "Give each Rollout a backend name of its own there, with `rootService`.",
            subject=f"shared {name}",
        )


def _service_port(alb: Alb, review: Review) -> Iterator[Problem]:
    for name in dict.fromkeys(alb.targets):
        service = review.cluster.get(SERVICE, review.namespace, name)
        ports = [str(port.get("port")) for port in mappings(service, "spec", "ports")]
        if alb.port and ports and alb.port not in ports:
            yield Problem(
                alb.config["servicePort"],
                f"is {alb.port}, but Service {name!r} has only port {', '.join(ports)}",
                LISTENER_OR_SERVICE_PORT,
                subject=f"servicePort {name}",
            )


def _appended(alb: Alb, review: Review) -> Iterator[Problem]:
    """`SetWeightPerIngress` returns at the first Ingress that needs no change."""
    stored = read_alb(review.old)
    settled, before = "", set(stored.listed if stored else [])
    for name in alb.listed if stored else []:
        if name in before:
            settled = settled or name
        elif settled:
            yield Problem(
                alb.field,
                f"the new Ingress {name!r} stands after {settled!r}, so it gets no action until "
                "the weight next changes",
                f"Put {name!r} first in the list.",
                subject=f"order {name}",
            )


@rule(
    "rollout-alb-weights",
    since="0.1",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    stage=Stage.INSPECT,
    reads=(INGRESSES,),
    fix="Move the Ingresses that lag to the front of `alb.ingresses`.",
)
def rollout_alb_weights(review: Review) -> Iterator[Problem]:
    """A Rollout's ALBs have different weights.

    The controller stops at the first listed Ingress that needs no change. One that was appended,
    or whose action was reset by a later apply, keeps its old weights or has none until the next
    step. An audit can also catch the controller between two Ingresses, so look again.
    """
    alb = review.derive(alb_of)
    if alb is None:
        return
    splits = {ingress.name: _split(ingress, alb) for ingress in review.derive(_listed_albs)}
    if len(set(splits.values())) > 1:
        states = "; ".join(f"{name!r} has {split}" for name, split in splits.items())
        yield Problem(alb.field, f"the ALBs disagree: {states}")


def _split(ingress: Ingress, alb: Alb) -> str:
    action = ingress.annotations.get(alb.action_key)
    if action is None:
        return "no action"
    weights = [f"{target.service}={target.weight}" for target in sorted(forwarded_to(action))]
    return ", ".join(weights) or "an action that forwards nothing"
