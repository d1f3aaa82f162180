"""The webhook by itself: beside OPA, and under a long and wide load."""

import time
from functools import partial

from benchmarks import workload
from benchmarks.bench import bench, target_of
from benchmarks.gatekeeper import gatekeeper
from benchmarks.meters import in_turn, median, pss_mib, row
from lab import LabError

OBJECTS = 2000
_APPLICATIONS = 100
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
        reviews = files["SeldonDeployment"]
        targets = {"pinned": target_of(stand.pinned()), "OPA": stand.opa(), "floor": stand.floor()}
        if real := gatekeeper(stand, models):
            targets["Gatekeeper"] = real
        runs = {name: partial(target.load, reviews, 4) for name, target in targets.items()}
        runs |= {kind: partial(servegate.load, file, 4) for kind, file in files.items()}
        loads = dict(zip(runs, in_turn(list(runs.values())), strict=True))
        size = reviews.stat().st_size / OBJECTS / 1000
    if any(load.failed for each in loads.values() for load in each):
        raise LabError(f"some reviews failed: {loads}")
    rates = {name: median(load.per_cpu_second for load in each) for name, each in loads.items()}
    p99 = {name: median(load.p99_ms for load in each) for name, each in loads.items()}
    pinned, peers = rates["pinned"], [name for name in targets if name != "pinned"]
    row(
        f'SeldonDeployment reviews ({size:.1f} KB) per CPU-second, `rulesAsOf: "0.1"`',
        f"{pinned:,.0f}; {'; '.join(f'{name} {rates[name]:,.0f}' for name in peers)}:"
        f" **{pinned / rates['OPA']:.2f} times** OPA's",
        "3 times",
        pinned >= 3 * rates["OPA"],
    )
    row(
        "p99 in that run",
        f"**{p99['pinned']:.1f} ms**; {'; '.join(f'{name} {p99[name]:.1f}' for name in peers)}",
        "at most half of OPA's",
        p99["pinned"] <= p99["OPA"] / 2,
    )
    for kind in files:
        row(
            f"{kind} reviews per CPU-second, all rules",
            f"{rates[kind]:,.0f}, p99 {p99[kind]:.0f} ms: **{rates[kind] / pinned:.2f}** of the"
            " first row",
            "at least half",
            rates[kind] >= pinned / 2,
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
