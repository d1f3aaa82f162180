"""Whether the routes that a controller builds or weights lead to the right port of a Service."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Field,
    Problem,
    Resource,
    Review,
    quoted,
    suggestion,
)
from servegate.objects.raw import dig
from servegate.platform.checks.addresses import MOST_HOSTS, services_of
from servegate.platform.expansion.addresses import Address, Url
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import SharedCheck, shared_check
from servegate.platform.expansion.writes import WRITES, Part
from servegate.platform.ingress.kinds import GRPC_ROUTE, HTTP_ROUTE, INGRESS, VIRTUAL_SERVICE
from servegate.platform.kubernetes.service_hosts import HOST_NEEDS, Host, Services, service_of

_GATEWAY_ROUTES = (HTTP_ROUTE, GRPC_ROUTE)
# Istio does not apply HTTP routes to these (`pkg/config/protocol`).
_NOT_HTTP = ("tcp", "tls", "https", "mongo", "mysql", "redis", "udp")
# Ports with these names are called at a Pod's own address, past any route.
_OF_PODS = re.compile(r"metric|prom|health|admin|manage|actuator|debug|pprof|monitor|status")
_USUAL_LISTENERS = {80, 443, 8080, 8443}


class _Route(NamedTuple):
    root: Field
    title: str
    namespace: str
    # The field that makes the controller write the route.
    cause: Field
    # This is None for a route that the user wrote.
    built: Built | None

    def located(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        if self.built:
            return self.built.located(problems)
        return (replace(problem, field=self.cause) for problem in problems)


class _Backend(NamedTuple):
    field: Field
    host: Host
    # A number, or in an Ingress a name.
    port: Field


def _routes(review: Review, expansion: Expansion, *resources: Resource) -> list[_Route]:
    kinds = [resource.kind for resource in resources]
    routes = {
        (built.title, review.namespace): _Route(
            built.root, built.title, review.namespace, built.cause, built
        )
        for built in expansion[OBJECTS]
        if built.kind in kinds
    }
    for write in expansion[WRITES]:
        if write.part is not Part.WEIGHTS or write.resource not in resources:
            continue
        title, home = (
            f"{write.resource.kind.name} {write.name!r}",
            write.namespace or review.namespace,
        )
        if (title, home) not in routes and (
            stored := review.cluster.get(write.resource, home, write.name)
        ):
            routes[title, home] = _Route(Field(stored), title, home, write.field, None)
    return list(routes.values())


def _istio_host(host: str, namespace: str) -> Host | None:
    """Istio completes only a name without a dot. Any other may be a ServiceEntry's."""
    found = service_of(host, namespace)
    return found and found._replace(is_certain="." not in host or host.endswith(".cluster.local"))


def _destinations(holder: Field, pattern: str, namespace: str) -> Iterator[_Backend]:
    for destination in holder.select(pattern):
        if host := _istio_host(destination["host"].text, namespace):
            yield _Backend(destination["host"], host, destination["port"]["number"])


def _backend_refs(route: _Route) -> Iterator[_Backend]:
    for backend in route.root.select("spec.rules[].backendRefs[]"):
        if backend["kind"].text in ("", "Service") and backend["group"].text in ("", "core"):
            host = Host(backend["name"].text, backend["namespace"].text or route.namespace, True)
            yield _Backend(backend["name"], host, backend["port"])
    for service in route.root.select("spec.rules[].http.paths[].backend.service"):
        port = service["port"]["number"] or service["port"]["name"]
        # `use-annotation` stands for an action of AWS's load balancer.
        if port.text != "use-annotation":
            yield _Backend(service["name"], Host(service["name"].text, route.namespace, True), port)


