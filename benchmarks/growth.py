"""A review and a change, with a cache ten times as large.

The API server would take an hour to store so many objects, so the server's own cache, webhook and
stored findings are filled directly, each size in a process of its own.
"""

import gc
import multiprocessing
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import chain, count, islice
from pathlib import Path

import orjson

from benchmarks import workload
from benchmarks.meters import in_turn, median, pss_of, row
from lab import LabError
from lab.processes import LOOPBACK
from servegate.controller.access import cache_needs
from servegate.controller.stored_findings import StoredFindings
from servegate.engine.rule import Stage
from servegate.engine.settings import Settings
from servegate.kube.cache import Cache
from servegate.kube.client import Client
from servegate.kube.connection import Connection
from servegate.objects.raw import Json
from servegate.rules.registry import built_in_engine
from servegate.server.memory import trim
from servegate.server.webhook import Webhook

SIZES = 10_000, 100_000
_SAMPLE = 1000


def _objects() -> Iterator[Json]:
    """The four kinds in turn, with their Services, Ingresses and Deployments, in one namespace."""
    for model in workload.models(max(SIZES)):
        for obj in (model, *workload.neighbours(model)):
            obj["metadata"] |= {"uid": str(uuid.uuid4()), "generation": 1}
            yield obj


class _Replica:
    def __init__(self, size: int) -> None:
        engine = built_in_engine()
        # Its watches are never started, so it calls no server.
        self.store = Cache(Client(Connection({"server": LOOPBACK}, {})), cache_needs(engine))
        for obj in chain(workload.platform(), islice(_objects(), size)):
            self.store.add(obj)
        self.store.compute_slow_views()
        self.webhook = Webhook(engine, Settings())
        self.stored_findings = StoredFindings(self.store, engine, Settings())
        self.settle()
        self.serials = count()

    def settle(self) -> None:
        self.stored_findings.gather()
        self.stored_findings.work(float("inf"))


_replica = cache(_Replica)


def _reviews(size: int) -> float:
    replica = _replica(size)
    bodies = [orjson.dumps(workload.review(model)) for model in workload.models(_SAMPLE)]
    started = time.thread_time()
    for body in bodies:
        replica.webhook.decide(Stage.VALIDATE, body, replica.store)
    return (time.thread_time() - started) / len(bodies)


def _changes(size: int) -> float:
    """An object gets a new label, and all that read it are evaluated again."""
    replica = _replica(size)
    changed = list(islice(_objects(), _SAMPLE))
    started, before = time.thread_time(), replica.stored_findings.evaluations
    for obj in changed:
        obj["metadata"]["labels"] = {"serial": str(next(replica.serials))}
        replica.store.add(obj)
        replica.settle()
    if replica.stored_findings.evaluations - before < len(changed):
        raise LabError("the changes led to fewer evaluations than there were changes")
    return (time.thread_time() - started) / len(changed)


def _memory(size: int) -> float:
    _replica(size)
    gc.collect()
    trim()
    return pss_of(Path("/proc/self"))


def growth() -> None:
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = {size: stack.enter_context(ProcessPoolExecutor(1, context)) for size in SIZES}

        def run(measure: Callable[[int], float], size: int) -> float:
            return pools[size].submit(measure, size).result()

        small, large = (f"{size:,}" for size in SIZES)
        for what, measure in (("A review", _reviews), ("A change", _changes)):
            few, many = map(median, in_turn([partial(run, measure, size) for size in SIZES]))
            row(
                f"{what} with {large} objects cached",
                f"{many * 1e6:,.0f} µs; with {small}, {few * 1e6:,.0f}: **{many / few:.2f} times**",
                "at most 1.2 times",
                many <= 1.2 * few,
            )
        few, many = (run(_memory, size) for size in SIZES)
    print(f"| Memory of that process | **{many:.0f} MiB**; with {small}, {few:.0f} | | |")
