"""What policies do to verdicts."""

from datetime import datetime

import pytest

from lab.cluster import namespace
from servegate.engine.rule import Review
from servegate.engine.settings import Settings
from servegate.errors import InputError
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_rules
from tests.support.engine import ENGINE, declared, store_of, verdicts
from tests.support.policies import OWNER_LABEL, policy, saved
from tests.support.seldon import deployment, predictor, shadow, three_shadows

ISTIO = [{"name": "istio", "version": "1.22"}]
PLAIN = deployment(predictor("main"))
DEMOTED = ("shadow-demotion", "mutate")


def cluster_of(*objects):
    return store_of(
        objects, [*ENGINE.needs(*{rule.stage for rule in ENGINE.rules}), *Policies.needs]
    )


def outcome(obj, *objects, old=None, source=None):
    cluster, own = cluster_of(*objects), obj["metadata"]["namespace"]
    settings = (source or Policies(built_in_rules())).settings_for(own, cluster)
    return ENGINE.evaluate(Review(obj, old, own, cluster, settings))


def said(obj, *objects, **context):
    return verdicts(outcome(obj, *objects, **context).findings)


def limit(name, action, **spec):
    return policy(name, rules={"shadow-limit": {"action": action}}, **spec)


@pytest.mark.parametrize("action", ["deny", "warn", "audit"])
def test_actions(action):
    assert said(three_shadows(), limit("a", action)) == [("shadow-limit", action)]
    assert said(three_shadows(), limit("a", "off")) == []


def test_the_higher_priority_wins_and_a_tie_goes_to_the_first_name():
    policies = [limit("b", "audit"), limit("a", "warn")]
    assert said(three_shadows(), *policies) == [("shadow-limit", "warn")]
    assert said(three_shadows(), *policies, limit("z", "off", priority=1)) == []


def test_policies_merge_setting_by_setting():
    low = policy("low", backends=ISTIO, rules={"shadow-limit": {"params": {"max": 2}}})
    result = outcome(three_shadows(), low, limit("high", "warn", priority=5))
    assert verdicts(result.findings) == [DEMOTED, ("shadow-limit", "warn")]
    assert "the policy allows 2: no room for 'c'" in result.findings[-1].message


def test_an_empty_list_of_backends_goes_back_to_detection():
    declares = policy("a", backends=ISTIO)
    assert said(three_shadows(), declares) == [DEMOTED]
    detects = policy("b", priority=1, backends=[])
    assert said(three_shadows(), declares, detects) == [("shadow-limit", "deny")]


def test_the_command_line_beats_a_policys_backends():
    source = Policies(built_in_rules(), backends=declared("ambassador"))
    assert said(three_shadows(), policy(backends=ISTIO), source=source) == [
        ("shadow-limit", "deny")
    ]


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ({"matchLabels": {"env": "prod"}}, ["prod"]),
        ({"matchLabels": {"kubernetes.io/metadata.name": "absent"}}, ["absent"]),
        ({"matchExpressions": [{"key": "env", "operator": "Exists"}]}, ["prod", "dev"]),
        ({"matchExpressions": [{"key": "env", "operator": "DoesNotExist"}]}, ["absent"]),
        ({"matchExpressions": [{"key": "env", "operator": "In", "values": ["dev"]}]}, ["dev"]),
        (
            {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["dev"]}]},
            ["prod", "absent"],
        ),
        ({}, ["prod", "dev", "absent"]),
    ],
)
def test_namespace_selectors(selector, selected):
    cluster = [namespace(name, {"env": name}) for name in ("prod", "dev")]
    cluster.append(limit("a", "off", namespaceSelector=selector))
    names = ["prod", "dev", "absent"]
    assert [n for n in names if not said(three_shadows(namespace=n), *cluster)] == selected


def test_an_exception_covers_its_own_objects_until_its_expiry_without_a_reload():
    now = datetime.fromisoformat("2027-02-28T23:59:59Z").timestamp()
    source = Policies(built_in_rules(), clock=lambda: now)
    entry = {
        "rule": "shadow-limit",
        "namespace": "fraud",
        "name": "scorer-*",
        "reason": "migration",
    }
    cluster = cluster_of(policy(exceptions=[entry | {"expires": "2027-03-01"}]))

    def finding(name, own):
        review = Review(
            three_shadows(name=name), None, own, cluster, source.settings_for(own, cluster)
        )
        return ENGINE.validate(review)[0]

    excepted = finding("scorer-2", "fraud")
    assert excepted.action == "audit"
    assert "by ServingPolicy 'test' until 2027-03-01: migration" in excepted.message
    assert finding("other", "fraud").action == finding("scorer-2", "other").action == "deny"
    now += 1
    assert finding("scorer-2", "fraud").action == "deny"


