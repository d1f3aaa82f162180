"""The laws of tuning by category and by glob, over every rule's fixtures."""

from dataclasses import replace

import pytest

from servegate.engine.findings import Action, Category, denials
from servegate.engine.store import Store
from servegate.engine.waiting import awaited_by
from servegate.objects.raw import namespace_of
from servegate.policy.merging import PolicySet
from servegate.rules.registry import built_in_rules
from tests.support.cases import all_cases
from tests.support.engine import ROOT, objects_in
from tests.support.policies import policy

RULES = built_in_rules()
# A template that stops every release is denied, like an invalid one, though a later Rollout may run
# it dry. Its own `dryRun` says that in time.
WRONG_BY_ITSELF = {"analysis-cannot-pass/fail-dry-in-rollout"}
CASES = {}
for case in all_cases():
    if not RULES[case.rule_id].edits:
        CASES.setdefault(case.rule_id, []).append(case)


def tuning(**spec):
    settings = PolicySet([policy(**spec)], RULES).settings_for("default", Store([]), 0)
    return {"globs": settings.globs, "categories": settings.categories}


RAISED = tuning(categories={category.value: {"action": "deny"} for category in Category})
ALL_OFF = tuning(rules={"*": {"action": "off"}})
QUIET = tuning(categories=objects_in(ROOT / "policies/quiet.yaml")[0]["spec"]["categories"])


def denied(case, obj, store, **tuned):
    review = case.review(obj, store)
    review.settings = replace(review.settings, **tuned)
    # A new review applies the settings as the product does, which keeps them off a policy.
    findings = case.alone.evaluate(review.of(obj)).findings
    return {(found.field, found.subject) for found in denials(findings)}


def raised(case, obj, store):
    return (found := denied(case, obj, store, **RAISED)) and found - denied(case, obj, store)


def cluster_without(case, late):
    others = [obj for obj in (*case.healthy, *case.objects) if not any(obj is o for o in late)]
    return replace(case, healthy=[], is_cluster=True).store(case.alone, others)


def is_controller(other, obj):
    """An apply that installs a controller or its settings changes what every rule knows."""
    is_apart = (namespace_of(other) or "default") != (namespace_of(obj) or "default")
    return is_apart and other["kind"] in ("ConfigMap", "Deployment")


@pytest.mark.parametrize("rule_id", CASES)
def test_no_category_denies_an_object_for_coming_before_another(rule_id):
    checked = {resource.kind.name for resource in RULES[rule_id].on}
    for case in (case for case in CASES[rule_id] if str(case) not in WRONG_BY_ITSELF):
        for obj in [found for found in case.objects if found["kind"] in checked][:1]:
            others = [o for o in (*case.healthy, *case.objects) if o is not obj]
            others = [other for other in others if not is_controller(other, obj)]
            in_the_end = raised(case, obj, cluster_without(case, []))
            for late in [*([other] for other in others), others]:
                early = raised(case, obj, cluster_without(case, late))
                assert early <= in_the_end, (
                    f"{case} is denied before {[other['kind'] for other in late]} are there: read"
                    " them with `follow`, or give the problem the category `missing`"
                )


@pytest.mark.parametrize("rule_id", CASES)
def test_the_quiet_profile_lifts_no_denial_and_a_glob_lifts_all_but_guards(rule_id):
    for case in (case for case in CASES[rule_id] if "deny" in dict(case.expected)):
        store = case.store(case.alone)
        for obj in case.objects:
            assert denied(case, obj, store, **QUIET) == denied(case, obj, store), case
            by_id = denied(case, obj, store, actions={rule_id: Action.OFF})
            assert denied(case, obj, store, **ALL_OFF) == by_id, case


def test_a_rule_that_reads_no_other_object_is_raised_whole():
    """So the first law does not hold merely because nothing is denied."""
    [case, *_] = (case for case in CASES["shadow-first"] if case.expected)
    assert awaited_by(RULES["shadow-first"]) is None
    assert raised(case, case.objects[0], case.store(case.alone))
