"""Where the requests of a Canary go now."""

from collections.abc import Iterator

from servegate.engine.objects import (
    mapping,
    number,
    text,
)
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.engine.traffic import Route, shares
from servegate.ingress.kinds import HTTP_ROUTE, VIRTUAL_SERVICE
from servegate.ingress.traffic import stored_split
from servegate.systems.flagger.kinds import CANARY


def _routes(review: Review) -> Iterator[Route]:
    spec = mapping(review.object, "spec")
    name = text(spec, "service", "name") or text(spec, "targetRef", "name")
    weight = number(review.object, "status", "canaryWeight")
    recorded = shares([(f"{name}-primary", 100 - weight), (f"{name}-canary", weight)])
    yield (
        stored_split(review, VIRTUAL_SERVICE, name)
        or stored_split(review, HTTP_ROUTE, name)
        or Route("from the status", recorded)
    )


TRAFFIC = Reader(CANARY, _routes, (VIRTUAL_SERVICE, HTTP_ROUTE))
