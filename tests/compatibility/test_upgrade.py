"""From the chart and the code of release 0.1 to these, and back, under a flow of writes.

The tests play the kubelet and the Service. SERVEGATE_UPGRADES=1 adds the slower ways to upgrade.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from lab import ROOT, LabError, chart, crds, seldon, webhook
from lab.cluster import LocalCluster, reference
from lab.cluster import namespace as namespace_named
from lab.pod import arguments_of
from lab.processes import eventually
from lab.proxy import Proxy
from lab.tools import OLDEST_KUBERNETES, installed
from servegate.engine.objects import mapping
from servegate.kube.client import ApiError
from servegate.kube.registration import call_through
from tests.rollouts import builders as rollouts
from tests.support.appliers import HELMS
from tests.support.policies import policy
from tests.support.seldon import THREE_MIRRORS, mirrors, three_shadows, weights
from tests.support.traffic import without_failure

FIRST_RELEASE = "64a3261"
HOME = "servegate"
DEPLOYMENT = reference("apps/v1", "Deployment", HOME, HOME)
CA = reference("v1", "Secret", "servegate-ca", HOME)
# With Fail, a call that goes wrong is a write that fails.
VALUES = ("--set=webhooks.failurePolicy=Fail", "--set=policy.mode=enforce")
PIN = "--set-string=policy.rulesAsOf=0.1"
NO_TRIALS = policy(
    "no-trials",
    custom=[
        {
            "id": "no-trials",
            "kinds": ["Rollout"],
            "expression": "object.metadata.name != 'trial'",
            "message": "trials run elsewhere",
        }
    ],
)


class Way(NamedTuple):
    # Empty to apply the rendered chart with kubectl, as install.yaml is.
    helm: str
    flags: tuple[str, ...]
    applies_crd: bool
    rolls_back: bool
    kubernetes: str | None = None


WAYS = {
    "pinned": Way("helm4", ("--reset-then-reuse-values", PIN), applies_crd=True, rolls_back=True),
    "helm3": Way("helm3", ("--reuse-values",), False, True, OLDEST_KUBERNETES),
    "kubectl": Way("", VALUES, applies_crd=True, rolls_back=False),
    "old-chart-again": Way("helm4", VALUES, applies_crd=False, rolls_back=False),
}


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    git = ["git", "-C", ROOT, "archive", FIRST_RELEASE, "webhook", "manifests/chart"]
    archive = shutil.which("git") and subprocess.run(git, capture_output=True).stdout
    if not archive:
        pytest.skip(f"git's history lacks release 0.1, commit {FIRST_RELEASE}: fetch all of it")
    folder = tmp_path_factory.mktemp("0.1")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    command = folder / "servegate"
    python = f"PYTHONPATH='{folder}/webhook' exec '{sys.executable}'"
    command.write_text(f'#!/bin/sh\n{python} -m servegate "$@"\n')
    command.chmod(0o755)
    assert subprocess.check_output([command, "--version"], text=True) == "servegate 0.1.0\n"
    return folder


def served_on(port, source, target):
    """A copy of a chart whose Service leads to a local port."""
    shutil.copytree(source, target)
    for file, old, new in [
        ("_helpers.tpl", "name: servegate, path:", f"name: servegate, port: {port}, path:"),
        (
            "deployment.yaml",
            "spec:\n  selector: {{- $selector | nindent 4 }}",
            "spec:\n  type: ExternalName\n  externalName: localhost",
        ),
    ]:
        path = target / "templates" / file
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    return target


class Pod(webhook.Servegate):
    """It keeps the image and the args that it was made with, and its files follow the ConfigMap."""

    def __init__(self, cluster, first_release):
        self._installed[cluster] = []
        super().__init__(cluster, ["--shutdown-delay=2s"])
        self.spec = mapping(cluster.get(DEPLOYMENT), "spec", "template", "spec")
        is_old = self.spec["containers"][0]["image"].endswith(":0.1.0")
        self.command = first_release / "servegate" if is_old else webhook.COMMAND

    def mount(self):
        stored = self.cluster.get(reference("v1", "ConfigMap", HOME, HOME))
        arguments = arguments_of(self.cluster, self.spec, HOME, self.folder)
        for file in (self.folder / "config").iterdir():
            if file.name not in stored["data"]:
                file.unlink()
        return arguments

    def launch(self, kubeconfig=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(webhook, "COMMAND", self.command)
            return super().launch(kubeconfig)


class Writes:
    """Each round must go as it would with nothing changing."""

    def __init__(self, cluster, *, pinned):
        self.cluster, self.pinned, self.rounds = cluster, pinned, 0
        # Only a rule of 0.2 denies this name. Stored, it is to stay editable.
        self.faulty = rollouts.rollout(None, [{"setWeight": 10}, {"pause": {}}])
        self.faulty["spec"]["template"]["spec"]["containers"][0]["name"] = "Not_valid"

    def __call__(self, _thread, count):
        cluster, model = self.cluster, three_shadows()
        model["spec"]["annotations"] = {"count": str(count)}
        route = seldon.reconcile(cluster, cluster.apply(model))
        assert (mirrors(route), weights(route)) == (THREE_MIRRORS, {"main": 100})
        self.faulty["spec"]["minReadySeconds"] = count % 100
        cluster.apply(self.faulty)
        if self.pinned:
            assert self.refusal("new") == ""
        assert "trials run elsewhere" in self.refusal("trial")
        # Of a kind that only the new chart sends, to a route that only the new code has.
        template = reference("flagger.app/v1beta1", "AlertProvider", "alerts", "default")
        cluster.delete(
            cluster.create(template | {"spec": {"type": "slack", "address": "http://a"}})
        )
        self.rounds += 1

    def refusal(self, name):
        try:
            self.cluster.create(self.faulty | {"metadata": {"name": name}}, dry_run=True)
        except ApiError as error:
            return str(error)
        return ""

    def some_more(self):
        enough = self.rounds + 3
        eventually(lambda: self.rounds >= enough, "rounds of writes without a failure")


def is_reached(cluster):
    with contextlib.suppress(ApiError):
        return [call_through(cluster.api, each) for each in ("mutate", "validate")]


def bundles(cluster):
    names = "mutatingwebhookconfigurations/servegate", "validatingwebhookconfigurations/servegate"
    each = "-o=jsonpath={range .items[*].webhooks[*]}{.clientConfig.caBundle};{end}"
    return set(cluster.kubectl("get", *names, each).stdout.split(";")[:-1])


@pytest.mark.parametrize("name", WAYS)
def test_there_and_back(name, first_release, tmp_path):
    way = WAYS[name]
    if name != "pinned" and not os.environ.get("SERVEGATE_UPGRADES"):
        pytest.skip("SERVEGATE_UPGRADES is not set")
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(tmp_path, way.kubernetes))
        service = stack.enter_context(Proxy([]))
        old = served_on(service.port, first_release / "manifests/chart", tmp_path / "old")
        new = served_on(service.port, chart.CHART, tmp_path / "new")
        pods, writes = [], Writes(cluster, pinned=PIN in way.flags)

        def helm(*arguments):
            if not way.helm:
                flags = (f"--namespace={HOME}", "--include-crds", "--set=createNamespace=true")
                manifest = chart.helm("template", *arguments[1:], *flags)
                cluster.kubectl("apply", "-f-", stdin=manifest)
                return
            command = [installed(*HELMS[way.helm]) / "helm", *arguments, f"--namespace={HOME}"]
            environment = {"HOME": str(tmp_path), "KUBECONFIG": str(cluster.kubeconfig)}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                raise LabError(done.stderr)

        def start_a_pod():
            pods.append(pod := Pod(cluster, first_release))
            stack.callback(pod.stop)
            pod.start()
            service.backends.append(pod.port)
            return pod

        def roll():
            """Helm has changed all else, and the replica that leaves serves under that first."""
            leaving = pods[-1]
            leaving.mount()
            writes.some_more()
            coming = start_a_pod()
            writes.some_more()
            service.backends.remove(leaving.port)
            leaving.process.popen.terminate()
            assert leaving.process.popen.wait(30) == 0
            writes.some_more()
            assert coming.reviews()["validate"] > 0
            eventually(lambda: bundles(cluster) == trusted, "the same CA in every webhook")
            assert cluster.get(CA)["data"] == authority
            stored = cluster.get(NO_TRIALS)
            assert (stored["spec"], stored["status"]["inForce"]) == (NO_TRIALS["spec"], "Yes")
            assert cluster.get(demoted) == demoted

        crds.install(cluster, crds.SELDON, crds.ISTIO, crds.ROLLOUTS, crds.FLAGGER, real=False)
        cluster.apply(namespace_named("seldon-system"), seldon.operator(ISTIO_ENABLED="true"))
        cluster.apply(namespace_named("istio-system"), seldon.istiod())
        helm("install", HOME, old, "--create-namespace", *VALUES)
        first = start_a_pod()
        eventually(lambda: is_reached(cluster), "the API server to call release 0.1")
        cluster.apply(NO_TRIALS)
        eventually(lambda: writes.refusal("trial"), "the policy")
        demoted = cluster.create(three_shadows(name="at-rest"))
        later = policy("later", controllers=[{"name": "flagger", "version": "1.44"}])
        authority, trusted = cluster.get(CA)["data"], bundles(cluster)

        with without_failure(writes):
            if way.applies_crd:
                cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", new / "crds")
            helm("upgrade", HOME, new, *way.flags)
            roll()
            assert writes.pinned or "rollout-pod-template" in writes.refusal("new")
            # Should the upgrade stall, a replica of 0.1 must be able to start again.
            first.mount()
            validate = [first.command, "policy", "validate", first.folder / "config/policy.yaml"]
            assert subprocess.run(validate, capture_output=True).returncode == 0
            cluster.apply(later)
            helm(*(("rollback", HOME) if way.rolls_back else ("upgrade", HOME, old, *VALUES)))
            roll()
        assert writes.refusal("new") == ""
        eventually(lambda: mapping(cluster.get(later), "status").get("inForce") == "Partly")
        assert cluster.get(later)["spec"] == later["spec"]
        assert [each.command == webhook.COMMAND for each in pods] == [False, True, False]
        for each in pods:
            assert '"traceback"' not in each.log()
