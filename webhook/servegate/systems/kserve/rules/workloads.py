"""The Pod that results once KServe has merged a component with its runtime and defaults."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import Action, Category, Field, Problem, Review, rule
from servegate.platform.kubernetes.deployments import arguments_of, flag_values
from servegate.platform.pods.templates import metadata_problems, pod_problems
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import (
    STANDARD,
    mode,
    storage_uris,
)
from servegate.systems.kserve.pods import MODEL_PATH, SERVICE_LABEL, install_of
from servegate.systems.kserve.runtimes import RUNTIME_NEEDS, chosen_runtime
from servegate.systems.kserve.workloads import (
    SERVER,
    TRANSFORMER,
    Workload,
    on_runtime,
    runtime_pod_problems,
    workloads,
)

_THEN = "no Pod is made"
_HTTP_PORT, _GRPC_PORT = 8080, 8081
_HTTP_FLAGS = ("http_port", "http-port", "rest_api_port", "rest_port", "port")
_MOST_ARGUMENTS = 100


@rule(
    "kserve-pod-invalid",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    reads=RUNTIME_NEEDS,
    fix="Correct the field.",
)
def pod_invalid(review: Review) -> Iterator[Problem]:
    """Kubernetes refuses the Pod that KServe builds for a component.

    KServe merges a predictor over its runtime, and gives a custom container default resources. So
    a request alone can exceed a limit that was never written, and a limit alone can fall below a
    request. It checks none of the result (`MergePodSpec`, `setResourceRequirementDefaults`). This
    denies in Standard mode where the InferenceService is at fault by itself, and otherwise warns.
    """
    found = review.derive(mode)
    standard = found.name == STANDARD
    added = _volumes_of_the_fork(review) if install_of(review).fork else ()
    for workload in review.derive(workloads):
        problems = [*_problems(workload, added, standard=standard)]
        own, theirs = {problem.subject for problem in problems}, set()
        runtime = review.derive(chosen_runtime) if workload.role == "predictor" else None
        if problems and runtime:
            alone = on_runtime(workload.component, None)
            own = {problem.subject for problem in _problems(alone, added, standard=standard)}
            # The runtime's own faults are reported on it.
            theirs = {problem.subject for problem in runtime_pod_problems(runtime, _THEN)} - own
        for original in (problem for problem in problems if problem.subject not in theirs):
            problem, mixed = _explained(workload, original)
            guessed = mixed and install_of(review).assumes("inferenceService")
            sure = standard and found.certain and original.subject in own and not guessed
            yield replace(problem, uncertain=not sure)
        for problem in metadata_problems(workload.component, then=_THEN):
            if not _is_overwritten(problem.field):
                yield replace(problem, uncertain=not (standard and found.certain))


def _is_overwritten(field: object) -> bool:
    """KServe sets these labels itself."""
    own = [("labels", key) for key in ("app", "component", SERVICE_LABEL)]
    return isinstance(field, Field) and tuple(field.path)[-2:] in own


def _volumes_of_the_fork(review: Review) -> tuple[str, ...]:
    """What OpenShift AI's controller adds to a Deployment (`deployment_reconciler.go`)."""
    proxy_settings = "kube-rbac-proxy-sar-config"
    return (
        "proxy-tls",
        "openshift-service-ca-bundle",
        proxy_settings,
        f"{review.name}-{proxy_settings}",
    )


def _problems(workload: Workload, added: tuple[str, ...], *, standard: bool) -> Iterator[Problem]:
    component = workload.component
    # KServe adds the volumes of `storageUris`, and sets the GPUs of several nodes itself.
    volumes = None if workload.partial or component["storageUris"] else added
    for problem in pod_problems(
        workload.pod, then=_THEN, partial=workload.partial, volumes=volumes
    ):
        path = problem.field.path if isinstance(problem.field, Field) else ()
        last = str(path[-1]) if path else ""
        if component["workerSpec"].given and "resources" in path and "/" in last:
            continue
        # Knative fills in a container's name, and a probe's handler and port.
        if standard or not (last.endswith("Probe") or last == "port" or _unnamed(problem, last)):
            yield problem


def _unnamed(problem: Problem, key: str) -> bool:
    return key == "name" and isinstance(problem.field, Field) and not problem.field


