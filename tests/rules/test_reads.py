"""A rule's `reads` against what it reads over its fixtures. Watches and RBAC follow from them.

Reading more than is declared fails in the store. Declaring more means a stale line, or a missing
fixture.
"""

import pytest

from servegate.engine.cluster import Fetched, Resource, Served, expand
from servegate.engine.store import Store
from servegate.rules.registry import built_in_rules, known_bugs
from servegate.systems.catalog import PREDICTIONS
from tests.support.cases import WRITTEN_RULES, all_cases, findings_of


def access(needs):
    return {each for each in expand(needs) if isinstance(each, Resource | Fetched | Served)}


def recording(read):
    class Recording(Store):
        def _readable(self, resource):
            read.add(resource)
            return super()._readable(resource)

        def view(self, view):
            read.add(view)
            return super().view(view)

        def fetch(self, resource, *place):
            read.add(resource if resource.live else Fetched(resource))
            return super().fetch(resource, *place)

        def serves(self, resource):
            read.add(Served(resource))
            return super().serves(resource)

    return Recording


@pytest.mark.parametrize("rule", WRITTEN_RULES.values(), ids=lambda rule: rule.id)
def test_it_reads_what_it_declares(rule):
    read, of_others = set(), set()
    for case in (each for each in all_cases() if each.rule_id == rule.id):
        store = case.store(case.alone, kind=recording(read))
        of_others |= access(need for each in case.after for need in built_in_rules()[each].reads)
        for obj in case.objects:
            findings_of(case.alone, case.review(obj, store))
    declared = access(rule.reads)
    # A shared check's table of faults covers its reads, and a prediction's recordings cover those.
    borrowed = access(need for check in getattr(rule, "checks", ()) for need in check.rule.reads)
    borrowed |= access(need for found in PREDICTIONS if found.on in rule.on for need in found.reads)
    borrowed |= access(found.index for found in PREDICTIONS if found.index)
    unread = declared - access(read) - (borrowed if hasattr(rule, "checks") else set())
    # Known bugs that report under its id bring all that their system's triggers may read.
    for bug in known_bugs().values():
        if any(entry.reports_as == rule.id for entry in bug.table.bugs.values()):
            unread -= access(bug.reads)
    assert sorted(map(str, unread)) == [], "declared, and never read"
    assert sorted(map(str, access(read) - declared - of_others)) == [], "read, and not declared"
