"""Where each model's requests go now, read from its stored routes where it has any."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.cluster import Unreadable
from servegate.engine.objects import (
    kind_of,
)
from servegate.engine.rule import Review
from servegate.engine.traffic import Route
from servegate.policy.source import Policies
from servegate.run.inventory import Inventory
from servegate.run.stored import reviews
from servegate.systems.catalog import SYSTEMS


class Model(NamedTuple):
    namespace: str
    kind: str
    name: str
    routes: list[Route]


_READERS = {each.on.kind: each for system in SYSTEMS for each in system.traffic}
TRAFFIC_NEEDS = tuple(need for each in _READERS.values() for need in (each.on, *each.reads))


def models(inventory: Inventory, policy: Policies) -> Iterator[Model]:
    for resource, review in reviews(inventory, (each.on for each in _READERS.values()), policy):
        if routes := routes_of(review):
            yield Model(review.namespace, resource.kind.name, review.name, routes)


def routes_of(review: Review) -> list[Route]:
    reader = _READERS.get(kind_of(review.object))
    try:
        return list(reader.run(review)) if reader else []
    except Unreadable as error:
        return [Route(str(error), [])]
