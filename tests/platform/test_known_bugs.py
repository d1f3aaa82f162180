"""The conditions of known bugs, and on which releases an entry speaks."""

import pytest

from servegate.engine.findings import Action
from servegate.engine.kinds import SERVICE
from servegate.platform.known_bugs.entries import parse_range
from servegate.platform.known_bugs.paths import Scope
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.rules.registry import known_bugs
from tests.support.engine import ROOT, evaluate, objects_in, review_of
from tests.support.known_bugs import objects_of

SPEC = {
    "replicas": 0,
    "wait": "2m",
    "labels": {"a.io/b": "c"},
    "steps": [{"pause": {}}, {"weight": 20, "name": "low"}, {"weight": "80"}, 7],
}
# A condition, and where it places its finding. None if it does not hold.
CONDITIONS = [
    ("", "spec"),
    ("spec.replicas", None),
    ("has(spec.replicas)", "spec.replicas"),
    ("spec.steps[:].pause", None),
    ("has(spec.steps[:].pause)", "spec.steps[0].pause"),
    ("spec.steps[:].weight > 10", "spec.steps[1].weight"),
    ("spec.steps[:].weight > 50", None),
    ("spec.steps[1].weight > spec.replicas", "spec.steps[1].weight"),
    ("spec.absent != 1", None),
    ("not spec.absent == 1", "spec"),
    ('spec.labels["a.io/b"] in ["c", "d"]', "spec.labels[a.io/b]"),
    ('matches(key(spec.labels[:]), "^a")', "spec.labels[a.io/b]"),
    ('matches(spec.replicas, "")', None),
    ("some(spec.steps[:], it.weight and not it.name)", "spec.steps[2]"),
    ("count(spec.steps[:].weight) == 2 and len(spec.steps) == 4", "spec.steps"),
    ("spec.absent or seconds(spec.wait) == 120", "spec.wait"),
    ('size == "large" and spec.wait', "spec.wait"),
    ("step.name", "spec.steps[1].name"),
    ('some(spec[:], key(it) == "wait")', "spec.wait"),
    ("some(spec.steps, some(it[:], it.name) and len(it) == 4)", "spec.steps"),
    ("spec.steps[9] or spec.wait[0] or spec.wait[:]", None),
]
VOCABULARY = Vocabulary({"size": lambda review: ["large"]}, (SERVICE,), {"step": "spec.steps[:]"})


@pytest.mark.parametrize(("written", "place"), CONDITIONS)
def test_a_condition(written, place):
    found = VOCABULARY.condition(written).place(Scope(review_of({"spec": SPEC})))
    assert (None if found is None else str(found.path)) == place


@pytest.mark.parametrize(
    ("written", "keys"),
    [
        ("", set()),
        ('has(spec.a[:].b) and spec["c"][0] > spec.d', {"a", "b", "c", "d"}),
        ("spec.a.b or spec.a.c", {"a"}),
        ("not spec.a and count(spec.b) == 0", set()),
        ("some(spec.a[:], it.b and not it.c)", {"a", "b"}),
        ("some(size, it.a) and metadata.name and status.b and size.c", set()),
        ("metadata.labels.a.b and step.c", {"a", "steps", "c"}),
        ('named("Service", spec.a).spec.b and len(spec.c) > 1', {"a", "c"}),
    ],
)
def test_a_trigger_needs_only_words_without_which_it_cannot_hold(written, keys):
    assert VOCABULARY.condition(written).words == keys


@pytest.mark.parametrize(
    "written", ["sepc.a", "open('a')", "spec.a + 1", "1 < spec.a < 3", 'named("Secret", spec.a)']
)
def test_anything_else_is_refused(written):
    with pytest.raises(ValueError, match="a condition cannot say"):
        VOCABULARY.condition(written)


@pytest.mark.parametrize("written", ["", "1.2.0", ">=1.2", "<1.3.0 >=1.2.0"])
def test_a_malformed_range_is_refused(written):
    with pytest.raises(ValueError, match="is no range"):
        parse_range(written)


