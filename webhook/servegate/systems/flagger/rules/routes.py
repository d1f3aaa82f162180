"""The routes that Flagger copies, attaches to, writes or overwrites."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Duration,
    Field,
    Index,
    Json,
    Problem,
    Reference,
    Review,
    follow,
    is_subdomain,
    namespace_of,
    quoted,
    rule,
    violations,
)
from servegate.platform.checks.route_backends import route_backend
from servegate.platform.checks.routes import route_unattached
from servegate.platform.expansion.shared_check import including
from servegate.platform.ingress.kinds import (
    HTTP_ROUTE,
    INGRESS,
    VIRTUAL_SERVICE,
)
from servegate.platform.ingress.router_kinds import APISIX_ROUTE
from servegate.systems.flagger.kinds import CANARY, GLOO_UPSTREAM
from servegate.systems.flagger.model import CANARY_NEEDS, Canary, canary_of
from servegate.systems.flagger.providers import STAYS, family_of
from servegate.systems.flagger.target import made_by_flagger


def _in_mesh(spec: Field) -> bool:
    return not spec["gateways"] or any(gateway.text == "mesh" for gateway in spec["gateways"])


def _qualified(host: str, namespace: str) -> str:
    return host if "." in host or host == "*" else f"{host}.{namespace}.svc.cluster.local"


def _mesh_hosts(route: Json) -> Iterator[str]:
    spec, namespace = Field(route)["spec"], namespace_of(route)
    for host in spec["hosts"] if _in_mesh(spec) else ():
        yield f"{namespace}/{_qualified(host.text, namespace)}"


_BY_MESH_HOST = Index(VIRTUAL_SERVICE, _mesh_hosts)
_UNROUTED = "no request from outside reaches the application"
_TIMEOUTS = tuple(
    Duration(path, then="the route is refused") for path in ("timeout", "retries.perTryTimeout")
)


@including(route_backend)
@rule(
    "flagger-route-source",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(*CANARY_NEEDS, INGRESS, APISIX_ROUTE, GLOO_UPSTREAM),
    fix="Send a path of it to the Canary's Service, which is `service.name` or the target's name.",
)
def flagger_route_source(review: Review) -> Iterator[Problem]:
    """The Ingress, ApisixRoute or Upstream that Flagger copies is missing, or lacks the Service.

    Flagger looks for a backend with the Service's own name, without a suffix, in the rules and not
    in `defaultBackend`. It crashes on an Ingress rule without `http` and, for Skipper, on an
    Ingress without annotations (`pkg/router/ingress.go`, `skipper.go`, `apisix.go`, `gloo.go`).
    """
    canary = review.derive(canary_of)
    family, apex = family_of(canary), canary.apex.text
    if family in ("nginx", "skipper"):
        found = follow(review, review.spec["ingressRef"]["name"], INGRESS)
        yield from found.missing(STAYS) if found.object is None else _ingress(canary, found)
    elif family == "apisix":
        found = follow(review, review.spec["routeRef"]["name"], APISIX_ROUTE)
        yield from found.missing(STAYS)
        lists = Field(found.object).select("spec.http[].backends")
        own = [field for field in lists if any(b["serviceName"].text == apex for b in field)]
        if found.object is not None and not (own and len(own[0].value) == 1):
            message = f"{found.title} has no rule whose only backend is {apex!r}, so {STAYS}"
            yield Problem(found.field, message)
    elif family == "gloo":
        named = review.spec["upstreamRef"]
        found = follow(review, named["name"], GLOO_UPSTREAM, namespace=named["namespace"].text)
        yield from found.missing(STAYS)


def _ingress(canary: Canary, ingress: Reference) -> Iterator[Problem]:
    rules, apex = Field(ingress.object)["spec"]["rules"], canary.apex.text
    backends = rules.select("[].http.paths[].backend.service")
    own = [backend["port"] for backend in backends if backend["name"].text == apex]
    served = (canary.service["port"].value, canary.service["portName"].text or "http")
    # Empty where the store has cut out kubectl's own annotation.
    if canary.family == "skipper" and not Field(ingress.object).at("metadata.annotations").given:
        message = f"{ingress.title} has no annotation, on which Flagger crashes"
        fix = "Give it any annotation: a server-side apply adds none."
        yield Problem(ingress.field, message, fix, "annotations")
    if any(not field["http"].given for field in rules):
        message = f"{ingress.title} has a rule without `http`, on which Flagger crashes"
        yield Problem(ingress.field, message, "Remove that rule, or give it paths.", "http")
    elif not own:
        yield Problem(ingress.field, f"{ingress.title} has no backend {apex!r}, so {STAYS}")
    # `route_backend` checks the copy that Flagger makes for NGINX.
    elif canary.family == "skipper" and not canary.service["portDiscovery"].is_true:
        ports = {field["number"].integer or field["name"].text for field in own}
        if lacking := sorted((port for port in ports if port and port not in served), key=str):
            message = f"{ingress.title} calls port {quoted(lacking)}, which Flagger's Services lack"
            yield Problem(ingress.field, message, "Make it match `service.port`.", "port")


flagger_gateway = route_unattached.reported_as("flagger-gateway", since="0.2", on=CANARY)


@rule(
    "flagger-route-invalid",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.INVALID,
    reads=CANARY_NEEDS,
    fix="Correct the field.",
)
def flagger_route_invalid(review: Review) -> Iterator[Problem]:
    """Istio or the Gateway API would refuse the route that Flagger writes, or not apply it.

    Flagger copies hosts and timeouts unchecked, binds to `mesh` if no gateway is named, and writes
    an HTTP route unless `appProtocol` is TCP (`pkg/router/istio.go`, `gateway_api.go`).
    """
    canary = review.derive(canary_of)
    family, service = family_of(canary), canary.service
    if family not in ("istio", "gatewayapi"):
        return
    yield from violations(review, _TIMEOUTS[: 2 if family == "istio" else 1], service)
    for host in (field for field in service["hosts"] if field.text and "$" not in field.text):
        if host.text != "*":
            name = host.text.removeprefix("*.")
            if not is_subdomain(name.lower().rstrip(".") if family == "istio" else name):
                message = f"{host.text!r} is not a host name, so the route is refused"
                yield Problem(host, message, "Leave out any scheme, port or path.", host.text)
        elif family == "gatewayapi":
            yield Problem(host, "an HTTPRoute cannot have the host '*'", "Remove `hosts`.", "*")
        elif _in_mesh(service) and not service["delegation"]:
            fix = "Name the hosts, or list only gateways other than `mesh`."
            yield Problem(host, "Istio refuses the host '*' on the gateway `mesh`", fix, "*")
        elif len(service["hosts"].value) > 1:
            yield Problem(
                host, "Istio refuses other hosts beside '*'", "Keep one or the other.", "*"
            )
    protocol = service["portName"].text.partition("-")[0]
    opaque = protocol in ("tcp", "tls", "https", "mongo", "mysql", "redis")
    if family == "istio" and opaque and not service["appProtocol"] and not service["gateways"]:
        yield Problem(
            service["portName"],
            f"Istio takes this port for {protocol}, so Flagger's HTTP route shifts no traffic",
            "Name it http or grpc, or set `appProtocol: TCP` (from 1.36).",
            "protocol",
        )


@rule(
    "flagger-route-overwritten",
    since="0.2",
    on=CANARY,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*CANARY_NEEDS, HTTP_ROUTE, _BY_MESH_HOST),
    fix="Move its settings into the Canary's `service`, or give your route another name.",
)
def flagger_route_overwritten(review: Review) -> Iterator[Problem]:
    """Flagger would replace a route of yours, or compete with it.

    It writes the VirtualService or HTTPRoute that has the Service's name, whoever made it
    (`Reconcile` in `pkg/router/istio.go` and `gateway_api.go`). A route that loses nothing is only
    recorded. Sidecars follow one VirtualService for a host.
    """
    canary = review.derive(canary_of)
    family, apex, service = family_of(canary), canary.apex, canary.service
    if family not in ("istio", "gatewayapi"):
        return
    found = follow(review, apex, VIRTUAL_SERVICE if family == "istio" else HTTP_ROUTE)
    spec = Field(found.object)["spec"]
    backends = spec.select("*[].route[].destination.host") + spec.select(
        "rules[].backendRefs[].name"
    )
    rewritten = {f"{apex.text}-primary", canary.canary_service} <= {
        backend.text for backend in backends
    }
    if found.object is not None and not made_by_flagger(found.object) and not rewritten:
        lost = _lost(canary, spec, review.namespace)
        message = f"Flagger replaces the spec of {found.title}"
        message += f", which would lose {lost}" if lost else ""
        yield Problem(apex, message, subject="replaced", action=None if lost else Action.AUDIT)
    if family == "istio" and _in_mesh(service) and not service["delegation"]:
        for host in dict.fromkeys([apex.text, *(field.text for field in service["hosts"])]):
            key = f"{review.namespace}/{_qualified(host, review.namespace)}"
            if others := [
                other for other in review.cluster.names(_BY_MESH_HOST, key) if other != apex.text
            ]:
                message = f"VirtualService {quoted(others)} routes {host!r} in the mesh too"
                fix = "Remove the host or the gateway `mesh` from one, or use `delegation` (1.3+)."
                yield Problem(apex, f"{message}, and sidecars follow only one", fix, host)


def _lost(canary: Canary, spec: Field, namespace: str) -> str:
    service = canary.service
    rules = [field for key in ("http", "tcp", "tls", "rules") for field in spec[key].objects]
    if len(rules) > 1:
        return f"its {len(rules)} rules"
    hosts = {_qualified(host.text, namespace) for host in (canary.apex, *service["hosts"])}
    written = [host.text for host in (*spec["hosts"], *spec["hostnames"])]
    if lost := [host for host in written if _qualified(host, namespace) not in hosts]:
        return f"the hosts {quoted(lost)}"
    if not _in_mesh(spec) and not service["gateways"]:
        return "its gateways"
    kept = ("name", "route", "backendRefs", "matches", *service.mapping)
    if any(service[key] for key in ("rewrite", "headers", "mirror", "timeout")):
        kept += ("filters", "timeouts")
    settings = [entry.key for own in rules for entry in own.entries if entry.key not in kept]
    return quoted(settings)
