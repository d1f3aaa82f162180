"""A cluster with one of everything that an audit should find, stored with no webhook there.

No controller runs. The routes, Deployments and statuses that they would write are simulated here.
"""

from contextlib import contextmanager

from lab import ROOT, crds, seldon
from lab.cluster import load, namespace, reference
from servegate.objects.raw import name_of
from tests.support import kserve
from tests.systems.flagger.builders import canaries, flagger
from tests.systems.rollouts import builders as argo

SECRET_VALUE = "hunter2-do-not-leak"
GATEWAY_API = "gateway.networking.k8s.io/v1"
_GRAPH = {"name": "model", "implementation": "SKLEARN_SERVER", "modelUri": "gs://models/iris"}


def within(name, *objects):
    return [obj | {"metadata": obj["metadata"] | {"namespace": name}} for obj in objects]


def predictor(name, **fields):
    return {"name": name, "graph": _GRAPH, **fields}


def demoted(name, percent):
    marks = {"servegate.io/shadow-percent": str(percent), "getambassador.io/config": ""}
    return predictor(name, annotations=marks, labels={"seldon.io/shadow": "true"})


def model(name, *predictors, within="models"):
    head = reference(seldon.API_VERSION, "SeldonDeployment", name, within)
    return head | {"spec": {"replicas": 1, "predictors": list(predictors)}}


def with_two_shadows(name, within="models"):
    main, first = predictor("main", traffic=100), predictor("retrained", shadow=True)
    return model(name, main, first, demoted("distilled", 20), within=within)


def owned(obj, owner):
    link = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": name_of(owner)}
    link |= {"uid": owner["metadata"]["uid"], "controller": True}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [link]}}


def policy(name, **spec):
    return reference("servegate.io/v1alpha1", "ServingPolicy", name) | {"spec": spec}


def role(name):
    """As shipped."""
    shipped = load(*sorted((ROOT / "manifests").glob("*.yaml")))
    return next(each for each in shipped if (each["kind"], name_of(each)) == ("ClusterRole", name))


def user(cluster, name, *roles, only_in=""):
    """The kubeconfig of a ServiceAccount with these ClusterRoles, once they are in force."""
    cluster.apply(reference("v1", "ServiceAccount", name, "default"), *roles)
    for each in roles:
        kind = "RoleBinding" if only_in else "ClusterRoleBinding"
        binding = reference(each["apiVersion"], kind, f"{name}-{name_of(each)}", only_in)
        binding["roleRef"] = {"kind": "ClusterRole", "name": name_of(each)}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
        cluster.apply(binding)
    return cluster.kubeconfig_of("default", name)


@contextmanager
def visiting(cluster, *namespaces):
    """A function that stores objects, which are deleted again at the end."""
    stored = []

    def store(*objects):
        stored.extend(objects)
        return cluster.apply(*objects)

    cluster.apply(*map(namespace, namespaces))
    try:
        yield store
    finally:
        cluster.delete(*stored)


def build(cluster):
    crds.install(cluster, *crds.CURRENT)
    cluster.apply_files(ROOT / "manifests/chart/crds", ROOT / "examples/kserve/install.yaml")
    cluster.apply(*map(namespace, ["istio-system", "seldon-system", "flagger-system"]))
    cluster.apply(*map(namespace, ["argo-rollouts", "models", "vision"]))
    cluster.apply(namespace("shop", {"istio-injection": "enabled"}))
    for part in (_seldon, _kserve, _delivery):
        part(cluster)
    exceptions = [
        {"rule": "shadow-first", "name": "legacy", "reason": "retired in March"},
        {"rule": "seldon-weight-sum", "reason": "migration", "expires": "2020-01-31"},
    ]
    cluster.apply(policy("production", exceptions=exceptions))


def _seldon(cluster):
    operator = seldon.operator(ISTIO_ENABLED="true", DATABASE_PASSWORD=SECRET_VALUE)
    cluster.apply(seldon.istiod(), operator)
    main, shadow = predictor("main", traffic=100), predictor("next", shadow=True)
    cluster.apply(
        model("lopsided", predictor("a", traffic=150), predictor("b", traffic=-50)),
        model("legacy", shadow, main),
    )
    seldon.reconcile(cluster, cluster.apply(model("healthy", main, shadow | {"traffic": 30})))
    seldon.reconcile(cluster, cluster.apply(with_two_shadows("unpatched")))
    seldon.reconcile(cluster, cluster.apply(model("stale", main, shadow)))
    cluster.apply(model("stale", main))

    split = [predictor("main", traffic=75), predictor("canary", traffic=25), shadow]
    seldon.reconcile(cluster, cluster.apply(model("frozen", *split)))
    frozen = cluster.apply(model("frozen", main, predictor("canary"), shadow))
    for name, ready in {"main": 1, "canary": 1, "next": 0}.items():
        labels = {"seldon-app": f"frozen-{name}", "version": name}
        pods = seldon.controller(f"frozen-{name}-0-model", "models", labels, _container())
        status = {"replicas": 1, "readyReplicas": ready, "unavailableReplicas": 1 - ready}
        cluster.patch(cluster.apply(owned(pods, frozen)), {"status": status}, "status")


