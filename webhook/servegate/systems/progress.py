"""The status, the plan and the parts of an object of any system."""

from collections.abc import Iterable
from typing import TypeVar

from servegate.engine.cluster import Unreadable
from servegate.engine.objects import kind_of
from servegate.engine.progress import Part, Plan, Status
from servegate.engine.rule import Review
from servegate.engine.system import Reader
from servegate.systems.catalog import SYSTEMS

T = TypeVar("T")

_STATUSES = [each for system in SYSTEMS for each in system.statuses]
_PLANS = [each for system in SYSTEMS for each in system.plans]
_PARTS = [each for system in SYSTEMS for each in system.parts]

# The kinds that have a status. Reading one takes only the object.
RELEASED = tuple(each.on for each in _STATUSES)
PLAN_NEEDS = tuple(need for each in _PLANS for need in each.reads)
PART_NEEDS = tuple(need for each in _PARTS for need in each.reads)


def _read(readers: Iterable[Reader[T]], review: Review) -> list[T]:
    kind = kind_of(review.object)
    try:
        return [found for each in readers if each.on.kind == kind for found in each.run(review)]
    except Unreadable:
        return []


def status_of(review: Review) -> Status | None:
    return next(iter(_read(_STATUSES, review)), None)


def plan_of(review: Review) -> Plan | None:
    return next(iter(_read(_PLANS, review)), None)


def parts_of(review: Review) -> list[Part]:
    return _read(_PARTS, review)
