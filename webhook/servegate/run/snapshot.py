"""A snapshot: what `check` and `render` need to know of a cluster, in a file fit for Git.

It holds objects, so that the same code detects backends in it as in the cluster. Each keeps only
the fields named here: a field that we do not know could hold a secret.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from servegate.documents.read import read_paths
from servegate.documents.write import MASK
from servegate.engine.cluster import Cluster, Index, Need, Resource, expand
from servegate.engine.objects import (
    Json,
    annotations_of,
    clone,
    dig,
    kind_of,
    mapping,
    mappings,
    sequence,
    text,
)
from servegate.engine.resources import DEPLOYMENT, NAMESPACE, SERVING_POLICY
from servegate.engine.workloads import containers_of
from servegate.errors import InputError
from servegate.ingress.istio import VIRTUAL_SERVICE_CRD
from servegate.ingress.kinds import GATEWAY, GATEWAY_CLASS, INGRESS_CLASS
from servegate.run.passwords import without_passwords
from servegate.systems.kserve.controller import CONFIG_MAP, STORAGE_CONTAINER, WEBHOOKS
from servegate.systems.rollouts.controller import ROLLOUT_CRD
from servegate.systems.summary import DETECTION_NEEDS

_TYPE = {"apiVersion": "servegate.io/v1alpha1", "kind": "ClusterState"}

# All that `backends` reads of a controller's container.
_FLAGS = (
    *("namespace", "instance-id", "alb-ingress-classes", "nginx-ingress-classes"),
    *("kubeconfig-qps", "mesh-provider"),
)
_SWITCHES = ("namespaced", "enable-config-tracking")
_VARIABLES = (
    *("ISTIO_ENABLED", "AMBASSADOR_ENABLED", "AMBASSADOR_VERSION"),
    *("CONTROLLER_ID", "WATCH_NAMESPACE"),
)
_DEFAULT_CLASS = "ingressclass.kubernetes.io/is-default-class"


def _only(obj: Json, *paths: str) -> Json:
    kept: Json = {}
    for path in paths:
        *parents, last = steps = path.split(".")
        if (value := dig(obj, *steps)) is not None:
            holder = kept
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[last] = value
    return kept


def _fields(*paths: str) -> Callable[[Json], Json]:
    identity = ("apiVersion", "kind", "metadata.name", "metadata.namespace")
    return lambda obj: _only(obj, *identity, *paths)


def _controller(deployment: Json) -> Json:
    kept = _fields("metadata.labels", "spec.replicas")(deployment)
    containers = list(map(_container, containers_of(deployment)))
    kept.setdefault("spec", {})["template"] = {"spec": {"containers": containers}}
    return kept


def _container(container: Json) -> Json:
    words = [str(word) for word in sequence(container, "command") + sequence(container, "args")]
    flags = []
    for word, following in pairwise([*words, ""]):
        key, equals, _ = word.partition("=")
        name = key.lstrip("-") if key.startswith("-") else ""
        if name in _FLAGS or name in _SWITCHES:
            flags.append(word if equals or name in _SWITCHES else f"{word}={following}")
    read = {*_VARIABLES, *re.findall(r"\$\((\w+)\)", " ".join(flags))}
    # Of a value from a Secret or a ConfigMap, only the reference is there.
    env = [each for each in mappings(container, "env") if text(each, "name") in read]
    lists = {"args": flags, "env": env}
    return _only(container, "name", "image", "envFrom") | {k: v for k, v in lists.items() if v}


def _ingress_class(obj: Json) -> Json:
    kept = _fields("spec.controller")(obj)
    if _DEFAULT_CLASS in annotations_of(obj):
        kept["metadata"]["annotations"] = {_DEFAULT_CLASS: annotations_of(obj)[_DEFAULT_CLASS]}
    return kept


def _kserve_webhooks(configuration: Json) -> Json:
    read = ("name", "clientConfig.service.namespace", "namespaceSelector")
    webhooks = [_only(each, *read) for each in mappings(configuration, "webhooks")]
    return _fields()(configuration) | {"webhooks": webhooks}


def _storage_container(obj: Json) -> Json:
    """Tokens such as HF_TOKEN are often written straight into one."""
    kept = clone(_fields("spec", "disabled")(obj))
    container = mapping(kept, "spec", "container")
    for variable in mappings(container, "env"):
        if "value" in variable:
            variable["value"] = MASK
    for key in ("command", "args"):
        if container.get(key):
            container[key] = [MASK]
    for key in ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe"):
        container.pop(key, None)
    return dict(kept)


_KEPT: dict[Resource, Callable[[Json], Json]] = {
    SERVING_POLICY: _fields("spec"),
    # These two are already cut down to the fields whose presence matters.
    VIRTUAL_SERVICE_CRD: _fields("spec"),
    ROLLOUT_CRD: _fields("spec"),
    GATEWAY_CLASS: _fields("spec.controllerName", "status.supportedFeatures"),
    GATEWAY: _fields("spec.gatewayClassName"),
    INGRESS_CLASS: _ingress_class,
    # KServe keeps only the names of credentials here, unless a URL has them inside.
    CONFIG_MAP: _fields("data"),
    WEBHOOKS: _kserve_webhooks,
    STORAGE_CONTAINER: _storage_container,
    NAMESPACE: _fields("metadata.labels"),
}
_CONTROLLERS = [
    need
    for need in dict.fromkeys(expand(DETECTION_NEEDS))
    if isinstance(need, Index) and need.resource is DEPLOYMENT
]
STATE_NEEDS: tuple[Need, ...] = (DEPLOYMENT, *_KEPT)


def state_of(cluster: Cluster) -> Json:
    """It holds no time, so that it changes only when the cluster does."""
    objects = [without_passwords(each) for each in _objects(cluster)]
    # YAML that is cut off is still YAML. Release 0.1 wrote neither mark.
    return {**_TYPE, "hasEndMark": True, "objects": objects, "endMark": True}


def _objects(cluster: Cluster) -> Iterator[Json]:
    for deployment in cluster.scan(DEPLOYMENT):
        if any(list(index.keys(deployment)) for index in _CONTROLLERS):
            yield _controller(deployment)
    for resource, cut in _KEPT.items():
        yield from map(cut, cluster.scan(resource))


def read_state(path: str) -> list[Json]:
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
    return objects