def _container():
    return {"name": "model", "image": "model:1"}


def inference_service(name, **annotations):
    server = {"modelFormat": {"name": "sklearn"}, "storageUri": "gs://models/iris"}
    spec = {"predictor": {"model": server | {"args": ["--model_name=iris"]}}}
    marks = {f"servegate.io/shadow-{key}": value for key, value in annotations.items()}
    api_version = "serving.kserve.io/v1beta1"
    return kserve.manifest(
        api_version, "InferenceService", name, "vision", annotations=marks, spec=spec
    )


def _kserve(cluster):
    ingress = {"enableGatewayApi": True, "kserveIngressGateway": "kserve/edge"}
    settings = kserve.config_map(
        deploy={"defaultDeploymentMode": "Standard"},
        ingress=ingress | {"ingressGateway": "knative-serving/ingress"},
        storageInitializer={"cpuRequest": "1", "cpuLimit": "1"}
        | {"memoryRequest": "1Gi", "memoryLimit": "1Gi"},
    )
    runtime = {
        "supportedModelFormats": [{"name": "sklearn", "autoSelect": True}],
        "containers": [{"name": "kserve-container", "image": "sklearn:1"}],
    }
    kind = ("serving.kserve.io/v1alpha1", "ClusterServingRuntime")
    cluster.apply(kserve.manifest(*kind, "sklearn", spec=runtime))
    edge = reference(GATEWAY_API, "GatewayClass", "edge")
    edge["spec"] = {"controllerName": "example.com/edge"}
    features = ["HTTPRouteRequestMirror", "HTTPRouteRequestMultipleMirrors"]
    status = {"supportedFeatures": [{"name": name} for name in features]}
    cluster.patch(cluster.apply(settings, edge), {"status": status}, "status")
    listeners = [{"name": "http", "port": 80, "protocol": "HTTP"}]
    listeners[0]["allowedRoutes"] = {"namespaces": {"from": "All"}}
    gateway = reference(GATEWAY_API, "Gateway", "edge", "kserve")
    cluster.apply(gateway | {"spec": {"gatewayClassName": "edge", "listeners": listeners}})

    shadow = inference_service("iris-next", of="iris")
    primary = cluster.apply(shadow, inference_service("iris"))
    rules = [{"backendRefs": [{"name": "iris-predictor", "port": 80}]}]
    spec = {"parentRefs": [{"namespace": "kserve", "name": "edge"}], "rules": rules}
    route = reference(GATEWAY_API, "HTTPRoute", "iris", "vision") | {"spec": spec}
    owners = (primary, cluster.get(shadow))
    services = (owned(argo.service(f"{name_of(owner)}-predictor"), owner) for owner in owners)
    cluster.apply(owned(route, primary), *within("vision", *services))

    downloader = {
        "name": "storage-initializer",
        "image": "hub:1",
        "env": [{"name": "HF_TOKEN", "value": SECRET_VALUE}],
    }
    hub = reference("serving.kserve.io/v1alpha1", "ClusterStorageContainer", "hub")
    hub["spec"] = {"container": downloader, "supportedUriFormats": [{"prefix": "hf://"}]}
    unrelated = reference("v1", "Pod", "unrelated", "kserve")
    unrelated["spec"] = {"containers": [_container()]}
    cluster.apply(hub, kserve.pod(namespace="kserve"), unrelated)
    cluster.apply(kserve.secret("credentials", {"token": SECRET_VALUE}))


def _delivery(cluster):
    cluster.apply(argo.controller("v1.9.1"))
    cluster.apply(flagger("1.44.0", "-kubeconfig-qps", "1", f"-slack-url={SECRET_VALUE}"))
    routing = {"alb": {"ingresses": ["external", "internal"], "servicePort": 80}}
    albs = [
        argo.ingress(name, annotations=argo.written_by("shop", weight))
        for name, weight in {"external": 20, "internal": 0}.items()
    ]
    cluster.apply(*within("shop", argo.rollout(routing), *argo.services(), *albs))
    alb = reference("networking.k8s.io/v1", "IngressClass", "alb")
    cluster.apply(alb | {"spec": {"controller": "ingress.k8s.aws/alb"}})
    gated = canaries(3, metrics=[{"name": "request-success-rate", "thresholdRange": {"min": 99}}])
    targets = (argo.deployment(name_of(each), ports=[{"containerPort": 80}]) for each in gated)
    cluster.apply(*within("shop", *targets, *gated))
