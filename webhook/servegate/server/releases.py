"""Following `rulesAsOf` while we serve: what only later rules read is watched only if they run."""

from servegate.engine.cluster import Cluster, Need
from servegate.engine.evaluate import Engine
from servegate.engine.rule import RELEASES
from servegate.policy.source import Policies
from servegate.server.needs import cache_needs


class ReleaseInForce:
    """Later rules start once the cache holds what they read, so none says "not checked"."""

    def __init__(self, engine: Engine, policies: Policies) -> None:
        self._policies = policies
        self._needs = {
            each: list(dict.fromkeys(cache_needs(engine.as_of(each)))) for each in RELEASES
        }
        self._wanted = policies.ceiling = RELEASES[0]

    def wanted(self, cluster: Cluster) -> list[Need]:
        self._wanted = self._policies.newest_release(cluster)
        self._policies.ceiling = min(self._policies.ceiling, self._wanted, key=RELEASES.index)
        return self._needs[self._wanted]

    def held(self) -> None:
        self._policies.ceiling = self._wanted
