"""What the conditions in `known_bugs.toml` may name."""

from collections.abc import Iterator

from servegate.engine.authoring import Field, Review
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.seldon.denials import UPSTREAM
from servegate.systems.seldon.faults import variables
from servegate.systems.seldon.features import SELDON
from servegate.systems.seldon.graph import nodes, servers
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT

_PORT_VARIABLES = (
    *("PREDICTIVE_UNIT_HTTP_SERVICE_PORT", "PREDICTIVE_UNIT_GRPC_SERVICE_PORT"),
    *("MLSERVER_HTTP_PORT", "MLSERVER_GRPC_PORT"),
)


def _nodes(review: Review) -> list[Field]:
    return [node.field for node in review.derive(nodes)]


def _remote_servers(review: Review) -> list[Field]:
    """The prepackaged nodes whose container is not in the first componentSpec."""
    return [node.field for node in review.derive(servers) if node.pod]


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
        {"node": _nodes, "remote_server": _remote_servers, "operator_variable": _operator_variables}
    ),
)
