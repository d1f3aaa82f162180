"""Open bugs of Flagger, seen on v1.44.0 with each entry's trigger and not without it.

The tests play the workload controllers, Prometheus and the webhooks. No router runs, and the CRDs
of Contour, Gloo, App Mesh and KEDA are stand-ins. This takes about two minutes.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_plus

import pytest

from lab import crds
from lab.cluster import namespace, reference
from lab.processes import LOOPBACK, free_port
from servegate.objects.fields import Field
from servegate.rules.registry import known_bugs
from tests.support.interop import binary
from tests.support.known_bugs import fixtures, objects_of
from tests.systems.rollouts.builders import placed

FLAGGER, pytestmark = binary("SERVEGATE_FLAGGER")

STAND_INS = (
    crds.stand_in("projectcontour.io", "HTTPProxy", ["v1"], plural="httpproxies"),
    crds.stand_in("gloo.solo.io", "Upstream", ["v1"]),
    crds.stand_in("gateway.solo.io", "RouteTable", ["v1"]),
    crds.stand_in("keda.sh", "ScaledObject", ["v1alpha1"]),
    *(
        crds.stand_in("appmesh.k8s.aws", kind, ["v1beta2"])
        for kind in ("VirtualNode", "VirtualRouter", "VirtualService")
    ),
)
UPSTREAM = reference("gloo.solo.io/v1", "Upstream", "shop") | {"spec": {}}
ISTIO, GATEWAY = "networking.istio.io/v1", "gateway.networking.k8s.io/v1"


class Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls.append(unquote_plus(self.path))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": {"result": [{"value": [0, "100"]}]}}')

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Application:
    """An entry's fixture in a namespace of its own, without the neighbours that it does not use."""

    def __init__(self, cluster, server, flagger, bug, *changes):
        self.cluster, self.server, self.flagger = cluster, server, flagger
        self.place = f"{changes[-1]}-{bug}"
        rule = known_bugs()[f"bug-flagger-{bug}"]
        canary, *others = objects_of(rule, *changes)
        spec, address = canary["spec"], f"http://{LOOPBACK}:{server.server_port}/{self.place}"
        self.kind = spec["targetRef"]["kind"]
        kinds = {key.partition(":")[0] for side in fixtures()[rule.id][1].values() for key in side}
        kinds |= {value["kind"] for key, value in spec.items() if key.endswith("Ref")}
        kinds |= {"ConfigMap", "Deployment"}
        kept = [obj for obj in others if obj["kind"] in kinds and obj["metadata"]["name"] == "shop"]
        if self.kind == "DaemonSet":
            kept[0]["kind"] = self.kind
        if "namespace" in spec.get("upstreamRef", {}):
            spec["upstreamRef"]["namespace"] = self.place
        for webhook in spec["analysis"].get("webhooks", ()):
            webhook["url"] = f"{address}/webhook"
        chat = reference("flagger.app/v1beta1", "AlertProvider", "chat")
        chat["spec"] = {"type": "slack", "address": f"{address}/chat"}
        cluster.apply(namespace(self.place), *placed(self.place, UPSTREAM, chat, *kept, canary))

    def get(self, api_version, kind, name="shop"):
        return Field(self.cluster.get(reference(api_version, kind, name, self.place)))

    def holds(self, word, api_version, kind, name="shop"):
        return word in json.dumps(self.get(api_version, kind, name)["spec"].value)

    def logged(self, pattern):
        lines = self.flagger.output().splitlines()
        own = [line for line in lines if f'"canary":"shop.{self.place}"' in line]
        return sum(bool(re.search(pattern, line)) for line in own)

    def called(self, endpoint):
        return f"/{self.place}/{endpoint}" in self.server.calls

    def release(self):
        change = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}
        self.cluster.patch(reference("apps/v1", self.kind, "shop", self.place), change)

    def play_daemon_sets(self):
        for daemons in self.cluster.list(reference("apps/v1", "DaemonSet", "", self.place)):
            seen = {"observedGeneration": daemons["metadata"]["generation"]}
            if not seen.items() <= daemons["status"].items():
                self.cluster.patch(daemons, {"status": seen}, "status")


def restarts(app):
    return app.logged(r"canary weight 10\b") > 1


def proxy_routes(app):
    return app.get("projectcontour.io/v1", "HTTPProxy").select("spec.routes[]")


def has_two_prefixes(route):
    return sum(bool(condition["prefix"]) for condition in route["conditions"]) > 1


