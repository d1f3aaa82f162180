"""Choosing which kustomizations and charts to build, and what to make of those that fail."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from os import cpu_count
from pathlib import Path

from servegate.documents.read import Document, FileProblem, printable, text_of
from servegate.engine.objects import Json, name_of, text
from servegate.run.repository import charts, kustomizations
from servegate.run.repository.applications import Application, brought_from_elsewhere
from servegate.run.repository.charts import Chart, Release
from servegate.run.repository.kinds import Kinds, held
from servegate.run.repository.kustomizations import Kustomization, Kustomizations
from servegate.run.repository.plain import not_checked
from servegate.run.repository.units import BuildError, Repository, Unit
from servegate.run.repository.unknowns import PLACEHOLDER
from servegate.run.repository.walk import real_path

_TURNED_OFF = "builds are turned off"
_GIVE_VALUES = "give it values with --values"


@dataclass(frozen=True)
class Building:
    enabled: bool = True
    # For each build.
    seconds: float = 60
    # Each a chart's folder and the values files of one release. None stands for every chart.
    values: Sequence[tuple[Path | None, Sequence[Path]]] = ()


class Builds:
    def __init__(
        self,
        kinds: Kinds,
        building: Building,
        reader: Kustomizations,
        applications: Iterable[Application],
    ) -> None:
        self._kinds, self._building, self._reader = kinds, building, reader
        self._applications: dict[Path, list[Application]] = {}
        for each in applications:
            if each not in (known := self._applications.setdefault(each.folder, [])):
                known.append(each)
        self._held = cache(self._held_in)

    def run(
        self, found: Sequence[Kustomization], found_charts: Sequence[Chart]
    ) -> list[Repository]:
        jobs: list[Callable[[], Repository]] = []
        included = {base for each in found for base in each.tree() if base is not each}
        components = {
            real_path(folder)
            for deployed in self._applications.values()
            for each in deployed
            for folder in each.added.get("components", ())
        }
        for each in found:
            deployed = self._applications.get(folder := real_path(each.file.parent), [])
            # Two that include each other have no top.
            circular = any(each in base.tree() for base in each.bases)
            if deployed or circular or not (each in included or folder in components):
                ways = [way.added for way in deployed] or [{}]
                jobs += [
                    partial(self._kustomize, each, w)
                    for n, w in enumerate(ways)
                    if w not in ways[:n]
                ]
        inner = {real_path(sub.folder) for each in found_charts for sub in list(each.tree())[1:]}
        for chart in found_charts:
            releases = self._releases(chart, is_inner=real_path(chart.folder) in inner)
            if not chart.is_library and (releases or real_path(chart.folder) not in inner):
                jobs += [partial(self._render, chart, each) for each in releases] or [
                    partial(self._render, chart, None)
                ]
        with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool:
            return list(pool.map(lambda job: job(), jobs))

    def _held_in(self, file: Path) -> tuple[set[str], set[str]]:
        content = text_of(file)
        return held(self._kinds.ours, content), held(self._kinds.judged, content)

    def _unit(self, documents: list[Document], build: str) -> Unit:
        unknown = (each.object for each in documents if PLACEHOLDER.search(name_of(each.object)))
        brought = (brought_from_elsewhere(each.object) for each in documents)
        unsupplied = frozenset(text(each, "kind") for each in unknown).union(*brought)
        return Unit(documents, unsupplied=unsupplied, build=build)

    def _kustomize(self, top: Kustomization, added: Json) -> Repository:
        files = [kustomizations.file_in(each) for each in added.get("components", ())]
        parts = [top, *(self._reader.at(file) for file in files if file)]
        tree = [each for part in parts for each in part.tree()]
        contents = [
            self._held(file) for each in tree for file in (*each.resources, *each.fragments)
        ]
        ours = {kind for each, _ in contents for kind in each}
        # What it patches may be in a base that we cannot see.
        patched = {patch.kind for each in tree for patch in each.patches}
        if any(each.obstacles for each in tree):
            ours |= patched & {each.kind.name for each in self._kinds.ours}
        result = Repository()
        if not ours and not any(judged for _, judged in contents):
            return result
        if top.is_component:
            result.units += self._untouched(top)
            return result
        name = printable(top.file.parent)
        try:
            if not self._building.enabled:
                raise BuildError(_TURNED_OFF)
            if None in files:
                raise BuildError("a component that is added to it is not there")
            built = self._reader.build(top, tree, added, self._building.seconds)
            result.units.append(self._unit(built, name))
        except BuildError as error:
            if ours:
                cause = f"{not_checked(ours)}: cannot build it: {error}"
                result.unchecked.append(FileProblem(printable(top.file), 0, cause))
            result.units += self._salvaged(top, added, set())
        return result

    def _salvaged(self, top: Kustomization, added: Json, seen: set[Kustomization]) -> list[Unit]:
        """What can be said of a kustomization that cannot be built."""
        if added.keys() - {"namespace"}:
            return []
        gathers = top.only_gathers and self._building.enabled and top not in seen
        if not (gathers and top.bases and len(top.tree()) > 2):
            return self._untouched(top)
        # One remote base in the list of a cluster's applications must not hide all the others.
        units = self._whole(top.resources, "")
        for base in top.bases:
            if any(self._held(file)[0] for each in base.tree() for file in each.resources):
                try:
                    name = printable(base.file.parent)
                    built = self._reader.build(base, base.tree(), {}, self._building.seconds)
                    units.append(Unit(built, unsupplied=self._every_kind(), build=name))
                except BuildError:
                    units += self._salvaged(base, {}, seen | {top})
        return units

    def _untouched(self, top: Kustomization) -> list[Unit]:
        """Its objects of the kinds that nothing in it may patch, as they are written."""
        tree = top.tree()
        files = [file for each in tree for file in (each.file, *each.fragments)]
        # These reach objects of any kind.
        if any(not patch.kind for each in tree for patch in each.patches):
            return []
        resources = [file for each in tree for file in each.resources]
        return self._whole(resources, "\n".join(map(text_of, files)))

    def _whole(self, resources: list[Path], changes: str) -> list[Unit]:
        named = set(re.findall(r"\w+", changes))
        # Each file by itself: names and namespaces may differ once they are built.
        units = [
            Unit(
                [d for d in self._reader.documents_in(file) if text(d.object, "kind") not in named],
                unsupplied=self._every_kind(),
            )
            for file in dict.fromkeys(resources)
            if self._held(file)[0]
        ]
        return [unit for unit in units if unit.documents]

    def _every_kind(self) -> frozenset[str]:
        return frozenset(each.kind.name for each in self._kinds.read)

    def _releases(self, chart: Chart, *, is_inner: bool) -> list[Release]:
        folder = real_path(chart.folder)
        values = self._building.values
        given = [Release(files) for where, files in values if where and real_path(where) == folder]
        given = given or [Release(files) for where, files in values if not (where or is_inner)]
        return given or [each.release for each in self._applications.get(folder, ())]

    def _render(self, chart: Chart, release: Release | None) -> Repository:
        """Without a release: with its default values, or else with those that lie beside it."""
        result = Repository()
        ours = chart.holds(self._kinds.ours)
        if not ours and not chart.holds(self._kinds.judged):
            return result
        failure = self._attempt(chart, release or Release(), result)
        # Helm ran, so other values may do better.
        wants_values = release is None and (not failure or failure.startswith("helm: "))
        if ours and wants_values and not self._has_ours(result):
            for file in chart.example_values():
                self._attempt(chart, Release([file]), result)
        if not ours or self._has_ours(result):
            return result
        manifest = printable(chart.folder / charts.FILE_NAME)
        if failure:
            advice = f"; {_GIVE_VALUES}" if wants_values else ""
            cause = f"{not_checked(ours)}: cannot render it{_with(release)}: {failure}{advice}"
            result.unchecked.append(FileProblem(manifest, 0, cause))
        elif release is None:
            cause = f"{not_checked(ours)}: its default values render none; {_GIVE_VALUES}"
            result.notes.append(FileProblem(manifest, 0, cause))
        return result

    def _attempt(self, chart: Chart, release: Release, result: Repository) -> str:
        """Adds a unit, or gives the reason why not."""
        if not self._building.enabled:
            return _TURNED_OFF
        try:
            built = chart.render(release, self._kinds, self._building.seconds)
        except BuildError as error:
            return str(error)
        unit = self._unit(built, printable(chart.folder) + _with(release))
        result.units.append(replace(unit, on_defaults=not _with(release)))
        return ""

    def _has_ours(self, result: Repository) -> bool:
        documents = (each for unit in result.units for each in unit.documents)
        return any(self._kinds.is_ours(each.object) for each in documents)


def _with(release: Release | None) -> str:
    files = [printable(each) for each in (release or Release()).values if isinstance(each, Path)]
    return f" with {', '.join(files)}" if files else ""
