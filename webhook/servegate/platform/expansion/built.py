"""A predicted object, in which each field knows the field that a person would edit.

A system writes it as a tree of dicts and lists. A `Field` in the tree is copied as it is, and is
its own origin. `Derived` and `Unknown` mark the rest. The tree is kept, and is searched for an
origin only when a check has found something, so it must not be changed afterwards.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from servegate.engine.findings import Elsewhere, Problem
from servegate.engine.references import Reference
from servegate.objects.edits import Operation, Remedy
from servegate.objects.fields import Field
from servegate.objects.paths import Key, Path
from servegate.objects.raw import Json, kind_of, name_of, namespace_of, text


class Derived(Struct, frozen=True):
    """A tree that the controller makes because of `source`, such as a name with a suffix."""

    tree: Any
    source: Field
    # The tree has the shape of `source`, so a key that it lacks would be written there.
    same_shape: bool = False


class Unknown(Struct, frozen=True):
    """What we cannot predict. No check may conclude anything from what it lacks."""

    # Completes "unknown, because ...".
    reason: str
    # What is there in any case, such as the labels beside those that a fork may add.
    certain: Any = None


class Fixed(Struct, frozen=True):
    """Plain JSON without nulls, which many trees share. It is neither searched nor copied."""

    value: Any


def edited(source: Field, **changes: Any) -> Derived:
    """The mapping `source` with some keys replaced. None takes a key out."""
    tree = {str(key): Field(value, source, key) for key, value in source.mapping.items()}
    return Derived(tree | changes, source, True)


class Origin(NamedTuple):
    # What a person would edit. It may lie in another object than the one under review.
    field: Field
    # The built value is a copy of the field, so an edit of the field changes the built value.
    is_copy: bool


class Built:
    def __init__(self, tree: Json, cause: Field, references: Iterable[Reference] = ()) -> None:
        """`cause` is the field of the object under review for which this one is built.

        `references` lead to the other objects from which the tree has fields.
        """
        self.cause, self._references = cause, tuple(references)
        self._tree = tree
        self.object: Json = _resolved(tree)
        self.root = Field(self.object)
        self.kind, self.name = kind_of(self.object), name_of(self.object)

    @property
    def title(self) -> str:
        return f"{self.kind.name} {self.name!r}"

    @cached_property
    def unknown(self) -> dict[Path, str]:
        """Each place that is not predicted, with the reason."""
        return dict(_unknown_places(self._tree, ()))

    def knows(self, field: Field) -> bool:
        """Whether all of a field of this object is predicted, also that it is absent."""
        if field.value is not None and type(field.value) not in (dict, list):
            return True
        above, node = self._descend(field.path)
        return not (any(map(_is_unknown, above)) or _holds(node, _is_unknown))

    def is_unknown(self, path: tuple[Key, ...]) -> bool:
        """Whether this very place is marked, whatever lies above or below it."""
        node = self._descend(path)[1]
        while type(node) is Derived:
            node = node.tree
        return type(node) is Unknown

    def is_made_up(self, path: tuple[Key, ...]) -> bool:
        """True only if nothing at or below the place is a copy of what a person wrote."""
        above, node = self._descend(path)
        return not (any(map(_is_copy, above)) or _holds(node, _is_copy))

    def _descend(self, path: tuple[Key, ...]) -> tuple[list[Any], Any]:
        """The marks above a place, and the tree at it."""
        above: list[Any] = []
        node: Any = self._tree
        for key in path:
            while type(node) in _MARKS:
                above.append(node)
                node = _inside(node)
            node = _child(node, key)
            if node is None:
                break
        return above, node

    def _source(self, path: Path) -> tuple[Field, bool, bool, int]:
        """The nearest source above a place: whether it has its shape, is copied, and its depth."""
        found = self.cause, False, False, 0
        node: Any = self._tree
        for depth in range(len(path) + 1):
            while type(node) in _MARKS:
                if type(node) is Field:
                    found = node, True, True, depth
                elif type(node) is Derived:
                    found = node.source, node.same_shape, False, depth
                node = _inside(node)
            if node is None or depth == len(path):
                break
            node = _child(node, path[depth])
        return found

    def origin(self, path: Path) -> Origin:
        source, same_shape, is_copy, marked = self._source(path)
        if not same_shape:
            return Origin(source, is_copy=False)
        for key in path[marked:]:
            source = source[key]
        # What the controller has put over the source is not changed by an edit of the source.
        return Origin(source, is_copy or source.value == _value(self.root, path))

    def owner_of(self, path: Path) -> Json:
        """The object in which a place has its origin."""
        owner: Json = _root_of(self._source(path)[0])
        return owner

    def located(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        """Problems on fields of this object, moved with their remedies to those fields' origins."""
        for problem in problems:
            built = problem.field.path if isinstance(problem.field, Field) else problem.field
            field = self.origin(built).field
            owner = _root_of(field)
            remedy = problem.remedy and self._at_origin(problem.remedy, owner)
            if owner is _root_of(self.cause):
                yield replace(problem, field=field, remedy=remedy)
                continue
            named = (found.field for found in self._references if found.object is owner)
            place = (text(owner, "kind"), namespace_of(owner), name_of(owner), field.path)
            origin = Elsewhere(*place, remedy, kind_of(owner).group)
            yield replace(problem, field=next(named, self.cause), remedy=None, origin=origin)

    def _at_origin(self, remedy: Remedy, owner: Json) -> Remedy | None:
        """The remedy, moved to the origins of its fields.

        None unless all are copies of one object's fields.
        """
        edits = []
        for edit in remedy.edits:
            paths = [edit.path, edit.value] if edit.op is Operation.MOVE else [edit.path]
            origins = list(map(self.origin, paths))
            if not all(found.is_copy and _root_of(found.field) is owner for found in origins):
                return None
            value = origins[1].field.path if edit.op is Operation.MOVE else edit.value
            edits.append(edit._replace(path=origins[0].field.path, value=value))
        return remedy._replace(edits=tuple(edits))


