"""Drives a release of each mutant through the real Argo Rollouts controller.

    SERVEGATE_UPSTREAM=... python -m lab.mutants.rollouts PATH_OF_THE_CONTROLLER

It plays the ReplicaSet and Job controllers: every Pod is ready, and every Job succeeds. The
controller listens on all interfaces, so give it a network namespace with only loopback.
"""

import contextlib
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from lab import LabError, crds
from lab.cluster import LocalCluster, load, namespace
from lab.mutants.metrics import metrics_server, pointed_at
from lab.mutants.mutations import Mutant, Verdict, mutants, write_verdicts
from lab.processes import Process, free_port
from servegate.engine.fields import Field
from servegate.engine.objects import Json, clone, namespace_of
from servegate.kube.client import ApiError

SYSTEM, SEED, EACH_APP = "rollouts", 1, 34
_AT_ONCE = 60
# Seconds without a change of status. The applications pause for one.
_NUDGED_AFTER, _HANGS_AFTER = 4, 20
# On a busy machine, one round of playing the Pods can take that long.
_IDLE_ROUNDS = 12
_ARGO = "/apis/argoproj.io/v1alpha1"
_ROUTERS = (
    ("split.smi-spec.io", "TrafficSplit", "v1alpha1"),
    ("traefik.containo.us", "TraefikService", "v1alpha1"),
    ("getambassador.io", "Mapping", "v2"),
    ("apisix.apache.org", "ApisixRoute", "v2"),
)


@dataclass
class _Trial:
    mutant: Mutant
    # The Rollout, or the Deployment that it refers to.
    workload: Json
    changed: float
    nudged: float = 0
    progress: object = None
    idle_rounds: int = 0
    # The first revision, once the second has been sent.
    first: str = ""


def start_controller(cluster: LocalCluster, program: str) -> Process:
    cluster.apply(namespace("argo-rollouts"))
    # The controller cannot write a run's status through a stand-in, which has that subresource.
    folder = crds.upstream_folder() or Path()
    crds.install_missing(cluster, *load(folder / "crds" / f"{crds.ROLLOUTS}-analysis.yaml"))
    command = [
        *(program, f"--kubeconfig={cluster.kubeconfig}", "--leader-elect=false"),
        *(f"--metricsPort={free_port()}", f"--healthzPort={free_port()}", "--loglevel=warn"),
        *("--aws-verify-target-group=false", "--qps=1000", "--burst=2000"),
    ]
    env = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(cluster.folder)}
    return Process(command, cluster.folder / "rollouts.log", env)


def play_pods(cluster: LocalCluster) -> None:
    for each in cluster.api.request("GET", "/apis/apps/v1/replicasets")["items"]:
        count = each["spec"]["replicas"]
        if each["status"].get("availableReplicas", 0) != count:
            ready = dict.fromkeys(["replicas", "readyReplicas", "availableReplicas"], count)
            _report(cluster, each | {"apiVersion": "apps/v1", "kind": "ReplicaSet"}, ready)
    for each in cluster.api.request("GET", "/apis/batch/v1/jobs")["items"]:
        if not each["status"].get("conditions"):
            now = each["metadata"]["creationTimestamp"]
            done = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
            status = {"conditions": done, "startTime": now, "completionTime": now, "succeeded": 1}
            _report(cluster, each | {"apiVersion": "batch/v1", "kind": "Job"}, status)


def _report(cluster: LocalCluster, obj: Json, status: Json) -> None:
    # It may have been deleted since it was listed.
    with contextlib.suppress(ApiError):
        cluster.patch(obj, {"status": status}, "status")


def _begin(cluster: LocalCluster, mutant: Mutant, place: str, host: str) -> _Trial:
    objects = [pointed_at(host, each) for each in mutant.objects(SYSTEM)]
    for each in objects:
        each["metadata"]["namespace"] = place
    cluster.apply(namespace(place), *objects)
    workload = next((each for each in objects if each["kind"] == "Deployment"), objects[-1])
    return _Trial(mutant, workload, time.monotonic())


