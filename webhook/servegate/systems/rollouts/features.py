"""The releases of Argo Rollouts, and what differs between them."""

from servegate.objects.versions import Feature, Project, releases

ARGO_ROLLOUTS = Project(
    "argo-rollouts",
    "Argo Rollouts",
    releases(
        "0.8.3 0.9.3 0.10.2 1.0.7 1.1.1 1.2.2 1.3.3 1.4.1 1.5.1 1.6.6 1.7.2 1.8.4 1.9.1 1.10.0"
    ),
)

SEVERAL_VIRTUAL_SERVICES = Feature((1, 1, 0))
# A Service's selector must fit the pod template.
SELECTOR_CHECK = Feature((1, 2, 0))
ISTIO_MIRRORS = Feature((1, 3, 0))
SEVERAL_NGINX = Feature((1, 5, 0))
SEVERAL_ALBS = Feature((1, 6, 0))
MAX_TRAFFIC_WEIGHT = Feature((1, 7, 0))
# The router decides whether the stable and canary Services are required.
SERVICES_BY_ROUTER = Feature((1, 7, 0))
WORKLOAD_SCALE_DOWN = Feature((1, 7, 0))
TRAEFIK_FLAGS = Feature((1, 7, 0))
PLUGIN_STEPS = Feature((1, 8, 0))
PLUGIN_MIRRORS = Feature((1, 10, 0))
# In a VirtualService's name the last dot starts the namespace, and no longer the first.
DOTTED_VIRTUAL_SERVICES = Feature((1, 10, 0))
# The default API group of a TraefikService is traefik.io, no longer traefik.containo.us.
TRAEFIK_IO = Feature((1, 10, 0))

# The fields of an analysis template that earlier releases drop.
TEMPLATE_FIELDS = {
    "metrics[].provider.cloudWatch": Feature((1, 1, 0)),
    "metrics[].provider.graphite": Feature((1, 1, 0)),
    "dryRun": Feature((1, 2, 0)),
    "metrics[].provider.influxdb": Feature((1, 3, 0)),
    "metrics[].provider.web.jsonBody": Feature((1, 4, 0)),
    "metrics[].provider.skywalking": Feature((1, 5, 0)),
    "metrics[].provider.plugin": Feature((1, 5, 0)),
    "templates": Feature((1, 7, 0)),
    "metrics[].provider.datadog.queries": Feature((1, 7, 0)),
    "metrics[].provider.*.authentication.oauth2": Feature((1, 7, 0)),
    "metrics[].consecutiveSuccessLimit": Feature((1, 8, 0)),
    "metrics[].provider.prometheus.rangeQuery": Feature((1, 8, 0)),
    "metrics[].provider.datadog.secretRef": Feature((1, 8, 0)),
}

# What each router can do. One that is not named never can.
MIRROR_ROUTERS = {"istio": ISTIO_MIRRORS, "plugins": PLUGIN_MIRRORS}
HEADER_ROUTERS = {
    "istio": Feature((1, 3, 0)),
    "alb": Feature((1, 4, 0)),
    "apisix": Feature((1, 5, 0)),
    "plugins": Feature((1, 7, 0)),
}
EXPERIMENT_ROUTERS = {
    "alb": Feature(),
    "smi": Feature(),
    "istio": Feature((1, 2, 0)),
    "plugins": Feature((1, 8, 0)),
}
PING_PONG_ROUTERS = {"alb": Feature(), "istio": Feature((1, 7, 0)), "plugins": Feature((1, 10, 0))}
