"""Identical findings on many objects, which text shows once."""

from collections.abc import Sequence

from servegate.results import Entry, title_of

_LEAST_OBJECTS = 3


def grouped(entries: Sequence[Entry]) -> tuple[list[list[Entry]], list[Entry]]:
    """The groups, the most severe and then the largest first, and the entries that are in none."""
    alike: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        finding = entry.finding
        key = (finding.action, finding.rule, finding.message, finding.fix)
        alike.setdefault(key, []).append(entry)
    groups = [group for group in alike.values() if objects_in(group) >= _LEAST_OBJECTS]
    groups.sort(key=lambda group: (group[0].severity_rank(), -len(group)))
    taken = {id(entry) for group in groups for entry in group}
    return groups, [entry for entry in entries if id(entry) not in taken]


def objects_in(group: Sequence[Entry]) -> int:
    return len({title_of(entry.finding) for entry in group})
