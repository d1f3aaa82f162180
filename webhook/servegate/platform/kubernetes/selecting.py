"""The objects that select Pods or Services by label, found by the labels that they select."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from servegate.engine.cluster import Index, Resource
from servegate.engine.kinds import (
    AUTHORIZATION_POLICY,
    DAEMON_SET,
    DEPLOYMENT,
    DISRUPTION_BUDGET,
    NETWORK_POLICY,
    POD_MONITOR,
    SERVICE,
    SERVICE_MONITOR,
)
from servegate.engine.rule import Review
from servegate.objects.raw import (
    Json,
    dig,
    labels_of,
    mapping,
    mappings,
    name_of,
    namespace_of,
    sequence,
    text,
)
from servegate.objects.selectors import selects

# These labels tell applications apart, so that few selectors share one.
_NAMING = ("app", "app.kubernetes.io/instance", "app.kubernetes.io/name", "name")
_ANY = "*"


class Selector(NamedTuple):
    object: Json
    # A LabelSelector, whatever form the object has it in.
    labels: Json
    # Which of an object's several selectors it is: "" for the main one, or "ingress" or "egress".
    part: str = ""

    @property
    def name(self) -> str:
        return name_of(self.object)

    @property
    def title(self) -> str:
        whole = f"{text(self.object, 'kind')} {self.name!r}"
        return f"an {self.part} rule of {whole}" if self.part else whole


def selector_keys(selector: Json) -> list[str]:
    terms = mappings(selector, "matchExpressions")
    return [*mapping(selector, "matchLabels"), *(text(term, "key") for term in terms)]


def anchors(selector: Json) -> list[str]:
    """The labels of which all that the selector selects has one.

    A rare label keeps a lookup small.
    """
    if labels := mapping(selector, "matchLabels"):
        if len(labels) == 1:
            return pairs(labels)
        named = next((key for key in _NAMING if key in labels), None)
        key = named or max(sorted(labels), key=lambda key: len(str(labels[key])))
        return [f"{key}={labels[key]}"]
    for term in mappings(selector, "matchExpressions"):
        if text(term, "operator") == "In":
            return [f"{text(term, 'key')}={value}" for value in sequence(term, "values")]
    return [_ANY]


def pairs(labels: Json) -> list[str]:
    return [f"{key}={value}" for key, value in labels.items()]


class Selecting:
    """One kind of object that selects."""

    def __init__(self, resource: Resource, read: Callable[[Json], Iterable[Selector]]) -> None:
        self.resource, self._read = resource, read
        self.index = Index(resource, self._keys, family="selectors")

    def _keys(self, obj: Json) -> set[str]:
        found = (anchor for selector in self._read(obj) for anchor in anchors(selector.labels))
        return {f"{namespace_of(obj)}/{anchor}" for anchor in found}

    def is_absent(self, review: Review) -> bool:
        return review.cluster.lacks(self.resource, review.namespace)

    def near(self, review: Review, labels: Iterable[str]) -> list[Selector]:
        """The selectors that may match these `key=value` labels, other than by the absence of a
        label.
        """
        if self.is_absent(review):
            return []
        lookup, namespace = review.cluster.lookup, review.namespace
        found = {
            name_of(obj): obj
            for label in labels
            for obj in lookup(self.index, f"{namespace}/{label}")
        }
        return [selector for name in sorted(found) for selector in self._read(found[name])]

    def broad(self, review: Review) -> list[Selector]:
        """The selectors that ask for no value of any label, such as the empty selector."""
        return self.near(review, [_ANY])

    def named(self, review: Review, name: str) -> list[Selector]:
        found = review.cluster.get(self.resource, review.namespace, name)
        return [selector for selector in self._read(found) if not selector.part] if found else []


def _of_service(service: Json) -> Iterator[Selector]:
    labels = mapping(service, "spec", "selector")
    if labels and text(service, "spec", "type") != "ExternalName":
        yield Selector(service, {"matchLabels": labels})


def _of_spec(obj: Json) -> Iterator[Selector]:
    if isinstance(selector := dig(obj, "spec", "selector"), dict):
        yield Selector(obj, selector)


def _of_monitor(monitor: Json) -> Iterator[Selector]:
    """A monitor's selector. A monitor that looks in other namespaces may find its targets there."""
    places = mapping(monitor, "spec", "namespaceSelector")
    if not places.get("any") and sequence(places, "matchNames") in ([], [namespace_of(monitor)]):
        yield from _of_spec(monitor)


def _of_network_policy(policy: Json) -> Iterator[Selector]:
    yield Selector(policy, mapping(policy, "spec", "podSelector"))
    for direction, key in (("ingress", "from"), ("egress", "to")):
        for rule in mappings(policy, "spec", direction):
            for peer in mappings(rule, key):
                if isinstance(peer.get("podSelector"), dict) and "namespaceSelector" not in peer:
                    yield Selector(policy, peer["podSelector"], direction)


SERVICES = Selecting(SERVICE, _of_service)
BUDGETS = Selecting(DISRUPTION_BUDGET, _of_spec)
POD_MONITORS = Selecting(POD_MONITOR, _of_monitor)
SERVICE_MONITORS = Selecting(SERVICE_MONITOR, _of_monitor)
NETWORK_POLICIES = Selecting(NETWORK_POLICY, _of_network_policy)
AUTHORIZATION_POLICIES = Selecting(AUTHORIZATION_POLICY, _of_spec)
# Checks also look for these under a release's own name, but unlike a Service, no release names one.
FOUND_ONLY_BY_SELECTOR = frozenset(
    kind.resource
    for kind in (BUDGETS, POD_MONITORS, SERVICE_MONITORS, NETWORK_POLICIES, AUTHORIZATION_POLICIES)
)


def template_labels(workload: Json) -> Json:
    return mapping(workload, "spec", "template", "metadata", "labels")


def _by_label(resource: Resource, labels: Callable[[Json], Json]) -> Index:
    return Index(resource, lambda obj: [f"{namespace_of(obj)}/{p}" for p in pairs(labels(obj))])


WORKLOADS_BY_POD_LABEL = tuple(
    _by_label(resource, template_labels) for resource in (DEPLOYMENT, DAEMON_SET)
)
SERVICES_BY_OWN_LABEL = _by_label(SERVICE, labels_of)


def selected_workloads(review: Review, selector: Json) -> Iterator[Json]:
    """The Deployments and DaemonSets that run Pods which the selector selects."""
    for index in WORKLOADS_BY_POD_LABEL:
        for anchor in anchors(selector):
            for workload in review.cluster.lookup(index, f"{review.namespace}/{anchor}"):
                is_running = dig(workload, "spec", "replicas") != 0
                if is_running and selects(selector, template_labels(workload)):
                    yield workload


def selected_services(review: Review, selector: Json) -> Iterator[Json]:
    for anchor in anchors(selector):
        found = review.cluster.lookup(SERVICES_BY_OWN_LABEL, f"{review.namespace}/{anchor}")
        yield from (service for service in found if selects(selector, labels_of(service)))
