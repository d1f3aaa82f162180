"""All that is known of one release, with the most likely cause of its trouble first."""

from dataclasses import dataclass

from servegate.commands.describe.causes import Known, causes_of, relevant
from servegate.commands.describe.dependencies import Dependency, dependencies_of, reviewed
from servegate.commands.describe.source import Source
from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Finding
from servegate.engine.recording import Recording
from servegate.engine.rule import Review
from servegate.engine.runner import Runner
from servegate.files.passwords import without_passwords
from servegate.objects.raw import Json, kind_of
from servegate.platform.status.causes import Cause, last_lines
from servegate.platform.status.health import Assessment
from servegate.platform.status.progress import NO_STATUS, Health, Plan, Status
from servegate.platform.status.traffic import Route
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine
from servegate.systems.catalog import SYSTEMS
from servegate.systems.progress import health_of, plan_of

_MOST_LOGS = 2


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
    # Why each resource could not be read.
    unread: dict[str, str]
    in_files: bool

    @property
    def relevant(self) -> list[Cause]:
        return relevant(self.causes)


def describe(source: Source, policy: Policies) -> Description:
    obj, recording = source.object, Recording(source.store)
    runner = Runner(built_in_engine(), policy, source.store, source.namespace, through=recording)
    # Evaluated in files too, to record what it reads.
    evaluated, written = runner.stored_findings(obj), source.findings_of(obj)
    findings, in_files = (evaluated, False) if written is None else (written, True)
    dependencies = dependencies_of(recording, obj, source.namespace, findings)
    review = runner.review(obj)
    health = health_of(review, source.parts) or Assessment(NO_STATUS, [], None)
    status = health.status
    if status is NO_STATUS and in_files:
        status = Status(Health.UNKNOWN, "the files hold no status")

    def findings_of(other: Json) -> list[Finding]:
        found = source.findings_of(other)
        return runner.stored_findings(other) if found is None else found

    of_others = [
        found for other in reviewed(recording, dependencies) for found in findings_of(other)
    ]
    causes = causes_of(Known(review, health, findings, dependencies, of_others, in_files))
    causes = list(map(_without_passwords, _with_logs(causes, source)))
    return Description(
        *(kind_of(obj).name, review.namespace, review.name, status, causes),
        *([health.route] if health.route else _routes(review), dependencies, plan_of(review)),
        findings,
        dict(sorted(source.unread.items())),
        in_files,
    )


def _with_logs(causes: list[Cause], source: Source) -> list[Cause]:
    logs = [cause.log for cause in causes if cause.log][:_MOST_LOGS]
    lines = {log: last_lines(source.log(log)) for log in logs}
    return [
        cause._replace(log_lines=lines[cause.log]) if cause.log and lines.get(cause.log) else cause
        for cause in causes
    ]


def _without_passwords(cause: Cause) -> Cause:
    """The output is pasted into chats and tickets, and an address may hold a password."""
    return cause._replace(
        message=without_passwords(cause.message),
        evidence=tuple((label, without_passwords(value)) for label, value in cause.evidence),
        log_lines=tuple(map(without_passwords, cause.log_lines)),
    )


def _routes(review: Review) -> list[Route]:
    kind = kind_of(review.object)
    readers = [reader for system in SYSTEMS for reader in system.traffic if reader.on.kind == kind]
    try:
        return [route for reader in readers for route in reader.run(review)]
    except Unreadable as error:
        return [Route(str(error), [], read=False)]
