"""The operator's VirtualService, made to mirror to every shadow."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Fetched,
    Json,
    Problem,
    Review,
    clone,
    controller_of,
    dig,
    integer,
    kind_of,
    mapping,
    mappings,
    quoted,
    sequence,
    text,
)
from servegate.platform.ingress.istio import prunes_mirrors
from servegate.systems.seldon.controller import INGRESS_NEEDS, ingress_of
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import Predictor, predictors_of, shortened

# The operator cannot see `mirrors`, so it could find a stale route equal to the one it wants. It
# does see a route's name, and sets none: a named route always differs, and is always rewritten.
ROUTE_NAME = "servegate-mirrors"
MIRRORS_RULE = "seldon-route-mirrors"
PATCH_NEEDS = (Fetched(SELDON_DEPLOYMENT), *INGRESS_NEEDS)


def patch_route(review: Review) -> Iterator[Problem]:
    """Edits the VirtualService under review, and says what it did."""
    owner = _owner(review)
    shadows = {predictor.name: predictor for predictor in predictors_of(owner) if predictor.shadow}
    routes = list(filter(_well_typed, mappings(review.object, "spec", "http")))
    patched = [entry for entry in routes if entry.get("name") == ROUTE_NAME]
    any_demoted = any(predictor.demoted for predictor in shadows.values())
    if owner is None or not (any_demoted or patched):
        return
    backends = ingress_of(owner, review.namespace, review.cluster, review.settings)
    if not any_demoted or (backends.limit_is_known and not backends.serves_many):
        for route in patched:
            _take_back(route, shadows)
        yield Problem(review.spec["http"], "put back the operator's one `mirror`")
        return
    # The route would lose the one mirror that it has, and the operator would rewrite it for ever.
    if not backends.serves_many or prunes_mirrors(review.cluster):
        return
    mirrored: dict[str, None] = {}
    for route in routes:
        if mirrors := _mirrors(route, shadows):
            route.pop("mirror", None)
            route.pop("mirrorPercentage", None)
            route.update(name=ROUTE_NAME, mirrors=mirrors)
            mirrored |= dict.fromkeys(text(mirror, "destination", "subset") for mirror in mirrors)
    yield Problem(review.spec["http"], f"mirrors requests to {quoted(mirrored)}")


def _take_back(route: Json, shadows: dict[str, Predictor]) -> None:
    """The operator would too, but it may not look again for hours, or the route may be frozen."""
    for mirror in mappings(route, "mirrors"):
        shadow = shadows.get(_subset(mirror))
        if shadow and shadow.flagged:
            route["mirror"] = mirror["destination"]
            if shadow.traffic > 0:
                route["mirrorPercentage"] = {"value": shadow.traffic}
    route.pop("mirrors", None)
    del route["name"]


def live_destinations(route: Json) -> list[Json]:
    return [mapping(entry, "destination") for entry in live_entries(route)]


def live_entries(route: Json) -> list[Json]:
    """The destinations that answer users. A sole one does, whatever its weight."""
    weighted = mappings(route, "route")
    return [
        entry for entry in weighted if len(weighted) == 1 or entry.get("weight") not in (None, 0)
    ]


def _owner(review: Review) -> Json | None:
    """The SeldonDeployment whose main route this is."""
    reference = controller_of(review.object)
    name = text(reference, "name")
    if not name or kind_of(reference) != SELDON_DEPLOYMENT.kind or review.name != shortened(name):
        return None
    # Read it live, since the operator may have seen an edit that our cache has not.
    owner = review.cluster.fetch(SELDON_DEPLOYMENT, review.namespace, name)
    uid = text(owner, "metadata", "uid")
    return owner if uid in ("", text(reference, "uid")) else None


def _mirrors(route: Json, shadows: dict[str, Predictor]) -> list[Json]:
    """The route's mirrors; none if it has nothing that the operator's own `mirror` lacks."""
    serving = {text(destination, "subset") for destination in live_destinations(route)}
    demoted: dict[str, Json] = {}
    for entry in mappings(route, "route"):
        destination = mapping(entry, "destination")
        shadow = shadows.get(text(destination, "subset"))
        # A weighted destination may come from a newer spec than the one we read.
        if shadow and shadow.demoted and shadow.marked_percent and shadow.name not in serving:
            demoted[shadow.name] = _mirror(destination, shadow.marked_percent)
    if not demoted:
        return []
    if "mirror" in route:
        percent = dig(route, "mirrorPercentage", "value")
        own = [_mirror(route["mirror"], 100 if percent is None else percent)]
    else:
        own = mappings(route, "mirrors")
    kept = [
        mirror for mirror in own if _subset(mirror) in shadows and _subset(mirror) not in demoted
    ]
    return kept + list(demoted.values())


def _mirror(destination: Json, percent: float) -> Json:
    return {"destination": clone(destination), "percentage": {"value": percent}}


def _subset(mirror: Json) -> str:
    return text(mirror, "destination", "subset")


def _well_typed(route: Json) -> bool:
    return (
        isinstance(route.get("mirror", {}), dict)
        and isinstance(route.get("mirrors", []), list)
        and isinstance(route.get("mirrorPercentage", {}), dict)
        and type(mapping(route, "mirrorPercentage").get("value", 0)) in (int, float)
        and all(
            text(target, "destination", "host")
            and (target.get("weight") is None or integer(target, "weight") is not None)
            for target in sequence(route, "route")
        )
    )
