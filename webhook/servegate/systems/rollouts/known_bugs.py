"""What the conditions in `known_bugs.toml` may name."""

from collections.abc import Iterator
from itertools import pairwise

from servegate.engine.authoring import DEPLOYMENT, Field, Review, text
from servegate.platform.ingress.kinds import INGRESS, VIRTUAL_SERVICE
from servegate.platform.ingress.router_kinds import MAPPING
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.platform.kubernetes.autoscalers import AUTOSCALER_NEEDS
from servegate.systems.rollouts import kinds
from servegate.systems.rollouts.alb import alb_of
from servegate.systems.rollouts.denials import UPSTREAM
from servegate.systems.rollouts.features import ARGO_ROLLOUTS
from servegate.systems.rollouts.ingresses import existing
from servegate.systems.rollouts.istio_routes import existing_virtual_services, own_routes
from servegate.systems.rollouts.model import rollout_of
from servegate.systems.rollouts.pods import own_autoscalers, template_of


def _step_replicas(review: Review) -> list[int]:
    """The canary Pods that each step with a weight asks for."""
    replicas = review.spec["replicas"].value
    full = review.spec["strategy"]["canary"]["trafficRouting"]["maxTrafficWeight"].value or 100
    if not (isinstance(replicas, int) and isinstance(full, int)):
        return []
    weights = (weight.value for weight in review.spec.select("strategy.canary.steps[].setWeight"))
    return [
        -(-weight * replicas // full) for weight in weights if isinstance(weight, int) and weight
    ]


def _sole_routes(review: Review) -> Iterator[Field]:
    """The named routes that are chosen by being the only one, each at its VirtualService's name."""
    for reference, found in review.derive(existing_virtual_services):
        routes = [] if reference.routes else own_routes(found, review.derive(rollout_of))
        if len(routes) == 1 and (name := text(routes[0], "name")):
            names = {"name": name, "holder": reference.name}
            yield Field(names, reference.field.parent, reference.field.key)


def _albs_without_stable(review: Review) -> Iterator[Field]:
    """The names of the listed ALB Ingresses that have no rule to the stable Service."""
    if alb := review.derive(alb_of):
        for ingress in existing(review.cluster, review.namespace, alb.listed):
            if not ingress.backends_to(review.derive(rollout_of).stable):
                yield Field(ingress.name, alb.config, alb.field.key)


def _analyses_after_analyses(review: Review) -> list[Field]:
    """The analysis steps that directly follow another."""
    analyses = (step["analysis"] for step in review.spec.select("strategy.canary.steps[]"))
    return [second for first, second in pairwise(analyses) if first.given and second.given]


def _header_routes_set_again(review: Review) -> Iterator[Field]:
    """The steps that set a header route which an earlier step has left in place."""
    in_place: set[str] = set()
    for route in review.spec.select("strategy.canary.steps[].setHeaderRoute"):
        name = route["name"].text
        if not route["match"].value:
            in_place.discard(name)
        elif name in in_place:
            yield route
        else:
            in_place.add(name)


def _router_names(review: Review, *paths: str) -> list[Field]:
    routing = review.spec.at("strategy.canary.trafficRouting")
    return [name for path in paths for name in routing.select(path)]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.rollouts",
    ARGO_ROLLOUTS,
    UPSTREAM,
    (kinds.ROLLOUT, kinds.ANALYSIS_TEMPLATE, kinds.CLUSTER_ANALYSIS_TEMPLATE, kinds.EXPERIMENT),
    Vocabulary(
        {
            "soleRoute": _sole_routes,
            "albWithoutStable": _albs_without_stable,
            "stepReplicas": _step_replicas,
            "analysisAfterAnalysis": _analyses_after_analyses,
            "headerRouteSetAgain": _header_routes_set_again,
            "virtualServiceName": lambda review: _router_names(
                review, "istio.virtualService.name", "istio.virtualServices[].name"
            ),
            "albIngressName": lambda review: _router_names(
                review, "alb.ingress", "alb.ingresses[]"
            ),
            "fewestReplicas": lambda review: [
                autoscaler.least for autoscaler in review.derive(own_autoscalers)
            ],
            "pod": lambda review: [review.derive(template_of)["spec"]],
            "autoscaled": lambda review: [bool(review.derive(own_autoscalers))],
        },
        (INGRESS, VIRTUAL_SERVICE, MAPPING, DEPLOYMENT, kinds.ANALYSIS_TEMPLATE),
        {
            "canary": "spec.strategy.canary",
            "blueGreen": "spec.strategy.blueGreen",
            "routing": "canary.trafficRouting",
            "step": "canary.steps[:]",
            "metric": "spec.metrics[:]",
        },
    ),
    AUTOSCALER_NEEDS,
)
