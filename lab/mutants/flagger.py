"""Drives a release of each mutant through the real Flagger.

    SERVEGATE_UPSTREAM=... python -m lab.mutants.flagger PATH_OF_FLAGGER

Each mutant has a Flagger of its own, with the flags of the application's first object, so a crash
touches no other. It plays the Deployment and DaemonSet controllers: every Pod is ready. Flagger
listens on all interfaces, so give it a network namespace with only loopback. A run that is
interrupted keeps its verdicts, and the next runs the rest: delete them to start afresh.
"""

import contextlib
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import TextIO

from lab import LabError, crds
from lab.cluster import LocalCluster, namespace
from lab.mutants.metrics import metrics_server, pointed_at
from lab.mutants.mutations import FOLDER, Mutant, Verdict, mutants, read_verdicts, write_verdicts
from lab.processes import Process, free_port
from servegate.kube.client import ApiError
from servegate.objects.fields import Field
from servegate.objects.raw import Json, namespace_of

SYSTEM, SEED, EACH_APP = "flagger", 1, 45
_AT_ONCE = 90
# Of Flagger's own ticks without a change of status. A healthy release has one at most.
_HANGS_AFTER = 4
# Ticks are ten seconds apart. Each begins by reading the Canary, and may read it again.
_SAME_TICK = 9
_WORKLOADS = {"Deployment": "deployments", "DaemonSet": "daemonsets"}
_STAND_INS = (
    ("split.smi-spec.io", "TrafficSplit", "", "v1alpha1", "v1alpha2", "v1alpha3"),
    ("traefik.io", "TraefikService", "", "v1alpha1"),
    ("apisix.apache.org", "ApisixRoute", "", "v2"),
    ("projectcontour.io", "HTTPProxy", "httpproxies", "v1"),
    ("gloo.solo.io", "Upstream", "", "v1"),
    ("gateway.solo.io", "RouteTable", "", "v1"),
    ("keda.sh", "ScaledObject", "", "v1alpha1"),
    *(("appmesh.k8s.aws", f"Virtual{e}", "", "v1beta2") for e in ("Node", "Router", "Service")),
)
_READS_OF_CANARIES = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "verbs": ["get"],
            "resources": [{"group": "flagger.app", "resources": ["canaries"]}],
        }
    ],
}


@dataclass
class _Trial:
    mutant: Mutant
    target: Json | None
    flagger: Process
    number: int
    ticked: float = 0
    idle_ticks: int = 0
    progress: object = None
    released: bool = False


def _can_be_simulated(mutant: Mutant) -> bool:
    """Of Flagger's Deployment only the flags count. No client may turn to its vendor's address."""
    if mutant.path[:1] == (0,):
        return "args" in mutant.path
    providers = Field(mutant.objects(SYSTEM)).select("[].spec.provider")
    return all(e["address"] for e in providers if e["type"].text in ("datadog", "newrelic"))


def chosen() -> list[Mutant]:
    runnable = filter(_can_be_simulated, mutants(SYSTEM, SEED, sys.maxsize))
    by_app = groupby(runnable, lambda each: each.app)
    return [each for _, group in by_app for each in islice(group, EACH_APP + 1)]


def _begin(cluster: LocalCluster, program: str, host: str, mutant: Mutant, number: int) -> _Trial:
    place = f"m{number}"
    flagger, *objects = [pointed_at(host, each) for each in mutant.objects(SYSTEM)]
    for entry in objects:
        entry["metadata"]["namespace"] = place
    cluster.apply(namespace(place), *objects)
    flags = [
        field.text for field in Field(flagger).select("spec.template.spec.containers[].args[]")
    ]
    command = [
        *(program, f"-kubeconfig={cluster.kubeconfig}", f"-port={free_port()}"),
        *(f"-metrics-server=http://{host}", f"-namespace={place}", "-control-loop-interval=1s"),
        *(flag for flag in flags if flag != "-namespace=default"),
    ]
    process = Process(command, cluster.folder / f"{place}.log", {"GOMAXPROCS": "1"})
    target = next((each for each in objects if each["kind"] in _WORKLOADS), None)
    return _Trial(mutant, target, process, number)


def _play_pods(cluster: LocalCluster, running: dict[str, _Trial]) -> None:
    for kind, plural in _WORKLOADS.items():
        for each in cluster.api.request("GET", f"/apis/apps/v1/{plural}")["items"]:
            generation = each["metadata"]["generation"]
            trial = running.get(namespace_of(each))
            if trial and each["status"].get("observedGeneration") != generation:
                counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
                if kind == "DaemonSet":
                    counts = ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]
                status = dict.fromkeys(counts, each["spec"].get("replicas", 1))
                status["observedGeneration"] = generation
                typed = each | {"apiVersion": "apps/v1", "kind": kind}
                cluster.patch(typed, {"status": status}, "status")