@pytest.mark.parametrize(
    "spec",
    [
        {"rules": {"shadow-demotion": {"action": "off"}}},
        {"mode": "observe"},
        {"exceptions": [{"rule": "shadow-demotion", "reason": "a test"}]},
    ],
)
def test_with_demotion_off_nothing_new_is_demoted_and_the_demoted_stay_so(spec):
    stored = outcome(three_shadows(), policy(backends=ISTIO)).object
    tuned = policy(backends=ISTIO, **spec)
    assert outcome(three_shadows(), tuned).patch == []
    again = outcome(three_shadows(), tuned, old=stored)
    assert again.object == stored
    assert "deny" not in [finding.action for finding in again.findings]
    assert any("kept 'b' and 'c' demoted" in finding.message for finding in again.findings)


def custom(expression, **spec):
    return policy(custom=[OWNER_LABEL | {"expression": expression}], **spec)


def test_a_custom_rule_is_tuned_and_ratcheted_like_any_other():
    rule = policy("a", custom=[OWNER_LABEL])
    assert said(PLAIN, rule) == [("owner-label", "deny")]
    assert said(deployment(predictor("main"), labels={"owner": "x"}), rule) == []
    assert said(PLAIN, rule, old=deployment(predictor("old"))) == [("owner-label", "warn")]
    assert said(PLAIN, rule, policy("b", rules={"owner-label": {"action": "off"}})) == []


@pytest.mark.parametrize(
    "expression",
    [
        "object.spec.missing == 1",
        "object.metadata.name",
        "dyn(object.?missing)",
        "object.metadata.name.matches('(')",
        "lists.range(100000).all(n, n >= 0)",
    ],
)
def test_an_evaluation_error_is_never_a_pass(expression):
    [finding] = outcome(PLAIN, custom(expression)).findings
    assert (finding.action, finding.crash) == ("deny", "")
    assert "could not be evaluated" in finding.message


def test_cel_sees_the_old_object_and_the_backend():
    no_growth = custom("oldObject == null || size(object.spec.predictors) < 2")
    grown = deployment(predictor("main"), shadow("a"))
    assert said(grown, no_growth) == []
    assert said(grown, no_growth, old=PLAIN)[0][0] == "owner-label"
    on_istio = "[backend.name, backend.version, backend.shadows] == ['istio', '1.22', 'many']"
    assert said(PLAIN, custom(on_istio, backends=ISTIO)) == []
    assert said(PLAIN, custom("backend.name == 'unknown' && backend.names == []")) == []


def test_a_file_replaces_the_stored_policy_of_its_name_and_a_bad_edit_changes_nothing(tmp_path):
    file, stored = tmp_path / "policy.yaml", limit("a", "off")
    source = Policies(built_in_rules(), [saved(file, limit("a", "warn"))])
    assert said(three_shadows(), stored, source=source) == [("shadow-limit", "warn")]
    saved(file, limit("a", "denny"))
    with pytest.raises(InputError, match=r"policy\.yaml:1: spec\.rules\.shadow-limit\.action"):
        source.reload()
    assert said(three_shadows(), stored, source=source) == [("shadow-limit", "warn")]
    saved(file, limit("a", "audit"))
    assert source.reload()
    assert said(three_shadows(), stored, source=source) == [("shadow-limit", "audit")]


@pytest.mark.parametrize(("priority", "action"), [(1, "warn"), (9, "audit")])
def test_a_custom_rules_own_action_competes_by_priority(priority, action):
    defines = policy("a", priority=5, custom=[OWNER_LABEL | {"action": "warn"}])
    tunes = policy("b", priority=priority, rules={"owner-label": {"action": "audit"}})
    assert said(PLAIN, defines, tunes) == [("owner-label", action)]


def test_a_stored_flaw_excuses_no_second_of_its_kind():
    def actions(new, old):
        review = Review(new, old, "", cluster_of(), Settings())
        return [each.action for each in ENGINE.validate(review)]

    one, two = (policy(exceptions=[{"rule": "shadow-limit"}] * count) for count in (1, 2))
    assert actions(two, one) == ["warn", "deny"]
    assert actions(one, two) == ["warn"]


@pytest.mark.parametrize(("mode", "action"), [("enforce", "warn"), ("strict", "deny")])
def test_a_rule_that_an_unchanged_object_breaks_denies_only_in_strict_mode(mode, action):
    must_differ = custom("object.metadata != oldObject.metadata", mode=mode)
    assert said(PLAIN, must_differ, old=deployment(predictor("old"))) == [("owner-label", action)]
