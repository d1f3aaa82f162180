"""Every known bug against its fixtures, on each side of its ranges."""

import random
import re
from itertools import pairwise

import pytest

from servegate.commands.upgrade_bugs import BugComparison
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Action, Category
from servegate.objects.raw import kind_of
from servegate.objects.versions import FIRST, dotted
from servegate.platform.known_bugs.entries import parse_range
from servegate.rules.registry import known_bugs, system_of
from servegate.schemas.faults import Sort
from servegate.schemas.validation import faults_of
from tests.rules.test_properties import JUNK, places
from tests.schemas.test_fixtures_are_real import upstream_definitions
from tests.support.engine import evaluate, review_of, store_of
from tests.support.known_bugs import fixtures, objects_of

bugs = pytest.mark.parametrize("rule", known_bugs().values(), ids=lambda rule: rule.id)

# Fields of Seldon Core 2.9.1. The CRDs at hand are of 2.6.0, the last release under Apache-2.0.
NEWER_THAN_THE_CRDS = {
    "bug-seldon2-options-lost-at-restart: spec.allowCycles",
    "bug-seldon2-topics-deleted-early: spec.dataflow",
}


def findings(rule, version, changes=("triggers",), kubernetes=True, **settings):
    """The store holds only what the rule declares that it reads."""
    objects = objects_of(rule, *changes)
    controllers = [f"{rule.table.project.name}@{dotted(version)}"] if version else []
    if rule.bug.kubernetes and kubernetes:
        since, _ = parse_range(rule.bug.kubernetes)
        controllers.append(f"kubernetes@{dotted(max(since, (1, 16, 0)))}")
    cluster = store_of(objects, rule.reads)
    context = {"cluster": cluster, "controllers": controllers, **settings}
    return evaluate(objects[0], Engine([rule]), **context).findings


def first_affected(rule):
    return max(rule.bug.ranges[0].since, (*rule.table.project.releases[0][:2], 0))


def test_every_entry_has_fixtures_and_no_other_does():
    assert fixtures().keys() == known_bugs().keys()


@bugs
def test_the_entry_is_well_formed(rule):
    bug, project = rule.bug, rule.table.project
    is_named = re.fullmatch(rf"bug-{system_of(rule).name}(-[a-z0-9]+)+", rule.id)
    assert is_named or rule.since == "0.2", "only a rule that became an entry has another id"
    assert re.fullmatch(r"https://github\.com/\S+/(commit|issues|pull|blob)/\S+", bug.upstream)
    assert not bug.sees.endswith(".")
    assert not any((bug.for_each, bug.presumed)), "these keys need `reports_as`"
    assert rule.fix.endswith(".")
    ends = [end for span in bug.ranges for end in span if end not in (None, FIRST)]
    assert all(a < b or (a == b and bug.pending) for a, b in pairwise(ends))
    assert isinstance(bug.pending, str) or len(bug.pending) == len(bug.affects)
    for end in ends:
        assert any(end[:2] == last[:2] and end <= last for last in project.releases), end
    is_open = bug.ranges[-1].until is None
    assert is_open or not bug.fixed_on_main
    assert bug.workaround or not (is_open or bug.pending), "there is no upgrade to advise"


@bugs
def test_it_fires_on_exactly_the_affected_releases(rule):
    ends = [end for span in rule.bug.ranges for end in span if end not in (None, FIRST)]
    lines = rule.table.project.releases
    before = [max((last for last in lines if last < end), default=end) for end in ends]
    for version in {first_affected(rule), lines[-1], *ends, *before}:
        shows = rule.bug.is_in(version) and rule.bug.pending != "false"
        expected = [(rule.action, Category.KNOWN_BUG)] * shows
        assert [(f.action, f.category) for f in findings(rule, version)] == expected, version
    assert findings(rule, None) == []


@bugs
def test_it_spares_what_does_not_trigger_it(rule):
    version = first_affected(rule)
    if rule.bug.when:
        for name in {"spares", *fixtures()[rule.id][1]} - {"triggers"}:
            assert findings(rule, version, ("triggers", name)) == [], name
    if rule.bug.kubernetes:
        assert findings(rule, version, kubernetes=False) == []
    assert findings(rule, version, actions={rule.id: Action.OFF}) == []


@pytest.mark.parametrize(
    "rule", [rule for rule in known_bugs().values() if rule.bug.pending], ids=lambda rule: rule.id
)
def test_an_upgrade_into_its_range_sets_off_what_happens_once(rule):
    project, arrival = rule.table.project, rule.bug.ranges[0].since
    earlier = max(last for last in project.releases if last < arrival)

    def effects(*changes):
        objects = objects_of(rule, *changes)
        today, later = (
            review_of(
                objects[0],
                cluster=store_of(objects),
                controllers=[f"{project.name}@{dotted(version)}"],
            )
            for version in (earlier, arrival)
        )
        found = BugComparison(later.settings.controllers).changes(today, [], later, [])
        return [effect.value for effect, finding in found if finding.rule == rule.id]

    assert effects("triggers") == ["restarted" if rule.bug.consequence == "restart" else "changed"]
    for name in {"spares", *fixtures()[rule.id][1]} - {"triggers"} if rule.bug.when else ():
        assert effects("triggers", name) == [], name


def test_the_fixtures_use_only_fields_of_the_real_crds():
    """Otherwise a path that is misspelt in both the condition and the fixture would pass."""
    definitions = upstream_definitions()
    unknown = {
        f"{rule.id}: {fault.field.path}"
        for rule in known_bugs().values()
        for obj in objects_of(rule, "triggers")
        if kind_of(obj) in definitions
        for fault in faults_of(obj, definitions[kind_of(obj)])
        if fault.sort is Sort.UNKNOWN_FIELD
    }
    assert unknown == NEWER_THAN_THE_CRDS, "\n".join(sorted(unknown ^ NEWER_THAN_THE_CRDS))


@bugs
def test_no_value_of_the_wrong_type_crashes_it(rule):
    chance = random.Random(rule.id)
    controllers = [f"{rule.table.project.name}@{dotted(first_affected(rule))}"]
    for _ in range(10):
        objects = objects_of(rule, "triggers")
        holder, key = chance.choice(list(places(objects[0]["spec"])))
        holder[key] = chance.choice(JUNK)
        context = {"cluster": store_of(objects, rule.reads), "controllers": controllers}
        found = evaluate(objects[0], Engine([rule]), **context).findings
        assert not any(finding.incomplete for finding in found)
