"""Finds the rules: every Rule defined in a module of these packages. There is no list to edit."""

import importlib
import pkgutil
from functools import cache
from itertools import chain

from servegate import ingress, rules, systems
from servegate.engine.evaluate import Engine
from servegate.engine.rule import Rule


@cache
def built_in_rules() -> dict[str, Rule]:
    """By id, in the order of their ids."""
    found: dict[str, Rule] = {}
    packages = (ingress, systems, rules)
    walks = (pkgutil.walk_packages(each.__path__, f"{each.__name__}.") for each in packages)
    for module in chain.from_iterable(walks):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Rule) and found.setdefault(value.id, value) is not value:
                raise RuntimeError(f"two rules have the id {value.id!r}")
    return dict(sorted(found.items()))


@cache
def built_in_engine() -> Engine:
    return Engine(built_in_rules().values())
