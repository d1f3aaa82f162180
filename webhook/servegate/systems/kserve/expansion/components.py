"""The Pod template of each component of an InferenceService (`components/predictor.go`)."""

import math
import re
from typing import Any, NamedTuple

from servegate.engine.references import Reference
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import LAST_APPLIED, Json, annotations_of, name_of, sequence, text
from servegate.platform.expansion.built import Derived, Unknown
from servegate.platform.expansion.phases import Revision
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import reach_in
from servegate.systems.kserve.expansion import injected
from servegate.systems.kserve.expansion.origins import Render, reference_to, traced, union
from servegate.systems.kserve.injector.merge import merged
from servegate.systems.kserve.kinds import CLUSTER_RUNTIME, SERVING_RUNTIME
from servegate.systems.kserve.model import (
    SCALING,
    STANDARD,
    is_custom,
    is_stopped,
    known_mode,
    server_of,
    storage_uris,
    variable_of,
    workload_name,
)
from servegate.systems.kserve.placeholders import filled, metadata_values
from servegate.systems.kserve.pods import PUBLIC, SERVICE_LABEL, SOURCE_URI, install_of
from servegate.systems.kserve.runtimes import chosen_runtime
from servegate.systems.kserve.workloads import (
    SERVER,
    TRANSFORMER,
    WORKER,
    Workload,
    custom_workload,
    on_runtime,
    workloads,
)

# The fields of a component, and of its model, that are no part of a Pod.
_NOT_OF_POD = frozenset(
    "name labels annotations minReplicas maxReplicas scaleTarget scaleMetric scaleMetricType"  # noqa: SIM905
    " autoScaling containerConcurrency timeout canaryTrafficPercent logger batcher workerSpec"
    " deploymentStrategy storageUris storageContainerName pipelineParallelSize"
    " tensorParallelSize".split()
)
_NOT_OF_CONTAINER = frozenset(
    "modelFormat runtime runtimeVersion protocolVersion storageUri storage confidential type"  # noqa: SIM905
    " config".split()
)
_NOT_PASSED_ON = (LAST_APPLIED, SOURCE_URI, SCALING + "min-scale", SCALING + "max-scale")
_NO_RUNTIME = "its runtime was not found"
_BY_SERVER = "KServe adds to it for this server"
_IMAGE_TAG = re.compile(r":[\w.-]*$")
# What `SetRuntimeDefaults` and `UpdateImageTag` change, by a word in the runtime's name or type.
_CHANGED_FOR = {"mlserver": "env", "triton": "args"}
_LABEL_FOR = {"mlserver": "modelClass", "torchserve": "serviceEnvelope"}
_GPU_BUILDS = ("tensorflow", "torchserve", "huggingface")


class Component(NamedTuple):
    """A workload that KServe makes. `labels`, `annotations` and `pod` are trees for `Built`."""

    # The field that asks for the workload, and holds its replicas and its timeout.
    field: Field
    name: str
    revision: Revision
    labels: Json
    annotations: Json
    pod: Any
    # The ports of the container that takes the requests. None if they are unknown.
    ports: list[Field] | None
    references: tuple[Reference, ...] = ()
    # A runtime that we have not seen may add labels and annotations.
    partial: bool = False
    # The count for a component that has no autoscaler.
    replicas: int | Unknown | None = None

    @property
    def written(self) -> tuple[Field, ...]:
        """The labels that its author wrote for its Pods."""
        root = self.field
        while root.parent is not None:
            root = root.parent
        return tuple(filter(None, (root["metadata"]["labels"], self.field["labels"])))

    @property
    def all_labels(self) -> Any:
        return Unknown(_NO_RUNTIME, self.labels) if self.partial else self.labels

    @property
    def template(self) -> Json:
        metadata = {"labels": self.all_labels, "annotations": self.annotations or None}
        return {"metadata": metadata, "spec": self.pod}


