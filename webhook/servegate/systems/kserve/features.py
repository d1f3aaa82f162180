"""The releases of KServe, and what differs between them."""

from servegate.objects.versions import Feature, Project, releases

# Before 0.7 it was KFServing, with another API group.
KSERVE = Project(
    "kserve",
    "KServe",
    releases(
        "0.7.0 0.8.0 0.9.0 0.10.2 0.11.2 0.12.1 0.13.1 0.14.1 0.15.2 0.16.0 0.17.1 0.18.1"
        " 0.19.0 0.20.0"
    ),
)

# The annotation storage.kserve.io/readonly.
WRITABLE_MODELS = Feature((0, 14, 0))
MODELCAR_PREPULL = Feature((0, 14, 0))
# The initializer gets the serving container's securityContext.
COPIES_SECURITY_CONTEXT = Feature(until=(0, 14, 0))
# A Secret with HF_TOKEN also turns on hf_transfer.
HF_TRANSFER_WITH_TOKEN = Feature((0, 15, 0), until=(0, 16, 0))
# Every initializer gets the variables that speed up Hugging Face.
HF_DEFAULTS = Feature((0, 16, 0))
# Standard for RawDeployment, and Knative for Serverless.
NEW_MODE_NAMES = Feature((0, 16, 0))
# Before, only with enableDirectPvcVolumeMount.
ALWAYS_MOUNTS_CLAIMS = Feature((0, 16, 0))
# A ClusterStorageContainer is matched against a `storage` spec's URI once its scheme is filled in.
MATCHES_RESOLVED_URI = Feature(until=(0, 16, 0))
# The local model cache names a directory by a hash of the URI, no longer by the cache's name.
HASHED_CACHE = Feature((0, 18, 0))
MODELCARS = Feature((0, 12, 0))
OCI_NATIVE = Feature((0, 20, 0))
# The format `triton`, and later `vLLM`, implies the protocol v2.
TRITON_IMPLIES_V2 = Feature((0, 11, 2))
VLLM_IMPLIES_V2 = Feature((0, 20, 0))
# Before, a runtime's first container was the server, whatever its name.
NAMED_SERVER = Feature((0, 11, 0))
# A custom predictor with several containers is found by its name too.
NAMED_CUSTOM_SERVER = Feature((0, 15, 0))
HUGGING_FACE_URIS = Feature((0, 14, 0))
# Before, a custom container's default resources were fixed.
CONFIGURED_RESOURCES = Feature((0, 15, 0))
UTILIZATION_ANNOTATION = Feature(until=(0, 15, 0))
# Before, each node got as many GPUs as the tensor parallel size.
COUNTS_GPUS = Feature((0, 15, 1))
# The annotation disable-auto-update.
FROZEN_SERVICES = Feature((0, 16, 0))
# Before, `runtimeVersion` overwrote an image's digest.
KEEPS_DIGEST = Feature((0, 16, 0))
# An HPA is built without the metrics that are no resources. Earlier, the controller panics on them.
SKIPS_OTHER_METRICS = Feature((0, 16, 0))
ENDPOINT_WITH_SCHEME = Feature((0, 17, 0))
# Before, the name of a component's workload ended in `-default`.
PLAIN_NAMES = Feature((0, 11, 0))
# Containers get the variable INFERENCE_SERVICE_NAME.
NAME_VARIABLE = Feature((0, 17, 0))
# A component with a gRPC port beside another gets a rule for each in its HTTPRoute.
GRPC_RULES = Feature((0, 18, 0))
# The setting ingress.disableHTTPRouteTimeout.
OPTIONAL_TIMEOUTS = Feature((0, 18, 0))
# The annotation nodegroup chooses among a cache's node groups.
CHOSEN_NODE_GROUP = Feature((0, 15, 1))
# These are on the main branch after v0.20.0.
OCI_FETCH = Feature((0, 21, 0))
CANARY_WEIGHTS = Feature((0, 21, 0))
# An LLMInferenceService's `scaling.keda` stands in for `scaling.wva`.
DIRECT_KEDA = Feature((0, 21, 0))
