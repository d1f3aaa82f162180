"""A Canary's metrics as gates (`pkg/controller/scheduler_metrics.go`)."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from servegate.engine.findings import Problem
from servegate.engine.references import follow
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.platform.expansion.expander import Prediction
from servegate.platform.expansion.gates import (
    GATES,
    NEW_REVISION,
    PROMETHEUS,
    QUERIES,
    STABLE_REVISION,
    TENANT_HEADER,
    Gate,
    Names,
    Outcome,
    Placement,
    Query,
    Schedule,
)
from servegate.platform.expansion.phases import Moment, Phase
from servegate.platform.promql.syntax import UNKNOWN
from servegate.platform.promql.values import MILLISECONDS, PERCENTAGE, range_of
from servegate.systems.flagger.expansion.addresses import controller_namespace
from servegate.systems.flagger.expansion.phases import phases_of
from servegate.systems.flagger.kinds import CANARY, METRIC_TEMPLATE
from servegate.systems.flagger.load import interval_of
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, Strategy, canary_of
from servegate.systems.flagger.observers import built_in_query, observer_of
from servegate.systems.flagger.plan import analysed_steps
from servegate.systems.flagger.progress import threshold_of
from servegate.systems.flagger.queries import (
    BUILT_IN,
    DURATION,
    FAILS,
    PROMETHEUS_RANGE,
    SUCCESS_RATE,
    TEMPLATE_FAILS,
    as_sent,
    comment_fault,
    model_of,
)

_BUILT_IN_VALUES = {SUCCESS_RATE: PERCENTAGE._replace(ends=(100, 0)), DURATION: MILLISECONDS}
# How the name of a Deployment's Pod ends.
_POD_SUFFIX = "-5d8f7c9b6d-x2x4z"
# The primary's Pods have the target's container, and stand behind the same Ingress.
_SAME_FOR_PRIMARY = re.compile(
    r"""(\b(?:container(?:_name)?|ingress)\s*+=~?\s*+["'])\{\{\s*+target\s*+\}\}"""
)


class Threshold(NamedTuple):
    """The range of values that pass.

    No data and NaN fail (`pkg/metrics/providers/prometheus.go`).
    """

    low: float = -math.inf
    high: float = math.inf
    # The built-in duration and its bounds are cut to whole milliseconds.
    truncates: bool = False
    only_counts: bool = False
    # Flagger takes the last series.
    reads_one_series: bool = True

    def at(self, value: float | None) -> Outcome:
        if value is None:
            return Outcome.FAILS
        numbers = (self.low, value, self.high)
        if self.truncates:
            low, value, high = (math.trunc(n) if math.isfinite(n) else n for n in numbers)
            return Outcome.PASSES if low <= value <= high else Outcome.FAILS
        return Outcome.PASSES if self.low <= value <= self.high else Outcome.FAILS

    def of(self, values: Sequence[float]) -> Outcome:
        return self.at(values[-1] if values else None)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def over(self, low: float, high: float) -> dict[float, Outcome]:
        return _outcomes_over(self, low, high)

    def to_stop(self, value: float | None) -> str:
        return "Remove the query's default."


@lru_cache(maxsize=256)
def _outcomes_over(threshold: Threshold, low: float, high: float) -> dict[float, Outcome]:
    """The outcomes over a range, cached because several checks ask and few thresholds differ.

    The result is shared.
    """
    edges = (threshold.low, threshold.high, 0)
    bounds = [bound + step for bound in edges for step in (-1, 0, 1)]
    points = sorted({p for p in (*bounds, low, high) if low <= p <= high and math.isfinite(p)})
    points += [(one + other) / 2 for one, other in pairwise(points)]
    return {point: threshold.at(point) for point in sorted(points)}


def threshold_field(metric: Field) -> Field:
    """The field of the metric's threshold, or the metric itself if it has none."""
    return next((metric[key] for key in ("thresholdRange", "threshold") if key in metric), metric)


def _bound(field: Field, default: float) -> float:
    # JSON has integers that no float holds.
    return default if field.number is None else max(min(field.number, 1e300), -1e300)


def _threshold(metric: Field, built_in: str) -> Threshold:
    truncates = built_in == DURATION
    if (bounds := metric["thresholdRange"]).given:
        return Threshold(
            _bound(bounds["min"], -math.inf), _bound(bounds["max"], math.inf), truncates
        )
    bound = _bound(metric["threshold"], 0)
    return (
        Threshold(low=bound) if built_in == SUCCESS_RATE else Threshold(-math.inf, bound, truncates)
    )


def lacks_threshold(metric: Field) -> bool:
    """Whether the metric has no threshold.

    Flagger then takes 0 as the maximum, or as the minimum for the built-in success rate.
    """
    return threshold_field(metric) is metric and metric["name"].text != SUCCESS_RATE


def _text(provider: str, written: str, model: Mapping[str, str]) -> str:
    if provider != PROMETHEUS:
        return as_sent(written, model)
    # Flagger's own rules report a comment, and an interval that is no range.
    if not PROMETHEUS_RANGE.fullmatch(model.get("interval", "")):
        model = {**model, "interval": UNKNOWN}
    return UNKNOWN if comment_fault(written) else re.sub(r"\s+", " ", as_sent(written, model))


def _of_template(review: Review, spec: Field, model: Mapping[str, str]) -> Query:
    provider, address = spec["provider"]["type"].text, spec["provider"]["address"].text
    text, headers = _text(provider, spec["query"].text, model), spec["provider"]["headers"].entries
    tenants = (h[0].text for h in headers if str(h.key).lower() == TENANT_HEADER.lower())
    return Query(
        *(spec["query"], provider, address, text, TEMPLATE_FAILS),
        needs_value=True,
        tenant=next(tenants, ""),
        caller=partial(controller_namespace, review),
    )


def _observer(canary: Canary) -> str:
    """The name of the observer that runs the Canary's built-in metrics. Empty if unknown."""
    provider = canary.provider if canary.family else ""
    if provider and any("linkerd" in instance.provider for instance in canary.instances):
        provider = "linkerd"
    # With this suffix, Flagger recognises only the providers that it matches by their prefix.
    if (
        provider
        and canary.spec["targetRef"]["kind"].text == "Service"
        and not canary.targets_knative
    ):
        provider += ":service"
    return provider and observer_of(provider)


def _metrics_server(canary: Canary) -> str:
    flags = {instance.metrics_server for instance in canary.instances}
    return canary.spec["metricsServer"].text or (flags.pop() if len(flags) == 1 else "")


def _placed(name: str, problem: Problem) -> Problem:
    about = (
        f"query {name}"
        if isinstance(problem.field, Field) and problem.field.key == "query"
        else name
    )
    return replace(problem, message=f"in {name!r}, {problem.message}", subject=about)


def _queries(review: Review, canary: Canary, metric: Field) -> Iterator[tuple[Query, str, str]]:
    """Each query that the metric runs, with its form for the primary, and its name if it is built
    in.
    """
    name, model = metric["name"].text, model_of(review, metric)
    stable = model | {"target": f"{model.get('target', UNKNOWN)}-primary"}
    if canary.provider == "knative":
        model["route"], stable["route"] = NEW_REVISION, STABLE_REVISION
    placed, server = partial(_placed, name), _metrics_server(canary)

    def own(field: Field, text: str) -> Query:
        return Query(
            *(field, PROMETHEUS, server, text, FAILS),
            needs_value=True,
            placed=placed,
            caller=partial(controller_namespace, review),
        )

    def for_primary(provider: str, written: str) -> str:
        written = _SAME_FOR_PRIMARY.sub(lambda m: m[1] + model.get("target", UNKNOWN), written)
        return _text(provider, re.sub(r"(?<=\}\})-canary\b", "-primary", written), stable).replace(
            "-primary-primary", "-primary"
        )

    if name in BUILT_IN:
        interval = metric["interval"].text or "1m"
        known = {"interval": interval if PROMETHEUS_RANGE.fullmatch(interval) else UNKNOWN}
        observer, primary = _observer(canary), stable | {"target": model.get("target", UNKNOWN)}
        text = observer and built_in_query(observer, name, model | known)
        other = observer and built_in_query(observer, name, primary | known, primary=True)
        yield own(metric["interval"] if "interval" in metric else metric["name"], text), other, name
    if written := metric["query"].text:
        text = _text(PROMETHEUS, written, {"interval": "1m"} | model)
        yield own(metric["query"], text), for_primary(PROMETHEUS, written), ""
    if (named := metric["templateRef"]).given:
        found = follow(review, named["name"], METRIC_TEMPLATE, namespace=named["namespace"].text)
        spec = Field(found.object)["spec"]
        general, query = _of_template(review, spec, {}), _of_template(review, spec, model)
        query = replace(query, field=named, then=FAILS, general=general, placed=placed)
        yield query, for_primary(query.provider, spec["query"].text), ""


def _names(review: Review, workload: str, service: str) -> Names:
    services = (service, f"{service}.{review.namespace}.svc.cluster.local")
    return Names((workload + _POD_SUFFIX,), (workload,), services, (workload,))


def _phases(review: Review) -> list[Phase]:
    """The first step only scales the canary up."""
    return [phase for phase in review.derive(phases_of) if phase.moment is Moment.STEP][1:]


def gates_of(review: Review) -> list[Gate]:
    canary = review.derive(canary_of)
    if not canary.metrics:
        return []
    rounds = sum(step.seconds or 1 for step in analysed_steps(canary))
    interval = interval_of(review.object)
    schedule = Schedule(interval, rounds or None, 0, threshold_of(review) - 1, True)
    target, tested = canary.spec["targetRef"]["name"].text, bool(canary.webhooks) or canary.mirrors
    placement = Placement(
        *(canary.analysis, "", partial(_phases, review)),
        # The first check comes one tick after the first traffic.
        head_start=lambda: interval,
        has_other_traffic=tested or canary.strategy is Strategy.A_B,
        new=_names(review, target, canary.canary_service),
        stable=_names(review, f"{target}-primary", f"{canary.apex.text}-primary"),
    )
    gates = []
    for metric in canary.metrics:
        name, queries = metric["name"].text, list(_queries(review, canary, metric))
        for query, stable_query, built_in in queries:
            gate = Gate(
                *(name, query, threshold_field(metric), _threshold(metric, built_in)),
                values=_BUILT_IN_VALUES.get(built_in) or range_of(query.tree),
                schedule=schedule,
                analysis=canary.analysis,
                placement=placement._replace(
                    field=metric, title=f"metric {name!r}", stable_query=stable_query
                ),
                # With two queries under one threshold, the name is the fault.
                reported=lacks_threshold(metric) or len(queries) > 1,
            )
            gates.append(gate)
    return gates


def _queries_of_canary(review: Review) -> list[Query]:
    return [gate.query for gate in review.derive(gates_of)]


def _queries_of_template(review: Review) -> list[Query]:
    return [_of_template(review, review.spec, {})]


_NEEDS = (*CANARY_NEEDS, METRIC_TEMPLATE)
GATE_PREDICTIONS = (
    Prediction(GATES, CANARY, gates_of, _NEEDS),
    Prediction(QUERIES, CANARY, _queries_of_canary, _NEEDS),
    Prediction(QUERIES, METRIC_TEMPLATE, _queries_of_template),
)
