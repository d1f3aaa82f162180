"""What `describe` lists under "Depends on"."""

from lab.cluster import reference
from tests.support.command import report_of, run
from tests.support.policies import saved
from tests.systems.rollouts.builders import rollout


def test_what_rules_only_look_for_under_the_same_name_is_not_missing(tmp_path):
    release = rollout(None)
    release["spec"]["strategy"]["canary"] = {"stableService": "shop"}
    file = saved(tmp_path / "shop.yaml", release)
    listed = report_of(run("describe", "rollout/shop", file, "-ojson"))["dependencies"]
    assert [(found["kind"], found["state"]) for found in listed] == [("Service", "missing")]


def test_what_selects_its_pods_under_the_same_name_is_no_dependency(tmp_path):
    release = rollout(None)
    release["spec"]["strategy"]["canary"] = {"stableService": "shop"}
    budget = reference("policy/v1", "PodDisruptionBudget", "shop")
    budget["spec"] = {"selector": release["spec"]["selector"], "maxUnavailable": 1}
    files = saved(tmp_path / "shop.yaml", release), saved(tmp_path / "budget.yaml", budget)
    listed = report_of(run("describe", "rollout/shop", *files, "-ojson"))["dependencies"]
    assert [found["kind"] for found in listed] == ["Service"]
