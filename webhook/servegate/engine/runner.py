"""The one runner. Files, an inventory and the server's cache differ only in the Store they fill."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache

from servegate.engine.cluster import Cluster
from servegate.engine.disclosure import Disclosure
from servegate.engine.evaluate import Engine, Outcome
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Review, Rule, Stage
from servegate.engine.settings import Policy
from servegate.engine.store import Store
from servegate.objects.raw import (
    Json,
    Kind,
    controller_of,
    is_terminating,
    kind_of,
    name_of,
    namespace_of,
)

_DUE = "The stored object lacks this patch. `servegate repair` has the webhook make it."
_HELD = "The stored object lacks this patch, which waits until its other findings are fixed."


@dataclass
class ObjectResult:
    # After our mutations.
    object: Json
    # The object's own namespace or the default one; empty for a cluster-scoped kind.
    namespace: str
    findings: list[Finding] = field(default_factory=list)
    # Whether any rule looks at its kind.
    covered: bool = False


class Runner:
    """Cheap to make. It keeps each namespace's settings, so make another when a policy changes."""

    def __init__(
        self,
        engine: Engine,
        policy: Policy,
        store: Store,
        namespace: str = "",
        *,
        through: Cluster | None = None,
        user: Json | None = None,
    ) -> None:
        """`namespace` is for objects without one. All reads go `through` a wrapper of the store."""
        self.engine, self.store, self._namespace = engine, store, namespace
        self._user = user
        self._cluster = cluster = through or store
        self.settings_for = cache(lambda own: policy.settings_for(own, cluster))

    def seeing(self, cluster: Cluster) -> "Runner":
        """A runner with the same settings, whose rules read `cluster`."""
        other = copy(self)
        other._cluster = cluster
        return other

    def review(self, obj: Json, old: Json | None = None) -> Review:
        namespace = self._namespace_of(obj)
        return Review(
            obj, old, namespace, self._cluster, self.settings_for(namespace), user=self._user
        )

    def reviews(self, objects: Iterable[Json]) -> Iterator[Review]:
        """A review of each object as if it were being created. Terminating objects are skipped."""
        return (self.review(obj) for obj in objects if not is_terminating(obj))

    def admit(self, obj: Json) -> Outcome:
        """What the webhook makes of one object, if it is created now."""
        return self.engine.evaluate(self.review(obj))

    def readmit(self, obj: Json) -> Outcome:
        """What the webhook makes of an update that changes nothing."""
        return self.engine.mutate(self.review(obj, obj))

    def stored_findings(self, obj: Json) -> list[Finding]:
        """All that is wrong with one stored object."""
        resource = self.engine.subjects.get(kind_of(obj))
        review, is_settled = self.review(obj), resource and resource.admitted_once
        admitted = [] if is_settled else self.engine.evaluate(review).findings
        if any(finding.action is Action.MUTATE for finding in admitted):
            fix = _DUE if self.readmit(obj).changed else _HELD
            admitted = [
                replace(finding, message=f"would patch: {finding.message}", fix=fix)
                if finding.action is Action.MUTATE
                else finding
                for finding in admitted
            ]
        return admitted + self.engine.inspect(review)

    def public_findings(self, obj: Json) -> list[Finding]:
        """A stored object's findings, worded for anyone who can read its namespace."""

        def evaluate(seen: Cluster) -> list[Finding]:
            return self.seeing(seen).stored_findings(obj)

        home = self._namespace_of(obj)
        custom = self.settings_for(home).custom_rules
        disclosure = Disclosure(self.engine, self._cluster, home, custom)
        return disclosure.shown(evaluate(disclosure.cluster), evaluate)

    def admit_together(
        self, objects: Sequence[Json], *, rewrite: bool = False, stored: Sequence[Json] = ()
    ) -> list[ObjectResult]:
        """Add the objects to the store, mutate each, then validate each beside the mutated others.

        `rewrite` first makes the edits that only files can take. An object that is also in `stored`
        is evaluated as an update of the stored one.
        """
        engine, old = self.engine, {self._identity(obj): obj for obj in stored}
        results = [ObjectResult(obj, self._namespace_of(obj)) for obj in objects]
        for obj in objects:
            self.store.add(obj, self._namespace)

        def review(result: ObjectResult) -> Review:
            before = old.get(self._identity(result.object)) if old else None
            return self.review(result.object, before)

        def mutate(result: ObjectResult, rules: list[Rule]) -> None:
            outcome = engine.mutate(review(result), rules)
            result.covered |= bool(rules)
            result.findings += outcome.findings
            if outcome.changed:
                result.object = outcome.object
                self.store.add(outcome.object, self._namespace)

        # Rule by rule, since one rewrite may rest on another's edit of a different object.
        for rule in engine.rules if rewrite else ():
            for result in results if rule.stage is Stage.FIX else ():
                if rule in engine.rules_for(Stage.FIX, review(result)):
                    mutate(result, [rule])
        # Owners first, as in a cluster: a route is patched from its owner's mutated form.
        for result in sorted(results, key=lambda result: controller_of(result.object) is not None):
            mutate(result, engine.rules_for(Stage.MUTATE, review(result)))
        for result in results:
            mutated = review(result)
            result.covered |= bool(engine.rules_for(Stage.VALIDATE, mutated))
            result.findings += engine.validate(mutated)
        return results

    def _namespace_of(self, obj: Json) -> str:
        resource = self.engine.subjects.get(kind_of(obj))
        return "" if resource and not resource.namespaced else namespace_of(obj) or self._namespace

    def _identity(self, obj: Json) -> tuple[Kind, str, str]:
        return kind_of(obj), self._namespace_of(obj), name_of(obj)
