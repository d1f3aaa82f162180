"""Whether one name is a mistyping of another.

Stricter than a did-you-mean, which follows a known fault: here the likeness is the only evidence.
"""

from collections.abc import Iterable

# Shorter names are often one letter apart: `port`, `sort`, `post`.
_LONG_ENOUGH = 6


def folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def slip_of(written: str, known: Iterable[str]) -> str | None:
    """The one known name that differs only in case and separators, or else by one keystroke."""
    own = folded(written)
    names = [(name, folded(name)) for name in known]
    found = [name for name, other in names if own == other] or [
        name for name, other in names if _one_keystroke(own, other)
    ]
    return found[0] if len(found) == 1 and found[0] != written else None


def _one_keystroke(written: str, meant: str) -> bool:
    if abs(len(written) - len(meant)) > 1:
        return False
    pairs = enumerate(zip(written, meant, strict=False))
    same = next((i for i, (a, b) in pairs if a != b), min(len(written), len(meant)))
    own, other = written[same:], meant[same:]
    if len(own) > 1 and own[1] + own[0] + own[2:] == other:
        return len(meant) > 3
    # APIs grow by plurals and by numbers: `mirror` and `mirrors`, `http` and `http2`.
    if (own == "s" and not other) or (own[:1] + other[:1]).isdigit():
        return False
    return len(meant) >= _LONG_ENOUGH and (other == own[1:] or other[1:] in (own, own[1:]))
