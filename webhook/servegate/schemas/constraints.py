"""A CRD's schema as JSON Schema, for the library to apply to a decoded object."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from servegate.engine.cluster import Unreadable
from servegate.objects.memoize import remembered
from servegate.objects.raw import Json
from servegate.objects.regexes import go_regex
from servegate.schemas.definition import BRANCHES, LIMITS, Node, Schema

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

# The formats that the library reads as the API server does.
_FORMATS = ("date", "date-time", "ipv4", "ipv6")


class _GoPattern:
    def __init__(self, _schema: Json, pattern: str, _path: list[str | int]) -> None:
        self._pattern = pattern

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self._pattern, instance):
            raise ValueError(self._pattern)


def matches(pattern: str, value: str) -> bool:
    return _search(pattern)(value)


@lru_cache(maxsize=64)
def _search(pattern: str) -> Callable[[str], bool]:
    if (compiled := go_regex(pattern)) is None:
        raise Unreadable(f"the CRD has an invalid pattern, {pattern!r}")
    return remembered(lambda value: compiled.search(value) is not None)


def violations(schema: Schema, root: int, value: Any) -> list["ValidationError"]:
    validator = _validator(schema, root)
    return [] if validator.is_valid(value) else list(validator.iter_errors(value))


@lru_cache(maxsize=256)
def _validator(schema: Schema, root: int) -> "Validator":
    # Imported here, so that a check with no CRD does not wait for it.
    import jsonschema_rs

    table = {str(index): _translated(node) for index, node in enumerate(schema.nodes)}
    try:
        return jsonschema_rs.validator_for(
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "definitions": table,
                "allOf": [_reference(root)],
            },
            keywords={"pattern": _GoPattern},
            validate_formats=True,
            offline=True,
        )
    except jsonschema_rs.ValidationError as error:
        raise Unreadable(f"the CRD of {schema.kind} is invalid: {error.message[:200]}") from None


def _reference(index: int) -> Json:
    return {"$ref": f"#/definitions/{index}"}


def _translated(node: Node) -> Json:
    result: Json = {key: value for key, value in node.limits.items() if key in LIMITS}
    for bound in ("minimum", "maximum"):
        # The exclusive form is a boolean in OpenAPI, and a bound of its own in JSON Schema.
        if result.pop(exclusive := f"exclusive{bound.title()}", False) and bound in result:
            result[exclusive] = result.pop(bound)
    types = ["integer", "string"] if node.int_or_string else [node.type] if node.type else []
    if types:
        result["type"] = types + ["null"] * node.nullable
    if node.enum:
        result["enum"] = [
            option for i, option in enumerate(node.enum) if option not in node.enum[:i]
        ]
    typed = ("apiVersion", "kind") if node.embedded_resource else ()
    if required := [*node.required, *typed]:
        result["required"] = list(dict.fromkeys(required))
    if node.pattern:
        result["pattern"] = node.pattern
    if node.type == "string" and node.format in _FORMATS:
        result["format"] = node.format
    properties = {key: _reference(child) for key, child in node.properties.items()}
    if properties := properties | {key: {"type": "string", "minLength": 1} for key in typed}:
        result["properties"] = properties
    if node.additional_properties is not None:
        result["additionalProperties"] = _reference(node.additional_properties)
    if node.items is not None:
        result["items"] = _reference(node.items)
    for keyword in BRANCHES:
        # Beside int-or-string, anyOf only says the same again.
        if (listed := node.branches.get(keyword)) and not (node.int_or_string and "Of" in keyword):
            branches = list(map(_reference, listed))
            result[keyword] = branches[0] if keyword == "not" else branches
    return result
