"""The objects of Traefik, APISIX, Ambassador, SMI and App Mesh."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Field,
    Problem,
    Review,
    follow,
    quoted,
    rule,
)
from servegate.platform.ingress.router_kinds import (
    APISIX_ROUTE,
    MAPPING,
    MESH_NODE,
    MESH_ROUTER,
    MESH_SERVICE,
    TRAFFIC_SPLIT,
)
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.features import TRAEFIK_FLAGS
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import controller_of, is_owner, rollout_of
from servegate.systems.rollouts.pods import lacks_port
from servegate.systems.rollouts.routers import TRAEFIK_KINDS, traefik_group

_STALLS = "the controller sets no weight"
_DEGRADED = "the Rollout will be Degraded"


def _backends(
    review: Review, field: Field, place: str, backends: list[Field], name: str, port: str
) -> Iterator[Problem]:
    """`name` and `port` are the keys that a backend has them under."""
    rollout = review.derive(rollout_of)
    ports = {backend[name].text: backend[port] for backend in reversed(backends)}
    wanted = [service for service in (rollout.stable, rollout.canary_service) if service]
    if absent := [service for service in wanted if service not in ports]:
        yield Problem(
            field, f"{place} lacks the Service {quoted(absent)}, so {_STALLS}", subject=place
        )
    for service in wanted:
        if service in ports and lacks_port(review, service, ports[service]):
            number = ports[service].integer
            message = f"{place} sends to port {number} of {service!r}, which has no such port"
            yield Problem(field, message, "Use a `port` of the Service.", f"{place} {service}")


@rule(
    "rollout-traefik",
    since="0.2",
    on=ROLLOUT,
    only_with=("traefik",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*TRAEFIK_KINDS.values(), SERVICE, *CONTROLLER_NEEDS),
    fix="List the stable and the canary Service under `spec.weighted.services` of the "
    "TraefikService.",
)
def rollout_traefik(review: Review) -> Iterator[Problem]:
    """The TraefikService is absent, lacks a Service, or is in the wrong API group.

    Up to 1.9 the controller looks in traefik.containo.us unless its flags say otherwise, and
    Traefik 3 has only traefik.io (`rollout/trafficrouting/traefik/traefik.go`).
    """
    field = review.derive(rollout_of).routing.at("traefik.weightedTraefikServiceName")
    if not field.text:
        return
    references = [follow(review, field, resource) for resource in TRAEFIK_KINDS.values()]
    present, wanted = (
        [reference for reference in references if reference.object],
        traefik_group(review),
    )
    found = next(
        (reference for reference in present if wanted in ("", reference.resource.kind.group)), None
    )
    if found:
        services = Field(found.object).select("spec.weighted.services[]")
        yield from _backends(review, field, found.title, services, "name", "port")
    elif present and wanted:
        group, controller = present[0].resource.kind.group, review.derive(controller_of)
        flags = f"--traefik-api-group={group} and --traefik-api-version={group}/v1alpha1"
        upgrade = (
            "Upgrade to 1.7 or later, and start"
            if controller.release.lacks(TRAEFIK_FLAGS)
            else "Start"
        )
        message = (
            f"{present[0].title} is in {group}, but {controller.title} looks in "
            f"{wanted}, so it sets no weight"
        )
        yield Problem(field, message, f"{upgrade} the controller with {flags}.", "group")
    else:
        yield from references[0].missing(_STALLS)


@rule(
    "rollout-apisix",
    since="0.2",
    on=ROLLOUT,
    only_with=("apisix",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(APISIX_ROUTE, SERVICE),
    fix="Name the ApisixRoute's rules under `route.rules`, and give each both Services as "
    "backends.",
)
def rollout_apisix(review: Review) -> Iterator[Problem]:
    """The ApisixRoute or one of its rules is absent, or a rule lacks a backend.

    Without `rules`, the controller looks for a rule that has the route's own name
    (`rollout/trafficrouting/apisix/apisix.go`).
    """
    config = review.derive(rollout_of).routing["apisix"]
    if not config.given:
        return
    route = config["route"]
    if not route["name"].text:
        yield Problem(route, f"names no ApisixRoute, so {_STALLS}", "Set its `name`.")
    found = follow(review, route["name"], APISIX_ROUTE)
    yield from found.missing(_STALLS)
    rules = {field["name"].text: field for field in Field(found.object).select("spec.http[]")}
    for name in (list(route["rules"]) or [route["name"]]) if found.object else ():
        if name.text in rules:
            place = f"the rule {name.text!r} of {found.title}"
            backends = rules[name.text]["backends"].objects
            yield from _backends(review, name, place, backends, "serviceName", "servicePort")
        else:
            yield Problem(
                name, f"{found.title} has no rule {name.text!r}, so {_STALLS}", subject=name.text
            )


@rule(
    "rollout-ambassador",
    since="0.2",
    on=ROLLOUT,
    only_with=("ambassador",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(MAPPING,),
    fix="Name a Mapping that leads to the stable Service and has no `weight`.",
)
def rollout_ambassador(review: Review) -> Iterator[Problem]:
    """A Mapping is absent, has a weight, or does not lead to the stable Service.

    The controller copies the Mapping and replaces the stable Service's name in its `service`
    (`rollout/trafficrouting/ambassador/ambassador.go`).
    """
    rollout = review.derive(rollout_of)
    for field in rollout.routing.at("ambassador.mappings"):
        found = follow(review, field, MAPPING)
        yield from found.missing(_DEGRADED)
        spec = Field(found.object)["spec"]
        if spec["weight"].integer:
            yield Problem(
                field, f"{found.title} has a `weight`, so {_DEGRADED}", subject=field.text
            )
        elif found.object and rollout.stable not in spec["service"].text:
            message = (
                f"{found.title} leads to {spec['service'].text!r}, not to {rollout.stable!r}, so "
                "its copy does not reach the canary"
            )
            yield Problem(field, message, subject=field.text)


@rule(
    "rollout-smi",
    since="0.2",
    on=ROLLOUT,
    only_with=("smi",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(TRAFFIC_SPLIT, SERVICE),
    fix="Delete the TrafficSplit and let the controller create it, or set another "
    "`trafficSplitName`.",
)
def rollout_smi(review: Review) -> Iterator[Problem]:
    """The TrafficSplit exists and is not the Rollout's, or its root Service is absent.

    The controller creates the TrafficSplit, and refuses to change one that it does not own
    (`rollout/trafficrouting/smi/smi.go`).
    """
    config = review.derive(rollout_of).routing["smi"]
    if not config.given:
        return
    field = config["trafficSplitName"]
    found = follow(review, field, TRAFFIC_SPLIT, name=field.text or review.name)
    if found.object and not is_owner(review, found.object):
        yield Problem(
            config, f"{found.title} exists and is not owned by this Rollout, so {_STALLS}"
        )
    yield from follow(review, config["rootService"], SERVICE).missing("no request is split")


@rule(
    "rollout-app-mesh",
    since="0.2",
    on=ROLLOUT,
    only_with=("appMesh",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(MESH_SERVICE, MESH_ROUTER, MESH_NODE),
    fix="Give the VirtualService a VirtualRouter whose routes each have the stable and the canary"
    " VirtualNode as their targets.",
)
def rollout_app_mesh(review: Review) -> Iterator[Problem]:
    """An App Mesh object is absent, or the VirtualRouter's routes do not fit.

    Every route of the router needs exactly two weighted targets, even one that the Rollout does not
    list (`ValidateAppMeshVirtualRouter` in
    `pkg/apis/rollouts/validation/validation_references.go`).
    """
    config = review.derive(rollout_of).routing["appMesh"]
    if not config:
        return
    for node in config.select("virtualNodeGroup.*.name"):
        yield from follow(review, node, MESH_NODE).missing(_STALLS)
    field = config.at("virtualService.name")
    service = follow(review, field, MESH_SERVICE)
    yield from service.missing(_DEGRADED)
    reference = Field(service.object).at("spec.provider.virtualRouter.virtualRouterRef")
    if not reference["name"].text:
        if service.object:
            yield Problem(
                field, f"{service.title} has no VirtualRouter, so {_STALLS}", subject="provider"
            )
        return
    router = follow(
        review,
        field,
        MESH_ROUTER,
        name=reference["name"].text,
        namespace=reference["namespace"].text,
    )
    yield from router.missing(_DEGRADED)
    if router.object is None:
        return
    routes = {route["name"].text: route for route in Field(router.object).select("spec.routes[]")}
    odd = [
        name
        for name, route in routes.items()
        if len(route.select("*.action.weightedTargets[]")) != 2
    ]
    if odd or not routes:
        fault = f"lacks exactly two targets in the route {quoted(odd)}" if odd else "has no routes"
        yield Problem(field, f"{router.title} {fault}, so {_DEGRADED}", subject="routes")
    for name in config.at("virtualService.routes") if routes else ():
        if name.text not in routes:
            yield Problem(
                name, f"{router.title} has no route {name.text!r} to weight", subject=name.text
            )
