"""Which release's rules run where."""

import pytest

from servegate.policy.merging import PolicySet
from servegate.rules.registry import built_in_rules
from tests.support.command import found_in, report_of, run
from tests.support.policies import policy, saved

LATER = [key for key, rule in built_in_rules().items() if rule.is_later_than("0.1")]
PROD = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "prod"}}}
TEMPLATE = {
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "AnalysisTemplate",
    "metadata": {"name": "errors"},
    "spec": {"metrics": [{"name": "rate", "interval": "5min", "provider": {}}]},
}


@pytest.mark.parametrize(
    ("policies", "newest"),
    [
        ([], "0.2"),
        ([policy(rulesAsOf="0.1")], "0.1"),
        ([policy(rulesAsOf="0.1", **PROD)], "0.2"),
        ([policy(rulesAsOf="0.1"), policy("a", rulesAsOf="0.2", priority=1, **PROD)], "0.2"),
        ([policy(rulesAsOf="0.1"), policy("a", rulesAsOf="0.2", priority=-1, **PROD)], "0.1"),
    ],
)
def test_access_follows_the_newest_release_in_any_namespace(policies, newest):
    assert PolicySet(policies, built_in_rules()).newest_release() == newest


def test_later_rules_do_not_run_where_the_pin_holds(tmp_path):
    pin = ("--policy", saved(tmp_path / "pin.yaml", policy(rulesAsOf="0.1", **PROD)))
    files = saved(tmp_path / "template.yaml", TEMPLATE)
    assert found_in(run("check", files, *pin, "-ndev", "-ojson"))
    assert not found_in(run("check", files, *pin, "-nprod", "-ojson"))
    listed = report_of(run("rules", *pin, "-nprod", "-ojson"))
    assert [each["id"] for each in listed if each["action"] == "off"] == LATER
    assert "does not run" in run("explain", LATER[0], *pin, "-nprod").stdout


@pytest.mark.parametrize(("written", "cause"), [(0.1, "in quotes"), ("9.9", "one of 0.1, 0.2")])
def test_a_bad_pin_is_named(tmp_path, written, cause):
    result = run("policy", "validate", saved(tmp_path / "pin.yaml", policy(rulesAsOf=written)))
    assert result.exit_code == 1
    assert cause in result.stdout
