"""Judging units, so that only what is certain is said, and only once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from servegate.documents.read import Document
from servegate.engine.findings import Finding
from servegate.run.files import Checked
from servegate.run.repository.units import Unit
from servegate.run.repository.unknowns import trials
from servegate.run.repository.walk import real_path

# A result for each of the unit's own documents, in order.
Judge = Callable[[Unit], list[Checked]]


def judge_units(units: Iterable[Unit], judge: Judge) -> list[Checked]:
    results = []
    said: set[tuple[object, ...]] = set()
    for unit in units:
        own = _certain(unit, judge)
        # A loop in a template makes several objects from one line, each with its own faults.
        counts: Counter[tuple[object, ...]] = Counter()
        for result in own:
            kept = []
            for finding in result.findings:
                key = _fault(result.document, finding)
                counts[key] += 1
                if (*key, counts[key]) not in said:
                    said.add((*key, counts[key]))
                    kept.append(finding)
            result.findings = kept
        results += own
    return results


def _fault(document: Document, finding: Finding) -> tuple[object, ...]:
    """The same for one line of a base in every overlay, whatever names these give."""
    file, line = document.place_of(str(finding.field))
    return finding.rule, finding.action, real_path(file), line


def _certain(unit: Unit, judge: Judge) -> list[Checked]:
    results = judge(unit)
    if any(each.findings for each in results):
        for other in _other_readings(unit):
            for result, tried in zip(results, judge(other), strict=True):
                again = set(map(_wording, tried.findings))
                result.findings = [each for each in result.findings if _wording(each) in again]
            if not any(each.findings for each in results):
                break
    return results


def _wording(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.action, finding.field, finding.message


def _other_readings(unit: Unit) -> Iterator[Unit]:
    if unit.alternatives:
        yield replace(unit, neighbours=[*unit.neighbours, *unit.alternatives])
    documents: Sequence[Document] = [*unit.documents, *unit.neighbours]
    own = len(unit.documents)
    for objects in trials([each.object for each in documents]):
        tried = [replace(each, object=obj) for each, obj in zip(documents, objects, strict=True)]
        yield replace(unit, documents=tried[:own], neighbours=tried[own:])
