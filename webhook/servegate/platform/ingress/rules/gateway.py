"""RequestMirror filters in an HTTPRoute."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    controller_of,
    counted,
    mappings,
    rule,
)
from servegate.platform.ingress.gateway import GATEWAY_NEEDS, mirror_support
from servegate.platform.ingress.kinds import HTTP_ROUTE
from servegate.platform.ingress.mirror_targets import TARGET_NEEDS, missing_grant, missing_service


class _MirroredRule(NamedTuple):
    field: Field
    mirrors: list[Field]
    # The most copies of one request: it meets the rule's filters and those of one backend.
    copies: int


def _is_partial(mirror: Field) -> bool:
    if (fraction := mirror["fraction"]).mapping:
        return fraction["numerator"].integer != (fraction["denominator"].integer or 100)
    return mirror["percent"].integer not in (None, 100)


def _mirrors_in(holder: Field) -> list[Field]:
    filters = holder["filters"].objects
    return [field["requestMirror"] for field in filters if field["type"].text == "RequestMirror"]


def _mirrored_rules(review: Review) -> list[_MirroredRule]:
    found = []
    for route_rule in review.spec["rules"].objects:
        own = _mirrors_in(route_rule)
        per_backend = [_mirrors_in(backend) for backend in route_rule["backendRefs"].objects]
        if copies := len(own) + max(map(len, per_backend), default=0):
            mirrors = own + [mirror for of_backend in per_backend for mirror in of_backend]
            found.append(_MirroredRule(route_rule, mirrors, copies))
    return found


@rule(
    "route-gateway-mirrors",
    since="0.1",
    on=HTTP_ROUTE,
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=GATEWAY_NEEDS,
    fix="Use fewer mirrors, or attach the route to a Gateway whose class supports more.",
)
def route_gateway_mirrors(review: Review) -> Iterator[Problem]:
    """An HTTPRoute rule has more mirrors than its GatewayClass declares.

    Mirroring is optional in the Gateway API, and the CRD accepts up to 16 filters whatever the
    gateway does with them. The limit is the lowest among the `status.supportedFeatures` of the
    parents' classes: none, one or many.

    A class that declares no features is checked by its `controllerName`, and that only warns. So
    does a share that the gateway cannot mirror, and a route that a controller owns, since a denial
    would stop that controller. A class that we do not know is not checked.
    """
    rules = review.derive(_mirrored_rules)
    if not rules:
        return
    parents = mappings(review.object, "spec", "parentRefs")
    support = mirror_support(parents, review.namespace, review.cluster, review.settings)
    backend = support.backend
    most = max(rules, key=lambda route_rule: route_rule.copies)
    if backend.shadows is None and most.copies > support.at_least:
        if support.by_table is not None and most.copies > support.by_table:
            yield Problem(
                most.field,
                f"has {counted(most.copies, 'mirror')}, and {backend.evidence}",
                "Declare the backend gateway-api with the version none, one or many.",
                uncertain=True,
            )
        return
    # Rules seldom have names, so the route as a whole gets better or worse.
    limit = support.at_least if backend.shadows is None else backend.shadows
    surplus = sum(max(0, route_rule.copies - limit) for route_rule in rules)
    for route_rule in rules:
        if route_rule.copies > limit:
            yield Problem(
                route_rule.field,
                f"has {counted(route_rule.copies, 'mirror')}, but the gateway serves "
                f"{backend.shadows} ({backend.evidence}): {backend.reason}",
                magnitude=surplus,
                action=Action.WARN if controller_of(review.object) else None,
            )
        elif support.percent is False:
            for mirror in filter(_is_partial, route_rule.mirrors):
                yield Problem(
                    mirror,
                    "asks for a share of the requests, but the gateway may mirror them all: "
                    f"{support.about_percent}",
                    "Remove the share, and size the mirror's target for every request.",
                    subject=f"share {mirror['backendRef']['name'].text}",
                    action=Action.WARN,
                )


@rule(
    "route-mirror-target",
    since="0.1",
    on=HTTP_ROUTE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=TARGET_NEEDS,
    fix="Create the Service, and a ReferenceGrant in its namespace if that is not the route's.",
)
def route_mirror_target(review: Review) -> Iterator[Problem]:
    """A mirror's Service is missing, or in another namespace without a grant.

    The gateway drops such a mirror and sets `ResolvedRefs` to False, while live traffic flows as
    before. Either object may still be created, so this only warns.
    """
    problems: dict[str, Problem] = {}
    for mirrored_rule in review.derive(_mirrored_rules):
        for mirror in mirrored_rule.mirrors:
            for check in (missing_service, missing_grant):
                for problem in check(review, mirror["backendRef"]):
                    problems.setdefault(problem.subject, problem)
    yield from problems.values()
