"""A Pod as the scheduler and a quota read it."""

from decimal import Decimal
from functools import cached_property
from typing import TypeAlias

from servegate.objects.raw import Json, labels_of, mapping, mappings, namespace_of, sequence, text
from servegate.objects.syntax import parse_quantity

Amounts: TypeAlias = dict[str, Decimal]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NOTHING = Decimal(0)


def amounts_in(written: Json) -> Amounts:
    parsed = ((name, parse_quantity(value)) for name, value in written.items())
    return {name: amount for name, amount in parsed if amount is not None}


def added(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: one.get(name, NOTHING) + amount for name, amount in other.items()}


def _larger(one: Amounts, other: Amounts) -> Amounts:
    return one | {name: max(one.get(name, NOTHING), amount) for name, amount in other.items()}


def _of_container(container: Json, side: str) -> Amounts:
    resources = mapping(container, "resources")
    return amounts_in(mapping(resources, "limits") | mapping(resources, side))


def total(spec: Json, side: str) -> Amounts:
    """The requests or the limits of a whole Pod (`k8s.io/component-helpers/resource`)."""
    running: Amounts = {}
    at_start: Amounts = {}
    for container in mappings(spec, "initContainers"):
        with_sidecars = added(running, _of_container(container, side))
        at_start = _larger(at_start, with_sidecars)
        if container.get("restartPolicy") == "Always":
            running = with_sidecars
    for container in mappings(spec, "containers"):
        running = added(running, _of_container(container, side))
    whole = _larger(running, at_start) | amounts_in(mapping(spec, "resources", side))
    return added(whole, amounts_in(mapping(spec, "overhead")))


class Pod:
    def __init__(self, obj: Json, labels: Json | None = None) -> None:
        """`labels` are laid over its own, as a controller does in some phase."""
        self.object, self.spec = obj, mapping(obj, "spec")
        self.namespace, self.labels = namespace_of(obj), labels_of(obj) | (labels or {})
        # Empty until it is placed.
        self.node = text(self.spec, "nodeName")
        priority = self.spec.get("priority")
        self.priority = priority if isinstance(priority, int) else 0

    @cached_property
    def requests(self) -> Amounts:
        asked = {name: amount for name, amount in total(self.spec, "requests").items() if amount}
        return asked | {"pods": Decimal(1)}

    @cached_property
    def host_ports(self) -> set[tuple[str, int, str]]:
        """Each as its protocol, number and address."""
        sidecars = [c for c in mappings(self.spec, "initContainers") if c.get("restartPolicy")]
        key = "containerPort" if self.spec.get("hostNetwork") is True else "hostPort"
        return {
            (text(port, "protocol") or "TCP", port[key], text(port, "hostIP") or "0.0.0.0")
            for container in (*mappings(self.spec, "containers"), *sidecars)
            for port in mappings(container, "ports")
            if isinstance(port.get(key), int) and port[key] > 0
        }

    def terms(self, kind: str) -> list[Json]:
        """The required terms of `podAffinity` or `podAntiAffinity`."""
        return mappings(self.spec, "affinity", kind, REQUIRED)

    @cached_property
    def spreads(self) -> list[Json]:
        constraints = mappings(self.spec, "topologySpreadConstraints")
        return [found for found in constraints if found.get("whenUnsatisfiable") == "DoNotSchedule"]

    def selector_of(self, term: Json) -> Json | None:
        """A term's selector, or None for no Pods. `matchLabelKeys` are merged in again, since the
        Pod's labels may have changed since the API server did so.
        """
        if not isinstance(selector := term.get("labelSelector"), dict):
            return None
        operators = {
            key: operator
            for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
            for key in sequence(term, field)
            if isinstance(key, str) and key in self.labels
        }
        kept = [
            expression
            for expression in mappings(selector, "matchExpressions")
            if text(expression, "key") not in operators
        ]
        own = [
            {"key": key, "operator": operator, "values": [self.labels[key]]}
            for key, operator in operators.items()
        ]
        return selector | {"matchExpressions": kept + own}
