"""What an InferenceService is doing, by its status, and what a change to it will do."""

from collections.abc import Iterator

from servegate.engine.objects import mapping
from servegate.engine.parts import deployments, running
from servegate.engine.progress import (
    NO_STATUS,
    Health,
    Part,
    Plan,
    Status,
    Step,
    conditions_of,
    said_by,
)
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_GRAPH, INFERENCE_SERVICE, LLM_SERVICE, POD
from servegate.systems.kserve.model import KNATIVE, is_stopped, known_mode

_GIVEN_UP = ("BlockedByFailedLoad", "InvalidSpec")
# An ordinary start passes through conditions that are False for other reasons.
_FATAL = ("Failed", "Exceeded", "Error", "Invalid", "NotFound", "Rejected", "ExitCode")
_NO_ROLLBACK = "KServe checks only readiness: a bad model takes traffic until a person reverts it."


def _status(review: Review) -> Iterator[Status]:
    conditions, model = (
        conditions_of(review.object),
        mapping(review.object, "status", "modelStatus"),
    )
    ready = conditions.get("Ready", {})
    failing = [
        each
        for name, each in sorted(conditions.items(), key=lambda item: item[0] == "Ready")
        if each.get("status") != "True" and name != "Stopped" and said_by(each)
    ]
    given_up = model.get("transitionStatus") in _GIVEN_UP
    said = [said_by(mapping(model, "lastFailureInfo"))] if given_up else []
    causes = tuple(dict.fromkeys(filter(None, [*said, *map(said_by, failing)])))
    serves = ready.get("status") == "True"
    if is_stopped(review.object):
        yield Status(Health.WAITING, "stopped", advice="Remove serving.kserve.io/stop.")
    elif given_up and serves:
        yield Status(Health.STUCK, "the last change did not load; the one before serves", causes)
    elif given_up:
        yield Status(Health.DEGRADED, f"not ready: {model['transitionStatus']}", causes)
    elif not conditions:
        yield NO_STATUS
    elif any(word in str(each.get("reason")) for each in failing for word in _FATAL):
        health = Health.STUCK if serves else Health.DEGRADED
        yield Status(health, "ready, but for its last change" if serves else "not ready", causes)
    elif serves:
        yield Status(Health.HEALTHY, "ready")
    else:
        yield Status(Health.PROGRESSING, "not ready yet", causes)


def _parts(review: Review) -> Iterator[Part]:
    labels = {POD.label: review.name}
    yield from (*running(labels), deployments(labels))


def _plan(review: Review) -> Iterator[Plan]:
    predictor, mode = review.spec["predictor"], known_mode(review)
    percent, pods = predictor["canaryTrafficPercent"].integer, predictor["minReplicas"].integer
    pods = max(pods or 1, 1)
    if not mode and percent is not None:
        yield Plan("unknown: only Knative mode reads canaryTrafficPercent", [], _NO_ROLLBACK)
    elif mode != KNATIVE:
        steps = [Step("replace the Pods", 100, pods, gates=("readiness",))]
        yield Plan("all at once", steps, _NO_ROLLBACK)
    else:
        steps = [Step("start a revision", 0, pods, gates=("readiness",))]
        if percent is not None and percent < 100:
            steps.append(Step("canaryTrafficPercent", percent, waits_for_person=True))
        yield Plan("Knative revisions", [*steps, Step("promote", 100)], _NO_ROLLBACK)


STATUSES = tuple(Reader(on, _status) for on in (INFERENCE_SERVICE, INFERENCE_GRAPH, LLM_SERVICE))
PARTS = Reader(INFERENCE_SERVICE, _parts)
PLAN = Reader(INFERENCE_SERVICE, _plan, (INSTALL,))
