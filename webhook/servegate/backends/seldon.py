"""Which ingress backends serve a SeldonDeployment: those that its operator has switched on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from servegate.backends.detected import Detected, of_backend, scope_words, titled
from servegate.backends.istio import DETECTED_ISTIO, istio
from servegate.backends.table import Backend, from_declaration, from_table
from servegate.backends.versions import Version, format_version, image_name, image_version
from servegate.backends.workloads import container_named, describe, environment, flag
from servegate.engine.cluster import Cluster, Index, Unreadable, View
from servegate.engine.objects import Json, labels_of, name_of, text
from servegate.engine.resources import DEPLOYMENT, NAMESPACE
from servegate.engine.settings import Settings

CONTROLLER_ID = "seldon.io/controller-id"
_MANAGER = "seldon-controller-manager"
# Earlier operators write other VirtualServices, and count a shadow's traffic toward the sum.
_OLDEST_PATCHABLE = (1, 14, 0)


@dataclass(frozen=True, slots=True)
class Operator:
    evidence: str
    version: Version | None
    controller_id: str
    # Empty when it serves the whole cluster.
    namespace: str
    istio: bool
    # "v1" writes Service annotations and "v2" Mapping objects. None when off.
    ambassador: str | None
    # A switch whose value comes from a ConfigMap or Secret, which we do not read.
    hidden_switch: str


@dataclass(frozen=True, slots=True)
class Ingress:
    """The backends in front of one SeldonDeployment."""

    backends: tuple[Backend, ...]
    # Why there are none, if there are none.
    why_none: str = ""
    # The operator was found, with every backend off.
    switched_off: bool = False

    def named(self, name: str) -> Backend | None:
        return next((backend for backend in self.backends if backend.name == name), None)

    @property
    def tightest(self) -> Backend | None:
        """The backend that sets the limit: with several on, the lowest holds."""
        return min(self.backends, key=_limit, default=None)

    @property
    def limit(self) -> int:
        return min(map(_limit, self.backends), default=1)

    @property
    def serves_many(self) -> bool:
        return bool(self.backends) and all(backend.serves_many for backend in self.backends)


def _limit(backend: Backend) -> int:
    return 1 if backend.shadows is None else backend.shadows


def _operator_key(deployment: Json) -> Iterator[str]:
    named = _MANAGER in (labels_of(deployment).get("control-plane"), name_of(deployment))
    image = image_name(text(container_named(deployment, "manager"), "image"))
    # Seldon Core 2's manager has carried the same name.
    if (named and "seldonv2" not in image) or image == "seldon-core-operator":
        yield ""


OPERATOR_DEPLOYMENTS = Index(DEPLOYMENT, _operator_key)


def _read_operator(deployment: Json) -> Operator:
    manager = container_named(deployment, "manager")
    env = environment(deployment, manager)
    switches = ("ISTIO_ENABLED", "AMBASSADOR_ENABLED")
    hidden = [
        name
        for name in switches
        if (env[name] is None if name in env else bool(manager.get("envFrom")))
    ]
    mode = env.get("AMBASSADOR_VERSION", "v1")
    version = image_version(text(manager, "image"))
    if version and version < (1, 15, 0):
        mode = "v1"
    return Operator(
        evidence=describe(deployment),
        version=version,
        controller_id=env.get("CONTROLLER_ID") or "",
        namespace=env.get("WATCH_NAMESPACE") or flag(deployment, manager, "namespace") or "",
        istio=env.get("ISTIO_ENABLED") == "true",
        ambassador=(mode or "") if env.get("AMBASSADOR_ENABLED") == "true" else None,
        hidden_switch=hidden[0] if hidden else "",
    )


def _find_operators(cluster: Cluster) -> tuple[Operator, ...]:
    return tuple(map(_read_operator, cluster.lookup(OPERATOR_DEPLOYMENTS, "")))


OPERATORS = View(_find_operators, reads=(OPERATOR_DEPLOYMENTS,))
INGRESS_NEEDS = (OPERATORS, DETECTED_ISTIO, NAMESPACE)


def ingress_of(deployment: Json, namespace: str, cluster: Cluster, settings: Settings) -> Ingress:
    """As declared, else as detected, else unknown."""
    declared = [
        istio(cluster, settings) if each.name == "istio" else from_declaration(each)
        for each in settings.backends
        if each.name in ("istio", "ambassador")
    ]
    if declared:
        return Ingress(tuple(declared))
    try:
        operators = _operators_of(deployment, namespace, cluster)
    except Unreadable as error:
        return Ingress((), str(error))
    if not operators:
        return Ingress((), "no Seldon operator that serves this object was found")
    for operator in operators:
        if operator.hidden_switch:
            why = f"{operator.evidence} takes {operator.hidden_switch} from a ConfigMap or Secret"
            return Ingress((), why)
    backends = tuple(each for operator in operators for each in _backends_of(operator, cluster))
    if not backends:
        why = f"{operators[0].evidence} has neither ISTIO_ENABLED nor AMBASSADOR_ENABLED on"
        return Ingress((), why, switched_off=True)
    return Ingress(backends)


def _operators_of(deployment: Json, namespace: str, cluster: Cluster) -> list[Operator]:
    wanted = text(labels_of(deployment), CONTROLLER_ID)
    # A cluster-wide operator leaves alone the namespaces that carry the label.
    claimed = bool(labels_of(cluster.get(NAMESPACE, "", namespace)).get(CONTROLLER_ID))
    return [
        operator
        for operator in cluster.view(OPERATORS)
        if operator.controller_id == wanted
        and (operator.namespace == namespace if operator.namespace else not claimed)
    ]


def _backends_of(operator: Operator, cluster: Cluster) -> Iterator[Backend]:
    if operator.ambassador is not None:
        evidence = f"AMBASSADOR_ENABLED=true on {operator.evidence}"
        yield from_table("ambassador", operator.ambassador, evidence)
    if operator.istio:
        mesh = cluster.view(DETECTED_ISTIO)
        mesh = replace(mesh, evidence=f"ISTIO_ENABLED=true on {operator.evidence}; {mesh.evidence}")
        if operator.version and operator.version < _OLDEST_PATCHABLE:
            release = format_version(operator.version)
            reason = f"servegate patches the routes of Seldon 1.14 and later, not of {release}"
            mesh = replace(mesh, shadows=1, reason=reason)
        yield mesh


def detect_ambassador(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for operator in cluster.view(OPERATORS):
        if operator.ambassador is not None:
            evidence = f"AMBASSADOR_ENABLED=true on {operator.evidence}"
            yield of_backend(from_table("ambassador", operator.ambassador, evidence))


def detect_seldon(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for operator in cluster.view(OPERATORS):
        switches = {"Istio": operator.istio, "Ambassador": operator.ambassador is not None}
        routes = "routes through " + (" and ".join(k for k in switches if switches[k]) or "nothing")
        if operator.hidden_switch:
            routes = f"takes {operator.hidden_switch} from a ConfigMap or Secret"
        identity = f", controller id {operator.controller_id}" if operator.controller_id else ""
        detail = f"{routes}; {scope_words(operator.namespace)}{identity}"
        yield Detected("seldon", titled("Seldon Core", operator.version), detail, operator.evidence)
