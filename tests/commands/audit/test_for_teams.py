"""Upgrades, exceptions and the order of the report, under the shipped ClusterRole."""

from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from lab.cluster import load
from servegate.commands.audit import audit_needs
from servegate.commands.exceptions import Exceptions
from servegate.engine.runner import Runner
from servegate.objects.raw import Kind
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_rules
from servegate.schemas import cache
from servegate.schemas.definition import compact
from tests.commands.audit import estate as layout
from tests.support.command import found_in, report_of, run
from tests.support.engine import ENGINE, store_of
from tests.support.policies import saved
from tests.systems.rollouts import builders as argo


def changes(result):
    found = report_of(result)["summary"]["upgrade"]["changes"]
    return {(each["change"], each["name"], each["rule"] or each["field"]) for each in found}


def test_an_older_istio_breaks_and_the_observed_one_changes_nothing(audit):
    older = audit("-n", "models", "--backend", "istio@1.18", "-ojson")
    assert ("broken", "unpatched", "shadow-limit") in changes(older)
    # What is wrong either way is a finding, and no change.
    assert ("models", "lopsided", "seldon-negative-weight", "deny") in found_in(older)
    assert "lopsided" not in {name for _, name, _ in changes(older)}
    same = audit("-n", "models", "--backend", "istio@1.30").stdout
    assert "With Istio 1.30: no change from what is observed" in same
    assert "`servegate crds pull istio@1.30`" in same


def test_a_newer_one_fixes_a_finding(audit, tmp_path):
    today = layout.policy("today", backends=[{"name": "istio", "version": "1.18"}])
    flags = ["--policy", saved(tmp_path / "p.yaml", today), "--backend", "istio@1.30", "-ojson"]
    assert ("mended", "unpatched", "shadow-limit") in changes(audit("-n", "models", *flags))


