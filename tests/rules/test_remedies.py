"""The laws of a remedy.

Each removes its finding, adds no denial, leaves valid what it writes, stays out of free-form
content, and converges. A safe one is also one of those reviewed here.
"""

import ast
import re
import sys
from collections import Counter
from functools import cache

import pytest

from servegate.engine.findings import Action, denials
from servegate.objects import edits as fixes
from servegate.objects.edits import Operation, apply_edits, independent
from servegate.objects.raw import kind_of
from servegate.schemas.definition import Definition, schema_of
from servegate.schemas.faults import Sort
from servegate.schemas.structure import ANY_KEY, members_at, root_of
from servegate.schemas.validation import faults_of
from tests.support.cases import all_cases, findings_of
from tests.support.engine import ENGINE, ROOT, objects_in, upstream

MOST_ROUNDS = 5
FAILING = [case for case in all_cases() if case.expected]

# The functions that may call a remedy safe, each with who refuses the object as it is written.
# Add one only if the edit is the only thing that the author can have meant.
REFUSED_BY = {
    "fault": "Argo Rollouts, a duration with its unit spelt out; Kubernetes, the wrong case",
    "port_faults": "Kubernetes, a port's number in quotes",
    "resource_faults": "Kubernetes, an extended resource whose limit is not its request",
    "flagger_service_invalid": "Kubernetes, a port's number in quotes",
    "_misshapen_names": "the API server, a list for a name or a name for a list",
    "rollout_rewrite_alb": "the API server, a list of ALBs; or the author asks for the rewrite",
    "_routers": "Argo Rollouts, a name that is given alone and in the list",
    "_kind": "Argo Rollouts, a step that has only an empty `pause:`",
    "_pause": "Argo Rollouts, a duration with its unit spelt out",
    "generated_name": "Kubernetes, a label that contradicts the selector",
    "_faults": "the API server, a required field under a slip of its name",
    "_retyped": "the API server, the same value in another type",
    "_nearest_option": "the API server, a value in the wrong case",
    "unserved": "the API server, a version that it does not serve",
    "mistyped": "the API server, a kind that it does not have",
}
# What a remedy may edit in a mapping whose keys no schema fixes, since a known program reads it.
READ_BY_UPSTREAM = {
    *("annotations", "labels", "limits", "requests"),
    # Kubernetes' types that `fields.toml` does not spell out.
    *("seccompProfile", "nodeAffinity", "podAffinity", "podAntiAffinity"),
    # A webhook's settings for Flagger's load tester, and the configuration of KServe's scheduler.
    *("metadata", "inline"),
}


def evaluated(case, original, obj):
    objects = [obj if other is original else other for other in case.objects]
    return findings_of(ENGINE, case.review(obj, case.store(ENGINE, objects), original))


@cache
def first_findings(path):
    [case] = [case for case in FAILING if case.path == path]
    return [(obj, evaluated(case, obj, obj)) for obj in case.objects]


def said(findings):
    return Counter((finding.rule, finding.message) for finding in findings)


def written_by(remedy):
    edits = (edit for edit in remedy.edits if edit.op is not Operation.REMOVE)
    return {edit.value if edit.op is Operation.MOVE else edit.path for edit in edits}


def free_form_above(obj, path):
    """The name of the mapping of unknown structure that the path enters, if any."""
    place = root_of(kind_of(obj))
    if place.table == "Object":
        return None
    for key in (key for key in path[:-1] if isinstance(key, str)):
        member = members_at(place).get(key) or members_at(place).get(ANY_KEY)
        if member is None or (place := member.inside) is None:
            return key if member is None or member.shape is dict else None
    return None


def assert_wakes_nothing(finding):
    """Only a field that keeps the object from being stored may take another name or place."""
    for edit in finding.remedy.edits:
        if edit.op is Operation.MOVE:
            assert finding.action is Action.DENY
            assert finding.rule != Sort.NEAR_MISS
    if finding.rule not in set(Sort):
        assert finding.action in (Action.DENY, Action.MUTATE), f"{finding.rule} lets it be stored"


