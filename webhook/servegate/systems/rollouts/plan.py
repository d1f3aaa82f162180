"""What a Rollout's next release will do (`rollout/canary.go`, `utils/replicaset/canary.go`)."""

import contextlib
import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from servegate.engine.cluster import Unreadable
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.platform.kubernetes.autoscalers import AUTOSCALER_NEEDS
from servegate.platform.status.progress import Plan, Step, duration
from servegate.platform.system import Reader
from servegate.systems.rollouts.analysis.model import TEMPLATES, Metric, selected
from servegate.systems.rollouts.analysis.uses import Place, Run, Use, reached_from
from servegate.systems.rollouts.expansion.sizes import seconds_in, split_at
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import integer_or, rollout_of
from servegate.systems.rollouts.pods import size_of
from servegate.systems.rollouts.progress import step_index

_NO_ROLLBACK = "No analysis stops a bad release: it takes traffic until a person aborts it."
_UNREAD = "How long a bad release takes traffic is unknown: an analysis could not be worked out."


class _Analysis(NamedTuple):
    gates: tuple[str, ...] = ()
    passes_in: float = 0
    # If every measurement fails. Infinite if it cannot fail.
    fails_in: float = math.inf
    known: bool = True


def _analysis(review: Review, field: Field) -> _Analysis:
    use = Use(field, Place.BLOCKING, field)
    names = tuple(f"template {ref['templateName'].text}" for ref in use.refs)
    try:
        run = Run(use, reached_from(review, use.refs))
    except Unreadable:
        return _Analysis(names, known=False)
    if not run.complete:
        return _Analysis(names, known=False)
    dry = [
        entry["metricName"].text
        for holder in (field, *(template.spec for template in run.templates))
        for entry in holder["dryRun"].objects
    ]
    timed = [_timed(metric, dry) for _, metric in run.metrics]
    return _Analysis(
        tuple(gate for analysis in timed for gate in analysis.gates),
        max((analysis.passes_in for analysis in timed), default=0),
        min((analysis.fails_in for analysis in timed), default=math.inf),
        all(analysis.known for analysis in timed),
    )


def _timed(metric: Metric, dry: list[str]) -> _Analysis:
    delay, interval = metric.seconds("initialDelay"), metric.seconds("interval")
    limit, count = metric.number("failureLimit"), metric.measurements
    if delay is None or interval is None or limit is None or metric.number("count") is None:
        return _Analysis((metric.name,), known=False)
    needed = min(filter(None, [count, metric.number("consecutiveSuccessLimit")]), default=1)
    passes_in = delay + max(needed - 1, 0) * interval
    if any(selected(pattern, [metric.name]) for pattern in dry):
        return _Analysis((), passes_in)
    can_fail = metric.conditions or metric.result is None
    fails_in = math.inf
    if can_fail and 0 <= limit < (count or math.inf):
        fails_in = delay + limit * interval
    elif can_fail and count and metric.number("consecutiveSuccessLimit"):
        fails_in = delay + (count - 1) * interval
    return _Analysis((metric.name,), passes_in, fails_in)


def _replicas(review: Review) -> int:
    """An autoscaler writes the field of a stored Rollout."""
    if not review.spec["replicas"].given:
        with contextlib.suppress(Unreadable):
            return size_of(review).least
    return max(integer_or(review.spec["replicas"], 1), 0)


def _step(step: Field, analysis: _Analysis, weight: float, pods: int) -> Step:
    base = Step("", weight, pods)
    if step["pause"].given:
        if not step["pause"]["duration"].given:
            return base._replace(action="pause", waits_for_person=True)
        return base._replace(action="pause", seconds=seconds_in(step["pause"]["duration"]))
    if step["analysis"].given:
        return base._replace(action="analysis", seconds=analysis.passes_in, gates=analysis.gates)
    if (experiment := step["experiment"]).given:
        gates = tuple(field["name"].text for field in experiment["analyses"].objects)
        seconds = seconds_in(experiment["duration"])
        return base._replace(action="experiment", seconds=seconds, gates=gates)
    key = next((entry for entry in step.entries if entry.given), step)
    detail = key["name"].text or ("" if key.integer is None else key.integer)
    gates = (key["name"].text,) if key.key == "plugin" else ()
    return base._replace(action=f"{key.key} {detail}".strip(), gates=gates)


