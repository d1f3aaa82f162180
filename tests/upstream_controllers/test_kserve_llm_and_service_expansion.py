"""What we predict, against what KServe v0.20.0's two controllers and its Pod mutator write.

With SERVEGATE_RECORD=1 this writes tests/corpora/expansions/kserve. The tests play the kubelet, the
autoscaler, the gateway, Knative and the LeaderWorkerSet controller; those CRDs are stand-ins. A
recorded Pod template is that of the Pod which the real mutator made of it.
"""

import contextlib
import json
import os
from pathlib import Path

import pytest
import yaml

from lab import crds
from lab.cluster import load, namespace, reference
from lab.mutants.mutations import FOLDER as MUTANTS
from lab.processes import eventually
from lab.webhook import local_service, point_at
from servegate.kube.client import ApiError
from servegate.objects.raw import clone, mappings, name_of
from servegate.platform.expansion.expander import OBJECTS
from servegate.systems.catalog import expansion_of
from tests.corpora.expansions.recordings import differences, identity, save
from tests.corpora.expansions.test_replay import matches
from tests.support.engine import review_of, upstream
from tests.support.interop import binary
from tests.support.kserve_programs import WEBHOOK_SERVICE, start_program

CONTROLLER, needs_controller = binary("SERVEGATE_KSERVE_LLM_CONTROLLER")
MANAGER, needs_manager = binary("SERVEGATE_KSERVE_MANAGER")
SOURCE, needs_source = binary("SERVEGATE_KSERVE_SOURCE")
pytestmark = [needs_controller, needs_manager, needs_source]
RELEASE = "kserve@0.20.0"
SETTINGS, SERVICES, LLM = (
    yaml.safe_load((Path(__file__).parent / "kserve_expansion" / f"{name}.yaml").read_text())
    for name in ("settings", "services", "llm")
)
GROUPS = {
    "standard": {},
    "gateway": {"ingress": {"enableGatewayApi": True}},
    "paths": {
        "ingress": {
            "enableGatewayApi": True,
            "disableHTTPRouteTimeout": True,
            "pathTemplate": "/serving/{{ .Namespace }}/{{ .Name }}",
            "additionalIngressDomains": ["other.test"],
        },
        "service": {"serviceClusterIPNone": True},
    },
    "knative": {"deploy": {"defaultDeploymentMode": "Knative"}},
}
GATEWAY_API = "gateway.networking.k8s.io/v1"
STAND_INS = {
    "LeaderWorkerSet": "leaderworkerset.x-k8s.io/v1",
    "ScaledObject": "keda.sh/v1alpha1",
    "Service": "serving.knative.dev/v1",
}
WRITTEN = [
    *STAND_INS.items(),
    ("Deployment", "apps/v1"),
    ("Service", "v1"),
    ("HorizontalPodAutoscaler", "autoscaling/v2"),
    ("Ingress", "networking.k8s.io/v1"),
    ("HTTPRoute", GATEWAY_API),
    ("VirtualService", "networking.istio.io/v1"),
]
STORAGE_CONTAINER = reference(
    "serving.kserve.io/v1alpha1", "ClusterStorageContainer", "buckets"
) | {
    "spec": {
        "supportsMultiModelDownload": True,
        "supportedUriFormats": [{"prefix": "gs://"}],
        "container": {
            "name": "storage-initializer",
            "image": "example.com/download:1",
            "resources": {"limits": {"memory": "3Gi"}},
            "securityContext": {"allowPrivilegeEscalation": False},
        },
    }
}


def config_map(group):
    changed = GROUPS[group]
    data = {key: SETTINGS.get(key, {}) | changed.get(key, {}) for key in SETTINGS | changed}
    made = reference("v1", "ConfigMap", "inferenceservice-config", "kserve")
    return made | {"data": {key: json.dumps(section) for key, section in data.items()}}


def custom(kind, version, name, spec, metadata=None):
    made = reference(f"serving.kserve.io/{version}", kind, name)
    return clone(made | {"spec": spec, "metadata": made["metadata"] | (metadata or {})})


