"""RequestMirror filters in an HTTPRoute."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import Json, controller_of, entries, integer, mapping, mappings, text
from servegate.engine.rule import Review, rule
from servegate.engine.wording import counted
from servegate.ingress.gateway import GATEWAY_NEEDS, mirror_support
from servegate.ingress.kinds import HTTP_ROUTE
from servegate.ingress.mirror_targets import TARGET_NEEDS, missing_grant, missing_service


class _Mirror(NamedTuple):
    field: str
    raw: Json

    @property
    def is_partial(self) -> bool:
        if fraction := mapping(self.raw, "fraction"):
            return integer(fraction, "numerator") != (integer(fraction, "denominator") or 100)
        return integer(self.raw, "percent") not in (None, 100)


class _MirroredRule(NamedTuple):
    field: str
    mirrors: list[_Mirror]
    # The most copies of one request: it meets the rule's filters and those of one backend.
    copies: int


def _mirrors_in(holder: Json, field: str) -> list[_Mirror]:
    return [
        _Mirror(f"{field}.filters[{index}].requestMirror", mapping(each, "requestMirror"))
        for index, each in entries(holder, "filters")
        if each.get("type") == "RequestMirror"
    ]


def _mirrored_rules(review: Review) -> list[_MirroredRule]:
    found = []
    for index, route_rule in entries(review.object, "spec", "rules"):
        field = f"spec.rules[{index}]"
        own = _mirrors_in(route_rule, field)
        per_backend = [
            _mirrors_in(backend, f"{field}.backendRefs[{position}]")
            for position, backend in entries(route_rule, "backendRefs")
        ]
        if copies := len(own) + max(map(len, per_backend), default=0):
            mirrors = own + [mirror for each in per_backend for mirror in each]
            found.append(_MirroredRule(field, mirrors, copies))
    return found


@rule(
    "route-gateway-mirrors",
    since="0.1",
    on=HTTP_ROUTE,
    action=Action.DENY,
    reads=GATEWAY_NEEDS,
    fix="Use fewer mirrors, or attach the route to a Gateway whose class supports more.",
)
def route_gateway_mirrors(review: Review) -> Iterator[Problem]:
    """An HTTPRoute rule has more mirrors than its GatewayClass declares.

    Mirroring is optional in the Gateway API, and the CRD accepts up to 16 filters whatever the
    gateway does with them. The limit is the lowest among the `status.supportedFeatures` of the
    parents' classes: none, one or many.

    A class that declares no features is judged by its `controllerName`, and that only warns. So
    does a share that the gateway cannot mirror, and a route that a controller owns, since a denial
    would stop that controller.
    """
    rules = review.derive(_mirrored_rules)
    if not rules:
        return
    parents = mappings(review.object, "spec", "parentRefs")
    support = mirror_support(parents, review.namespace, review.cluster, review.settings)
    backend = support.backend
    most = max(rules, key=lambda each: each.copies)
    if backend.shadows is None and most.copies > support.at_least:
        yield Problem(
            most.field,
            f"has {counted(most.copies, 'mirror')}, and the gateway's support for mirrors is "
            f"unknown: {backend.evidence}",
            "Declare the backend gateway-api with the version none, one or many.",
            action=Action.WARN,
        )
        return
    # Rules seldom have names, so the route as a whole gets better or worse.
    limit = support.at_least if backend.shadows is None else backend.shadows
    surplus = sum(max(0, each.copies - limit) for each in rules)
    for each in rules:
        if each.copies > limit:
            yield Problem(
                each.field,
                f"has {counted(each.copies, 'mirror')}, but the gateway serves {backend.shadows} "
                f"({backend.evidence}): {backend.reason}",
                magnitude=surplus,
                action=Action.WARN if controller_of(review.object) else None,
            )
        elif support.percent is False:
            for mirror in filter(lambda mirror: mirror.is_partial, each.mirrors):
                yield Problem(
                    mirror.field,
                    "asks for a share of the requests, but the gateway may mirror them all: "
                    f"{support.about_percent}",
                    "Remove the share, and size the mirror's target for every request.",
                    subject=f"share {text(mirror.raw, 'backendRef', 'name')}",
                    action=Action.WARN,
                )


@rule(
    "route-mirror-target",
    since="0.1",
    on=HTTP_ROUTE,
    action=Action.WARN,
    reads=TARGET_NEEDS,
    fix="Create the Service, and a ReferenceGrant in its namespace if that is not the route's.",
)
def route_mirror_target(review: Review) -> Iterator[Problem]:
    """A mirror's Service is missing, or in another namespace without a grant.

    The gateway drops such a mirror and sets `ResolvedRefs` to False, while live traffic flows as
    before. Either object may come later in the same apply, so this only warns.
    """
    problems: dict[str, Problem] = {}
    for each in review.derive(_mirrored_rules):
        for mirror in each.mirrors:
            backend, field = mapping(mirror.raw, "backendRef"), f"{mirror.field}.backendRef"
            for check in (missing_service, missing_grant):
                for problem in check(backend, field, review.namespace, review.cluster):
                    problems.setdefault(problem.subject, problem)
    yield from problems.values()
