"""The manifests in tests/rules/fixtures/<rule id>/.

A file whose name starts with `pass` must give no finding of that rule, and one that starts with
`fail` must give exactly those in its header. Its other documents stand in for the cluster.

    # backend: istio@1.22         as --backend; repeatable
    # controller: kserve@0.15     as --controller; repeatable
    # after: shadow-demotion      a mutation to run first; its own findings are left out
    # update                      the first document is the stored form of the second
    # expect: deny some words     a finding with this action and these words in its message or fix
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from servegate.documents.read import read_paths
from tests.support.engine import ROOT

FIXTURES = ROOT / "tests/rules/fixtures"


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

    def __str__(self):
        return f"{self.rule_id}/{self.path.stem}"

    @property
    def declared(self):
        return {"backends": self.backends, "controllers": self.controllers}

    def old_of(self, obj):
        return self.old if obj is self.objects[0] else None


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
        documents=inputs.documents,
    )


@cache
def all_cases():
    return [_case(path) for path in sorted(FIXTURES.glob("*/*.yaml"))]
