"""From `kubectl apply` to requests: the real Seldon operator, istiod and Envoy.

Envoy takes its routes from istiod over xDS, as a gateway. Its listener and its clusters are ours,
so that each predictor's cluster leads to a stand-in on loopback that counts its requests.
"""

import http.client
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lab import crds, seldon
from lab.cluster import reference
from lab.processes import LOOPBACK, eventually, free_port
from lab.webhook import Servegate, local_service, point_at
from servegate.certs.files import write_pair
from servegate.certs.issue import issue_leaf
from servegate.kube.client import ApiError
from tests.support.interop import binary
from tests.support.seldon import (
    THREE_MIRRORS,
    await_verdict,
    deployment,
    dry_run,
    mirrors,
    predictor,
    shadow,
)
from tests.support.seldon_operator import Operator

OPERATOR, needs_operator = binary("SERVEGATE_SELDON_OPERATOR")
ISTIOD, needs_istiod = binary("SERVEGATE_ISTIOD")
ENVOY, needs_envoy = binary("SERVEGATE_ENVOY")
pytestmark = [needs_operator, needs_istiod]

PREDICTORS = [
    *(predictor("main", 75), predictor("canary", 25)),
    *(shadow("a"), shadow("b", 20), shadow("c", 5)),
]
MODEL = deployment(*PREDICTORS)
GATEWAY_PORT = 8080
REQUESTS = 2000


def fetch(port, path, method="GET"):
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=10)
    try:
        connection.request(method, path)
        return connection.getresponse().read().decode()
    except OSError:
        return ""
    finally:
        connection.close()


def invalid_route(**changes):
    route = seldon.route_for(deployment(predictor("main"), shadow("a"), name="invalid"))
    del route["metadata"]["ownerReferences"]
    route["spec"]["http"][0] |= changes
    return route


BOTH_FIELDS = invalid_route(mirrors=[{"destination": {"host": "other"}}])


@pytest.fixture(scope="module")
def istiod(real_cluster, controllers):
    """With its validating webhook on. Gives the port of its xDS server."""
    cluster = real_cluster
    crds.install_missing(
        cluster, crds.stand_in("networking.istio.io", "Gateway", ["v1", "v1beta1", "v1alpha3"])
    )
    server = {"port": {"number": GATEWAY_PORT, "name": "http", "protocol": "HTTP"}, "hosts": ["*"]}
    gateway = reference("networking.istio.io/v1", "Gateway", "seldon-gateway", "istio-system")
    gateway["spec"] = {"selector": {"istio": "ingressgateway"}, "servers": [server]}
    xds, https = free_port(), free_port()
    service = {"namespace": "istio-system", "name": "istiod"}
    registration = reference(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "istiod"
    )
    routes = {"apiGroups": ["networking.istio.io"], "resources": ["virtualservices"]}
    registration["webhooks"] = [
        {
            "name": "validation.istio.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "rules": [routes | {"apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}],
            "clientConfig": {"service": service | {"path": "/validate"}},
        }
    ]
    cluster.apply(reference("v1", "Namespace", "istio-system"), gateway, local_service(**service))
    cluster.apply(point_at(registration, https, cluster.ca.certificate))
    folder = cluster.folder / "istiod"
    folder.mkdir()
    certificate, key = write_pair(issue_leaf(cluster.ca, ["istiod.istio-system.svc"]), folder)
    (folder / "ca.crt").write_bytes(cluster.ca.certificate)
    process = controllers.start(
        "istiod",
        [
            *(ISTIOD, "discovery", f"--kubeconfig={cluster.kubeconfig}"),
            *(f"--grpcAddr={LOOPBACK}:{xds}", f"--httpsAddr={LOOPBACK}:{https}"),
            *(f"--httpAddr={LOOPBACK}:{free_port()}", "--secureGRPCAddr=", "--monitoringAddr="),
            *(f"--tlsCertFile={certificate}", f"--tlsKeyFile={key}"),
            *(f"--caCertFile={folder / 'ca.crt'}", "--ctrlz_port=0"),
        ],
        ENABLE_CA_SERVER="false",
        VALIDATION_WEBHOOK_CONFIG_NAME="",
        INJECTION_WEBHOOK_CONFIG_NAME="",
        # Keeps Google's libraries from looking for a metadata server off this machine.
        GCE_METADATA_HOST=f"{LOOPBACK}:{free_port()}",
    )
    process.wait_until(lambda: "denied" in dry_run(cluster, BOTH_FIELDS), "its webhook")
    return xds


@pytest.fixture(scope="module")
def route(real_cluster, controllers, kubelet, istiod):
    """The VirtualService that the operator wrote, servegate patched and istiod admitted."""
    operator = Operator(real_cluster, controllers, OPERATOR)
    operator.run(ISTIO_ENABLED="true")
    with Servegate(real_cluster):
        await_verdict(real_cluster, "default", "'seldon.io/shadow'")
        real_cluster.kubectl("apply", "-f-", stdin=MODEL)
        operator.await_ready(MODEL)
        yield operator.route_of(MODEL)


