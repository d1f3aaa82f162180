"""A Cluster held in memory. Watches, paged lists and files all fill one of these."""

import sys
import threading
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import count
from typing import Any, TypeVar

import orjson

from servegate.engine import budget
from servegate.engine.cluster import (
    Index,
    Need,
    Origin,
    Resource,
    Served,
    Source,
    Unreadable,
    View,
    expand,
    sources,
)
from servegate.objects.raw import (
    LAST_APPLIED,
    Json,
    Kind,
    kind_of,
    mapping,
    name_of,
    namespace_of,
    text,
)

T = TypeVar("T")
_Key = tuple[str, str]
# Most keys of an index have one object, and a set would take 216 bytes for it.
_Places = tuple[_Key] | set[_Key]
_DEFINITION = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
# No rule reads Nodes. In files, one tells the release of Kubernetes.
NODE_KIND = Kind("", "Node")
_revisions = count(1)


class _Table:
    """The objects of one resource.

    They are kept as JSON bytes: a fifth of the memory of dicts, and no reader can alter them.
    """

    def __init__(self, resource: Resource, indexes: Iterable[Index]) -> None:
        self.resource = resource
        self.rows: dict[str, dict[str, bytes]] = {}
        self.indexed: dict[Index, dict[str, _Places]] = {index: {} for index in indexes}
        self.revisions: dict[Need, int] = dict.fromkeys([resource, *self.indexed], next(_revisions))
        self.failure = ""

    def copy(self) -> "_Table":
        table = copy(self)
        table.rows = {namespace: dict(rows) for namespace, rows in self.rows.items()}
        table.indexed = {
            index: {key: copy(places) for key, places in found.items()}
            for index, found in self.indexed.items()
        }
        table.revisions = dict(self.revisions)
        return table

    def put(self, obj: Json, default_namespace: str = "") -> None:
        namespace = (namespace_of(obj) or default_namespace) if self.resource.namespaced else ""
        kept = _essentials(self.resource.slim(obj) if self.resource.slim else obj, namespace)
        # orjson hands out a buffer with room to spare; the copy holds only the bytes.
        row = bytes(memoryview(orjson.dumps(kept)))
        name = name_of(obj)
        if self.rows.get(namespace, {}).get(name) == row:
            return
        self._unindex(namespace, name)
        self.rows.setdefault(namespace, {})[name] = row
        revision = self.revisions[self.resource] = next(_revisions)
        alone = ((sys.intern(namespace), name),)
        for index, found in self.indexed.items():
            for key in index.keys(kept):
                places = found.setdefault(key, alone)
                if isinstance(places, set):
                    places.update(alone)
                elif places is not alone:
                    found[key] = {*places, *alone}
                self.revisions[index] = revision

    def remove(self, namespace: str, name: str) -> None:
        self._unindex(namespace, name)
        if self.rows.get(namespace, {}).pop(name, None) is not None:
            self.revisions[self.resource] = next(_revisions)
            if not self.rows[namespace]:
                del self.rows[namespace]

    def _unindex(self, namespace: str, name: str) -> None:
        row = self.rows.get(namespace, {}).get(name)
        if row is None or not self.indexed:
            return
        obj = orjson.loads(row)
        for index, found in self.indexed.items():
            for key in set(index.keys(obj)):
                if isinstance(places := found[key], set) and len(places) > 1:
                    places.discard((namespace, name))
                else:
                    del found[key]
                self.revisions[index] = next(_revisions)


def _essentials(obj: Json, namespace: str) -> Json:
    """The object without managedFields and the like, which double its size and change often."""
    metadata = dict(mapping(obj, "metadata"))
    metadata.pop("managedFields", None)
    metadata.pop("resourceVersion", None)
    if LAST_APPLIED in mapping(metadata, "annotations"):
        metadata["annotations"] = dict(metadata["annotations"])
        del metadata["annotations"][LAST_APPLIED]
    if namespace:
        metadata["namespace"] = namespace
    return {**obj, "metadata": metadata}


