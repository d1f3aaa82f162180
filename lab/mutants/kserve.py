"""Gives each mutant to the real KServe manager, in Standard mode and behind its own webhooks.

    SERVEGATE_UPSTREAM=... python -m lab.mutants.kserve PATH_OF_THE_MANAGER [APP...]

With applications named, the verdicts on the others are kept. "refused" is an error that the
manager keeps logging; "aborted" is a Pod that the API server or KServe's injector refuses.
It plays the kubelet, the quota controller and the ServiceAccount admission plugin. The manager's
webhook listens on all interfaces, so give it a network namespace with only loopback.
"""

import contextlib
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lab import LabError, crds
from lab.cluster import LocalCluster, load, namespace, reference
from lab.mutants.mutations import FOLDER, Mutant, Verdict, mutants, read_verdicts, write_verdicts
from lab.processes import LOOPBACK, Process, free_port
from lab.webhook import local_service, point_at
from servegate.certs.issue import issue_leaf
from servegate.kube.client import ApiError
from servegate.objects.fields import Field
from servegate.objects.raw import Json, clone, name_of, namespace_of

SYSTEM, SEED, EACH_APP = "kserve/standard", 1, 48
CONFIG = FOLDER / f"{SYSTEM}-config.yaml"
_AT_ONCE = 24
# Errors in a row that make a failure, and rounds without any evidence that end the wait for it.
_ERRORS, _SILENT_ROUNDS = 3, 150
_RACES = ("the object has been modified", "already exists", "failed calling webhook")
_GROUP, _WEBHOOK = "serving.kserve.io", "kserve-webhook-server-service"

_Verdicts = Iterator[tuple[Mutant, Verdict, str]]


def _validators(mutators: Json) -> Json:
    webhooks = []
    for version, kind in (("v1beta1", "inferenceservice"), ("v1alpha1", "servingruntime")):
        webhook = clone(mutators["webhooks"][0]) | {"name": f"{kind}.{_GROUP}"}
        webhook["clientConfig"]["service"]["path"] = f"/validate-serving-kserve-io-{version}-{kind}"
        webhook["rules"][0] |= {"apiVersions": [version], "resources": [f"{kind}s"]}
        webhooks.append(webhook)
    return mutators | {"kind": "ValidatingWebhookConfiguration", "webhooks": webhooks}


def _install(cluster: LocalCluster, upstream: Path, port: int) -> None:
    for crd in load(upstream / "crds" / f"{crds.KSERVE}.yaml"):
        cluster.create(crd)
    # The manager does not start without these two.
    for kind in ("TrainedModel", "InferenceGraph"):
        cluster.create(crds.stand_in(_GROUP, kind, ["v1alpha1"]))
    # A list waits until its kind is served.
    for kind in ("ClusterServingRuntime", "ServingRuntime", "TrainedModel", "InferenceGraph"):
        cluster.list(reference(f"{_GROUP}/v1alpha1", kind))
    cluster.list(reference(f"{_GROUP}/v1beta1", "InferenceService"))
    *objects, mutators = load(upstream / "kserve-install-v0.20.0.yaml")
    data = next(entry["data"] for entry in objects if entry["kind"] == "ConfigMap")
    for section, settings in load(CONFIG)[0]["data"].items():
        data[section] = json.dumps(json.loads(data[section]) | json.loads(settings))
    point_at(mutators, port, cluster.ca.certificate)
    cluster.apply(*objects, local_service("kserve", _WEBHOOK), mutators, _validators(mutators))


def _start(cluster: LocalCluster, program: str, port: int) -> Process:
    certificates = cluster.folder / "k8s-webhook-server/serving-certs"
    certificates.mkdir(parents=True)
    leaf = issue_leaf(cluster.ca, [f"{_WEBHOOK}.kserve.svc"])
    (certificates / "tls.crt").write_bytes(leaf.certificate)
    (certificates / "tls.key").write_bytes(leaf.key)
    flags = [f"--{each}-addr={LOOPBACK}:{free_port()}" for each in ("metrics", "health-probe")]
    env = dict.fromkeys(["HOME", "TMPDIR"], str(cluster.folder))
    env |= {"KUBECONFIG": str(cluster.kubeconfig), "POD_NAMESPACE": "kserve"}
    return Process([program, *flags, f"--webhook-port={port}"], cluster.folder / "kserve.log", env)


def _create(cluster: LocalCluster, place: str, objects: list[Json]) -> None:
    for entry in objects:
        entry["metadata"]["namespace"] = place
        stored = cluster.create(entry)
        if entry["kind"] == "ResourceQuota" and (hard := stored["spec"].get("hard")):
            status = {"hard": hard, "used": dict.fromkeys(hard, "0")}
            cluster.patch(entry, {"status": status}, "status")


def _refusal(cluster: LocalCluster, mutant: Mutant, deployment: Json) -> str:
    """Why a ReplicaSet could not create its Pod."""
    template = deployment["spec"]["template"]
    accounts = [name_of(e) for e in mutant.objects(SYSTEM) if e["kind"] == "ServiceAccount"]
    if template["spec"].get("serviceAccountName", "default") not in ("default", *accounts):
        return "its ServiceAccount is missing"
    pod = reference("v1", "Pod", "replica", namespace_of(deployment))
    pod["metadata"] |= template["metadata"]
    try:
        cluster.create(template | pod, dry_run=True)
    except ApiError as error:
        return str(error)
    return ""


