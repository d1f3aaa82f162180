"""The mode itself, and settings that nothing reads in it."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    Served,
    nearest,
    rule,
    suggestion,
    unsafe,
)
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE, KNATIVE_SERVICE, MESH_PREDICTOR
from servegate.systems.kserve.model import (
    KNATIVE,
    MODE_ANNOTATION,
    MODEL_MESH,
    known_mode,
    mode,
    own_components,
    server_of,
)
from servegate.systems.kserve.pods import PUBLIC, annotation, install_of
from servegate.systems.kserve.runtimes import RUNTIME_NEEDS
from servegate.systems.kserve.workloads import workloads

_CONTROLLERS = {
    KNATIVE: ("Knative Serving", KNATIVE_SERVICE),
    MODEL_MESH: ("ModelMesh", MESH_PREDICTOR),
}
_ANNOTATIONS = (
    *("deploymentMode", "autoscalerClass", "storageSecretName", "gke-accelerator", "stop"),
    *("enable-tag-routing", "enable-metric-aggregation", "enable-prometheus-scraping"),
    *("disable-localmodel", "disable-auto-update", "storage-initializer-uid", "nodegroup"),
    *("gpu-resource-types", "targetUtilizationPercentage", "secretKey", "schemaPath"),
)
_NOT_IN_MESH = ("minReplicas", "maxReplicas", "nodeSelector", "tolerations", "logger", "batcher")


@rule(
    "kserve-mode-unavailable",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(INSTALL, Served(KNATIVE_SERVICE), Served(MESH_PREDICTOR)),
    fix=f"Install it, or create the service with the annotation {MODE_ANNOTATION}: RawDeployment.",
)
def mode_unavailable(review: Review) -> Iterator[Problem]:
    """The service is in Knative or ModelMesh mode, and that is not installed.

    Knative mode is KServe's default. Without Knative it records one event and gives up; a
    ModelMesh service it leaves alone (`inferenceservice/controller.go`). Only a cluster or a
    snapshot can tell.
    """
    if needed := _CONTROLLERS.get(review.derive(known_mode)):
        title, resource = needed
        if review.cluster.serves(resource) is False:
            field = annotation(review, MODE_ANNOTATION)
            described = review.derive(mode).described
            message = f"it is in {described}, and {title} is not installed, so no Pod is made"
            yield Problem(field if field else review.root, message)


@rule(
    "kserve-update-disabled",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=(INSTALL,),
    fix="Remove the annotation to roll the change out.",
)
def update_disabled(review: Review) -> Iterator[Problem]:
    """The spec changes while `disable-auto-update` is on, so nothing is rolled out.

    The annotation is meant to hold back a runtime's changes, but KServe skips the whole reconcile
    of a service that is ready (`inferenceservice/controller.go`).
    """
    field, old = annotation(review, PUBLIC + "disable-auto-update"), Field(review.old)
    if field.text != "true" or old["spec"].value == review.spec.value:
        return
    conditions = old["status"]["conditions"]
    ready = any(
        (condition["type"].text, condition["status"].text) == ("Ready", "True")
        for condition in conditions
    )
    if ready and not install_of(review).release.lacks(features.FROZEN_SERVICES):
        yield Problem(field, "KServe does not act on this change while the service is ready")


@rule(
    "kserve-setting-ignored",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=RUNTIME_NEEDS,
    fix="Remove it.",
)
def setting_ignored(review: Review) -> Iterator[Problem]:
    """A field of the predictor has no effect.

    `runtimeVersion` replaces an image's tag, and from v0.16 leaves one that is pinned by a digest
    alone (`UpdateImageTag`). Earlier releases overwrite the digest, which
    `bug-kserve-digest-overwritten` reports. ModelMesh runs models in shared Pods, which only the
    ServingRuntime shapes.
    """
    predictor = review.spec["predictor"]
    server = server_of(predictor)
    if review.derive(known_mode) == MODEL_MESH:
        own = [server[key] for key in ("resources", "args", "env", "runtimeVersion")]
        for field in filter(None, own + [predictor[key] for key in _NOT_IN_MESH]):
            message = "ModelMesh runs the model in its runtime's Pods, and does not read this"
            yield Problem(field, message, "Set it on the ServingRuntime.", str(field.key))
    elif version := server["runtimeVersion"]:
        if install_of(review).release.lacks(features.KEEPS_DIGEST):
            return
        for workload in review.derive(workloads)[:1]:
            if "@sha256:" in workload.containers[0]["image"].text:
                message = "the image is pinned by a digest, so this version is not used"
                yield Problem(version, message, "Set `image` instead.", action=Action.AUDIT)


@rule(
    "kserve-annotation-misspelt",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Correct its name.",
)
def annotation_misspelt(review: Review) -> Iterator[Problem]:
    """An annotation is nearly one of KServe's, which compares names exactly.

    It is copied to the Pods like any other, and has no effect.
    """
    for holder in (review.root["metadata"], *review.derive(own_components)):
        for field in holder["annotations"].entries:
            prefix, _, name = str(field.key).partition("/")
            if prefix not in ("serving.kserve.io", "kserve.io") or (
                name in _ANNOTATIONS and prefix != "kserve.io"
            ):
                continue
            meant = nearest(name, _ANNOTATIONS, 0.88)
            if meant and PUBLIC + meant not in holder["annotations"]:
                # A mode that starts to count can make other fields wrong.
                renames = PUBLIC + meant != MODE_ANNOTATION
                yield Problem(
                    field,
                    "KServe does not know this annotation",
                    suggestion(PUBLIC + meant),
                    subject=name,
                    remedy=unsafe(field.rename(PUBLIC + meant)) if renames else None,
                )
