"""Flux's real kustomize-controller.

source-controller is simulated: the test serves each commit as an archive on loopback, and writes
the GitRepository's status. Flux's CRDs are stand-ins.
"""

import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from lab import crds
from lab.cluster import reference
from lab.processes import LOOPBACK
from servegate.objects.raw import dig, mappings
from tests.support.gitops import App

SOURCES, KUSTOMIZE = "source.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io"
PLURALS = {
    (SOURCES, "GitRepository"): "gitrepositories",
    (SOURCES, "OCIRepository"): "ocirepositories",
    (SOURCES, "Bucket"): "buckets",
    (SOURCES, "ExternalArtifact"): "externalartifacts",
    (KUSTOMIZE, "Kustomization"): "kustomizations",
}
# Only a test starts a reconciliation.
NEVER = "24h"


class Archives(BaseHTTPRequestHandler):
    def do_GET(self):
        archive = self.server.archives[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(archive)))
        self.end_headers()
        self.wfile.write(archive)

    def log_message(self, *_):
        pass


def archive_of(objects):
    manifests, archive = yaml.safe_dump_all(objects).encode(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo("app.yaml")
        member.size = len(manifests)
        tar.addfile(member, io.BytesIO(manifests))
    return archive.getvalue()


class Flux:
    def __init__(self, cluster, controllers, program):
        self.cluster = cluster
        for (group, kind), plural in PLURALS.items():
            cluster.apply(crds.stand_in(group, kind, ["v1"], plural=plural))
            # This waits until the kind is served.
            cluster.path_of(reference(f"{group}/v1", kind))
        self._server = ThreadingHTTPServer((LOOPBACK, 0), Archives)
        self._server.archives = {}
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        flags = ["--metrics-addr=0", "--health-addr=0", f"--requeue-dependency={NEVER}"]
        self.process = controllers.start("flux", [program, *flags])

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, objects):
        """The artifact of a new revision, even if the objects are the same as before."""
        archive, commit = archive_of(objects), f"{len(self._server.archives):040x}"
        path = f"/{commit}.tar.gz"
        self._server.archives[path] = archive
        return {
            "path": path,
            "url": f"http://{LOOPBACK}:{self._server.server_port}{path}",
            "revision": f"main@sha1:{commit}",
            "digest": f"sha256:{hashlib.sha256(archive).hexdigest()}",
        }

    def applied(self, revision):
        """What became of each `Kind/namespace/name`. Only the log has the unchanged ones too."""
        lines = (line for line in self.process.output().splitlines() if revision in line)
        return next(entry["output"] for entry in map(json.loads, lines) if "output" in entry)


class FluxApp(App):
    def __init__(self, flux, namespace):
        super().__init__(flux.cluster, namespace)
        self._flux = flux
        self._source = reference(f"{SOURCES}/v1", "GitRepository", "app", namespace)
        self._kustomization = reference(f"{KUSTOMIZE}/v1", "Kustomization", "app", namespace)
        source = {"kind": "GitRepository", "name": "app"}
        spec = {"interval": NEVER, "prune": False, "force": False, "sourceRef": source}
        self.cluster.apply(self._source, self._kustomization | {"spec": spec})
        self._outcome(None)

    def try_sync(self, *, force=False):
        stored = self.cluster.get(self._kustomization)
        if stored["spec"].get("force", False) != force:
            self.cluster.patch(stored, {"spec": {"force": force}})
            self._outcome(dig(stored, "status", "lastAttemptedRevision"))
        artifact = self._flux.publish(self.git)
        self._revision = artifact["revision"]
        self.cluster.patch(self._source, {"status": {"artifact": artifact}}, "status")
        ready = self._outcome(self._revision)
        return "" if ready["status"] == "True" else ready["message"]

    def drift(self):
        """The controller never only compares, so this is what one more sync writes."""
        self.sync()
        actions = self._flux.applied(self._revision)
        assert len(actions) == len(self.git)
        written = (key.split("/") for key, action in actions.items() if action != "unchanged")
        return [f"{parts[0]}/{parts[-1]}" for parts in written]

    def abandon(self):
        self.cluster.delete(self._kustomization, self._source)

    def _outcome(self, revision):
        """The Ready condition, once the controller is done with the revision and today's spec."""

        def finished():
            stored = self.cluster.get(self._kustomization)
            if dig(stored, "status", "lastAttemptedRevision") != revision:
                return None
            for condition in mappings(stored, "status", "conditions"):
                is_current = condition.get("observedGeneration") == stored["metadata"]["generation"]
                if condition["type"] == "Ready" and is_current and condition["status"] != "Unknown":
                    return condition
            return None

        return self._flux.process.wait_until(finished, "a reconciliation")
