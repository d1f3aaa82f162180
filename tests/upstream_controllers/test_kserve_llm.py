"""KServe v0.20.0's LLM controller with its own presets, and its manager on graphs.

Each object is given to the real program, and to servegate's rules with the same cluster around it.
"""

import json
import os
from pathlib import Path

import pytest
import yaml

from lab import crds
from lab.cluster import load, namespace, reference
from lab.processes import eventually
from lab.webhook import local_service, point_at
from servegate.kube.client import ApiError
from servegate.objects.raw import mappings
from tests.support.engine import evaluate, upstream
from tests.support.interop import binary
from tests.support.kserve_programs import WEBHOOK_SERVICE, start_program

CONTROLLER, needs_controller = binary("SERVEGATE_KSERVE_LLM_CONTROLLER")
MANAGER, needs_manager = binary("SERVEGATE_KSERVE_MANAGER")
_, needs_source = binary("SERVEGATE_KSERVE_SOURCE")
pytestmark = [needs_controller, needs_manager, needs_source]
MAIN = "template: {containers: [{name: main, %s}]}"
LORA = "model: {uri: 'hf://a/b', lora: {adapters: [%s]}}"
WORKERS = "worker: {containers: [{name: main}]}"
# The spec, the rule without its prefix, and words of the controller's complaint.
SERVICES = {
    "plain": ("", "", ""),
    "split": ("prefill: {}, router: {route: {}, gateway: {}, scheduler: {}}", "", ""),
    "wide": (WORKERS + ", parallelism: {data: 4, dataLocal: 2}", "", ""),
    "escaped": (MAIN % "env: [{name: A, value: '{{`{{`}} x }} {{ .Name }}'}]", "", ""),
    "unnamed": ("baseRefs: [{name: nope}]", "preset-missing", "not found"),
    "piped": (WORKERS + ", parallelism: {pipeline: 2}", "preset-missing", "pipeline-parallel"),
    "jinja": (MAIN % "args: ['{{ bos_token }}']", "template-invalid", "not defined"),
    "helm": (MAIN % "args: ['{{ .Values.x }}']", "template-invalid", "evaluate field"),
    "quoted": (MAIN % """args: ['{{ or .Name "x" }}']""", "template-invalid", "parse"),
    "open": (MAIN % "args: ['{{ .Name']", "template-invalid", "parse"),
    "bare": ("model: {uri: a/b}", "model-unusable", "invalid model URI"),
    "gcs": ("model: {uri: 'gs://a/b'}", "model-unusable", "unsupported schema"),
    "lora-oci": (LORA % "{name: x, uri: 'oci://a/b'}", "adapter-unusable", "not supported"),
    "lora-name": (LORA % "{name: My_x, uri: 'pvc://a/b'}", "adapter-unusable", "volumes"),
    "lora-twice": (LORA % ("{name: x, uri: 'hf://a/b'}," * 2), "refused", "duplicate name"),
    "alone": (WORKERS, "refused", "parallelism must be configured"),
    "half": ("parallelism: {data: 2}", "refused", "dataLocal must be set"),
    "both": ("parallelism: {data: 2, dataLocal: 2, pipeline: 2}", "refused", "cannot set both"),
    "weight": ("router: {route: {weight: 5}}", "refused", "requires group"),
    "config": ("router: {scheduler: {config: {}}}", "refused", "either inline or ref"),
    "own": ("router: {gateway: {}, route: {http: {refs: [{name: a}]}}}", "refused", "managed"),
    "borrowed": ("baseRefs: [{name: wide}]", "parallelism-ignored", "nil pointer"),
    "probe": (MAIN % "livenessProbe: {tcpSocket: {port: 80}}", "pod-invalid", "handler"),
    "server": ("template: {containers: [{name: server}]}", "pod-invalid", "image: Required"),
    "v2.5": ("", "name-invalid", "metadata.name: Invalid value"),
    "keyless": (
        "router: {scheduler: {config: {ref: {name: picker, key: a}}}}",
        "scheduler-config",
        "have key",
    ),
    "listener": (
        "router: {route: {}, gateway: {refs: [{name: kserve-ingress-gateway,"
        " namespace: kserve, sectionName: x}]}}",
        "route-unusable",
        "listener",
    ),
}
GRAPHS = {
    "fine": "{root: {routerType: Sequence, steps: [{serviceName: a}]}}",
    "2nd": "{root: {routerType: Sequence, steps: [{serviceName: a}]}}",
    "rootless": "{main: {routerType: Sequence, steps: [{serviceName: a}]}}",
    "aimless": "{root: {routerType: Sequence, steps: [{name: a}]}}",
    "torn": "{root: {routerType: Sequence, steps: [{nodeName: a, serviceName: a}]}}",
    "twice": "{root: {routerType: Ensemble, steps: [&a {name: a, serviceName: a}, *a]}}",
    "light": "{root: {routerType: Splitter, steps: [{serviceName: a, weight: 90}]}}",
    "unweighed": "{root: {routerType: Splitter, steps: [{serviceName: a}]}}",
}


def made(kind, name, spec, version="v1alpha1"):
    identity = reference(f"serving.kserve.io/{version}", kind, name, "llm")
    return identity | {"spec": yaml.safe_load(f"{{{spec}}}")}


HOSTED = made(
    "LLMInferenceService",
    "hosted",
    "model: {uri: 'hf://a/b'}, router: {route: {http: {spec: {hostnames: [a.example]}}}}",
    "v1alpha2",
)