def _advance(cluster: LocalCluster, trial: _Trial, rollout: Json) -> Verdict | None:
    status, now = Field(rollout)["status"], time.monotonic()
    if any(each.text == "InvalidSpec" for each in status.select("conditions[].type")):
        return Verdict.REFUSED
    if status["abort"]:
        return Verdict.ABORTED
    stable = status["stableRS"].text
    if status["phase"].text == "Healthy" and stable and stable != trial.first:
        if trial.first:
            return Verdict.COMPLETED
        trial.first = stable
        revised = {"template": {"metadata": {"annotations": {"revision": "2"}}}}
        cluster.patch(trial.workload, {"spec": revised})
    keys = (
        "phase",
        "currentStepIndex",
        "currentPodHash",
        "stableRS",
        "availableReplicas",
        "canary",
    )
    if (progress := clone([status[key].value for key in keys])) != trial.progress:
        trial.progress, trial.changed, trial.idle_rounds = progress, now, 0
    trial.idle_rounds += 1
    if now - max(trial.changed, trial.nudged) > _NUDGED_AFTER:
        # The controller writes its own results into its cache, and can so miss an update.
        trial.nudged = now
        cluster.patch(rollout, {"metadata": {"annotations": {"nudge": str(now)}}})
    stuck = now - trial.changed > _HANGS_AFTER and trial.idle_rounds > _IDLE_ROUNDS
    return Verdict.HANGS if stuck else None


def _clear(cluster: LocalCluster, place: str) -> None:
    """No garbage collector runs."""
    owned = [
        f"{_ARGO}/namespaces/{place}/{each}" for each in ("rollouts", "experiments", "analysisruns")
    ]
    for path in (*owned, f"/apis/apps/v1/namespaces/{place}/replicasets"):
        cluster.api.request("DELETE", path)


def judge(cluster: LocalCluster, controller: Process, host: str) -> dict[Mutant, Verdict]:
    everything = list(mutants(SYSTEM, SEED, EACH_APP))
    waiting = list(enumerate(everything))
    # Healthy applications first: a fault of this harness shows in them.
    waiting.sort(key=lambda each: each[1].change == "none")
    running: dict[str, _Trial] = {}
    verdicts: dict[Mutant, Verdict] = {}
    while waiting or running:
        if controller.popen.poll() is not None:
            raise LabError(f"the controller ended:\n{controller.log.read_text()[-3000:]}")
        for _ in range(min(len(waiting), _AT_ONCE - len(running), 15)):
            number, mutant = waiting.pop()
            try:
                running[f"m{number}"] = _begin(cluster, mutant, f"m{number}", host)
            except ApiError as error:
                verdicts[mutant] = Verdict.REJECTED
                print(Verdict.REJECTED, mutant, error, flush=True)
        play_pods(cluster)
        for rollout in cluster.api.request("GET", f"{_ARGO}/rollouts")["items"]:
            place = namespace_of(rollout)
            if verdict := _advance(cluster, running[place], rollout):
                mutant = running.pop(place).mutant
                verdicts[mutant] = verdict
                print(verdict, mutant, Field(rollout).at("status.message").text, flush=True)
                _clear(cluster, place)
        time.sleep(0.3)
    return {each: verdicts[each] for each in everything}


def main(program: str) -> None:
    if crds.upstream_folder() is None:
        raise LabError("the controller needs upstream's CRDs: set SERVEGATE_UPSTREAM")
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(Path(folder)) as cluster,
        metrics_server() as host,
    ):
        routers = [crds.stand_in(group, kind, [version]) for group, kind, version in _ROUTERS]
        cluster.apply(*routers)
        crds.install(cluster, crds.ROLLOUTS, crds.ISTIO)
        controller = start_controller(cluster, program)
        try:
            verdicts = judge(cluster, controller, host)
        finally:
            controller.kill()
    write_verdicts(SYSTEM, {"controller": crds.ROLLOUTS, "seed": SEED}, verdicts)


if __name__ == "__main__":
    main(sys.argv[1])
