"""Many checks of one object in one pass, which visits only the fields that it has."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, Generic, TypeVar

from servegate.objects.fields import Field
from servegate.objects.paths import parse_path

T = TypeVar("T")
_Check = Callable[[Field], Iterable[T]]


class _Step:
    __slots__ = ("checks", "every", "named")

    def __init__(self) -> None:
        self.checks: list[tuple[int, _Check[Any]]] = []
        self.named: dict[object, _Step] = {}
        self.every: _Step | None = None


class PathRules(Generic[T]):
    """Rows of a pattern, as for `Field.select`, and what to ask of each field that it finds."""

    def __init__(self, rows: Iterable[tuple[str, _Check[T]]]) -> None:
        self._top = _Step()
        for number, (pattern, check) in enumerate(rows):
            step = self._top
            for key in parse_path(pattern):
                if key == "*":
                    step.every = step.every or _Step()
                    step = step.every
                else:
                    step = step.named.setdefault(key, _Step())
            step.checks.append((number, check))

    def __call__(self, under: Field) -> list[T]:
        """What the checks say, in the order of the rows."""
        said: list[tuple[int, T]] = []
        _visit(self._top, under, said)
        return [result for _, result in sorted(said, key=itemgetter(0))] if said else []


def _visit(step: _Step, field: Field, said: list[tuple[int, Any]]) -> None:
    for number, check in step.checks:
        for finding in check(field):
            said.append((number, finding))
    value, named, every = field.value, step.named, step.every
    if type(value) is dict:
        for key, inner in value.items() if named or every else ():
            if key in named and inner is not None:
                _visit(named[key], Field(inner, field, key), said)
            if every and (every.checks or type(inner) in (dict, list)):
                _visit(every, Field(inner, field, key), said)
    elif every and type(value) is list:
        for index, inner in enumerate(value):
            _visit(every, Field(inner, field, index), said)