def _explained(workload: Workload, found: Problem) -> tuple[Problem, bool]:
    """The explained problem, and whether it sets a request against a limit, of which only one was
    written.
    """
    field = found.field
    if isinstance(field, Field) and field.parent and field.parent.key == "requests":
        limit = field.parent.beside("limits")[field.key]
        for written, other, what in ((field, limit, "limit"), (limit, field, "request")):
            if other.given and workload.locate(written)[1] and not workload.locate(other)[1]:
                message = f"{found.message} (the {what} comes from {workload.origin})"
                fix = f"Set the {field.key} {what} too."
                return workload.problem(Problem(written, message, fix, found.subject)), True
    return workload.problem(found), False


@rule(
    "kserve-server-container",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("containers",),
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix=f"Put the model server first, and name it {SERVER!r}.",
)
def server_container(review: Review) -> Iterator[Problem]:
    """A custom predictor has several containers, and the first is not `kserve-container`.

    KServe finds the server by that name and writes it over the first container
    (`predictor_custom.go`). Without one its reconcile panics; with one further down, the Pod has
    it twice.
    """
    return iter(())


@rule(
    "kserve-port-mismatch",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=RUNTIME_NEEDS,
    fix="Declare the port that the server listens on.",
)
def port_mismatch(review: Review) -> Iterator[Problem]:
    """Requests go to a port that the server does not listen on, or two containers share one.

    Traffic and the default probe go to the container's first port, or else to 8080, whatever its
    arguments say (`reconcilers/service`). A transformer in the predictor's Pod shares its network,
    and KServe's servers all default to 8080.
    """
    for workload in review.derive(workloads):
        containers = workload.containers
        if len(containers) == 1 and not workload.partial:
            yield from map(workload.problem, _unheard(containers[0]))
        taken: dict[int, str] = {}
        for container in containers:
            name, port = container["name"].text, _listens_on(container)
            if port and taken.setdefault(port, name) != name:
                message = f"{taken[port]!r} and {name!r} both listen on port {port}, so one fails"
                fix = "Give one of them another port, such as with --http_port."
                yield workload.problem(Problem(container, message, fix))


def _flagged(container: Field, *flags: str) -> list[int]:
    if not arguments_of(container.mapping):
        return []
    values = (value for flag in flags for value in flag_values(container.mapping, flag)[-1:])
    return [int(value) for value in values if value.isdecimal() and len(value) < 6]


def _listens_on(container: Field) -> int | None:
    if port := _flagged(container, *_HTTP_FLAGS):
        return port[0]
    stock = container["name"].text in (SERVER, TRANSFORMER)
    declared = container["ports"][0]["containerPort"].integer
    return declared or (
        _HTTP_PORT if stock and flag_values(container.mapping, "model_name") else None
    )


def _unheard(container: Field) -> Iterator[Problem]:
    listening, first = _flagged(container, *_HTTP_FLAGS), container["ports"][0]
    target = first["containerPort"].integer or _HTTP_PORT
    words = (word.partition("=")[0] for word in arguments_of(container.mapping)[:_MOST_ARGUMENTS])
    others = [
        _GRPC_PORT,
        *_flagged(container, *{word.lstrip("-") for word in words if "port" in word}),
    ]
    grpc = any(word in first["name"].text for word in ("grpc", "h2c"))
    declared = [field.integer for field in container.select("ports[].containerPort")]
    if listening and not grpc and {target, *declared}.isdisjoint(listening + others):
        yield Problem(
            first["containerPort"] if first else container,
            f"the server is told to listen on port {listening[0]}, and requests go to {target}",
            f"Set `ports: [{{containerPort: {listening[0]}}}]`, or change the argument.",
        )


@rule(
    "kserve-model-mount",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=RUNTIME_NEEDS,
    fix="Remove the mount, or the storage URI.",
)
def model_mount(review: Review) -> Iterator[Problem]:
    """The server mounts a volume at `/mnt/models`, where KServe mounts the model.

    KServe adds its own mount when the Pod is created, and a Pod with two at one path is refused
    (`storage_initializer_injector.go`). Only the ReplicaSet's events say so.
    """
    for workload in review.derive(workloads):
        component = workload.component
        uris = [uri for _, uri in storage_uris(component) if "://" in uri]
        if component["storageUris"] or not uris or uris[0].startswith("oci"):
            continue
        for mount in workload.containers[0]["volumeMounts"].objects:
            name = mount["name"].text
            if mount["mountPath"].text == MODEL_PATH and not name.startswith("kserve-"):
                message = f"volume {name!r} is mounted at {MODEL_PATH}, where the model is to go"
                yield workload.problem(Problem(mount, message))
