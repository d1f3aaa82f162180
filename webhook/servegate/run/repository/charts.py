"""Reading what a Helm chart is made of, and rendering it."""

import json
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from servegate.documents.parse import Parsed, parse
from servegate.documents.read import MAX_FILE_BYTES, Document, text_of
from servegate.engine.cluster import Resource
from servegate.engine.fields import Field
from servegate.engine.objects import Json
from servegate.run.repository.kinds import Kinds, held
from servegate.run.repository.origins import helm_source, templated
from servegate.run.repository.programs import build_with
from servegate.run.repository.units import BuildError
from servegate.run.repository.walk import beside, real_path

FILE_NAME = "Chart.yaml"

_OWN_FOLDERS = ("templates", "charts", "ci", "tests")
_SCHEMA = "values.schema.json"
_COMPUTED_KIND = re.compile(r"^kind: *\"?\{\{", re.MULTILINE)
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"[^}]*\}\}')
_COMPUTED_NAME = re.compile(r"\binclude\s+[($.]")
_REMOTE_SCHEMA = re.compile(r'"\$(ref|id)"\s*:\s*"http')


class Release(NamedTuple):
    """One way in which a chart is installed."""

    # Files and mappings; the later win.
    values: Sequence[Path | Json] = ()
    name: str = ""
    namespace: str = ""


class Chart:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest = _first_value(folder / FILE_NAME)
        self.name = self._manifest["name"].text
        self.is_library = self._manifest["type"].text == "library"

    @cached_property
    def dependencies(self) -> list[Field]:
        old_style = _first_value(self.folder / "requirements.yaml")
        return (self._manifest["dependencies"] or old_style["dependencies"]).objects

    @cached_property
    def vendored(self) -> list["Chart"]:
        return [Chart(file.parent) for file in sorted(self.folder.glob(f"charts/*/{FILE_NAME}"))]

    @cached_property
    def linked(self) -> list["Chart"]:
        """The `file://` dependencies that `helm dependency build` would pack."""
        written = (each["repository"].text for each in self._lacking())
        folders = (beside(self.folder, each[7:]) for each in written if each.startswith("file://"))
        found = {real_path(each): each for each in folders if os.path.isfile(each / FILE_NAME)}
        return [Chart(each) for each in found.values()]

    def _lacking(self) -> list[Field]:
        vendored = {each.name for each in self.vendored}
        packed = [each.name for each in self.folder.glob("charts/*.tgz")]
        return [
            each
            for each in self.dependencies
            if (name := each["name"].text) not in vendored
            and not any(re.match(rf"{re.escape(name)}(-v?\d|\.tgz)", file) for file in packed)
        ]

    def tree(self, above: tuple[Path, ...] = ()) -> Iterator["Chart"]:
        """With its subcharts that are folders."""
        if (real := real_path(self.folder)) not in above:
            yield self
            for each in (*self.vendored, *self.linked):
                yield from each.tree((*above, real))

    def owns(self, relative: Path) -> bool:
        """Whether a file in its folder is part of it, and not a manifest that lies beside it."""
        return relative.parts[0] in _OWN_FOLDERS or relative.name.startswith(("values", "Chart."))

    @cached_property
    def texts(self) -> dict[str, str]:
        """The templates and schemas, with those of subcharts."""
        found: dict[str, str] = {}
        for chart in self.tree():
            for file in (*chart.folder.glob("templates/**/*"), chart.folder / _SCHEMA):
                found[str(file)] = text_of(file)
            for file in chart.folder.glob("charts/*.tgz"):
                found |= _packed_texts(file)
        return found

    def holds(self, resources: Sequence[Resource]) -> set[str]:
        """The kinds among these that it may render."""
        values = text_of(self.folder / "values.yaml")
        used = _in_use(self.texts, values)
        found = {kind for content in used for kind in held(resources, content)}
        whole = "\n".join([*used, values])
        if _COMPUTED_KIND.search(whole):
            words = set(re.findall(r"\w+", whole))
            kinds = (each.kind for each in resources)
            found |= {kind.name for kind in kinds if kind.name in words and kind.group in whole}
        return found

    def example_values(self) -> list[Path]:
        """Files that by their names are values for this chart."""
        patterns = ("values[-._]*.y*ml", "*[-._]values.y*ml", "values/*.y*ml", "ci/*.y*ml")
        return sorted({file for pattern in patterns for file in self.folder.glob(pattern)})

    def render(self, release: Release, kinds: Kinds, seconds: float) -> list[Document]:
        for chart in self.tree():
            linked = {each.name for each in chart.linked}
            for each in chart._lacking():
                if (name := each["name"].text) not in linked:
                    raise BuildError(f"its dependency {name} is not there; run `helm dep build`")
        with tempfile.TemporaryDirectory(prefix="servegate-") as made:
            scratch = Path(made)
            name = re.sub("[^a-z0-9]+", "-", (release.name or self.name).lower())[:53].strip("-")
            command: list[str | Path] = ["helm", "template", name or "chart", self._whole(scratch)]
            command += ["--skip-tests", f"--namespace={release.namespace or kinds.namespace}"]
            command += [f"--api-versions={each}" for each in _api_versions(kinds)]
            schemas = (content for file, content in self.texts.items() if file.endswith(_SCHEMA))
            if any(map(_REMOTE_SCHEMA.search, schemas)):
                command.append("--skip-schema-validation")  # Helm would fetch what it refers to.
            for number, values in enumerate(release.values):
                # Copied, since Helm takes a comma in a path for a list, and fetches an address.
                content = text_of(values) if isinstance(values, Path) else json.dumps(values)
                (file := scratch / f"values-{number + 1}.yaml").write_text(content, "utf-8")
                command += ["--values", file]
            try:
                built = build_with(command, scratch, seconds)
            except BuildError as error:
                cause = str(error)
                for number, values in enumerate(release.values):
                    cause = cause.replace(str(scratch / f"values-{number + 1}.yaml"), str(values))
                raise BuildError(cause) from None
        return [templated(each, self.template(helm_source(each))) for each in built]

    def _whole(self, scratch: Path) -> Path:
        """The chart, or a copy that has its `file://` dependencies inside."""
        if not any(each.linked for each in self.tree()):
            return self.folder.absolute()
        try:
            self._copy(scratch / "chart", ())
        except OSError as error:
            raise BuildError(f"it cannot be copied beside its dependencies: {error}") from None
        return scratch / "chart"

    def _copy(self, to: Path, above: tuple[Path, ...]) -> None:
        if (real := real_path(self.folder)) in above:
            raise BuildError(f"{self.name} depends on itself")
        without = shutil.ignore_patterns(".git", "charts")
        shutil.copytree(self.folder, to, ignore=without, ignore_dangling_symlinks=True)
        (to / "charts").mkdir()
        for file in self.folder.glob("charts/*.tgz"):
            shutil.copy(file, to / "charts")
        for number, each in enumerate((*self.vendored, *self.linked)):
            each._copy(to / "charts" / str(number), (*above, real))

    def template(self, source: str) -> Path:
        """The file that Helm calls `source`; of a packed subchart, this chart's Chart.yaml."""
        _, *parts = source.split("/")
        if parts[:1] == ["charts"] and parts[2:]:
            aliases = {each["alias"].text: each["name"].text for each in self.dependencies}
            for each in (*self.vendored, *self.linked):
                if each.name == aliases.get(parts[1], parts[1]):
                    return each.template("/".join(parts[1:]))
        file = self.folder.joinpath(*parts)
        return file if os.path.isfile(file) else self.folder / FILE_NAME


