"""What is wrong with the stored objects. Under GitOps nobody reads kubectl's warnings."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servegate.engine.cluster import Unreadable
from servegate.engine.evaluate import Engine
from servegate.engine.objects import Json, name_of, namespace_of
from servegate.engine.resources import NAMESPACE
from servegate.engine.settings import Policy
from servegate.kube.cache import Cache
from servegate.kube.changes import Changes
from servegate.policy.caveats import caveats
from servegate.run.runner import Runner
from servegate.server.needs import surveyed
from servegate.server.scope import in_scope
from servegate.systems.catalog import detected

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
# A policy file can change, and an exception expire, with no event.
_LONGEST_PAUSE = 60.0
# However large the cluster, counting takes at most a fiftieth of a core from reviews.
_REST_PER_CPU_SECOND = 50

_FOUND, _OBSERVED = "servegate_objects_with_findings", "servegate_objects_observed"
# The gauge, the rule and the action.
_Series = tuple[str, str, str]


class Survey(Collector):
    def __init__(self, cache: Cache, engine: Engine, policy: Policy) -> None:
        self._cache, self._engine, self._policy = cache, engine, policy
        self._counts: Counter[_Series] = Counter()
        self._caveats: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        self._cache.synced.wait()
        changes, pause = Changes(self._cache, self._cache.resources, _LONGEST_PAUSE), 0.0
        while not stop.wait(pause):
            started = time.thread_time()
            if changes.pending():
                try:
                    self._count()
                    self._log_caveats()
                except Exception:
                    log.exception("cannot count the findings of stored objects")
            pause = max(_POLL_SECONDS, _REST_PER_CPU_SECOND * (time.thread_time() - started))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        objects = GaugeMetricFamily(
            _FOUND,
            "Stored objects that would get this finding if they were created now.",
            labels=["rule", "action"],
        )
        observed = GaugeMetricFamily(
            _OBSERVED,
            "Stored objects in observe mode that enforcing would deny or patch, if created now.",
            labels=["rule", "would"],
        )
        for (gauge, *labels), count in sorted(self._counts.items()):
            (objects if gauge == _FOUND else observed).add_metric(labels, count)
        yield from (objects, observed)
        if shares := self._flagger_utilisations():
            yield GaugeMetricFamily(
                "servegate_flagger_utilisation_ratio",
                "How much of its API rate limit the busiest Flagger instance needs.",
                value=max(shares),
            )

    def _flagger_utilisations(self) -> list[float]:
        if not self._cache.synced.is_set():
            return []
        found = detected(self._cache, self._policy.settings_for("", self._cache))
        return [each.utilisation for each in found if each.utilisation is not None]

    def _log_caveats(self) -> None:
        namespaces = [""]
        with contextlib.suppress(Unreadable):
            namespaces = [name_of(each) for each in self._cache.scan(NAMESPACE)]
        settings = (self._policy.settings_for(each, self._cache) for each in namespaces)
        for caveat in caveats(self._cache, settings):
            if caveat not in self._caveats:
                log.warning("%s", caveat)
                self._caveats.add(caveat)

    def _count(self) -> None:
        runner = Runner(self._engine, self._policy, self._cache)
        self._counts = Counter(key for obj in self._stored() for key in self._of(obj, runner))

    def _stored(self) -> Iterator[Json]:
        for resource in surveyed(self._engine):
            with contextlib.suppress(Unreadable):
                yield from self._cache.scan(resource)

    def _of(self, obj: Json, runner: Runner) -> set[_Series]:
        # Hands the interpreter to a waiting review now, and not at the next switch, in 5 ms.
        time.sleep(0)
        if not in_scope(namespace_of(obj), self._cache):
            return set()
        findings = runner.admit(obj).findings
        observed = {(_OBSERVED, each.rule, each.would.value) for each in findings if each.would}
        return observed | {(_FOUND, each.rule, each.action.value) for each in findings}
