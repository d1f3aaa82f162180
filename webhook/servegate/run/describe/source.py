"""Where one object and its surroundings come from."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from servegate.engine.cluster import Need, Resource
from servegate.engine.findings import Finding
from servegate.engine.objects import Json
from servegate.engine.progress import Part
from servegate.engine.rule import Stage
from servegate.engine.store import Store
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine
from servegate.systems.catalog import SYSTEMS
from servegate.systems.progress import PART_NEEDS, PLAN_NEEDS


class Wanted(NamedTuple):
    resource: Resource
    # Empty for any, in files.
    namespace: str
    name: str


class Source(Protocol):
    object: Json
    namespace: str
    store: Store
    # Why, by resource.
    unread: dict[str, str]

    def findings_of(self, obj: Json) -> list[Finding] | None:
        """Of the object, or of one in its store. None to have it judged as a stored one."""

    def parts(self, part: Part) -> Iterable[Json]: ...

    def warnings(self) -> Iterable[Json]:
        """The Warning Events of the namespace."""


def needs() -> list[Need]:
    traffic = [need for system in SYSTEMS for each in system.traffic for need in each.reads]
    return [*built_in_engine().needs(*Stage), *Policies.needs, *traffic, *PLAN_NEEDS, *PART_NEEDS]
