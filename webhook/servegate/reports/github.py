"""A report as workflow commands, which GitHub shows beside the lines of a pull request."""

from collections.abc import Iterator

from servegate.documents.read import STDIN_NAME
from servegate.engine.findings import Action
from servegate.objects.wording import one_line
from servegate.reports.text import stale_lines, summary_of
from servegate.results import Entry, Report, title_of

_LEVELS = {Action.DENY: "error", Action.WARN: "warning"}
_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = {ord(char): f"%{ord(char):02X}" for char in "%\r\n:,"}


def annotations(report: Report) -> Iterator[str]:
    for problem in (*report.errors, *report.unchecked):
        yield _command("error", "servegate", [problem.cause], problem.file, problem.line)
    for problem in report.skipped:
        yield _command("notice", "servegate", [problem.cause], problem.file, problem.line)
    for name, why in report.unread.items():
        yield _command("error", "servegate", [f"could not read {name}: {why}"])
    # GitHub shows only the first ten of each level.
    for entry in sorted(report.entries, key=Entry.severity_rank):
        finding = entry.finding
        level = "error" if report.fails(finding) else _LEVELS.get(finding.action, "notice")
        about = ": ".join(filter(None, [title_of(finding), finding.field, finding.message]))
        lines = [about, f"Fix: {finding.fix}"]
        yield _command(level, f"servegate {finding.rule}", lines, entry.file, entry.line)
    for line in stale_lines(report):
        yield _command("notice", "servegate", [line])
    yield summary_of(report)


def _command(level: str, title: str, lines: list[str], file: str = "", line: int = 0) -> str:
    place = {"file": file.removeprefix("./"), "line": line} if file not in ("", STDIN_NAME) else {}
    properties = ",".join(
        f"{key}={one_line(str(value)).translate(_IN_PROPERTY)}"
        for key, value in {**place, "title": title}.items()
        if value
    )
    message = "\n".join(map(one_line, lines)).translate(_IN_MESSAGE)
    return f"::{level} {properties}::{message}"
