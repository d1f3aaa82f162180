"""What `serve` and `audit` read and write. The chart's roles are made of this."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from servegate.commands.audit import audit_needs, audited_resources
from servegate.commands.inventory import subjects_of
from servegate.controller.healing import HEALED, OWNED_ROUTES
from servegate.engine.cluster import Fetched, Index, Need, Resource, expand
from servegate.engine.evaluate import Engine
from servegate.engine.kinds import SECRET, SERVING_POLICY
from servegate.engine.rule import Stage
from servegate.engine.scope import MUTATING, SELECTOR
from servegate.files.snapshot import state_needs
from servegate.identity import NAME
from servegate.kube.registration import CONFIGURATIONS
from servegate.objects.raw import Kind
from servegate.policy.source import Policies
from servegate.reports.cluster import REPORT_APIS
from servegate.reports.traffic import PAGE_NEEDS
from servegate.schemas.installed import DEFINITIONS, crd_names
from servegate.systems.membership import OWNERS, SYSTEM_NAMES
from servegate.systems.narrowing import kinds_of_others, narrowed, without_others
from servegate.systems.progress import PART_KINDS
from servegate.systems.webhooks import OWNED

EVENT = Resource(Kind("", "Event"), "events", ("v1",), live=True)
ACCESS_REVIEW = Resource(
    Kind("authorization.k8s.io", "SubjectAccessReview"),
    "subjectaccessreviews",
    ("v1",),
    namespaced=False,
)
# Read to tell whether a caller is an ordinary Pod.
PODS = Resource(Kind("", "Pod"), "pods", ("v1",))
API_SERVERS = Resource(
    Kind("discovery.k8s.io", "EndpointSlice"), "endpointslices", ("v1",), only="kubernetes"
)
_ADMISSION = (Stage.MUTATE, Stage.VALIDATE)
# These systems download models with credentials. The other systems' checks of Secrets do not
# justify access to them.
_READ_SECRETS = ("kserve", "seldon")
_SHARED = {
    *("Service", "Ingress", "Deployment", "DaemonSet"),
    *("VirtualService", "DestinationRule", "HTTPRoute", "GRPCRoute"),
}


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    # Empty for any.
    name: str = ""

    def __str__(self) -> str:
        collection = f"{self.resource}.{self.group}".rstrip(".")
        return f"{self.verb} {collection} {self.name}".rstrip()


def followed_kinds(engine: Engine) -> list[Resource]:
    """The stored objects whose findings are counted."""
    return [resource for resource in subjects_of(engine.rules) if resource.admitted]


def background_engine(engine: Engine) -> Engine:
    """The engine for stored objects, without the rules that would need Pods or CRDs."""
    watched = followed_kinds(engine)
    return Engine(
        rule
        for rule in engine.rules
        if rule.stage in _ADMISSION
        or (rule.stage is Stage.INSPECT and rule.on[0] in watched and DEFINITIONS not in rule.reads)
    )


def cache_needs(engine: Engine) -> list[Need]:
    reviews = [*background_engine(engine).needs(*Stage), *Policies.needs]
    return [*reviews, *HEALED, *CONFIGURATIONS, SELECTOR, *followed_kinds(engine)]


def _healed(system: str) -> list[Index]:
    routes = zip(OWNED_ROUTES, OWNED, strict=True)
    others = {index for index, owned in routes if OWNERS[owned.owner] != system}
    kept = without_others(HEALED, [system])
    return [index for index in HEALED if index in kept and index not in others]


def _needs_of(engine: Engine, system: str) -> list[Need]:
    own = narrowed(engine, [system])
    reviews = [*background_engine(own).needs(*Stage), *without_others(Policies.needs, [system])]
    needs = expand([*reviews, *_healed(system), *CONFIGURATIONS, SELECTOR, *followed_kinds(own)])
    barred = kinds_of_others([system]) | (set() if system in _READ_SECRETS else {SECRET})
    return [need for need in needs if getattr(need, "resource", need) not in barred]


def _needed(engine: Engine, systems: Collection[str]) -> list[Need]:
    """The sum of what each system needs, since the chart adds up their roles."""
    return [need for system in systems or SYSTEM_NAMES for need in _needs_of(engine, system)]


def left_out(engine: Engine, systems: Collection[str]) -> set[Resource]:
    """The resources that the cache declares, but may not read with only these systems."""
    every = {need for need in expand(cache_needs(engine)) if isinstance(need, Resource)}
    return every.difference(_needed(engine, systems)) if systems else set()


def depended_on(engine: Engine) -> tuple[list[Resource], list[Resource]]:
    """The kinds whose changes can draw a warning: the systems' own, and the shared ones."""
    read = {
        resource for resource in expand(engine.needs(*_ADMISSION)) if isinstance(resource, Resource)
    }
    watched = sorted(
        (resource for resource in read if not resource.live and not resource.only), key=str
    )
    groups = {resource.kind.group for resource in followed_kinds(engine)}
    # Argo CD shares its group with Rollouts.
    own = [
        resource
        for resource in watched
        if resource.kind.group in groups and resource.plural != "applications"
    ]
    return own, [resource for resource in watched if resource.kind.name in _SHARED]


