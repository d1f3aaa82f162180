"""What the controller rejects in a canary's steps. Mirror routers have a rule of their own."""

import re
from collections.abc import Iterator

from servegate.engine.durations import parse_duration
from servegate.engine.findings import Action, Problem
from servegate.engine.objects import Json, dig, entries, integer, mappings, text
from servegate.engine.rule import Review, rule
from servegate.engine.wording import quoted
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS, Controller
from servegate.systems.rollouts.features import (
    EXPERIMENT_ROUTERS,
    HEADER_ROUTERS,
    MAX_TRAFFIC_WEIGHT,
    PLUGIN_STEPS,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    CANARY,
    HEADER,
    MIRROR,
    Rollout,
    RouteStep,
    controller_of,
    given,
    numbered,
    rollout_of,
)

_EXCLUSIVE = ("setWeight", "pause", "experiment", "analysis")
_KINDS = (*_EXCLUSIVE, "setCanaryScale", HEADER, MIRROR, "plugin")
_METADATA_PATH = re.compile(
    r"metadata\.(name|namespace|uid|(labels|annotations)(\['.*'\])?)", re.DOTALL
)


def routes_by_header(rollout: Rollout, controller: Controller) -> bool:
    return controller.may_route(HEADER_ROUTERS, rollout.routers)


@rule(
    "rollout-steps",
    since="0.1",
    on=ROLLOUT,
    action=Action.DENY,
    reads=CONTROLLER_NEEDS,
    fix="Correct the step that the message names.",
)
def rollout_steps(review: Review) -> Iterator[Problem]:
    """Argo Rollouts would reject a canary step.

    The CRD accepts a weight of 500, a pause of `1d` and a header route on a router that has none.
    The controller then marks the Rollout Degraded and stops acting on it. As with `rollout-spec`,
    the controller's version decides, and an unknown version gets the benefit of the doubt.
    """
    rollout, controller = review.derive(rollout_of), review.derive(controller_of)
    return numbered(_faults(rollout, controller))


def _faults(rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    for position, step in rollout.steps:
        field = f"{CANARY}.steps[{position}]"
        kinds = [kind for kind in _KINDS if step.get(kind) is not None]
        yield from _kind(step, kinds, field, controller)
        if "setWeight" in kinds:
            yield from _weight(step, field, rollout, controller)
        if "pause" in kinds:
            yield from _pause(step, field)
        if "experiment" in kinds or "analysis" in kinds:
            yield from _experiment(step, field, rollout, controller)
            yield from _arguments(step, field)
        if "setCanaryScale" in kinds and not rollout.routed:
            fix = "Remove the step, or add a router."
            yield Problem(f"{field}.setCanaryScale", "needs `trafficRouting`", fix, "scale")
    for route in rollout.route_steps:
        if route.kind == HEADER and not routes_by_header(rollout, controller):
            yield Problem(
                route.field,
                f"{controller.title} cannot route by header with {rollout.router_titles}",
                "Remove the step, or route with Istio, ALB (from 1.4), APISIX (from 1.5) or a "
                "plugin (from 1.7).",
                subject=f"header router {route.name}",
            )
        else:
            yield from _matches(route, rollout)


def _kind(step: Json, kinds: list[str], field: str, controller: Controller) -> Iterator[Problem]:
    exclusive = [kind for kind in kinds if kind in _EXCLUSIVE]
    if not kinds:
        fix = f"Give it one of {', '.join(_KINDS)}. An endless pause is `pause: {{}}`."
        message = "is a step that does nothing"
        if unknown := [key for key in step if key not in _KINDS]:
            message += f": Argo Rollouts does not know {quoted(unknown)}"
        yield Problem(field, message, fix, "empty")
    elif kinds == ["plugin"] and controller.release.lacks(PLUGIN_STEPS):
        message = f"{controller.title} has no plugin steps"
        yield Problem(field, message, "Upgrade Argo Rollouts to 1.8 or later.", "plugin")
    elif len(exclusive) > 1:
        fix = "Make each a step of its own, with a dash before it."
        yield Problem(field, f"combines {quoted(exclusive)}", fix, " ".join(exclusive))


def _weight(step: Json, field: str, rollout: Rollout, controller: Controller) -> Iterator[Problem]:
    most = integer(rollout.routing, "maxTrafficWeight")
    if most is None or controller.release.lacks(MAX_TRAFFIC_WEIGHT):
        most = 100
    elif controller.may_lack(MAX_TRAFFIC_WEIGHT):
        most = max(most, 100)
    weight = integer(step, "setWeight")
    if weight is not None and not 0 <= weight <= most:
        fix = f"Use a weight from 0 to {most}."
        yield Problem(f"{field}.setWeight", f"is {weight}", fix, f"weight {weight}")


def _pause(step: Json, field: str) -> Iterator[Problem]:
    written = dig(step, "pause", "duration")
    seconds: float | None = integer(written) or 0
    if isinstance(written, str):
        plain = re.fullmatch(r"[-+]?\d{1,10}", written, re.ASCII)
        seconds = int(written) if plain else parse_duration(written)
    # The controller keeps whole seconds in 32 bits.
    if seconds is None or not 0 <= int(seconds) < 2**31:
        yield Problem(
            f"{field}.pause.duration",
            f"{written!r} is not a duration that Argo Rollouts accepts",
            "Use a positive number with s, m or h, such as 90s or 24h. There is no unit for days.",
            subject=f"pause {written}",
        )


def _experiment(
    step: Json, field: str, rollout: Rollout, controller: Controller
) -> Iterator[Problem]:
    for index, template in entries(step, "experiment", "templates"):
        if given(template, "weight") and not controller.may_route(
            EXPERIMENT_ROUTERS, rollout.routers
        ):
            yield Problem(
                f"{field}.experiment.templates[{index}].weight",
                f"{controller.title} cannot weight an experiment with {rollout.router_titles}",
                "Remove the weight, or route with ALB, SMI, Istio or a plugin (from 1.8).",
                subject=f"experiment {text(template, 'name')}",
            )


def _arguments(step: Json, field: str) -> Iterator[Problem]:
    for analysis in [step.get("analysis"), *mappings(step, "experiment", "analyses")]:
        for argument in mappings(analysis, "args"):
            path = text(argument, "valueFrom", "fieldRef", "fieldPath")
            if path.startswith("metadata") and not _METADATA_PATH.fullmatch(path):
                yield Problem(
                    field,
                    f"the argument {text(argument, 'name')!r} cannot be read from {path!r}",
                    "Use metadata.name, .namespace, .uid, .labels['key'] or .annotations['key'].",
                    subject=f"argument {path}",
                )


def _matches(route: RouteStep, rollout: Rollout) -> Iterator[Problem]:
    for index, match in entries(route.raw, "match"):
        keys = ["headerValue"] if route.kind == HEADER else ["method", "path"]
        for key in keys:
            if route.kind == MIRROR and not given(match, key):
                continue
            ways = [way for way in ("exact", "prefix", "regex") if text(match, key, way)]
            field, subject = f"{route.field}.match[{index}].{key}", f"match {route.name} {key}"
            found = f"has {quoted(ways) or 'no value'}"
            if route.kind == HEADER and "alb" in rollout.routers and ways != ["exact"]:
                message = f"{found}, and an ALB matches only by 'exact'"
                yield Problem(field, message, "Set `exact` alone.", subject)
            elif len(ways) != 1:
                fix = "Set exactly one of `exact`, `prefix` and `regex`."
                yield Problem(field, found, fix, subject)