@pytest.mark.parametrize("case", FAILING, ids=str)
def test_remedies(case):
    for original, before in first_findings(case.path):
        for finding in (finding for finding in before if finding.remedy):
            rule, remedy = finding.rule, finding.remedy
            after = evaluated(case, original, apply_edits(original, remedy.edits))
            key = (rule, finding.message)
            assert said(after)[key] < said(before)[key], f"{rule} stays"
            denying = [Counter(one.rule for one in denials(side)) for side in (before, after)]
            assert not denying[1] - denying[0], f"the remedy of {rule} adds a denial"
            invalid = {one.path for one in after if one.rule == rule or one.action is Action.DENY}
            assert not invalid & written_by(remedy), f"the remedy of {rule} leaves it invalid"
            entered = {free_form_above(original, edit.path) for edit in remedy.edits}
            assert entered <= {None, *READ_BY_UPSTREAM}, f"{rule} edits free-form content"
            if remedy.safe:
                assert_wakes_nothing(finding)
        obj, findings = original, before
        for _ in range(MOST_ROUNDS):
            if not (remedies := independent(one.remedy for one in findings if one.remedy)):
                break
            obj = apply_edits(obj, [edit for remedy in remedies for edit in remedy.edits])
            findings = evaluated(case, original, obj)
        else:
            pytest.fail(f"the remedies do not converge: {said(findings)}")


def test_upstreams_crds_take_what_each_remedy_writes():
    files = [path for path in sorted(upstream("crds").iterdir()) if "v1.5.1" not in path.name]
    # The later release of each project is read last.
    schemas = filter(None, (schema_of(crd) for path in files for crd in objects_in(path)))
    definitions = {schema.of: Definition(schema, "of upstream", True) for schema in schemas}
    tried, refused = 0, []
    for case in FAILING:
        for obj, findings in first_findings(case.path):
            for finding in findings:
                if finding.remedy and (definition := definitions.get(kind_of(obj))):
                    tried += 1
                    faults = faults_of(apply_edits(obj, finding.remedy.edits), definition)
                    invalid = {fault.field.path for fault in faults} & written_by(finding.remedy)
                    refused += [f"{case}: {finding.rule} at {path}" for path in invalid]
    assert refused == []
    assert tried > 100


def test_each_safe_remedy_in_the_source_is_reviewed_and_has_a_fixture(monkeypatch):
    sites = {}
    for file in (ROOT / "webhook").rglob("*.py"):
        if file.name != "edits.py" and re.search(
            r"import .*\bsafe\b|\n +safe,", source := file.read_text()
        ):
            functions = (x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.FunctionDef))
            for function in functions:
                for node in ast.walk(function):
                    if isinstance(node, ast.Name) and node.id == "safe":
                        sites[file.name, node.lineno] = function.name
                    elif isinstance(node, ast.Call):
                        assert getattr(node.func, "id", "") != "Remedy", "use safe() or unsafe()"
    # That function writes the webhook's own mutations, which have their tests.
    sites = {site: name for site, name in sites.items() if name != "_remedied"}
    assert set(sites.values()) == set(REFUSED_BY)

    remedy, reached = fixes.Remedy, set()

    def recorded(edits, safe):
        caller = sys._getframe(2)
        reached.add((caller.f_code.co_filename.rpartition("/")[2], caller.f_lineno))
        return remedy(edits, safe)

    with_remedy = [
        (case, obj)
        for case in FAILING
        for obj, findings in first_findings(case.path)
        if any(finding.remedy for finding in findings)
    ]
    monkeypatch.setattr(fixes, "Remedy", recorded)
    for case, obj in with_remedy:
        evaluated(case, obj, obj)
    assert {site: name for site, name in sites.items() if site not in reached} == {}
