"""The ways in which a manifest reaches a cluster, each with the real tool."""

import json
import subprocess

import pytest

from lab.tools import installed

HELMS = {"helm3": ("helm-3", ["kubernetes-helm 3.*"]), "helm4": ("helm", ["kubernetes-helm"])}
# `moved` applies client-side once, and server-side from then on.
WAYS = ["client", "server", "moved", *HELMS]
every_way = pytest.mark.parametrize("way", WAYS)


class Applier:
    """One application in one namespace. Helm deletes what an apply omits, and kubectl does not."""

    def __init__(self, cluster, namespace, way, folder):
        self.cluster, self.namespace, self.way, self.folder = cluster, namespace, way, folder
        self._applied = False

    def attempt(self, *objects, flags=()):
        """The finished process. Warnings and denials are in its `stderr`."""
        manifest = "\n---\n".join(map(json.dumps, objects))
        result = (self._helm if self.way in HELMS else self._kubectl)(manifest, flags)
        self._applied |= result.returncode == 0
        return result

    def apply(self, *objects, flags=()):
        result = self.attempt(*objects, flags=flags)
        assert result.returncode == 0, result.stderr
        return result

    def _kubectl(self, manifest, flags):
        if self.way == "server" or (self.way == "moved" and self._applied):
            flags = ["--server-side", *flags]
        command = ["apply", f"--namespace={self.namespace}", "-f-", *flags]
        return self.cluster.kubectl(*command, stdin=f"---\n{manifest}", check=False)

    def _helm(self, manifest, flags):
        chart = self.folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
        # As a file, since JSON has braces that a template would read.
        (chart / "manifest.txt").write_text(manifest)
        (chart / "templates/all.yaml").write_text('{{ .Files.Get "manifest.txt" }}')
        program = installed(*HELMS[self.way]) / "helm"
        command = ["upgrade", "--install", "app", chart, f"--namespace={self.namespace}", *flags]
        environment = {"HOME": str(self.folder), "KUBECONFIG": str(self.cluster.kubeconfig)}
        return subprocess.run([program, *command], env=environment, capture_output=True, text=True)
