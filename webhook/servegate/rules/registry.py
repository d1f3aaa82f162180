"""Finds the rules: every Rule defined in a module of these packages. There is no list to edit."""

import importlib
import pkgutil
from functools import cache
from itertools import chain
from typing import TypeVar

from servegate import platform, rules, systems
from servegate.engine.evaluate import Engine
from servegate.engine.registration import Trigger
from servegate.engine.rule import Rule
from servegate.platform.expansion.shared_check import SharedCheck, with_shared_checks
from servegate.platform.known_bugs.table import BugRule, KnownBugs
from servegate.systems.catalog import PREDICTIONS
from servegate.systems.membership import system_of

T = TypeVar("T")


@cache
def _module_values() -> list[object]:
    packages = (platform, systems, rules)
    walks = (
        pkgutil.walk_packages(package.__path__, f"{package.__name__}.") for package in packages
    )
    modules = [importlib.import_module(module.name) for module in chain.from_iterable(walks)]
    return [value for module in modules for value in vars(module).values()]


def _declared(kind: type[T]) -> list[T]:
    """Each once, however many modules import it."""
    return list(dict.fromkeys(value for value in _module_values() if isinstance(value, kind)))


@cache
def built_in_rules() -> dict[str, Rule]:
    """All built-in rules by id, sorted."""
    found: dict[str, Rule] = {}
    declared, checks = _declared(Rule), _declared(SharedCheck)
    for rule in (*with_shared_checks(declared, checks, PREDICTIONS), *known_bugs().values()):
        if found.setdefault(rule.id, rule) is not rule:
            raise RuntimeError(f"two rules have the id {rule.id!r}")
    for table in _declared(KnownBugs):
        for rule_id in {bug.reports_as for bug in table.bugs.values() if bug.reports_as}:
            found[rule_id] = table.added_to(found[rule_id])
    return {rule_id: _limited(rule) for rule_id, rule in sorted(found.items())}


@cache
def known_bugs() -> dict[str, BugRule]:
    """The rules for known bugs, by id."""
    return {rule.id: rule for table in _declared(KnownBugs) for rule in table.rules}


def _limited(rule: Rule) -> Rule:
    system = system_of(rule)
    return system.upstream.limited(rule) if system and system.upstream else rule


@cache
def built_in_triggers() -> tuple[Trigger, ...]:
    return tuple(_declared(Trigger))


@cache
def built_in_engine() -> Engine:
    return Engine(built_in_rules().values())
