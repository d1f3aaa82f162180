"""KServe's LLM controller, which is a program of its own, and what differs between its releases."""

from collections.abc import Iterator

from servegate.engine.cluster import Index, Unreadable
from servegate.engine.evidence import Feature, Release
from servegate.engine.objects import Json, labels_of, name_of, namespace_of
from servegate.engine.resources import DEPLOYMENT
from servegate.engine.rule import Review
from servegate.engine.workloads import container_named, release_of
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.features import KSERVE
from servegate.systems.kserve.pods import install_of

# Before, it used the pools of inference.networking.x-k8s.io.
STABLE_POOLS = Feature((0, 17, 0))
# The built-in presets pass `args` through a shell's `eval`.
EVALUATES_ARGUMENTS = Feature((0, 18, 0))
LORA = Feature((0, 19, 0))
SINGLE_NODE_TENSOR = Feature((0, 20, 0))
NON_ROOT_PRESETS = Feature((0, 18, 0))
# On the main branch after v0.20.0. Before, a template sees only the service's own spec.
RENDERS_MERGED_SPEC = Feature((0, 21, 0))

_MANAGER = "llmisvc-controller-manager"


def _manager_key(deployment: Json) -> Iterator[str]:
    if _MANAGER in (name_of(deployment), labels_of(deployment).get("control-plane")):
        yield namespace_of(deployment)


_MANAGERS = Index(DEPLOYMENT, _manager_key)
CONTROLLER_NEEDS = (INSTALL, _MANAGERS)


def manager(review: Review) -> Json | None:
    try:
        return next(iter(review.cluster.lookup(_MANAGERS, install_of(review).namespace)), None)
    except Unreadable:
        return None


def release(review: Review) -> Release:
    """The LLM controller's, else that of the rest of KServe."""
    if found := review.derive(manager):
        own = release_of(KSERVE, found, container_named(found, "manager"))
        if own.known:
            return review.settings.release(own)
    return install_of(review).release
