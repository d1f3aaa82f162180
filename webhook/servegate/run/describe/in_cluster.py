"""One object in a live cluster, with no more reads than its rules ask for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from servegate.engine.cluster import Resource, Served, Unreadable, View
from servegate.engine.findings import Finding
from servegate.engine.objects import Json, mappings, name_of
from servegate.engine.progress import Part
from servegate.engine.resources import SERVING_POLICY
from servegate.engine.store import Store
from servegate.engine.wording import did_you_mean
from servegate.errors import InputError
from servegate.kube.client import ApiError, Client
from servegate.policy.source import Policies
from servegate.run.chart_policy import add_chart_policy
from servegate.run.describe.source import Wanted, needs
from servegate.run.inventory import Inventory, why_unread

T = TypeVar("T")


class _OnDemand(Inventory):
    """Gets an object by its name, and lists a kind only when something searches it."""

    def __init__(self, api: Client, namespace: str) -> None:
        self._got: dict[tuple[Resource, str, str], Json | None] = {}
        super().__init__(api, [SERVING_POLICY], namespace, later=needs())

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        if resource in self._asked and not resource.live:
            return super().get(resource, namespace, name)
        if (key := (resource, namespace, name)) not in self._got:
            try:
                found = self.api.discover(resource) and self.api.get(resource, namespace, name)
            except ApiError as error:
                self.unread[str(resource)] = why_unread(error)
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

    def findings_of(self, obj: Json) -> list[Finding] | None:
        return None

    def parts(self, part: Part) -> list[Json]:
        labels = ",".join(f"{key}={value}" for key, value in (part.labels or {}).items())
        found = self._listed(replace(part.resource, only=part.name), labels, str(part.resource))
        return list(found)

    def warnings(self) -> list[Json]:
        path = f"/api/v1/namespaces/{self.namespace}/events"
        try:
            listed = self._api.request("GET", path, query={"fieldSelector": "type=Warning"})
        except ApiError as error:
            self.unread["events"] = why_unread(error)
            return []
        return mappings(listed, "items")

    def _listed(self, resource: Resource, labels: str = "", title: str = "") -> Iterator[Json]:
        try:
            if self._api.discover(resource):
                yield from self._api.list(resource, self.namespace, labels=labels)
        except ApiError as error:
            self.unread[title or str(resource)] = why_unread(error)
