"""A report for people."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

import click

from servegate.engine.findings import Action
from servegate.engine.wording import counted, one_line
from servegate.kube.throttle import describe_loss
from servegate.run.report import REPORTED_ACTIONS, ClusterFacts, Entry, Report, title_of

_COLOURS = {Action.DENY: "red", Action.WARN: "yellow", Action.MUTATE: "cyan", Action.AUDIT: "blue"}
_INDENT = " " * 10


def text_lines(report: Report, width: int | None) -> Iterator[str]:
    """Styled lines; click strips the styles off a pipe. Without a width nothing is wrapped."""
    if report.cluster:
        yield from _backend_lines(report.cluster, width)
    for title, entries in groupby(report.entries, key=lambda entry: title_of(entry.finding)):
        yield click.style(one_line(title), bold=True)
        for entry in entries:
            yield from _entry_lines(entry, width, due=report.cluster is not None)
        yield ""
    if report.unread:
        yield click.style("Could not read", fg="red", bold=True)
        yield from (one_line(f"  {name}: {why}") for name, why in report.unread.items())
        yield ""
    if report.cluster and (loss := describe_loss(report.cluster.seconds_lost)):
        yield loss
    yield from stale_lines(report)
    yield summary_of(report)


def stale_lines(report: Report) -> Iterator[str]:
    for each in report.stale:
        name = f"{each.get('namespace', '')}/{each.get('name', '')}".strip("/")
        about = f"{each['rule']} on {each['kind']} {name} ({each['file']})"
        yield one_line(f"Stale in the baseline: {about}; --write-baseline drops it.")


def _backend_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    yield click.style("Backends and controllers", bold=True)
    column = max((len(one_line(each.title)) for each in cluster.backends), default=0)
    indent = " " * (column + 4)
    for each in cluster.backends:
        detail = _paragraph(each.detail, width, indent).lstrip()
        yield f"  {one_line(each.title):<{column}}  {detail}"
        yield click.style(_paragraph(each.evidence, width, indent), dim=True)
    if not cluster.backends:
        yield "  none detected"
    yield ""


def _entry_lines(entry: Entry, width: int | None, *, due: bool) -> Iterator[str]:
    finding = entry.finding
    action = click.style(f"{finding.action:<7}", fg=_COLOURS[finding.action], bold=True)
    place = f"{entry.file}:{entry.line}" if entry.file else ""
    build = f"(building {entry.build})" if entry.build else ""
    where = one_line("  ".join(filter(None, [finding.field, place, build])))
    yield f"  {action} {one_line(finding.rule)}  {click.style(where, dim=True)}"
    yield _paragraph(finding.message, width)
    if due or finding.action is not Action.MUTATE:
        yield _paragraph(f"Fix: {finding.fix}", width)


def _paragraph(message: str, width: int | None, indent: str = _INDENT) -> str:
    if width is None:
        return indent + one_line(message)
    return textwrap.fill(
        one_line(message),
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def summary_of(report: Report) -> str:
    counts = report.counts
    found = ", ".join(f"{counts[action]} {action}" for action in REPORTED_ACTIONS if counts[action])
    if report.baselined:
        found = f"{found or 'no new findings'}, {report.baselined} in the baseline"
    total = counted(report.objects, "object")
    errors = f"; {counted(len(report.errors), 'error')} in the input" if report.errors else ""
    gaps = " INCOMPLETE: not everything could be checked." if report.incomplete else ""
    if report.cluster:
        own = one_line(report.cluster.namespace)
        scope = f"namespace {own}" if own else "all namespaces"
        return f"Audited {total} in {scope}: {found or 'no findings'}.{gaps}"
    if not report.checked:
        kinds = ", none of a kind that servegate has rules for" if report.objects else ""
        return f"Nothing to check: {total} read{kinds}{errors}.{gaps}"
    return f"Checked {report.checked} of {total}: {found or 'no findings'}{errors}.{gaps}"
