"""Recognising the Argo Rollouts controller that will act on a Rollout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from servegate.backends.detected import Detected, scope_words, titled
from servegate.backends.versions import Version, format_version, image_name
from servegate.backends.workloads import containers_of, describe, flag, version_of
from servegate.engine.cluster import Cluster, Index, Unreadable, View
from servegate.engine.objects import (
    Json,
    dig,
    labels_of,
    mappings,
    namespace_of,
    sequence,
    text,
)
from servegate.engine.resources import DEPLOYMENT, ROLLOUT, definition_of
from servegate.engine.settings import Settings

_NAME = "argo-rollouts"
_INSTANCE_LABEL = "argo-rollouts.argoproj.io/controller-instance-id"
_ALB = ("spec", "strategy", "canary", "trafficRouting", "alb")
_ALB_SCHEMA = ("schema", "openAPIV3Schema", *(key for name in _ALB for key in ("properties", name)))

SEVERAL_ALBS_SINCE = (1, 6, 0)
SEVERAL_NGINX_SINCE = (1, 5, 0)


@dataclass(frozen=True, slots=True)
class Controller:
    # None where we cannot tell.
    version: Version | None = None
    evidence: str = ""
    # Ingress classes that its flags name, besides the default ones.
    alb_classes: frozenset[str] = frozenset()
    nginx_classes: frozenset[str] = frozenset()
    crd_lacks_ingresses: bool = False

    @property
    def title(self) -> str:
        if self.version is None:
            return "Argo Rollouts"
        return f"Argo Rollouts {format_version(self.version)} ({self.evidence})"

    def older_than(self, release: Version) -> bool:
        """Certainly older: an unknown version is given the benefit of the doubt."""
        return self.version is not None and self.version < release

    @property
    def one_alb_only(self) -> str:
        """Why `alb.ingresses` cannot be used, or nothing if it may."""
        if self.older_than(SEVERAL_ALBS_SINCE):
            return f"{self.title} has no `alb.ingresses`"
        return "the Rollout CRD has no `alb.ingresses`" if self.crd_lacks_ingresses else ""


def _container(deployment: Json) -> Json | None:
    """Not by the Deployment's labels, which the chart also puts on the dashboard."""
    for container in containers_of(deployment):
        if _NAME in (container.get("name"), image_name(text(container, "image"))):
            return container
    return None


def _controller_key(deployment: Json) -> Iterator[str]:
    if _container(deployment) is not None:
        yield ""


def _only_alb_fields(crd: Json) -> Json:
    """The CRD with each version's schema cut down to the names of the fields of `alb`."""
    versions = []
    for version in mappings(crd, "spec", "versions"):
        alb = dig(version, *_ALB_SCHEMA)
        fields = dig(alb, "properties")
        kept: Json = {}
        if isinstance(fields, dict) and not dig(alb, "x-kubernetes-preserve-unknown-fields"):
            kept = {"properties": {name: {} for name in fields}}
            for key in reversed(_ALB_SCHEMA):
                kept = {key: kept}
        versions.append({"name": version.get("name"), **kept})
    return {key: crd.get(key) for key in ("apiVersion", "kind", "metadata")} | {
        "spec": {"versions": versions}
    }


_DEPLOYMENTS = Index(DEPLOYMENT, _controller_key)
ROLLOUT_CRD = definition_of(ROLLOUT, _only_alb_fields)


def _repeated_flag(container: Json, name: str) -> frozenset[str]:
    words = [str(word) for word in sequence(container, "command") + sequence(container, "args")]
    return frozenset(
        word.partition("=")[2] or following
        for word, following in zip(words, [*words[1:], ""], strict=False)
        if word.partition("=")[0] == f"--{name}"
    )


def _by_scope(cluster: Cluster) -> dict[tuple[str, str], Controller]:
    """By instance id and namespace; the namespace is empty for one that watches them all."""
    try:
        deployments = cluster.lookup(_DEPLOYMENTS, "")
    except Unreadable:
        return {}
    found: dict[tuple[str, str], Controller] = {}
    for deployment in deployments:
        container = _container(deployment) or {}
        namespace = ""
        if flag(deployment, container, "namespaced", boolean=True) not in (None, "false"):
            namespace = flag(deployment, container, "namespace") or namespace_of(deployment)
        scope = (flag(deployment, container, "instance-id") or "", namespace)
        controller = Controller(
            version_of(deployment, container),
            describe(deployment),
            _repeated_flag(container, "alb-ingress-classes"),
            _repeated_flag(container, "nginx-ingress-classes"),
        )
        found[scope] = _either(found.get(scope), controller)
    return found


def _either(one: Controller | None, other: Controller) -> Controller:
    """Of two controllers that share a Rollout, the version is known only if they agree."""
    return other if one is None or one.version == other.version else replace(other, version=None)


def _crd_lacks_ingresses(cluster: Cluster) -> bool:
    try:
        crd = cluster.get(ROLLOUT_CRD, "", ROLLOUT_CRD.only)
    except Unreadable:
        return False
    fields = [dig(each, *_ALB_SCHEMA, "properties") for each in mappings(crd, "spec", "versions")]
    return any(each is not None and "ingresses" not in each for each in fields)


CONTROLLERS = View(_by_scope, reads=(_DEPLOYMENTS,))
_OLD_CRD = View(_crd_lacks_ingresses, reads=(ROLLOUT_CRD,))
CONTROLLER_NEEDS = (CONTROLLERS, _OLD_CRD)


def controller_for(rollout: Json, namespace: str, cluster: Cluster) -> Controller:
    by_scope = cluster.view(CONTROLLERS)
    instance = text(labels_of(rollout), _INSTANCE_LABEL)
    everywhere, here = by_scope.get((instance, "")), by_scope.get((instance, namespace))
    found = _either(everywhere, here) if here else everywhere or Controller()
    return replace(found, crd_lacks_ingresses=True) if cluster.view(_OLD_CRD) else found


def detect_rollouts(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for (instance, namespace), controller in sorted(cluster.view(CONTROLLERS).items()):
        detail = scope_words(namespace) + (f", instance id {instance}" if instance else "")
        title = titled("Argo Rollouts", controller.version)
        yield Detected("argo-rollouts", title, detail, controller.evidence)
