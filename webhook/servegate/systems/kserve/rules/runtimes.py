"""Runtimes: whether a predictor gets one, and whether one can serve at all."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    Action,
    Category,
    Json,
    OneOf,
    Problem,
    Review,
    Unreadable,
    mapping,
    name_of,
    nearest,
    quoted,
    rule,
    suggestion,
    text,
    unsafe,
    violations,
)
from servegate.platform.pods.templates import metadata_problems
from servegate.platform.vllm.faults import flag_problems
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import CLUSTER_RUNTIME, INFERENCE_SERVICE, SERVING_RUNTIME
from servegate.systems.kserve.model import MODE_ANNOTATION, MODEL_MESH, mode, server_of
from servegate.systems.kserve.placeholders import container_faults
from servegate.systems.kserve.pods import install_of, named
from servegate.systems.kserve.runtimes import (
    PROTOCOLS,
    RUNTIME_NEEDS,
    Wanted,
    candidates,
    chosen_runtime,
    formats_of,
    misfits,
    title_of,
    wanted_by,
)
from servegate.systems.kserve.workloads import SERVER, TRANSFORMER, WORKER, runtime_pod_problems

_MOST_COMPARED = 100
_MOST_EXPLAINED = 3
_NO_POD = "no Pod is made"
_PLACEHOLDER_FIX = "Use a field such as {{.Name}}, or keep such text in a file that the Pod mounts."


@rule(
    "kserve-runtime-missing",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=RUNTIME_NEEDS,
    fix="Install a runtime for the format, or correct the name.",
)
def runtime_missing(review: Review) -> Iterator[Problem]:
    """The named runtime does not exist, none lists the model's format, or no format is given.

    KServe looks among the namespace's ServingRuntimes, then among the ClusterServingRuntimes, and
    makes no Pod until it finds one (`components/predictor.go`). The stock runtimes are installed
    apart from KServe. Files are checked if they hold a ClusterServingRuntime, or a ServingRuntime
    of nearly that name.
    """
    wanted, server = review.derive(wanted_by), server_of(review.spec["predictor"])
    if wanted is None and server.given and server.key == "model":
        message = f"the model names no format, so no runtime fits, even by name, and {_NO_POD}"
        yield Problem(server["modelFormat"]["name"], message, "Set `modelFormat.name`.")
    if wanted is None or review.derive(candidates):
        return
    cluster = review.cluster
    nearby = [
        found
        for resource, namespace in ((SERVING_RUNTIME, review.namespace), (CLUSTER_RUNTIME, ""))
        for name in cluster.some_names(resource, namespace, _MOST_COMPARED)
        if (found := cluster.get(resource, namespace, name))
    ]
    if wanted.runtime:
        field, meant = server["runtime"], nearest(wanted.runtime, map(name_of, nearby), 0.85)
        message = (
            f"there is no ServingRuntime {wanted.runtime!r} in namespace {review.namespace!r} and"
            " no ClusterServingRuntime of that name"
        )
        fitting = [name_of(entry) for entry in nearby if not any(misfits(entry, wanted))]
        meant = meant if meant in fitting else ""
        fix = f"Install it, or use {quoted(fitting)}." if fitting else "Install it."
    else:
        formats = sorted(
            {text(entry, "name") for runtime in nearby for entry in formats_of(runtime)}
        )
        field, meant = server["modelFormat"]["name"], nearest(wanted.format, formats, 0.85)
        message = f"no runtime serves the model format {wanted.format!r}"
        fix = f"Install one. Those that are there serve {quoted(formats)}." if formats else ""
    if meant or (cluster.supplies(CLUSTER_RUNTIME) and not _mesh_left_out(review, wanted, nearby)):
        yield Problem(
            field if field.given else server,
            f"{message}, so {_NO_POD}",
            suggestion(meant, fix),
            remedy=unsafe(field.set(meant)) if meant and field.given else None,
        )


@rule(
    "kserve-runtime-unfit",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=RUNTIME_NEEDS,
    fix="Ask for what a runtime offers, or change the runtime.",
)
def runtime_unfit(review: Review) -> Iterator[Problem]:
    """No runtime fits the predictor, although one is named or lists its format.

    A runtime must be enabled and list the format exactly, with the version and the protocol if
    those are given. One that is not named also needs `autoSelect`, must speak v1 unless another
    protocol is asked for, and must agree on `workerSpec` (`predictor_model.go`). The chosen one
    needs a container named `kserve-container`.
    """
    wanted = review.derive(wanted_by)
    if wanted is None:
        return
    if runtime := review.derive(chosen_runtime):
        yield from _without_server(review, runtime, wanted)
    elif found := _candidates(review):
        if not wanted.runtime and _mesh_left_out(review, wanted, found):
            return
        with_misfits = [(list(misfits(runtime, wanted)), runtime) for runtime in found]
        ranked = sorted(with_misfits, key=lambda pair: len(pair[0]))
        reasons = "; ".join(
            f"{title_of(runtime)} {' and '.join(misfit.why for misfit in faults)}"
            for faults, runtime in ranked[:_MOST_EXPLAINED]
        )
        faults = ranked[0][0]
        if not wanted.runtime:
            among = "" if review.cluster.supplies(CLUSTER_RUNTIME) else " among those given"
            reasons = f"no runtime{among} can be chosen for {wanted.format!r}: {reasons}"
        edits = [misfit.edit for misfit in faults if misfit.edit]
        yield Problem(
            faults[0].field if faults[0].field.given else wanted.server,
            reasons if not wanted.runtime else f"{reasons}, so {_NO_POD}",
            " ".join(misfit.fix for misfit in faults),
            remedy=unsafe(*edits) if len(edits) == len(faults) else None,
        )


def _mesh_left_out(review: Review, wanted: Wanted, runtimes: list[Json]) -> bool:
    """Whether the files lack ModelMesh's runtimes, which it installs by itself."""
    return (
        wanted.mode == MODEL_MESH
        and not review.cluster.has_seen_all(CLUSTER_RUNTIME)
        and not any(mapping(runtime, "spec").get("multiModel") is True for runtime in runtimes)
    )


