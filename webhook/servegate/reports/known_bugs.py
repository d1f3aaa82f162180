"""Known bugs as every report groups them: each once, with its objects, and where to upgrade."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from servegate.engine.findings import Action, Finding
from servegate.objects.raw import Json
from servegate.objects.versions import Project, Version, dotted, releases
from servegate.objects.wording import counted, one_line
from servegate.platform.known_bugs.entries import Bug
from servegate.results import Difference, Entry, Upgrade, UpgradeEffect, title_of
from servegate.rules.registry import known_bugs

BUG_EFFECTS = (
    UpgradeEffect.RESTARTED,
    UpgradeEffect.CHANGED,
    UpgradeEffect.BUG_BROUGHT,
    UpgradeEffect.BUG_FIXED,
)
_MOST_OBJECTS = 10


class BugGroup(NamedTuple):
    """The findings of one bug that have the same action and message."""

    bug: Bug
    entries: list[Entry]

    @property
    def finding(self) -> Finding:
        return self.entries[0].finding

    @property
    def touches(self) -> str:
        return touches(
            title_of(entry.finding) + (f" ({entry.file}:{entry.line})" if entry.file else "")
            for entry in self.entries
        )


class ControllerBugs(NamedTuple):
    project: Project
    # The most severe first.
    groups: list[BugGroup]
    # The lowest release that fixes the most of them, if any does, and the ids of those.
    upgrade_to: str
    fixed: set[str]

    @property
    def advice(self) -> str:
        if not self.upgrade_to:
            return ""
        total = counted(len({group.finding.rule for group in self.groups}), "bug")
        command = f"servegate audit --controller {self.project.name}@{self.upgrade_to}"
        return (
            f"{self.upgrade_to} is the lowest release that fixes the most: {len(self.fixed)} of"
            f" {total}. `{command}` tells what else it changes."
        )

    def as_json(self) -> Json:
        bugs = {group.finding.rule: group.bug for group in self.groups}
        return {
            "controller": self.project.name,
            "upgradeTo": self.upgrade_to,
            "bugs": [
                {
                    "rule": rule_id,
                    "consequence": bug.consequence.value,
                    "affects": list(bug.affects),
                    "upstream": bug.upstream,
                    "fixedByUpgrade": rule_id in self.fixed,
                }
                for rule_id, bug in bugs.items()
            ],
        }


def _is_bug(entry: Entry) -> bool:
    return entry.finding.rule in known_bugs() and not entry.finding.incomplete


def is_grouped(entry: Entry) -> bool:
    """Whether a finding is listed only by bug, and not under its object too."""
    return _is_bug(entry) and entry.finding.action is Action.AUDIT


def by_controller(entries: Iterable[Entry]) -> list[ControllerBugs]:
    by_project: dict[Project, list[Entry]] = {}
    for entry in sorted(filter(_is_bug, entries), key=_group):
        by_project.setdefault(known_bugs()[entry.finding.rule].table.project, []).append(entry)
    return [
        ControllerBugs(
            project,
            [BugGroup(known_bugs()[key[1]].bug, [*same]) for key, same in groupby(found, _group)],
            *_best_upgrade(found),
        )
        for project, found in by_project.items()
    ]


def bug_sections(entries: Iterable[Entry]) -> list[ControllerBugs]:
    """For people. A controller has none if all its bugs are listed under their objects."""
    return [
        section
        for section in by_controller(entries)
        if any(is_grouped(group.entries[0]) for group in section.groups)
    ]


def bug_summary(entries: Iterable[Entry]) -> Json:
    """What JSON and SARIF add to their summary."""
    controllers = [section.as_json() for section in by_controller(entries)]
    return {"knownBugs": controllers} if controllers else {}


def change_groups(upgrade: Upgrade) -> list[list[Difference]]:
    """An upgrade's changes in their order. Those of one known bug are together, others alone."""
    groups: dict[object, list[Difference]] = {}
    for index, change in enumerate(upgrade.changes):
        same = (change.change, change.rule, change.message, change.fix)
        groups.setdefault(same if change.change in BUG_EFFECTS else index, []).append(change)
    return list(groups.values())


def touches(titles: Iterable[str]) -> str:
    """A bug's objects, where the list must stay short."""
    distinct = list(dict.fromkeys(titles))
    more = len(distinct) - _MOST_OBJECTS
    rest = f" and {more} more; `-o json` lists all" if more > 0 else ""
    return one_line(f"Touches {', '.join(distinct[:_MOST_OBJECTS])}{rest}")


def _group(entry: Entry) -> tuple[int, str, str]:
    return entry.severity_rank(), entry.finding.rule, entry.finding.message


def _best_upgrade(entries: list[Entry]) -> tuple[str, set[str]]:
    fixes: dict[str, Version] = {}
    for rule_id, written in {(entry.finding.rule, entry.finding.fixed_in) for entry in entries}:
        for fixed_in in releases(written):
            fixes[rule_id] = max(fixed_in, fixes.get(rule_id, fixed_in))
    if not fixes:
        return "", set()
    bugs = {key: known_bugs()[key].bug for key in fixes}

    def fixed_by(version: Version) -> set[str]:
        # A backport can fix a bug that the next line's first release still has.
        return {
            key for key, bug in bugs.items() if fixes[key] <= version and not bug.is_in(version)
        }

    ends = {span.until for bug in bugs.values() for span in bug.ranges if span.until}
    best = max(sorted(ends), key=lambda version: len(fixed_by(version)))
    return dotted(best), fixed_by(best)
