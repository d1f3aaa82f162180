"""`servegate policy`, and --policy on the other commands."""

import json

import click
import pytest

from lab.cluster import namespace
from tests.support.command import commands, run
from tests.support.engine import ROOT, objects_in
from tests.support.policies import OWNER_LABEL, policy, saved
from tests.support.seldon import deployment, predictor, shadow, three_shadows

RELAXED = policy(rules={"shadow-limit": {"action": "warn"}})


def test_the_shipped_policies_are_valid_and_their_cases_pass():
    assert run("policy", "validate", ROOT / "policies").exit_code == 0
    result = run("policy", "test", ROOT / "policies")
    assert result.exit_code == 0, result.output


def test_every_shipped_policy_has_cases():
    folder = ROOT / "policies"
    tests = objects_in(folder / "tests")
    tested = {(folder / "tests" / path).resolve() for test in tests for path in test["policies"]}
    assert tested == set(folder.rglob("*.yaml")) - set(folder.glob("tests/*"))


def test_validate_gives_the_line(tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text(
        "apiVersion: servegate.io/v1alpha1\nkind: ServingPolicy\nmetadata: {name: a}\n"
        "spec:\n  rules:\n    shadow-limt: {action: off}\n"
    )
    result = run("policy", "validate", file)
    assert result.exit_code == 1
    assert f"{file}:6: spec.rules.shadow-limt: unknown rule" in result.stdout
    for command in ("check", "render"):
        refused = run(command, "--policy", file, ROOT / "examples/seldon")
        assert (refused.exit_code, refused.stdout) == (2, "")
        assert "did you mean 'shadow-limit'?" in refused.stderr


def test_a_file_without_a_policy_is_not_taken_for_an_empty_one(tmp_path):
    model = saved(tmp_path / "model.yaml", three_shadows())
    result = run("check", "--policy", model, model)
    assert result.exit_code == 2
    assert "no ServingPolicy of servegate.io here, only SeldonDeployment" in result.stderr


def test_an_author_cannot_except_files_with_a_policy_among_them(tmp_path):
    both = saved(tmp_path / "both.yaml", RELAXED, three_shadows())
    assert run("check", both).exit_code == 1
    assert run("check", both, "--policy", both).exit_code == 0


def case_file(tmp_path, **case):
    saved(tmp_path / "policy.yaml", RELAXED)
    kind = {"apiVersion": "servegate.io/v1alpha1", "kind": "PolicyTest"}
    cases = [{"name": "a case", "manifests": [three_shadows()]} | case]
    return saved(tmp_path / "test.yaml", kind | {"policies": ["policy.yaml"], "cases": cases})


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ({"expect": {"findings": [{"rule": "shadow-limit", "action": "warn"}]}}, 0, "1 passed"),
        ({"expect": {"findings": []}}, 1, "found, but not expected: warn shadow-limit"),
        (
            {"expect": {"findings": [{"rule": "shadow-limit", "action": "deny"}]}},
            1,
            "expected, but not found: {rule: shadow-limit, action: deny}",
        ),
        (
            {"backends": ["istio@1.22"], "expect": {"findings": [], "patches": []}},
            1,
            "the patch of SeldonDeployment/iris is not the expected one",
        ),
        ({"expect": {"findings": [], "patches": [{"name": "x", "patch": []}]}}, 1, "no manifest"),
        ({"expect": {"finding": []}}, 2, "did you mean 'findings'?"),
        ({"manifests": ["gone.yaml"], "expect": {"findings": []}}, 2, "gone.yaml: No such file"),
        ({"manifests": ["a\0"], "expect": {"findings": []}}, 2, "is not a path"),
        ({"manifests": [], "expect": {"findings": []}}, 2, "proves nothing"),
    ],
)
def test_a_case_passes_fails_or_is_refused(tmp_path, case, status, words):
    result = run("policy", "test", case_file(tmp_path, **case))
    assert result.exit_code == status
    assert words in result.output


