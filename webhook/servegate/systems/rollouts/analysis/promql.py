"""What can be told of a PromQL query's answer from its text: its type, and its range."""

import math
import re
from typing import Any, NamedTuple

from servegate.systems.rollouts.analysis.expressions import unbalanced
from servegate.systems.rollouts.analysis.placeholders import UNKNOWN
from servegate.systems.rollouts.analysis.result_types import Type

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`"""
_TOKEN = re.compile(
    rf"""#[^\n]*+|{_STRING}|\{{(?:{_STRING}|[^{{}}"'`])*+\}}|\[[^][]*+\]|[\w:.]++|[<>=!]=|\S"""
)
_MATCHER = re.compile(rf"(\w++)\s*+(=~|!~|!=|=)\s*+({_STRING})")
_NUMBER = re.compile(r"\d++\.?+\d*+|\.\d++")
_LONGEST, _MOST_GROUPS = 4000, 40
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_COUNTS = ("rate", "irate", "increase", "count", "count_over_time", "abs")
_MODIFIERS = ("by", "without", "on", "ignoring")
# No request takes longer than this, in seconds, or less than a millisecond.
_SLOWEST = 90

# Tokens, with a list for each pair of parentheses.
Tokens = list[Any]


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    # Completes "the query gives".
    what: str = ""
    # Its value when no request fails, and when all do.
    ends: tuple[float, float] | None = None


def _tokens(query: str) -> list[str]:
    found = _TOKEN.findall(query) if len(query) <= _LONGEST else []
    return [each for each in found if not each.startswith("#")]


def is_malformed(query: str) -> bool:
    return unbalanced("".join(each for each in _tokens(query) if len(each) == 1))


def _grouped(query: str) -> Tokens:
    """Without `by (...)` and the like. Empty for what we cannot read."""
    tokens = _tokens(query)
    if is_malformed(query) or tokens.count("(") > _MOST_GROUPS:
        return []
    stack: list[Tokens] = [[]]
    for token in tokens:
        if token == "(":
            stack.append([])
        elif token != ")":
            stack[-1].append(token.lower() if token in ("OR", "AND", "BY") else token)
        elif stack[-2] and stack[-2][-1] in _MODIFIERS:
            del stack[-1], stack[-1][-1]
        else:
            group = stack.pop()
            stack[-1].append(group)
    return stack[0]


def _flat(tokens: Tokens, skipping: tuple[str, ...] = ()) -> list[str]:
    """Without calls of the `skipping` functions."""
    found: list[str] = []
    for before, each in zip([None, *tokens], tokens, strict=False):
        if before not in skipping and each not in skipping:
            found += _flat(each, skipping) if type(each) is list else [each]
    return found


def type_of(query: str) -> Type:
    """Only numbers, `scalar(...)` and arithmetic on them give a scalar."""
    tokens = _grouped(query)
    rest = _flat(tokens, skipping=("scalar", "time", "pi"))
    words = {each for each in rest if re.match(r"[A-Za-z_{]", each)} - {"bool", "NaN", "Inf"}
    if words - {UNKNOWN} and "$" not in rest:
        return Type.NUMBERS
    return Type.NUMBER if tokens and not words else Type.ANY


def may_be_empty(query: str) -> bool:
    return "vector" not in _tokens(query)


def may_divide_by_zero(query: str) -> bool:
    """A comparison or a clamp may be there to prevent it."""
    tokens = set(_tokens(query))
    guarded = tokens & {*_COMPARISONS, "clamp_min", "clamp", "+"}
    return bool(tokens & {"/", "histogram_quantile"}) and not guarded


def range_of(query: str) -> Range:
    tokens = _grouped(query)
    return _range(tokens) if len(_flat(tokens)) < 4 * _MOST_GROUPS else Range()


def _split(tokens: Tokens, *symbols: str) -> tuple[Tokens, str, Tokens] | None:
    """At the last of these operators."""
    for index in reversed(range(1, len(tokens))):
        if tokens[index] in symbols:
            return tokens[:index], tokens[index], tokens[index + 1 :]
    return None


def _range(tokens: Tokens) -> Range:
    if parts := _split(tokens, "or"):
        one, other = _range(parts[0]), _range(parts[2])
        return one if one.low <= other.low and other.high <= one.high else Range()
    if parts := _split(tokens, "and", "unless") or _split(tokens, *_COMPARISONS):
        return Range(0, 1, "0 or 1") if parts[2][:1] == ["bool"] else _range(parts[0])
    if parts := _split(tokens, "+", "-") or _split(tokens, "*", "/", "%"):
        return _arithmetic(*parts)
    match tokens:
        case [list() as inner] | ["vector" | "avg" | "min" | "max" | "scalar", list() as inner]:
            return _range(inner)
        case [str() as number] if _NUMBER.fullmatch(number):
            return Range(float(number), float(number), f"only {number}")
        case ["histogram_quantile", list() as inner]:
            return _latency(" ".join(each for each in _flat(inner) if each.endswith("_bucket")))
        case [name, list() as inner] if name in _COUNTS or (
            name == "sum" and _range(inner).low >= 0
        ):
            return Range(0, what="a number that is never negative")
    return Range()


def _latency(metric: str) -> Range:
    if re.search(r"(request|response|http|grpc)\w{0,30}_seconds_bucket$", metric):
        return Range(0, _SLOWEST, "a latency in seconds")
    if metric.endswith("_milliseconds_bucket"):
        return Range(1, what="a latency in milliseconds")
    return Range()


def _arithmetic(left: Tokens, symbol: str, right: Tokens) -> Range:
    if symbol == "/" and (share := _share(left, right)):
        return share
    if symbol == "/" and left[:2] == ["100", "*"] and (share := _share(left[2:], right)):
        return _scaled(share, 100)
    one, other = _range(left), _range(right)
    for share, factor in ((one, other), (other, one)):
        if symbol == "*" and share[:2] == (0, 1) and factor[:2] == (100, 100):
            return _scaled(share, 100)
    if symbol == "-" and one.low == one.high == other.high and other.low == 0:
        return other._replace(ends=other.ends and (other.ends[1], other.ends[0]))
    if symbol in "+*/" and min(one.low, other.low) >= 0:
        return Range(0, what="a number that is never negative")
    return Range()


def _scaled(share: Range, factor: int) -> Range:
    ends = share.ends and (share.ends[0] * factor, share.ends[1] * factor)
    return Range(0, factor, "a percentage from 0 to 100", ends)


def _selection(tokens: Tokens) -> tuple[list[str], set[tuple[str, str, str]]]:
    """Of a sum of one selector: its other tokens, and its matchers."""
    while len(tokens) == 1 and type(tokens[0]) is list:
        tokens = tokens[0]
    if tokens[-3:] == ["or", "vector", ["0"]]:
        tokens = tokens[:-3]
    flat = _flat(tokens)
    rest = [each for each in flat if not each.startswith("{")]
    if rest[:1] != ["sum"] or any(len(each) == 1 or each == "or" for each in rest):
        return [], set()
    return rest, set(_MATCHER.findall(" ".join(each for each in flat if each.startswith("{"))))


def _share(part: Tokens, whole: Tokens) -> Range | None:
    """Some series of a counter, divided by those and more."""
    (shape, narrow), (other_shape, wide) = _selection(part), _selection(whole)
    if not shape or shape != other_shape or not wide <= narrow:
        return None
    if wide == narrow:
        return Range(1, 1, "1: it divides a sum by itself")
    ends = None
    (label, operator, value), *more = narrow - wide
    if not more and re.search("code|status", label) and re.match(r".\W{0,2}[2-5]", value):
        errors = bool(re.match(r".\W{0,2}[45]", value)) == operator.startswith("=")
        ends = (0.0, 1.0) if errors else (1.0, 0.0)
    return Range(0, 1, "a ratio from 0 to 1", ends)
