"""The real Seldon operator on each fixture that a rule of 0.2 denies: it must fail, or panic."""

import copy
import json

import pytest

from lab import crds
from lab.cluster import reference
from lab.processes import eventually
from servegate.rules.registry import built_in_rules
from tests.support.cases import all_cases, findings_of
from tests.support.interop import binary
from tests.support.seldon_operator import Operator

OPERATOR, pytestmark = binary("SERVEGATE_SELDON_OPERATOR")

_SERVER = {"protocols": {"seldon": {"image": "example.org/server"}}}
_RESOURCES = dict.fromkeys(["cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit"], "1")
_CONFIG = reference("v1", "ConfigMap", "seldon-config", "seldon-system") | {
    "data": {
        "predictor_servers": json.dumps({"SKLEARN_SERVER": _SERVER}),
        "storageInitializer": json.dumps(_RESOURCES),
        "credentials": "{}",
        "explainer": '{"image": "example.org/explainer"}',
    }
}


def denied():
    for case in all_cases():
        if case.rule_id.startswith("seldon-") and built_in_rules()[case.rule_id].since != "0.1":
            store = case.store(case.alone)
            for obj in case.objects:
                for each in findings_of(case.alone, case.review(obj, store)):
                    if each.action == "deny":
                        yield pytest.param(case, obj, each.message, id=f"{case}/{each.name}")


@pytest.fixture(scope="module")
def cluster(real_cluster):
    real_cluster.create(crds.stand_in("getambassador.io", "TLSContext", ["v2"]))
    crds.install(real_cluster, "emissary-3.9.1")
    return real_cluster


@pytest.fixture(scope="module")
def operator(cluster, controllers):
    return Operator(cluster, controllers, OPERATOR)


@pytest.mark.parametrize(("case", "model", "message"), list(denied()) if OPERATOR else [])
def test_what_we_deny_fails(cluster, operator, namespace, case, model, message):
    others = {each["kind"]: each for each in case.objects}
    config = _CONFIG["data"] | others.get("ConfigMap", {}).get("data", {})
    switches = {"ISTIO_ENABLED": "true"}
    if "Deployment" in others:
        [manager] = others["Deployment"]["spec"]["template"]["spec"]["containers"]
        switches = {each["name"]: each["value"] for each in manager["env"]}
    cluster.apply(_CONFIG | {"data": config})
    # Another ConfigMap restarts it too, so that its cache cannot lag.
    operator.run(**switches, CONFIG=json.dumps(config))
    model = copy.deepcopy(model)
    model["metadata"]["namespace"] = namespace
    # Its webhook reads the list of servers too, and would panic first.
    for server in (each["graph"] for each in model["spec"]["predictors"]):
        if "`predictor_servers`" in message:
            containers = [{"name": server["name"], "image": "example.org/server:1"}]
            model["spec"]["predictors"][0]["componentSpecs"] = [
                {"spec": {"containers": containers}}
            ]
    cluster.create(model)
    try:
        if "panics" in message:
            eventually(operator.has_panicked, "a panic", 20)
        else:
            eventually(
                lambda: cluster.get(model).get("status", {}).get("state") == "Failed", "it", 20
            )
            print(message, "<-", cluster.get(model)["status"]["description"])
    finally:
        cluster.delete(model)
