"""The small steps of KServe's Pod mutator. Where it has run, they find nothing to change."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Json,
    Problem,
    Review,
    annotations_of,
    integer,
    mapping,
    mappings,
    rule,
    sequence,
    text,
)
from servegate.systems.kserve.controller import json_object
from servegate.systems.kserve.kinds import POD
from servegate.systems.kserve.pods import (
    INITIALIZER,
    PUBLIC,
    is_kserve_pod,
    is_well_typed,
    named,
    run_as,
)

_UID = PUBLIC + "storage-initializer-uid"
_ISTIO_PROXY_UID = 1337
_GKE_SELECTOR = "cloud.google.com/gke-accelerator"


def _is_new_kserve_pod(review: Review) -> bool:
    return review.old is None and is_kserve_pod(review.object) and is_well_typed(review.object)


@rule(
    "kserve-initializer-uid",
    since="0.1",
    on=POD,
    action=Action.MUTATE,
    category=Category.INVALID,
    order=1,
    fix="None needed.",
)
def initializer_uid(review: Review) -> Iterator[Problem]:
    """Runs the storage initializer as Istio's proxy user, as KServe does.

    With Istio's CNI plugin a Pod's traffic is redirected before the proxy has started, so an init
    container has no network unless it runs as the proxy's user. The annotation
    `serving.kserve.io/storage-initializer-uid` names another user. Istio may add its sidecar after
    servegate was called; the API server then calls servegate again, and this step still applies.
    """
    initializer = named(mapping(review.object, "spec"), "initContainers", INITIALIZER)
    if initializer and _is_new_kserve_pod(review) and (uid := _uid(review.object)) is not None:
        run_as(initializer, uid)
        yield Problem(review.spec["initContainers"], f"the storage initializer runs as user {uid}")


def _uid(pod: Json) -> int | None:
    spec, annotations = mapping(pod, "spec"), annotations_of(pod)
    if _UID in annotations:
        written = text(annotations, _UID)
        return int(written) if re.fullmatch(r"[-+]?[0-9]{1,18}", written) else None
    redirected = annotations.get("sidecar.istio.io/interceptionMode") == "REDIRECT"
    # With istio-init the redirection starts after the other init containers have run.
    if not redirected or named(spec, "initContainers", "istio-init"):
        return None
    injected = sequence(json_object(text(annotations, "sidecar.istio.io/status")), "containers")
    sidecar = named(spec, "containers", text(injected[0])) if injected else None
    if sidecar is None:
        return None
    uid = integer(sidecar, "securityContext", "runAsUser")
    return _ISTIO_PROXY_UID if uid is None else uid


@rule(
    "kserve-gke-accelerator",
    since="0.1",
    on=POD,
    action=Action.MUTATE,
    category=Category.CAPACITY,
    fix="None needed.",
)
def gke_accelerator(review: Review) -> Iterator[Problem]:
    """Selects the GKE accelerator that an InferenceService asks for, as KServe does.

    The annotation `serving.kserve.io/gke-accelerator` becomes a node selector on a Pod with an
    `nvidia.com/gpu` limit. In a namespace that KServe skips, the Pod would take any GPU.
    """
    spec = mapping(review.object, "spec")
    accelerator = text(annotations_of(review.object), PUBLIC + "gke-accelerator")
    limits = (
        mapping(container, "resources", "limits") for container in mappings(spec, "containers")
    )
    if (
        accelerator
        and _is_new_kserve_pod(review)
        and any("nvidia.com/gpu" in limit for limit in limits)
    ):
        spec["nodeSelector"] = {**mapping(spec, "nodeSelector"), _GKE_SELECTOR: accelerator}
        yield Problem(
            review.spec["nodeSelector"], f"selected nodes with the accelerator {accelerator!r}"
        )
