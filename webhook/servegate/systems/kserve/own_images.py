"""Whether a service runs the Python images of the controller's release, and so has their bugs."""

import re

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import mapping, text
from servegate.systems.kserve import kinds
from servegate.systems.kserve.downloads import storage_container, with_pods
from servegate.systems.kserve.features import KSERVE
from servegate.systems.kserve.llm.presets import INITIALIZER, combined, container, model_pods
from servegate.systems.kserve.model import MODEL_MESH, storage_uris
from servegate.systems.kserve.pods import install_of, named
from servegate.systems.kserve.runtimes import chosen_runtime, wanted_by

# The image of each model format. Its runtime is named kserve-<image>.
_SERVERS = {
    "huggingface": "huggingfaceserver",
    "lightgbm": "lgbserver",
    "paddle": "paddleserver",
    "pmml": "pmmlserver",
    "sklearn": "sklearnserver",
    "xgboost": "xgbserver",
}
# The runtime of each format whose image KServe changes by the Pod's GPUs.
_RUNTIMES = {
    "huggingface": "kserve-huggingfaceserver",
    "pytorch": "kserve-torchserve",
    "tensorflow": "kserve-tensorflow-serving",
    "vLLM": "kserve-vllmserver",
}
_STOCK = re.compile(r"(?:^|/)kserve/([a-z-]+):([^@/]+)")


def _is_own(review: Review, image: str, name: str) -> bool:
    if not (stock := _STOCK.search(image)) or stock[1] != name:
        return False
    tagged, release = KSERVE.observed("its tag", stock[2]), install_of(review).release
    return tagged.known and release.lowest <= tagged.lowest <= release.highest


def own_server(review: Review) -> list[str]:
    """The predictor's model format, if the release's own server runs it.

    Where no runtime is seen, those that come with KServe are assumed.
    """
    wanted = review.derive(wanted_by)
    if wanted is None or wanted.mode == MODEL_MESH or not (name := _SERVERS.get(wanted.format)):
        return []
    if wanted.server["image"] or wanted.server["runtimeVersion"]:
        return []
    if runtime := review.derive(chosen_runtime):
        server = named(mapping(runtime, "spec"), "containers", "kserve-container")
        is_own = _is_own(review, text(server, "image"), name)
    elif wanted.runtime:
        is_own = wanted.runtime.removesuffix("-multinode") == f"kserve-{name}"
    else:
        # With the protocol v2, MLServer is preferred for the formats that it serves.
        is_own = wanted.protocol == "v1" or wanted.format == "huggingface"
    return [wanted.format] * is_own


def runtime_name(review: Review) -> list[str]:
    """The predictor's runtime. Where none is named or seen, KServe's own is assumed."""
    wanted = review.derive(wanted_by)
    if wanted is None or wanted.mode == MODEL_MESH:
        return []
    if name := wanted.runtime or text(review.derive(chosen_runtime), "metadata", "name"):
        return [name]
    # With the protocol v2, Triton serves TensorFlow's models.
    is_triton = wanted.format == "tensorflow" and wanted.protocol.endswith("v2")
    return [_RUNTIMES[wanted.format]] if wanted.format in _RUNTIMES and not is_triton else []


def own_initializer(review: Review) -> list[bool]:
    """Whether the release's own storage initializer makes all of the service's downloads."""
    if review.kind == kinds.LLM_SERVICE.kind:
        found = review.derive(combined)
        if not (found.downloads and found.has_named):
            return []
        pods, fetched = model_pods(found.spec), [(found.spec, found.spec["model"]["uri"].text)]
    elif pods := review.derive(with_pods):
        fetched = [(pod, uri) for pod in pods for _, uri in storage_uris(pod)]
    else:
        return []
    if any(container(pod, INITIALIZER, "initContainers")["image"] for pod in pods):
        return []
    images = {_initializer_image(review, pod, uri) for pod, uri in fetched} or {_configured(review)}
    return [all(_is_own(review, image, INITIALIZER) for image in images if image)]


def _configured(review: Review) -> str:
    """The initializer's image in KServe's ConfigMap. Empty if it is not seen."""
    install = install_of(review)
    is_seen = "storageInitializer" in install.written
    return install.text("storageInitializer", "image") if is_seen else ""


def _initializer_image(review: Review, component: Field, uri: str) -> str:
    chosen = storage_container(review, component, uri)
    return text(chosen and chosen.container, "image") or _configured(review)
