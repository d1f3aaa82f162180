"""What the releases of --controller, --backend and --crds would change for the stored objects."""

from collections.abc import Iterator

from servegate.commands.upgrade_bugs import BugComparison, without_bugs
from servegate.engine.cluster import Resource
from servegate.engine.findings import Finding
from servegate.engine.rule import Review
from servegate.engine.runner import Runner
from servegate.engine.settings import Settings
from servegate.files.schemas import declared_release
from servegate.objects.raw import Json, kind_of
from servegate.objects.versions import VersionRange
from servegate.platform.ingress.istio_features import ISTIO
from servegate.platform.ingress.table import from_declaration
from servegate.policy.diff import Effect, changes_between
from servegate.results import Difference, Upgrade, UpgradeEffect
from servegate.schemas import cache
from servegate.schemas.definition import Definition
from servegate.schemas.faults import Sort
from servegate.schemas.files import CrdFiles
from servegate.schemas.pulled import pulled_definition
from servegate.schemas.validation import faults_of

_OUTCOMES = {
    Effect.DENIED: UpgradeEffect.BROKEN,
    Effect.WARNED: UpgradeEffect.BROKEN,
    Effect.RELEASED: UpgradeEffect.MENDED,
    Effect.PATCHED: UpgradeEffect.PATCHED,
    Effect.UNPATCHED: UpgradeEffect.UNPATCHED,
}


class Comparison:
    def __init__(self, declared: Settings, today: Runner, crds: CrdFiles | None = None) -> None:
        """`declared` has only what the command line says; `today` evaluates without that."""
        self._declared, self._today, self._crds = declared, today, crds
        self._differences: list[Difference] = []
        self._bugs = BugComparison(declared.controllers)
        self._definitions: dict[Resource, Definition | None] = {}
        self._given_used = False
        # The kinds whose CRD is not in the cache, by what to pull.
        self._lacking: dict[str, list[str]] = {}

    def add(self, review: Review, findings: list[Finding]) -> None:
        """`findings` are the object's under the declared releases."""
        about = (review.namespace, kind_of(review.object).name, review.name)
        today = self._today.review(review.object)
        earlier = self._today.stored_findings(review.object)
        for outcome, bug in self._bugs.changes(today, earlier, review, findings):
            fix = "" if outcome is UpgradeEffect.BUG_FIXED else bug.fix
            self._differences.append(
                Difference(outcome, *about, bug.field, bug.message, bug.rule, fix=fix)
            )
        for effect, before, after, finding, _ in changes_between(
            without_bugs(earlier), without_bugs(findings)
        ):
            said = Difference(_OUTCOMES[effect], *about, finding.field, finding.message)
            self._differences.append(said._replace(rule=finding.rule, before=before, after=after))
        for outcome, field, message in self._against_the_crd(review.object):
            self._differences.append(Difference(outcome, *about, field, message))

    def result(self) -> Upgrade:
        titles = [from_declaration(backend).title for backend in self._declared.backends]
        titles += [version_range.title for version_range in self._declared.controllers]
        titles += ["the CRDs of --crds"] if self._crds else []
        order = list(UpgradeEffect)
        differences = sorted(self._differences, key=lambda d: (order.index(d.change), d[1:4]))
        unchecked = [
            f"The fields of {', '.join(kinds)} were not compared: no CRD of that release is at"
            f" hand. `servegate crds pull {name}` gets those that it has."
            for name, kinds in self._lacking.items()
        ]
        if self._crds and not self._given_used:
            unchecked.append("--crds has the CRD of no kind of which an object was audited.")
        unknown = [
            f"servegate does not know {release.title}, so it cannot tell what that release"
            f" changes. Upgrade servegate, or read the project's release notes."
            for release in self._releases()
            if release.caveat or release.lowest > release.project.releases[-1]
        ]
        return Upgrade(
            titles, differences, unknown + unchecked, known=not unknown, notes=self._bugs.notes()
        )

    def _releases(self) -> list[VersionRange]:
        istio = [entry for entry in self._declared.backends if entry.name == ISTIO.name]
        declared = (ISTIO.declared(entry.version, entry.source) for entry in istio)
        return [*declared, *self._declared.controllers]

    def _against_the_crd(self, obj: Json) -> Iterator[tuple[UpgradeEffect, str, str]]:
        resource = self._today.engine.subjects[kind_of(obj)]
        if resource not in self._definitions:
            given = self._crds and self._crds.find(resource.kind)
            self._definitions[resource] = given or self._pulled(resource)
            self._given_used |= bool(given)
        if definition := self._definitions[resource]:
            # The new controller writes its own status.
            authored = {key: value for key, value in obj.items() if key != "status"}
            # The version in which it was listed is our choice, not its author's.
            if served := [
                version for version in resource.versions if version in definition.schema.versions
            ]:
                authored["apiVersion"] = f"{resource.kind.group}/{served[0]}"
            for fault in faults_of(authored, definition):
                path = fault.field.path
                if fault.sort is not Sort.NEAR_MISS and path[:1] != ("metadata",):
                    dropped = fault.sort is Sort.UNKNOWN_FIELD
                    yield (
                        UpgradeEffect.DROPPED if dropped else UpgradeEffect.REFUSED,
                        str(path),
                        fault.message,
                    )

    def _pulled(self, resource: Resource) -> Definition | None:
        """The release's own CRD. A nearby release's would hide the very fields that differ."""
        release = declared_release(resource, self._declared)
        if not (release and release.known):
            return None
        at_hand = cache.pulled_releases(resource.kind)
        if any(release.lowest <= version <= release.highest for version in at_hand):
            return pulled_definition(resource.kind, release)
        name = f"{release.project.name}@{release.number}"
        self._lacking.setdefault(name, []).append(resource.kind.name)
        return None