@pytest.fixture(scope="module")
def cluster(real_cluster, controllers, kubelet):
    cluster = real_cluster
    unrecorded = {"InferencePool": "inference.networking.k8s.io/v1"}
    unrecorded["VariantAutoscaling"] = "llmd.ai/v1alpha1"
    for kind, version in (STAND_INS | unrecorded).items():
        group, _, served = version.partition("/")
        crds.install_missing(cluster, crds.stand_in(group, kind, [served]))
    mutators = load(upstream("kserve-install-v0.20.0.yaml"))[-1]
    listener = {"name": "web", "port": 80, "protocol": "HTTP"}
    cluster.apply(
        namespace("kserve"),
        config_map("standard"),
        namespace("knative-serving"),
        reference("v1", "ConfigMap", "config-autoscaler", "knative-serving"),
        STORAGE_CONTAINER,
        local_service("kserve", WEBHOOK_SERVICE),
        reference(GATEWAY_API, "GatewayClass", "edge") | {"spec": {"controllerName": "a.test/b"}},
        reference(GATEWAY_API, "Gateway", "edge", "kserve")
        | {"spec": {"gatewayClassName": "edge", "listeners": [listener]}},
    )
    start_program(controllers, "llm", CONTROLLER)
    port = start_program(controllers, "kserve", MANAGER)
    point_at(mutators, port, cluster.ca.certificate)
    cluster.apply(mutators)
    probe = custom("InferenceService", "v1beta1", "probe", {"predictor": {"sklearn": {}}})
    probe["metadata"]["namespace"] = "default"
    eventually(lambda: "annotations" in cluster.create(probe, dry_run=True)["metadata"], "webhook")
    return cluster


def listed(cluster, kind, version, place):
    found = cluster.list(reference(version, kind, "", place))
    return [obj | {"apiVersion": version, "kind": kind} for obj in found]


def condition(kind):
    when = "2026-01-01T00:00:00Z"
    return {
        "type": kind,
        "status": "True",
        "reason": "Played",
        "message": "",
        "lastTransitionTime": when,
    }


def play_routers(cluster, place):
    for route in listed(cluster, "HTTPRoute", GATEWAY_API, place):
        parent = {"parentRef": route["spec"]["parentRefs"][0], "controllerName": "a.test/b"}
        parent["conditions"] = [condition("Accepted")]
        cluster.patch(route, {"status": {"parents": [parent]}}, "status")
    for service in listed(cluster, "Service", STAND_INS["Service"], place):
        revision, url = f"{name_of(service)}-00001", f"http://{name_of(service)}.{place}.kn.test"
        status = {
            "conditions": list(map(condition, ("Ready", "RoutesReady", "ConfigurationsReady"))),
            "observedGeneration": service["metadata"]["generation"],
            "url": url,
            "address": {"url": url},
            "latestCreatedRevisionName": revision,
            "latestReadyRevisionName": revision,
        }
        cluster.patch(service, {"status": status}, "status")


def is_reconciled(cluster, service):
    conditions = mappings(cluster.get(service), "status", "conditions")
    if service["kind"] == "LLMInferenceService":
        # Its controller writes the status when it has been through all of its objects.
        return any(found["type"] == "WorkloadsReady" for found in conditions) and not any(
            "Error" in found.get("reason", "") for found in conditions
        )
    if any((found["type"], found["status"]) == ("Ready", "True") for found in conditions):
        return True
    with contextlib.suppress(ApiError):
        play_routers(cluster, service["metadata"]["namespace"])
    return False


def mutated(cluster, template, place):
    pod = reference("v1", "Pod", "replica", place)
    pod["metadata"] |= template["metadata"]
    spec = cluster.create(template | pod, dry_run=True)["spec"]
    # The API server adds tolerations to every Pod.
    return template | {"spec": spec | {"tolerations": template["spec"].get("tolerations")}}


def stateful_sets(group):
    """What the LeaderWorkerSet controller makes of one group."""
    templates, own = group["spec"]["leaderWorkerTemplate"], name_of(group)
    selector = {"leaderworkerset.sigs.k8s.io/name": own}
    for name, part, replicas in ((own, "leader", 1), (f"{own}-0", "worker", templates["size"] - 1)):
        template = clone(templates[f"{part}Template"])
        template["metadata"]["labels"] |= selector
        spec = {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template}
        yield reference("apps/v1", "StatefulSet", name, group["metadata"]["namespace"]) | {
            "spec": spec
        }


