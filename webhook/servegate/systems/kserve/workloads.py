"""The Pod that KServe builds for a component, and where each part of it was written."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct

from servegate.engine.findings import Problem
from servegate.engine.rule import Review
from servegate.objects.edits import Operation
from servegate.objects.fields import Field
from servegate.objects.raw import Json, mapping, mappings, sequence
from servegate.platform.pods.templates import pod_problems
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import Install
from servegate.systems.kserve.injector.merge import MERGE_KEYS, merged
from servegate.systems.kserve.model import (
    MODEL_MESH,
    SERVERS,
    is_custom,
    mode,
    own_components,
    server_of,
)
from servegate.systems.kserve.placeholders import blanked
from servegate.systems.kserve.pods import install_of, named
from servegate.systems.kserve.runtimes import chosen_runtime, title_of

SERVER, TRANSFORMER, WORKER = "kserve-container", "transformer-container", "worker-container"
_FROM_RUNTIME = (
    "nodeSelector",
    "affinity",
    "tolerations",
    "volumes",
    "schedulerName",
    "imagePullSecrets",
)
_STOCK_SIZES = {"cpu": "1", "memory": "2Gi"}
_NOTHING = Field(None)


class Workload(Struct, frozen=True):
    component: Field
    # The Pod's spec. Its fields have no place in the InferenceService; `locate` finds that.
    pod: Field
    # For each container, what the InferenceService says of it.
    sources: tuple[Field, ...]
    # Where the rest comes from, for a message.
    origin: str = ""
    # The rest of the Pod is not known.
    partial: bool = False
    # The containers with their placeholders, where KServe fills those in.
    unfilled: tuple[Json, ...] = ()

    @property
    def role(self) -> str:
        return str(self.component.key)

    @property
    def containers(self) -> list[Field]:
        return self.pod["containers"].objects

    def locate(self, field: Field) -> tuple[Field, bool]:
        """The nearest field of the InferenceService, and whether it is that very one."""
        keys, ours, theirs = list(field.path), self.pod, self.component
        if keys[:1] == ["containers"] and len(keys) > 1 and isinstance(keys[1], int):
            ours, theirs, keys = ours["containers"][keys[1]], self.sources[keys[1]], keys[2:]
            if not theirs.given:
                return server_of(self.component), False
        for key in keys:
            following = _counterpart(ours[key], theirs) if type(key) is int else theirs[key]
            if not following.given:
                return theirs, False
            ours, theirs = ours[key], following
        return theirs, True

    def problem(self, found: Problem) -> Problem:
        """A problem of the Pod, as one of the InferenceService."""
        inner = found.field if isinstance(found.field, Field) else self.pod
        field, own = self.locate(inner)
        message, remedy = found.message, None
        if not own and inner.given and self.origin:
            message = f"{message} ({inner.path} comes from {self.origin})"
        elif (
            inner.key == "image"
            and self.origin
            and not (own or is_custom(server_of(self.component)))
        ):
            message = f"{message} (the container comes from {self.origin})"
        edits = found.remedy.edits if found.remedy else ()
        simple = all(edit.path == inner.path and edit.op is not Operation.MOVE for edit in edits)
        if own and found.remedy and simple:
            remedy = found.remedy._replace(
                edits=tuple(edit._replace(path=field.path) for edit in edits)
            )
        subject = f"{self.role} {found.subject or found.message}"
        return replace(found, field=field, message=message, subject=subject, remedy=remedy)


def _counterpart(item: Field, others: Field) -> Field:
    """The item of `others` that corresponds to this one, since merging renumbers a list."""
    if others[item.key].value == item.value:
        return others[item.key]
    key = MERGE_KEYS.get(str(others.key))
    alike = (
        other
        for other in others
        if (other[key].value == item[key].value if key else other.value == item.value)
    )
    return next(alike, _NOTHING)


def workloads(review: Review) -> list[Workload]:
    """ModelMesh gives a predictor no Pod of its own."""
    mesh = review.derive(mode).name == MODEL_MESH
    return [
        custom_workload(component, review.derive(install_of))
        if is_custom(server_of(component))
        else on_runtime(
            component, review.derive(chosen_runtime) if component.key == "predictor" else None
        )
        for component in review.derive(own_components)
        if server_of(component).given and not (mesh and component.key == "predictor")
    ]


def without_placeholders(value: Any) -> Any:
    if type(value) is dict:
        return {key: without_placeholders(child) for key, child in value.items()}
    if type(value) is list:
        return [without_placeholders(item) for item in value]
    return blanked(value) if type(value) is str and "{{" in value else value


def runtime_pod_problems(runtime: Json, then: str) -> Iterator[Problem]:
    spec = Field(without_placeholders(runtime))["spec"]
    for pod in (spec, spec["workerSpec"]):
        yield from pod_problems(pod, then=then, partial=True, volumes=None)


def on_runtime(component: Field, runtime: Json | None) -> Workload:
    """As `buildPodSpec`. Without a runtime, what the InferenceService says by itself."""
    spec, server = mapping(runtime, "spec"), server_of(component)
    if not named(spec, "containers", SERVER):
        spec = {}
    own = component["containers"].objects
    beside = next((field for field in own if field["name"].text == TRANSFORMER), _NOTHING)
    pairs = []
    for name, source in ((SERVER, server), (TRANSFORMER, beside)):
        base = named(spec, "containers", name) or {}
        if base or source.given:
            args = {"args": sequence(base, "args") + sequence(source.value, "args"), "name": name}
            pairs.append((merged(base, source.mapping) | args, source))
    rendered = len(pairs)
    sidecars = (
        container
        for container in mappings(spec, "containers")
        if container.get("name") not in (SERVER, TRANSFORMER)
    )
    pairs += [(sidecar, _NOTHING) for sidecar in sidecars]
    pairs += [(field.mapping, field) for field in own if field["name"].text != TRANSFORMER]
    pod = merged({key: spec[key] for key in _FROM_RUNTIME if key in spec}, _pod_fields(component))
    unfilled = tuple(container for container, _ in pairs)
    pod["containers"] = [*map(without_placeholders, unfilled[:rendered]), *unfilled[rendered:]]
    origin = title_of(runtime) if runtime and spec else ""
    sources = tuple(source for _, source in pairs)
    return Workload(component, Field(pod), sources, origin, not spec, unfilled)


def _pod_fields(component: Field) -> Json:
    return {k: v for k, v in component.mapping.items() if k not in (*SERVERS, "containers")}


def custom_workload(component: Field, install: Install) -> Workload:
    """The workload, with what KServe's defaulting webhook gives the first container."""
    sources = component["containers"].objects
    first, *others = (source.mapping for source in sources)
    first = first | {"resources": merged(default_resources(install), mapping(first, "resources"))}
    keeps_name = others and not install.release.lacks(features.NAMED_CUSTOM_SERVER)
    if component.key != "predictor" or not (keeps_name and first.get("name")):
        first["name"] = SERVER
    pod = _pod_fields(component) | {"containers": [first, *others]}
    return Workload(component, Field(pod), tuple(sources), "KServe's defaults")


def default_resources(install: Install) -> Json:
    if install.why_pinned or install.release.lacks(features.CONFIGURED_RESOURCES):
        return {"requests": _STOCK_SIZES, "limits": _STOCK_SIZES}
    return {
        side: {
            name: size
            for name in _STOCK_SIZES
            if (size := install.text("inferenceService", "resource", name + suffix))
        }
        for side, suffix in (("requests", "Request"), ("limits", "Limit"))
    }


def gpus_of(container: Field, side: str) -> int:
    amounts = (
        entry.value
        for entry in container["resources"][side].entries
        if str(entry.key).endswith(("/gpu", "/gaudi"))
    )
    written = str(next(amounts, 0))
    return int(written) if written.isdecimal() and len(written) < 10 else 0
