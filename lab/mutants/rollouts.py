"""Drives a release of each mutant through the real Argo Rollouts controller.

    SERVEGATE_UPSTREAM=... python -m lab.mutants.rollouts PATH_OF_THE_CONTROLLER

It plays the ReplicaSet and Job controllers: every Pod is ready, and every Job succeeds. The
controller listens on all interfaces, so give it a network namespace with only loopback.

It runs only the mutants that `verdicts.jsonl` lacks: delete a line to have it run again.
"""

import contextlib
import itertools
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lab import LabError, crds
from lab.cluster import LocalCluster, load, namespace
from lab.mutants.metrics import metrics_server, pointed_at
from lab.mutants.mutations import (
    Mutant,
    Verdict,
    applications,
    mutants,
    read_verdicts,
    write_verdicts,
)
from lab.processes import Process, free_port
from servegate.kube.client import ApiError
from servegate.objects.fields import Field
from servegate.objects.raw import Json, namespace_of
from servegate.systems.rollouts.controller import INSTANCE_LABEL

SYSTEM, SEED, EACH_APP = "rollouts", 1, 34
_AT_ONCE = 30
# Seconds without progress. The applications pause for one, and a failed measurement for ten.
_NUDGED_AFTER, _DOUBTED_AFTER, _HANGS_AFTER, _GIVEN_UP_AFTER = 4, 10, 25, 180
_IN_VAIN, _CONTROL = 3, "control"
_PLACES = itertools.count()
# The first object of such an application is the controller's Deployment.
_FLAGGED, _ARGUMENTS = "flags-", "spec.template.spec.containers[].args[]"
_PROGRESS = ("phase", "currentStepIndex", "currentPodHash", "stableRS", "availableReplicas")
_ARGO = "/apis/argoproj.io/v1alpha1"
ROUTER_KINDS = (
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
    begun: float
    changed: float
    progress: object = None
    # The version that the last nudge made, and how many nudges were reconciled in vain.
    nudge: int = 0
    nudged: float = 0
    in_vain: int = 0
    # The first revision, once the second has been sent.
    first: str = ""


def start_controller(cluster: LocalCluster, program: str, *flags: str) -> Process:
    cluster.apply(namespace("argo-rollouts"))
    # The controller cannot write a run's status through a stand-in, which has that subresource.
    folder = crds.upstream_folder() or Path()
    crds.install_missing(cluster, *load(folder / "crds" / f"{crds.ROLLOUTS}-analysis.yaml"))
    command = [
        *(program, f"--kubeconfig={cluster.kubeconfig}", "--leader-elect=false"),
        *(f"--metricsPort={free_port()}", f"--healthzPort={free_port()}", "--logformat=json"),
        *("--aws-verify-target-group=false", "--qps=1000", "--burst=2000", *flags),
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


def all_mutants() -> list[Mutant]:
    """A sample of each application's, and each flag and instance label dropped and misspelt."""
    found = [e for e in mutants(SYSTEM, SEED, EACH_APP) if not e.app.startswith(_FLAGGED)]
    unavailable = (1, "spec", "strategy", "canary", "maxUnavailable")
    found += [
        e for v in (-1, "one") if (e := Mutant("workload", "set", unavailable, v)) not in found
    ]
    for app, objects in applications(SYSTEM).items():
        if app.startswith(_FLAGGED):
            found.append(Mutant(app, "none"))
            labels = Field(objects).objects[-1].at("metadata.labels").entries
            for field in (*Field(objects).objects[0].select(_ARGUMENTS), *labels):
                found.append(Mutant(app, "drop", tuple(field.path)))
                # With a misspelt name, the controller does not start.
                if "=" in field.text or not field.text.startswith("--"):
                    found.append(Mutant(app, "set", tuple(field.path), field.text[:-1]))
    return found


def _begin(cluster: LocalCluster, mutant: Mutant, place: str, objects: list[Json]) -> _Trial:
    for entry in objects:
        entry["metadata"]["namespace"] = place
    cluster.apply(namespace(place), *objects)
    workload = next((each for each in objects if each["kind"] == "Deployment"), objects[-1])
    return _Trial(mutant, workload, time.monotonic(), time.monotonic())


def _advance(
    cluster: LocalCluster, trial: _Trial, rollout: Json, parts: list[Json], reconciled: int
) -> Verdict | None:
    """`parts` are its runs, experiments and ReplicaSets."""
    status, now = Field(rollout)["status"], time.monotonic()
    if any(field.text == "InvalidSpec" for field in status.select("conditions[].type")):
        return Verdict.REFUSED
    if status["abort"]:
        return Verdict.ABORTED
    stable = status["stableRS"].text
    if status["phase"].text == "Healthy" and stable and stable != trial.first:
        if trial.first:
            return Verdict.COMPLETED
        trial.first = stable
        revised = {"template": {"metadata": {"annotations": {"replaces": stable}}}}
        cluster.patch(trial.workload, {"spec": revised})
    progress = [
        Field(entry)["status"][key].value for entry in (rollout, *parts) for key in _PROGRESS
    ]
    if progress != trial.progress:
        trial.progress, trial.changed, trial.in_vain, trial.nudge = progress, now, 0, 0
    if 0 < trial.nudge <= reconciled:
        trial.in_vain, trial.nudge = trial.in_vain + 1, 0
    if now - max(trial.changed, trial.nudged) > _NUDGED_AFTER:
        # The controller writes its own results into its cache, and can so miss an update.
        touch = {"metadata": {"annotations": {"nudge": str(now)}}}
        for part in parts:
            if part.get("kind") in ("AnalysisRun", "Experiment"):
                cluster.patch(part, touch)
        version = int(cluster.patch(rollout, touch)["metadata"]["resourceVersion"])
        trial.nudged, trial.nudge = now, trial.nudge or version
    return None


def _clear(cluster: LocalCluster, place: str) -> None:
    """No garbage collector runs."""
    owned = [
        f"{_ARGO}/namespaces/{place}/{each}" for each in ("rollouts", "experiments", "analysisruns")
    ]
    for path in (*owned, f"/apis/apps/v1/namespaces/{place}/replicasets"):
        cluster.api.request("DELETE", path)


def _read_log(log: BinaryIO, reconciled: dict[str, int], errors: dict[str, str]) -> None:
    """By namespace: the last version of its mutant that was reconciled, and the last error."""
    for line in log:
        with contextlib.suppress(ValueError, KeyError):
            entry = json.loads(line)
            if entry.get("rollout") == _CONTROL:
                continue
            if entry["level"] in ("error", "warning"):
                errors[entry["namespace"]] = entry["msg"]
            elif entry["msg"] == "Reconciliation completed" and "rollout" in entry:
                reconciled[entry["namespace"]] = int(entry["resourceVersion"])


def _parts(cluster: LocalCluster) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for path in (f"{_ARGO}/analysisruns", f"{_ARGO}/experiments", "/apis/apps/v1/replicasets"):
        for each in cluster.api.request("GET", path)["items"]:
            found[namespace_of(each)].append(each)
    return found


def run_mutants(
    cluster: LocalCluster, controller: Process, host: str, waiting: list[Mutant]
) -> Iterator[tuple[Mutant, Verdict, str]]:
    """Each verdict, with what the controller said.

    A busy machine must not make a hang. So a mutant hangs only if, since its last progress, the
    controller has reconciled it again and again, and has taken a control, which is a new copy of
    its healthy application, through a whole release.
    """
    running: dict[str, _Trial] = {}
    reconciled: dict[str, int] = {}
    errors: dict[str, str] = {}
    # When the last control that completed was begun, by application.
    controlled: dict[str, float] = defaultdict(float)
    with controller.log.open("rb") as log:
        while waiting or running:
            if controller.popen.poll() is not None:
                raise LabError(f"the controller ended:\n{controller.output()[-3000:]}")
            controls = {
                Mutant(each.mutant.app, "none")
                for each in running.values()
                if controlled[each.mutant.app] < each.changed < time.monotonic() - _DOUBTED_AFTER
            } - {each.mutant for each in running.values()}
            room = min(len(waiting), _AT_ONCE - len(running), 10)
            for mutant in (*controls, *(waiting.pop() for _ in range(room))):
                place = f"m{next(_PLACES)}"
                try:
                    objects = [pointed_at(host, entry) for entry in mutant.objects(SYSTEM)]
                    running[place] = _begin(cluster, mutant, place, objects)
                except ApiError as error:
                    yield mutant, Verdict.REJECTED, str(error)
            play_pods(cluster)
            _read_log(log, reconciled, errors)
            parts = _parts(cluster)
            for rollout in cluster.api.request("GET", f"{_ARGO}/rollouts")["items"]:
                place = namespace_of(rollout)
                trial = running[place]
                app, healthy = trial.mutant.app, trial.mutant.change == "none"
                verdict = _advance(cluster, trial, rollout, parts[place], reconciled.get(place, 0))
                idle = time.monotonic() - trial.changed
                if healthy and (verdict not in (None, Verdict.COMPLETED) or idle > _GIVEN_UP_AFTER):
                    raise LabError(f"the healthy {app} does not complete: {rollout.get('status')}")
                if healthy and verdict:
                    controlled[app] = trial.begun
                overtaken = controlled[app] > trial.changed and not healthy
                if not verdict and overtaken and trial.in_vain >= _IN_VAIN and idle > _HANGS_AFTER:
                    verdict = Verdict.HANGS
                if verdict:
                    said = Field(rollout).at("status.message").text
                    yield running.pop(place).mutant, verdict, f"{said}; {errors.get(place, '')}"
                    _clear(cluster, place)
            time.sleep(0.5)


def _control_for(deployment: Json, flags: list[str]) -> tuple[str, list[Json]]:
    """A Rollout that the controller with these flags takes, and its namespace."""
    given = dict(flag.partition("=")[::2] for flag in flags)
    place = given["--namespace"] if "--namespaced" in given else f"m{next(_PLACES)}"
    labels = {INSTANCE_LABEL: given["--instance-id"]} if "--instance-id" in given else {}
    template = {
        "metadata": {"labels": {"app": _CONTROL}},
        "spec": deployment["spec"]["template"]["spec"],
    }
    spec = {
        "selector": {"matchLabels": {"app": _CONTROL}},
        "template": template,
        "strategy": {"canary": {}},
    }
    metadata = {"name": _CONTROL, "labels": labels}
    return place, [
        {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Rollout",
            "metadata": metadata,
            "spec": spec,
        }
    ]


def run_with_flags(
    cluster: LocalCluster, program: str, mutant: Mutant
) -> tuple[Mutant, Verdict, str]:
    """With a controller of its own.

    It also hangs if that controller never looks at it, while it takes a control through three
    releases.
    """
    deployment, *objects = mutant.objects(SYSTEM)
    place = f"m{next(_PLACES)}"
    written = (field.text for field in Field(deployment).select(_ARGUMENTS))
    # In a Pod, the namespace defaults to the Pod's own.
    flags = [f"--namespace={namespace_of(deployment)}"]
    flags += [each.replace("--namespace=default", f"--namespace={place}") for each in written]
    trial = _begin(cluster, mutant, place, objects)
    home, plain = _control_for(deployment, flags)
    control, releases = _begin(cluster, mutant, home, plain), list[float]()
    reconciled: dict[str, int] = {}
    errors: dict[str, str] = {}
    (cluster.folder / "rollouts.log").unlink(missing_ok=True)
    controller = start_controller(cluster, program, *flags)

    def verdict() -> Verdict | None:
        play_pods(cluster)
        _read_log(log, reconciled, errors)
        rollout, witness = cluster.get(objects[-1]) or {}, cluster.get(plain[0]) or {}
        if _advance(cluster, control, witness, [], 0) is Verdict.COMPLETED:
            releases.append(time.monotonic())
            control.first = ""
        found = _advance(cluster, trial, rollout, [], reconciled.get(place, 0))
        overtaken = sum(release > trial.changed for release in releases) >= _IN_VAIN
        stuck = trial.in_vain >= _IN_VAIN or (place not in reconciled and "status" not in rollout)
        return found or (Verdict.HANGS if overtaken and stuck else None)

    try:
        with controller.log.open("rb") as log:
            found = controller.wait_until(verdict, f"a verdict on {mutant}", _GIVEN_UP_AFTER)
    finally:
        controller.kill()
    _clear(cluster, place)
    _clear(cluster, home)
    return mutant, found, errors.get(place, "" if place in reconciled else "never reconciled")


def _run_all(
    cluster: LocalCluster, program: str, host: str, waiting: list[Mutant]
) -> Generator[tuple[Mutant, Verdict, str], None, None]:
    flagged = [mutant for mutant in waiting if mutant.app.startswith(_FLAGGED)]
    controller = start_controller(cluster, program)
    try:
        yield from run_mutants(cluster, controller, host, [e for e in waiting if e not in flagged])
    finally:
        controller.kill()
    yield from (run_with_flags(cluster, program, mutant) for mutant in flagged)


def main(program: str) -> None:
    if crds.upstream_folder() is None:
        raise LabError("the controller needs upstream's CRDs: set SERVEGATE_UPSTREAM")
    everything, verdicts = all_mutants(), read_verdicts(SYSTEM)
    about = {"controller": crds.ROLLOUTS, "seed": SEED}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(Path(folder)) as cluster,
        metrics_server() as host,
    ):
        routers = [crds.stand_in(group, kind, [version]) for group, kind, version in ROUTER_KINDS]
        cluster.apply(*routers)
        crds.install(cluster, crds.ROLLOUTS, crds.ISTIO)
        waiting = [each for each in everything if each not in verdicts]
        with contextlib.closing(_run_all(cluster, program, host, waiting)) as outcomes:
            for mutant, verdict, said in outcomes:
                print(verdict, mutant, said, flush=True)
                verdicts[mutant] = verdict
                write_verdicts(SYSTEM, about, {e: verdicts[e] for e in everything if e in verdicts})


if __name__ == "__main__":
    main(sys.argv[1])
