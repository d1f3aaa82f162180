"""Checking a condition against the type of `result`, as Expr does when it compiles one."""

from enum import StrEnum

from servegate.objects.wording import nearest
from servegate.platform.promql.syntax import UNKNOWN
from servegate.systems.rollouts.analysis.expressions import Node


class Type(StrEnum):
    ANY = "anything"
    NIL = "nil"
    BOOLEAN = "true or false"
    NUMBER = "a number"
    STRING = "a string"
    LIST = "a list"
    NUMBERS = "a list of numbers"
    RECORD = "a record whose numbers are under `Values`"
    RECORDS = "a list of records whose numbers are under `Values`"
    ROWS = "a row of named columns (or several)"


class Mistyped(Exception):
    """Says what is wrong. Not `certain` if a later release or other data could make it right."""

    def __init__(self, why: str, *, certain: bool = True) -> None:
        super().__init__(why)
        self.certain = certain


_ITEMS = {Type.NUMBERS: Type.NUMBER, Type.RECORDS: Type.RECORD, Type.LIST: Type.ANY}
_SIMPLE = (Type.NUMBER, Type.STRING, Type.BOOLEAN)
_CONSTANTS = {"true": Type.BOOLEAN, "false": Type.BOOLEAN, "nil": Type.NIL}
_RECORD_FIELDS = ("Values", "Id", "Label", "Messages", "StatusCode", "Timestamps")
QUANTIFIERS = ("all", "any", "none", "one")
_OF_A_NUMBER = {
    **dict.fromkeys(("isNaN", "isInf"), Type.BOOLEAN),
    **dict.fromkeys(("asFloat", "asInt", "float", "int", "abs"), Type.NUMBER),
}
# The functions of Argo Rollouts, and those of Expr up to 1.17.
_FUNCTIONS = (
    *QUANTIFIERS,
    *_OF_A_NUMBER,
    *("isNil", "default", "filter", "map", "find", "findIndex", "findLast", "findLastIndex"),
    *("count", "groupBy", "reduce", "len", "type", "ceil", "floor", "round", "string", "trim"),
    *("trimPrefix", "trimSuffix", "upper", "lower", "split", "splitAfter", "replace", "repeat"),
    *("join", "indexOf", "lastIndexOf", "hasPrefix", "hasSuffix", "max", "min", "sum", "mean"),
    *("median", "toJSON", "fromJSON", "toBase64", "fromBase64", "now", "duration", "date"),
    *("timezone", "first", "last", "get", "take", "keys", "values", "toPairs", "fromPairs"),
    *("sort", "sortBy", "reverse", "uniq", "concat", "flatten", "bitand", "bitor", "bitxor"),
    *("bitnand", "bitnot", "bitshl", "bitshr", "bitushr"),
)


def check(condition: Node, result: Type) -> None:
    """Raises Mistyped unless the condition may give true or false."""
    _expect(Type.BOOLEAN, _type(condition, result, Type.ANY), "it gives")


def _expect(wanted: Type, found: Type, what: str) -> Type:
    if found not in (wanted, Type.ANY):
        raise Mistyped(f"{what} {found}, where {wanted} is needed")
    return wanted


def _type(node: Node, result: Type, item: Type) -> Type:
    if node.kind == "call":
        return _call(node.parts[0], node.parts[1:], result, item)
    types = [_type(part, result, item) for part in node.parts if type(part) is Node]
    match node.kind:
        case "name":
            return _name(node.parts[0], result)
        case "both" | "either" | "negate":
            return [_expect(Type.BOOLEAN, operand, "a logical operator gets") for operand in types][
                -1
            ]
        case "compare":
            return _comparison(types[0], node.parts[1], types[1])
        case "arithmetic" | "sign":
            return _arithmetic(types)
        case "index":
            return _indexed(*types)
        case "member" | "item_member":
            return _member(types[0] if types else item, node.parts[-1])
    return {"number": Type.NUMBER, "string": Type.STRING, "item": item}.get(node.kind, Type.ANY)


def _name(name: str, result: Type) -> Type:
    if name == "result":
        return result
    if name not in _CONSTANTS and name not in _FUNCTIONS and UNKNOWN not in name:
        raise Mistyped(f"{name!r} is not defined (the measurement is `result`; text needs quotes)")
    return _CONSTANTS.get(name, Type.ANY)


def _comparison(left: Type, operator: str, right: Type) -> Type:
    if operator in ("==", "!="):
        fits = left is right or not {Type.ANY, Type.NIL}.isdisjoint((left, right))
        fits = fits or (left not in _SIMPLE and right not in _SIMPLE)
    else:
        fits = {left, right} - {Type.ANY} in (set(), {Type.NUMBER}, {Type.STRING})
    if not fits:
        other = "a value" if right is Type.ANY else right
        raise Mistyped(f"`{operator}` compares {left} with {other}")
    return Type.BOOLEAN


def _arithmetic(types: list[Type]) -> Type:
    if {Type.ANY, Type.STRING}.issuperset(types):
        return Type.ANY
    for operand in types:
        _expect(Type.NUMBER, operand, "arithmetic gets")
    return Type.ANY if Type.ANY in types else Type.NUMBER


def _indexed(holder: Type, key: Type) -> Type:
    if holder in (Type.NUMBER, Type.BOOLEAN):
        raise Mistyped(f"it takes an item of {holder}")
    if holder in _ITEMS:
        _expect(Type.NUMBER, key, "a list's index is")
    return _ITEMS.get(holder, Type.ANY)


def _member(holder: Type, name: str) -> Type:
    if holder in (*_ITEMS, *_SIMPLE) or (holder is Type.RECORD and name not in _RECORD_FIELDS):
        raise Mistyped(f"it reads `{name}` of {holder}")
    return Type.NUMBERS if holder is Type.RECORD and name == "Values" else Type.ANY


def _call(name: str, arguments: tuple[Node, ...], result: Type, item: Type) -> Type:
    if name not in _FUNCTIONS and UNKNOWN not in name:
        meant = nearest(name, _FUNCTIONS, cutoff=0.8)
        hint = f" (did you mean {meant!r}?)" if meant else ""
        raise Mistyped(f"there is no function {name!r}{hint}", certain=False)
    first = _type(arguments[0], result, item) if arguments else Type.ANY
    for node in arguments[1:]:
        _type(node, result, _ITEMS.get(first, Type.ANY) if name in QUANTIFIERS else Type.ANY)
    wants_list = name in (*QUANTIFIERS, "len") and first in (Type.NUMBER, Type.RECORD)
    if wants_list or (name in _OF_A_NUMBER and first in (*_ITEMS, Type.RECORD, Type.ROWS)):
        # Only the first two are checked before the condition runs.
        raise Mistyped(f"`{name}` cannot take {first}", certain=name in ("isNaN", "isInf"))
    if name in ("max", "min") and first is Type.NUMBERS:
        # Argo Rollouts v1.9.1 has Expr 1.15. From Expr 1.16 on, both take a list.
        why = f"`{name}` takes no list (`all(result, # ...)` compares each value)"
        raise Mistyped(why, certain=False)
    if name == "default":
        # Argo's `default` returns `result`, whatever its first argument is.
        return result
    if name in (*QUANTIFIERS, "isNil"):
        return Type.BOOLEAN
    return Type.NUMBER if name == "len" else _OF_A_NUMBER.get(name, Type.ANY)
