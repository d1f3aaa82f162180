"""Each fixture's whole output, as `output.txt` beside it. `make outputs` writes them anew."""

import difflib
import os
from itertools import groupby

import pytest

from servegate.documents.write import to_yaml
from servegate.engine.rule import Stage
from tests.support.cases import FIXTURES, all_cases

BY_RULE = {key: list(cases) for key, cases in groupby(all_cases(), lambda case: case.rule_id)}


def lines_of(case):
    engine = case.engine
    store = case.store(engine)
    yield f"=== {case.path.name}"
    for document in case.documents:
        obj = document.object
        review = case.review(obj, store)
        rewritten = engine.mutate(review, engine.rules_for(Stage.FIX, review))
        admitted = engine.evaluate(review)
        found = rewritten.findings + engine.conform(review) + admitted.findings
        for each in found + engine.inspect(review):
            yield f"{each.action} {each.rule} {each.field}:{document.line_of(each.path)}"
            yield f"    {each.message}"
            yield f"    Fix: {each.fix}"
            for edit in each.remedy.edits if each.remedy else ():
                grade = "safe" if each.remedy.safe else "unsafe"
                value = "" if edit.op == "remove" else f" {edit.value}"
                yield f"    {grade}: {edit.op} {edit.path}{value}"
        for title, outcome in (("rewritten", rewritten), ("patched", admitted)):
            if outcome.changed:
                before, after = (to_yaml([each]).splitlines() for each in (obj, outcome.object))
                yield f"{title}:"
                changes = list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:]
                yield from (f"    {line}" for line in changes)


@pytest.mark.parametrize("rule_id", BY_RULE)
def test_output(rule_id):
    output = "\n".join("\n".join(lines_of(case)) + "\n" for case in BY_RULE[rule_id])
    recorded = FIXTURES / rule_id / "output.txt"
    if os.environ.get("SERVEGATE_RECORD"):
        recorded.write_text(output)
    assert output == recorded.read_text(), "run `make outputs`, and read the difference"