class Store:
    """Holds what `needs` declares and nothing else, so a rule that reads more fails everywhere."""

    def __init__(self, needs: Iterable[Need], *, of_files: bool = False) -> None:
        self.of_files = of_files
        # What a snapshot has captured, and what is known to be served or not, by `str(resource)`.
        self.captured: set[str] = set()
        self.served: dict[str, bool] = {}
        self.kubernetes = ""
        unique = list(dict.fromkeys(expand(needs)))
        self.resources = [need for need in unique if isinstance(need, Resource)]
        self.views = [need for need in unique if isinstance(need, View)]
        self._indexes = [need for need in unique if isinstance(need, Index)]
        self._tables = {resource: self._new_table(resource) for resource in self.resources}
        self._sources = {view: list(sources(view.reads)) for view in self.views}
        self._of_served = {
            view
            for view, read in self._sources.items()
            if any(type(source) is Served for source in read)
        }
        self._by_kind: dict[Kind, list[Resource]] = {}
        for resource in self.resources:
            self._by_kind.setdefault(resource.kind, []).append(resource)
        # For each view: the revisions of its sources, its value, and when it was last found
        # current.
        self._computed: dict[View[Any], tuple[list[int], Any, int]] = {}
        # Differs after any change but one to `served`.
        self._now = next(_revisions)
        # The tables that a fork has too. Each is copied before its first change.
        self._shared: set[Resource] = set()
        self._lock = threading.Lock()

    def fork(self) -> "Store":
        """A store with the same objects and computed views, which changes by itself from now on."""
        other = copy(self)
        other._tables, other._computed = dict(self._tables), dict(self._computed)
        self._shared, other._shared = set(self._tables), set(self._tables)
        return other

    def add(self, obj: Json, default_namespace: str = "", *, whole: bool = True) -> None:
        """Keep an object of any kind, if it is one that we hold.

        An object that was cut down for a snapshot (not `whole`) cannot stand in for a live read.
        """
        if name_of(obj) in self.served and kind_of(obj) == _DEFINITION:
            # The files install what the snapshot lacks. A new dict, since forks share the old one.
            self.served = self.served | {name_of(obj): True}
        if kind_of(obj) == NODE_KIND and not self.kubernetes:
            self.kubernetes = text(obj, "status", "nodeInfo", "kubeletVersion")
        for resource in self._by_kind.get(kind_of(obj), ()):
            if resource.only in ("", name_of(obj)) and (whole or not resource.live):
                self.put(resource, obj, default_namespace)

    def put(self, resource: Resource, obj: Json, default_namespace: str = "") -> None:
        with self._lock:
            self._writable(resource).put(obj, default_namespace)
            self._now = next(_revisions)

    def remove(self, resource: Resource, namespace: str, name: str) -> None:
        with self._lock:
            self._writable(resource).remove(namespace, name)
            self._now = next(_revisions)

    def replace(self, resource: Resource, objects: Iterable[Json]) -> None:
        """Swap in a whole listing. If `objects` raises, what was there stays."""
        table = self._new_table(resource)
        for obj in objects:
            table.put(obj)
        self._swap(table)

    def fail(self, resource: Resource, reason: str) -> None:
        """Make reads raise Unreadable until the next `replace`."""
        if self._tables[resource].failure != reason:
            table = self._new_table(resource)
            table.failure = reason
            self._swap(table)

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        row = self._readable(resource).rows.get(namespace, {}).get(name)
        found: Json | None = None if row is None else orjson.loads(row)
        return found

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self.get(resource, namespace, name)

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        rows = self._readable(resource).rows
        with self._lock:
            namespaces = sorted(rows) if namespace is None else [namespace]
            found = [row for name in namespaces for _, row in sorted(rows.get(name, {}).items())]
        return map(orjson.loads, found)

    def lookup(self, index: Index, key: str) -> list[Json]:
        table = self._readable(index.resource)
        if key not in table.indexed[index]:
            return []
        with self._lock:
            places = sorted(table.indexed[index].get(key, ()))
            found = [table.rows[namespace][name] for namespace, name in places]
        return [orjson.loads(row) for row in found]

    def names(self, index: Index, key: str) -> list[str]:
        table = self._readable(index.resource)
        if key not in table.indexed[index]:
            return []
        with self._lock:
            return sorted(name for _, name in table.indexed[index].get(key, ()))

    def some_names(self, resource: Resource, namespace: str, most: int) -> list[str]:
        with self._lock:
            rows = self._readable(resource).rows.get(namespace, {})
            return sorted(rows) if len(rows) <= most else []

    def lacks(self, resource: Resource, namespace: str) -> bool:
        return namespace not in self._readable(resource).rows

    def count(self, resource: Resource, namespace: str) -> int:
        return len(self._tables[resource].rows.get(namespace, ()))

    def supplies(self, resource: Resource) -> bool:
        if resource.origin is Origin.APPLICATION or self.has_seen_all(resource):
            return True
        return resource.origin is Origin.PLATFORM and bool(self._readable(resource).rows)

    def has_seen_all(self, resource: Resource) -> bool:
        return not self.of_files or str(resource) in self.captured

    def serves(self, resource: Resource) -> bool | None:
        return self.served.get(str(resource))

    def kubernetes_version(self) -> str:
        return self.kubernetes

    def view(self, view: View[T]) -> T:
        known, now = self._computed.get(view), self._now
        if known is None or known[2] != now or view in self._of_served:
            revision = self.revision(self._sources[view])
            current = known is not None and known[0] == revision
            value = known[1] if known and current else budget.meter.exempt(view.compute, self)
            known = self._computed[view] = (revision, value, now)
        found: T = known[1]
        return found

    def revision(self, needs: Iterable[Source]) -> list[int]:
        """A value that differs once any of these has changed."""
        return list(map(self._revision, needs))

    def _revision(self, need: Source) -> int:
        if isinstance(need, Served):
            return (None, False, True).index(self.serves(need.resource))
        return self._tables[need.resource if isinstance(need, Index) else need].revisions[need]

    def _swap(self, table: _Table) -> None:
        self._tables[table.resource] = table
        self._now = next(_revisions)

    def _new_table(self, resource: Resource) -> _Table:
        return _Table(resource, [index for index in self._indexes if index.resource is resource])

    def _writable(self, resource: Resource) -> _Table:
        if resource in self._shared:
            self._shared.remove(resource)
            self._tables[resource] = self._tables[resource].copy()
        return self._tables[resource]

    def _readable(self, resource: Resource) -> _Table:
        table = self._tables.get(resource)
        if table is None:
            raise LookupError(f"{resource} is not among the rule's `reads`")
        if table.failure:
            raise Unreadable(table.failure)
        return table
