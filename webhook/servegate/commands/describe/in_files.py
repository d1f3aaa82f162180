"""One object among files, beside the others of its unit."""

from dataclasses import replace

from servegate.commands.describe.source import Wanted, needs
from servegate.commands.parts import InDocuments
from servegate.engine.findings import Finding
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.store import Store
from servegate.errors import InputError
from servegate.files.checking import Files, FileStore
from servegate.files.repository.evaluation import evaluate_units
from servegate.files.repository.units import Repository
from servegate.files.snapshot import Snapshot
from servegate.objects.raw import Json, kind_of, name_of, namespace_of
from servegate.objects.wording import did_you_mean, quoted
from servegate.platform.status.causes import Log
from servegate.platform.status.parts import Parts


class InFiles:
    def __init__(
        self,
        repository: Repository,
        files: Files,
        wanted: Wanted,
        default_namespace: str,
        snapshot: Snapshot | None,
        now: float,
    ) -> None:
        resource, namespace, name = wanted
        kind = resource.kind.name
        candidates = [
            (unit, document)
            for unit in repository.units
            for document in unit.documents
            if kind_of(document.object) == resource.kind
            if namespace in ("", namespace_of(document.placed) or default_namespace)
        ]
        matches = [candidate for candidate in candidates if name_of(candidate[1].object) == name]
        if not matches:
            names = [name_of(document.object) for _, document in candidates]
            hint = did_you_mean(name, names, f"they have {quoted(names) or 'none'}")
            where = f" in namespace {namespace!r}" if namespace else ""
            raise InputError(f"the files have no {kind} {name!r}{where}; {hint}")
        if len(matches) > 1:
            places = quoted(unit.build or document.file for unit, document in matches)
            raise InputError(f"{kind} {name!r} is in {places}; name one of them, or use -n")
        [(unit, document)] = matches
        results = evaluate_units([unit], files, default_namespace)
        own = next(file_result for file_result in results if file_result.document is document)
        placed = [replace(result.document, object=result.object).placed for result in results]
        self.object, self.namespace = placed[results.index(own)], own.namespace
        self._findings, self._unit, self._files, self._default = (
            own.findings,
            unit,
            files,
            default_namespace,
        )
        self.unread: dict[str, str] = {}
        store = FileStore(needs(), of_files=True)
        store.unsupplied = unit.unsupplied
        if snapshot:
            snapshot.fill(store)
        objects = [neighbour.placed for neighbour in unit.neighbours] + placed
        for obj in objects:
            # As in `check`, a policy among the files does not apply to them.
            if kind_of(obj) != SERVING_POLICY.kind:
                store.add(obj, default_namespace)
        self.store: Store = store
        self.parts: Parts = InDocuments(objects, own.namespace, default_namespace, now)

    def findings_of(self, obj: Json) -> list[Finding] | None:
        if obj is self.object:
            return self._findings
        unit = self._unit
        others = [*unit.documents, *unit.neighbours]
        for document in others:
            if self._identity(document.placed) == self._identity(obj):
                others.remove(document)
                alone = replace(unit, documents=[document], neighbours=others)
                return evaluate_units([alone], self._files, self._default)[0].findings
        return []

    def _identity(self, obj: Json) -> tuple[object, ...]:
        return kind_of(obj), namespace_of(obj) or self._default, name_of(obj)

    def log(self, log: Log) -> str:
        return ""
