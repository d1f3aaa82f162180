"""Keeping a primary's HTTPRoute in step with its shadows."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Json,
    Problem,
    Review,
    Trigger,
    annotated,
    annotations_of,
    any_of,
    controller_of,
    dig,
    integer,
    is_terminating,
    kind_of,
    list_at,
    mapping,
    mappings,
    name_of,
    quoted,
    rule,
    text,
    value_at,
)
from servegate.platform.ingress.gateway import GATEWAY_NEEDS, MirrorSupport, mirror_support
from servegate.platform.ingress.kinds import HTTP_ROUTE
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import STANDARD, mode_of, recorded_mode, workload_name
from servegate.systems.kserve.pods import install_of
from servegate.systems.kserve.shadows import (
    MIRRORED,
    MOST_FILTERS,
    SHADOWS,
    entry_of,
    percent_of,
    shadows_of,
)

_HTTP_PORT = 80


class _Target(NamedTuple):
    name: str
    percent: int
    # None in files, which seldom hold the Services that KServe makes.
    service: Json | None


def _remove_dead(review: Review) -> Iterator[Problem]:
    """A policy may stop new mirrors, but one left to a deleted shadow would harm the primary."""
    if _is_well_typed(review.object) and (ours := _ours(review)):
        _write(review, [target for target in _targets(review) if target.name in ours])
        yield Problem(review.spec["rules"], "updated the mirrors that servegate had added earlier")


@rule(
    "kserve-route-mirrors",
    since="0.1",
    on=HTTP_ROUTE,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    reads=(INSTALL, SHADOWS, SERVICE, *GATEWAY_NEEDS),
    when_off=_remove_dead,
    fix="None needed.",
)
def route_mirrors(review: Review) -> Iterator[Problem]:
    """Copies an InferenceService's requests to its shadows.

    Each InferenceService annotated `servegate.io/shadow-of` gets a RequestMirror filter on the
    predict rules of its primary's HTTPRoute, as far as the GatewayClass allows. The filters are
    appended, which KServe tolerates. A mirror is there only while the shadow's Service is: KServe
    marks a primary not ready if its route names a Service that is missing. Mirrors that someone
    else added are left alone. With the rule off no mirror is added, but ours are still removed.
    """
    if _is_well_typed(review.object) and (_is_primary_route(review) or _ours(review)):
        mirrored = _write(review, _targets(review))
        done = f"mirrors to {quoted(mirrored)}" if mirrored else "removed the mirrors to shadows"
        yield Problem(review.spec["rules"], done)


_OWNERS = list_at("object.metadata.ownerReferences")
_OWNERS_NAME = f"{_OWNERS}.exists(o, {value_at('o.name')} == {value_at('object.metadata.name')})"
MIRRORING = Trigger(route_mirrors, any_of(_OWNERS_NAME, annotated(MIRRORED)))


def _is_primary_route(review: Review) -> bool:
    """Whether this is the route of the service as a whole, which has its name, and not of a
    component.
    """
    owner = controller_of(review.object)
    return kind_of(owner) == INFERENCE_SERVICE.kind and text(owner, "name") == review.name


def _is_well_typed(route: Json) -> bool:
    return isinstance(dig(route, "metadata", "annotations"), dict | None) and all(
        entry.get("filters") in (None, mappings(entry, "filters"))
        for entry in mappings(route, "spec", "rules")
    )


def _ours(review: Review) -> set[str]:
    """The mirrors that we added, also by the stored route, in case an edit dropped only the
    annotation.
    """
    records = (text(annotations_of(route), MIRRORED) for route in (review.object, review.old))
    return {name for record in records for name in record.split(",") if name}


def _predict_rules(review: Review) -> list[Json]:
    return [
        entry
        for entry in mappings(review.object, "spec", "rules")
        if text(_backend(entry), "name").endswith(("-predictor", "-transformer"))
    ]


def _backend(route_rule: Json) -> Json:
    return next(iter(mappings(route_rule, "backendRefs")), {})


def _service(review: Review, name: str) -> Json | None:
    return review.cluster.get(SERVICE, review.namespace, name)


def _support(review: Review) -> MirrorSupport:
    parents = mappings(review.object, "spec", "parentRefs")
    return mirror_support(parents, review.namespace, review.cluster, review.settings)


def _targets(review: Review) -> list[_Target]:
    # A route that has lost its owner is no longer kept in step, so it keeps none of our mirrors.
    shadows = shadows_of(review.name, review) if _is_primary_route(review) else []
    if not shadows:
        return []
    backends = (text(_backend(entry), "name") for entry in _predict_rules(review))
    services_known = any(_service(review, name) for name in backends)
    targets = []
    for shadow in shadows:
        percent = percent_of(shadow) or 0
        name = workload_name(name_of(shadow), entry_of(shadow))
        found = recorded_mode(shadow) or mode_of(shadow, review.derive(install_of))
        service = _service(review, name)
        # In Knative mode the Service leads back to the gateway, and so to the primary.
        loops = text(service, "spec", "type") == "ExternalName"
        if loops or (found.certain and found.name != STANDARD):
            continue
        if percent != 100 and review.derive(_support).percent is False:
            continue
        if not services_known or (service and not is_terminating(service)):
            targets.append(_Target(name, percent, service))
    return targets


def _write(review: Review, targets: list[_Target]) -> list[str]:
    """Replace our mirrors, and return the Services that now have one."""
    ours, mirrored = _ours(review), set()
    for entry in mappings(review.object, "spec", "rules"):
        filters = mappings(entry, "filters")
        if len(kept := [entry for entry in filters if _mirrored_to(entry) not in ours]) < len(
            filters
        ):
            entry["filters"] = kept
            if not kept:
                del entry["filters"]
    for route_rule in _predict_rules(review) if targets else ():
        filters = mappings(route_rule, "filters")
        foreign = [name for entry in filters if (name := _mirrored_to(entry))]
        # A filter that the gateway does not support can take the route down, so unknown is none.
        limit = review.derive(_support).at_least
        room = min(MOST_FILTERS - len(filters), limit - len(foreign))
        grpc = _carries_grpc(review, route_rule)
        ports = [(target, _port(target, grpc)) for target in targets if target.name not in foreign]
        for target, port in [(target, port) for target, port in ports if port][: max(room, 0)]:
            route_rule["filters"] = [*mappings(route_rule, "filters"), _mirror(target, port)]
            mirrored.add(target.name)
    annotations = annotations_of(review.object)
    if mirrored:
        record = {MIRRORED: ",".join(sorted(mirrored))}
        review.object["metadata"]["annotations"] = annotations | record
    else:
        annotations.pop(MIRRORED, None)
    return sorted(mirrored)


def _mirrored_to(route_filter: Json) -> str:
    """Our mirrors never name a namespace, so a Service of the same name elsewhere is not taken for
    ours.
    """
    backend = mapping(route_filter, "requestMirror", "backendRef")
    return "/".join(filter(None, [text(backend, "namespace"), text(backend, "name")]))


def _mirror(target: _Target, port: int) -> Json:
    # The CRD's defaults are written out, so that the stored filter equals ours.
    backend = {"group": "", "kind": "Service", "name": target.name, "port": port}
    share = {} if target.percent == 100 else {"percent": target.percent}
    return {"type": "RequestMirror", "requestMirror": {"backendRef": backend, **share}}


def _is_grpc(port: Json) -> bool:
    """As KServe's detectServiceProtocolPorts."""
    name = text(port, "name").lower()
    # A port without a name of its own is named after the Service, which says nothing of it.
    named = not name.endswith(("-predictor", "-transformer")) and ("grpc" in name or "h2c" in name)
    return named or port.get("appProtocol") == "kubernetes.io/h2c"


def _carries_grpc(review: Review, route_rule: Json) -> bool:
    backend = _backend(route_rule)
    ports = mappings(_service(review, text(backend, "name")), "spec", "ports")
    paths = (text(match, "path", "value") for match in mappings(route_rule, "matches"))
    return any("GRPCInferenceService" in path for path in paths) or any(
        _is_grpc(port) for port in ports if port.get("port") == backend.get("port")
    )


def _port(target: _Target, grpc: bool) -> int:
    """The shadow's port for the protocol, or 0 if it has none."""
    if target.service is None:
        return 0 if grpc else _HTTP_PORT
    ports = mappings(target.service, "spec", "ports")
    return next((integer(port, "port") or 0 for port in ports if _is_grpc(port) == grpc), 0)
