"""Known bugs that no release fixes, on KServe v0.20.0's own manager.

Each service is its entry's fixture. The tests play the kubelet, and no server or gateway runs.
"""

import json

import pytest

from lab.cluster import namespace, reference
from lab.processes import eventually
from servegate.objects.raw import mappings
from servegate.rules.registry import known_bugs
from tests.support.known_bugs import objects_of
from tests.upstream_controllers.test_kserve import cluster, pytestmark  # noqa: F401

HPA, INGRESS = ("autoscaling/v2", "HorizontalPodAutoscaler"), ("networking.k8s.io/v1", "Ingress")
DEPLOYMENT = ("apps/v1", "Deployment")
SETTINGS = reference("v1", "ConfigMap", "inferenceservice-config", "kserve")


def configure(cluster, section, **values):  # noqa: F811
    written = json.loads(cluster.get(SETTINGS)["data"][section]) | values
    stored = cluster.get(SETTINGS)
    cluster.apply(SETTINGS | {"data": stored["data"] | {section: json.dumps(written)}})


class Trial:
    """A bug's fixture, in a namespace of its own."""

    def __init__(self, server, bug):
        self.cluster, self.place = server, bug
        objects = objects_of(known_bugs()[f"bug-kserve-{bug}"], "triggers")
        self.objects = {each["kind"]: each for each in reversed(objects)}
        for each in objects:
            each["metadata"]["namespace"] = bug
        self.service = self.objects["InferenceService"]
        self.service.pop("status", None)
        server.apply(namespace(bug), self.objects["ServingRuntime"])

    def apply(self, *kinds):
        self.cluster.apply(*(self.objects[kind] for kind in kinds), self.service)
        return self

    def find(self, kind, name="churn-predictor"):
        return self.cluster.get(reference(*kind, name, self.place))

    def made(self, kind, name="churn-predictor"):
        return eventually(lambda: self.find(kind, name), f"{kind[1]} {name}")

    def pod(self, name="churn-predictor"):
        """The Pod as KServe's mutator would let it start."""
        template = self.made(DEPLOYMENT, name)["spec"]["template"]
        pod = reference("v1", "Pod", "replica", self.place)
        pod |= {"metadata": template["metadata"] | pod["metadata"], "spec": template["spec"]}
        return self.cluster.create(pod, dry_run=True)["spec"]

    def wait_for_status(self, words):
        def says():
            return words in json.dumps(self.cluster.get(self.service).get("status"))

        eventually(says, f"a status that says {words!r}")

    def rules(self):
        return {
            rule["host"].split(".")[0].removesuffix(f"-{self.place}"): path["backend"]["service"]
            for rule in self.made(INGRESS, "churn")["spec"]["rules"]
            for path in rule["http"]["paths"]
        }


@pytest.fixture(scope="module")
def trial(cluster):  # noqa: F811
    configure(cluster, "ingress", enableGatewayApi=False)
    return lambda bug: Trial(cluster, bug)


def test_the_name_variable_gets_a_value_beside_its_source(trial):
    trial("name-variable-invalid").apply().wait_for_status("may not be specified when `value`")


def test_a_count_in_the_default_rollout_is_refused(trial):
    bug = trial("default-rollout-count-refused")
    configure(bug.cluster, "deploy", **json.loads(bug.objects["ConfigMap"]["data"]["deploy"]))
    try:
        bug.apply().wait_for_status("a valid percent string")
    finally:
        configure(bug.cluster, "deploy", deploymentRolloutStrategy=None)


def test_an_explainers_batcher_has_no_agent(trial):
    bug = trial("explainer-batcher-unserved").apply()
    assert bug.made(("v1", "Service"), "churn-explainer")["spec"]["ports"][0]["targetPort"] == 9081
    assert [each["name"] for each in bug.pod("churn-explainer")["containers"]] == [
        "kserve-container"
    ]


def test_an_explainers_port_is_overridden(trial):
    pod = trial("explainer-port-overridden").apply().pod("churn-explainer")
    assert pod["containers"][0]["args"][-2:] == ["--http_port", "8080"]


def test_the_agent_gets_no_probe_for_an_exec_probe(trial):
    agent = trial("agent-exec-probe").apply().pod()["containers"][-1]
    assert agent["name"] == "agent"
    assert "SERVING_READINESS_PROBE" not in [each["name"] for each in mappings(agent, "env")]


def test_a_canary_gets_no_download(trial):
    bug = trial("canary-without-uris").apply()
    assert "initContainers" in bug.pod()
    assert "initContainers" not in bug.pod("churn-next-predictor")


def test_mlserver_is_told_to_load_nothing(trial):
    variables = trial("uris-not-loaded").apply().pod()["containers"][0]["env"]
    assert {"name": "MLSERVER_LOAD_MODELS_AT_STARTUP", "value": "false"} in variables


def test_the_runtimes_host_ipc_is_dropped(trial):
    bug = trial("runtime-host-ipc-dropped")
    bug.service["spec"]["predictor"]["model"]["runtime"] = "classic"
    assert "hostIPC" not in bug.apply().pod()


def test_the_autoscaler_has_no_behavior(trial):
    behavior = trial("hpa-behavior-dropped").apply().made(HPA)["spec"]["behavior"]
    assert "stabilizationWindowSeconds" not in behavior["scaleDown"]


def test_an_autoscaler_of_the_deployments_name_is_deleted(trial):
    bug = trial("external-deletes-hpa").apply(HPA[1])
    eventually(lambda: not bug.find(HPA), "the autoscaler to be deleted")


def test_a_removed_transformer_stays(trial):
    bug = trial("removed-component-stays")
    bug.service["spec"]["transformer"] = {"containers": [{"name": "prepare", "image": "prepare:3"}]}
    assert bug.apply().rules()["churn"]["name"] == "churn-transformer"
    del bug.service["spec"]["transformer"]
    bug.apply()
    eventually(lambda: bug.rules()["churn"]["name"] == "churn-predictor", "the new Ingress")
    assert bug.find(DEPLOYMENT, "churn-transformer")


def test_a_changed_annotation_does_not_reach_the_ingress(trial):
    bug, key = trial("ingress-annotations-stale"), "nginx.ingress.kubernetes.io/proxy-body-size"
    bug.apply().made(INGRESS, "churn")
    bug.service["metadata"]["annotations"][key] = "99m"
    # The status is written after the Ingress, so a new runtime in it shows that both are done.
    bug.service["spec"]["predictor"]["model"]["runtime"] = "sklearn"
    bug.apply().wait_for_status('"clusterServingRuntimeName": "sklearn"')
    assert bug.find(INGRESS, "churn")["metadata"]["annotations"][key] == "50m"
