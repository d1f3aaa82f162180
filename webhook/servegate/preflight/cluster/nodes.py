"""Which nodes could take a Pod if they were empty (the scheduler's filters, without other Pods)."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from servegate.objects.fields import Field
from servegate.objects.raw import Json, labels_of, mapping, mappings, name_of, sequence, text
from servegate.objects.selectors import selects
from servegate.objects.wording import nearest, quoted, suggestion
from servegate.platform.checks.pods.amounts import shown
from servegate.platform.checks.pods.workloads import containers_of
from servegate.preflight.cluster.pods import NOTHING, REQUIRED, Pod, amounts_in

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_MOST_LISTED = 5


class Node:
    def __init__(self, obj: Json) -> None:
        self.name, self.labels = name_of(obj), labels_of(obj)
        self.allocatable = amounts_in(mapping(obj, "status", "allocatable"))
        taints = mappings(obj, "spec", "taints")
        taints += [_CORDON] if mapping(obj, "spec").get("unschedulable") else []
        self.taints = [taint for taint in taints if taint.get("effect") != "PreferNoSchedule"]


class Filter(NamedTuple):
    # In the Pod's predicted spec.
    field: Field
    # Completes "3 nodes ...".
    passing: str
    admits: Callable[[Node], bool]
    # From the nodes that it turns away to what is wrong with them, and a fix.
    explain: Callable[[Sequence[Node]], tuple[str, str]]


def _holds(expression: Json, labels: Json) -> bool:
    if (operator := expression.get("operator")) not in ("Gt", "Lt"):
        return selects({"matchExpressions": [expression]}, labels)
    try:
        value, bound = int(labels[text(expression, "key")]), int(sequence(expression, "values")[0])
    except (LookupError, TypeError, ValueError):
        return False
    return value > bound if operator == "Gt" else value < bound


def matches_terms(selector: Json, node: Node) -> bool:
    """Any term of a NodeSelector may match. An empty one matches nothing."""

    def matches(term: Json) -> bool:
        checks = [
            _holds(expression, node.labels) for expression in mappings(term, "matchExpressions")
        ]
        checks += [
            _holds(expression, {"metadata.name": node.name})
            for expression in mappings(term, "matchFields")
        ]
        return bool(checks) and all(checks)

    return any(map(matches, mappings(selector, "nodeSelectorTerms")))


def is_selected(pod: Pod, node: Node) -> bool:
    required = mapping(pod.spec, "affinity", "nodeAffinity", REQUIRED)
    has_labels = selects({"matchLabels": mapping(pod.spec, "nodeSelector")}, node.labels)
    return has_labels and (not required or matches_terms(required, node))


def untolerated(pod: Pod, node: Node) -> list[Json]:
    def tolerates(toleration: Json, taint: Json) -> bool:
        # Gt and Lt, where a cluster has them, are taken to match.
        is_exact = text(toleration, "operator") in ("", "Equal")
        return (
            text(toleration, "effect") in ("", taint.get("effect"))
            and text(toleration, "key") in ("", taint.get("key"))
            and (not is_exact or text(toleration, "value") == text(taint, "value"))
        )

    own = mappings(pod.spec, "tolerations")
    # A Pod that names its node bypasses the scheduler, and only the kubelet checks its taints.
    taints = [taint for taint in node.taints if not pod.node or taint.get("effect") == "NoExecute"]
    return [taint for taint in taints if not any(tolerates(found, taint) for found in own)]


def filters_of(pod: Pod, spec: Field, volumes: Sequence[tuple[Field, Json]]) -> Iterator[Filter]:
    """`volumes` has the NodeSelector of each bound claim. Taints come last, as a near miss."""
    if pod.node:
        why = (f"is called {pod.node!r}", "Remove `nodeName`.")
        yield Filter(spec["nodeName"], "by name", lambda n: n.name == pod.node, lambda _: why)
    for key, value in mapping(pod.spec, "nodeSelector").items():
        yield _label_filter(spec["nodeSelector"][key], key, value)
    if required := mapping(pod.spec, "affinity", "nodeAffinity", REQUIRED):
        field, admits = spec["affinity"]["nodeAffinity"][REQUIRED], partial(matches_terms, required)
        yield Filter(field, "match the affinity", admits, partial(_unmatched, required))
    for index, constraint in enumerate(mappings(pod.spec, "topologySpreadConstraints")):
        if constraint in pod.spreads:
            field = spec["topologySpreadConstraints"][index]["topologyKey"]
            yield _label_filter(field, text(constraint, "topologyKey"), None)
    for field, selector in volumes:
        unreached = (f"can reach the volume of the claim {field.text!r}", "")
        admits = partial(matches_terms, selector)
        yield Filter(field, f"reach {field.text}", admits, partial(_always, unreached))
    # A missing GPU says more than the memory that goes with it.
    for name in sorted(pod.requests, key=lambda name: ("/" not in name, name)):
        if name != "pods":
            yield _resource_filter(request_field(spec, name), name, pod.requests[name])
    yield Filter(
        spec["tolerations"],
        "have no taint in the way",
        lambda node: not untolerated(pod, node),
        partial(_tainted, pod),
    )


def _always(explanation: tuple[str, str], _nodes: Sequence[Node]) -> tuple[str, str]:
    return explanation


def request_field(spec: Field, name: str) -> Field:
    """The field that holds the largest part of what the Pod requests of a resource."""
    holders = (spec, *containers_of(spec))
    found = (holder["resources"] for holder in holders)
    asked = (resources["requests"][name] or resources["limits"][name] for resources in found)
    fields = [field for field in asked if field.given]
    return max(
        fields,
        key=lambda field: amounts_in({name: field.value}).get(name, NOTHING),
        default=spec["containers"][0]["resources"],
    )


def _values_of(key: str, nodes: Sequence[Node]) -> list[str]:
    return sorted({node.labels[key] for node in nodes if key in node.labels})


def _label_hint(key: str, value: object, nodes: Sequence[Node]) -> str:
    if not (values := _values_of(key, nodes)):
        return suggestion(nearest(key, {other for n in nodes for other in n.labels}, 0.8))
    offer = f"The nodes have {quoted(values[:_MOST_LISTED])} for {key}."
    return suggestion(nearest(str(value), values, 0.75), offer)


def _label_filter(field: Field, key: str, value: object) -> Filter:
    """A filter on a node label. A `value` of None matches any value."""
    label = key if value is None else f"{key}={value}"
    return Filter(
        field,
        f"have {label}",
        lambda node: key in node.labels and value in (None, node.labels[key]),
        lambda nodes: (f"has the label {label}", _label_hint(key, value, nodes)),
    )


def _unmatched(required: Json, nodes: Sequence[Node]) -> tuple[str, str]:
    hints = (
        _label_hint(text(found, "key"), next(iter(sequence(found, "values")), ""), nodes)
        for term in mappings(required, "nodeSelectorTerms")
        for found in mappings(term, "matchExpressions")
        if not any(_holds(found, node.labels) for node in nodes)
    )
    return "matches the required node affinity", next(hints, "")


def _resource_filter(field: Field, name: str, amount: Decimal) -> Filter:
    def explain(nodes: Sequence[Node]) -> tuple[str, str]:
        if most := max(node.allocatable.get(name, NOTHING) for node in nodes):
            return f"has {shown(amount, name)} of {name}; the most is {shown(most, name)}", ""
        offered = {key for n in nodes for key, has in n.allocatable.items() if has and "/" in key}
        fix = "Add such a node, or check that its device plugin runs."
        return f"has any {name}", suggestion(nearest(name, offered), fix)

    return Filter(
        field,
        f"have {shown(amount, name)} of {name}",
        lambda node: node.allocatable.get(name, NOTHING) >= amount,
        explain,
    )


def _tainted(pod: Pod, nodes: Sequence[Node]) -> tuple[str, str]:
    def written(taint: Json) -> str:
        return f"{text(taint, 'key')}={text(taint, 'value')}".rstrip("=") + f":{taint['effect']}"

    taints = min((untolerated(pod, node) for node in nodes), key=len)
    is_passing = all(text(taint, "key").startswith("node.kubernetes.io/") for taint in taints)
    fix = "Wait for the node, or uncordon it." if is_passing else "Add a toleration for it."
    names = " and ".join(dict.fromkeys(map(written, taints)))
    return f"is free of taints that it does not tolerate, such as {names}", fix
