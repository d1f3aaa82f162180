"""A metric's conditions, and the faults in them that only Argo Rollouts can have."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Field,
    Problem,
    counted,
    unsafe,
)
from servegate.platform.expansion.gates import stopping
from servegate.systems.rollouts.analysis.expressions import parse, syntax_error
from servegate.systems.rollouts.analysis.model import (
    CONDITIONS,
    Metric,
)
from servegate.systems.rollouts.analysis.outcomes import Conditions
from servegate.systems.rollouts.analysis.placeholders import is_open, masked
from servegate.systems.rollouts.analysis.result_types import Mistyped, Type, check

_WHOLE_RESULT = r"(?<!len\()(?<!all\()(?<!any\()(?<!max\()(?<!min\()\bresult\b(?![\[.])"
# By the type of `result`: how to read its number, and a mistake with its usual correction.
_READING = {
    Type.NUMBERS: ("`result[0]`", _WHOLE_RESULT, "result[0]"),
    Type.LIST: ("`result[0]`", _WHOLE_RESULT, "result[0]"),
    Type.NUMBER: ("`result`", r"\bresult\[0\]", "result"),
    Type.RECORDS: (
        "`result[0].Values[0]`",
        r"\bresult(\[0\])?(?![\[.])",
        "result[0].Values[0]",
    ),
    Type.ROWS: ("a column, such as `result.rate`", "", ""),
}


def _mistyped(text: str, result: Type) -> Mistyped | None:
    try:
        if node := parse(masked(text)):
            check(node, result)
    except Mistyped as error:
        return error
    return None


def _fault(field: Field, result: Type) -> tuple[str, str, str, bool] | None:
    """What is wrong, advice, a corrected text or none, and whether any data would do the same."""
    text = field.text
    why, corrected = syntax_error(masked(text))
    if why:
        advice = "Write it in the Expr language, such as `result[0] >= 0.95`."
        return why, advice, "" if is_open(field) else corrected, True
    if (error := _mistyped(text, result)) is None:
        return None
    read_rightly = result is Type.NUMBERS and not re.search(_WHOLE_RESULT + "|default", text)
    if read_rightly or _mistyped(text, Type.ANY) is not None or result not in _READING:
        corrected = re.sub(r"\b(Result|results)\b", "result", text)
        certain = error.certain and "default(" not in text
        return (
            str(error),
            "Compare a number, as in `result[0] >= 0.95`." if read_rightly else "",
            corrected,
            certain,
        )
    reading, mistake, correction = _READING[result]
    advice = f"Here `result` is {result}: read {reading}."
    if "default(" in text:
        return str(error), f"{advice} `default` returns all of `result`.", "", False
    # Some servers that speak PromQL answer a scalar query with a vector.
    certain = error.certain and result is Type.NUMBERS
    return str(error), advice, mistake and re.sub(mistake, correction, text), certain


def condition_problems(metric: Metric) -> Iterator[Problem]:
    if (result := metric.result) is None:
        return
    for field in metric.conditions:
        if fault := _fault(field, result):
            why, advice, corrected, certain = fault
            is_fixed = corrected and parse(masked(corrected)) and not _mistyped(corrected, result)
            seen = certain and metric.provider.key == "prometheus" and not is_open(field)
            problem = Problem(
                field,
                f"{field.text!r} cannot be evaluated: {why}",
                f"Write {corrected!r}." if is_fixed else advice,
                action=None if seen else Action.WARN,
                remedy=unsafe(field.set(corrected)) if is_fixed else None,
            )
            yield stopping(problem, "so each measurement is an error")


def conditions_of(metric: Metric) -> Conditions | None:
    """The metric's conditions. None unless we understand them and they can be evaluated."""
    conditions, result = metric.conditions, metric.result
    if result is None or not conditions or any(condition_problems(metric)):
        return None
    nodes = {condition.key: parse(masked(condition.text)) for condition in conditions}
    if None in nodes.values():
        return None
    knows_no_data = metric.provider.key in ("prometheus", "datadog", "cloudWatch")
    return Conditions(nodes.get(CONDITIONS[0]), nodes.get(CONDITIONS[1]), result, knows_no_data)


def _always_passing(metric: Metric) -> Iterator[Problem]:
    provider, conditions = metric.provider, metric.conditions
    # Without a condition, a web metric still fails on a status other than 2xx.
    if metric.result is not None and not conditions and provider.key != "web":
        message = "the metric has no condition, so any value passes"
        yield Problem(metric.field, message, "Add a `successCondition`.")
    if provider.key == "web" and not provider["jsonPath"]:
        for condition in conditions:
            if re.fullmatch(r"""\s*result\s*[=!]=\s*["'].*""", condition.text):
                message = (
                    "the whole response is compared with text, but one that is not JSON passes "
                    "without any condition, and a JSON object is an error"
                )
                yield Problem(
                    condition, message, "Answer in JSON, and pick a field with `jsonPath`."
                )


def passing_problems(metric: Metric) -> Iterator[Problem]:
    """The problems of a metric that passes whatever its conditions and its query are."""
    yield from _always_passing(metric)
    count, limit = metric.measurements, metric.number("failureLimit")
    # A count below the limit is refused, and a run without enough successes is inconclusive.
    tolerated = count and limit and (count == limit or (metric.number("count") == 0 and limit > 0))
    if count and tolerated and metric.number("consecutiveSuccessLimit") == 0:
        field = metric.field["failureLimit"]
        yield Problem(
            field,
            f"the metric takes {counted(count, 'measurement')} and tolerates "
            f"{counted(limit or 0, 'failure')}, so it passes even if every one fails",
            f"Lower `failureLimit` to {count - 1}, or measure more often.",
            remedy=unsafe(field.set(count - 1)),
        )


def failing_problems(metric: Metric) -> Iterator[Problem]:
    successes = metric.number("consecutiveSuccessLimit") or 0
    if successes > 1 and metric.number("count") == 0 and not metric.endless:
        message = (
            f"without an interval the metric is measured once, and it needs {successes} successes"
        )
        yield Problem(metric.field["consecutiveSuccessLimit"], message, "Set `interval`.")
