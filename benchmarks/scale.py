"""Many stored objects, and many files."""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.bench import REGO, Bench, backend_file, bench, target_of
from benchmarks.meters import in_turn, median, peer, pss_mib, row, seconds_of
from lab import crds
from lab.processes import eventually
from lab.webhook import COMMAND, Servegate
from servegate.documents.write import to_yaml

SMALL, LARGE = 1_000, 10_000
_TRIM_SECONDS = 10
_KINDS = "seldondeployments,inferenceservices,rollouts,canaries"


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
        servegate = large.servegate()
        eventually(partial(_has_evaluated_all, servegate), "the findings of stored objects", 600)
        time.sleep(_TRIM_SECONDS)
        memory = pss_mib(target_of(servegate).process)
        stored_findings = servegate.metric("servegate_objects_with_findings")
    row(
        f"`audit` of {LARGE:,} objects",
        f"{many:.1f} s; `kubectl get -o json` {kubectl:.1f}: **{many / kubectl:.2f} times**",
        "no slower",
        many <= kubectl,
    )
    figures = f"{many:.1f} s; {few:.1f} s: **{many / few:.1f} times**"
    row(f"The same, against {SMALL:,}", figures, "at most 12 times", many <= 12 * few)
    row(
        f"Memory with {LARGE:,} objects and their {stored_findings:,.0f} findings",
        f"**{memory:.0f} MiB**",
        "under 175",
        memory < 175,
    )


def _has_evaluated_all(servegate: Servegate) -> bool:
    time.sleep(2)
    found = servegate.metric("servegate_objects_with_findings")
    return bool(found) and not servegate.metric("servegate_objects_to_judge")


def check() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "models")
        folder.mkdir()
        for model in workload.seldon_deployments(SMALL):
            (folder / f"{model['metadata']['name']}.yaml").write_text(to_yaml([model]))
        rego = (f"--policy={REGO}", f"--data={backend_file(Path(scratch))}")
        upstream = crds.upstream_folder()
        schema = [f"--crds={upstream}/crds/{crds.SELDON}.yaml"] if upstream else []
        checking = (str(COMMAND), "check", "--backend=istio@1.30", "-ojson", *schema)
        runs = [
            partial(seconds_of, *checking, folder),
            partial(seconds_of, peer("conftest"), "test", folder, *rego, "-ojson"),
            partial(seconds_of, *checking, folder / "model-0.yaml"),
        ]
        ours, conftest, single = map(median, in_turn(runs))
    row(
        f"`check` of {SMALL:,} SeldonDeployments, a file each, {'with' if schema else 'without'}"
        " their CRD",
        f"{ours:.2f} s; conftest {conftest:.2f}: **{ours / conftest:.2f} times**",
        "no slower",
        ours <= conftest,
    )
    row("The same, of one file", f"**{single:.2f} s**", "under 0.5 s", single < 0.5)
