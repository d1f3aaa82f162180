"""KServe's LLM controller, which is a program of its own, and what differs between its releases."""

from servegate.engine.rule import Review
from servegate.objects.raw import Json, namespace_of
from servegate.objects.versions import Feature, VersionRange
from servegate.platform.kubernetes.controllers import finder
from servegate.platform.kubernetes.deployments import container_named, release_of
from servegate.systems.kserve.controller import INSTALL, manager_spec
from servegate.systems.kserve.features import KSERVE
from servegate.systems.kserve.kinds import LLM_SERVICE
from servegate.systems.kserve.pods import install_of

# Before, the controller used the pools of inference.networking.x-k8s.io.
STABLE_POOLS = Feature((0, 17, 0))
# The built-in presets pass `args` through a shell's `eval`.
EVALUATES_ARGUMENTS = Feature((0, 18, 0))
LORA = Feature((0, 19, 0))
MODEL_CACHE = Feature((0, 19, 0))
# A Pod's own storage-initializer is merged over KServe's.
MERGES_INITIALIZER = Feature((0, 20, 0))
SINGLE_NODE_TENSOR = Feature((0, 20, 0))
NON_ROOT_PRESETS = Feature((0, 18, 0))
# On the main branch after v0.20.0. Before, a template sees only the service's own spec.
RENDERS_MERGED_SPEC = Feature((0, 21, 0))

_MANAGERS = finder(manager_spec("llmisvc-controller-manager", LLM_SERVICE), list, optional=True)
CONTROLLER_NEEDS = (INSTALL, _MANAGERS)


def manager(review: Review) -> Json | None:
    """The LLM controller runs in KServe's namespace, which has been ranked already."""
    home = install_of(review).namespace
    candidates = review.cluster.view(_MANAGERS).at(home)
    return next((found for found in candidates if namespace_of(found) == home), None)


def release(review: Review) -> VersionRange:
    """The LLM controller's release, else that of the rest of KServe."""
    if found := review.derive(manager):
        own = release_of(KSERVE, found, container_named(found, "manager"))
        if own.known:
            return review.settings.release(own)
    return install_of(review).release