def said(bug_id, *controllers, beside=()):
    objects = objects_of(known_bugs()[bug_id], "triggers")
    outcome = evaluate(objects[0], cluster=[*objects, *beside], controllers=controllers)
    return [finding for finding in outcome.findings if finding.rule == bug_id]


def failing(rule_id):
    return objects_in(ROOT / f"tests/rules/fixtures/{rule_id}/fail.yaml")[0]


@pytest.mark.parametrize(
    ("release", "action", "words"),
    [
        ("", Action.WARN, "in KServe from 0.15, the first of several containers is 'server'"),
        ("0.14.1", None, ""),
        ("0.15.0", Action.DENY, "in KServe 0.15.0, "),
        ("0.25.0", Action.WARN, "KServe 0.25.0 may differ"),
    ],
)
def test_a_presumed_bug_denies_only_where_it_is_certain(release, action, words):
    rule_id, controllers = "kserve-server-container", [f"kserve@{release}"] if release else []
    findings = evaluate(failing(rule_id), controllers=controllers).findings
    found = [(f.action, words in f.message) for f in findings if f.rule == rule_id]
    assert found == ([(action, True)] if action else [])


def test_an_entry_can_give_a_finding_for_each_field_with_a_subject_of_its_own():
    obj = failing("seldon-env-dropped")
    [main] = obj["spec"]["predictors"]
    obj["spec"]["predictors"] = [main | {"name": name, "traffic": 50} for name in ("a", "b")]
    found = [f for f in evaluate(obj).findings if f.rule == "seldon-env-dropped"]
    below = "componentSpecs[0].spec.containers[0].env[1]"
    assert [(f.action, f.field, f.subject.partition("the")[0]) for f in found] == [
        (Action.WARN, f"spec.predictors[0].{below}", "a/m/"),
        (Action.WARN, f"spec.predictors[1].{below}", "b/m/"),
    ]
    assert "sets MLSERVER_HTTP_PORT too" in found[0].message


def test_a_floating_tag_counts_only_if_all_its_releases_are_affected():
    assert said("bug-rollouts-restart-during-release", "argo-rollouts@1.8") == []
    [finding] = said("bug-rollouts-restart-during-release", "argo-rollouts@1.7")
    assert finding.fixed_in == "1.8.3"


def test_a_newer_release_makes_an_unfixed_bug_uncertain():
    [known] = said("rollout-abort-stalls", "argo-rollouts@1.9.1")
    assert (known.action, known.fixed_in) == (Action.WARN, "")
    assert "upstream's main branch does" in known.fix
    [newer] = said("rollout-abort-stalls", "argo-rollouts@1.20.0")
    assert newer.action is Action.AUDIT
    assert "may well have a fix" in newer.message


@pytest.mark.parametrize(("kubelet", "count"), [("v1.24.9", 0), ("v1.25.3-eks-1", 1), ("", 0)])
def test_a_node_in_files_tells_the_release_of_kubernetes(kubelet, count):
    node = {"apiVersion": "v1", "kind": "Node", "status": {"nodeInfo": {"kubeletVersion": kubelet}}}
    assert len(said("bug-seldon-autoscaling-v2beta1", "seldon@1.14.1", beside=[node])) == count


@pytest.mark.parametrize(("last", "count"), [("2025-03-01T10:00:00Z", 1), ("2025-05-01T10:00Z", 0)])
def test_what_an_upgrade_does_once_is_not_reported_afterwards(last, count):
    rule = known_bugs()["bug-flagger-upgrade-rehashes-pods"]
    canary = objects_of(rule, "triggers")[0]
    canary["status"]["lastTransitionTime"] = last
    findings = evaluate(canary, controllers=["flagger@1.41.0"]).findings
    assert [finding.rule for finding in findings].count(rule.id) == count
