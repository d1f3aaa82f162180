"""What must agree between the kinds' declarations and the rules."""

import re

import pytest

from servegate.engine.cluster import Resource, Served, expand
from servegate.engine.rule import Stage
from servegate.engine.running import problems_of
from servegate.objects.raw import words_of
from servegate.platform.checks.pods import workloads
from servegate.schemas.installed import DEFINITIONS
from servegate.systems.catalog import ADMITTED, KINDS, SYSTEMS
from tests.support.cases import all_cases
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


def test_a_rule_that_is_passed_over_has_nothing_to_say():
    """On every rule's fixtures, and with each key that it waits for taken out of its own."""
    waiting = [rule for rule in ENGINE.rules if rule.only_with]
    assert {rule.stage for rule in waiting} == {Stage.VALIDATE}
    assert not any(rule.guards for rule in waiting)
    for case in all_cases():
        store = case.store(ENGINE)
        for whole in case.objects:
            own = [rule.only_with for rule in waiting if rule.id == case.rule_id]
            for obj in (whole, *(without(whole, keys) for keys in own)):
                review = case.review(obj, store, whole)
                for rule in ENGINE.rules_for(Stage.VALIDATE, review):
                    if rule.only_with and rule.only_with.isdisjoint(words_of(obj)):
                        assert problems_of(rule, review) == [], (rule.id, str(case))


def test_a_pod_that_is_passed_over_has_no_fault(monkeypatch):
    """On the fixtures of the rules that run shared checks, with every Pod checked."""
    sharing = {rule.id for rule in ENGINE.rules if getattr(rule, "checks", ())}
    cases = [case for case in all_cases() if case.rule_id in sharing]

    def findings():
        return [case.alone.validate(review) for case in cases for review in case.reviews()]

    narrowed, having = findings(), workloads._having
    monkeypatch.setattr(workloads, "_having", lambda expansion, _: having(expansion, ()))
    assert any(narrowed)
    assert findings() == narrowed


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(each, keys) for key, each in value.items() if key not in keys}
    return [without(each, keys) for each in value] if isinstance(value, list) else value
