"""The findings that a repository has agreed to live with, so that only new or worse ones fail."""

import os
import re
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from servegate import __version__
from servegate.documents.read import STDIN, STDIN_NAME, read_paths
from servegate.documents.write import write_whole
from servegate.engine.findings import Action
from servegate.errors import InputError
from servegate.policy.shapes import Flaw, convert
from servegate.results import Entry, Report

_SEVERITY = {Action.AUDIT: 0, Action.WARN: 1, Action.DENY: 2}
_INDEX = re.compile(r"\[\d+\]")


class Known(Struct, kw_only=True, omit_defaults=True, frozen=True, order=True):
    """A baseline entry. It has no line and no index, so it still matches a finding that moves."""

    # Relative to the baseline's own folder.
    file: str
    kind: str
    namespace: str = ""
    name: str = ""
    rule: str
    field: str = ""
    subject: str = ""
    action: Action
    magnitude: float = 0
    # Set on reading a baseline of 0.2, and never written. The entry may match by `loose_identity`.
    movable: bool = False

    @property
    def identity(self) -> tuple[str, ...]:
        return self.kind, self.namespace, self.name, self.rule, self.field, self.subject

    @property
    def loose_identity(self) -> tuple[str, ...]:
        """The identity of an entry of 0.2. A denial keeps its field and subject, which have not
        changed since, so a new denial is never taken for an old one.
        """
        place = (self.field, self.subject) if self.action is Action.DENY else ()
        return self.file, self.kind, self.name, self.rule, self.action, *place

    @property
    def severity(self) -> tuple[int, float]:
        return _SEVERITY.get(self.action, -1), self.magnitude

    def covers(self, found: "Known") -> bool:
        return all(own >= other for own, other in zip(self.severity, found.severity, strict=True))


class Baseline(Struct, kw_only=True, rename="camel"):
    api_version: Literal["servegate.io/v1alpha1"]
    kind: Literal["Baseline"]
    # The release of servegate that wrote it. 0.2 did not say.
    written_by: str = ""
    findings: list[Known]


def save_baseline(report: Report, path: str) -> list[Known]:
    """Write the findings, sorted so that the file's diffs are small."""
    findings = sorted(filter(None, (_known(entry, path) for entry in report.entries)))
    baseline = Baseline(
        api_version="servegate.io/v1alpha1",
        kind="Baseline",
        written_by=__version__,
        findings=findings,
    )
    write_whole(path, msgspec.json.format(msgspec.json.encode(baseline)) + b"\n")
    return findings


def read_baseline(path: str) -> list[Known]:
    inputs = read_paths([path])
    if inputs.problems:
        raise InputError("\n".join(f"--baseline: {problem}" for problem in inputs.problems))
    if [document.object.get("kind") for document in inputs.documents] != ["Baseline"]:
        raise InputError(f"--baseline: {path} is not a file from `check --write-baseline`")
    [document] = inputs.documents
    try:
        return _migrated(convert(document.object, Baseline, ""))
    except Flaw as flaw:
        raise InputError(f"--baseline: {path}: {flaw}") from None


def _migrated(baseline: Baseline) -> list[Known]:
    """Since 0.2 some findings have moved to another field, subject or namespace."""
    if baseline.written_by:
        return baseline.findings
    return [msgspec.structs.replace(known, movable=True) for known in baseline.findings]


def subtract(report: Report, baseline: list[Known], path: str, checked: Iterable[str]) -> None:
    """Take the known findings out of the report, and name the entries that matched none."""
    unused: dict[tuple[str, ...], list[Known]] = {}
    for known in sorted(baseline, key=lambda entry: entry.severity):
        unused.setdefault(known.identity, []).append(known)
    left = dict(enumerate(_known(entry, path) for entry in report.entries))
    # Match within the same file first, so that of two objects with one name the new one is
    # reported.
    for same_file in (True, False):
        for index, found in list(left.items()):
            if found and _take(unused.get(found.identity, []), found, same_file):
                del left[index]
    _take_moved(unused, left)
    report.baselined = len(report.entries) - len(left)
    report.entries = [report.entries[index] for index in left]
    worse = {found.identity for found in left.values() if found}
    roots = [_relative(STDIN_NAME if root == STDIN else root, path) for root in checked]
    stale = (entry for key, entries in unused.items() if key not in worse for entry in entries)
    # What could not be checked may still have its findings, so no entry is called stale.
    if not (report.errors or report.incomplete):
        report.stale = [
            msgspec.to_builtins(msgspec.structs.replace(known, movable=False))
            for known in sorted(stale)
            if _under(known.file, roots)
        ]


def _take_moved(unused: dict[tuple[str, ...], list[Known]], left: dict[int, Known | None]) -> None:
    """Match the entries of 0.2 that matched nothing, one for one."""
    worse = {found.identity for found in left.values() if found}
    movable: dict[tuple[str, ...], list[Known]] = {}
    for known in (known for entries in unused.values() for known in entries):
        if known.movable and known.identity not in worse:
            movable.setdefault(known.loose_identity, []).append(known)
    for index, found in list(left.items()):
        candidates = movable.get(found.loose_identity, []) if found else []
        # A warning that moved may count its magnitude in another way.
        if (
            found
            and candidates
            and (found.action is not Action.DENY or candidates[-1].covers(found))
        ):
            moved = candidates.pop()
            unused[moved.identity].remove(moved)
            del left[index]


def _take(candidates: list[Known], found: Known, same_file: bool) -> bool:
    for index, known in enumerate(candidates):
        if known.covers(found) and (known.file == found.file or not same_file):
            del candidates[index]
            return True
    return False


def _known(entry: Entry, baseline: str) -> Known | None:
    """None for a patch, which fails nothing, and for "not checked", which no baseline excuses."""
    finding = entry.finding
    if finding.incomplete or finding.action not in _SEVERITY:
        return None
    return Known(
        file=_relative(entry.file, baseline),
        kind=finding.kind,
        namespace=finding.namespace,
        name=finding.name,
        rule=finding.rule,
        field=_INDEX.sub("[]", finding.field),
        subject=_INDEX.sub("[]", finding.subject),
        action=finding.action,
        magnitude=float(finding.magnitude),
    )


def _relative(file: str, baseline: str) -> str:
    if file == STDIN_NAME:
        return file
    return os.path.relpath(file, os.path.dirname(os.path.abspath(baseline))).replace(os.sep, "/")


def _under(file: str, roots: list[str]) -> bool:
    """A run on one folder says nothing of the entries for another."""
    if STDIN_NAME in (file, *roots):
        return file in roots
    return any(os.path.relpath(file, root).split(os.sep)[0] != ".." for root in roots)
