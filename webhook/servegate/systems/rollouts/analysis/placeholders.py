"""`{{args.name}}`, which the controller replaces in every string of a metric."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from servegate.objects.fields import Field
from servegate.platform.promql.syntax import UNKNOWN

# As fasttemplate reads it: from the first `{{` to the next `}}`. The second group may be empty.
PLACEHOLDER = re.compile(r"\{\{(.*?)(\}\}|\Z)", re.DOTALL)
ARGUMENT = "args."
# A longer value counts as unknown, so that a metric cannot grow without bound.
_LONGEST_VALUE = 2000


def is_open(field: Field) -> bool:
    """Whether the field's value depends on an argument that we do not know."""
    return "{{" in field.text


def is_unclosed(field: Field) -> bool:
    """A placeholder lacks its `}}`, and so takes the rest of the text."""
    return any(not match[2] for match in PLACEHOLDER.finditer(field.text))


def masked(text: str) -> str:
    return PLACEHOLDER.sub(UNKNOWN, text)


def open_fields(field: Field) -> Iterator[Field]:
    """Each string below the field that has a placeholder."""
    waiting = [field]
    while waiting:
        current = waiting.pop()
        if is_open(current):
            yield current
        waiting += reversed([*current, *current.entries])


def resolved(value: Any, arguments: Mapping[str, str]) -> Any:
    """A copy with these arguments put in. Other placeholders stay."""

    def replacement(match: re.Match[str]) -> str:
        tag = match[1].strip()
        known = arguments.get(tag.removeprefix(ARGUMENT)) if tag.startswith(ARGUMENT) else None
        return match[0] if known is None or len(known) > _LONGEST_VALUE else known

    if type(value) is dict:
        return {key: resolved(child, arguments) for key, child in value.items()}
    if type(value) is list:
        return [resolved(item, arguments) for item in value]
    return PLACEHOLDER.sub(replacement, value) if type(value) is str else value
