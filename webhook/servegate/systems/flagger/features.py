"""The releases of Flagger, and what differs between them."""

from servegate.objects.versions import Feature, Project, releases

# The Canary of `flagger.app/v1beta1` came with 1.0.
FLAGGER = Project(
    "flagger",
    "Flagger",
    releases(
        "1.0.1 1.1.0 1.2.0 1.3.0 1.4.2 1.5.0 1.6.4 1.7.0 1.8.0 1.9.0 1.10.0 1.11.0 1.12.1"
        " 1.13.0 1.14.0 1.15.0 1.16.1 1.17.0 1.18.0 1.19.0 1.20.0 1.21.0 1.22.2 1.23.0 1.24.1"
        " 1.25.0 1.26.0 1.27.0 1.28.0 1.29.0 1.30.0 1.31.0 1.32.0 1.33.0 1.34.0 1.35.0 1.36.1"
        " 1.37.0 1.38.0 1.39.0 1.40.0 1.41.0 1.42.0 1.43.0 1.44.0"
    ),
)

QPS_FLAGS = Feature(since=(1, 3, 0))
GATEWAY_MIRRORS = Feature(since=(1, 34, 0))
GATEWAY_CORS = Feature(since=(1, 42, 0))
ISTIO_PRIMARY_COOKIE = Feature(since=(1, 43, 0))
# Istio's router writes TCP routes for `appProtocol: tcp`.
TCP_ROUTES = Feature(since=(1, 36, 0))
# Before, a metric with an unknown name passed every check.
UNKNOWN_METRIC_FAILS = Feature(since=(1, 36, 0))
# Before, Flagger wrote the group `traefik.containo.us`.
TRAEFIK_IO = Feature(since=(1, 42, 0))
# Providers that an earlier release takes for Istio.
LATER_PROVIDERS = {
    "osm": Feature(since=(1, 13, 0)),
    "kuma": Feature(since=(1, 17, 0)),
    "gatewayapi": Feature(since=(1, 19, 0)),
    "apisix": Feature(since=(1, 27, 0)),
    "gatewayapi:v1": Feature(since=(1, 35, 0)),
    "knative": Feature(since=(1, 41, 0)),
}

# Fields that the CRD of an earlier release drops.
STEP_WEIGHTS = Feature(since=(1, 3, 0))
PRIMARY_READY_THRESHOLD = Feature(since=(1, 16, 0))
CANARY_READY_THRESHOLD = Feature(since=(1, 18, 0))
SESSION_AFFINITY = Feature(since=(1, 25, 0))
PRIMARY_SCALER_REPLICAS = Feature(since=(1, 28, 0))
WEBHOOK_RETRIES = Feature(since=(1, 35, 0))
