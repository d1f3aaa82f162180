"""What an InferenceGraph needs of the cluster: its services, and what runs its router."""

from collections.abc import Iterator
from itertools import pairwise

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    Served,
    follow,
    rule,
    sequence,
)
from servegate.platform.pods.templates import pod_problems, resource_problems
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import (
    CLUSTER_RUNTIME,
    INFERENCE_GRAPH,
    INFERENCE_SERVICE,
    KNATIVE_SERVICE,
    SERVING_RUNTIME,
)
from servegate.systems.kserve.model import (
    MODE_ANNOTATION,
    RESPONSE,
    STANDARD,
    is_stopped,
    known_mode,
    mode,
    server_of,
)

# Their servers take `instances` or `inputs`, and answer `predictions` or `outputs`.
_PLAIN_FORMATS = ("sklearn", "xgboost", "lightgbm", "tensorflow", "pmml", "paddle", "onnx")


@rule(
    "kserve-graph-target-unusable",
    since="0.2",
    on=INFERENCE_GRAPH,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(INFERENCE_SERVICE, SERVING_RUNTIME, CLUSTER_RUNTIME),
    fix="Name an InferenceService that runs and speaks REST, or use `serviceUrl`.",
)
def target_unusable(review: Review) -> Iterator[Problem]:
    """A step's InferenceService is absent, stopped or only speaks gRPC, or cannot read its input.

    KServe makes no router until every `serviceName` has an address (`GetPredictorEndpoint`). The
    router passes a response on as it is, and a stock server does not take one as a request.
    """
    if is_stopped(review.object):
        return
    names = {field.text: field for field in review.spec.select("nodes.*.steps[].serviceName")}
    found = {name: follow(review, field, INFERENCE_SERVICE) for name, field in names.items()}
    for target in found.values():
        yield from target.missing("the graph never gets ready")
        if target.object and (fault := _fault(review, target.object)):
            message = f"{target.title} {fault}, so the graph cannot call it"
            yield Problem(target.field, message, subject=target.name)
    plain = {name for name, target in found.items() if _is_plain(Field(target.object)["spec"])}
    for node in review.spec["nodes"].entries:
        steps = node["steps"].objects if node["routerType"].text == "Sequence" else []
        for before, step in pairwise(steps):
            chained = step["data"].text == RESPONSE and not step["mapPredictionsToInstances"]
            if chained and {before["serviceName"].text, step["serviceName"].text} <= plain:
                yield Problem(
                    step["data"],
                    f"the response of {before['serviceName'].text!r} is not a request that"
                    f" {step['serviceName'].text!r} can read",
                    "Add a transformer, or set `mapPredictionsToInstances: true` (v1 protocol, from"
                    " v0.16).",
                    subject=f"{step['serviceName'].text} input",
                )


def _fault(review: Review, service: Json) -> str:
    if is_stopped(service):
        return "is stopped"
    spec = Field(service)["spec"]
    if spec["transformer"]:
        return ""
    server = server_of(spec["predictor"])
    runtime = follow(review, server["runtime"], SERVING_RUNTIME).object
    runtime = runtime or follow(review, server["runtime"], CLUSTER_RUNTIME).object
    spoken = sequence(runtime, "spec", "protocolVersions") or [server["protocolVersion"].text]
    return (
        "speaks only gRPC" if all(str(protocol).startswith("grpc") for protocol in spoken) else ""
    )


def _is_plain(spec: Field) -> bool:
    server = server_of(spec["predictor"])
    stock = server["runtime"].text.startswith("kserve-") or not server["runtime"]
    known = (server["modelFormat"]["name"].text or server.key) in _PLAIN_FORMATS
    return known and stock and not spec["transformer"] and not server["image"]


@rule(
    "kserve-graph-router-unusable",
    since="0.2",
    on=INFERENCE_GRAPH,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL, Served(KNATIVE_SERVICE)),
    fix=f"Install Knative Serving, or set the annotation {MODE_ANNOTATION}: RawDeployment.",
)
def router_unusable(review: Review) -> Iterator[Problem]:
    """The graph's router cannot be made: Knative is not installed, or its Pod is invalid.

    A graph has a mode of its own, whatever that of its services. In any but Standard mode it is a
    Knative Service (`inferencegraph/controller.go`).
    """
    needs_knative = review.derive(known_mode) not in ("", STANDARD)
    if needs_knative and review.cluster.serves(KNATIVE_SERVICE) is False:
        described = review.derive(mode).described
        message = f"it is in {described}, and Knative is not installed, so no router is made"
        yield Problem(review.root, message)
    then = "the API server refuses the router"
    yield from resource_problems(review.spec["resources"], then=then)
    yield from pod_problems(review.spec, then=then, partial=True)
