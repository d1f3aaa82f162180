"""Faults in a metric's schedule, limits and choice of provider."""

from collections.abc import Iterable, Iterator

from servegate.engine.authoring import (
    Action,
    Duration,
    Field,
    Problem,
    nearest,
    quoted,
    unsafe,
)
from servegate.platform.expansion.gates import stopping
from servegate.systems.rollouts.analysis.model import (
    ABORTS,
    PROVIDERS,
    WHOLE_NUMBER,
    Metric,
)
from servegate.systems.rollouts.analysis.placeholders import is_open

_LOWEST = {
    "failureLimit": -1,
    "consecutiveSuccessLimit": 0,
    "inconclusiveLimit": 0,
    "consecutiveErrorLimit": 0,
}


def refusal(field: Field, why: str, fix: str, action: Action | None = None) -> Problem:
    return stopping(Problem(field, why, fix, action=action), f"so {ABORTS}")


def bad_durations(fields: Iterable[Field], action: Action | None = None) -> Iterator[Problem]:
    for field in fields:
        if not is_open(field) and (fault := Duration("", refused=True).fault(field)):
            subject = f"{field.key} {field.text}"
            problem = Problem(
                field, fault.message, fault.fix, subject, action=action, remedy=fault.remedy
            )
            yield stopping(problem, f"so {ABORTS}")


def repeats(fields: Iterable[Field]) -> Iterator[Field]:
    """Each field whose text an earlier one has."""
    seen = set()
    for field in fields:
        if field.text in seen:
            yield field
        seen.add(field.text)


def _limits(metric: Metric) -> Iterator[Problem]:
    field, count = metric.field, metric.number("count") or 0
    for key in ("count", *_LOWEST):
        written, number = field[key].text, metric.number(key)
        if written and number is not None and not WHOLE_NUMBER.fullmatch(written):
            message = f"`{key}` is {written!r}, which is no whole number and counts as 0"
            yield Problem(field[key], message, "Write a whole number.", action=Action.WARN)
        elif key in _LOWEST and (number or 0) < _LOWEST[key]:
            yield refusal(field[key], f"`{key}` is {number}", "Use 0 or more.")
    failures, successes = metric.number("failureLimit"), metric.number("consecutiveSuccessLimit")
    if (failures, successes) == (-1, 0):
        why = "`failureLimit` is turned off and there is no `consecutiveSuccessLimit`"
        yield refusal(field["failureLimit"], why, "Set one of the two.")
    limits = {
        "`failureLimit` and `consecutiveSuccessLimit` together"
        if successes
        else "`failureLimit`": (max(failures or 0, 0) + (successes or 0)),
        "`inconclusiveLimit`": metric.number("inconclusiveLimit") or 0,
    }
    for name, limit in limits.items():
        if 0 < count < limit:
            fix = "Measure more often than the limit, or lower it."
            yield refusal(field["count"], f"`count` is {count}, below {name} ({limit})", fix)
    if count > 1 and not field["interval"].given:
        why = f"`count` is {count} and there is no `interval`"
        yield refusal(field["count"], why, "Set `interval`, such as 1m.")


def _providers(metric: Metric) -> Iterator[Problem]:
    field = metric.field["provider"]
    if len(metric.providers) > 1:
        names = quoted(provider.key for provider in metric.providers)
        why = f"the metric has several providers ({names})"
        yield refusal(field, why, "Give each provider a metric of its own.")
    if metric.providers:
        return
    others = [entry for entry in field.entries if entry.key not in PROVIDERS]
    if not others:
        yield refusal(field, "the metric has no provider", "Add one, such as `prometheus`.")
    # Any other name may be a later release's.
    for entry in others[:1]:
        if meant := nearest(str(entry.key), PROVIDERS, cutoff=0.8):
            message = f"there is no provider {entry.key!r}, so {ABORTS}"
            yield Problem(entry, message, f"Write {meant}.", remedy=unsafe(entry.rename(meant)))


def schedule_problems(metric: Metric) -> Iterator[Problem]:
    yield from _limits(metric)
    yield from bad_durations(metric.field[key] for key in ("interval", "initialDelay"))
    yield from _providers(metric)
