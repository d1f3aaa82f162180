"""A Canary as Flagger reads it: its router and its strategy."""

from enum import Enum, auto
from functools import reduce

from msgspec import Struct

from servegate.engine.cluster import Unreadable
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.versions import Basis, VersionRange
from servegate.systems.flagger.controller import INSTANCES_BY_SCOPE, Instance, instances_for
from servegate.systems.flagger.features import FLAGGER, TCP_ROUTES
from servegate.systems.flagger.queries import BUILT_IN

CANARY_NEEDS = (INSTANCES_BY_SCOPE,)

_KNATIVE_SERVICE = ("serving.knative.dev/v1", "Service")
_WITHOUT_MIRRORS = (
    *("apisix", "appmesh", "contour", "knative", "kuma"),
    *("linkerd", "nginx", "osm", "skipper", "traefik"),
)
_PREFIXES_WITHOUT_MIRRORS = ("appmesh:v1beta2", "gloo", *(f"smi:v1alpha{n}" for n in (1, 2, 3)))
_PROVIDER_OF_BACKEND = {
    **{name: name for name in ("apisix", "appmesh", "istio", "nginx", "traefik")},
    "gateway-api": "gatewayapi:v1",
    "smi": "smi:v1alpha1",
}


class Router(Enum):
    ISTIO = auto()
    GATEWAY_API = auto()
    # The provider `kubernetes`, which only swaps Services.
    NONE = auto()
    WITHOUT_MIRRORS = auto()
    UNKNOWN = auto()


class Strategy(Enum):
    SKIPPED = auto()
    A_B = auto()
    BLUE_GREEN = auto()
    PROGRESSIVE = auto()


class Canary(Struct, frozen=True):
    spec: Field
    analysis: Field
    router: Router
    provider: str
    # Where the provider comes from, if not from the Canary.
    source: str
    # How we know the provider.
    basis: Basis
    # The release of every instance that drives the Canary.
    release: VersionRange
    instances: list[Instance]
    service: Field
    # Names the Service that clients call, and the route that Flagger writes.
    apex: Field
    strategy: Strategy
    analyses: bool
    # `gatewayapi` for `gatewayapi:v1`. Empty if the provider is unknown or only assumed.
    family: str

    @property
    def metrics(self) -> list[Field]:
        return self.analysis["metrics"].objects if self.analyses else []

    @property
    def built_in_metrics(self) -> list[Field]:
        return [metric for metric in self.metrics if metric["name"].text in BUILT_IN]

    @property
    def webhooks(self) -> list[Field]:
        return self.analysis["webhooks"].objects if self.analyses else []

    @property
    def targets_knative(self) -> bool:
        target = self.spec["targetRef"]
        return (target["apiVersion"].text, target["kind"].text) == _KNATIVE_SERVICE

    @property
    def provider_is_known(self) -> bool:
        return self.router is not Router.UNKNOWN and self.basis is not Basis.ASSUMED

    @property
    def provider_title(self) -> str:
        return f"the provider {self.provider!r}{self.source}"

    @property
    def mirrors(self) -> bool:
        return self.analysis["mirror"].is_true

    @property
    def has_steps(self) -> bool:
        weights = [self.analysis["stepWeight"], self.analysis["stepWeights"][0]]
        return any((weight.integer or 0) > 0 for weight in weights)

    @property
    def is_tcp(self) -> bool:
        """Whether the route is for TCP. False if the release is known to write an HTTP route all
        the same.
        """
        protocol = self.service["appProtocol"].text.lower()
        return protocol == "tcp" and not self.release.lacks(TCP_ROUTES)

    @property
    def canary_service(self) -> str:
        return f"{self.apex.text}-canary"


def _router(provider: str) -> Router:
    """As `MeshRouter` in `pkg/router/factory.go`, where what is not recognised is Istio."""
    if not provider:
        return Router.UNKNOWN
    if provider == "kubernetes":
        return Router.NONE
    if provider.startswith("gatewayapi:v1"):
        return Router.GATEWAY_API
    if provider in _WITHOUT_MIRRORS or provider.startswith(_PREFIXES_WITHOUT_MIRRORS):
        return Router.WITHOUT_MIRRORS
    return Router.ISTIO


def _default_provider(instances: list[Instance], review: Review) -> tuple[str, str, Basis]:
    """Flagger's own flag. A declared backend is only a guess: it may be another system's."""
    if instances:
        agreed = len({instance.provider for instance in instances}) == 1
        source = f", the default of {instances[0].title},"
        return (instances[0].provider if agreed else ""), source, Basis.OBSERVED
    declared = [
        backend for backend in review.settings.backends if backend.name in _PROVIDER_OF_BACKEND
    ]
    if len({backend.name for backend in declared}) != 1:
        return "", "", Basis.ASSUMED
    source = f", assumed from the backend declared {declared[0].source},"
    return _PROVIDER_OF_BACKEND[declared[0].name], source, Basis.ASSUMED


def _strategy(spec: Field, router: Router) -> Strategy:
    analysis = spec["analysis"]
    if spec["skipAnalysis"].is_true or not analysis.mapping:
        return Strategy.SKIPPED
    if router is Router.NONE:
        return Strategy.BLUE_GREEN
    if (analysis["iterations"].integer or 0) <= 0:
        return Strategy.PROGRESSIVE
    return Strategy.A_B if analysis["match"] else Strategy.BLUE_GREEN


def canary_of(review: Review) -> Canary:
    spec = review.spec
    try:
        instances = instances_for(review.namespace, review.cluster)
    except Unreadable:
        instances = []
    provider, source, basis = spec["provider"].text, "", Basis.OBSERVED
    if not provider:
        provider, source, basis = _default_provider(instances, review)
    seen = reduce(
        VersionRange.__or__, [instance.release for instance in instances] or [FLAGGER.unknown()]
    )
    release = review.settings.release(seen)
    router = _router(provider)
    strategy, service = _strategy(spec, router), spec["service"]
    return Canary(
        *(spec, spec["analysis"], router, provider, source, basis, release, instances),
        service=service,
        apex=service["name"] if service["name"].text else spec["targetRef"]["name"],
        strategy=strategy,
        analyses=strategy is not Strategy.SKIPPED,
        family="" if basis is Basis.ASSUMED else provider.partition(":")[0],
    )
