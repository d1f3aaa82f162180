"""`servegate doctor`, on a cluster of its own that each test breaks in one way."""

from contextlib import contextmanager

import pytest

from lab import ROOT, crds, seldon
from lab.cluster import namespace as namespace_named
from lab.cluster import reference
from lab.processes import eventually, free_port
from lab.webhook import Servegate, point_at
from servegate.certs.issue import issue_ca
from servegate.systems.kserve.pods import SOURCE_URI
from tests.support.command import report_of, run
from tests.support.policies import policy
from tests.support.seldon import deployment, predictor, three_shadows

WORKLOAD = reference("apps/v1", "Deployment", "servegate", "servegate")
ROLLED_OUT = {"replicas": 2, "readyReplicas": 2, "updatedReplicas": 2}


@pytest.fixture(scope="module")
def cluster(own_cluster):
    crds.install(own_cluster, crds.SELDON, crds.ISTIO, crds.KSERVE, crds.ROLLOUTS, real=False)
    own_cluster.apply(namespace_named("seldon-system"), seldon.operator(ISTIO_ENABLED="true"))
    own_cluster.apply(namespace_named("istio-system"), seldon.istiod())
    own_cluster.apply(namespace_named("skipped", {"control-plane": "yes"}))
    return own_cluster


@pytest.fixture(scope="module")
def servegate(cluster):
    with Servegate(cluster) as started:
        # Plays the Deployment's controller.
        cluster.patch(WORKLOAD, {"status": ROLLED_OUT}, "status")
        yield started


def doctor(cluster, *arguments):
    return run("doctor", f"--kubeconfig={cluster.kubeconfig}", *arguments)


def troubles(cluster, *arguments):
    """Message and fix, by check and status."""
    found = {}
    for each in report_of(doctor(cluster, "--output=json", *arguments))["checks"]:
        if each["status"] != "ok":
            assert each["fix"], each
            found.setdefault((each["check"], each["status"]), f"{each['message']} {each['fix']}")
    return found


def await_trouble(cluster, check, words):
    """The API server takes a moment to act on a change of its webhooks or roles."""
    return eventually(lambda: words in troubles(cluster).get((check, "fail"), ""), words)


@contextmanager
def without(cluster, obj):
    stored = cluster.get(obj)
    cluster.delete(obj)
    yield
    cluster.create(stored | {"metadata": obj["metadata"]})


def model_service(name, namespace, **annotations):
    service = reference("serving.kserve.io/v1beta1", "InferenceService", name, namespace)
    service["metadata"]["annotations"] = annotations
    model = {"modelFormat": {"name": "sklearn"}, "storageUri": "gs://models/iris"}
    return service | {"spec": {"predictor": {"model": model}}}


def test_where_nothing_is_installed(cluster):
    assert doctor(cluster).exit_code == 1
    [(trouble, said)] = troubles(cluster).items()
    assert trouble == ("registration", "fail")
    assert "servegate is not installed" in said


def test_a_healthy_install_is_proved_by_calls_that_store_nothing(cluster, servegate):
    before = servegate.reviews()
    result = doctor(cluster)
    assert (result.exit_code, troubles(cluster)) == (0, {})
    assert all(count > before[webhook] for webhook, count in servegate.reviews().items())
    assert cluster.list(reference("servegate.io/v1alpha1", "ServingPolicy")) == []
    assert "Istio 1.30.3: many shadows" in result.stdout
    assert "istio-system/istiod" in result.stdout
    assert "KServe skips namespace skipped, which has the label 'control-plane'" in result.stdout


def test_a_policy_is_tried_and_not_applied(cluster, servegate):
    result = doctor(cluster, "--policy", ROOT / "policies/backends/managed-istio.yaml")
    assert result.exit_code == 0
    assert "ServingPolicy managed-istio would be in force" in result.stdout
    assert "declared" in result.stdout
    assert cluster.list(reference("servegate.io/v1alpha1", "ServingPolicy")) == []


def test_a_missing_permission_is_named(cluster, servegate):
    binding = reference("rbac.authorization.k8s.io/v1", "RoleBinding", "servegate-ca", "servegate")
    with without(cluster, binding):
        await_trouble(cluster, "rbac", "update the Secret servegate/servegate-ca")


def test_a_skipped_namespace_whose_credentials_we_may_not_read(cluster, servegate):
    service = cluster.create(model_service("iris", "skipped"))
    name = "servegate-storage-credentials"
    with without(cluster, reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name)):
        said = eventually(lambda: troubles(cluster).get(("kserve-namespaces", "warn")))
    assert "rbac.secretNamespaces" in said
    cluster.delete(service)


def test_a_pod_that_is_older_than_servegate_has_no_model(cluster, servegate):
    old = reference("v1", "Pod", "iris-predictor-0", "skipped")
    old["metadata"]["labels"] = {"serving.kserve.io/inferenceservice": "iris"}
    old["metadata"]["annotations"] = {SOURCE_URI: "gs://models/iris"}
    old["spec"] = {"containers": [{"name": "kserve-container", "image": "server"}]}

    def advice():
        arguments = ("audit", f"--kubeconfig={cluster.kubeconfig}", "-nskipped", "-ojson")
        findings = report_of(run(*arguments))["findings"]
        return next(found["fix"] for found in findings if found["rule"] == "kserve-model-missing")

    servegate.unregister()
    eventually(lambda: not servegate.is_called(), "the webhooks to go")
    cluster.create(old)
    assert "Install servegate, or move the InferenceService" in advice()
    servegate.register()
    assert advice().endswith("Run: kubectl delete pod -n skipped iris-predictor-0")
    said = troubles(cluster)["kserve-namespaces", "fail"]
    assert "1 Pod there has no model, such as iris-predictor-0" in said

    observing = cluster.apply(policy("observing", mode="observe"))
    assert "out of observe mode" in advice()
    cluster.delete(observing, old)
    assert troubles(cluster) == {}


