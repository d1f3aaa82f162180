"""Applying remedies to a repository's files, in memory, until nothing more changes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from servegate.documents.checkout import real_path
from servegate.documents.parse import Parsed, parse
from servegate.documents.read import Document, FileProblem, decode
from servegate.documents.splice import Change, splice
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Stage
from servegate.errors import InputError
from servegate.files.checking import FileResult, Files
from servegate.files.repository.evaluation import evaluate_units
from servegate.files.repository.sources import Sources
from servegate.files.repository.units import Unit
from servegate.objects.edits import Edit, Remedy, apply_edits, independent
from servegate.objects.paths import Path as FieldPath
from servegate.schemas.faults import Sort

# Each round fixes what the last one uncovered or postponed.
_MOST_ROUNDS = 50
_SHARED = "the file is used in several places, and the edit is not right for all of them"
_OF_SCHEMA = frozenset(Sort)
# A document of a file, by the file's real path, its line and its text.
_Text = tuple[Path, int, str]


class _Offer(NamedTuple):
    document: Document
    # Only the findings that have a remedy.
    findings: list[Finding]
    # Why the document must not be edited. Empty if it may be.
    obstacle: str


@dataclass
class Fixed:
    # By file: its content as it was read, and as it is now.
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] = field(default_factory=dict)
    applied: list[Finding] = field(default_factory=list)
    # What could not be applied, and why.
    left: list[FileProblem] = field(default_factory=list)
    # How many remedies wait for `unsafe`.
    withheld: int = 0
    # The findings that remain, with or without a remedy.
    remaining: list[Finding] = field(default_factory=list)


class Fixer:
    def __init__(
        self, units: Sequence[Unit], files: Files, namespace: str, sources: Sources, *, unsafe: bool
    ) -> None:
        self._units, self._files, self._namespace, self._unsafe = units, files, namespace, unsafe
        self._sources = sources
        self._as_read = [document for unit in units for document in unit.documents]
        # By position in `_as_read`.
        self._obstacles: dict[int, str] = {}
        # The one name by which each file is edited, since links can give it several.
        self._names: dict[Path, str] = {}
        self._fixed = Fixed()
        # Why a remedy could not be spliced in, by its `_tried` key.
        self._refused: dict[str, str] = {}

    def run(self) -> Fixed:
        for _ in range(_MOST_ROUNDS):
            results = evaluate_units(self._units, self._files, self._namespace, once=False)
            offers = list(self._offers(results))
            chosen: dict[str, list[tuple[Document, Finding]]] = {}
            for document, findings, obstacle in offers:
                for finding in () if obstacle else self._next(document, findings):
                    name = self._names.setdefault(real_path(document.file), document.file)
                    chosen.setdefault(name, []).append((document, finding))
            if not chosen:
                self._sum_up(offers)
                return self._fixed
            self._apply(chosen)
        rules = sorted({finding.rule for remedies in chosen.values() for _, finding in remedies})
        raise InputError(
            f"the fixes of {', '.join(rules)} do not settle, which is a bug in servegate; nothing"
            " was changed"
        )

    def _offers(self, results: list[FileResult]) -> Iterator[_Offer]:
        """The remedies for each written object, however many links and builds lead to it."""
        rewrites = [found for unit in self._units for found in self._rewrites(unit)]
        views: dict[object, list[tuple[int, list[Finding]]]] = {}
        from_others = _remedies_for_origins(results)
        for number, (result, own) in enumerate(zip(results, rewrites, strict=True)):
            document = result.document
            key = number if document.built else (_text_of(document), document.place)
            remedied = [finding for finding in (*own, *result.findings) if finding.remedy]
            # Remedies from other documents apply only to the object as it is written.
            if result.object is document.object:
                remedied += from_others.get(id(document), ())
            views.setdefault(key, []).append((number, remedied))
        for seen in views.values():
            if not any(findings for _, findings in seen):
                continue
            number, findings = next(view for view in seen if view[1])
            if number not in self._obstacles:
                self._obstacles[number] = self._sources.why_not_editable(self._as_read[number])
            document, obstacle = results[number].document, self._obstacles[number]
            remedies = [[finding.remedy for finding in others] for _, others in seen]
            agreed = [
                finding for finding in findings if all(finding.remedy in view for view in remedies)
            ]
            disputed = [finding for finding in findings if finding not in agreed]
            # The other remedies are meant for the mutated object.
            if any(finding.action is Action.MUTATE for finding in disputed):
                agreed, disputed = [], findings
            yield _Offer(document, agreed, obstacle)
            yield _Offer(document, disputed, obstacle or _SHARED)

    def _rewrites(self, unit: Unit) -> Iterator[list[Finding]]:
        """Run each rewrite on the unedited files, so that none rests on a skipped edit."""
        objects = [document.placed for document in (*unit.neighbours, *unit.documents)]
        runner = self._files.runner(self._namespace, objects, unit.unsupplied)
        for document in unit.documents:
            review = runner.review(document.placed)
            rules = runner.engine.rules_for(Stage.FIX, review)
            yield [
                finding
                for rule in rules
                for finding in runner.engine.mutate(review, [rule]).findings
            ]

    def _next(self, document: Document, findings: list[Finding]) -> list[Finding]:
        """The next remedies: schema fixes, then mutations, whose result other rules check."""
        open_ones = [
            finding
            for finding in findings
            if (self._unsafe or _remedy(finding).safe)
            and _tried(document, finding) not in self._refused
        ]
        mutations = [finding for finding in findings if finding.action is Action.MUTATE]
        # The remedies' paths refer to the mutated object, so a mutation left out may shift them.
        clear = [
            finding
            for finding in open_ones
            if all(len(independent([_remedy(other), _remedy(finding)])) > 1 for other in mutations)
        ]
        first = (
            [finding for finding in open_ones if finding.rule in _OF_SCHEMA]
            or [finding for finding in open_ones if finding.action is Action.MUTATE][:1]
            or clear
        )
        together = {id(remedy) for remedy in independent(map(_remedy, first))}
        return list(
            {
                id(finding.remedy): finding for finding in first if id(finding.remedy) in together
            }.values()
        )

    def _apply(self, chosen: dict[str, list[tuple[Document, Finding]]]) -> None:
        fixed = self._fixed
        texts: dict[_Text, Parsed] = {}
        edits: dict[tuple[_Text, FieldPath], list[Edit]] = {}
        for file, own in chosen.items():
            if file not in fixed.before:
                fixed.before[file] = fixed.after[file] = _content_of(file)
            old = fixed.after[file]
            changes = [Change(document, _remedy(finding).edits) for document, finding in own]
            fixed.after[file], refused = splice(old, changes)
            for number, (document, finding) in enumerate(own):
                if number in refused:
                    self._refused[_tried(document, finding)] = refused[number]
                else:
                    fixed.applied.append(finding)
                    key = _text_of(document), document.place
                    edits.setdefault(key, []).extend(changes[number].edits)
            for was, now in zip(parse(decode(old)), parse(decode(fixed.after[file])), strict=True):
                if isinstance(was, Parsed) and isinstance(now, Parsed):
                    texts[real_path(file), was.line, was.source] = now

        def renewed(documents: Iterable[Document]) -> list[Document]:
            return [
                replace(
                    document,
                    object=apply_edits(document.object, edits.get((text, document.place), ())),
                    parsed=texts[text],
                )
                if not document.built and (text := _text_of(document)) in texts
                else document
                for document in documents
            ]

        self._units = [
            replace(
                unit,
                documents=renewed(unit.documents),
                neighbours=renewed(unit.neighbours),
                alternatives=renewed(unit.alternatives),
            )
            for unit in self._units
        ]

    def _sum_up(self, offers: list[_Offer]) -> None:
        fixed = self._fixed
        fixed.remaining = [
            finding
            for result in evaluate_units(self._units, self._files, self._namespace)
            for finding in result.findings
        ]
        said = set()
        for document, findings, obstacle in offers:
            for finding in findings:
                why = obstacle or self._refused.get(_tried(document, finding))
                if why:
                    cause = f"{finding.rule} is not fixed: {why}"
                    # Each build of a base has the same fault.
                    if (
                        fault := (place := document.place_of(finding.path), finding.rule)
                    ) not in said:
                        said.add(fault)
                        fixed.left.append(FileProblem(*place, cause))
                elif not (self._unsafe or _remedy(finding).safe):
                    fixed.withheld += 1


def _remedies_for_origins(results: list[FileResult]) -> dict[int, list[Finding]]:
    """The findings whose remedy edits another document, by the `id` of that document."""
    moved: dict[int, list[Finding]] = {}
    for result in results:
        for finding in result.findings:
            if (origin := finding.origin) and origin.remedy:
                there = replace(finding, path=origin.path, remedy=origin.remedy, origin=None)
                moved.setdefault(id(result.origin_of(finding)), []).append(there)
    return moved


def _remedy(finding: Finding) -> Remedy:
    assert finding.remedy
    return finding.remedy


def _text_of(document: Document) -> _Text:
    return real_path(document.file), document.parsed.line, document.parsed.source


def _tried(document: Document, finding: Finding) -> str:
    """A key for a remedy on a document. It has no line number, which an edit above may change."""
    return repr((document.file, hash(document.parsed.source), document.place, finding.remedy))


def _content_of(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
