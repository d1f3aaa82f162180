"""The three laws of a remedy: it removes its finding, adds no denial, and converges."""

from collections import Counter

import pytest

from servegate.engine.findings import denials
from servegate.engine.fixes import apply_edits, independent
from tests.support.cases import all_cases, findings_of
from tests.support.engine import ENGINE

MOST_ROUNDS = 5


def judged(case, original, obj):
    objects = [obj if each is original else each for each in case.objects]
    return findings_of(ENGINE, case.review(obj, case.store(ENGINE, objects), original))


def said(findings):
    return Counter((each.rule, each.message) for each in findings)


@pytest.mark.parametrize("case", [case for case in all_cases() if case.expected], ids=str)
def test_remedies(case):
    for original in case.objects:
        before = judged(case, original, original)
        for finding in (each for each in before if each.remedy):
            after = judged(case, original, apply_edits(original, finding.remedy.edits))
            key = (finding.rule, finding.message)
            assert said(after)[key] < said(before)[key], f"{finding.rule} stays"
            denying = [Counter(each.rule for each in denials(side)) for side in (before, after)]
            assert not denying[1] - denying[0], f"the remedy of {finding.rule} adds a denial"
        obj, findings = original, before
        for _ in range(MOST_ROUNDS):
            if not (remedies := independent(each.remedy for each in findings if each.remedy)):
                break
            obj = apply_edits(obj, [edit for remedy in remedies for edit in remedy.edits])
            findings = judged(case, original, obj)
        else:
            pytest.fail(f"the remedies do not converge: {said(findings)}")