def optional_permissions() -> dict[str, set[Permission]]:
    """The permissions of each optional feature, by the feature's name."""
    writing = ("get", "list", "create", "update")
    reports = [resource for api in REPORT_APIS for resource in api]
    return {
        "events": {permission for verb in writing for permission in _permissions(verb, [EVENT])},
        "reports": {
            permission
            for verb in (*writing, "delete")
            for permission in _permissions(verb, reports)
        },
        "callers": _permissions("list", [PODS]) | _permissions("get", [API_SERVERS]),
    }


def cluster_permissions(
    engine: Engine, *, own_ca: bool, heal: bool = True, systems: Collection[str] = ()
) -> set[Permission]:
    """The cluster-wide permissions. Secrets and ServiceAccounts are left to `live_permissions`,
    since an admin may confine them to some namespaces.
    """
    needs = _needed(engine, systems)
    healed = (index for system in systems or SYSTEM_NAMES for index in _healed(system))
    watched = [need for need in needs if isinstance(need, Resource) and not need.live]
    published = CONFIGURATIONS if own_ca else ()
    by_verb = {
        "list": watched,
        "watch": watched,
        "get": [*(need.resource for need in needs if isinstance(need, Fetched)), *published],
        "create": [ACCESS_REVIEW],
        "patch": [*(index.resource for index in healed if heal), *published],
    }
    status = Permission("patch", SERVING_POLICY.kind.group, f"{SERVING_POLICY.plural}/status")
    return {status}.union(*(_permissions(verb, resources) for verb, resources in by_verb.items()))


def live_permissions(engine: Engine, systems: Collection[str] = ()) -> set[Permission]:
    """For what is only ever fetched by name, such as Secrets."""
    needs = _needed(engine, systems)
    return _permissions(
        "get", (resource for resource in needs if isinstance(resource, Resource) and resource.live)
    )


def audit_permissions(engine: Engine, systems: Collection[str] = ()) -> set[Permission]:
    """For `audit` and `snapshot`. It grants no Secrets."""
    needs = expand(
        [
            *audit_needs(engine),
            *audited_resources(engine, ""),
            *PAGE_NEEDS,
            *state_needs(engine),
        ]
    )
    listed = (need for need in needs if isinstance(need, Resource) and not need.live)
    # Our own registration and ConfigMap lead to the chart's policy.
    own = {Permission("get", "", "configmaps", NAME), *_permissions("get", [MUTATING])}
    crds = (replace(DEFINITIONS, only=name) for name in crd_names(narrowed(engine, systems).rules))
    others = kinds_of_others(systems)
    groups = {resource.kind.group for resource in others} - {""}
    parts = (resource for resource in PART_KINDS if resource.kind.group not in groups)
    lists = _permissions("list", {*listed, *parts} - others)
    return lists | _permissions("get", crds) | own


def _permissions(verb: str, resources: Iterable[Resource]) -> set[Permission]:
    return {
        Permission(verb, resource.kind.group, resource.plural, resource.only)
        for resource in resources
    }
