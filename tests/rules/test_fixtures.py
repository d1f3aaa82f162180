"""Every rule against its passing and failing manifests."""

import re

import pytest

from servegate.engine.rule import RELEASES
from servegate.rules.registry import built_in_rules
from tests.support.cases import FIXTURES, all_cases, findings_of

RULES = built_in_rules()


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_fixture(case):
    assert case.path.stem.startswith("fail" if case.expected else "pass")
    store = case.store(case.alone)
    reviews = (case.review(obj, store) for obj in case.objects)
    findings = [
        each
        for review in reviews
        for each in findings_of(case.alone, review)
        if each.rule == case.rule_id
    ]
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
    assert rule.since in RELEASES
    assert rule.fix.endswith(".")
    assert list((FIXTURES / rule.id).glob("pass*.yaml"))
    assert list((FIXTURES / rule.id).glob("fail*.yaml"))
