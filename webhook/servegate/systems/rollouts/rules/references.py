"""The objects that a Rollout names: whether they exist, and whether its Services fit it."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    DEPLOYMENT,
    SERVICE,
    Action,
    Category,
    Cluster,
    Field,
    Json,
    Problem,
    Resource,
    Review,
    annotations_of,
    kind_of,
    mapping,
    quoted,
    rule,
)
from servegate.platform.ingress.kinds import INGRESS, VIRTUAL_SERVICE
from servegate.systems.rollouts.alb import alb_of
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.features import SELECTOR_CHECK
from servegate.systems.rollouts.ingresses import INGRESSES
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import HASH_LABEL, MANAGED_BY, controller_of, rollout_of


def _referenced_deployment(spec: Field) -> str:
    reference = spec["workloadRef"]
    return reference["name"].text if kind_of(reference.value) == DEPLOYMENT.kind else ""


@rule(
    "rollout-missing-reference",
    since="0.1",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(SERVICE, INGRESSES, VIRTUAL_SERVICE, DEPLOYMENT, *CONTROLLER_NEEDS),
    fix="Create it, or correct the name.",
)
def rollout_missing_reference(review: Review) -> Iterator[Problem]:
    """A Service, Ingress, VirtualService or Deployment that a Rollout names is absent.

    The Rollout is Degraded until the object exists. It may come later in the same apply, so this
    only warns, once for the Rollout.
    """
    rollout, alb = review.derive(rollout_of), review.derive(alb_of)
    named = [(service, SERVICE, "", service.text) for service in rollout.services]
    if alb:
        named += [(alb.field, INGRESS, "", name) for name in alb.listed]
    named += [(rollout.routing["nginx"], INGRESS, "", name) for name in rollout.nginx_ingresses]
    named += [
        (reference.field, VIRTUAL_SERVICE, reference.namespace, reference.name)
        for reference in rollout.virtual_services
    ]
    if deployment := _referenced_deployment(rollout.spec):
        named.append((rollout.spec["workloadRef"], DEPLOYMENT, "", deployment))
    missing: dict[str, list[str]] = {}
    fields = []
    for field, resource, namespace, name in named:
        if not _exists(review.cluster, resource, namespace or review.namespace, name):
            missing.setdefault(resource.kind.name, []).append(f"{namespace}/{name}".lstrip("/"))
            fields.append(field)
    if missing:
        objects = "; ".join(f"{kind} {quoted(names)}" for kind, names in missing.items())
        yield Problem(
            fields[0] if len({entry.path for entry in fields}) == 1 else review.spec,
            f"the Rollout will be Degraded until these exist: {objects}",
            magnitude=len(fields),
        )


def _exists(cluster: Cluster, resource: Resource, namespace: str, name: str) -> bool:
    if not cluster.supplies(resource):
        return True
    if resource is INGRESS:
        return cluster.view(INGRESSES)(namespace, name) is not None
    return cluster.get(resource, namespace, name) is not None


def _pod_labels(review: Review) -> Json | None:
    """None where the template is in an object that we do not have."""
    spec = review.derive(rollout_of).spec
    if spec["workloadRef"].given:
        workload = review.cluster.get(DEPLOYMENT, review.namespace, _referenced_deployment(spec))
        if workload is None:
            return None
        spec = Field(workload)["spec"]
    return spec.at("template.metadata.labels").mapping


@rule(
    "rollout-service",
    since="0.1",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(SERVICE, DEPLOYMENT, *CONTROLLER_NEEDS),
    fix="Select only on labels of the pod template, and give each Rollout Services of its own.",
)
def rollout_service(review: Review) -> Iterator[Problem]:
    """A Service selects other pods than the Rollout's, or belongs to another Rollout.

    From 1.2 every label in the Service's selector must be in the pod template, which with
    `workloadRef` is the Deployment's. Labels from `stableMetadata` or `canaryMetadata` do not
    count. Either fault turns the Rollout Degraded.
    """
    for field in review.derive(rollout_of).services:
        name = field.text
        service = review.cluster.get(SERVICE, review.namespace, name)
        if service is None:
            continue
        manager = annotations_of(service).get(MANAGED_BY)
        if manager is not None and manager != review.name:
            yield Problem(
                field,
                f"Service {name!r} is managed by Rollout {manager!r}, so this one will be Degraded",
                "Use another Service. After a rename, delete the old Rollout.",
                subject=f"manager {name}",
            )
        labels = review.derive(_pod_labels)
        if labels is None or review.derive(controller_of).may_lack(SELECTOR_CHECK):
            continue
        # `rollout-spec` reports a label that the Rollout's own selector asks of its template.
        has_template = not review.spec["workloadRef"].given
        asked = review.spec.at("selector.matchLabels").mapping if has_template else {}
        unmatched = [
            f"{key}={value}"
            for key, value in mapping(service, "spec", "selector").items()
            if key != HASH_LABEL and value not in (labels.get(key), asked.get(key))
        ]
        if unmatched:
            yield Problem(
                field,
                f"Service {name!r} selects on {quoted(unmatched)}, which the pod template lacks, "
                "so the Rollout will be Degraded",
                "Remove it from the selector, or add it to the template; `stableMetadata` and "
                "`canaryMetadata` do not count.",
                subject=f"selector {name}",
                magnitude=len(unmatched),
            )
