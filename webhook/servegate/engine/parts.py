"""What Kubernetes' own objects say when a release's Pods do not run."""

from collections.abc import Iterator

from servegate.engine.cluster import Resource
from servegate.engine.objects import Json, Kind, integer, is_terminating, mapping, mappings, text
from servegate.engine.progress import Part, conditions_of, said_by
from servegate.engine.resources import DEPLOYMENT

_POD = Resource(Kind("", "Pod"), "pods", ("v1",), live=True)
_REPLICA_SET = Resource(Kind("apps", "ReplicaSet"), "replicasets", ("v1",), live=True)
# Every container passes through this.
NOT_READY = "runs, but is not ready"
_STARTING = ("ContainerCreating", "PodInitializing")


def running(labels: Json) -> list[Part]:
    """The Pods with these labels, and the ReplicaSets that may have failed to make them."""
    if not labels:
        return []
    return [
        Part(_POD, _pod_faults, labels=labels),
        Part(_REPLICA_SET, _creation_faults, labels=labels),
    ]


def deployments(labels: Json) -> Part:
    return Part(DEPLOYMENT, _deadline_faults, labels=labels)


def _pod_faults(pod: Json) -> Iterator[str]:
    if is_terminating(pod) or text(pod, "status", "phase") == "Succeeded":
        return
    scheduled = conditions_of(pod).get("PodScheduled", {})
    if scheduled.get("status") == "False":
        yield said_by(scheduled)
    if text(pod, "status", "reason"):
        yield said_by(mapping(pod, "status"))
    for key in ("initContainerStatuses", "containerStatuses"):
        for container in mappings(pod, "status", key):
            if fault := _container_fault(container, serves=key == "containerStatuses"):
                yield f"container {text(container, 'name')!r} {fault}"


def _container_fault(container: Json, *, serves: bool) -> str:
    state = mapping(container, "state")
    waiting = mapping(state, "waiting")
    ended = mapping(state, "terminated") or mapping(container, "lastState", "terminated")
    if container.get("ready") is True or text(waiting, "reason") in _STARTING:
        return ""
    if (code := integer(ended, "exitCode")) and text(waiting, "reason") in ("", "CrashLoopBackOff"):
        return f"exits with status {code} ({said_by(ended) or 'no reason given'})"
    if waiting:
        return f"cannot start ({said_by(waiting)})"
    return NOT_READY if serves and "running" in state else ""


def _creation_faults(replica_set: Json) -> Iterator[str]:
    failure = conditions_of(replica_set).get("ReplicaFailure", {})
    if failure.get("status") == "True":
        yield said_by(failure)


def _deadline_faults(deployment: Json) -> Iterator[str]:
    progressing = conditions_of(deployment).get("Progressing", {})
    if progressing.get("status") == "False":
        yield said_by(progressing)