def measures_only_the_primary(app):
    query = next(call for call in app.server.calls if f'"{app.place}"' in call)
    pattern = re.search(r'pod_name=~"([^"]+)"', query)[1]
    infix = "" if app.kind == "DaemonSet" else "-5d8f7c6b9"
    pods = (f"shop{infix}-x7k2p", f"shop-primary{infix}-x7k2p")
    return [bool(re.fullmatch(pattern, pod)) for pod in pods] == [False, True]


def mounted_config(app):
    pod = app.get("apps/v1", "Deployment", "shop-primary").at("spec.template.spec")
    return app.get("v1", "ConfigMap", pod["volumes"][0].at("configMap.name").text)


def apex_service(app):
    return app.get("v1", "Service")["spec"]


# Whether the bug shows. With these, the Canary is never initialised.
REFUSED = {
    "service-target-address-copied": lambda app: app.logged("clusterIPs: Invalid"),
    "gloo-upstream-needs-namespace": lambda app: app.logged("upstream .* could not find"),
}
# These show once it is.
WRITTEN = {
    "query-match-lost-in-merge": lambda app: not app.holds("beta", ISTIO, "VirtualService"),
    "locality-cannot-be-disabled": lambda app: (
        not app.holds("enabled", ISTIO, "DestinationRule", "shop-primary")
    ),
    "query-hash-dropped": lambda app: (
        not app.holds("user", ISTIO, "DestinationRule", "shop-primary")
    ),
    "gateway-v1beta1-lacks-fields": lambda app: not app.holds("5s", GATEWAY, "HTTPRoute"),
    "contour-retries-need-condition": lambda app: any(
        route.at("retryPolicy.retryOn").value == [""] for route in proxy_routes(app)
    ),
    "contour-prefix-repeated": lambda app: any(map(has_two_prefixes, proxy_routes(app))),
    "appmesh-selects-by-name": lambda app: (
        app.get("appmesh.k8s.aws/v1beta2", "VirtualNode", "shop-primary")
        .at("spec.podSelector.matchLabels")
        .value
        != app.get("apps/v1", "Deployment", "shop-primary").at("spec.selector.matchLabels").value
    ),
    "binary-data-dropped": lambda app: not mounted_config(app)["binaryData"],
    "headless-not-applied": lambda app: apex_service(app)["clusterIP"].text != "None",
    "traffic-distribution-not-applied": lambda app: not apex_service(app)["trafficDistribution"],
}
# With these, a release never ends.
ENDLESS = {
    "match-without-path-restarts": restarts,
    "match-order-restarts": restarts,
    "cors-max-age-restarts": restarts,
    "nginx-test-promotion-hangs": lambda app: app.logged("primary weight 50") > 1,
}
# These show once a release has ended.
RELEASED = {
    "daemonset-metrics-read-primary": measures_only_the_primary,
    "traffic-gate-needs-weights": lambda app: not app.called("webhook"),
    "alert-needs-severity": lambda app: not app.called("chat"),
}
SYMPTOMS = REFUSED | WRITTEN | ENDLESS | RELEASED


@pytest.fixture(scope="module")
def applications(real_cluster, controllers, kubelet):
    """By entry: the one with the trigger, and the one without."""
    crds.install_missing(real_cluster, *STAND_INS)
    with ThreadingHTTPServer((LOOPBACK, 0), Endpoints) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            *(FLAGGER, f"-kubeconfig={real_cluster.kubeconfig}", f"-port={free_port()}"),
            f"-metrics-server=http://{LOOPBACK}:{server.server_port}",
            "-control-loop-interval=1s",
        ]
        flagger = controllers.start("flagger", command)
        sides = (("triggers",), ("triggers", "spares"))
        apps = {
            bug: [Application(real_cluster, server, flagger, bug, *side) for side in sides]
            for bug in SYMPTOMS
        }

        def wait_for(words, app):
            def is_logged():
                apps["daemonset-metrics-read-primary"][0].play_daemon_sets()
                return app.logged(words)

            flagger.wait_until(is_logged, f"'{words}' in {app.place}")

        for bug, both in apps.items():
            for app in both[bug in REFUSED :]:
                wait_for("Initialization done", app)
                if bug in ENDLESS | RELEASED:
                    app.release()
        for bug in ENDLESS | RELEASED:
            for app in apps[bug][bug in ENDLESS :]:
                wait_for("Promotion completed", app)
        yield apps
        server.shutdown()


@pytest.mark.parametrize("bug", SYMPTOMS)
def test_the_bug_shows_only_with_its_trigger(applications, bug):
    triggered, spared = applications[bug]
    assert known_bugs()[f"bug-flagger-{bug}"].bug.is_in((1, 44, 0))
    triggered.flagger.wait_until(lambda: SYMPTOMS[bug](triggered), "the symptom", 40)
    assert not SYMPTOMS[bug](spared)
