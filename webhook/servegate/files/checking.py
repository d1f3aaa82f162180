"""Files as the runner's source: the other documents of a set stand in for the cluster."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import cast

from servegate.documents.read import Document, FilePosition
from servegate.engine.cluster import Resource
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Review, Stage
from servegate.engine.runner import ObjectResult, Runner
from servegate.engine.store import Store
from servegate.files.schemas import Schemas
from servegate.files.snapshot import Snapshot
from servegate.objects.edits import edits_between, safe
from servegate.objects.paths import Path
from servegate.objects.raw import Json, Kind
from servegate.platform.expansion.expander import Expansion
from servegate.policy.caveats import caveats
from servegate.policy.source import Policies
from servegate.systems.catalog import expansion_of, for_file

FILE_STAGES = (Stage.FIX, Stage.SCHEMA, Stage.MUTATE, Stage.VALIDATE)


@dataclass
class FileResult:
    document: Document
    # The document's object after our mutations.
    object: Json
    # Its own or the default one; empty for a cluster-scoped kind.
    namespace: str
    findings: list[Finding]
    # Whether any rule looks at its kind.
    covered: bool
    # The kustomization or chart that it was built from.
    build: str = ""
    # The documents of its set, by kind, namespace and name, where a finding has an origin.
    beside: Mapping[tuple[Kind, str, str], Document] = field(default_factory=dict)
    # Only for `render`, since it keeps the whole set in memory.
    expansion: Expansion | None = None
    # Only for `preflight`, for the same reason.
    review: Review | None = None
    # The patch that causes a finding, by the finding's rule and path.
    blamed: dict[tuple[str, Path], FilePosition] = field(default_factory=dict)

    def origin_of(self, finding: Finding) -> Document | None:
        """The other document that holds the field to edit."""
        if (origin := finding.origin) is None:
            return None
        return self.beside.get((Kind(origin.group, origin.kind), origin.namespace, origin.name))

    def place_of(self, finding: Finding) -> FilePosition:
        if patch := self.blamed.get((finding.rule, finding.path)):
            return patch
        other = self.origin_of(finding)
        if other and finding.origin:
            return other.place_of(finding.origin.path)
        return self.document.place_of(finding.path)


class FileStore(Store):
    # Names of the kinds of which the files may have objects that could not be read or built.
    unsupplied: frozenset[str] = frozenset()

    def supplies(self, resource: Resource) -> bool:
        return resource.kind.name not in self.unsupplied and super().supplies(resource)


class Files:
    """The set-up that all sets of files in a run share. No set sees another's documents."""

    def __init__(
        self,
        engine: Engine,
        policy: Policies,
        snapshot: Snapshot | None = None,
        schemas: Schemas | None = None,
        user: Json | None = None,
        base: FileStore | None = None,
    ) -> None:
        """`user` is the userInfo of whoever applies the files, if that is known.

        `base` is the store of which each set gets a fork, if not an empty one.
        """
        self._user = user
        self._engine, self._policy, self.schemas = engine, policy, schemas or Schemas()
        self.needs = list(dict.fromkeys([*engine.needs(*FILE_STAGES), *policy.needs]))
        self._base = base or FileStore(self.needs, of_files=True)
        if snapshot:
            snapshot.fill(self._base)
        policy.pin(self._base)
        self.kubernetes_version = self._base.kubernetes_version()
        # What to tell the user beside the findings, of all sets so far; each once, in order.
        self.remarks: dict[str, None] = {}
        self.keeps_reviews = False

    def narrowed(self, rule_ids: Collection[str]) -> "Files":
        """The same set-up with fewer validating rules, whose remarks are told to nobody."""
        other = copy(self)
        other._engine, other.remarks = self._engine.narrowed(rule_ids), {}
        return other

    def runner(
        self,
        namespace: str,
        neighbours: Iterable[Json] = (),
        unsupplied: frozenset[str] = frozenset(),
    ) -> Runner:
        """A runner for a new set. Rules can find the `neighbours`, which are not evaluated."""
        store = cast(FileStore, self._base.fork())
        store.unsupplied = unsupplied
        for obj in neighbours:
            store.add(obj, namespace)
        return Runner(self._engine, self._policy, store, namespace, user=self._user)

    def check(
        self,
        documents: Sequence[Document],
        namespace: str,
        *,
        neighbours: Iterable[Json] = (),
        unsupplied: frozenset[str] = frozenset(),
        rewrite: bool = False,
        stored: Sequence[Json] = (),
    ) -> list[FileResult]:
        """Evaluate one set, as `Runner.admit_together` does. `namespace` is the default one."""
        runner = self.runner(namespace, neighbours, unsupplied)
        objects = [document.placed for document in documents]
        admitted = runner.admit_together(objects, rewrite=rewrite, stored=stored)
        self.schemas.validate(runner, documents, admitted)
        namespaces = sorted({result.namespace for result in admitted if result.covered})
        self.remarks |= dict.fromkeys(self._policy.doubts(namespaces, runner.store))
        self.remarks |= dict.fromkeys(caveats(runner.store, map(runner.settings_for, namespaces)))
        results = []
        for document, submitted, result in zip(documents, objects, admitted, strict=True):
            expansion = expansion_of(runner.review(result.object)) if rewrite else None
            review = runner.review(result.object) if self.keeps_reviews else None
            result.object = _unplaced(result.object, submitted, document)
            findings = list(_remedied(document, result))
            results.append(
                FileResult(
                    *(document, result.object, result.namespace, findings, result.covered),
                    expansion=expansion,
                    review=review,
                )
            )
        return results


def _unplaced(mutated: Json, submitted: Json, document: Document) -> Json:
    """The object without the namespace that the sync tool adds, which must stay out of the file."""
    if mutated is submitted:
        return document.object
    if not document.destination:
        return mutated
    metadata = {key: value for key, value in mutated["metadata"].items() if key != "namespace"}
    return mutated | {"metadata": metadata}


def _remedied(document: Document, result: ObjectResult) -> Iterator[Finding]:
    """Each mutation's first finding carries the edits from the file to what would be stored.

    The edits are those of all mutations, since one mutation's may not apply without another's.
    """
    changed = result.object is not document.object
    edits = tuple(edits_between(document.object, for_file(result.object))) if changed else ()
    seen = set()
    for finding in result.findings:
        if edits and finding.action is Action.MUTATE and finding.rule not in seen:
            seen.add(finding.rule)
            yield replace(finding, remedy=finding.remedy or safe(*edits))
        else:
            yield finding
