"""A Rollout's ALB settings, and what listing a further Ingress would do."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from servegate.engine.cluster import Cluster
from servegate.engine.kinds import SERVICE
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import (
    Json,
    annotations_of,
    is_terminating,
    mappings,
)
from servegate.objects.wording import quoted
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.ingresses import (
    INGRESS_NEEDS,
    USE_ANNOTATION,
    Ingress,
    forwarded_to,
    is_of_router,
    is_sticky,
    port_of,
    reaching,
    service_of,
)
from servegate.systems.rollouts.model import (
    Rollout,
    controller_of,
    names_in,
    rollout_of,
)

AUTO = "servegate.io/alb-ingresses"
ALB_NEEDS = (*CONTROLLER_NEEDS, *INGRESS_NEEDS, SERVICE)
LISTENER_OR_SERVICE_PORT = (
    "`servicePort` is the port of the Services, which all ALBs share, not the port an ALB listens "
    "on. To serve 443 on one ALB and 80 on another, keep the one `servicePort` that the Services "
    "have, and annotate the Ingresses with alb.ingress.kubernetes.io/listen-ports: "
    """'[{"HTTPS": 443}]' (with a certificate-arn) and '[{"HTTP": 80}]'."""
)


class Alb(Struct, frozen=True):
    config: Field
    # The name that the Ingress's rules must use, and that the action is named after.
    action_service: str
    # The Services that the action forwards to.
    targets: tuple[str, str]
    # The Services that serve the application's users; the canary Service alone is a preview.
    entry_services: frozenset[str]
    canary_service: str
    auto: bool

    @property
    def port(self) -> str:
        return str(self.config["servicePort"].integer or "")

    @property
    def listed(self) -> list[str]:
        """The listed Ingresses, read anew each time since a mutation appends to them."""
        names = [*names_in(self.config.value, "ingresses"), self.config["ingress"].text]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def uses_list(self) -> bool:
        return bool(names_in(self.config.value, "ingresses")) and not self.config["ingress"]

    @property
    def field(self) -> Field:
        return self.config["ingresses"] or self.config["ingress"]

    @property
    def action_key(self) -> str:
        prefix = self.config["annotationPrefix"].text or "alb.ingress.kubernetes.io"
        return f"{prefix}/actions.{self.action_service}"

    def is_service_port(self, service: str, port: str, namespace: str, cluster: Cluster) -> bool:
        """Whether a port, by its number or its name in the Service, is `servicePort`."""
        if port.isdecimal() or not port:
            return bool(port) and port == self.port
        ports = mappings(cluster.get(SERVICE, namespace, service), "spec", "ports")
        return any(
            entry.get("name") == port and str(entry.get("port")) == self.port for entry in ports
        )


def read_alb(obj: Json | None) -> Alb | None:
    return None if obj is None else _alb(obj, Rollout(obj))


def _alb(obj: Json, rollout: Rollout) -> Alb | None:
    config = rollout.routing["alb"]
    action_service = config["rootService"].text or rollout.stable
    if not isinstance(config.value, dict) or not action_service:
        return None
    return Alb(
        config=config,
        action_service=action_service,
        targets=(
            rollout.ping_pong if rollout.has_ping_pong else (rollout.stable, rollout.canary_service)
        ),
        entry_services=frozenset({action_service, rollout.stable, *rollout.ping_pong} - {""}),
        canary_service=rollout.canary_service,
        auto=annotations_of(obj).get(AUTO) == "auto",
    )


def alb_of(review: Review) -> Alb | None:
    return _alb(review.object, review.derive(rollout_of))


class Fit(Enum):
    """What listing an Ingress would do."""

    SAFE = auto()
    OVERWRITES_ACTION = auto()
    NO_EFFECT = auto()
    DEGRADES = auto()
    CRASHES = auto()


class Unlisted(NamedTuple):
    name: str
    fit: Fit
    # Completes "Ingress 'name' ...".
    state: str
    # The edit that must come before listing it.
    edit: str = ""


def unlisted_albs(review: Review) -> list[Unlisted]:
    """The ALB Ingresses that reach the application and that the Rollout does not list."""
    alb = review.derive(alb_of)
    if alb is None:
        return []
    classes, listed = review.derive(controller_of).alb_classes, set(alb.listed)
    candidates = reaching(review.cluster, review.namespace, set(alb.entry_services))
    return [
        found
        for ingress in candidates
        if ingress.name not in listed
        and not is_terminating(ingress.raw)
        and is_of_router(ingress, "alb", classes, review.cluster)
        and (found := _assess(ingress, alb, review))
    ]


def _assess(ingress: Ingress, alb: Alb, review: Review) -> Unlisted | None:
    name, service = ingress.name, alb.action_service
    backends = ingress.backends_to(service)
    if not backends:
        edit = f"Give it a rule whose backend is {service!r} with `port.name: {USE_ANNOTATION}`"
        return Unlisted(name, Fit.DEGRADES, _other_way(ingress, alb), edit)
    if ingress.crashes_controller(service):
        state = f"has a `resource` backend ahead of its path to {service!r}"
        return Unlisted(name, Fit.CRASHES, state, f"Move the path to {service!r} ahead of it")
    ports = list(dict.fromkeys(map(port_of, backends)))
    if USE_ANNOTATION in ports:
        return _by_action(ingress, alb, review)
    state = f"sends requests straight to {service!r} on port {', '.join(ports)}"
    edit = f"Change that backend's port to `name: {USE_ANNOTATION}`"
    if not any(alb.is_service_port(service, p, review.namespace, review.cluster) for p in ports):
        edit += f", which moves its requests to the Rollout's one `servicePort`, {alb.port}"
    return Unlisted(name, Fit.NO_EFFECT, state, edit)


def _other_way(ingress: Ingress, alb: Alb) -> str:
    if direct := sorted(name for name in alb.entry_services if ingress.backends_to(name)):
        return f"has a rule to {quoted(direct)} but none to the `rootService`"
    default = service_of(ingress.default_backend)
    if default in alb.entry_services:
        return f"reaches {default!r} only as its `defaultBackend`"
    actions = ingress.reached_by_actions
    service = min(name for name in alb.entry_services if name in actions)
    return f"reaches {service!r} only inside its action {actions[service]!r}"


def _by_action(ingress: Ingress, alb: Alb, review: Review) -> Unlisted | None:
    name, action = ingress.name, ingress.annotations.get(alb.action_key)
    managers = ingress.managers_of(alb.action_key)
    if others := [manager for manager in managers if manager != review.name]:
        state = f"has an action that Rollout {quoted(others)} manages"
        edit = "Give this Rollout a backend name of its own there, with `rootService`"
        return Unlisted(name, Fit.OVERWRITES_ACTION, state, edit)
    if action is None:
        state = f"refers to the action {alb.action_service!r}, which it lacks, so it answers 503"
        return Unlisted(name, Fit.SAFE, state)
    if managers:
        return Unlisted(name, Fit.SAFE, "has an action that this Rollout no longer updates")
    targets = forwarded_to(action)
    if targets and all(target.service == alb.canary_service for target in targets):
        return None
    ordinary = bool(targets) and all(
        target.service in alb.targets
        and alb.is_service_port(target.service, target.port, review.namespace, review.cluster)
        for target in targets
    )
    if ordinary and (not is_sticky(action) or alb.config.at("stickinessConfig.enabled")):
        return Unlisted(name, Fit.SAFE, "has a fixed split of its own")
    what = "stickiness" if ordinary else "another target or port"
    edit = f"If the Rollout's action may replace it, remove the annotation {alb.action_key}"
    return Unlisted(name, Fit.OVERWRITES_ACTION, f"has an action of its own with {what}", edit)
