"""Finding each Flagger instance, with its version, flags and scope (`cmd/flagger/main.go`)."""

import re
from dataclasses import dataclass, replace

from servegate.engine.cluster import Cluster
from servegate.engine.settings import Settings
from servegate.objects.raw import Json, name_of, namespace_of, text
from servegate.objects.versions import VersionRange
from servegate.objects.wording import nearest
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    finder,
    is_stopped,
    kind_written,
)
from servegate.platform.kubernetes.deployments import arguments_of, containers_of, flag, release_of
from servegate.platform.kubernetes.images import image_name
from servegate.systems.flagger.features import FLAGGER, QPS_FLAGS
from servegate.systems.flagger.kinds import CANARY

DEFAULT_QPS, DEFAULT_BURST = 100, 250
# What client-go gives each API group when no QPS is set.
_GROUP_QPS = 5
DEFAULT_SELECTOR_LABELS = ("app", "name", "app.kubernetes.io/name")
# So many words are compared with the flags. A tenant's Deployment can have a hundred thousand.
_MOST_WORDS = 100
_FALSE = ("0", "f", "F", "false", "False", "FALSE")
_FLAGS = (
    *("cluster-name", "control-loop-interval", "enable-config-tracking", "enable-leader-election"),
    *("event-webhook", "include-label-prefix", "ingress-annotations-prefix", "ingress-class"),
    *("kubeconfig", "kubeconfig-burst", "kubeconfig-qps", "kubeconfig-service-mesh"),
    *("leader-election-namespace", "log-level", "master", "mesh-provider", "metrics-server"),
    *("msteams-proxy-url", "msteams-url", "namespace", "no-cross-namespace-refs", "port"),
    *("selector-labels", "slack-channel", "slack-proxy-url", "slack-token", "slack-url"),
    *("slack-user", "threadiness", "version", "zap-encoding", "zap-replace-globals"),
)


@dataclass(frozen=True, slots=True)
class Instance:
    # The namespace of the instance's Deployment.
    namespace: str
    name: str
    release: VersionRange
    # The namespace that it watches; empty for all.
    scope: str
    # The provider for Canaries that name none. Empty where the flag's value cannot be read.
    provider: str
    # None where calls are not limited, or the flag's value cannot be read.
    qps_flag: int | None
    tracks_config: bool
    # Empty where the flag's value cannot be read.
    selector_labels: tuple[str, ...]
    blocks_other_namespaces: bool
    # The class that it gives to Contour's HTTPProxies. Empty for none.
    ingress_class: str
    # The instance writes routes to another cluster.
    remote_mesh: bool
    # Empty unless it is given. A URL can hold a password, so snapshots leave it out.
    metrics_server: str
    # The first flag that is nearly one of Flagger's, by the name that was meant; else empty.
    misspelt_flag: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def title(self) -> str:
        return f"{self.release.title} (Deployment {self.key})"

    @property
    def per_group(self) -> bool:
        """Whether each API group has `qps` to itself. Otherwise the built-in groups share it."""
        return self.qps_flag == 0 or self.release.lacks(QPS_FLAGS)

    @property
    def qps(self) -> int | None:
        return _GROUP_QPS if self.per_group else self.qps_flag

    def under(self, settings: Settings) -> "Instance":
        """This instance with the declared release, if one is declared."""
        release = settings.release(self.release)
        return self if release is self.release else replace(self, release=release)


def _container(deployment: Json) -> Json | None:
    """Flagger's container, found by its image so that `flagger-loadtester` is not taken for it.

    A copy of the image may be renamed.
    """
    for container in containers_of(deployment):
        image = image_name(text(container, "image"))
        if image == "flagger" or (container.get("name") == "flagger" and "loadtester" not in image):
            return container
    return None


def _misspelt(word: str) -> str:
    """The flag that a word misspells.

    A word that is near no flag may be a later release's or a fork's.
    """
    name = word.partition("=")[0].lstrip("-")
    if not word.startswith("-") or name in _FLAGS or " " in word:
        return ""
    glued = (flag for flag in _FLAGS if "=" not in word and re.match(f"{flag}[^-]", name))
    return nearest(name, _FLAGS, cutoff=0.9) or next(glued, "")


def _instance(deployment: Json) -> Instance:
    container = _container(deployment) or {}
    written = flag(deployment, container, "kubeconfig-qps")
    qps: int | None = DEFAULT_QPS
    if written is not None:
        qps = int(written) if re.fullmatch(r"\+?\d{1,9}", written, re.ASCII) else None
    provider = flag(deployment, container, "mesh-provider") or "istio"
    tracking = flag(deployment, container, "enable-config-tracking", boolean=True)
    labels = flag(deployment, container, "selector-labels") or ",".join(DEFAULT_SELECTOR_LABELS)
    blocking = flag(deployment, container, "no-cross-namespace-refs", boolean=True)
    return Instance(
        namespace=namespace_of(deployment),
        name=name_of(deployment),
        release=release_of(FLAGGER, deployment, container),
        scope=flag(deployment, container, "namespace") or "",
        provider="" if "$(" in provider else provider,
        qps_flag=qps,
        tracks_config=tracking not in _FALSE,
        selector_labels=() if "$(" in labels else tuple(labels.split(",")),
        blocks_other_namespaces=blocking in ("1", "t", "T", "true", "True", "TRUE"),
        ingress_class=flag(deployment, container, "ingress-class") or "",
        remote_mesh=bool(flag(deployment, container, "kubeconfig-service-mesh")),
        metrics_server=flag(deployment, container, "metrics-server") or "",
        misspelt_flag=next(filter(None, map(_misspelt, arguments_of(container)[:_MOST_WORDS])), ""),
    )


_FLAGGER = ControllerSpec(
    lambda deployment: not is_stopped(deployment) and _container(deployment) is not None,
    writes=kind_written(CANARY),
    # Flagger's guides install it beside the mesh or the ingress controller.
    usual_namespaces=(
        *("flagger-system", "istio-system", "linkerd", "appmesh-system", "kuma-system"),
        *("ingress-nginx", "gloo-system", "projectcontour", "traefik", "apisix", "kube-system"),
    ),
)


def _by_scope(deployments: list[Json]) -> dict[str, list[Instance]]:
    found: dict[str, list[Instance]] = {}
    for instance in map(_instance, deployments):
        found.setdefault(instance.scope, []).append(instance)
    return found


INSTANCES_BY_SCOPE = finder(_FLAGGER, _by_scope)
# This includes the Deployments that are scaled to zero.
INSTALLED = finder(
    replace(_FLAGGER, recognises=lambda deployment: _container(deployment) is not None),
    list,
    optional=True,
)


def installed_for(namespace: str, cluster: Cluster) -> list[Json]:
    """The Deployments that drive the namespace's Canaries, or would if they ran."""
    found: list[Json] = cluster.view(INSTALLED).at(namespace)
    return [deployment for deployment in found if _instance(deployment).scope in ("", namespace)]


def instances_for(namespace: str, cluster: Cluster) -> list[Instance]:
    """The instances that drive the namespace's Canaries.

    `-mesh-provider` is a default, not a filter.
    """
    by_scope = cluster.view(INSTANCES_BY_SCOPE).at(namespace)
    return [*by_scope.get("", ()), *(by_scope.get(namespace, ()) if namespace else ())]
