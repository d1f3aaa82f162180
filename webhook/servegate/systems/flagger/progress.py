"""What a Canary is doing, by its status (`pkg/canary/status.go`)."""

from collections.abc import Iterator

from servegate.engine.objects import text
from servegate.engine.parts import running
from servegate.engine.progress import NO_STATUS, Health, Part, Status, conditions_of
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.target import TARGET_NEEDS, target_of

_GATES = {"Waiting": "confirm-rollout", "WaitingPromotion": "confirm-promotion"}
_AT_REST = ("Initialized", "Succeeded")


def threshold_of(review: Review) -> int:
    return max(review.spec.at("analysis.threshold").integer or 1, 1)


def _status(review: Review) -> Iterator[Status]:
    status = review.root["status"]
    phase, failed = status["phase"].text, status["failedChecks"].integer or 0
    message = text(conditions_of(review.object).get("Promoted"), "message")
    weight, iterations = status["canaryWeight"].integer or 0, status["iterations"].integer
    where = f"iteration {iterations}" if iterations else f"weight {weight}"
    if review.spec["suspend"].is_true:
        yield Status(Health.WAITING, "suspended", advice="Remove spec.suspend.")
    elif not phase:
        yield NO_STATUS
    elif phase == "Failed":
        advice = "Change the target's Pod template to start another release."
        causes = (message,) if message else ()
        summary = "the last release was rolled back"
        yield Status(Health.DEGRADED, summary, causes, advice, vague=True)
    elif phase in _GATES:
        advice = f"Open the gate: each {_GATES[phase]} webhook must answer 200."
        yield Status(Health.WAITING, f"{phase} at {where}", advice=advice)
    elif phase in _AT_REST:
        yield Status(Health.HEALTHY, f"{phase}; no release is under way")
    elif phase == "Progressing" and failed:
        cause = f"failed checks: {failed}; Flagger rolls back at {threshold_of(review)}"
        # The count is never reset within a release, so it may have moved on since.
        yield Status(Health.PROGRESSING, f"analysing at {where}", (cause,), vague=True)
    elif phase == "Progressing":
        yield Status(Health.PROGRESSING, f"analysing at {where}")
    else:
        yield Status(Health.PROGRESSING, phase)


def _parts(review: Review) -> Iterator[Part]:
    if target := target_of(review):
        yield from running(target.root.at("spec.selector.matchLabels").mapping)
        if target.label:
            yield from running({target.label: f"{target.value}-primary"})


STATUS = Reader(CANARY, _status)
PARTS = Reader(CANARY, _parts, TARGET_NEEDS)
