"""On which releases of KServe our denials hold."""

from servegate.engine.rule import Review
from servegate.objects.versions import Feature, VersionRange
from servegate.platform.upstream import Upstream
from servegate.systems.kserve.kinds import LLM_CONFIG, LLM_SERVICE
from servegate.systems.kserve.llm import controller as llm
from servegate.systems.kserve.pods import install_of


def _release(review: Review) -> VersionRange:
    if review.kind in (LLM_SERVICE.kind, LLM_CONFIG.kind):
        return review.derive(llm.release)
    return review.derive(install_of).release


UPSTREAM = Upstream(
    _release,
    llm.CONTROLLER_NEEDS,
    own_rules=frozenset(
        {
            *("kserve-shadow-invalid", "kserve-shadow-unsupported", "kserve-model-missing"),
            # An untried model would take all traffic, or a ready Pod would answer no request.
            *("kserve-canary-ignored", "kserve-canary-range", "kserve-agent-missing"),
        }
    ),
    fork=lambda review: "OpenShift AI's" if review.derive(install_of).fork else "",
    later_fields={
        "*.scaleTarget": Feature((0, 9, 0)),
        "*.annotations": Feature((0, 11, 0)),
        "*.labels": Feature((0, 11, 0)),
        "*.deploymentStrategy": Feature((0, 13, 0)),
        "*.workerSpec": Feature((0, 14, 0)),
        "*.autoScaling": Feature((0, 15, 0)),
        "canary": Feature((0, 20, 0)),
        "scaling": Feature((0, 17, 0)),
        # Whether both phases use one actuator is checked from v0.18.
        "prefill.scaling": Feature((0, 18, 0)),
        "router.scheduler.config": Feature((0, 17, 0)),
        "router.scheduler.replicas": Feature((0, 17, 0)),
        "router.route.group": Feature((0, 20, 0)),
        "router.route.weight": Feature((0, 20, 0)),
        "kvCacheOffloading": Feature((0, 20, 0)),
        "prefill.kvCacheOffloading": Feature((0, 20, 0)),
    },
    later_rules={
        "kserve-graph-refused": Feature((0, 10, 0)),
        "kserve-name-too-long": Feature((0, 9, 0)),
    },
)
