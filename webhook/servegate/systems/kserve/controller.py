"""The KServe install: its namespace, release and settings, and which Pods its mutator sees."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import orjson
from msgspec import Struct

from servegate.engine.cluster import Cluster, Resource, Unreadable, View
from servegate.engine.kinds import NAMESPACE
from servegate.engine.rule import Review
from servegate.engine.settings import Settings
from servegate.objects.raw import (
    Json,
    dig,
    labels_of,
    mapping,
    mappings,
    name_of,
    namespace_of,
    text,
)
from servegate.objects.selectors import selects
from servegate.objects.versions import VersionRange
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    Found,
    find,
    finder,
    kind_written,
)
from servegate.platform.kubernetes.deployments import container_named, release_of
from servegate.platform.system import Detected
from servegate.systems.kserve.config import PINNED, PINNED_RELEASE, lower_keys, read_section
from servegate.systems.kserve.features import KSERVE
from servegate.systems.kserve.kinds import CONFIG_MAP, INFERENCE_SERVICE, WEBHOOKS

SKIP_LABEL = "control-plane"
_MANAGER = "kserve-controller-manager"
_USUAL_NAMESPACES = ("kserve", "kubeflow")
_RELEASED_SELECTOR = {"matchExpressions": [{"key": SKIP_LABEL, "operator": "DoesNotExist"}]}
# This image is released with the controller. The tag of any other initializer says nothing of
# KServe.
_STOCK_INITIALIZER = re.compile(r"(?:^|/)kserve/storage-initializer:([^@/]+)")
# OpenShift AI and Open Data Hub, which ship opendatahub-io/kserve.
_FORK_NAMESPACES = ("opendatahub", "redhat-ods-applications")
_FORK_IMAGE = re.compile(r"(?:^|/)(?:opendatahub/|rhoai/|modh/|odh-kserve-)")


def manager_spec(name: str, kind: Resource) -> ControllerSpec:
    return ControllerSpec(
        lambda deployment: name in (name_of(deployment), labels_of(deployment).get(SKIP_LABEL)),
        kind_written(kind),
        (*_USUAL_NAMESPACES, *_FORK_NAMESPACES),
    )


_MANAGERS = manager_spec(_MANAGER, INFERENCE_SERVICE)
MANAGERS: View[Found[list[Json]]] = finder(_MANAGERS, list, optional=True)


@dataclass(frozen=True, slots=True)
class Install:
    namespace: str
    # The ConfigMap's JSON sections, with keys in lower case: Go reads them in any case.
    sections: dict[str, Json]
    release: VersionRange
    # Why the pinned defaults apply. Empty when the ConfigMap was read.
    why_pinned: str = ""
    # Why KServe refuses a section, by section. Completes "the key ...".
    faults: dict[str, str] = field(default_factory=dict)
    # The refused sections that hold no values at all.
    broken: tuple[str, ...] = ()
    # The install is OpenShift AI's KServe.
    fork: bool = False
    # The sections that the ConfigMap has.
    written: tuple[str, ...] = ()
    # Where no install is seen for the whole cluster, what other namespaces have for themselves.
    local: "dict[str, Install]" = field(default_factory=dict)

    def at(self, namespace: str) -> "Install":
        return self.local.get(namespace, self)

    @property
    def source(self) -> str:
        """Where the settings come from, for a message."""
        if self.why_pinned:
            return f"the defaults of KServe {PINNED_RELEASE}"
        return f"ConfigMap {self.namespace}/{CONFIG_MAP.only}"

    def assumes(self, section: str) -> bool:
        """Whether the section's values are a guess, on which no denial may rest."""
        return bool(self.why_pinned) or section in self.faults

    def under(self, settings: Settings) -> "Install":
        """This install with the declared release, if one is declared."""
        release = settings.release(self.release)
        return self if release is self.release else replace(self, release=release)

    def value(self, section: str, *path: str) -> Any:
        return dig(self.sections, section, *map(str.lower, path))

    def text(self, section: str, *path: str) -> str:
        return text(self.value(section, *path))

    def is_on(self, section: str, key: str) -> bool:
        return self.value(section, key) is True


def _pod_mutator(cluster: Cluster) -> Json | None:
    for webhook in mappings(cluster.get(WEBHOOKS, "", WEBHOOKS.only), "webhooks"):
        if text(webhook, "name").endswith("pod-mutator"):
            return webhook
    return None


def _release(managers: list[Json], initializer: str) -> VersionRange:
    """The controller's release, else that of the stock initializer."""
    seen = [
        release_of(KSERVE, manager, container_named(manager, "manager")) for manager in managers
    ]
    release = (
        reduce(VersionRange.__or__, seen) if seen else KSERVE.unknown("no controller was found")
    )
    if not release.known and (stock := _STOCK_INITIALIZER.search(initializer)):
        return KSERVE.observed("the tag of its storage initializer", stock[1])
    return release


