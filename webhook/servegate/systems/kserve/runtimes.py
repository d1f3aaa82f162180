"""Choosing a predictor's runtime, as KServe's `predictor_model.go` does."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.cluster import Index, Unreadable
from servegate.engine.rule import Review
from servegate.objects.edits import Edit
from servegate.objects.fields import Field
from servegate.objects.raw import Json, mappings, name_of, namespace_of, sequence, text
from servegate.objects.wording import quoted
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import CLUSTER_RUNTIME, SERVING_RUNTIME
from servegate.systems.kserve.model import (
    MODE_ANNOTATION,
    MODEL_MESH,
    is_custom,
    known_mode,
    server_of,
)
from servegate.systems.kserve.pods import install_of

# In the order in which KServe prefers runtimes.
PROTOCOLS = ("v1", "v2", "grpc-v1", "grpc-v2")
_IMPLY_V2 = {"triton": features.TRITON_IMPLIES_V2, "vLLM": features.VLLM_IMPLIES_V2}


def formats_of(runtime: Json) -> list[Json]:
    return mappings(runtime, "spec", "supportedModelFormats")


def _format_keys(runtime: Json) -> set[str]:
    return {text(entry, "name").lower() for entry in formats_of(runtime)}


_LOCAL = Index(
    SERVING_RUNTIME,
    lambda runtime: [f"{namespace_of(runtime)}/{key}" for key in _format_keys(runtime)],
)
_SHARED = Index(CLUSTER_RUNTIME, _format_keys)
RUNTIME_NEEDS = (INSTALL, _LOCAL, _SHARED)


class Wanted(NamedTuple):
    """What a predictor asks of a runtime."""

    server: Field
    format: str
    version: str
    # Empty if any will do.
    protocol: str
    runtime: str
    multi_node: bool
    # Empty if it is not known.
    mode: str


class Misfit(NamedTuple):
    field: Field
    # Completes "the runtime ...".
    why: str
    fix: str
    edit: Edit | None = None


def wanted_by(review: Review) -> Wanted | None:
    """What the predictor asks of a runtime. None if it brings its own container."""
    predictor = review.spec["predictor"]
    server = server_of(predictor)
    name = server["modelFormat"]["name"].text if server.key == "model" else str(server.key)
    if is_custom(server) or not name:
        return None
    runtime, mode = server["runtime"].text, known_mode(review)
    protocol = server["protocolVersion"].text
    if not protocol and mode != MODEL_MESH:
        implied = name in _IMPLY_V2 and not install_of(review).release.lacks(_IMPLY_V2[name])
        if implied or server.key in ("triton", "onnx", "huggingface"):
            protocol = "" if runtime else "v2"
        elif not runtime:
            protocol = "v1"
    version = server["modelFormat"]["version"].text
    return Wanted(server, name, version, protocol, runtime, predictor["workerSpec"].given, mode)


def title_of(runtime: Json) -> str:
    return f"{text(runtime, 'kind')} {name_of(runtime)!r}"


def misfits(runtime: Json, wanted: Wanted) -> Iterator[Misfit]:
    """Why KServe would not use the runtime."""
    spec, server = Field(runtime)["spec"], wanted.server
    if spec["disabled"].is_true:
        yield Misfit(server["runtime"], "is disabled", "Enable it, or use another.")
    yield from _format_misfits(runtime, wanted)
    spoken = [version.text for version in spec["protocolVersions"] if version.text]
    if wanted.protocol and spoken and wanted.protocol not in spoken:
        field = server["protocolVersion"]
        why = f"speaks {quoted(spoken)}, not {wanted.protocol!r}{'' if field else ', the default'}"
        yield Misfit(field, why, f"Set protocolVersion: {spoken[0]}.", field.set(spoken[0]))
    if wanted.mode == MODEL_MESH and not spec["multiModel"].is_true:
        fix = "Use one of ModelMesh's runtimes, or another mode."
        yield Misfit(server["runtime"], "lacks `multiModel`, which ModelMesh mode needs", fix)
    if wanted.runtime:
        return
    if wanted.mode not in ("", MODEL_MESH) and spec["multiModel"].is_true:
        fix = f"Set the annotation {MODE_ANNOTATION}: ModelMesh, or use another runtime."
        yield Misfit(server, "is for ModelMesh (`multiModel`)", fix)
    if spec["workerSpec"].given != wanted.multi_node:
        why = "has no `workerSpec`" if wanted.multi_node else "is for several nodes"
        yield Misfit(server, why, "Set `workerSpec` on both, or on neither.")


def _format_misfits(runtime: Json, wanted: Wanted) -> Iterator[Misfit]:
    field = wanted.server["modelFormat"]
    names = list(dict.fromkeys(text(entry, "name") for entry in formats_of(runtime)))
    entries = [entry for entry in formats_of(runtime) if text(entry, "name") == wanted.format]
    if not entries:
        meant = next((name for name in names if name.lower() == wanted.format.lower()), "")
        yield Misfit(
            field["name"],
            f"serves {quoted(names) or 'no format'}, not {wanted.format!r}",
            f"Write {meant!r}." if meant else "Use one of its formats, or another runtime.",
            field["name"].set(meant) if meant and field else None,
        )
        return
    versions = [text(entry, "version") for entry in entries]
    if wanted.version and wanted.version not in versions:
        listed = quoted(filter(None, versions)) or "no version"
        why = f"lists {listed} of {wanted.format!r}, not version {wanted.version!r}"
        yield Misfit(field["version"], why, "Remove modelFormat.version, or use a listed one.")
    elif not wanted.runtime and not any(
        entry.get("autoSelect") is True and wanted.version in ("", text(entry, "version"))
        for entry in entries
    ):
        name, choice = name_of(runtime), wanted.server["runtime"]
        fix = f"Set `autoSelect: true` there, or name it with `model.runtime: {name}`."
        edit = choice.set(name) if wanted.server.key == "model" else None
        yield Misfit(field, "lists the format without `autoSelect`", fix, edit)


def candidates(review: Review) -> list[Json]:
    """The named runtime, or those that list the format in any case, the preferred first."""
    wanted, cluster = review.derive(wanted_by), review.cluster
    if wanted is None:
        return []
    if wanted.runtime:
        found = cluster.get(SERVING_RUNTIME, review.namespace, wanted.runtime)
        found = found or cluster.get(CLUSTER_RUNTIME, "", wanted.runtime)
        return [found] if found else []
    key = wanted.format.lower()
    local, shared = (
        cluster.lookup(_LOCAL, f"{review.namespace}/{key}"),
        cluster.lookup(_SHARED, key),
    )
    return [*_preferred(local, wanted), *_preferred(shared, wanted)]


def _preferred(runtimes: list[Json], wanted: Wanted) -> list[Json]:
    def rank(runtime: Json) -> tuple[int, int]:
        entries = (
            Field(entry) for entry in formats_of(runtime) if entry.get("name") == wanted.format
        )
        priority = next((entry["priority"].integer or 0 for entry in entries), 0)
        spoken = sequence(runtime, "spec", "protocolVersions")
        return -priority, next(
            (i for i, protocol in enumerate(PROTOCOLS) if protocol in spoken), len(PROTOCOLS)
        )

    if len(runtimes) < 2:
        return runtimes
    newest = sorted(
        runtimes, key=lambda runtime: text(runtime, "metadata", "creationTimestamp"), reverse=True
    )
    return sorted(newest, key=rank)


def chosen_runtime(review: Review) -> Json | None:
    """The runtime that KServe chooses.

    None also where runtimes cannot be read, which the rule on the choice reports.
    """
    wanted = review.derive(wanted_by)
    try:
        found = review.derive(candidates)
    except Unreadable:
        return None
    return next((entry for entry in found if wanted and not any(misfits(entry, wanted))), None)
