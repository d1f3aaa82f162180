"""Whether the ports of the Services in front of a release lead to a container."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Field,
    Json,
    Path,
    Problem,
    Review,
    mapping,
    name_of,
    quoted,
    unsafe,
)
from servegate.objects.raw import text
from servegate.platform.checks.pods.workloads import pod_of
from servegate.platform.checks.selection.matching import users_services
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, PHASES, Expansion
from servegate.platform.expansion.phases import Revision
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.expansion.writes import WRITES
from servegate.platform.kubernetes.selecting import (
    SERVICES,
    WORKLOADS_BY_POD_LABEL,
    anchors,
    pairs,
    selected_workloads,
)
from servegate.platform.kubernetes.service_hosts import declared_ports

_POD = ("spec", "template", "spec")


@shared_check(
    "service-target-port",
    since="0.3",
    aspects=(PHASES, OBJECTS, WRITES),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(SERVICES.index, *WORKLOADS_BY_POD_LABEL),
    fix="Set the Service's `targetPort` to a port of the container.",
)
def service_target_port(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Service in front of the Pods targets a port that none of their containers has.

    A named `targetPort` then gives no endpoint. A server may listen on a number that it does not
    declare, so for a Service of your own that is only recorded, and only if all its ports miss.
    """
    pods = [found for phase in expansion[PHASES][:1] for found in phase.pods]
    # An experiment's Pods are mostly not meant to answer the Services that select them.
    pods = [found for found in pods if found.revision is not Revision.EXPERIMENT]
    if not pods:
        return
    built = {found.name: found for found in expansion[OBJECTS] if found.kind == SERVICE.kind}
    steered = {w.name: w.field for w in expansion[WRITES] if w.resource is SERVICE}
    # Each Service, with the workloads behind it.
    behind: dict[str, tuple[Json, list[Built]]] = {}
    by_anchor: dict[str, list[Json]] = {}
    # In a Service that the controller builds, only a port that a person has chosen is checked.
    for service in (found for found in built.values() if not found.is_made_up(("spec", "ports"))):
        for anchor in anchors({"matchLabels": mapping(service.object, "spec", "selector")}):
            by_anchor.setdefault(anchor, []).append(service.object)
    for own in expansion.derive(users_services):
        for anchor in anchors(own.labels) if own.name not in built else ():
            by_anchor.setdefault(anchor, []).append(own.object)
    for found in pods if by_anchor else ():
        for obj in [obj for label in pairs(found.labels) for obj in by_anchor.get(label, ())]:
            selector = mapping(obj, "spec", "selector")
            if all(found.labels.get(label) == value for label, value in selector.items()):
                behind.setdefault(name_of(obj), (obj, []))[1].append(found.workload)
    # The controller pins a steered Service to a revision, whose label we cannot always predict.
    for name in expansion[PHASES][0].selectors.keys() - built.keys():
        if stored_service := review.cluster.get(SERVICE, review.namespace, name):
            behind[name] = (stored_service, [found.workload for found in pods])
    problems: dict[object, Problem] = {}
    # Several Services are often in front of the same workloads.
    ports_of: dict[tuple[Built, ...], list[Field]] = {}
    for name in sorted(behind, key=lambda name: (name not in steered, name)):
        obj, workloads = behind[name]
        if (key := tuple(workloads)) not in ports_of:
            ports_of[key] = [port for found in workloads for port in declared_ports(pod_of(found))]
        declared = ports_of[key]
        if not (missed := _missed(Field(obj), declared)) or not all(map(_knows_ports, workloads)):
            continue
        if name in built:
            for problem in _of_built(
                built[name], missed, declared, _pods_title(workloads[0], review)
            ):
                problems.setdefault(problem.subject, problem)
            continue
        if name not in steered:
            missed = _missed(Field(obj), declared + _of_others(review, obj))
        if missed:
            for problem in _of_own(obj, missed, steered.get(name, workloads[0].cause)):
                # Services that agree on a number have one cause: the container does not declare it.
                problems.setdefault(missed[0].integer or problem.subject, problem)
    yield from problems.values()


def _knows_ports(workload: Built) -> bool:
    """A container that we cannot predict may have any port."""
    containers = pod_of(workload)["containers"].objects
    is_listed = not (workload.is_unknown(_POD) or workload.is_unknown((*_POD, "containers")))
    return bool(containers) and is_listed and all(workload.knows(c["ports"]) for c in containers)


def _of_others(review: Review, service: Json) -> list[Field]:
    """The ports of other workloads that the Service selects, one of which it may mean."""
    others = selected_workloads(review, {"matchLabels": mapping(service, "spec", "selector")})
    return [port for obj in others for port in declared_ports(Field(obj).at("spec.template.spec"))]


def _missed(service: Field, declared: list[Field]) -> list[Field]:
    """The `targetPort` of each port that leads nowhere, or its `port` where that stands for it."""
    known = {port["name"].text for port in declared} | {
        p["containerPort"].integer for p in declared
    }
    targets = (port["targetPort"] or port["port"] for port in service["spec"]["ports"].objects)
    return [
        target
        for target in targets
        if (target.text and not target.text.isdecimal() and "$" not in target.text)
        or (target.integer and declared)
        if (target.text or target.integer) not in known
    ]


def _pods_title(workload: Built, review: Review) -> str:
    """Names the object that holds the template, if that is not the one under review."""
    owner = workload.owner_of(Path((*_POD, "containers")))
    is_own = owner is review.object
    return "the Pods" if is_own else f"the Pods of {text(owner, 'kind')} {name_of(owner)!r}"


def _of_built(
    service: Built, missed: list[Field], declared: list[Field], pods: str
) -> Iterator[Problem]:
    """Problems of a Service that the controller builds, only for ports that a person has chosen."""
    numbers = [port["containerPort"].value for port in declared]
    for target in missed:
        if not service.origin(target.path).is_copy:
            continue
        remedy = None
        if target.text:
            message = f"{pods} have no port named {target.text!r}, so no request reaches them"
        else:
            message = f"{pods} declare {quoted(numbers)} and not the port {target.integer}"
            message += ", where requests would go"
            if len(numbers) == 1:
                remedy = unsafe(target.beside("targetPort").set(numbers[0]))
        problem = Problem(target, message, subject="target", remedy=remedy)
        yield from service.located([problem])


def _of_own(service: Json, missed: list[Field], field: Field) -> Iterator[Problem]:
    root, name = Field(service), name_of(service)
    named = [target.text for target in missed if target.text]
    if named or len(missed) == len(root["spec"]["ports"].objects):
        targets = quoted(named or [target.value for target in missed])
        yield Problem(
            field,
            f"Service {name!r} targets the port {targets}, which no container declares",
            subject=f"target {name}",
            action=None if named else Action.AUDIT,
        )
