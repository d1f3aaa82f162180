"""The kinds of Seldon Core."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import Kind

SELDON_DEPLOYMENT = Resource(
    Kind("machinelearning.seldon.io", "SeldonDeployment"),
    "seldondeployments",
    ("v1", "v1alpha3", "v1alpha2"),
    admitted=True,
    rewritten=True,
)
