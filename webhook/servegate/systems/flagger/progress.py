"""What a Canary is doing, by its status (`pkg/canary/status.go`)."""

from collections.abc import Iterator
from contextlib import suppress

from servegate.engine.cluster import Unreadable
from servegate.engine.rule import Review
from servegate.objects.raw import Json, text
from servegate.platform.status.causes import Cause, Rank, facts
from servegate.platform.status.parts import Observation, Parts, Workload, is_ready, last_seen
from servegate.platform.status.pod_health import traces, workload_of
from servegate.platform.status.progress import NO_STATUS, Health, Status, conditions_of, moment
from servegate.platform.system import Observer, Reader
from servegate.systems.flagger.checks import check_cause
from servegate.systems.flagger.controller import INSTALLED, installed_for
from servegate.systems.flagger.kinds import CANARY, METRIC_TEMPLATE
from servegate.systems.flagger.load import interval_of
from servegate.systems.flagger.target import TARGET_NEEDS, target_of

_DEFAULT_DEADLINE = 600
_WAITS_FOR_PODS = "waiting for rollout to finish"
_PRIMARY_CHANGES = ("Initializing", "Promoting", "Finalising")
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
    elif phase == "Progressing" and not (weight or iterations):
        yield Status(Health.PROGRESSING, "starting the canary")
    elif phase == "Progressing":
        yield Status(Health.PROGRESSING, f"analysing at {where}")
    else:
        yield Status(Health.PROGRESSING, phase)


def _observe(review: Review, parts: Parts, status: Status) -> Observation:
    seen = Observation(controllers=installed_for(review.namespace, review.cluster))
    if status is NO_STATUS or review.spec["suspend"].is_true:
        return seen
    canary, primary = _workloads(review, parts)
    phase = review.root.at("status.phase").text
    moved = moment(review.object, "status", "lastTransitionTime")
    interval = interval_of(review.object)
    changed = max(
        (moment(made, "metadata", "creationTimestamp") for made in canary.replica_sets), default=0
    )
    if phase in (*_AT_REST, "Failed") and 0 < moved < changed:
        # Flagger looks for a change once in each interval.
        pending = Status(Health.PROGRESSING, "Flagger has not yet acted on the last change")
        due = changed + interval
        return seen._replace(
            workloads=_sides(canary, primary), status=pending, since=changed, overdue_since=due
        )
    if phase in _AT_REST:
        return seen._replace(workloads=[primary])

    began = moment(conditions_of(review.object).get("Promoted", {}), "lastUpdateTime")
    since = max(changed, began if phase == "Progressing" else 0)
    events = [event for event in parts.warnings().about(review.object) if last_seen(event) >= since]
    causes = _failed_checks(review, events, Rank.FAILURE if phase == "Failed" else Rank.SYMPTOM)
    if phase == "Failed" and _timed_out(events, causes, moved - interval):
        causes = [*traces(canary, parts), *causes]
    seen = seen._replace(
        workloads=[canary, primary] if phase in _PRIMARY_CHANGES else _sides(canary, primary),
        causes=causes,
        since=since,
        explains=lambda event: (
            bool(check_cause(review, event, Rank.SYMPTOM))
            or (phase != "Failed" and _WAITS_FOR_PODS in text(event, "message"))
        ),
    )
    if causes:
        # The causes hold the count of failed checks too.
        seen = seen._replace(status=status._replace(causes=()))
    if status.health is not Health.PROGRESSING or not moved:
        return seen
    gated = [
        event
        for event in events
        if "waiting for traffic increase approval" in text(event, "message")
    ]
    if gated and last_seen(gated[0]) >= moved:
        advice = "Open the gate: each confirm-traffic-increase webhook must answer 200."
        return seen._replace(status=Status(Health.WAITING, status.summary, advice=advice))
    errors = [event for event in events if _WAITS_FOR_PODS not in text(event, "message")]
    if errors and last_seen(errors[0]) > moved + 2 * interval:
        # Flagger has failed on several ticks in a row, before it got to the status.
        return seen._replace(overdue_since=moved)
    # Each tick changes the status, but for those that wait for Pods until the deadline.
    deadline = review.spec["progressDeadlineSeconds"].integer or _DEFAULT_DEADLINE
    due = moved + deadline + interval
    return seen._replace(overdue_since=due if due < parts.now else 0)


def _workloads(review: Review, parts: Parts) -> tuple[Workload, Workload]:
    """The canary and the primary."""
    canary: Json = {}
    primary: Json = {}
    with suppress(Unreadable):
        if target := target_of(review):
            canary = target.root.at("spec.selector.matchLabels").mapping
            if target.label:
                canary = {target.label: target.value} | canary
                primary = {target.label: f"{target.value}-primary"}
    return workload_of(parts, canary), workload_of(parts, primary)


def _timed_out(events: list[Json], failed_checks: list[Cause], last_tick: float) -> bool:
    """At the progress deadline Flagger rolls back with no Event that says why."""
    said = [(text(event, "message"), last_seen(event)) for event in events]
    if any("manual webhook" in message for message, _ in said):
        return False
    waited = any(_WAITS_FOR_PODS in message and when > last_tick for message, when in said)
    return waited or not failed_checks


def _sides(canary: Workload, primary: Workload) -> list[Workload]:
    """The primary is the old revision, but it blocks too: Flagger waits for both to be ready."""
    serving = list(filter(is_ready, primary.pods))
    failing = [pod for pod in primary.pods if not is_ready(pod)]
    return [canary._replace(old_pods=[*canary.old_pods, *serving]), primary._replace(pods=failing)]


def _failed_checks(review: Review, events: list[Json], rank: Rank) -> list[Cause]:
    """The newest failure of each check."""
    failed = review.root.at("status.failedChecks").integer
    told = f"{failed} failed; Flagger rolls back at {threshold_of(review)}"
    tally = facts(checks=told) if failed else ()
    newest: dict[tuple[str, str], Cause] = {}
    for event in events:
        if cause := check_cause(review, event, rank):
            check = (cause.reason, str(cause.evidence))
            newest.setdefault(check, cause._replace(evidence=tally + cause.evidence))
    return list(newest.values())


STATUS = Reader(CANARY, _status)
OBSERVER = Observer(CANARY, _observe, (*TARGET_NEEDS, INSTALLED, METRIC_TEMPLATE))