def _candidates(review: Review) -> list[Json]:
    try:
        return review.derive(candidates)
    except Unreadable:
        # `kserve-runtime-missing` reports this case.
        return []


def _without_server(review: Review, runtime: Json, wanted: Wanted) -> Iterator[Problem]:
    spec = mapping(runtime, "spec")
    for_mesh = spec.get("multiModel") is True
    if review.derive(mode).name == MODEL_MESH or (for_mesh and not wanted.mode):
        return
    if _lacks_server(review, spec):
        yield Problem(
            wanted.server["runtime"] if wanted.runtime else wanted.server,
            f"{title_of(runtime)} has no container named {SERVER!r}, so {_NO_POD}",
            f"It is for ModelMesh: set the annotation {MODE_ANNOTATION}: ModelMesh."
            if for_mesh
            else "Give its model server that name.",
        )


def _lacks_server(review: Review, spec: Json) -> bool:
    takes_first = install_of(review).release.lacks(features.NAMED_SERVER) and spec.get("containers")
    return not (takes_first or named(spec, "containers", SERVER))


@rule(
    "kserve-runtime-vllm-flag",
    since="0.3",
    on=(SERVING_RUNTIME, CLUSTER_RUNTIME),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Correct the argument.",
)
def runtime_vllm_flag(review: Review) -> Iterator[Problem]:
    """vLLM exits on one of a runtime's arguments.

    These are the faults of `vllm-flag`, found before a service uses the runtime.
    """
    for container in review.spec.select("containers[]"):
        yield from flag_problems(container)


@rule(
    "kserve-runtime-invalid",
    since="0.2",
    on=(SERVING_RUNTIME, CLUSTER_RUNTIME),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Correct the runtime.",
)
def runtime_invalid(review: Review) -> Iterator[Problem]:
    """A runtime cannot give a predictor a Pod.

    It lists no format or an unknown protocol, lacks `kserve-container` or `worker-container`, has
    a placeholder that Go's templates refuse, or holds what Kubernetes refuses in a Pod. KServe
    finds out only when an InferenceService uses it (`components/predictor.go`). ModelMesh's
    runtimes are not checked.
    """
    spec = review.spec
    if not spec.mapping or spec["multiModel"].is_true or spec["disabled"].is_true:
        return
    then = "a predictor that uses it gets no Pod"
    if not spec["supportedModelFormats"]:
        message = "it lists no model format, so no predictor can use it, even by name"
        yield Problem(spec["supportedModelFormats"], message, "List the formats that it serves.")
    yield from violations(review, [OneOf("spec.protocolVersions[]", PROTOCOLS)])
    workers = spec["workerSpec"]
    for pod, name, lacks in (
        (spec, SERVER, _lacks_server(review, spec.mapping)),
        (workers, WORKER, workers.given and not named(workers.mapping, "containers", WORKER)),
    ):
        if lacks:
            names = pod.select("containers[].name")
            yield Problem(
                pod["containers"],
                f"no container is named {name!r}, so {then}",
                "Give the model server's container that name.",
                remedy=unsafe(names[0].set(name)) if len(names) == 1 else None,
            )
    for container in spec["containers"].objects:
        if container["name"].text in (SERVER, TRANSFORMER):
            for field, fault in container_faults(container):
                yield Problem(field, f"as a template, {fault}, so {then}", _PLACEHOLDER_FIX)
    yield from metadata_problems(spec, then=then)
    yield from (
        replace(problem, remedy=None) for problem in runtime_pod_problems(review.object, then)
    )


@rule(
    "kserve-placeholder-invalid",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("image", "command", "args", "env", "volumeMounts"),
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix=_PLACEHOLDER_FIX,
)
def placeholder_invalid(review: Review) -> Iterator[Problem]:
    """A predictor's arguments or variables hold a `{{ }}` that Go's templates refuse.

    KServe runs the whole merged container through Go's templates, with the InferenceService's
    metadata as their data (`ReplacePlaceholders`). A chat template in an argument, or a Helm
    expression that was never rendered, fails every reconcile.
    """
    wanted = review.derive(wanted_by)
    if wanted is None or review.derive(mode).name == MODEL_MESH:
        return
    for key in ("image", "command", "args", "env", "volumeMounts"):
        for field, fault in container_faults(wanted.server[key]):
            message = f"KServe reads this as a template, and {fault}, so {_NO_POD}"
            yield Problem(field, message, subject=fault, uncertain=not wanted.mode)
