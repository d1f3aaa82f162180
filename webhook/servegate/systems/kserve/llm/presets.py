"""The spec that KServe acts on: built-in presets, then `baseRefs`, then the service's own.

From `llmisvc/config_merge.go`. v1alpha1 has a subset of v1alpha2's fields, at the same paths.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from servegate.engine.cluster import Index
from servegate.engine.findings import Problem
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, mapping, mappings, name_of, namespace_of, text
from servegate.systems.kserve.kinds import LLM_CONFIG
from servegate.systems.kserve.llm.controller import CONTROLLER_NEEDS, manager
from servegate.systems.kserve.pods import PUBLIC, install_of

BUILT_IN = "config-llm-"
MAIN, INITIALIZER = "main", "storage-initializer"
_OTHER_HOMES = ("kubeflow", "opendatahub", "redhat-ods-applications")
# The lists that merge by a key. Any other is replaced.
MERGE_KEYS = {
    **dict.fromkeys(["containers", "initContainers", "volumes", "env"], "name"),
    **dict.fromkeys(["imagePullSecrets", "resourceClaims"], "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
_DEEPEST = 16


def _built_in_keys(preset: Json) -> list[str]:
    """An install can give its presets any prefix, and OpenShift AI puts its version there."""
    _, mark, role = name_of(preset).rpartition(BUILT_IN)
    return [namespace_of(preset), f"{namespace_of(preset)}/{role}"] if mark else []


_BUILT_IN = Index(LLM_CONFIG, _built_in_keys)
PRESET_NEEDS = (*CONTROLLER_NEEDS, _BUILT_IN)


class Preset(NamedTuple):
    # The field that asks for the preset.
    field: Field
    name: str
    object: Json | None


class Combined(NamedTuple):
    # The service's own list items keep their indexes, so a path here is also one in the service.
    spec: Field
    built_in: list[Preset]
    named: list[Preset]

    @property
    def has_named(self) -> bool:
        """Whether all of `baseRefs` were found.

        If not, a missing preset may set what seems unset.
        """
        return all(preset.object for preset in self.named)

    @property
    def is_whole(self) -> bool:
        return self.has_named and all(preset.object for preset in self.built_in)

    @property
    def downloads(self) -> bool:
        return self.spec["storageInitializer"]["enabled"].value is not False


def overlaid(base: Json, overlay: Json, depth: int = 0) -> Json:
    """A strategic merge, in the overlay's order. To Go an empty string or list is an absent one."""
    result = dict(base)
    for key, value in overlay.items():
        if value in (None, "", []):
            continue
        if depth > _DEEPEST or key not in base:
            result[key] = value
        elif type(value) is dict:
            result[key] = overlaid(mapping(base, key), value, depth + 1)
        elif type(value) is list and (by := MERGE_KEYS.get(key)):
            under = {str(entry.get(by)): entry for entry in mappings(base, key)}
            result[key] = [
                overlaid(under.pop(str(item.get(by)), {}), item, depth + 1)
                if type(item) is dict
                else item
                for item in value
            ] + list(under.values())
        else:
            result[key] = value
    return result


def homes(review: Review) -> tuple[str, ...]:
    """KServe's namespace, or those that it may be."""
    install = install_of(review)
    return (install.namespace, *(_OTHER_HOMES if install.why_pinned else ()))


def _find(review: Review, name: str) -> Json | None:
    places = (review.namespace, *review.derive(homes))
    return next(
        filter(None, (review.cluster.get(LLM_CONFIG, namespace, name) for namespace in places)),
        None,
    )


def _built_in(review: Review, field: Field, role: str) -> Preset:
    # A service keeps the presets of the release that first reconciled it.
    pinned = text(review.old or review.object, "status", "annotations", PUBLIC + BUILT_IN + role)
    name = pinned or f"kserve-{BUILT_IN}{role}"
    found = _find(review, name)
    for home in () if pinned else review.derive(homes):
        found = found or next(iter(review.cluster.lookup(_BUILT_IN, f"{home}/{role}")), None)
    return Preset(field, name, found)


