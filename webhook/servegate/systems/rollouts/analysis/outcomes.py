"""What a metric's conditions make of each value, found by trying those at which they can change."""

import math
import operator
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, product
from typing import Any

from servegate.platform.expansion.gates import Outcome
from servegate.platform.promql.syntax import UNKNOWN
from servegate.systems.rollouts.analysis.expressions import Node
from servegate.systems.rollouts.analysis.result_types import QUANTIFIERS, Type

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "median": statistics.median,
}
_MOST_CONSTANTS = 8
# An unknown threshold is reached only where there is no number to compare it with.
_NAMES = {"true": True, "false": False, "nil": None, UNKNOWN: 1.0}
# We try lists of one item and of none, which decides only these tests of a length.
_LENGTH_TESTS = {("==", 0), ("!=", 0), (">", 0), ("<=", 0), (">=", 1), ("<", 1), ("==", 1)}
_RESULT = Node("name", ("result",))
_FIRST = Node("index", (_RESULT, Node("number", ("0",))))
_ARGUMENT = Node("name", (UNKNOWN,))
# By the type of `result`: how a success condition and a failure condition start, to fail.
_WITHOUT_DATA = {
    Type.NUMBERS: ("len(result) > 0 &&", "len(result) == 0 ||"),
    Type.NUMBER: ("!isNil(result) &&", "isNil(result) ||"),
    Type.RECORDS: ("len(result[0].Values) > 0 &&", "len(result[0].Values) == 0 ||"),
}


class _Unknown(Exception):
    """The condition does something that we do not follow."""


class _NoData(Exception):
    """The condition reads a value that is not there."""


