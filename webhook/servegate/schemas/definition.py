"""A CRD, cut down to what validation needs.

A CRD repeats a container's schema dozens of times. Here each distinct schema is one node of a
table, and names those below it by their index: megabytes become tens of kilobytes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import orjson

from servegate.objects.raw import Json, Kind, dig, kind_of, mapping, mappings, text

CRD_KIND = Kind("apiextensions.k8s.io", "CustomResourceDefinition")
_PREFIX = "x-kubernetes-"


class Node(msgspec.Struct, omit_defaults=True, rename="camel", frozen=True):
    """An OpenAPI schema, less its descriptions and CEL rules."""

    type: str = ""
    format: str = ""
    nullable: bool = False
    default: Any = None
    properties: dict[str, int] = {}
    additional_properties: int | None = None
    items: int | None = None
    required: list[str] = []
    enum: list[Any] = []
    pattern: str = ""
    # minimum, maxLength and the like, by their keyword.
    limits: dict[str, int | float | bool] = {}
    # anyOf, allOf, oneOf and not.
    branches: dict[str, list[int]] = {}
    int_or_string: bool = False
    preserve_unknown_fields: bool = False
    embedded_resource: bool = False
    list_type: str = ""
    list_map_keys: list[str] = []

    @property
    def children(self) -> list[int]:
        single = [index for index in (self.items, self.additional_properties) if index is not None]
        branches = [index for listed in self.branches.values() for index in listed]
        return [*self.properties.values(), *single, *branches]


LIMITS = frozenset(
    [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
    ]
)
BRANCHES = ("anyOf", "allOf", "oneOf", "not")
_AS_WRITTEN = ("type", "format", "nullable", "default", "required", "enum", "pattern")
_EXTENSIONS = {
    f"{_PREFIX}int-or-string": "intOrString",
    f"{_PREFIX}preserve-unknown-fields": "preserveUnknownFields",
    f"{_PREFIX}embedded-resource": "embeddedResource",
    f"{_PREFIX}list-map-keys": "listMapKeys",
}


class Version(msgspec.Struct, omit_defaults=True, rename="camel", frozen=True):
    root: int
    # With the status subresource, a write of the object ignores its status.
    has_status: bool = False


class Schema(msgspec.Struct, frozen=True, dict=True, eq=False):
    group: str
    kind: str
    # Only the versions that are served.
    versions: dict[str, Version]
    nodes: list[Node]

    def __post_init__(self) -> None:
        ends = [(node.children, index) for index, node in enumerate(self.nodes)]
        ends.append(([version.root for version in self.versions.values()], len(self.nodes)))
        if not all(0 <= child < end for children, end in ends for child in children):
            raise ValueError("a node names one that does not come before it")

    @cached_property
    def defaulting(self) -> set[int]:
        """The ids of the few nodes that have a property with a default."""
        nodes = self.nodes
        return {
            id(node)
            for node in nodes
            if any(nodes[index].default is not None for index in node.properties.values())
        }

    @property
    def of(self) -> Kind:
        return Kind(self.group, self.kind)


@dataclass(frozen=True)
class Definition:
    schema: Schema
    # Completes "the CRD ...", as in "of Flagger 1.44.0".
    origin: str
    # It is the CRD that the object will meet, and not only one of some release.
    certain: bool


def schema_of(crd: Json) -> Schema | None:
    """None for what the API server would not take as a CRD, such as a patch of one."""
    if kind_of(crd) != CRD_KIND or text(crd, "apiVersion") != f"{CRD_KIND.group}/v1":
        return None
    group, kind = text(crd, "spec", "group"), text(crd, "spec", "names", "kind")
    listed = mappings(crd, "spec", "versions")
    if not (group and kind and listed and all(map(_root, listed))):
        return None
    try:
        return compact(Kind(group, kind), [entry for entry in listed if entry.get("served")])
    except msgspec.DecodeError:
        return None


def compact(kind: Kind, served: list[Json]) -> Schema:
    table: dict[bytes, int] = {}
    versions = {
        text(entry, "name"): {
            "root": _add(_root(entry), table),
            "hasStatus": dig(entry, "subresources", "status") is not None,
        }
        for entry in served
    }
    fields = {"group": kind.group, "kind": kind.name, "versions": versions}
    return decode(orjson.dumps(fields | {"nodes": list(map(orjson.Fragment, table))}))


def encode(schema: Schema) -> bytes:
    return msgspec.json.encode(schema)


def decode(encoded: bytes | str) -> Schema:
    """Raises msgspec.DecodeError."""
    return msgspec.json.decode(encoded, type=Schema)


def _root(version: Json) -> Json:
    return mapping(version, "schema", "openAPIV3Schema")


def _add(written: Any, table: dict[bytes, int]) -> int:
    node: Json = {}
    for keyword, value in mapping(written).items():
        if value is None:
            continue
        if keyword in _AS_WRITTEN or keyword in _EXTENSIONS:
            node[_EXTENSIONS.get(keyword, keyword)] = value
        elif keyword == "properties":
            node[keyword] = {key: _add(child, table) for key, child in mapping(value).items()}
        elif keyword in ("items", "additionalProperties"):
            node[keyword] = _add(value, table)
        elif keyword in LIMITS:
            node.setdefault("limits", {})[keyword] = value
        elif keyword in BRANCHES:
            branches = value if isinstance(value, list) else [value]
            node.setdefault("branches", {})[keyword] = [_add(branch, table) for branch in branches]
        elif keyword == f"{_PREFIX}list-type" and value != "atomic":
            node["listType"] = value
    return table.setdefault(orjson.dumps(node, option=orjson.OPT_SORT_KEYS), len(table))
