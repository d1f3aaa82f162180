"""A metric's schedule and limits, which Argo Rollouts checks only once a release needs it."""

from collections.abc import Iterator

from servegate.engine.constraints import Duration, violations
from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review, rule
from servegate.systems.rollouts.kinds import ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE

_REFUSED = "every run ends in an error and aborts its release"


@rule(
    "analysis-metric",
    since="0.2",
    on=(ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE),
    action=Action.WARN,
    fix="Correct the metric.",
)
def invalid_metric(review: Review) -> Iterator[Problem]:
    """A metric's interval or delay is not a duration.

    The controller checks a metric only when a run starts (`utils/analysis/factory.go`).
    """
    for metric in review.spec["metrics"].objects:
        plain = [key for key in ("interval", "initialDelay") if "{{" not in metric[key].text]
        yield from violations(review, [Duration(key, then=_REFUSED) for key in plain], metric)
