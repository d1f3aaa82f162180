"""Probes on ports that a container does not have."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    PathRules,
    Problem,
    Review,
    is_port_name,
    nearest,
    quoted,
    suggestion,
    unsafe,
)
from servegate.objects.raw import Json, mappings
from servegate.platform.checks.pods.workloads import containers_of, in_each_pod, is_written
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.pods.tables import PROBES

# Istio's sidecar answers on these ports, and is injected later.
_OF_THE_MESH = (15020, 15021)
_THEN = {
    "readinessProbe": "the Pods are never ready",
    "startupProbe": "the Pods are never ready",
    # The kubelet discards a probe that it cannot run.
    "livenessProbe": "the probe never runs",
}
_probed: PathRules[Field] = PathRules(
    (f"{probe}.{handler}.port", lambda port: [] if port.beside("host") else [port])
    for probe in PROBES
    for handler in ("httpGet", "tcpSocket", "grpc")
)


@shared_check(
    "pod-probe-port",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Probe a port that the container declares.",
)
def probe_port(_: Review, expansion: Expansion) -> Iterator[Problem]:
    """A probe is on a port that its container does not have.

    The kubelet looks a port's name up in that container alone. A number may be a port that is only
    not declared, so it is audited, and only if the container declares others and no argument or
    variable has that number.
    """
    return in_each_pod(expansion, _probes, *PROBES)


def _probes(workload: Built, pod: Field) -> Iterator[Problem]:
    # Knative rewrites the ports and the probes of its containers.
    if workload.kind.group == "serving.knative.dev":
        return
    numbers: set[int | None] = set()
    for container in containers_of(pod):
        if _probes_only_its_own_ports(container.value):
            continue
        reported = set()
        for port in _probed(container):
            declared = container["ports"].objects
            known = [found["name"].text or None for found in declared]
            known_numbers = [found["containerPort"].integer for found in declared]
            if port.value in (*known, *known_numbers) or str(port.value) in reported:
                continue
            if not workload.knows(container["ports"]) or not is_written(workload, port):
                continue
            reported.add(str(port.value))
            if is_port_name(port.text):
                yield _no_such_name(port, container, [name for name in known if name])
            elif declared and port.integer in range(1, 65536):
                numbers = numbers or _numbers(pod)
                if port.integer not in numbers and not _is_mentioned(port, container):
                    message = f"probes {port.value}, and the container has {quoted(known_numbers)}"
                    subject = f"{container['name'].text} {port.value}"
                    yield Problem(port, message, subject=subject, action=Action.AUDIT)


def _probes_only_its_own_ports(container: Json) -> bool:
    """True of most containers, which then need no closer look."""
    own: list[object] = [None]
    for port in mappings(container, "ports"):
        own += port.get("containerPort"), port.get("name")
    for probe in PROBES:
        if type(handlers := container.get(probe)) is dict:
            for handler in handlers.values():
                if type(handler) is dict and handler.get("port") not in own:
                    return False
    return True


def _no_such_name(port: Field, container: Field, names: list[str]) -> Problem:
    broken = [other for other in _probed(container) if other.value == port.value]
    # A broken readiness or startup probe does more harm than a broken liveness probe.
    port = broken[-1]
    meant = names[0] if len(names) == 1 else nearest(port.text, names[:50])
    return Problem(
        port,
        f"the container has no port named {port.text!r}, so {_THEN[str(port.path[-3])]}",
        suggestion(meant, "Give one of its `ports` that name, or probe a number."),
        f"{container['name'].text} {port.text}",
        remedy=unsafe(*(other.set(meant) for other in broken)) if meant else None,
    )


def _numbers(pod: Field) -> set[int | None]:
    return {*_OF_THE_MESH, *(port.integer for port in pod.select("*[].ports[].containerPort"))}


def _is_mentioned(port: Field, container: Field) -> bool:
    words = (*container["command"], *container["args"], *container.select("env[].value"))
    return any(str(port.integer) in word.text for word in words)
