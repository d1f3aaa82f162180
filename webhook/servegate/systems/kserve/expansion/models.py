"""The models of an InferenceService and an LLMInferenceService, and the servers that load them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

from servegate.engine.cluster import Unreadable
from servegate.engine.kinds import SECRET, SERVICE_ACCOUNT
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import Prediction
from servegate.platform.expansion.models import (
    MODELS,
    Downloader,
    Model,
    Parallelism,
    Server,
    container_of,
    flag,
    has_hub_token,
    hub_uri,
    plain_variables,
)
from servegate.platform.expansion.phases import Revision
from servegate.platform.kubernetes.deployments import arguments_of
from servegate.systems.kserve.downloads import secret_annotation, storage_container
from servegate.systems.kserve.expansion import inference_service, llm_service
from servegate.systems.kserve.expansion.components import components_of
from servegate.systems.kserve.expansion.llm_spec import merged_spec
from servegate.systems.kserve.expansion.model_access import access_of, endpoint_in
from servegate.systems.kserve.kinds import INFERENCE_SERVICE, LLM_SERVICE
from servegate.systems.kserve.llm import presets, vllm
from servegate.systems.kserve.model import (
    MODEL_MESH,
    is_custom,
    is_stopped,
    mode,
    server_of,
    storage_uris,
)
from servegate.systems.kserve.pods import INITIALIZER, MODEL_PATH

# The servers by a word in the image, or in the name of a runtime that was not seen. The first wins.
_BY_WORD = {
    "sklearnserver": Server.SKLEARN,
    "xgbserver": Server.XGBOOST,
    "lgbserver": Server.LIGHTGBM,
    "pmmlserver": Server.PMML,
    "paddleserver": Server.PADDLE,
    "huggingfaceserver": Server.TRANSFORMERS,
    "mlserver": Server.MLSERVER,
    "tensorflow/serving": Server.TENSORFLOW,
    "tensorflow-serving": Server.TENSORFLOW,
    "torchserve": Server.TORCHSERVE,
    "tritonserver": Server.TRITON,
    "vllm": Server.VLLM,
}
# The servers of KServe's own runtimes that list a format (`config/runtimes`).
_BY_FORMAT = {
    "sklearn": (Server.SKLEARN, Server.MLSERVER),
    "xgboost": (Server.XGBOOST, Server.MLSERVER),
    "lightgbm": (Server.LIGHTGBM, Server.MLSERVER),
    "mlflow": (Server.MLSERVER,),
    "pmml": (Server.PMML,),
    "paddle": (Server.PADDLE,),
    "tensorflow": (Server.TENSORFLOW, Server.TRITON),
    "pytorch": (Server.TORCHSERVE, Server.TRITON),
    "huggingface": (Server.TRANSFORMERS,),
    "vllm": (Server.VLLM,),
    **dict.fromkeys(("triton", "onnx", "tensorrt"), (Server.TRITON,)),
}
_PATH_FLAGS = {
    Server.TENSORFLOW: ("--model-base-path",),
    Server.TRITON: ("--model-store", "--model-repository"),
    Server.TRANSFORMERS: ("--model-id",),
    Server.VLLM: ("--model",),
}
_ON_SERVER = "Set HF_TOKEN on the server's container, from a Secret."
_BY_ACCOUNT = "List a Secret with the key HF_TOKEN in the Pod's ServiceAccount, or set HF_TOKEN"


def _pointed(model: Model) -> Model:
    """The model with the folder, or the Hub's model, that the server's arguments name."""
    if not model.servers:
        return model
    server, words = model.servers[0], model.arguments
    path = flag(words, *_PATH_FLAGS.get(server, ())) or flag(words, "--model-dir")
    if server is Server.VLLM and not path:
        served = (word for before, word in pairwise(words) if before == "serve")
        path = next((word.strip("\"'") for word in served if not word.startswith("-")), None)
    if path is None or f"{path}/".startswith(f"{MODEL_PATH}/"):
        return model._replace(folder=(path or "").removeprefix(MODEL_PATH).strip("/"))
    uri = hub_uri(path, flag(words, "--model-revision", "--revision"))
    if model.uri or not uri or server not in (Server.VLLM, Server.TRANSFORMERS):
        return model._replace(servers=())
    return model._replace(
        uri=uri,
        downloader=Downloader.SERVER,
        endpoint=endpoint_in("HF_ENDPOINT", model.container),
        has_credentials=has_hub_token(model.container),
        how_to_give_token=_ON_SERVER,
    )


def _downloader(initializer: Field) -> Downloader:
    is_stock = INITIALIZER in (initializer["image"].text or INITIALIZER)
    return Downloader.KSERVE if is_stock else Downloader.OTHER


def _servers(server: Field, container: Field, model_format: str) -> tuple[Server, ...]:
    name = container["image"].text or server["runtime"].text
    if "predictiveserver" in name:
        return _BY_FORMAT.get(model_format, ())[:1]
    if name:
        found = tuple(known for word, known in _BY_WORD.items() if word in name)[:1]
        # An image of one's own may be built on a server's, and start anything.
        return found if found == (Server.VLLM,) or not is_custom(server) else ()
    stock = _BY_FORMAT.get(model_format, ())
    return stock if server["protocolVersion"].text.endswith("v2") else stock[:1]


def _of_component(review: Review, layers: list[Field], workload: Built) -> Iterator[Model]:
    """`layers` describe one component; the first wins."""
    component, servers = layers[-1], [server_of(layer) for layer in layers]
    server = servers[-1]
    container = workload.root["spec"]["template"]["spec"]["containers"][0]
    formats = (found["modelFormat"]["name"].text for found in servers)
    model_format = next(filter(None, formats), str(server.key)).lower()
    workers = component["workerSpec"]
    # A runtime for several nodes starts its server from a script.
    words = (
        " ".join(word.text for word in server["args"])
        if workers.given
        else " ".join(arguments_of(container.mapping))
    )
    model = Model(
        server["args"] or server["command"] or server,
        "",
        Downloader.KSERVE,
        how_to_give_token=f"{_BY_ACCOUNT} in a ClusterStorageContainer for hf://.",
        workload=workload,
        container=container,
        initializer=container_of(workload, INITIALIZER, "initContainers"),
        servers=_servers(server, container, model_format) if component.key == "predictor" else (),
        format=model_format,
        arguments=tuple(words.split()),
        parallelism=Parallelism(workers["tensorParallelSize"], workers["pipelineParallelSize"]),
    )
    uris = next((found for layer in layers if (found := list(storage_uris(layer)))), [])
    for field, uri in uris:
        mount = field.beside("mountPath").text.rstrip("/") or MODEL_PATH
        is_whole = len(uris) == 1 and mount == MODEL_PATH
        own = model._replace(field=field, uri=uri, servers=model.servers if is_whole else ())
        yield _pointed(_with_download(review, own, component))
    if not uris and server["storage"]["path"].text:
        yield _pointed(_from_storage_spec(model, server["storage"]))
    elif not uris and (served := _pointed(model)).uri:
        yield served


def _with_download(review: Review, model: Model, component: Field) -> Model:
    overlay = Field(None)
    with suppress(Unreadable):
        found = storage_container(review, component, model.uri)
        overlay = Field(found and found.container)
    name = component["serviceAccountName"]
    access = access_of(review, model.uri, name, secret_annotation(review, component), overlay)
    has_spec = server_of(component)["storage"].given
    return model._replace(
        downloader=_downloader(overlay or model.initializer),
        endpoint=_spec_endpoint(server_of(component)["storage"]) if has_spec else access.endpoint,
        has_credentials=access.has_credentials,
        variables=plain_variables(overlay),
    )


def _spec_endpoint(storage: Field) -> str | None:
    return storage["parameters"]["endpoint_url"].text or None


def _from_storage_spec(model: Model, storage: Field) -> Model:
    path, parameters = storage["path"], storage["parameters"]
    bucket, is_s3 = parameters["bucket"].text, parameters["type"].text in ("", "s3")
    obstacle = "its bucket is a Secret's value, which is never read; set storage.parameters.bucket"
    return model._replace(
        field=path,
        uri=f"s3://{bucket}/{path.text.lstrip('/')}" if bucket and is_s3 else path.text,
        obstacle="its type is not s3" if not is_s3 else "" if bucket else obstacle,
        endpoint=_spec_endpoint(storage),
    )


def _in_model_mesh(review: Review) -> Iterator[Model]:
    """ModelMesh's puller takes the endpoint from a Secret, and its adapters rearrange the files."""
    server = server_of(review.spec["predictor"])
    if review.derive(mode).name == MODEL_MESH and not is_stopped(review.object):
        uri = server["storageUri"]
        model = Model(uri, uri.text, Downloader.OTHER, endpoint=None)
        has_spec = not uri.text and server["storage"]["path"].text
        yield _from_storage_spec(model, server["storage"]) if has_spec else model


