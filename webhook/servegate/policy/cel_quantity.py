"""Kubernetes' quantity library for CEL.

The CEL library has no way to add a type, so a quantity is a map that holds its exact number of
billionths. As in Kubernetes, `==` compares amounts and `<` does not compile.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from servegate.objects.syntax import parse_quantity

Quantity = dict[str, str]

_KEY = "billionths"
_ONE = 10**9
# Larger amounts are refused, since they only cost memory: 1e999999999 has a billion digits.
_MOST_DIGITS = 400


def _of(billionths: int) -> Quantity:
    return {_KEY: str(billionths)}


def _amount(value: Quantity | int) -> int:
    return value * _ONE if isinstance(value, int) else int(value[_KEY])


def _parsed(written: str | float) -> Quantity | None:
    number = parse_quantity(str(written))
    if number is None or abs(number.adjusted()) > _MOST_DIGITS:
        return None
    # Kubernetes rounds away from zero.
    size = math.ceil(abs(Fraction(number)) * _ONE)
    return _of(-size if number < 0 else size)


def _quantity(written: str | float) -> Quantity:
    if (found := _parsed(written)) is None:
        raise ValueError(f"{written!r} is not a quantity")
    return found


def _is_integer(value: Quantity) -> bool:
    whole, rest = divmod(_amount(value), _ONE)
    return not rest and -(2**63) <= whole < 2**63


def _as_integer(value: Quantity) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert the quantity to an integer")
    return _amount(value) // _ONE


def _compare(left: Quantity, right: Quantity | int) -> int:
    return (_amount(left) > _amount(right)) - (_amount(left) < _amount(right))


def declarations(cel: Any) -> list[Any]:
    """`cel` is the library's module."""
    types = cel.Type
    amount, whole, truth = types.Map(types.STRING, types.STRING), types.INT, types.BOOL
    # A manifest may say `cpu: 2`, so numbers are taken too.
    written = [[types.STRING], [whole], [types.DOUBLE]]
    one, two = [[amount]], [[amount, amount]]
    table: dict[str, tuple[list[list[Any]], Any, Callable[..., Any]]] = {
        "quantity": (written, amount, _quantity),
        "isQuantity": (written, truth, lambda a: _parsed(a) is not None),
        "isInteger": (one, truth, _is_integer),
        "asInteger": (one, whole, _as_integer),
        "asApproximateFloat": (one, types.DOUBLE, lambda a: _amount(a) / _ONE),
        "sign": (one, whole, lambda a: _compare(a, 0)),
        "add": ([*two, [amount, whole]], amount, lambda a, b: _of(_amount(a) + _amount(b))),
        "sub": ([*two, [amount, whole]], amount, lambda a, b: _of(_amount(a) - _amount(b))),
        "compareTo": (two, whole, _compare),
        "isLessThan": (two, truth, lambda a, b: _compare(a, b) < 0),
        "isGreaterThan": (two, truth, lambda a, b: _compare(a, b) > 0),
    }
    return [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}_{index}", result, parameters, forms is not written, function)
                for index, parameters in enumerate(forms)
            ],
        )
        for name, (forms, result, function) in table.items()
    ]
