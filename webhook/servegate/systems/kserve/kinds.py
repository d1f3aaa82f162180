"""The kinds of KServe."""

from servegate.engine.cluster import Origin, Resource
from servegate.engine.cutting import MASK, keeping, only
from servegate.engine.objects import Json, Kind, clone, mapping, mappings
from servegate.systems.kserve.config import sections_only

INFERENCE_SERVICE = Resource(
    Kind("serving.kserve.io", "InferenceService"), "inferenceservices", ("v1beta1",), admitted=True
)
INFERENCE_GRAPH = Resource(
    Kind("serving.kserve.io", "InferenceGraph"), "inferencegraphs", ("v1alpha1",), admitted=True
)
TRAINED_MODEL = Resource(
    Kind("serving.kserve.io", "TrainedModel"), "trainedmodels", ("v1alpha1",), admitted=True
)
LLM_SERVICE = Resource(
    Kind("serving.kserve.io", "LLMInferenceService"),
    "llminferenceservices",
    ("v1alpha2", "v1alpha1"),
    admitted=True,
)
LLM_CONFIG = Resource(
    Kind("serving.kserve.io", "LLMInferenceServiceConfig"),
    "llminferenceserviceconfigs",
    ("v1alpha2", "v1alpha1"),
    origin=Origin.PLATFORM,
    admitted=True,
)
POD = Resource(
    Kind("", "Pod"), "pods", ("v1",), label="serving.kserve.io/inferenceservice", admitted_once=True
)


def _kserve_webhooks(configuration: Json) -> Json:
    read = ("name", "clientConfig.service.namespace", "namespaceSelector")
    webhooks = [only(each, *read) for each in mappings(configuration, "webhooks")]
    return keeping()(configuration) | {"webhooks": webhooks}


def _storage_container(obj: Json) -> Json:
    """Tokens such as HF_TOKEN are often written straight into one."""
    kept = clone(keeping("spec", "disabled")(obj))
    container = mapping(kept, "spec", "container")
    for variable in mappings(container, "env"):
        if "value" in variable:
            variable["value"] = MASK
    for key in ("command", "args"):
        if container.get(key):
            container[key] = [MASK]
    for key in ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe"):
        container.pop(key, None)
    return dict(kept)


CONFIG_MAP = Resource(
    Kind("", "ConfigMap"),
    "configmaps",
    ("v1",),
    only="inferenceservice-config",
    slim=sections_only,
    origin=Origin.PLATFORM,
    # KServe keeps only the names of credentials here, unless a URL has them inside.
    snapshot=keeping("data"),
)
WEBHOOKS = Resource(
    Kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    "mutatingwebhookconfigurations",
    ("v1",),
    namespaced=False,
    only="inferenceservice.serving.kserve.io",
    origin=Origin.PLATFORM,
    snapshot=_kserve_webhooks,
)
STORAGE_CONTAINER = Resource(
    Kind("serving.kserve.io", "ClusterStorageContainer"),
    "clusterstoragecontainers",
    ("v1alpha1",),
    namespaced=False,
    origin=Origin.PLATFORM,
    snapshot=_storage_container,
)
