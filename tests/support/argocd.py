"""Argo CD's real application controller and repo server, with Redis and local Git repositories.

Its API server is not run. The test asks for a sync or a refresh as that does, by editing the
Application. Argo CD's CRDs are stand-ins.
"""

import base64
import json
import os
import secrets
import subprocess
from pathlib import Path

import yaml

from lab import crds
from lab.cluster import namespace as namespace_named
from lab.cluster import reference
from lab.processes import LOOPBACK, free_port, listens
from servegate.objects.raw import annotations_of, dig, mappings, name_of
from servegate.platform.gitops import COMPARE_OPTIONS
from tests.support.gitops import App

GROUP, VERSION = "argoproj.io", "v1alpha1"
REFRESH = "argocd.argoproj.io/refresh"
# ARGOCD_FAKE_IN_CLUSTER makes this name stand for the cluster in KUBECONFIG.
THIS_CLUSTER = "https://kubernetes.default.svc"


class ArgoCd:
    """One installation, which deploys the Applications in its own namespace."""

    def __init__(self, cluster, controllers, program, redis, *, server_side_diff):
        self.cluster = cluster
        self.home = "argo-cd" if server_side_diff else "argocd"
        flag = str(server_side_diff).lower()
        self._install(flag)
        cache, repositories = free_port(), free_port()
        controllers.start(
            f"{self.home}-redis", [redis, "--bind", LOOPBACK, "--port", str(cache), "--save", ""]
        ).wait_until(lambda: listens(cache), "its port")
        self._redis_cli = [Path(redis).with_name("redis-cli"), "-h", LOOPBACK, "-p", str(cache)]
        common = [program, f"--redis={LOOPBACK}:{cache}", "--redis-compress=none"]
        controllers.start(
            f"{self.home}-repo-server",
            [
                *(*common, f"--address={LOOPBACK}", f"--port={repositories}", "--disable-tls"),
                *(f"--metrics-address={LOOPBACK}", f"--metrics-port={free_port()}"),
            ],
            ARGOCD_BINARY_NAME="argocd-repo-server",
            ARGOCD_GPG_ENABLED="false",
            ARGOCD_ASK_PASS_SOCK="ask-pass.sock",
            PATH=os.environ["PATH"],
        ).wait_until(lambda: listens(repositories), "its port")
        self.process = controllers.start(
            f"{self.home}-controller",
            [
                *(*common, f"--namespace={self.home}", f"--metrics-port={free_port()}"),
                *(f"--repo-server={LOOPBACK}:{repositories}", "--repo-server-plaintext"),
                *(f"--commit-server={LOOPBACK}:{free_port()}", "--app-resync=0"),
            ],
            ARGOCD_BINARY_NAME="argocd-application-controller",
            ARGOCD_FAKE_IN_CLUSTER="true",
            ARGOCD_GPG_ENABLED="false",
            # Upstream's manifests fill this variable from `argocd-cmd-params-cm`.
            ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF=flag,
            GOGC="400",
        )

    def compared(self, application):
        """The resourceVersion of each live object in the last comparison, by kind and name."""

        def ask(*command):
            return subprocess.check_output([*self._redis_cli, *command], text=True).strip()

        key = ask("keys", f"app|managed-resources|{application}|*")
        found = json.loads(ask("get", key) or "[]")
        return {(diff["kind"], diff["name"]): diff.get("resourceVersion") for diff in found}

    def _install(self, server_side_diff):
        for kind in ("Application", "AppProject"):
            crd = crds.stand_in(GROUP, kind, [VERSION])
            # As in upstream's CRDs, the status is written with the rest.
            del crd["spec"]["versions"][0]["subresources"]
            self.cluster.apply(crd)

        def own(kind, name, data):
            obj = reference("v1", kind, name, self.home) | {"data": data}
            obj["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
            return obj

        key = base64.b64encode(secrets.token_bytes()).decode()
        project = reference(f"{GROUP}/{VERSION}", "AppProject", "default", self.home)
        project["spec"] = {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        flags = {"controller.diff.server.side": server_side_diff}
        self.cluster.apply(
            namespace_named(self.home),
            own("ConfigMap", "argocd-cm", {}),
            own("ConfigMap", "argocd-cmd-params-cm", flags),
            own("Secret", "argocd-secret", {"server.secretkey": key}),
            project,
        )


class ArgoApp(App):
    def __init__(self, argo_cd, namespace, way):
        super().__init__(argo_cd.cluster, namespace)
        self._argo_cd, self._way = argo_cd, way
        self._repository = self.cluster.folder / "git" / namespace
        self._repository.mkdir(parents=True)
        self._git("init", "--initial-branch=main")
        self._pushed = None
        self._push()
        application = reference(f"{GROUP}/{VERSION}", "Application", namespace, argo_cd.home)
        if way.compare:
            application["metadata"]["annotations"] = {COMPARE_OPTIONS: way.compare}
        application["spec"] = {
            "project": "default",
            "source": {"repoURL": self._repository.as_uri(), "path": ".", "targetRevision": "main"},
            "destination": {"server": THIS_CLUSTER, "namespace": namespace},
            "syncPolicy": {"syncOptions": list(way.sync_options)},
            "ignoreDifferences": list(way.ignore),
        }
        self._application = self.cluster.apply(application)
        self._once(lambda stored: dig(stored, "status", "sync"), "the first comparison")

    def try_sync(self, *, force=False):
        revision = self._push()
        self._catch_up()
        sync = {
            "revision": revision,
            "syncOptions": list(self._way.sync_options),
            "syncStrategy": {"hook": {"force": force}},
        }
        request = {"operation": {"sync": sync}, "status": {"operationState": None}}
        self.cluster.patch(self._application, request)
        stored = self._once(lambda stored: "operation" not in stored, "the sync")
        state = stored["status"]["operationState"]
        return "" if state["phase"] == "Succeeded" else state["message"]

    def drift(self):
        """What is OutOfSync after a refresh."""
        revision = self._push()
        self._catch_up()
        status = self._refresh()
        errors = [found for found in mappings(status, "conditions") if "Error" in found["type"]]
        assert not errors, errors
        assert status["sync"]["revision"] == revision
        assert len(status["resources"]) == len(self.git), status["resources"]
        differing = (found for found in status["resources"] if found["status"] != "Synced")
        return [f"{found['kind']}/{found['name']}" for found in differing]

    def abandon(self):
        self.cluster.delete(self._application)

    def _refresh(self):
        self.cluster.patch(self._application, {"metadata": {"annotations": {REFRESH: "normal"}}})
        stored = self._once(lambda stored: REFRESH not in annotations_of(stored), "the refresh")
        return stored["status"]

    def _catch_up(self):
        """The controller syncs and compares from a cache, which lags behind the API server."""

        def is_current():
            stored = {
                (obj["kind"], name_of(obj)): dig(
                    self.cluster.get(obj), "metadata", "resourceVersion"
                )
                for obj in self.git
            }
            if self._argo_cd.compared(self.namespace) == stored:
                return True
            self._refresh()
            return False

        self._argo_cd.process.wait_until(is_current, "its cache", 30)

    def _push(self):
        """The commit that holds `self.git`."""
        manifests = yaml.safe_dump_all(self.git)
        if manifests != self._pushed:
            (self._repository / "app.yaml").write_text(manifests)
            self._git("add", "app.yaml")
            self._git("commit", "--message=Release")
            self._pushed = manifests
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(command, cwd=self._repository, env=env, text=True).strip()

    def _once(self, holds, what):
        def found():
            stored = self.cluster.get(self._application)
            return stored if holds(stored) else None

        return self._argo_cd.process.wait_until(found, what)
