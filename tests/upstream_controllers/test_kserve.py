"""KServe v0.20.0's own manager, in Standard mode with Gateway API and its webhooks on.

The tests play the ReplicaSet controller, the kubelet and the gateway.
"""

import contextlib
import json
import time

import pytest

from lab import crds
from lab.cluster import load, namespace, reference
from lab.processes import eventually
from lab.webhook import Servegate, local_service, point_at
from servegate.kube.client import ApiError
from servegate.objects.raw import clone, mappings
from tests.support import kserve
from tests.support.engine import upstream
from tests.support.interop import api_calls, binary
from tests.support.kserve_programs import WEBHOOK_SERVICE, start_program

MANAGER, pytestmark = binary("SERVEGATE_KSERVE_MANAGER")
SKIPPED = {"control-plane": "anything"}


def runtime():
    server = {
        "name": "kserve-container",
        "image": "kserve/sklearnserver:v0.20.0",
        "args": ["--model_name={{.Name}}", "--model_dir=/mnt/models"],
        "securityContext": kserve.RESTRICTED,
    }
    spec = {
        "supportedModelFormats": [{"name": "sklearn", "autoSelect": True}],
        "protocolVersions": ["v1"],
        "containers": [server],
    }
    return reference("serving.kserve.io/v1alpha1", "ClusterServingRuntime", "sklearn") | {
        "spec": spec
    }


def validator(mutators):
    """KServe's validating webhook, which is registered like its defaulter."""
    webhook = clone(mutators["webhooks"][0])
    webhook["name"] = "inferenceservice.kserve-webhook-server.validator"
    target = webhook["clientConfig"]["service"]
    target["path"] = target["path"].replace("/mutate-", "/validate-")
    return mutators | {"kind": "ValidatingWebhookConfiguration", "webhooks": [webhook]}


@pytest.fixture(scope="module")
def cluster(real_cluster, controllers, kubelet):
    cluster = real_cluster
    # The manager does not start without these two, which no test uses.
    for kind in ("TrainedModel", "InferenceGraph"):
        crds.install_missing(cluster, crds.stand_in("serving.kserve.io", kind, ["v1alpha1"]))
    *objects, mutators = load(upstream("kserve-install-v0.20.0.yaml"))
    data = next(each["data"] for each in objects if each["kind"] == "ConfigMap")
    for section, settings in kserve.GATEWAY_SETTINGS.items():
        data[section] = json.dumps(json.loads(data[section]) | settings)
    cluster.apply(*objects, runtime(), local_service("kserve", WEBHOOK_SERVICE))
    kserve.install_gateway(cluster, *kserve.ALL_MIRRORS)

    port = start_program(controllers, "kserve", MANAGER)
    point_at(mutators, port, cluster.ca.certificate)
    cluster.apply(mutators, validator(mutators))

    def defaulted():
        probe = cluster.create(kserve.inference_service(namespace="default"), dry_run=True)
        return "annotations" in probe["metadata"]

    eventually(defaulted, "KServe's webhook")
    return cluster


@pytest.fixture(scope="module")
def servegate(cluster):
    with Servegate(cluster) as started:
        yield started


def deployment_of(cluster, service):
    name, place = service["metadata"]["name"], service["metadata"]["namespace"]
    wanted = reference("apps/v1", "Deployment", f"{name}-predictor", place)
    return eventually(lambda: cluster.get(wanted), "KServe's Deployment")


def pod_of(cluster, service):
    """What a ReplicaSet would send."""
    template = deployment_of(cluster, service)["spec"]["template"]
    place = {"name": "replica", "namespace": service["metadata"]["namespace"]}
    return template | {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | place}


def deploy(cluster, place, labels, model, *objects):
    cluster.apply(namespace(place, labels))
    for each in clone(list(objects)):
        each["metadata"]["namespace"] = place
        cluster.apply(each)
    return pod_of(cluster, cluster.apply(kserve.inference_service(namespace=place, **model)))


