"""A Cluster as someone sees it who may not read other namespaces or Secrets."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from servegate.engine.cluster import Cluster, Index, Resource, View
from servegate.engine.kinds import NAMESPACE, SECRET
from servegate.objects.raw import Json, name_of, namespace_of
from servegate.objects.redaction import keeping

T = TypeVar("T")


class Access(NamedTuple):
    """A read for which the reader needs a permission of their own."""

    resource: Resource
    namespace: str
    # Empty for a list.
    name: str = ""


class Restricted:
    """Notes each private read in `asked`, and hides what `allowed` lacks. None allows all.

    An object that is asked for by name is cut down to that name and its kind's `public_fields`.
    One that would be found by a search is left out. Views pass unchanged: they are shared by all
    namespaces, so they must hold only the platform's facts, or be looked up by namespace.
    """

    def __init__(
        self, cluster: Cluster, home: str, allowed: Collection[Access] | None = None
    ) -> None:
        self._cluster, self._home, self._allowed = cluster, home, allowed
        self.supplies, self.has_seen_all = cluster.supplies, cluster.has_seen_all
        self.kubernetes_version = cluster.kubernetes_version
        self.serves = cluster.serves
        self._own_keys = (f"{home}/", f"{home} ")
        # An ordered set.
        self.asked: dict[Access, None] = {}
        self._bound: dict[View[Any], Any] = {}

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self._cut(resource, namespace, name, self._cluster.get(resource, namespace, name))

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self._cut(resource, namespace, name, self._cluster.fetch(resource, namespace, name))

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        return self._visible(resource, self._cluster.scan(resource, namespace))

    def lookup(self, index: Index, key: str) -> list[Json]:
        found = self._cluster.lookup(index, key)
        return found and list(self._visible(index.resource, found))

    def names(self, index: Index, key: str) -> list[str]:
        # An index by namespace starts its keys with the namespace, so these objects need not be
        # read to know that they are visible.
        if key.startswith(self._own_keys):
            return self._cluster.names(index, key)
        return sorted(map(name_of, self.lookup(index, key)))

    def some_names(self, resource: Resource, namespace: str, most: int) -> list[str]:
        names = self._cluster.some_names(resource, namespace, most)
        return [] if names and self._hides(resource, namespace, "") else names

    def lacks(self, resource: Resource, namespace: str) -> bool:
        is_own = namespace == self._home and resource is not SECRET
        return is_own and self._cluster.lacks(resource, namespace)

    def view(self, view: View[T]) -> T:
        value = self._cluster.view(view)
        # A view that is a function reads when it is called, so it must be bound to this wrapper.
        if callable(value) and view not in self._bound:
            self._bound[view] = view.compute(self)
        found: T = self._bound.get(view, value)
        return found

    def may_name(self, namespace: str) -> bool:
        return namespace == self._home or self._permits(Access(NAMESPACE, "", namespace))

    def _cut(self, resource: Resource, namespace: str, name: str, obj: Json | None) -> Json | None:
        if obj is not None and self._hides(resource, namespace, name):
            return keeping(*resource.public_fields)(obj)
        return obj

    def _visible(self, resource: Resource, objects: Iterable[Json]) -> Iterator[Json]:
        for obj in objects:
            if not self._hides(resource, namespace_of(obj), name_of(obj)):
                yield obj

    def _hides(self, resource: Resource, namespace: str, name: str) -> bool:
        if resource is NAMESPACE:
            return not self.may_name(name)
        return is_private(resource, namespace, self._home) and not self._permits(
            Access(resource, namespace, name)
        )

    def _permits(self, access: Access) -> bool:
        self.asked[access] = None
        return self._allowed is None or access in self._allowed


def is_private(resource: Resource, namespace: str, home: str) -> bool:
    """Whether a read needs permission. A controller's configuration (`only`) is public."""
    if resource is SECRET:
        return True
    return resource.namespaced and namespace != home and not (resource.public or resource.only)


def nameable(cluster: Cluster, namespaces: Iterable[str]) -> list[str]:
    """The namespaces that a message may name. Filter those that come from a View through this."""
    if isinstance(cluster, Restricted):
        return list(filter(cluster.may_name, namespaces))
    return list(namespaces)
