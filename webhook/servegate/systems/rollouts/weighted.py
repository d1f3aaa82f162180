"""The user's own objects in which the controller writes weights."""

from servegate.engine.cluster import Resource
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.platform.ingress.router_kinds import (
    APISIX_ROUTE,
)
from servegate.systems.rollouts.gateway_plugin import named_routes, route_namespace, selectors
from servegate.systems.rollouts.model import rollout_of
from servegate.systems.rollouts.routers import traefik_kind


def weighted_objects(review: Review) -> list[tuple[Field, Resource, str, str]]:
    """The weighted objects, each with its namespace and name.

    The name is empty for those that a selector finds.
    """
    rollout = review.derive(rollout_of)
    if not rollout.routers:
        return []
    found = [
        (reference.field, VIRTUAL_SERVICE, reference.namespace or review.namespace, reference.name)
        for reference in rollout.virtual_services
    ]
    found += [
        (route.field, route.resource, route.namespace, route.name)
        for route in review.derive(named_routes)
    ]
    found += [(field, kind, route_namespace(review), "") for field, kind in selectors(review)]
    if (name := rollout.routing.at("apisix.route.name")).text:
        found.append((name, APISIX_ROUTE, review.namespace, name.text))
    if (name := rollout.routing.at("traefik.weightedTraefikServiceName")).text and (
        kind := traefik_kind(review)
    ):
        found.append((name, kind, review.namespace, name.text))
    return found
