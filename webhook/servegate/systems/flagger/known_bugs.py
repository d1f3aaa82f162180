"""What the conditions in `known_bugs.toml` may name."""

from itertools import islice

from servegate.engine.authoring import (
    AUTOSCALER,
    DEPLOYMENT,
    SCALED_OBJECT,
    SERVICE,
    Field,
    Review,
    follow,
    is_subdomain,
)
from servegate.engine.kinds import ANY_CONFIG_MAP
from servegate.objects.raw import annotations_of
from servegate.platform.checks.pods.references import MOST_FOLLOWED
from servegate.platform.ingress.kinds import HTTP_ROUTE, INGRESS, VIRTUAL_SERVICE
from servegate.platform.ingress.router_kinds import APISIX_ROUTE
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.flagger.denials import UPSTREAM
from servegate.systems.flagger.features import FLAGGER
from servegate.systems.flagger.kinds import ALERT_PROVIDER, CANARY, METRIC_TEMPLATE
from servegate.systems.flagger.model import canary_of
from servegate.systems.flagger.target import (
    TARGET_NEEDS,
    config_references,
    discovered_ports,
    made_by_flagger,
    target_of,
)

# The route of each provider, and the parts of its metadata that Flagger wants to itself.
_COMPARED_METADATA = {
    "istio": (VIRTUAL_SERVICE, ("labels", "annotations")),
    "gatewayapi": (HTTP_ROUTE, ("labels",)),
}
_KEPT_ON_ROUTES = (
    "flagger.kubernetes.io/original-configuration",
    "helm.toolkit.fluxcd.io/driftDetection",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/reconcile",
)


def _provider(review: Review) -> list[str]:
    canary = review.derive(canary_of)
    return [canary.provider] if canary.provider_is_known else []


def _default_provider(review: Review) -> list[str]:
    return [instance.provider for instance in review.derive(canary_of).instances]


def _strategy(review: Review) -> list[str]:
    return [review.derive(canary_of).strategy.name.lower()]


def _service_name(review: Review) -> list[str]:
    return [review.derive(canary_of).apex.text]


def _primary_name(review: Review) -> list[str]:
    return [f"{review.spec.at('targetRef.name').text}-primary"]


def _primary_scaler_name(review: Review) -> list[str]:
    return [f"{review.spec.at('autoscalerRef.name').text}-primary"]


def _target(review: Review) -> list[Field]:
    return [target.root] if (target := review.derive(target_of)) else []


def _discovered_ports(review: Review) -> list[str]:
    target = review.derive(target_of)
    return list(discovered_ports(review.derive(canary_of), target)) if target else []


def _selector_label(review: Review) -> list[str]:
    target = review.derive(target_of)
    return [target.label] if target and target.label else []


def _selector_value(review: Review) -> list[str]:
    target = review.derive(target_of)
    return [target.value] if target and target.value else []


def _tracked_config_maps(review: Review) -> list[Field]:
    """The target's ConfigMaps that Flagger copies for the primary.

    Each costs the webhook a call to the API server, which a review makes once. So these are only
    the ones that `flagger-target-config` reads anyway.
    """
    target, instances = review.derive(target_of), review.derive(canary_of).instances
    if target is None or not all(instance.tracks_config for instance in instances):
        return []
    required = dict.fromkeys(
        (config.resource, config.name)
        for config in config_references(target.template["spec"])
        if not config.optional and is_subdomain(config.name)
    )
    found = (
        follow(review, target.field, resource, name=name).object
        for resource, name in islice(required, MOST_FOLLOWED)
        if resource is ANY_CONFIG_MAP
    )
    return [
        Field(config_map)
        for config_map in filter(None, found)
        if not str(annotations_of(config_map).get("flagger.app/config-tracking")).startswith(
            "disable"
        )
    ]


def _tracked_names(review: Review) -> list[str]:
    """The names of the tracked ConfigMaps, and of the target's Secrets, which are not read."""
    target, instances = review.derive(target_of), review.derive(canary_of).instances
    if target is None or not all(instance.tracks_config for instance in instances):
        return []
    configs = config_references(target.template["spec"])
    return [
        *(config.name for config in configs if config.resource is not ANY_CONFIG_MAP),
        *(config_map.at("metadata.name").text for config_map in _tracked_config_maps(review)),
    ]


def _unapplied_apex_keys(review: Review) -> list[str]:
    """The labels and annotations of `service.apex` that the route lacks, or has otherwise."""
    canary = review.derive(canary_of)
    if canary.family not in _COMPARED_METADATA:
        return []
    resource, _ = _COMPARED_METADATA[canary.family]
    if (route := follow(review, canary.apex, resource, optional=True).object) is None:
        return []
    return [
        key
        for part in ("labels", "annotations")
        for key, value in canary.service["apex"][part].mapping.items()
        if Field(route)["metadata"][part][key].value != value
    ]


def _foreign_route_keys(review: Review) -> list[str]:
    """The labels and annotations of Flagger's route that Flagger has not put there."""
    canary = review.derive(canary_of)
    if canary.family not in _COMPARED_METADATA:
        return []
    resource, parts = _COMPARED_METADATA[canary.family]
    route = follow(review, canary.apex, resource, optional=True).object
    if route is None or not made_by_flagger(route) or not (target := review.derive(target_of)):
        return []
    # The route shares `service.apex` with the Service, to which Flagger adds the selector's label.
    return [
        key
        for part in parts
        for key in Field(route)["metadata"][part].mapping
        if key not in (*_KEPT_ON_ROUTES, target.label) and key not in canary.service["apex"][part]
    ]


def _blocks_other_namespaces(review: Review) -> list[bool]:
    return [instance.blocks_other_namespaces for instance in review.derive(canary_of).instances]


def _ingress_class(review: Review) -> list[str]:
    return [instance.ingress_class for instance in review.derive(canary_of).instances]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.flagger",
    FLAGGER,
    UPSTREAM,
    (CANARY, METRIC_TEMPLATE, ALERT_PROVIDER),
    Vocabulary(
        {
            "provider": _provider,
            "defaultProvider": _default_provider,
            "strategy": _strategy,
            "serviceName": _service_name,
            "primaryName": _primary_name,
            "primaryScalerName": _primary_scaler_name,
            "target": _target,
            "discoveredPorts": _discovered_ports,
            "selectorLabel": _selector_label,
            "selectorValue": _selector_value,
            "trackedConfigMaps": _tracked_config_maps,
            "trackedNames": _tracked_names,
            "unappliedApexKeys": _unapplied_apex_keys,
            "foreignRouteKeys": _foreign_route_keys,
            "blocksOtherNamespaces": _blocks_other_namespaces,
            "ingressClass": _ingress_class,
        },
        (
            *(APISIX_ROUTE, AUTOSCALER, DEPLOYMENT, HTTP_ROUTE, INGRESS, METRIC_TEMPLATE),
            *(SCALED_OBJECT, SERVICE, VIRTUAL_SERVICE),
        ),
    ),
    (*TARGET_NEEDS, ANY_CONFIG_MAP),
)
