"""Who has read what of a Store, so that a change leads to just those whom it touches."""

import threading
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar, cast

from servegate.engine.cluster import Index, Resource, Unreadable, View
from servegate.engine.objects import Json, name_of, namespace_of
from servegate.kube.observed import ObservedStore

T = TypeVar("T")
Reader = TypeVar("Reader", bound=Hashable)


def key_of(*parts: object) -> int:
    """A hash is a tenth the size of what it stands for. A collision costs one judgement."""
    return hash(parts)


def keys_touched(resource: Resource, indexes: Iterable[Index], obj: Json) -> list[int]:
    """Of every read that can return the object, the most specific first."""
    namespace = namespace_of(obj)
    return [
        key_of(resource, namespace, name_of(obj)),
        *(key_of(index, key) for index in indexes for key in index.keys(obj)),
        key_of(resource, namespace),
        key_of(resource, None),
    ]


class Readers(Generic[Reader]):
    """The reverse index. One thread writes it, and any may ask."""

    def __init__(self) -> None:
        self._keys: dict[Reader, array[int]] = {}
        # Most keys have one reader, and a set would take 216 bytes for it.
        self._readers: dict[int, Reader | set[Reader]] = {}
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Reader]:
        return iter(self._keys)

    def note(self, reader: Reader, keys: set[int]) -> None:
        """These replace what it had read."""
        with self._lock:
            before = set(self._keys.pop(reader, ()))
            if keys:
                self._keys[reader] = array("q", keys)
            for key in before - keys:
                found = self._readers[key]
                if isinstance(found, set) and len(found) > 1:
                    found.remove(reader)
                else:
                    del self._readers[key]
            for key in keys - before:
                found = self._readers.setdefault(key, reader)
                if isinstance(found, set):
                    found.add(reader)
                elif found != reader:
                    self._readers[key] = {found, reader}

    def of(self, key: int, most: int | None = None) -> list[Reader]:
        with self._lock:
            found = self._readers.get(key, set())
            return list(islice(found, most)) if isinstance(found, set) else [found]


class Recording:
    """A Cluster that notes what is read of it, and never calls the API server."""

    def __init__(self, store: ObservedStore) -> None:
        self._store = store
        self.supplies, self.has_seen_all = store.supplies, store.has_seen_all
        self.keys: set[int] = set()
        # What no single change announces: how to ask again, and the answer that was given.
        self.answers: dict[int, tuple[Callable[[], Any], Any]] = {}

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        if resource.live:
            raise Unreadable(f"{resource} are not watched")
        self.keys.add(key_of(resource, namespace, name))
        return self._store.get(resource, namespace, name)

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        return self.get(resource, namespace, name)

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        self.keys.add(key_of(resource, namespace))
        return self._store.scan(resource, namespace)

    def lookup(self, index: Index, key: str) -> list[Json]:
        self.keys.add(key_of(index, key))
        return self._store.lookup(index, key)

    def names(self, index: Index, key: str) -> list[str]:
        self.keys.add(key_of(index, key))
        return self._store.names(index, key)

    def some_names(self, resource: Resource, namespace: str, most: int) -> list[str]:
        if self._store.count(resource, namespace) <= most:
            self.keys.add(key_of(resource, namespace))
        return self._store.some_names(resource, namespace, most)

    def serves(self, resource: Resource) -> bool | None:
        return self._ask(key_of("serves", resource), partial(self._store.serves, resource))

    def view(self, view: View[T]) -> T:
        value = self._ask(key_of(view), partial(self._store.view, view))
        if not callable(value):
            return value
        # A function reads when it is called, and must do so through us.
        self.keys.remove(key_of(view))
        del self.answers[key_of(view)]
        return view.compute(self)

    def _ask(self, key: int, question: Callable[[], T]) -> T:
        self.keys.add(key)
        if key not in self.answers:
            self.answers[key] = (question, answer_to(question))
        answer = self.answers[key][1]
        return question() if isinstance(answer, _Raised) else cast(T, answer)


class _Raised(str):
    """In place of an answer. Unlike the exception, it equals the next of its kind."""


def answer_to(question: Callable[[], Any]) -> Any:
    try:
        return question()
    except Exception as error:
        return _Raised(repr(error))