@dataclass
class Conditions:
    success: Node | None
    failure: Node | None
    result: Type
    # We know what the provider gives when its query finds nothing.
    knows_no_data: bool = True
    # Of a result whose shape we do not know, only one part may be read.
    _parts: set[Node] = field(default_factory=set)
    # We evaluate a real answer, whose length and later items are facts. Otherwise one item stands
    # for any number of them.
    _is_measured: bool = False
    _outcomes: dict[Hashable, Outcome] = field(default_factory=dict)

    @cached_property
    def _nodes(self) -> list[Node]:
        return [
            node
            for condition in (self.success, self.failure)
            if condition
            for node in condition.all
        ]

    @property
    def constants(self) -> set[float]:
        return {float(node.parts[0]) for node in self._nodes if node.kind == "number"}

    @property
    def only_counts(self) -> bool:
        """Whether the conditions only ask if there is data, and compare no value."""
        calls = [node for node in self._nodes if node.kind == "call"]
        of_data = sum(
            node.parts[0] in ("len", "isNil", "isNaN", "isInf") and _RESULT in node.all
            for node in calls
        )
        return 0 < self._nodes.count(_RESULT) <= of_data

    @property
    def reads_one_series(self) -> bool:
        others = (node for node in self._nodes if node.kind == "index" and node != _FIRST)
        return _FIRST in self._nodes and not any(others) and not self._quantifies

    @property
    def _quantifies(self) -> bool:
        return any(node.kind == "call" and node.parts[0] in QUANTIFIERS for node in self._nodes)

    def to_stop(self, value: float | None) -> str:
        if value is None:
            start = _WITHOUT_DATA[self.result][self.success is None]
            return (
                f"Let no data fail: write `{start} ...`, and set `initialDelay` for a new canary."
            )
        if not math.isnan(value):
            return "Remove the query's default."
        test = f"isNaN({'result' if self.result is Type.NUMBER else 'result[0]'})"
        return f"Let NaN fail: write `{f'!{test} &&' if self.success else f'{test} ||'} ...`."

    def over(self, low: float, high: float) -> dict[float, Outcome]:
        """The outcome at each turning point in a range, and between them. Empty if unknown."""
        points = self.constants
        sums = {node for node in self._nodes if node.kind == "arithmetic"}
        if len(points) > _MOST_CONSTANTS or len(sums) > 1:
            return {}
        for one, other in product(list(points) if sums else (), repeat=2):
            points |= {one + other, one - other, one * other, one / (other or 1)}
        points |= {-point for point in points} | {0.0}
        points |= {min(points) - 1, max(points) + 1, low, high}
        inside = sorted(point for point in points if low <= point <= high and math.isfinite(point))
        inside += [(one + other) / 2 for one, other in pairwise(inside)]
        found = {point: self.at(point) for point in sorted(inside)}
        return {} if Outcome.UNKNOWN in found.values() else found

    def at(self, value: float | None) -> Outcome:
        """The outcome for a value. None stands for no data."""
        is_number = value is not None and not math.isnan(value)
        if is_number and _ARGUMENT in self._nodes:
            return Outcome.UNKNOWN
        if not is_number and not (self.knows_no_data and self.result in _WITHOUT_DATA):
            return Outcome.UNKNOWN
        value = None if value is None else float(value)
        numbers = [] if value is None else [value]
        shapes = {Type.NUMBERS: numbers, Type.LIST: numbers, Type.RECORDS: [{"Values": numbers}]}
        return self._outcome(shapes.get(self.result, value))

    def of(self, values: Sequence[float]) -> Outcome:
        if self.result is not Type.NUMBERS or _ARGUMENT in self._nodes:
            return self.at(values[0] if values else None) if len(values) < 2 else Outcome.UNKNOWN
        key: Hashable = tuple(values)
        if (points := self._turning_points) is not None:
            key = tuple(
                (bisect_left(points, v), bisect_right(points, v)) if math.isfinite(v) else str(v)
                for v in values
            )
        if key not in self._outcomes:
            self._outcomes[key] = self._measured._outcome(list(values))
        return self._outcomes[key]

    @cached_property
    def _measured(self) -> "Conditions":
        return replace(self, _is_measured=True)

    @cached_property
    def _turning_points(self) -> list[float] | None:
        """The values at which the outcome can change.

        None if the condition computes with the result.
        """
        for node in self._nodes:
            computes = node.kind == "call" and node.parts[0] in ("abs", "sum", "mean", "median")
            has_constant = node.kind != "compare" or "number" in (
                node.parts[0].kind,
                node.parts[2].kind,
            )
            if computes or node.kind in ("arithmetic", "sign") or not has_constant:
                return None
        return sorted(self.constants)

    @property
    def bounds(self) -> tuple[float, float] | None:
        if not (points := self._turning_points) or len(points) > _MOST_CONSTANTS:
            return None
        stretches = list(pairwise([-math.inf, *points, math.inf]))
        passing = [
            (low, high)
            for low, high in stretches
            if self.of([math.nextafter(low, high) if low > -math.inf else high - 1 - abs(high)])
            is Outcome.PASSES
        ]
        if not passing or len(passing) == len(stretches):
            return None
        is_one_range = all(one[1] == other[0] for one, other in pairwise(passing))
        return (passing[0][0], passing[-1][1]) if is_one_range else None

    def _outcome(self, result: Any) -> Outcome:
        try:
            passes, fails = (
                None if node is None else self._truth(node, result)
                for node in (self.success, self.failure)
            )
        except _NoData:
            return Outcome.ERROR
        except (_Unknown, TypeError, ArithmeticError, LookupError):
            return Outcome.UNKNOWN
        if passes is None or fails is None:
            return Outcome.PASSES if passes or fails is False else Outcome.FAILS
        if passes == fails:
            return Outcome.BOTH if passes else Outcome.NEITHER
        return Outcome.PASSES if passes else Outcome.FAILS

    def _truth(self, condition: Node, result: Any) -> bool:
        nodes = condition.all
        if sum(node.kind == "call" and node.parts[0] in QUANTIFIERS for node in nodes) > 1:
            raise _Unknown
        truth = self._value(condition, result, None)
        if type(truth) is not bool or len(self._parts) > 1:
            raise _Unknown
        return truth

    def _value(self, node: Node, result: Any, item: Any) -> Any:
        def of(index: int) -> Any:
            return self._value(node.parts[index], result, item)

        if self.result in (Type.ANY, Type.ROWS) and _is_part_of_result(node):
            self._parts.add(node)
            return result
        if node.kind == "call":
            return self._call(node.parts[0], node.parts[1:], result, item)
        ways: dict[str, Callable[[], Any]] = {
            "number": lambda: float(node.parts[0]),
            "name": lambda: result if node == _RESULT else _NAMES[node.parts[0]],
            "item": lambda: item,
            "item_member": lambda: item[node.parts[0]],
            "member": lambda: of(0)[node.parts[1]],
            "index": lambda: self._item(of(0), of(1)),
            "negate": lambda: not of(0),
            "both": lambda: of(0) and of(1),
            "either": lambda: of(0) or of(1),
            "choice": lambda: of(1 if of(0) else 2),
            "sign": lambda: _apply(0.0, node.parts[0], of(1)),
            "arithmetic": lambda: _apply(of(0), node.parts[1], of(2)),
            "compare": lambda: _apply(of(0), node.parts[1], of(2)),
        }
        return ways[node.kind]()

    def _item(self, items: Any, index: Any) -> Any:
        if index != 0 and not self._is_measured:
            raise _Unknown
        if not -len(items or ()) <= index < len(items or ()):
            raise _NoData
        return items[int(index)]

    def _call(self, name: str, arguments: tuple[Node, ...], result: Any, item: Any) -> Any:
        first = self._value(arguments[0], result, item)
        if name in QUANTIFIERS:
            truths = [self._value(arguments[1], result, element) for element in first]
            return all(truths) if name == "all" else any(truths) != (name == "none")
        if name == "default":
            return self._value(arguments[1], result, item) if result is None else result
        if name == "isNil":
            return result is None
        if first is None:
            raise _NoData
        if self._is_measured and name == "len":
            return float(len(first))
        if self._is_measured and name in _SUMMARIES and first and len(arguments) == 1:
            return _SUMMARIES[name](first)
        functions: dict[str, Callable[[Any], Any]] = {
            "len": len,
            "isNaN": math.isnan,
            "isInf": math.isinf,
            "abs": abs,
            **dict.fromkeys(("asFloat", "float"), float),
        }
        return functions[name](first)


def _is_part_of_result(node: Node) -> bool:
    while node.kind in ("member", "index"):
        node = node.parts[0]
    return node == _RESULT


def _apply(left: Any, symbol: str, right: Any) -> Any:
    """Lengths are the only integers."""
    if type(right) is int or (type(left) is int and (symbol, right) not in _LENGTH_TESTS):
        raise _Unknown
    if (type(left) is bool) != (type(right) is bool):
        raise _Unknown
    if None in (left, right) and symbol not in ("==", "!="):
        raise _NoData
    return _OPERATORS[symbol](left, right)
