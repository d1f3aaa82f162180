"""The workload that a Canary takes over, and the Services that Flagger makes for it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.kinds import DAEMON_SET, DEPLOYMENT
from servegate.engine.references import Reference, follow
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.path_rules import PathRules
from servegate.objects.raw import Json, controller_of, kind_of
from servegate.platform.pods.references import CONFIG_PATTERNS
from servegate.systems.flagger.controller import DEFAULT_SELECTOR_LABELS
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, canary_of

TARGET_NEEDS = (*CANARY_NEEDS, DEPLOYMENT, DAEMON_SET)
WORKLOADS = {resource.kind.name: resource for resource in (DEPLOYMENT, DAEMON_SET)}
_SIDECARS = ("istio-proxy", "envoy")


class Config(NamedTuple):
    resource: Resource
    name: str
    optional: bool


def _config(resource: Resource, named: Field) -> Iterator[Config]:
    if name := named["name"].text or named["secretName"].text:
        yield Config(resource, name, named["optional"].is_true)


# These paths start at a Pod's spec.
config_references = PathRules(
    (pattern, partial(_config, resource))
    for resource, patterns in CONFIG_PATTERNS.items()
    for pattern in patterns
)


class Target(NamedTuple):
    reference: Reference
    root: Field
    # The labels that Flagger looks for in the selector. Empty if unknown.
    candidates: tuple[str, ...]
    # The first of them that it finds, and its value.
    label: str
    value: str

    @property
    def field(self) -> Field:
        return self.reference.field

    @property
    def title(self) -> str:
        return self.reference.title

    @property
    def template(self) -> Field:
        return self.root["spec"]["template"]

    @property
    def pod_labels(self) -> Json:
        return self.template["metadata"]["labels"].mapping

    @property
    def primary_labels(self) -> Json:
        return {**self.pod_labels, self.label: f"{self.value}-primary"}


def target_of(review: Review) -> Target | None:
    """The Canary's target. None unless it is a Deployment or a DaemonSet that we can see."""
    named = review.spec["targetRef"]
    if (resource := WORKLOADS.get(named["kind"].text)) is None:
        return None
    reference = follow(review, named["name"], resource)
    if reference.object is None:
        return None
    flags = {instance.selector_labels for instance in review.derive(canary_of).instances}
    candidates = () if len(flags) > 1 else next(iter(flags), DEFAULT_SELECTOR_LABELS)
    root = Field(reference.object)
    selector = root.at("spec.selector.matchLabels")
    label = next((candidate for candidate in candidates if candidate in selector), "")
    return Target(reference, root, candidates, label, selector[label].text)


def canary_replicas(review: Review, target: Target) -> int | None:
    """Flagger scales the target to 0 between releases, and then takes the primary's size."""
    if target.reference.resource is not DEPLOYMENT:
        return None
    if (written := target.root["spec"]["replicas"].integer) and written > 0:
        return written
    primary = review.cluster.get(DEPLOYMENT, review.namespace, f"{target.field.text}-primary")
    return max(Field(primary).at("spec.replicas").integer or 1, 1)


def target_port(canary: Canary) -> Field:
    return canary.service["targetPort"] or canary.service["port"]


def discovered_ports(canary: Canary, target: Target) -> dict[str, int]:
    """As `getPorts` in `pkg/canary/util.go`."""
    if not canary.service["portDiscovery"].is_true:
        return {}
    main = target_port(canary).value
    return {
        port["name"].text or f"tcp-{container['name'].text}-{port.key}": number
        for container in target.template["spec"]["containers"].objects
        if container["name"].text not in _SIDECARS
        for port in container["ports"].objects
        if (number := port["containerPort"].integer) and main not in (number, port["name"].text)
    }


def made_by_flagger(obj: Json) -> bool:
    return kind_of(controller_of(obj)) == CANARY.kind