def test_cases_run_against_a_new_form_of_their_policy(tmp_path):
    cases = case_file(tmp_path, expect={"findings": [{"rule": "shadow-limit", "action": "warn"}]})
    new = saved(tmp_path / "new.yaml", policy(rules={"shadow-first": {"action": "deny"}}))
    result = run("policy", "test", cases, "--policy", new)
    assert result.exit_code == 1
    assert "found, but not expected: deny shadow-limit" in result.stdout


def test_every_command_takes_a_policy():
    """But for `crds pull` and the chart's `handover`, which evaluate nothing."""
    leaves = (each for _, each in commands() if not isinstance(each, click.Group))
    flags = {each.name: [p.opts for p in each.params] for each in leaves}
    assert "diff" in flags
    assert [name for name in flags if ["--policy"] not in flags[name]] == ["pull", "handover"]


@pytest.mark.parametrize("command", ["rules", "snapshot", "doctor"])
def test_a_bad_policy_ends_a_command_before_it_looks_for_a_cluster(tmp_path, command):
    bad = saved(tmp_path / "bad.yaml", policy(rules={"shadow-limt": {"action": "warn"}}))
    result = run(command, "--policy", bad, "--kubeconfig", tmp_path / "absent")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "did you mean 'shadow-limit'?" in result.stderr


def test_validate_knows_the_custom_rules_of_a_policy_beside_it(tmp_path):
    defining = saved(tmp_path / "a.yaml", policy("a", custom=[OWNER_LABEL]))
    tuning = saved(tmp_path / "b.yaml", policy("b", rules={"owner-label": {"action": "off"}}))
    assert run("policy", "validate", tuning).exit_code == 1
    assert run("policy", "validate", tuning, "--policy", defining).exit_code == 0
    assert run("policy", "validate", "--policy", defining).stdout == "1 policy: valid.\n"
    assert run("policy", "validate").exit_code == 2


def test_rules_lists_the_actions_of_a_policy_where_it_holds(tmp_path):
    tuned = policy(
        namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "fraud"}},
        mode="observe",
        rules={"shadow-limit": {"action": "warn"}, "shadow-demotion": {"action": False}},
        custom=[OWNER_LABEL | {"action": "audit"}],
    )
    file = saved(tmp_path / "tuned.yaml", tuned)

    def actions(*arguments):
        listed = json.loads(run("rules", "-ojson", *arguments).stdout)
        return {each["id"]: each["action"] for each in listed}

    changed = {"shadow-limit": "warn", "shadow-demotion": "off", "owner-label": "audit"}
    assert actions("--policy", file, "-n", "fraud") == actions() | changed
    assert actions("--policy", file, "-n", "shop") == actions()
    assert "observe mode" in run("rules", "--policy", file, "-n", "fraud").stderr


def test_diff_on_files(tmp_path):
    models = saved(
        tmp_path / "models.yaml",
        three_shadows(name="many", labels={"owner": "x"}),
        deployment(shadow("a"), predictor("main"), name="first", labels={"owner": "x"}),
        deployment(predictor("main"), name="ownerless"),
    )
    current = saved(tmp_path / "old.yaml", policy(rules={"shadow-first": {"action": "off"}}))
    spec = {"custom": [OWNER_LABEL], "backends": [{"name": "istio", "version": "1.22"}]}
    new = saved(tmp_path / "new.yaml", policy(**spec))
    result = run("policy", "diff", new, models, "--policy", current, "-o", "json")
    assert result.exit_code == 1
    assert [(c["change"], c["name"], c["rule"]) for c in json.loads(result.stdout)["changes"]] == [
        ("denied", "ownerless", "owner-label"),
        ("warned", "first", "shadow-first"),
        ("released", "many", "shadow-limit"),
        ("patched", "many", "shadow-demotion"),
    ]
    unchanged = run("policy", "diff", current, models, "--policy", current)
    assert (unchanged.exit_code, unchanged.stdout) == (
        0,
        "Tried on 3 objects: nothing would change.\n",
    )


