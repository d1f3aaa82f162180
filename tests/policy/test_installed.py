"""One policy for the webhook and for every command, on a real `helm install`."""

import json
import subprocess

import pytest
import yaml

from lab import ROOT, crds, seldon
from lab.cluster import load, reference
from lab.cluster import namespace as namespace_named
from lab.processes import eventually
from lab.webhook import COMMAND, Servegate
from tests.support.policies import policy, saved
from tests.support.reviews import review_body
from tests.support.seldon import deployment, dry_run, predictor, three_shadows

RULE = "seldon-weight-sum"
CHART = {
    "mode": "enforce",
    "rules": {RULE: {"action": "deny"}},
    "controllers": [{"name": "flagger", "version": "1.99"}],
}
LOPSIDED = deployment(predictor("a", 10), predictor("b", 10), name="lopsided")
ROLE = reference("rbac.authorization.k8s.io/v1", "ClusterRole", "servegate")


@pytest.fixture(scope="module")
def cluster(own_cluster):
    """With two objects from before the install."""
    crds.install(own_cluster, crds.SELDON, crds.ISTIO, real=False)
    own_cluster.apply(namespace_named("seldon-system"), seldon.operator(ISTIO_ENABLED="true"))
    own_cluster.apply(namespace_named("istio-system"), seldon.istiod())
    own_cluster.apply(LOPSIDED, three_shadows())
    return own_cluster


@pytest.fixture(scope="module")
def servegate(cluster):
    with Servegate(cluster, values={"policy": CHART, "audit": {"enabled": True}}) as started:
        yield started


def command(kubeconfig, *arguments):
    arguments = [COMMAND, *arguments, f"--kubeconfig={kubeconfig}"]
    return subprocess.run(arguments, capture_output=True, text=True)


def test_commands_use_the_charts_policy_under_the_audits_role(cluster, servegate, tmp_path):
    auditor = cluster.kubeconfig_of("servegate", "servegate-audit")
    planted = reference("v1", "ConfigMap", "servegate", "default")
    cluster.apply(planted | {"data": {"policy.yaml": json.dumps(policy("a", mode="observe"))}})
    audit = command(auditor, "audit")
    assert (audit.returncode, f"deny    {RULE}" in audit.stdout) == (1, True)
    assert audit.stderr.count("Flagger 1.99") == 1
    explained = command(auditor, "explain", RULE, "-n", "default").stdout
    assert "action: deny (set by ServingPolicy 'helm-values', the base)" in explained
    new = saved(tmp_path / "new.yaml", policy(rules={RULE: {"action": "warn"}}))
    assert "(deny -> warn)" in command(auditor, "policy", "diff", new).stdout
    state = yaml.safe_load(command(auditor, "snapshot").stdout)
    assert policy("helm-values", **CHART) in state["objects"]
    doctor = command(cluster.kubeconfig, "doctor").stdout
    assert "ServingPolicy helm-values is in force" in doctor
    assert "is newer than" in doctor


def test_who_may_not_read_it_is_told_so(cluster, servegate):
    # The webhook's ClusterRole alone may list policies and Deployments, but not get a ConfigMap.
    account = reference("v1", "ServiceAccount", "reader", "default")
    binding = reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "reader")
    binding["roleRef"] = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "ClusterRole",
        "name": "servegate",
    }
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "reader", "namespace": "default"}]
    cluster.apply(account, binding)
    reader = cluster.kubeconfig_of("default", "reader")
    for arguments in (["rules", "-n", "default"], ["repair"]):
        result = command(reader, *arguments)
        assert result.returncode == 3
        assert "could not read the webhook's policy" in result.stderr


def test_standing_findings_are_those_of_the_mutated_object(cluster, servegate):
    def counted(**labels):
        return servegate.metric("servegate_objects_with_findings", **labels)

    eventually(lambda: counted(rule=RULE, action="deny"), "the survey")
    assert counted(rule="shadow-limit") == 0
    assert counted(rule="shadow-demotion", action="mutate") == 1
    eventually(lambda: servegate.log().count("Flagger 1.99") == 1, "the caveat")


def test_the_emergency_switch_and_what_it_lets_through(cluster, servegate):
    loser = cluster.apply(policy("loser", mode="strict"))
    cluster.apply(*(switch := load(ROOT / "policies/observe.yaml")))
    another = LOPSIDED | {"metadata": {"name": "another", "namespace": "default"}}
    eventually(lambda: RULE not in dry_run(cluster, another), "observe mode")
    assert "unknown rule" in dry_run(cluster, policy(rules={"shadow-limt": {}}))
    assert servegate.metric("servegate_observed_findings_total", rule=RULE, would="deny")
    assert servegate.metric("servegate_observed_reviews_total", webhook="validate", would="deny")
    eventually(lambda: servegate.metric("servegate_objects_observed", would="deny"), "the survey")

    def table():
        return cluster.kubectl("get", "servingpolicy", "loser").stdout

    eventually(lambda: "mode: overridden by 'observe'" in table(), "the status")
    cluster.delete(*switch)
    eventually(lambda: "overridden" not in cluster.get(loser)["status"], "the status to clear")
    cluster.delete(loser)


def test_a_replica_that_never_read_the_policies_warns_and_says_so(cluster, servegate):
    rules = cluster.get(ROLE)["rules"]
    cluster.patch(
        ROLE, {"rules": [each for each in rules if "servegate.io" not in each["apiGroups"]]}
    )
    blind = Servegate(cluster)

    def response():
        return json.loads(blind.request("POST", "/validate", review_body(LOPSIDED))[1])["response"]

    try:
        blind.start()
        eventually(lambda: blind.metric("servegate_policies_unreadable"), "the gauge")
        assert "warning instead of denying" in blind.log()
        assert response()["allowed"]
        assert RULE in response()["warnings"][0]
        cluster.patch(ROLE, {"rules": rules})
        eventually(lambda: not response()["allowed"], "access to return")
    finally:
        blind.stop()
