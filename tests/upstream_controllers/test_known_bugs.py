"""Known bugs of Flagger, seen on v1.31.0 itself and gone on v1.44.0, with the entries' fixtures.

The tests play the Deployment controller, Prometheus and the webhooks. The old Flagger runs first,
and the new one takes over as in an upgrade. This takes about two minutes.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lab.cluster import namespace, reference
from lab.processes import LOOPBACK, eventually, free_port
from servegate.objects.raw import dig
from servegate.rules.registry import known_bugs
from tests.support.interop import binary
from tests.support.known_bugs import objects_of
from tests.systems.rollouts.builders import placed

OLD_FLAGGER, needs_old = binary("SERVEGATE_OLD_FLAGGER")
FLAGGER, needs_new = binary("SERVEGATE_FLAGGER")
pytestmark = [needs_old, needs_new]

CONFIG = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": {"a": "1"}}
RELEASED = ("post-rollout-skipped", "last-event-phase")
CRASHING = "ingress-without-annotations"


class Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": {"result": [{"value": [0, "1"]}]}}')

    def do_POST(self):
        self.server.calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

    def log_message(self, *_):
        pass


class Application:
    """An entry's fixture, in a namespace of its own."""

    def __init__(self, cluster, server, side, bug):
        self.cluster, self.server, self.place = cluster, server, f"{side}-{bug}"
        objects = objects_of(known_bugs()[f"bug-flagger-{bug}"], "triggers")
        kept = [obj for obj in objects if obj["kind"] in ("Canary", "Deployment", "Ingress")]
        kept = [obj for obj in kept if obj["metadata"]["name"] == "shop"]
        kept[0]["spec"]["skipAnalysis"] = bug in RELEASED
        for webhook in kept[0]["spec"]["analysis"].get("webhooks", ()):
            webhook["url"] = f"http://{LOOPBACK}:{server.server_port}/"
        cluster.apply(namespace(self.place), *placed(self.place, CONFIG, *reversed(kept)))

    def get(self, api_version, kind, name="shop"):
        return self.cluster.get(reference(api_version, kind, name, self.place))

    @property
    def phase(self):
        return dig(self.get("flagger.app/v1beta1", "Canary"), "status", "phase")

    @property
    def primary(self):
        return self.get("apps/v1", "Deployment", "shop-primary")["spec"]["template"]["spec"]

    @property
    def phases_told(self):
        return [call["phase"] for call in self.server.calls if call["namespace"] == self.place]

    def release(self):
        change = {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}
        self.cluster.patch(reference("apps/v1", "Deployment", "shop", self.place), change)


# Whether the bug shows.
SYMPTOMS = {
    "native-sidecar": lambda app: "restartPolicy" not in app.primary["initContainers"][0],
    "pod-resources": lambda app: "resources" not in app.primary,
    "init-container-config": lambda app: (
        app.primary["initContainers"][0]["envFrom"][0]["configMapRef"]["name"] == "shop"
    ),
    "post-rollout-skipped": lambda app: app.phases_told == [],
    "last-event-phase": lambda app: bool(app.phases_told) and "Succeeded" not in app.phases_told,
}


def bugs_shown(program, side, cluster, controllers, server):
    apps = {bug: Application(cluster, server, side, bug) for bug in SYMPTOMS}
    command = [
        *(program, f"-kubeconfig={cluster.kubeconfig}", f"-port={free_port()}"),
        *(f"-metrics-server=http://{LOOPBACK}:{server.server_port}", "-control-loop-interval=1s"),
    ]
    flagger = controllers.start("flagger", command)
    flagger.wait_until(lambda: all(a.phase == "Initialized" for a in apps.values()), "Canaries")
    for bug in RELEASED:
        apps[bug].release()
    flagger.wait_until(lambda: all(apps[b].phase == "Succeeded" for b in RELEASED), "releases")
    # Flagger calls the webhooks after it has written the phase, and logs this line after them.
    for bug in RELEASED:
        done = f"Promotion completed! Canary analysis was skipped for shop.{apps[bug].place}"
        flagger.wait_until(lambda done=done: done in flagger.output(), "its log")
    app = Application(cluster, server, side, CRASHING)

    def has_panicked():
        return "assignment to entry in nil map" in flagger.output()

    eventually(lambda: has_panicked() or app.phase == "Initialized", "the Canary or a panic", 60)
    shown = {bug for bug, shows in SYMPTOMS.items() if shows(apps[bug])}
    return shown | ({CRASHING} if has_panicked() else set()), apps


@pytest.fixture(scope="module")
def runs(real_cluster, controllers, kubelet):
    with ThreadingHTTPServer((LOOPBACK, 0), Endpoints) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        old, untouched = bugs_shown(OLD_FLAGGER, "old", real_cluster, controllers, server)
        controllers.stop_all()
        idle = untouched["init-container-config"]
        before = idle.phase
        new, _ = bugs_shown(FLAGGER, "new", real_cluster, controllers, server)
        yield old, new, (before, idle.phase)
        server.shutdown()


@pytest.mark.parametrize("bug", [*SYMPTOMS, CRASHING])
def test_the_old_release_has_the_bug_and_the_new_one_does_not(runs, bug):
    old, new, _ = runs
    entry = known_bugs()[f"bug-flagger-{bug}"].bug
    assert (bug in old, bug in new) == (True, False)
    assert (entry.is_in((1, 31, 0)), entry.is_in((1, 44, 0))) == (True, False)


def test_the_upgrade_releases_an_unchanged_workload(runs):
    before, after = runs[2]
    assert before == "Initialized"
    assert after in ("Progressing", "Promoting", "Finalising", "Succeeded")
