"""What a Pod names, and needs in order to start."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from servegate.engine.authoring import (
    ANY_CONFIG_MAP,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    SECRET,
    SERVICE_ACCOUNT,
    Action,
    Category,
    Field,
    PathRules,
    Problem,
    Reference,
    Resource,
    Review,
    follow,
    is_subdomain,
    keys_held,
    nearest,
    suggestion,
    text,
)
from servegate.platform.checks.pods.workloads import containers_of, in_each_pod, is_written
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.pods.references import CONFIG_PATTERNS

# Each reference can cost the webhook a call to the API server.
MOST_FOLLOWED = 20
_MOST_KEYS_COMPARED = 200
_PULL_TYPES = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")
# A Pod without any of these keys names no ConfigMap and no Secret.
_NAMING = ("configMap", "secret", "projected", "valueFrom", "envFrom", "imagePullSecrets")
_CLASSES = {"priorityClassName": PRIORITY_CLASS, "runtimeClassName": RUNTIME_CLASS}


class _Source(NamedTuple):
    resource: Resource
    field: Field


_sources = PathRules(
    (pattern, partial(lambda resource, field: [_Source(resource, field)], resource))
    for resource, patterns in CONFIG_PATTERNS.items()
    for pattern in patterns
)


class _Follower:
    """Reads each object once, and reports a missing one where it is first named."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._found: dict[tuple[Resource, str], Reference] = {}

    def __call__(self, name: Field, resource: Resource) -> tuple[Reference | None, bool]:
        """The named object, and whether this is the first time that it is asked for."""
        if known := self._found.get((resource, name.text)):
            return known, False
        # A malformed name makes the Pod invalid, which another rule reports.
        if len(self._found) == MOST_FOLLOWED or not is_subdomain(name.text):
            return None, False
        found = follow(self._review, name, resource, optional=True)
        self._found[resource, name.text] = found
        return found, True


@shared_check(
    "pod-reference",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.MISSING,
    reads=(SECRET, ANY_CONFIG_MAP),
    fix="Create it, or correct the name.",
)
def pod_reference(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Pod names a Secret, a ConfigMap or a key of one that is not there.

    Its containers do not start. A `subPath` that is no key mounts an empty folder. A pull secret of
    the wrong type is ignored; an absent one is only audited, since the node may have credentials of
    its own. The first 20 objects are read, where servegate may read them. Files often leave them
    out, so there only those that are given are checked.
    """
    follower = _Follower(review)

    def check(workload: Built, pod: Field) -> Iterator[Problem]:
        for resource, source in _sources(pod):
            name = source["secretName" if "secretName" in source else "name"]
            if not source["optional"].is_true and is_written(workload, source):
                found, is_new = follower(name, resource)
                if found and is_new:
                    yield from found.missing("the Pods do not start")
                if found and found.object:
                    yield from _absent_keys(found, source, pod)
        for name in pod.select("imagePullSecrets[].name"):
            found, is_new = follower(name, SECRET)
            if found and is_new:
                yield from _pull_secret(found)

    return in_each_pod(expansion, check, *_NAMING)


def _absent_keys(found: Reference, source: Field, pod: Field) -> Iterator[Problem]:
    held = keys_held(found.object)
    wanted = [
        (key, "the Pods do not start") for key in (source["key"], *source.select("items[].key"))
    ]
    if source.parent and source.parent.path[-2] == "volumes" and not source["items"]:
        volume = source.beside("name").text
        mounts = (mount for holder in containers_of(pod) for mount in holder["volumeMounts"])
        paths = (mount["subPath"] for mount in mounts if mount["name"].text == volume)
        wanted += [(path, "an empty folder is mounted") for path in paths if "/" not in path.text]
    for key, then in wanted:
        if key.text and key.text not in held and key.text != ".":
            meant = nearest(key.text, sorted(held)) if len(held) <= _MOST_KEYS_COMPARED else ""
            message = f"{found.title} has no key {key.text!r}, so {then}"
            fix = f"{suggestion(meant)} Add the key, or correct its name.".lstrip()
            yield Problem(key, message, fix, f"{found.title} {key.text}")


def _pull_secret(found: Reference) -> Iterator[Problem]:
    for problem in found.missing("a private image cannot be pulled with it"):
        yield replace(problem, action=Action.AUDIT)
    if found.object and text(found.object, "type") not in _PULL_TYPES:
        message = f"{found.title} is not of type {_PULL_TYPES[0]}, so the kubelet ignores it"
        fix = "Make it with `kubectl create secret docker-registry`."
        yield Problem(found.field, message, fix, found.title, category=Category.IGNORED)


@shared_check(
    "pod-account-missing",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.MISSING,
    reads=(SERVICE_ACCOUNT,),
    fix="Create the ServiceAccount, or correct the name.",
)
def account_missing(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Pod's ServiceAccount does not exist.

    The workload is accepted, and its Pods are refused. Nothing is said where servegate may not read
    ServiceAccounts, or in files, which often leave them out.
    """
    follower = _Follower(review)

    def check(workload: Built, pod: Field) -> list[Problem]:
        name = pod["serviceAccountName"] or pod["serviceAccount"]
        if name.text in ("", "default") or not is_written(workload, name):
            return []
        found, is_new = follower(name, SERVICE_ACCOUNT)
        return found.missing("the Pods are refused") if found and is_new else []

    return in_each_pod(expansion, check, "serviceAccountName", "serviceAccount")


@shared_check(
    "pod-class-missing",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.MISSING,
    reads=(PRIORITY_CLASS, RUNTIME_CLASS),
    fix="Create the class, or correct the name.",
)
def class_missing(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A Pod's PriorityClass or RuntimeClass does not exist.

    The workload is accepted, and its Pods are refused. Only a live cluster can tell.
    """
    follower = _Follower(review)

    def check(_: Built, pod: Field) -> Iterator[Problem]:
        for key, resource in _CLASSES.items():
            found, is_new = follower(pod[key], resource)
            if found and is_new:
                yield from found.missing("the Pods are refused")

    return in_each_pod(expansion, check, *_CLASSES)
