"""`servegate audit` on a real API server, under the shipped ClusterRole."""

import json
import os
import pty
import subprocess
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest

from lab import ROOT
from lab.processes import eventually, free_port
from lab.webhook import COMMAND
from servegate.kube import client
from tests.commands.audit import estate as layout
from tests.commands.audit import proxy
from tests.support.command import found_in, report_of, run

EXPECTED = [
    ("", "production", "policy-exception-expired", "warn"),
    ("kserve", "iris-predictor-0", "kserve-model-missing", "deny"),
    ("models", "frozen", "shadow-freezes-route", "warn"),
    ("models", "legacy", "shadow-first", "audit"),
    ("models", "lopsided", "seldon-negative-weight", "deny"),
    ("models", "stale", "seldon-route-mismatch", "warn"),
    ("models", "unpatched", "seldon-route-mirrors", "mutate"),
    ("shop", "shop-0", "flagger-capacity", "warn"),
    ("shop", "shop", "rollout-alb-weights", "warn"),
    ("vision", "iris", "kserve-route-mirrors", "mutate"),
]


def in_namespace(namespace):
    return [each for each in EXPECTED if each[0] in ("", namespace)]


def said(result, rule):
    [finding] = (each for each in report_of(result)["findings"] if each["rule"] == rule)
    return f"{finding['message']} {finding['fix']}"


def test_it_finds_everything_in_order(audit):
    result = audit("-o", "json")
    assert (result.exit_code, result.stderr) == (1, "")
    assert found_in(result) == EXPECTED
    assert "Wanted: 'main' 100%" in said(result, "shadow-freezes-route")
    assert "Actual: 'canary' 25%, 'main' 75%" in said(result, "shadow-freezes-route")
    assert "retired in March" in said(result, "shadow-first")
    assert "servegate repair" in said(result, "seldon-route-mirrors")
    summary = report_of(result)["summary"]
    assert (summary["complete"], summary["unread"], summary["deny"]) == (True, [], 2)
    assert [(each["title"], each["utilisation"]) for each in summary["backends"]] == [
        ("Istio 1.30.3", None),
        ("Gateway API", None),
        ("AWS ALB", None),
        ("Seldon Core 1.17.1", None),
        ("KServe 0.20.0", None),
        ("Argo Rollouts 1.9.1", None),
        ("Flagger 1.44.0", 0.8),
    ]


def test_the_text_starts_with_totals_and_ends_with_the_backends(audit):
    lines = audit().stdout.splitlines()
    assert lines[0].startswith("By namespace")
    table = lines.index("Backends and controllers")
    assert lines.index("SeldonDeployment models/lopsided") < table
    assert lines[table + 1].split()[:4] == ["Istio", "1.30.3", "many", "shadows:"]
    assert lines[-1].endswith("in all namespaces: 2 deny, 5 warn, 2 mutate, 1 audit.")


def test_sarif_and_junit_have_every_finding(audit):
    results = report_of(audit("-o", "sarif"))["runs"][0]["results"]
    assert [each["ruleId"] for each in results] == [each[2] for each in EXPECTED]
    junit = audit("-o", "junit").stdout
    assert ElementTree.fromstring(junit).get("failures") == "2"
    assert all(f"{action} {rule}" in junit for _, _, rule, action in EXPECTED)


