"""Putting users' text into messages."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 10
# Comparing two words can cost the product of their lengths.
_LONGEST_COMPARED = 100


def quoted(names: Iterable[object]) -> str:
    """`'a', 'b' and 'c'`. Long lists are cut, since a message must stay readable."""
    parts = [repr(name) for name in names]
    if len(parts) > _MOST_LISTED:
        parts[_MOST_LISTED:] = [f"{len(parts) - _MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def one_line(message: str) -> str:
    """Escape control characters.

    They would drive a terminal, and the API server drops a warning that holds one.
    """
    if message.isprintable():
        return message
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """What a misspelt word was meant to be, in any case; empty if nothing is near."""
    spellings = {spelling[:_LONGEST_COMPARED].lower(): spelling for spelling in known}
    close = difflib.get_close_matches(word[:_LONGEST_COMPARED].lower(), spellings, 1, cutoff)
    return spellings[close[0]] if close else ""


def suggestion(meant: str, otherwise: str = "") -> str:
    """The advice for a finding about a misspelt word. `meant` is empty if nothing is near."""
    return f"Did you mean {meant!r}?" if meant else otherwise


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """The end of an error message about an unknown word."""
    meant = nearest(word, known)
    return f"did you mean {meant!r}?" if meant else otherwise


def scope_words(namespace: str) -> str:
    return f"namespace {namespace}" if namespace else "all namespaces"
