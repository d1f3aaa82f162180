"""The Pods and other objects that KServe makes of a service."""

import re
from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    ANY_CONFIG_MAP,
    SCALED_OBJECT,
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    Served,
    follow,
    rule,
    text,
    unsafe,
)
from servegate.platform.ingress.kinds import HTTP_ROUTE
from servegate.platform.kubernetes.deployments import arguments_of
from servegate.platform.pods.templates import metadata_problems, pod_problems
from servegate.systems.kserve.controller import json_object
from servegate.systems.kserve.kinds import CONFIG_MAP, LLM_CONFIG, LLM_SERVICE
from servegate.systems.kserve.llm.controller import (
    EVALUATES_ARGUMENTS,
    NON_ROOT_PRESETS,
    STABLE_POOLS,
    release,
)
from servegate.systems.kserve.llm.kinds import (
    INFERENCE_POOL,
    LEADER_WORKER_SET,
    VARIANT_AUTOSCALING,
)
from servegate.systems.kserve.llm.presets import (
    INITIALIZER,
    MAIN,
    PRESET_NEEDS,
    combined,
    container,
    is_templated,
    located,
    model_pods,
    pods_of,
    servers,
    workloads,
)
from servegate.systems.kserve.pods import install_of

_REFUSED = "the API server refuses the workload"
# What the built-in presets and the controller bring, for when we do not see the presets.
_THEIR_CONTAINERS = (
    *(MAIN, INITIALIZER, "llm-d-routing-sidecar", "tokenizer", "modelcar", "modelcar-init"),
    *("training-server", "prediction-server"),
)
_THEIR_VOLUMES = ("kserve-", "cabundle-cert", "kv-cache", "lora-pvc-")
_ROOT_IMAGE = re.compile(r"(^|/)vllm/vllm-openai(:(latest|v[0-9.]+))?$")
# What a LeaderWorkerSet's name, its group's number and a revision's hash leave of a label's 63.
_LONGEST_WITH_WORKERS = {"worker": 40, "prefill.worker": 32}
_SCALING_SETTINGS = "autoscaling-wva-controller-config"


@rule(
    "kserve-llm-pod-invalid",
    since="0.2",
    on=(LLM_SERVICE, LLM_CONFIG),
    action=Action.WARN,
    category=Category.INVALID,
    reads=PRESET_NEEDS,
    fix="Correct the Pod's spec.",
)
def pod_invalid(review: Review) -> Iterator[Problem]:
    """A Pod's spec cannot work once it is merged with the presets.

    Containers merge by name, so the server must be called `main`; any other is added beside it.
    A probe keeps the preset's `httpGet` beside a handler of another kind, and a container keeps
    its `runAsNonRoot` (`mergeSpecs`).
    """
    if text(review.object, "kind") == LLM_CONFIG.kind.name:
        problems = [
            problem for pod in pods_of(review.spec) for problem in _refusals(pod, whole=False)
        ]
    else:
        problems = list(_service_problems(review))
    return located(review, (problem for problem in problems if not is_templated(_field(problem))))


def _field(problem: Problem) -> Field:
    return problem.field if isinstance(problem.field, Field) else Field(None)


def _refusals(pod: Field, *, whole: bool) -> Iterator[Problem]:
    mounts = (field.text for field in pod.select("*[].volumeMounts[].name"))
    volumes = [mount for mount in mounts if mount.startswith(_THEIR_VOLUMES)] if whole else None
    found = pod_problems(
        pod, then=_REFUSED, partial=not whole, volumes=volumes, imageless=_THEIR_CONTAINERS
    )
    return (replace(problem, subject=f"{pod.path} {problem.subject}") for problem in found)


