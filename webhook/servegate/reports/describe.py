"""One release on one screen, or as JSON."""

from collections.abc import Iterator

import click

from servegate.commands.describe.dependencies import State
from servegate.commands.describe.description import Description
from servegate.engine.findings import Action
from servegate.objects.raw import Json
from servegate.objects.wording import counted, one_line
from servegate.platform.status.causes import Cause, Rank
from servegate.platform.status.progress import Health, Plan, duration
from servegate.platform.status.traffic import Role, Route, Target
from servegate.reports.wrapping import paragraph

_COLOURS = {Health.HEALTHY: "green", Health.STUCK: "red", Health.DEGRADED: "red"}
_MOST_CAUSES, _MOST_STEPS = 6, 16


def as_json(described: Description) -> Json:
    status, plan = described.status, described.plan
    return {
        "kind": described.kind,
        "namespace": described.namespace,
        "name": described.name,
        "status": {"health": status.health, "summary": status.summary, "advice": status.advice},
        "causes": list(map(_cause_json, described.causes)),
        "traffic": [
            route._asdict() | {"targets": [target._asdict() for target in route.targets]}
            for route in described.routes
        ],
        "dependencies": [dependency._asdict() for dependency in described.dependencies],
        "plan": None if plan is None else _plan_json(plan),
        "findings": [finding.as_json() for finding in described.findings],
        "unread": described.unread,
    }


def _cause_json(cause: Cause) -> Json:
    return {
        "source": cause.source,
        "message": cause.message,
        "fix": cause.fix,
        "reason": cause.reason,
        "blocks": cause.blocks,
        "evidence": dict(cause.evidence),
        "log": cause.log_lines,
        "command": cause.command,
    }


def _plan_json(plan: Plan) -> Json:
    steps = [
        {"action": step.action, "weight": step.weight, "pods": step.pods, "seconds": step.seconds}
        | {"gates": step.gates, "waitsForPerson": step.waits_for_person}
        for step in plan.steps
    ]
    return {
        "strategy": plan.strategy,
        "steps": steps,
        "current": plan.current,
        "shortestSeconds": plan.shortest_seconds,
        "exposureSeconds": plan.exposure_seconds,
        "rollback": plan.rollback,
    }


def text_lines(described: Description, width: int | None) -> Iterator[str]:
    """Styled lines; click strips the styles off a pipe. Without a width nothing is wrapped."""
    status = described.status
    title = one_line(f"{described.kind} {described.namespace}/{described.name}")
    health = click.style(status.health, fg=_COLOURS.get(status.health, "yellow"), bold=True)
    yield f"{click.style(title, bold=True)}  {health}: {one_line(status.summary)}"
    # During an incident the screen holds only what bears on it.
    incident = status.needs_action
    if status.advice and not incident:
        yield paragraph(status.advice, None, "  ")
    if causes := list(_causes(described, width)):
        heading = "Why, most likely first" if incident else "Needs attention"
        yield from ("", click.style(heading, bold=True), *causes)
    plan = None if incident else described.plan
    routes = [route for route in described.routes if route.read or not incident]
    lacks = any(cause.rank is Rank.MISSING for cause in described.causes)
    states = [State.MISSING] * lacks if incident else list(State)
    for heading, lines in (
        ("Traffic" + (", by the files" if described.in_files else ""), _traffic(routes)),
        ("Depends on", _dependencies(described, states)),
        (f"Plan: {plan.strategy}" if plan else "", _plan(plan) if plan else ()),
    ):
        if section := [paragraph(line, width, "", hanging=" " * 5) for line in lines]:
            yield from ("", click.style(one_line(heading), bold=True), *section)
    commands = [cause.command for cause in described.relevant if cause.command]
    if steps := list(filter(None, [*commands[:1], status.advice if incident else ""])):
        # Not wrapped, so that a command can be copied.
        yield from ("", click.style("Next", bold=True), *(f"  {one_line(step)}" for step in steps))
    if unseen := _unseen(described):
        yield from ("", one_line(f"Could not see: {unseen}."))


