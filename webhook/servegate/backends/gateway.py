"""How many mirrors a Gateway API route can have, by what its GatewayClasses declare."""

from collections.abc import Iterator
from dataclasses import dataclass

from servegate.backends.detected import Detected, of_backend
from servegate.backends.table import MANY, Backend
from servegate.engine.cluster import Cluster, Unreadable
from servegate.engine.objects import Json, name_of, namespace_of, sequence, text
from servegate.engine.resources import GATEWAY, GATEWAY_CLASS
from servegate.engine.settings import Settings

GATEWAY_NEEDS = (GATEWAY, GATEWAY_CLASS)

_ONE = "HTTPRouteRequestMirror"
_SEVERAL = "HTTPRouteRequestMultipleMirrors"
_PERCENT = "HTTPRouteRequestPercentageMirror"
_DECLARED_LIMITS = {"none": 0, "one": 1, "many": MANY}


@dataclass(frozen=True, slots=True)
class MirrorSupport:
    backend: Backend
    # Whether a mirror can take a share of the requests. None where we cannot tell.
    percent: bool | None = None


def mirror_support(
    parent_refs: list[Json], namespace: str, cluster: Cluster, settings: Settings
) -> MirrorSupport:
    """What holds for a route with these parents: every one of them must support a feature."""
    declared = settings.declared("gateway-api")
    if declared and declared.version in _DECLARED_LIMITS:
        limit = _DECLARED_LIMITS[declared.version]
        reason = f"its mirror limit is declared as {declared.version!r}"
        return MirrorSupport(_backend(limit, reason, f"declared {declared.source}"))
    parents = [_of_parent(parent, namespace, cluster) for parent in parent_refs]
    if not parents:
        return _unknown("the route names no parent Gateway")
    percents = [parent.percent for parent in parents]
    percent = False if False in percents else None if None in percents else True
    return MirrorSupport(min((parent.backend for parent in parents), key=_tightness), percent)


def _tightness(backend: Backend) -> int:
    """A known limit first, then an unknown one, then none."""
    return MANY - 1 if backend.shadows is None else backend.shadows


def _of_parent(parent: Json, namespace: str, cluster: Cluster) -> MirrorSupport:
    kind, name = text(parent, "kind") or "Gateway", text(parent, "name")
    if kind != "Gateway":
        return _unknown(f"the parent {name!r} is a {kind}, which names no GatewayClass")
    namespace = text(parent, "namespace") or namespace
    place = f"Gateway {namespace}/{name}"
    try:
        gateway = cluster.get(GATEWAY, namespace, name)
        class_name = text(gateway, "spec", "gatewayClassName")
        gateway_class = cluster.get(GATEWAY_CLASS, "", class_name)
    except Unreadable as error:
        return _unknown(str(error))
    if gateway is None:
        return _unknown(f"{place} was not found")
    evidence = f"GatewayClass {class_name!r} of {place}"
    if gateway_class is None:
        return _unknown(f"{evidence} was not found")
    # Strings up to Gateway API 1.1, objects since.
    features = {
        text(feature) or text(feature, "name")
        for feature in sequence(gateway_class, "status", "supportedFeatures")
    }
    if not features:
        return _unknown(f"{evidence} lists no supportedFeatures")
    if _SEVERAL in features:
        backend = _backend(MANY, f"its supportedFeatures list {_SEVERAL}", evidence)
    elif _ONE in features:
        backend = _backend(1, f"its supportedFeatures lack {_SEVERAL}", evidence)
    else:
        backend = _backend(0, f"its supportedFeatures lack {_ONE}", evidence)
    return MirrorSupport(backend, _PERCENT in features)


def _backend(shadows: int | None, reason: str, evidence: str) -> Backend:
    return Backend("gateway-api", "", shadows, reason, evidence)


def _unknown(evidence: str) -> MirrorSupport:
    return MirrorSupport(_backend(None, "its support for mirrors is unknown", evidence))


def detect_gateways(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    """One for each GatewayClass in use."""
    first: dict[str, tuple[str, str]] = {}
    for gateway in cluster.scan(GATEWAY):
        place = (namespace_of(gateway), name_of(gateway))
        first.setdefault(text(gateway, "spec", "gatewayClassName"), place)
    for _, (namespace, name) in sorted(first.items()):
        yield of_backend(mirror_support([{"name": name}], namespace, cluster, Settings()).backend)
