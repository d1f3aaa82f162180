"""How much of its API client's rate limit each Flagger instance needs.

Every Canary has a ticker of its own, idle or not, and no call of a tick is cached
(`advanceCanary` in `pkg/controller/scheduler.go`). The counts are those of a Deployment target.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from servegate.engine.cluster import Cluster, View
from servegate.engine.kinds import DEPLOYMENT
from servegate.engine.settings import Settings
from servegate.objects.durations import parse_duration
from servegate.objects.fields import Field
from servegate.objects.raw import Json, dig, mapping, name_of, namespace_of, text
from servegate.objects.wording import counted
from servegate.platform.system import Detected
from servegate.systems.flagger.controller import INSTANCES_BY_SCOPE, Instance, instances_for
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.target import config_references

DEFAULT_INTERVAL, SHORTEST_INTERVAL = 60.0, 10.0
# These API groups share one limit from Flagger 1.3.
_BUILT_IN = ("apps", "core", "autoscaling", "networking")
_GROUPS = (*_BUILT_IN, "flagger", "mesh")
_SHARED = (_BUILT_IN, ("flagger",), ("mesh",))
_SEPARATE = tuple((group,) for group in _GROUPS)


def interval_of(canary: Json) -> float:
    """The seconds between ticks, as Flagger reads `analysis.interval`."""
    seconds = parse_duration(text(canary, "spec", "analysis", "interval"))
    return DEFAULT_INTERVAL if seconds is None else max(seconds, SHORTEST_INTERVAL)


class Cost(NamedTuple):
    """One Canary's calls in a tick, by API group."""

    interval: float
    resting: dict[str, int]
    # The calls in a tick that raises the weight.
    stepping: dict[str, int]


def _tracked_configs(spec: Json, namespace: str, cluster: Cluster) -> int:
    if text(spec, "targetRef", "kind") != "Deployment":
        return 0
    target = cluster.get(DEPLOYMENT, namespace, text(spec, "targetRef", "name"))
    references = config_references(Field(target).at("spec.template.spec"))
    return len({(config.resource, config.name) for config in references})


def cost_of(canary: Json, namespace: str, instance: Instance, cluster: Cluster) -> Cost:
    spec = mapping(canary, "spec")
    if spec.get("suspend") is True:
        # A read of the Canary, and an Event that says it was skipped.
        calls = dict.fromkeys(_GROUPS, 0) | {"flagger": 1, "core": 1}
        return Cost(interval_of(canary), calls, calls)
    tracking = int(instance.tracks_config)
    configs = _tracked_configs(spec, namespace, cluster) if tracking else 0
    scaler = text(spec, "autoscalerRef", "kind")
    provider = text(spec, "provider") or instance.provider
    by_ingress = provider in ("nginx", "skipper")
    mesh = 0 if by_ingress or provider == "kubernetes" else 3 if provider == "istio" else 1
    resting = {
        "apps": 4 + tracking,
        "core": 3 + configs,
        "autoscaling": 2 if scaler == "HorizontalPodAutoscaler" else 0,
        "networking": 2 if by_ingress else 0,
        "flagger": 3 if scaler == "ScaledObject" else 1,
        "mesh": mesh,
    }
    more = {
        "apps": 2,
        "core": 1,
        "flagger": 1,
        "networking": 3 * by_ingress,
        "mesh": 3 * (mesh > 0),
    }
    stepping = {group: calls + more.get(group, 0) for group, calls in resting.items()}
    if dig(canary, "status", "phase") == "Failed":
        more = {"apps": 1 + tracking, "core": configs, "flagger": 1}
        resting = {group: calls + more.get(group, 0) for group, calls in resting.items()}
    return Cost(interval_of(canary), resting, stepping)


@dataclass(frozen=True, slots=True)
class Load:
    """What an instance's Canaries ask of it."""

    instance: Instance
    canaries: int
    # Calls a second, by API group.
    rates: dict[str, float]

    def plus(self, cost: Cost, sign: int = 1) -> "Load":
        rates = {
            group: rate + sign * cost.resting[group] / cost.interval
            for group, rate in self.rates.items()
        }
        return Load(self.instance, self.canaries + sign, rates)

    def _rate(self, groups: tuple[str, ...]) -> float:
        # Rounded, so that the order of the additions cannot decide a threshold.
        return round(sum(self.rates[group] for group in groups), 6)

    @property
    def _busiest(self) -> tuple[str, ...]:
        return max(_SEPARATE if self.instance.per_group else _SHARED, key=self._rate)

    @property
    def demand(self) -> float:
        """Calls a second against the limit that fills first."""
        return self._rate(self._busiest)

    @property
    def shared_demand(self) -> float:
        """The demand once `-kubeconfig-qps` is set, when the built-in groups share it."""
        return max(map(self._rate, _SHARED))

    @property
    def utilisation(self) -> float | None:
        """1.0 is the limit. None where there is no limit, or we cannot read it."""
        return round(self.demand / self.instance.qps, 6) if self.instance.qps else None

    def seconds_per_step(self, cost: Cost) -> float:
        """Past the limit, each call of a step queues behind one call of every other Canary."""
        if not self.instance.qps or self.demand <= self.instance.qps:
            return cost.interval
        calls = sum(cost.stepping[group] for group in self._busiest)
        return max(cost.interval, calls * self.canaries / self.instance.qps)


@dataclass(frozen=True, slots=True)
class Loads:
    # By `Instance.key`.
    by_instance: dict[str, Load]
    # What each Canary adds, by instance key, namespace and name.
    costs: dict[tuple[str, str, str], Cost]

    def with_canary(self, instance: Instance, namespace: str, name: str, cost: Cost) -> Load:
        """The instance's load once this Canary is stored, in place of its earlier form."""
        known = self.by_instance.get(instance.key)
        load = Load(instance, known.canaries, known.rates) if known else _idle(instance)
        if earlier := self.costs.get((instance.key, namespace, name)):
            load = load.plus(earlier, -1)
        return load.plus(cost)


def _idle(instance: Instance) -> Load:
    return Load(instance, 0, dict.fromkeys(_GROUPS, 0.0))


def _measure(cluster: Cluster) -> Loads:
    readings = cluster.view(INSTANCES_BY_SCOPE).everywhere()
    scopes = [scope for by_scope in readings for scope in by_scope.values()]
    loads = Loads({instance.key: _idle(instance) for scope in scopes for instance in scope}, {})
    for canary in cluster.scan(CANARY) if scopes else ():
        namespace = namespace_of(canary)
        for instance in instances_for(namespace, cluster):
            cost = cost_of(canary, namespace, instance, cluster)
            loads.costs[instance.key, namespace, name_of(canary)] = cost
            loads.by_instance[instance.key] = loads.by_instance[instance.key].plus(cost)
    return loads


FLAGGER_LOADS = View(_measure, reads=(INSTANCES_BY_SCOPE, CANARY, DEPLOYMENT), slow=True)


def detect_flagger(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for key, seen in sorted(cluster.view(FLAGGER_LOADS).by_instance.items()):
        load = replace(seen, instance=seen.instance.under(settings))
        instance, utilisation = load.instance, load.utilisation
        used = "its API rate limit is unknown"
        if utilisation is not None:
            used = f"at {utilisation:.0%} of its API rate limit of {instance.qps}"
        canaries = counted(load.canaries, "Canary", "Canaries")
        detail = f"{used}: {load.demand:.1f} calls a second for {canaries}"
        title, caveat = instance.release.title, instance.release.caveat
        yield Detected("flagger", title, detail, f"Deployment {key}", utilisation, caveat)
