"""What must agree between the kinds' declarations and the rules."""

import re

import pytest

from servegate.engine.cluster import Resource, Served, expand
from servegate.engine.rule import Stage
from servegate.schemas.held import DEFINITIONS
from servegate.systems.catalog import ADMITTED, KINDS, SYSTEMS
from tests.support.engine import ENGINE, ROOT

SOURCE = ROOT / "webhook/servegate"


def test_every_kind_that_a_rule_uses_is_declared_by_a_system():
    needs = expand([*ENGINE.needs(*Stage), *(on for rule in ENGINE.rules for on in rule.on)])
    resources = (each.resource if isinstance(each, Served) else each for each in needs)
    assert {
        str(each) for each in resources if isinstance(each, Resource) and each not in KINDS
    } == {str(DEFINITIONS)}  # of every system


def test_no_collection_is_declared_twice():
    """Each would get a watch of its own."""
    places = [(str(each), each.label, each.live) for each in KINDS]
    assert [each for each in places if places.count(each) > 1] == []


def test_the_mutating_webhook_is_registered_for_the_kinds_that_are_mutated():
    mutated = {on for rule in ENGINE.rules if rule.stage is Stage.MUTATE for on in rule.on}
    assert {each for each in ADMITTED if each.rewritten} == mutated.intersection(ADMITTED)


@pytest.mark.parametrize("system", [each for each in SYSTEMS if each.project], ids=lambda s: s.name)
def test_nothing_outside_a_system_imports_it(system):
    home, mention = SOURCE / "systems" / system.name, re.compile(rf"systems\.{system.name}\b")
    outside = (path for path in SOURCE.rglob("*.py") if home not in path.parents)
    assert [path for path in outside if mention.search(path.read_text())] == []
