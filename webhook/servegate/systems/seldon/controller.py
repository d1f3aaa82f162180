"""Which ingress backends serve a SeldonDeployment: those that its operator has switched on."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from servegate.engine.cluster import Cluster, Unreadable
from servegate.engine.kinds import NAMESPACE
from servegate.engine.settings import Settings
from servegate.objects.raw import Json, integer, labels_of, name_of, namespace_of, text
from servegate.objects.versions import VersionRange
from servegate.objects.wording import scope_words
from servegate.platform.ingress.istio import DETECTED_ISTIO, istio
from servegate.platform.ingress.table import Backend, from_declaration, from_table, of_backend
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    finder,
    kind_written,
)
from servegate.platform.kubernetes.deployments import (
    container_named,
    describe,
    environment,
    flag,
    release_of,
)
from servegate.platform.kubernetes.images import image_name
from servegate.platform.system import Detected
from servegate.systems.seldon.features import AMBASSADOR_MAPPINGS, PATCHABLE_ROUTES, SELDON
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT

CONTROLLER_ID = "seldon.io/controller-id"
_MANAGER = "seldon-controller-manager"
# The other variables that rules read, each with what the operator takes where it is not set.
DEFAULTS = {
    "AMBASSADOR_SINGLE_NAMESPACE": "false",
    "DEFAULT_USER_ID": "",
    "EXECUTOR_CONTAINER_IMAGE_AND_VERSION": "",
    "EXECUTOR_CONTAINER_SERVICE_ACCOUNT_NAME": "default",
    "EXECUTOR_CONTAINER_USER": "",
    "EXECUTOR_DEFAULT_CPU_LIMIT": "500m",
    "EXECUTOR_DEFAULT_CPU_REQUEST": "500m",
    "EXECUTOR_DEFAULT_MEMORY_LIMIT": "512Mi",
    "EXECUTOR_DEFAULT_MEMORY_REQUEST": "512Mi",
    "EXECUTOR_FULL_HEALTH_CHECKS": "false",
    "EXECUTOR_SERVER_GRPC_PORT": "5001",
    "EXECUTOR_SERVER_METRICS_PORT_NAME": "metrics",
    "EXECUTOR_SERVER_PORT": "8000",
    "ISTIO_GATEWAY": "",
    "ISTIO_TLS_MODE": "",
    "KEDA_ENABLED": "false",
    "PREDICTIVE_UNIT_DEFAULT_ENV_SECRET_REF_NAME": "",
    "PREDICTIVE_UNIT_GRPC_SERVICE_PORT": "9500",
    "PREDICTIVE_UNIT_HTTP_SERVICE_PORT": "9000",
    "PREDICTIVE_UNIT_METRICS_PORT_NAME": "metrics",
    "RELATED_IMAGE_EXECUTOR": "",
    "RELATED_IMAGE_EXPLAINER": "",
    "RELATED_IMAGE_EXPLAINER_V2": "",
    "RELATED_IMAGE_STORAGE_INITIALIZER": "",
}


@dataclass(frozen=True, slots=True)
class Operator:
    evidence: str
    release: VersionRange
    controller_id: str
    # Empty when the operator serves the whole cluster.
    namespace: str
    istio: bool
    # "v1" writes Service annotations and "v2" Mapping objects. None when off.
    ambassador: str | None
    # A switch whose value comes from a ConfigMap or Secret, which we do not read.
    hidden_switch: str
    # Likewise, of the variables that say which objects it serves.
    hidden_scope: str
    # The namespace that it runs in.
    home: str
    running: bool
    # The values of the variables in DEFAULTS. None is a value that we cannot see.
    variables: Mapping[str, str | None]
    # AMBASSADOR_VERSION, where it is set to neither of its two values.
    unknown_mode: str | None = None


class Ingress(Struct, frozen=True):
    """The backends in front of one SeldonDeployment."""

    backends: tuple[Backend, ...]
    # Why there are none, if there are none.
    why_none: str = ""
    # The operator was found, with every backend off.
    switched_off: bool = False

    def named(self, name: str) -> Backend | None:
        return next((backend for backend in self.backends if backend.name == name), None)

    def may_have(self, name: str) -> bool:
        return self.named(name) is not None or not (self.backends or self.switched_off)

    @property
    def tightest(self) -> Backend | None:
        """The backend that sets the limit: with several on, the lowest holds."""
        return min(
            self.backends,
            key=lambda backend: (_limit(backend), not backend.limit_is_known),
            default=None,
        )

    @property
    def limit_is_known(self) -> bool:
        return self.switched_off or (self.tightest is not None and self.tightest.limit_is_known)

    @property
    def limit(self) -> int:
        return min(map(_limit, self.backends), default=1)

    @property
    def serves_many(self) -> bool:
        return bool(self.backends) and all(backend.serves_many for backend in self.backends)


def _limit(backend: Backend) -> int:
    return 1 if backend.shadows is None else backend.shadows


def _is_operator(deployment: Json) -> bool:
    named = _MANAGER in (labels_of(deployment).get("control-plane"), name_of(deployment))
    image = image_name(text(container_named(deployment, "manager"), "image"))
    # Seldon Core 2's manager has carried the same name.
    return (named and "seldonv2" not in image) or image == "seldon-core-operator"


def _read_operator(deployment: Json) -> Operator:
    manager = container_named(deployment, "manager")
    env = environment(deployment, manager)
    # What a variable that is not listed comes to.
    unset = None if manager.get("envFrom") else ""
    switches = ("ISTIO_ENABLED", "AMBASSADOR_ENABLED")
    mode = env.get("AMBASSADOR_VERSION", unset)
    mode = "" if _is_hidden(mode) else mode or "v1"
    written = env.get("AMBASSADOR_VERSION")
    scope = ("CONTROLLER_ID", "WATCH_NAMESPACE")
    return Operator(
        evidence=describe(deployment),
        release=release_of(SELDON, deployment, manager),
        controller_id=env.get("CONTROLLER_ID") or "",
        namespace=env.get("WATCH_NAMESPACE") or flag(deployment, manager, "namespace") or "",
        istio=env.get("ISTIO_ENABLED") == "true",
        ambassador=mode if env.get("AMBASSADOR_ENABLED") == "true" else None,
        hidden_switch=next((name for name in switches if _is_hidden(env.get(name, unset))), ""),
        hidden_scope=next((name for name in scope if _is_hidden(env.get(name, ""))), ""),
        home=namespace_of(deployment),
        running=bool(integer(deployment, "status", "readyReplicas")),
        variables={
            name: None if _is_hidden(value := env.get(name, unset)) else value or default
            for name, default in DEFAULTS.items()
        },
        unknown_mode=None if _is_hidden(written) or written in ("v1", "v2") else written,
    )


def _is_hidden(value: str | None) -> bool:
    return value is None or "$(" in value


def _takes(deployment: Json) -> tuple[str, str]:
    operator = _read_operator(deployment)
    return operator.controller_id, operator.namespace


OPERATOR = ControllerSpec(
    _is_operator, kind_written(SELDON_DEPLOYMENT), ("seldon-system", "kubeflow"), _takes
)
OPERATORS = finder(OPERATOR, lambda deployments: tuple(map(_read_operator, deployments)))
OPERATOR_NEEDS = (OPERATORS, NAMESPACE)
INGRESS_NEEDS = (OPERATORS, DETECTED_ISTIO, NAMESPACE)


def ingress_of(deployment: Json, namespace: str, cluster: Cluster, settings: Settings) -> Ingress:
    """The backends as declared, else as detected, else unknown."""
    declared = [
        _behind(settings.release(SELDON.unknown()), istio(namespace, cluster, settings))
        if backend.name == "istio"
        else from_declaration(backend)
        for backend in settings.backends
        if backend.name in ("istio", "ambassador")
    ]
    if declared:
        return Ingress(tuple(declared))
    try:
        operators = operators_of(deployment, namespace, cluster)
    except Unreadable as error:
        return Ingress((), str(error))
    if not operators:
        return Ingress((), "no Seldon operator that serves this object was found")
    for operator in operators:
        # A sole operator either serves the object, or nothing does.
        if hidden := operator.hidden_switch or (operator.hidden_scope if operators[1:] else ""):
            return Ingress((), f"{operator.evidence} takes {hidden} from a ConfigMap or Secret")
    backends = tuple(
        backend for one in operators for backend in _backends_of(one, namespace, cluster, settings)
    )
    if not backends:
        why = f"{operators[0].evidence} has neither ISTIO_ENABLED nor AMBASSADOR_ENABLED on"
        return Ingress((), why, switched_off=True)
    return Ingress(backends)


def operators_of(deployment: Json, namespace: str, cluster: Cluster) -> list[Operator]:
    wanted = text(labels_of(deployment), CONTROLLER_ID)
    # A cluster-wide operator leaves alone the namespaces that carry the label.
    claimed = bool(labels_of(cluster.get(NAMESPACE, "", namespace)).get(CONTROLLER_ID))
    return [
        operator
        for operator in cluster.view(OPERATORS).at(namespace)
        if operator.controller_id == wanted
        and (operator.namespace == namespace if operator.namespace else not claimed)
    ]


def _backends_of(
    operator: Operator, namespace: str, cluster: Cluster, settings: Settings
) -> Iterator[Backend]:
    yield from _ambassador_of(operator, settings)
    if operator.istio:
        mesh = cluster.view(DETECTED_ISTIO).at(namespace)
        mesh = replace(mesh, evidence=f"ISTIO_ENABLED=true on {operator.evidence}; {mesh.evidence}")
        yield _behind(settings.release(operator.release), mesh)


def _ambassador_of(operator: Operator, settings: Settings) -> Iterator[Backend]:
    if operator.ambassador is not None:
        too_old = settings.release(operator.release).lacks(AMBASSADOR_MAPPINGS)
        evidence = f"AMBASSADOR_ENABLED=true on {operator.evidence}"
        yield from_table("ambassador", "v1" if too_old else operator.ambassador, evidence)


def _behind(seldon: VersionRange, mesh: Backend) -> Backend:
    """The patch only copies what the operator wrote, so an unknown release does not stop it."""
    if not seldon.lacks(PATCHABLE_ROUTES):
        return mesh
    reason = (
        f"servegate patches the routes of Seldon {PATCHABLE_ROUTES.first} and later, not of"
        f" {seldon.number}"
    )
    return replace(mesh, shadows=1, reason=reason, basis=seldon.basis)


def _all_operators(cluster: Cluster) -> Iterator[Operator]:
    """A weaker candidate is listed for each namespace that it serves."""
    found = cluster.view(OPERATORS)
    yield from found.shared
    for namespace in sorted(found.local):
        for operator in found.at(namespace):
            if operator.home not in found.homes and operator.namespace in ("", namespace):
                yield dataclasses.replace(operator, namespace=namespace)


def detect_ambassador(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for operator in _all_operators(cluster):
        yield from map(of_backend, _ambassador_of(operator, settings))


def detect_seldon(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for operator in _all_operators(cluster):
        switches = {"Istio": operator.istio, "Ambassador": operator.ambassador is not None}
        routes = "routes through " + (" and ".join(k for k in switches if switches[k]) or "nothing")
        if operator.hidden_switch:
            routes = f"takes {operator.hidden_switch} from a ConfigMap or Secret"
        identity = f", controller id {operator.controller_id}" if operator.controller_id else ""
        detail = f"{routes}; {scope_words(operator.namespace)}{identity}"
        release = settings.release(operator.release)
        yield Detected("seldon", release.title, detail, operator.evidence, caveat=release.caveat)
