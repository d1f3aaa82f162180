"""Each fixture's whole output, as `output.txt` beside it. `make outputs` writes them anew."""

import difflib
import os
from itertools import groupby

import pytest

from servegate.documents.write import to_yaml
from servegate.engine.evaluate import Engine
from servegate.engine.rule import Stage
from servegate.rules.registry import built_in_rules
from tests.support.cases import FIXTURES, all_cases
from tests.support.engine import review_of, store_of

RULES = built_in_rules()
BY_RULE = {key: list(cases) for key, cases in groupby(all_cases(), lambda case: case.rule_id)}


def lines_of(case):
    engine = Engine(RULES.values())
    store = store_of(case.objects, needs=engine.needs(*Stage))
    yield f"=== {case.path.name}"
    for document in case.documents:
        obj = document.object
        review = review_of(obj, old=case.old_of(obj), cluster=store, **case.declared)
        rewritten = engine.mutate(review, engine.rules_for(Stage.FIX, review))
        admitted = engine.evaluate(review)
        for each in rewritten.findings + admitted.findings + engine.inspect(review):
            yield f"{each.action} {each.rule} {each.field}:{document.line_of(each.field)}"
            yield f"    {each.message}"
            yield f"    Fix: {each.fix}"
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
