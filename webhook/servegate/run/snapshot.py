"""A snapshot: what `check` and `render` need to know of a cluster, in a file fit for Git.

It holds objects, so that the same code detects backends in it as in the cluster. Each keeps only
the fields named here: a field that we do not know could hold a secret.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from servegate.documents.read import read_paths
from servegate.engine.cluster import Cluster, Index, Need, expand
from servegate.engine.cutting import keeping, only
from servegate.engine.objects import (
    Json,
    kind_of,
    mappings,
    text,
)
from servegate.engine.resources import DEPLOYMENT
from servegate.engine.store import Store
from servegate.engine.workloads import arguments_of, containers_of
from servegate.errors import InputError
from servegate.run.passwords import without_passwords
from servegate.systems.catalog import DETECTION_NEEDS, KINDS, SYSTEMS

_TYPE = {"apiVersion": "servegate.io/v1alpha1", "kind": "ClusterState"}

_FLAGS, _SWITCHES, _VARIABLES = (
    {name for names in column for name in names}
    for column in zip(*(system.settings for system in SYSTEMS), strict=True)
)
_KEPT = [resource for resource in KINDS if resource.snapshot]
_CONTROLLERS = [
    need
    for need in dict.fromkeys(expand(DETECTION_NEEDS))
    if isinstance(need, Index) and need.resource is DEPLOYMENT
]
STATE_NEEDS: tuple[Need, ...] = (DEPLOYMENT, *_KEPT)


@dataclass(frozen=True)
class Snapshot:
    objects: list[Json]

    def fill(self, store: Store) -> None:
        for obj in self.objects:
            store.add(obj)


def _controller(deployment: Json) -> Json:
    kept = keeping("metadata.labels", "spec.replicas")(deployment)
    containers = list(map(_container, containers_of(deployment)))
    kept.setdefault("spec", {})["template"] = {"spec": {"containers": containers}}
    return kept


def _container(container: Json) -> Json:
    flags = []
    for word, following in pairwise([*arguments_of(container), ""]):
        key, equals, _ = word.partition("=")
        name = key.lstrip("-") if key.startswith("-") else ""
        if name in _FLAGS or name in _SWITCHES:
            flags.append(word if equals or name in _SWITCHES else f"{word}={following}")
    read = {*_VARIABLES, *re.findall(r"\$\((\w+)\)", " ".join(flags))}
    # Of a value from a Secret or a ConfigMap, only the reference is there.
    env = [each for each in mappings(container, "env") if text(each, "name") in read]
    lists = {"args": flags, "env": env}
    return only(container, "name", "image", "envFrom") | {k: v for k, v in lists.items() if v}


def state_of(cluster: Cluster) -> Json:
    """It holds no time, so that it changes only when the cluster does."""
    objects = [without_passwords(each) for each in _objects(cluster)]
    # YAML that is cut off is still YAML. Release 0.1 wrote neither mark.
    return {**_TYPE, "hasEndMark": True, "objects": objects, "endMark": True}


def _objects(cluster: Cluster) -> Iterator[Json]:
    for deployment in cluster.scan(DEPLOYMENT):
        if any(list(index.keys(deployment)) for index in _CONTROLLERS):
            yield _controller(deployment)
    for resource in _KEPT:
        assert resource.snapshot
        yield from map(resource.snapshot, cluster.scan(resource))


def read_state(path: str) -> Snapshot:
    inputs = read_paths([path])
    if inputs.problems:
        raise InputError("\n".join(f"--cluster-state: {each}" for each in inputs.problems))
    [state, *others] = [document.object for document in inputs.documents] or [{}]
    if others or kind_of(state) != kind_of(_TYPE):
        raise InputError(f"--cluster-state: {path} is not a file from `servegate snapshot`")
    if state["apiVersion"] != _TYPE["apiVersion"]:
        raise InputError(f"--cluster-state: {path} is a {state['apiVersion']}; upgrade servegate")
    if "hasEndMark" in state and state.get("endMark") is not True:
        raise InputError(f"--cluster-state: {path} is damaged: it is cut off; take a new snapshot")
    objects = mappings(state, "objects")
    if state.get("objects") != objects or not all(text(each, "kind") for each in objects):
        raise InputError(f"--cluster-state: {path} is damaged: `objects` must list objects")
    return Snapshot(objects)
