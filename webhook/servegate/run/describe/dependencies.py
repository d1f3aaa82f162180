"""What an object depends on, learnt from what its rules ask the cluster for by name."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar, cast

from servegate.engine.cluster import Cluster, Resource, Unreadable, View
from servegate.engine.findings import Finding
from servegate.engine.objects import Json, kind_of, name_of
from servegate.engine.resources import NAMESPACE
from servegate.engine.store import Store

T = TypeVar("T")


class State(StrEnum):
    MISSING = "missing"
    UNREADABLE = "unreadable"
    NOT_SUPPLIED = "not supplied"
    FOUND = "found"


class Dependency(NamedTuple):
    kind: str
    namespace: str
    name: str
    state: State

    def is_named_by(self, finding: Finding) -> bool:
        return f"{self.kind} {self.namespace}/{self.name}" in finding.subject or (
            self.kind in finding.message and repr(self.name) in finding.message
        )


class Recorder:
    """Stands in for a Store, and notes each object that is asked for by name."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._views: dict[View[Any], Any] = {}
        self._asked: dict[tuple[Resource, str, str], State] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self._noted(self._store.get, resource, namespace, name)

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self._noted(self._store.fetch, resource, namespace, name)

    def view(self, view: View[T]) -> T:
        """Computed here, since a view may hand out a function that reads later."""
        if view not in self._views:
            self._views[view] = view.compute(cast(Cluster, self))
        return cast(T, self._views[view])

    def _noted(
        self, read: Callable[..., Json | None], resource: Resource, namespace: str, name: str
    ) -> Json | None:
        key = (resource, namespace, name)
        try:
            found = read(*key)
        except Unreadable:
            self._asked[key] = State.UNREADABLE
            raise
        absent = State.MISSING if self._store.supplies(resource) else State.NOT_SUPPLIED
        self._asked[key] = absent if found is None else State.FOUND
        return found

    def reviewed(self, obj: Json) -> list[Json]:
        """Those that were found and have rules of their own, such as templates; but `obj`."""
        found = (
            self._store.get(*key)
            for key, state in self._asked.items()
            if state is State.FOUND and key[0].admitted and not _is(obj, key[0], key[2])
        )
        return [each for each in found if each]

    def dependencies(self, obj: Json, findings: list[Finding]) -> list[Dependency]:
        """Rules also look for what should not exist, so absence alone does not make one."""
        written = set(_strings(obj.get("spec")))
        found = {name for (_, _, name), state in self._asked.items() if state is State.FOUND}
        kept = set()
        for (resource, namespace, name), state in self._asked.items():
            each = Dependency(resource.kind.name, namespace, name, state)
            itself = _is(obj, resource, name)
            if itself or resource is NAMESPACE or resource.kind.group == "apiextensions.k8s.io":
                continue
            if state is State.MISSING:
                counts = any(map(each.is_named_by, findings))
            else:
                counts = state is State.FOUND or (name in written and name not in found)
            if counts:
                kept.add(each)
        return sorted(kept, key=lambda each: (list(State).index(each.state), each))


def _is(obj: Json, resource: Resource, name: str) -> bool:
    return (resource.kind, name) == (kind_of(obj), name_of(obj))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
