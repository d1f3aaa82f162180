"""Releases, observed or declared, that are newer than any we know."""

from collections.abc import Iterable

from servegate.engine.cluster import Cluster
from servegate.engine.settings import Settings
from servegate.systems.catalog import detected


def caveats(cluster: Cluster, settings: Iterable[Settings]) -> list[str]:
    """The distinct caveats. `settings` are those of the namespaces concerned."""
    found: set[str] = set()
    for distinct in {(given.backends, given.controllers): given for given in settings}.values():
        found |= {release.caveat for release in distinct.controllers}
        found |= {program.caveat for program in detected(cluster, distinct)}
    return sorted(found - {""})
