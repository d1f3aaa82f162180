"""How a system declares what its controller builds, and how a shared check asks for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

from servegate.engine.cluster import Index, Need, Resource
from servegate.engine.rule import Review
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.phases import Phase

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Aspect(Generic[T]):
    """One sort of prediction. Each is computed only if a check asks for it, and then once."""

    name: str


# Plain Kubernetes objects: workloads with their Pod templates, Services, routes and autoscalers.
OBJECTS = Aspect[Built]("objects")
PHASES = Aspect[Phase]("phases")


@dataclass(frozen=True, eq=False)
class Prediction(Generic[T]):
    """A system's answer for one aspect of one kind. `System.predictions` lists them."""

    aspect: Aspect[T]
    on: Resource
    # Give this function to `review.derive` to use it in another prediction, or in a vendor's rule.
    run: Callable[[Review], list[T]]
    reads: tuple[Need, ...] = ()
    # Finds objects of this kind by what is predicted of them, for the review of another object.
    index: Index | None = None


class Expansion(Struct, frozen=True, gc=False):
    """All that is predicted of one object."""

    _review: Review
    _by_aspect: Mapping[Aspect[Any], Prediction[Any]]
    _indexes: Sequence[Index] = ()

    def __getitem__(self, aspect: Aspect[T]) -> list[T]:
        """The predictions of one aspect. Empty if the system makes none of that sort."""
        prediction = self._by_aspect.get(aspect)
        return self._review.derive(prediction.run) if prediction else []

    def others(self, key: str) -> list[tuple[Resource, str]]:
        """The objects of any system that a `Prediction.index` has under the key, with this one."""
        names = self._review.cluster.names
        return [(index.resource, name) for index in self._indexes for name in names(index, key)]

    def derive(self, compute: Callable[[Review, "Expansion"], T]) -> T:
        """`compute`, done once a review. The checks that share it must declare the same aspects."""
        return self._review.derive_with(compute, self)