def components_of(review: Review) -> list[Component]:
    """The components, with the predictor first. Call it through `Review.derive`."""
    if is_stopped(review.object) or not review.name:
        return []
    found = []
    for workload in review.derive(workloads):
        field = workload.component
        runs_on_one = field.key == "predictor" and not is_custom(server_of(field))
        runtime = review.derive(chosen_runtime) if runs_on_one else None
        found.append(_component(review, workload, [field], runtime))
        if field.key == "predictor" and review.derive(known_mode) == STANDARD:
            found += _workers(review, found[-1], runtime) + _canaries(review, field, runtime)
    return found


def _canaries(review: Review, stable: Field, runtime: Json | None) -> list[Component]:
    found = []
    for canary in review.spec["canary"].objects:
        own = canary["predictor"]
        predictor = Field(merged(stable.mapping, own.mapping), review.spec, "predictor")
        server = server_of(predictor)
        if not (own["name"].text and server.given):
            continue
        keys = ("modelFormat", "runtime", "protocolVersion")
        alike = all(server[key].value == server_of(stable)[key].value for key in keys)
        its_runtime = runtime if alike else None
        workload = (
            custom_workload(predictor, review.derive(install_of))
            if is_custom(server)
            else on_runtime(predictor, its_runtime)
        )
        replicas, least = own["minReplicas"].integer, stable["minReplicas"].integer
        if replicas is None:
            percent = canary["trafficPercent"].integer or 0
            replicas = math.ceil((1 if least is None else least) * percent / 100)
        component = _component(review, workload, [own, stable], its_runtime)
        found.append(component._replace(revision=Revision.CANARY, replicas=replicas))
    return found


def _workers(review: Review, head: Component, runtime: Json | None) -> list[Component]:
    own, theirs = head.field["workerSpec"], Field(runtime)["spec"]["workerSpec"]
    base = next((found for found in theirs["containers"] if found["name"].text == WORKER), None)
    if not own.given or base is None:
        return []
    mine = own["containers"][0]
    container = merged(base.mapping, mine.mapping) | {"name": WORKER}
    container["args"] = sequence(base.value, "args") + sequence(mine.value, "args") or None
    pod = {k: v for k, v in merged(theirs.mapping, own.mapping).items() if k not in _NOT_OF_POD}
    pod["containers"] = [container]
    _add_model(review, pod, [container], [head.field])
    _leave_open(container, [mine, base], "KServe works out the nodes' GPUs", "env", "resources")
    pod["containers"][0] = traced(container, [mine, base])
    name, labels = (
        f"{review.name}-predictor-worker",
        head.labels | {"app": f"isvc.{head.name}-worker"},
    )
    replicas = Unknown("KServe works it out from the GPUs")
    spec = traced(pod, [own, theirs])
    labels = union(theirs["labels"]) | labels
    return [
        Component(
            own, name, Revision.COMPANION, labels, {}, spec, None, head.references, False, replicas
        )
    ]


def _component(
    review: Review, workload: Workload, layers: list[Field], runtime: Json | None
) -> Component:
    """`layers` are where the InferenceService describes it; the first wins."""
    field, theirs, metadata = workload.component, Field(runtime)["spec"], review.root["metadata"]
    name, install = workload_name(review.name, field), review.derive(install_of)
    if install.release.lacks(features.PLAIN_NAMES):
        name += "-default"
    below = layers[::-1]
    labels = union(theirs["labels"], metadata["labels"], *(layer["labels"] for layer in below))
    own = {SERVICE_LABEL: review.name, "component": field.key}
    mode = review.derive(known_mode)
    if mode == STANDARD:
        own["app"] = f"isvc.{name}"
    for key, value in own.items():
        labels[key] = Derived(value, labels[key]) if key in labels else value
    if not mode:
        labels["app"] = Unknown("it depends on the deployment mode")
    if field["workerSpec"].given:
        labels["isvc.generation"] = Unknown("it counts the service's edits")
    server_type = text(annotations_of(runtime), PUBLIC + "server-type") or name_of(runtime)
    for word, key in _LABEL_FOR.items():
        if word in server_type:
            labels[key] = Unknown(_BY_SERVER)
    annotations = union(
        theirs["annotations"], metadata["annotations"], *(layer["annotations"] for layer in below)
    )
    for key in _NOT_PASSED_ON:
        annotations.pop(key, None)
    pod, ports = _pod(review, workload, layers, theirs, server_type)
    references: tuple[Reference, ...] = ()
    if runtime:
        kind = SERVING_RUNTIME if runtime.get("kind") == "ServingRuntime" else CLUSTER_RUNTIME
        server = server_of(layers[-1])
        references = (reference_to(review, server["runtime"] or server, kind, runtime),)
    revision = Revision.STABLE if field.key == "predictor" else Revision.COMPANION
    return Component(
        layers[0], name, revision, labels, annotations, pod, ports, references, workload.partial
    )


