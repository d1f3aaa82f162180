"""Applying remedies to a repository's files, in memory, until nothing more changes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from servegate.documents.parse import Parsed, parse
from servegate.documents.read import Document, FileProblem, decode
from servegate.documents.splice import Change, splice
from servegate.engine.findings import Action, Finding
from servegate.engine.fixes import Edit, Remedy, apply_edits, independent
from servegate.engine.paths import Path as FieldPath
from servegate.engine.rule import Stage
from servegate.errors import InputError
from servegate.run.files import Checked, Files
from servegate.run.repository.judging import judge
from servegate.run.repository.units import Unit
from servegate.schemas.faults import Sort

# Each round mends what the last one uncovered, or had to wait for.
_MOST_ROUNDS = 50
_OF_SCHEMA = frozenset(Sort)
# A document of a file, by its line and its text.
_Text = tuple[str, int, str]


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
        self, units: Sequence[Unit], files: Files, namespace: str, *, unsafe: bool
    ) -> None:
        self._units, self._files, self._namespace, self._unsafe = units, files, namespace, unsafe
        self._fixed = Fixed()
        # Why, by what `_tried` says of a remedy.
        self._refused: dict[str, str] = {}

    def run(self) -> Fixed:
        for _ in range(_MOST_ROUNDS):
            results = judge(self._units, self._files, self._namespace)
            offers = list(self._offers(results))
            chosen: dict[str, list[tuple[Document, Finding]]] = {}
            for document, findings in offers:
                for finding in self._next(document, findings):
                    chosen.setdefault(document.file, []).append((document, finding))
            if not chosen:
                self._sum_up(results, offers)
                return self._fixed
            self._apply(chosen)
        rules = sorted({finding.rule for each in chosen.values() for _, finding in each})
        raise InputError(
            f"the fixes of {', '.join(rules)} do not settle, which is a bug in servegate; nothing"
            " was changed"
        )

    def _offers(self, results: list[Checked]) -> Iterator[tuple[Document, list[Finding]]]:
        rewrites = [found for unit in self._units for found in self._rewrites(unit)]
        for result, own in zip(results, rewrites, strict=True):
            if findings := [each for each in (*own, *result.findings) if each.remedy]:
                yield result.document, findings

    def _rewrites(self, unit: Unit) -> Iterator[list[Finding]]:
        """Each beside the files as they are, so that none rests on an edit that is not made."""
        objects = [each.object for each in (*unit.neighbours, *unit.documents)]
        runner = self._files.runner(self._namespace, objects, unit.unsupplied)
        for document in unit.documents:
            review = runner.review(document.object)
            rules = runner.engine.rules_for(Stage.FIX, review)
            yield [each for rule in rules for each in runner.engine.mutate(review, [rule]).findings]

    def _next(self, document: Document, findings: list[Finding]) -> list[Finding]:
        """The form is mended first and mutations come next, since the others judge their result."""
        if _why_not_editable(document):
            return []
        open_ones = [
            each
            for each in findings
            if (self._unsafe or _remedy(each).safe) and _tried(document, each) not in self._refused
        ]
        mutations = [each for each in findings if each.action is Action.MUTATE]
        # Their paths are those of the mutated object, so a mutation left out may shift them.
        clear = [
            each
            for each in open_ones
            if all(len(independent([_remedy(other), _remedy(each)])) > 1 for other in mutations)
        ]
        first = (
            [each for each in open_ones if each.rule in _OF_SCHEMA]
            or [each for each in open_ones if each.action is Action.MUTATE][:1]
            or clear
        )
        together = {id(each) for each in independent(map(_remedy, first))}
        return list(
            {id(each.remedy): each for each in first if id(each.remedy) in together}.values()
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
                    texts[file, was.line, was.source] = now

        def renewed(documents: Iterable[Document]) -> list[Document]:
            return [
                replace(
                    each,
                    object=apply_edits(each.object, edits.get((text, each.place), ())),
                    parsed=texts[text],
                )
                if not each.built and (text := _text_of(each)) in texts
                else each
                for each in documents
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

    def _sum_up(self, results: list[Checked], offers: list[tuple[Document, list[Finding]]]) -> None:
        fixed = self._fixed
        fixed.remaining = [finding for result in results for finding in result.findings]
        for document, findings in offers:
            for finding in findings:
                why = _why_not_editable(document) or self._refused.get(_tried(document, finding))
                if why:
                    cause = f"{finding.rule} is not fixed: {why}"
                    fixed.left.append(FileProblem(*document.place_of(finding.path), cause))
                elif not (self._unsafe or _remedy(finding).safe):
                    fixed.withheld += 1


def _remedy(finding: Finding) -> Remedy:
    assert finding.remedy
    return finding.remedy


def _text_of(document: Document) -> _Text:
    return document.file, document.parsed.line, document.parsed.source


def _tried(document: Document, finding: Finding) -> str:
    """Not by line, which an edit above may move."""
    return repr((document.file, hash(document.parsed.source), document.place, finding.remedy))


def _why_not_editable(document: Document) -> str:
    if document.built:
        return "the object is built output; edit its source, or name a file that holds all of it"
    return "" if os.path.isfile(document.file) else "it is not in a file that can be edited"


def _content_of(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
