"""What a Rollout's mirror and header routes do to each other, and to the user's own routes."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    integer,
    mappings,
    quoted,
    rule,
    text,
    unsafe,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.rollouts import matches
from servegate.systems.rollouts.additions import ADDED_ROUTES
from servegate.systems.rollouts.istio_routes import (
    existing_virtual_services,
    own_routes,
    weighted_routes,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.matches import Match, MatchTree, places
from servegate.systems.rollouts.model import (
    MIRROR,
    Rollout,
    RouteStep,
    VirtualServiceRef,
    rollout_of,
    waits,
)

_NOT_INHERITED = ("rewrite", "headers", "corsPolicy", "timeout", "retries")


def _replay(rollout: Rollout) -> Iterator[tuple[Field, int, int]]:
    """Each step, with the number of live routes and of live mirrors once it has run."""
    at: dict[int, list[RouteStep]] = {}
    for route in rollout.route_steps:
        at.setdefault(route.position, []).append(route)
    live: set[str] = set()
    mirrors: set[str] = set()
    for position, step in enumerate(rollout.steps):
        for route in at.get(position, ()):
            live.discard(route.name)
            mirrors.discard(route.name)
            if not route.removes:
                live.add(route.name)
                if route.kind == MIRROR:
                    mirrors.add(route.name)
        yield step, len(live), len(mirrors)


def _companions(rollout: Rollout, routes: list[RouteStep]) -> Iterator[tuple[int, int]]:
    """Each route's place, with the bits of those that are live with it while a step waits.

    One that is swapped for another at once does not count.
    """
    at: dict[int, list[tuple[int, RouteStep]]] = {}
    for place, route in enumerate(routes):
        at.setdefault(route.position, []).append((place, route))
    # By name: those set since the last wait, and the others with what had ended before them.
    fresh: dict[str, int] = {}
    live: dict[str, tuple[int, int]] = {}
    begun = ended = 0
    for position, step in enumerate(rollout.steps):
        for place, route in at.get(position, ()):
            fresh.pop(route.name, None)
            if route.name in live:
                replaced, before = live.pop(route.name)
                yield replaced, begun & ~before
                ended |= 1 << replaced
            if not route.removes:
                fresh[route.name] = place
        if waits(step) or step is rollout.steps[-1]:
            for name, place in fresh.items():
                live[name] = place, ended
                begun |= 1 << place
            fresh.clear()
    for place, before in live.values():
        yield place, begun & ~before


@rule(
    "rollout-mirror-hidden",
    since="0.1",
    on=ROLLOUT,
    only_with=("istio",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Put the narrower route first in `managedRoutes`, or remove one before setting the other.",
)
def rollout_mirror_hidden(review: Review) -> Iterator[Problem]:
    """A mirror route hides, or is hidden by, another route that is live with it.

    Generated routes stand in the order of `managedRoutes`, and Istio takes the first that
    matches. A request that the first route does not mirror never falls through to the second, so
    two mirror steps with the same match do not add up. Every mirror goes to the canary: a Rollout
    cannot mirror to several targets.
    """
    rollout = review.derive(rollout_of)
    if "istio" not in rollout.routers or len(rollout.route_steps) < 2:
        return
    listed = dict.fromkeys(ADDED_ROUTES.listed(review.object))
    rank = {name: place for place, name in enumerate(listed)}
    routes = [step for step in rollout.route_steps if step.name in rank]
    routes.sort(key=lambda step: rank[step.name])
    matched = [matches.of_step(step) for step in routes]
    tree = MatchTree(matched)
    mirrors = sum(1 << place for place, step in enumerate(routes) if step.kind == MIRROR)
    for place, companions in _companions(rollout, routes):
        second = routes[place]
        ahead = companions & ((1 << place) - 1) & (companions if second.kind == MIRROR else mirrors)
        if not ahead:
            continue
        hiding = [tree.covering(match) & ahead for match in matched[place]]
        if any(hiding):
            # One finding for a hidden route, however many hide it.
            foremost = min(next(places(hiders)) for hiders in hiding if hiders)
            share = "all" if all(hiders >> foremost & 1 for hiders in hiding) else "some"
            first = routes[foremost]
            yield Problem(
                second.field,
                f"{first.name!r} is live at the same time, comes first in `managedRoutes` and "
                f"takes {share} of the requests that {second.name!r} matches",
                subject=f"{first.name} {second.name}",
            )


@rule(
    "rollout-generated-route",
    since="0.1",
    on=ROLLOUT,
    only_with=("setMirrorRoute", "setHeaderRoute"),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(VIRTUAL_SERVICE,),
    fix="Narrow the step's `match`, and name the weighted route under `routes`.",
)
def rollout_generated_route(review: Review) -> Iterator[Problem]:
    """The route generated for a mirror or header step would change live traffic.

    The controller puts a new route above the VirtualService's own. It answers the requests that
    it matches, with the weighted route's destinations and none of its rewrite, headers, CORS
    policy, timeout or retries. A wide match also takes requests from other routes, and a mirror
    always goes to the port of the first destination.
    """
    rollout = review.derive(rollout_of)
    if "istio" not in rollout.routers or not rollout.route_steps:
        return
    steps = [step for step in rollout.route_steps if not step.removes]
    mirrors = [step for step in steps if step.kind == MIRROR]
    problems = [*_percentages(steps), *_weights_while_mirroring(rollout)]
    for reference, found in review.derive(existing_virtual_services):
        routes = own_routes(found, rollout)
        if weighted := weighted_routes(reference, routes):
            problems += _second_live_route(reference, weighted[0], rollout)
            problems += _not_inherited(steps, weighted)
            problems += _taken(mirrors, reference, routes, weighted[0])
            problems += _ports(mirrors, weighted[0])
    # Several steps may set one route.
    yield from {problem.subject: problem for problem in problems}.values()


def _label(route: Json) -> str:
    return repr(text(route, "name")) if text(route, "name") else "without a name"


def _percentages(steps: list[RouteStep]) -> Iterator[Problem]:
    for step in steps:
        field = step.field["percentage"]
        if (share := field.integer) is not None and not 0 <= share <= 100:
            message = f"is {share}; Istio rejects such a route, so the release would stall here"
            yield Problem(field, message, "Use 0 to 100.", f"percentage {step.name}")


def _weights_while_mirroring(rollout: Rollout) -> Iterator[Problem]:
    """`generateVirtualServicePatches` appends the mirror's name to `routes`, empty or not."""
    if any(mirrors and step["setWeight"].given for step, _, mirrors in _replay(rollout)):
        for reference in rollout.virtual_services:
            if not reference.routes:
                yield Problem(
                    reference.field,
                    "omits `routes`, so while a mirror is live `setWeight` changes only the "
                    "mirror's route",
                    "Name the VirtualService's route, and list it under `routes`.",
                    subject=f"weights {reference.name}",
                )


