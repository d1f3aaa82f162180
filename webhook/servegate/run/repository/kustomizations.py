"""Reading what a kustomization is made of, and building it."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from servegate.documents.parse import Parsed, SyntaxProblem, parse
from servegate.documents.read import Document, Place, printable, read_text, text_of
from servegate.engine.fields import Field
from servegate.engine.objects import Json, annotations_of, mapping, name_of, text
from servegate.engine.paths import Path as FieldPath
from servegate.run.repository.origins import Patch, kustomized
from servegate.run.repository.programs import build_with
from servegate.run.repository.units import BuildError
from servegate.run.repository.walk import beside, real_path, stays_inside

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_ORIGIN = "config.kubernetes.io/origin"
# kustomize tries these as addresses first, even where a folder has that name.
_REMOTE = re.compile(r"\w+://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/]", re.IGNORECASE)
# In lower case, since kustomize takes its keys in any.
_RESOURCES = ("resources[]", "bases[]", "components[]")
_PLUGINS = ("generators[]", "transformers[]", "validators[]")
_PATCHES = ("patchesstrategicmerge[]", "patches[]", "patchesjson6902[]")
_DATA = ("crds[]", "configurations[]", "openapi.path", "replacements[].path")
_GENERATED = ("files[]", "envs[]", "env")
# What the configuration of a built-in plugin can load.
_LOADED = ("path", "paths[]", "targetfilepath", "replacements[].path", *_GENERATED)


@dataclass(eq=False)
class Kustomization:
    file: Path
    is_component: bool = False
    # Kustomizations that it includes.
    bases: list["Kustomization"] = field(default_factory=list)
    # Files of whole objects.
    resources: list[Path] = field(default_factory=list)
    # Every other file that it reads.
    fragments: list[Path] = field(default_factory=list)
    # Those of them that are patches.
    patch_files: list[Path] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    # Why it must not be built, or cannot be.
    obstacles: list[str] = field(default_factory=list)
    # It only gathers its resources, and changes nothing in them but their namespace.
    only_gathers: bool = False

    def tree(self) -> list["Kustomization"]:
        """With all that it includes, innermost first."""
        found: dict[Kustomization, None] = {}
        entered = set()

        def enter(each: Kustomization) -> None:
            if each not in entered:
                entered.add(each)
                for base in each.bases:
                    enter(base)
                found[each] = None

        enter(self)
        return list(found)


def file_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if os.path.isfile(folder / name)), None)


class Kustomizations:
    """Reads each kustomization and each of their files once."""

    def __init__(self) -> None:
        self.known: dict[Path, Kustomization] = {}
        self.documents_in = cache(_documents_in)

    def at(self, file: Path) -> Kustomization:
        key = real_path(file.parent)
        if key not in self.known:
            self.known[key] = Kustomization(file)
            self._read(self.known[key])
        return self.known[key]

    def _read(self, own: Kustomization) -> None:
        content = text_of(own.file)
        parts = [each for each in parse(content, repeats=True) if not _is_empty(each)]
        if not parts:
            return
        if isinstance(parsed := parts[0], SyntaxProblem):
            own.obstacles.append(f"{printable(own.file)}:{parsed.line}: {parsed.cause}")
            # Whatever it names may be a patch.
            named = (own.file.parent / word for word in re.findall(r"[\w./-]+", content))
            own.fragments += filter(os.path.isfile, named)
            return
        top = Field(_in_lower_case(parsed.value))
        own.is_component = top["kind"].text == "Component"
        own.only_gathers = set(top.mapping) <= {"apiversion", "kind", "resources", "namespace"}
        if top["helmcharts"] or top["helmchartinflationgenerator"]:
            own.obstacles.append("it has helmCharts, which kustomize builds only with a plugin")
        for entry in _selected(top, *_RESOURCES):
            if path := self._path(own, entry.text):
                self._include(own, path, own.resources)
        for entry in _selected(top, *_PLUGINS):
            self._read_plugins(own, entry.text)
        generators = _selected(top, "configmapgenerator[]", "secretgenerator[]")
        generated = [each for entry in generators for each in _selected(entry, *_GENERATED)]
        self._read_data(own, _selected(top, *_DATA) + generated)
        document = Document(mapping(parsed.value), printable(own.file), parsed)
        for entry in _selected(top, *_PATCHES):
            own.patches += self._read_patch(own, entry, document)

    def _path(self, own: Kustomization, written: str) -> Path | None:
        if _REMOTE.match(written):
            # Without any credentials in it.
            address = re.sub(r"//[^/]*@|\?.*", lambda cut: "//" * (cut[0][0] == "/"), written)
            own.obstacles.append(f"it needs {address}, and a check fetches nothing")
        elif "\0" in written or not os.path.exists(own.file.parent / written):
            own.obstacles.append(f"{printable(own.file)} lists {written!r}, which is not there")
        elif os.path.isfile(file := own.file.parent / written) and not stays_inside(
            file, own.file.parent
        ):
            own.obstacles.append(f"{printable(own.file)} lists {written!r}, outside the repository")
        elif written:
            return beside(own.file.parent, written)
        return None

    def _include(self, own: Kustomization, path: Path, files: list[Path]) -> None:
        if not os.path.isdir(path):
            files.append(path)
        elif file := file_in(path):
            own.bases.append(self.at(file))
        else:
            own.obstacles.append(f"{printable(path)} has no kustomization.yaml")

    def _read_data(self, own: Kustomization, entries: list[Field]) -> None:
        for entry in entries:
            # A generator's file may be given as KEY=FILE.
            written = entry.text if _REMOTE.match(entry.text) else entry.text.split("=", 1)[-1]
            if "\n" not in entry.text and (path := self._path(own, written)):
                own.fragments.append(path)

    def _read_plugins(self, own: Kustomization, written: str) -> None:
        contents = [written] if "\n" in written or written.startswith("{") else []
        if not contents and (path := self._path(own, written)):
            files = [path]
            if file := file_in(path):
                own.bases.append(base := self.at(file))
                files = [each for part in base.tree() for each in part.resources]
            own.fragments += files
            contents = [text_of(each) for each in files]
        for content in contents:
            inputs = read_text(content, repeats=True)
            own.obstacles += [f"{written}: {each.cause}" for each in inputs.problems]
            for each in inputs.documents:
                kind = text(each.object, "kind")
                if text(each.object, "apiVersion") != "builtin" or kind.startswith("Helm"):
                    own.obstacles.append(f"it needs the plugin {kind}, and a check runs none")
                else:
                    self._read_data(own, _selected(Field(_in_lower_case(each.object)), *_LOADED))

    def _read_patch(self, own: Kustomization, entry: Field, document: Document) -> Iterator[Patch]:
        inline = entry["patch"] if entry["patch"] else entry
        if entry["patch"] or "\n" in entry.text or entry.text.startswith("{"):
            # Its text starts below the `|`.
            key = next(key for key in document.object if key.lower() == inline.path[0])
            line = document.line_of(FieldPath((key, *inline.path[1:])))
            file, content, below = document.file, inline.text, line - ("\n" not in inline.text)
        elif path := self._path(own, entry.text or entry["path"].text):
            own.fragments.append(path)
            own.patch_files.append(path)
            file, content, below = printable(path), text_of(path), 0
        else:
            return
        for parsed in parse(content, repeats=True):
            if isinstance(parsed, Parsed):
                moved = parsed._replace(line=parsed.line + below)
                yield from _patches(Document({}, file, moved), entry["target"])

    def build(
        self, top: Kustomization, tree: list[Kustomization], added: Json, seconds: float
    ) -> list[Document]:
        """Through a kustomization of our own, which asks for origins and has `added`."""
        if obstacles := [obstacle for each in tree for obstacle in each.obstacles]:
            raise BuildError(obstacles[0])
        if not (shutil.which("kustomize") or shutil.which("kubectl")):
            raise BuildError("neither kustomize nor kubectl is installed")
        command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
        with tempfile.TemporaryDirectory(prefix="servegate-") as made:
            scratch = real_path(made)
            folders = [top.file.parent, *added.get("components", ())]
            base, *components = (os.path.relpath(real_path(each), scratch) for each in folders)
            ours = {"resources": [base], "components": components}
            content = added | ours | {"buildMetadata": ["originAnnotations"]}
            (scratch / FILE_NAMES[0]).write_text(json.dumps(content))
            # As Flux does, and Argo CD if told to. `_path` has kept the files to the repository.
            unrestricted = "--load-restrictor=LoadRestrictionsNone"
            try:
                built = build_with([*command, unrestricted, scratch], scratch, seconds)
            except BuildError as error:
                raise BuildError(_shortened(str(error), base)) from None
            files = {real_path(path): path for each in tree for path in each.resources}
            patches = [patch for each in tree for patch in each.patches]
            return [
                self._traced(each, files.get(_take_origin(each.object, scratch)), top, patches)
                for each in built
            ]

    def _traced(
        self, built: Document, file: Path | None, top: Kustomization, patches: list[Patch]
    ) -> Document:
        kind, name = text(built.object, "kind"), name_of(built.object)

        def likeness(source: Document) -> tuple[bool, bool, int, bool]:
            own = name_of(source.object)
            same = source.object.get("spec") == built.object.get("spec")
            # A prefix or a suffix may have been added.
            return text(source.object, "kind") == kind, own in name, len(own), same

        if file and (sources := self.documents_in(file)):
            return kustomized(built, max(sources, key=likeness), patches)
        place = Place(printable(file or top.file), 1)
        return replace(built, file=place.file, origin=lambda _path: place)


def _documents_in(file: Path) -> list[Document]:
    return read_text(text_of(file), printable(file), repeats=True).documents


def _is_empty(parsed: Parsed | SyntaxProblem) -> bool:
    return isinstance(parsed, Parsed) and parsed.value is None


def _in_lower_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower(): _in_lower_case(child) for key, child in value.items()}
    return [_in_lower_case(each) for each in value] if isinstance(value, list) else value


def _selected(top: Field, *patterns: str) -> list[Field]:
    return [each for pattern in patterns for each in top.select(pattern)]


def _patches(document: Document, target: Field) -> Iterator[Patch]:
    kind, name, value = target["kind"].text, target["name"].text, document.parsed.value
    if isinstance(value, dict):
        if not target:
            kind, name = text(value, "kind"), name_of(value)
        yield Patch(kind, name, (), value, document.place_of)
    for step in Field(value).objects:
        if "value" in step:
            keys = step["path"].text.split("/")[1:]
            at = tuple(key.replace("~1", "/").replace("~0", "~") for key in keys)
            within = replace(document, place=step["value"].path)
            yield Patch(kind, name, at, step["value"].value, within.place_of)


def _take_origin(obj: Json, scratch: Path) -> Path:
    annotations = annotations_of(obj)
    [parsed] = parse(str(annotations.pop(_ORIGIN, "")))
    if not annotations:
        mapping(obj, "metadata").pop("annotations", None)
    return real_path(scratch / text(getattr(parsed, "value", None), "path"))


def _shortened(error: str, base: str) -> str:
    """Without the way from our own kustomization to the user's."""
    return error.replace(base, ".").replace(f"{os.getcwd()}{os.sep}", "")
