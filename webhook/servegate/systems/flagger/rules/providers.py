"""What each provider needs of a Canary, and of the cluster (`pkg/router`)."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    AUTOSCALER,
    DAEMON_SET,
    DEPLOYMENT,
    SCALED_OBJECT,
    SERVICE,
    Action,
    Category,
    Problem,
    Resource,
    Review,
    Served,
    nearest,
    quoted,
    rule,
    suggestion,
)
from servegate.platform.ingress.kinds import HTTP_ROUTE, INGRESS, VIRTUAL_SERVICE
from servegate.platform.ingress.router_kinds import (
    APISIX_ROUTE,
    MESH_ROUTER,
    TRAEFIK_SERVICE,
    TRAFFIC_SPLIT,
)
from servegate.platform.kubernetes.permissions import (
    PERMISSION_NEEDS,
    account_of,
    lacking,
    rules_of,
)
from servegate.systems.flagger.features import GATEWAY_CORS, ISTIO_PRIMARY_COOKIE, TRAEFIK_IO
from servegate.systems.flagger.kinds import CANARY, GLOO_ROUTE_TABLE, HTTP_PROXY, KUMA_ROUTE
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, canary_of
from servegate.systems.flagger.providers import STAYS, family_of, who_lacks_provider

_NEEDS = {
    "gatewayapi": "service.gatewayRefs",
    "nginx": "ingressRef.name",
    "skipper": "ingressRef.name",
    "apisix": "routeRef.name",
}
_WRITES = {
    "istio": VIRTUAL_SERVICE,
    "gatewayapi": HTTP_ROUTE,
    "nginx": INGRESS,
    "skipper": INGRESS,
    "apisix": APISIX_ROUTE,
    "appmesh": MESH_ROUTER,
    "contour": HTTP_PROXY,
    "gloo": GLOO_ROUTE_TABLE,
    "kuma": KUMA_ROUTE,
    "traefik": TRAEFIK_SERVICE,
    **dict.fromkeys(("linkerd", "osm", "smi"), TRAFFIC_SPLIT),
}
_PROVIDERS = (
    *sorted(_WRITES.keys() - {"gatewayapi", "smi"}),
    *("appmesh:v1beta2", "gatewayapi:v1", "gatewayapi:v1beta1", "knative", "kubernetes"),
    *("smi:v1alpha1", "smi:v1alpha2", "smi:v1alpha3"),
)
# A rewrite, a match and hosts that ask for what every route does anyway.
_NO_CHANGE = ({"uri": "/"}, [{"uri": {"prefix": "/"}}], ["*"])
# The providers that read a field of `spec`.
_READERS = {
    "ingressRef": ("nginx", "skipper"),
    "routeRef": ("apisix",),
    "upstreamRef": ("gloo",),
    "service.gatewayRefs": ("gatewayapi",),
    "service.gateways": ("istio", "smi"),
    "service.hosts": ("istio", "gatewayapi", "appmesh", "smi"),
    "service.delegation": ("istio",),
    "service.trafficPolicy": ("istio",),
    "service.retries": ("istio", "appmesh", "contour"),
    **dict.fromkeys(("service.meshName", "service.backends"), ("appmesh",)),
    **dict.fromkeys(
        ("service.match", "service.timeout"), ("istio", "gatewayapi", "appmesh", "contour")
    ),
    **dict.fromkeys(
        ("service.rewrite", "service.headers", "service.corsPolicy"), ("istio", "gatewayapi")
    ),
}
_GATEWAY_OPERATORS = {
    "uri": ("exact", "prefix", "regex"),
    "method": ("exact",),
    "headers.*": ("exact", "regex"),
    "queryParams.*": ("exact", "regex"),
}


@rule(
    "flagger-provider-unknown",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=CANARY_NEEDS,
    fix="Use a provider that this release has, or upgrade Flagger.",
)
def flagger_provider_unknown(review: Review) -> Iterator[Problem]:
    """Flagger does not know the provider, and writes Istio's routes instead.

    `MeshRouter` in `pkg/router/factory.go` takes every name that it does not know for Istio.
    """
    canary = review.derive(canary_of)
    if canary.family and (who := who_lacks_provider(canary)) and "$" not in canary.provider:
        field, meant = review.spec["provider"], nearest(canary.provider, _PROVIDERS)
        meant = meant if who == "Flagger" else ""
        yield Problem(
            field,
            f"{who} does not know {canary.provider_title} and takes it for Istio",
            suggestion(meant),
        )


@rule(
    "flagger-provider-needs",
    since="0.2",
    on=CANARY,
    action=Action.DENY,
    category=Category.INVALID,
    reads=CANARY_NEEDS,
    fix="Set the field, or use another provider.",
)
def flagger_provider_needs(review: Review) -> Iterator[Problem]:
    """The provider's router refuses the Canary, which stays Initializing.

    The Gateway API needs `gatewayRefs`, and matches it can express; NGINX and Skipper an
    `ingressRef`; APISIX a `routeRef`; `appmesh` a `meshName`. An Istio delegate has no hosts or
    gateways (`pkg/router`). Flagger has by then scaled the target to zero.
    """
    canary = review.derive(canary_of)
    family, service, provider = family_of(canary), canary.service, canary.provider_title
    needed = "service.meshName" if family and canary.provider == "appmesh" else _NEEDS.get(family)
    if needed and not review.spec.at(needed):
        yield Problem(review.spec.at(needed), f"{provider} needs `{needed}`, so {STAYS}")
    if family == "istio" and service["delegation"].is_true:
        for field in filter(None, (service["hosts"], service["gateways"])):
            fix = "Put it on the VirtualService that delegates, or remove `delegation`."
            message = f"a delegate cannot have {field.key}, so {STAYS}"
            yield Problem(field, message, fix, str(field.key))
    for pattern, operators in _GATEWAY_OPERATORS.items() if family == "gatewayapi" else ():
        for field in service["match"].select(f"[].{pattern}"):
            if not any(field[operator] for operator in operators):
                message = f"the Gateway API cannot express this match, so {STAYS}"
                yield Problem(field, message, f"Use {' or '.join(operators)}.", str(field.key))


@rule(
    "flagger-field-ignored",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=CANARY_NEEDS,
    fix="Set it on your own route or ingress, or use a provider that reads it.",
)
def flagger_field_ignored(review: Review) -> Iterator[Problem]:
    """A routing field belongs to another provider, and is ignored.

    Hosts, matches, rewrites, retries and timeouts reach only the routers that write them
    (`pkg/router`). Of a CORS policy, the Gateway API takes `allowOrigin` and not `allowOrigins`.
    Istio's router reads `primaryCookieName` from 1.43.
    """
    canary = review.derive(canary_of)
    if not (family := family_of(canary)):
        return
    ignored = [
        field
        for path, readers in _READERS.items()
        if family not in readers and (field := review.spec.at(path))
    ]
    if ignored:
        names = quoted(entry.key for entry in ignored)
        wanted = [field for field in ignored if field.value not in _NO_CHANGE]
        yield Problem(
            (wanted or ignored)[0],
            f"{canary.provider_title} ignores {names}",
            magnitude=len(ignored),
            action=None if wanted else Action.AUDIT,
        )
    # Where the whole policy is left out, a known bug says so, and `allowOrigin` would not help.
    writes_cors = canary.provider == "gatewayapi:v1" and not canary.release.lacks(GATEWAY_CORS)
    if writes_cors and (origins := canary.service.at("corsPolicy.allowOrigins")):
        message = f"{canary.provider_title} ignores 'allowOrigins'"
        fix = "List them as plain strings under `allowOrigin`."
        yield Problem(origins, message, fix, "allowOrigins")
    cookie = canary.analysis.at("sessionAffinity.primaryCookieName")
    if cookie and family == "istio" and canary.release.lacks(ISTIO_PRIMARY_COOKIE):
        message = f"with Istio, {canary.release.described} ignores 'primaryCookieName'"
        yield Problem(cookie, message, "Upgrade Flagger to 1.43, or remove it.", "cookie")


@rule(
    "flagger-provider-not-installed",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(
        *CANARY_NEEDS,
        *(Served(write) for write in dict.fromkeys(_WRITES.values()) if write.has_crd),
    ),
    fix="Install it, or set `spec.provider` to what the cluster has.",
)
def flagger_provider_not_installed(review: Review) -> Iterator[Problem]:
    """The cluster lacks the CRD of the route that the provider writes.

    Without `spec.provider` or `-mesh-provider`, that is Istio's. Linkerd needs its SMI extension,
    and from 1.42 Flagger writes Traefik's `traefik.io` group (`pkg/router`).
    """
    canary = review.derive(canary_of)
    resource = _written(canary)
    if resource and resource.has_crd and review.cluster.serves(resource) is False:
        message = f"{canary.provider_title} writes {resource}, which is not installed, so {STAYS}"
        yield Problem(review.spec["provider"], message)


def _written(canary: Canary) -> Resource | None:
    family = family_of(canary)
    elsewhere = any(instance.remote_mesh for instance in canary.instances)
    other_group = family == "traefik" and not canary.release.has(TRAEFIK_IO)
    return None if elsewhere or other_group or canary.provider == "appmesh" else _WRITES.get(family)


@rule(
    "flagger-permissions",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(*CANARY_NEEDS, *PERMISSION_NEEDS),
    fix="Grant them to Flagger's ServiceAccount, as the chart of its release does.",
)
def flagger_permissions(review: Review) -> Iterator[Problem]:
    """Flagger's ServiceAccount may not write what this Canary needs.

    That is the primary, the Services, the provider's route and the primary's autoscaler. A role
    kept from an older release often lacks the Gateway API or KEDA.
    """
    canary = review.derive(canary_of)
    if len(canary.instances) != 1:
        return
    [instance] = canary.instances
    deployment = review.cluster.get(DEPLOYMENT, instance.namespace, instance.name) or {}
    kinds = {review.spec[key]["kind"].text for key in ("targetRef", "autoscalerRef")}
    needed = [
        resource
        for resource in (DEPLOYMENT, DAEMON_SET, AUTOSCALER, SCALED_OBJECT)
        if resource.kind.name in kinds
    ]
    rules = rules_of(review.cluster, deployment, review.namespace)
    for resource in filter(None, [*needed, SERVICE if needed else None, _written(canary)]):
        if verbs := lacking(rules, resource, ("get", "create", "update")):
            account = "/".join(account_of(deployment))
            message = (
                f"Flagger's ServiceAccount {account!r} may not {', '.join(verbs)} {resource} here"
            )
            yield Problem(review.spec, message, subject=str(resource))
