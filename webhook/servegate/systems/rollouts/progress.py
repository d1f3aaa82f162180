"""What a Rollout is doing, by its status (`utils/rollout/rolloututil.go`)."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import (
    Json,
    annotations_of,
    controller_of,
    labels_of,
    mappings,
    name_of,
    text,
)
from servegate.objects.redaction import keeping
from servegate.platform.status.causes import Cause, Rank, Reason, brief, kubectl
from servegate.platform.status.health import overdue_since
from servegate.platform.status.parts import Observation, Parts, Workload, is_ready
from servegate.platform.status.pod_health import traces, workload_causes, workload_of
from servegate.platform.status.progress import (
    NO_STATUS,
    Health,
    Status,
    conditions_of,
    moment,
    said_by,
)
from servegate.platform.status.traffic import Route, shares
from servegate.platform.system import Observer, Reader
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS, controller_for
from servegate.systems.rollouts.kinds import EXPERIMENT, ROLLOUT
from servegate.systems.rollouts.model import HASH_LABEL, rollout_of
from servegate.systems.rollouts.runs import ANALYSIS_RUN, BAD, REVISION, run_causes

_EXPERIMENT = replace(EXPERIMENT, slim=keeping("status"))
_DEFAULT_DEADLINE = 600
# How the reasons of Events about an analysis or an abort start. The runs themselves say more.
_OF_ANALYSIS = ("RolloutAborted", "AnalysisRun", "Experiment")


def is_releasing(review: Review) -> bool:
    status = review.root["status"]
    return status["stableRS"].text not in ("", status["currentPodHash"].text)


def step_index(review: Review) -> int | None:
    """The index of the current step, or None unless a release is under way."""
    status = review.root["status"]
    under_way = is_releasing(review) and not status["abort"].is_true
    return status["currentStepIndex"].integer if under_way else None


def _status(review: Review) -> Iterator[Status]:
    status, conditions = review.root["status"], conditions_of(review.object)
    phase, message = status["phase"].text, status["message"].text
    steps, index = review.derive(rollout_of).steps, step_index(review)
    step = steps[index] if index is not None and 0 <= index < len(steps) else Field(None)
    where = f" at step {(index or 0) + 1} of {len(steps)}" if step.given else ""
    paused_for = {condition["reason"].text for condition in status["pauseConditions"].objects}
    causes = (message,) if message else ()

    def run(verb: str) -> str:
        return f"kubectl argo rollouts {verb} {review.name} -n {review.namespace}"

    progress = text(conditions.get("Progressing"), "reason")
    if _is_behind(review):
        yield Status(Health.PROGRESSING, "its controller has not yet acted on the last change")
    elif invalid := conditions.get("InvalidSpec"):
        yield Status(Health.DEGRADED, "its controller refuses the spec", (said_by(invalid),))
    elif status["abort"].is_true:
        advice = f"Release a fixed version, or try this one again: {run('retry rollout')}"
        yield Status(Health.DEGRADED, "the release was aborted", causes, advice)
    elif not phase:
        yield NO_STATUS
    elif phase == "Degraded" and progress == "RolloutAborted":
        yield Status(Health.PROGRESSING, f"starting again after an abort{where}")
    elif phase == "Degraded":
        yield Status(Health.DEGRADED, f"it makes no progress{where}", causes, vague=True)
    elif any(reason.startswith("Inconclusive") for reason in paused_for):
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
    elif phase == "Healthy":
        ready = status["availableReplicas"].integer or 0
        yield Status(Health.HEALTHY, f"no release is under way; available Pods: {ready}")
    else:
        # Throughout a canary's steps the message says that old replicas are pending termination.
        doing = f"releasing{where}" if where else message or phase
        running = [
            run["name"].text for run in _named_runs(review) if run["status"].text == "Running"
        ]
        yield Status(
            Health.PROGRESSING, doing + "".join(f"; AnalysisRun {name} runs" for name in running)
        )


def _named_runs(review: Review) -> list[Field]:
    entries = review.root["status"].select("*.*")
    return [entry for entry in entries if str(entry.key).endswith("AnalysisRunStatus")]


def _ends_by_itself(review: Review, step: Field) -> bool:
    blue_green = review.spec.at("strategy.blueGreen")
    if blue_green["autoPromotionEnabled"].value is False:
        return False
    return step["pause"]["duration"].given or bool(blue_green["autoPromotionSeconds"])


def _generation_seen(review: Review) -> int | None:
    """The generation that the controller has observed. Old releases wrote a hash in that field."""
    seen = review.root.at("status.observedGeneration").text
    return int(seen) if seen.isdecimal() and len(seen) < 19 else None


def _is_behind(review: Review) -> bool:
    seen = _generation_seen(review)
    return seen is not None and seen < (review.root.at("metadata.generation").integer or 0)


def by_ready_pods(old: int, new: int) -> Route:
    """Without a router, a Service shares requests among the Pods that are ready."""
    if not old + new:
        return Route("no Pod is ready", [], read=False)
    return Route("split by ready Pods", shares([("old Pods", old), ("new Pods", new)]))


def _observe(review: Review, parts: Parts, status: Status) -> Observation:
    obj, stored = review.object, review.root["status"]
    controller = controller_for(obj, review.namespace, review.cluster, review.settings)
    seen = Observation(
        controllers=controller.deployments,
        overdue_since=overdue_since(obj, _generation_seen(review), parts),
    )
    # While its controller is behind, the status names the parts of the release before.
    if not (revision := stored["currentPodHash"].text) or seen.overdue_since:
        return seen
    workload = _revision(review, parts, revision)
    route = None
    if is_releasing(review):
        workload = workload._replace(
            old_pods=_revision(review, parts, stored["stableRS"].text).pods
        )
        if "canary" in review.spec["strategy"] and not review.derive(rollout_of).routed:
            old, new = (sum(map(is_ready, pods)) for pods in (workload.old_pods, workload.pods))
            route = by_ready_pods(old, new) if workload.old_pods else None
    causes = list(_analysis_causes(review, parts, revision))
    aborted = stored["abort"].is_true
    # After any other abort, the Events of its Pods are only those of an ordinary start.
    if aborted and _timed_out(review, parts, revision):
        causes += traces(workload, parts)
        seen = seen._replace(
            status=status._replace(summary="the release timed out, and was aborted")
        )
    created = [moment(made, "metadata", "creationTimestamp") for made in workload.replica_sets]
    return seen._replace(
        workloads=[workload],
        causes=causes,
        since=max(created, default=0),
        explains=lambda event: text(event, "reason").startswith(_OF_ANALYSIS),
        route=route,
    )


def _timed_out(review: Review, parts: Parts, revision: str) -> bool:
    """The status says so only until the controller's next pass, and then only an Event does."""
    said = [text(event, "message") for event in parts.warnings().about(review.object)]
    said.append(review.root.at("status.message").text)
    return any(f'-{revision}" has timed out' in message for message in said)


