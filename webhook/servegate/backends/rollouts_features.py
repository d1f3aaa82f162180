"""The releases of Argo Rollouts, and what differs between them."""

from servegate.engine.evidence import Project, releases

ARGO_ROLLOUTS = Project(
    "argo-rollouts",
    "Argo Rollouts",
    releases(
        "0.8.3 0.9.3 0.10.2 1.0.7 1.1.1 1.2.2 1.3.3 1.4.1 1.5.1 1.6.6 1.7.2 1.8.4 1.9.1 1.10.0"
    ),
)