def _count_ticks(audit: TextIO, running: dict[str, _Trial]) -> None:
    for line in audit.readlines():
        # The last line may be half written; a tick that is lost only delays a verdict.
        with contextlib.suppress(ValueError):
            event = json.loads(line)
            moment = datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp()
            trial = running.get(event["objectRef"]["namespace"])
            if trial and moment - trial.ticked > _SAME_TICK:
                trial.ticked, trial.idle_ticks = moment, trial.idle_ticks + 1


def _advance(cluster: LocalCluster, trial: _Trial, status: Field, control: int) -> Verdict | None:
    """`control` is the number of the youngest trial that has completed."""
    phase = status["phase"].text
    if phase == "Succeeded":
        return Verdict.COMPLETED
    if phase == "Failed":
        return Verdict.ABORTED
    if trial.flagger.popen.poll() is not None:
        return Verdict.REFUSED
    if not trial.ticked:
        return Verdict.REFUSED if control > trial.number else None
    if phase == "Initialized" and trial.target and not trial.released:
        trial.released = True
        revised = {"template": {"metadata": {"annotations": {"revision": "2"}}}}
        cluster.patch(trial.target, {"spec": revised})
    progress = [
        status[key].value for key in ("phase", "canaryWeight", "iterations", "failedChecks")
    ]
    if progress != trial.progress:
        trial.progress, trial.idle_ticks = progress, 0
    return Verdict.HANGS if trial.idle_ticks > _HANGS_AFTER else None


def _end(cluster: LocalCluster, place: str, trial: _Trial) -> str:
    """Gives the end of Flagger's log. No garbage collector runs."""
    trial.flagger.kill()
    for group, plural in (("flagger.app/v1beta1", "canaries"), ("apps/v1", "deployments")):
        cluster.api.request("DELETE", f"/apis/{group}/namespaces/{place}/{plural}")
    lines = trial.flagger.output().splitlines()
    said = [line for line in lines if line.startswith(("panic", "flag ", "invalid "))]
    return " ".join(said or [line.partition('"msg":')[2][:250] for line in lines[-4:]])


def run_mutants(
    cluster: LocalCluster, program: str, host: str, verdicts: dict[Mutant, Verdict]
) -> None:
    everything = chosen()
    # Healthy applications first: a fault of this harness shows in them. One more ends the queue.
    fresh = sorted((e for e in everything if e not in verdicts), key=lambda e: e.change != "none")
    waiting = list(enumerate([*fresh, everything[0]]))[::-1]
    running: dict[str, _Trial] = {}
    control = -1
    with (cluster.folder / "audit.log").open() as audit, contextlib.ExitStack() as started:
        while waiting or running:
            for _ in range(min(len(waiting), _AT_ONCE - len(running), 8)):
                number, mutant = waiting.pop()
                try:
                    running[f"m{number}"] = trial = _begin(cluster, program, host, mutant, number)
                    started.callback(trial.flagger.kill)
                except ApiError as error:
                    if error.status not in (400, 422, 500):
                        raise
                    verdicts[mutant] = Verdict.REJECTED
                    print(Verdict.REJECTED, mutant, error, flush=True)
            _play_pods(cluster, running)
            _count_ticks(audit, running)
            for canary in cluster.api.request("GET", "/apis/flagger.app/v1beta1/canaries")["items"]:
                trial = running[place := namespace_of(canary)]
                if verdict := _advance(cluster, trial, Field(canary)["status"], control):
                    verdicts[trial.mutant] = verdict
                    if verdict is Verdict.COMPLETED:
                        control = max(control, trial.number)
                    print(
                        verdict, trial.mutant, _end(cluster, place, running.pop(place)), flush=True
                    )
            time.sleep(1)


def main(program: str) -> None:
    if crds.upstream_folder() is None:
        raise LabError("the controller needs upstream's CRDs: set SERVEGATE_UPSTREAM")
    verdicts = read_verdicts(SYSTEM) if (FOLDER / SYSTEM / "verdicts.jsonl").exists() else {}
    with tempfile.TemporaryDirectory() as folder, metrics_server() as host:
        Path(folder, "policy.json").write_text(json.dumps(_READS_OF_CANARIES))
        flags = [
            f"--audit-policy-file={folder}/policy.json",
            f"--audit-log-path={folder}/audit.log",
        ]
        with LocalCluster(Path(folder), flags=flags) as cluster:
            for group, kind, plural, *versions in _STAND_INS:
                cluster.apply(crds.stand_in(group, kind, versions, plural=plural))
            crds.install(cluster, crds.FLAGGER, crds.ISTIO, crds.GATEWAY_API)
            try:
                run_mutants(cluster, program, host, verdicts)
            finally:
                ordered = {mutant: verdicts[mutant] for mutant in chosen() if mutant in verdicts}
                write_verdicts(SYSTEM, {"controller": crds.FLAGGER, "seed": SEED}, ordered)


if __name__ == "__main__":
    main(sys.argv[1])
