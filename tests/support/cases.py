"""The manifests in tests/rules/fixtures/<rule id>/.

A fixture is checked by all rules, laid over the healthy objects of its system in
tests/rules/healthy/. A file whose name starts with `pass` must give no finding of its rule, and one
that starts with `fail` exactly those in its header. Neither may get another warning or denial.

    # expect: deny some words     a finding with this action and these words in its message or fix
    # also: warn RULE some words  the same of another rule, for a fixture that must have two faults
    # with: rollouts-nginx        one more file of healthy objects; repeatable
    # without: Service/canary     a healthy object to leave out, or all of a kind; repeatable
    # variants                    each document of the first one's kind is run without the others
    # off: shadow-demotion        a mutation that the policy turns off, since it would fix the fault
    # backend: istio@1.22         as --backend; repeatable
    # controller: kserve@0.15     as --controller; repeatable
    # stored                      the documents were never admitted, and are only inspected
    # after: shadow-demotion      a mutation that the rule needs, in tests that run the rule alone
    # cluster                     the documents are a whole cluster, so what they lack is absent
    # not-served: GROUP_RESOURCE  a cluster without that CRD, such as scaledobjects.keda.sh
    # update                      the first document is the stored form of the second
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from servegate.documents.read import read_paths
from servegate.engine.evaluate import Engine, Outcome
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Stage
from servegate.engine.store import Store
from servegate.objects.raw import Kind, kind_of, name_of, namespace_of
from servegate.rules.registry import built_in_rules, known_bugs
from servegate.systems.catalog import KINDS
from tests.support.engine import ENGINE, ROOT, objects_in, review_of

FIXTURES = ROOT / "tests/rules/fixtures"
HEALTHY = ROOT / "tests/rules/healthy"
# Known bugs have fixtures of their own. One here names an old release only to show a feature.
WRITTEN_RULES = {
    key: rule
    for key, rule in built_in_rules().items()
    if key not in known_bugs() and rule.stage is not Stage.PREFLIGHT
}
# The healthy objects that a fixture gets for holding a document of this kind.
_HEALTHY_FOR = {
    Kind("argoproj.io", "Rollout"): "rollouts",
    Kind("argoproj.io", "Experiment"): "rollouts",
    Kind("flagger.app", "Canary"): "flagger",
    Kind("serving.kserve.io", "InferenceGraph"): "kserve-graph",
    Kind("mlops.seldon.io", "Experiment"): "seldon-v2",
}


@dataclass(frozen=True, eq=False)
class Case:
    path: Path
    rule_id: str
    backends: list[str]
    controllers: list[str]
    after: list[str]
    expected: list[tuple[str, str]]
    old: dict | None
    objects: list[dict]
    documents: list
    is_cluster: bool
    not_served: list[str]
    also: list[tuple[str, str, str]]
    healthy: list[dict]
    has_variants: bool
    is_stored: bool
    off: list[str]

    def __str__(self):
        return f"{self.rule_id}/{self.path.stem}"

    @property
    def declared(self):
        return {"backends": self.backends, "controllers": self.controllers}

    @property
    def alone(self):
        """An engine with the rule, and the mutations that it comes after."""
        return _engine((self.rule_id, *self.after))

    def store(self, engine, objects=None, kind=Store):
        """It holds only what the engine's rules declare that they read."""
        store = kind(_needs(engine), of_files=not self.is_cluster)
        if self.is_cluster:
            store.served = {str(each): str(each) not in self.not_served for each in KINDS}
        for obj in (*self.healthy, *(self.objects if objects is None else objects)):
            store.add(obj, "default")
        return store

    def review(self, obj, store, original=None):
        old, actions = self.old_of(original or obj), dict.fromkeys(self.off, Action.OFF)
        review = review_of(obj, old=old, cluster=store, actions=actions, **self.declared)
        own = (document for document in self.documents if document.object is obj)
        review.repeated_keys = [key for document in own for key in document.repeated_keys()]
        return review

    def reviews(self):
        """For all rules: one of each document, and then one of each healthy object."""
        first = kind_of(self.objects[0])
        variants = [obj for obj in self.objects if self.has_variants and kind_of(obj) == first]
        shared = [obj for obj in self.objects if not variants or kind_of(obj) != first]
        store = self.store(ENGINE, [*variants[:1], *shared])
        for obj in (*self.objects, *self.healthy):
            is_apart = any(obj is variant for variant in variants[1:])
            yield self.review(obj, self.store(ENGINE, [obj, *shared]) if is_apart else store)

    def old_of(self, obj):
        return self.old if obj is self.objects[0] else None


