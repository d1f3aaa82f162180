"""What `serve` reads and writes. A test holds the chart's ClusterRole to exactly this."""

from typing import NamedTuple

from servegate.engine.cluster import Need, Resource, expand
from servegate.engine.evaluate import Engine
from servegate.engine.resources import NAMESPACE, SERVING_POLICY
from servegate.engine.rule import Stage
from servegate.ingress.kinds import VIRTUAL_SERVICE
from servegate.kube.healing import HEALED
from servegate.kube.registration import CONFIGURATIONS
from servegate.policy.source import Policies
from servegate.server.scope import SELECTOR
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.load import FLAGGER_LOADS
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT

# The stored objects whose findings are counted.
SURVEYED = (SELDON_DEPLOYMENT, INFERENCE_SERVICE, ROLLOUT, CANARY)
# Cached, and also read with `fetch` where the cache may lag.
_FETCHED = (NAMESPACE, SELDON_DEPLOYMENT, INFERENCE_SERVICE, VIRTUAL_SERVICE)


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    # Empty for any.
    name: str = ""

    def __str__(self) -> str:
        collection = f"{self.resource}.{self.group}".rstrip(".")
        return f"{self.verb} {collection} {self.name}".rstrip()


def cache_needs(engine: Engine) -> list[Need]:
    reviews = [*engine.needs(Stage.MUTATE, Stage.VALIDATE), *Policies.needs]
    return [*reviews, *HEALED, *CONFIGURATIONS, SELECTOR, *SURVEYED, FLAGGER_LOADS]


def cluster_permissions(engine: Engine, *, own_ca: bool, heal: bool = True) -> set[Permission]:
    """Without Secrets and ServiceAccounts, which an admin may confine to some namespaces."""
    needs = expand(cache_needs(engine))
    watched = [each for each in needs if isinstance(each, Resource) and not each.live]
    published = CONFIGURATIONS if own_ca else ()
    by_verb = {
        "list": watched,
        "watch": watched,
        "get": [*_FETCHED, *published],
        "patch": [*(index.resource for index in HEALED if heal), *published],
    }
    status = Permission("patch", SERVING_POLICY.kind.group, f"{SERVING_POLICY.plural}/status")
    return {status} | {
        Permission(verb, each.kind.group, each.plural, each.only)
        for verb, resources in by_verb.items()
        for each in resources
    }
