"""Whether a Rollout's VirtualServices have the routes that the controller looks for.

The source is `rollout/trafficrouting/istio/istio.go` in argoproj/argo-rollouts.
"""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Json,
    Problem,
    Review,
    dig,
    integer,
    mapping,
    mappings,
    nearest,
    quoted,
    rule,
    text,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.istio_routes import (
    existing_virtual_services,
    own_routes,
    repeated_names,
    weighted_routes,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    Rollout,
    VirtualServiceRef,
    names_in,
    rollout_of,
)

_DEGRADED = "so the Rollout will be Degraded"
# What is wrong, completing "VirtualService 'name' ...", and the fix.
_Fault = tuple[str, str]


@rule(
    "rollout-virtual-service",
    since="0.1",
    on=ROLLOUT,
    only_with=("istio",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(VIRTUAL_SERVICE, *CONTROLLER_NEEDS),
    fix="Name the routes under `routes`, and give each a stable and a canary destination.",
)
def rollout_virtual_service(review: Review) -> Iterator[Problem]:
    """The controller would reject a VirtualService's routes, or never weight them.

    Each route that the Rollout selects needs a stable and a canary destination. A TLS or TCP
    section must fit too, even if it has nothing to do with the release.
    """
    rollout = review.derive(rollout_of)
    for reference, found in review.derive(existing_virtual_services):
        faults = [*_http(reference, found, rollout)]
        for protocol in ("tls", "tcp"):
            faults += _streams(protocol, reference, found, rollout)
        if not any(dig(found, "spec", protocol) is not None for protocol in ("http", "tls", "tcp")):
            faults.append((f"has no http, tls or tcp routes, {_DEGRADED}", ""))
        for fault, fix in faults:
            message = f"VirtualService {reference.name!r} {fault}"
            yield Problem(reference.field, message, fix, subject=message)


def _http(reference: VirtualServiceRef, found: Json, rollout: Rollout) -> Iterator[_Fault]:
    if dig(found, "spec", "http") is None:
        return
    names = {text(route, "name") for route in mappings(found, "spec", "http")}
    if absent := [name for name in reference.routes if name not in names]:
        yield f"has no route {quoted(absent)}, {_DEGRADED}", "Correct `routes`, or name the route."
    routes = own_routes(found, rollout)
    if not reference.routes and len(routes) > 1:
        fix = "List the routes to be weighted under `routes`."
        yield f"has {len(routes)} HTTP routes and `routes` is omitted, {_DEGRADED}", fix
        return
    for route in weighted_routes(reference, routes):
        name = text(route, "name")
        yield from _destinations(route, f"route {name!r}" if name else "its HTTP route", rollout)
    if rollout.managed_routes and (repeated := repeated_names(found)):
        which = "without a name" if repeated == [""] else f"named {quoted(repeated)}"
        fault = f"has several routes {which}, which the controller multiplies when it reorders them"
        yield fault, "Give every HTTP route a name of its own."


def _streams(
    protocol: str, reference: VirtualServiceRef, found: Json, rollout: Rollout
) -> Iterator[_Fault]:
    routes, key = mappings(found, "spec", protocol), f"{protocol}Routes"
    wanted = mappings(reference.field.value, key)
    if not routes:
        return
    if not wanted and len(routes) > 1:
        fix = f"List the routes to be weighted under `{key}`."
        yield f"has {len(routes)} {protocol} routes and `{key}` is omitted, {_DEGRADED}", fix
    elif not wanted:
        yield from _destinations(routes[0], f"its {protocol} route", rollout)
    listening: dict[tuple[frozenset[int], frozenset[str]], list[Json]] = {}
    for route in routes:
        listening.setdefault(_listens_on(route), []).append(route)
    asked = (
        (integer(entry, "port") or 0, frozenset(names_in(entry, "sniHosts"))) for entry in wanted
    )
    for port, hosts in dict.fromkeys(asked):
        matching = listening.get((frozenset({port}), hosts), [])
        if not matching:
            with_hosts = f" with the SNI hosts {quoted(sorted(hosts))}" if hosts else ""
            fix = f"Make `{key}` equal to the route's `match`."
            yield f"has no {protocol} route for port {port}{with_hosts}, {_DEGRADED}", fix
        for route in matching:
            yield from _destinations(route, f"its {protocol} route for port {port}", rollout)


def _listens_on(route: Json) -> tuple[frozenset[int], frozenset[str]]:
    matches = mappings(route, "match")
    ports = {integer(match, "port") or 0 for match in matches} or {0}
    return frozenset(ports), frozenset(h for entry in matches for h in names_in(entry, "sniHosts"))


def _destinations(route: Json, place: str, rollout: Rollout) -> Iterator[_Fault]:
    destinations = [mapping(entry, "destination") for entry in mappings(route, "route")]
    if (subsets := rollout.subsets).given:
        what, present = "subset", {text(destination, "subset") for destination in destinations}
        wanted = (subsets["stableSubsetName"].text, subsets["canarySubsetName"].text)
    else:
        what, present = (
            "Service",
            {text(destination, "host").partition(".")[0] for destination in destinations},
        )
        wanted = (rollout.stable, rollout.canary_service)
        wanted = wanted if any(wanted) else rollout.ping_pong
    if absent := [name for name in wanted if name and name not in present]:
        fault = f"has no destination for the {what} {quoted(absent)} in {place}, {_DEGRADED}"
        if misspelt := nearest(absent[0], sorted(present.difference(wanted))[:50], cutoff=0.8):
            yield fault, f"Did you mean {absent[0]!r} where the route has {misspelt!r}?"
        else:
            yield fault, "Give the route both destinations, with the weights 100 and 0."
