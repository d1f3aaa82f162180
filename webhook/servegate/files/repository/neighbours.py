"""Which plain files see each other.

Files spread over folders are one unit, until two of them hold the same object. A folder with such a
duplicate is then evaluated by itself, with the nearest of the objects that it names or that name
it.
"""

import fnmatch
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from servegate.documents.read import Document
from servegate.files.repository.flux import brought_from_elsewhere
from servegate.files.repository.kinds import Kinds
from servegate.files.repository.units import Unit
from servegate.objects.raw import Kind, kind_of, name_of

T = TypeVar("T")
# The parts of an absolute path.
_Folder = tuple[str, ...]
_Identity = tuple[Kind, str, str]

_WORD = re.compile(r"[^\s./:,\"'=]+")
# No name is longer, and a longer value is a script or a query, unless it is JSON.
_LONGEST_NAME = 253


class Gap(NamedTuple):
    """An object that is there, but whose content or name is not known."""

    file: str
    kind: str
    # With `*` for each part that is not known.
    name: str


def words_in(value: Any) -> Iterator[str]:
    """Whatever may be the name of another object, as `web` is in the host `web.shop.svc`."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from words_in(child)
    elif isinstance(value, str) and (len(value) <= _LONGEST_NAME or value.startswith("{")):
        yield value
        yield from _WORD.findall(value)


def _folder_of(file: str) -> _Folder:
    return tuple(os.path.abspath(file).split(os.sep)[:-1])


@dataclass(eq=False)
class _Item:
    document: Document
    identity: _Identity
    folder: _Folder
    is_read: bool
    is_ours: bool
    is_platform: bool

    @cached_property
    def words(self) -> set[str]:
        obj = self.document.object
        annotations = obj["metadata"].get("annotations") if self.identity[2] else None
        return set(words_in([obj.get("spec"), obj.get("secrets"), annotations]))


def group(
    documents: Sequence[Document],
    lent: Mapping[str, Sequence[Document]],
    gaps: Sequence[Gap],
    kinds: Kinds,
) -> list[Unit]:
    """Group into units. `lent` documents are only seen, from the folder of their key file."""
    return _Layout(documents, lent, gaps, kinds).units()


class _Layout:
    def __init__(
        self,
        documents: Sequence[Document],
        lent: Mapping[str, Sequence[Document]],
        gaps: Sequence[Gap],
        kinds: Kinds,
    ) -> None:
        def item_of(document: Document) -> _Item:
            obj = document.object
            identity = kind_of(obj), kinds.namespace_of(document.placed), name_of(obj)
            read = kinds.is_read(obj)
            platform = read and kinds.is_platform(obj)
            folder = _folder_of(document.file)
            return _Item(document, identity, folder, read, kinds.is_ours(obj), platform)

        self._items = [item_of(document) for document in documents]
        self._brought = {
            item.folder: brought
            for item in self._items
            if (brought := brought_from_elsewhere(item.document.object))
        }
        self._gaps = [
            (gap, _folder_of(gap.file), re.compile(fnmatch.translate(gap.name))) for gap in gaps
        ]
        self._lent = {
            _folder_of(file): list(map(item_of, lent_documents))
            for file, lent_documents in lent.items()
        }
        self._holders: dict[_Identity, list[_Item]] = defaultdict(list)
        self._named: dict[str, list[_Identity]] = defaultdict(list)
        for item in self._items:
            if item.is_read and item.identity[2]:
                self._holders[item.identity].append(item)
        for identity in self._holders:
            self._named[identity[2]].append(identity)
        self._contested = {
            identity
            for identity, holders in self._holders.items()
            if len({holder.document.file for holder in holders}) > 1
        }
        self._meant: dict[tuple[_Item, _Identity], list[_Item]] = {}
        self._platform = [key for key, holders in self._holders.items() if holders[0].is_platform]

    def units(self) -> list[Unit]:
        if not (self._contested or self._gaps or self._lent or self._brought):
            return [Unit([item.document for item in self._items])]
        names = {name for _, _, name in self._contested}
        common: list[_Item] = []
        units = []
        for own in self._parts():
            words = _words_of(own)
            unsupplied = self._unsupplied(own[0].folder, words)
            contested = not names.isdisjoint(words | {item.identity[2] for item in own})
            if contested or unsupplied or own[0].folder in self._lent:
                units.append(self._unit(own, own[0].folder, unsupplied))
            else:
                common += own
        return [*units, self._unit(common, (), frozenset())] if common else units

    def _parts(self) -> Iterable[list[_Item]]:
        """The items by folder. A file with a duplicate in its own folder stands alone."""
        apart = set()
        for identity in self._contested:
            files: dict[_Folder, set[str]] = defaultdict(set)
            for holder in self._holders[identity]:
                files[holder.folder].add(holder.document.file)
            apart |= {file for same in files.values() if len(same) > 1 for file in same}
        parts: dict[object, list[_Item]] = defaultdict(list)
        for item in self._items:
            parts[item.document.file if item.document.file in apart else item.folder].append(item)
        return parts.values()

    def _unsupplied(self, folder: _Folder, words: set[str]) -> frozenset[str]:
        return self._brought.get(folder, frozenset()).union(
            gap.kind
            for gap, where, pattern in self._gaps
            # A gap that could have any name counts only nearby.
            if (gap.name.strip("*") or folder[:-1] == where[:-1] or folder[:-1] == where)
            and any(map(pattern.fullmatch, words))
        )

    @cached_property
    def _namers(self) -> dict[str, list[_Item]]:
        found = defaultdict(list)
        for holders in self._holders.values():
            for item in holders:
                for word in item.words & self._named.keys():
                    found[word].append(item)
        return found

    def _unit(self, own: list[_Item], folder: _Folder, unsupplied: frozenset[str]) -> Unit:
        others = self._other_applications(own, folder)
        nearest: dict[_Identity, list[_Item]] = {item.identity: [] for item in own}

        def take(identities: Iterable[_Identity]) -> list[_Item]:
            new = {
                identity: _nearest([h for h in self._holders[identity] if h not in others], folder)
                for identity in identities
                if identity not in nearest
            }
            nearest.update(new)
            return [item for found in new.values() for item in found]

        take(self._platform)
        reached = own + take(self._naming(own))
        while reached:
            reached = take(key for item in reached for key in self._named_by(item))
        chosen = [found for found in nearest.values() if found]
        taken = {item.identity for item in own}
        lent = [item.document for item in self._lent.get(folder, ()) if item.identity not in taken]
        return Unit(
            [item.document for item in own],
            [found[0].document for found in chosen] + lent,
            [
                found[-1].document
                for found in chosen
                if found[-1].document.object != found[0].document.object
            ],
            unsupplied,
        )

    def _named_by(self, item: _Item) -> Iterator[_Identity]:
        for word in sorted(item.words & self._named.keys()):
            for identity in self._named[word]:
                if identity[1] in ("", item.identity[1]) or identity[1] in item.words:
                    yield identity

    def _naming(self, own: list[_Item]) -> Iterator[_Identity]:
        """The objects that refer to one of `own`, and not to another object of the same name."""
        for item in own:
            holders = self._holders.get(item.identity, [])
            for namer in self._namers.get(item.identity[2], ()):
                if self._meant_by(namer, item.identity, holders) == [item]:
                    yield namer.identity

    def _meant_by(self, namer: _Item, identity: _Identity, holders: list[_Item]) -> list[_Item]:
        key = namer, identity
        if key not in self._meant:
            in_file = [item for item in holders if item.document.file == namer.document.file]
            self._meant[key] = in_file or _nearest(holders, namer.folder)
        return self._meant[key]

    def _other_applications(self, own: list[_Item], folder: _Folder) -> "_Within":
        """The folders of other applications or environments, as duplicates of `own` show."""
        found = _Within()
        for item in own:
            if item.identity in self._contested and not item.is_platform:
                holders = self._holders[item.identity]
                files = {holder.document.file: holder.folder for holder in holders}
                count = Counter(files.values())
                for other in holders:
                    differs = item.is_ours or other.document.object != item.document.object
                    # A folder of variants, each to be applied over the one that is elsewhere.
                    replaces = count[folder] > 1 and count[other.folder] == 1
                    if differs and other.folder != folder and not replaces:
                        found.add(other.folder, folder)
        return found


class _Within:
    """Some folders, and some with all that is below them."""

    def __init__(self) -> None:
        self._folders: set[_Folder] = set()
        self._trees: set[_Folder] = set()

    def add(self, other: _Folder, own: _Folder) -> None:
        # A folder above ours holds what its subfolders share.
        if other == own[: len(other)]:
            return
        self._folders.add(other)
        # Seen from prod/rollouts, a duplicate in dev/rollouts sets all of dev apart.
        while len(other) == len(own) and other[-1] == own[-1]:
            other, own = other[:-1], own[:-1]
        if other[:-1] == own[:-1]:
            self._trees.add(other)

    def __contains__(self, item: _Item) -> bool:
        folder = item.folder
        return folder in self._folders or any(
            folder[:length] in self._trees for length in range(len(folder) + 1)
        )


def _words_of(items: list[_Item]) -> set[str]:
    return {word for item in items if item.is_read for word in item.words}


def _nearness(folder: _Folder, other: _Folder) -> tuple[int, int, int]:
    same = [*map(str.__eq__, folder, other), False]
    shared = same.index(False)
    # From rollouts/prod, services/prod is nearer than services/dev.
    alike = len(set(folder[shared:]) & set(other[shared:]))
    return shared, alike, -len(other)


def nearest_files(files: Iterable[str], to: str) -> list[str]:
    return _nearest(list(files), _folder_of(to), _folder_of)


def _nearest(
    items: list[T], folder: _Folder, folder_of: Callable[[T], _Folder] = attrgetter("folder")
) -> list[T]:
    if len(items) < 2:
        return items
    scores = [_nearness(folder, folder_of(item)) for item in items]
    best = max(scores)
    return [item for item, score in zip(items, scores, strict=True) if score == best]