def _dead_ends(
    review: Review, expansion: Expansion, route: _Route, backends: Iterable[_Backend]
) -> Iterator[Problem]:
    services = services_of(review, expansion)
    written = {write.name for write in expansion[WRITES] if write.resource is SERVICE}
    built = {found.name for found in expansion[OBJECTS] if found.kind == SERVICE.kind}
    distinct = {(b.host, b.port.integer or b.port.text): b for b in backends if b.host.name}
    named = {host.name for host, _ in distinct}
    for (host, port), backend in list(distinct.items())[:MOST_HOSTS]:
        is_ours = host.name in written or host.name in built
        if route.built and not route.built.knows(backend.field):
            continue
        if (service := services.get(host.namespace, host.name)) is None:
            url = Url(f"{host.name}.{host.namespace}.svc", None)
            address = Address(backend.field, url, "", f"{route.title} has a backend that fails")
            # A route that a controller builds may lead to its platform's Services.
            is_written = not route.built or route.built.origin(backend.field.path).is_copy
            is_checked = host.is_certain and is_written and not is_ours
            if is_checked and (problem := services.problem_of(address)):
                meant = services.meant(host)
                # The system's own rule says that the route lacks a Service to shift weight to.
                if route.built or not meant or meant.name not in written - named:
                    fix = _way_to(meant, host, route)
                    yield replace(problem, fix=fix, category=Category.MISSING)
            continue
        ports = Field(service)["spec"]["ports"].objects
        # A port that only some of the steered Services lack is a fault of those Services.
        steered = sorted(written) if route.built and host.name in written - built else ()
        others = (Field(services.get(host.namespace, name))["spec"]["ports"] for name in steered)
        alike = [*ports, *(found for listed in others for found in listed.objects)]
        offered = [found[key].value for found in alike for key in ("port", "name")]
        is_alias = Field(service)["spec"]["externalName"]
        if port and ports and port not in offered and not is_alias:
            yield Problem(
                backend.port,
                f"{route.title} sends to port {port!r} of {host.name!r}, which has no such port",
                f"Use one of its ports: {quoted(found['port'].value for found in ports)}.",
                f"{route.title} {host.name} {port}",
            )


def _way_to(meant: Host | None, host: Host, route: _Route) -> str:
    """Advice on reaching the Service that was meant.

    No route reads `name.namespace` as a URL does.
    """
    if meant is None:
        return "Create the Service, or correct the name."
    if meant.namespace != route.namespace and route.root["kind"].text == VIRTUAL_SERVICE.kind.name:
        return suggestion(f"{meant.name}.{meant.namespace}.svc.cluster.local")
    if meant.namespace != host.namespace:
        return f"Did you mean the one in the namespace {meant.namespace!r}?"
    return suggestion(meant.name)


def _of_virtual_services(review: Review, expansion: Expansion) -> Iterator[Problem]:
    for route in _routes(review, expansion, VIRTUAL_SERVICE):
        backends = _destinations(route.root, "spec.*[].route[].destination", route.namespace)
        yield from route.located(_dead_ends(review, expansion, route, backends))


