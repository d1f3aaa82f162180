"""Metrics of the cache, the API client and the healer, read when Prometheus asks."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from servegate.controller.healing import Healer
from servegate.controller.write_queue import WriteQueue
from servegate.kube.cache import Cache
from servegate.server.dependents import Dependents


class CacheMetrics(Collector):
    def __init__(self, cache: Cache, healer: Healer) -> None:
        self._cache, self._healer = cache, healer

    def collect(self) -> Iterator[Metric]:
        watchers = sorted(self._cache.watchers, key=lambda watcher: watcher.age)
        yield _family(
            GaugeMetricFamily,
            "servegate_cache_age_seconds",
            "Since the API server last confirmed the cache. Up to 45 s when nothing changes.",
            "resource",
            {str(watcher.resource): watcher.age for watcher in watchers},
        )
        yield _family(
            GaugeMetricFamily,
            "servegate_cache_forbidden",
            "1 while RBAC keeps servegate from listing or watching the resource.",
            "resource",
            {str(watcher.resource): watcher.forbidden for watcher in watchers},
        )
        yield _family(
            GaugeMetricFamily,
            "servegate_cache_unreadable",
            "1 while the rules that read the resource are not checked, whatever the cause.",
            "resource",
            {str(watcher.resource): watcher.unreadable for watcher in watchers},
        )
        yield _family(
            CounterMetricFamily,
            "servegate_api_throttled_seconds",
            "Time lost to servegate's own limit (client) and to 429 answers (server).",
            "side",
            self._cache.api.throttle.seconds_lost,
        )
        yield _family(
            CounterMetricFamily,
            "servegate_route_heals",
            "Attempts to send a route through admission again.",
            "outcome",
            {outcome: self._healer.outcomes[outcome] for outcome in ("healed", "failed")},
        )
        yield GaugeMetricFamily(
            "servegate_routes_missing_mirrors",
            "Stored routes whose mirrors are not what servegate would write.",
            value=self._healer.drifted,
        )


class WriteQueueMetrics(Collector):
    """Metrics of the Events, Reports and warnings that tell owners about stored objects."""

    def __init__(self, write_queues: list[WriteQueue[Any]], dependents: Dependents) -> None:
        self._write_queues, self._dependents = write_queues, dependents

    def collect(self) -> Iterator[Metric]:
        yield _family(
            CounterMetricFamily,
            "servegate_notices_written",
            "Writes of Events and Reports.",
            "kind",
            {queue.what: queue.writes for queue in self._write_queues},
        )
        yield _family(
            CounterMetricFamily,
            "servegate_notice_failures",
            "Attempts to write an Event or a Report that failed.",
            "kind",
            {queue.what: queue.failures for queue in self._write_queues},
        )
        yield _family(
            GaugeMetricFamily,
            "servegate_notices_waiting",
            "Events and Reports that wait for their fault to last, or for the rate limit.",
            "kind",
            {queue.what: queue.waiting for queue in self._write_queues},
        )
        yield _family(
            CounterMetricFamily,
            "servegate_dependent_checks",
            "Changes and deletions that were checked for whom they break.",
            "outcome",
            {
                outcome: self._dependents.outcomes[outcome]
                for outcome in ("warned", "silent", "failed")
            },
        )


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    description: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(name, description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
