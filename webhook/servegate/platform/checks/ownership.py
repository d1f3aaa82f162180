"""Whether two controllers keep undoing each other's writes.

`autoscaling.targets` compares a controller and an autoscaler, and `gitops` a controller and a tool.
"""

from collections.abc import Iterator

from servegate.engine.authoring import (
    AUTOSCALER,
    DAEMON_SET,
    DEPLOYMENT,
    SERVICE,
    Action,
    Category,
    Json,
    Problem,
    Review,
    controller_of,
    dig,
    kind_of,
    labels_of,
    mapping,
    name_of,
    quoted,
    text,
)
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.expansion.writes import HOST, WRITES, Part, Rivals, Write

_WORKLOADS = (DEPLOYMENT, DAEMON_SET)
# The kind and the name of another object whose controller writes the same.
_Rival = tuple[str, str]


def _contested(review: Review, expansion: Expansion) -> list[tuple[Write, list[_Rival]]]:
    """Each write with its rivals. Call it through `Expansion.derive`."""
    found = []
    for write in expansion[WRITES]:
        others = (
            () if write.rivals is Rivals.NONE else expansion.others(write.key(review.namespace))
        )
        rivals = []
        for resource, name in others:
            if resource.kind != review.kind or (write.rivals is Rivals.ALL and name != review.name):
                rivals.append((resource.kind.name, name))
        found.append((write, rivals))
    return found


def _named(rivals: list[_Rival]) -> str:
    kinds = dict.fromkeys(kind for kind, _ in rivals)
    return " and ".join(
        f"{kind} {quoted(name for its, name in rivals if its == kind)}" for kind in kinds
    )


def is_built_by_controller(review: Review, write: Write, obj: Json) -> bool:
    """A restored backup has the controller's labels, and may have lost its owners."""
    owner = controller_of(obj)
    is_owned = bool(owner) and kind_of(owner).group == kind_of(review.object).group
    return is_owned or write.label in labels_of(obj)


def _serves_the_same(obj: Json, expansion: Expansion) -> bool:
    """Whether the object is a Service that already selects what the controller's would."""
    selector = mapping(obj, "spec", "selector")
    return kind_of(obj) == SERVICE.kind and any(
        (built.kind, built.name) == (SERVICE.kind, name_of(obj))
        and selector == dig(built.object, "spec", "selector")
        for built in expansion[OBJECTS]
    )


@shared_check(
    "workload-two-owners",
    since="0.2",
    aspects=(WRITES,),
    action=Action.WARN,
    category=Category.INVALID,
    reads=_WORKLOADS,
    asks_for_others=True,
    fix="Keep one of them for this workload.",
)
def workload_two_owners(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """Two objects control one workload, such as two Canaries, or a Canary and an InferenceService.

    Each scales it and releases or undoes its every change, and neither knows of the other.
    """
    for write, rivals in expansion.derive(_contested):
        if write.resource not in _WORKLOADS:
            continue
        if rivals:
            message = f"{_named(rivals)} {'takes' if len(rivals) == 1 else 'take'} over"
            message += f" {write.title} too"
            yield Problem(write.field, message, subject=write.title, magnitude=len(rivals))
        elif write.part is Part.REPLICAS and write.rivals is not Rivals.NONE:
            owner = controller_of(review.cluster.get(write.resource, review.namespace, write.name))
            if owner and kind_of(owner).group != kind_of(review.object).group:
                message = f"{text(owner, 'kind')} {text(owner, 'name')!r} controls {write.title}"
                message += ", and may undo each change to it"
                yield Problem(write.field, message, subject=write.title, magnitude=1)


@shared_check(
    "name-taken",
    since="0.3",
    aspects=(WRITES, OBJECTS),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(SERVICE, DEPLOYMENT, AUTOSCALER),
    asks_for_others=True,
    fix="Rename one of the two, or give each Services and routes of its own.",
)
def name_taken(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Service, a route or a name that the controller writes is another object's too.

    Each controller then overwrites what the other wrote, so that either application may answer the
    other's requests. A controller that finds an object of yours under a name that it builds
    overwrites it, deletes it or stops there.
    """
    writes = expansion.derive(_contested)
    # A rival for a workload is `workload-two-owners`, and each other rival is named once.
    told = {rival for write, rivals in writes if write.resource in _WORKLOADS for rival in rivals}
    for write, rivals in writes if review.name else ():
        if new := [rival for rival in rivals if rival not in told]:
            told.update(new)
            verb = "takes" if write.section == HOST else "controls"
            message = f"{_named(new)} also {verb} {write.title}"
            yield Problem(write.field, message, subject=write.title)
        elif write.part is Part.WHOLE and not rivals and not write.section:
            found = review.cluster.get(write.resource, review.namespace, write.name)
            if (
                found
                and not is_built_by_controller(review, write, found)
                and not _serves_the_same(found, expansion)
            ):
                message = f"the controller builds the {write.title}, and one that is not its own"
                message += " exists, which it would overwrite, delete or stop at"
                yield Problem(write.field, message, subject=write.title, category=Category.INVALID)
