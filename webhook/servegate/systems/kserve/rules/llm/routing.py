"""How requests reach the model: gateways, routes, pools and the scheduler."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    ANY_CONFIG_MAP,
    Action,
    Category,
    Field,
    Index,
    Json,
    Problem,
    Review,
    follow,
    mapping,
    name_of,
    namespace_of,
    nearest,
    quoted,
    rule,
    suggestion,
    text,
    unsafe,
)
from servegate.platform.checks.routes import route_unattached
from servegate.platform.expansion.shared_check import including
from servegate.platform.ingress.attachment import parent_gateway
from servegate.platform.ingress.kinds import GATEWAY, HTTP_ROUTE
from servegate.systems.kserve.kinds import LLM_SERVICE
from servegate.systems.kserve.llm.controller import STABLE_POOLS, release
from servegate.systems.kserve.llm.kinds import INFERENCE_POOL
from servegate.systems.kserve.llm.presets import PRESET_NEEDS, combined, is_templated, located
from servegate.systems.kserve.pods import annotation, install_of
from servegate.systems.kserve.shadows import (
    SHADOW_OF,
)

_NOT_READY = "the service never gets ready"


@including(route_unattached)
@rule(
    "kserve-llm-route-unusable",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(*PRESET_NEEDS, GATEWAY, HTTP_ROUTE, INFERENCE_POOL),
    fix="Correct the reference, or the Gateway.",
)
def route_unusable(review: Review) -> Iterator[Problem]:
    """The Gateway, listener, HTTPRoute or InferencePool that the router names cannot serve it.

    KServe makes no Gateway: `gateway: {}` means the one that `kserveIngressGateway` names in its
    ConfigMap. An `http.spec` replaces all of the preset's rules, even if it has none
    (`llmisvc/router_validation.go`, `router_discovery.go`).
    """
    return located(review, _routing(review))


def _routing(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    router = found.spec["router"]
    if not router:
        return
    names = [name for name in router.select("route.http.refs[].name") if not is_templated(name)]
    routes = [follow(review, name, HTTP_ROUTE) for name in names]
    for route in routes:
        yield from route.missing(_NOT_READY)
    # KServe waits also for a Gateway to which no route is attached.
    parents = (Field(route.object).select("spec.parentRefs[].name") for route in routes)
    attached = {name.text for names in parents for name in names}
    for parent in router.at("gateway.refs").objects if names or not router["route"].given else ():
        gateway = parent_gateway(review, parent, review.namespace)
        if gateway and gateway.name not in attached:
            yield from gateway.missing(_NOT_READY)
    own = review.spec.at("router.route.http.spec")
    # The CRD fills in one rule without a backend.
    if own.given and not own.select("rules[].backendRefs[]") and not own.select("rules[].filters"):
        message = "no rule has `backendRefs`, and the preset's rules are lost, so nothing is served"
        yield Problem(own["rules"], message, "Write the rules in full, or remove `http.spec`.")
    pool = router.at("scheduler.pool.ref.name")
    if pool and not is_templated(pool) and not review.derive(release).lacks(STABLE_POOLS):
        yield from follow(review, pool, INFERENCE_POOL).missing(_NOT_READY)


@rule(
    "kserve-llm-scheduler-config",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(*PRESET_NEEDS, ANY_CONFIG_MAP),
    fix="Correct the scheduler's configuration.",
)
def scheduler_config(review: Review) -> Iterator[Problem]:
    """The scheduler's configuration is not there, or names a plugin that it does not declare.

    KServe makes nothing while the ConfigMap or its key is missing (`combineBaseRefsConfig`). The
    scheduler exits at start on a `pluginRef` that is no plugin's name; that defaults to its type.
    """
    return located(review, _scheduler(review))


def _scheduler(review: Review) -> Iterator[Problem]:
    config = review.derive(combined).spec.at("router.scheduler.config")
    name, key = config.at("ref.name"), config.at("ref.key")
    if name.text and not is_templated(name):
        found = follow(review, name, ANY_CONFIG_MAP, optional=True)
        if found.absent and name.text.startswith("config-scheduler-"):
            home = install_of(review).namespace
            found = follow(review, name, ANY_CONFIG_MAP, namespace=home, optional=True)
        yield from found.missing("KServe makes no workload")
        keys, wanted = mapping(found.object, "data"), key.text or "epp"
        if found.object and wanted not in keys:
            message = f"{found.title} has no key {wanted!r}, so KServe makes no workload"
            yield Problem(key, message, f"Its keys are {quoted(keys)}." if keys else "Add it.")
    plugins = config.at("inline.plugins").objects
    declared = {plugin["name"].text or plugin["type"].text for plugin in plugins}
    for field in config.select("inline.schedulingProfiles[].plugins[].pluginRef"):
        if field.text and field.text not in declared:
            meant = nearest(field.text, sorted(declared)[:50], cutoff=0.85)
            yield Problem(
                field,
                f"no entry of `plugins` is named {field.text!r}, so the scheduler exits at start",
                suggestion(meant, "Declare it in `plugins`."),
                subject=field.text,
                remedy=unsafe(field.set(meant)) if meant else None,
            )


@rule(
    "kserve-llm-setting-ignored",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=PRESET_NEEDS,
    fix="Remove it.",
)
def setting_ignored(review: Review) -> Iterator[Problem]:
    """A field of the service has no effect.

    KServe makes no Ingress for an LLMInferenceService, and no route without `router.route`. Only
    the scheduler sends requests to prefill Pods. A `model.name` in `baseRefs` is served in place
    of the service's own (`llmisvc/router.go`, `config_merge.go`).
    """
    found = review.derive(combined)
    own, router = review.spec, found.spec["router"]
    if not found.has_named:
        return
    if own.at("router.ingress").given:
        message = "KServe neither makes nor reads an Ingress for this kind"
        yield Problem(
            own.at("router.ingress"),
            message,
            "Use `route` and `gateway`.",
            "ingress",
            action=Action.AUDIT,
        )
    if own.at("router.gateway").given and not router["route"].given:
        message = "without `route`, KServe attaches nothing to the gateway"
        fix, action = "Add `route: {}`.", None if router.at("gateway.refs") else Action.AUDIT
        yield Problem(own.at("router.gateway"), message, fix, "gateway", action=action)
    if own["prefill"].given and not router["scheduler"].given:
        message = "without a scheduler, KServe sends no request to the prefill Pods"
        yield Problem(own["prefill"], message, "Add `router.scheduler: {}`.", "prefill")
    name = own["model"]["name"]
    served = [
        (preset.name, n)
        for preset in found.named
        if (n := text(preset.object, "spec", "model", "name"))
    ]
    # KServe's webhook fills in the service's name.
    if served and name.text not in ("", review.name, served[-1][1]):
        message = "the preset {!r} wins here, and the model is served as {!r}".format(*served[-1])
        yield Problem(name, message, "Remove the name from one of the two.", "name")


def _model_names(service: Json) -> set[str]:
    """The model names that the service's managed route matches. Ignores what presets add."""
    spec = Field(service)["spec"]
    if not spec.at("router.route").given or spec.at("router.route.http.refs"):
        return set()
    adapters = {field.text for field in spec.select("model.lora.adapters[].name")}
    return {spec["model"]["name"].text or name_of(service), *adapters} - {""}


