"""The kinds of Seldon Core 2."""

from servegate.engine.cluster import Resource
from servegate.engine.cutting import keeping
from servegate.engine.objects import Kind

_GROUP, _VERSIONS = "mlops.seldon.io", ("v1alpha1",)

EXPERIMENT = Resource(Kind(_GROUP, "Experiment"), "experiments", _VERSIONS, admitted=True)
MODEL = Resource(Kind(_GROUP, "Model"), "models", _VERSIONS, slim=keeping("spec.replicas"))
PIPELINE = Resource(Kind(_GROUP, "Pipeline"), "pipelines", _VERSIONS, slim=keeping())
