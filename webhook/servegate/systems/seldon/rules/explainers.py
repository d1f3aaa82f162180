"""A predictor's explainer."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    nearest,
    rule,
    suggestion,
)
from servegate.systems.seldon.controller import (
    INGRESS_NEEDS,
)
from servegate.systems.seldon.faults import fault, ignored, none_of
from servegate.systems.seldon.graph import (
    explained,
    layouts,
    protocol,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    Predictor,
    ingress,
)

_TYPES = (
    *("AnchorTabular", "AnchorImages", "AnchorText", "KernelShap", "TreeShap"),
    *("IntegratedGradients", "ALE"),
)
_TYPES_OF_V2 = (*_TYPES, "Counterfactuals", "Contrastive")
# The options of the Alibi server, which passes over all others.
_OPTIONS = (
    *("threshold", "delta", "tau", "batch_size", "coverage_samples", "beam_size", "stop_on_first"),
    *("max_anchor_size", "max_samples_start", "n_covered_ex", "binary_cache_size", "cache_margin"),
    *("verbose", "verbose_every", "use_unk", "use_similarity_proba", "sample_proba", "top_n"),
    *("temperature", "p_sample", "layer", "method", "n_steps", "internal_batch_size"),
    *("interactions", "approximate", "check_additivity", "tree_limit", "summarise_result"),
)


@rule(
    "seldon-explainer-invalid",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("explainer",),
    action=Action.DENY,
    category=Category.INVALID,
    fix="Correct the explainer, or remove it.",
)
def explainer_invalid(review: Review) -> Iterator[Problem]:
    """An explainer cannot start, which holds back the route of the whole object.

    With the protocol v2 the operator fails on an unknown `type`. It warns where the explainer's
    own server would exit (`seldondeployment_explainers.go`).
    """
    for _, explainer in review.derive(explained):
        if protocol(review) == "v2":
            yield from none_of(explainer["type"], _TYPES_OF_V2, "the operator makes no pods")
            if (given := explainer["initParameters"]).text and not _is_json(given.text):
                message = "is not JSON, so the explainer exits"
                yield fault(given, message, "Write a JSON object.", action=Action.WARN)
        elif not explainer["containerSpec"]["image"]:
            for problem in none_of(explainer["type"], _TYPES, "the explainer exits"):
                yield replace(problem, action=Action.WARN)
            if (
                explainer["type"].text in _TYPES
                and explainer["type"].text != "AnchorText"
                and not explainer["modelUri"]
            ):
                message = f"{explainer['type'].text} needs a saved explainer or model"
                yield fault(explainer["modelUri"], message, "Set `modelUri`.", action=Action.WARN)


def _is_json(written: str) -> bool:
    try:
        orjson.loads(written)
    except orjson.JSONDecodeError:
        return False
    return True


@rule(
    "seldon-explainer-setting",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("explainer",),
    action=Action.WARN,
    category=Category.IGNORED,
    reads=INGRESS_NEEDS,
    fix="Remove it.",
)
def explainer_setting(review: Review) -> Iterator[Problem]:
    """An explainer's setting is ignored, or it cannot reach its model.

    With the protocol v2 it takes `initParameters`, and the operator replaces its `env`. Otherwise
    it takes `config`, and the operator replaces its `args`. It calls the predictor in plain text,
    and over gRPC only with the protocol seldon.
    """
    for layout in review.derive(layouts):
        block = layout.predictor.field["explainer"]
        if layout.explainer is not None:
            yield from _settings(block, review)
            yield from _reach(block, layout.predictor, review)
        elif block["modelUri"] or block["config"] or block["containerSpec"]["image"]:
            yield fault(block, "has no `type`, so no explainer is made", "Set `type`.")


def _settings(block: Field, review: Review) -> Iterator[Problem]:
    name, container = protocol(review), block["containerSpec"]
    unread, replaced = ("config", "env") if name == "v2" else ("initParameters", "args")
    if block[unread]:
        other = "initParameters" if name == "v2" else "config"
        yield ignored(block[unread], f"the protocol {name!r} takes `{other}`", f"Use `{other}`.")
    if container[replaced]:
        yield ignored(container[replaced], "the operator replaces it with its own")
    for option in block["config"].entries if name != "v2" and not container["image"] else ():
        if option.key not in _OPTIONS:
            meant = nearest(str(option.key), _OPTIONS)
            fix = suggestion(meant, "Remove it.")
            yield fault(option, "is ignored: the explainer has no such option", fix)
    served = block["endpoint"]["service_port"].integer or 9000
    for port in container["ports"].objects:
        if port["name"].text == "http" and port["containerPort"].integer != served:
            message = f"the explainer listens here, and its Service sends requests to {served}"
            yield fault(port["containerPort"], message, "Set `endpoint.service_port` to the same.")


def _reach(block: Field, predictor: Predictor, review: Review) -> Iterator[Problem]:
    grpc = review.spec["transport"].text == "grpc" or block["endpoint"]["type"].text == "GRPC"
    if grpc and protocol(review) != "seldon":
        message = f"cannot call a model of the protocol {protocol(review)!r} over gRPC"
        yield fault(block, message, "Use the transport rest.")
    if predictor.field["ssl"]["certSecretName"]:
        yield fault(
            block,
            "calls its predictor in plain text, which `ssl` refuses",
            "Remove one of the two.",
        )
    if predictor.flagged and review.derive(ingress).named("ambassador"):
        yield fault(
            block, "is on a shadow, so Ambassador drops its answers too", "Call its Service."
        )
