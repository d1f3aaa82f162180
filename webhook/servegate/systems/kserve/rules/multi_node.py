"""A model on several GPUs or nodes."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    counted,
    mapping,
    rule,
)
from servegate.platform.kubernetes.deployments import flag_values
from servegate.systems.kserve import features
from servegate.systems.kserve.injector.merge import merged
from servegate.systems.kserve.kinds import EXECUTOR, INFERENCE_SERVICE
from servegate.systems.kserve.model import KNATIVE, MODE_ANNOTATION, known_mode, mode, variable_of
from servegate.systems.kserve.pods import install_of, named
from servegate.systems.kserve.runtimes import RUNTIME_NEEDS, chosen_runtime, title_of, wanted_by
from servegate.systems.kserve.workloads import WORKER, Workload, gpus_of, workloads

# vLLM reads a dash and an underscore alike.
_PARALLEL_FLAGS = (
    ("tensor-parallel-size", "tensor_parallel_size", "tp"),
    ("pipeline-parallel-size", "pipeline_parallel_size", "pp"),
)


@rule(
    "kserve-workers-unusable",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("workerSpec",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=RUNTIME_NEEDS,
    fix="Use Standard mode, and a runtime whose `workerSpec` has a `worker-container`.",
)
def workers_unusable(review: Review) -> Iterator[Problem]:
    """`workerSpec` is set, and KServe can make no workers of it.

    Only Standard mode has workers. They are built from the runtime's own `workerSpec`, and KServe's
    reconcile panics if it has none (`reconcileWorker`).
    """
    workers = review.spec["predictor"]["workerSpec"]
    if not workers.given:
        return
    if known_mode(review) == KNATIVE:
        message = f"KServe makes no workers in {review.derive(mode).described}"
        yield Problem(workers, message, f"Set the annotation {MODE_ANNOTATION}: RawDeployment.")
    elif review.derive(wanted_by) is None:
        yield Problem(workers, "a custom predictor has no runtime to build workers from")
    elif runtime := review.derive(chosen_runtime):
        theirs = mapping(runtime, "spec", "workerSpec")
        if not named(theirs, "containers", WORKER):
            lack = f"container {WORKER!r} in its `workerSpec`" if theirs else "`workerSpec`"
            yield Problem(workers, f"{title_of(runtime)} has no {lack}, so no Pod is made")


@rule(
    "kserve-gpus-too-few",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=RUNTIME_NEEDS,
    fix="Ask for more GPUs, or lower the parallel sizes.",
)
def gpus_too_few(review: Review) -> Iterator[Problem]:
    """The GPUs do not cover the tensor size times the pipeline size.

    With `workerSpec`, KServe counts nodes by the workers' GPUs, and fails if the head has too few
    to make up the rest (`computeRayNodeAndGPUs`). On one node, vLLM exits at start if its
    arguments ask for more GPUs than the container has.
    """
    for workload in review.derive(workloads):
        if workload.component["workerSpec"].given:
            yield from _across_nodes(review, workload)
            continue
        server = workload.containers[0]
        has = gpus_of(server, "limits")
        if has and not variable_of(server, "RAY_ADDRESS"):
            tensor, pipeline = (_size(server, spellings) for spellings in _PARALLEL_FLAGS)
            if tensor * pipeline > has and not flag_values(server.mapping, "nnodes"):
                message = (
                    f"the parallel sizes in its arguments take {tensor * pipeline} GPUs, and the"
                    f" server has {has}"
                )
                yield workload.problem(Problem(server["resources"]["limits"], message))


def _size(server: Field, spellings: tuple[str, ...]) -> int:
    values = [value for flag in spellings for value in flag_values(server.mapping, flag)]
    return int(values[-1]) if values and values[-1].isdecimal() and len(values[-1]) < 6 else 1


def _across_nodes(review: Review, workload: Workload) -> Iterator[Problem]:
    spec = Field(mapping(review.derive(chosen_runtime), "spec"))
    ours, theirs = workload.component["workerSpec"], spec["workerSpec"]
    base = named(theirs.mapping, "containers", WORKER)
    if base is None or spec["annotations"][EXECUTOR].text == "mp":
        return
    tensor, pipeline = (
        ours[key].integer or theirs[key].integer or 1
        for key in ("tensorParallelSize", "pipelineParallelSize")
    )
    total, head = tensor * pipeline, gpus_of(workload.containers[0], "requests")
    per_worker = gpus_of(Field(merged(base, ours["containers"][0].mapping)), "requests")
    if not (head and per_worker) or install_of(review).release.lacks(features.COUNTS_GPUS):
        return
    workers = (total - 1) // per_worker
    if workers > 0 and head + workers * per_worker < total:
        yield Problem(
            ours,
            f"the parallel sizes take {total} GPUs, and the head's {head} with"
            f" {counted(workers, 'worker')} of {per_worker} make {head + workers * per_worker}, so"
            " no Pod is made",
            f"Request {total - workers * per_worker} GPUs for the head.",
        )