def _second_live_route(
    reference: VirtualServiceRef, main: Json, rollout: Rollout
) -> Iterator[Problem]:
    """Beside a generated route a named one is no longer the only one, and so is not found."""
    name = text(main, "name")
    if not name or reference.routes:
        return
    if any(live > 1 and step[MIRROR]["match"].objects for step, live, _ in _replay(rollout)):
        yield Problem(
            reference.field,
            "omits `routes`, so the controller fails on a mirror step while another route is live",
            f"Set `routes: [{name}]`.",
            subject=f"second {reference.name}",
            remedy=unsafe(reference.field["routes"].set([name])),
        )


def _not_inherited(steps: list[RouteStep], weighted: list[Json]) -> Iterator[Problem]:
    losing = [route for route in weighted if any(map(route.get, _NOT_INHERITED))]
    tree = MatchTree(map(matches.of_route, losing))
    for step in steps if losing else ():
        met = 0
        for match in matches.of_step(step):
            for owners, _ in tree.meeting(match):
                met |= owners
        for route in (losing[place] for place in places(met)):
            lost = [key for key in _NOT_INHERITED if route.get(key)]
            yield Problem(
                step.field,
                f"the requests that {step.name!r} matches lose the {quoted(lost)} of the route "
                f"{_label(route)}",
                "Match only requests that do not need them, or do without the step.",
                subject=f"inherit {step.name} {text(route, 'name')}",
            )


def _taken(
    steps: list[RouteStep], reference: VirtualServiceRef, routes: list[Json], main: Json
) -> Iterator[Problem]:
    hosts = _hosts(main)
    foreign = MatchTree(
        matches.of_route(route) if _hosts(route) != hosts else [] for route in routes
    )
    own = MatchTree([matches.of_route(main)])
    above_main = (1 << routes.index(main)) - 1

    def robbed_by(match: Match) -> int:
        """The routes from which a match takes requests.

        A route below the main one never got the requests that the main one takes.
        """
        robbed = 0
        for owners, theirs in foreign.meeting(match):
            robbed |= owners & above_main if own.covering(matches.common(match, theirs)) else owners
        return robbed

    for step in steps:
        robbed = reduce(or_, map(robbed_by, matches.of_step(step)), 0)
        if names := [text(routes[place], "name") or "(unnamed)" for place in places(robbed)]:
            yield Problem(
                step.field,
                f"{step.name!r} also matches requests of the route {quoted(names)} in "
                f"VirtualService {reference.name!r}, and would answer them from this Rollout's "
                "pods",
                "Narrow the step's `match` to this application's paths.",
                subject=f"taken {step.name} {reference.name}",
                magnitude=len(names),
            )


def _hosts(route: Json) -> set[str]:
    return {text(entry, "destination", "host") for entry in mappings(route, "route")}


def _ports(steps: list[RouteStep], main: Json) -> Iterator[Problem]:
    ports = [integer(entry, "destination", "port", "number") for entry in mappings(main, "route")]
    if not (ports and ports[0] and len(set(ports) - {None}) > 1):
        return
    for step in steps:
        yield Problem(
            step.field,
            f"{step.name!r} mirrors to port {ports[0]} of the canary, the port of the first "
            f"destination of the route {_label(main)}, whose destinations differ in port",
            "Put the canary's destination first, or use one port for all.",
            subject=f"port {step.name}",
        )