def accept_routes(cluster, place):
    """Play the gateway: a route is resolved if every Service that it names exists."""
    services = {each["metadata"]["name"] for each in cluster.list(kserve.service("", place))}
    for route in cluster.list(reference("gateway.networking.k8s.io/v1", "HTTPRoute", "", place)):
        resolved = {name for name, _, _ in kserve.mirrors_of(route)} <= services
        condition = {"type": "ResolvedRefs", "status": str(resolved), "reason": "Played"}
        condition |= {"message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        parent = {"parentRef": route["spec"]["parentRefs"][0], "conditions": [condition]}
        parent["controllerName"] = "example.com/edge"
        cluster.patch(route, {"status": {"parents": [parent]}}, "status")


def is_ready(cluster, service):
    accept_routes(cluster, service["metadata"]["namespace"])
    conditions = mappings(cluster.get(service), "status", "conditions")
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


# These come before `servegate` is first asked for, and show what KServe does alone.


def test_without_servegate_kserve_accepts_what_our_rules_deny(cluster):
    cluster.apply(namespace("faults", SKIPPED))
    logged = kserve.inference_service("logged", "faults")
    logged["spec"]["predictor"] |= {"logger": {"mode": "all"}, "canaryTrafficPercent": 150}
    stored = cluster.create(pod_of(cluster, cluster.apply(logged)), dry_run=True)
    service = eventually(lambda: cluster.get(kserve.service("logged-predictor", "faults")))
    assert service["spec"]["ports"][0]["targetPort"] == 9081
    assert [each["name"] for each in stored["spec"]["containers"]] == ["kserve-container"]

    longest = 63 - len("-predictor-faults")
    too_long = cluster.apply(kserve.inference_service("m" * (longest + 1), "faults"))
    deployment_of(cluster, cluster.apply(kserve.inference_service("m" * longest, "faults")))
    log = next((cluster.folder / "kserve").glob("*.log"))
    eventually(lambda: "invalid domain name" in log.read_text(), "KServe to fail on the name")
    name = f"{too_long['metadata']['name']}-predictor"
    assert cluster.get(reference("apps/v1", "Deployment", name, "faults")) is None
    cluster.delete(too_long, logged)


MODEL = {"modelFormat": {"name": "sklearn"}, "storageUri": "gs://models/iris"}
OWN = {"name": "kserve-container", "image": "own:1"}
# By name: the rule that denies it, the predictor, and what KServe's log says of it.
DENIED = {
    "above-limit": (
        "kserve-pod-invalid",
        {"model": MODEL | {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}}},
        "must be less than or equal to cpu limit",
    ),
    "above-default": (
        "kserve-pod-invalid",
        {"containers": [OWN | {"resources": {"requests": {"memory": "8Gi"}}}]},
        "must be less than or equal to memory limit",
    ),
    "no-volume": (
        "kserve-pod-invalid",
        {"containers": [OWN | {"volumeMounts": [{"name": "cache", "mountPath": "/c"}]}]},
        "Not found",
    ),
    "bad-label": ("kserve-pod-invalid", {"model": MODEL, "labels": {"a": "b c"}}, "a valid label"),
    "jinja": (
        "kserve-placeholder-invalid",
        {"model": MODEL | {"args": ["{{ message }}"]}},
        "not defined",
    ),
    "helm": (
        "kserve-placeholder-invalid",
        {"model": MODEL | {"args": ["{{ .Values.a }}"]}},
        "can't evaluate field Values",
    ),
    "quotes": (
        "kserve-placeholder-invalid",
        {"model": MODEL | {"args": ['{{ index .Labels "a" }}']}},
        "in operand",
    ),
    "no-server": (
        "kserve-server-container",
        {"containers": [OWN | {"name": "a"}, OWN | {"name": "b"}]},
        "nil pointer",
    ),
    "server-second": (
        "kserve-server-container",
        {"containers": [OWN | {"name": "a"}, OWN]},
        "Duplicate value",
    ),
    "class": (
        "kserve-autoscaler-invalid",
        {"model": MODEL, "annotations": {"serving.kserve.io/autoscalerClass": "HPA"}},
        "unknown autoscaler class",
    ),
    "pod-metric": (
        "kserve-autoscaler-invalid",
        {"model": MODEL, "autoScaling": {"metrics": [{"type": "PodMetric"}]}},
        "nil pointer",
    ),
    "target": ("kserve-autoscaler-invalid", {"model": MODEL, "scaleTarget": 0}, "greater than 0"),
    "m" * 49: ("kserve-label-too-long", {"model": MODEL}, "no more than 63"),
}
# So short that the host fits where the label does not.
SHORT = "a"


