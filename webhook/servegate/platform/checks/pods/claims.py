"""The claims that Pods mount: that they exist, and that so many Pods can have them at once."""

from collections import Counter
from collections.abc import Iterator

from servegate.engine.authoring import (
    CLAIM,
    Action,
    Category,
    Field,
    Problem,
    Reference,
    Review,
    follow,
    is_subdomain,
    sequence,
    text,
)
from servegate.platform.checks.pods.workloads import (
    fewest,
    pod_of,
    starts_before_it_stops,
    workloads_of,
)
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, PHASES, Expansion
from servegate.platform.expansion.phases import Moment, Phase
from servegate.platform.expansion.shared_check import shared_check

_ONE_NODE, _ONE_POD = "ReadWriteOnce", "ReadWriteOncePod"
# By convention these classes have a node's own disks, and the scheduler keeps their Pods together.
_LOCAL_CLASSES = ("local", "hostpath", "manual")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _names(workload: Built) -> dict[str, Field]:
    names = pod_of(workload).select("volumes[].persistentVolumeClaim.claimName")
    return {name.text: name for name in names if is_subdomain(name.text)}


def _names_by_workload(_: Review, expansion: Expansion) -> list[tuple[Built, dict[str, Field]]]:
    return [
        (workload, _names(workload))
        for workload in workloads_of(expansion, "persistentVolumeClaim")
    ]


def _claims(review: Review, expansion: Expansion) -> Iterator[tuple[Built, Reference]]:
    """Each claim, with the first workload that names it."""
    seen = set()
    for workload, names in expansion.derive(_names_by_workload):
        for name, field in names.items():
            if name not in seen:
                seen.add(name)
                yield workload, follow(review, field, CLAIM, optional=True)


@shared_check(
    "pod-claim-missing",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.MISSING,
    reads=(CLAIM,),
    fix="Create the claim in that namespace, or correct the name.",
)
def claim_missing(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """The claim of a volume or of a `pvc://` URI does not exist.

    The Pods stay Pending. Files often leave claims out, so there nothing is said.
    """
    for workload, claim in _claims(review, expansion):
        yield from workload.located(claim.missing("the Pods stay Pending"))


@shared_check(
    "pod-claim-shared",
    since="0.3",
    aspects=(OBJECTS, PHASES),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(CLAIM,),
    fix="Use a ReadWriteMany or ReadOnlyMany claim.",
)
def claim_shared(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """Several Pods need a claim at once that only one Pod, or one node, can have.

    They may be replicas, or the old and the new revision during a release. With ReadWriteOnce, a
    Pod on another node never starts, unless the Pods are kept on one node by their affinity or by a
    local volume. That is only audited where the second Pod comes from a rolling update or from an
    autoscaler.
    """
    exclusive = {
        claim.name: (workload, claim, mode)
        for workload, claim in _claims(review, expansion)
        if (mode := _exclusive_mode(claim, pod_of(workload)))
    }
    if not exclusive:
        return
    for name, (when, is_sure) in _overlaps(expansion[PHASES]).items():
        if name in exclusive:
            workload, claim, mode = exclusive[name]
            if mode == _ONE_POD:
                message = f"{claim.title} serves one Pod, and {when}, so only one starts"
            else:
                message = f"{claim.title} attaches to one node, and {when}"
                message += ", so a Pod on another node never starts"
            action = None if is_sure or mode == _ONE_POD else Action.AUDIT
            problem = Problem(claim.field, message, subject=claim.title, action=action)
            yield from workload.located([problem])


def _exclusive_mode(claim: Reference, pod: Field) -> str:
    modes = sequence(claim.object, "spec", "accessModes")
    if modes == [_ONE_POD]:
        return _ONE_POD
    storage = text(claim.object, "spec", "storageClassName").lower()
    on_one_node = (
        pod["nodeName"]
        or pod["nodeSelector"]["kubernetes.io/hostname"]
        or pod["affinity"]["podAffinity"][_REQUIRED]
        or any(word in storage for word in _LOCAL_CLASSES)
    )
    return _ONE_NODE if modes == [_ONE_NODE] and not on_one_node else ""


def _overlaps(phases: list[Phase]) -> dict[str, tuple[str, bool]]:
    """When several Pods need each claim, and whether that is sure to happen and to last."""
    sure: dict[str, tuple[str, bool]] = {}
    possible: dict[str, tuple[str, bool]] = {}
    names: dict[Built, dict[str, Field]] = {}
    for phase in phases:
        counts: Counter[str] = Counter()
        for pods in phase.pods:
            if pods.workload not in names:
                names[pods.workload] = _names(pods.workload)
            for name in names[pods.workload]:
                counts[name] += fewest(pods, phase)
                if starts_before_it_stops(pods):
                    possible[name] = ("an update starts a new Pod before the old one stops", False)
                elif (pods.most or 0) > 1:
                    possible.setdefault(name, (f"up to {pods.most} Pods need it", False))
        during = "" if phase.moment is Moment.STEADY else f" during {phase.title}"
        for name, count in counts.items():
            if count > 1:
                sure.setdefault(name, (f"{count} Pods need it{during}", True))
    return possible | sure
