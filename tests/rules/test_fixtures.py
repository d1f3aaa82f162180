"""Every rule against its passing and failing manifests."""

import re

import pytest

from servegate.engine.evaluate import Engine
from servegate.engine.rule import Stage
from servegate.rules.registry import built_in_rules
from tests.support.cases import FIXTURES, all_cases
from tests.support.engine import review_of, store_of

RULES = built_in_rules()


def findings_of(case):
    """The rule alone, in a cluster that holds only what it declares that it reads."""
    engine = Engine(RULES[rule_id] for rule_id in (case.rule_id, *case.after))
    store = store_of(case.objects, needs=engine.needs(*Stage))
    findings = []
    for obj in case.objects:
        review = review_of(obj, old=case.old_of(obj), cluster=store, **case.declared)
        rewritten = engine.mutate(review, engine.rules_for(Stage.FIX, review))
        findings += rewritten.findings + engine.evaluate(review).findings + engine.inspect(review)
    return [finding for finding in findings if finding.rule == case.rule_id]


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_fixture(case):
    assert case.path.stem.startswith("fail" if case.expected else "pass")
    findings = findings_of(case)
    assert [finding.crash for finding in findings if finding.crash] == []
    found = [(finding.action.value, f"{finding.message} {finding.fix}") for finding in findings]
    assert [action for action, _ in found] == [action for action, _ in case.expected], found
    for (_, said), (_, words) in zip(found, case.expected, strict=True):
        assert words in said


@pytest.mark.parametrize("rule", RULES.values(), ids=lambda rule: rule.id)
def test_rule_is_documented_and_has_both_fixtures(rule):
    assert re.fullmatch(r"[a-z]+(-[a-z0-9]+)+", rule.id)
    assert rule.summary.endswith(".")
    assert rule.reason
    assert rule.fix.endswith(".")
    assert list((FIXTURES / rule.id).glob("pass*.yaml"))
    assert list((FIXTURES / rule.id).glob("fail*.yaml"))
