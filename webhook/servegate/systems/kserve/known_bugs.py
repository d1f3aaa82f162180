"""What the conditions in `known_bugs.toml` may name."""

from servegate.engine.cluster import Resource
from servegate.engine.kinds import AUTOSCALER, SERVICE_ACCOUNT
from servegate.engine.references import follow
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, mapping, text
from servegate.platform.ingress.kinds import GATEWAY, INGRESS
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.kserve import kinds
from servegate.systems.kserve.denials import UPSTREAM
from servegate.systems.kserve.downloads import DOWNLOAD_NEEDS, downloads
from servegate.systems.kserve.features import KSERVE
from servegate.systems.kserve.llm.presets import PRESET_NEEDS, combined
from servegate.systems.kserve.model import (
    KNATIVE,
    MODEL_MESH,
    is_custom,
    known_mode,
    mode,
    own_components,
    server_of,
    workload_name,
)
from servegate.systems.kserve.own_images import own_initializer, own_server, runtime_name
from servegate.systems.kserve.pods import install_of, named
from servegate.systems.kserve.runtimes import RUNTIME_NEEDS, chosen_runtime, wanted_by
from servegate.systems.kserve.uris import STORAGE_CONTAINERS
from servegate.systems.kserve.workloads import WORKER


def _uris(review: Review) -> list[Field]:
    """The URIs of a service's models, in every component."""
    patterns = ("*.*.storageUri", "*.storageUris[].uri", "model.uri")
    return [uri for pattern in patterns for uri in review.spec.select(pattern) if uri.text]


def _storage_containers(review: Review) -> list[Json]:
    uris = _uris(review)
    return [
        storage.container
        for storage in review.cluster.view(STORAGE_CONTAINERS)
        if not storage.why_unusable and any(storage.supports(uri.text) for uri in uris)
    ]


def _sees_storage_containers(review: Review) -> list[bool]:
    """Whether a ClusterStorageContainer that is not here is absent, and not merely unseen."""
    return [review.cluster.supplies(kinds.STORAGE_CONTAINER)]


def _makes_workers(review: Review) -> list[bool]:
    """Whether the mode and the runtime allow workers. Its rule must read the runtimes."""
    if known_mode(review) == KNATIVE or review.derive(wanted_by) is None:
        return []
    workers = mapping(review.derive(chosen_runtime), "spec", "workerSpec")
    return [bool(named(workers, "containers", WORKER))]


def _custom_predictor(review: Review) -> list[Field]:
    """The predictor, if KServe runs one of its own containers as the server."""
    predictor = review.spec["predictor"]
    is_run = is_custom(server_of(predictor)) and review.derive(mode).name != MODEL_MESH
    return [predictor] if is_run else []


def _downloading_pod(review: Review) -> list[Field]:
    """An LLMInferenceService's Pod with its presets, if upstream's controller adds a download.

    Its rule must read the presets.
    """
    found = review.derive(combined)
    is_remote = found.spec["model"]["uri"].text.startswith(("hf://", "s3://"))
    adds = is_remote and found.downloads and found.has_named and not install_of(review).fork
    return [found.spec["template"]] if adds else []


def _runtime(review: Review) -> list[Json]:
    return [runtime] if (runtime := review.derive(chosen_runtime)) else []


def _server(review: Review) -> list[Json | None]:
    """The chosen runtime's container, before the predictor is merged over it."""
    spec = mapping(review.derive(chosen_runtime), "spec")
    return [named(spec, "containers", "kserve-container")]


def _secret_keys(review: Review) -> list[Json]:
    """The keys of each Secret that a download gets. A condition never sees their values."""
    return [
        dict.fromkeys(secret.data, True)
        for download in review.derive(downloads)
        for secret, _ in download.secrets
    ]


def _s3_settings(review: Review) -> list[Json]:
    """The annotations of each download's S3 Secret."""
    secrets = (download.secret("S3") for download in review.derive(downloads))
    return [secret.annotations for secret in secrets if secret]


def _find(review: Review, resource: Resource, name: str, namespace: str = "") -> list[Json]:
    found = follow(review, review.root, resource, name=name, namespace=namespace, optional=True)
    return [found.object] if found.object else []


def _autoscalers(review: Review) -> list[Json]:
    """The HorizontalPodAutoscalers that have the names of the service's workloads."""
    names = (workload_name(review.name, component) for component in review.derive(own_components))
    return [autoscaler for name in names for autoscaler in _find(review, AUTOSCALER, name)]


def _llm_is_scaled(review: Review) -> list[bool]:
    """Whether an HPA, which may be KEDA's, scales an LLMInferenceService's Deployment."""
    found = review.cluster.scan(AUTOSCALER, review.namespace)
    targets = (text(autoscaler, "spec", "scaleTargetRef", "name") for autoscaler in found)
    return [f"{review.name}-kserve" in targets]


def _gateway(review: Review) -> list[Json]:
    namespace, _, name = install_of(review).text("ingress", "kserveIngressGateway").partition("/")
    return _find(review, GATEWAY, name, namespace) if name else []


def _knative_defaults(review: Review) -> list[Json]:
    found = _find(review, kinds.KNATIVE_DEFAULTS, kinds.KNATIVE_DEFAULTS.only, "knative-serving")
    return [mapping(config_map, "data") for config_map in found]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.kserve",
    KSERVE,
    UPSTREAM,
    (
        kinds.INFERENCE_SERVICE,
        kinds.INFERENCE_GRAPH,
        kinds.TRAINED_MODEL,
        kinds.SERVING_RUNTIME,
        kinds.CLUSTER_RUNTIME,
        kinds.LLM_SERVICE,
    ),
    Vocabulary(
        {
            "config": lambda review: [review.derive(install_of).sections],
            "mode": lambda review: [known_mode(review)],
            "makes_workers": _makes_workers,
            "custom_predictor": _custom_predictor,
            "downloading_pod": _downloading_pod,
            "uris": _uris,
            "storage_containers": _storage_containers,
            "sees_storage_containers": _sees_storage_containers,
            "runtime": _runtime,
            "runtime_name": runtime_name,
            "server": _server,
            "secret_keys": _secret_keys,
            "s3_settings": _s3_settings,
            "own_initializer": own_initializer,
            "own_server": own_server,
            "autoscalers": _autoscalers,
            "llm_is_scaled": _llm_is_scaled,
            "gateway": _gateway,
            "knative_defaults": _knative_defaults,
        },
        neighbours=(kinds.INFERENCE_SERVICE, INGRESS, SERVICE_ACCOUNT),
        shorthands={
            "args": "spec.predictor[:].args[:]",
            "gpus": 'spec.predictor[:].resources.limits["nvidia.com/gpu"]',
        },
    ),
    reads=(
        *RUNTIME_NEEDS,
        *DOWNLOAD_NEEDS,
        *PRESET_NEEDS,
        AUTOSCALER,
        GATEWAY,
        kinds.KNATIVE_DEFAULTS,
        STORAGE_CONTAINERS,
    ),
)
