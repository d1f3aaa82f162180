"""Evaluating units, so that only certain findings are reported, and each only once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from servegate.documents.checkout import real_path
from servegate.documents.read import Document
from servegate.engine.findings import Category, Finding
from servegate.files.checking import FileResult, Files
from servegate.files.repository.blame import blame_patches
from servegate.files.repository.certainty import despite_unknown_input, keep_certain
from servegate.files.repository.units import Unit
from servegate.files.repository.unknowns import as_applied, is_encrypted
from servegate.objects.raw import Kind, kind_of, name_of, namespace_of, text
from servegate.schemas.definition import schema_of
from servegate.schemas.faults import Sort
from servegate.schemas.installed import IN_THE_INPUT

_OF_SCHEMA = frozenset(Sort)


def evaluate_units(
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
    reported: set[tuple[object, ...]] = set()
    for written in units:
        unit = replace(
            written,
            documents=_decrypted(written.documents),
            neighbours=_decrypted(written.neighbours),
        )
        own = check(files, unit)
        keep_certain(own, unit, files, check)
        if rules := {finding.rule for result in own for finding in result.findings}:
            blame_patches(own, unit, partial(check, files.narrowed(rules)))
        files.remarks |= dict.fromkeys(_own_crds(own, unit, files))
        has_origins = any(finding.origin for result in own for finding in result.findings)
        beside = _by_identity(written, namespace) if has_origins or files.keeps_reviews else {}
        for result, document in zip(own, written.documents, strict=True):
            result.document, result.beside, result.build = document, beside, unit.build
            result.findings = [
                _with_retired_version(finding, unit)
                for finding in despite_unknown_input(result, unit)
            ]
            # SOPS could not decrypt what `render` prints if we had changed it.
            if is_encrypted(document.object):
                result.object = document.object
        if once:
            _drop_reported(own, reported)
        results += own
    return results


def _drop_reported(results: list[FileResult], reported: set[tuple[object, ...]]) -> None:
    """Drop the findings of one unit that are in `reported`, and add the others to it."""
    # A loop in a template makes several objects from one line, each with its own faults.
    counts: Counter[tuple[object, ...]] = Counter()
    for result in results:
        kept = []
        for finding in result.findings:
            key = _fault(result, finding)
            counts[key] += 1
            if (*key, counts[key]) not in reported:
                reported.add((*key, counts[key]))
                kept.append(finding)
        result.findings = kept


def _fault(result: FileResult, finding: Finding) -> tuple[object, ...]:
    """A key that is the same for one line of a base in every overlay, whatever they rename."""
    file, line = result.place_of(finding)
    return finding.rule, finding.action, real_path(file), line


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
