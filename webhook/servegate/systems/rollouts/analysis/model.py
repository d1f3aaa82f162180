"""A metric as the controller reads it. A field that waits for an argument reads as None."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review
from servegate.objects.durations import parse_duration
from servegate.objects.fields import Field
from servegate.objects.regexes import go_regex
from servegate.platform.expansion.gates import Stopping
from servegate.platform.promql import syntax
from servegate.systems.rollouts.analysis.placeholders import is_open, masked
from servegate.systems.rollouts.analysis.result_types import Type
from servegate.systems.rollouts.kinds import ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE

TEMPLATES = (ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE)
CONDITIONS = ("successCondition", "failureCondition")
ABORTS = "the analysis ends in an error and aborts each release"
DRY_RUN_FAILS = "this dry-run metric tells nothing, though releases go on"
# Each pattern is a regular expression to compile.
_MOST_PATTERNS = 50
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,10}", re.ASCII)

# What each provider gives as `result` (`metricproviders/`). None if it evaluates no condition.
# A plugin decides for itself.
PROVIDERS: dict[str, Type | None] = {
    "prometheus": Type.NUMBERS,
    "datadog": Type.NUMBER,
    "cloudWatch": Type.RECORDS,
    "graphite": Type.NUMBERS,
    "influxdb": Type.LIST,
    "newRelic": Type.ROWS,
    **dict.fromkeys(("web", "wavefront", "skywalking"), Type.ANY),
    **dict.fromkeys(("job", "kayenta", "plugin")),
}
_RESULTS = {
    syntax.Type.SCALAR: Type.NUMBER,
    syntax.Type.VECTOR: Type.NUMBERS,
    syntax.Type.MATRIX: Type.NUMBERS,
}


class Metric:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.name = field["name"].text

    @cached_property
    def providers(self) -> list[Field]:
        """The metric's providers, with one for each plugin."""
        known = [entry for entry in self.field["provider"].entries if entry.key in PROVIDERS]
        return [
            found
            for field in known
            if field.given
            for found in ([field] * len(field.mapping) if field.key == "plugin" else [field])
        ]

    @property
    def provider(self) -> Field:
        """The metric's provider. Its `key` is empty unless there is exactly one."""
        return self.providers[0] if len(self.providers) == 1 else Field(None)

    @property
    def promql(self) -> syntax.Node | None:
        if self.provider.key != "prometheus":
            return None
        return syntax.read(masked(self.provider["query"].text), self.provider["address"].text).tree

    @cached_property
    def result(self) -> Type | None:
        if self.provider.key == "prometheus" and not self.provider["rangeQuery"].given:
            if tree := self.promql:
                return _RESULTS.get(tree.type, Type.ANY)
            # In any dialect, only `scalar` makes one number of a selector's series.
            query = masked(self.provider["query"].text)
            has_series = re.search(r"\w\s*+[{\[]", query) and "scalar" not in query
            return Type.NUMBERS if has_series else Type.ANY
        return PROVIDERS.get(str(self.provider.key))

    @property
    def conditions(self) -> list[Field]:
        return [self.field[key] for key in CONDITIONS if self.field[key].text]

    def number(self, key: str) -> int | None:
        """As Go's `IntValue`, to which text that is no number is 0."""
        field = self.field[key]
        if is_open(field):
            return None
        return int(field.text) if WHOLE_NUMBER.fullmatch(field.text) else field.integer or 0

    def seconds(self, key: str) -> float | None:
        return parse_duration(self.field[key].text or "0")

    @property
    def endless(self) -> bool:
        return self.number("count") == 0 and bool(self.field["interval"].text)

    @property
    def measurements(self) -> int | None:
        count = self.number("count")
        return None if count is None or self.endless else count or 1


def as_dry_run(problem: Problem) -> Problem:
    if not isinstance(problem, Stopping):
        return problem
    message = f"{problem.cause}; {DRY_RUN_FAILS}"
    return replace(problem, message=message, action=Action.WARN)


class MetricCheck(Protocol):
    def __call__(self, metric: Metric, /) -> Iterator[Problem]: ...


def metrics_of(review: Review) -> list[Metric]:
    return [Metric(metric) for metric in review.spec["metrics"].objects]


def in_each_metric(review: Review, check: MetricCheck) -> Iterator[Problem]:
    for metric in review.derive(metrics_of):
        for problem in check(metric):
            yield of_metric(metric, problem)


def of_metric(metric: Metric, problem: Problem) -> Problem:
    return replace(problem, subject=f"{metric.name} {problem.subject or problem.message}")


def selected(pattern: str, names: list[str]) -> list[str]:
    """The metrics that a `metricName` picks. One that does not compile picks none."""
    regex = go_regex(pattern, memory=1 << 18)
    return [name for name in names if regex and regex.search(name)]


def dry_run_metrics(spec: Field, *owners: Field) -> set[str]:
    """The names that a template's own `dryRun` picks, and that of the analyses that use it."""
    names = [name.text for name in spec.select("metrics[].name")]
    patterns = [
        pattern.text for owner in (spec, *owners) for pattern in owner.select("dryRun[].metricName")
    ]
    return {name for pattern in patterns[:_MOST_PATTERNS] for name in selected(pattern, names)}
