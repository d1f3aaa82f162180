"""What is wrong with the stored objects. Under GitOps nobody reads kubectl's warnings."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servegate.controller.stored_findings import StoredFindings
from servegate.engine.cluster import Unreadable, sources
from servegate.engine.kinds import NAMESPACE
from servegate.kube.cache import Cache
from servegate.kube.changes import Changes
from servegate.objects.raw import name_of
from servegate.policy.caveats import caveats
from servegate.policy.source import Policies
from servegate.systems.catalog import detected

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SLICE_SECONDS = 0.1
# However much changes, evaluation takes at most a fifth of a core from reviews.
_REST_PER_CPU_SECOND = 4
_LONGEST_PAUSE = 60.0

_FOUND, _OBSERVED = "servegate_objects_with_findings", "servegate_objects_observed"


class FindingsLoop(Collector):
    def __init__(self, cache: Cache, stored_findings: StoredFindings, policy: Policies) -> None:
        self._cache, self._stored_findings, self._policy = cache, stored_findings, policy
        self._caveats: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        self._cache.synced.wait()
        changes = Changes(self._cache, sources(Policies.needs), _LONGEST_PAUSE)
        policy, stored_findings = self._policy, self._stored_findings
        pause, seen = 0.0, None
        while not stop.wait(pause):
            started = time.thread_time()
            try:
                # These affect verdicts but are not in the cache, so no watch reports their changes.
                if (now := (policy.documents, policy.ever_read)) != seen:
                    seen = now
                    stored_findings.doubt_everything()
                    changes.look_by(0)
                stored_findings.gather()
                stored_findings.work(_SLICE_SECONDS)
                if changes.pending():
                    self._log_caveats()
            except Exception:
                log.exception("cannot evaluate the stored objects")
            rest = _REST_PER_CPU_SECOND * (time.thread_time() - started)
            pause = rest if stored_findings.backlog else max(rest, _POLL_SECONDS)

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
        for (rule, action, would), count in sorted(dict(self._stored_findings.counts).items()):
            if count:
                (observed if would else objects).add_metric([rule, would or action], count)
        yield GaugeMetricFamily(
            "servegate_objects_to_judge",
            "Stored objects that a change has touched, and that wait to be evaluated again.",
            value=self._stored_findings.backlog,
        )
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
        return [program.utilisation for program in found if program.utilisation is not None]

    def _log_caveats(self) -> None:
        namespaces = [""]
        with contextlib.suppress(Unreadable):
            namespaces = [name_of(entry) for entry in self._cache.scan(NAMESPACE)]
        settings = (self._policy.settings_for(namespace, self._cache) for namespace in namespaces)
        for caveat in caveats(self._cache, settings):
            if caveat not in self._caveats:
                log.warning("%s", caveat)
                self._caveats.add(caveat)
