"""What Knative's webhook refuses in the Service that KServe writes."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Resource,
    Review,
    is_set,
    parse_duration,
    parse_quantity,
    rule,
)
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE, KNATIVE_DEFAULTS, KNATIVE_FEATURES
from servegate.systems.kserve.model import (
    KNATIVE,
    SCALING,
    annotation_on,
    known_mode,
    own_components,
)
from servegate.systems.kserve.runtimes import RUNTIME_NEEDS
from servegate.systems.kserve.workloads import Workload, workloads

_NAMESPACE = "knative-serving"
_THEN = "so Knative refuses the revision"
_FLAGGED_FIELDS = (
    *("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints", "hostAliases"),
    *("runtimeClassName", "priorityClassName", "schedulerName", "securityContext", "dnsPolicy"),
    *("dnsConfig", "hostIPC", "hostPID", "hostNetwork", "shareProcessNamespace"),
)
# Each is off unless `config-features` turns it on.
_FLAGS = {
    **{key: f"podspec-{key.lower()}" for key in _FLAGGED_FIELDS},
    "initContainers": "podspec-init-containers",
    "volumes[].persistentVolumeClaim": "podspec-persistent-volume-claim",
    "volumes[].hostPath": "podspec-volumes-hostpath",
    "volumes[].csi": "podspec-volumes-csi",
    "volumes[].image": "podspec-volumes-image",
    "containers[].env[].valueFrom.fieldRef": "podspec-fieldref",
    "containers[].env[].valueFrom.resourceFieldRef": "podspec-fieldref",
    "containers[].volumeMounts[].mountPropagation": "podspec-volumes-mount-propagation",
}
_NEVER = (
    *("terminationGracePeriodSeconds", "nodeName", "hostname", "subdomain", "priority"),
    *("readinessGates", "automountServiceAccountToken", "resourceClaims", "preemptionPolicy"),
    *("securityContext.seLinuxOptions", "securityContext.sysctls"),
    "securityContext.fsGroupChangePolicy",
    *(f"containers[].{key}" for key in ("lifecycle", "stdin", "tty", "volumeDevices")),
    *("containers[].securityContext.privileged", "containers[].securityContext.seLinuxOptions"),
    *("containers[].ports[].hostPort", "containers[].volumeMounts[].subPathExpr"),
    *(f"volumes[].{key}" for key in ("nfs", "ephemeral", "downwardAPI", "cephfs", "azureFile")),
)
_RESERVED_VARIABLES = ("K_SERVICE", "K_CONFIGURATION", "K_REVISION")
# The ports of the queue-proxy sidecar.
_RESERVED_PORTS = (8008, 8012, 8013, 8022, 9090, 9091)
_UNBOUNDED = 2**31
_NUMBERS = {
    "target": (0.01, _UNBOUNDED),
    "target-utilization-percentage": (1, 100),
    "targetUtilizationPercentage": (1, 100),
    "target-burst-capacity": (-1, _UNBOUNDED),
    "panic-window-percentage": (1, 100),
    "panic-threshold-percentage": (110, 1000),
    "activation-scale": (2, _UNBOUNDED),
}
# The least, in seconds. The most is an hour.
_DURATIONS = {
    "window": 6,
    "scale-down-delay": 0,
    "scaleDownDelay": 0,
    "scale-to-zero-pod-retention-period": 0,
}
_KPA, _HPA = "kpa.autoscaling.knative.dev", "hpa.autoscaling.knative.dev"


def _revisions(review: Review) -> list[Workload]:
    return review.derive(workloads) if review.derive(known_mode) == KNATIVE else []


def _settings(review: Review, resource: Resource) -> Field | None:
    found = review.cluster.get(resource, _NAMESPACE, resource.only)
    return None if found is None else Field(found)["data"]


@rule(
    "kserve-knative-feature-off",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(*RUNTIME_NEEDS, KNATIVE_FEATURES),
    fix="Enable the feature in Knative's ConfigMap config-features.",
)
def feature_off(review: Review) -> Iterator[Problem]:
    """In Knative mode, the Pod uses a field whose feature flag is off.

    Node selectors, tolerations, affinity, claims, init containers and more each need a flag in
    `knative-serving/config-features` (Knative's `fieldmask.go`). The field may come from the
    runtime. Files are checked if they hold that ConfigMap.
    """
    for workload in _revisions(review):
        needed = dict(_flags_needed(workload))
        flags = _settings(review, KNATIVE_FEATURES) if needed else None
        for flag, field in needed.items():
            if flags is not None and flags[flag].text.lower() not in ("enabled", "allowed"):
                fix = f"Set `{flag}: enabled` in ConfigMap {_NAMESPACE}/{KNATIVE_FEATURES.only}."
                message = f"`{field.key}` needs the feature {flag}, which is off, {_THEN}"
                yield workload.problem(Problem(field, message, fix))


def _flags_needed(workload: Workload) -> Iterator[tuple[str, Field]]:
    pod = workload.pod
    for pattern, flag in _FLAGS.items():
        yield from ((f"kubernetes.{flag}", field) for field in pod.select(pattern) if field)
    for claim in pod.select("volumes[].persistentVolumeClaim"):
        if not claim["readOnly"].is_true:
            yield "kubernetes.podspec-persistent-volume-write", claim
    # For these, KServe's controller adds the initializer or the claim before Knative sees the Pod.
    for uri in pod.select("storageUris[].uri"):
        claimed = uri.text.startswith("pvc://")
        flag = "persistent-volume-claim" if claimed else "init-containers"
        yield f"kubernetes.podspec-{flag}", pod["storageUris"]
    for container in workload.containers:
        added = container["securityContext"]["capabilities"]["add"]
        if added and added.value != ["NET_BIND_SERVICE"]:
            yield "kubernetes.containerspec-addcapabilities", added
        if len(workload.containers) > 1 and not container["ports"] and not workload.partial:
            probes = (container[key] for key in ("livenessProbe", "readinessProbe"))
            yield from (("multi-container-probing", probe) for probe in probes if probe)


@rule(
    "kserve-knative-refuses",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=RUNTIME_NEEDS,
    fix="Remove it, or use Standard mode.",
)
def refuses(review: Review) -> Iterator[Problem]:
    """In Knative mode, the Pod has what Knative allows under no flag.

    A revision has exactly one port, unnamed or named `http1` or `h2c`, and none of its sidecar's.
    It has no lifecycle hooks, no variable `PORT` and no volume that nothing mounts (Knative's
    `k8s_validation.go`).
    """
    for workload in _revisions(review):
        for field, fault, fix in _refused(workload):
            yield workload.problem(Problem(field, f"{fault}, {_THEN}", fix))


def _refused(workload: Workload) -> Iterator[tuple[Field, str, str]]:
    pod, containers = workload.pod, workload.containers
    for pattern in _NEVER:
        yield from (
            (field, f"`{field.key}` is not allowed", "")
            for field in pod.select(pattern)
            if is_set(field)
        )
    ports = pod.select("containers[].ports[]")
    if len(ports) > 1:
        yield ports[1], f"the Pod has {len(ports)} ports", "Keep one, or use Standard mode."
    elif not ports and len(containers) > 1 and not workload.partial:
        yield containers[0], "none of several containers has a port", "Give the serving one a port."
    for port in ports[:1]:
        name, number = port["name"], port["containerPort"]
        if name.text not in ("", "http1", "h2c"):
            yield name, f"a port is named {name.text!r}", "Name it http1, or h2c for gRPC."
        if number.integer in _RESERVED_PORTS:
            yield number, f"port {number.value} is the queue-proxy's", "Use another port."
    for container in containers:
        serves = len(containers) == 1 or container["ports"]
        for name in container.select("env[].name"):
            if name.text in _RESERVED_VARIABLES or (name.text == "PORT" and serves):
                yield name, f"the variable {name.text} is reserved", "Remove it; Knative sets it."
    mounts = (
        pod.select(f"{key}[].volumeMounts[].name") for key in ("containers", "initContainers")
    )
    mounted = {field.text for names in mounts for field in names}
    for name in () if workload.partial else pod.select("volumes[].name"):
        if name.text not in mounted:
            yield name, f"nothing mounts the volume {name.text!r}", "Mount it, or remove it."


@rule(
    "kserve-knative-range",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL, KNATIVE_DEFAULTS),
    fix="Use a value that Knative accepts.",
)
def out_of_range(review: Review) -> Iterator[Problem]:
    """In Knative mode, a timeout, a concurrency or an autoscaling annotation is out of range.

    The first two are bounded by `knative-serving/config-defaults`; files are checked if they hold
    that ConfigMap. The annotations have fixed bounds (Knative's `annotation_validation.go`).
    """
    if review.derive(known_mode) != KNATIVE:
        return
    seen = set()
    for component in review.derive(own_components):
        for field, fault, fix in (*_above_maximum(review, component), *_scaling(review, component)):
            if field.path not in seen:
                seen.add(field.path)
                yield Problem(field, f"{fault}, {_THEN}", fix, subject=str(field.path))


def _above_maximum(review: Review, component: Field) -> Iterator[tuple[Field, str, str]]:
    for field, key, default in (
        (component["timeout"], "max-revision-timeout-seconds", 600),
        (component["containerConcurrency"], "container-concurrency-max-limit", 1000),
    ):
        if field.integer and (limits := _settings(review, KNATIVE_DEFAULTS)) is not None:
            most = parse_quantity(limits[key].value) or default
            if field.integer > most:
                fix = f"Lower it, or raise {key} in ConfigMap {_NAMESPACE}/{KNATIVE_DEFAULTS.only}."
                yield field, f"{field.integer} is above Knative's maximum of {most}", fix


def _scaling(review: Review, component: Field) -> Iterator[tuple[Field, str, str]]:
    if not (review.root["metadata"]["annotations"] or component["annotations"]):
        return

    def annotated(name: str) -> Field:
        return annotation_on(review, component, SCALING + name)

    for name, (low, high) in _NUMBERS.items():
        field = annotated(name)
        if field.text and not (name == "target" and component["scaleTarget"].given):
            number = parse_quantity(field.text) if field.text[-1].isdecimal() else None
            if number is None or not low <= float(number) <= high:
                bounds = f"of {low} or more" if high == _UNBOUNDED else f"from {low} to {high}"
                yield field, f"{field.text!r} is not a number {bounds}", ""
    for name, least in _DURATIONS.items():
        if (field := annotated(name)).text:
            seconds = parse_duration(field.text)
            if seconds is None or not least <= seconds <= 3600:
                yield field, f"{field.text!r} is not a duration from {least}s to 1h", ""
    scaler, metric = annotated("class"), annotated("metric")
    if scaler.text.endswith(".knative.dev") and scaler.text not in (_KPA, _HPA):
        yield scaler, f"{scaler.text!r} is no class of Knative's", f"Use {_KPA} or {_HPA}."
    by_requests = scaler.text in ("", _KPA) and not component["scaleMetric"]
    if by_requests and metric.text not in ("", "concurrency", "rps"):
        fix = f"Use concurrency or rps, or set {SCALING}class: {_HPA}."
        yield metric, f"the default autoscaler has no metric {metric.text!r}", fix
