"""The report on a repository: each finding at its file and line."""

from servegate.documents.checkout import real_path
from servegate.documents.read import Document
from servegate.engine.findings import Action, Finding
from servegate.files.checking import FileResult
from servegate.files.repository.units import Repository
from servegate.files.repository.unknowns import is_encrypted
from servegate.objects.raw import kind_of
from servegate.results import Entry, Report, Subject, without_repeats


def report_of(results: list[FileResult], repository: Repository) -> Report:
    # No edit is suggested for a source that another build changes.
    built = {
        (result.document.file, kind_of(result.object))
        for result in results
        if result.document.built
    }
    changed = {(real_path(file), kind) for file, kind in built}

    def is_shared(result: FileResult) -> bool:
        return (real_path(result.document.file), kind_of(result.object)) in changed

    entries = [
        Entry(
            finding,
            *result.place_of(finding),
            result.build,
            None if finding.remedy and is_shared(result) else _editable(result, finding),
        )
        for result in results
        for finding in result.findings
    ]
    subjects = [
        Subject.of(result.object, result.namespace, result.document.file, result.build)
        for result in results
        if result.covered
    ]
    return Report(
        *(without_repeats(entries), len(results), subjects, repository.errors),
        unchecked=repository.unchecked,
        skipped=repository.skipped,
        notes=repository.notes,
    )


def _editable(result: FileResult, finding: Finding) -> Document | None:
    """The document, if the remedy fits it as written and not only after earlier mutations."""
    first = next((other for other in result.findings if other.remedy), None)
    as_written = result.object is result.document.object or (
        finding is first and finding.action is Action.MUTATE
    )
    document = result.document
    is_text = not (document.built or document.parsed.has_repeats or is_encrypted(document.object))
    return result.document if finding.remedy and as_written and is_text else None
