"""The webhook by itself: beside OPA, and under a long and wide load."""

import time
from functools import partial

from benchmarks import workload
from benchmarks.bench import bench, target_of
from benchmarks.gatekeeper import gatekeeper
from benchmarks.kyverno import kyverno
from benchmarks.meters import in_turn, median, pss_mib, row
from lab import LabError

OBJECTS = 2000
_APPLICATIONS = 100
_MODEL = "SeldonDeployment"
_SECONDS = 4
_SOAK_MINUTES = 10
_SOAK_CONNECTIONS = 500


def throughput() -> None:
    models = list(workload.seldon_deployments(OBJECTS))
    others = [
        [build(f"{build.__name__}-{number}".replace("_", "-")) for number in range(_APPLICATIONS)]
        for build in (workload.inference_service, workload.rollout, workload.canary)
    ]
    stored = [near for kind in others for obj in kind for near in (*workload.neighbours(obj), obj)]
    with bench() as stand:
        servegate = target_of(stand.servegate())
        time.sleep(5)
        idle = pss_mib(servegate.process)
        stand.cluster.apply(*stored)
        files = {kind[0]["kind"]: stand.reviews(kind) for kind in (models, *others)}
        previous = stand.last_release()
        peers = {"OPA": stand.opa(), "floor": stand.floor()}
        optional = {"Gatekeeper": gatekeeper(stand, models), "Kyverno": kyverno(stand, models)}
        peers |= {name: target for name, target in optional.items() if target}
        runs = {name: partial(peer.load, files[_MODEL], _SECONDS) for name, peer in peers.items()}
        for kind, file in files.items():
            runs[kind] = partial(servegate.load, file, _SECONDS)
            runs[f"last {kind}"] = partial(previous.load, file, _SECONDS)
        loads = dict(zip(runs, in_turn(list(runs.values())), strict=True))
        size = files[_MODEL].stat().st_size / OBJECTS / 1000
    if any(load.failed for taken in loads.values() for load in taken):
        raise LabError(f"some reviews failed: {loads}")
    rates = {name: median(load.per_cpu_second for load in taken) for name, taken in loads.items()}
    p99 = {name: median(load.p99_ms for load in taken) for name, taken in loads.items()}
    ours = rates[_MODEL]
    row(
        f"{_MODEL} reviews ({size:.1f} KB) per CPU-second",
        f"{ours:,.0f}; {'; '.join(f'{name} {rates[name]:,.0f}' for name in peers)}:"
        f" **{ours / rates['OPA']:.2f} times** OPA's",
        "2 times",
        ours >= 2 * rates["OPA"],
    )
    if theirs := rates.get("Kyverno"):
        figure = f"**{ours / theirs:.2f} times**"
        row("The same, against Kyverno with four checks", figure, "more", ours > theirs)
    latencies = "; ".join(f"{name} {p99[name]:.0f}" for name in peers)
    print(f"| p99 in that run | **{p99[_MODEL]:.0f} ms**; {latencies} | | |")
    for kind in files:
        now, before = rates[kind], rates[f"last {kind}"]
        row(
            f"{kind} reviews per CPU-second, against the last release",
            f"{now:,.0f}; {before:,.0f}: **{now / before:.2f} times**",
            "no fewer",
            now >= before,
        )
    row("Memory, idle (PSS, all processes)", f"**{idle:.0f} MiB**", "under 100", idle < 100)


def soak() -> None:
    with bench() as stand:
        reviews = stand.reviews(list(workload.seldon_deployments(OBJECTS)))
        servegate = stand.servegate()
        target = target_of(servegate)
        loads, memory = [], []
        for _ in range(_SOAK_MINUTES):
            loads.append(target.load(reviews, 60, _SOAK_CONNECTIONS))
            memory.append(pss_mib(target.process))
            servegate.log_file.write_text("")
    failed = sum(load.failed for load in loads)
    sent = sum(load.requests for load in loads)
    row(
        f"{_SOAK_CONNECTIONS} connections for {_SOAK_MINUTES} minutes",
        f"**{failed} failed** of {sent:,}; {memory[0]:.0f} MiB after"
        f" the first minute, {memory[-1]:.0f} after the last, at most {max(memory):.0f}",
        "none failed, memory flat",
        failed == 0 and max(memory) <= 1.05 * memory[0],
    )
