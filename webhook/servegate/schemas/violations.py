"""The library's errors, in words that name the value found and the value wanted."""

import json
import re
from typing import TYPE_CHECKING, Any

from servegate.objects.edits import Remedy, safe, unsafe
from servegate.objects.fields import Field
from servegate.objects.wording import nearest, quoted
from servegate.schemas.faults import Fault, Sort
from servegate.schemas.metadata import MEANINGS
from servegate.schemas.spelling import folded

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError

_TYPES = {
    "object": "a mapping",
    "array": "a list",
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
}
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "a length of at least {}",
    "maxLength": "a length of at most {}",
    "minItems": "at least {} in the list",
    "maxItems": "at most {} in the list",
    "minProperties": "at least {} of its fields",
    "maxProperties": "at most {} of its fields",
    "format": "the format {}",
}
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_LONGEST_SHOWN = 60


def fault_of(error: "ValidationError", field: Field, authority: str, choices: list[str]) -> Fault:
    """`authority` is the subject of "... wants", and it wants one of the fields in `choices`."""
    keyword, details = error.kind.name, error.kind.as_dict()
    found = f"{name_of(field)} is {_shown(field.value)}"
    if keyword == "required":
        key = details["property"]
        message = f"{name_of(field)} has no {key!r}, which {authority} requires"
        return Fault(Sort.REQUIRED, field[key], message, f"Add {key!r}.")
    if keyword == "type":
        types = [name for name in _TYPES if name in details["types"]]
        message = f"{found}, where {authority} wants {' or '.join(_TYPES[name] for name in types)}"
        return Fault(Sort.TYPE, field, message, *_retyped(field, types))
    if keyword == "enum":
        options = details["options"]
        message = f"{found}, and {authority} allows only {quoted(options)}"
        return Fault(Sort.ENUM, field, message, *_nearest_option(field, options))
    if keyword in _LIMITS:
        wanted = _LIMITS[keyword].format(*details.values())
    elif keyword in ("custom", "pattern"):
        wanted = MEANINGS.get(error.message, f"a match of {error.message}")
    elif choices and len(chosen := [choice for choice in choices if choice in field]) != 1:
        given = f"has {quoted(chosen) or 'none'}"
        message = (
            f"{authority} wants exactly one of {quoted(choices)}, and {name_of(field)} {given}"
        )
        return Fault(Sort.VALUE, field, message, "Give just one of them.")
    else:
        given = f"has {quoted(field.mapping)}" if field.mapping else f"is {_shown(field.value)}"
        message = f"{name_of(field)} {given}, which is not a combination that {authority} allows"
        return Fault(Sort.VALUE, field, message, "Give just one of the alternatives.")
    return Fault(Sort.VALUE, field, f"{found}, where {authority} wants {wanted}")


def name_of(field: Field) -> str:
    if field.parent is None:
        return "the object"
    return f"an item of {name_of(field.parent)}" if isinstance(field.key, int) else repr(field.key)


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else f"a list of {len(value)}"
    if isinstance(value, str):
        return f"the string {value[:_LONGEST_SHOWN]!r}" + "..." * (len(value) > _LONGEST_SHOWN)
    return "empty" if value is None else json.dumps(value)


def _retyped(field: Field, types: list[str]) -> tuple[str, Remedy | None]:
    value = field.value
    if isinstance(value, dict | list | None):
        lost_dash = isinstance(value, dict) and "array" in types
        return "Start each item with a dash." if lost_dash else "", None
    if "string" in types:
        return "Put it in quotes.", safe(field.set(json.dumps(value)))
    number = bool({"integer", "number"} & set(types)) and _PLAIN_INTEGER.fullmatch(field.text)
    if number or ("boolean" in types and value in ("true", "false")):
        return "Remove the quotes.", safe(field.set(json.loads(value)))
    return "", None


def _nearest_option(field: Field, options: list[Any]) -> tuple[str, Remedy | None]:
    meant = nearest(
        field.text, (option for option in options if isinstance(option, str)), cutoff=0.75
    )
    if not meant:
        return "", None
    only_case = folded(meant) == folded(field.text)
    return f"Write {meant!r}.", safe(field.set(meant)) if only_case else unsafe(field.set(meant))