def _play_deployments(cluster: LocalCluster) -> dict[str, list[Json]]:
    """Makes each available, and returns them by namespace."""
    found = defaultdict(list)
    for each in cluster.api.request("GET", "/apis/apps/v1/deployments")["items"]:
        found[namespace_of(each)].append(each)
        if not each["status"]:
            conditions = [{"type": kind, "status": "True"} for kind in ("Available", "Progressing")]
            conditions[1]["reason"] = "NewReplicaSetAvailable"
            typed = each | {"apiVersion": "apps/v1", "kind": "Deployment"}
            # The manager may have deleted it since.
            with contextlib.suppress(ApiError):
                cluster.patch(typed, {"status": {"conditions": conditions}}, "status")
    return found


def _new_errors(manager: Process) -> Iterator[list[Json]]:
    """Each step gives the reconciler's errors since the one before."""
    with manager.log.open() as log:
        rest = ""
        while manager.popen.poll() is None:
            *lines, rest = (rest + log.read()).split("\n")
            entries = [json.loads(line) for line in lines if '"Reconciler error"' in line]
            yield [e for e in entries if not any(race in e["error"] for race in _RACES)]
    raise LabError(f"the manager ended:\n{manager.output()[-3000:]}")


def run_mutants(cluster: LocalCluster, manager: Process, everything: list[Mutant]) -> _Verdicts:
    # Healthy applications first: a fault of this harness shows in them.
    waiting = sorted(enumerate(everything), key=lambda each: each[1].change == "none")
    prepared: dict[str, Mutant] = {}
    running: dict[str, tuple[Mutant, int]] = {}
    errors = defaultdict(list)
    for now, logged in enumerate(_new_errors(manager)):
        for entry in logged:
            errors[entry["namespace"]].append(entry["error"])
        # Neighbours come a round early, so that the manager's cache has them.
        for place, mutant in prepared.items():
            try:
                _create(cluster, place, mutant.objects(SYSTEM)[-1:])
                running[place] = mutant, now
            except ApiError as error:
                yield mutant, Verdict.REJECTED, str(error)
        prepared = {}
        for _ in range(min(len(waiting), _AT_ONCE - len(running))):
            number, mutant = waiting.pop()
            try:
                cluster.create(namespace(f"m{number}"))
                _create(cluster, f"m{number}", mutant.objects(SYSTEM)[:-1])
                prepared[f"m{number}"] = mutant
            except ApiError as error:
                yield mutant, Verdict.REJECTED, str(error)
        time.sleep(0.3)
        services = cluster.api.request("GET", f"/apis/{_GROUP}/v1beta1/inferenceservices")["items"]
        deployments = _play_deployments(cluster)
        for service in (each for each in services if namespace_of(each) in running):
            place = namespace_of(service)
            mutant, since = running[place]
            conditions = Field(service).select("status.conditions[]")
            if any((e["type"].text, e["status"].text) == ("Ready", "True") for e in conditions):
                why = "".join(_refusal(cluster, mutant, each) for each in deployments[place])
                yield mutant, Verdict.ABORTED if why else Verdict.COMPLETED, why
            elif len(errors[place]) >= _ERRORS or "terminal error" in "".join(errors[place]):
                yield mutant, Verdict.REFUSED, errors[place][-1]
            elif now - since > _SILENT_ROUNDS:
                print("no evidence, so left out:", mutant, service.get("status"), file=sys.stderr)
            else:
                continue
            del running[place]
            # No garbage collector runs.
            cluster.delete(service)
            cluster.api.request("DELETE", f"/apis/apps/v1/namespaces/{place}/deployments")
        if not (waiting or prepared or running):
            return


def main(program: str, *apps: str) -> None:
    if (upstream := crds.upstream_folder()) is None:
        raise LabError("the manager needs upstream's CRDs: set SERVEGATE_UPSTREAM")
    everything = list(mutants(SYSTEM, SEED, EACH_APP))
    chosen = [each for each in everything if each.app in apps or not apps]
    verdicts, port = read_verdicts(SYSTEM) if apps else {}, free_port()
    with tempfile.TemporaryDirectory() as folder, LocalCluster(Path(folder)) as cluster:
        _install(cluster, upstream, port)
        manager = _start(cluster, program, port)
        try:
            manager.wait_until(lambda: "Starting workers" in manager.output(), "KServe to start")
            for mutant, verdict, why in run_mutants(cluster, manager, chosen):
                verdicts[mutant] = verdict
                print(json.dumps([verdict, *mutant, why]), flush=True)
        finally:
            manager.kill()
    about = {"controller": crds.KSERVE, "seed": SEED}
    write_verdicts(SYSTEM, about, {each: verdicts[each] for each in everything if each in verdicts})


if __name__ == "__main__":
    main(*sys.argv[1:])
