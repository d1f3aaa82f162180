"""Where `describe` finds one object and its surroundings: in a live cluster, or in files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

from servegate.engine.cluster import Need, Resource, Served, Unreadable, View
from servegate.engine.findings import Finding
from servegate.engine.objects import Json, kind_of, labels_of, mappings, name_of, namespace_of
from servegate.engine.progress import Part
from servegate.engine.resources import SERVING_POLICY
from servegate.engine.store import Store
from servegate.engine.wording import did_you_mean, quoted
from servegate.errors import InputError
from servegate.kube.client import ApiError, Client
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine
from servegate.run.chart_policy import add_chart_policy
from servegate.run.files import FILE_STAGES, Files
from servegate.run.inventory import Inventory
from servegate.run.repository.judging import judge
from servegate.run.repository.units import Repository
from servegate.run.snapshot import Snapshot
from servegate.run.stored import audit_needs
from servegate.systems.catalog import SYSTEMS
from servegate.systems.progress import PART_NEEDS, PLAN_NEEDS

T = TypeVar("T")


class Wanted(NamedTuple):
    resource: Resource
    # Empty for any, in files.
    namespace: str
    name: str


class Source(Protocol):
    object: Json
    namespace: str
    store: Store
    # None to have the object judged as a stored one.
    findings: list[Finding] | None
    # Why, by resource.
    unread: dict[str, str]

    def parts(self, part: Part) -> Iterable[Json]: ...

    def warnings(self) -> Iterable[Json]:
        """The Warning Events of the namespace."""


def _needs() -> list[Need]:
    engine = built_in_engine()
    traffic = [need for system in SYSTEMS for each in system.traffic for need in each.reads]
    return [*audit_needs(engine), *engine.needs(*FILE_STAGES), *traffic, *PLAN_NEEDS, *PART_NEEDS]


def _cause(error: Unreadable) -> str:
    return "forbidden" if isinstance(error, ApiError) and error.status == 403 else str(error)


class _OnDemand(Inventory):
    """Gets an object by its name, and lists a kind only when something searches it."""

    def __init__(self, api: Client, namespace: str) -> None:
        self._got: dict[tuple[Resource, str, str], Json | None] = {}
        super().__init__(api, [SERVING_POLICY], namespace, later=_needs())

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        if resource in self._asked and not resource.live:
            return super().get(resource, namespace, name)
        if (key := (resource, namespace, name)) not in self._got:
            try:
                found = self.api.discover(resource) and self.api.get(resource, namespace, name)
            except ApiError as error:
                self.unread[str(resource)] = _cause(error)
                raise Unreadable(f"cannot get {resource}") from None
            self._got[key] = (resource.slim(found) if resource.slim else found) if found else None
        return self._got[key]

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        self.read([resource])
        return super().scan(resource, namespace)

    def serves(self, resource: Resource) -> bool | None:
        self.read([Served(resource)])
        return super().serves(resource)

    def view(self, view: View[T]) -> T:
        self.read([view])
        return super().view(view)

    def supplies(self, resource: Resource) -> bool:
        return True

    def has_seen_all(self, resource: Resource) -> bool:
        self.read([resource])
        return str(resource) not in self.unread

    def _readable(self, resource: Resource) -> Any:
        self.read([resource])
        return super()._readable(resource)


class InCluster:
    def __init__(self, api: Client, wanted: Wanted, policy: Policies) -> None:
        resource, self.namespace, name = wanted
        inventory = _OnDemand(api, self.namespace)
        self.store: Store = inventory
        self.findings: list[Finding] | None = None
        self._api, self.unread = api, inventory.unread
        if not api.discover(resource):
            raise InputError(f"the cluster does not serve {resource}")
        if (found := api.get(resource, self.namespace, name)) is None:
            names = map(name_of, self._listed(resource))
            hint = did_you_mean(name, names, "name another with -n")
            where = f"namespace {self.namespace!r}"
            raise InputError(f"there is no {resource.kind.name} {name!r} in {where}; {hint}")
        self.object = found
        add_chart_policy(inventory, policy)

    def parts(self, part: Part) -> list[Json]:
        labels = ",".join(f"{key}={value}" for key, value in (part.labels or {}).items())
        found = self._listed(replace(part.resource, only=part.name), labels, str(part.resource))
        return list(found)

    def warnings(self) -> list[Json]:
        path = f"/api/v1/namespaces/{self.namespace}/events"
        try:
            listed = self._api.request("GET", path, query={"fieldSelector": "type=Warning"})
        except ApiError as error:
            self.unread["events"] = _cause(error)
            return []
        return mappings(listed, "items")

    def _listed(self, resource: Resource, labels: str = "", title: str = "") -> Iterator[Json]:
        try:
            if self._api.discover(resource):
                yield from self._api.list(resource, self.namespace, labels=labels)
        except ApiError as error:
            self.unread[title or str(resource)] = _cause(error)


class _Supplied(Store):
    unsupplied: frozenset[str] = frozenset()

    def supplies(self, resource: Resource) -> bool:
        return resource.kind.name not in self.unsupplied and super().supplies(resource)


class InFiles:
    def __init__(
        self,
        repository: Repository,
        files: Files,
        wanted: Wanted,
        default_namespace: str,
        snapshot: Snapshot | None,
    ) -> None:
        resource, namespace, name = wanted
        kind = resource.kind.name
        candidates = [
            (unit, document)
            for unit in repository.units
            for document in unit.documents
            if kind_of(document.object) == resource.kind
            if namespace in ("", namespace_of(document.object) or default_namespace)
        ]
        matches = [each for each in candidates if name_of(each[1].object) == name]
        if not matches:
            names = [name_of(document.object) for _, document in candidates]
            hint = did_you_mean(name, names, f"they have {quoted(names) or 'none'}")
            where = f" in namespace {namespace!r}" if namespace else ""
            raise InputError(f"the files have no {kind} {name!r}{where}; {hint}")
        if len(matches) > 1:
            places = quoted(unit.build or document.file for unit, document in matches)
            raise InputError(f"{kind} {name!r} is in {places}; name one of them, or use -n")
        [(unit, document)] = matches
        results = judge([unit], files, default_namespace)
        own = next(each for each in results if each.document is document)
        self.object, self.namespace = own.object, own.namespace
        self.findings: list[Finding] | None = own.findings
        self.unread: dict[str, str] = {}
        store = _Supplied(_needs(), of_files=True)
        store.unsupplied = unit.unsupplied
        if snapshot:
            snapshot.fill(store)
        objects = [each.object for each in unit.neighbours] + [each.object for each in results]
        for obj in objects:
            # As in `check`, a policy among the files does not judge them.
            if kind_of(obj) != SERVING_POLICY.kind:
                store.add(obj, default_namespace)
        self.store: Store = store
        self._near = [e for e in objects if (namespace_of(e) or default_namespace) == own.namespace]

    def parts(self, part: Part) -> list[Json]:
        return [
            each
            for each in self._near
            if kind_of(each) == part.resource.kind and part.name in ("", name_of(each))
            if all(labels_of(each).get(key) == value for key, value in (part.labels or {}).items())
        ]

    def warnings(self) -> list[Json]:
        return [e for e in self._near if (e.get("kind"), e.get("type")) == ("Event", "Warning")]