def _service_problems(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    for field in (*workloads(found.spec), found.spec.at("router.scheduler")):
        yield from metadata_problems(field, then=_REFUSED)
    misnamed = {entry.path: entry for pod in model_pods(review.spec) for entry in _misnamed(pod)}
    for path, server in misnamed.items():
        name = server["name"]
        if found.has_named and not _is_in_presets(review, name.text):
            yield Problem(
                name,
                f"KServe's server is the container {MAIN!r}, so {name.text!r} is added beside it,"
                " without the model or the preset's settings",
                f"Name it {MAIN}.",
                subject=f"{path[:-1]} {name.text}",
                remedy=unsafe(name.set(MAIN)),
            )
    for pod in pods_of(found.spec):
        problems = list(_refusals(pod, whole=found.is_whole))
        if found.has_named and not found.is_whole:
            problems += _imageless(pod)
        yield from (problem for problem in problems if _field(problem).path[:-1] not in misnamed)
    for _, server in servers(found.spec):
        yield from _clashes(review, server, assumed=found.has_named and not found.is_whole)


def _clashes(review: Review, server: Field, *, assumed: bool) -> Iterator[Problem]:
    """Conflicts with the built-in preset's settings, which are `assumed` if we do not see it."""
    user, kept = server.at("securityContext.runAsUser"), server.at("securityContext.runAsNonRoot")
    unseen, ran = assumed and not kept.given, review.derive(release)
    fix = "Set `securityContext.runAsNonRoot: false`, or run as another user."
    then = "the preset's `runAsNonRoot` holds, so the container is never started"
    if user.integer == 0 and (kept.is_true or (unseen and not ran.lacks(NON_ROOT_PRESETS))):
        yield Problem(user, then, fix, "root")
    # OpenShift gives each container a user.
    by_image = _is_root_by_image(server) and not install_of(review).fork
    if by_image and (kept.is_true or (unseen and ran.has(NON_ROOT_PRESETS))):
        yield Problem(server["image"], f"this image runs as root, and {then}", fix, "root")
    for key in ("livenessProbe", "readinessProbe") if assumed and "template" in server.path else ():
        probe = server[key]
        if "httpGet" not in probe and any(
            handler in probe for handler in ("exec", "tcpSocket", "grpc")
        ):
            message = f"the preset's `httpGet` stays beside this handler, so {_REFUSED}"
            yield Problem(probe, message, "Use `httpGet`.", key)


def _is_root_by_image(server: Field) -> bool:
    if server.parent is None or not _ROOT_IMAGE.search(server["image"].text):
        return False
    user = "securityContext.runAsUser"
    return not (server.at(user).given or server.parent.beside(user).given)


def _misnamed(pod: Field) -> list[Field]:
    """In a Pod without `main`, what looks meant as the server rather than as a sidecar."""

    def serves(container: Field) -> bool:
        has_gpu = any("gpu" in str(limit.key) for limit in container["resources"]["limits"].entries)
        return has_gpu or not container["image"] or "vllm" in container["image"].text

    others = [
        other for other in pod["containers"].objects if other["name"].text not in _THEIR_CONTAINERS
    ]
    return (
        []
        if container(pod).given
        else [other for other in others if other["name"].text and serves(other)][:1]
    )


def _is_in_presets(review: Review, name: str) -> bool:
    found = review.derive(combined)
    specs = (Field(preset.object)["spec"] for preset in found.named + found.built_in)
    return any(container(pod, name).given for spec in specs for pod in pods_of(spec))


def _imageless(pod: Field) -> Iterator[Problem]:
    for field in pod["containers"].objects + pod["initContainers"].objects:
        name = field["name"].text
        if name not in _THEIR_CONTAINERS and not field["image"]:
            message = f"no built-in preset has a container {name!r} to give it one, so {_REFUSED}"
            yield Problem(field["image"], message, "Set the image.", f"{pod.path} {name}")


@rule(
    "kserve-llm-argument-unquoted",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=PRESET_NEEDS,
    fix="Put single quotes around the JSON, inside the argument.",
)
def argument_unquoted(review: Review) -> Iterator[Problem]:
    """An argument holds JSON, which the preset's shell takes apart before vLLM sees it.

    From v0.18 the built-in presets hand `args` to `eval`, which removes double quotes and splits
    at spaces. vLLM then exits on the value (`config/llmisvcconfig`).
    """
    return located(review, _unquoted(review))


def _unquoted(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    for _, server in servers(found.spec) if found.has_named else ():
        command = " ".join(arguments_of({"command": server["command"].value}))
        by_release = not command and not review.derive(release).lacks(EVALUATES_ARGUMENTS)
        if not (by_release or ('eval "' in command and "$@" in command)):
            continue
        for field in server["args"]:
            flag, brace, rest = field.text.partition("{")
            if brace and rest.lstrip().startswith('"') and "'" not in flag:
                quoted = f"{flag}'{brace}{rest}'"
                remedy = None if "'" in rest else unsafe(field.set(quoted))
                message = "the preset's shell removes these double quotes, so vLLM exits at start"
                yield Problem(field, message, subject=flag, remedy=remedy)


@rule(
    "kserve-llm-name-invalid",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    fix="Use at most 63 lower-case letters, digits and dashes. `model.name` may have any.",
)
def name_invalid(review: Review) -> Iterator[Problem]:
    """The service's name cannot be that of a Service, or the value of a label.

    A model's version, as in `qwen2.5`, is the usual cause (`llmisvc/workload.go`).
    """
    field = review.root["metadata"]["name"]
    if len(field.text) > 63:
        message = "it is too long for a label, so KServe can make no workload"
        yield Problem(field, message, action=Action.WARN)
    # KServe cuts a longer name down to its first 11 characters and a hash.
    elif "." in field.text[:11] or ("." in field.text and len(field.text) <= 43):
        yield Problem(field, "it has a dot, so the API server refuses the workload's Service")
    else:
        limits = [n for path, n in _LONGEST_WITH_WORKERS.items() if review.spec.at(path).given]
        if len(field.text) > min(limits, default=63):
            message = "the workers' StatefulSet puts it in a label, which can then be too long"
            yield Problem(
                field, message, f"Use at most {min(limits)} characters.", action=Action.WARN
            )


@rule(
    "kserve-llm-dependency-missing",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(
        *PRESET_NEEDS,
        ANY_CONFIG_MAP,
        *map(Served, (LEADER_WORKER_SET, VARIANT_AUTOSCALING, SCALED_OBJECT)),
        *map(Served, (HTTP_ROUTE, INFERENCE_POOL)),
    ),
    fix="Install it and restart KServe's LLM controller, or remove the field.",
)
def dependency_missing(review: Review) -> Iterator[Problem]:
    """A field needs a CRD that is not installed, or settings that KServe lacks.

    Workers are a LeaderWorkerSet, a route an HTTPRoute, a scheduler an InferencePool, and scaling a
    VariantAutoscaling. KEDA also needs the address of Prometheus in KServe's ConfigMap
    (`llmisvc/scaling.go`). Only a cluster or a snapshot can tell which CRDs are installed.
    """
    return located(review, _dependencies(review))


def _dependencies(review: Review) -> Iterator[Problem]:
    spec = review.derive(combined).spec
    needs = [(spec.at("router.route"), HTTP_ROUTE)]
    if not review.derive(release).lacks(STABLE_POOLS):
        needs.append((spec.at("router.scheduler"), INFERENCE_POOL))
    for workload in reversed(workloads(spec)):
        needs.append((workload["worker"], LEADER_WORKER_SET))
        if (direct := workload.at("scaling.keda")).given:
            needs.append((direct, SCALED_OBJECT))
        else:
            needs.append((workload["scaling"], VARIANT_AUTOSCALING))
        needs.append((workload.at("scaling.wva.keda"), SCALED_OBJECT))
    wanted = {resource: field for field, resource in needs if field.given}
    for resource, field in wanted.items():
        if review.cluster.serves(resource) is False:
            message = f"the CRD {resource} is not installed, so the service never gets ready"
            yield Problem(field, message, subject=str(resource))
    # Only under `wva` does KServe write the trigger, and need an address for it.
    if (keda := wanted.get(SCALED_OBJECT)) is not None and "wva" in keda.path:
        home = install_of(review).namespace
        settings = follow(
            review, keda, ANY_CONFIG_MAP, name=CONFIG_MAP.only, namespace=home, optional=True
        ).object
        if settings and (fault := _prometheus_fault(settings)):
            yield Problem(
                keda,
                f"KEDA needs {fault}, so KServe makes no ScaledObject",
                f"Set it under the key {_SCALING_SETTINGS} of ConfigMap {home}/{CONFIG_MAP.only}.",
                subject="prometheus",
            )


def _prometheus_fault(config_map: Json) -> str:
    prometheus = Field(json_object(text(config_map, "data", _SCALING_SETTINGS)))["prometheus"]
    if not prometheus["url"]:
        return "a `prometheus.url`"
    if bool(prometheus["authModes"]) != bool(prometheus["triggerAuthName"]):
        return "both `prometheus.authModes` and `prometheus.triggerAuthName`, or neither"
    return ""
