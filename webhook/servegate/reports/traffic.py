"""Where each model's requests go now, read from its stored routes where it has any."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from servegate.engine.cluster import Index, Need, Resource, Unreadable
from servegate.engine.objects import (
    Json,
    annotations_of,
    dig,
    integer,
    kind_of,
    mapping,
    mappings,
    name_of,
    namespace_of,
    text,
)
from servegate.engine.rule import Review
from servegate.ingress.kinds import HTTP_ROUTE, INGRESS, VIRTUAL_SERVICE
from servegate.policy.source import Policies
from servegate.run.inventory import Inventory
from servegate.run.stored import reviews
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import workload_name
from servegate.systems.kserve.rules.shadows import entry_role, percent_of, primary_name
from servegate.systems.rollouts import model as rollout
from servegate.systems.rollouts.alb import read_alb
from servegate.systems.rollouts.ingresses import forwarded_to
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import ingress, live, shadows
from servegate.systems.seldon.rules.frozen import Split, actual_splits, stored_route, wanted_split


class Role(StrEnum):
    LIVE = "live"
    MIRROR = "mirror"
    STARVED = "starved"  # a shadow that gets nothing


class Target(NamedTuple):
    name: str
    role: Role
    percent: float
    # What the spec asks for, where that is something else.
    wanted: float | None = None


class Route(NamedTuple):
    # The kind and name of the object that it was read from, or what stands in for one.
    source: str
    targets: list[Target]


class Model(NamedTuple):
    namespace: str
    kind: str
    name: str
    routes: list[Route]


def _primary_key(service: Json) -> Iterator[str]:
    if primary := primary_name(service):
        yield f"{namespace_of(service)}/{primary}"


# Unlike the rules' index, it has the paused and the stopped ones too.
_ALL_SHADOWS = Index(INFERENCE_SERVICE, _primary_key)
_MODELS = (SELDON_DEPLOYMENT, INFERENCE_SERVICE, ROLLOUT, CANARY)
TRAFFIC_NEEDS: tuple[Need, ...] = (
    *_MODELS,
    *(VIRTUAL_SERVICE, HTTP_ROUTE, INGRESS, _ALL_SHADOWS),
    *INGRESS_NEEDS,
)


def models(inventory: Inventory, policy: Policies) -> Iterator[Model]:
    for resource, review in reviews(inventory, _MODELS, policy):
        if routes := routes_of(review):
            yield Model(review.namespace, resource.kind.name, review.name, routes)


def routes_of(review: Review) -> list[Route]:
    readers = {
        SELDON_DEPLOYMENT.kind: _seldon,
        INFERENCE_SERVICE.kind: _kserve,
        ROLLOUT.kind: _rollout,
        CANARY.kind: _canary,
    }
    read = readers.get(kind_of(review.object))
    try:
        return list(read(review)) if read else []
    except Unreadable as error:
        return [Route(str(error), [])]


def _seldon(review: Review) -> Iterator[Route]:
    wanted, route = wanted_split(review), stored_route(review)
    if route and (splits := actual_splits(route, review)):
        source = f"VirtualService {name_of(route)}"
        actual = next((each for each in splits if each != wanted), splits[0])
    else:
        backends = review.derive(ingress)
        ambassador = backends.named("ambassador")
        if backends.named("istio") and not ambassador:
            source, actual = "no VirtualService yet", Split({}, {})
        else:
            source, actual = "as specified; its route was not read", wanted
            if ambassador:
                actual = wanted._replace(
                    mirrored=_mirrored_by_ambassador(review, ambassador.version)
                )
    serving = dict.fromkeys([*(each.name for each in review.derive(live)), *actual.live])
    copied = dict.fromkeys([*(each.name for each in review.derive(shadows)), *actual.mirrored])
    targets = [_live(name, actual.live.get(name, 0), wanted.live.get(name, 0)) for name in serving]
    targets += [
        _shadow(name, actual.mirrored.get(name, 0), wanted.mirrored.get(name, 0)) for name in copied
    ]
    yield Route(source, targets)


def _mirrored_by_ambassador(review: Review, mode: str) -> dict[str, float]:
    """It keeps the shadow whose name sorts first, and in CRD mode no `traffic` means none."""
    flagged = sorted((each.name, each.traffic) for each in review.derive(shadows) if each.flagged)
    return {name: traffic or (0 if mode == "v2" else 100) for name, traffic in flagged[:1]}


def _live(name: str, percent: float, wanted: float) -> Target:
    return Target(name, Role.LIVE, percent, None if wanted == percent else wanted)


def _shadow(name: str, percent: float, wanted: float | None) -> Target:
    role = Role.MIRROR if percent else Role.STARVED
    return Target(name, role, percent, None if wanted == percent else wanted)


def _kserve(review: Review) -> Iterator[Route]:
    service, cluster = review.object, review.cluster
    if primary := primary_name(service):
        # A shadow is drawn beside its primary.
        if cluster.get(INFERENCE_SERVICE, review.namespace, primary) is None:
            yield Route(f"no primary {primary}", [_shadow(review.name, 0, percent_of(service))])
        return
    route = _stored(review, HTTP_ROUTE, review.name) or _revisions(review)
    copies = {each.name: each for each in route.targets if each.role is Role.MIRROR}
    targets = [each for each in route.targets if each.role is Role.LIVE]
    for shadow in cluster.lookup(_ALL_SHADOWS, f"{review.namespace}/{review.name}"):
        role = entry_role(shadow)
        copy = copies.pop(workload_name(name_of(shadow), role, mapping(shadow, "spec", role)), None)
        targets.append(_shadow(name_of(shadow), copy.percent if copy else 0, percent_of(shadow)))
    yield Route(route.source, [*targets, *copies.values()])


def _revisions(review: Review) -> Route:
    role = entry_role(review.object)
    traffic = mappings(review.object, "status", "components", role, "traffic")
    weights = [(text(each, "revisionName") or role, _number(each, "percent")) for each in traffic]
    source = "Knative's split, from the status" if weights else "as specified; no split recorded"
    return Route(source, _shares(weights or [(role, 1)]))


def _rollout(review: Review) -> Iterator[Route]:
    read, alb, routes = rollout.read(review.object), read_alb(review.object), []
    for each in read.virtual_services:
        namespace = each.namespace or review.namespace
        if route := _stored(review, VIRTUAL_SERVICE, each.name, namespace):
            routes.append(route)
    for name in alb.listed if alb else ():
        if alb and (found := review.cluster.get(INGRESS, review.namespace, name)):
            groups = forwarded_to(annotations_of(found).get(alb.action_key))
            weights = [(each.service or "a target group", each.weight) for each in groups]
            routes.append(Route(f"Ingress {name}", _shares(weights)))
    recorded = mapping(review.object, "status", "canary", "weights")
    sides = [(text(recorded, side, "serviceName") or side, side) for side in ("stable", "canary")]
    if routes:
        yield from routes
    elif recorded:
        shares = _shares([(name, _number(recorded, side, "weight")) for name, side in sides])
        yield Route("from the status", shares)
    elif active := text(read.spec, "strategy", "blueGreen", "activeService"):
        yield Route("blue-green, as specified", _shares([(active, 1)]))
    else:
        yield Route("no weights recorded" if read.routed else "split by replica count", [])


def _canary(review: Review) -> Iterator[Route]:
    spec = mapping(review.object, "spec")
    name = text(spec, "service", "name") or text(spec, "targetRef", "name")
    weight = _number(review.object, "status", "canaryWeight")
    recorded = _shares([(f"{name}-primary", 100 - weight), (f"{name}-canary", weight)])
    yield (
        _stored(review, VIRTUAL_SERVICE, name)
        or _stored(review, HTTP_ROUTE, name)
        or Route("from the status", recorded)
    )


def _stored(review: Review, resource: Resource, name: str, namespace: str = "") -> Route | None:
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
        (named(each.get("destination")), _number(each, "weight") if len(weighted) > 1 else 1)
        for each in weighted
    ]
    mirrors = [(http.get("mirror"), mapping(http, "mirrorPercentage"))]
    mirrors += [(m.get("destination"), mapping(m, "percentage")) for m in mappings(http, "mirrors")]
    return _shares(weights) + [
        _shadow(named(to), _number(share, "value", default=100), None)
        for to, share in mirrors
        if to
    ]


def _gateway_rule(rule: Json) -> list[Target]:
    backends = mappings(rule, "backendRefs")
    targets = _shares(
        [(text(each, "name"), _number(each, "weight", default=1)) for each in backends]
    )
    for each in mappings(rule, "filters"):
        if mirror := mapping(each, "requestMirror"):
            percent = _number(mirror, "percent", default=100)
            if fraction := mapping(mirror, "fraction"):
                whole = integer(fraction, "denominator") or 100
                percent = round(100 * _number(fraction, "numerator") / whole, 2)
            targets.append(_shadow(text(mirror, "backendRef", "name"), percent, None))
    return targets


def _shares(weights: Sequence[tuple[str, float]]) -> list[Target]:
    total = sum(weight for _, weight in weights) or 1
    return [Target(name, Role.LIVE, round(100 * weight / total, 2)) for name, weight in weights]


def _number(value: object, *path: str, default: float = 0) -> float:
    found = dig(value, *path)
    return found if isinstance(found, int | float) else default
