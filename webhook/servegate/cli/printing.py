"""Results go to stdout; everything else to stderr."""

import sys
from typing import Any

import click
import orjson

from servegate.objects.wording import one_line
from servegate.reports.known_bugs import bug_summary
from servegate.reports.overview import is_confined, unseen_sentence
from servegate.reports.text import stale_lines, summary_of, text_lines
from servegate.reports.wrapping import width_of
from servegate.results import Report


def complain(message: str) -> None:
    click.echo(f"servegate: {one_line(message)}", err=True)


def print_json(value: Any) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))


def print_text(report: Report, *, err: bool = False) -> None:
    width = width_of(sys.stderr if err else sys.stdout)
    click.echo("\n".join(text_lines(report, width)), err=err)


def print_report(report: Report, output: str) -> None:
    """Print in any format but HTML, which needs more than the report."""
    if output == "text":
        print_text(report)
    else:
        _print_for_a_program(report, output)
    # Bad input comes first.
    if report.advice and not report.errors:
        complain(report.advice)


def _print_for_a_program(report: Report, output: str) -> None:
    # Imported here: most runs print none of them.
    if output == "sarif":
        from servegate.reports.sarif import sarif_log

        print_json(sarif_log(report))
    elif output == "github":
        from servegate.reports.github import annotations

        click.echo("\n".join(annotations(report)))
    elif output == "markdown":
        from servegate.reports.markdown import markdown

        click.echo(markdown(report))
    elif output == "junit":
        from servegate.reports.junit import junit_xml

        click.echo(junit_xml(report))
    else:
        written = report.as_json()
        written["summary"] |= bug_summary(report.entries)
        print_json(written)
    tell_gaps(report)


def tell_gaps(report: Report) -> None:
    """Say on stderr what was not checked, which nobody would notice in output for a program."""
    if is_confined(report):
        complain(unseen_sentence(report))
    else:
        for resource, why in report.unread.items():
            complain(f"could not read {resource}: {why}")
    for line in stale_lines(report):
        complain(line)
    if report.incomplete or not report.checked:
        complain(summary_of(report))


def tell_crashes(report: Report) -> None:
    for crash in sorted({entry.finding.crash for entry in report.entries} - {""}):
        for line in crash.splitlines():
            complain(line)
