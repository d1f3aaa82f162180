"""The releases of KServe, and what differs between them."""

from servegate.engine.evidence import Project, releases

# Before 0.7 it was KFServing, with another API group.
KSERVE = Project(
    "kserve",
    "KServe",
    releases(
        "0.7.0 0.8.0 0.9.0 0.10.2 0.11.2 0.12.1 0.13.1 0.14.1 0.15.2 0.16.0 0.17.1 0.18.1"
        " 0.19.0 0.20.0"
    ),
)
