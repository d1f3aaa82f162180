"""Choosing which kustomizations and charts to build, and what to make of those that fail."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from os import cpu_count
from pathlib import Path

from servegate.documents.checkout import real_path
from servegate.documents.read import Document, FileProblem, printable, text_of
from servegate.files.repository import charts, flux, helm
from servegate.files.repository.applications import TURNED_OFF, Applications, Top
from servegate.files.repository.charts import Chart
from servegate.files.repository.deployment import Deployment
from servegate.files.repository.helm import HelmRelease
from servegate.files.repository.kinds import Kinds, kinds_held, not_checked
from servegate.files.repository.kustomizations import Kustomization, Kustomizations
from servegate.files.repository.units import BuildError, Building, RefusedError, Repository, Unit
from servegate.files.repository.unknowns import PLACEHOLDER
from servegate.objects.raw import name_of, text

_GIVE_VALUES = "give it values with --values"


class Builds:
    def __init__(
        self, kinds: Kinds, building: Building, reader: Kustomizations, applications: Applications
    ) -> None:
        self._kinds, self._building, self._reader = kinds, building, reader
        self._applications = applications
        self._kinds_in = cache(self._read_kinds)

    def run(self, found: Sequence[Chart]) -> list[Repository]:
        jobs: list[Callable[[], Repository]] = []
        jobs += [partial(self._kustomize, top) for top in self._applications.tops]
        inner = {real_path(sub.folder) for chart in found for sub in list(chart.tree())[1:]}
        for chart in found:
            is_inner = real_path(chart.folder) in inner
            releases = self._releases(chart, is_inner=is_inner)
            if not chart.is_library and (releases or not is_inner):
                jobs += [partial(self._render, chart, *way) for way in releases or [(None, None)]]
        with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool:
            return list(pool.map(lambda job: job(), jobs))

    def _read_kinds(self, file: Path) -> tuple[set[str], set[str]]:
        content = text_of(file)
        return kinds_held(self._kinds.ours, content), kinds_held(self._kinds.checked, content)

    def _add(
        self,
        result: Repository,
        documents: list[Document],
        build: str,
        deployment: Deployment | None,
    ) -> None:
        namespace = deployment.namespace if deployment else ""
        documents = [self._kinds.deployed_to(namespace, document) for document in documents]
        objects = [document.object for document in documents]
        unnamed = frozenset(
            text(obj, "kind") for obj in objects if PLACEHOLDER.search(name_of(obj))
        )
        unit = Unit(
            documents,
            unsupplied=unnamed.union(*map(flux.brought_from_elsewhere, objects)),
            build=build,
        )
        if deployment and deployment.unapplied:
            unit = replace(unit, unsupplied=self._kinds.every_name, unapplied=deployment.unapplied)
            lacking = ", ".join(deployment.unapplied)
            cause = f"{build} is built without {lacking}, so nothing in it is denied"
            result.notes.append(FileProblem(*deployment.declared_in.place_of(), cause))
        result.units.append(unit)

    def _kustomize(self, deployed: Top) -> Repository:
        top, deployment = deployed
        tree = top.tree()
        contents = [
            self._kinds_in(file) for part in tree for file in (*part.resources, *part.fragments)
        ]
        ours = {kind for of_ours, _ in contents for kind in of_ours}
        # The objects that it patches may be in a base that we cannot see.
        patched = {patch.kind for part in tree for patch in part.patches}
        if any(part.obstacles for part in tree):
            ours |= patched & {resource.kind.name for resource in self._kinds.ours}
        result = Repository()
        if not ours and not any(checked for _, checked in contents):
            return result
        if top.is_component:
            result.units += self._untouched(top)
            return result
        name = printable(top.file.parent)
        try:
            self._add(result, self._applications.build(deployed), name, deployment)
        except BuildError as error:
            if ours:
                cause = f"{not_checked(ours)}: cannot build it: {error}"
                result.unchecked.append(
                    FileProblem(name if top.is_generated else printable(top.file), 0, cause)
                )
            if not (
                deployment and (deployment.unapplied or deployment.added.keys() - {"namespace"})
            ):
                result.units += self._salvaged(top, set())
        return result

    def _salvaged(self, top: Kustomization, seen: set[Kustomization]) -> list[Unit]:
        """What can be said of a kustomization that cannot be built."""
        gathers = top.only_gathers and self._building.enabled and top not in seen
        if not (gathers and top.bases and len(top.tree()) > 2):
            return self._untouched(top)
        # One remote base in the list of a cluster's applications must not hide all the others.
        units = self._whole(top.resources, "")
        for base in top.bases:
            if any(
                self._kinds_in(file)[0]
                for kustomization in base.tree()
                for file in kustomization.resources
            ):
                try:
                    name = printable(base.file.parent)
                    built = self._applications.build(Top(base))
                    units.append(Unit(built, unsupplied=self._kinds.every_name, build=name))
                except BuildError:
                    units += self._salvaged(base, seen | {top})
        return units

    def _untouched(self, top: Kustomization) -> list[Unit]:
        """The objects, as written, of the kinds that nothing in the kustomization may patch."""
        tree = top.tree()
        files = [
            file
            for kustomization in tree
            for file in (kustomization.file, *kustomization.fragments)
        ]
        # A patch without a kind can reach any object.
        if any(not patch.kind for kustomization in tree for patch in kustomization.patches):
            return []
        resources = [file for kustomization in tree for file in kustomization.resources]
        return self._whole(resources, "\n".join(map(text_of, files)))

    def _whole(self, resources: list[Path], changes: str) -> list[Unit]:
        named = set(re.findall(r"\w+", changes))
        # Each file by itself: names and namespaces may differ once they are built.
        units = [
            Unit(
                [d for d in self._reader.documents_in(file) if text(d.object, "kind") not in named],
                unsupplied=self._kinds.every_name,
            )
            for file in dict.fromkeys(resources)
            if self._kinds_in(file)[0]
        ]
        return [unit for unit in units if unit.documents]

    def _releases(
        self, chart: Chart, *, is_inner: bool
    ) -> list[tuple[HelmRelease | None, Deployment | None]]:
        if given := self._building.values_of(chart.folder, is_inner=is_inner):
            return [(HelmRelease(files), None) for files in given]
        return [(way.release, way) for way in self._applications.of(chart.folder)]

    def _render(
        self, chart: Chart, release: HelmRelease | None, deployment: Deployment | None
    ) -> Repository:
        """Render a chart. Without a release, use its default values or else its examples."""
        result = Repository()
        ours = chart.holds(self._kinds.ours)
        if not ours and not chart.holds(self._kinds.checked):
            return result
        failure = self._attempt(chart, release or HelmRelease(), result, deployment)
        # Helm ran, so other values may do better.
        lacks_values = release is None or bool(deployment and deployment.unapplied)
        wants_values = lacks_values and (not failure or isinstance(failure, RefusedError))
        if ours and wants_values and not self._has_ours(result):
            for file in chart.example_values():
                self._attempt(chart, HelmRelease([file]), result)
        manifest = printable(chart.folder / charts.FILE_NAME)
        if release is None and self._has_ours(result):
            which = "default" if result.units[-1].on_defaults else "example"
            cause = (
                f"only its {which} values were checked, since no others are known; {_GIVE_VALUES}"
            )
            result.notes.append(FileProblem(manifest, 0, cause))
        if not ours or self._has_ours(result):
            return result
        if failure:
            advice = f"; {_GIVE_VALUES}" if wants_values else ""
            cause = f"{not_checked(ours)}: cannot render it{_with(release)}: {failure}{advice}"
            result.unchecked.append(FileProblem(manifest, 0, cause))
        elif lacks_values:
            cause = f"{not_checked(ours)}: its default values render none; {_GIVE_VALUES}"
            result.skipped.append(FileProblem(manifest, 0, cause))
        return result

    def _attempt(
        self,
        chart: Chart,
        release: HelmRelease,
        result: Repository,
        deployment: Deployment | None = None,
    ) -> BuildError | None:
        """Adds a unit, or gives the reason why not."""
        if not self._building.enabled:
            return BuildError(TURNED_OFF)
        try:
            built, lacking = helm.render(chart, release, self._kinds, self._building)
            if deployment:
                built = [flux.after_the_build(document, deployment) for document in built]
        except BuildError as error:
            return error
        listed_in = f" in {release.listed_in}" if release.listed_in else ""
        self._add(result, built, printable(chart.folder) + _with(release) + listed_in, deployment)
        unit = replace(result.units[-1], on_defaults=not _with(release))
        if lacking:
            # The chart's own templates can read the default values of a dependency.
            read = [name for name in lacking if chart.reads_values_of(name)]
            unapplied = [*unit.unapplied, *(f"the dependency {name}" for name in read)]
            unit = replace(unit, unsupplied=self._kinds.every_name, unapplied=unapplied)
            cause = f"built without the objects of {', '.join(lacking)}; run `helm dep build`"
            result.notes.append(FileProblem(printable(chart.folder / charts.FILE_NAME), 0, cause))
        result.units[-1] = unit
        return None

    def _has_ours(self, result: Repository) -> bool:
        documents = (document for unit in result.units for document in unit.documents)
        return any(self._kinds.is_ours(document.object) for document in documents)


def _with(release: HelmRelease | None) -> str:
    files = [
        printable(path) for path in (release or HelmRelease()).values if isinstance(path, Path)
    ]
    return f" with {', '.join(files)}" if files else ""
