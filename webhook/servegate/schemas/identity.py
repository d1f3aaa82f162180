"""Faults of `apiVersion` and `kind`."""

from collections.abc import Mapping

from servegate.engine.cluster import Resource
from servegate.engine.fields import Field
from servegate.engine.fixes import Remedy, safe
from servegate.engine.objects import Json, Kind, kind_of, name_of, text
from servegate.engine.wording import quoted
from servegate.schemas.faults import Fault, Sort
from servegate.schemas.spelling import folded, slip_of


def version_of(obj: Json) -> str:
    return text(obj, "apiVersion").rpartition("/")[2]


def unserved(obj: Json, group: str, versions: list[str], who: str) -> Fault:
    """`who` is followed by the versions."""
    field = Field(obj)["apiVersion"]
    served = [f"{group}/{each}" for each in versions]
    message = f"there is no {obj['kind']} in {field.text}: {who} {quoted(served) or 'no version'}"
    if not served:
        return Fault(Sort.API_VERSION, field, message)
    same = f"{group}/{version_of(obj)}"
    best = same if same in served else min(served, key=lambda each: ("alpha" in each, len(each)))
    # Another version may give the same fields another meaning.
    remedy = Remedy((field.set(best),), safe=len(served) == 1 or best == same)
    return Fault(Sort.API_VERSION, field, message, f"Write {best}.", remedy)


def meant_kind(obj: Json, by_kind: Mapping[Kind, Resource]) -> Resource | None:
    """Of those, the one whose kind or group the object has mistyped."""
    group, name = kind_of(obj)
    if Kind(group, name) in by_kind or not (name_of(obj) and "spec" in obj):
        return None
    siblings = [each.name for each in by_kind if each.group == group]
    if meant := slip_of(name, siblings) or slip_of(name.removesuffix("s").lower(), siblings):
        return by_kind[Kind(group, meant)]
    for kind, resource in by_kind.items():
        # Kubernetes' own groups have no dot. They share names only with kinds that we just read,
        # such as Knative's Service.
        built_in = "." not in group and resource.admitted
        alike = folded(group.rpartition(".")[0]) == folded(kind.group.rpartition(".")[0])
        if kind.name == name and (built_in or alike or slip_of(group, [kind.group])):
            return resource
    return None


def mistyped(obj: Json, meant: Resource, versions: list[str], who: str) -> Fault:
    group, name = kind_of(obj)
    if name == meant.kind.name:
        return unserved(obj, meant.kind.group, versions, who)
    field, right = Field(obj)["kind"], meant.kind.name
    message = f"there is no kind {name!r} in {group}; did you mean {right!r}?"
    return Fault(Sort.KIND, field, message, f"Write {right}.", safe(field.set(right)))
