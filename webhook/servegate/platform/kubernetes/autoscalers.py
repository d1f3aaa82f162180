"""HorizontalPodAutoscalers and KEDA's ScaledObjects, by the name of what they scale."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.cluster import Index
from servegate.engine.kinds import AUTOSCALER, DEPLOYMENT, SCALED_OBJECT
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, Kind, controller_of, kind_of, namespace_of, text


class Autoscaler(NamedTuple):
    # Such as "ScaledObject 'shop'".
    title: str
    target: Kind
    least: int
    most: int
    spec: Field
    kind: Kind
    # A controller made the autoscaler.
    is_generated: bool


def _target(obj: Json) -> Iterator[str]:
    # KEDA's own HPA says nothing that its ScaledObject does not.
    if kind_of(controller_of(obj)) != SCALED_OBJECT.kind:
        yield f"{namespace_of(obj)}/{text(obj, 'spec', 'scaleTargetRef', 'name')}"


AUTOSCALER_NEEDS = (
    Index(AUTOSCALER, _target, family="scalers"),
    Index(SCALED_OBJECT, _target, family="scalers"),
)


def read_autoscaler(root: Field) -> Autoscaler:
    obj, spec = root.mapping, root["spec"]
    title, kind = f"{text(obj, 'kind')} {text(obj, 'metadata', 'name')!r}", kind_of(obj)
    reference = spec["scaleTargetRef"]
    target = kind_of(reference.value)
    if kind == AUTOSCALER.kind:
        least = spec["minReplicas"].integer or 1
        most = spec["maxReplicas"].integer or least
    else:
        group = target.group if reference["apiVersion"] else DEPLOYMENT.kind.group
        target = Kind(group, target.name or DEPLOYMENT.kind.name)
        least, most = spec["minReplicaCount"].integer or 0, spec["maxReplicaCount"].integer or 100
    return Autoscaler(title, target, least, most, spec, kind, bool(controller_of(obj)))


def autoscalers_of(review: Review, name: str) -> list[Autoscaler]:
    """The autoscalers of the review's namespace whose target has this name, whatever its kind."""
    key, lookup = f"{review.namespace}/{name}", review.cluster.lookup
    return [read_autoscaler(Field(obj)) for index in AUTOSCALER_NEEDS for obj in lookup(index, key)]