def with_predictor(name, predictor):
    return kserve.inference_service(name, SHORT) | {"spec": {"predictor": predictor}}


def test_without_servegate_kserve_fails_on_the_workloads_that_we_deny(cluster):
    cluster.apply(namespace(SHORT))
    stored = [cluster.create(with_predictor(name, row[1])) for name, row in DENIED.items()]
    log = next((cluster.folder / "kserve").glob("*.log"))

    def unconfirmed():
        errors = [line for line in log.read_text().splitlines() if "Reconciler error" in line]
        return [
            name
            for name, (_, _, words) in DENIED.items()
            if not any(f'"name":"{name}"' in line and words in line for line in errors)
        ]

    with contextlib.suppress(TimeoutError, AssertionError):
        eventually(lambda: not unconfirmed())
    assert unconfirmed() == []
    cluster.delete(*stored)
    eventually(lambda: not any(map(cluster.get, stored)))


def test_without_servegate_a_new_model_replaces_the_old_despite_a_canary_percent(cluster):
    cluster.apply(namespace(SHORT))
    service = cluster.apply(with_predictor("canary", {"model": MODEL, "canaryTrafficPercent": 10}))
    deployment_of(cluster, service)
    cluster.patch(service, {"spec": {"predictor": {"model": {"storageUri": "gs://models/next"}}}})
    eventually(
        lambda: "gs://models/next" in pod_of(cluster, service)["metadata"]["annotations"].values()
    )
    stored = cluster.list(reference("apps/v1", "Deployment", "", SHORT))
    names = [each["metadata"]["name"] for each in stored]
    assert [name for name in names if name.startswith("canary")] == ["canary-predictor"]


