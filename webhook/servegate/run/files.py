"""The engine on a set of files, where the other documents stand in for the cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from servegate.documents.read import Document
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Finding
from servegate.engine.objects import Json, Kind, controller_of, kind_of, name_of, namespace_of
from servegate.engine.rule import Review, Rule, Stage
from servegate.engine.settings import Policy
from servegate.engine.store import Store

FILE_STAGES = (Stage.FIX, Stage.MUTATE, Stage.VALIDATE)


@dataclass
class Checked:
    document: Document
    # The document's object after our mutations.
    object: Json
    # Its own or the default one; empty for a cluster-scoped kind.
    namespace: str
    findings: list[Finding] = field(default_factory=list)
    # Whether any rule looks at its kind.
    covered: bool = False


def check_documents(
    documents: Sequence[Document],
    engine: Engine,
    store: Store,
    policy: Policy,
    namespace: str,
    *,
    rewrite: bool = False,
    stored: Sequence[Json] = (),
) -> list[Checked]:
    """Mutate every document, then validate each beside the mutated others.

    `store` holds whatever is known besides the documents, and `namespace` is for objects without
    one. `rewrite` first makes the edits that only files can take. A document with a namesake in
    `stored` is judged as an update of it.
    """
    unscoped = {on.kind for rule in engine.rules for on in rule.on if not on.namespaced}

    def identity(obj: Json) -> tuple[Kind, str, str]:
        kind = kind_of(obj)
        return kind, "" if kind in unscoped else namespace_of(obj) or namespace, name_of(obj)

    old = {identity(obj): obj for obj in stored}
    results = [Checked(each, each.object, identity(each.object)[1]) for each in documents]
    for result in results:
        store.add(result.object, namespace)

    settings_for = cache(lambda own: policy.settings_for(own, store))

    def review(result: Checked) -> Review:
        own = result.namespace
        before = old.get(identity(result.object)) if old else None
        return Review(result.object, before, own, store, settings_for(own))

    def mutate(result: Checked, rules: list[Rule]) -> None:
        outcome = engine.mutate(review(result), rules)
        result.covered |= bool(rules)
        result.findings += outcome.findings
        if outcome.changed:
            result.object = outcome.object
            store.add(outcome.object, namespace)

    # Rule by rule, since one rewrite may rest on another's edit of a different document.
    for rule in engine.rules:
        if rewrite and rule.stage is Stage.FIX:
            for result in results:
                if rule in engine.rules_for(Stage.FIX, review(result)):
                    mutate(result, [rule])
    # Owners first, as in a cluster: a route is patched from its owner's mutated form.
    for result in sorted(results, key=lambda each: controller_of(each.object) is not None):
        mutate(result, engine.rules_for(Stage.MUTATE, review(result)))
    for result in results:
        mutated = review(result)
        result.covered |= bool(engine.rules_for(Stage.VALIDATE, mutated))
        result.findings += engine.validate(mutated)
    return results