@pytest.fixture(scope="module")
def models():
    """A stand-in per predictor. Gives their ports, and a count of the requests that each got."""
    received, ports, servers, lock = Counter(), {}, [], threading.Lock()

    class Model(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_POST(self):
            with lock:
                received[self.server.predictor] += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.server.predictor)))
            self.end_headers()
            self.wfile.write(self.server.predictor.encode())

        def log_message(self, *_):
            pass

    for name in (each["name"] for each in PREDICTORS):
        server = ThreadingHTTPServer((LOOPBACK, 0), Model)
        server.predictor, ports[name] = name, server.server_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers.append(server)
    yield ports, received
    for server in servers:
        server.shutdown()
        server.server_close()


def address(port):
    return {"socket_address": {"address": LOOPBACK, "port_value": port}}


def static_cluster(name, port):
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": address(port)}}]}]
    return {"name": name, "load_assignment": {"cluster_name": name, "endpoints": endpoints}}


def typed(kind, **fields):
    return {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **fields}


def bootstrap(xds, listener, admin, model_ports):
    manager = typed(
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="gateway",
        rds={"route_config_name": f"http.{GATEWAY_PORT}", "config_source": {"ads": {}}},
        http_filters=[{"name": "router", "typed_config": typed("filters.http.router.v3.Router")}],
    )
    options = "upstreams.http.v3.HttpProtocolOptions"
    http2 = typed(options, explicit_http_config={"http2_protocol_options": {}})
    clusters = [
        static_cluster(f"outbound|8000|{name}|iris-{name}.default.svc.cluster.local", port)
        for name, port in model_ports.items()
    ]
    clusters.append(
        static_cluster("istiod", xds)
        | {"typed_extension_protocol_options": {f"envoy.extensions.{options}": http2}}
    )
    ads = {"api_type": "GRPC", "grpc_services": [{"envoy_grpc": {"cluster_name": "istiod"}}]}
    chain = {"filters": [{"name": "http", "typed_config": manager}]}
    return {
        "node": {
            "id": f"router~{LOOPBACK}~gateway.istio-system~istio-system.svc.cluster.local",
            "cluster": "gateway",
            "metadata": {"NAMESPACE": "istio-system", "LABELS": {"istio": "ingressgateway"}},
        },
        "admin": {"address": address(admin)},
        "dynamic_resources": {"ads_config": ads},
        "static_resources": {
            "listeners": [{"address": address(listener), "filter_chains": [chain]}],
            "clusters": clusters,
        },
    }


@pytest.fixture(scope="module")
def gateway(controllers, istiod, route, models):
    """Gives Envoy's port, and the two routes that istiod sent it."""
    listener, admin = free_port(), free_port()
    config = json.dumps(bootstrap(istiod, listener, admin, models[0]))
    command = [ENVOY, "--config-yaml", config, "--disable-hot-restart", "--concurrency", "1"]
    process = controllers.start("envoy", command)

    def routes():
        dump = fetch(admin, "/config_dump?resource=dynamic_route_configs")
        if "iris-c" in dump:
            return json.loads(dump)["configs"][0]["route_config"]["virtual_hosts"][0]["routes"]
        return None

    received = process.wait_until(routes, "routes from istiod", 60)
    process.wait_until(lambda: "LIVE" in fetch(admin, "/ready"), "its listener")
    return listener, received


def test_istiod_rejects_what_we_avoid_or_deny(real_cluster, istiod):
    """It comes first: once servegate runs, its denial races with istiod's."""
    with pytest.raises(ApiError, match="both mirror and mirrors"):
        real_cluster.create(BOTH_FIELDS)
    split = seldon.route_for(deployment(predictor("main", 150), predictor("b", -50)))
    with pytest.raises(ApiError, match="weight"):
        real_cluster.create(invalid_route(route=split["spec"]["http"][0]["route"]))
    with pytest.raises(ApiError, match="subset name is invalid"):
        real_cluster.create(invalid_route(mirror={"host": "scorer", "subset": "v1.2"}))


def test_istiod_admits_the_patched_route(route):
    assert mirrors(route) == THREE_MIRRORS


@needs_envoy
def test_each_shadow_has_one_mirror_policy_and_no_weight(gateway):
    _, routes = gateway
    assert len(routes) == 2
    for route, port in zip(routes, ("8000", "5001"), strict=True):
        action = route["route"]
        policies = [
            (*each["cluster"].split("|")[1:3], each["runtime_fraction"]["default_value"])
            for each in action["request_mirror_policies"]
        ]
        assert policies == [
            (port, name, {"numerator": percent * 10_000, "denominator": "MILLION"})
            for name, percent in THREE_MIRRORS.items()
        ]
        live = action["weighted_clusters"]["clusters"]
        assert {each["name"].split("|")[2]: each["weight"] for each in live} == {
            "main": 75,
            "canary": 25,
        }


@needs_envoy
def test_shadows_get_their_share_and_never_answer(gateway, models):
    _, received = models
    path = "/seldon/default/iris/api/v1.0/predictions"
    answers = Counter(fetch(gateway[0], path, "POST") for _ in range(REQUESTS))
    eventually(lambda: received["a"] == REQUESTS, "the last copy")
    print(f"answered by {dict(answers)}; received {dict(received)}")
    assert answers.keys() == {"main", "canary"}
    # Envoy draws at random. This is five standard deviations.
    for name, percent in {"canary": 25, "b": 20, "c": 5}.items():
        spread = 5 * (REQUESTS * percent / 100 * (1 - percent / 100)) ** 0.5
        assert received[name] == pytest.approx(REQUESTS * percent / 100, abs=spread)