@pytest.mark.parametrize(
    ("status", "verdict", "words"),
    [
        ({}, "warn", "under way, with 2 Pods of an earlier template left"),
        (
            {
                "conditions": [
                    {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
                ]
            },
            "fail",
            "Pod new cannot be scheduled",
        ),
        ({"state": {"waiting": {"reason": "ImagePullBackOff"}}}, "fail", "ImagePullBackOff"),
        (
            {"lastState": {"terminated": {"exitCode": 2, "message": "no such flag"}}},
            "fail",
            "Pod new exits with status 2: no such flag",
        ),
    ],
)
def test_an_upgrade_that_the_old_pods_hide(cluster, servegate, status, verdict, words):
    """The Deployment's controller and the kubelet are simulated. tests/node has the real ones."""
    template = cluster.get(WORKLOAD)["spec"]["template"]
    new = reference("v1", "Pod", "new", "servegate") | {"spec": template["spec"]}
    new["metadata"]["labels"] = template["metadata"]["labels"]
    cluster.create(new)
    if "conditions" not in status:
        status = {"containerStatuses": [{"name": "servegate", **status}]}
    cluster.patch(new, {"status": status}, "status")
    cluster.patch(WORKLOAD, {"status": {"replicas": 3, "updatedReplicas": 1}}, "status")
    try:
        assert words in troubles(cluster)["upgrade", verdict]
    finally:
        cluster.delete(new)
        cluster.patch(WORKLOAD, {"status": ROLLED_OUT}, "status")


def test_a_user_who_may_not_look_gets_no_clean_bill(cluster, servegate):
    cluster.apply(reference("v1", "ServiceAccount", "visitor", "default"))
    kubeconfig = f"--kubeconfig={cluster.kubeconfig_of('default', 'visitor')}"
    assert doctor(cluster, kubeconfig).exit_code == 3
    assert {status for _, status in troubles(cluster, kubeconfig)} == {"unknown"}
    assert doctor(cluster, kubeconfig, "--before-uninstall").exit_code == 3


def test_before_uninstall_lists_what_depends_on_us(cluster, servegate):
    cluster.create(deployment(predictor("main"), name="plain"))
    cluster.create(model_service("plain", "default"))
    result = doctor(cluster, "--before-uninstall")
    assert (result.exit_code, result.stdout) == (0, "Nothing depends on servegate.\n")

    cluster.create(three_shadows())
    cluster.create(model_service("iris", "skipped"))
    servegate.unregister()
    shadow = model_service("copy", "default", **{"servegate.io/shadow-of": "plain"})
    eventually(lambda: not servegate.is_called(), "the webhooks to go")
    cluster.create(shadow)
    routing = {"managedRoutes": [{"name": "mirror"}], "istio": {"virtualService": {"name": "shop"}}}
    canary = {"trafficRouting": routing, "steps": [{"setMirrorRoute": {"name": "mirror"}}]}
    for name in ("committed", "unknown"):
        rollout = reference("argoproj.io/v1alpha1", "Rollout", name, "default")
        rollout["spec"] = {"strategy": {"canary": canary}}
        cluster.kubectl("apply" if name == "committed" else "create", "-f-", stdin=rollout)
    servegate.register()

    result = doctor(cluster, "--before-uninstall", "--output=json")
    found = {each["name"]: each for each in report_of(result)["dependents"]}
    assert result.exit_code == 1
    listed = [(each["kind"], each["name"]) for each in report_of(result)["dependents"]]
    assert listed == [
        ("SeldonDeployment", "iris"),
        ("InferenceService", "copy"),
        ("InferenceService", "iris"),
        ("Rollout", "unknown"),
    ]
    assert "servegate fix" in found["unknown"]["fix"]
    text = doctor(cluster, "--before-uninstall").stdout
    assert "'b' and 'c' would get no more requests" in text
    assert "4 objects depend on servegate." in text


def test_the_api_servers_own_reason_comes_with_a_remedy(cluster, servegate):
    cluster.apply(*servegate.configurations(free_port()))
    await_trouble(cluster, "reachability", "connection refused No replica is ready")
    assert doctor(cluster).exit_code == 1


def test_a_cabundle_that_does_not_vouch_for_the_certificate(cluster, servegate):
    secret, wrong = reference("v1", "Secret", "servegate-ca", "servegate"), issue_ca().certificate
    # With a Secret that it cannot read, the replica serves on and cannot fix the caBundle.
    cluster.patch(secret, {"stringData": {"version": "2"}})
    cluster.apply(*(point_at(each, servegate.port, wrong) for each in servegate.configurations()))
    await_trouble(cluster, "reachability", "does not trust the certificate")
    assert "it has version '2'" in troubles(cluster)["certificates", "fail"]

    servegate.stop()
    cluster.patch(secret, {"stringData": {"version": "1"}})
    assert "does not vouch for it" in troubles(cluster)["certificates", "fail"]
