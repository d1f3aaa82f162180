"""TrainedModels, which KServe loads into a multi-model InferenceService."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Index,
    Problem,
    Reference,
    Review,
    counted,
    follow,
    name_of,
    namespace_of,
    parse_quantity,
    rule,
    text,
)
from servegate.systems.kserve.kinds import INFERENCE_SERVICE, TRAINED_MODEL
from servegate.systems.kserve.model import is_custom, is_stopped, server_of, variable_of
from servegate.systems.kserve.uris import shown

_SCHEMES = ("s3://", "gs://", "https://", "http://")
# On a model that KServe has found room for.
_ALLOCATED = "serving.kserve.io/trainedmodel-allocated"
_BY_PARENT = Index(
    TRAINED_MODEL,
    lambda model: [f"{namespace_of(model)}/{text(model, 'spec', 'inferenceService')}"],
)


@rule(
    "kserve-trained-model-refused",
    since="0.2",
    on=TRAINED_MODEL,
    action=Action.DENY,
    category=Category.INVALID,
    fix="Use s3://, gs://, https:// or http://.",
)
def trained_model_refused(review: Review) -> Iterator[Problem]:
    """KServe's own webhook refuses the TrainedModel's name or URI.

    This says in files what it would say at apply (`v1alpha1/trainedmodel_webhook.go`).
    """
    name, uri = review.root["metadata"]["name"], review.spec["model"]["storageUri"]
    if "." in name.text:
        yield Problem(name, "KServe refuses a name that has a dot", "Use a dash.", "name")
    if uri.text and not uri.text.startswith(_SCHEMES):
        yield Problem(uri, f"KServe refuses the scheme of {shown(uri.text)}", subject="uri")


@rule(
    "kserve-trained-model-unloadable",
    since="0.2",
    on=TRAINED_MODEL,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INFERENCE_SERVICE, _BY_PARENT),
    fix="Name an InferenceService whose predictor has no storage of its own.",
)
def trained_model_unloadable(review: Review) -> Iterator[Problem]:
    """The TrainedModel's InferenceService is absent, serves one model, or has no room.

    KServe deletes a TrainedModel whose service does not exist, so the service must be applied
    first. The `memory` of all its models must fit the predictor's limit
    (`trainedmodel/controller.go`).
    """
    parent = follow(review, review.spec["inferenceService"], INFERENCE_SERVICE)
    yield from parent.missing(
        "KServe deletes this TrainedModel", "Create the service first, or correct the name."
    )
    if parent.object is None:
        return
    predictor = Field(parent.object)["spec"]["predictor"]
    if why := "is stopped" if is_stopped(parent.object) else _why_single(predictor):
        yield Problem(parent.field, f"{parent.title} {why}, so this model is never loaded")
    elif _ALLOCATED not in review.root["metadata"]["labels"]:
        yield from _memory(review, parent, server_of(predictor))


def _why_single(predictor: Field) -> str:
    server = server_of(predictor)
    if is_custom(server) or predictor["containers"]:
        multi = variable_of(predictor["containers"][0], "MULTI_MODEL_SERVER") == "true"
        return "" if multi else "has a container without MULTI_MODEL_SERVER=true"
    if "huggingface" in (server.key, server["modelFormat"]["name"].text):
        return "is a Hugging Face server, which takes no further models"
    has_storage = server["storageUri"].given or server["storage"].given or predictor["storageUris"]
    return "has a model of its own" if has_storage else ""


def _memory(review: Review, parent: Reference, server: Field) -> Iterator[Problem]:
    limit, memory = server.at("resources.limits.memory"), review.spec["model"]["memory"]
    most, own = parse_quantity(limit.value), parse_quantity(memory.value)
    if most is None or own is None:
        return
    siblings = review.cluster.lookup(_BY_PARENT, f"{review.namespace}/{parent.name}")
    sizes = [
        parse_quantity(Field(sibling).at("spec.model.memory").value) or 0
        for sibling in siblings
        if name_of(sibling) != review.name
    ]
    # A model that is too large by itself is never given room.
    others = [size for size in sizes if size <= most] if own <= most else []
    if own + sum(others) > most:
        company = f" with {counted(len(others), 'other model')}" if others else ""
        yield Problem(
            memory,
            f"{memory.value}{company} is above the memory limit of {parent.title}, {limit.value},"
            " so a model is not loaded",
            "Raise the predictor's limit, or use another service.",
            subject="memory",
        )
