"""What a Canary's next release will do, a step for each tick (`pkg/controller/scheduler.go`)."""

import contextlib
from collections.abc import Iterator
from itertools import pairwise

from servegate.engine.cluster import Unreadable
from servegate.engine.kinds import DEPLOYMENT
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.platform.status.progress import Plan, Step, duration
from servegate.platform.system import Reader
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.load import interval_of
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, Router, Strategy, canary_of
from servegate.systems.flagger.progress import threshold_of
from servegate.systems.flagger.target import canary_replicas, target_of

_TITLES = {
    Strategy.A_B: "A/B test",
    Strategy.BLUE_GREEN: "blue-green",
    Strategy.PROGRESSIVE: "canary",
}
_COPY, _BACK, _DONE = "copy to the primary", "shift to the primary", "scale the canary down"
_NO_ROLLBACK = "Nothing is checked, so a bad release whose Pods are ready is promoted."


def _hooks(canary: Canary, hook: str) -> tuple[str, ...]:
    named = (
        webhook
        for webhook in canary.analysis["webhooks"].objects
        if (webhook["type"].text or "rollout") == hook
    )
    return tuple(f"{webhook['name'].text} ({hook})" for webhook in named)


def _pods(review: Review) -> int | None:
    if review.spec["autoscalerRef"] or review.spec["targetRef"]["kind"].text != "Deployment":
        return None
    with contextlib.suppress(Unreadable):
        if target := review.derive(target_of):
            return canary_replicas(review, target)
    return None


def _weights(analysis: Field) -> list[int]:
    """The weights of the steps. Empty if Flagger would never reach the promotion."""
    listed = [weight.integer or 0 for weight in analysis["stepWeights"]]
    fixed, following = analysis["stepWeight"].integer or 0, dict(reversed(list(pairwise(listed))))
    most = min(listed[-1], 100) if listed else max(analysis["maxWeight"].integer or 0, 0) or 100
    weights = [0]
    while (now := weights[-1]) < most:
        if fixed > 0 or not listed:
            weights.append(min(now + fixed, 100))
        else:
            weights.append(min(following.get(now, 100) if now else listed[0], 100))
        if weights[-1] <= now:
            return []
    return weights[1:]


def analysed_steps(canary: Canary) -> list[Step]:
    """The steps after each of which the checks run."""
    mirrors = canary.mirrors and canary.router is not Router.NONE
    if canary.strategy is Strategy.PROGRESSIVE:
        steps = [Step(f"weight {weight}", weight) for weight in _weights(canary.analysis)]
        return [Step("mirror", 0), *steps] if mirrors and steps else steps
    count = max(canary.analysis["iterations"].integer or 0, 0) or 10
    if canary.strategy is Strategy.A_B:
        return [Step(f"send matching requests, {count} times", None, seconds=count)]
    steps = [Step(f"{'mirror' if mirrors else 'test'}, {count} times", 0, seconds=count)]
    if canary.router is Router.NONE:
        return [*steps, Step("test once more", 0)]
    return [*steps, Step("shift to the canary", 100)]


def _plan(review: Review) -> Iterator[Plan]:
    canary, pods = review.derive(canary_of), _pods(review)
    interval = interval_of(review.object)
    steps = []
    if approval := _hooks(canary, "confirm-rollout"):
        steps.append(Step("wait for approval", 0, 0, gates=approval, waits_for_person=True))
    if not canary.analyses:
        steps += [Step("scale the canary up", 0, pods, interval), Step(_COPY, 100, pods)]
        yield Plan("no analysis", steps, _NO_ROLLBACK)
        return
    steps.append(Step("scale the canary up", 0, pods, interval, _hooks(canary, "pre-rollout")))
    title = f"{_TITLES[canary.strategy]}, a tick every {duration(interval)}"
    if not (analysed := analysed_steps(canary)):
        yield Plan(title, steps, "Its weights never reach the promotion, so no release ends.")
        return
    checks = (*(metric["name"].text for metric in canary.metrics), *_hooks(canary, "rollout"))
    increase = _hooks(canary, "confirm-traffic-increase")
    increase = increase if canary.strategy is Strategy.PROGRESSIVE else ()
    promotion = _hooks(canary, "confirm-promotion")
    steps[-1] = steps[-1]._replace(
        gates=steps[-1].gates + increase, waits_for_person=bool(increase)
    )
    first = len(steps)
    for step in analysed:
        # Blue-green asks before it shifts the traffic, and again before it copies.
        asks = step is analysed[-1] or canary.strategy is Strategy.BLUE_GREEN
        manual = (() if step.action == "mirror" else increase) + (promotion if asks else ())
        seconds = (step.seconds or 1) * interval
        steps.append(Step(step.action, step.weight, pods, seconds, checks + manual, bool(manual)))
    current = _current(review, steps, first)
    steps += _promotion(canary, steps[-1], interval)
    exposed = (threshold_of(review) + 1) * interval
    if not checks:
        yield Plan(title, steps, _NO_ROLLBACK, None, current)
    elif (weight := analysed[0].weight) == 0:
        told = f"A release that fails every check is rolled back after {duration(exposed)}"
        yield Plan(title, steps, f"{told}, and answers no user.", 0, current)
    else:
        share = "the matching requests" if weight is None else f"{weight:g}%"
        told = f"A release that fails every check takes {share} for {duration(exposed)}."
        yield Plan(title, steps, told, exposed, current)


def _promotion(canary: Canary, last: Step, interval: float) -> list[Step]:
    """From here on the primary's Pods change too, so the new version's share is not the route's."""
    steps = [Step(_COPY, None, last.pods, interval)]
    back, left = canary.analysis["stepWeightPromotion"].integer or 0, last.weight
    shifts = 1
    if back > 0 and canary.router is not Router.NONE:
        shifts = max(-(-int(100 if left is None else left) // back), 1)
    action = _BACK if shifts == 1 else f"{_BACK}, {shifts} times"
    return [*steps, Step(action, 100, last.pods, shifts * interval), Step(_DONE, 100, last.pods)]


def _current(review: Review, steps: list[Step], first: int) -> int | None:
    status = review.root["status"]
    phase, weight = status["phase"].text, status["canaryWeight"].integer
    if phase != "Progressing":
        after = {"Promoting": len(steps), "Finalising": len(steps) + 1, "Waiting": 0}
        return len(steps) - 1 if phase == "WaitingPromotion" else after.get(phase)
    if weight:
        return next((i for i, step in enumerate(steps) if step.weight == weight), None)
    return first if status["iterations"] else first - 1


PLAN = Reader(CANARY, _plan, (*CANARY_NEEDS, DEPLOYMENT))