def of_service(review: Review) -> list[Model]:
    found = list(_in_model_mesh(review))
    steady = review.derive(inference_service.phases)[0]
    for component, pods in zip(review.derive(components_of), steady.pods, strict=True):
        if component.field.key != "workerSpec":
            stable = [review.spec["predictor"]] if component.revision is Revision.CANARY else []
            found += _of_component(review, [component.field, *stable], pods.workload)
    return found


def of_llm_service(review: Review) -> list[Model]:
    steady = review.derive(llm_service.phases)[0]
    serving = [pods.workload for pods in steady.pods if pods.revision is Revision.STABLE]
    if not serving:
        return []
    merged = review.derive(merged_spec)
    uri, found = merged.spec["model"]["uri"], []
    for part, workload in zip(presets.workloads(merged.spec), serving, strict=False):
        pod = part["template"]
        main, initializer = (
            presets.container(pod),
            container_of(workload, INITIALIZER, "initContainers"),
        )
        own = presets.container(pod, INITIALIZER, "initContainers")
        words = tuple(vllm.arguments(main))
        is_vllm = not vllm.has_own_command(main) or any("vllm" in word for word in words)
        sizes = (part["parallelism"][key] for key in Parallelism._fields)
        model = Model(
            merged.cause(uri if merged.downloads else main.parent or uri),
            uri.text if merged.downloads else "",
            _downloader(initializer),
            how_to_give_token=f"{_BY_ACCOUNT} on an init container named {INITIALIZER}.",
            workload=workload,
            container=container_of(workload, presets.MAIN),
            initializer=initializer,
            variables=plain_variables(own),
            servers=(Server.VLLM,) if is_vllm else (),
            arguments=words,
            parallelism=Parallelism(*sizes),
        )
        if not merged.has_named:
            model = model._replace(servers=())
        adapters = merged.spec.select("model.lora.adapters[].uri") if part is merged.spec else []
        chosen = secret_annotation(review, review.spec)
        for one in (
            model,
            *(
                model._replace(field=merged.cause(adapter), uri=adapter.text, servers=())
                for adapter in adapters
            ),
        ):
            endpoint, given = access_of(review, one.uri, pod["serviceAccountName"], chosen, own)
            given = given or (given if merged.has_named else None)
            found.append(_pointed(one._replace(endpoint=endpoint, has_credentials=given)))
    return [model for model in found if model.uri and "{{" not in model.uri]


MODEL_PREDICTIONS: tuple[Prediction[Any], ...] = (
    Prediction(
        MODELS, INFERENCE_SERVICE, of_service, (*inference_service.READS, SECRET, SERVICE_ACCOUNT)
    ),
    Prediction(
        MODELS, LLM_SERVICE, of_llm_service, (*presets.PRESET_NEEDS, SECRET, SERVICE_ACCOUNT)
    ),
)
