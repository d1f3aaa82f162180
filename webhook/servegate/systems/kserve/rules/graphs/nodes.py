"""An InferenceGraph by itself: what KServe refuses, and what its router cannot run."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    is_subdomain,
    nearest,
    quoted,
    rule,
    suggestion,
    unsafe,
)
from servegate.systems.kserve.kinds import INFERENCE_GRAPH
from servegate.systems.kserve.model import RESPONSE

ROOT = "root"
_NEXT = "steps[].nodeName"
_TARGETS = ("nodeName", "serviceName", "serviceUrl")
# What only some types of node read of a step.
_READ_BY = {
    "condition": ("Sequence", "Switch"),
    "weight": ("Splitter",),
    "mapPredictionsToInstances": ("Sequence",),
}
# JSONPath, or a comparison outside a query.
_NOT_GJSON = re.compile(r"\$\.|[^#]*?(==|!=|[<>])")


def reachable(review: Review) -> dict[str, Field]:
    """The nodes that a request can come to, by name."""
    nodes = review.spec["nodes"]
    found, waiting = {}, [ROOT]
    while waiting:
        name = waiting.pop()
        if name in nodes and name not in found:
            found[name] = nodes[name]
            waiting += [field.text for field in nodes[name].select(_NEXT)]
    return found


@rule(
    "kserve-graph-refused",
    since="0.2",
    on=INFERENCE_GRAPH,
    action=Action.DENY,
    category=Category.INVALID,
    fix="Correct the graph.",
)
def graph_refused(review: Review) -> Iterator[Problem]:
    """KServe's own webhook refuses the graph.

    This says in files what it would say at apply (`v1alpha1/inference_graph_validation.go`).
    """
    for field, what in _refusals(review):
        yield Problem(field, f"KServe refuses {what}", subject=what)


def _refusals(review: Review) -> Iterator[tuple[Field, str]]:
    name, nodes = review.root["metadata"]["name"], review.spec["nodes"]
    if is_subdomain(name.text) and ("." in name.text or not name.text[0].isalpha()):
        yield name, "a name that has a dot or starts with a digit"
    if ROOT not in nodes:
        yield nodes, f"a graph without a node named {ROOT!r}"
    for node in nodes.entries:
        steps, seen = node["steps"].objects, set()
        for step in steps:
            if sum(bool(step[key]) for key in _TARGETS) != 1:
                yield step, f"a step of {node.key!r} without exactly one of {quoted(_TARGETS)}"
            if step["name"].text in seen:
                yield step["name"], f"two steps of {node.key!r} named {step['name'].text!r}"
            seen |= {step["name"].text} - {""}
        if node["routerType"].text == "Splitter":
            weights = [field["weight"].integer for field in steps]
            if None in weights or sum(filter(None, weights)) != 100:
                what = f"the Splitter {node.key!r} unless each step has a weight, and they make 100"
                yield node["steps"], what


@rule(
    "kserve-graph-unroutable",
    since="0.2",
    on=INFERENCE_GRAPH,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Correct the step.",
)
def graph_unroutable(review: Review) -> Iterator[Problem]:
    """The graph gets ready, and its router fails the requests that come to a node or a step.

    Nothing checks a `nodeName`, or looks for a cycle. A condition is a GJSON path that must find
    something: a Switch has no default branch, and a Sequence tests the previous step's response
    (`cmd/router/main.go`).
    """
    nodes = review.derive(reachable)
    for name, node in nodes.items():
        if not node["steps"] and node["routerType"].text != "Splitter":
            yield Problem(node, "the node has no steps, so it gives no answer", "Add one.", name)
        for step in node["steps"].objects:
            yield from _step(review, node, step)
    resends = any(field.text == RESPONSE for field in review.spec.select("nodes.*.steps[].data"))
    calls = {name: list(_always_called(node, resends)) for name, node in nodes.items()}
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        cycle = sorted(set(error.args[1]))
        message = f"a request goes round {quoted(cycle)} until the router crashes"
        yield Problem(nodes[cycle[0]], message, "Break the cycle.", "cycle")


def _always_called(node: Field, resends: bool) -> Iterator[str]:
    """The nodes that this node always calls.

    A cycle can end by chance, by a response, or at a Switch that sees a changed request.
    """
    kind = node["routerType"].text
    for step in node["steps"].objects:
        if (kind == "Sequence" and step["condition"]) or (kind == "Switch" and resends):
            return
        if step["nodeName"].text and (kind != "Splitter" or step["weight"].integer == 100):
            yield step["nodeName"].text


def _step(review: Review, node: Field, step: Field) -> Iterator[Problem]:
    nodes, kind = review.spec["nodes"], node["routerType"].text
    target, url, condition = step["nodeName"], step["serviceUrl"], step["condition"]
    if target.text and target.text not in nodes:
        others = [str(name) for name in nodes.mapping if name != node.key]
        meant = nearest(target.text, others[:100], 0.8)
        yield Problem(
            target,
            f"there is no node {target.text!r}, so requests that come here get a 500",
            suggestion(meant, "Add the node, or use `serviceName`."),
            subject=target.text,
            remedy=unsafe(target.set(meant)) if meant else None,
        )
    if url.text and not url.text.lower().startswith(("http://", "https://")):
        message = "the router speaks only HTTP, so requests that come here get a 500"
        yield Problem(url, message, "Start it with http:// or https://.", f"{node.key} url")
    subject = f"{node.key} condition"
    if kind == "Switch" and not condition:
        message = "a Switch never takes a step without a condition"
        yield Problem(step, message, "For a default, end with `condition: '@this'`.", subject)
    elif kind == "Sequence" and condition and step.key == 0:
        message = "a Sequence tests the previous response, and has none yet, so it answers 500"
        yield Problem(condition, message, "Use a Switch to test the request.", subject)
    elif kind in _READ_BY["condition"] and _NOT_GJSON.match(condition.text):
        message = "this is not a GJSON query, so it never matches"
        yield Problem(condition, message, 'Write one such as [@this].#(class=="dog").', subject)


@rule(
    "kserve-graph-setting-ignored",
    since="0.2",
    on=INFERENCE_GRAPH,
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Remove it.",
)
def graph_setting_ignored(review: Review) -> Iterator[Problem]:
    """The router does not read a step's field, or never comes to a node.

    A step gets the node's own request, unless it follows another in a Sequence and its `data` is
    exactly `$response`. A later step without `data` is an audit finding (`cmd/router/main.go`).
    """
    nodes = review.derive(reachable)
    # A misspelt `nodeName` has its own finding.
    misled = any(name.text not in nodes for node in nodes.values() for name in node.select(_NEXT))
    for node in review.spec["nodes"].entries if nodes else ():
        name, kind = str(node.key), node["routerType"].text
        if name not in nodes:
            if not misled:
                message = f"no step leads here from {ROOT!r}"
                yield Problem(node, message, "Name it in a `nodeName`.", name, action=Action.AUDIT)
            continue
        for step in node["steps"].objects:
            for key, kinds in _READ_BY.items():
                if step[key] and kind and kind not in kinds:
                    message = f"only a {' or a '.join(kinds)} reads this, and the node is a {kind}"
                    remedy = unsafe(step[key].remove())
                    yield Problem(step[key], message, subject=f"{name} {key}", remedy=remedy)
            yield from _data(name, step, follows=kind == "Sequence" and step.key != 0)


def _data(node: str, step: Field, *, follows: bool) -> Iterator[Problem]:
    data, subject = step["data"], f"{node} data"
    if data.text not in ("", "$request", RESPONSE):
        message = f"the router knows only {RESPONSE}, so this step gets the node's whole request"
        yield Problem(data, message, f"Write {RESPONSE} or $request.", subject)
    elif data.text == RESPONSE and not follows:
        message = "no step of a Sequence comes before this one, so it gets the node's request"
        yield Problem(data, message, subject=subject, action=Action.AUDIT)
    elif follows and not data and not step["condition"]:
        message = "this step gets the node's request, and the previous response is dropped"
        fix = f"To chain the steps, set `data: {RESPONSE}`."
        yield Problem(step, message, fix, subject, action=Action.AUDIT)
