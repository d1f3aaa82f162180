"""Trying one gate: its query now, and then the gate over the past."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from servegate.engine.details import Detail, Figures
from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review, Rule
from servegate.objects.fields import Field
from servegate.objects.wording import counted
from servegate.platform.checks.gates.queries import query_problem
from servegate.platform.expansion.gates import (
    PROMETHEUS,
    STABLE_REVISION,
    UNKNOWN_WINDOW,
    Condition,
    Gate,
    Outcome,
    Query,
)
from servegate.platform.promql.syntax import Node, Type
from servegate.platform.promql.values import measures_requests
from servegate.preflight.gates import wording
from servegate.preflight.gates.answers import (
    Fault,
    missing_series,
    several_series,
    short_range,
    values_of,
    with_consequence,
)
from servegate.preflight.gates.history import History, history_of
from servegate.preflight.gates.prometheus import Prometheus, Refused, prometheus_for
from servegate.preflight.gates.replay import Plan, Replay, plan_of, tally
from servegate.preflight.gates.thresholds import higher_limit, looser_bound, tighter_bound
from servegate.preflight.gates.versions import Asked, ask, stored_revision
from servegate.preflight.http import NotAsked
from servegate.preflight.session import Session, not_asked, parameter
from servegate.rules.preflight.gates import (
    NO_DATA,
    NOT_A_NUMBER,
    REFUSED,
    REPLAYED,
    TOO_LOOSE,
    TOO_STRICT,
)

# The history must hold this many analyses end to end, or a percentage of them means nothing.
_FEWEST_ANALYSES = 3
# Less history may not hold the busiest hour, so it cannot show that a threshold is too far off.
_DAY = 86400 * 0.95
_LONGEST_SHOWN = 400


class Subject(NamedTuple):
    """A query to try. A MetricTemplate's query has no gate."""

    query: Query
    gate: Gate | None
    field: Field
    title: str


