"""The paths of a condition. Testing one against a literal reads only raw JSON."""

# Every review runs these loops, and `any` over a generator takes twice as long.
# ruff: noqa: SIM110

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

    def test(self, passes: Callable[[Any], object]) -> Callable[[Scope], bool]:
        """A function that tells whether any of its values passes, and makes no Field."""
        start, steps = self.start, self.steps

        def holds(scope: Scope) -> bool:
            for field in start(scope):
                if _any_below(field.value, steps, passes):
                    return True
            return False

        return holds

    def fields(self, scope: Scope) -> list[Field]:
        found = self.start(scope)
        for step in self.steps:
            if step is None:
                found = [item for field in found for item in field.entries or field]
            else:
                found = [below for field in found if (below := field[step]).given]
        return found


_METADATA_WORDS = (("metadata", "labels"), ("metadata", "annotations"))


def _any_below(value: Any, steps: tuple[Step, ...], passes: Callable[[Any], object]) -> object:
    for step in steps:
        if step is None:
            items = value.values() if type(value) is dict else value if type(value) is list else ()
            rest = steps[steps.index(None) + 1 :]
            for item in items:
                if _any_below(item, rest, passes):
                    return True
            return False
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return False
        if value is None:
            return False
    return passes(value)
