"""What the conditions in `known_bugs.toml` may name."""

from collections.abc import Iterator

from servegate.engine.authoring import Field, Review
from servegate.engine.cluster import Index
from servegate.engine.kinds import SERVICE
from servegate.objects.raw import Json, controller_of, labels_of, namespace_of, text
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.seldon.denials import UPSTREAM
from servegate.systems.seldon.faults import variables
from servegate.systems.seldon.features import SELDON
from servegate.systems.seldon.graph import Node, layouts, nodes, pods, servers
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import operator_variable, predictors

_PORT_VARIABLES = (
    *("PREDICTIVE_UNIT_HTTP_SERVICE_PORT", "PREDICTIVE_UNIT_GRPC_SERVICE_PORT"),
    *("MLSERVER_HTTP_PORT", "MLSERVER_GRPC_PORT"),
)


def _nodes(review: Review) -> list[Field]:
    return [node.field for node in review.derive(nodes)]


def _stock_servers(review: Review) -> list[Field]:
    """The prepackaged nodes that run the operator's default image."""
    return [node.field for node in review.derive(servers) if not node.container["image"].text]


def _called_parents(review: Review) -> list[Field]:
    """The nodes with children that get a request of their own, other than to choose a child."""
    parents = (node for node in review.derive(nodes) if node.field["children"])
    return [node.field for node in parents if node.calls - {"ROUTE"}]


def _feeding_parents(review: Review) -> list[Field]:
    """The nodes whose response becomes their children's request."""
    parents = (node for node in review.derive(nodes) if node.field["children"])
    return [node.field for node in parents if node.calls & {"PREDICT", "TRANSFORM_INPUT"}]


def _own_downloads(review: Review) -> Iterator[tuple[Node, set[str]]]:
    """Each node with its own container and a modelUri, and the init containers of its Pod."""
    for _, pod in review.derive(pods):
        for node in pod.nodes:
            if node.field["modelUri"].text and not node.prepackaged:
                yield node, {found["name"].text for found in pod.field["spec"]["initContainers"]}


def _unfetched_uris(review: Review) -> list[Field]:
    return [node.field["modelUri"] for node, names in _own_downloads(review) if not names]


def _nodes_gaining_initializers(review: Review) -> Iterator[Field]:
    """The operator adds no init container where one already has the name that it would give."""
    for node, names in _own_downloads(review):
        if f"{node.name}-model-initializer"[:63].removesuffix("-") not in names:
            yield node.field["modelUri"]


def _orchestrated_predictors(review: Review) -> list[Field]:
    return [found.field for found in review.derive(predictors) if found.has_orchestrator]


def _joined_predictors(review: Review) -> list[Field]:
    """The predictors whose executor runs in a model's Pod."""
    orchestrated = (layout for layout in review.derive(layouts) if not layout.separate)
    return [layout.predictor.field for layout in orchestrated if layout.predictor.has_orchestrator]


def _remote_servers(review: Review) -> Iterator[Field]:
    """The nodes that an operator before 1.16 places on localhost, outside the executor's Pod."""
    for layout in review.derive(layouts):
        local = [node for node in layout.nodes if node.prepackaged or node.pod == 0]
        # The executor joins the first of them.
        if any(node.pod != local[0].pod for node in local):
            yield from (node.field for node in local if node.pod)


def _unselected_nodes(review: Review) -> Iterator[Field]:
    """The nodes that are called through a Service, and are not the last of their Pod."""
    for layout, pod in review.derive(pods):
        if layout.separate or pod.index:
            names = {node.name for node in pod.nodes if node.container.given}
            written = [found for found in pod.containers if found["name"].text in names]
            # The operator appends the containers that it adds for prepackaged servers.
            yield from written if len(names) < len(pod.nodes) else written[:-1]


def _own_model_names(review: Review) -> Iterator[Field]:
    for node in review.derive(nodes):
        own = variables(node.container).get("MLSERVER_MODEL_NAME")
        if own is not None and own["value"].text not in ("", node.name):
            yield own


def _claimed_by(service: Json) -> Iterator[str]:
    """The SeldonDeployment that a Service's label names, unless Seldon made the Service."""
    name = text(labels_of(service), "seldon-deployment-id")
    if name and text(controller_of(service), "kind") != SELDON_DEPLOYMENT.kind.name:
        yield f"{namespace_of(service)}/{name}"


_BY_DEPLOYMENT_LABEL = Index(SERVICE, _claimed_by)


def _labelled_services(review: Review) -> list[str]:
    return review.cluster.names(_BY_DEPLOYMENT_LABEL, f"{review.namespace}/{review.name}")


def _default_secrets(review: Review) -> list[str | None]:
    return [operator_variable(review, "PREDICTIVE_UNIT_DEFAULT_ENV_SECRET_REF_NAME")]


def _operator_variables(review: Review) -> Iterator[Field]:
    """In each node's container, the first variable that the operator sets too."""
    for node in review.derive(nodes):
        own, theirs = variables(node.container), [*_PORT_VARIABLES]
        theirs += ["PREDICTIVE_UNIT_PARAMETERS"] if node.field["parameters"] else []
        theirs += ["MLSERVER_MODEL_URI"] if node.field["modelUri"] else []
        yield from [own[name] for name in theirs if name in own][:1]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.seldon",
    SELDON,
    UPSTREAM,
    (SELDON_DEPLOYMENT,),
    Vocabulary(
        {
            "node": _nodes,
            "stock_server": _stock_servers,
            "called_parent": _called_parents,
            "feeding_parent": _feeding_parents,
            "unfetched_uri": _unfetched_uris,
            "gains_initializer": _nodes_gaining_initializers,
            "orchestrated_predictor": _orchestrated_predictors,
            "joined_predictor": _joined_predictors,
            "remote_server": _remote_servers,
            "unselected_node": _unselected_nodes,
            "own_model_name": _own_model_names,
            "labelled_service": _labelled_services,
            "default_secret": _default_secrets,
            "operator_variable": _operator_variables,
        }
    ),
    reads=(_BY_DEPLOYMENT_LABEL,),
)
