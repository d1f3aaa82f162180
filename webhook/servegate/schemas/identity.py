"""Faults of `apiVersion` and `kind`."""

from collections.abc import Mapping

from servegate.engine.cluster import Resource
from servegate.objects.edits import safe, unsafe
from servegate.objects.fields import Field
from servegate.objects.raw import Json, Kind, kind_of, name_of, text
from servegate.objects.wording import quoted
from servegate.schemas.faults import Fault, Sort
from servegate.schemas.spelling import folded, slip_of
from servegate.schemas.structure import members_at, root_of


def version_of(obj: Json) -> str:
    return text(obj, "apiVersion").rpartition("/")[2]


def is_built_in(group: str) -> bool:
    """Kubernetes' own groups have no dot, and no CRD can join them."""
    return "." not in group


def unserved(obj: Json, group: str, versions: list[str], who: str, *, certain: bool) -> Fault:
    """`who` is followed by the versions. `certain` says that the cluster serves just those."""
    field, written = Field(obj)["apiVersion"], kind_of(obj).group
    served = [f"{group}/{version}" for version in versions]
    message = f"there is no {obj['kind']} in {field.text}: {who} {quoted(served) or 'no version'}"
    if not served:
        return Fault(Sort.API_VERSION, field, message)
    same = f"{group}/{version_of(obj)}"
    best = same if same in served else min(served, key=lambda name: ("alpha" in name, len(name)))
    refused = is_built_in(written) or (certain and written == group)
    # Another version may give the same fields another meaning.
    if refused and (len(served) == 1 or best == same):
        return Fault(Sort.API_VERSION, field, message, f"Write {best}.", safe(field.set(best)))
    if refused or certain:
        return Fault(Sort.API_VERSION, field, message, f"Write {best}.", unsafe(field.set(best)))
    # The cluster may serve what is written, and refuse what we know of.
    return Fault(Sort.API_VERSION, field, message, f"Write {best}, if your cluster serves that.")


def meant_kind(obj: Json, by_kind: Mapping[Kind, Resource]) -> Resource | None:
    """The resource in `by_kind` whose kind or group the object has mistyped."""
    group, name = kind_of(obj)
    if Kind(group, name) in by_kind or not (name_of(obj) and "spec" in obj):
        return None
    siblings = [sibling.name for sibling in by_kind if sibling.group == group]
    if meant := slip_of(name, siblings) or slip_of(name.removesuffix("s").lower(), siblings):
        return by_kind[Kind(group, meant)]
    # Kubernetes' projects keep their experimental APIs there, under the names of the stable ones.
    if group.endswith(".x-k8s.io"):
        return None
    same_name = [resource for kind, resource in by_kind.items() if kind.name == name]
    if is_built_in(group):
        # Those groups share names only with kinds that we just read, such as Knative's Service.
        admitted = [found for found in same_name if found.admitted and not found.common_name]
        if len(admitted) > 1:
            admitted = [resource for resource in admitted if _has_fields_of(obj, resource.kind)]
        return admitted[0] if len(admitted) == 1 else None
    for resource in same_name:
        ours = resource.kind.group
        alike = folded(group.rpartition(".")[0]) == folded(ours.rpartition(".")[0])
        if alike or slip_of(group, [ours]):
            return resource
    return None


def _has_fields_of(obj: Json, kind: Kind) -> bool:
    spec = members_at(root_of(kind))["spec"].inside
    return bool(spec and not members_at(spec).keys().isdisjoint(Field(obj)["spec"].mapping))


def mistyped(obj: Json, meant: Resource, versions: list[str], who: str, *, certain: bool) -> Fault:
    group, name = kind_of(obj)
    if name == meant.kind.name:
        return unserved(obj, meant.kind.group, versions, who, certain=certain)
    field, right = Field(obj)["kind"], meant.kind.name
    message = f"there is no kind {name!r} in {group}; did you mean {right!r}?"
    # We know all the kinds only of the projects whose objects we admit.
    evident = meant.admitted or folded(name) == folded(right)
    remedy = safe(field.set(right)) if evident else unsafe(field.set(right))
    return Fault(Sort.KIND, field, message, f"Write {right}.", remedy)
