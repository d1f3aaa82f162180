"""Does each route attach to its Gateway or its class."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    NAMESPACE,
    Action,
    Category,
    Field,
    Index,
    Problem,
    Reference,
    Review,
    follow,
    name_of,
    namespace_of,
    quoted,
    suggestion,
)
from servegate.platform.expansion.expander import Expansion
from servegate.platform.expansion.routes import ROUTES, Route
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.ingress.attachment import (
    MOST_COMPARED,
    Refusal,
    admitting_listeners,
    is_placeholder,
    istio_refusal,
    overlap,
    parent_gateway,
)
from servegate.platform.ingress.grants import GRANTS, grant_fix, is_granted
from servegate.platform.ingress.istio_names import gateway_named
from servegate.platform.ingress.kinds import (
    GATEWAY,
    GATEWAY_CLASS,
    INGRESS,
    INGRESS_CLASS,
    ISTIO_GATEWAY,
    REFERENCE_GRANT,
    VIRTUAL_SERVICE,
)

_UNROUTED = "no request from outside reaches the application"
_BY_NAME = Index(ISTIO_GATEWAY, lambda gateway: [name_of(gateway)])


@shared_check(
    "route-unattached",
    since="0.3",
    aspects=(ROUTES,),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(GATEWAY, GATEWAY_CLASS, INGRESS_CLASS, NAMESPACE, GRANTS, _BY_NAME),
    fix="Name a Gateway and a listener that admit this namespace and these hosts.",
)
def route_unattached(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A route's Gateway or class is not there, or does not take the route.

    A listener takes a route by its name, port, protocol, kind, namespace and hosts, and a backend
    in another namespace needs a ReferenceGrant. Istio looks for a bare name in the route's own
    namespace, and a host there may be for one namespace only. A controller shifts weights on such
    a route as if requests came.
    """
    # A controller may write several routes to one Gateway, which have one fault.
    reported = set()
    for route in expansion[ROUTES]:
        namespace, kind = route.namespace or review.namespace, route.built.kind
        if kind == VIRTUAL_SERVICE.kind:
            problems = _of_virtual_service(review, route, namespace)
        elif kind == INGRESS.kind:
            problems = _of_ingress(review, route)
        else:
            problems = _of_gateway_route(review, route, namespace)
        for problem in route.built.located(problems):
            if problem.subject not in reported:
                reported.add(problem.subject)
                yield problem


def _missing(route: Route, found: Reference, fix: str = "") -> Iterator[Problem]:
    for problem in found.missing(_UNROUTED, fix):
        if route.setting:
            message = f"by {route.setting}, {problem.message}"
            yield replace(problem, message=message, once_per=problem.subject)
        else:
            yield problem


def _refused(route: Route, gateway: Reference, field: Field, refusal: Refusal) -> Problem:
    place = f"Gateway {gateway.namespace}/{gateway.name}"
    named = f"{place} (by {route.setting})" if route.setting else place
    return Problem(field, f"{named} {refusal.why}, so {_UNROUTED}", refusal.fix, place)


def _hosts(route: Route, listed: Field) -> list[str]:
    """The route's hosts, or an empty list if they are not all known."""
    return [host.text for host in listed if host.text] if route.built.knows(listed) else []


def _of_ingress(review: Review, route: Route) -> Iterator[Problem]:
    name = route.built.root["spec"]["ingressClassName"]
    if not is_placeholder(name.text):
        yield from _missing(route, follow(review, name, INGRESS_CLASS))


def _of_virtual_service(review: Review, route: Route, namespace: str) -> Iterator[Problem]:
    spec = route.built.root["spec"]
    for field in list(spec["gateways"])[:MOST_COMPARED]:
        if field.text in ("", "mesh") or is_placeholder(field.text):
            continue
        home, name = gateway_named(field.text, namespace)
        gateway = follow(review, field, ISTIO_GATEWAY, name=name, namespace=home)
        if gateway.absent:
            others = (
                f"{namespace_of(other)}/{name}" for other in review.cluster.lookup(_BY_NAME, name)
            )
            meant = next(others, "")
            fix = suggestion(meant, "Write it as namespace/name, or create it.")
            yield from _missing(route, gateway, fix)
        elif refusal := istio_refusal(
            gateway, route.built, namespace, _hosts(route, spec["hosts"])
        ):
            # A host that the controller makes up is no place for a finding.
            is_written = refusal.of_hosts and route.built.origin(spec["hosts"][0].path).is_copy
            yield _refused(route, gateway, spec["hosts"][0] if is_written else field, refusal)