def written_for(cluster, objects):
    service = objects[-1]
    place = service["metadata"]["namespace"]
    found = [obj for kind, version in WRITTEN for obj in listed(cluster, kind, version, place)]
    found = [obj for obj in found if identity(obj) not in map(identity, objects)]
    least = {name_of(obj): obj["spec"].get("minReplicas") for obj in found if "Auto" in obj["kind"]}
    for obj in list(found):
        if obj["kind"] == "LeaderWorkerSet":
            found += stateful_sets(obj)
        elif "template" in obj["spec"] and service["kind"] == "InferenceService":
            obj["spec"]["template"] = mutated(cluster, obj["spec"]["template"], place)
            if name_of(obj) in least:
                obj["spec"]["replicas"] = least[name_of(obj)]
    return found


def compare(cluster, group, applications, *, shared=(), recorded=True):
    """Each application is a list of objects, with the service last."""
    cluster.apply(config_map(group))
    for name, objects in applications.items():
        cluster.apply(namespace(name))
        for obj in objects:
            obj["metadata"]["namespace"] = name
            # Nothing here would let a quota admit a Pod, and a LimitRange changes Pods.
            if obj["kind"] not in ("ResourceQuota", "LimitRange"):
                cluster.create(obj)
    faults = []
    for name, objects in applications.items():
        service = objects[-1]
        eventually(
            lambda found=service: is_reconciled(cluster, found), f"KServe to build {name}", 20
        )
        written = written_for(cluster, objects)
        around = [config_map(group), STORAGE_CONTAINER, *shared, *objects]
        if recorded and os.environ.get("SERVEGATE_RECORD"):
            save("kserve", name, RELEASE, around, [{"written": written}])
        predicted = expansion_of(review_of(service, cluster=around, controllers=[RELEASE]))[OBJECTS]
        for built in predicted:
            found = [differences(built, obj) for obj in written if matches(built, obj)]
            least = min(found, key=len, default=["never written"])
            faults += [f"{name}: {built.title}: {fault}" for fault in least]
        missed = (obj for obj in written if not any(matches(built, obj) for built in predicted))
        faults += [f"{name}: {identity(obj)} was not predicted" for obj in missed]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("group", GROUPS)
def test_inference_services(cluster, group):
    applications = {
        f"{group}-{name}": [
            *(
                custom("ServingRuntime", "v1alpha1", *found)
                for found in SERVICES["runtimes"].items()
            ),
            custom("InferenceService", "v1beta1", name, written["spec"], written.get("metadata")),
        ]
        for name, written in SERVICES[group].items()
    }
    if group == "standard":
        applications |= {path.stem: load(path) for path in MUTANTS.glob("kserve/standard/*.yaml")}
    compare(cluster, group, applications)


def llm_service(name):
    spec = {"model": {"uri": "hf://acme/chat"}} | LLM["services"][name]
    spec["model"] = spec["model"] | {"name": "chat"}
    return custom("LLMInferenceService", "v1alpha2", name, spec)


def llm_presets(*roles):
    return [
        custom(
            "LLMInferenceServiceConfig",
            "v1alpha2",
            f"kserve-config-llm-{role}",
            LLM["presets"][role],
        )
        for role in roles
    ]


def test_llm_services(cluster):
    applications = {
        f"llm-{name[:14]}": [*llm_presets(*LLM["presets"]), llm_service(name)]
        for name in LLM["services"]
    }
    compare(cluster, "gateway", applications)


def test_llm_services_on_kserves_own_presets(cluster):
    presets = load(*Path(SOURCE, "config/llmisvcconfig").glob("config-*.yaml"))
    for preset in presets:
        preset["metadata"]["namespace"] = "kserve"
    cluster.apply(*presets)
    applications = {
        f"stock-{name[:14]}": [*llm_presets("large"), llm_service(name)] for name in LLM["services"]
    }
    compare(cluster, "gateway", applications, shared=presets, recorded=False)
