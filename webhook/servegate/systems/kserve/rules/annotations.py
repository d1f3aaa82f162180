"""Annotations that KServe ignores without a word."""

import difflib
from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import annotations_of, labels_of, mapping, text
from servegate.engine.rule import Review, rule
from servegate.engine.wording import quoted
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.injector.credentials import OLD_PREFIXES, S3_SETTINGS
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import MODE_ANNOTATION, components, mode, mode_names
from servegate.systems.kserve.pods import PUBLIC, annotation_field, install_of
from servegate.systems.kserve.rules.shadows import SHADOW_OF, SHADOW_PERCENT

_S3_NAMES = {annotation for annotation, _ in S3_SETTINGS.values()}
_ROLE = "eks.amazonaws.com/role-arn"
_TOP_LEVEL_ONLY = (MODE_ANNOTATION, SHADOW_OF, SHADOW_PERCENT)
_OUR_PREFIX = "servegate.io/"
_OUR_NAMES = [key.removeprefix(_OUR_PREFIX) for key in (SHADOW_OF, SHADOW_PERCENT)]


@rule(
    "kserve-mode-unknown",
    since="0.1",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    reads=(INSTALL,),
    fix="Write the mode exactly as KServe spells it.",
)
def mode_unknown(review: Review) -> Iterator[Problem]:
    """The `deploymentMode` annotation names no mode, so the default applies.

    KServe compares the value exactly, and says nothing of one that it does not know. `Standard` and
    `Knative` are known from v0.16; `RawDeployment`, `Serverless` and `ModelMesh` to every release.
    """
    if MODE_ANNOTATION not in annotations_of(review.object):
        return
    written = text(annotations_of(review.object), MODE_ANNOTATION)
    known = mode_names(install_of(review))
    if written in known:
        return
    spellings = {name.lower(): name for name in known}
    alike = difflib.get_close_matches(written[:50].lower(), spellings, n=1, cutoff=0.35)
    meant = [name for name in known if known[name] == written] or [spellings[x] for x in alike]
    yield Problem(
        annotation_field(MODE_ANNOTATION),
        f"KServe does not know the mode {written[:50]!r}, and uses {review.derive(mode).described}",
        f"Did you mean {meant[0]!r}?" if meant else f"The modes are {quoted(known)}.",
    )


@rule(
    "kserve-annotation-ignored",
    since="0.1",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    fix="Rename or move the annotation.",
)
def annotation_ignored(review: Review) -> Iterator[Problem]:
    """An annotation is misspelt, has an old prefix, or is on an object where nothing reads it.

    KServe reads `serving.kserve.io/`, not KFServing's `serving.kubeflow.org/` or the misspelling
    `serving.kserve.org/`. It takes S3 settings from the Secret or the ServiceAccount, never from
    the InferenceService, and the deployment mode only from the top-level annotations.
    """
    service = review.object
    places = {"metadata.annotations": annotations_of(service)}
    for role, component in components(service):
        places[f"spec.{role}.annotations"] = mapping(component, "annotations")
    for place, annotations in places.items():
        for key in annotations:
            if fix := _fix_for(key, top_level=place == "metadata.annotations", review=review):
                yield Problem(f"{place}[{key}]", "this annotation has no effect", fix, subject=key)
    for key in _TOP_LEVEL_ONLY:
        if key in labels_of(service) and key not in annotations_of(service):
            fix = "Move it to metadata.annotations."
            yield Problem(f"metadata.labels[{key}]", "as a label it has no effect", fix, key)


def _fix_for(key: str, *, top_level: bool, review: Review) -> str:
    name, own = key.partition("/")[2], annotations_of(review.object)
    if name in _S3_NAMES and key.startswith((PUBLIC, *OLD_PREFIXES)):
        return f"Put it on the Secret that holds the S3 keys, as {PUBLIC}{name}."
    if key == _ROLE:
        return "Put it on the predictor's ServiceAccount."
    if key.startswith(OLD_PREFIXES) and PUBLIC + name not in own:
        return f"Rename it to {PUBLIC}{name}."
    if key in _TOP_LEVEL_ONLY and not top_level and key not in own:
        return "Move it to metadata.annotations."
    if key.startswith(_OUR_PREFIX) and key not in _TOP_LEVEL_ONLY:
        alike = difflib.get_close_matches(name[:50].lower(), _OUR_NAMES, n=1)
        return f"Did you mean {_OUR_PREFIX}{alike[0]}?" if alike else ""
    if key == SHADOW_PERCENT and SHADOW_OF not in own:
        return f"Name the primary with {SHADOW_OF}, or remove it."
    return ""
