"""Recognising the Argo Rollouts controller that will act on a Rollout."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from servegate.engine.cluster import Cluster, Unreadable, View
from servegate.engine.settings import Settings
from servegate.objects.raw import (
    Json,
    dig,
    labels_of,
    mappings,
    namespace_of,
    text,
)
from servegate.objects.versions import Feature, VersionRange
from servegate.objects.wording import scope_words
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    finder,
    kind_written,
)
from servegate.platform.kubernetes.deployments import (
    containers_of,
    describe,
    flag,
    flag_values,
    release_of,
)
from servegate.platform.kubernetes.images import image_name
from servegate.platform.system import Detected
from servegate.systems.rollouts.features import ARGO_ROLLOUTS, SEVERAL_ALBS
from servegate.systems.rollouts.kinds import ALB_SCHEMA, ROLLOUT, ROLLOUT_CRD

_NAME = "argo-rollouts"
INSTANCE_LABEL = "argo-rollouts.argoproj.io/controller-instance-id"
_UNKNOWN = ARGO_ROLLOUTS.unknown()


@dataclass(frozen=True, slots=True)
class Controller:
    release: VersionRange = _UNKNOWN
    evidence: str = ""
    # Ingress classes that its flags name, besides the default ones.
    alb_classes: frozenset[str] = frozenset()
    nginx_classes: frozenset[str] = frozenset()
    crd_lacks_ingresses: bool = False
    # Empty if none was seen.
    deployments: tuple[Json, ...] = ()

    def flags(self, name: str) -> set[str]:
        """A flag's value in each Deployment; empty where it is not given."""
        return {flag(entry, container_of(entry) or {}, name) or "" for entry in self.deployments}

    @property
    def title(self) -> str:
        return self.release.described

    def may_lack(self, feature: Feature) -> bool:
        """Whether some release in a known range lacks the feature.

        This is for a field that the Rollout uses, which shows that the CRD has it unless there is
        other evidence.
        """
        return self.release.known and not self.release.has(feature)

    def may_route(self, able: Mapping[str, Feature], routers: frozenset[str]) -> bool:
        """False only if none of the routers can, in any release that this may be."""
        return any(not self.release.lacks(able[router]) for router in routers & able.keys())

    @property
    def one_alb_only(self) -> str:
        """Why `alb.ingresses` cannot be relied on, or nothing if it may."""
        if self.may_lack(SEVERAL_ALBS):
            verb = "has" if self.release.lacks(SEVERAL_ALBS) else "may have"
            return f"{self.title} {verb} no `alb.ingresses`"
        return "the Rollout CRD has no `alb.ingresses`" if self.crd_lacks_ingresses else ""


def container_of(deployment: Json) -> Json | None:
    """The controller's container.

    The Deployment's labels do not tell, since the chart also puts them on the dashboard.
    """
    for container in containers_of(deployment):
        if _NAME in (container.get("name"), image_name(text(container, "image"))):
            return container
    return None


def _scope(deployment: Json) -> tuple[str, str]:
    """A controller's instance id and namespace, which is empty if it watches all namespaces."""
    container, namespace = container_of(deployment) or {}, ""
    if flag(deployment, container, "namespaced", boolean=True) not in (None, "false"):
        namespace = flag(deployment, container, "namespace") or namespace_of(deployment)
    return flag(deployment, container, "instance-id") or "", namespace


CONTROLLER = ControllerSpec(
    lambda deployment: container_of(deployment) is not None, kind_written(ROLLOUT), (_NAME,), _scope
)


def _by_scope(deployments: list[Json]) -> dict[tuple[str, str], Controller]:
    found: dict[tuple[str, str], Controller] = {}
    for deployment in deployments:
        container, scope = container_of(deployment) or {}, _scope(deployment)
        controller = Controller(
            release_of(ARGO_ROLLOUTS, deployment, container),
            describe(deployment),
            frozenset(flag_values(container, "alb-ingress-classes")),
            frozenset(flag_values(container, "nginx-ingress-classes")),
            deployments=(deployment,),
        )
        found[scope] = _either(found.get(scope), controller)
    return found


def _either(one: Controller | None, other: Controller) -> Controller:
    """Either of two controllers that share a Rollout may be the one that acts on it."""
    if one is None:
        return other
    return Controller(
        one.release | other.release,
        " and ".join(sorted({one.evidence, other.evidence})),
        one.alb_classes | other.alb_classes,
        one.nginx_classes | other.nginx_classes,
        deployments=one.deployments + other.deployments,
    )


def _crd_lacks_ingresses(cluster: Cluster) -> bool:
    try:
        crd = cluster.get(ROLLOUT_CRD, "", ROLLOUT_CRD.only)
    except Unreadable:
        return False
    fields = [
        dig(version, *ALB_SCHEMA, "properties") for version in mappings(crd, "spec", "versions")
    ]
    return any(field is not None and "ingresses" not in field for field in fields)


CONTROLLERS = finder(CONTROLLER, _by_scope, optional=True)
_OLD_CRD = View(_crd_lacks_ingresses, reads=(ROLLOUT_CRD,))
CONTROLLER_NEEDS = (CONTROLLERS, _OLD_CRD)


def controller_for(
    rollout: Json, namespace: str, cluster: Cluster, settings: Settings
) -> Controller:
    by_scope = cluster.view(CONTROLLERS).at(namespace)
    instance = text(labels_of(rollout), INSTANCE_LABEL)
    everywhere, here = by_scope.get((instance, "")), by_scope.get((instance, namespace))
    found = _either(everywhere, here) if here else everywhere or Controller()
    release, old_crd = settings.release(found.release), cluster.view(_OLD_CRD)
    if release is found.release and not old_crd:
        return found
    return replace(found, release=release, crd_lacks_ingresses=old_crd)


def detect_rollouts(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    found = cluster.view(CONTROLLERS)
    by_scope = dict(found.shared)
    for served in found.local:
        for (instance, watched), controller in found.at(served).items():
            if watched in ("", served) and controller != found.shared.get((instance, watched)):
                by_scope[instance, served] = controller
    if not by_scope and settings.release(_UNKNOWN).known:
        by_scope = {("", ""): Controller()}
    for (instance, namespace), controller in sorted(by_scope.items()):
        detail = scope_words(namespace) + (f", instance id {instance}" if instance else "")
        release = settings.release(controller.release)
        evidence = controller.evidence if release is controller.release else release.evidence
        yield Detected(_NAME, release.title, detail, evidence, caveat=release.caveat)
