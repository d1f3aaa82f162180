"""A large cluster against one a tenth its size, and many files."""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.bench import REGO, Bench, backend_file, bench, target_of
from benchmarks.meters import in_turn, median, peer, pss_mib, row, seconds_of
from lab.webhook import COMMAND
from servegate.documents.write import to_yaml

SMALL, LARGE = 1_000, 10_000
_KINDS = "seldondeployments,inferenceservices,rollouts,canaries"


def _memory_row(what: str, mebibytes: float) -> None:
    figure = f"**{mebibytes:.0f} MiB**"
    row(f"Memory with {LARGE:,} {what} cached", figure, "under 150", mebibytes < 150)


def cache() -> None:
    population = workload.ingresses_and_canaries
    with bench(population(SMALL)) as small, bench(population(LARGE)) as large:
        names = [f"app-{number}" for number in range(SMALL // 2)]
        reviews = small.reviews(
            [build(name) for name in names for build in (workload.rollout, workload.canary)]
        )
        targets = [target_of(stand.servegate()) for stand in (small, large)]
        loads = in_turn([partial(target.load, reviews, 3) for target in targets])
        memory = pss_mib(targets[1].process)
    few, many = (median(1e6 / load.per_cpu_second for load in each) for each in loads)
    row(
        f"CPU for a Rollout's or Canary's review, {LARGE:,} Ingresses and Canaries cached",
        f"{many:.0f} µs; with {SMALL:,} cached {few:.0f}: **{many / few:.2f} times**",
        "at most 1.2 times",
        many <= 1.2 * few and not any(load.failed for each in loads for load in each),
    )
    _memory_row("Ingresses and Canaries", memory)


def audit() -> None:
    def auditing(stand: Bench) -> float:
        return seconds_of(COMMAND, "audit", "-ojson", f"--kubeconfig={stand.cluster.kubeconfig}")

    def getting(stand: Bench) -> float:
        own = (
            f"--kubeconfig={stand.cluster.kubeconfig}",
            f"--cache-dir={stand.folder / 'kubectl'}",
        )
        return seconds_of(stand.cluster.tools / "kubectl", *own, "get", _KINDS, "-A", "-ojson")

    with bench(workload.models(SMALL)) as small, bench(workload.models(LARGE)) as large:
        runs = [partial(auditing, small), partial(auditing, large), partial(getting, large)]
        few, many, kubectl = map(median, in_turn(runs, 3))
        servegate = target_of(large.servegate())
        time.sleep(15)
        memory = pss_mib(servegate.process)
    row(
        f"`audit` of {LARGE:,} objects",
        f"{many:.1f} s; `kubectl get -o json` {kubectl:.1f}: **{many / kubectl:.2f} times**",
        "no slower",
        many <= kubectl,
    )
    figures = f"{many:.1f} s; {few:.1f} s: **{many / few:.1f} times**"
    row(f"The same, against {SMALL:,}", figures, "at most 12 times", many <= 12 * few)
    _memory_row("objects of the four kinds", memory)


def check() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "models")
        folder.mkdir()
        for model in workload.seldon_deployments(SMALL):
            (folder / f"{model['metadata']['name']}.yaml").write_text(to_yaml([model]))
        rego = (f"--policy={REGO}", f"--data={backend_file(Path(scratch))}")
        runs = [
            partial(seconds_of, COMMAND, "check", folder, "--backend=istio@1.30", "-ojson"),
            partial(seconds_of, peer("conftest"), "test", folder, *rego, "-ojson"),
        ]
        ours, conftest = map(median, in_turn(runs))
    row(
        f"`check` of {SMALL:,} SeldonDeployments, a file each",
        f"{ours:.2f} s; conftest {conftest:.2f}: **{ours / conftest:.2f} times**",
        "no slower",
        ours <= conftest,
    )
