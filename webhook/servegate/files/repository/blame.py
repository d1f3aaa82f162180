"""Findings that an overlay causes in fields which it does not write."""

from collections.abc import Callable
from dataclasses import replace

from servegate.engine.findings import Finding
from servegate.files.checking import FileResult
from servegate.files.repository.neighbours import words_in
from servegate.files.repository.units import Unit
from servegate.objects.raw import name_of
from servegate.objects.wording import quoted


def blame_patches(
    results: list[FileResult], unit: Unit, check: Callable[[Unit], list[FileResult]]
) -> None:
    """Place a finding at the patch without which it would not be there."""
    if not any(document.undoings for document in unit.documents):
        return
    # For each name, the objects with findings that have that name or may refer to it.
    concerned: dict[str, list[int]] = {}
    for number, result in enumerate(results):
        if result.findings:
            for word in {name_of(result.object), *words_in(result.object.get("spec"))}:
                concerned.setdefault(word, []).append(number)
    undoings = [
        (number, undoing)
        for number, document in enumerate(unit.documents)
        if document.undoings and name_of(document.object) in concerned
        for undoing in document.undoings()
    ]
    patch_files = {undoing.place.file for _, undoing in undoings}
    for number, undoing in undoings:
        documents = dict(enumerate(unit.documents))
        documents[number] = replace(documents[number], object=undoing.object)
        asked = concerned[name_of(undoing.object)]
        evaluated = [documents.pop(index) for index in asked]
        part = replace(
            unit, documents=evaluated, neighbours=[*unit.neighbours, *documents.values()]
        )
        for result, tried in zip((results[index] for index in asked), check(part), strict=True):
            staying = {(finding.rule, finding.path) for finding in tried.findings}
            for index, finding in enumerate(result.findings):
                is_placed = result.place_of(finding).file in patch_files
                if not is_placed and (finding.rule, finding.path) not in staying:
                    result.findings[index] = _explained(finding, undoing.dropped)
                    result.blamed[finding.rule, finding.path] = undoing.place


def _explained(finding: Finding, dropped: list[str]) -> Finding:
    """Blame the patch and drop the remedy: editing the base would affect every other overlay."""
    if not dropped:
        return replace(finding, message=f"{finding.message} (this patch causes it)", remedy=None)
    return replace(
        finding,
        message=f"{finding.message} (this patch drops {quoted(dropped)})",
        fix="Keep that in the patch, or use a JSON patch: kustomize merges no list of a CRD.",
        remedy=None,
    )
