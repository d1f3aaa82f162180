"""A report for people."""

from collections.abc import Iterator
from itertools import groupby

import click

from servegate.engine.findings import Action, Finding
from servegate.kube.throttle import describe_loss
from servegate.objects.wording import counted, one_line, scope_words
from servegate.reports import overview
from servegate.reports.details import detail_lines
from servegate.reports.grouping import grouped, objects_in
from servegate.reports.known_bugs import (
    BUG_EFFECTS,
    ControllerBugs,
    bug_sections,
    change_groups,
    is_grouped,
    touches,
)
from servegate.reports.wrapping import paragraph
from servegate.results import REPORTED_ACTIONS, ClusterFacts, Entry, Report, Upgrade, title_of
from servegate.rules.preflight.not_asked import NOT_ASKED

_COLOURS = {Action.DENY: "red", Action.WARN: "yellow", Action.MUTATE: "cyan", Action.AUDIT: "blue"}


def text_lines(report: Report, width: int | None) -> Iterator[str]:
    """Styled lines; click strips the styles off a pipe. Without a width nothing is wrapped."""
    unseen = overview.unseen_sentence(report) if overview.is_confined(report) else ""
    report = overview.without_unseen(report)
    # The audit lists these by themselves.
    listed = [entry for entry in report.entries if not (report.cluster and entry.finding.ignored)]
    groups, single = grouped([entry for entry in listed if not is_grouped(entry)])
    by_object = groupby(single, key=lambda entry: title_of(entry.finding))
    objects = [(title, list(entries)) for title, entries in by_object]
    if report.cluster:
        objects.sort(key=lambda pair: overview.severity_rank(pair[1]))
        yield from _total_lines(report)
        if report.cluster.upgrade:
            yield from _upgrade_lines(report.cluster.upgrade, width)
        yield from _stuck_lines(report.cluster, width)
        if not unseen:
            yield from _stuck_unread_lines(report.cluster, width)
    for title, entries in objects:
        yield click.style(one_line(title), bold=True)
        for entry in sorted(entries, key=Entry.severity_rank):
            yield from _finding_lines(
                entry.finding, _where(entry), width, due=report.cluster is not None
            )
        yield ""
    for group in groups:
        yield from _group_lines(group, width, due=report.cluster is not None)
    for section in bug_sections(listed):
        yield from _bug_lines(section, width)
    if report.cluster:
        yield from _ignore_lines(report.cluster, width)
        yield from _exception_lines(report.cluster, width)
        if report.cluster.backends or not unseen:
            yield from _backend_lines(report.cluster, width)
    if unseen:
        yield one_line(unseen)
    elif report.unread:
        yield click.style("Could not read", fg="red", bold=True)
        yield from (one_line(f"  {name}: {why}") for name, why in report.unread.items())
        yield ""
    if report.cluster and (loss := describe_loss(report.cluster.seconds_lost)):
        yield loss
    yield from stale_lines(report)
    yield summary_of(report)


def stale_lines(report: Report) -> Iterator[str]:
    for entry in report.stale:
        name = f"{entry.get('namespace', '')}/{entry.get('name', '')}".strip("/")
        about = f"{entry['rule']} on {entry['kind']} {name} ({entry['file']})"
        yield one_line(f"Stale in the baseline: {about}; --write-baseline drops it.")


def _total_lines(report: Report) -> Iterator[str]:
    if not (totals := overview.totals_by_namespace(report)):
        return
    rows = [(one_line(name) or "(cluster-wide)", counts) for name, counts in totals]
    heading = "By namespace"
    first = max(len(heading), *(len(name) + 2 for name, _ in rows))
    columns = [column for column in overview.COLUMNS if any(counts[column] for _, counts in rows)]
    yield click.style(f"{heading:<{first}}" + "".join(f"{c:>8}" for c in columns), bold=True)
    for name, counts in rows:
        yield f"  {name}".ljust(first) + "".join(f"{counts[c] or '-':>8}" for c in columns)
    yield ""


def _upgrade_lines(upgrade: Upgrade, width: int | None) -> Iterator[str]:
    yield click.style(one_line(overview.upgrade_title(upgrade)), bold=True)
    for outcome, groups in groupby(change_groups(upgrade), key=lambda group: group[0].change):
        yield click.style(f"  {overview.HEADINGS[outcome]}", bold=True)
        for group in groups:
            change = group[0]
            if outcome in BUG_EFFECTS:
                yield f"    {change.rule}"
                yield paragraph(change.message, width)
                yield paragraph(touches(map(title_of, group)), width)
                if change.fix:
                    yield paragraph(f"Fix: {change.fix}", width)
            else:
                step = change.step and f"({change.step})"
                words = [title_of(change), change.rule, change.field, step]
                yield "    " + "  ".join(map(one_line, filter(None, words)))
                yield paragraph(change.message, width)
    yield from (paragraph(note, width, "  ") for note in (*upgrade.notes, *upgrade.unchecked))
    yield ""


def _bug_lines(section: ControllerBugs, width: int | None) -> Iterator[str]:
    yield click.style(f"Known bugs of {section.project.title}", bold=True)
    if section.advice:
        yield paragraph(section.advice, width, "  ")
    for group in section.groups:
        finding, bug = group.finding, group.bug
        yield f"  {finding.action:<7} {finding.rule}  {click.style(bug.consequence, dim=True)}"
        yield paragraph(finding.message, width)
        yield paragraph(group.touches, width)
        yield paragraph(f"Fix: {finding.fix}", width)
        yield click.style(paragraph(bug.upstream, None), dim=True)
    yield ""