def _canary(review: Review) -> Plan:
    rollout, replicas = review.derive(rollout_of), _replicas(review)
    analyses = [_analysis(review, stage.step["analysis"]) for stage in rollout.stages]
    steps = [
        _step(stage.step, analysis, *split_at(rollout, stage, replicas)[:2])
        for stage, analysis in zip(rollout.stages, analyses, strict=True)
    ]
    background = _analysis(review, rollout.canary["analysis"])
    first = max(integer_or(rollout.canary["analysis"]["startingStep"], 0), 0)
    watched = tuple(f"{gate} (background)" for gate in background.gates)
    if first < len(steps):
        steps[first] = steps[first]._replace(gates=steps[first].gates + watched)
    # Neither an experiment's analysis nor a plugin says when it would fail.
    opaque = any(step["plugin"].given or step.at("experiment.analyses") for step in rollout.steps)
    if opaque or not all(analysis.known for analysis in (*analyses, background)):
        rollback, exposure = _UNREAD, None
    else:
        rollback, exposure = _exposure(steps, analyses, background, first)
    steps.append(Step("promote", 100, replicas))
    title = f"canary, by {rollout.router_titles if rollout.routed else 'the number of Pods'}"
    index = step_index(review)
    current = index if index is not None and 0 <= index < len(steps) else None
    return Plan(title, steps, rollback, exposure, current)


def _exposure(
    steps: list[Step], analyses: list[_Analysis], background: _Analysis, first: int
) -> tuple[str, float | None]:
    starts = [0, *accumulate(step.seconds for step in steps)]
    aborted, since, most = math.inf, math.inf, 0.0
    for index, (step, analysis) in enumerate(zip(steps, analyses, strict=True)):
        now = starts[index]
        if index == first:
            aborted = min(aborted, now + background.fails_in)
        aborted = min(aborted, now + analysis.fails_in)
        if step.weight:
            since, most = min(since, now), max(most, step.weight)
        waits = step.waits_for_person
        if waits and most and aborted == math.inf:
            where = f"at step {index + 1}, with {most:g}% of the traffic"
            return f"No analysis has stopped a bad release when it waits {where}.", None
        held = step.seconds or step.action == "analysis"
        if aborted < math.inf and ((waits and most) or (held and aborted <= starts[index + 1])):
            return _aborted(max(aborted - since, 0), most)
    if aborted < math.inf:
        return "A bad release can be promoted before its background analysis fails.", None
    return _NO_ROLLBACK, None


def _aborted(seconds: float, weight: float) -> tuple[str, float]:
    if not weight:
        return "A release that fails every check is aborted before it takes traffic.", 0
    time = f"for {duration(seconds)}" if seconds else "until its first measurement"
    return f"A release that fails every check takes up to {weight:g}% {time}.", seconds


def _blue_green(review: Review, strategy: Field) -> Plan:
    replicas = _replicas(review)
    preview = integer_or(strategy["previewReplicaCount"], replicas)
    before = _analysis(review, strategy["prePromotionAnalysis"])
    after = _analysis(review, strategy["postPromotionAnalysis"])
    steps = [Step("start the preview", 0, preview)]
    if strategy["prePromotionAnalysis"]:
        steps.append(Step("analysis", 0, preview, before.passes_in, before.gates))
    if strategy["autoPromotionEnabled"].value is False:
        steps.append(Step("pause", 0, preview, waits_for_person=True))
    elif seconds := seconds_in(strategy["autoPromotionSeconds"]):
        steps.append(Step("pause", 0, preview, seconds))
    steps.append(Step(f"switch {strategy['activeService'].text}", 100, replicas))
    if strategy["postPromotionAnalysis"]:
        steps.append(Step("analysis", 100, replicas, after.passes_in, after.gates))
    if before.fails_in < math.inf:
        return Plan("blue-green", steps, *_aborted(0, 0))
    if not (before.known and after.known):
        return Plan("blue-green", steps, _UNREAD)
    if after.fails_in < math.inf:
        return Plan("blue-green", steps, *_aborted(after.fails_in, 100))
    return Plan("blue-green", steps, _NO_ROLLBACK)


def _plan(review: Review) -> Iterator[Plan]:
    strategy = review.spec["strategy"]
    if strategy["blueGreen"].given:
        yield _blue_green(review, strategy["blueGreen"])
    elif strategy["canary"].given:
        yield _canary(review)


PLAN = Reader(ROLLOUT, _plan, (*TEMPLATES, *AUTOSCALER_NEEDS))