def sees_built_in(review: Review) -> bool:
    """Whether a built-in preset that we lack is absent. Users' own presets do not show that."""
    cluster = review.cluster
    if cluster.has_seen_all(LLM_CONFIG):
        return True
    shipped = any(cluster.names(_BUILT_IN, home) for home in review.derive(homes))
    return shipped or (cluster.supplies(LLM_CONFIG) and review.derive(manager) is not None)


def workloads(spec: Field) -> list[Field]:
    """The workloads of a spec. Each has `template`, `worker`, `parallelism` and `scaling`."""
    return [spec, spec["prefill"]] if spec["prefill"].given else [spec]


def model_pods(spec: Field) -> list[Field]:
    return [
        workload[key]
        for workload in workloads(spec)
        for key in ("template", "worker")
        if workload[key]
    ]


def pods_of(spec: Field) -> list[Field]:
    return model_pods(spec) + spec.select("router.scheduler.template")


def size(workload: Field, key: str) -> int:
    return max(workload["parallelism"][key].integer or 0, 0)


def _roles(spec: Field) -> Iterator[tuple[Field, str]]:
    router = spec["router"]
    if router["scheduler"].given and not router.at("scheduler.pool.ref.name"):
        yield router["scheduler"], "scheduler"
    if router["route"].given and not router.at("route.http.refs"):
        yield router["route"], "router-route"
    if spec["tracing"].given:
        yield spec["tracing"], "tracing"
    for workload in workloads(spec):
        phase = "prefill-" if workload is not spec else "decode-" if spec["prefill"].given else ""
        if not workload["worker"].given:
            yield workload, f"{phase}template"
        elif size(workload, "data") or size(workload, "dataLocal"):
            yield workload["worker"], f"{phase}worker-data-parallel"
        elif size(workload, "pipeline"):
            yield workload["parallelism"]["pipeline"], f"{phase}worker-pipeline-parallel"


def _spec_of(specs: Iterable[Json]) -> Field:
    spec: Json = {}
    for entry in specs:
        spec = overlaid(spec, entry)
    return Field({"spec": spec})["spec"]


def combined(review: Review) -> Combined:
    own = review.spec.mapping
    names = [field for field in review.spec.select("baseRefs[].name") if field.text]
    named = [Preset(name, name.text, _find(review, name.text)) for name in names]
    given = [mapping(preset.object, "spec") for preset in named]
    # For the choice of built-in presets alone, `baseRefs` win over the service.
    built_in = [_built_in(review, *role) for role in _roles(_spec_of([own, *given]))]
    shipped = [mapping(preset.object, "spec") for preset in built_in]
    return Combined(_spec_of([*shipped, *given, own]), built_in, named)


def located(review: Review, problems: Iterable[Problem]) -> Iterator[Problem]:
    """Problems of the combined spec, placed in the service.

    One that a preset brings in is reported at the service's nearest field. It rests on another
    object, and so only warns.
    """
    for problem in problems:
        field = problem.field
        if not isinstance(field, Field):
            continue
        own = nearest = review.root
        for key in field.path:
            own = own[key]
            nearest = own if own.given else nearest
        in_their_list = any(type(key) is int for key in field.path[len(nearest.path) :])
        if own.value == field.value and not in_their_list:
            yield problem
        elif own.given:
            yield replace(problem, remedy=None)
        else:
            message = f"with its presets, {field.path}: {problem.message}"
            yield replace(problem, field=nearest, message=message, remedy=None, uncertain=True)


def container(pod: Field, name: str = MAIN, key: str = "containers") -> Field:
    """The container of that name. The field is not `given` if the Pod has none."""
    return next(
        (item for item in pod[key].objects if item["name"].text == name), Field(None, pod, key)
    )


def servers(spec: Field) -> list[tuple[Field, Field]]:
    """Each container that runs the model, after its workload."""
    return [
        (workload, container(workload[key]))
        for workload in workloads(spec)
        for key in ("template", "worker")
        if key == "template" or workload[key].given
    ]


def is_templated(field: Field) -> bool:
    return "{{" in field.text
