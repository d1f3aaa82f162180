"""The models that the operator's init containers fetch (`InjectModelInitializer`)."""

from dataclasses import dataclass

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import text
from servegate.platform.kubernetes.images import image_name
from servegate.systems.seldon.config import INITIALIZER, config
from servegate.systems.seldon.features import DOWNLOADS_FOR_ANY_NODE, RCLONE
from servegate.systems.seldon.graph import (
    TENSORFLOW,
    TF_SERVING,
    TRITON,
    Node,
    Pod,
    explained,
    pods,
    protocol,
    skips_download,
)
from servegate.systems.seldon.model import operator_variable, release

MODELS = "/mnt/models"
RCLONE_IMAGE = "rclone-storage-initializer"
CLAIM_VOLUME = "kfserving-pvc-source"


@dataclass(slots=True)
class Download:
    # The node or the explainer.
    field: Field
    uri: Field
    # The container that gets the model, and its name.
    container: Field
    target: str
    # Empty for an explainer.
    pod: Field
    # The user's own init container, which takes the place of the operator's.
    initializer: Field | None = None

    @property
    def volume(self) -> str:
        return _suffixed(self.target, "provision-location")

    @property
    def initializer_name(self) -> str:
        return _suffixed(self.target, "model-initializer")

    @property
    def claim(self) -> str:
        uri = self.uri.text
        return uri.removeprefix("pvc://").partition("/")[0] if uri.startswith("pvc://") else ""


def initializer_image(download: Download, review: Review) -> str:
    """The name of the initializer's image, without registry and tag."""
    found = review.derive(config)
    image = (
        download.field["storageInitializerImage"].text
        or operator_variable(review, "RELATED_IMAGE_STORAGE_INITIALIZER")
        or (text(found.sections, INITIALIZER, "image") if found else "")
    )
    if image:
        return image_name(image)
    return "storage-initializer" if release(review).lacks(RCLONE) else RCLONE_IMAGE


def _suffixed(name: str, suffix: str) -> str:
    return f"{name}-{suffix}"[:63].removesuffix("-")


def is_proxied(node: Node, review: Review) -> bool:
    """Whether its container is a proxy in front of TensorFlow Serving."""
    return node.implementation == TENSORFLOW and protocol(review) != "tensorflow"


def _of_pod(pod: Pod, review: Review) -> list[Download]:
    spec = pod.field["spec"]
    own = {field["name"].text: field for field in spec["initContainers"].objects}
    behind_proxy = next((c for c in pod.containers if c["name"].text == TF_SERVING), Field(None))
    found: dict[str, Download] = {}
    for node in pod.nodes:
        uri = node.field["modelUri"]
        if not uri.text or (node.implementation == TRITON and skips_download(review)):
            continue
        proxied = is_proxied(node, review)
        container, target = (behind_proxy, TF_SERVING) if proxied else (node.container, node.name)
        initializer = own.get(_suffixed(target, "model-initializer"))
        is_own = not node.implementation and initializer is None
        if is_own and review.derive(release).lacks(DOWNLOADS_FOR_ANY_NODE):
            continue
        found.setdefault(target, Download(node.field, uri, container, target, spec, initializer))
    return list(found.values())


# The functions below are for `Review.derive`.


def downloads_by_pod(review: Review) -> list[list[Download]]:
    """One list for each of `pods`, and then one for each explainer that has a model."""
    found = [_of_pod(pod, review) for _, pod in review.derive(pods)]
    for _, explainer in review.derive(explained):
        if explainer["modelUri"].text:
            container = explainer["containerSpec"]
            target = container["name"].text
            found.append(
                [Download(explainer, explainer["modelUri"], container, target, Field(None))]
            )
    return found


def downloads(review: Review) -> list[Download]:
    """The downloads that the operator's own init container does."""
    found = review.derive(downloads_by_pod)
    return [download for of_pod in found for download in of_pod if download.initializer is None]
