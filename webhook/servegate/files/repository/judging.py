"""Evaluating units, so that only certain findings are reported, and each only once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import getitem

from servegate.documents.checkout import real_path
from servegate.documents.read import Document
from servegate.engine.findings import Action, Category, Finding
from servegate.files.checking import FileResult, Files
from servegate.files.repository.blame import blame_patches
from servegate.files.repository.units import Repository, Unit
from servegate.files.repository.unknowns import as_applied, is_encrypted, trials
from servegate.objects.edits import Remedy
from servegate.objects.fields import Field
from servegate.objects.raw import Kind, kind_of, name_of, namespace_of, text
from servegate.results import Entry, Report, Subject, without_repeats
from servegate.schemas.definition import schema_of
from servegate.schemas.faults import Sort
from servegate.schemas.installed import IN_THE_INPUT

_OF_SCHEMA = frozenset(Sort)
_BLANK: tuple[object, ...] = (None, "", [], {})


def judge(
    units: Iterable[Unit], files: Files, namespace: str, *, rewrite: bool = False, once: bool = True
) -> list[FileResult]:
    """With `once`, a fault in a file that several units share is left to the first of them."""

    def check(files: Files, unit: Unit) -> list[FileResult]:
        return files.check(
            unit.documents,
            namespace,
            neighbours=[neighbour.placed for neighbour in unit.neighbours],
            unsupplied=unit.unsupplied,
            rewrite=rewrite,
        )

    results = []
    said: set[tuple[object, ...]] = set()
    for written in units:
        unit = replace(
            written,
            documents=_decrypted(written.documents),
            neighbours=_decrypted(written.neighbours),
        )
        own = check(files, unit)
        _keep_certain(own, unit, files, check)
        rules = {finding.rule for result in own for finding in result.findings}
        if rules:
            blame_patches(own, unit, partial(check, files.narrowed(rules)))
        files.remarks |= dict.fromkeys(_own_crds(own, unit, files))
        # A loop in a template makes several objects from one line, each with its own faults.
        counts: Counter[tuple[object, ...]] = Counter()
        has_origins = any(finding.origin for result in own for finding in result.findings)
        beside = _by_identity(written, namespace) if has_origins or files.keeps_reviews else {}
        for evaluated, document in zip(own, written.documents, strict=True):
            result = replace(evaluated, document=document, beside=beside, build=unit.build)
            kept = []
            for finding in _despite_unknown_input(replace(evaluated, beside=beside), unit):
                key = _fault(result, finding)
                counts[key] += 1
                if not once or (*key, counts[key]) not in said:
                    said.add((*key, counts[key]))
                    kept.append(_with_retired_version(finding, unit))
            # SOPS could not decrypt what `render` prints if we had changed it.
            obj = document.object if is_encrypted(document.object) else result.object
            results.append(replace(result, object=obj, findings=kept))
    return results


def _with_retired_version(finding: Finding, unit: Unit) -> Finding:
    """Reword a finding whose missing object exists, but in a removed API group."""
    for document in (
        (*unit.documents, *unit.neighbours) if finding.category is Category.MISSING else ()
    ):
        obj, version = document.object, text(document.object, "apiVersion")
        kind, name = text(obj, "kind"), name_of(obj)
        subject = f"{kind} {namespace_of(obj) or finding.namespace}/{name}"
        if version == "extensions/v1beta1" and finding.subject == subject:
            message = f"{kind} {name!r} has the API version {version}, which Kubernetes removed"
            current = "networking.k8s.io/v1" if kind == "Ingress" else "apps/v1"
            return replace(
                finding,
                message=message,
                fix=f"Convert it to {current}, in {document.file}.",
                remedy=None,
            )
    return finding


def _by_identity(unit: Unit, namespace: str) -> dict[tuple[Kind, str, str], Document]:
    """An object that names no namespace is in the default one, or else cluster-scoped."""
    return {
        (kind_of(document.object), home, name_of(document.object)): document
        for document in (*unit.neighbours, *unit.documents)
        for home in (namespace_of(document.placed) or namespace, namespace_of(document.object))
    }


def _decrypted(documents: Sequence[Document]) -> list[Document]:
    return [
        replace(document, object=as_applied(document.object))
        if is_encrypted(document.object)
        else document
        for document in documents
    ]


def _despite_unknown_input(result: FileResult, unit: Unit) -> Iterator[Finding]:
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


def _own_crds(results: list[FileResult], unit: Unit, files: Files) -> Iterator[str]:
    """Name the input's CRDs that caused findings: a stub or an old copy rejects valid objects."""
    faulted = {
        kind_of(result.object)
        for result in results
        if any(finding.rule in _OF_SCHEMA for finding in result.findings)
    }
    for document in (*unit.documents, *unit.neighbours) if faulted else ():
        kind = Kind(
            text(document.object, "spec", "group"), text(document.object, "spec", "names", "kind")
        )
        if kind in faulted and schema_of(document.object) and not files.schemas.is_given(kind):
            yield (
                f"the CRD {IN_THE_INPUT} for {kind.name} is in {document.file}; "
                "if the cluster has another, pass that with --crds"
            )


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


def _editable(result: FileResult, finding: Finding) -> Document | None:
    """The document, if the remedy fits it as written and not only after earlier mutations."""
    first = next((other for other in result.findings if other.remedy), None)
    as_written = result.object is result.document.object or (
        finding is first and finding.action is Action.MUTATE
    )
    document = result.document
    is_text = not (document.built or document.parsed.has_repeats or is_encrypted(document.object))
    return result.document if finding.remedy and as_written and is_text else None


def _fault(result: FileResult, finding: Finding) -> tuple[object, ...]:
    """A key that is the same for one line of a base in every overlay, whatever they rename."""
    file, line = result.place_of(finding)
    return finding.rule, finding.action, real_path(file), line


def _keep_certain(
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
            result.findings = [f for f in result.findings if (f.rule, f.path) in staying]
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
