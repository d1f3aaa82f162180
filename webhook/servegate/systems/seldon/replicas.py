"""Which settings leave a predictor's Deployments without pods."""

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import sequence
from servegate.systems.seldon.model import Predictor, has_separate_orchestrator


def replica_counts(predictor: Predictor, review: Review) -> list[Field | None]:
    """For each of its Deployments that has no autoscaler, the count that holds, if one is set."""
    own = predictor.field
    inherited = [own["replicas"], review.spec["replicas"]]
    # The strongest setting comes first.
    chains = [
        [component["replicas"], *inherited]
        for component in own["componentSpecs"].objects or [own["componentSpecs"][0]]
        if not (component["hpaSpec"].given or component["kedaSpec"].given)
    ]
    if predictor.has_orchestrator and has_separate_orchestrator(review.object):
        chains.append([own["svcOrchSpec"]["replicas"], *inherited])
    if own["explainer"]["type"].text:
        # An inherited 0 beats the explainer's own count, and any other number does not.
        chains += [inherited, [own["explainer"]["replicas"]]]
    return [next((field for field in chain if field.integer is not None), None) for chain in chains]


def zeroed_by(predictor: Predictor, review: Review) -> Field | None:
    """The field that leaves one of the predictor's Deployments without replicas, if any."""
    counts = replica_counts(predictor, review)
    return next((count for count in counts if count is not None and count.integer == 0), None)


def may_idle_by(predictor: Predictor) -> Field | None:
    """The field that lets an autoscaler take one of the predictor's Deployments to zero, if any."""
    for component in predictor.field["componentSpecs"].objects:
        keda = component["kedaSpec"]
        if not keda.given:
            if (least := component["hpaSpec"]["minReplicas"]).integer == 0:
                return least
        # These two triggers measure running pods, so KEDA keeps one.
        elif any(
            trigger["type"].text not in ("cpu", "memory") for trigger in keda["triggers"].objects
        ):
            if not (least := keda["minReplicaCount"]).integer:
                return least
            if (idle := keda["idleReplicaCount"]).integer == 0:
                return idle
    return None


def may_stop(predictor: Predictor, review: Review) -> bool:
    """False where neither `zeroed_by` nor `may_idle_by` can find a field.

    This is much quicker to see.
    """
    raw = predictor.raw
    holders = review.object.get("spec"), raw, raw.get("svcOrchSpec"), raw.get("explainer")
    for holder in (*holders, *sequence(raw, "componentSpecs")):
        if type(holder) is dict and (
            holder.get("replicas") == 0 or "hpaSpec" in holder or "kedaSpec" in holder
        ):
            return True
    return False
