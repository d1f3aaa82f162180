"""`managedRoutes`: the names of the routes that the controller creates, and deletes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from servegate.engine.authoring import (
    Action,
    Category,
    Fetched,
    Json,
    Problem,
    Review,
    Trigger,
    Unreadable,
    annotated,
    annotations_of,
    any_of,
    exception_from,
    given,
    has_key,
    integer,
    list_at,
    mapping,
    mappings,
    quoted,
    rule,
    text,
    too_long,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.rollouts.additions import ADDED_ROUTES, last_applied
from servegate.systems.rollouts.alb import alb_of
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.ingresses import INGRESSES, existing
from servegate.systems.rollouts.istio_routes import repeated_names
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    HEADER,
    MIRROR,
    Rollout,
    RouteStep,
    VirtualServiceRef,
    controller_of,
    rollout_of,
)
from servegate.systems.rollouts.routers import accepts_mirrors, routes_by_header

_NEEDS = (*CONTROLLER_NEEDS, Fetched(VIRTUAL_SERVICE), INGRESSES)
_HEADER_ROUTE_KEYS = {"name", "match", "route"}
_MIRROR_ROUTE_KEYS = {*_HEADER_ROUTE_KEYS, "mirror", "mirrorPercentage"}


def _unlisted(review: Review, listed: frozenset[str]) -> list[RouteStep]:
    """The first step of each missing name. A step that its routers reject has another remedy."""
    rollout = review.derive(rollout_of)
    steps: dict[str, RouteStep] = {}
    for step in rollout.route_steps:
        accepts = accepts_mirrors if step.kind == MIRROR else routes_by_header
        if step.name not in listed and accepts(rollout, review.derive(controller_of)):
            steps.setdefault(step.name, step)
    return list(steps.values())


def _is_generated(route: Json, rollout: Rollout) -> bool:
    """Whether the route has just the fields that the controller writes, and leads to the canary."""
    targets = mappings(route, "route")
    if route.keys() == _MIRROR_ROUTE_KEYS:
        canary = mapping(route, "mirror")
    elif route.keys() == _HEADER_ROUTE_KEYS and [integer(to, "weight") for to in targets] == [100]:
        canary = mapping(targets[0], "destination")
    else:
        return False
    if subset := rollout.subsets["canarySubsetName"].text:
        return canary.get("subset") == subset
    return text(canary, "host").partition(".")[0] in {rollout.canary_service, *rollout.ping_pong}


class _Routes(NamedTuple):
    """The names of a VirtualService's HTTP routes."""

    every: set[str]
    generated: set[str]
    repeated: bool


class _Obstacle(NamedTuple):
    reason: str
    # The obstacle goes once a VirtualService is created.
    passing: bool = False