def _sources(container: Json, index: int, layers: list[Field], runtime: Field) -> list[Field]:
    def same_name(holder: Field) -> list[Field]:
        return [
            written
            for written in holder["containers"]
            if written["name"].value == container.get("name")
        ]

    own = [found for layer in layers for found in same_name(layer)]
    return (list(map(server_of, layers)) if index == 0 else own) + same_name(runtime)


def _pod(
    review: Review, workload: Workload, layers: list[Field], runtime: Field, server_type: str
) -> tuple[Any, list[Field] | None]:
    field, server = workload.component, server_of(workload.component)
    pod = {key: value for key, value in workload.pod.mapping.items() if key not in _NOT_OF_POD}
    containers = [
        {
            key: value
            for key, value in written.items()
            if key not in _NOT_OF_CONTAINER and value != []
        }
        for written in workload.unfilled or pod["containers"]
    ]
    sources = [_sources(found, index, layers, runtime) for index, found in enumerate(containers)]
    pod["containers"], first = list(containers), containers[0]
    entry = next((i for i, found in enumerate(containers) if found.get("name") == TRANSFORMER), 0)
    ports = next((found["ports"].objects for found in sources[entry] if found["ports"]), [])
    if len(ports) != len(sequence(containers[entry], "ports")):
        ports = Field(containers[entry])["ports"].objects

    if not review.derive(install_of).release.lacks(features.NAME_VARIABLE):
        for container in {"predictor": containers, "transformer": [first]}.get(str(field.key), []):
            injected.add(container, "env", {"name": "INFERENCE_SERVICE_NAME", "value": review.name})
    readers = [found for found in containers if found.get("name") in (SERVER, TRANSFORMER)]
    if field["logger"].given or field["batcher"].given or _pulls_models(field, server):
        _add_agent(review, pod, field, sources[0])
    _add_model(review, pod, readers, layers)
    if not is_custom(server):
        _set_image(first, server, server_type)
    open_keys = [key for word, key in _CHANGED_FOR.items() if word in server_type]
    if field.key != "predictor" or field["containerConcurrency"]:
        open_keys.append("args")
    if field["workerSpec"].given:
        open_keys += ["env", "resources"]
    if variable_of(server, "STORAGE_URI"):
        open_keys.append("env")
    render = None if is_custom(server) else _renderer(review)
    _leave_open(first, sources[0], _BY_SERVER, *dict.fromkeys(open_keys), render=render)
    if is_custom(server) and review.derive(install_of).assumes("inferenceService"):
        first["resources"] = Unknown("KServe's defaults were not read", server["resources"])
    for index, container in enumerate(containers):
        is_rendered = container.get("name") in (SERVER, TRANSFORMER)
        pod["containers"][index] = traced(
            container, sources[index], render if is_rendered else None
        )
    spec = traced(pod, [*layers, runtime])
    if workload.partial:
        return Unknown(_NO_RUNTIME, spec), ports or None
    if review.derive(install_of).fork:
        return Unknown("OpenShift AI adds to the Pod", spec), None
    return spec, ports


def _renderer(review: Review) -> Render:
    return lambda written: filled(written, review.derive(metadata_values))


