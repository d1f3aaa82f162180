"""The autoscalers of an object's workloads, whether the controller builds them or a user does."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.authoring import AUTOSCALER, SCALED_OBJECT, Field, Review, text
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, PHASES, Expansion
from servegate.platform.kubernetes.autoscalers import Autoscaler, autoscalers_of, read_autoscaler

_RESOURCES = ("cpu", "memory")


class Scaled(NamedTuple):
    scaler: Autoscaler
    workload: Built
    # This is None for an autoscaler that a user wrote beside the object.
    built: Built | None = None
    # The autoscaler scales the workload through the object under review.
    is_of_object: bool = False


def scaled_of(review: Review, expansion: Expansion) -> list[Scaled]:
    objects, found = expansion[OBJECTS], []
    workloads = {
        (built.kind, built.name): built
        for built in objects
        if built.kind.name == "Deployment" and not built.is_unknown(("metadata", "name"))
    }
    for built in objects:
        if built.kind in (AUTOSCALER.kind, SCALED_OBJECT.kind):
            scaler = read_autoscaler(built.root)
            name = scaler.spec["scaleTargetRef"]["name"].text
            if workload := workloads.get((scaler.target, name)):
                found.append(Scaled(scaler, workload, built))
    titles = {scaled.scaler.title for scaled in found}
    for (kind, name), workload in workloads.items():
        found += [
            Scaled(scaler, workload)
            for scaler in autoscalers_of(review, name)
            if scaler.target == kind and scaler.title not in titles and not scaler.is_generated
        ]
    if own := review.derive(of_object):
        counted = (
            pods for phase in expansion[PHASES][:1] for pods in phase.pods if pods.is_counted
        )
        for pods in counted:
            found += [Scaled(scaler, pods.workload, is_of_object=True) for scaler in own]
    return found


def of_object(review: Review) -> list[Autoscaler]:
    return [
        scaler for scaler in autoscalers_of(review, review.name) if scaler.target == review.kind
    ]


class ResourceMetric(NamedTuple):
    field: Field
    resource: str
    # Empty for the whole Pod.
    container: str
    is_utilisation: bool


def resource_metrics(scaler: Autoscaler) -> Iterator[ResourceMetric]:
    spec = scaler.spec
    if scaler.kind == AUTOSCALER.kind and not spec["metrics"]:
        # The default, and all that autoscaling/v1 can say.
        yield ResourceMetric(spec, "cpu", "", is_utilisation=True)
    for metric in spec["metrics"].objects:
        source = metric["resource"] or metric["containerResource"]
        share = source["target"]["averageUtilization"] or source["targetAverageUtilization"]
        if source["name"].text in _RESOURCES:
            yield ResourceMetric(source, source["name"].text, source["container"].text, bool(share))
    for trigger in spec["triggers"].objects:
        how = trigger["metricType"].text or text(trigger.value, "metadata", "type")
        container = trigger["metadata"]["containerName"].text
        if trigger["type"].text in _RESOURCES:
            yield ResourceMetric(trigger, trigger["type"].text, container, how == "Utilization")
