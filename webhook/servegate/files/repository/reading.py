"""Sorting what lies under some paths into kustomizations, charts and plain files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from servegate.documents.checkout import (
    Checkout,
    OutsideError,
    around_each_of,
    real_path,
    refuse_escaping_link,
)
from servegate.documents.read import (
    STDIN,
    STDIN_NAME,
    SUFFIXES,
    Document,
    FileProblem,
    Inputs,
    printable,
    read_file,
    text_of,
)
from servegate.errors import InputError
from servegate.files.repository import charts, kustomizations
from servegate.files.repository.app_of_apps import add_rendered
from servegate.files.repository.applications import Applications
from servegate.files.repository.assertions import without_assertions
from servegate.files.repository.builds import Builds
from servegate.files.repository.charts import Chart
from servegate.files.repository.embedded import add_embedded
from servegate.files.repository.kinds import Kinds, kinds_held
from servegate.files.repository.kustomizations import (
    Kustomization,
    Kustomizations,
    file_in,
    is_kustomization,
)
from servegate.files.repository.neighbours import words_in
from servegate.files.repository.origins import helm_source, templated
from servegate.files.repository.plain import PlainFiles
from servegate.files.repository.units import Building, Repository, Unit
from servegate.files.repository.walk import Patterns, files_under
from servegate.objects.raw import Kind, kind_of, mapping, name_of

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
        # By the name that a file's documents carry.
        self._checkouts: dict[str, Checkout] = {}
        self._working = Checkout.around(".")

    def of(self, paths: Sequence[str], building: Building) -> Repository:
        self._around = around_each_of(paths)
        for path in dict.fromkeys(paths):
            if path == STDIN:
                self._files[Path(STDIN)] = Path(STDIN), True
            else:
                self._add_named(Path(path))
        for folder, _ in building.values:
            if folder and not os.path.isfile(folder / charts.FILE_NAME):
                raise InputError(f"values are given for {folder}, which has no Chart.yaml")
        tree = self._tree()
        self._read_plain_files(tree)
        self._drop_assertions()
        plain = [(document, self._checkout_of(document)) for document in self._plain.documents]
        unlisted = [
            (file, self._checkouts[printable(file)])
            for file, named in self._files.values()
            if not named
        ]
        applications = Applications(
            self._reader, building, list(self._kustomizations), unlisted, plain
        )
        add_rendered(applications, list(self._charts.values()), self._kinds, building)
        self._leave_to(applications.generated)
        destination_of = cache(lambda file: applications.destination_of(Path(file)))
        self._plain.documents = [
            self._kinds.deployed_to(destination_of(document.file), document)
            for document in self._plain.documents
        ]
        self._plain.finish(self._beside_kustomizations(tree))
        builds = Builds(self._kinds, building, self._reader, applications)
        whole = self._repository
        for repository in builds.run(list(self._charts.values())):
            whole.units += repository.units
            whole.unchecked += [
                line for line in repository.unchecked if line not in whole.unchecked
            ]
            whole.skipped += [line for line in repository.skipped if line not in whole.skipped]
            whole.notes += [line for line in repository.notes if line not in whole.notes]
        add_embedded(whole, self._kinds)
        self._forget_values(whole, applications)
        self._share_platform(whole.units)
        if applications.generated:
            self._keep_in_sight(applications.generated, [document for document, _ in plain])
        return whole

    def _drop_assertions(self) -> None:
        """Drop the assertions of tests, except in files that the user named."""
        named = {
            STDIN_NAME,
            *(printable(file) for file, is_named in self._files.values() if is_named),
        }
        kept = set(map(id, without_assertions(self._plain.documents)))
        self._plain.documents = [
            document
            for document in self._plain.documents
            if id(document) in kept or document.file in named
        ]

    def _forget_values(self, whole: Repository, applications: Applications) -> None:
        """Do not list objects in a chart's values as skipped: they were checked as rendered."""
        ways = [way for folder in self._charts for way in applications.of(folder)]
        files = {way.declared_in.file for way in ways}
        files |= {
            printable(file) for way in ways for file in way.release.values if isinstance(file, Path)
        }
        whole.skipped = [problem for problem in whole.skipped if problem.file not in files]

    def _share_platform(self, units: list[Unit]) -> None:
        """Show every unit the cluster-scoped objects, since these are installed separately."""

        def shared(documents: Iterable[Document]) -> dict[tuple[Kind, str], Document]:
            return {
                (kind_of(document.object), name_of(document.object)): document
                for document in documents
                if self._kinds.is_ours(document.object)
                and not self._kinds.namespace_of(document.object)
            }

        everywhere = shared(document for unit in units for document in unit.documents)
        for number, unit in enumerate(units if everywhere else ()):
            own = shared((*unit.documents, *unit.neighbours))
            lacking = [document for key, document in everywhere.items() if key not in own]
            units[number] = replace(unit, platform=lacking)

    def _add_named(self, path: Path) -> None:
        try:
            refuse_escaping_link(path)
        except OutsideError as error:
            self._repository.errors.append(FileProblem(printable(path), 0, str(error.strerror)))
            return
        if not os.path.isdir(path):
            self._sort(path, self._around[path.parent], named=True)
            return
        checkout = self._around[path]
        if not file_in(path, checkout):
            self._add_those_patched_by(path, checkout)
        for file in files_under(path, checkout, self._excluded, self._repository.errors):
            if not os.path.islink(file) or checkout.holds(file):
                self._sort(file, checkout, named=False)
            elif file.suffix in SUFFIXES:
                cause = "not read: it leads outside the repository"
                self._repository.notes.append(FileProblem(printable(file), 0, cause))

    def _checkout_of(self, document: Document) -> Checkout:
        """Standard input belongs to the working folder."""
        return self._checkouts.get(document.file) or self._working

    def _sort(self, file: Path, checkout: Checkout, *, named: bool) -> None:
        if file.name == charts.FILE_NAME and checkout.has_file(file):
            self._charts.setdefault(real_path(file.parent), Chart(file.parent, checkout))
        elif (
            file.name in kustomizations.FILE_NAMES
            and checkout.has_file(file)
            and is_kustomization(file)
        ):
            self._kustomizations[self._reader.at(file, checkout)] = None
        elif not (named and self._add_those_patched_by(file, checkout)):
            key = real_path(file.parent) / file.name
            self._files[key] = file, named or self._files.get(key, (file, False))[1]
            self._checkouts[printable(file)] = checkout

    def _above(self, path: Path, checkout: Checkout) -> Iterator[Kustomization]:
        start = path / ".." if os.path.isdir(path) else path.parent
        for up in range(_PATCH_DEPTH):
            folder = checkout.find(start, "../" * up)
            if folder and (file := file_in(folder, checkout)):
                yield self._reader.at(file, checkout)

    def _add_those_patched_by(self, path: Path, checkout: Checkout) -> bool:
        """The kustomizations above a file or a folder that take a patch from it."""
        real = real_path(path)
        owners = [
            owner
            for owner in self._above(path, checkout)
            if any(real_path(file).is_relative_to(real) for file in owner.patch_files)
        ]
        self._kustomizations |= dict.fromkeys(owners)
        return bool(owners)

    def _tree(self) -> list[Kustomization]:
        return list(
            dict.fromkeys(
                part for kustomization in self._kustomizations for part in kustomization.tree()
            )
        )

    def _read_plain_files(self, tree: list[Kustomization]) -> None:
        taken = {
            real_path(file)
            for kustomization in tree
            for file in (*kustomization.resources, *kustomization.fragments)
        }
        for key, (file, named) in self._files.items():
            if key == Path(STDIN):
                self._plain.add_named(self._standard_input())
            elif real_path(key) in taken and not named:
                continue
            elif named:
                self._plain.add_named(read_file(str(file), named=True))
            elif not self._is_in_a_chart(key):
                self._plain.add_found(file)

    def _leave_to(self, generated: list[Kustomization]) -> None:
        """Leave the plain files that Flux builds to that build, unless the user named them."""
        named = {real_path(key) for key, (_, is_named) in self._files.items() if is_named}
        built = {real_path(file) for own in generated for file in own.resources} - named
        if built:
            documents = self._plain.documents
            self._plain.documents = [
                kept for kept in documents if real_path(kept.file) not in built
            ]

    def _keep_in_sight(self, generated: list[Kustomization], plain: list[Document]) -> None:
        """Plain files find each other across folders, also those that Flux builds."""
        builds = {"", *(printable(own.file.parent) for own in generated)}
        units = self._repository.units
        by_name: dict[str, list[Document]] = {}
        for document in (
            *plain,
            *(made for unit in units if unit.build in builds for made in unit.documents),
        ):
            by_name.setdefault(name_of(document.object), []).append(document)
        for number, unit in enumerate(units):
            if unit.build in builds:
                words = set(words_in([document.object.get("spec") for document in unit.documents]))
                named = [
                    document
                    for name in sorted(words & by_name.keys())
                    for document in by_name[name]
                ]
                units[number] = replace(unit, platform=[*unit.platform, *named])

    def _is_in_a_chart(self, file: Path) -> bool:
        return any(
            self._charts[folder].owns(file.relative_to(folder))
            for folder in file.parents
            if folder in self._charts
        )

    def _beside_kustomizations(self, tree: list[Kustomization]) -> dict[str, list[Document]]:
        """Drop the patches that are no longer listed, and give the other files their neighbours."""
        folders = {real_path(kustomization.file.parent): kustomization for kustomization in tree}
        lent: dict[str, list[Document]] = {}
        kept = []
        for document in self._plain.documents:
            if self._kinds.is_ours(document.object) and not document.built:
                file = Path(document.file)
                folder = real_path(file.parent)
                _, named = self._files.get(folder / file.name, (file, True))
                own = folders.get(folder)
                checkout = self._checkout_of(document)
                if named and (listing := file_in(file.parent, checkout)) and file.is_file():
                    own = self._reader.at(listing, checkout)
                owner = own or folders.get(folder.parent)
                resources = (
                    [path for kustomization in owner.tree() for path in kustomization.resources]
                    if owner
                    else []
                )
                called = "patch" in f"{folder.name}/{file.name}".lower()
                if owner and not named and (called or self._is_part(document, resources)):
                    cause = (
                        "not checked: it looks like a patch, and its kustomization does not list it"
                    )
                    note = FileProblem(document.file, document.line_of(), cause)
                    self._repository.skipped.append(note)
                    continue
                if own:
                    listed = (
                        other for path in resources for other in self._reader.documents_in(path)
                    )
                    # It may be meant to take the place of one of its own kind.
                    lent[document.file] = [
                        other
                        for other in listed
                        if kind_of(other.object) != kind_of(document.object)
                    ]
            kept.append(document)
        self._plain.documents = kept
        return lent

    def _is_part(self, document: Document, resources: list[Path]) -> bool:
        """Whether a listed object has its name, and fields that it lacks."""
        obj = document.object
        files = (file for file in resources if kinds_held(self._kinds.ours, text_of(file)))
        return any(
            (kind_of(other), name_of(other)) == (kind_of(obj), name_of(obj))
            and mapping(other, "spec").keys() - mapping(obj, "spec").keys()
            for file in files
            for other in (neighbour.object for neighbour in self._reader.documents_in(file))
        )

    def _standard_input(self) -> Inputs:
        inputs = read_file(STDIN, named=True)
        if not inputs.documents and not inputs.problems:
            cause = "it is empty, so NOTHING WAS CHECKED. Did the command before the pipe fail?"
            self._repository.notes.append(FileProblem(STDIN_NAME, 0, cause))
        nearby: dict[str, Chart | None] = {}
        for number, document in enumerate(inputs.documents):
            if source := helm_source(document):
                name = source.partition("/")[0]
                if name not in nearby:
                    nearby[name] = _chart_called(name, self._working)
                chart = nearby[name]
                template = chart.template(source) if chart else Path(source)
                inputs.documents[number] = templated(document, template, self._working)
        return inputs


def _chart_called(name: str, checkout: Checkout) -> Chart | None:
    """The one chart of that name at most three folders below this one."""
    files = (file for depth in range(4) for file in Path().glob("*/" * depth + charts.FILE_NAME))
    found = [chart for file in files if (chart := Chart(file.parent, checkout)).name == name]
    return found[0] if len(found) == 1 else None
