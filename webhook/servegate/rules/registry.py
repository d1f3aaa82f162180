"""Finds the rules: every Rule defined in a module of these packages. There is no list to edit."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import TypeVar

from servegate import ingress, rules, systems
from servegate.engine.evaluate import Engine
from servegate.engine.registration import Trigger
from servegate.engine.rule import Rule

T = TypeVar("T")


def _declared(kind: type[T]) -> Iterator[T]:
    packages = (ingress, systems, rules)
    walks = (pkgutil.walk_packages(each.__path__, f"{each.__name__}.") for each in packages)
    for module in chain.from_iterable(walks):
        values = vars(importlib.import_module(module.name)).values()
        yield from (each for each in values if isinstance(each, kind))


@cache
def built_in_rules() -> dict[str, Rule]:
    """By id, in the order of their ids."""
    found: dict[str, Rule] = {}
    for rule in _declared(Rule):
        if found.setdefault(rule.id, rule) is not rule:
            raise RuntimeError(f"two rules have the id {rule.id!r}")
    return dict(sorted(found.items()))


@cache
def built_in_triggers() -> tuple[Trigger, ...]:
    return tuple(dict.fromkeys(_declared(Trigger)))


@cache
def built_in_engine() -> Engine:
    return Engine(built_in_rules().values())
