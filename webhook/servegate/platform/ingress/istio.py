"""Recognising Istio. It serves many shadows only if both its CRD and every istiod do."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from servegate.engine.cluster import Cluster, Unreadable, View
from servegate.engine.settings import Settings
from servegate.objects.raw import Json, dig, labels_of, mappings, text
from servegate.objects.versions import Basis, VersionRange
from servegate.platform.ingress.istio_features import ISTIO, ISTIO_OF_MAISTRA, MIRRORS
from servegate.platform.ingress.kinds import MIRRORS_SCHEMA, VIRTUAL_SERVICE_CRD
from servegate.platform.ingress.table import (
    Backend,
    from_declaration,
    from_istio,
    from_table,
    of_backend,
)
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    Found,
    find,
    finder,
)
from servegate.platform.kubernetes.deployments import (
    VERSION_LABEL,
    container_named,
    describe,
    release_of,
)
from servegate.platform.system import Detected

_ISTIOD = ControllerSpec(
    lambda deployment: labels_of(deployment).get("app") == "istiod",
    writes=("networking.istio.io", "workloadentries"),
    usual_namespaces=("istio-system",),
)


def _detect(cluster: Cluster) -> Found[Backend]:
    try:
        crd = cluster.get(VIRTUAL_SERVICE_CRD, "", VIRTUAL_SERVICE_CRD.only)
        return find(cluster, _ISTIOD, lambda istiods: _backend(istiods, crd))
    except Unreadable as error:
        unknown = from_table("istio", "", str(error))
        return Found((), unknown, {}, lambda _: unknown)


def _backend(istiods: list[Json], crd: Json | None) -> Backend:
    backend = _by_oldest_istiod(istiods)
    if crd is not None and not _keeps_mirrors(crd):
        reason = "the VirtualService CRD has no `mirrors` field"
        return replace(backend, shadows=1, reason=reason, basis=Basis.OBSERVED)
    if crd is None and backend.serves_many:
        reason = "the VirtualService CRD was not found"
        return replace(backend, shadows=None, reason=reason, basis=Basis.ASSUMED)
    return backend


def release_of_istiod(istiod: Json) -> VersionRange:
    if maistra := text(labels_of(istiod), "maistra-version"):
        # Maistra's tag and other labels hold the numbers of the product and of its operator.
        line = ISTIO_OF_MAISTRA.get(".".join(maistra.split(".")[:2]), "")
        return ISTIO.observed(f"{describe(istiod)} of OpenShift Service Mesh {maistra}", line)
    discovery = container_named(istiod, "discovery")
    return release_of(ISTIO, istiod, discovery, VERSION_LABEL, "operator.istio.io/version")


def _by_oldest_istiod(istiods: list[Json]) -> Backend:
    """Any revision may be the one that programs the gateway, so the oldest decides."""
    if not istiods:
        return from_table("istio", "", "no Deployment is labelled app=istiod")
    found = [release_of_istiod(istiod) for istiod in istiods]
    oldest = min(
        found, key=lambda release: (not release.lacks(MIRRORS), release.lowest, release.evidence)
    )
    among = f", the oldest of {len(found)} revisions" if oldest.known and len(found) > 1 else ""
    caveat = max(release.caveat for release in found)
    return replace(from_istio(oldest), evidence=oldest.evidence + among, caveat=caveat)


def _keeps_mirrors(crd: Json) -> bool:
    versions = mappings(crd, "spec", "versions")
    return bool(versions) and all(dig(version, *MIRRORS_SCHEMA) is not None for version in versions)


ISTIODS = finder(_ISTIOD, list)
DETECTED_ISTIO = View(_detect, reads=(ISTIODS, VIRTUAL_SERVICE_CRD))


def istio(namespace: str, cluster: Cluster, settings: Settings) -> Backend:
    """Istio as declared, else as detected. Declared without a version, the version is detected."""
    declared = settings.declared("istio")
    if declared and declared.version:
        return from_declaration(declared)
    return cluster.view(DETECTED_ISTIO).at(namespace)


def istio_of_routes(namespace: str, cluster: Cluster, settings: Settings) -> Backend:
    """Istio as seen by a VirtualService, whose existence proves that the CRD is there even if we
    cannot see it.
    """
    backend = istio(namespace, cluster, settings)
    if not backend.limit_is_known:
        with contextlib.suppress(Unreadable):
            return _by_oldest_istiod(cluster.view(ISTIODS).at(namespace))
    return backend


def prunes_mirrors(cluster: Cluster) -> bool:
    """Whether the API server is seen to drop `mirrors`, which no declaration can change."""
    try:
        crd = cluster.get(VIRTUAL_SERVICE_CRD, "", VIRTUAL_SERVICE_CRD.only)
    except Unreadable:
        return False
    return crd is not None and not _keeps_mirrors(crd)


def detect_istio(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    # A managed control plane has the CRD and no istiod.
    if cluster.view(ISTIODS).shared or any(cluster.scan(VIRTUAL_SERVICE_CRD)):
        yield of_backend(cluster.view(DETECTED_ISTIO).shared)
