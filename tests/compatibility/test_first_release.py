"""Release 0.1 accepted the policy and its test in 0.1/, and wrote the other files there."""

import pytest
import yaml

from lab import chart
from lab.cluster import load
from servegate.engine.cluster import Resource
from servegate.engine.resources import DEPLOYMENT, NAMESPACE
from servegate.engine.store import Store
from servegate.run.snapshot import read_state, state_needs
from tests.compatibility import surface
from tests.compatibility.surface import KEPT, recorded
from tests.support.command import found_in, run
from tests.support.engine import ENGINE, evaluate
from tests.support.policies import OWNER_LABEL, policy, saved

LATER = [rule for rule in ENGINE.rules if rule.is_later_than("0.1")]
# What mending the faults of its own rules and commands took.
FOR_CORRECTIONS = {
    "servegate get inferenceservices.serving.kserve.io",
    "servegate patch rollouts.argoproj.io",
    "servegate-audit get configmaps. servegate",
    "servegate-audit get mutatingwebhookconfigurations.admissionregistration.k8s.io servegate",
}


@pytest.mark.parametrize("section", ["flags", "rules", "values", "fields"])
def test_nothing_has_gone(section):
    assert not recorded(section) - set(getattr(surface, section)())


def test_only_its_rules_claim_to_be_of_it():
    ids = {line.split()[0] for line in recorded("rules")}
    assert {rule.id for rule in ENGINE.as_of("0.1").rules} == ids


def test_an_install_pinned_to_it_gets_no_access_for_later_rules():
    rendered = chart.template({"policy": {"rulesAsOf": "0.1"}, "audit": {"enabled": True}})
    granted, known = surface.grants(filter(None, yaml.safe_load_all(rendered))), recorded("grants")
    # A grant on a whole collection covers one on a name in it.
    further = {each for each in granted if known.isdisjoint({each, " ".join(each.split()[:3])})}
    assert further == FOR_CORRECTIONS


def test_its_policy_test_passes_though_later_rules_find_more(tmp_path):
    result = run("policy", "test", KEPT / "policy-test.yaml")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "2 passed, 0 failed")
    [test] = load(KEPT / "policy-test.yaml")
    test |= {"rulesAsOf": "0.2", "policies": [], "cases": test["cases"][1:]}
    result = run("policy", "test", saved(tmp_path / "test.yaml", test))
    assert result.exit_code == 1
    assert "found, but not expected" in result.stdout


def test_its_snapshot_gives_the_backend_and_the_policy():
    result = run("check", KEPT / "model.yaml", "--cluster-state", KEPT / "snapshot.yaml", "-ojson")
    found = {each[2:] for each in found_in(result) if each[3] != "audit"}
    assert found == {("shadow-demotion", "mutate"), ("owner-label", "warn")}


def test_its_snapshot_captured_only_what_it_did():
    store = Store([], of_files=True)
    read_state(str(KEPT / "snapshot.yaml")).fill(store)
    every = {each for each in state_needs(ENGINE) if isinstance(each, Resource)}
    seen = set(filter(store.has_seen_all, every))
    assert NAMESPACE in seen
    assert seen == every & set(state_needs(ENGINE.as_of("0.1"))) - {DEPLOYMENT}
    assert not store.served


def test_what_it_demoted_stays_as_it_is():
    [stored] = load(KEPT / "demoted.yaml")
    outcome = evaluate(stored, old=stored, backends=["istio@1.22"])
    assert "servegate.io/" in str(stored["spec"])
    assert not outcome.changed
    assert not [each for each in outcome.findings if each.action in ("deny", "warn")]


def test_a_custom_rule_keeps_an_id_that_a_later_release_took(tmp_path):
    [test] = load(KEPT / "policy-test.yaml")
    files = saved(tmp_path / "files.yaml", *test["cases"][1]["manifests"])
    later = {rule.id for rule in LATER}
    taken = next(rule for *_, rule, _ in found_in(run("check", files, "-ojson")) if rule in later)
    spec = {
        "custom": [OWNER_LABEL | {"id": taken}],
        "rules": {taken: {"action": "warn"}},
        "exceptions": [{"rule": taken, "kind": "SeldonDeployment", "name": "x", "reason": "old"}],
    }
    own = saved(tmp_path / "policy.yaml", policy(**spec))
    found = found_in(run("check", files, KEPT / "model.yaml", "--policy", own, "-ojson"))
    assert [each for each in found if each[2] == taken] == [("default", "churn", taken, "warn")]
    assert taken in chart.template({"policy": spec})
