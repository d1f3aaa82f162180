"""The kinds of Seldon Core."""

from servegate.engine.cluster import Origin, Resource
from servegate.engine.cutting import keeping, only
from servegate.engine.objects import Json, Kind, mappings

SELDON_DEPLOYMENT = Resource(
    Kind("machinelearning.seldon.io", "SeldonDeployment"),
    "seldondeployments",
    ("v1", "v1alpha3", "v1alpha2"),
    admitted=True,
    rewritten=True,
)
CONFIG_MAP = Resource(
    Kind("", "ConfigMap"),
    "configmaps",
    ("v1",),
    only="seldon-config",
    origin=Origin.PLATFORM,
    # Images, resources, and the names of a Secret's keys.
    snapshot=keeping("data"),
)


def _hosts_only(gateway: Json) -> Json:
    servers = [only(each, "hosts") for each in mappings(gateway, "spec", "servers")]
    return keeping()(gateway) | {"spec": {"servers": servers}}


ISTIO_GATEWAY = Resource(
    Kind("networking.istio.io", "Gateway"),
    "gateways",
    ("v1", "v1beta1", "v1alpha3"),
    origin=Origin.PLATFORM,
    slim=_hosts_only,
    snapshot=_hosts_only,
)