_BY_MODEL = Index(
    LLM_SERVICE,
    lambda service: [f"{namespace_of(service)}/{name}" for name in _model_names(service)],
)


@rule(
    "kserve-llm-model-name-shared",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.AUDIT,
    category=Category.TRAFFIC,
    reads=(_BY_MODEL,),
    fix="Give each its own `model.name`, or split the traffic with `route.group` and `weight`"
    " (from v0.20).",
)
def model_name_shared(review: Review) -> Iterator[Problem]:
    """Two services of a namespace route the same model name, and are not in one group.

    Their routes then match the same header and publisher path, and the gateway gives those
    requests to one of them. Each is still reached at its own path (`findModelNameCollisions`).
    """
    path = ("spec", "router", "route", "group")
    group = text(review.object, *path)
    for name in sorted(_model_names(review.object)):
        for other in review.cluster.lookup(_BY_MODEL, f"{review.namespace}/{name}"):
            if name_of(other) != review.name and not (group and group == text(other, *path)):
                message = f"{name_of(other)!r} serves {name!r} too, and only one gets its requests"
                yield Problem(review.spec["model"], message, subject=name)
                break


@rule(
    "kserve-llm-shadow-unsupported",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Remove the annotation. To mirror, give the primary a route with a RequestMirror filter.",
)
def shadow_unsupported(review: Review) -> Iterator[Problem]:
    """`servegate.io/shadow-of` is on an LLMInferenceService, where it mirrors nothing.

    A copied request names the primary's model, so a shadow would have to serve that name. KServe's
    route for it would then compete for the primary's users.
    """
    field = annotation(review, SHADOW_OF)
    if field.given:
        message = "servegate mirrors nothing to an LLMInferenceService: this is an ordinary service"
        if review.spec.at("router.route").given:
            message += ", and its route can answer users"
        yield Problem(field, message)
