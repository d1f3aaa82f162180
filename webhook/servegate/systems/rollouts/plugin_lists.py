"""The lists of plugins in the controller's ConfigMap (`utils/config/config.go`)."""

import orjson
import yaml

from servegate.engine.cutting import MASK, keeping
from servegate.engine.objects import Json, mapping, text

ROUTER_PLUGINS, STEP_PLUGINS = "trafficRouterPlugins", "stepPlugins"
LISTS = (ROUTER_PLUGINS, "metricProviderPlugins", STEP_PLUGINS)


def entries_in(written: str) -> list[Json] | None:
    """None for what the controller cannot read."""
    try:
        found = yaml.safe_load(written) or []
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        return None
    # Go matches keys in any case.
    return [{str(key).lower(): value for key, value in each.items()} for each in found]


def names_only(config_map: Json) -> Json:
    """A plugin's location, arguments and headers can hold credentials."""
    data = {}
    for key in mapping(config_map, "data").keys() & LISTS:
        entries = entries_in(text(config_map, "data", key))
        kept = [
            {"name": text(each, "name"), "disabled": each.get("disabled") is True}
            | ({"location": MASK} if each.get("location") else {})
            for each in entries or ()
        ]
        data[key] = MASK if entries is None else orjson.dumps(kept).decode()
    return keeping()(config_map) | {"data": dict(sorted(data.items()))}