def test_fields_that_the_pulled_crd_drops(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    root = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for key in ("model", "predictor", "spec"):
        root = {"type": "object", "properties": {key: root}}
    model = root["properties"]["spec"]["properties"]["predictor"]["properties"]
    model["model"] = {"type": "object", "properties": {"storageUri": {"type": "integer"}}}
    served = [{"name": "v1beta1", "served": True, "schema": {"openAPIV3Schema": root}}]
    cache.write_pulled(compact(Kind("serving.kserve.io", "InferenceService"), served), (0, 15, 2))
    found = changes(audit("-n", "vision", "--controller", "kserve@0.15", "-ojson"))
    assert ("dropped", "iris", "spec.predictor.model.args") in found
    assert ("refused", "iris", "spec.predictor.model.storageUri") in found
    nearby = audit("-n", "vision", "--controller", "kserve@0.14").stdout
    assert "its CRD drops" not in nearby
    assert "`servegate crds pull kserve@0.14`" in nearby


def test_a_crd_that_lacks_the_listed_version_is_still_compared(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    root = {"type": "object", "properties": {"spec": {"type": "object"}}}
    served = [{"name": "v1alpha3", "served": True, "schema": {"openAPIV3Schema": root}}]
    cache.write_pulled(compact(Kind("networking.istio.io", "VirtualService"), served), (1, 19, 0))
    found = changes(audit("-n", "models", "--backend", "istio@1.19", "-ojson"))
    assert ("dropped", "healthy", "spec.http") in found


def test_exceptions_that_match_nothing_or_expire_soon(audit, tmp_path):
    soon = str(datetime.now(UTC).date() + timedelta(days=5))
    entry = {"rule": "seldon-negative-weight", "reason": "moving"}
    entries = [entry | {"name": "lop*"}, entry | {"name": "gone"}, entry | {"expires": soon}]
    file = saved(tmp_path / "p.yaml", layout.policy("mine", exceptions=entries))

    def stale(*flags):
        listed = report_of(audit("--policy", file, "-ojson", *flags))["summary"]["exceptions"]
        return [(each["policy"], each["field"], each["state"]) for each in listed]

    expiring = ("mine", "spec.exceptions[2]", "expiring")
    assert stale() == [("mine", "spec.exceptions[1]", "unused"), expiring]
    # It may match in another namespace.
    assert stale("-n", "models") == [expiring]


def test_written_exceptions_let_an_observing_cluster_enforce(estate, audit, tmp_path):
    file = tmp_path / "exceptions.yaml"
    observe = saved(tmp_path / "p.yaml", layout.policy("observe", mode="observe"))
    audit("--policy", observe, "--write-exceptions", file)
    [written] = load(file)
    estate.create(written, dry_run=True)
    assert {"seldon-negative-weight"} <= {each["rule"] for each in written["spec"]["exceptions"]}
    # Writing again, with them in force, loses none.
    assert audit("--policy", file, "--write-exceptions", file).exit_code == 0
    assert load(file) == [written]


def test_in_observe_mode_the_audit_counts_what_enforcing_would_do(audit, tmp_path):
    observe = ("--policy", saved(tmp_path / "p.yaml", layout.policy("observe", mode="observe")))
    enforcing, observing = (audit("-n", "models", "-ojson", *flags) for flags in ((), observe))
    meant, summary = (report_of(result)["summary"] for result in (enforcing, observing))
    counts = {action: meant[action] for action in ("deny", "mutate")}
    assert min(counts.values()) > 0
    assert summary["observed"] == counts == {action: summary[action] for action in counts}
    assert (observing.exit_code, meant["observed"]) == (1, {})
    assert "Observe mode holds back" in audit("-n", "models", *observe).stdout
    page = audit("-n", "models", "-ohtml", *observe).stdout
    assert f'<dd id="total-deny">{counts["deny"]}</dd>' in page


def test_of_a_release_that_we_do_not_know_it_cannot_tell(audit):
    for flags in (["--controller", "flagger@1.60"], ["--backend", "istio@1.45"]):
        result = audit("-n", "default", *flags)
        assert "cannot tell what changes" in result.stdout
        assert ("no change" in result.stdout, result.exit_code) == (False, 3)


def test_a_written_name_is_no_wildcard():
    store, policy = store_of(needs=audit_needs(ENGINE)), Policies(built_in_rules())
    runner = Runner(ENGINE, policy, store)
    review = runner.review(layout.model("a*", layout.predictor("a", traffic=-1)))
    needed = Exceptions(runner, policy)
    needed.note_needed(review, runner.stored_findings(review.object))
    pattern = needed.as_policy()["spec"]["exceptions"][0]["name"]
    assert [name for name in ("a*", "ab") if fnmatchcase(name, pattern)] == ["a*"]


def test_a_custom_rule_sees_the_stored_namespace(audit, tmp_path):
    rule = {"id": "own", "kinds": ["Rollout"], "message": "no"}
    rule["expression"] = "!has(namespaceObject.metadata.uid)"
    file = saved(tmp_path / "p.yaml", layout.policy("mine", custom=[rule]))
    result = audit("-n", "shop", "--policy", file, "-ojson")
    assert ("shop", "shop", "own", "deny") in found_in(result)


def test_a_guard_gets_no_exception(estate, audit, tmp_path):
    exposed = layout.demoted("next", 20) | {"traffic": 50}
    with layout.visiting(estate, "guarded") as store:
        store(layout.model("a", layout.predictor("main", traffic=50), exposed, within="guarded"))
        result = audit("-n", "guarded", "--write-exceptions", tmp_path / "e.yaml")
    assert "on SeldonDeployment guarded/a: fix it first" in result.stderr
    assert load(tmp_path / "e.yaml")[0]["spec"]["exceptions"] == []


def test_a_degraded_release_comes_first_with_its_cause_and_plan(estate, audit):
    """The test plays the controller, by writing the status."""
    rollout = argo.rollout(argo.NGINX)
    rollout["metadata"] |= {"name": "cart", "namespace": "halted"}
    status = {"phase": "Degraded", "abort": True, "message": "metric 'errors' <b>failed</b>"}
    with layout.visiting(estate, "halted") as store:
        estate.patch(store(rollout), {"status": status}, "status")
        text, page = (audit("-n", "halted", "-o", each).stdout for each in ("text", "html"))
    assert text.split()[:3] == ["By", "namespace", "stuck"]
    assert "Rollout halted/cart  degraded: the release was aborted" in text
    assert text.index(status["message"]) < text.index("Backends and controllers")
    assert "&lt;b&gt;failed" in page
    assert "<summary>Plan: " in page
    # It has no route, so no traffic is drawn.
    assert "<circle" not in page


def test_only_the_backends_that_matter_are_shown(audit):
    table = audit("-n", "models").stdout.partition("Backends and controllers")[2]
    assert "Istio 1.30.3" in table
    assert "Seldon Core" in table
    assert "Flagger" not in table


def test_the_doctor_without_an_install_says_just_that(estate):
    result = run("doctor", "--kubeconfig", estate.kubeconfig, "-ojson")
    [only] = report_of(result)["checks"]
    assert (result.exit_code, only["message"].split(":")[0]) == (1, "servegate is not installed")
