"""Known bugs in the formats of `check`, and in the list of rules."""

import json

import pytest

from servegate.rules.registry import known_bugs
from tests.support.command import report_of, run
from tests.support.known_bugs import objects_of

BUG = known_bugs()["bug-flagger-revert-does-not-wait"]


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Twelve Canaries with one bug, on Flagger 1.35."""
    monkeypatch.chdir(tmp_path)
    canary = objects_of(BUG, "triggers")[0]
    for number in range(12):
        name = canary["metadata"]["name"] = canary["spec"]["targetRef"]["name"] = f"c{number:02}"
        (tmp_path / f"{name}.json").write_text(json.dumps(canary))
    return lambda output: run("check", ".", "--controller", "flagger@1.35.0", "-o", output)


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_people_get_a_bug_once_with_its_objects_and_a_release(check, output):
    said = " ".join(check(output).stdout.replace("<wbr>", "").split())
    assert said.count(BUG.id) == said.count("Known bugs of Flagger") == 1
    assert "is the lowest release that fixes the most" in said
    after = said.partition(BUG.id)[2]
    assert "c00 (c00.json:1), Canary" in after
    assert "c09 (c09.json:1) and 2 more" in after
    assert BUG.bug.upstream.removeprefix("https://") in after


def test_programs_get_every_match_and_the_same_advice(check):
    report, [sarif] = report_of(check("json")), report_of(check("sarif"))["runs"]
    [flagger] = report["summary"]["knownBugs"]
    assert sarif["properties"]["knownBugs"] == [flagger]
    assert f"{flagger['upgradeTo']} is the lowest release" in check("text").stdout
    [bug] = [bug for bug in flagger["bugs"] if bug["rule"] == BUG.id]
    assert (bug["upstream"], bug["fixedByUpgrade"]) == (BUG.bug.upstream, True)
    fixes = [finding["fixedIn"] for finding in report["findings"] if finding["rule"] == BUG.id]
    results = [result for result in sarif["results"] if result["ruleId"] == BUG.id]
    assert [result["properties"]["fixedIn"] for result in results] == fixes
    assert len(fixes) == 12
    assert sarif["tool"]["driver"]["rules"][results[0]["ruleIndex"]]["helpUri"] == BUG.bug.upstream


def test_the_list_of_rules_has_known_bugs_only_on_request():
    listed = run("rules", "--system", "flagger").stdout
    assert BUG.id not in listed
    assert listed.endswith("known bugs, which `--category known-bug` lists.\n")
    assert BUG.id in run("rules", "--category", "known-bug").stdout
    assert BUG.id in run("rules", "-o", "json").stdout
