"""The fields of a kind by path, as far as we know them without a CRD.

Each package's `fields.toml` has a table for a kind (`Kind.group`) or a shared type. A key is a path
below it, and its value names *every* field there, so that no real field is taken for a slip:

    name         a single value, or a mapping if its path has an entry
    name[]       a list; the entry of its path, if there is one, describes the items
    name{}       a mapping that is free-form, or that we do not describe
    name=Type    a mapping, and `name[]=Type` a list, that another table describes
    *=Type       any key: the author chooses them
    +Type        all the fields of another table

Nothing is known of what lies below a field without an entry, so nothing looks there.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from servegate.objects.raw import Kind

ANY_KEY = "*"
_FIELD = re.compile(r"(\w+|\*)(\[]|\{})?(?:=(\w+))?")


class Place(NamedTuple):
    table: str
    path: str = ""


class Member(NamedTuple):
    # `dict`, `list`, or None for a single value.
    shape: type | None
    # Where its own fields, or those of its items, are listed.
    inside: Place | None

    def takes(self, value: Any) -> bool:
        if value is None or not isinstance(value, dict | list):
            return value is None or self.shape is None
        if (
            isinstance(value, list)
            and self.inside
            and not all(type(item) is dict for item in value)
        ):
            return False
        return type(value) is self.shape


@cache
def tables() -> dict[str, dict[str, str]]:
    texts = (file.read_text("utf-8") for file in _data_files(files("servegate")))
    return {name: table for text in texts for name, table in tomllib.loads(text).items()}


def _data_files(package: Traversable) -> Iterator[Traversable]:
    for entry in package.iterdir():
        if entry.name == "fields.toml":
            yield entry
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _data_files(entry)


def root_of(kind: Kind) -> Place:
    """Where a kind's fields are listed. For a kind without a table, only the metadata is known."""
    name = f"{kind.name}.{kind.group}"
    return Place(name if name in tables() else "Object")


@cache
def members_at(place: Place) -> dict[str, Member]:
    table = tables()[place.table]
    members: dict[str, Member] = {}
    for word in table[place.path].split():
        if word.startswith("+"):
            members |= members_at(Place(word[1:]))
            continue
        if not (match := _FIELD.fullmatch(word)):
            raise ValueError(f"{word!r} in the fields of {place.table} is malformed")
        name, mark, other = match.groups()
        below = f"{place.path}.{name}".removeprefix(".")
        inside = Place(other) if other else Place(place.table, below) if below in table else None
        members[name] = Member(list if mark == "[]" else dict if mark or inside else None, inside)
    return members