_MARKS = frozenset((Field, Derived, Unknown, Fixed))


def _resolved(node: Any) -> Any:
    """The tree without its marks. A key whose value is None is left out."""
    kind = type(node)
    while kind is Derived:
        node = node.tree
        kind = type(node)
    if kind is dict:
        resolved = node.copy()
        for key, inner in node.items():
            kind = type(inner)
            if kind is str or kind is int:
                continue
            if kind is Field or kind is Fixed:
                inner = inner.value
            elif inner is not None:
                inner = _resolved(inner)
            if inner is None:
                del resolved[key]
            else:
                resolved[key] = inner
        return resolved
    if kind is list:
        return [item.value if type(item) is Field else _resolved(item) for item in node]
    if kind is Field or kind is Fixed:
        return node.value
    return _resolved(node.certain) if kind is Unknown else node


def _inside(mark: Any) -> Any:
    """What a mark holds in which there can be further marks."""
    return mark.tree if type(mark) is Derived else mark.certain if type(mark) is Unknown else None


def _child(node: Any, key: Key) -> Any:
    if type(node) is dict:
        return node.get(key)
    return node[key] if type(node) is list and type(key) is int and 0 <= key < len(node) else None


def _is_unknown(mark: Any) -> bool:
    return type(mark) is Unknown


def _is_copy(mark: Any) -> bool:
    return type(mark) is Field or (type(mark) is Derived and mark.same_shape)


def _holds(tree: Any, is_sought: Callable[[Any], bool]) -> bool:
    waiting = [tree]
    for node in waiting:
        kind = type(node)
        if kind is dict:
            waiting += node.values()
        elif kind is list:
            waiting += node
        elif kind in _MARKS:
            if is_sought(node):
                return True
            waiting.append(_inside(node))
    return False


def _unknown_places(node: Any, at: tuple[Key, ...]) -> Iterator[tuple[Path, str]]:
    while type(node) in _MARKS:
        if type(node) is Unknown:
            yield Path(at), node.reason
        node = _inside(node)
    if type(node) in (dict, list):
        for key, inner in node.items() if type(node) is dict else enumerate(node):
            yield from _unknown_places(inner, (*at, key))


def _root_of(field: Field) -> Any:
    while field.parent is not None:
        field = field.parent
    return field.value


def _value(field: Field, path: Path) -> Any:
    for key in path:
        field = field[key]
    return field.value