def _causes(described: Description, width: int | None) -> Iterator[str]:
    shown, indent = described.relevant[:_MOST_CAUSES], " " * 5
    for number, cause in enumerate(shown, 1):
        message = " ".join(cause.message.split())
        yield paragraph(f"  {number}. {message}  [{cause.source}]", width, "", hanging=indent)
        for label, value in cause.evidence:
            yield paragraph(f"{label}: {value}", width, indent, hanging=indent + "  ")
        if cause.log_lines:
            yield f"{indent}its log ends:"
            yield from (f"{indent}| {one_line(line)}" for line in cause.log_lines)
        if cause.fix:
            yield paragraph(f"Fix: {cause.fix}", width, indent)
    more = len(described.causes) - len(shown)
    more += sum(
        finding.action is Action.AUDIT and not finding.incomplete for finding in described.findings
    )
    if more:
        yield f"  -o json has {counted(more, 'lesser note')}."


def _traffic(routes: list[Route]) -> Iterator[str]:
    for route in routes:
        shown = route.targets if route.read else map(_as_wanted, route.targets)
        targets = ", ".join(map(_target, shown))
        if not targets:
            yield f"  {'No weights in' if route.read else 'Not known:'} {route.source}"
        elif route.read:
            yield f"  {route.source}: {targets}"
        else:
            yield f"  No route was read. Intended: {targets} ({route.source.partition(';')[0]})"


def _as_wanted(target: Target) -> Target:
    return target if target.wanted is None else target._replace(percent=target.wanted, wanted=None)


def _target(target: Target) -> str:
    share = f"{target.percent:g}%" + ("" if target.role is Role.LIVE else " mirrored")
    wanted = "" if target.wanted is None else f" (WANTED {target.wanted:g}%)"
    return f"{target.name} {share}{wanted}"


def _dependencies(described: Description, states: list[State]) -> Iterator[str]:
    for state in states:
        titles = [
            f"{kind} {name if namespace in ('', described.namespace) else f'{namespace}/{name}'}"
            for kind, namespace, name, its_state in described.dependencies
            if its_state is state
        ]
        if titles:
            yield f"  {state.upper() if state is State.MISSING else state}: {', '.join(titles)}"


def _plan(plan: Plan) -> Iterator[str]:
    rows = [("", "step", "weight", "pods", "time", "gates")]
    for index, step in enumerate(plan.steps):
        time = ["a person"] if step.waits_for_person else []
        rows.append(
            (
                f"{'>' if index == plan.current else ''}{index + 1}",
                one_line(step.action),
                "-" if step.weight is None else f"{step.weight:g}%",
                "-" if step.pods is None else str(step.pods),
                " + ".join([duration(step.seconds), *time] if step.seconds else time),
                "the same" if _repeats_gates(plan, index) else ", ".join(step.gates),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    last = len(plan.steps) - 1
    shown = [*range(4), *range(last - 4, last + 1), plan.current]
    for index, row in enumerate(rows if plan.steps else (), -1):
        if last < _MOST_STEPS or index < 0 or index in shown or _first_wait(plan, index):
            cells = [row[0].rjust(widths[0]), *map(str.ljust, row[1:], widths[1:])]
            yield f"  {'  '.join(cells)}".rstrip()
        elif index - 1 in shown or _first_wait(plan, index - 1):
            yield f"  {'…':>{widths[0]}}"
    waits = sum(step.waits_for_person for step in plan.steps)
    people = f", and {counted(waits, 'wait')} for a person" if waits else ""
    if plan.shortest_seconds or waits:
        yield f"  Shortest release: {duration(plan.shortest_seconds)}{people}."
    yield f"  {plan.rollback}"


def _repeats_gates(plan: Plan, index: int) -> bool:
    gates = plan.steps[index].gates
    return index > 0 and len(", ".join(gates)) > 30 and gates == plan.steps[index - 1].gates


def _first_wait(plan: Plan, index: int) -> bool:
    return plan.steps[index].waits_for_person and not plan.steps[index - 1].waits_for_person


def _unseen(described: Description) -> str:
    by_reason: dict[str, dict[str, None]] = {}
    for resource, why in described.unread.items():
        # A kind is known by its plural; the API's own words on a refusal would fill the screen.
        reason = "forbidden" if "forbidden:" in why else why
        by_reason.setdefault(reason, {})[resource.partition("/")[0].partition(".")[0]] = None
    parts = [f"{', '.join(names)} ({why})" for why, names in by_reason.items()]
    if skipped := {finding.rule for finding in described.findings if finding.incomplete}:
        parts.append(f"{counted(len(skipped), 'rule')} could not run")
    return "; ".join(parts)
