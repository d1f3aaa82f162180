"""Which of an object's gates are tried, and what they come to together."""

from collections.abc import Iterator, Sequence

from servegate.engine.details import Figures
from servegate.engine.findings import Problem
from servegate.engine.rule import Review, Rule
from servegate.platform.expansion.gates import (
    GATES,
    PROMETHEUS,
    QUERIES,
    UNSEEN_TEMPLATES,
    Gate,
    Query,
    Timing,
)
from servegate.platform.promql.syntax import UNKNOWN
from servegate.preflight.gates import wording
from servegate.preflight.gates.replay import Replay, plan_of, tally, together
from servegate.preflight.gates.trial import Subject, Trial
from servegate.preflight.session import Session, not_asked, parameter
from servegate.rules.preflight.gates import TOO_STRICT
from servegate.systems.catalog import expansion_of

MOST_GATES = 40


def try_gates(review: Review, session: Session) -> Iterator[tuple[Rule, Problem]]:
    expansion = expansion_of(review)
    for name in expansion[UNSEEN_TEMPLATES]:
        yield not_asked(name, f"the gates of {name.text!r}: a template is not at hand")
    subjects: dict[object, Subject] = {}
    for subject in _subjects(review, session):
        if why := _unknown(subject):
            yield not_asked(subject.field, f"{subject.title}: {why}")
        elif subject.query.text:
            subjects.setdefault(_identity(subject.gate) if subject.gate else subject, subject)
    chosen = dict(list(subjects.items())[:MOST_GATES])
    for subject in list(subjects.values())[MOST_GATES : MOST_GATES + 1]:
        yield not_asked(subject.field, f"only the first {MOST_GATES} gates of an object are tried")
    trials = session.map(lambda subject: Trial(review, session, subject).run(), chosen.values())
    said = [found for trial in trials for found in trial.said]
    yield from said
    if not any(rule is TOO_STRICT for rule, _ in said):
        replays = {key: trial.replay for key, trial in zip(chosen, trials, strict=True)}
        yield from _whole_release(
            review, [(g, replays.get(_identity(g))) for g in expansion[GATES]]
        )


def _identity(gate: Gate) -> object:
    """The same template at several steps is tried once."""
    title = gate.placement.title if gate.placement else gate.name
    query, bounds = gate.query, gate.condition and gate.condition.bounds
    return title, query.text, query.address, query.window, bounds, gate.dry, plan_of(gate)


def _subjects(review: Review, session: Session) -> Iterator[Subject]:
    expansion = expansion_of(review)
    gates: Sequence[Gate | None] = expansion[GATES] or [None] * len(expansion[QUERIES])
    for query, gate in zip(expansion[QUERIES], gates, strict=True):
        if gate and gate.placement:
            yield Subject(query, gate, gate.placement.field, gate.placement.title)
        elif query.text not in session.once(_used_queries, lambda: _used_queries(session)):
            yield Subject(
                query, gate, query.field, f"metric {gate.name!r}" if gate else "its query"
            )


def _used_queries(session: Session) -> set[str]:
    """The template queries that a release of this run uses, and so tries with arguments."""
    queries: list[Query] = [q for review in session.reviews for q in expansion_of(review)[QUERIES]]
    return {query.general.text for query in queries if query.general}


def _unknown(subject: Subject) -> str:
    query, gate = subject.query, subject.gate
    if gate and gate.placement:
        if not query.provider:
            return "its template is not at hand"
        is_built_in = query.provider == PROMETHEUS and query.needs_value and not query.general
        if is_built_in and not query.text:
            return "its query depends on the provider, which is unknown"
    elif query.provider == PROMETHEUS and UNKNOWN in query.text:
        return "it has placeholders; pass a release that uses it"
    return ""


def _whole_release(
    review: Review, gates: list[tuple[Gate, Replay | None]]
) -> Iterator[tuple[Rule, Problem]]:
    """Gates that are each reliable enough may not be so together."""
    placed = [(gate, gate.placement, replay) for gate, replay in gates if gate.placement and replay]
    if not 1 < len(placed) <= MOST_GATES:
        return
    if placed[0][0].schedule.shares_limit:
        parts = [(together([replay for _, _, replay in placed]), 0.0)]
    else:
        timed = [(placement.timing(), replay) for _, placement, replay in placed]
        parts = [(replay, _seconds_into_release(timing, timed)) for timing, replay in timed]
    counts = tally(parts)
    if (stopped := counts.percent_stopped) > parameter(review, TOO_STRICT, "percent"):
        message = (
            f"together, the release's {len(placed)} gates would have failed "
            f"{wording.percent(stopped)} of healthy releases, though none is so strict alone"
        )
        figures = Figures((("replayed", wording.tally_words(counts)),))
        field = placed[0][0].analysis
        yield (
            TOO_STRICT,
            Problem(field, message, "", "together", round(stopped), details=(figures,)),
        )


def _seconds_into_release(timing: Timing, all_gates: list[tuple[Timing, Replay]]) -> float:
    waits: dict[int, float] = {}
    for other, replay in all_gates:
        if other.blocks and other.step < timing.step:
            waits[other.step] = max(waits.get(other.step, 0), replay.plan.shortest_seconds)
    return timing.after + sum(waits.values())
