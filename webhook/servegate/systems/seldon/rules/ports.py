"""The ports on which the executor calls a node, against those that its container declares."""

from collections.abc import Iterator
from itertools import islice

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    PathRules,
    Problem,
    Review,
    rule,
)
from servegate.platform.checks.pods.probes import probe_port
from servegate.platform.expansion.shared_check import including
from servegate.platform.pods.tables import PROBES
from servegate.systems.seldon.controller import (
    OPERATOR_NEEDS,
)
from servegate.systems.seldon.faults import fault, ignored
from servegate.systems.seldon.graph import (
    TRITON,
    Node,
    is_mlserver,
    pods,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    operator,
)
from servegate.systems.seldon.ports import FIRST_METRICS, Ports, executor_ports, ports_of

_PROBED: PathRules[Field] = PathRules(
    (f"{probe}.{handler}.port", lambda port: [port])
    for probe in PROBES
    for handler in ("httpGet", "tcpSocket", "grpc")
)


@rule(
    "seldon-port-clash",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=OPERATOR_NEEDS,
    fix="Give each port of the pod a number of its own.",
)
def port_clash(review: Review) -> Iterator[Problem]:
    """Two ports of a pod have one number.

    A node's Service is refused if `http` and `grpc` are equal. It warns of a port that the executor
    or another node of the pod listens on, since only one of them can start.
    """
    for layout, pod in review.derive(pods):
        if not any("ports" in container for container in pod.containers):
            continue
        taken = (
            dict.fromkeys(review.derive(executor_ports), "the executor")
            if layout.has_executor(pod)
            else {}
        )
        for node in {node.name: node for node in pod.nodes}.values():
            ports, own = ports_of(node, review)
            field = node.container["ports"] if own else node.field["name"]
            if ports.http == ports.grpc:
                message = (
                    f"`http` and `grpc` are both {ports.http}, so the node's Service is refused"
                )
                assumed = not {"http", "grpc"} <= set(own) and not review.derive(operator)
                yield fault(field, message, uncertain=assumed)
            for port in dict.fromkeys(ports):
                if (other := taken.setdefault(port, repr(node.name))) != repr(node.name):
                    message = (
                        f"{node.name!r} and {other} both listen on {port}, so one cannot start"
                    )
                    yield fault(field, message, action=Action.WARN)


@including(probe_port)
@rule(
    "seldon-port-mismatch",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=OPERATOR_NEEDS,
    fix="Declare the port that the server listens on in the container's `ports`, under the name "
    "`http` or `grpc`.",
)
def port_mismatch(review: Review) -> Iterator[Problem]:
    """A node is called, or probed, on another port than was written.

    The operator takes the container's ports named `http` and `grpc`. Without them it counts up
    from 9000 and 9500, one for each container name in the whole object, and it overwrites the
    node's `endpoint`. On MLServer and Triton it drops all further ports (`defaults.go`).
    """
    for _, pod in review.derive(pods):
        for node in pod.nodes:
            endpoint, container = node.field["endpoint"], node.container
            if "ports" in container or set(endpoint.mapping) - {"type"} or _PROBED(container):
                yield from islice(_mismatches(node, review), 1)


def _mismatches(node: Node, review: Review) -> Iterator[Problem]:
    (ports, own), endpoint = ports_of(node, review), node.field["endpoint"]
    listed = node.container["ports"].objects
    numbers = {field["containerPort"].integer for field in listed}
    managed = is_mlserver(node, review)
    # Any other port may be a second one of the server's, once the first is right.
    settled = "http" in own or "grpc" in own or bool(numbers & set(ports))
    called = f"the executor calls {node.name!r} on {ports.http}"
    for port in () if managed else _PROBED(node.container):
        number = own.get(port.text) or port.integer
        metrics = number in range(FIRST_METRICS, FIRST_METRICS + 100) or number == own.get(
            "metrics"
        )
        others = (*ports, *review.derive(executor_ports), *(numbers if settled else ()))
        if number and number not in others and not metrics:
            yield fault(port, f"probes {number}, but {called}; only one of them can be right")
    if endpoint:
        yield from _overwritten(endpoint, ports, review)
    further = [field for field in listed if field["name"].text not in ("http", "grpc")]
    if further and (managed or node.implementation == TRITON):
        yield fault(
            further[0], "is dropped: this server keeps only `http` and `grpc`", "Remove it."
        )
    elif not settled and (
        unnamed := [field for field in further if "metrics" not in field["name"].text]
    ):
        # Seldon's own servers listen where they are told to.
        yield fault(unnamed[0], f"is not named `http` or `grpc`, so {called}", action=Action.AUDIT)


def _overwritten(endpoint: Field, ports: Ports, review: Review) -> Iterator[Problem]:
    for key, actual in (("service_port", ports), ("httpPort", ports[:1]), ("grpcPort", ports[1:])):
        if endpoint[key].integer and endpoint[key].integer not in actual:
            yield fault(endpoint[key], f"is overwritten with {actual[0]}", action=Action.AUDIT)
    host = endpoint["service_host"]
    if host.text not in ("", "localhost", "0.0.0.0") and not host.text.startswith(
        f"{review.name}-"
    ):
        yield ignored(host, "the executor calls the node's own container")
