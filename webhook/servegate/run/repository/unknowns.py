"""`${VAR}` and `$(VAR)` are values not yet known.

No rule knows of them. A unit is judged again with trial values in their place, and a finding
stands only if it is the same whatever they are.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from servegate.engine.objects import Json, mapping, name_of, namespace_of

# Also OpenShift's `${{VAR}}`, Flux's `${VAR:=default}` and envsubst's `$VAR`.
PLACEHOLDER = re.compile(
    r"\$\{\{[^{}\n]+\}\}|\$\{[^{}\n]+\}|\$\([A-Za-z_][\w.-]*\)|\$[A-Z][A-Z0-9_]+\b"
)
# One of each type that a field may want. None stands for a name.
_TRIAL_VALUES = (None, 7, "7m", True)


def trials(objects: Sequence[Json]) -> Iterator[list[Json]]:
    """The objects with other values for their placeholders; nothing if they have none."""
    unknown = [bool(PLACEHOLDER.search(orjson.dumps(obj).decode())) for obj in objects]
    if not any(unknown):
        return
    # These tie objects to each other, so they stay names.
    names = {found for obj in objects for found in PLACEHOLDER.findall(name_of(obj))}
    for value in _TRIAL_VALUES:
        yield [
            _tried(obj, value, names) if has_any else obj
            for obj, has_any in zip(objects, unknown, strict=True)
        ]


def _tried(obj: Json, trial: object, names: set[str]) -> Json:
    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {_as_name(key): filled(child) for key, child in value.items()}
        if isinstance(value, list):
            return [filled(each) for each in value]
        if isinstance(value, str) and (found := PLACEHOLDER.findall(value)):
            return _as_name(value) if trial is None or names.issuperset(found) else trial
        return value

    tried: Json = filled(obj)
    # It may well be the namespace of the objects that name none.
    if PLACEHOLDER.search(namespace_of(obj)):
        del mapping(tried, "metadata")["namespace"]
    return tried


def _as_name(written: str) -> str:
    return PLACEHOLDER.sub(lambda found: f"v{zlib.crc32(found[0].encode()) % 4096:x}", written)
