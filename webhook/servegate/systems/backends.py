"""The backends in front of an object of any kind."""

from dataclasses import replace

from servegate.engine.cluster import Cluster
from servegate.engine.objects import Json, kind_of, mapping, text
from servegate.engine.settings import Settings
from servegate.ingress.istio import istio
from servegate.ingress.table import MANY, TABLE, Backend, from_declaration, from_table
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.seldon.controller import INGRESS_NEEDS, ingress_of
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT

BACKEND_NEEDS = INGRESS_NEEDS

_NAMES = {row.name.replace("-", ""): row.name for row in TABLE}
# What is declared of Gateway API in place of a release.
_MIRRORS = {"none": 0, "one": 1, "many": MANY}


def backends_of(obj: Json, namespace: str, cluster: Cluster, settings: Settings) -> list[Backend]:
    """Empty where they are unknown."""
    kind = kind_of(obj)
    if kind == SELDON_DEPLOYMENT.kind:
        return list(ingress_of(obj, namespace, cluster, settings).backends)
    if kind == ROLLOUT.kind:
        routing = mapping(obj, "spec", "strategy", "canary", "trafficRouting")
        written = [key.lower() for key, value in routing.items() if value is not None]
    elif kind == CANARY.kind and (provider := text(obj, "spec", "provider")):
        written = [provider.partition(":")[0]]
    else:
        written = [each.name.replace("-", "") for each in settings.backends]
    names = [_NAMES[word] for word in written if word in _NAMES]
    return [_backend(name, cluster, settings) for name in names]


def _backend(name: str, cluster: Cluster, settings: Settings) -> Backend:
    if name == "istio":
        return istio(cluster, settings)
    if not (declared := settings.declared(name)):
        return from_table(name, "", "named by the object")
    backend = from_declaration(declared)
    return replace(backend, shadows=_MIRRORS.get(declared.version, backend.shadows))
