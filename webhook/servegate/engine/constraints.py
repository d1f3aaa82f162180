"""Plain constraints as rows of a table, for what a CRD leaves out and no function is worth.

A row's `at` is a pattern for `Field.select`. `then` says what follows from the fault, and
completes "..., so".
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review
from servegate.objects.durations import meant_duration, parse_duration
from servegate.objects.edits import Remedy, safe, unsafe
from servegate.objects.fields import Field
from servegate.objects.wording import nearest, quoted, suggestion

# Suggesting a value compares it with each that is allowed.
_MOST_COMPARED = 50


class Violation(NamedTuple):
    message: str
    fix: str
    remedy: Remedy | None = None


@dataclass(frozen=True)
class Constraint:
    at: str
    _: KW_ONLY
    then: str = ""
    # These replace the row's default advice and the rule's action.
    fix: str = ""
    action: Action | None = None
    # A further condition, evaluated only when a field breaks the row.
    when: Callable[[Review], object] | None = None

    def fault(self, field: Field) -> Violation | None:
        raise NotImplementedError

    def problems(self, field: Field) -> list[Problem]:
        """Check one field that the caller has found, regardless of the pattern in `at`."""
        if (fault := self.fault(field)) is None:
            return []
        message = f"{fault.message}, so {self.then}" if self.then else fault.message
        subject, fix = f"{self.at} {fault.message}", self.fix or fault.fix
        return [Problem(field, message, fix, subject, action=self.action, remedy=fault.remedy)]


@dataclass(frozen=True)
class Range(Constraint):
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    # Go cannot tell 0 from a field that is not set.
    zero_is_unset: bool = False

    def fault(self, field: Field) -> Violation | None:
        low, high = self.low, self.high
        number = (field.number or None) if self.zero_is_unset else field.number
        if number is None or ((low is None or low <= number) and (high is None or number <= high)):
            return None
        wanted = f"{low} or more" if high is None else f"{low} to {high}"
        return Violation(f"is {number}", f"Use {f'at most {high}' if low is None else wanted}.")


@dataclass(frozen=True)
class OneOf(Constraint):
    values: Collection[str]
    _: KW_ONLY
    # Nothing runs with another value, so it is safe to correct one that is only in the wrong case.
    refused: bool = False

    def fault(self, field: Field) -> Violation | None:
        if not field.text or field.text in self.values:
            return None
        meant = nearest(field.text, self.values) if len(self.values) <= _MOST_COMPARED else ""
        is_evident = self.refused and meant.lower() == field.text.lower()
        remedy = safe(field.set(meant)) if is_evident else unsafe(field.set(meant))
        message = f"is {field.text!r}, which is none of {quoted(self.values)}"
        return Violation(message, suggestion(meant, "Use one of those."), remedy if meant else None)


@dataclass(frozen=True)
class Matches(Constraint):
    # The pattern is ours, never a user's, because it must not backtrack.
    regex: str
    # Such as "a whole number".
    what: str

    def fault(self, field: Field) -> Violation | None:
        if not field.text or re.fullmatch(self.regex, field.text, re.ASCII):
            return None
        return Violation(f"is {field.text!r}, which is not {self.what}", f"Write {self.what}.")


@dataclass(frozen=True)
class Duration(Constraint):
    """As Go's `time.ParseDuration` reads it."""

    _: KW_ONLY
    # Nothing runs with a malformed duration, so the remedy is safe. Otherwise it would change what
    # a stored object does.
    refused: bool = False
    # Some CRDs take only seconds and minutes.
    hours: bool = True

    def fault(self, field: Field) -> Violation | None:
        if not field.text or parse_duration(field.text) is not None:
            return None
        message = f"is {field.text!r}, which is not a duration"
        if meant := meant_duration(field.text, hours=self.hours):
            remedy = safe(field.set(meant)) if self.refused else unsafe(field.set(meant))
            return Violation(message, f"Write {meant}.", remedy)
        return Violation(message, "Write a number with s, m or h, such as 90s or 24h.")


@dataclass(frozen=True)
class Needs(Constraint):
    """A field that is set needs one of `others`, which are paths beside it."""

    others: tuple[str, ...]

    def fault(self, field: Field) -> Violation | None:
        if not is_set(field) or any(is_set(field.beside(other)) for other in self.others):
            return None
        wanted = " or ".join(f"`{other}`" for other in self.others)
        return Violation(f"is set without {wanted}", f"Set {wanted}, or remove `{field.key}`.")


@dataclass(frozen=True)
class IgnoredBeside(Constraint):
    others: tuple[str, ...]

    def fault(self, field: Field) -> Violation | None:
        winner = next((other for other in self.others if is_set(field.beside(other))), None)
        if winner is None or not is_set(field):
            return None
        fix = f"Remove it, or remove `{winner}`."
        return Violation(f"is ignored beside `{winner}`", fix, unsafe(field.remove()))


def is_set(field: Field) -> bool:
    """To Go, zero, false and an empty string or list are unset. An empty object is set."""
    return bool(field) or field.value == {}


def violations(
    review: Review, table: Iterable[Constraint], under: Field | None = None
) -> Iterator[Problem]:
    """The rows that the object breaks. Patterns start at `under`, or else at its top."""
    for row in table:
        for field in (review.root if under is None else under).select(row.at):
            if (found := row.problems(field)) and (row.when is None or row.when(review)):
                yield from found
