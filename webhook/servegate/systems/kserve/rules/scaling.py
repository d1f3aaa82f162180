"""Autoscaling: each mode and class reads its own settings, and passes over the rest."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SCALED_OBJECT,
    Action,
    Category,
    Field,
    Problem,
    Review,
    Served,
    nearest,
    parse_quantity,
    quoted,
    rule,
    unsafe,
)
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import COLLECTOR, INFERENCE_SERVICE
from servegate.systems.kserve.model import (
    KNATIVE,
    SCALING,
    STANDARD,
    annotation_on,
    known_mode,
    mode,
    own_components,
)
from servegate.systems.kserve.pods import PUBLIC, install_of

_CLASS = PUBLIC + "autoscalerClass"
_CLASSES = ("hpa", "keda", "external", "none")
# The field that holds each type of target.
_AMOUNTS = {"Utilization": "averageUtilization", "AverageValue": "averageValue"}
_KNATIVE_PREFIXES = (SCALING, "serving.knative.dev/", "queue.sidecar.serving.knative.dev/")
_INSTEAD = {
    "class": f"Use {_CLASS}: hpa, external, keda (from v0.15) or none (from v0.15.1).",
    "metric": "Use `scaleMetric`, or KEDA (from v0.15).",
    "target": "Use `scaleTarget`.",
    **dict.fromkeys(("min-scale", "minScale"), "Use `minReplicas`."),
    **dict.fromkeys(("max-scale", "maxScale"), "Use `maxReplicas`."),
}
_USE_KEDA = f"Use Knative mode, or set {_CLASS}: keda, with `autoScaling.metrics` (from v0.15)."

# The field, what becomes of it, and the fix.
_Ignored = Iterator[tuple[Field, str, str]]


def _standard(review: Review) -> list[tuple[Field, Field]]:
    """In Standard mode, each component with the annotation that gives its class."""
    if review.derive(known_mode) != STANDARD:
        return []
    return [
        (component, annotation_on(review, component, _CLASS))
        for component in review.derive(own_components)
    ]


@rule(
    "kserve-scaling-ignored",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=(INSTALL,),
    fix="Remove it.",
)
def scaling_ignored(review: Review) -> Iterator[Problem]:
    """A scaling setting belongs to the other mode, or to another autoscaler.

    Standard mode reads no Knative annotation and no `containerConcurrency`. Its HPA never goes
    below one replica and knows only CPU and memory (`hpa_reconciler.go`). Knative mode reads
    neither `autoScaling` nor `autoscalerClass`, and takes its bounds from `minReplicas` and
    `maxReplicas`, not from annotations (`ksvc_reconciler.go`).
    """
    found = [
        ignored
        for component, scaler in _standard(review)
        for ignored in _under(review, component, scaler)
    ]
    if review.derive(known_mode) == KNATIVE:
        found = [
            ignored
            for component in review.derive(own_components)
            for ignored in _in_knative(review, component)
        ]
    is_standard = review.derive(known_mode) == STANDARD
    for path, (field, message, fix) in {ignored[0].path: ignored for ignored in found}.items():
        # A leftover of Knative that has no counterpart in Standard mode leaves nothing to do.
        is_leftover = is_standard and not fix and str(field.key).startswith(_KNATIVE_PREFIXES)
        action = Action.AUDIT if is_leftover else None
        yield Problem(field, message, fix, subject=str(path), action=action)


def _under(review: Review, component: Field, scaler: Field) -> _Ignored:
    described = review.derive(mode).described
    for holder in (review.root["metadata"], component):
        for entry in holder["annotations"].entries:
            if str(entry.key).startswith(_KNATIVE_PREFIXES):
                fix = _INSTEAD.get(str(entry.key).partition("/")[2], "")
                yield entry, f"only Knative reads this, and the service is in {described}", fix
    if component["containerConcurrency"]:
        yield component["containerConcurrency"], f"nothing limits concurrency in {described}", ""
    if scaler.text in ("", "hpa"):
        yield from _under_hpa(review, component)
    elif scaler.text in _CLASSES:
        unread = ["scaleTarget"] if scaler.text == "keda" else ["scaleTarget", "autoScaling"]
        for field in (component[key] for key in unread if component[key]):
            yield field, f"the autoscaler class {scaler.text!r} does not read this", ""


def _under_hpa(review: Review, component: Field) -> _Ignored:
    metric, target = component["scaleMetric"], component["scaleTarget"]
    if component["minReplicas"].integer == 0:
        yield component["minReplicas"], "an HPA does not scale to zero, so one Pod stays", _USE_KEDA
    if component["autoScaling"].given:
        skips = not install_of(review).release.lacks(features.SKIPS_OTHER_METRICS)
        for metric_type in component.select("autoScaling.metrics[].type"):
            if skips and metric_type.text != "Resource":
                yield (
                    metric_type,
                    f"KServe leaves a metric of type {metric_type.text!r} out of an HPA",
                    _USE_KEDA,
                )
        for field in filter(None, (metric, target)):
            yield field, "is ignored beside `autoScaling`", ""
    elif metric.text in ("concurrency", "rps"):
        yield metric, f"an HPA cannot scale on {metric.text}", f"Use cpu or memory. Or: {_USE_KEDA}"
    old = annotation_on(review, component, PUBLIC + "metrics")
    if old.text not in ("", metric.text or "cpu"):
        yield old, "KServe does not read this annotation", "Use `scaleMetric`."
    old = annotation_on(review, component, PUBLIC + "targetUtilizationPercentage")
    dropped = old.text and install_of(review).release.lacks(features.UTILIZATION_ANNOTATION)
    if dropped and old.text != str(target.integer or 80):
        yield old, f"{install_of(review).release.title} no longer reads this", "Use `scaleTarget`."


def _in_knative(review: Review, component: Field) -> _Ignored:
    described = review.derive(mode).described
    scaler = annotation_on(review, component, _CLASS)
    for field in filter(None, [scaler, None if scaler else component["autoScaling"]]):
        fix = "Use `scaleMetric` and `scaleTarget` (from v0.9), or Standard mode."
        yield field, f"only Standard mode reads this, and the service is in {described}", fix
    least, most = component["minReplicas"].integer, component["maxReplicas"].integer
    overridden = {
        "min-scale": 1 if least is None else least,
        "minScale": 1 if least is None else least,
        # KServe drops the annotation, unless its list of those to drop was changed.
        "max-scale": most or (None if _passes(review, SCALING + "max-scale") else 0),
        "maxScale": most or None,
        "target": component["scaleTarget"].integer,
        "metric": component["scaleMetric"].text or None,
    }
    for name, value in overridden.items():
        field = annotation_on(review, component, SCALING + name)
        if field.text and value is not None and field.text != str(value):
            done = "drops this" if (name, value) == ("max-scale", 0) else f"sets {value} instead"
            yield field, f"KServe {done}", _INSTEAD[name]


def _passes(review: Review, key: str) -> bool:
    dropped = install_of(review).value("inferenceService", "serviceAnnotationDisallowedList")
    return type(dropped) is list and key not in dropped


@rule(
    "kserve-autoscaler-invalid",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Correct the autoscaling settings.",
)
def autoscaler_invalid(review: Review) -> Iterator[Problem]:
    """In Standard mode, KServe cannot build the component's autoscaler.

    Its webhook checks the class only in the top-level annotations, and the metrics only if a class
    is set there. An unknown class on a component, a `PodMetric` without `podmetric`, a target
    of 0 or less, or a memory target without its type or amount then fails every reconcile
    (`reconcilers/autoscaler`). KEDA without a metric only warns.
    """
    for component, scaler in _standard(review):
        for field, message, fix, meant in _unbuildable(component, scaler):
            yield Problem(
                field,
                f"{message}, so every reconcile fails",
                fix,
                subject=f"{component.key} {message}",
                uncertain=not review.derive(mode).certain,
                remedy=unsafe(field.set(meant)) if meant else None,
            )
        if scaler.text == "keda" and not component["autoScaling"]["metrics"]:
            message = (
                f"the {component.key} has the class keda and no metric, so KEDA cannot scale it"
            )
            yield Problem(component, message, "Set `autoScaling.metrics`.", action=Action.WARN)


def _unbuildable(component: Field, scaler: Field) -> Iterator[tuple[Field, str, str, str]]:
    own, target = component["annotations"][_CLASS], component["scaleTarget"]
    if own.text and own.text not in _CLASSES:
        message = f"{own.text!r} is no autoscaler class"
        yield own, message, f"The classes are {quoted(_CLASSES)}.", nearest(own.text, _CLASSES)
    for metric in component["autoScaling"]["metrics"].objects:
        if metric["type"].text == "PodMetric" and not metric["podmetric"].given:
            yield metric, "a metric of type PodMetric has no `podmetric`", "Add it.", ""
    by_hpa = scaler.text in ("", "hpa") and not component["autoScaling"].given
    on_resource = component["scaleMetric"].text in ("", "cpu", "memory")
    if by_hpa and on_resource and target.integer is not None and target.integer < 1:
        yield target, f"an HPA cannot aim at {target.integer}%", "Use 1 or more.", ""
    if scaler.text in ("", "hpa"):
        for resource in component.select("autoScaling.metrics[].resource"):
            yield from _without_target(resource)


def _without_target(resource: Field) -> Iterator[tuple[Field, str, str, str]]:
    """CPU is always scaled by utilization, and has a default."""
    name, target = resource["name"].text, resource["target"]
    kind = "Utilization" if name == "cpu" else target["type"].text
    if name not in ("cpu", "memory"):
        return
    if kind not in _AMOUNTS:
        message = f"the memory target has {f'the type {kind!r}' if kind else 'no type'}"
        yield target["type"], message, f"Use one of {quoted(_AMOUNTS)}.", ""
    elif not (amount := target[_AMOUNTS[kind]]).given:
        if name == "memory":
            yield amount, f"the memory target of type {kind} has no `{amount.key}`", "Set it.", ""
    elif (value := parse_quantity(amount.value)) is not None and value <= 0:
        yield amount, f"the {name} target is {amount.value}", "Use a value above 0.", ""


@rule(
    "kserve-autoscaler-missing",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(INSTALL, Served(SCALED_OBJECT), Served(COLLECTOR)),
    fix="Install it, or scale in another way.",
)
def autoscaler_missing(review: Review) -> Iterator[Problem]:
    """The service scales with KEDA or on OpenTelemetry metrics, and that is not installed.

    KServe then fails on every reconcile, for want of the CRD (`reconcilers/keda`, `otel`).
    """
    standard = _standard(review)
    keda = [scaler for _, scaler in standard if scaler.text == "keda"]
    collected = [
        field
        for component, _ in standard
        for field in component.select("autoScaling.metrics[].podmetric.metric")
        if field["backend"].text == "opentelemetry" and field["metricNames"]
    ]
    for fields, resource, title in (
        (keda, SCALED_OBJECT, "KEDA"),
        (collected, COLLECTOR, "the OpenTelemetry operator"),
    ):
        if fields and review.cluster.serves(resource) is False:
            message = f"this needs {title}, and the cluster has no {resource}"
            yield Problem(fields[0], message, subject=title)