def _revision(review: Review, parts: Parts, revision: str) -> Workload:
    """Two Rollouts with one Pod template have the same hash, so the owner counts too."""
    found = workload_of(parts, {HASH_LABEL: revision})

    def is_ours(obj: Json) -> bool:
        owner = text(controller_of(obj), "name")
        return owner in ("", review.name, f"{review.name}-{revision}")

    return Workload(
        list(filter(is_ours, found.pods)), list(filter(is_ours, found.replica_sets)), []
    )


def _analysis_causes(review: Review, parts: Parts, revision: str) -> Iterator[Cause]:
    stored = review.root["status"]
    deadline: float = review.spec["progressDeadlineSeconds"].integer or _DEFAULT_DEADLINE
    if (
        text(conditions_of(review.object).get("Progressing"), "reason")
        == "ProgressDeadlineExceeded"
    ):
        deadline = 0
    names = [run["name"].text for run in _named_runs(review)]
    if (name := stored.at("canary.currentExperiment").text) and (
        experiment := parts.named(_EXPERIMENT, name)
    ):
        names += [
            text(run, "analysisRun") for run in mappings(experiment, "status", "analysisRuns")
        ]
        yield from _experiment_causes(experiment, parts)
    runs = [run for name in names if name and (run := parts.named(ANALYSIS_RUN, name))]
    if stored["abort"].is_true:
        runs = _runs_before_abort(review, parts, revision)
    for run in runs:
        yield from run_causes(run, parts, deadline)


def _runs_before_abort(review: Review, parts: Parts, revision: str) -> list[Json]:
    """The AnalysisRuns before an abort, which the status no longer names.

    A retry leaves the runs of the earlier attempt.
    """
    number = text(annotations_of(review.object), REVISION)
    newest: dict[str, Json] = {}
    runs = parts.labelled(ANALYSIS_RUN, {HASH_LABEL: revision})
    for run in sorted(runs, key=lambda run: moment(run, "metadata", "creationTimestamp")):
        ours = text(controller_of(run), "name") in ("", review.name)
        if ours and text(annotations_of(run), REVISION) in ("", number):
            newest[text(labels_of(run), "rollout-type")] = run
    return [run for run in newest.values() if text(run, "status", "phase") in BAD]


def _experiment_causes(experiment: Json, parts: Parts) -> Iterator[Cause]:
    name, phase = name_of(experiment), text(experiment, "status", "phase")
    for template in mappings(experiment, "status", "templateStatuses"):
        if revision := text(template, "podTemplateHash"):
            workload = workload_of(parts, {HASH_LABEL: revision})
            yield from workload_causes(workload, parts, Observation().patience)
    if phase in BAD:
        said = f"{phase}: {brief(text(experiment, 'status', 'message'))}"
        command = kubectl(parts.namespace, "describe", "experiment", name)
        yield Cause(f"Experiment {name}", said, Reason.STATUS, Rank.VERDICT, command=command)


STATUS = Reader(ROLLOUT, _status)
OBSERVER = Observer(ROLLOUT, _observe, CONTROLLER_NEEDS, (ANALYSIS_RUN, _EXPERIMENT))
