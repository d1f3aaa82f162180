"""Sorting what lies under some paths into kustomizations, charts and plain files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from servegate.documents.read import STDIN, Document, FileProblem, Inputs, read_file, text_of
from servegate.engine.objects import Kind, kind_of, mapping, name_of
from servegate.errors import InputError
from servegate.run.repository import applications, charts, kustomizations
from servegate.run.repository.builds import Building, Builds
from servegate.run.repository.charts import Chart
from servegate.run.repository.kinds import Kinds, held, kinds_in
from servegate.run.repository.kustomizations import Kustomization, Kustomizations
from servegate.run.repository.origins import helm_source, templated
from servegate.run.repository.plain import PlainFiles
from servegate.run.repository.units import Repository, Unit
from servegate.run.repository.walk import Patterns, beside, files_under, real_path, up_to_the_root

# How many folders above a named file to look for the kustomization that has it as a patch.
_PATCH_DEPTH = 3


def read_repository(
    paths: Sequence[str],
    kinds: Kinds,
    building: Building = Building(),  # noqa: B008
    excluded: Sequence[Patterns] = (),
) -> Repository:
    return _Reading(kinds, excluded).of(paths, building)


class _Reading:
    def __init__(self, kinds: Kinds, excluded: Sequence[Patterns]) -> None:
        self._kinds, self._excluded = kinds, excluded
        self._repository = Repository()
        self._plain = PlainFiles(kinds, self._repository)
        self._reader = Kustomizations()
        self._kustomizations: dict[Kustomization, None] = {}
        self._charts: dict[Path, Chart] = {}
        # Each file, by its name in its real folder, and whether the user named it.
        self._files: dict[Path, tuple[Path, bool]] = {}

    def of(self, paths: Sequence[str], building: Building) -> Repository:
        for path in dict.fromkeys(paths):
            if path == STDIN:
                self._files[Path(STDIN)] = Path(STDIN), True
            elif os.path.isdir(path):
                if not kustomizations.file_in(Path(path)):
                    self._add_those_patched_by(Path(path))
                for file in files_under(Path(path), self._excluded, self._repository.errors):
                    self._sort(file, named=False)
            else:
                self._sort(Path(path), named=True)
        for folder, _ in building.values:
            if folder and not os.path.isfile(folder / charts.FILE_NAME):
                raise InputError(f"values are given for {folder}, which has no Chart.yaml")
        self._read_plain_files()
        deployed = applications.applications_in([*self._plain.documents, *self._listed_apps()])
        builds = Builds(self._kinds, building, self._reader, deployed)
        whole = self._repository
        for each in builds.run(list(self._kustomizations), list(self._charts.values())):
            whole.units += each.units
            whole.unchecked += [line for line in each.unchecked if line not in whole.unchecked]
            whole.notes += each.notes
        self._share_platform(whole.units)
        return whole

    def _share_platform(self, units: list[Unit]) -> None:
        """Runtimes and the like are installed once, and apart from the applications."""

        def shared(documents: Iterable[Document]) -> dict[tuple[Kind, str], Document]:
            return {
                (kind_of(each.object), name_of(each.object)): each
                for each in documents
                if self._kinds.is_ours(each.object) and not self._kinds.namespace_of(each.object)
            }

        everywhere = shared(each for unit in units for each in unit.documents)
        for number, unit in enumerate(units if everywhere else ()):
            own = shared((*unit.documents, *unit.neighbours))
            lacking = [each for key, each in everywhere.items() if key not in own]
            units[number] = replace(unit, platform=lacking)

    def _sort(self, file: Path, *, named: bool) -> None:
        if file.name == charts.FILE_NAME and os.path.isfile(file):
            self._charts.setdefault(real_path(file.parent), Chart(file.parent))
        elif file.name in kustomizations.FILE_NAMES and _is_kustomization(file):
            self._kustomizations[self._reader.at(file)] = None
        elif not (named and self._add_those_patched_by(file)):
            key = real_path(file.parent) / file.name
            self._files[key] = file, named or self._files.get(key, (file, False))[1]

    def _above(self, folder: Path) -> Iterator[Kustomization]:
        for up, _ in enumerate(islice(up_to_the_root(folder), _PATCH_DEPTH)):
            file = kustomizations.file_in(beside(folder, "../" * up))
            if file and _is_kustomization(file):
                yield self._reader.at(file)

    def _add_those_patched_by(self, path: Path) -> bool:
        """The kustomizations above a file or a folder that take a patch from it."""
        real = real_path(path)
        owners = [
            each
            for each in self._above(beside(path, "..") if os.path.isdir(path) else path.parent)
            if any(real_path(file).is_relative_to(real) for file in each.patch_files)
        ]
        self._kustomizations |= dict.fromkeys(owners)
        return bool(owners)

    def _tree(self) -> list[Kustomization]:
        return list(dict.fromkeys(part for each in self._kustomizations for part in each.tree()))

    def _read_plain_files(self) -> None:
        tree = self._tree()
        taken = {real_path(file) for each in tree for file in (*each.resources, *each.fragments)}
        for key, (file, named) in self._files.items():
            if key == Path(STDIN):
                self._plain.add_named(self._standard_input())
            elif real_path(key) in taken and not named:
                continue
            elif named:
                self._plain.add_named(read_file(str(file), named=True))
            elif not self._is_in_a_chart(key):
                self._plain.add_found(file)
        self._plain.finish(self._beside_kustomizations(tree))

    def _is_in_a_chart(self, file: Path) -> bool:
        return any(
            self._charts[folder].owns(file.relative_to(folder))
            for folder in file.parents
            if folder in self._charts
        )

    def _beside_kustomizations(self, tree: list[Kustomization]) -> dict[str, list[Document]]:
        """Drop the patches that are no longer listed, and give the other files their neighbours."""
        folders = {real_path(each.file.parent): each for each in tree}
        lent: dict[str, list[Document]] = {}
        kept = []
        for document in self._plain.documents:
            if self._kinds.is_ours(document.object) and not document.built:
                file = Path(document.file)
                folder = real_path(file.parent)
                _, named = self._files.get(folder / file.name, (file, True))
                own = folders.get(folder)
                if named and (listing := kustomizations.file_in(file.parent)) and file.is_file():
                    own = self._reader.at(listing)
                owner = own or folders.get(folder.parent)
                resources = (
                    [path for each in owner.tree() for path in each.resources] if owner else []
                )
                called = "patch" in f"{folder.name}/{file.name}".lower()
                if owner and not named and (called or self._is_part(document, resources)):
                    cause = f"not checked: it looks like a patch, and {owner.file} does not list it"
                    note = FileProblem(document.file, document.line_of(), cause)
                    self._repository.notes.append(note)
                    continue
                if own:
                    listed = (
                        each for path in resources for each in self._reader.documents_in(path)
                    )
                    # It may be meant to take the place of one of its own kind.
                    lent[document.file] = [
                        each for each in listed if kind_of(each.object) != kind_of(document.object)
                    ]
            kept.append(document)
        self._plain.documents = kept
        return lent

    def _is_part(self, document: Document, resources: list[Path]) -> bool:
        """Whether a listed object has its name, and fields that it lacks."""
        obj = document.object
        files = (file for file in resources if held(self._kinds.ours, text_of(file)))
        return any(
            (kind_of(other), name_of(other)) == (kind_of(obj), name_of(obj))
            and mapping(other, "spec").keys() - mapping(obj, "spec").keys()
            for file in files
            for other in (each.object for each in self._reader.documents_in(file))
        )

    def _listed_apps(self) -> Iterator[Document]:
        for file in dict.fromkeys(file for each in self._tree() for file in each.resources):
            if applications.KINDS & kinds_in(text_of(file)):
                yield from self._reader.documents_in(file)

    def _standard_input(self) -> Inputs:
        inputs = read_file(STDIN, named=True)
        if not inputs.documents and not inputs.problems:
            cause = "it is empty, so NOTHING WAS CHECKED. Did the command before the pipe fail?"
            self._repository.notes.append(FileProblem("<stdin>", 0, cause))
        nearby: dict[str, Chart | None] = {}
        for number, document in enumerate(inputs.documents):
            if source := helm_source(document):
                name = source.partition("/")[0]
                if name not in nearby:
                    nearby[name] = _chart_called(name)
                chart = nearby[name]
                template = chart.template(source) if chart else Path(source)
                inputs.documents[number] = templated(document, template)
        return inputs


def _is_kustomization(file: Path) -> bool:
    """Flux's object of that kind is often in a file of that name."""
    content = text_of(file)
    return os.path.isfile(file) and not ("toolkit.fluxcd.io/" in content and "\nspec:" in content)


def _chart_called(name: str) -> Chart | None:
    """The one chart of that name at most three folders below this one."""
    files = (file for depth in range(4) for file in Path().glob("*/" * depth + charts.FILE_NAME))
    found = [chart for file in files if (chart := Chart(file.parent)).name == name]
    return found[0] if len(found) == 1 else None
