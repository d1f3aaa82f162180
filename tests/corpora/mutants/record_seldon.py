"""Gives each mutant to the real Seldon operator, behind its own webhook.

    SERVEGATE_UPSTREAM=... python -m tests.corpora.mutants.record_seldon OPERATOR [APP...]

With applications named, the verdicts on the others are kept.
It simulates the kubelet: every Deployment that the API server takes becomes ready. The operator's
webhook listens on all interfaces, so give it a network namespace with only loopback.
"""

import json
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import LabError, crds, seldon
from lab.cluster import LocalCluster, namespace
from lab.mutants.mutations import (
    Mutant,
    Verdict,
    applications,
    mutants,
    read_verdicts,
    write_verdicts,
)
from servegate.kube.client import ApiError
from servegate.objects.fields import Field
from servegate.objects.raw import Json, namespace_of
from tests.support.interop import Controllers, Kubelet
from tests.support.seldon_operator import Operator

SYSTEM, SEED, EACH_APP = "seldon", 1, 42
_HOME = "seldon-system"
_AT_ONCE = 16
# Seconds in one state. A write from a stale cache is Failed too, until the next attempt.
_FAILED_AFTER, _HANGS_AFTER = 3, 30
_MODELS = f"/apis/{seldon.API_VERSION}/seldondeployments"

_Verdicts = Iterator[tuple[Mutant, Verdict, str]]


@dataclass
class _Trial:
    mutant: Mutant
    since: float
    state: str = ""


def _can_be_simulated(mutant: Mutant) -> bool:
    """Of the operator's Deployment, only the variables reach the program."""
    changed = applications(SYSTEM)[mutant.app][int(mutant.path[0])] if mutant.path else {}
    return changed.get("kind") != "Deployment" or "env" in mutant.path


def _installation(mutant: Mutant) -> str:
    """The operator's variables and ConfigMap. Without its own: Istio, and that of `servers`."""
    own = {each["kind"]: each for each in mutant.objects(SYSTEM) if namespace_of(each) == _HOME}
    switches = {"ISTIO_ENABLED": "true"}
    if "Deployment" in own:
        env = Field(own["Deployment"]).select("spec.template.spec.containers[].env[]")
        switches = {each["name"].text: each["value"].text for each in env if each["name"]}
    usual = None if mutant.app == "servers" else applications(SYSTEM)["servers"][0]
    return json.dumps([switches, own.get("ConfigMap", usual)])


def _begin(cluster: LocalCluster, mutant: Mutant, place: str) -> None:
    cluster.create(namespace(place))
    for each in mutant.objects(SYSTEM):
        if namespace_of(each) != _HOME:
            each["metadata"]["namespace"] = place
            cluster.create(each)


def _clear(cluster: LocalCluster, place: str) -> None:
    """No garbage collector runs."""
    cluster.api.request("DELETE", _MODELS.replace("/v1/", f"/v1/namespaces/{place}/"))
    cluster.api.request("DELETE", f"/apis/apps/v1/namespaces/{place}/deployments")


def _verdict(trial: _Trial, status: Field) -> Verdict | None:
    if (state := status["state"].text) != trial.state:
        trial.state, trial.since = state, time.monotonic()
    waited = time.monotonic() - trial.since
    if state == "Available":
        return Verdict.COMPLETED
    stale = "already exists" in status["description"].text
    if state == "Failed" and waited > (_HANGS_AFTER if stale else _FAILED_AFTER):
        return Verdict.REFUSED
    return Verdict.HANGS if waited > _HANGS_AFTER else None


def _run_with(
    cluster: LocalCluster, operator: Operator, switches: Json, waiting: list[tuple[str, Mutant]]
) -> _Verdicts:
    running: dict[str, _Trial] = {}
    while waiting or running:
        if operator.has_panicked():
            # It has one worker, so the last object that it took up is the cause.
            log = operator.output()
            place = re.findall(r'Reconcile called.*?"(m\d+x*)[/"]', log)[-1]
            _clear(cluster, place)
            if place in running:
                yield running.pop(place).mutant, Verdict.ABORTED, log[log.index("panic: ") :][:900]
            operator.run(**switches)
            for trial in running.values():
                trial.since = time.monotonic()
        for _ in range(min(len(waiting), _AT_ONCE - len(running))):
            place, mutant = waiting.pop()
            try:
                _begin(cluster, mutant, place)
                running[place] = _Trial(mutant, time.monotonic())
            except ApiError as error:
                if "failed calling webhook" in str(error) and operator.has_panicked():
                    waiting.append((f"{place}x", mutant))
                    break
                yield mutant, Verdict.REJECTED, str(error)
        time.sleep(0.2)
        for model in cluster.api.request("GET", _MODELS)["items"]:
            place, status = namespace_of(model), Field(model)["status"]
            if not operator.has_panicked() and (verdict := _verdict(running[place], status)):
                _clear(cluster, place)
                yield running.pop(place).mutant, verdict, status["description"].text


def run_mutants(cluster: LocalCluster, operator: Operator, everything: list[Mutant]) -> _Verdicts:
    groups = defaultdict(list)
    for number, mutant in enumerate(everything):
        groups[_installation(mutant)].append((f"m{number}", mutant))
    for installation, waiting in sorted(groups.items(), key=lambda each: -len(each[1])):
        switches, config = json.loads(installation)
        cluster.delete(applications(SYSTEM)["servers"][0])
        cluster.apply(*filter(None, [config]))
        # Another ConfigMap restarts it too, so that its cache cannot lag.
        switches["INSTALLATION"] = installation
        try:
            operator.run(**switches)
        except LabError as error:
            # With its webhook down, nothing is admitted.
            yield from ((mutant, Verdict.REJECTED, str(error)[-300:]) for _, mutant in waiting)
        else:
            yield from _run_with(cluster, operator, switches, waiting)


def main(program: str, *apps: str) -> None:
    if crds.upstream_folder() is None:
        raise LabError("the operator needs upstream's CRDs: set SERVEGATE_UPSTREAM")
    everything = list(filter(_can_be_simulated, mutants(SYSTEM, SEED, EACH_APP)))
    chosen = [each for each in everything if each.app in apps or not apps]
    verdicts = {}
    with tempfile.TemporaryDirectory() as folder, LocalCluster(Path(folder)) as cluster:
        crds.install(cluster, crds.SELDON, crds.ISTIO)
        controllers = Controllers(cluster)
        try:
            with Kubelet(cluster):
                operator = Operator(cluster, controllers, program)
                for mutant, verdict, why in run_mutants(cluster, operator, chosen):
                    verdicts[mutant] = verdict
                    print(json.dumps([verdict, *mutant, why]), flush=True)
        finally:
            controllers.stop_all()
    verdicts = read_verdicts(SYSTEM) | verdicts if apps else verdicts
    about = {"controller": crds.SELDON, "seed": SEED}
    write_verdicts(SYSTEM, about, {each: verdicts[each] for each in everything if each in verdicts})


if __name__ == "__main__":
    main(*sys.argv[1:])