@shared_check(
    "route-backend",
    since="0.3",
    aspects=(OBJECTS, WRITES),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*HOST_NEEDS, VIRTUAL_SERVICE, *_GATEWAY_ROUTES),
    asks_for_others=True,
    fix="Name a Service and one of its ports.",
)
def route_backend(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """An Ingress, or a Gateway API route that is built, leads to no Service or to no port of it.

    The API server accepts it, and the gateway answers those requests with an error.
    """
    for route in _routes(review, expansion, INGRESS, *_GATEWAY_ROUTES):
        if route.built or route.root["kind"].text == INGRESS.kind.name:
            yield from route.located(_dead_ends(review, expansion, route, _backend_refs(route)))


def _of_weighted_routes(review: Review, expansion: Expansion) -> Iterator[Problem]:
    for route in _routes(review, expansion, *_GATEWAY_ROUTES):
        yield from route.located(_dead_ends(review, expansion, route, _backend_refs(route)))


def of_weighted_routes() -> SharedCheck:
    """The backend check for a user's HTTPRoutes and GRPCRoutes, under their system's id."""
    return replace(route_backend, run=_of_weighted_routes)


def of_destinations() -> SharedCheck:
    """A check of Istio's destinations.

    Only a user's own VirtualService can be wrong, so the check has no id of its own.
    """
    return replace(route_backend, run=_of_virtual_services)


@shared_check(
    "route-one-port",
    since="0.3",
    aspects=(OBJECTS, WRITES),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*HOST_NEEDS, VIRTUAL_SERVICE, *_GATEWAY_ROUTES),
    fix="Match on the port, with one route for each. In a Canary with `portDiscovery`, put `mesh` "
    "first in `service.gateways`.",
)
def route_one_port(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Service has several ports, and its route sends all to one of them, or names none.

    In a mesh, a route that does not match on a port takes the calls to every port of its host. At
    a gateway, Istio sends to the listener's own port number unless the destination names one
    (`GetDestinationCluster`). Ports that are named for metrics or health are left out.
    """
    routes = _routes(review, expansion, VIRTUAL_SERVICE, *_GATEWAY_ROUTES)
    if not routes:
        return
    services = services_of(review, expansion)
    for route in routes:
        is_istio = route.root["kind"].text == VIRTUAL_SERVICE.kind.name
        problems = (_of_istio if is_istio else _of_parents)(route, services)
        yield from route.located({problem.subject: problem for problem in problems}.values())


def _called_ports(services: Services, host: Host) -> list[Field]:
    ports = Field(services.get(host.namespace, host.name))["spec"]["ports"].objects
    return [port for port in ports if not _OF_PODS.search(port["name"].text)]


def _pinned(
    route: _Route, host: Host, ports: list[Field], backends: list[_Backend]
) -> Iterator[Problem]:
    """`backends` are all those of the route that can take a call to the host."""
    numbers = [port["port"].integer for port in ports]
    chosen = {backend.port.integer for backend in backends} if len(numbers) > 1 else set()
    if len(chosen) != 1 or (pinned := chosen.pop()) is None or pinned not in numbers:
        return
    others = quoted(number for number in numbers if number != pinned)
    message = f"{route.title} pins its route to port {pinned} of {host.name!r}"
    yield Problem(
        backends[0].port,
        f"{message}, so calls in the mesh to port {others} land there too",
        subject=f"{route.title} {host.name}",
    )


def _of_istio(route: _Route, services: Services) -> Iterator[Problem]:
    spec = route.root["spec"]
    gateways = [gateway.text for gateway in spec["gateways"]]
    in_mesh = not gateways or "mesh" in gateways
    destinations = spec.select("http[].route[].destination")
    if not in_mesh and all(dig(found.value, "port", "number") for found in destinations):
        return
    # The route's author has thought of ports or of gateways, or the rules are in another object.
    if any(map(spec.select, ("http[].match[].port", "http[].match[].gateways"))) or any(
        rule["delegate"] for rule in spec["http"].objects
    ):
        return
    backends = list(_destinations(spec, "http[].route[].destination", route.namespace))
    hosts = (_istio_host(host.text, route.namespace) for host in islice(spec["hosts"], MOST_HOSTS))
    for host in filter(None, hosts) if in_mesh else ():
        ports = [
            port
            for port in _called_ports(services, host)
            if (port["appProtocol"].text or port["name"].text).lower().partition("-")[0]
            not in _NOT_HTTP
        ]
        yield from _pinned(route, host, ports, backends)
    unnamed = {b.host: b for b in backends if not b.port} if set(gateways) - {"mesh"} else {}
    for host, backend in unnamed.items():
        service = Field(services.get(host.namespace, host.name))
        numbers = [port["port"].integer for port in service["spec"]["ports"].objects]
        if len(numbers) > 1 and _USUAL_LISTENERS.isdisjoint(numbers):
            yield Problem(
                backend.field,
                f"{route.title} names none of the ports {quoted(numbers)} of {host.name!r}, so "
                "requests through a gateway fail unless it listens on one of those numbers",
                "Name the destination's port, or give the Service the port 80.",
                f"{route.title} unnamed",
            )
            return


def _of_parents(route: _Route, services: Services) -> Iterator[Problem]:
    """A route whose parent is a Service takes all its ports, unless the reference names one."""
    for parent in route.root["spec"]["parentRefs"].objects[:MOST_HOSTS]:
        if parent["kind"].text == "Service" and not (parent["port"] or parent["sectionName"]):
            host = Host(parent["name"].text, parent["namespace"].text or route.namespace, True)
            ports = _called_ports(services, host)
            for problem in _pinned(route, host, ports, list(_backend_refs(route))):
                yield replace(problem, field=parent, fix="Give this parent a `port`.")