def _in_use(texts: dict[str, str], values: str) -> list[str]:
    """The texts, less the named templates that nothing includes, as most of a library's are."""
    used: list[str] = []
    defined: dict[str, str] = {}
    for file, content in texts.items():
        parts = _DEFINE.split(content) if os.path.basename(file).startswith("_") else [content]
        used.append(parts[0])
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            defined[name] = defined.get(name, "") + body
    waiting = [*used, values]
    while waiting and defined:
        content = waiting.pop()
        may_be_any = _COMPUTED_NAME.search(content)
        bodies = [defined.pop(name) for name in list(defined) if may_be_any or name in content]
        used += bodies
        waiting += bodies
    return used


def _first_value(file: Path) -> Field:
    parts = (each for each in parse(text_of(file), repeats=True) if isinstance(each, Parsed))
    return Field(next((each.value for each in parts if each.value), None))


def _packed_texts(file: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    room = MAX_FILE_BYTES
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                if (room := room - member.size) < 0:
                    break
                wanted = "/templates/" in member.name or member.name.endswith(_SCHEMA)
                if wanted and member.isfile() and (stream := archive.extractfile(member)):
                    found[f"{file}/{member.name}"] = stream.read().decode(errors="replace")
    except (OSError, EOFError, tarfile.TarError, zlib.error):
        pass  # Helm will say what is wrong with it.
    return found


def _api_versions(kinds: Kinds) -> list[str]:
    """Charts leave out the objects whose API the cluster lacks."""
    return sorted(
        {
            f"{each.kind.group}/{version}{suffix}"
            for each in kinds.judged
            for version in each.versions
            for suffix in ("", f"/{each.kind.name}")
        }
    )
