"""The predicted objects that have Pods, and what the checks of Pods share."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from servegate.engine.authoring import Field, Problem, Review
from servegate.objects.raw import dig, mappings
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.phases import Moment, Phase, Pods

REFUSED = "so the Pods are refused"
_Check = Callable[[Built, Field], Iterable[Problem]]


class _Template(Struct, frozen=True, gc=False):
    workload: Built
    pod: Field
    # The keys of the Pod's spec, and of its containers, their variables and its volumes.
    keys: set[str]


def _templates(_: Review, expansion: Expansion) -> list[_Template]:
    found = []
    for workload in expansion[OBJECTS]:
        if spec := dig(workload.object, "spec", "template", "spec"):
            pod = pod_of(workload)
            keys = set(pod.mapping).union(*mappings(spec, "volumes"))
            for container in containers_of(pod):
                keys.update(container.value, *mappings(container.value, "env"))
            found.append(_Template(workload, pod, keys))
    return found


def workloads_of(expansion: Expansion, *keys: str) -> list[Built]:
    """`keys` are as for `in_each_pod`."""
    return [template.workload for template in _having(expansion, keys)]


def _having(expansion: Expansion, keys: tuple[str, ...]) -> list[_Template]:
    templates = expansion.derive(_templates)
    return [found for found in templates if not found.keys.isdisjoint(keys)] if keys else templates


def pod_of(workload: Built) -> Field:
    return workload.root["spec"]["template"]["spec"]


def containers_of(pod: Field) -> list[Field]:
    return pod["containers"].objects + pod["initContainers"].objects


def is_written(workload: Built, field: Field) -> bool:
    """Whether a person wrote the field as it is.

    A controller may create what it adds or renames.
    """
    return workload.origin(field.path).is_copy


def in_each_pod(expansion: Expansion, check: _Check, *keys: str) -> Iterator[Problem]:
    """A field that several workloads share, such as two revisions, is reported once.

    With `keys`, only a Pod that has one of them is checked: in its spec, a volume, a container or
    a variable.
    """
    reported = set()
    for template in _having(expansion, keys):
        for found in check(template.workload, template.pod):
            [problem] = template.workload.located([found])
            field = problem.field.path if isinstance(problem.field, Field) else problem.field
            key = (field, problem.origin and problem.origin[:4], problem.message)
            if key not in reported:
                reported.add(key)
                yield problem


def fewest(pods: Pods, phase: Phase) -> int:
    """How many Pods must run. A workload that scales to zero needs one Pod to serve at all."""
    return max(pods.least or 0, 1 if phase.moment is Moment.STEADY and pods.most != 0 else 0)


def starts_before_it_stops(pods: Pods) -> bool:
    """Whether an update waits for a new Pod before it stops any old one."""
    if pods.waits_for_surge:
        return True
    strategy = pods.workload.root["spec"]["strategy"]
    allowed = strategy["rollingUpdate"]["maxUnavailable"]
    if pods.workload.kind.name != "Deployment" or strategy["type"].text == "Recreate":
        return False
    if not pods.workload.knows(allowed):
        return False
    if allowed.integer is not None:
        return allowed.integer == 0 and _may_surge(strategy)
    # Kubernetes rounds the percentage down.
    percent = (allowed.text or "25%").removesuffix("%")
    is_number = percent.isascii() and percent.isdecimal() and len(percent) < 4
    return is_number and int(percent) * (pods.least or 1) < 100 and _may_surge(strategy)


def _may_surge(strategy: Field) -> bool:
    return strategy["rollingUpdate"]["maxSurge"].value not in (0, "0%")
