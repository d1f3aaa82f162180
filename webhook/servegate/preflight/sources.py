"""What is tried: a live object, or files beside the live cluster. No Secret is read from it."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import orjson

from servegate.commands.chart_policy import add_chart_policy
from servegate.commands.describe.in_cluster import OnDemand, find_release
from servegate.commands.describe.source import Wanted, needs
from servegate.engine.cluster import Index, Need, Resource, Unreadable
from servegate.engine.findings import Action, Finding
from servegate.engine.kinds import SECRET
from servegate.engine.runner import Runner
from servegate.files.checking import FileResult, FileStore
from servegate.files.repository.units import Unit
from servegate.files.repository.unknowns import PLACEHOLDER
from servegate.kube.client import Client
from servegate.objects.raw import Json, name_of, namespace_of
from servegate.policy.source import Policies
from servegate.preflight.probing import probe
from servegate.preflight.session import Session
from servegate.results import Entry, Report, Subject, without_repeats
from servegate.rules.preflight.not_asked import NOT_ASKED
from servegate.rules.registry import built_in_engine
from servegate.schemas.installed import DEFINITIONS
from servegate.systems.catalog import KINDS, PREDICTIONS

# The webhook needs no right to these either, and a rule that cannot read one says nothing.
_OPTIONAL = {str(resource) for resource in KINDS if resource.live}


def preflight_needs() -> list[Need]:
    return [*needs(), *(need for prediction in PREDICTIONS for need in prediction.reads)]


class Live(OnDemand):
    """The cluster as probes on several threads read it."""

    def __init__(self, api: Client, namespace: str, policy: Policies) -> None:
        self._reading = threading.RLock()
        super().__init__(api, namespace, preflight_needs())
        add_chart_policy(self, policy)

    @property
    def gaps(self) -> dict[str, str]:
        """Why each resource that matters could not be read."""
        return {name: why for name, why in self.unread.items() if name not in _OPTIONAL}

    def read(self, needs: Iterable[Need]) -> None:
        with self._reading:
            super().read(needs)

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        # Not even its metadata: kubectl keeps a copy of the values in an annotation.
        if resource.kind == SECRET.kind:
            raise Unreadable("preflight reads no Secret")
        with self._reading:
            return super().get(resource, namespace, name)

    def _insist_on_namespace(self) -> None:
        """Accept an absent namespace: files may create it, and a probe reports it otherwise."""


class BesideLive(FileStore):
    """The cluster as it would be with the files applied. They replace objects of the same name."""

    def __init__(self, live: Live | None) -> None:
        super().__init__(preflight_needs(), of_files=True)
        self._live = live

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        own = super().get(resource, namespace, name)
        return own or (self._live.get(resource, namespace, name) if self._live else None)

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        own = super().get(resource, namespace, name)
        try:
            return own or (self._live.fetch(resource, namespace, name) if self._live else None)
        except Unreadable as error:
            if resource is not DEFINITIONS or self._live is None:
                raise
            # The files can be checked without their CRDs.
            self._live.unread.setdefault("the CRDs", str(error))
            return None

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        stored = self._live.scan(resource, namespace) if self._live else ()
        return iter(self._merged(resource, super().scan(resource, namespace), stored))

    def lookup(self, index: Index, key: str) -> list[Json]:
        stored = self._live.lookup(index, key) if self._live else ()
        return self._merged(index.resource, super().lookup(index, key), stored)

    def names(self, index: Index, key: str) -> list[str]:
        return sorted(map(name_of, self.lookup(index, key)))

    def some_names(self, resource: Resource, namespace: str, most: int) -> list[str]:
        stored = self._live.some_names(resource, namespace, most) if self._live else ()
        return sorted({*super().some_names(resource, namespace, most), *stored})

    def lacks(self, resource: Resource, namespace: str) -> bool:
        return not self._live and super().lacks(resource, namespace)

    def supplies(self, resource: Resource) -> bool:
        if self._live is None:
            return super().supplies(resource)
        return resource.kind.name not in self.unsupplied

    def has_seen_all(self, resource: Resource) -> bool:
        return self._live.has_seen_all(resource) if self._live else super().has_seen_all(resource)

    def serves(self, resource: Resource) -> bool | None:
        return self._live.serves(resource) if self._live else super().serves(resource)

    def kubernetes_version(self) -> str:
        return self._live.kubernetes_version() if self._live else super().kubernetes_version()

    def _merged(
        self, resource: Resource, own: Iterable[Json], stored: Iterable[Json]
    ) -> list[Json]:
        def is_replaced(obj: Json) -> bool:
            return FileStore.get(self, resource, *_place(obj)) is not None

        return sorted([*own, *(obj for obj in stored if not is_replaced(obj))], key=_place)


def _place(obj: Json) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)


def try_stored(
    live: Live, wanted: Wanted, policy: Policies, session: Session, skipped: Collection[str]
) -> Report:
    obj = find_release(live.api, wanted)
    runner = Runner(built_in_engine(), policy, live)
    known = runner.stored_findings(obj)
    patched = runner.review(runner.engine.mutate(runner.review(obj)).object)
    probed = probe({patched: known}, session, skipped)[patched]
    entries = without_repeats(map(Entry, (*known, *probed)))
    return Report(entries, 1, [Subject.of(obj, wanted.namespace)], gaps=live.gaps)


def try_files(
    results: list[FileResult], units: Sequence[Unit], session: Session, skipped: Collection[str]
) -> None:
    """Add the probes' findings to the results of `check` on these units."""
    unit_of = {id(document): unit for unit in units for document in unit.documents}
    reviewed = {result.review: result for result in results if result.review}
    checked = {review: result.findings for review, result in reviewed.items()}
    for review, findings in probe(checked, session, skipped).items():
        result = reviewed[review]
        result.findings += [
            _as_far_as_known(found, result, unit_of[id(result.document)]) for found in findings
        ]


def _as_far_as_known(finding: Finding, result: FileResult, unit: Unit) -> Finding:
    """A probe has tried the files as they are, and a deployment may fill in or change values."""
    documents = filter(None, (result.document, result.origin_of(finding)))
    written = " ".join(orjson.dumps(document.object).decode() for document in documents)
    said = PLACEHOLDER.findall(f"{finding.value} {finding.message}")
    if not finding.incomplete and (blank := next((word for word in said if word in written), "")):
        return replace(
            finding,
            rule=NOT_ASKED.id,
            action=Action.WARN,
            message=f"{finding.rule} rests on {blank[:80]}, which is filled in later",
            fix="Run preflight on the manifests as they will be applied.",
            incomplete=True,
            remedy=None,
            details=(),
        )
    changers = [*unit.unapplied, *(["a values file"] if unit.on_defaults else [])]
    if changers and finding.action is Action.DENY:
        message = f"{finding.message} (unless {', '.join(changers)} changes it)"
        return replace(finding, action=Action.WARN, message=message)
    return finding
