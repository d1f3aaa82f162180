"""Where the operator runs each node of a predictor's graph (`DefaultSeldonDeployment`)."""

from msgspec import Struct

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.systems.seldon.model import (
    Predictor,
    has_separate_orchestrator,
    predictors,
    shortened,
)

TENSORFLOW, TRITON = "TENSORFLOW_SERVER", "TRITON_SERVER"
AB_TEST = "RANDOM_ABTEST"
BUILT_IN = ("SIMPLE_MODEL", "SIMPLE_ROUTER", "AVERAGE_COMBINER", AB_TEST)
EXECUTOR = "seldon-container-engine"
# What the operator calls the server behind its TensorFlow proxy.
TF_SERVING = "tfserving"
NO_INITIALIZER = "seldon.io/no-storage-initializer"
_METHOD_OF = {
    "MODEL": "PREDICT",
    "TRANSFORMER": "TRANSFORM_INPUT",
    "OUTPUT_TRANSFORMER": "TRANSFORM_OUTPUT",
    "ROUTER": "ROUTE",
    "COMBINER": "AGGREGATE",
}
TYPES = tuple(_METHOD_OF)
NOT_FOR_TENSORFLOW = ("SKLEARN_SERVER", "XGBOOST_SERVER", "MLFLOW_SERVER", "HUGGINGFACE_SERVER")


class Node(Struct, gc=False):
    field: Field
    name: str
    # Empty for a container of the user's own.
    implementation: str
    prepackaged: bool
    # As written. For a prepackaged server the operator adds one where there is none.
    container: Field
    # The index of its componentSpec. None if it has no container.
    pod: int | None

    @property
    def calls(self) -> set[str]:
        """What the executor asks of the node in a prediction."""
        kind, methods = self.field["type"], self.field["methods"]
        plain = not (kind.given or methods.given or self.field["implementation"].given)
        by_type = "PREDICT" if plain or self.prepackaged else _METHOD_OF.get(kind.text)
        by_method = {method.text for method in methods} - {"PREDICT"}
        return {by_type or "", *by_method} & set(_METHOD_OF.values())


class Pod(Struct, gc=False):
    """A componentSpec, written or not, of which the operator makes a Deployment."""

    field: Field
    index: int
    containers: list[Field]
    nodes: list[Node]

    @property
    def runs(self) -> bool:
        return bool(self.containers or self.nodes)

    @property
    def autoscaler(self) -> Field:
        """The Pod's autoscaler. KEDA's wins over an HPA."""
        keda = self.field["kedaSpec"]
        return keda if keda.given else self.field["hpaSpec"]


class Layout(Struct, gc=False):
    predictor: Predictor
    # The root is first.
    nodes: list[Node]
    pods: list[Pod]
    # The executor has a Deployment of its own.
    separate: bool

    @property
    def explainer(self) -> Field | None:
        explainer = self.predictor.field["explainer"]
        return explainer if explainer["type"].text else None

    def has_executor(self, pod: Pod) -> bool:
        return pod.index == 0 and self.predictor.has_orchestrator and not self.separate

    def takes_requests(self, pod: Pod) -> bool:
        """Whether these pods are behind the predictor's Service."""
        if self.predictor.has_orchestrator:
            return self.has_executor(pod) and bool(pod.nodes)
        return bool(self.nodes) and self.nodes[0].pod == pod.index

    def deployment(self, pod: Pod, owner: str) -> str:
        """The name of the pod's Deployment (`GetDeploymentName`)."""
        names = [container["name"].text for container in pod.containers]
        names += dict.fromkeys(node.name for node in pod.nodes if not node.container.given)
        suffix = pod.field["metadata"]["name"].text or "-".join(names)
        return shortened(f"{owner}-{self.predictor.name}-{pod.index}-{suffix}")


def layout_of(predictor: Predictor, separate: bool) -> Layout:
    components = predictor.field["componentSpecs"]
    pods = [
        Pod(component, index, component["spec"]["containers"].objects, [])
        for index, component in enumerate(list(components) or [components[0]])
    ]
    homes: dict[str, tuple[Field, int | None]] = {}
    for pod in pods:
        for container in pod.containers:
            homes.setdefault(container["name"].text, (container, pod.index))
    root = predictor.field["graph"]
    nodes, waiting = [], [root] if root.mapping else []
    while waiting:
        field = waiting.pop()
        waiting += reversed(field["children"].objects)
        name, implementation = field["name"].text, field["implementation"].text
        implementation = "" if implementation == "UNKNOWN_IMPLEMENTATION" else implementation
        prepackaged = bool(implementation) and implementation not in BUILT_IN
        container, home = homes.get(name) or (Field(None), 0 if prepackaged else None)
        nodes.append(Node(field, name, implementation, prepackaged, container, home))
        if home is not None:
            pods[home].nodes.append(nodes[-1])
    return Layout(predictor, nodes, pods, separate and predictor.has_orchestrator)


def is_mlserver(node: Node, review: Review) -> bool:
    own_code = node.implementation in (TENSORFLOW, TRITON)
    return node.prepackaged and not own_code and protocol(review) == "v2"


# The functions below are for `Review.derive`.


def layouts(review: Review) -> list[Layout]:
    separate = has_separate_orchestrator(review.object)
    return [layout_of(predictor, separate) for predictor in review.derive(predictors)]


def nodes(review: Review) -> list[Node]:
    return [node for layout in review.derive(layouts) for node in layout.nodes]


def servers(review: Review) -> list[Node]:
    return [node for node in review.derive(nodes) if node.prepackaged]


def pods(review: Review) -> list[tuple[Layout, Pod]]:
    return [(layout, pod) for layout in review.derive(layouts) for pod in layout.pods if pod.runs]


def deployments(review: Review) -> list[tuple[Layout, Pod, str]]:
    return [
        (predictor, pod, predictor.deployment(pod, review.name))
        for predictor, pod in review.derive(pods)
    ]


def explained(review: Review) -> list[tuple[Layout, Field]]:
    found = review.derive(layouts)
    return [(layout, explainer) for layout in found if (explainer := layout.explainer) is not None]


def protocol(review: Review) -> str:
    written = review.spec["protocol"].text
    return "v2" if written == "kfserving" else written or "seldon"


def over_grpc(review: Review) -> bool:
    return review.spec["transport"].text == "grpc" or any(
        node.field["endpoint"]["type"].text == "GRPC" for node in review.derive(nodes)
    )


def skips_download(review: Review) -> bool:
    """Whether the download is to be skipped. Only Triton heeds that setting."""
    return review.spec["annotations"][NO_INITIALIZER].text.lower() == "true"