@cache
def _engine(rule_ids):
    return Engine(built_in_rules()[each] for each in rule_ids)


@cache
def _needs(engine):
    return list(dict.fromkeys(engine.needs(*Stage)))


def findings_of(engine, review):
    """Of every stage."""
    fixed = engine.mutate(review, engine.rules_for(Stage.FIX, review))
    admitted = engine.evaluate(review).findings
    return fixed.findings + engine.conform(review) + admitted + engine.inspect(review)


class Result(NamedTuple):
    """What all rules make of one object."""

    object: dict
    rewritten: Outcome
    admitted: Outcome
    findings: list[Finding]


@cache
def results_of(case):
    """The documents come first, and then the healthy objects."""
    results = []
    for review in case.reviews():
        if case.is_stored:
            untouched = Outcome(review.object, review.object, [])
            results.append(Result(review.object, untouched, untouched, ENGINE.inspect(review)))
            continue
        rewritten = ENGINE.mutate(review, ENGINE.rules_for(Stage.FIX, review))
        admitted = ENGINE.evaluate(review)
        # An inspection is of the stored object, which has our patch.
        stored = ENGINE.inspect(review.of(admitted.object))
        findings = rewritten.findings + ENGINE.conform(review) + admitted.findings + stored
        findings = [finding for finding in findings if finding.rule in WRITTEN_RULES]
        results.append(Result(review.object, rewritten, admitted, findings))
    return results


@cache
def healthy_objects(name, namespace):
    """Those that name no namespace are put in this one."""
    objects = objects_in(HEALTHY / f"{name}.yaml")
    for obj in objects:
        if not obj["kind"].startswith("Cluster") and obj["kind"] != "GatewayClass":
            obj["metadata"].setdefault("namespace", namespace)
    return objects


def _place(obj):
    return kind_of(obj), namespace_of(obj) or "default", name_of(obj)


def _healthy_beside(objects, added, left_out):
    """A document replaces the healthy object of its kind and name."""
    usual = [(obj, _HEALTHY_FOR.get(kind_of(obj))) for obj in objects]
    subject = next((obj for obj, name in usual if name), objects[0])
    names = dict.fromkeys([*(name for _, name in usual if name), *added])
    namespace = namespace_of(subject) or "default"
    healthy = {_place(obj): obj for name in names for obj in healthy_objects(name, namespace)}
    for entry in left_out:
        kind, _, name = entry.partition("/")
        places = [place for place in healthy if place[0].name == kind and name in ("", place[2])]
        assert places, f"`without: {entry}` names no healthy object"
        for place in places:
            del healthy[place]
    replaced = set(map(_place, objects))
    return [obj for place, obj in healthy.items() if place not in replaced]


def _case(path):
    content = path.read_text()
    inputs = read_paths([str(path)], repeats=True)
    assert not inputs.problems
    old = inputs.documents.pop(0) if re.search(r"^# update$", content, re.MULTILINE) else None
    objects = [document.object for document in inputs.documents]

    def header(key, value="(.+)"):
        return re.findall(rf"^# {key}: {value}$", content, re.MULTILINE)

    return Case(
        path=path,
        rule_id=path.parent.name,
        backends=header("backend"),
        controllers=header("controller"),
        after=header("after"),
        expected=header("expect", r"(\w+) (.+)"),
        old=old and old.object,
        objects=objects,
        is_cluster=bool(re.search(r"^# (cluster$|not-served:)", content, re.MULTILINE)),
        not_served=header("not-served"),
        documents=inputs.documents,
        also=header("also", r"(\w+) (\S+) (.+)"),
        healthy=_healthy_beside(objects, header("with"), header("without")),
        has_variants=bool(re.search(r"^# variants$", content, re.MULTILINE)),
        is_stored=bool(re.search(r"^# stored$", content, re.MULTILINE)),
        off=header("off"),
    )


@cache
def all_cases():
    return [_case(path) for path in sorted(FIXTURES.glob("*/*.yaml"))]
