"""Pods against the namespace's Pod Security level, and against their own security context."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    NAMESPACE,
    Action,
    Category,
    Field,
    Problem,
    Review,
    labels_of,
    quoted,
    text,
)
from servegate.platform.checks.pods.workloads import REFUSED, containers_of, in_each_pod
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.pods.security import BASELINE, RESTRICTED, Breach, breaches, inherited

_ENFORCE = "pod-security.kubernetes.io/enforce"
_PINNED = re.compile(r"v1\.([0-9]{1,3})")
_MOST_LISTED = 6
_CONTAINERS = (("containers",), ("initContainers",))


@shared_check(
    "pod-security",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(NAMESPACE,),
    fix="Change those settings of the Pod, or have the namespace's level lowered.",
)
def pod_security(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """The Pods break the Pod Security level that their namespace enforces, or `runAsNonRoot`.

    Kubernetes warns of the first for a Deployment, but not for a custom resource, and then refuses
    the Pods. The containers that a controller adds count too. The cluster's default level, its
    exemptions and what another webhook adds to a Pod are not seen.
    """
    labels = labels_of(review.cluster.get(NAMESPACE, "", review.namespace))
    level, pinned = text(labels, _ENFORCE), _PINNED.fullmatch(text(labels, f"{_ENFORCE}-version"))

    def check(workload: Built, pod: Field) -> Iterator[Problem]:
        found = (
            breaches(pod.parent, level, int(pinned[1]) if pinned else None) if pod.parent else ()
        )
        if sure := [breach for breach in found if _is_sure(workload, pod, breach)]:
            yield _refused(sure, pod, level)
        else:
            yield from _root_against_its_will(workload, pod)

    if level in (BASELINE, RESTRICTED):
        return in_each_pod(expansion, check)
    return in_each_pod(expansion, _root_against_its_will, "securityContext")


def _is_sure(workload: Built, pod: Field, breach: Breach) -> bool:
    """Whether the breach is certain.

    A Pod's unknown security context may supply what a container lacks.
    """
    if breach.field.given and not isinstance(breach.field.value, list):
        return True
    is_inherited = breach.field.key in ("runAsNonRoot", "type")
    return workload.knows(breach.field) and (
        not is_inherited or workload.knows(pod["securityContext"][breach.field.key])
    )


def _refused(found: list[Breach], pod: Field, level: str) -> Problem:
    listed = list(dict.fromkeys(breach.what for breach in found))
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED:] = [f"{len(listed) - _MOST_LISTED} more"]
    places = (breach.field.path[len(pod.path) :] for breach in found)
    names = [pod[at[0]][at[1]]["name"].text for at in places if at[:1] in _CONTAINERS]
    where = f" (in {quoted(dict.fromkeys(names))})" if names else ""
    message = f"the namespace's Pod Security level, {level}, forbids {'; '.join(listed)}{where}"
    return Problem(found[0].field, f"{message}, {REFUSED}", subject=level, magnitude=len(found))


def _root_against_its_will(workload: Built, pod: Field) -> Iterator[Problem]:
    for container in containers_of(pod):
        if "securityContext" in container or "securityContext" in pod:
            user, wish = (inherited(pod, container, key) for key in ("runAsUser", "runAsNonRoot"))
            own = (container["securityContext"][field.key] for field in (user, wish))
            if user.integer == 0 and wish.is_true and all(map(workload.knows, own)):
                message = "is 0 beside `runAsNonRoot: true`, so the kubelet does not start it"
                yield Problem(user, message, "Run as another user.", container["name"].text)
