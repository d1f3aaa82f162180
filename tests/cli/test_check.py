"""`check` and `render`, as CI uses them."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from lab.tools import kubernetes_tools
from tests.support.command import found_in, report_of, run
from tests.support.engine import ROOT, objects_in, upstream

EXAMPLES = ROOT / "examples/seldon"
TWO, FINE = EXAMPLES / "two-shadows.yaml", EXAMPLES / "canary-and-shadow.yaml"
AMBASSADOR, ISTIO = ("--backend", "ambassador@v1"), ("--backend", "istio@1.22")
HOSTILE = "<b>&]]>\x1b[2J\x00\ufffe{0}[here](https://example.com)"
WARNED = """\
apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata: {name: iris}
spec:
  predictors:
  - {name: main, graph: {name: model}}
  - {name: next, shadow: true, graph: {name: model}}
"""
V2 = ("--backend", "ambassador@v2")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """One file that is denied, one that passes and one that is broken."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my models").mkdir()
    (tmp_path / "my models/two.yaml").write_text(TWO.read_text())
    (tmp_path / "fine.yaml").write_text(FINE.read_text())
    (tmp_path / "broken.yaml").write_text("apiVersion: v1\nkind: Rollout\nkind: B\n")
    return tmp_path


def line_with(words, path=TWO):
    return [n for n, line in enumerate(path.read_text().splitlines(), 1) if words in line][-1]


def test_a_broken_file_is_named_and_the_others_are_checked(repository):
    result = run("check", ".", *AMBASSADOR, "-o", "json")
    assert result.exit_code == 2
    assert result.stderr == "servegate: broken.yaml:3: duplicate key 'kind'\n"
    [finding], summary = report_of(result).values()
    assert (finding["rule"], finding["file"]) == ("shadow-limit", "my models/two.yaml")
    assert finding["line"] == line_with("- name:")
    assert (summary["checked"], summary["complete"]) == (2, False)


def test_render_prints_nothing_of_a_broken_input(repository):
    result = run("render", ".", *ISTIO)
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--fail-on", "warn"), 1)])
def test_fail_on(flags, status):
    result = run("check", "-", *V2, *flags, "-o", "junit", stdin=WARNED)
    assert result.exit_code == status
    assert ElementTree.fromstring(result.stdout).get("failures") == str(status)
    assert "warn shadow-ambassador-idle" in result.stdout


def test_a_patch_does_not_fail_on_warn():
    result = run("check", TWO, *ISTIO, "--fail-on", "warn", "-o", "json")
    assert (result.exit_code, [each[3] for each in found_in(result)]) == (0, ["mutate"])


@pytest.mark.parametrize("output", ["text", "json", "sarif", "junit"])
@pytest.mark.parametrize("content", ["", "---\n# nothing\n", "apiVersion: v1\nkind: ConfigMap\n"])
def test_nothing_to_check_says_so(content, output):
    result = run("check", "-", "-o", output, stdin=content)
    assert result.exit_code == 0
    assert "Nothing to check" in (result.stdout if output == "text" else result.stderr)


def test_sarif_has_files_lines_and_rules(repository):
    [only] = report_of(run("check", ".", *AMBASSADOR, "-o", "sarif"))["runs"]
    [result] = only["results"]
    assert (result["ruleId"], result["level"]) == ("shadow-limit", "error")
    assert only["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "shadow-limit"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20models/two.yaml"},
        "region": {"startLine": line_with("- name:")},
    }
    [invocation] = only["invocations"]
    assert invocation["executionSuccessful"] is False
    assert "duplicate key" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_sarif_is_valid_by_the_oasis_schema(repository):
    path = upstream("sarif-schema-2.1.0.json")
    if not path.exists():
        pytest.skip(f"{path.name} is not among upstream's data")
    for paths in (["."], [TWO], ["-"], ["fine.yaml"], ["absent.yaml"]):
        result = run("check", *paths, *V2, "-o", "sarif", stdin=WARNED)
        jsonschema.validate(report_of(result), json.loads(path.read_text()))


