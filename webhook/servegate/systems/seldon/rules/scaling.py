"""Replicas, autoscalers and disruption budgets."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    SCALED_OBJECT,
    Action,
    Category,
    Field,
    Problem,
    Review,
    Served,
    parse_quantity,
    quoted,
    rule,
)
from servegate.platform.checks.autoscaling.requests import autoscaler_request
from servegate.platform.checks.autoscaling.targets import autoscaler_target
from servegate.systems.seldon.controller import (
    OPERATOR_NEEDS,
)
from servegate.systems.seldon.faults import fault, ignored, none_of
from servegate.systems.seldon.graph import (
    Layout,
    Pod,
    layouts,
    pods,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    operator_variable,
)

_SOURCES = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}
# The fields of a target that count, in the old form and under `target`.
_TARGETS = {
    "metrics": ("targetAverageUtilization", "targetAverageValue", "targetValue", "averageValue"),
    "resource": ("averageUtilization", "averageValue"),
    "containerResource": ("averageUtilization", "averageValue"),
    "pods": ("averageValue",),
    "object": ("value", "averageValue"),
    "external": ("value", "averageValue"),
}
_TARGET_TYPES = ("Utilization", "Value", "AverageValue")
_NAMES = (
    "name",
    "container",
    "metricName",
    "metric.name",
    "describedObject.kind",
    "describedObject.name",
)
_REFUSED = "the autoscaler is refused and no pods are made"
_PERCENT = re.compile(r"0*(100|[0-9]{1,2})%")


def _autoscaled(review: Review) -> list[tuple[Layout, Pod]]:
    return [(layout, pod) for layout, pod in review.derive(pods) if pod.autoscaler.given]


@rule(
    "seldon-replicas-ignored",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("hpaSpec", "kedaSpec", "svcOrchSpec"),
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Remove it, or set the autoscaler's minimum.",
)
def replicas_ignored(review: Review) -> Iterator[Problem]:
    """A count of replicas that nothing reads.

    A componentSpec with `hpaSpec` or `kedaSpec` starts at the autoscaler's minimum, whatever
    `replicas` says on any level. `svcOrchSpec.replicas` needs an executor with its own pod.
    """
    reported = set()
    for layout, pod in review.derive(_autoscaled):
        scaler = pod.autoscaler
        least = scaler["minReplicaCount" if scaler.key == "kedaSpec" else "minReplicas"]
        counts = [pod.field["replicas"]]
        if not layout.separate and all(pod.autoscaler.given for pod in layout.pods):
            counts.append(layout.predictor.field["replicas"])
            counts += [review.spec["replicas"]] if len(review.derive(layouts)) == 1 else []
        count = next((field for field in counts if field.integer is not None), None)
        if count is None or count.path in reported:
            continue
        if count.integer == 0 or (count.integer or 0) > (least.integer or 1):
            reported.add(count.path)
            message = f"is {count.value}, and is ignored beside `{scaler.key}`"
            yield fault(count, message, f"Remove it, and set `{least.key}` there.")
    for layout in review.derive(layouts):
        count = layout.predictor.field["svcOrchSpec"]["replicas"]
        if count.given and not layout.separate and layout.predictor.has_orchestrator:
            fix = "Remove it, or set `seldon.io/engine-separate-pod` in `spec.annotations`."
            yield ignored(count, "the executor runs in the model's pods", fix)


@rule(
    "seldon-hpa-invalid",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("hpaSpec",),
    action=Action.DENY,
    category=Category.INVALID,
    fix="Correct the `hpaSpec`, as you would in a HorizontalPodAutoscaler.",
)
def hpa_invalid(review: Review) -> Iterator[Problem]:
    """Kubernetes refuses the autoscaler that the operator builds.

    The operator writes it before the Deployments, so the model never starts. `metrics` has the
    form of autoscaling/v2beta1, and `metricsv2` that of v2; the first wins over the second.
    """
    for _, pod in review.derive(_autoscaled):
        hpa = pod.autoscaler
        if hpa.key != "hpaSpec":
            continue
        least, most = hpa["minReplicas"], hpa["maxReplicas"]
        if least.integer is not None and least.integer < 1:
            # A feature gate allows 0.
            message = f"is {least.value}, so {_REFUSED}"
            yield fault(least, message, "Use 1 or more.", uncertain=least.integer == 0)
        elif (most.integer or 0) < (least.integer or 1):
            yield fault(most, f"is below {least.integer or 1}, so {_REFUSED}", "Raise it.")
        if hpa["metrics"].given and hpa["metricsv2"]:
            message = "is ignored beside `metrics`"
            yield fault(hpa["metricsv2"], message, "Keep one of the two.", action=Action.WARN)
        for metric in _metrics(hpa):
            yield from _metric(metric, "metrics" if hpa["metrics"].given else "metricsv2")


def _metrics(hpa: Field) -> list[Field]:
    return hpa["metrics" if hpa["metrics"].given else "metricsv2"].objects


def _metric(metric: Field, form: str) -> Iterator[Problem]:
    kind = metric["type"]
    sources = [key for key in _SOURCES.values() if metric[key].given]
    if kind.text not in _SOURCES:
        # The conversion of the old form takes any other type for Object.
        if form != "metrics" or sources != ["object"]:
            yield from none_of(kind, _SOURCES, _REFUSED)
        return
    if sources != [wanted := _SOURCES[kind.text]]:
        yield fault(metric, f"a {kind.text} metric needs `{wanted}` and no other, so {_REFUSED}")
        return
    target = metric[wanted] if form == "metrics" else metric[wanted]["target"]
    keys = _TARGETS[form if form == "metrics" else wanted]
    given = [target[key] for key in keys if target[key].given]
    for name in (entry for path in _NAMES for entry in metric[wanted].select(path)):
        if name.value == "":
            yield fault(name, f"is empty, so {_REFUSED}", "Set it.")
    if form != "metrics":
        yield from none_of(target["type"], _TARGET_TYPES, _REFUSED)
    if not given and form == "metrics" and "target" in target and wanted != "object":
        message = f"has the form of `metricsv2`, whose `target` is dropped here, so {_REFUSED}"
        yield fault(target["target"], message, "Rename the list to `metricsv2`.")
    elif not given or (len(given) > 1 and wanted not in ("object", "pods")):
        fix = "" if form == "metrics" else f"Set one of {quoted(keys)}."
        yield fault(target, f"needs exactly one target value, so {_REFUSED}", fix)
    for field in given:
        if (amount := parse_quantity(field.value)) is not None and amount <= 0:
            yield fault(field, f"is {field.value}, so {_REFUSED}", "Use a target above 0.")


hpa_no_request = autoscaler_request.reported_as(
    "seldon-hpa-no-request", since="0.2", on=SELDON_DEPLOYMENT
)


@rule(
    "seldon-keda",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("kedaSpec",),
    action=Action.WARN,
    category=Category.CAPACITY,
    reads=(Served(SCALED_OBJECT), *OPERATOR_NEEDS),
    fix="Correct the `kedaSpec`, as you would in a ScaledObject.",
)
def keda(review: Review) -> Iterator[Problem]:
    """A `kedaSpec` does not scale the model.

    Without KEDA_ENABLED the operator writes no ScaledObject, and the model keeps one replica.
    KEDA refuses counts that cross, and a ScaledObject without triggers.
    """
    for _, pod in review.derive(_autoscaled):
        spec = pod.field["kedaSpec"]
        if not spec.given:
            continue
        if operator_variable(review, "KEDA_ENABLED") not in (None, "true"):
            message = "is ignored, as the operator's KEDA_ENABLED is off, so there is one replica"
            yield fault(
                spec, message, "Install the operator with `keda.enabled`, or use `hpaSpec`."
            )
        elif review.cluster.serves(SCALED_OBJECT) is False:
            yield fault(
                spec, "the cluster has no ScaledObject CRD", "Install KEDA, or use `hpaSpec`."
            )
        if pod.field["hpaSpec"].given:
            yield ignored(pod.field["hpaSpec"], "`kedaSpec` wins", action=Action.AUDIT)
        least, most, idle = (spec[f"{key}ReplicaCount"] for key in ("min", "max", "idle"))
        if most.integer is not None and most.integer < (least.integer or 1):
            yield fault(most, f"is below {least.integer or 1}, which KEDA refuses", "Raise it.")
        if idle.integer is not None and idle.integer >= (least.integer or 0):
            yield fault(idle, "is not below `minReplicaCount`, which KEDA refuses", "Remove it.")
        kinds = {trigger["type"].text for trigger in spec["triggers"].objects}
        if not kinds:
            yield fault(spec["triggers"], "is empty, which KEDA refuses", "Add a trigger.")
        elif kinds <= {"cpu", "memory"} and least.integer == 0:
            message = "is 0 with only cpu and memory triggers, which KEDA refuses"
            yield fault(least, message, "Use 1 or more.")


@rule(
    "seldon-pdb",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("pdbSpec",),
    action=Action.DENY,
    category=Category.INVALID,
    fix="Set one of `minAvailable` and `maxUnavailable`, to a count or a percentage.",
)
def pdb(review: Review) -> Iterator[Problem]:
    """A `pdbSpec` is refused, or overlaps another.

    The operator writes the budget before the Deployments, so a refused one keeps the model from
    starting. Each budget selects all pods of the SeldonDeployment, and Kubernetes evicts no pod
    that has two; that warns (`createPdb`).
    """
    found = review.derive(pods)
    budgets = [pod.field["pdbSpec"] for _, pod in found if pod.field["pdbSpec"].given]
    for budget in budgets:
        limits = [budget[key] for key in ("minAvailable", "maxUnavailable") if budget[key].given]
        if len(limits) > 1:
            yield fault(budget, "has both limits, so the budget is refused and no pods are made")
        for limit in limits:
            if (limit.integer or 0) < 0 or (limit.text and not _PERCENT.fullmatch(limit.text)):
                yield fault(
                    limit, f"is {limit.value!r}, so the budget is refused and no pods are made"
                )
    if len(budgets) > 1:
        message = "selects the same pods as an earlier `pdbSpec`, so none can be evicted"
        yield fault(budgets[1], message, "Keep one: it covers all predictors.", action=Action.WARN)
    elif budgets and len(found) > 1 and budgets[0]["minAvailable"].given:
        message = "counts the pods of all componentSpecs together, so all of this one's may go"
        yield fault(budgets[0], message, "Use `maxUnavailable: 1`.", action=Action.AUDIT)


foreign_autoscaler = autoscaler_target.reported_as(
    "seldon-foreign-autoscaler", since="0.2", on=SELDON_DEPLOYMENT
)
