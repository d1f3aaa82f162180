"""The condition of a known bug, in a small part of Python's syntax. Nothing of it is executed.

A path stands for all the fields that are given there, and a test holds if it does for one of them.
docs/known-bugs.md lists the forms.
"""

# Every review runs these loops, and `any` over a generator takes twice as long.
# ruff: noqa: SIM110

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.references import follow
from servegate.objects.durations import parse_duration
from servegate.objects.fields import Field
from servegate.platform.known_bugs.paths import Fact, Path, Scope


class Condition(NamedTuple):
    holds: Callable[[Scope], bool]
    # The fields that make it hold, which may be none. Ask only once it holds.
    causes: Callable[[Scope], list[Field]]
    # It cannot hold unless all of these are among `words_of` the object.
    words: frozenset[str] = frozenset()

    def place(self, scope: Scope) -> Field | None:
        """The object's first field that makes it hold, else its spec. None if it does not hold."""
        if not self.holds(scope):
            return None
        own = (cause for cause in self.causes(scope) if _root_of(cause) is scope.review.root)
        return next(own, scope.review.spec)


_OWN = ("kind", "metadata", "spec", "status")
_ROOT = Path(lambda scope: [scope.review.root], place=())
_CONSTANTS = {"true": True, "false": False}


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """Any field can hold any type, and only two numbers or two strings have an order."""

    def holds(left: object, right: object) -> bool:
        types = {type(left), type(right)}
        return (types <= {int, float} or types == {str}) and compare(left, right)

    return holds


_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda left, right: type(right) is list and left in right,
    ast.Lt: _ordered(operator.lt),
    ast.LtE: _ordered(operator.le),
    ast.Gt: _ordered(operator.gt),
    ast.GtE: _ordered(operator.ge),
}
_MEASURES: dict[str, Callable[[Field], object]] = {
    "len": lambda found: len(found.value) if isinstance(found.value, str | list | dict) else None,
    "seconds": lambda found: parse_duration(found.text),
    "key": lambda found: found.key,
}


@dataclass(frozen=True)
class Vocabulary:
    """What a system's conditions may name beside the object itself."""

    facts: Mapping[str, Fact] = field(default_factory=dict)
    # The kinds that `named` finds in the object's namespace.
    neighbours: tuple[Resource, ...] = ()
    # Short names for paths. Unlike a fact, a path tells which keys a condition needs.
    shorthands: Mapping[str, str] = field(default_factory=dict)

    def condition(self, written: str) -> Condition:
        """Raises ValueError or SyntaxError."""
        return self._condition(_parse(written or "true"), _ROOT)

    def path(self, written: str) -> Path:
        """Raises ValueError or SyntaxError."""
        return self._path(_parse(written), _ROOT)

    def _condition(self, node: ast.expr, items: Path) -> Condition:
        """`items` is the path whose fields `it` stands for."""
        match node:
            case ast.BoolOp(sign, parts):
                join = _all_of if isinstance(sign, ast.And) else _any_of
                return join([self._condition(part, items) for part in parts])
            case ast.UnaryOp(ast.Not(), inner):
                negated = self._condition(inner, items).holds
                return Condition(lambda scope: not negated(scope), lambda scope: [])
            case ast.Compare(left, [sign], [ast.Constant() | ast.List() as right]) if (
                type(sign) in _COMPARISONS
            ):
                compare, literal = _COMPARISONS[type(sign)], ast.literal_eval(right)
                return _test(self._path(left, items), lambda value: compare(value, literal))
            case ast.Compare(left, [sign], [right]) if type(sign) in _COMPARISONS:
                compare, others = _COMPARISONS[type(sign)], self._path(right, items)
                return _comparison(self._path(left, items), compare, others)
            case ast.Call(ast.Name("has"), [path]):
                return _test(self._path(path, items), lambda value: True)
            case ast.Call(ast.Name("matches"), [path, ast.Constant(str(written))]):
                search = re.compile(written).search
                return _test(
                    self._path(path, items), lambda value: type(value) is str and search(value)
                )
            case ast.Call(ast.Name("some"), [path, inner]):
                candidates = self._path(path, items)
                return _some(candidates, self._condition(inner, candidates))
        return _test(self._path(node, items), bool)

    def _path(self, node: ast.expr, items: Path) -> Path:
        match node:
            case ast.Attribute(parent, str(key)) | ast.Subscript(parent, ast.Constant(key)) if (
                isinstance(key, str | int)
            ):
                return self._path(parent, items).below(key)
            case ast.Subscript(parent, ast.Slice(None, None, None)):
                return self._path(parent, items).below(None)
            case ast.Name("it"):
                return Path(lambda scope: [scope.item], place=items.place)
            case ast.Name(name) if name in _OWN:
                return _ROOT.below(name)
            case ast.Name(name) if name in self.shorthands:
                return self.path(self.shorthands[name])
            case ast.Name(name) if name in self.facts:
                fact = self.facts[name]
                return Path(lambda scope: scope.fact(fact))
            case ast.Name(name) if name in _CONSTANTS:
                return _literal(_CONSTANTS[name])
            case ast.Constant() | ast.List():
                return _literal(ast.literal_eval(node))
            case ast.Call(ast.Name("count"), [path]):
                counted = self._path(path, items)
                return Path(lambda scope: [Field(len(counted.fields(scope)))])
            case ast.Call(ast.Name(name), [path]) if name in _MEASURES:
                return _measured(self._path(path, items), _MEASURES[name])
            case ast.Call(ast.Name("named"), [ast.Constant(kind), path]):
                for resource in self.neighbours:
                    if resource.kind.name == kind:
                        return _named(resource, self._path(path, items))
        raise ValueError(f"a condition cannot say `{ast.unparse(node)}`")


