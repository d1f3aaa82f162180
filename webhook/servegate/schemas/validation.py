"""An object against its CRD, as under `kubectl apply --validate=strict`."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from servegate.objects.edits import Operation, apply_edits, independent, safe, unsafe
from servegate.objects.fields import Field
from servegate.objects.paths import Path
from servegate.objects.raw import Json
from servegate.schemas.constraints import matches, violations
from servegate.schemas.decoding import Decoded
from servegate.schemas.definition import Definition, Schema
from servegate.schemas.faults import Fault, Sort, is_placeholder
from servegate.schemas.hints import hint_for, renamed, takes
from servegate.schemas.identity import unserved, version_of
from servegate.schemas.metadata import KEY, METADATA
from servegate.schemas.near_misses import near_misses
from servegate.schemas.spelling import slip_of
from servegate.schemas.violations import fault_of, name_of

# Looking for what was meant costs far more than finding the fault.
_MOST_HINTS = 50
# Of several faults of one value, the first of these says the most.
_PRECEDENCE = [Sort.TYPE, Sort.ENUM, Sort.REQUIRED, Sort.VALUE]


def faults_of(obj: Json, definition: Definition) -> list[Fault]:
    return with_valid_remedies(obj, _faults(obj, definition), definition)


def with_valid_remedies(obj: Json, faults: list[Fault], definition: Definition) -> list[Fault]:
    """The faults, less each remedy whose result the CRD refuses at the field that it writes.

    The remedies are tried together, so that many faults cost one more validation and not one each.
    """
    remedies = independent(fault.remedy for fault in faults if fault.remedy)
    if not remedies:
        return faults
    fixed = apply_edits(obj, [edit for remedy in remedies for edit in remedy.edits])
    left = [fault for fault in _faults(fixed, definition) if fault.sort is not Sort.NEAR_MISS]
    # A list is invalid if one of its items is.
    invalid = {_above_indexes(fault.field.path) for fault in left}
    invalid.update(fault.field.path for fault in left)
    tried = set(map(id, remedies))

    def holds(fault: Fault) -> bool:
        if not fault.remedy or id(fault.remedy) not in tried:
            return False
        # The version says how every other field is read.
        if fault.sort is Sort.API_VERSION:
            return not left
        edits = fault.remedy.edits
        return invalid.isdisjoint(
            edit.value if edit.op is Operation.MOVE else edit.path for edit in edits
        )

    return [fault if holds(fault) else fault._replace(remedy=None) for fault in faults]


def _above_indexes(path: Path) -> Path:
    return _above_indexes(path.parent) if path and isinstance(path[-1], int) else path


def _faults(obj: Json, definition: Definition) -> list[Fault]:
    schema, version, crd = definition.schema, version_of(obj), f"the CRD {definition.origin}"
    certain = definition.certain
    if version not in schema.versions:
        served = list(schema.versions)
        return [unserved(obj, schema.group, served, f"{crd} serves", certain=certain)]
    decoded = Decoded(obj, schema, version)
    of_values = sorted(_of_values(obj, decoded, definition), key=_rank)
    required = {fault.field.path for fault in of_values if fault.sort is Sort.REQUIRED}
    faults: list[Fault] = []
    meant: set[Path] = set()
    for count, (field, above) in enumerate(decoded.unknown):
        if not is_placeholder(field.key):
            message = f"{field.key!r} is no field here in {crd}"
            if count >= _MOST_HINTS:
                faults.append(Fault(Sort.UNKNOWN_FIELD, field, message))
                continue
            hint = hint_for(field, above)
            remedy = hint.remedy
            # An object without a required field is never stored, so the remedy changes nothing that
            # runs.
            if remedy and certain and hint.evident and hint.meant in required:
                remedy = safe(*remedy.edits)
            faults.append(Fault(Sort.UNKNOWN_FIELD, field, message + hint.remark, hint.fix, remedy))
            meant.update([hint.meant, hint.meant.parent] if hint.meant else ())
    faults += _of_undeclared(obj, decoded, schema, crd)
    ignores_status = schema.versions[version].has_status
    by_place: dict[Path, Fault] = {}
    for fault in of_values:
        path = fault.field.path
        # A field that is only misspelt or misplaced is not missing as well.
        explained = path in meant and fault.sort is not Sort.TYPE
        # The values in `status` are ignored, but the keys inside one of the wrong type are unknown
        # fields.
        keyed = fault.sort is Sort.TYPE and any(
            field.mapping for field in (fault.field, *fault.field)
        )
        ignored = ignores_status and path[:1] == ("status",) and not keyed
        if not (explained or ignored or is_placeholder(fault.field.value)):
            by_place.setdefault(path, fault)
    return faults + list(by_place.values())


def _of_undeclared(obj: Json, decoded: Decoded, schema: Schema, crd: str) -> Iterator[Fault]:
    """Near misses where the CRD takes any field, checked as if there were no CRD."""
    unchecked = set()
    for field, node in decoded.undeclared:
        if name := slip_of(str(field.key), node.properties):
            fits = takes(schema.nodes[node.properties[name]], field.value)
            hint = renamed(field, name, fits=fits)
            message = f"{field.key!r} is stored, but is no field here in {crd}{hint.remark}"
            yield Fault(Sort.NEAR_MISS, field, message, hint.fix, hint.remedy)
        else:
            unchecked.add(field.path)
    for fault in near_misses(obj) if unchecked else ():
        path = fault.field.path
        if any(path[:end] in unchecked for end in range(len(path) + 1)):
            yield fault


def _rank(fault: Fault) -> int:
    return _PRECEDENCE.index(fault.sort)


def _of_values(obj: Json, decoded: Decoded, definition: Definition) -> Iterator[Fault]:
    schema, crd = definition.schema, f"the CRD {definition.origin}"
    root = schema.versions[version_of(obj)].root
    for fault in _violated(Field(obj), decoded.object, schema, root, crd):
        # The release that the object meets may take the value as it is written.
        doubtful = fault.remedy if not definition.certain else None
        yield fault._replace(remedy=unsafe(*doubtful.edits)) if doubtful else fault
    for field, value in decoded.metadata:
        if field.given:
            yield from _violated(field, value, METADATA, len(METADATA.nodes) - 1, "Kubernetes")
        for entry in (*field["labels"].entries, *field["annotations"].entries):
            key = str(entry.key)
            # The prefix of an annotation may have capitals.
            checked = key.lower() if entry.beside("").key == "annotations" else key
            if not (is_placeholder(key) or matches(KEY, checked)):
                message = f"{key!r} is not a name that Kubernetes allows"
                fix = "Use [prefix/]name, the name being up to 63 letters, digits, '-', '_' or '.'."
                yield Fault(Sort.VALUE, entry, message, fix)
    for item, keys in decoded.repeated:
        same = f"the same {' and '.join(keys)} as" if keys else "the value of"
        message = f"{name_of(item)} has {same} an earlier one, which {crd} forbids"
        yield Fault(Sort.VALUE, item, message, "Remove one of the two, or tell them apart.")


def _violated(top: Field, value: Any, schema: Schema, root: int, authority: str) -> Iterator[Fault]:
    for error in violations(schema, root, value):
        path = error.instance_path
        choices = _choices(schema, root, path) if error.kind.name == "oneOf" else []
        yield fault_of(error, reduce(_child, path, top), authority, choices)


def _choices(schema: Schema, root: int, path: list[str | int]) -> list[str]:
    """The field that each branch of a `oneOf` alone requires, if they differ in just that."""
    node = schema.nodes[root]
    for key in path:
        inner = node.additional_properties if node.items is None else node.items
        if (index := node.properties.get(str(key), inner)) is None:
            return []
        node = schema.nodes[index]
    branches = [schema.nodes[branch].required for branch in node.branches.get("oneOf", ())]
    own = [
        [key for key in branch if not all(key in other for other in branches)]
        for branch in branches
    ]
    return [keys[0] for keys in own] if all(len(keys) == 1 for keys in own) else []


def _child(field: Field, key: str | int) -> Field:
    """The library takes a key of digits for an index."""
    return field[str(key) if type(field.value) is dict else key]
