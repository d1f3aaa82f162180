"""Helm refuses the `policy` that would keep a Pod from starting, and no other."""

import pytest

from lab import LabError, chart
from servegate.policy.reading import read_policy
from servegate.rules.registry import built_in_rules
from tests.support.engine import ROOT, objects_in
from tests.support.policies import OWNER_LABEL, policy

EXCEPTION = {"rule": "shadow-limit", "reason": "a test"}
EVERYTHING = {
    "priority": 3,
    "mode": None,
    "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
    "backends": [{"name": "Emissary", "version": "v2"}, {"name": "istio", "version": "1.22"}],
    "controllers": [
        {"name": "kserve", "version": "v0.16.0"},
        {"name": "seldon", "version": "1.99"},
    ],
    "rules": {
        "owner-label": {"action": False},
        "shadow-demotion": {"action": True},
        "shadow-first": None,
        "shadow-limit": {"action": "warn", "params": {"max": 3}},
    },
    "exceptions": [
        EXCEPTION | {"kind": "SeldonDeployment", "expires": "2027-03-01"},
        EXCEPTION | {"rule": "owner-label", "expires": "2027-03-01T10:00:00+02:00"},
    ],
    "custom": [OWNER_LABEL],
}


def test_what_servegate_accepts_passes():
    assert read_policy(policy(**EVERYTHING), built_in_rules()).flaws == []
    shipped = [each for each in objects_in(ROOT / "policies") if each["kind"] == "ServingPolicy"]
    for spec in (EVERYTHING, *(each["spec"] for each in shipped)):
        assert "helm-values" in chart.template({"policy": spec})


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"rules": {"shadow-limt": {}}}, "shadow-limt"),
        ({"rules": {"policy-invalid": {}}}, "policy-invalid"),
        ({"rules": {"shadow-limit": "warn"}}, "shadow-limit"),
        ({"rules": {"shadow-limit": {"acton": "warn"}}}, "acton"),
        ({"rules": {"shadow-limit": {"action": "denny"}}}, "denny"),
        ({"rules": {"shadow-demotion": {"action": "warn"}}}, "use one of off, on"),
        ({"rules": {"shadow-limit": {"params": {"mx": 1}}}}, "use one of max"),
        ({"rules": {"shadow-limit": {"params": {"max": "2"}}}}, "whole number"),
        ({"rules": {"shadow-limit": {"params": {"max": -1}}}}, "at least"),
        ({"exceptions": [EXCEPTION | {"rule": "shadow-limt"}]}, "shadow-limt"),
        ({"exceptions": [EXCEPTION | {"kind": "Seldon"}]}, "SeldonDeployment"),
        ({"exceptions": [EXCEPTION | {"expires": "March"}]}, "expires"),
        ({"exceptions": [EXCEPTION | {"reason": " "}]}, "reason"),
        ({"custom": [OWNER_LABEL | {"id": "shadow-limit"}]}, "another rule"),
        ({"custom": [OWNER_LABEL | {"action": "block"}]}, "block"),
        ({"backends": [{"name": "itsio"}]}, "itsio"),
        ({"backends": [{"name": "istio", "version": "latest"}]}, "release number"),
        ({"controllers": [{"name": "kserv", "version": "0.16"}]}, "kserv"),
        ({"controllers": [{"name": "kserve", "version": "0.1"}]}, "no release"),
        ({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "values"),
    ],
)
def test_what_servegate_refuses_stops_at_helm(spec, named):
    assert read_policy(policy(**spec), built_in_rules()).flaws
    with pytest.raises(LabError, match=named):
        chart.template({"policy": spec})
