"""Running the probes, and turning what they say into findings."""

import threading
import time
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field

from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Action, Finding, Problem
from servegate.engine.rule import Review, Rule
from servegate.engine.running import Failure
from servegate.engine.verdicts import apply_policy, finding_of
from servegate.kube.prefetch import begun, side_by_side
from servegate.objects.paths import WHOLE
from servegate.objects.raw import is_terminating
from servegate.platform.expansion.expander import PHASES
from servegate.preflight import cluster, gates, models
from servegate.preflight.doubles import Observed, gives_way
from servegate.preflight.http import OUT_OF_TIME
from servegate.preflight.session import Probe, Session, not_asked
from servegate.rules.preflight import PROBED
from servegate.rules.preflight.not_asked import NOT_ASKED
from servegate.systems.catalog import expansion_of

PARTS = {"cluster": cluster.PROBES, "gates": gates.PROBES, "models": models.PROBES}
_PROBED_KINDS = {resource.kind for resource in PROBED}
_PROBES_AT_ONCE = 4
# Past the deadline, so that a probe can say for itself what it did not get to.
_GRACE_SECONDS = 1.0


@dataclass
class _Job:
    review: Review
    part: str
    probe: Probe
    said: list[tuple[Rule, Problem]] = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)


def _is_probed(review: Review) -> bool:
    return review.kind in _PROBED_KINDS and not is_terminating(review.object)


def probe(
    checked: Mapping[Review, list[Finding]], session: Session, skipped: Collection[str]
) -> dict[Review, list[Finding]]:
    """The probes' findings of each review. It ends the session by its deadline, whatever hangs.

    `checked` has what `check` says of each, and is changed where a probe confirms it.
    """
    session.reviews = list(filter(_is_probed, checked))
    probes = [(part, one) for part in PARTS if part not in skipped for one in PARTS[part]]
    jobs = [_Job(review, part, one) for review in session.reviews for part, one in probes]
    for review in session.reviews:
        # Before the threads start, so that all see the same predicted objects. A probe that needs
        # the prediction meets its error again.
        with suppress(Exception):
            expansion_of(review)[PHASES]
    work = begun(lambda: side_by_side(lambda job: _run(job, session), jobs, _PROBES_AT_ONCE))
    with closing(session.http), suppress(TimeoutError):
        work.result(max(session.deadline - time.monotonic(), 0) + _GRACE_SECONDS)
    found: dict[Review, list[Finding]] = {review: [] for review in checked}
    for job in jobs:
        found[job.review] += _findings(job, checked[job.review])
    return {review: _without_doubles(findings) for review, findings in found.items()}


def _run(job: _Job, session: Session) -> None:
    try:
        session.seconds_left()
        with session.progress(f"Trying {job.review.name}: {job.part}"):
            for said in job.probe(job.review, session):
                job.said.append(said)
    except Unreadable as error:
        job.said.append(not_asked(WHOLE, f"{job.part}: {error}"))
    except Exception as error:
        # The exception's own text is left out: it could quote a credential.
        cause = type(error).__name__
        message = f"{job.part}: a probe failed with {cause}, which is a bug in servegate"
        crash = "".join(traceback.format_tb(error.__traceback__)) + cause
        job.said.append((NOT_ASKED, Failure(WHOLE, message, crash=crash)))
    job.ended.set()


def _findings(job: _Job, checked: list[Finding]) -> Iterator[Finding]:
    late = not_asked(WHOLE, f"{job.part}: {OUT_OF_TIME}")
    for rule, problem in job.said if job.ended.is_set() else [*job.said, late]:
        if rule is NOT_ASKED:
            yield finding_of(rule, problem, job.review, Action.WARN, problem.message)
        elif rule.runs_as_of(job.review.settings.rules_as_of):
            found = apply_policy(rule, problem, job.review)
            if found and not (
                isinstance(problem, Observed) and gives_way(problem, found, job.review, checked)
            ):
                yield found


def _without_doubles(findings: list[Finding]) -> list[Finding]:
    by_wording = {(found.rule, found.path, found.message): found for found in findings}
    return list(by_wording.values())
