"""A Rollout as its controller reads it: an empty list or string is the same as none."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Problem
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, mappings, sequence
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.rollouts.controller import Controller, controller_for
from servegate.systems.rollouts.features import DOTTED_VIRTUAL_SERVICES

HASH_LABEL = "rollouts-pod-template-hash"
MANAGED_BY = "argo-rollouts.argoproj.io/managed-by-rollouts"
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
_SERVICES = (
    *("blueGreen.activeService", "blueGreen.previewService"),
    *("canary.stableService", "canary.canaryService"),
    *("canary.pingPong.pingService", "canary.pingPong.pongService"),
)


class RouteStep(NamedTuple):
    """A step that sets or removes a mirror route or a header route."""

    position: int
    kind: str
    name: str
    field: Field

    @property
    def removes(self) -> bool:
        return not sequence(self.field.value, "match")


class VirtualServiceRef(NamedTuple):
    field: Field
    # Empty for the Rollout's own.
    namespace: str
    name: str

    @property
    def routes(self) -> list[str]:
        return names_in(self.field.value, "routes")


def waits(step: Field) -> bool:
    return any(step[kind].given for kind in ("pause", "analysis", "experiment", "plugin"))


class CanaryState(NamedTuple):
    """The canary once a step has run."""

    step: Field
    weight: int
    # The `setWeight` in force, or the step itself before the first.
    weighted_by: Field
    # The `replicas` or `weight` of the `setCanaryScale` in force. Without one, size follows weight.
    pinned: Field | None

    @property
    def has_pods(self) -> bool:
        return bool(self.weight if self.pinned is None else self.pinned.integer)


def _name_and_namespace(written: str, review: Review | None) -> tuple[str, str]:
    """A VirtualService's name and namespace, as in `GetVirtualServiceNamespaceName`."""
    name, namespace, *rest = [*written.split("."), ""]
    if review is None or len(rest) < 2:
        return name, namespace
    later_name, _, later_namespace = written.removesuffix(".cluster.local").rpartition(".")
    release = review.derive(controller_of).release
    if not later_name or release.lacks(DOTTED_VIRTUAL_SERVICES):
        return name, namespace
    # Where the release does not tell, the VirtualService that exists does.
    if release.has(DOTTED_VIRTUAL_SERVICES) or _exists(review, later_namespace, later_name):
        return later_name, later_namespace
    return name, namespace


def _exists(review: Review, namespace: str, name: str) -> bool:
    try:
        return review.cluster.get(VIRTUAL_SERVICE, namespace, name) is not None
    except Unreadable:
        return False


class Rollout:
    def __init__(self, obj: Json | None, review: Review | None = None) -> None:
        """With a `review`, a name that releases read differently is read as its controller does."""
        self._review = review
        self.spec = Field(obj)["spec"]
        self.canary = self.spec["strategy"]["canary"]
        self.routing = routing = self.canary["trafficRouting"]
        # `trafficRouting: {}` counts as routed, with no router.
        self.routed = routing.given
        routers = {key for key in routing.mapping if key in ROUTER_TITLES and routing[key].given}
        self.routers = frozenset(routers if routing["plugins"] else routers - {"plugins"})
        self.stable = self.canary["stableService"].text
        self.canary_service = self.canary["canaryService"].text
        self.steps = self.canary["steps"].objects
        self.route_steps = [
            RouteStep(position, kind, step[kind]["name"].text, step[kind])
            for position, step in enumerate(self.steps)
            for kind in (HEADER, MIRROR)
            if isinstance(step.value.get(kind), dict)
        ]
        self.managed_routes = frozenset(
            route["name"].text for route in routing["managedRoutes"].objects
        )

    @property
    def has_ping_pong(self) -> bool:
        return self.canary["pingPong"].given

    @property
    def ping_pong(self) -> tuple[str, str]:
        services = self.canary["pingPong"]
        return services["pingService"].text, services["pongService"].text

    @property
    def subsets(self) -> Field:
        return self.routing["istio"]["destinationRule"]

    @property
    def router_titles(self) -> str:
        return " and ".join(ROUTER_TITLES[router] for router in sorted(self.routers)) or "no router"

    @property
    def most_weight(self) -> int:
        return max(self.routing["maxTrafficWeight"].integer or 100, 1)

    @cached_property
    def waiting_stages(self) -> list[CanaryState]:
        """The stages at which a release stays for a while."""
        return [state for state in self.stages if waits(state.step)]

    @cached_property
    def stages(self) -> list[CanaryState]:
        weighted_by, pinned, stages = None, None, []
        for step in self.steps:
            if step["setWeight"].given:
                weighted_by = step["setWeight"]
            if (scale := step["setCanaryScale"]).given:
                sizes = [
                    size
                    for size in (scale["replicas"], scale["weight"])
                    if size.integer is not None
                ]
                pinned = sizes[0] if sizes and not scale["matchTrafficWeight"] else None
            source = step if weighted_by is None else weighted_by
            stages.append(CanaryState(step, source.integer or 0, source, pinned))
        return stages

    @cached_property
    def services(self) -> list[Field]:
        """The names of the Services whose selectors the controller manages."""
        return [name for name in map(self.spec["strategy"].at, _SERVICES) if name.text]

    @property
    def nginx_ingresses(self) -> list[str]:
        nginx = self.routing["nginx"]
        names = [*names_in(nginx.value, "stableIngresses"), nginx["stableIngress"].text]
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def virtual_services(self) -> list[VirtualServiceRef]:
        istio, found = self.routing["istio"], []
        for field in istio["virtualServices"].objects or [istio["virtualService"]]:
            name, namespace = _name_and_namespace(field["name"].text, self._review)
            if name:
                found.append(VirtualServiceRef(field, namespace, name))
        return found


def integer_or(field: Field, default: int) -> int:
    return default if field.integer is None else field.integer


def names_in(value: object, *path: str) -> list[str]:
    return [name for name in sequence(value, *path) if isinstance(name, str)]


def parsed(annotation: object) -> Any:
    """An annotation's parsed value, or None unless it is JSON."""
    try:
        return orjson.loads(annotation) if isinstance(annotation, str) else None
    except orjson.JSONDecodeError:
        return None


def rollout_of(review: Review) -> Rollout:
    return Rollout(review.object, review)


def controller_of(review: Review) -> Controller:
    return controller_for(review.object, review.namespace, review.cluster, review.settings)


def is_owner(review: Review, obj: Json) -> bool:
    owners = mappings(obj, "metadata", "ownerReferences")
    return any(
        owner.get("kind") == "Rollout" and owner.get("name") == review.name for owner in owners
    )


def numbered(problems: Iterable[Problem]) -> Iterator[Problem]:
    """Steps have no names, so a fault is worse the more steps repeat it."""
    seen: dict[str, int] = {}
    for problem in problems:
        seen[problem.subject] = seen.get(problem.subject, 0) + 1
        yield replace(problem, magnitude=seen[problem.subject])
