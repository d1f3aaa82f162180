"""The target and its primary, and their autoscalers (`pkg/canary`)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from servegate.engine.kinds import AUTOSCALER, DEPLOYMENT, SCALED_OBJECT
from servegate.engine.references import Reference, follow
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.path_rules import PathRules
from servegate.objects.paths import Key
from servegate.objects.raw import Json, dig
from servegate.platform.expansion.built import Built, Derived, Unknown, edited
from servegate.platform.pods.references import CONFIG_PATTERNS
from servegate.systems.flagger.model import canary_of
from servegate.systems.flagger.target import TARGET_NEEDS, Target, canary_replicas, target_of

WORKLOAD_NEEDS = (*TARGET_NEEDS, AUTOSCALER, SCALED_OBJECT)
SCALERS = {resource.kind.name: resource for resource in (AUTOSCALER, SCALED_OBJECT)}
# The keys of an autoscaler's bounds, and their defaults.
_BOUNDS = {
    AUTOSCALER: (("minReplicas", 1), ("maxReplicas", None)),
    SCALED_OBJECT: (("minReplicaCount", 0), ("maxReplicaCount", 100)),
}
_COPIED = ("progressDeadlineSeconds", "minReadySeconds", "revisionHistoryLimit")
# No node has this label, which is how Flagger stops the Pods of a DaemonSet.
_SCALE_TO_ZERO = "flagger.app/scale-to-zero"
_RENAMED = "Flagger makes a copy whose name ends in -primary, unless the original opts out"
_SPREADING = (
    *("topologySpreadConstraints[].labelSelector", "affinity.podAntiAffinity.*[].labelSelector"),
    "affinity.podAntiAffinity.*[].podAffinityTerm.labelSelector",
)
_config_names = PathRules(
    (pattern, lambda named: [named["secretName" if "secretName" in named else "name"]])
    for patterns in CONFIG_PATTERNS.values()
    for pattern in patterns
)

Replacements = list[tuple[tuple[Key, ...], Any]]


class Sized(NamedTuple):
    """A workload, and how many Pods it has whenever it has any. None is unknown."""

    workload: Built
    least: int | None
    most: int | None


class Workloads(NamedTuple):
    canary: Sized
    primary: Sized
    # The target's autoscaler, which Flagger only reads or pauses, and the primary's.
    autoscalers: list[Built]


def workloads_of(review: Review) -> Workloads | None:
    """None where Flagger finds no target or no label to select by, and so builds nothing."""
    target = review.derive(target_of)
    if target is None or not target.label:
        return None
    named = review.spec["autoscalerRef"]
    replicas = canary_replicas(review, target)
    sizes = [(None, None)] * 2 if named else [(replicas, replicas)] * 2
    autoscalers = []
    if resource := SCALERS.get(named["kind"].text):
        scaler = follow(review, named["name"], resource, optional=True)
        scaled = dig(scaler.object, "spec", "scaleTargetRef", "name")
        if scaled == target.field.text:
            autoscalers = _autoscalers(review, target, scaler)
            sizes = [_bounds(built, scaler) for built in autoscalers]
    return Workloads(
        Sized(_canary(review, target, sizes[0][0] or replicas), *sizes[0]),
        Sized(_primary(review, target, None if named else replicas), *sizes[1]),
        autoscalers,
    )


def _header(review: Review, source: Field, name: Any, labels: Any) -> Json:
    metadata = {"name": name, "namespace": review.namespace, "labels": labels}
    return {"apiVersion": source["apiVersion"], "kind": source["kind"], "metadata": metadata}


def _canary(review: Review, target: Target, replicas: int | None) -> Built:
    """The target as it is during a release."""
    spec, metadata = target.root["spec"], target.root["metadata"]
    template = _replaced(target.template, list(_running(target.template)))
    tree = _header(review, target.root, metadata["name"], metadata["labels"])
    tree["spec"] = edited(spec, template=template, replicas=replicas)
    return Built(tree, target.field, [target.reference])


def _primary(review: Review, target: Target, replicas: int | None) -> Built:
    spec, template = target.root["spec"], target.template
    value = Derived(f"{target.value}-primary", spec["selector"]["matchLabels"][target.label])
    labels = Unknown("Flagger's -include-label-prefix may add some", {target.label: value})
    changes: Replacements = [
        (("metadata", "labels", target.label), value),
        *(
            (entry.path[2:], None)
            for key in ("labels", "annotations")
            for entry in template["metadata"][key].entries
            if not is_copied(entry)
        ),
        *_running(template),
        *_spread(target),
    ]
    if all(instance.tracks_config for instance in review.derive(canary_of).instances):
        names = filter(None, _config_names(template["spec"]))
        changes += [(name.path[2:], Unknown(_RENAMED, name)) for name in names]
    name = Derived(f"{target.field.text}-primary", target.field)
    tree = _header(review, target.root, name, labels)
    tree["spec"] = Derived(
        {
            **{key: spec[key] for key in (*_COPIED, "strategy", "updateStrategy") if key in spec},
            "replicas": replicas,
            "selector": {"matchLabels": {target.label: value}},
            "template": _replaced(template, changes),
        },
        spec,
        same_shape=True,
    )
    return Built(tree, target.field, [target.reference])


def is_copied(entry: Field) -> bool:
    """Flagger leaves Flux's labels and annotations behind, or Flux would prune the copies."""
    return "toolkit.fluxcd.io" not in str(entry.key)


