"""Kubernetes' strategic merge, as far as a ClusterStorageContainer needs it."""

from servegate.engine.objects import Json, clone, mapping, mappings, text

# The lists of a container that merge by a key. KServe's initializer has none of the others.
_MERGE_KEYS = {"env": "name", "volumeMounts": "mountPath"}


def merged(base: Json, overlay: Json) -> Json:
    """`base` with `overlay` on top. To Go an empty value is an absent one."""
    result = dict(base)
    for key, value in overlay.items():
        if value in (None, "", []):
            continue
        if key in _MERGE_KEYS:
            result[key] = _merged_list(
                mappings(base, key), mappings(overlay, key), _MERGE_KEYS[key]
            )
        elif type(value) is dict and key in base:
            result[key] = merged(mapping(base, key), value)
        else:
            result[key] = clone(value)
    return result


def _merged_list(base: list[Json], overlay: list[Json], key: str) -> list[Json]:
    """The overlay's order leads; a base item keeps its place before those that it preceded."""
    position = {text(item, key): i for i, item in enumerate(base)}
    overlaid = {text(item, key) for item in overlay}
    waiting = [item for item in base if text(item, key) not in overlaid]
    result = []
    for item in overlay:
        place = position.get(text(item, key), -1)
        while waiting and position[text(waiting[0], key)] < place:
            result.append(waiting.pop(0))
        entry = merged(base[place] if place >= 0 else {}, item)
        if "value" in entry and "valueFrom" in entry:
            del entry["value" if item.get("valueFrom") else "valueFrom"]
        result.append(entry)
    return result + waiting