def test_diff_sees_through_observe_mode(tmp_path):
    model = saved(tmp_path / "model.yaml", deployment(predictor("main")))
    observing = saved(tmp_path / "now.yaml", policy("observe", mode="observe"))
    new = saved(tmp_path / "new.yaml", policy("owners", custom=[OWNER_LABEL]))
    result = run("policy", "diff", new, model, "--policy", observing)
    assert "owner-label  (nothing -> deny, once enforcing)" in result.stdout
    assert result.exit_code == 1
    warned = saved(
        tmp_path / "warn.yaml", policy("owners", custom=[OWNER_LABEL | {"action": "warn"}])
    )
    raised = run("policy", "diff", new, model, "--policy", observing, "--policy", warned, "-ojson")
    [change] = json.loads(raised.stdout)["changes"]
    assert [change[key] for key in ("before", "after", "onceEnforced")] == ["warn", "deny", True]


def test_explain_names_the_policy_behind_each_setting(tmp_path):
    entry = {
        "rule": "shadow-limit",
        "name": "scorer",
        "reason": "migration",
        "expires": "2020-01-01",
    }
    strong = policy("strong", priority=5, rules={"shadow-limit": {"action": "audit"}})
    weak = policy("weak", exceptions=[entry], custom=[OWNER_LABEL], **RELAXED["spec"])
    file = saved(tmp_path / "policies.yaml", strong, weak)
    assert run("explain", "shadow-limit", "-n", "fraud", "--policy", file).stdout.endswith(
        "In force in namespace fraud\n"
        "  action: audit (set by ServingPolicy 'strong', priority 5; beats warn in 'weak')\n"
        "  mode: enforce (the default)\n"
        "  max: unset (the default)\n"
        "  exception: scorer, expired on 2020-01-01 (ServingPolicy 'weak': migration)\n"
    )
    assert "set by ServingPolicy 'weak'" in run("explain", "owner-label", "--policy", file).stdout
    assert "did you mean 'shadow-limit'?" in run("explain", "shadow-limt").stderr


def test_a_lower_cap_releases_nothing_that_stays_denied(tmp_path):
    def capped(most):
        spec = policy(rules={"shadow-limit": {"params": {"max": most}}})
        return saved(tmp_path / f"{most}.yaml", spec)

    models = saved(tmp_path / "models.yaml", three_shadows())
    result = run("policy", "diff", capped(1), models, "--policy", capped(2), "--backend=istio@1.22")
    assert (result.exit_code, result.stdout) == (0, "Tried on 1 object: nothing would change.\n")


def test_a_policy_does_not_drop_out_unsaid_for_want_of_a_namespace(tmp_path):
    def selecting(key):
        spec = policy(namespaceSelector={"matchLabels": {key: "prod"}})
        return saved(tmp_path / "policy.yaml", spec)

    notice = "ServingPolicy 'test' is not applied in 'default'"
    alone = saved(tmp_path / "alone.yaml", three_shadows())
    placed = saved(tmp_path / "placed.yaml", three_shadows(), namespace("default"))
    file = selecting("env")
    assert notice in run("check", alone, "--policy", file).stderr
    assert notice in run("policy", "diff", file, alone).stderr
    assert notice in run("explain", "shadow-limit", "--policy", file).stderr
    [advice] = run("check", placed, "--policy", file).stderr.splitlines()
    assert "--pull-crds" in advice
    by_name = selecting("kubernetes.io/metadata.name")
    assert run("check", alone, "--policy", by_name).stderr.splitlines() == [advice]


def test_explain_says_what_no_policy_lifts_and_what_a_definition_beats(tmp_path):
    strong = policy("strong", priority=5, custom=[OWNER_LABEL | {"action": "deny"}])
    off = {"action": "off"}
    weak = policy("weak", rules={"owner-label": off, "shadow-has-traffic": off})
    file = saved(tmp_path / "policies.yaml", strong, weak)
    assert "guard: denies" in run("explain", "shadow-has-traffic", "--policy", file).stdout
    assert (
        "action: deny (set by ServingPolicy 'strong', priority 5; beats off in 'weak')"
        in run("explain", "owner-label", "--policy", file).stdout
    )


def test_explain_shows_that_one_list_of_backends_replaces_another():
    assert (
        "backends: gateway-api@one (set by ServingPolicy 'managed-gateway', priority 0;"
        " beats istio@1.22 in 'managed-istio')"
    ) in run("explain", "shadow-limit", "--policy", ROOT / "policies/backends").stdout
