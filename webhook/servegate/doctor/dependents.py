"""The stored objects that would behave differently without servegate."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.cluster import Cluster, Resource
from servegate.engine.objects import Json, annotations_of, text
from servegate.engine.resources import SERVING_POLICY
from servegate.engine.wording import quoted
from servegate.ingress.kinds import HTTP_ROUTE
from servegate.systems.kserve.controller import REACH_NEEDS, reach_in
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import components, storage_uris
from servegate.systems.kserve.rules.mirrors import MIRRORED
from servegate.systems.kserve.rules.shadows import SHADOW_OF
from servegate.systems.rollouts.additions import ADDED_ROUTES, last_applied
from servegate.systems.rollouts.alb import AUTO
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import read
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import predictors_of

NEEDS = REACH_NEEDS
_COMMIT_RENDERED = "Commit the output of `servegate render` for it."


class Dependence(NamedTuple):
    # What would happen.
    message: str
    # What to do first.
    fix: str


def _seldon(deployment: Json, _namespace: str, _cluster: Cluster) -> Iterator[Dependence]:
    if demoted := [each.name for each in predictors_of(deployment) if each.demoted]:
        yield Dependence(
            f"{quoted(demoted)} would get no more requests once the operator rewrites the route,"
            " and Seldon would reject a manifest with several `shadow: true`",
            "Commit and apply a manifest with one shadow. The output of `servegate render` would"
            " still apply, but its other shadows would idle, unguarded.",
        )


def _service(service: Json, namespace: str, cluster: Cluster) -> Iterator[Dependence]:
    if primary := text(annotations_of(service), SHADOW_OF):
        yield Dependence(
            f"it would get no more copies once KServe rewrites the route of {primary!r}",
            f"Remove it, or its annotation {SHADOW_OF}, while servegate can still tidy the route.",
        )
    has_model = any(any(storage_uris(component)) for _, component in components(service))
    if has_model and (reach := reach_in(namespace, cluster)).skipped:
        yield Dependence(
            f"its new Pods would start without a model: KServe skips the namespace, {reach.why}",
            "Change the namespace's labels so that KServe sees it, or move the InferenceService.",
        )


def _route(route: Json, _namespace: str, _cluster: Cluster) -> Iterator[Dependence]:
    if mirrored := text(annotations_of(route), MIRRORED):
        yield Dependence(
            f"its mirrors to {mirrored} would no longer follow the shadows",
            "Remove the shadows first; servegate then takes their mirrors off.",
        )


def _rollout(rollout: Json, _namespace: str, _cluster: Cluster) -> Iterator[Dependence]:
    if annotations_of(rollout).get(AUTO) == "auto":
        yield Dependence(
            "the ALB Ingresses that servegate lists for it could drop out at the next apply, and a"
            " new ALB would get no canary traffic",
            f"{_COMMIT_RENDERED} Give it the Ingresses as input too.",
        )
    stored = read(rollout)
    used = {step.name for step in stored.route_steps} & stored.managed_routes
    applied, recorded = last_applied(rollout), ADDED_ROUTES.recorded(rollout)
    if added := sorted(recorded or used - read(applied).managed_routes):
        certain = recorded or applied
        lacks = "its manifest lacks" if certain else "if its manifest lacks"
        yield Dependence(
            f"{lacks} {quoted(added)} in `managedRoutes`, {'so ' if certain else ''}a later apply"
            " could leave it with an InvalidSpec",
            _COMMIT_RENDERED,
        )


def _policy(_policy: Json, _namespace: str, _cluster: Cluster) -> Iterator[Dependence]:
    yield Dependence(
        "it would no longer be enforced, and deleting install.yaml deletes it with its CRD",
        "Keep a copy in Git, then delete it.",
    )


_BY_RESOURCE = {
    SELDON_DEPLOYMENT: _seldon,
    INFERENCE_SERVICE: _service,
    HTTP_ROUTE: _route,
    ROLLOUT: _rollout,
    SERVING_POLICY: _policy,
}
SUBJECTS = tuple(_BY_RESOURCE)


def dependences(resource: Resource, obj: Json, cluster: Cluster) -> Iterator[Dependence]:
    return _BY_RESOURCE[resource](obj, text(obj, "metadata", "namespace"), cluster)
