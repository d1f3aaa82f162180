"""Without a CRD: names that are a slip away from one that we know."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache

from servegate.engine.fields import Field
from servegate.engine.fixes import unsafe
from servegate.engine.objects import Json, Kind, kind_of
from servegate.schemas.faults import Fault, Sort
from servegate.schemas.hints import renamed
from servegate.schemas.spelling import slip_of
from servegate.schemas.vocabulary import NAMES

# Their keys are the author's own.
FREE_FORM = re.compile(
    "(labels|annotations|nodeSelector|limits|requests|plugins?|parameters|headers|queryParams)$",
    re.IGNORECASE,
)
# Under this holder are names of several words, which are unmistakable wherever they stand.
ANYWHERE = "*"


class Vocabulary:
    """The names that rules read in a kind, by the key of the mapping or list that holds them."""

    def __init__(self, listed: Mapping[str, str]) -> None:
        self._names = {holder: names.split() for holder, names in listed.items()}
        self._anywhere = self._names.pop(ANYWHERE, [])
        self._holders: dict[str, list[str]] = {name: [] for name in self._anywhere}
        for holder, names in self._names.items():
            for name in names:
                self._holders.setdefault(name, []).append(holder)
        self.meant_by = lru_cache(maxsize=4096)(self._meant_by)

    def _meant_by(self, key: str, holder: str) -> str | None:
        # Read somewhere else, it is a real name, and may well be real here too.
        if key in self._holders:
            return None
        # We may read only the list that replaced a single value.
        return slip_of(key, {*self._anywhere, *self._names.get(holder, ())} - {f"{key}s"})

    def homes_of(self, key: str, holder: str) -> list[str]:
        """The children of `holder` in which the key is read, if it is read nowhere else."""
        homes, children = self._holders.get(key, []), self._names.get(holder, ())
        return homes if holder not in homes and all(each in children for each in homes) else []


@cache
def vocabulary_of(kind: Kind) -> Vocabulary:
    return Vocabulary(NAMES.get(f"{kind.name}.{kind.group}", {}))


def near_misses(obj: Json) -> Iterator[Fault]:
    vocabulary = vocabulary_of(kind_of(obj))

    def walk(field: Field, holder: str) -> Iterator[Fault]:
        for item in field.objects:
            yield from walk(item, holder)
        for key, value in field.mapping.items():
            if meant := vocabulary.meant_by(key, holder):
                hint = renamed(field[key], meant, sure=True)
                message = f"{key!r} looks misspelt{hint.remark}"
                yield Fault(Sort.NEAR_MISS, field[key], message, hint.fix, hint.remedy)
            elif len(homes := _with_room(field, vocabulary.homes_of(key, holder), key)) == 1:
                under = f"under {homes[0].path}"
                message = f"{key!r} looks misplaced; this belongs {under}"
                remedy = unsafe(field[key].move(homes[0][key]))
                yield Fault(Sort.NEAR_MISS, field[key], message, f"Move it {under}.", remedy)
            elif isinstance(value, dict | list) and is_fixed_form(key, holder):
                yield from walk(field[key], key)

    return walk(Field(obj), "")


def is_fixed_form(key: str, holder: str) -> bool:
    """Whether what is under the key is written by people, with the API's names."""
    return not FREE_FORM.search(key) and (key, holder) != ("status", "")


def _with_room(field: Field, names: list[str], key: str) -> list[Field]:
    homes = (field[name] for name in names if name in field)
    return [home for home in homes if isinstance(home.value, dict | None) and key not in home]
