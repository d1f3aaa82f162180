"""Where the requests of a Rollout go now."""

from collections.abc import Iterator

from servegate.engine.objects import (
    annotations_of,
    mapping,
    number,
    text,
)
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.engine.traffic import Route, shares
from servegate.ingress.kinds import INGRESS, VIRTUAL_SERVICE
from servegate.ingress.traffic import stored_split
from servegate.systems.rollouts.alb import read_alb
from servegate.systems.rollouts.ingresses import forwarded_to
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import rollout_of


def _routes(review: Review) -> Iterator[Route]:
    read, alb, routes = review.derive(rollout_of), read_alb(review.object), []
    for each in read.virtual_services:
        namespace = each.namespace or review.namespace
        if route := stored_split(review, VIRTUAL_SERVICE, each.name, namespace):
            routes.append(route)
    for name in alb.listed if alb else ():
        if alb and (found := review.cluster.get(INGRESS, review.namespace, name)):
            groups = forwarded_to(annotations_of(found).get(alb.action_key))
            weights = [(each.service or "a target group", each.weight) for each in groups]
            routes.append(Route(f"Ingress {name}", shares(weights)))
    recorded = mapping(review.object, "status", "canary", "weights")
    sides = [(text(recorded, side, "serviceName") or side, side) for side in ("stable", "canary")]
    if routes:
        yield from routes
    elif recorded:
        recorded_weights = [(name, number(recorded, side, "weight")) for name, side in sides]
        yield Route("from the status", shares(recorded_weights))
    elif active := review.spec.at("strategy.blueGreen.activeService").text:
        yield Route("blue-green, as specified", shares([(active, 1)]))
    else:
        yield Route("no weights recorded" if read.routed else "split by replica count", [])


TRAFFIC = Reader(ROLLOUT, _routes, (VIRTUAL_SERVICE, INGRESS))