def _discover(cluster: Cluster) -> Install:
    """The ConfigMap chooses an image for others' Pods, so it is ranked as a controller is."""
    try:
        registered = text(_pod_mutator(cluster), "clientConfig", "service", "namespace")
    except Unreadable:
        registered = ""
    found = find(cluster, _MANAGERS, list, registered=registered, optional=True)
    try:
        holders = {namespace_of(config_map) for config_map in cluster.scan(CONFIG_MAP)}
    except Unreadable:
        holders = set()

    def install_in(home: str) -> Install:
        managers = [manager for manager in found.at(home) if namespace_of(manager) == home]
        return _install(cluster, home, managers)

    if homes := _MANAGERS.homes(cluster, holders, found.homes):
        return install_in(min(homes, key=lambda home: home not in holders))
    local = {home: install_in(home) for home in holders}
    return replace(install_in(_USUAL_NAMESPACES[0]), local=local)


def _install(cluster: Cluster, namespace: str, managers: list[Json]) -> Install:
    sections = {name: lower_keys(section) for name, section in PINNED.items()}
    config_map = None
    try:
        config_map = cluster.get(CONFIG_MAP, namespace, CONFIG_MAP.only)
        why = "" if config_map else f"ConfigMap {namespace}/{CONFIG_MAP.only} was not found"
    except Unreadable as error:
        why = str(error)
    read = {
        key: read_section(key, text(section))
        for key, section in mapping(config_map, "data").items()
    }
    parsed = {key: values for key, (values, _) in read.items() if values is not None}
    initializer = text(parsed, "storageInitializer", "image")
    images = [
        initializer,
        *(text(container_named(manager, "manager"), "image") for manager in managers),
    ]
    return Install(
        namespace,
        sections | parsed,
        _release(managers, initializer),
        why,
        faults={key: fault for key, (_, fault) in read.items() if fault},
        broken=tuple(key for key in read if key not in parsed),
        written=tuple(parsed),
        fork=namespace in _FORK_NAMESPACES or any(map(_FORK_IMAGE.search, images)),
    )


def json_object(written: str) -> Json | None:
    """KServe keeps JSON in ConfigMaps, Secrets and annotations. None if this is not an object."""
    try:
        value = orjson.loads(written)
    except orjson.JSONDecodeError:
        return None
    return value if type(value) is dict else None


INSTALL = View(_discover, reads=(CONFIG_MAP, WEBHOOKS, *_MANAGERS.needs))


def seen_install(review: Review) -> Install:
    """The install as observed for the review's namespace, whatever release is declared."""
    return review.cluster.view(INSTALL).at(review.namespace)


class Reach(Struct, frozen=True):
    """Whether KServe's own Pod mutator is called in a namespace."""

    skipped: bool
    # Completes "KServe's Pod mutator skips namespace N, ...".
    why: str = ""
    # Its webhook configuration was read. Otherwise the released selector is assumed.
    registered: bool = False
    unreadable: bool = False


REACH_NEEDS = (WEBHOOKS, NAMESPACE)


def reach_in(namespace: str, cluster: Cluster) -> Reach:
    try:
        found = cluster.get(NAMESPACE, "", namespace)
    except Unreadable:
        return Reach(skipped=False, unreadable=True)
    try:
        webhook, unreadable = _pod_mutator(cluster), False
    except Unreadable:
        webhook, unreadable = None, True
    # The Helm charts up to v0.16 have no selector, so the label alone proves nothing.
    selector = _RELEASED_SELECTOR if webhook is None else mapping(webhook, "namespaceSelector")
    labels = {"kubernetes.io/metadata.name": namespace, **labels_of(found)}
    why = (
        f"which has the label {SKIP_LABEL!r}"
        if SKIP_LABEL in labels
        else "which its namespaceSelector leaves out"
    )
    # A namespace that we do not see may have any labels.
    skipped = found is not None and not selects(selector, labels)
    return Reach(skipped, why, registered=webhook is not None, unreadable=unreadable)


def detect_kserve(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    install = cluster.view(INSTALL).under(settings)
    release = install.release
    title = release.title + " (OpenShift AI)" * install.fork
    if install.why_pinned:
        detail, evidence = f"settings unknown: {install.why_pinned}", release.evidence
    elif install.faults:
        faults = (f"the key {key!r} {fault}" for key, fault in install.faults.items())
        detail, evidence = f"settings invalid: {'; '.join(faults)}", install.source
    else:
        mode = install.text("deploy", "defaultDeploymentMode")
        gateway = "on" if install.is_on("ingress", "enableGatewayApi") else "off"
        detail, evidence = f"{mode} mode by default; Gateway API {gateway}", install.source
    if release.known or not install.why_pinned:
        yield Detected("kserve", title, detail, evidence, caveat=release.caveat)
