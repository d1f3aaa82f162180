"""Conditions that cannot be evaluated, and gates that cannot fail or cannot pass."""

from collections.abc import Iterable, Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    rule,
    unsafe,
)
from servegate.platform.checks.gates import thresholds
from servegate.platform.expansion.gates import Outcome
from servegate.platform.expansion.shared_check import including
from servegate.platform.promql.values import range_of
from servegate.systems.rollouts.analysis.conditions import (
    condition_problems,
    conditions_of,
    failing_problems,
    passing_problems,
)
from servegate.systems.rollouts.analysis.dry_runs import DRY_RUNS, in_each_measurement
from servegate.systems.rollouts.analysis.model import (
    CONDITIONS,
    TEMPLATES,
    Metric,
    in_each_metric,
)


@rule(
    "analysis-condition",
    since="0.2",
    on=TEMPLATES,
    action=Action.DENY,
    category=Category.GATE,
    reads=(DRY_RUNS,),
    fix="Correct the condition.",
)
def invalid_condition(review: Review) -> Iterator[Problem]:
    """A success or failure condition does not compile, or does not fit the provider's `result`.

    Prometheus gives a list unless the query is a scalar, Datadog a number, CloudWatch records and
    New Relic a row. The fifth error in a row aborts the release (`utils/evaluate/evaluate.go`).
    It denies for Prometheus and warns for the rest. Syntax that servegate does not know passes.
    """
    return in_each_measurement(review, condition_problems)


@including(thresholds.cannot_fail)
@rule(
    "analysis-cannot-fail",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.GATE,
    fix="Choose a threshold, in the query's unit, that a bad release would miss.",
)
def cannot_fail(review: Review) -> Iterator[Problem]:
    """A metric passes whatever it measures.

    It has no condition, every value that its query can give meets the condition, or
    `failureLimit` tolerates as many failures as there are measurements: a metric fails only
    above that limit (`analysis/analysis.go`).
    """
    return in_each_metric(review, passing_problems)


@including(thresholds.cannot_pass)
@rule(
    "analysis-cannot-pass",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.GATE,
    fix="Choose a threshold, in the query's unit, that a good release would meet.",
    reads=(DRY_RUNS,),
)
def cannot_pass(review: Review) -> Iterator[Problem]:
    """No value that a healthy release gives can pass a metric.

    Examples are a ratio that must reach 95, a failure condition that covers the success
    condition, and an error rate that must be high (`utils/evaluate/evaluate.go`).
    """
    return in_each_measurement(review, failing_problems)


def _pair_problems(metric: Metric) -> Iterator[Problem]:
    if len(metric.conditions) != len(CONDITIONS) or (gate := conditions_of(metric)) is None:
        return
    bounds = range_of(metric.promql)
    found = gate.over(bounds.low, bounds.high)
    if Outcome.PASSES not in found.values():
        return
    field = metric.conditions[1]
    if both := [value for value, outcome in found.items() if outcome is Outcome.BOTH]:
        message = f"{both[0]:g} meets both conditions, and then the measurement fails"
        yield Problem(field, message, action=None if len(both) > 1 else Action.AUDIT)
    elif neither := [value for value, outcome in found.items() if outcome is Outcome.NEITHER]:
        message = (
            f"{neither[len(neither) // 2]:g} meets neither condition, and then the release "
            "pauses until a person decides"
        )
        if metric.number("inconclusiveLimit") == 0:
            yield Problem(field, message, action=Action.AUDIT)


@rule(
    "analysis-condition-pair",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.GATE,
    fix="Keep one of the two conditions: the other is then its opposite.",
)
def condition_pair(review: Review) -> Iterator[Problem]:
    """A metric's success and failure conditions overlap, or leave a gap.

    Where both hold, failure wins. Where neither does, the measurement is inconclusive, which may
    be meant and is only recorded (`utils/evaluate/evaluate.go`).
    """
    return in_each_metric(review, _pair_problems)


def _ignored(metric: Metric) -> Iterator[Problem]:
    criteria = {"job": "the Job's own success", "kayenta": "Kayenta's score"}
    if criterion := criteria.get(str(metric.provider.key)):
        for condition in metric.conditions:
            message = f"`{condition.key}` is ignored: only {criterion} counts"
            yield Problem(condition, message, remedy=unsafe(condition.remove()))


@rule(
    "analysis-ignored-condition",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.GATE,
    fix="Remove it.",
)
def ignored_condition(review: Review) -> Iterator[Problem]:
    """A Job or Kayenta metric has a condition.

    Neither provider evaluates one (`metricproviders/job`, `metricproviders/kayenta`).
    """
    return in_each_metric(review, _ignored)


@including(thresholds.no_data)
@rule(
    "analysis-no-data",
    since="0.2",
    on=TEMPLATES,
    action=Action.AUDIT,
    category=Category.GATE,
    fix="Let the metric fail when its query finds no data.",
)
def no_data(_: Review) -> Iterable[Problem]:
    """A metric passes when its query finds no data or gives NaN, or cannot be evaluated then.

    A misspelt series, or a canary that nothing scrapes, gives no data. `len(result) == 0 ||`,
    `default(result, 0)`, `all(...)` and a query's `or vector(0)` can each make that a pass, and
    the release goes on unmeasured (`metricproviders/prometheus`, `metricproviders/datadog`). This
    warns for a Prometheus ratio or quantile, unless another metric of the template stops such a
    release, and for a count of a proxy's errors, which has no series in a good release.
    """
    return ()
