"""Presets that are not there, and text that KServe cannot render."""

import re
from collections.abc import Iterator

import orjson

from servegate.engine.authoring import (
    LAST_APPLIED,
    Action,
    Category,
    Problem,
    Review,
    nearest,
    quoted,
    rule,
    suggestion,
    unsafe,
)
from servegate.platform.go_templates import TEMPLATE_WORDS
from servegate.systems.kserve.kinds import LLM_CONFIG, LLM_SERVICE
from servegate.systems.kserve.llm.presets import (
    BUILT_IN,
    PRESET_NEEDS,
    combined,
    homes,
    located,
    sees_built_in,
)

_WORDS = TEMPLATE_WORDS | {"ChildName", "kvTransferConfig", "shutdownTimeout"}
_ROOTS = {
    *("Spec", "Status", "GlobalConfig", "ObjectMeta", "TypeMeta", "LLMInferenceService", "Kind"),
    *("APIVersion", "Name", "GenerateName", "Namespace", "UID", "ResourceVersion", "Generation"),
    *("CreationTimestamp", "Labels", "Annotations", "OwnerReferences", "Finalizers"),
}
_LITERAL = re.compile(r"`[^`]*+`|'[^']'")
_WORD = re.compile(r"(?<![\w.$])[A-Za-z_]\w*+")
_ROOT = re.compile(r"(?<![\w.$)])\.([A-Za-z_]\w*+)")


@rule(
    "kserve-llm-preset-missing",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=PRESET_NEEDS,
    fix="Install KServe's LLM presets, which are a chart apart from its controller.",
)
def preset_missing(review: Review) -> Iterator[Problem]:
    """An LLMInferenceServiceConfig that the service is built from does not exist.

    KServe picks built-in presets by the spec's shape, and adds those of `baseRefs`. It looks for
    each in the service's namespace, then in its own, and makes nothing while one is missing. No
    release ships those for `worker` with `parallelism.pipeline` (`llmisvc/config_merge.go`).
    """
    return located(review, _missing_presets(review))


def _missing_presets(review: Review) -> Iterator[Problem]:
    found, cluster = review.derive(combined), review.cluster
    places = list(dict.fromkeys([review.namespace, review.derive(homes)[0]]))
    where = f"in namespace {' or '.join(map(repr, places))}, so KServe makes no workload"
    for field, name, preset in found.named:
        if preset or not (
            sees_built_in(review) if BUILT_IN in name else cluster.supplies(LLM_CONFIG)
        ):
            continue
        others = [other for place in places for other in cluster.some_names(LLM_CONFIG, place, 200)]
        meant = nearest(name, others, cutoff=0.85)
        yield Problem(
            field,
            f"there is no LLMInferenceServiceConfig {name!r} {where}",
            suggestion(meant, "Create it there, or correct the name."),
            subject=name,
            remedy=unsafe(field.set(meant)) if meant else None,
        )
    absent = [preset for preset in found.built_in if preset.object is None and found.has_named]
    unshipped = [preset for preset in absent if preset.name.endswith("pipeline-parallel")]
    for field, name, _ in unshipped:
        yield Problem(
            field,
            f"with `worker` this needs the preset {name!r}, which KServe does not ship",
            "Write that LLMInferenceServiceConfig, or use `data` and `dataLocal` across nodes.",
            subject=name,
        )
    if (names := [preset.name for preset in absent if preset not in unshipped]) and sees_built_in(
        review
    ):
        message = f"there is no built-in LLMInferenceServiceConfig {quoted(names)} {where}"
        yield Problem(review.spec, message, subject="built-in")


@rule(
    "kserve-llm-template-invalid",
    since="0.2",
    on=(LLM_SERVICE, LLM_CONFIG),
    action=Action.WARN,
    category=Category.INVALID,
    fix="To keep the braces, write {{`{{`}} for each {{, or mount the text from a ConfigMap.",
)
def template_invalid(review: Review) -> Iterator[Problem]:
    """A value has `{{`, and is not a Go template that KServe can render.

    KServe renders the whole object, annotations included, as one template over its JSON. So a chat
    template in Jinja, a Vault annotation or a Helm value that was left in stops the reconcile. So
    does a double quote between the braces, which JSON escapes (`ReplaceVariables`).
    """
    # A later release may give its own presets further functions.
    if BUILT_IN in review.name or b"{{" not in orjson.dumps(review.object):
        return
    annotations = review.root["metadata"]["annotations"].entries
    waiting = [
        review.spec,
        *(annotation for annotation in annotations if annotation.key != LAST_APPLIED),
    ]
    while waiting:
        field = waiting.pop()
        waiting += reversed([*field, *field.entries])
        if fault := _template_fault(field.text):
            message = f"KServe renders this as a Go template, and fails: {fault}"
            yield Problem(field, message, subject=fault)


def _template_fault(written: str) -> str:
    rebound = False
    start = written.find("{{")
    while start >= 0:
        end = written.find("}}", start + 2)
        if end < 0:
            return "a {{ is never closed"
        action = _LITERAL.sub(" ", written[start + 2 : end])
        start = written.find("{{", end + 2)
        # A comment, or a raw string that holds the closing braces.
        if "/*" in action or "`" in action:
            continue
        words = _WORD.findall(action)
        if '"' in action or "\n" in action:
            return "a double quote or a line break is between the braces"
        if unknown := [word for word in words if word not in _WORDS]:
            return f"it has no function {unknown[0][:40]!r}"
        roots = [] if rebound else _ROOT.findall(action)
        if unknown := [
            root for root in roots if root not in _ROOTS and not root.startswith(("Get", "Has"))
        ]:
            return f"the service has no field .{unknown[0][:40]}"
        rebound = rebound or not {"with", "range", "define", "block"}.isdisjoint(words)
    return ""
