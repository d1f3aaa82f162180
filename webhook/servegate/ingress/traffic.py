"""The split and the mirrors of a stored route."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import (
    Json,
    integer,
    mapping,
    mappings,
    number,
    text,
)
from servegate.engine.rule import Review
from servegate.engine.traffic import Role, Route, Target, shadow_target, shares
from servegate.ingress.kinds import VIRTUAL_SERVICE


def stored_split(
    review: Review, resource: Resource, name: str, namespace: str = ""
) -> Route | None:
    """Of a route's rules, one that mirrors, else one that splits, else the catch-all at the end."""
    route = review.cluster.get(resource, namespace or review.namespace, name)
    read, key = (_istio_rule, "http") if resource is VIRTUAL_SERVICE else (_gateway_rule, "rules")
    rules = [read(each) for each in reversed(mappings(route, "spec", key))]
    if not any(rules):
        return None
    telling = max(rules, key=lambda rule: (any(t.role is Role.MIRROR for t in rule), len(rule)))
    return Route(f"{resource.kind.name} {name}", telling)


def _istio_rule(http: Json) -> list[Target]:
    def named(destination: object) -> str:
        return text(destination, "subset") or text(destination, "host").partition(".")[0]

    weighted = mappings(http, "route")
    weights = [
        (named(each.get("destination")), number(each, "weight") if len(weighted) > 1 else 1)
        for each in weighted
    ]
    mirrors = [(http.get("mirror"), mapping(http, "mirrorPercentage"))]
    mirrors += [(m.get("destination"), mapping(m, "percentage")) for m in mappings(http, "mirrors")]
    return shares(weights) + [
        shadow_target(named(to), number(share, "value", default=100), None)
        for to, share in mirrors
        if to
    ]


def _gateway_rule(rule: Json) -> list[Target]:
    backends = mappings(rule, "backendRefs")
    targets = shares([(text(each, "name"), number(each, "weight", default=1)) for each in backends])
    for each in mappings(rule, "filters"):
        if mirror := mapping(each, "requestMirror"):
            percent = number(mirror, "percent", default=100)
            if fraction := mapping(mirror, "fraction"):
                whole = integer(fraction, "denominator") or 100
                percent = round(100 * number(fraction, "numerator") / whole, 2)
            targets.append(shadow_target(text(mirror, "backendRef", "name"), percent, None))
    return targets
