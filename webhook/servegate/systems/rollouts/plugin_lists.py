"""The lists of plugins in the controller's ConfigMap (`utils/config/config.go`)."""

import orjson

from servegate.documents.parse import Parsed, SyntaxProblem, parse
from servegate.objects.raw import Json, mapping, text
from servegate.objects.redaction import MASK, keeping

ROUTER_PLUGINS, STEP_PLUGINS = "trafficRouterPlugins", "stepPlugins"
LISTS = (ROUTER_PLUGINS, "metricProviderPlugins", STEP_PLUGINS)
# Any tenant can make a ConfigMap of this name, and it is parsed outside a review's budget.
_LONGEST_LIST = 64 * 1024


def entries_in(written: str) -> list[Json] | None:
    """The entries of a list, or None if the controller cannot read it."""
    if len(written) > _LONGEST_LIST:
        return None
    parts = list(parse(written, repeats=True))
    if any(isinstance(part, SyntaxProblem) for part in parts):
        return None
    found: object = next(
        (part.value for part in parts if isinstance(part, Parsed) and part.value), []
    )
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        return None
    # Go matches keys in any case.
    return [{str(key).lower(): value for key, value in entry.items()} for entry in found]


def names_only(config_map: Json) -> Json:
    """A plugin's location, arguments and headers can hold credentials."""
    data = {}
    for key in mapping(config_map, "data").keys() & LISTS:
        entries = entries_in(text(config_map, "data", key))
        kept = [
            {"name": text(entry, "name"), "disabled": entry.get("disabled") is True}
            | ({"location": MASK} if entry.get("location") else {})
            for entry in entries or ()
        ]
        data[key] = MASK if entries is None else orjson.dumps(kept).decode()
    return keeping()(config_map) | {"data": dict(sorted(data.items()))}