S3 = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": "token"}
S3_SETTINGS = {"serving.kserve.io/s3-endpoint": "minio:9000", "serving.kserve.io/s3-usehttps": "0"}
ROLE = {"eks.amazonaws.com/role-arn": "arn", "serving.kserve.io/s3-region": "eu-west-1"}
MODELS = {
    "public": ({},),
    "claim": ({"storageUri": "pvc://models/iris"},),
    "modelcar": ({"storageUri": "oci://example.org/iris:1"},),
    "s3": (
        {"storageUri": "s3://models/iris"},
        kserve.account("s3", "hub", annotations=ROLE),
        kserve.secret("s3", S3, annotations=S3_SETTINGS),
        kserve.secret("hub", {"HF_TOKEN": "token"}),
    ),
    "headers": (
        {"storageUri": "https://example.org/iris.joblib"},
        kserve.account("web"),
        kserve.secret("web", {"https-host": "example.org", "headers": '{"A": "b"}'}),
    ),
    "storage-spec": (
        {"storage": {"path": "a", "parameters": {"bucket": "b", "x": "<&>"}}},
        kserve.secret("storage-config", {"default": '{"type": "s3", "cabundle_configmap": "ca"}'}),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_our_pod_equals_kserves_own_but_for_the_departures(cluster, servegate, name):
    model, *objects = MODELS[name]
    submitted = deploy(cluster, f"{name}-theirs", {}, model, *objects)
    theirs = kserve.with_departures(cluster.create(submitted, dry_run=True), submitted, objects)
    ours = cluster.create(deploy(cluster, f"{name}-ours", SKIPPED, model, *objects), dry_run=True)
    assert ours["spec"]["volumes"]
    assert kserve.without_scripts(ours)["spec"] == kserve.without_scripts(theirs)["spec"]


def test_a_canary_percentage_is_denied_in_the_mode_that_kserve_defaults_to(cluster, servegate):
    canary = kserve.inference_service(namespace="default")
    canary["spec"]["predictor"]["canaryTrafficPercent"] = 10
    with pytest.raises(ApiError, match="would take all traffic"):
        cluster.create(canary)


@pytest.mark.parametrize("name", DENIED, ids=lambda name: name[:20])
def test_we_deny_what_kserve_failed_on(cluster, servegate, name):
    rule, predictor, _ = DENIED[name]
    cluster.apply(namespace(SHORT))
    with pytest.raises(ApiError, match=rule):
        cluster.create(with_predictor(name, predictor), dry_run=True)


def test_we_deny_the_edit_that_replaced_the_model(cluster, servegate):
    service = with_predictor("canary", {})
    with pytest.raises(ApiError, match="kserve-canary-ignored"):
        cluster.patch(service, {"spec": {"predictor": {"model": {"storageUri": "gs://models/3"}}}})
    cluster.patch(service, {"spec": {"predictor": {"minReplicas": 2}}})


def test_shadows_come_and_go_without_a_loop(cluster, servegate):
    cluster.apply(namespace("models"))
    primary = cluster.apply(kserve.inference_service())
    route = kserve.route(primary)

    def converges_to(*mirrors):
        def reached():
            stored = cluster.get(route)
            return stored and sorted(kserve.mirrors_of(stored)) == list(mirrors)

        eventually(reached, f"the mirrors {mirrors}")
        eventually(lambda: is_ready(cluster, primary), "the primary to be ready")

    converges_to()
    generation = deployment_of(cluster, primary)["metadata"]["generation"]
    first, second = kserve.shadow("first"), kserve.shadow("second", percent=10)
    cluster.apply(first, second)
    both = ("first-predictor", 80, None), ("second-predictor", 80, 10)
    converges_to(*both)
    assert deployment_of(cluster, primary)["metadata"]["generation"] == generation
    args = pod_of(cluster, first)["spec"]["containers"][0]["args"]
    assert [each for each in args if "model_name" in each][-1] == "--model_name=iris"

    # KServe now writes its bare route again.
    cluster.patch(primary, {"spec": {"predictor": {"timeout": 30}}})
    eventually(lambda: cluster.get(route)["spec"]["rules"][0]["timeouts"]["request"] == "30s")
    converges_to(*both)
    eventually(lambda: is_ready(cluster, first) and is_ready(cluster, second))
    writes = api_calls(cluster, "httproutes")
    cluster.patch(primary, {"status": {"observedGeneration": 0}}, "status")
    time.sleep(3)
    assert api_calls(cluster, "httproutes") == writes

    cluster.delete(first)
    converges_to(both[1])
    cluster.patch(second, {"metadata": {"annotations": {"serving.kserve.io/stop": "true"}}})
    converges_to()


def test_a_mirror_to_a_missing_service_would_make_the_primary_not_ready(cluster, servegate):
    """Why our mirrors follow the shadow's Service."""
    cluster.apply(namespace("dangling"))
    primary = cluster.apply(kserve.inference_service(namespace="dangling"))
    eventually(lambda: is_ready(cluster, primary))
    route = cluster.get(kserve.route(primary))
    mirror = {"backendRef": {"name": "gone-predictor", "port": 80}}
    route["spec"]["rules"][0]["filters"].append({"type": "RequestMirror", "requestMirror": mirror})
    cluster.update(route)
    eventually(lambda: not is_ready(cluster, primary), "the primary to turn not ready")
