"""The objects that controllers make for a release, such as Pods, and the Events about them."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from servegate.engine.cluster import Resource
from servegate.objects.raw import (
    Json,
    Kind,
    integer,
    labels_of,
    mapping,
    mappings,
    name_of,
    text,
)
from servegate.objects.redaction import keeping, only
from servegate.platform.status.causes import Cause
from servegate.platform.status.progress import Status, conditions_of, moment
from servegate.platform.status.traffic import Route

REVISION = "deployment.kubernetes.io/revision"
IDENTITY = tuple(
    f"metadata.{key}"
    for key in ("uid", "labels", "ownerReferences", "creationTimestamp", "deletionTimestamp")
)
_OF_A_CONTAINER = (
    *("name", "image", "resources", "restartPolicy", "volumeMounts"),
    *("startupProbe", "livenessProbe", "readinessProbe"),
)


def is_ready(pod: Json) -> bool:
    return conditions_of(pod).get("Ready", {}).get("status") == "True"


def container_statuses(pod: Json) -> list[Json]:
    return [
        *mappings(pod, "status", "initContainerStatuses"),
        *mappings(pod, "status", "containerStatuses"),
    ]


def _slim_pod(pod: Json) -> Json:
    """A Pod that is ready and has never restarted is only counted."""
    if is_ready(pod) and not any(status.get("restartCount") for status in container_statuses(pod)):
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        names = [only(container, "name") for container in mappings(pod, "spec", "containers")]
        return keeping(*IDENTITY)(pod) | {"spec": {"containers": names}, "status": ready}
    spec = {
        key: [only(container, *_OF_A_CONTAINER) for container in mappings(pod, "spec", key)]
        for key in ("initContainers", "containers")
    }
    return keeping(*IDENTITY, "metadata.annotations", "status")(pod) | {"spec": spec}


def _slim_replica_set(replica_set: Json) -> Json:
    kept = keeping(*IDENTITY, "spec.replicas", "status.conditions")(replica_set)
    revision = text(replica_set, "metadata", "annotations", REVISION)
    kept.setdefault("metadata", {})["annotations"] = {REVISION: revision}
    return kept


POD = Resource(Kind("", "Pod"), "pods", ("v1",), live=True, slim=_slim_pod)
REPLICA_SET = Resource(
    Kind("apps", "ReplicaSet"), "replicasets", ("v1",), live=True, slim=_slim_replica_set
)
EVENT = Resource(
    Kind("", "Event"),
    "events",
    ("v1",),
    live=True,
    slim=keeping(
        *("metadata.creationTimestamp", "involvedObject", "type", "reason", "message", "count"),
        *("series", "lastTimestamp", "eventTime", "source.component", "reportingComponent"),
    ),
)


class Parts(Protocol):
    """The parts of one namespace. What cannot be read is empty here, and the reader reports it."""

    namespace: str
    # When the parts were read, in seconds since the epoch.
    now: float

    def labelled(self, resource: Resource, labels: Json) -> list[Json]:
        """The objects that have all the labels. Put first the label that is most particular."""

    def named(self, resource: Resource, name: str) -> Json | None: ...

    def warnings(self) -> "Warnings": ...

    def last_written(self, obj: Json) -> float:
        """As `last_write` says of the whole object, of which `obj` may be a trimmed copy."""


class Warnings:
    """The Warning Events of a namespace, except ours, which repeat the findings."""

    def __init__(self, events: Iterable[Json]) -> None:
        self._by_object: dict[tuple[str, str], list[Json]] = {}
        self._by_pod_owner: dict[str, list[Json]] = {}
        for event in sorted(events, key=last_seen, reverse=True):
            writer = text(event, "source", "component") + text(event, "reportingComponent")
            kind, name = (text(event, "involvedObject", key) for key in ("kind", "name"))
            if event.get("type") == "Warning" and "servegate" not in writer:
                self._by_object.setdefault((kind, name), []).append(event)
                if kind == "Pod":
                    self._by_pod_owner.setdefault(name.rpartition("-")[0], []).append(event)

    def about(self, obj: Json) -> list[Json]:
        """The Events about an object, newest first, except those of an earlier object of the same
        name.
        """
        uid = text(obj, "metadata", "uid")
        events = self._by_object.get((text(obj, "kind"), name_of(obj)), [])
        return [
            event
            for event in events
            if not uid or text(event, "involvedObject", "uid") in ("", uid)
        ]

    def about_pods_of(self, replica_set: Json) -> list[Json]:
        """The Events about a ReplicaSet's Pods, newest first. They outlive the Pods."""
        return self._by_pod_owner.get(name_of(replica_set), [])


def last_seen(event: Json) -> float:
    places = (
        *(("series", "lastObservedTime"), ("lastTimestamp",), ("eventTime",)),
        ("metadata", "creationTimestamp"),
    )
    return next(filter(None, (moment(event, *place) for place in places)), 0)


def times_seen(event: Json) -> int:
    return integer(event, "series", "count") or integer(event, "count") or 1


def has_labels(obj: Json, labels: Json) -> bool:
    return all(labels_of(obj).get(key) == value for key, value in labels.items())


def last_write(obj: Json) -> float:
    """When the object's spec was written, if its status has not been written since; else 0."""
    written = {"f:spec": 0.0, "f:status": 0.0}
    for write in mappings(obj, "metadata", "managedFields"):
        for part in written.keys() & mapping(write, "fieldsV1").keys():
            written[part] = max(written[part], moment(write, "time"))
    return written["f:spec"] if written["f:spec"] > written["f:status"] else 0


class Workload(NamedTuple):
    """The Pods of one side of a release."""

    # The Pods of the newest revision.
    pods: list[Json]
    replica_sets: list[Json]
    # The Pods of the revisions that the newest replaces.
    old_pods: list[Json]


class Observation(NamedTuple):
    """What a system sees around one of its releases."""

    workloads: Sequence[Workload] = ()
    causes: Sequence[Cause] = ()
    # The Deployments of the controllers that may act on the release.
    controllers: Sequence[Json] = ()
    # When the release under way began. Older Events are about an earlier one.
    since: float = 0
    # Whether an Event about the release only repeats `causes`, or is left from an earlier attempt.
    explains: Callable[[Json], bool] = lambda event: False
    # This replaces the release's status, where its parts know better.
    status: Status | None = None
    # Since when the controller has had work on the release that it has not done. 0 if it has none.
    overdue_since: float = 0
    # The release's traffic, where that follows from which Pods are ready.
    route: Route | None = None
    # How long a container may run without becoming ready.
    patience: float = 120
    # The init containers that download a model.
    downloaders: Sequence[str] = ()