def _leave_open(
    container: Json, sources: list[Field], why: str, *keys: str, render: Render | None = None
) -> None:
    for key in keys:
        value = container.get(key)
        if key == "env":
            # The mutator points it at the downloaded copy.
            value = [
                variable for variable in sequence(value) if text(variable, "name") != "STORAGE_URI"
            ] or None
        container[key] = Unknown(why, traced(value, [found[key] for found in sources], render))


def _set_image(container: Json, server: Field, server_type: str) -> None:
    image, version = text(container, "image"), server["runtimeVersion"]
    if not image or "@sha256:" in image:
        return
    if version.text:
        container["image"] = Derived(f"{_IMAGE_TAG.sub('', image)}:{version.text}", version)
    elif tag := _IMAGE_TAG.search(image):
        has_gpu = "nvidia.com/gpu" in Field(container)["resources"]["limits"]
        repository = image[: tag.start()]
        if has_gpu and any(word in server_type for word in _GPU_BUILDS):
            container["image"] = image.removesuffix("-gpu") + "-gpu"
        elif not has_gpu and "vllmserver" in server_type:
            container["image"] = f"{repository.removesuffix('-cpu')}-cpu{tag[0]}"


def _pulls_models(component: Field, server: Field) -> bool:
    """As `IsMMSPredictor`: the agent loads TrainedModels into it."""
    if component.key != "predictor":
        return False
    if containers := component["containers"].objects:
        return variable_of(containers[0], "MULTI_MODEL_SERVER") == "true"
    from_hub = "huggingface" in (server.key, server["modelFormat"]["name"].text)
    return not (from_hub or server["storageUri"] or server["storage"] or component["storageUris"])


def _add_agent(review: Review, pod: Json, component: Field, first: list[Field]) -> None:
    if reach_in(review.namespace, review.cluster).skipped:
        return
    written = pod["containers"][0].get("securityContext")
    context = traced(written, [source["securityContext"] for source in first])
    cause = next((component[key] for key in ("logger", "batcher") if key in component), component)
    injected.add(pod, "containers", Derived(injected.agent(install_of(review), context), cause))
    if _pulls_models(component, server_of(component)):
        why = "the agent brings volumes for its models"
        _leave_open(pod["containers"][0], first, why, "volumeMounts")
        pod["volumes"] = Unknown(why, traced(pod.get("volumes"), [component["volumes"]]))


def _add_model(review: Review, pod: Json, readers: list[Json], layers: list[Field]) -> None:
    install, component = review.derive(install_of), layers[-1]
    uris = next((found for layer in layers if (found := list(storage_uris(layer)))), [])
    stored = server_of(component)["storage"]["path"]
    field, uri = uris[0] if uris else (stored, stored.text and "<scheme-placeholder>://")
    if not uri or not readers:
        return
    if component["storageUris"]:
        why = "KServe lays out the volumes of `storageUris`"
        for number, (named_at, written) in enumerate(uris):
            if written.startswith("pvc://"):
                source = {"claimName": written.removeprefix("pvc://").partition("/")[0]}
                volume = {"name": Unknown(why, f"claim-{number}"), "persistentVolumeClaim": source}
                injected.add(pod, "volumes", Derived(volume, named_at))
        for holder, key in ((pod, "volumes"), (pod, "initContainers")):
            holder[key] = Unknown(why, traced(holder.get(key), [component[key]]))
        for reader in readers:
            _leave_open(reader, [server_of(component)], why, "volumeMounts")
        return
    writable = text(annotations_of(review.object), "storage.kserve.io/readonly") == "false"
    read_only = not writable or install.release.lacks(features.WRITABLE_MODELS)
    if injected.mount_model(pod, readers, field, uri, install, read_only=read_only):
        return
    # Where KServe's mutator is not called, ours adds the initializer.
    inherits = (
        install.release.has(features.COPIES_SECURITY_CONTEXT)
        or reach_in(review.namespace, review.cluster).skipped
    )
    wanted = component["storageContainerName"].text
    initializer = injected.initializer_for(
        review, install, uri, wanted, readers[0] if inherits else {}
    )
    injected.add_download(pod, readers, field, Derived(initializer, field), read_only=read_only)
