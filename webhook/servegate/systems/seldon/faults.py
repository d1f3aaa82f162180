"""Problems that are identified by the names around them, wherever a predictor moves."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from servegate.engine.constraints import OneOf
from servegate.engine.findings import Problem
from servegate.objects.edits import unsafe
from servegate.objects.fields import Field
from servegate.objects.memoize import remembered

_GO_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


def fault(field: Field, message: str, fix: str = "", **rest: Any) -> Problem:
    return Problem(field, message, fix, f"{_names_above(field)} {field.key} {message}", **rest)


def placed(problems: Iterable[Problem]) -> Iterator[Problem]:
    """Place the problems of a shared check, which does not know of predictors."""
    for problem in problems:
        above = _names_above(problem.field) if isinstance(problem.field, Field) else ""
        yield replace(problem, subject=f"{above} {problem.subject}")


def ignored(field: Field, why: str, fix: str = "Remove it.", **rest: Any) -> Problem:
    return fault(field, f"is ignored: {why}", fix, remedy=unsafe(field.remove()), **rest)


def none_of(field: Field, known: Collection[str], then: str) -> Iterator[Problem]:
    """`then` completes "..., so"."""
    if field.text and field.text not in known:
        for found in OneOf(str(field.key), known, then=then).problems(field):
            yield fault(field, found.message, found.fix, remedy=found.remedy)


@remembered
def go_integer(written: str) -> int | None:
    """As `strconv.Atoi` reads it."""
    return int(written) if _GO_INTEGER.fullmatch(written) else None


def variables(holder: Field) -> dict[str, Field]:
    """The entries of its `env`, by name. Of two with one name, the last holds."""
    return {field["name"].text: field for field in holder["env"].objects}


def _names_above(field: Field) -> str:
    names, above = [], field.parent
    while above is not None and above.parent is not None:
        # `spec.name` is only a remark, and may change at will.
        if isinstance(above.key, int) or above.key == "graph":
            names.append(above["name"].text)
        above = above.parent
    return "/".join(filter(None, names))
