"""Keeping the findings that hold for any value or neighbour that the files leave open."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from operator import getitem

from servegate.engine.findings import Action, Finding
from servegate.files.checking import FileResult, Files
from servegate.files.repository.units import Unit
from servegate.files.repository.unknowns import trials
from servegate.objects.edits import Remedy
from servegate.objects.fields import Field

_BLANK: tuple[object, ...] = (None, "", [], {})


def keep_certain(
    results: list[FileResult],
    unit: Unit,
    files: Files,
    check: Callable[[Files, Unit], list[FileResult]],
) -> None:
    """Drop the findings that another reading of the unit would not have."""

    def again(reading: Unit) -> Iterator[tuple[FileResult, list[Finding]]]:
        """Only the objects that still have a finding are evaluated, and only by those rules."""
        paired = list(zip(results, reading.documents, strict=True))
        doubted = [(result, document) for result, document in paired if result.findings]
        sound = [document for result, document in paired if not result.findings]
        narrowed = files.narrowed({found.rule for result in results for found in result.findings})
        documents = [document for _, document in doubted]
        part = replace(reading, documents=documents, neighbours=[*reading.neighbours, *sound])
        for (result, _), tried in zip(doubted, check(narrowed, part), strict=True):
            yield result, tried.findings

    if unit.platform and any(result.findings for result in results):
        for result, tried in again(replace(unit, neighbours=[*unit.neighbours, *unit.platform])):
            staying = {(found.rule, found.path) for found in tried}
            result.findings = [
                found for found in result.findings if (found.rule, found.path) in staying
            ]
    others = _other_readings(unit)
    while any(result.findings for result in results) and (other := next(others, None)):
        for result, tried in again(other):
            remedies = {_wording(found): _remedy_of(found) for found in tried}
            result.findings = [
                # An edit that rests on a value not yet known is not offered.
                found if remedies[_wording(found)] == _remedy_of(found) else _without_remedy(found)
                for found in result.findings
                if _wording(found) in remedies
            ]


def _wording(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.action, finding.path, finding.message


def _other_readings(unit: Unit) -> Iterator[Unit]:
    if unit.alternatives:
        yield replace(unit, neighbours=[*unit.neighbours, *unit.alternatives])
    documents = [*unit.documents, *unit.neighbours]
    own = len(unit.documents)
    for objects in trials([document.object for document in documents]):
        tried = [
            replace(document, object=obj) for document, obj in zip(documents, objects, strict=True)
        ]
        yield replace(unit, documents=tried[:own], neighbours=tried[own:])


def despite_unknown_input(result: FileResult, unit: Unit) -> Iterator[Finding]:
    """Input that we could not apply may set any field, so what is absent or blank is no fault."""
    for finding in result.findings:
        if not unit.unapplied:
            yield _unless_unset(finding, result) if unit.on_defaults else finding
        elif finding.incomplete or finding.action is Action.MUTATE:
            yield finding
        elif _field_of(finding, result).value not in _BLANK:
            action = Action.WARN if finding.action is Action.DENY else finding.action
            message = f"{finding.message} (unless {', '.join(unit.unapplied)} changes it)"
            yield _without_remedy(replace(finding, action=action, message=message))


def _unless_unset(finding: Finding, result: FileResult) -> Finding:
    """A chart whose defaults leave a field blank is meant to be given values."""
    field = _field_of(finding, result)
    if field.key == "image" and field.text != field.text.strip(":/"):
        message = f"{finding.message} (the chart's default values leave a part blank; see --values)"
        return replace(finding, action=Action.AUDIT, message=message)
    blank = (
        field.parent is not None and str(field.key) in field.parent and field.value in (None, "")
    )
    if finding.action is not Action.DENY or not blank:
        return finding
    message = f"{finding.message} (the chart's default values leave it blank; see --values)"
    return replace(finding, action=Action.WARN, message=message)


def _field_of(finding: Finding, result: FileResult) -> Field:
    """The field that a person would edit, which may lie in another document."""
    if finding.origin and (other := result.origin_of(finding)):
        return reduce(getitem, finding.origin.path, Field(other.object))
    return reduce(getitem, finding.path, Field(result.document.object))


def _remedy_of(finding: Finding) -> Remedy | None:
    return finding.origin.remedy if finding.origin and finding.origin.remedy else finding.remedy


def _without_remedy(finding: Finding) -> Finding:
    origin = finding.origin and finding.origin._replace(remedy=None)
    return replace(finding, remedy=None, origin=origin)