def test_junit_has_a_case_for_each_object_and_each_broken_file(repository):
    root = ElementTree.fromstring(run("check", ".", *AMBASSADOR, "-o", "junit").stdout)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = {case.get("file"): [each.tag for each in case] for case in root.iter("testcase")}
    assert cases == {None: ["error"], "fine.yaml": [], "my models/two.yaml": ["failure"]}


def test_users_text_stays_text():
    [obj] = objects_in(TWO)
    obj["metadata"]["name"] = HOSTILE

    def printed(output):
        return run("check", "-", *AMBASSADOR, "-o", output, stdin=json.dumps(obj)).stdout

    escaped = HOSTILE.replace("\x1b", r"\x1b").replace("\x00", r"\x00").replace("\ufffe", r"\ufffe")
    assert f"SeldonDeployment default/{escaped}\n" in printed("text")
    assert escaped in ElementTree.fromstring(printed("junit")).find(".//testcase").get("name")
    assert json.loads(printed("json"))["findings"][0]["name"] == HOSTILE
    message = json.loads(printed("sarif"))["runs"][0]["results"][0]["message"]["text"]
    assert "{{0}}[here] (https" in message


def test_kustomize_output(tmp_path):
    (tmp_path / "two.yaml").write_text(TWO.read_text())
    (tmp_path / "kustomization.yaml").write_text("namespace: prod\nresources: [two.yaml]\n")
    built = subprocess.check_output([kubernetes_tools() / "kubectl", "kustomize", tmp_path], env={})
    result = run("check", "-", *AMBASSADOR, "-o", "json", stdin=built)
    assert found_in(result) == [("prod", "churn", "shadow-limit", "deny")]


def test_what_render_prints_needs_no_more_patches():
    rendered = run("render", EXAMPLES / "three-shadows.yaml", *ISTIO).stdout
    assert found_in(run("check", "-", *ISTIO, "-o", "json", stdin=rendered)) == []
    assert run("render", "-", *ISTIO, stdin=rendered).stdout == rendered


def test_render_masks_secrets_unless_asked():
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: hunter2}\n"
    for output in ("yaml", "json", "diff"):
        assert "hunter2" not in run("render", "-", "-o", output, stdin=secret).output
    assert "hunter2" in run("render", "-", "--show-secrets", stdin=secret).stdout


@pytest.mark.parametrize(
    "arguments",
    [["check", TWO], ["render", TWO], ["describe", "sdep/churn", TWO], ["--help"]],
    ids=str,
)
def test_offline_commands_import_neither_flask_nor_the_kubernetes_client(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "servegate", *arguments]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "servegate.engine.evaluate" in imported
    assert not imported & {"flask", "kubernetes", "gunicorn", "jinja2", "rich"}


def test_the_pre_commit_hook_checks_the_repository(repository):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    os.remove("broken.yaml")
    program, *arguments = [*shlex.split(hook["entry"]), *hook["args"]]
    result = run(*arguments)
    assert (program, hook["pass_filenames"], result.exit_code) == ("servegate", False, 1)
    assert "my models/two.yaml" in result.stdout
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert hook["additional_dependencies"] == project["optional-dependencies"]["cel"]


def test_a_denial_beside_something_unchecked_exits_with_1(tmp_path):
    built = tmp_path / "remote"
    built.mkdir()
    (built / "kustomization.yaml").write_text("resources: [https://example.com/a.git, model.yaml]")
    (built / "model.yaml").write_text((ROOT / "examples/seldon/two-shadows.yaml").read_text())
    assert run("check", tmp_path, "--backend", "istio@1.22").exit_code == 3
    result = run("check", tmp_path, "--backend", "ambassador")
    assert (result.exit_code, "INCOMPLETE" in result.stdout) == (1, True)


def test_an_objects_most_severe_findings_come_first():
    printed = run("check", ROOT / "examples/flagger/mirror-on-nginx.yaml").stdout
    actions = [line.split()[0] for line in printed.splitlines() if " flagger-" in line]
    assert actions == ["deny", "warn", "warn", "audit"]
