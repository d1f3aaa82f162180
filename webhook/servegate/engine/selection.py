"""Which rules could have something to say of an object. The others are not run."""

from collections.abc import Iterable
from functools import lru_cache

from servegate.engine.rule import Review, Rule, words_in

# Users choose an object's keys, so the number of selections that are kept is bounded.
_MOST_KEPT = 128


class Selection:
    """Applies each rule's `only_with` and `only_among`. Objects of one shape share the answer."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self._words = frozenset(word for rule in self.rules for word in rule.only_with)
        self._choosers = list(dict.fromkeys(r.only_among for r in self.rules if r.only_among))
        self._selected = lru_cache(_MOST_KEPT)(self._select)

    def of(self, review: Review) -> list[Rule]:
        """The list is shared, and must not be changed."""
        words = self._words and self._words.intersection(review.derive(words_in))
        return self._selected(words, *map(review.derive, self._choosers))

    def _select(self, words: frozenset[str], *chosen: frozenset[str]) -> list[Rule]:
        among = dict(zip(self._choosers, chosen, strict=True))
        return [
            rule
            for rule in self.rules
            if not (rule.only_with and rule.only_with.isdisjoint(words))
            and (rule.only_among is None or rule.id in among[rule.only_among])
        ]