def _running(template: Field) -> Iterator[tuple[tuple[Key, ...], None]]:
    if _SCALE_TO_ZERO in template["spec"]["nodeSelector"]:
        yield ("spec", "nodeSelector", _SCALE_TO_ZERO), None


def _spread(target: Target) -> Iterator[tuple[tuple[Key, ...], Derived]]:
    """As `appendPrimarySuffixToValuesIfNeeded`, which goes by the target's name."""
    pod = target.template["spec"]
    spreads = "affinity" in pod or "topologySpreadConstraints" in pod
    if not spreads or target.reference.resource is not DEPLOYMENT:
        return
    for selector in (found for pattern in _SPREADING for found in pod.select(pattern)):
        values = [selector["matchLabels"][label] for label in target.candidates]
        for expression in selector["matchExpressions"].objects:
            values += expression["values"] if expression["key"].text in target.candidates else ()
        for value in values:
            if value.text == target.field.text:
                yield value.path[2:], Derived(f"{value.text}-primary", value)


def _replaced(source: Field, changes: Replacements) -> Any:
    """`source` with other values at some paths below it."""
    if not changes:
        return source
    below: dict[Key, Replacements] = defaultdict(list)
    for path, value in changes:
        if not path:
            return value
        below[path[0]].append((path[1:], value))
    if isinstance(source.value, list) and all(isinstance(key, int) for key in below):
        return Derived([_replaced(item, below[item.key]) for item in source], source, True)
    replaced = {str(key): _replaced(source[key], inner) for key, inner in below.items()}
    kept = {str(entry.key): entry for entry in source.entries}
    return Derived(kept | replaced, source, same_shape=True)


def _autoscalers(review: Review, target: Target, scaler: Reference) -> list[Built]:
    """As `hpa_reconciler.go` and `scaled_object_reconciler.go`."""
    source, named = Field(scaler.object), review.spec["autoscalerRef"]
    spec, metadata = source["spec"], source["metadata"]
    own = _header(review, source, metadata["name"], metadata["labels"]) | {"spec": spec}
    changes: Replacements = [
        (("scaleTargetRef", "name"), Derived(f"{target.field.text}-primary", target.field))
    ]
    overrides = (named["primaryScalerReplicas"][key] for key in ("minReplicas", "maxReplicas"))
    for (key, _), override in zip(_BOUNDS[scaler.resource], overrides, strict=True):
        changes += [((key,), override)] if override.given else []
    if scaler.resource is SCALED_OBJECT:
        changes += _for_keda(spec, target.field.text, named["primaryScalerQueries"])
    labels = {entry.key: entry for entry in metadata["labels"].entries if is_copied(entry)}
    name = Derived(f"{scaler.name}-primary", scaler.field)
    primary = _header(review, source, name, labels or None) | {"spec": _replaced(spec, changes)}
    return [Built(tree, scaler.field, [scaler]) for tree in (own, primary)]


def _for_keda(spec: Field, target: str, queries: Field) -> Iterator[tuple[tuple[Key, ...], Any]]:
    if name := spec.at("advanced.horizontalPodAutoscalerConfig.name"):
        yield name.path[1:], Derived(f"{name.text}-primary", name)
    for trigger in spec["triggers"].objects:
        query = trigger["metadata"]["query"]
        if own := queries[trigger["name"].text]:
            yield query.path[1:], own
        elif query.text and not queries.given:
            primary = f"{target}-primary"
            parts = (part.replace(target, primary) for part in query.text.split(f"{target}-canary"))
            yield query.path[1:], Derived(primary.join(parts), query)


def _bounds(autoscaler: Built, scaler: Reference) -> tuple[int | None, int | None]:
    spec = autoscaler.root["spec"]
    least, most = (
        spec[key].integer if key in spec else default for key, default in _BOUNDS[scaler.resource]
    )
    return least, most