@dataclass
class Trial:
    review: Review
    session: Session
    subject: Subject
    said: list[tuple[Rule, Problem]] = field(default_factory=list)
    # For the replay of the whole release. None unless it stands for what the new version will do.
    replay: Replay | None = None
    _asked: Asked | None = None

    @property
    def _condition(self) -> Condition | None:
        return self.subject.gate.condition if self.subject.gate else None

    @property
    def _brings_traffic(self) -> bool:
        gate = self.subject.gate
        return bool(gate and gate.placement and gate.placement.has_other_traffic)

    def run(self) -> "Trial":
        try:
            self._run()
        except NotAsked as why:
            self.said.append(not_asked(self.subject.field, f"{self.subject.title}: {why}"))
        return self

    def _run(self) -> None:
        query, gate = self.subject.query, self.subject.gate
        if query.provider != PROMETHEUS:
            raise NotAsked(f"only Prometheus is asked, and its provider is {query.provider!r}")
        if query.reading.fault:
            return  # `check` has reported it.
        server, placement = prometheus_for(query, self.session), gate.placement if gate else None
        stable_query = placement.stable_query if placement else ""
        needs_revision = STABLE_REVISION in query.text + stable_query
        revision = stored_revision(self.review, self.session, placement) if needs_revision else ""
        try:
            forms = ask(server, query, stable_query, revision)
        except Refused as error:
            self._say(Fault(REFUSED, f"Prometheus answers: {error}, so {query.then}"))
            return
        # The new version has series only during releases, and those need not have been healthy.
        self._asked = asked = next((form for form in forms[::-1] if form.answer), forms[-1])
        missing = missing_series(server, asked, query, self._condition)
        several = (several_series(form, query, self._condition) for form in forms)
        if fault := missing or short_range(server, asked) or next(filter(None, several), None):
            # `check` knows of the usual proxies that they lack series of errors.
            if not (fault.is_of_errors and query_problem(query)):
                self._say(fault)
        elif gate and (plan := plan_of(gate)) and self._can_replay(gate, asked):
            self._replay(server, asked, gate, plan)
        elif not self._without_numbers(asked):
            self._not_replayed(asked)

    def _can_replay(self, gate: Gate, asked: Asked) -> bool:
        is_matrix = asked.tree is not None and asked.tree.type is Type.MATRIX
        return bool(gate.condition) and gate.query.window != UNKNOWN_WINDOW and not is_matrix

    def _not_replayed(self, asked: Asked) -> None:
        gate, shown = self.subject.gate, ", ".join(f"{v:.4g}" for v in values_of(asked)[:5])
        if gate and gate.placement and not gate.reported:
            raise NotAsked(
                f"it gives {shown or 'no data'} now, but its condition, its schedule or its range "
                "is of a form that cannot be replayed"
            )
        self._say(Fault(REPLAYED, f"it gives {shown or 'no data'} now"))

    def _without_numbers(self, asked: Asked, details: tuple[Detail, ...] = ()) -> bool:
        """Reports an answer that is NaN, or is empty though all its selectors have series."""
        values, condition = values_of(asked), self._condition
        if values and all(map(math.isnan, values)):
            message = with_consequence("it gives NaN, as without requests", asked, condition)
            if self._brings_traffic:
                message = "it gives NaN, as without requests, unless the release's tests send some"
            self._say(Fault(NOT_A_NUMBER, message), details, recorded=self._brings_traffic)
            return True
        stops = condition.of([]).stops if condition else self.subject.query.needs_value
        if values or not stops:
            return False
        why = "the query has no value"
        fix = "Run its parts one by one."
        if asked.tree:
            why += ", though its series exist"
            fix = (
                "See whether a comparison drops them, or an operator's two sides differ in labels."
            )
        if query_problem(self.subject.query) is None:
            self._say(Fault(NO_DATA, with_consequence(why, asked, condition), fix))
        return True

    def _replay(self, server: Prometheus, asked: Asked, gate: Gate, plan: Plan) -> None:
        try:
            history = history_of(server, asked, gate.schedule, gate.query.window)
        except Refused as error:
            raise NotAsked(
                f"Prometheus does not give its past ({error}); try a shorter --since"
            ) from None
        seen = [value for answer in history.answers for value in answer if math.isfinite(value)]
        if not seen:
            if not self._without_numbers(asked):
                self._say(
                    Fault(REPLAYED, f"it has had no finite value for {wording.span(server.since)}")
                )
            return
        outcomes = self._outcomes(history)
        replay = Replay(
            plan, outcomes, history.start + history.seconds - history.step, history.step
        )
        if history.seconds < _FEWEST_ANALYSES * max(plan.seconds, history.step):
            raise NotAsked(
                f"its history of {wording.span(history.seconds)} is too short to replay "
                f"an analysis of {wording.span(plan.seconds)}"
            )
        if not tally([(replay, 0)], 0.05):
            if not self._without_numbers(asked):
                self._not_replayed(asked)
            return
        self._conclude(gate, asked, history, replay, seen)

    def _outcomes(self, history: History) -> list[Outcome]:
        condition = self._condition
        assert condition is not None
        outcomes = [condition.of(answer) for answer in history.answers]
        if self._brings_traffic:
            # A release would not have been idle then.
            for index, answer in enumerate(history.answers):
                if answer and all(map(math.isnan, answer)):
                    outcomes[index] = Outcome.UNKNOWN
        return outcomes

    def _conclude(
        self, gate: Gate, asked: Asked, history: History, replay: Replay, seen: list[float]
    ) -> None:
        bounds = gate.condition.bounds if gate.condition else None
        counts, gaps = tally([(replay, 0)]), wording.gaps(history)
        rows = [
            ("analysis", wording.schedule_words(replay.plan)),
            ("replayed", wording.tally_words(counts)),
        ]
        rows += [(what, f"{wording.percent(share)} of the time") for what, share in gaps.items()]
        details = (wording.series_of(history, bounds), Figures(tuple(rows)))
        stopped, allowed = counts.percent_stopped, parameter(self.review, TOO_STRICT, "percent")
        share = wording.percent(stopped)
        past = wording.span(history.seconds)
        message = f"it would have failed {share} of healthy releases in the last {past}"
        if asked.is_for_stable and _grows_with_traffic(asked.tree):
            message += ", if the new version had all the traffic, with which the value grows"
            self._say(Fault(REPLAYED, message), details)
            return
        self.replay = None if gate.dry else replay
        if stopped > allowed:
            fix = _advice(replay, history, gate, bounds, allowed / 3)
            is_known = _check_has_said(gate, Outcome.PASSES)
            self._say(
                Fault(TOO_STRICT, message, fix), details, recorded=is_known, magnitude=stopped
            )
        elif loose := self._loose(gate, history, seen, bounds):
            self._say(loose, details)
        elif not (asked.answer and self._without_numbers(asked, details)):
            self._say(Fault(REPLAYED, message), details)

    def _loose(
        self, gate: Gate, history: History, seen: list[float], bounds: tuple[float, float] | None
    ) -> Fault | None:
        is_known = gate.reported or _check_has_said(
            gate, Outcome.FAILS, Outcome.BOTH, Outcome.NEITHER
        )
        if bounds is None or is_known or history.seconds < _DAY:
            return None
        # Two versions are compared, and here both are the stable one.
        if STABLE_REVISION in gate.query.text:
            return None
        factor = parameter(self.review, TOO_LOOSE, "factor")
        if (found := tighter_bound(seen, bounds, gate.values, factor)) is None:
            return None
        bound, better = found
        worst = max(seen) if bound.is_upper else min(seen)
        message = (
            f"it asks for {bound}, and the worst value of the last {wording.span(history.seconds)} "
            f"was {worst:.4g}, so a far worse release passes"
        )
        return Fault(TOO_LOOSE, message, f"Check the unit, or ask for {better}.")

    def _say(
        self,
        fault: Fault,
        details: tuple[Detail, ...] = (),
        *,
        recorded: bool = False,
        magnitude: float = 0,
    ) -> None:
        title, gate, asked = self.subject.title, self.subject.gate, self._asked
        is_dry = gate is not None and gate.dry
        notes = [
            *["run for the stable version"] * bool(asked and asked.is_for_stable),
            *["a dry run"] * is_dry,
        ]
        if asked and fault.rule is not REPLAYED:
            shown = " ".join(asked.text.split())
            cut = shown if len(shown) <= _LONGEST_SHOWN else f"{shown[:_LONGEST_SHOWN]}..."
            details = _with_row(details, ("query", cut))
        aside = f" ({'; '.join(notes)})" if notes else ""
        message = f"{title}{aside}: {fault.message}"
        problem = Problem(
            *(self.subject.field, message, fault.fix, title),
            magnitude=round(magnitude),
            action=Action.AUDIT if recorded or is_dry else None,
            details=details,
        )
        self.said.append((fault.rule, problem))


