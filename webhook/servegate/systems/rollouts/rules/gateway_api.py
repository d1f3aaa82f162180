"""The Gateway API plugin. Its settings are opaque to the CRD, so nothing else checks them."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVICE,
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    follow,
    nearest,
    quoted,
    rule,
    suggestion,
)
from servegate.platform.checks.route_backends import of_weighted_routes
from servegate.platform.expansion.shared_check import including
from servegate.systems.rollouts.gateway_plugin import (
    KEYS,
    ROUTE_KINDS,
    PluginRoute,
    named_routes,
    plugin_config,
    route_namespace,
    selected_routes,
    selectors,
    setting,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import HEADER, rollout_of
from servegate.systems.rollouts.pods import lacks_port

_STALLS = "the plugin sets no weight"


@rule(
    "rollout-gateway-api-settings",
    since="0.2",
    on=ROLLOUT,
    only_with=("plugins",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Name the route as `httpRoute`, and set `stableService` and `canaryService`.",
)
def rollout_gateway_api_settings(review: Review) -> Iterator[Problem]:
    """The Gateway API plugin cannot use its settings, or the Rollout's.

    It needs a route and both Services, drops keys that it does not know, does not read `pingPong`,
    and takes 100 for the whole whatever `maxTrafficWeight` says (`pkg/plugin/` in
    argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi, v0.15.0).
    """
    rollout, config = review.derive(rollout_of), review.derive(plugin_config)
    if not config.given:
        return
    faults = list(_misshapen(config))
    yield from faults
    if not faults and not review.derive(named_routes) and not any(selectors(review)):
        yield Problem(config, f"names no route, so {_STALLS}", subject="no route")
    unset = [key for key in ("stableService", "canaryService") if not rollout.canary[key].text]
    if rollout.has_ping_pong:
        fix = "Use `stableService` and `canaryService` in its place."
        yield Problem(
            rollout.canary["pingPong"], "is not read by the Gateway API plugin", fix, "ping"
        )
    elif unset:
        message = f"is missing, so {_STALLS}"
        yield from (Problem(rollout.canary[key], message, subject=key) for key in unset)
    if rollout.most_weight != 100:
        message = (
            f"is {rollout.most_weight}, but the Gateway API plugin gives the stable Service 100 "
            "less the weight"
        )
        yield Problem(
            rollout.routing["maxTrafficWeight"],
            message,
            "Remove it, and use weights to 100.",
            "most",
        )


def _misshapen(config: Field) -> Iterator[Problem]:
    known = {key.lower() for key in KEYS}
    for entry in config.entries:
        if (key := str(entry.key)).lower() not in known:
            meant = nearest(key, KEYS)
            fix = suggestion(meant, "Remove it.")
            yield Problem(entry, "is unknown to the plugin, which ignores it", fix, key)
    for key in ROUTE_KINDS:
        one, several, selector = (setting(config, key + suffix) for suffix in ("", "s", "Selector"))
        if not isinstance(one.value, str | None):
            yield Problem(one, f"is not a name, so {_STALLS}", f"List several under `{key}s`.", key)
        names = [setting(field, "name").text for field in several]
        if not isinstance(several.value, list | None) or not all(names):
            fix = f"Write `{key}s: [{{name: first}}, {{name: second}}]`."
            yield Problem(
                several, f"is not a list of objects with a `name`, so {_STALLS}", fix, f"{key}s"
            )
        if selector and not (selector["matchLabels"] or selector["matchExpressions"]):
            message = "has no `matchLabels`, so it selects every route of the namespace"
            yield Problem(
                selector, message, "Put the labels under `matchLabels`.", f"{key} selector"
            )


@including(of_weighted_routes())
@rule(
    "rollout-gateway-api-route",
    since="0.2",
    on=ROLLOUT,
    only_with=("plugins",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*ROUTE_KINDS.values(), SERVICE),
    fix="Give each rule that leads to the application both the stable and the canary Service as "
    "`backendRefs`.",
)
def rollout_gateway_api_route(review: Review) -> Iterator[Problem]:
    """A route of the Gateway API plugin is absent, or its rules do not fit.

    The plugin needs both Services in the route. It weights the stable Service in every rule, even
    one without the canary. Where header routes are on, it takes a rule that leads only to the
    canary for its own, and deletes it (`pkg/plugin/httproute.go` in
    argoproj-labs/rollouts-plugin-trafficrouter-gatewayapi, v0.15.0).
    """
    if not review.derive(plugin_config):
        return
    selected = review.derive(selected_routes)
    for selector, resource in selectors(review):
        if (
            not resource.live
            and review.cluster.supplies(resource)
            and not any(plugin_route.resource is resource for plugin_route in selected)
        ):
            message = f"selects no {resource.kind.name} in namespace {route_namespace(review)!r}"
            yield Problem(
                selector, message, "Label the route, or correct the selector.", resource.plural
            )
    for route in review.derive(named_routes) + selected:
        found = follow(
            review, route.field, route.resource, name=route.name, namespace=route.namespace
        )
        yield from found.missing(_STALLS)
        if found.object:
            for fault in dict.fromkeys(_faults(review, route, found.object)):
                yield Problem(
                    route.field, f"{found.title} {fault}", subject=f"{found.title} {fault}"
                )


def _faults(review: Review, route: PluginRoute, found: Json) -> Iterator[str]:
    rollout = review.derive(rollout_of)
    stable, canary = rollout.stable, rollout.canary_service
    if not stable or not canary:
        return
    rules = [
        (route_rule, [ref["name"].text for ref in route_rule["backendRefs"]])
        for route_rule in Field(found).select("spec.rules[]")
    ]
    previews = [
        route_rule for route_rule, names in rules if names == [canary] and not route.resource.live
    ]
    shared = [names for route_rule, names in rules if route_rule not in previews]
    if absent := [
        service for service in (stable, canary) if not any(service in names for names in shared)
    ]:
        yield f"has no weighted backend {quoted(absent)}, so {_STALLS}"
        return
    if any(stable in names and canary not in names for names in shared):
        yield (
            f"has a rule with {stable!r} and without {canary!r}, whose requests fail once the "
            "stable weight is 0"
        )
    if (
        previews
        and route.takes_headers
        and not any(step.kind == HEADER for step in rollout.route_steps)
    ):
        yield f"has a rule that leads only to {canary!r}, which the plugin deletes"
    for backend in Field(found).select("spec.rules[].backendRefs[]"):
        if (name := backend["name"].text) not in (stable, canary):
            continue
        if (namespace := backend["namespace"].text or route.namespace) != review.namespace:
            yield f"looks for {name!r} in namespace {namespace!r}, not in the Rollout's"
        # The shared check covers the kinds that we watch.
        elif route.resource.live and lacks_port(review, name, backend["port"]):
            yield f"sends to port {backend['port'].integer} of {name!r}, which has no such port"