class _Guards:
    """The controller deletes every route of a listed name, so a name must be nobody else's."""

    def __init__(self, review: Review) -> None:
        self._review, self._rollout = review, review.derive(rollout_of)
        # Without an older form, as in an audit or a restore, the object speaks for itself.
        self._stored = Rollout(review.old or review.submitted, review)
        self._dropped = ADDED_ROUTES.dropped(review.old or review.submitted)
        self._references = self._rollout.virtual_services
        self._weighted = {name for ref in self._references for name in ref.routes}
        known = {(ref.namespace, ref.name) for ref in self._stored.virtual_services}
        self._further = [
            reference
            for reference in self._references
            if (reference.namespace, reference.name) not in known
        ]
        self._seen: dict[tuple[str, str], _Routes | None] = {}

    def obstacle(self, name: str) -> _Obstacle | None:
        """Why the name cannot be added."""
        if not name:
            return _Obstacle("the step has no name")
        if name in self._weighted:
            return _Obstacle("the Rollout weights a route of that name")
        if not self._references or self._rollout.routers & {"apisix", "plugins"}:
            return _Obstacle("it can be done only for Istio's routes")
        # While a release runs, the route of that name is the controller's own.
        listed = name in self._stored.managed_routes or (
            name in self._dropped and self.is_live(name)
        )
        references = self._further if listed else self._references
        try:
            found = [
                obstacle for ref in references if (obstacle := self._in_virtual_service(name, ref))
            ]
            if not listed and name in self._alb_backends:
                reason = f"Ingress {self._alb_backends[name]!r} has a backend of that name"
                return _Obstacle(reason)
        except Unreadable as error:
            return _Obstacle(str(error))
        worst = min(found, key=lambda obstacle: obstacle.passing, default=None)
        # Once unlisted, a live route would look like the user's, and keep its name out for good.
        return _Obstacle(worst.reason) if worst and listed and self.is_live(name) else worst

    def is_live(self, name: str) -> bool:
        """The controller has yet to delete a route that it generated under this name."""
        if name in self._weighted:
            return False
        holding = [
            routes
            for routes in map(self._routes, self._references)
            if routes and name in routes.every
        ]
        return bool(holding) and all(name in routes.generated for routes in holding)

    def _in_virtual_service(self, name: str, reference: VirtualServiceRef) -> _Obstacle | None:
        routes, place = self._routes(reference), f"VirtualService {reference.name!r}"
        if routes is None:
            return _Obstacle(f"{place} was not found", passing=True)
        if name in routes.every:
            return _Obstacle(f"{place} has a route of that name, which the controller would delete")
        if routes.repeated:
            fault = "has routes without a unique name, which the controller would multiply"
            return _Obstacle(f"{place} {fault}")
        return None

    @cached_property
    def _alb_backends(self) -> dict[str, str]:
        """On an ALB the controller removes the paths to a Service of a listed name."""
        review, alb = self._review, self._review.derive(alb_of)
        names = {step.name for step in self._rollout.route_steps}
        ingresses = existing(review.cluster, review.namespace, alb.listed if alb else [])
        return {
            name: ingress.name for ingress in ingresses for name in ingress.backends.keys() & names
        }

    def _routes(self, reference: VirtualServiceRef) -> _Routes | None:
        key = (reference.namespace or self._review.namespace, reference.name)
        if key not in self._seen:
            # The VirtualService often arrives in the same apply, a moment ahead of the cache.
            found = self._review.cluster.fetch(VIRTUAL_SERVICE, *key)
            routes = mappings(found, "spec", "http")
            self._seen[key] = (
                None
                if found is None
                else _Routes(
                    {text(route, "name") for route in routes},
                    {text(route, "name") for route in routes if _is_generated(route, self._stored)},
                    bool(repeated_names(found)),
                )
            )
        return self._seen[key]


def _added_before(stored: Json | None) -> set[str]:
    """The names that we added, by the record or, without one, by what its manifest did not have."""
    if ADDED_ROUTES.annotation in annotations_of(stored):
        return ADDED_ROUTES.recorded(stored) | ADDED_ROUTES.dropped(stored)
    rollout, manifest = Rollout(stored), Rollout(last_applied(stored))
    if ADDED_ROUTES.unwritten(stored):
        return set(rollout.managed_routes - manifest.managed_routes)
    used = {step.name for step in manifest.route_steps}
    return (used & rollout.managed_routes) - manifest.managed_routes


@rule(
    "rollout-add-managed-route",
    since="0.1",
    on=ROLLOUT,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    reads=_NEEDS,
    fix="None needed. To keep Git and the cluster equal, run `servegate fix --write` on it.",
)
def rollout_add_managed_route(review: Review) -> Iterator[Problem]:
    """Adds the name of a mirror or header step to `managedRoutes`, where that is safe.

    Argo Rollouts rejects a step whose name is not listed, and deletes every route whose name is.
    So a name is added only on Istio, if it is in no `routes` list, and if every VirtualService
    exists, has no route of that name and has unique route names. A name that the stored Rollout
    lists is kept, so the same manifest can be applied again while its mirror is live.

    What was added is recorded in the annotation `servegate.io/added-managed-routes`. It is taken
    back once no step uses it and the controller has deleted its route. `servegate serve` also
    adds a name whose VirtualService comes later.
    """
    obj, rollout = review.object, review.derive(rollout_of)
    routing, field = rollout.routing.mapping, rollout.routing["managedRoutes"]
    listed = rollout.managed_routes
    if not isinstance(field.value, list | None):
        return
    used = {step.name for step in rollout.route_steps}
    ours = ADDED_ROUTES.ours(review)
    if "istio" in rollout.routers and ADDED_ROUTES.unwritten(obj):
        ours |= listed - used - Rollout(last_applied(obj)).managed_routes
    guards = _Guards(review)
    wanted = [
        route.name for route in _unlisted(review, listed - ours) if not guards.obstacle(route.name)
    ]
    # The controller deletes a generated route only while its name is listed.
    unused = (ours | (_added_before(review.old) - listed)) - used
    lingering = [name for name in sorted(unused) if guards.is_live(name)]
    gone = ours.difference(wanted, lingering)
    added = [name for name in wanted + lingering if name not in listed]
    if added or gone:
        kept = [
            route for route in routing.get("managedRoutes") or [] if text(route, "name") not in gone
        ]
        routing["managedRoutes"] = kept + [{"name": name} for name in added]
        if not routing["managedRoutes"]:
            del routing["managedRoutes"]
    ADDED_ROUTES.record(obj, wanted + lingering)
    done = [
        words.format(quoted(names))
        for names, words in (
            ([name for name in wanted if name not in listed], "added {}, which the steps use"),
            (lingering, "kept {} until the controller has deleted the route of that name"),
            (sorted(gone), "took back {}, which servegate had added"),
        )
        if names
    ]
    yield Problem(field, ", and ".join(done) or "noted that the listed names are now your own")