def _parse(written: str) -> ast.expr:
    return ast.parse(f"({written})", mode="eval").body


def _literal(value: object) -> Path:
    fields = [Field(value)]
    return Path(lambda scope: fields)


def _measured(path: Path, measure: Callable[[Field], object]) -> Path:
    def measures(scope: Scope) -> list[Field]:
        return [Field(measure(found), found.parent, found.key) for found in path.fields(scope)]

    return Path(measures, words=path.words)


def _named(resource: Resource, names: Path) -> Path:
    def neighbours(scope: Scope) -> list[Field]:
        review = scope.review
        found = (follow(review, name, resource, optional=True) for name in names.fields(scope))
        return [Field(reference.object) for reference in found if reference.object]

    return Path(neighbours, words=names.words)


def _test(path: Path, passes: Callable[[Any], object]) -> Condition:
    return Condition(
        path.test(passes),
        lambda scope: [found for found in path.fields(scope) if passes(found.value)],
        path.words,
    )


def _comparison(path: Path, compare: Callable[[Any, Any], bool], others: Path) -> Condition:
    def causes(scope: Scope) -> list[Field]:
        found = path.fields(scope)
        values = [other.value for other in others.fields(scope)] if found else []
        return next(([one] for one in found if any(compare(one.value, v) for v in values)), [])

    return Condition(lambda scope: bool(causes(scope)), causes, path.words | others.words)


def _some(path: Path, inner: Condition) -> Condition:
    def causes(scope: Scope) -> list[Field]:
        outer = scope.item
        try:
            for item in path.fields(scope):
                scope.item = item
                if inner.holds(scope):
                    return [item]
            return []
        finally:
            scope.item = outer

    return Condition(lambda scope: bool(causes(scope)), causes, path.words | inner.words)


def _all_of(parts: list[Condition]) -> Condition:
    def holds(scope: Scope) -> bool:
        for part in parts:
            if not part.holds(scope):
                return False
        return True

    def causes(scope: Scope) -> list[Field]:
        return [cause for part in parts for cause in part.causes(scope)]

    return Condition(holds, causes, frozenset().union(*(part.words for part in parts)))


def _any_of(parts: list[Condition]) -> Condition:
    def holds(scope: Scope) -> bool:
        for part in parts:
            if part.holds(scope):
                return True
        return False

    def causes(scope: Scope) -> list[Field]:
        return next(part for part in parts if part.holds(scope)).causes(scope)

    return Condition(holds, causes, frozenset.intersection(*(part.words for part in parts)))


def _root_of(found: Field) -> Field:
    while found.parent is not None:
        found = found.parent
    return found
