"""What a Rollout is doing, by its status (`utils/rollout/rolloututil.go`)."""

from collections.abc import Iterator

from servegate.engine.cluster import Resource
from servegate.engine.fields import Field
from servegate.engine.objects import Json, Kind, mappings, text
from servegate.engine.parts import running
from servegate.engine.progress import NO_STATUS, Health, Part, Status, conditions_of, said_by
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.systems.rollouts.kinds import EXPERIMENT, ROLLOUT
from servegate.systems.rollouts.model import HASH_LABEL, rollout_of

_ANALYSIS_RUN = Resource(
    Kind("argoproj.io", "AnalysisRun"), "analysisruns", ("v1alpha1",), live=True
)
_BAD = ("Failed", "Error", "Inconclusive")


def is_releasing(review: Review) -> bool:
    status = review.root["status"]
    return status["stableRS"].text not in ("", status["currentPodHash"].text)


def step_index(review: Review) -> int | None:
    """None unless a release is under way."""
    status = review.root["status"]
    under_way = is_releasing(review) and not status["abort"].is_true
    return status["currentStepIndex"].integer if under_way else None


def _status(review: Review) -> Iterator[Status]:
    status, conditions = review.root["status"], conditions_of(review.object)
    phase, message = status["phase"].text, status["message"].text
    steps, index = review.derive(rollout_of).steps, step_index(review)
    step = steps[index] if index is not None and 0 <= index < len(steps) else Field(None)
    where = f" at step {(index or 0) + 1} of {len(steps)}" if step.given else ""
    paused_for = {each["reason"].text for each in status["pauseConditions"].objects}
    causes = (message,) if message else ()

    def run(verb: str) -> str:
        return f"kubectl argo rollouts {verb} {review.name} -n {review.namespace}"

    if invalid := conditions.get("InvalidSpec"):
        yield Status(Health.DEGRADED, "its controller refuses the spec", (said_by(invalid),))
    elif status["abort"].is_true:
        advice = f"Release a mended version, or try this one again: {run('retry rollout')}"
        yield Status(Health.DEGRADED, "the release was aborted", causes, advice)
    elif not phase:
        yield NO_STATUS
    elif phase == "Degraded":
        yield Status(Health.DEGRADED, f"it makes no progress{where}", causes)
    elif any(each.startswith("Inconclusive") for each in paused_for):
        advice = f"Decide: {run('promote')}, or abort"
        yield Status(Health.STUCK, f"paused{where} by an inconclusive result", causes, advice)
    elif review.spec["paused"].is_true:
        yield Status(Health.WAITING, f"paused{where} by spec.paused", advice=run("promote"))
    elif phase == "Paused" and _ends_by_itself(review, step):
        yield Status(Health.PROGRESSING, f"in a timed pause{where}")
    elif phase == "Paused":
        yield Status(Health.WAITING, f"paused{where} until it is promoted", advice=run("promote"))
    elif (failure := conditions.get("ReplicaFailure", {})).get("status") == "True":
        yield Status(Health.STUCK, f"it cannot make Pods{where}", (said_by(failure),))
    elif _is_behind(review):
        yield Status(Health.PROGRESSING, "its controller has not yet acted on the last change")
    elif phase == "Healthy":
        ready = status["availableReplicas"].integer or 0
        yield Status(Health.HEALTHY, f"no release is under way; available Pods: {ready}")
    else:
        yield Status(Health.PROGRESSING, f"{message or phase}{where}")


def _ends_by_itself(review: Review, step: Field) -> bool:
    blue_green = review.spec.at("strategy.blueGreen")
    if blue_green["autoPromotionEnabled"].value is False:
        return False
    return step["pause"]["duration"].given or bool(blue_green["autoPromotionSeconds"])


def _is_behind(review: Review) -> bool:
    seen = review.root.at("status.observedGeneration").text
    generation = review.root.at("metadata.generation").integer or 0
    return seen.isdecimal() and len(seen) < 19 and int(seen) < generation


def _parts(review: Review) -> Iterator[Part]:
    status = review.root["status"]
    if revision := status["currentPodHash"].text:
        labels = {HASH_LABEL: revision}
        yield from running(labels)
        # After an abort the status no longer names the run that failed.
        if status["abort"].is_true:
            yield Part(_ANALYSIS_RUN, _run_faults, labels=labels)
    for run in () if status["abort"].is_true else status.select("*.*.name"):
        if run.text and run.parent and str(run.parent.key).endswith("AnalysisRunStatus"):
            yield Part(_ANALYSIS_RUN, _run_faults, run.text)
    if experiment := status.at("canary.currentExperiment").text:
        yield Part(EXPERIMENT, _run_faults, experiment)


def _run_faults(run: Json) -> Iterator[str]:
    results = [
        each
        for each in mappings(run, "status", "metricResults")
        if not each.get("dryRun") and (each.get("phase") in _BAD or each.get("consecutiveError"))
    ]
    for result in results:
        bad = [each for each in mappings(result, "measurements") if each.get("phase") in _BAD]
        last = bad[-1] if bad else result
        detail = text(last, "message") or f"measured {text(last, 'value') or 'nothing'}"
        yield f"metric {text(result, 'name')!r}: {text(last, 'phase')}, {detail}"
    if not results and (phase := text(run, "status", "phase")) in _BAD:
        yield f"{phase}: {text(run, 'status', 'message')}"


STATUS = Reader(ROLLOUT, _status)
PARTS = Reader(ROLLOUT, _parts)