def _lists_differ() -> str:
    """CEL: a step's name is not listed, a name has left the list, or one of ours is not used."""
    path = ".".join(ADDED_ROUTES.path)
    steps = "steps.map(e, {0}, e.{1}.name)"
    entries = "{}.map(e, type(e) == map, e.?name.orValue(''))"
    owned = "m.?fieldsV1" + "".join(f"[?'f:{key}']" for key in ADDED_ROUTES.path)
    written = f"{list_at('object.metadata.managedFields')}.exists(m, {owned}.hasValue())"
    differ = given(
        "used.exists(n, !(n in listed)) || had.exists(n, !(n in listed)) ||"
        f" listed.exists(n, !(n in used)) && !{written}",
        used=" + ".join(steps.format(has_key(f"e.{k}", "name"), k) for k in (HEADER, MIRROR)),
        listed=entries.format("now"),
        had=entries.format("before"),
    )
    return f"{has_key('object.spec.strategy.canary.trafficRouting', 'istio')} && " + given(
        any_of(too_long("steps", "now", "before"), differ),
        steps=list_at("object.spec.strategy.canary.steps"),
        now=list_at(f"object.{path}"),
        before=list_at(f"oldObject.{path}"),
    )


ADDING = Trigger(
    rollout_add_managed_route, any_of(annotated(ADDED_ROUTES.annotation), _lists_differ())
)


@rule(
    "rollout-unlisted-route",
    since="0.1",
    on=ROLLOUT,
    only_with=("setMirrorRoute", "setHeaderRoute"),
    action=Action.DENY,
    category=Category.INVALID,
    reads=_NEEDS,
    fix="List the name under `trafficRouting.managedRoutes`. The controller deletes the routes "
    "listed there, so choose a name that no route of your own has.",
)
def rollout_unlisted_route(review: Review) -> Iterator[Problem]:
    """The name of a mirror or header step is not in `managedRoutes`.

    The controller marks such a Rollout Degraded, even if the step only removes a route.
    `rollout-add-managed-route` adds the name where that is safe, so this rule meets the rest.
    It only warns while a VirtualService is yet to come, as in a first install by Helm or Flux.
    """
    if not (steps := _unlisted(review, review.derive(rollout_of).managed_routes)):
        return
    guards, adding = _Guards(review), rollout_add_managed_route
    off = review.settings.actions.get(adding.id) is Action.OFF or exception_from(adding, review)
    for step in steps:
        field, message = step.field["name"], f"{step.name!r} is not in `managedRoutes`"
        obstacle = guards.obstacle(step.name)
        if obstacle and obstacle.passing and not off:
            message += f" yet: {obstacle.reason}"
            fix = "Create it. servegate then adds the name, unless a route of yours has it."
            yield Problem(field, message, fix, step.name, uncertain=True)
        else:
            message += f", and servegate cannot add it: {obstacle.reason}" if obstacle else ""
            yield Problem(field, message, subject=step.name)


@rule(
    "rollout-route-deleted",
    since="0.1",
    on=ROLLOUT,
    only_with=("managedRoutes",),
    action=Action.DENY,
    category=Category.TRAFFIC,
    fix="Remove the name from `managedRoutes`, and give mirror and header steps their own names.",
)
def rollout_route_deleted(review: Review) -> Iterator[Problem]:
    """A name is in both `routes` and `managedRoutes`.

    Argo Rollouts accepts this. It then deletes every route named in `managedRoutes` whenever no
    release is running, and with it the route that serves the application.
    """
    rollout = review.derive(rollout_of)
    for reference in rollout.virtual_services:
        for name in dict.fromkeys(reference.routes):
            if name in rollout.managed_routes:
                yield Problem(
                    rollout.routing["managedRoutes"],
                    f"{name!r} is also a weighted route of VirtualService {reference.name!r}; "
                    "Argo Rollouts would delete that route, and its traffic with it",
                    subject=f"{reference.name} {name}",
                )
