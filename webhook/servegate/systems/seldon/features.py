"""The releases of Seldon Core, and what differs between them."""

from servegate.objects.versions import Feature, Project, releases

SELDON = Project(
    "seldon",
    "Seldon Core",
    releases(
        "1.0.2 1.1.0 1.2.4 1.3.0 1.4.0 1.5.2 1.6.0 1.7.0 1.8.0 1.9.1 1.10.0 1.11.2 1.12.0"
        " 1.13.1 1.14.1 1.15.1 1.16.0 1.17.1 1.18.2 1.19.0"
    ),
)

# Earlier operators write other VirtualServices, and count a shadow's traffic toward the sum.
PATCHABLE_ROUTES = Feature(since=(1, 14, 0))
# `validateShadow` in its webhook.
REFUSES_LONE_SHADOW = Feature(since=(1, 3, 0))
# Earlier operators ignore AMBASSADOR_VERSION, and always write Service annotations.
AMBASSADOR_MAPPINGS = Feature(since=(1, 15, 0))
# Earlier operators download with KFServing's initializer, which takes other Secrets.
RCLONE = Feature(since=(1, 8, 0))
# Earlier ones download a modelUri only for a prepackaged server.
DOWNLOADS_FOR_ANY_NODE = Feature(since=(1, 17, 1))
# The operator's securityContext takes the place of a Pod's own.
REPLACES_SECURITY_CONTEXT = Feature(since=(1, 1, 0), until=(1, 17, 0))
# A node's name is part of a label's key.
LABEL_PER_NODE = Feature(since=(1, 15, 0))
# `seldon.io/istio-host` is split at commas.
SEVERAL_HOSTS = Feature(since=(1, 18, 2))
