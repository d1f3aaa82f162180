"""All that is known of one release, with the most likely cause of its trouble first."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import NamedTuple, cast

from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Action, Finding
from servegate.engine.objects import Json, kind_of, name_of, text
from servegate.engine.parts import NOT_READY
from servegate.engine.progress import (
    NO_STATUS,
    Health,
    Plan,
    Status,
    conditions_of,
    duration,
    said_by,
)
from servegate.engine.rule import Review
from servegate.engine.store import Store
from servegate.engine.traffic import Route
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine
from servegate.run.describe.dependencies import Dependency, Recorder, State
from servegate.run.describe.source import Source
from servegate.run.runner import Runner
from servegate.systems.catalog import SYSTEMS
from servegate.systems.progress import parts_of, plan_of, status_of

_MOST_EVENTS = 3
# An older Event says nothing of an object that is healthy now.
_RECENT_SECONDS = 300


class Cause(NamedTuple):
    # A rule's id, `status`, `Event`, or the object that says so.
    source: str
    message: str
    fix: str = ""


@dataclass
class Description:
    kind: str
    namespace: str
    name: str
    status: Status
    causes: list[Cause]
    routes: list[Route]
    dependencies: list[Dependency]
    plan: Plan | None
    findings: list[Finding]
    # Why, by resource.
    unread: dict[str, str]
    in_files: bool


def describe(source: Source, policy: Policies, now: float) -> Description:
    obj, recorder = source.object, Recorder(source.store)
    runner = Runner(built_in_engine(), policy, cast(Store, recorder), source.namespace)
    # Judged in files too, for the recorder's sake.
    judged, written = runner.standing(obj), source.findings_of(obj)
    findings, in_files = (judged, False) if written is None else (written, True)
    dependencies = recorder.dependencies(obj, findings)
    review = runner.review(obj)
    status = status_of(review) or NO_STATUS
    if status is NO_STATUS and in_files:
        status = Status(Health.UNKNOWN, "the files hold no status")
    faults, parts = _faults(source, review)
    if status.health is Health.PROGRESSING and any(NOT_READY not in e.message for e in faults):
        status = status._replace(health=Health.STUCK)

    told = [each for each in findings if not each.incomplete and each.action is not Action.AUDIT]
    missing = [each for each in dependencies if each.state is State.MISSING]
    lacking = [each for each in told if any(gone.is_named_by(each) for gone in missing)]

    def others(action: Action) -> Iterator[Cause]:
        return (_of(each) for each in told if each.action is action and each not in lacking)

    recorded = [Cause("status", each) for each in status.causes]
    events = _events(source, [obj, *parts], status, now)
    causes = [
        *map(_of, lacking),
        *faults,
        *others(Action.DENY),
        *(events + recorded if status.vague else recorded + events),
        *others(Action.WARN),
        *_of_dependencies(source, runner, recorder.reviewed(obj)),
        *(() if in_files else others(Action.MUTATE)),
    ]
    return Description(
        *(kind_of(obj).name, review.namespace, review.name, status, list(dict.fromkeys(causes))),
        *(_routes(review), dependencies, plan_of(review), findings),
        dict(sorted(source.unread.items())),
        in_files,
    )


def _of(finding: Finding) -> Cause:
    return Cause(finding.rule, f"{finding.field}: {finding.message}".lstrip(": "), finding.fix)


def _of_dependencies(source: Source, runner: Runner, objects: list[Json]) -> Iterator[Cause]:
    """A template that cannot pass stops the release, though the finding is the template's."""
    for obj in objects:
        written = source.findings_of(obj)
        for each in runner.standing(obj) if written is None else written:
            if each.action in (Action.DENY, Action.WARN) and not (each.incomplete or each.once_per):
                cause = _of(each)
                yield cause._replace(message=f"{each.kind} {each.name}: {cause.message}")


def _faults(source: Source, review: Review) -> tuple[list[Cause], list[Json]]:
    """Each once, however many Pods have it; and the parts that may have Events worth reading."""
    having: dict[tuple[str, str], list[str]] = {}
    parts = []
    for part in parts_of(review):
        for obj in source.parts(part):
            if text(obj, "status", "phase") == "Pending":
                parts.append(obj)
            for fault in part.faults(obj):
                having.setdefault((part.resource.kind.name, fault), []).append(name_of(obj))
    causes = [
        Cause(f"{kind} {first}" + (f" and {len(more)} more" if more else ""), message)
        for (kind, message), (first, *more) in having.items()
    ]
    return sorted(causes, key=lambda each: NOT_READY in each.message), parts


def _events(source: Source, about: list[Json], status: Status, now: float) -> list[Cause]:
    """The controllers' own. Ours repeat the findings."""
    uids = {(kind_of(each).name, name_of(each)): text(each, "metadata", "uid") for each in about}
    changes = conditions_of(about[0]).values()
    recovered = max((_moment(each, "lastTransitionTime") for each in changes), default=0)
    oldest = min(_RECENT_SECONDS, now - recovered) if status.health is Health.HEALTHY else inf
    ages: dict[str, float] = {}
    for event in source.warnings():
        kind, name, uid = (text(event, "involvedObject", key) for key in ("kind", "name", "uid"))
        writer = text(event, "source", "component") + text(event, "reportingComponent")
        if (kind, name) in uids and uid in ("", uids[kind, name]) and "servegate" not in writer:
            age = max(now - _last_seen(event), 0)
            if age < oldest and said_by(event) not in status.causes:
                ages[said_by(event)] = min(age, ages.get(said_by(event), age))
    newest = sorted(ages.items(), key=lambda item: item[1])[:_MOST_EVENTS]
    if status.vague and status.health is Health.DEGRADED:
        # A failed check comes before the rollback that it causes.
        newest.reverse()
    return [Cause(f"Event, {duration(age)} ago", message) for message, age in newest]


def _last_seen(event: Json) -> float:
    places = (
        *(("series", "lastObservedTime"), ("lastTimestamp",), ("eventTime",)),
        ("metadata", "creationTimestamp"),
    )
    return next(filter(None, (_moment(event, *place) for place in places)), 0)


def _moment(obj: Json, *place: str) -> float:
    with suppress(ValueError):
        return datetime.fromisoformat(text(obj, *place)).timestamp()
    return 0


def _routes(review: Review) -> list[Route]:
    kind = kind_of(review.object)
    readers = [each for system in SYSTEMS for each in system.traffic if each.on.kind == kind]
    try:
        return [route for each in readers for route in each.run(review)]
    except Unreadable as error:
        return [Route(str(error), [], read=False)]
