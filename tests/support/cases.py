"""The manifests in tests/rules/fixtures/<rule id>/.

A file whose name starts with `pass` must give no finding of that rule, and one that starts with
`fail` must give exactly those in its header. Its other documents stand in for the cluster.

    # backend: istio@1.22         as --backend; repeatable
    # controller: kserve@0.15     as --controller; repeatable
    # after: shadow-demotion      a mutation to run first; its own findings are left out
    # cluster                     the documents are a whole cluster, so what they lack is absent
    # not-served: GROUP_RESOURCE  a cluster without that CRD, such as scaledobjects.keda.sh
    # update                      the first document is the stored form of the second
    # expect: deny some words     a finding with this action and these words in its message or fix
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from servegate.documents.read import read_paths
from servegate.engine.evaluate import Engine
from servegate.engine.rule import RELEASES, Stage
from servegate.engine.store import Store
from servegate.rules.registry import built_in_rules
from servegate.systems.catalog import KINDS
from tests.support.engine import ROOT, review_of

FIXTURES = ROOT / "tests/rules/fixtures"
_FIRST_RULES = tuple(rule.id for rule in built_in_rules().values() if rule.since == RELEASES[0])


@dataclass(frozen=True)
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

    def __str__(self):
        return f"{self.rule_id}/{self.path.stem}"

    @property
    def declared(self):
        return {"backends": self.backends, "controllers": self.controllers}

    @property
    def alone(self):
        """An engine with the rule, and the mutations that it comes after."""
        return _engine((self.rule_id, *self.after))

    @property
    def engine(self):
        """The first release's rules run together, which pins it. A later one runs alone."""
        return _engine(_FIRST_RULES) if self.rule_id in _FIRST_RULES else self.alone

    def store(self, engine, objects=None, kind=Store):
        """It holds only what the engine's rules declare that they read."""
        store = kind(_needs(engine), of_files=not self.is_cluster)
        if self.is_cluster:
            store.served = {str(each): str(each) not in self.not_served for each in KINDS}
        for obj in self.objects if objects is None else objects:
            store.add(obj, "default")
        return store

    def review(self, obj, store, original=None):
        return review_of(obj, old=self.old_of(original or obj), cluster=store, **self.declared)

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


def _case(path):
    content = path.read_text()
    inputs = read_paths([str(path)])
    assert not inputs.problems
    old = inputs.documents.pop(0) if re.search(r"^# update$", content, re.MULTILINE) else None
    return Case(
        path=path,
        rule_id=path.parent.name,
        backends=re.findall(r"^# backend: (.+)$", content, re.MULTILINE),
        controllers=re.findall(r"^# controller: (.+)$", content, re.MULTILINE),
        after=re.findall(r"^# after: (.+)$", content, re.MULTILINE),
        expected=re.findall(r"^# expect: (\w+) (.+)$", content, re.MULTILINE),
        old=old and old.object,
        objects=[document.object for document in inputs.documents],
        is_cluster=bool(re.search(r"^# (cluster$|not-served:)", content, re.MULTILINE)),
        not_served=re.findall(r"^# not-served: (.+)$", content, re.MULTILINE),
        documents=inputs.documents,
    )


@cache
def all_cases():
    return [_case(path) for path in sorted(FIXTURES.glob("*/*.yaml"))]
