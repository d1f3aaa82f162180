"""The settings of the Gateway API plugin, as its v0.15.0 reads them (`pkg/plugin/plugin.go`)."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import labels_of, name_of
from servegate.objects.selectors import selects
from servegate.platform.ingress.kinds import GRPC_ROUTE, HTTP_ROUTE
from servegate.platform.ingress.router_kinds import TCP_ROUTE, TLS_ROUTE
from servegate.systems.rollouts.model import rollout_of

ROUTE_KINDS = {
    "httpRoute": HTTP_ROUTE,
    "grpcRoute": GRPC_ROUTE,
    "tcpRoute": TCP_ROUTE,
    "tlsRoute": TLS_ROUTE,
}
ROUTE_KEYS = [key + ending for key in ROUTE_KINDS for ending in ("", "s", "Selector")]
KEYS = (
    *ROUTE_KEYS,
    *("namespace", "configMap", "disableInProgressLabel"),
    *("inProgressLabelKey", "inProgressLabelValue"),
)


class PluginRoute(NamedTuple):
    field: Field
    resource: Resource
    namespace: str
    name: str
    takes_headers: bool


def setting(holder: Field, key: str) -> Field:
    """Go matches JSON keys in any case."""
    return holder[
        next((written for written in holder.mapping if written.lower() == key.lower()), key)
    ]


def plugin_config(review: Review) -> Field:
    return review.derive(rollout_of).routing["plugins"]["argoproj-labs/gatewayAPI"]


def route_namespace(review: Review) -> str:
    return setting(review.derive(plugin_config), "namespace").text or review.namespace


def named_routes(review: Review) -> list[PluginRoute]:
    config, found = review.derive(plugin_config), []
    for key, resource in ROUTE_KINDS.items() if config else ():
        names = [(setting(config, key), True)] + [
            (setting(field, "name"), setting(field, "useHeaderRoutes").is_true)
            for field in setting(config, f"{key}s").objects
        ]
        found += [
            PluginRoute(name, resource, route_namespace(review), name.text, headers)
            for name, headers in names
            if name.text
        ]
    return found


def selectors(review: Review) -> Iterator[tuple[Field, Resource]]:
    config = review.derive(plugin_config)
    for key, resource in ROUTE_KINDS.items() if config else ():
        if (selector := setting(config, f"{key}Selector")).given:
            yield selector, resource


def selected_routes(review: Review) -> list[PluginRoute]:
    """The selected routes of the kinds that we watch."""
    namespace = route_namespace(review)
    return [
        PluginRoute(selector, resource, namespace, name_of(route), takes_headers=False)
        for selector, resource in selectors(review)
        if not resource.live
        for route in review.cluster.scan(resource, namespace)
        if selects(selector.mapping, labels_of(route))
    ]