def _with_row(details: tuple[Detail, ...], row: tuple[str, str]) -> tuple[Detail, ...]:
    rows = [old for detail in details if isinstance(detail, Figures) for old in detail.rows]
    return *(d for d in details if not isinstance(d, Figures)), Figures((*rows, row))


def _check_has_said(gate: Gate, *outcomes: Outcome) -> bool:
    """Whether `check` reports the threshold: no value of the query has one of these outcomes."""
    possible = gate.condition.over(gate.values.low, gate.values.high) if gate.condition else {}
    return bool(possible) and not set(outcomes) & set(possible.values())


def _grows_with_traffic(tree: Node | None) -> bool:
    """Whether the query counts events, as opposed to giving a share or a quantile."""
    rates = ("rate", "irate", "increase")
    if tree is None or measures_requests(tree):
        return False
    return any(n.name == "sum" and any(i.name in rates for i in n.walk()) for n in tree.walk())


def _advice(
    replay: Replay, history: History, gate: Gate, bounds: tuple[float, float] | None, percent: float
) -> str:
    ways, stops = [], wording.percent
    if bounds and (bound := looser_bound(replay, history.answers, bounds, gate.values, percent)):
        ways.append(f"a threshold of {bound[0]} would have failed {stops(bound[1])}")
    if limit := higher_limit(replay, percent):
        ways.append(
            f"tolerating {counted(limit[0], 'failure')} would have failed {stops(limit[1])}"
        )
    if ways:
        advice = "; ".join(ways)
        return f"{advice[0].upper()}{advice[1:]}."
    if wording.gaps(history):
        return "No threshold helps without a value. Lengthen the range, or add a load test."
    return ""
