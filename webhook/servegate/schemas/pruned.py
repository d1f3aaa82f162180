"""Fields that an author applied, and the API server dropped without a word."""

from typing import Any

import orjson

from servegate.objects.raw import LAST_APPLIED, Json, annotations_of, kind_of, text
from servegate.schemas.definition import Definition
from servegate.schemas.faults import Fault, Sort
from servegate.schemas.validation import faults_of


def vanished(stored: Json) -> Json | None:
    """What was last applied, if the stored object lacks some of it. Only then is a CRD needed."""
    try:
        applied = orjson.loads(text(annotations_of(stored), LAST_APPLIED))
    except orjson.JSONDecodeError:
        return None
    # Controllers copy annotations to what they make, so it may be another object's.
    if kind_of(applied) != kind_of(stored) or not _lacks(stored, applied):
        return None
    return dict(applied)


def _lacks(stored: Any, applied: Any) -> bool:
    if type(stored) is list and type(applied) is list:
        return any(map(_lacks, stored, applied))
    if type(stored) is not dict or type(applied) is not dict:
        return False
    # Go drops empty values whenever a controller writes the object back.
    return any(_lacks(stored[k], value) if k in stored else value for k, value in applied.items())


def pruned_from(applied: Json, definition: Definition) -> list[Fault]:
    return [
        Fault(Sort.PRUNED, fault.field, f"applied, but not stored: {fault.message}", fault.fix)
        for fault in faults_of(applied, definition)
        if fault.sort is Sort.UNKNOWN_FIELD
    ]
