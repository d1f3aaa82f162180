"""How requests are split: as the spec asks, and as the stored route has it."""

from typing import NamedTuple

from servegate.engine.authoring import (
    Json,
    Review,
    controller_of,
    dig,
    integer,
    kind_of,
    mappings,
    text,
)
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    ingress,
    live,
    shadows,
    shortened,
)
from servegate.systems.seldon.route_patch import live_entries

# Each unready shadow's finding repeats the split.
_MOST_LISTED = 20


class Split(NamedTuple):
    """Percentages by predictor. One that gets nothing is left out."""

    live: dict[str, float]
    mirrored: dict[str, float]

    def __str__(self) -> str:
        copies = f" with copies to {percentages(self.mirrored)}" if self.mirrored else ""
        return percentages(self.live) + copies


def percentages(shares: dict[str, float]) -> str:
    parts = [f"{name!r} {share:g}%" for name, share in sorted(shares.items())]
    if len(parts) > _MOST_LISTED:
        parts[_MOST_LISTED:] = [f"{len(parts) - _MOST_LISTED} more"]
    return ", ".join(parts) or "nothing"


def wanted_split(review: Review) -> Split:
    serving = review.derive(live)
    weights = {
        predictor.name: predictor.traffic if len(serving) > 1 else 100 for predictor in serving
    }
    copies = {
        predictor.name: predictor.marked_percent if predictor.demoted else predictor.traffic or 100
        for predictor in review.derive(shadows)
    }
    return Split({k: v for k, v in weights.items() if v}, {k: v for k, v in copies.items() if v})


def stored_route(review: Review) -> Json | None:
    """Up to Seldon 1.11 the route of HTTP requests has a suffix."""
    for name in (shortened(review.name), f"{review.name}-http"):
        route = review.cluster.get(VIRTUAL_SERVICE, review.namespace, name)
        if owner_name(route) == review.name:
            return route
    return None


def actual_splits(route: Json, review: Review) -> list[Split]:
    """The splits of the route's HTTP and gRPC rules."""
    mesh = review.derive(ingress).named("istio")
    # Istio 1.19 stores `mirrors` and ignores them.
    reads_mirrors = mesh is None or mesh.shadows != 1
    return [_split(entry, reads_mirrors) for entry in mappings(route, "spec", "http")]


def _split(http: Json, reads_mirrors: bool) -> Split:
    serving = live_entries(http)
    weights: dict[str, float] = {
        _target(target.get("destination")): 100
        if len(serving) == 1
        else integer(target, "weight") or 0
        for target in serving
    }
    mirrors = [(http.get("mirror"), dig(http, "mirrorPercentage", "value"))]
    for entry in mappings(http, "mirrors") if reads_mirrors else ():
        mirrors.append((entry.get("destination"), dig(entry, "percentage", "value")))
    copies = {
        _target(destination): percent if isinstance(percent, int | float) else 100
        for destination, percent in mirrors
        if destination and percent != 0
    }
    return Split(weights, copies)


def _target(destination: object) -> str:
    return text(destination, "subset") or text(destination, "host")


def owner_name(obj: Json | None) -> str:
    owner = controller_of(obj)
    return text(owner, "name") if kind_of(owner) == SELDON_DEPLOYMENT.kind else ""
