"""What the conditions in `known_bugs.toml` may name."""

from servegate.engine.authoring import DEPLOYMENT, Review
from servegate.platform.ingress.kinds import INGRESS, VIRTUAL_SERVICE
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.platform.kubernetes.autoscalers import AUTOSCALER_NEEDS
from servegate.systems.rollouts import kinds
from servegate.systems.rollouts.denials import UPSTREAM
from servegate.systems.rollouts.features import ARGO_ROLLOUTS
from servegate.systems.rollouts.pods import own_autoscalers, template_of


def _step_replicas(review: Review) -> list[int]:
    """The canary Pods that each step with a weight asks for."""
    replicas = review.spec["replicas"].value
    full = review.spec["strategy"]["canary"]["trafficRouting"]["maxTrafficWeight"].value or 100
    if not (isinstance(replicas, int) and isinstance(full, int)):
        return []
    weights = (weight.value for weight in review.spec.select("strategy.canary.steps[].setWeight"))
    return [
        -(-weight * replicas // full) for weight in weights if isinstance(weight, int) and weight
    ]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.rollouts",
    ARGO_ROLLOUTS,
    UPSTREAM,
    (kinds.ROLLOUT, kinds.ANALYSIS_TEMPLATE, kinds.CLUSTER_ANALYSIS_TEMPLATE, kinds.EXPERIMENT),
    Vocabulary(
        {
            "stepReplicas": _step_replicas,
            "pod": lambda review: [review.derive(template_of)["spec"]],
            "autoscaled": lambda review: [bool(review.derive(own_autoscalers))],
        },
        (INGRESS, VIRTUAL_SERVICE, kinds.ANALYSIS_TEMPLATE),
        {
            "canary": "spec.strategy.canary",
            "blueGreen": "spec.strategy.blueGreen",
            "routing": "canary.trafficRouting",
            "step": "canary.steps[:]",
            "metric": "spec.metrics[:]",
        },
    ),
    (DEPLOYMENT, *AUTOSCALER_NEEDS),
)
