"""The kinds of KServe."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import Kind

INFERENCE_SERVICE = Resource(
    Kind("serving.kserve.io", "InferenceService"), "inferenceservices", ("v1beta1",)
)
POD = Resource(Kind("", "Pod"), "pods", ("v1",))