def _stuck_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    if cluster.stuck:
        yield click.style("Stuck releases", fg="red", bold=True)
        for release in cluster.stuck:
            yield f"  {one_line(title_of(release))}  {release.state}: {one_line(release.summary)}"
            yield paragraph(release.cause, width)
        yield click.style("  `servegate describe KIND/NAME -n NAMESPACE` tells more.", dim=True)
        yield ""


def _stuck_unread_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    if cluster.stuck_unread:
        unread = ", ".join(f"{name} ({why})" for name, why in cluster.stuck_unread.items())
        yield from (
            paragraph(f"A stuck release may be missed. Could not see: {unread}.", width, ""),
            "",
        )


def _ignore_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    if cluster.ignores:
        yield click.style("Ignored by their authors", bold=True)
        for line in cluster.ignores:
            yield f"  {one_line(title_of(line))}  {one_line(line.rule)}"
            yield paragraph(f"{line.reason} {overview.IGNORE_REMARKS[line.state]}".strip(), width)
        yield ""


def _exception_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    if cluster.exceptions:
        yield click.style("Exceptions to look at", bold=True)
        for exception in cluster.exceptions:
            field = click.style(exception.field, dim=True)
            yield f"  ServingPolicy {one_line(exception.policy)}  {field}"
            yield paragraph(exception.message, width)
        yield ""


def _backend_lines(cluster: ClusterFacts, width: int | None) -> Iterator[str]:
    yield click.style("Backends and controllers", bold=True)
    shown, others = overview.backends_shown(cluster)
    column = max((len(one_line(backend.title)) for backend in shown), default=0)
    indent = " " * (column + 4)
    for backend in shown:
        detail = paragraph(backend.detail, width, indent).lstrip()
        yield f"  {one_line(backend.title):<{column}}  {detail}".rstrip()
        yield click.style(paragraph(backend.evidence, width, indent), dim=True)
    if others:
        yield click.style(f"  {others}", dim=True)
    if not cluster.backends:
        yield "  none detected"
    yield ""


def _group_lines(group: list[Entry], width: int | None, *, due: bool) -> Iterator[str]:
    yield click.style(f"The same on {objects_in(group)} objects", bold=True)
    yield from _finding_lines(group[0].finding, "", width, due=due)
    for entry in group:
        where = click.style(_where(entry), dim=True)
        yield f"      - {one_line(title_of(entry.finding))}  {where}"
    yield ""


def _where(entry: Entry) -> str:
    place = f"{entry.file}:{entry.line}" if entry.file else ""
    build = f"(building {entry.build})" if entry.build else ""
    return one_line("  ".join(filter(None, [entry.finding.field, place, build])))


def _finding_lines(finding: Finding, where: str, width: int | None, *, due: bool) -> Iterator[str]:
    action = click.style(f"{finding.action:<7}", fg=_COLOURS[finding.action], bold=True)
    if finding.rule == NOT_ASKED.id:
        about = f"  {click.style(where, dim=True)}" if finding.path else ""
        yield f"  {click.style('not asked:', fg='yellow')} {one_line(finding.message)}{about}"
        return
    yield f"  {action} {one_line(finding.rule)}  {click.style(where, dim=True)}"
    yield paragraph(finding.message, width)
    yield from (" " * 12 + line for line in detail_lines(finding.details))
    if due or finding.action is not Action.MUTATE:
        yield paragraph(f"Fix: {finding.fix}", width)


def summary_of(report: Report) -> str:
    counts = report.counts
    found = ", ".join(f"{counts[action]} {action}" for action in REPORTED_ACTIONS if counts[action])
    if report.baselined:
        found = f"{found or 'no new findings'}, {report.baselined} in the baseline"
    total = counted(report.objects, "object")
    errors = f"; {counted(len(report.errors), 'error')} in the input" if report.errors else ""
    gaps = " INCOMPLETE: not everything could be checked." if report.incomplete else ""
    gaps = f" {overview.observed_sentence(report)}".rstrip() + gaps
    if report.cluster:
        scope = scope_words(one_line(report.cluster.namespace))
        stuck = len(report.cluster.stuck)
        also = f" {counted(stuck, 'release is', 'releases are')} stuck." if stuck else ""
        return f"Audited {total} in {scope}: {found or 'no findings'}.{also}{gaps}"
    if files := {problem.file for problem in report.skipped}:
        gaps += f" Objects in {counted(len(files), 'file')} were not checked."
    if report.notes and report.checked:
        gaps += " The input was checked only in part."
    if report.without_crd:
        gaps += " Fields were not checked against CRDs."
    if not report.checked and (report.unchecked or report.skipped or report.errors):
        return f"Checked 0 of {total}{errors}.{gaps}"
    if not report.checked:
        kinds = ", none of a kind that servegate has rules for" if report.objects else ""
        return f"Nothing to check: {total} read{kinds}{errors}.{gaps}"
    return f"Checked {report.checked} of {total}: {found or 'no findings'}{errors}.{gaps}"
