"""Findings and stuck releases by namespace, so that an alert can be routed to their team."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.engine.findings import Action

# With four actions and one gauge of stuck releases, that is at most 2,505 series.
MOST_NAMESPACES = 500
# No namespace can have this name.
OTHERS = "(others)"
_STUCK = "stuck"
_WORST_FIRST = (_STUCK, Action.DENY, Action.WARN, Action.MUTATE, Action.AUDIT)


class NamespaceCounts(Collector):
    """One thread calls `tell`, and any may collect."""

    def __init__(self) -> None:
        self._of_object: dict[ObjectKey, tuple[str, ...]] = {}
        # An entry is replaced and never changed, so a copy of this dict is consistent.
        self._of_namespace: dict[str, Counter[str]] = {}

    def tell(self, place: ObjectKey, verdict: Verdict | None) -> None:
        now: Counter[str] = Counter()
        if verdict:
            now.update(finding.action for finding in verdict.findings)
            now.update([_STUCK] if verdict.is_stuck else [])
        before = Counter(self._of_object.pop(place, ()))
        if now:
            self._of_object[place] = tuple(now.elements())
        # A cluster-scoped object is no team's.
        if now == before or not place.namespace:
            return
        if total := self._of_namespace.get(place.namespace, Counter()) + now - before:
            self._of_namespace[place.namespace] = total
        else:
            del self._of_namespace[place.namespace]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        findings = GaugeMetricFamily(
            "servegate_namespace_findings",
            "Findings that the namespace's stored objects would get if they were created now.",
            labels=["namespace", "action"],
        )
        stuck = GaugeMetricFamily(
            "servegate_namespace_stuck_releases",
            "Releases whose own status says that they are stuck or degraded.",
            labels=["namespace"],
        )
        rows = sorted(
            dict(self._of_namespace).items(),
            key=lambda row: ([-row[1][what] for what in _WORST_FIRST], row[0]),
        )
        rest: Counter[str] = sum((counts for _, counts in rows[MOST_NAMESPACES:]), Counter())
        for namespace, counts in (*rows[:MOST_NAMESPACES], (OTHERS, rest)):
            for what, count in sorted(counts.items()):
                if what == _STUCK:
                    stuck.add_metric([namespace], count)
                else:
                    findings.add_metric([namespace, str(what)], count)
        yield from (findings, stuck)
