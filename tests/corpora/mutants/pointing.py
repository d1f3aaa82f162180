"""Whether a finding points at what a mutant changed. One that does not is no catch."""

import re

from lab.mutants.mutations import applications


def points_at(finding, mutant, system):
    healthy = applications(system)[mutant.app][mutant.path[0]]
    paths = [mutant.path[1:]]
    if mutant.change == "swap":
        paths.append((*mutant.path[1:-1], mutant.value))
    if _is_on(finding, healthy):
        if any(_is_near(finding.path, path) or _cites(finding, path) for path in paths):
            return True
    elif _names_object(finding, healthy):
        return True
    reported = next(obj for obj in mutant.objects(system) if _is_on(finding, obj))
    names = {name for path in paths for name in _names_in(_at(healthy, path), path)}
    written = _at(reported, finding.path)
    return isinstance(written, str) and written in names


def _is_on(finding, obj):
    return (finding.kind, finding.name) == (obj["kind"], obj["metadata"]["name"])


def _is_near(found, changed):
    """It is the field or within it, its parent or grandparent, or a sibling or a sibling's child.

    An index is no step, and a section as wide as `spec` is no parent.
    """
    alike = [one == other for one, other in zip(found, changed, strict=False)]
    shared = [*alike, False].index(False)
    if shared == len(changed):
        return True
    up, down = (sum(isinstance(key, str) for key in path[shared:]) for path in (changed, found))
    return shared > 1 and (up <= 2 if down == 0 else up <= 1 and down <= 2)


def _cites(finding, changed):
    """The message has a path, such as `spec.selector`, that is near the changed field."""
    cited = re.findall(r"`(spec\.[\w.]+)`", finding.message)
    return any(_is_near(path.split("."), changed) for path in cited)


def _names_object(finding, obj):
    """As in "Service 'a' and 'b'" and "ConfigMap kserve/config"."""
    kind, name = obj["kind"], re.escape(obj["metadata"]["name"])
    return re.search(rf"\b{kind} (('[^']+'(, | and ))*'{name}'|[\w-]+/{name}\b)", finding.message)


def _names_in(value, path):
    """The names that other fields can refer to, such as those of volumes and model formats."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _names_in(value[key], (*path, key))
    elif path[-1] == "name" and path[0] != "metadata":
        yield value


def _at(value, path):
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