def test_one_namespace_is_checked_by_controllers_in_others(audit):
    result = audit("-n", "shop", "-o", "json")
    assert (result.exit_code, found_in(result)) == (0, in_namespace("shop"))
    assert audit("-n", "shop", "--fail-on", "warn").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-n", "modles"], "the cluster has no namespace 'modles'"),
        (["-n", ""], "not the name of a namespace"),
        (["-n", "shop", "-A"], "exclude each other"),
        (["--qps", "0"], "--qps"),
        (["--qps", "nan"], "--qps"),
        (["--context", "absent"], "cannot use the kubeconfig"),
    ],
)
def test_bad_usage(audit, arguments, cause):
    result = audit(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_policy_file_replaces_the_stored_one_and_is_audited(audit, tmp_path):
    exceptions = [
        {"rule": "flagger-capacity", "name": "shop-0", "reason": "moving"},
        {"rule": "shadow-first", "reason": "over", "expires": "2021-01-01"},
    ]
    file = tmp_path / "policy.json"
    file.write_text(json.dumps(layout.policy("production", exceptions=exceptions)))
    result = audit("--policy", file, "-o", "json")
    assert "expired on 2021-01-01" in said(result, "policy-exception-expired")
    assert report_of(result)["findings"][0]["file"] == str(file)
    assert {
        ("models", "legacy", "shadow-first", "warn"),
        ("shop", "shop-0", "flagger-capacity", "audit"),
        ("shop", "shop-1", "flagger-capacity", "warn"),
    } <= set(found_in(result))


def test_the_role_only_lists_and_has_no_secrets():
    rules = layout.role("servegate-audit")["rules"]
    assert {verb for each in rules for verb in each["verbs"]} <= {"get", "list"}
    assert not {name for each in rules for name in each["resources"]} & {"secrets", "*"}


def audit_through(server, *arguments):
    return run("audit", "--kubeconfig", server.kubeconfig, "-o", "json", *arguments)


def test_one_call_a_kind_and_only_the_pods_of_releases(estate):
    with proxy.proxy(estate) as server:
        assert found_in(audit_through(server)) == EXPECTED
    lists = [call for call in server.calls if "?" in call]
    assert len(set(lists)) == len(lists)
    assert all("limit=500" in call for call in lists)
    assert not [call for call in server.calls if "secrets" in call]
    # Only for the chart's policy.
    namespaced = [urlsplit(call).path.partition("/namespaces/")[2] for call in server.calls]
    assert sorted(filter(None, namespaced)) == [
        "servegate/configmaps/servegate",
        "servegate/deployments",
    ]
    pods = [parse_qs(urlsplit(call).query) for call in lists if "/pods?" in call]
    assert ["serving.kserve.io/inferenceservice"] in [query["labelSelector"] for query in pods]


def test_dropped_connections_and_an_expired_token_are_retried(estate, monkeypatch):
    monkeypatch.setattr(client, "_PAGE", 2)
    pages = "seldondeployments?limit=2&continue="
    faults = [(pages, each) for each in (proxy.hang_up, proxy.cut_short, proxy.expired)]
    # Pods are not kept, so one that came twice would be reported twice.
    with proxy.proxy(estate, *faults, ("/pods?", proxy.unavailable)) as server:
        result = audit_through(server)
    assert (result.exit_code, found_in(result)) == (1, EXPECTED)


def test_an_expired_token_is_followed_by_its_successor(estate, monkeypatch):
    monkeypatch.setattr(client, "_PAGE", 2)

    def expired_with_successor(handler):
        [token] = parse_qs(urlsplit(handler.path).query)["continue"]
        handler.answer(410, {"metadata": {"continue": token}})

    first_page = "seldondeployments?limit=2"
    with proxy.proxy(estate, (f"{first_page}&continue=", expired_with_successor)) as server:
        assert found_in(audit_through(server)) == EXPECTED
    assert sum(call.endswith(first_page) for call in server.calls) == 1


def test_the_servers_throttling_is_told(estate):
    with proxy.proxy(estate, ("/rollouts?", proxy.too_many_requests)) as server:
        result = audit_through(server)
    assert found_in(result) == EXPECTED
    assert report_of(result)["summary"]["throttledSeconds"] == {"client": 0, "server": 1}
    assert "(429); lower --qps" in result.stderr


def test_our_own_throttling_is_told(audit):
    result = audit("--qps", "30", "--burst", "1")
    assert "raise --qps and --burst" in result.stderr
    assert "s to servegate's own limit (--qps, --burst)." in result.stdout


def without(resource):
    role = layout.role("servegate-audit")
    role["metadata"] = {"name": f"audit-without-{resource}"}
    for each in role["rules"]:
        each["resources"] = [name for name in each["resources"] if name != resource] or ["none"]
    return role


@pytest.mark.parametrize("output", ["text", "json", "sarif", "junit", "html"])
def test_what_is_forbidden_is_named_and_never_looks_clean(estate, output):
    kubeconfig = layout.user(estate, "podless", without("pods"))

    def only_pods_are_unread():
        result = run("audit", "--kubeconfig", kubeconfig, "-n", "kserve", "-o", output)
        return result if "deployments" not in result.output else None

    result = eventually(only_pods_are_unread, "the binding to be in force")
    assert result.exit_code == 3
    assert "pods" in result.stdout
    assert "pods: forbidden" in result.output
    assert "INCOMPLETE" in result.output


def test_a_tenant_sees_its_namespace_and_is_told_what_it_cannot_see(estate):
    kubeconfig = layout.user(estate, "tenant", layout.role("servegate-audit"), only_in="models")

    def audited():
        return run("audit", "--kubeconfig", kubeconfig, "-n", "models", "-o", "json")

    eventually(
        lambda: ("models", "lopsided", "seldon-negative-weight", "deny") in found_in(audited())
    )
    result = audited()
    unread = {each["resource"]: each["cause"] for each in report_of(result)["summary"]["unread"]}
    assert result.exit_code == 1
    assert unread["deployments.apps"] == "forbidden outside namespace models"
    assert unread["namespaces"] == "forbidden"


def test_a_cluster_without_the_crds_is_clean(own_cluster):
    result = run("audit", "--kubeconfig", own_cluster.kubeconfig)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "none detected" in result.stdout
    assert "Audited 0 objects in all namespaces: no findings." in result.stdout


def test_a_policy_file_needs_no_crd(own_cluster):
    flags = ["--kubeconfig", own_cluster.kubeconfig, "--policy", ROOT / "policies/observe.yaml"]
    assert "mode: observe" in run("snapshot", *flags).stdout
    assert "ServingPolicy observe would be in force" in run("doctor", *flags).stdout


@pytest.mark.parametrize("command", ["audit", "repair", "snapshot"])
def test_no_answer_is_one_error(estate, monkeypatch, command):
    monkeypatch.setattr(client, "_ATTEMPTS", 1)
    refused = estate.write_kubeconfig("stranger", "not-a-token")
    absent = estate.write_kubeconfig("stranger", "not-a-token", free_port())
    for kubeconfig, cause in [(refused, "Unauthorized"), (absent, "no answer from")]:
        result = run(command, "--kubeconfig", kubeconfig)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (3, "", 1)
        assert cause in result.stderr


def test_a_terminal_gets_a_progress_bar_that_stays_out_of_the_results(auditor):
    ours, theirs = pty.openpty()
    command = [COMMAND, "audit", "--kubeconfig", auditor, "-o", "json", "--qps=30", "--burst=1"]
    env = {"TERM": "xterm", "LANG": "C.UTF-8"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # How Linux tells that the other end has closed.
            pass
        os.close(ours)
        assert len(json.load(process.stdout)["findings"]) == len(EXPECTED)
    assert "━" in shown.decode()
    assert "Reading " in shown.decode()
