"""Prepackaged servers, and the parameters of a node."""

from collections.abc import Callable, Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    mapping,
    nearest,
    quoted,
    rule,
    suggestion,
)
from servegate.systems.seldon.config import (
    CONFIG_NEEDS,
    SERVERS,
    config,
)
from servegate.systems.seldon.downloads import (
    MODELS,
    is_proxied,
)
from servegate.systems.seldon.faults import fault, ignored, none_of
from servegate.systems.seldon.graph import (
    NO_INITIALIZER,
    NOT_FOR_TENSORFLOW,
    TENSORFLOW,
    TF_SERVING,
    TRITON,
    Node,
    Pod,
    is_mlserver,
    nodes,
    pods,
    protocol,
    servers,
    skips_download,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT

# The protocols as the Helm chart has them.
_PROTOCOLS = {
    "SKLEARN_SERVER": ("seldon", "v2"),
    "XGBOOST_SERVER": ("seldon", "v2"),
    "MLFLOW_SERVER": ("seldon", "v2"),
    TENSORFLOW: ("seldon", "tensorflow"),
    TRITON: ("v2",),
    "HUGGINGFACE_SERVER": ("v2",),
    "TEMPO_SERVER": ("v2",),
}
# What each server's constructor takes, with the protocol seldon.
_PARAMETERS = {
    "SKLEARN_SERVER": ("model_uri", "method"),
    "XGBOOST_SERVER": ("model_uri",),
    "MLFLOW_SERVER": ("model_uri", "xtype"),
}
_TRITON_LOADING = ("model_control_mode", "load_model", "strict_model_config")
_TRUTHS = ("y", "yes", "t", "true", "on", "1", "n", "no", "f", "false", "off", "0")
_PARSERS: dict[str, Callable[[str], object]] = {
    "INT": int,
    "FLOAT": float,
    "DOUBLE": float,
    "STRING": str,
    "BOOL": _TRUTHS.index,
}


@rule(
    "seldon-server-image",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("implementation",),
    action=Action.DENY,
    category=Category.INVALID,
    reads=CONFIG_NEEDS,
    fix="Use a server and a protocol that `predictor_servers` in the operator's ConfigMap has an "
    "image for.",
)
def server_image(review: Review) -> Iterator[Problem]:
    """A prepackaged server has no image for the protocol.

    Triton, Hugging Face and Tempo need `protocol: v2`, and TensorFlow does not speak it. This
    denies by the operator's ConfigMap; where that is not seen, it warns by the Helm chart's. It
    also warns of a server that the ConfigMap lacks (`prepack.go`).
    """
    name = protocol(review)
    for node in review.derive(servers):
        field, found = node.field["implementation"], review.derive(config)
        if found is None:
            spoken = _PROTOCOLS.get(node.implementation)
            if spoken is None and (meant := nearest(node.implementation, _PROTOCOLS, 0.85)):
                message = f"is {node.implementation!r}, which Seldon's chart does not have"
                yield fault(field, message, suggestion(meant), uncertain=True)
        elif SERVERS in found.broken:
            return
        elif node.implementation in (known := mapping(found.sections, SERVERS)):
            listed = mapping(known, node.implementation, "protocols")
            spoken = tuple("v2" if name == "kfserving" else name for name in listed)
        else:
            spoken, meant = None, nearest(node.implementation, list(known)[:50])
            message = f"{found.title} has no server {node.implementation!r}, so no pods are made"
            yield fault(field, message, suggestion(meant), action=Action.WARN)
        if spoken and name not in spoken and _needs_image(node, name, review):
            message = (
                f"{node.implementation} has no image for the protocol {name!r}, so no pods are made"
            )
            fix = f"Set `spec.protocol` to {' or '.join(map(repr, spoken))}."
            yield fault(field, message, fix, uncertain=found is None)


def _needs_image(node: Node, name: str, review: Review) -> bool:
    """Whether the operator looks up an image for a node that `seldon-rejected` lets pass.

    It always does for MLServer and for the proxy.
    """
    if name not in ("seldon", "tensorflow", "v2"):
        return False
    if name == "tensorflow" and node.implementation in NOT_FOR_TENSORFLOW:
        return False
    return not node.container["image"] or is_proxied(node, review) or is_mlserver(node, review)


@rule(
    "seldon-tensorflow-shared",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("implementation",),
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Give each of the nodes a componentSpec of its own.",
)
def tensorflow_shared(review: Review) -> Iterator[Problem]:
    """Two TensorFlow nodes share a pod, and only the first model is loaded.

    With the protocol seldon each node is a proxy, and a pod has one container `tfserving` behind
    them all (`addTFServerContainer`).
    """
    for _, pod in review.derive(pods) if len(review.derive(servers)) > 1 else ():
        proxies = [node for node in pod.nodes if is_proxied(node, review)]
        for node in proxies[1:]:
            if not {"rest_endpoint", "grpc_endpoint"} & _parameter_names(node):
                message = f"{node.name!r} shares one TensorFlow Serving with {proxies[0].name!r}"
                yield fault(node.field["modelUri"], f"{message}, so its model is never loaded")


def _parameter_names(node: Node) -> set[str]:
    return {field["name"].text for field in node.field["parameters"]}


@rule(
    "seldon-server-setting",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Remove it.",
)
def server_setting(review: Review) -> Iterator[Problem]:
    """The operator overwrites a setting of a prepackaged server, or drops its own for it.

    It sets the node's `type`, the image of the TensorFlow proxy and the handlers of MLServer's
    probes. Your `args` replace all of its arguments to Triton or TensorFlow Serving
    (`seldondeployment_prepackaged_servers.go`).
    """
    found = review.derive(servers)
    for node in found:
        container, kind = node.container, node.field["type"]
        if kind.text not in ("", "MODEL"):
            yield ignored(kind, "a prepackaged server is always a MODEL", action=Action.AUDIT)
        if is_proxied(node, review) and container["image"].text:
            fix = f"For another TensorFlow Serving, set it on a container named {TF_SERVING!r}."
            yield ignored(container["image"], "the operator sets the image of its proxy", fix)
        if container.given and is_mlserver(node, review):
            yield from _probes(container)
        if node.implementation == TRITON and not skips_download(review):
            for field in node.field["parameters"]:
                if field["name"].text.lower() in _TRITON_LOADING:
                    message = f"is read only with `{NO_INITIALIZER}`"
                    yield fault(field["name"], message, "Pass it in the container's `args`.")
    for _, pod in review.derive(pods) if found else ():
        yield from _arguments(pod, review)
    if skips_download(review) and not any(node.implementation == TRITON for node in found):
        yield ignored(review.spec["annotations"][NO_INITIALIZER], "only Triton loads models itself")


def _probes(container: Field) -> Iterator[Problem]:
    for key, path in (("readinessProbe", "/v2/health/ready"), ("livenessProbe", "/v2/health/live")):
        probe = container[key]
        own = probe["httpGet"]["path"].text not in ("", path)
        if own or any(probe[handler].given for handler in ("exec", "tcpSocket", "grpc")):
            message = f"the operator replaces its handler with a GET of {path}; the timing stays"
            yield fault(
                probe,
                message,
                "Write that handler, so that it reads as it runs.",
                action=Action.AUDIT,
            )


def _arguments(pod: Pod, review: Review) -> Iterator[Problem]:
    served = {TF_SERVING if is_proxied(n, review) else n.name: n.implementation for n in pod.nodes}
    for container in pod.containers:
        server, arguments = served.get(container["name"].text), container["args"]
        if server not in (TRITON, TENSORFLOW) or not arguments or container["command"]:
            continue
        written = " ".join(argument.text for argument in arguments)
        wanted = [("--http-port",), ("--model-repository", "--model-store")]
        if server == TENSORFLOW:
            wanted = [("--rest_api_port",), ("--model_base_path", "--model_config_file")]
        if lacking := [
            spellings[0] for spellings in wanted if not any(flag in written for flag in spellings)
        ]:
            message = f"replace all of the operator's arguments, and lack {quoted(lacking)}"
            yield fault(
                arguments, message, f"Also pass the ports, and {MODELS} as the model's path."
            )


@rule(
    "seldon-parameter",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("parameters",),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Correct the parameter.",
)
def parameter(review: Review) -> Iterator[Problem]:
    """A node's parameter makes Seldon's Python server exit at start.

    It converts each value by its `type`, and passes all of them to the model's constructor
    (`python/seldon_core/microservice.py`).
    """
    for node in review.derive(nodes) if protocol(review) == "seldon" else ():
        for field in node.field["parameters"].objects if node.pod is not None else ():
            kind, value = field["type"], field["value"]
            yield from none_of(kind, _PARSERS, "the server exits")
            if kind.text in _PARSERS and value.given and not _parses(kind.text, value.text):
                yield fault(value, f"{value.value!r} is no {kind.text}, so the server exits")
            if (known := _PARAMETERS.get(node.implementation)) and not node.container["image"]:
                yield from none_of(field["name"], known, f"{node.implementation} exits")


def _parses(kind: str, written: str) -> bool:
    try:
        _PARSERS[kind](written.lower())
    except ValueError:
        return False
    return True
