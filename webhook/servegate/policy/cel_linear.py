"""The CEL library's `map`, `filter` and `distinct` are quadratic: 8,000 items take 1 GiB.

This rewrites an expression so that they are not. Where the result is an error, as for values that
would not survive the trip through Python, the expression as written decides.
"""

import math
import re
from typing import Any

from servegate.policy.cel_tokens import token_pattern

_TOKEN = token_pattern(r"\.\s*(?P<call>map|filter|distinct)\s*\(|[()]")
# Python cannot tell an unsigned integer from a signed one.
_UNSIGNED = re.compile(r"\buint\b|\b(0[xX][0-9a-fA-F]+|[0-9]+)[uU]\b")


def rewritten(source: str) -> str:
    """`a.map(x, y)` becomes `a.chunks().map(chunk, chunk.map(x, y)).flatten()`."""
    closers: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        call = token["call"]
        if call in ("map", "filter"):
            closers.append(")).flatten()")
            return f".servegateChunks().map(servegateChunk, servegateChunk.{call}("
        if call or token[0] == "(":
            closers.append(")")
            return ".servegateDistinct(" if call else "("
        return closers.pop() if token[0] == ")" and closers else token[0]

    return source if _UNSIGNED.search(source) else _TOKEN.sub(rewrite, source)


def _chunks(items: list[Any]) -> list[list[Any]]:
    _require_json(items)
    size = math.isqrt(len(items)) + 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def _require_json(value: Any) -> None:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _require_json(child)
    elif not isinstance(value, str | int | float | None):
        raise TypeError


def _distinct(items: list[Any]) -> list[Any]:
    if {type(item) for item in items} not in ({str}, {int}, set()):
        raise TypeError
    return list(dict.fromkeys(items))


# Each is a method of a list, and returns one.
FUNCTIONS = {"servegateChunks": _chunks, "servegateDistinct": _distinct}
