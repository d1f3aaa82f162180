"""What a rule may know of the cluster. The webhook, an audit and a set of files all provide it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from servegate.engine.objects import Json, Kind

T = TypeVar("T")


class Unreadable(Exception):
    """We could not find out. Not the same as an object being absent, which reads as None."""


class LiveReadNeeded(BaseException):
    """Raised by a Cluster that must not block, so that the caller starts over on a thread.

    Not an Exception, so that no handler for a rule's own errors swallows it.
    """


@dataclass(frozen=True, eq=False)
class Resource:
    """A collection of the API server. One whose CRD is not installed reads as empty."""

    kind: Kind
    plural: str
    # The first that the cluster serves is used.
    versions: tuple[str, ...]
    namespaced: bool = True
    # Confines the collection to objects of this name.
    only: str = ""
    # Only ever fetched by name: never listed, watched or kept.
    live: bool = False
    # Cuts an object down to what rules read, before it is kept.
    slim: Callable[[Json], Json] | None = None

    def __str__(self) -> str:
        collection = f"{self.plural}.{self.kind.group}".rstrip(".")
        return f"{collection}/{self.only}" if self.only else collection


@dataclass(frozen=True, eq=False)
class Index:
    """Finds objects by keys of our choosing, at a cost that does not grow with the cluster."""

    resource: Resource
    keys: Callable[[Json], Iterable[str]]


@dataclass(frozen=True, eq=False)
class View(Generic[T]):
    """A value derived from the cluster, computed again only when what it reads has changed."""

    compute: Callable[["Cluster"], T]
    reads: tuple["Need", ...]
    # Its cost grows with the cluster, so the webhook computes it in the background and reviews
    # see a value that may be a few seconds old.
    slow: bool = False


Need = Resource | Index | View[Any]


def expand(needs: Iterable[Need]) -> Iterator[Need]:
    """The needs, each followed by all that it rests on."""
    for need in needs:
        yield need
        if isinstance(need, Index):
            yield need.resource
        elif isinstance(need, View):
            yield from expand(need.reads)


def sources(needs: Iterable[Need]) -> Iterator[Resource | Index]:
    """What must change for any of the needs to change. An index ignores the objects outside it."""
    for need in needs:
        if isinstance(need, View):
            yield from sources(need.reads)
        else:
            yield need


class Cluster(Protocol):
    """Read-only. Every method may raise Unreadable. Cluster-scoped objects have namespace ""."""

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None: ...

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        """Like `get`, but never from a cache that may lag. Costs the webhook an API call."""

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        """Objects by namespace and name. In a review, prefer `lookup`: this visits each one."""

    def lookup(self, index: Index, key: str) -> list[Json]: ...

    def names(self, index: Index, key: str) -> list[str]:
        """Of what `lookup` finds, without reading the objects."""

    def view(self, view: View[T]) -> T:
        """The view's value, which is shared and must not be changed."""
