"""Files against their CRDs: where each comes from, and one finding for each cause."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from servegate.documents.read import Document
from servegate.engine.cluster import Resource
from servegate.engine.findings import Action, Finding
from servegate.engine.rule import Stage
from servegate.engine.runner import ObjectResult, Runner
from servegate.engine.settings import Settings
from servegate.errors import InputError
from servegate.files.snapshot import Snapshot
from servegate.objects.edits import apply_edits, independent
from servegate.objects.raw import Json, Kind, kind_of
from servegate.objects.versions import Project, Version, VersionRange, dotted, releases
from servegate.platform.ingress.istio_features import ISTIO
from servegate.rules.schemas import meant_resource
from servegate.schemas.definition import Definition, encode
from servegate.schemas.faults import Sort
from servegate.schemas.files import CrdFiles
from servegate.schemas.installed import DEFINITIONS, OF_THE_CLUSTER, crd_name, definition_in, row_of
from servegate.schemas.pulled import pulled_definition, release_to_pull
from servegate.schemas.upstream import GITHUB, MIRROR_VARIABLE, UPSTREAMS
from servegate.systems.catalog import KINDS, PROJECTS

_GATEWAY_API = Project(
    "gateway-api",
    "Gateway API",
    releases("0.6.2 0.7.1 0.8.1 1.0.0 1.1.1 1.2.1 1.3.0 1.4.1 1.5.1 1.6.1"),
)
# The projects whose CRDs can be pulled, by name.
PULLABLE = {
    name: (PROJECTS | {project.name: project for project in (ISTIO, _GATEWAY_API)})[name]
    for name in UPSTREAMS
}
_PROJECT_OF = {
    group: PULLABLE[name] for name, upstream in UPSTREAMS.items() for group in upstream.groups
}
_READ = {resource.kind for resource in KINDS}
_SEVERITY = {Action.DENY: 3, Action.WARN: 2, Action.AUDIT: 1}


class Schemas:
    """The CRDs from outside a set of files. Each is loaded when its kind is first met."""

    def __init__(
        self,
        paths: Iterable[str] = (),
        snapshot: Snapshot | None = None,
        *,
        pulled: bool = False,
        downloads: bool = False,
    ) -> None:
        """With `pulled` the cache is used, and with `downloads` it is filled as needed."""
        self._files, self._pulled, self._downloads = CrdFiles(paths), pulled, downloads
        self._of_snapshot = snapshot.schemas if snapshot else {}
        self._given: dict[Resource, Json | None] = {}
        self._fallbacks: dict[tuple[Resource, VersionRange | None], Json | None] = {}
        # The names of the kinds that were checked without a CRD.
        self.lacking: set[str] = set()
        self._tried: set[tuple[str, Version]] = set()
        # Why a download failed, for each that did.
        self.failures: list[str] = []

    @property
    def advice(self) -> str:
        """What to tell the user about missing CRDs. Empty if every kind had its CRD."""
        if not self.lacking:
            return ""
        ways = "pass --crds" if self._tried else "add --pull-crds, or pass --crds"
        return (
            f"no CRD at hand for {', '.join(sorted(self.lacking))}, so only near misses of fields"
            f" are caught; {ways}"
        )

    def is_given(self, kind: Kind) -> bool:
        """Whether `--crds` has its CRD, which then wins over one among the files."""
        return self._files.find(kind) is not None

    def validate(
        self, runner: Runner, documents: Sequence[Document], results: Sequence[ObjectResult]
    ) -> None:
        """Add to the findings of objects that `runner` has admitted together."""
        rewrites = {rule.id for rule in runner.engine.rules if rule.stage is Stage.FIX}
        has_crd: dict[Resource, bool] = {}
        has_ours = any(result.covered for result in results)
        for document, result in zip(documents, results, strict=True):
            if not (resource := meant_resource(document.object)):
                # A Service or a Deployment has no CRD, and may yet lose a value that ours needs.
                if (
                    has_ours
                    and (repeated := document.repeated_keys())
                    and kind_of(document.object) in _READ
                ):
                    review = runner.review(document.placed)
                    review.repeated_keys = repeated
                    result.findings += runner.engine.conform(review)
                    result.covered = True
                continue
            # It is the rewritten file that will be applied.
            rewritten = any(finding.rule in rewrites for finding in result.findings)
            review = runner.review(result.object if rewritten else document.placed)
            review.repeated_keys = document.repeated_keys()
            settings = review.settings
            if not runner.engine.as_of(settings.rules_as_of).schema_rules:
                continue
            wanted = not settings.turns_off(Sort.UNKNOWN_FIELD, resource.kind)
            if resource not in has_crd:
                has_crd[resource] = self._supply(runner, resource, settings)
            if wanted and result.covered and not has_crd[resource]:
                self.lacking.add(resource.kind.name)
            if found := runner.engine.conform(review):
                result.findings = _by_cause(found, result.findings, review.object, runner)
            result.covered |= bool(found) or (wanted and has_crd[resource])

    def _supply(self, runner: Runner, resource: Resource, settings: Settings) -> bool:
        if resource not in self._given:
            self._given[resource] = _row(resource, self._files.find(resource.kind))
        row = self._given[resource]
        if not row and definition_in(runner.store, resource):
            return True
        if row := row or self._fallback(resource, declared_release(resource, settings)):
            runner.store.put(DEFINITIONS, row)
        return bool(row)

    def _fallback(self, resource: Resource, release: VersionRange | None) -> Json | None:
        if (name := crd_name(resource)) in self._of_snapshot:
            return row_of(name, self._of_snapshot[name], OF_THE_CLUSTER, certain=True)
        if (resource, release) not in self._fallbacks:
            if release and self._downloads:
                self._download(resource, release)
            found = pulled_definition(resource.kind, release) if release and self._pulled else None
            self._fallbacks[resource, release] = _row(resource, found)
        return self._fallbacks[resource, release]

    def _download(self, resource: Resource, release: VersionRange) -> None:
        # Imported here, so that a check which downloads nothing loads no HTTP client.
        from servegate.schemas.pull import UnreachableError, pull

        name, version = release.project.name, release_to_pull(resource.kind, release)
        if not version or (name, version) in self._tried:
            return
        self._tried.add((name, version))
        try:
            pull(UPSTREAMS[name], version, os.environ.get(MIRROR_VARIABLE) or GITHUB)
        except InputError as error:
            self.failures.append(f"going on without the CRDs of {name}@{dotted(version)}: {error}")
            # Each further attempt would wait as long.
            self._downloads = not isinstance(error, UnreachableError)


def _row(resource: Resource, found: Definition | None) -> Json | None:
    if found is None:
        return None
    encoded = encode(found.schema).decode()
    return row_of(crd_name(resource), encoded, found.origin, certain=found.certain)


def declared_release(resource: Resource, settings: Settings) -> VersionRange | None:
    if not (project := _PROJECT_OF.get(resource.kind.group)):
        return None
    if project is ISTIO and (backend := settings.declared(project.name)):
        return project.declared(backend.version, backend.source)
    return settings.release(project.unknown())


def _by_cause(
    of_schema: list[Finding], others: list[Finding], obj: Json, runner: Runner
) -> list[Finding]:
    """Of two findings with one cause, the milder or else the less telling is left out."""
    others, kept = list(others), []
    for finding in of_schema:
        # A rule on that very field knows more about it than the CRD does.
        same = (i for i, other in enumerate(others) if _covers(other, finding))
        if (index := next(same, None)) is None:
            kept.append(finding)
            if finding.rule == Sort.REQUIRED:
                others = [other for other in others if not _covers(finding, other)]
        elif not others[index].remedy:
            others[index] = replace(others[index], remedy=finding.remedy)
    causes = [cause for cause in kept if cause.remedy]
    if not (causes and others):
        return kept + others
    remedies = independent(cause.remedy for cause in causes if cause.remedy)
    fixed = apply_edits(obj, [edit for remedy in remedies for edit in remedy.edits])
    staying = {(found.rule, found.path) for found in runner.admit(fixed).findings}
    severity = max(_SEVERITY[cause.action] for cause in causes)
    return kept + [
        other
        for other in others
        if (other.rule, other.path) in staying or _SEVERITY.get(other.action, 4) > severity
    ]


def _covers(other: Finding, finding: Finding) -> bool:
    more_severe_by = _SEVERITY.get(other.action, 0) - _SEVERITY[finding.action]
    if other.path == finding.path:
        return more_severe_by >= 0 and not other.incomplete
    edits = [side.remedy.edits for side in (other, finding) if side.remedy]
    return more_severe_by > 0 and len(edits) == 2 and edits[0] == edits[1]
