"""The KServe install: its namespace, release and settings, and which Pods its mutator sees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from servegate.backends.detected import Detected, titled
from servegate.backends.versions import Version, image_name, image_version
from servegate.backends.workloads import container_named
from servegate.engine.cluster import Cluster, Index, Resource, Unreadable, View
from servegate.engine.objects import (
    Json,
    Kind,
    labels_of,
    mapping,
    mappings,
    name_of,
    namespace_of,
    text,
)
from servegate.engine.resources import DEPLOYMENT, NAMESPACE
from servegate.engine.selectors import selects
from servegate.engine.settings import Settings

PINNED_RELEASE = "v0.20.0"
SKIP_LABEL = "control-plane"
_MANAGER = "kserve-controller-manager"
_USUAL_NAMESPACES = ("kserve", "kubeflow")
_RELEASED_SELECTOR = {"matchExpressions": [{"key": SKIP_LABEL, "operator": "DoesNotExist"}]}

# What the pinned release ships, for a cluster or an input without the ConfigMap.
_PINNED: dict[str, Json] = {
    "storageInitializer": {
        "image": f"kserve/storage-initializer:{PINNED_RELEASE}",
        "enableModelcar": True,
        "uidModelcar": 1010,
    },
    "credentials": {
        "storageSecretNameAnnotation": "serving.kserve.io/storageSecretName",
        "s3": {
            "s3AccessKeyIDName": "AWS_ACCESS_KEY_ID",
            "s3SecretAccessKeyName": "AWS_SECRET_ACCESS_KEY",
        },
    },
    "deploy": {"defaultDeploymentMode": "Serverless"},
    "ingress": {},
    "metricsAggregator": {},
}


def _sections_only(config_map: Json) -> Json:
    """Without the `_example` key, which is most of its size."""
    data = mapping(config_map, "data")
    return {**config_map, "data": {key: data[key] for key in _PINNED if key in data}}


CONFIG_MAP = Resource(
    Kind("", "ConfigMap"),
    "configmaps",
    ("v1",),
    only="inferenceservice-config",
    slim=_sections_only,
)
WEBHOOKS = Resource(
    Kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    "mutatingwebhookconfigurations",
    ("v1",),
    namespaced=False,
    only="inferenceservice.serving.kserve.io",
)
STORAGE_CONTAINER = Resource(
    Kind("serving.kserve.io", "ClusterStorageContainer"),
    "clusterstoragecontainers",
    ("v1alpha1",),
    namespaced=False,
)


def _manager_key(deployment: Json) -> Iterator[str]:
    if _MANAGER in (name_of(deployment), labels_of(deployment).get(SKIP_LABEL)):
        yield namespace_of(deployment)


_MANAGERS = Index(DEPLOYMENT, _manager_key)


@dataclass(frozen=True, slots=True)
class Install:
    namespace: str
    # The ConfigMap's JSON sections, with keys in lower case: Go reads them in any case.
    sections: dict[str, Json]
    # Why the pinned defaults apply. Empty when the ConfigMap was read.
    why_pinned: str = ""
    # The ConfigMap may well exist, so the pinned defaults prove nothing.
    unreadable: bool = False
    # The sections that are not JSON objects.
    broken: tuple[str, ...] = ()
    controller_version: Version | None = None

    @property
    def source(self) -> str:
        """Where the settings come from, for a message."""
        if self.why_pinned:
            return f"the defaults of KServe {PINNED_RELEASE}"
        return f"ConfigMap {self.namespace}/{CONFIG_MAP.only}"

    @property
    def version(self) -> Version | None:
        """The controller's, else that of the stock initializer, which is released with it."""
        image = self.text("storageInitializer", "image")
        stock = image_name(image).endswith("storage-initializer") and not self.why_pinned
        return self.controller_version or (image_version(image) if stock else None)

    def before(self, minor: int) -> bool:
        """Whether it is known to be older than v0.`minor`."""
        version = self.version
        return version is not None and version < (0, minor, 0)

    def value(self, section: str, *path: str) -> Any:
        *parents, last = (key.lower() for key in path)
        return mapping(self.sections[section], *parents).get(last)

    def text(self, section: str, *path: str) -> str:
        return text(self.value(section, *path))

    def is_on(self, section: str, key: str) -> bool:
        return self.value(section, key) is True


def _lower_keys(section: Json, depth: int = 2) -> Json:
    return {
        key.lower(): _lower_keys(value, depth - 1) if type(value) is dict and depth else value
        for key, value in section.items()
    }


def _pod_mutator(cluster: Cluster) -> Json | None:
    for webhook in mappings(cluster.get(WEBHOOKS, "", WEBHOOKS.only), "webhooks"):
        if text(webhook, "name").endswith("pod-mutator"):
            return webhook
    return None


def _home(cluster: Cluster) -> str:
    """KServe's namespace.

    Anyone can make a ConfigMap of that name in a namespace of their own, and it chooses an image
    for others' Pods. So the cluster-scoped webhook configuration decides, where there is one.
    """
    try:
        registered = text(_pod_mutator(cluster), "clientConfig", "service", "namespace")
    except Unreadable:
        return _USUAL_NAMESPACES[0]
    if registered:
        return registered
    holders = [namespace_of(each) for each in cluster.scan(CONFIG_MAP)]
    usual = [name for name in _USUAL_NAMESPACES if name in holders]
    return usual[0] if usual else holders[0] if len(holders) == 1 else _USUAL_NAMESPACES[0]


def _controller_version(cluster: Cluster, namespace: str) -> Version | None:
    try:
        managers = cluster.lookup(_MANAGERS, namespace)
    except Unreadable:
        return None
    images = (text(container_named(each, "manager"), "image") for each in managers)
    return next(filter(None, map(image_version, images)), None)


def _discover(cluster: Cluster) -> Install:
    sections = {name: _lower_keys(section) for name, section in _PINNED.items()}
    try:
        namespace = _home(cluster)
        config_map = cluster.get(CONFIG_MAP, namespace, CONFIG_MAP.only)
    except Unreadable as error:
        return Install(_USUAL_NAMESPACES[0], sections, str(error), unreadable=True)
    version = _controller_version(cluster, namespace)
    if config_map is None:
        why = f"ConfigMap {namespace}/{CONFIG_MAP.only} was not found"
        return Install(namespace, sections, why, controller_version=version)
    broken = []
    for name, written in mapping(config_map, "data").items():
        if (section := json_object(text(written))) is None:
            broken.append(name)
        else:
            sections[name] = _lower_keys(section)
    return Install(namespace, sections, broken=tuple(broken), controller_version=version)


def json_object(written: str) -> Json | None:
    """KServe keeps JSON in ConfigMaps, Secrets and annotations. None if this is not an object."""
    try:
        value = orjson.loads(written)
    except orjson.JSONDecodeError:
        return None
    return value if type(value) is dict else None


INSTALL = View(_discover, reads=(CONFIG_MAP, WEBHOOKS, _MANAGERS))


@dataclass(frozen=True, slots=True)
class Reach:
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
    install = cluster.view(INSTALL)
    title = titled("KServe", install.version)
    if not install.why_pinned:
        mode = install.text("deploy", "defaultDeploymentMode") or "Serverless"
        gateway = "on" if install.is_on("ingress", "enableGatewayApi") else "off"
        detail = f"{mode} mode by default; Gateway API {gateway}"
        yield Detected("kserve", title, detail, install.source)
    elif install.controller_version:
        evidence = f"its controller in namespace {install.namespace}"
        yield Detected("kserve", title, f"settings unknown: {install.why_pinned}", evidence)
