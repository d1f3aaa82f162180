"""Baselines, and the formats for a pull request."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from lab.tools import installed
from tests.support.command import found_in, report_of, run
from tests.support.engine import ROOT, upstream


def deployment(name="iris", shadows=2, weight=100):
    predictors = [{"name": "main", "traffic": weight}]
    predictors += [{"name": f"dark{n}", "shadow": True} for n in range(shadows)]
    for each in predictors:
        each["graph"] = {
            "name": "model",
            "implementation": "SKLEARN_SERVER",
            "modelUri": "gs://m/a",
        }
    kind = {"apiVersion": "machinelearning.seldon.io/v1", "kind": "SeldonDeployment"}
    return yaml.safe_dump({**kind, "metadata": {"name": name}, "spec": {"predictors": predictors}})


CANARY = """\
# kept
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: cart}
spec:
  analysis:
    interval: 30sec  # also kept
"""


@pytest.fixture
def known(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text(deployment())
    assert run("check", ".").exit_code == 1
    assert run("check", ".", "--write-baseline", "known.json").exit_code == 0
    return lambda *paths: run("check", *(paths or "."), "--baseline", "known.json", "-o", "json")


def test_an_old_finding_passes_wherever_it_moves(known):
    Path("a.yaml").unlink()
    Path("b.yaml").write_text("# moved\n\n" + deployment())
    result = known()
    summary = report_of(result)["summary"]
    assert (result.exit_code, summary["baselined"], summary["stale"]) == (0, 1, [])


def test_a_worse_or_a_new_finding_fails(known):
    Path("a.yaml").write_text(deployment(shadows=3))
    assert known().exit_code == 1
    assert report_of(known())["summary"]["stale"] == []
    Path("a.yaml").write_text(deployment() + "---\n" + deployment("other"))
    assert found_in(known()) == [("default", "other", "shadow-limit", "deny")]


def test_of_two_objects_with_one_name_the_new_one_is_reported(known):
    Path("0").mkdir()
    Path("0/a.yaml").write_text(deployment())
    assert [each["file"] for each in report_of(known())["findings"]] == ["0/a.yaml"]


def test_a_stale_entry_is_named_only_by_a_run_that_covers_its_file(known):
    Path("a.yaml").write_text(deployment(shadows=1))
    Path("b.yaml").write_text(deployment("other", shadows=1))
    result = run("check", ".", "--baseline", "known.json")
    assert result.exit_code == 0
    assert "Stale in the baseline: shadow-limit on SeldonDeployment default/iris" in result.stdout
    assert report_of(known("b.yaml"))["summary"]["stale"] == []


def test_the_repository_can_name_its_baseline(known):
    Path(".servegate.yaml").write_text("baseline: known.json")
    assert run("check", ".").exit_code == 0


@pytest.mark.parametrize(
    "content",
    ["", "{", deployment(), '{"apiVersion": "servegate.io/v1alpha1", "kind": "Baseline"}'],
)
def test_a_bad_baseline_is_bad_input(known, content):
    Path("known.json").write_text(content)
    result = known("a.yaml")
    assert result.exit_code == 2
    assert "--baseline" in result.stderr


def test_unreadable_input_leaves_the_baseline(known):
    before = Path("known.json").read_bytes()
    Path("a.yaml").write_text(deployment() + "\tbroken")
    assert run("check", "a.yaml", "--write-baseline", "known.json").exit_code == 2
    assert Path("known.json").read_bytes() == before


HOSTILE = "x\n::error::<img src=x> [a](http://b) @team `100%`"


def test_annotations_keep_users_text_inside_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a,b.yaml").write_text(deployment(HOSTILE))
    *commands, summary = run("check", ".", "-o", "github").stdout.splitlines()
    assert all(each.split("line=")[0].endswith(" file=a%2Cb.yaml,") for each in commands)
    assert any("title=servegate shadow-limit::" in each and "100%25" in each for each in commands)
    assert summary.startswith("Checked 1 of 1")


def test_markdown_keeps_users_text_as_text_and_fits_a_comment():
    printed = run("check", "-", "-o", "markdown", stdin=deployment(HOSTILE)).stdout
    assert "**deny**" in printed
    assert [each for each in (":<img", "[a]", "@team", "http://", "\n::") if each in printed] == []
    many = "---\n".join(deployment(f"model-{n}") for n in range(200))
    printed = run("check", "-", "-o", "markdown", stdin=many).stdout
    assert len(printed) < 65_536
    assert "more items" in printed


def test_sarif_from_standard_input_has_files_and_fixes():
    text = deployment() + "---\n" + CANARY
    log = json.loads(run("check", "-", "-o", "sarif", stdin=text).stdout)
    results = log["runs"][0]["results"]
    places = (each["locations"][0]["physicalLocation"] for each in results)
    assert {each["artifactLocation"]["uri"] for each in places} == {"stdin"}
    [fix] = next(each for each in results if each["ruleId"] == "flagger-interval")["fixes"]
    [replacement] = fix["artifactChanges"][0]["replacements"]
    lines, region = text.splitlines(keepends=True), replacement["deletedRegion"]
    lines[region["startLine"] - 1 : region["endLine"] - 1] = [
        replacement["insertedContent"]["text"]
    ]
    assert "".join(lines) == text.replace("30sec", "30s")
    jsonschema.validate(log, json.loads(upstream("sarif-schema-2.1.0.json").read_text()))


def test_the_workflows_and_the_action_pass_actionlint():
    """It reads the action through the workflow that uses it."""
    actionlint = installed("actionlint", ["actionlint"]) / "actionlint"
    result = subprocess.run(
        [actionlint, *ROOT.glob(".github/workflows/*")], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_actions_last_step_annotates_and_sums_up(tmp_path):
    """Its script, run as a runner would, with this environment in place of the installed one."""
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "servegate").symlink_to(sys.prefix)
    (tmp_path / "a $(b).yaml").write_text(deployment())
    inputs = {"PATHS": "a $(b).yaml\n", "ARGS": "--backend=ambassador", "PULL_CRDS": "true"}
    inputs |= {"SERVEGATE_CRD_MIRROR": tmp_path.as_uri(), "XDG_CACHE_HOME": str(tmp_path)}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    result = subprocess.run(
        ["/bin/bash", "-e", "-c", step["run"]],
        cwd=tmp_path,
        env=inputs | runner,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert result.stdout.startswith("::error file=a $(b).yaml,")
    assert "going on without the CRDs of seldon@" in result.stderr
    assert "Ambassador" in (tmp_path / "summary").read_text()
