"""A Rollout as its controller reads it: an empty list or string is the same as none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from servegate.engine.findings import Problem
from servegate.engine.objects import Json, dig, entries, mapping, mappings, sequence, text
from servegate.engine.rule import Review
from servegate.systems.rollouts.controller import Controller, controller_for

CANARY = "spec.strategy.canary"
ROUTING = f"{CANARY}.trafficRouting"
MIRROR, HEADER = "setMirrorRoute", "setHeaderRoute"

ROUTER_TITLES = {
    "alb": "AWS ALB",
    "ambassador": "Ambassador",
    "apisix": "APISIX",
    "appMesh": "App Mesh",
    "istio": "Istio",
    "nginx": "NGINX",
    "plugins": "a plugin",
    "smi": "SMI",
    "traefik": "Traefik",
}
_SERVICE_FIELDS = {
    field: field.split(".")[1:]
    for field in (
        *("spec.strategy.blueGreen.activeService", "spec.strategy.blueGreen.previewService"),
        *(f"{CANARY}.stableService", f"{CANARY}.canaryService"),
        *(f"{CANARY}.pingPong.pingService", f"{CANARY}.pingPong.pongService"),
    )
}


class RouteStep(NamedTuple):
    """A step that sets or removes a mirror route or a header route."""

    position: int
    kind: str
    name: str
    raw: Json

    @property
    def field(self) -> str:
        return f"{CANARY}.steps[{self.position}].{self.kind}"

    @property
    def removes(self) -> bool:
        return not sequence(self.raw, "match")


class ServiceRef(NamedTuple):
    field: str
    name: str


class VirtualServiceRef(NamedTuple):
    field: str
    # Empty for the Rollout's own.
    namespace: str
    name: str
    raw: Json

    @property
    def routes(self) -> list[str]:
        return names_in(self.raw, "routes")


@dataclass
class Rollout:
    spec: Json
    canary: Json
    routing: Json
    # `trafficRouting: {}` counts as routed, with no router.
    routed: bool
    routers: frozenset[str]
    steps: list[tuple[int, Json]]
    route_steps: list[RouteStep]
    managed_routes: frozenset[str]

    @property
    def stable(self) -> str:
        return text(self.canary, "stableService")

    @property
    def canary_service(self) -> str:
        return text(self.canary, "canaryService")

    @property
    def has_ping_pong(self) -> bool:
        return given(self.canary, "pingPong")

    @property
    def ping_pong(self) -> tuple[str, str]:
        services = mapping(self.canary, "pingPong")
        return text(services, "pingService"), text(services, "pongService")

    @property
    def router_titles(self) -> str:
        return " and ".join(ROUTER_TITLES[each] for each in sorted(self.routers)) or "no router"

    @cached_property
    def services(self) -> list[ServiceRef]:
        """The Services whose selectors the controller manages."""
        return [
            ServiceRef(field, name)
            for field, path in _SERVICE_FIELDS.items()
            if (name := text(self.spec, *path))
        ]

    @property
    def nginx_ingresses(self) -> list[str]:
        if "nginx" not in self.routers:
            return []
        nginx = mapping(self.routing, "nginx")
        names = [*names_in(nginx, "stableIngresses"), text(nginx, "stableIngress")]
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def virtual_services(self) -> list[VirtualServiceRef]:
        if "istio" not in self.routers:
            return []
        istio = mapping(self.routing, "istio")
        listed = [(f"virtualServices[{i}]", each) for i, each in entries(istio, "virtualServices")]
        found = []
        for key, raw in listed or [("virtualService", mapping(istio, "virtualService"))]:
            name, namespace, *_ = [*text(raw, "name").split("."), ""]
            if name:
                found.append(VirtualServiceRef(f"{ROUTING}.istio.{key}", namespace, name, raw))
        return found


def given(value: object, *path: str) -> bool:
    return dig(value, *path) is not None


def names_in(value: object, *path: str) -> list[str]:
    return [name for name in sequence(value, *path) if isinstance(name, str)]


def parsed(annotation: object) -> Any:
    """None unless it is JSON."""
    try:
        return orjson.loads(annotation) if isinstance(annotation, str) else None
    except orjson.JSONDecodeError:
        return None


def read(obj: Json | None) -> Rollout:
    spec = mapping(obj, "spec")
    canary = mapping(spec, "strategy", "canary")
    routing = mapping(canary, "trafficRouting")
    routers = {name for name in routing if name in ROUTER_TITLES and routing[name] is not None}
    if not routing.get("plugins"):
        routers.discard("plugins")
    steps = entries(canary, "steps")
    return Rollout(
        spec=spec,
        canary=canary,
        routing=routing,
        routed=given(canary, "trafficRouting"),
        routers=frozenset(routers),
        steps=steps,
        route_steps=[
            RouteStep(position, kind, text(step, kind, "name"), step[kind])
            for position, step in steps
            for kind in (HEADER, MIRROR)
            if isinstance(step.get(kind), dict)
        ],
        managed_routes=frozenset(text(e, "name") for e in mappings(routing, "managedRoutes")),
    )


def rollout_of(review: Review) -> Rollout:
    return read(review.object)


def controller_of(review: Review) -> Controller:
    return controller_for(review.object, review.namespace, review.cluster, review.settings)


def numbered(problems: Iterable[Problem]) -> Iterator[Problem]:
    """Steps have no names, so a fault is worse the more steps repeat it."""
    seen: dict[str, int] = {}
    for problem in problems:
        seen[problem.subject] = seen.get(problem.subject, 0) + 1
        yield replace(problem, magnitude=seen[problem.subject])
