"""What a custom rule can use: quantities, the namespace, and every admitted kind."""

import pytest

from servegate.engine import budget
from servegate.limits.meter import CpuMeter
from servegate.policy import cel
from servegate.policy.reading import read_policy
from servegate.systems.catalog import ADMITTED
from tests.support.command import report_of, run
from tests.support.engine import evaluate
from tests.support.policies import policy, saved

TRUTHS = [
    "quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('999m').isLessThan(quantity('1'))",
    "quantity('200M') == quantity('0.2G') && quantity('1Ki') != quantity('1k')",
    "quantity('50M').compareTo(quantity('50Mi')) == -1 && quantity('-1m').sign() == -1",
    "quantity('50k').add(20).sub(quantity('100k')).sub(-50000).asInteger() == 20",
    "quantity('100m').add(quantity('200m')) == quantity('0.3')",
    "!quantity('1500m').isInteger() && !quantity('1e30').isInteger()",
    "quantity('1500m').asApproximateFloat() == 1.5 && quantity('0.1n') == quantity('1n')",
    "isQuantity('1.3Gi') && !isQuantity('1GB') && !isQuantity('') && !isQuantity('1e999999999')",
    "object.limits.map(each, quantity(each)).all(each, each == quantity('2000m'))",
]


def test_quantities_in_the_sandbox(monkeypatch):
    meter = CpuMeter()
    monkeypatch.setattr(budget, "meter", meter)
    variables = cel.bind({"limits": ["2", 2, 2.0]}, None, {})

    def holds(source):
        return meter.within(20, cel.compile_condition(source), variables)

    try:
        assert [each for each in TRUTHS if not holds(each)] == []
        with pytest.raises(cel.CelError, match="'1GB' is not a quantity"):
            holds("quantity('1GB').sign() == 1")
        with pytest.raises(cel.CelError, match="cannot convert"):
            holds("quantity('1m').asInteger() == 0")
        with pytest.raises(cel.CelError, match="does not compile"):
            holds("quantity('9') < quantity('10')")
    finally:
        for process in meter._sandboxes._idle:
            process.communicate()


def own(expression, kind):
    return policy(
        custom=[{"id": "own", "kinds": [kind], "expression": expression, "message": "no"}]
    )


def bare(resource):
    version = f"{resource.kind.group}/{resource.versions[0]}"
    metadata = {"name": "a", "namespace": "shop"} if resource.namespaced else {"name": "a"}
    return {"apiVersion": version, "kind": resource.kind.name, "metadata": metadata, "spec": {}}


def test_every_admitted_kind_can_have_one():
    for resource in ADMITTED:
        written = own("object.metadata.name != 'a'", resource.kind.name)
        rules = tuple(read_policy(written, {}).custom.values())
        findings = evaluate(bare(resource), custom_rules=rules).findings
        assert ("own", "deny") in [(each.rule, each.action) for each in findings], resource


@pytest.mark.parametrize(("env", "actions"), [("dev", []), ("prod", ["deny"]), (None, ["warn"])])
def test_the_namespace_is_seen_and_one_that_was_not_given_denies_nothing(tmp_path, env, actions):
    [canary] = (bare(each) for each in ADMITTED if each.kind.name == "Canary")
    metadata = {"name": "shop", "labels": {"env": env}}
    given = [{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}] if env else []
    rule = saved(tmp_path / "p.yaml", own("namespaceObject.metadata.labels.env == 'dev'", "Canary"))
    result = run("check", saved(tmp_path / "a.yaml", canary, *given), "--policy", rule, "-ojson")
    assert [f["action"] for f in report_of(result)["findings"] if f["rule"] == "own"] == actions
