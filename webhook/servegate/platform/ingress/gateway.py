"""How many mirrors a Gateway API route can have, by its parents' GatewayClasses."""

from collections.abc import Iterator
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from servegate.engine.cluster import Cluster, Unreadable
from servegate.engine.settings import Settings
from servegate.objects.raw import Json, labels_of, name_of, namespace_of, text
from servegate.objects.versions import Basis, Project, VersionRange
from servegate.platform.ingress.gateway_features import (
    ENVOY_GATEWAY,
    IMPLEMENTATIONS,
    Implementation,
    listed_features,
)
from servegate.platform.ingress.istio import ISTIODS, release_of_istiod
from servegate.platform.ingress.istio_features import ISTIO
from servegate.platform.ingress.kinds import GATEWAY, GATEWAY_CLASS
from servegate.platform.ingress.table import MANY, Backend, of_backend
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    finder,
    kind_written,
)
from servegate.platform.kubernetes.deployments import container_named, release_of
from servegate.platform.system import Detected

_ENVOY_GATEWAY = ControllerSpec(
    lambda deployment: labels_of(deployment).get("control-plane") == ENVOY_GATEWAY.name,
    writes=kind_written(GATEWAY),
    usual_namespaces=("envoy-gateway-system",),
)
_ENVOY_GATEWAYS = finder(_ENVOY_GATEWAY, list)
GATEWAY_NEEDS = (GATEWAY, GATEWAY_CLASS, ISTIODS, _ENVOY_GATEWAYS)

_ONE = "HTTPRouteRequestMirror"
_SEVERAL = "HTTPRouteRequestMultipleMirrors"
_PERCENT = "HTTPRouteRequestPercentageMirror"
_DECLARED_LIMITS = {"none": 0, "one": 1, "many": MANY}


class MirrorSupport(Struct, frozen=True):
    # The backend's `shadows` is a number only where a denial may rest on it.
    backend: Backend
    # How many mirrors are safe to write.
    at_least: int = 0
    # Whether a mirror can take a share of the requests. None where we cannot tell.
    percent: bool | None = None
    # Why a mirror cannot, or may not, take a share.
    about_percent: str = ""
    # The answer comes from the class's own supportedFeatures, and not from our table.
    published: bool = False
    # The fewest mirrors that our table gives a parent. None if it has no such limit for any.
    by_table: int | None = None


def mirror_support(
    parent_refs: list[Json], namespace: str, cluster: Cluster, settings: Settings
) -> MirrorSupport:
    """What holds for a route with these parents: every one of them must support a feature."""
    declared = settings.declared("gateway-api")
    if declared and declared.version in _DECLARED_LIMITS:
        limit = _DECLARED_LIMITS[declared.version]
        reason = f"its mirror limit is declared as {declared.version!r}"
        return MirrorSupport(_backend(limit, reason, f"declared {declared.source}"), limit)
    parents = [_of_parent(parent, namespace, cluster, settings) for parent in parent_refs]
    if not parents:
        return _unknown("the route names no parent Gateway")
    return replace(
        min(parents, key=lambda support: (False, None, True).index(support.percent)),
        backend=min(parents, key=_tightness).backend,
        at_least=min(support.at_least for support in parents),
        by_table=min(
            (found.by_table for found in parents if found.by_table is not None), default=None
        ),
    )


def _tightness(support: MirrorSupport) -> tuple[int, int]:
    """Sort a known limit first, then one from our table, then an unknown one, then none."""
    limit = support.backend.shadows
    return (
        MANY - 1 if limit is None else limit,
        MANY if support.by_table is None else support.by_table,
    )


