"""The paths of a condition. They read raw JSON, and make Fields only to place a finding."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from servegate.engine.rule import Review
from servegate.objects.fields import Field

# A fact gives plain JSON values, or fields of the object or of its neighbours.
Fact = Callable[[Review], Iterable[Any]]
# A key, an index, or None for any item or value.
Step = str | int | None


class Scope:
    """What the conditions of one review share."""

    __slots__ = ("_facts", "item", "review")

    def __init__(self, review: Review) -> None:
        self.review = review
        # What `it` stands for inside `some`.
        self.item = review.root
        self._facts: dict[Fact, list[Field]] = {}

    def fact(self, fact: Fact) -> list[Field]:
        if fact not in self._facts:
            given = fact(self.review)
            self._facts[fact] = [one if type(one) is Field else Field(one) for one in given]
        return self._facts[fact]


class Path(NamedTuple):
    """All that is given at the end of some steps."""

    start: Callable[[Scope], list[Field]]
    steps: tuple[Step, ...] = ()
    # Unless all of these are among `words_of` the object, the path gives nothing.
    words: frozenset[str] = frozenset()
    # The keys that lead to it from the object's root. None if it starts elsewhere.
    place: tuple[Step, ...] | None = None

    def below(self, step: Step) -> "Path":
        if self.place is None:
            return Path(self.start, (*self.steps, step), self.words)
        is_word = self.place[:1] == ("spec",) or self.place in _METADATA_WORDS
        words = self.words | {step} if is_word and isinstance(step, str) else self.words
        return Path(self.start, (*self.steps, step), words, (*self.place, step))

    def values(self, scope: Scope) -> list[Any]:
        found: list[Any] = []
        for field in self.start(scope):
            _collect(field.value, self.steps, found)
        return found

    def fields(self, scope: Scope) -> list[Field]:
        """The fields that hold `values`."""
        found = self.start(scope)
        for step in self.steps:
            if step is None:
                found = [item for field in found for item in field.entries or field]
            else:
                found = [below for field in found if (below := field[step]).given]
        return found


_METADATA_WORDS = (("metadata", "labels"), ("metadata", "annotations"))


def _collect(value: Any, steps: tuple[Step, ...], found: list[Any]) -> None:
    for taken, step in enumerate(steps, 1):
        if step is None:
            items = value.values() if type(value) is dict else value if type(value) is list else ()
            rest = steps[taken:]
            for item in items:
                _collect(item, rest, found)
            return
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return
        if value is None:
            return
    found.append(value)