def _of_gateway_route(review: Review, route: Route, namespace: str) -> Iterator[Problem]:
    built, spec = route.built, route.built.root["spec"]
    parents, hosts = spec["parentRefs"].objects[:MOST_COMPARED], _hosts(route, spec["hostnames"])
    if (
        spec.given
        and not (parents or spec["useDefaultGateways"])
        and built.knows(spec["parentRefs"])
    ):
        message = f"{built.title} has no `parentRefs`, so {_UNROUTED}"
        # An overlay often adds the parents to a base that has none.
        action = None if route.is_awaited else Action.AUDIT
        fix = "Attach it to a Gateway."
        yield Problem(spec["parentRefs"], message, fix, built.title, action=action)
    # The listeners' hosts, while every parent is seen to take the route.
    served: list[str] | None = []
    for parent in parents:
        gateway = parent_gateway(review, parent, namespace)
        outcome = _attach(review, route, parent, gateway, hosts) if gateway else []
        if isinstance(outcome, Problem):
            yield outcome
        served = (
            served + outcome
            if served is not None and isinstance(outcome, list) and outcome
            else None
        )
    for host in spec["hostnames"] if served and hosts else ():
        if not overlap(served or (), [host.text]):
            message = f"no listener that takes {built.title} is for the host {host.text!r}"
            fix = "Add a listener for it, or remove the host."
            yield Problem(host, message, fix, f"host {host.text}", action=Action.AUDIT)
    if any(_needs_grants(review, parent, namespace) for parent in parents):
        yield from _ungranted(review, route, namespace)


def _attach(
    review: Review, route: Route, parent: Field, gateway: Reference, hosts: list[str]
) -> Problem | list[str]:
    """The hosts of the listeners that take the route. Empty if they are unknown."""
    for problem in _missing(route, gateway):
        return problem
    class_name = Field(gateway.object)["spec"]["gatewayClassName"].text
    if class_name and review.cluster.has_seen_all(GATEWAY_CLASS):
        own_class = follow(review, parent["name"], GATEWAY_CLASS, name=class_name)
        for problem in own_class.missing(f"nothing runs {gateway.title}"):
            return problem
    namespace = route.namespace or review.namespace
    listeners = admitting_listeners(review, parent, gateway, route.built.kind.name, namespace)
    if isinstance(listeners, Refusal):
        return _refused(route, gateway, parent, listeners)
    offered = list(dict.fromkeys(listener["hostname"].text or "*" for listener in listeners))
    if offered and hosts and not overlap(offered, hosts):
        why = f"has no listener for {quoted(hosts)}, only for {quoted(offered)}"
        refusal = Refusal(why, "Add a listener for the host, or correct the route's.")
        return _refused(route, gateway, parent, refusal)
    return offered


def _needs_grants(review: Review, parent: Field, namespace: str) -> bool:
    """A mesh's route may lead anywhere. So does the Rollouts plugin's example for VPC Lattice."""
    gateway = parent_gateway(review, parent, namespace)
    class_name = Field(gateway and gateway.object)["spec"]["gatewayClassName"].text
    return parent["kind"].text != "Service" and class_name != "amazon-vpc-lattice"


def _ungranted(review: Review, route: Route, namespace: str) -> Iterator[Problem]:
    kind = route.built.kind
    for backend in route.built.root.select("spec.rules[].backendRefs[].namespace"):
        target = backend.parent or backend
        if backend.text in ("", namespace) or is_placeholder(backend.text):
            continue
        if review.cluster.supplies(REFERENCE_GRANT) and not is_granted(
            review, kind, namespace, target
        ):
            place = f"{backend.text}/{target['name'].text}"
            message = (
                f"no ReferenceGrant lets {kind.name}s of {namespace!r} refer to {place!r}, so the"
                " gateway answers its share of requests with 500"
            )
            fix = grant_fix(kind, namespace, target)
            yield Problem(target, message, fix, f"grant {backend.text}", category=Category.MISSING)