def service(name):
    obj = made("LLMInferenceService", name, SERVICES[name][0], "v1alpha2")
    obj["spec"]["model"] = {"uri": "hf://a/b", "name": name} | obj["spec"].get("model", {})
    return obj


@pytest.fixture(scope="module")
def around():
    presets = Path(os.environ["SERVEGATE_KSERVE_SOURCE"], "config/llmisvcconfig")
    objects = load(*presets.glob("config-*.yaml"))
    for each in objects:
        each["metadata"]["namespace"] = "kserve"
    api = "gateway.networking.k8s.io/v1"
    listener = {"name": "web", "port": 80, "protocol": "HTTP"}
    listener["allowedRoutes"] = {"namespaces": {"from": "All"}}
    wide = WORKERS + ", parallelism: {data: 4, dataLocal: 2}"
    return [
        *load(upstream("kserve-install-v0.20.0.yaml"))[:-1],
        namespace("llm"),
        *objects,
        made("LLMInferenceServiceConfig", "wide", wide, "v1alpha2"),
        reference("v1", "ConfigMap", "picker", "llm") | {"data": {"epp": ""}},
        reference(api, "GatewayClass", "edge") | {"spec": {"controllerName": "example.com/edge"}},
        reference(api, "Gateway", "kserve-ingress-gateway", "kserve")
        | {"spec": {"gatewayClassName": "edge", "listeners": [listener]}},
    ]


@pytest.fixture(scope="module")
def cluster(real_cluster, controllers, around):
    cluster = real_cluster
    for group, kind in (
        ("inference.networking.k8s.io", "InferencePool"),
        ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"),
    ):
        crds.install_missing(cluster, crds.stand_in(group, kind, ["v1"]))
    cluster.apply(*around, local_service("kserve", WEBHOOK_SERVICE))
    start_program(controllers, "llm", CONTROLLER)
    port = start_program(controllers, "kserve", MANAGER)
    validators = reference("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "g")
    validators["webhooks"] = [validator("inferencegraph"), validator("trainedmodel")]
    point_at(validators, port, cluster.ca.certificate)
    cluster.apply(validators, HOSTED, *map(service, SERVICES))
    return cluster


def validator(kind):
    path = f"/validate-serving-kserve-io-v1alpha1-{kind}"
    rule = {"apiGroups": ["serving.kserve.io"], "apiVersions": ["*"], "operations": ["CREATE"]}
    return {
        "name": f"{kind}.kserve.example.com",
        "clientConfig": {"service": {"name": WEBHOOK_SERVICE, "namespace": "kserve", "path": path}},
        "rules": [rule | {"resources": [f"{kind}s"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


def loud(obj, around, *actions):
    findings = evaluate(obj, cluster=around).findings
    # These services ask for no GPU, which the controller does not mind and no Pod here shows.
    return {found.rule for found in findings if found.action in actions} - {"vllm-no-gpu"}


@pytest.mark.parametrize("name", SERVICES)
def test_the_llm_controller_fails_where_a_rule_says_so(cluster, around, name):
    _, rule, words = SERVICES[name]
    conditions = eventually(lambda: mappings(cluster.get(service(name)), "status", "conditions"))
    print(conditions)
    if rule:

        def complaints():
            events = cluster.list(reference("v1", "Event", "", "llm"))
            own = [x["message"] for x in events if x["involvedObject"]["name"] == name]
            return json.dumps([own, cluster.get(service(name))["status"]["conditions"]])

        eventually(lambda: words in complaints(), "the complaint", seconds=5)
    else:
        workload = reference("v1", "Service", f"{name}-kserve-workload-svc", "llm")
        eventually(lambda: cluster.get(workload), "its Service", seconds=10)
    found = loud(service(name), around, "deny", "warn")
    assert found >= {f"kserve-llm-{rule}"} if rule else not found


def test_a_route_spec_without_rules_loses_the_presets(cluster, around):
    route = reference("gateway.networking.k8s.io/v1", "HTTPRoute", "hosted-kserve-route", "llm")
    rules = eventually(lambda: cluster.get(route), "its route")["spec"]["rules"]
    assert [each.get("backendRefs") for each in rules] == [None]
    assert loud(HOSTED, around, "warn") == {"kserve-llm-route-unusable"}


def is_refused(cluster, obj):
    try:
        cluster.create(obj, dry_run=True)
    except ApiError as error:
        return "denied the request" in str(error)
    return False


def test_we_deny_the_graphs_and_models_that_kserve_refuses(cluster):
    objects = [made("InferenceGraph", name, f"nodes: {nodes}") for name, nodes in GRAPHS.items()]
    for name, uri in (("fine", "gs://a/b"), ("v1.2", "gs://a/b"), ("claim", "pvc://a/b")):
        model = f"model: {{storageUri: '{uri}', framework: sklearn, memory: 1Gi}}"
        objects.append(made("TrainedModel", name, f"inferenceService: a, {model}"))
    for each in objects:
        faulty = each["metadata"]["name"] != "fine"
        assert is_refused(cluster, each) is faulty
        assert bool(loud(each, [], "deny")) is faulty


def test_a_trained_model_without_its_service_is_deleted(cluster):
    model = "model: {storageUri: 'gs://a/b', framework: sklearn, memory: 1Gi}"
    orphan = cluster.create(made("TrainedModel", "orphan", f"inferenceService: a, {model}"))
    eventually(lambda: cluster.get(orphan) is None, "KServe to delete it", seconds=10)
