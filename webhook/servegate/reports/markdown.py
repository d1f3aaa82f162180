"""A report as a comment on a pull request, or a job's summary."""

import re
from collections.abc import Iterator

from servegate.objects.wording import counted, one_line
from servegate.reports.known_bugs import ControllerBugs, bug_sections, is_grouped
from servegate.reports.text import stale_lines, summary_of
from servegate.results import Entry, Report, title_of

# GitHub refuses a comment of more than 65,536 characters.
_ROOM = 60_000
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!]")
# What GitHub would turn into a link, an emoji or a notification.
_ACTIVE = re.compile(r"(?<=[@#:])(?=[\w/])|(?<=www)(?=\.)")


def markdown(report: Report) -> str:
    """The most severe findings first, as many as fit."""
    lines = ["### servegate", "", _text(summary_of(report)), ""]
    items = list(_items(report))
    room = _ROOM
    for shown, item in enumerate(items):
        room -= len(item) + 1
        if room < 0:
            lines += [
                "",
                f"And {counted(len(items) - shown, 'more item')}; `servegate check` lists all.",
            ]
            break
        lines.append(item)
    return "\n".join(lines).rstrip()


def _items(report: Report) -> Iterator[str]:
    yield from (f"- **error** {_text(str(problem))}" for problem in report.errors)
    yield from (
        f"- **not checked** {_text(str(problem))}"
        for problem in (*report.unchecked, *report.skipped)
    )
    yield from (f"- **not read** {_text(f'{k}: {why}')}" for k, why in report.unread.items())
    by_severity = sorted(report.entries, key=Entry.severity_rank)
    yield from (_finding(entry) for entry in by_severity if not is_grouped(entry))
    yield from (f"- {_text(line)}" for line in stale_lines(report))
    for section in bug_sections(report.entries):
        yield from _bugs(section)


def _bugs(section: ControllerBugs) -> Iterator[str]:
    """One item for each bug. The heading goes with the first, so that no cut parts them."""
    advice = f"{_prose(section.advice)}\n\n" if section.advice else ""
    heading = f"\n#### Known bugs of {section.project.title}\n\n{advice}"
    for group in section.groups:
        finding, bug = group.finding, group.bug
        # A link to github.com would leave a mention on upstream's issue for every comment.
        address = bug.upstream.replace("//github.com/", "//redirect.github.com/", 1)
        about = f"{_code(finding.rule)} {bug.consequence}, [upstream]({address})"
        lines = map(_prose, (finding.message, group.touches, f"Fix: {finding.fix}"))
        yield f"{heading}- **{finding.action}** {about}<br>{'<br>'.join(lines)}"
        heading = ""


def _finding(entry: Entry) -> str:
    finding = entry.finding
    places = [finding.rule, f"{entry.file}:{entry.line}" if entry.file else "", finding.field]
    where = " ".join(_code(place) for place in places if place)
    heading = f"- **{finding.action}** {_text(title_of(finding))} {where}"
    return f"{heading}<br>{_prose(finding.message)}<br>Fix: {_prose(finding.fix)}"


def _prose(sentence: str) -> str:
    parts = re.split(r"`([^`]+)`", sentence)
    return "".join(_code(part) if odd % 2 else _text(part) for odd, part in enumerate(parts))


def _code(words: str) -> str:
    return f"<code>{_text(words)}</code>"


def _text(words: str) -> str:
    """Users' text stays text."""
    return _ACTIVE.sub("<wbr>", _MARKUP.sub(r"\\\g<0>", one_line(words)))
