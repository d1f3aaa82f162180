"""What an InferenceService is doing, by its status, and what a change to it will do."""

from collections.abc import Iterator

from servegate.engine.rule import Review
from servegate.objects.raw import Json, annotations_of, mapping, name_of, text
from servegate.platform.status.causes import Cause, Rank, Reason, facts, kubectl
from servegate.platform.status.parts import Observation, Parts, is_ready
from servegate.platform.status.pod_health import is_live, merged, workload_of
from servegate.platform.status.progress import (
    NO_STATUS,
    Health,
    Plan,
    Status,
    Step,
    conditions_of,
    said_by,
)
from servegate.platform.system import Observer, Reader
from servegate.systems.kserve.controller import INSTALL, MANAGERS, REACH_NEEDS, reach_in
from servegate.systems.kserve.kinds import INFERENCE_GRAPH, INFERENCE_SERVICE, LLM_SERVICE, POD
from servegate.systems.kserve.model import KNATIVE, is_stopped, known_mode
from servegate.systems.kserve.pods import (
    INITIALIZER,
    MODEL_PATH,
    SOURCE_URI,
    is_provisioned,
    wants_model,
)
from servegate.systems.kserve.uris import shown

# The seconds that a server may take to load its model; a language model takes longer.
_LOADING, _LOADING_LLM = 300, 1800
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
        condition
        for name, condition in sorted(conditions.items(), key=lambda item: item[0] == "Ready")
        if condition.get("status") != "True" and name != "Stopped" and said_by(condition)
    ]
    given_up = model.get("transitionStatus") in _GIVEN_UP
    said = [said_by(mapping(model, "lastFailureInfo"))] if given_up else []
    causes = tuple(dict.fromkeys(filter(None, [*said, *map(said_by, failing)])))
    serves = ready.get("status") == "True"
    # KServe calls a load failed as soon as a container has ended once.
    of_pods = model.get("transitionStatus") == "BlockedByFailedLoad"
    if is_stopped(review.object):
        yield Status(Health.WAITING, "stopped", advice="Remove serving.kserve.io/stop.")
    elif given_up and serves:
        summary = "the last change did not load; the one before serves"
        yield Status(Health.STUCK, summary, causes, of_pods=of_pods)
    elif given_up:
        summary = f"not ready: {model['transitionStatus']}"
        yield Status(Health.DEGRADED, summary, causes, of_pods=of_pods)
    elif not conditions:
        yield NO_STATUS
    elif any(word in str(condition.get("reason")) for condition in failing for word in _FATAL):
        health = Health.STUCK if serves else Health.DEGRADED
        yield Status(health, "ready, but for its last change" if serves else "not ready", causes)
    elif serves:
        yield Status(Health.HEALTHY, "ready")
    else:
        yield Status(Health.PROGRESSING, "not ready yet", causes)


def _observe_service(review: Review, parts: Parts, status: Status) -> Observation:
    seen = _observe(review, parts, status, {POD.label: review.name})
    pods = [pod for workload in seen.workloads for pod in workload.pods if is_live(pod)]
    lacking = [pod for pod in pods if not is_ready(pod) and _lacks_model(pod)]
    causes = list(merged(_model_missing(review, pod) for pod in lacking))
    return seen._replace(
        causes=causes, controllers=review.cluster.view(MANAGERS).at(review.namespace)
    )


def _observe_graph(review: Review, parts: Parts, status: Status) -> Observation:
    seen = _observe(review, parts, status, {"serving.kserve.io/inferencegraph": review.name})
    return seen._replace(controllers=review.cluster.view(MANAGERS).at(review.namespace))


def _observe_llm(review: Review, parts: Parts, status: Status) -> Observation:
    labels = {
        "app.kubernetes.io/name": review.name,
        "app.kubernetes.io/part-of": "llminferenceservice",
    }
    return _observe(review, parts, status, labels)._replace(patience=_LOADING_LLM)


def _observe(review: Review, parts: Parts, status: Status, labels: Json) -> Observation:
    if status is NO_STATUS or is_stopped(review.object):
        return Observation()
    workload = workload_of(parts, labels)
    if status.health is Health.DEGRADED and any(map(is_ready, workload.old_pods)):
        # KServe calls the service not ready when a new Pod is refused, though requests are still
        # answered.
        summary = "the last change does not come up; the old revision serves"
        status = status._replace(health=Health.STUCK, summary=summary)
    # `status.observedGeneration` is that of a Deployment, so it does not tell whether KServe lags.
    return Observation([workload], status=status, patience=_LOADING, downloaders=(INITIALIZER,))


def _lacks_model(pod: Json) -> bool:
    return wants_model(pod) and not is_provisioned(pod)


def _model_missing(review: Review, pod: Json) -> Cause:
    uri, reach = (
        shown(text(annotations_of(pod), SOURCE_URI)),
        reach_in(review.namespace, review.cluster),
    )
    why = "KServe's Pod mutator was not called when the Pod was made"
    fix = "Delete the Pod, so that its replacement passes through admission."
    command = kubectl(review.namespace, "delete", "pod", name_of(pod))
    if reach.skipped:
        command = "servegate doctor"
        why = f"KServe's Pod mutator skips this namespace, {reach.why}"
        fix = (
            "Install servegate, which adds the initializer here, or let KServe's mutator see the"
            " namespace. Only then delete the Pod: until then its replacement lacks the model too."
        )
    return Cause(
        f"Pod {name_of(pod)}",
        f"the Pod has no storage initializer, so nothing puts {uri} at {MODEL_PATH}",
        Reason.MODEL_MISSING,
        Rank.ROOT,
        fix,
        facts(why=why),
        command,
    )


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
OBSERVERS = (
    Observer(INFERENCE_SERVICE, _observe_service, (MANAGERS, *REACH_NEEDS)),
    Observer(INFERENCE_GRAPH, _observe_graph, (MANAGERS,)),
    Observer(LLM_SERVICE, _observe_llm),
)
PLAN = Reader(INFERENCE_SERVICE, _plan, (INSTALL,))