def _of_parent(parent: Json, namespace: str, cluster: Cluster, settings: Settings) -> MirrorSupport:
    kind, name = text(parent, "kind") or "Gateway", text(parent, "name")
    if kind != "Gateway":
        return _unknown(f"the parent {name!r} is a {kind}, which names no GatewayClass")
    home = text(parent, "namespace") or namespace
    place = f"Gateway {home}/{name}"
    try:
        gateway = cluster.get(GATEWAY, home, name)
        class_name = text(gateway, "spec", "gatewayClassName")
        gateway_class = cluster.get(GATEWAY_CLASS, "", class_name)
    except Unreadable as error:
        return _unknown(str(error))
    if gateway is None:
        return _unknown(f"{place} was not found")
    evidence = f"GatewayClass {class_name!r} of {place}"
    if gateway_class is None:
        return _unknown(f"{evidence} was not found")
    features = listed_features(gateway_class)
    controller = text(gateway_class, "spec", "controllerName")
    if not features and controller in IMPLEMENTATIONS:
        return _by_controller(IMPLEMENTATIONS[controller], evidence, home, cluster, settings)
    if not features:
        return _unknown(f"{evidence} lists no supportedFeatures")
    if _SEVERAL in features:
        backend = _backend(MANY, f"its supportedFeatures list {_SEVERAL}", evidence)
    elif _ONE in features:
        backend = _backend(1, f"its supportedFeatures lack {_SEVERAL}", evidence)
    else:
        backend = _backend(0, f"its supportedFeatures lack {_ONE}", evidence)
    lacking = "" if _PERCENT in features else f"its supportedFeatures lack {_PERCENT}"
    return MirrorSupport(backend, backend.shadows or 0, not lacking, lacking, published=True)


def _by_controller(
    row: Implementation, evidence: str, home: str, cluster: Cluster, settings: Settings
) -> MirrorSupport:
    """A row's "cannot" may be out of date, so it limits our patches and denies nothing."""
    title, mirrors, percent, caveat = row.title, row.mirrors, row.percent, ""
    why = "its release is unknown, and older ones ignore a share"
    if row.project:
        release = _release(row.project, home, cluster, settings)
        title, caveat = release.title, release.caveat
        # A release that serves one mirror ignores the rest, so several do no harm on an unknown
        # release.
        mirrors = 1 if release.lacks(row.several) else mirrors
        percent = True if release.has(row.share) else False if release.lacks(row.share) else None
        why = f"{row.title} reads a share only from {row.share.first}"
    elif percent is False:
        why = f"{title} is not known to read a share"
    evidence = f"{evidence} is {title} by its controllerName"
    if mirrors == MANY:
        backend = _backend(MANY, f"{title} serves several mirrors", evidence)
    else:
        known = "only one mirror" if mirrors else "no mirror"
        backend = _unknown(f"{evidence}, which is known to serve {known}").backend
    backend, limit = replace(backend, caveat=caveat), None if mirrors == MANY else mirrors
    return MirrorSupport(backend, mirrors, percent, "" if percent else why, by_table=limit)


def _release(project: Project, home: str, cluster: Cluster, settings: Settings) -> VersionRange:
    """Any of its controllers may be the one that programs a gateway in the namespace `home`."""
    if (declared := settings.declared(project.name)) and declared.version:
        return project.declared(declared.version, declared.source)
    try:
        if project is ISTIO:
            found = list(map(release_of_istiod, cluster.view(ISTIODS).at(home)))
        else:
            found = [
                release_of(project, entry, container_named(entry, project.name))
                for entry in cluster.view(_ENVOY_GATEWAYS).at(home)
            ]
    except Unreadable:
        found = []
    return reduce(VersionRange.__or__, found) if found else project.unknown()


def _backend(shadows: int | None, reason: str, evidence: str) -> Backend:
    basis = Basis.ASSUMED if shadows is None else Basis.OBSERVED
    return Backend("gateway-api", "", shadows, reason, evidence, basis)


def _unknown(evidence: str) -> MirrorSupport:
    return MirrorSupport(_backend(None, "its support for mirrors is unknown", evidence))


def detect_gateways(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    """What is detected of each GatewayClass in use."""
    first: dict[str, tuple[str, str]] = {}
    for gateway in cluster.scan(GATEWAY):
        place = (namespace_of(gateway), name_of(gateway))
        first.setdefault(text(gateway, "spec", "gatewayClassName"), place)
    for _, (namespace, name) in sorted(first.items()):
        yield of_backend(mirror_support([{"name": name}], namespace, cluster, Settings()).backend)
