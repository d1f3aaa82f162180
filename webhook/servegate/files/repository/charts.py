"""Reading what a Helm chart is made of."""

import os
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from servegate.documents.checkout import Checkout, real_path
from servegate.documents.parse import first_value
from servegate.documents.read import MAX_FILE_BYTES, text_of
from servegate.engine.cluster import Resource
from servegate.files.repository.kinds import kinds_held
from servegate.files.repository.untracked import may_be_values
from servegate.objects.fields import Field

FILE_NAME = "Chart.yaml"

_OWN_FOLDERS = ("templates", "charts", "ci", "tests")
_COMPUTED_KIND = re.compile(r"^kind: *\"?\{\{", re.MULTILINE)
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"[^}]*\}\}')
_COMPUTED_NAME = re.compile(r"\binclude\s+[($.]")


class Chart:
    def __init__(self, folder: Path, checkout: Checkout) -> None:
        self.folder, self.checkout = folder, checkout
        self._manifest = Field(first_value(self.text_of(FILE_NAME)))
        self.name = self._manifest["name"].text
        self.is_library = self._manifest["type"].text == "library"

    def text_of(self, name: str) -> str:
        return text_of(self.folder / name) if self.checkout.has_file(self.folder / name) else ""

    def _files(self, pattern: str) -> list[Path]:
        """The repository's own files that match. The first folder may be a link that leaves it."""
        if not self.checkout.holds(self.folder / pattern.partition("/")[0]):
            return []
        return sorted(filter(self.checkout.has_file, self.folder.glob(pattern)))

    @cached_property
    def dependencies(self) -> list[Field]:
        old_style = Field(first_value(self.text_of("requirements.yaml")))
        return (self._manifest["dependencies"] or old_style["dependencies"]).objects

    @cached_property
    def vendored(self) -> list["Chart"]:
        return [Chart(file.parent, self.checkout) for file in self._files(f"charts/*/{FILE_NAME}")]

    @cached_property
    def packed(self) -> list[Path]:
        return self._files("charts/*.tgz")

    @cached_property
    def linked(self) -> list["Chart"]:
        """The `file://` dependencies that `helm dependency build` would pack."""
        written = (dependency["repository"].text for dependency in self.lacking())
        folders = (
            self.checkout.find(self.folder, url[7:]) for url in written if url.startswith("file://")
        )
        found = {
            real_path(folder): folder
            for folder in folders
            if folder and self.checkout.has_file(folder / FILE_NAME)
        }
        return [Chart(folder, self.checkout) for folder in found.values()]

    def lacking(self) -> list[Field]:
        """The dependencies that are not in its `charts` folder."""
        vendored = {chart.name for chart in self.vendored}
        return [
            dependency
            for dependency in self.dependencies
            if (name := dependency["name"].text) not in vendored
            and not any(
                re.match(rf"{re.escape(name)}(-v?\d|\.tgz)", file.name) for file in self.packed
            )
        ]

    def remote(self) -> list[Field]:
        """The dependencies that only a download could give."""
        linked = {subchart.name for subchart in self.linked}
        return [needed for needed in self.lacking() if needed["name"].text not in linked]

    def tree(self, seen: set[Path] | None = None) -> Iterator["Chart"]:
        """This chart and its unpacked subcharts, each once."""
        seen = set() if seen is None else seen
        if (real := real_path(self.folder)) not in seen:
            seen.add(real)
            yield self
            for subchart in (*self.vendored, *self.linked):
                yield from subchart.tree(seen)

    def owns(self, relative: Path) -> bool:
        """Whether a file in its folder is part of it, and not a manifest that lies beside it."""
        return relative.parts[0] in _OWN_FOLDERS or relative.name.startswith(("values", "Chart."))

    @cached_property
    def texts(self) -> dict[str, str]:
        """The templates, with those of subcharts."""
        found: dict[str, str] = {}
        for chart in self.tree():
            for file in chart._files("templates/**/*"):
                found[str(file)] = text_of(file)
            for file in chart.packed:
                found |= _packed_texts(file)
        return found

    def holds(self, resources: Sequence[Resource]) -> set[str]:
        """The kinds among these that it may render."""
        values = self.text_of("values.yaml")
        used = _in_use(self.texts, values)
        found = {kind for content in used for kind in kinds_held(resources, content)}
        whole = "\n".join([*used, values])
        if _COMPUTED_KIND.search(whole):
            words = set(re.findall(r"\w+", whole))
            kinds = (resource.kind for resource in resources)
            found |= {kind.name for kind in kinds if kind.name in words and kind.group in whole}
        return found

    def reads_values_of(self, dependency: str) -> bool:
        reading = re.compile(rf'\.(Values|Subcharts)(\.| +"){re.escape(dependency)}\b')
        imports = any(
            needed["import-values"] for part in self.tree() for needed in part.dependencies
        )
        return imports or any(map(reading.search, self.texts.values()))

    def example_values(self) -> list[Path]:
        """Files that by their names are values for this chart."""
        patterns = ("values[-._]*.y*ml", "*[-._]values.y*ml", "values/*.y*ml", "ci/*.y*ml")
        return sorted(
            {file for pattern in patterns for file in self._files(pattern) if may_be_values(file)}
        )

    def template(self, source: str) -> Path:
        """The file that Helm calls `source`. For a packed subchart, this chart's Chart.yaml."""
        _, *parts = source.split("/")
        if parts[:1] == ["charts"] and parts[2:]:
            aliases = {
                dependency["alias"].text: dependency["name"].text
                for dependency in self.dependencies
            }
            for chart in (*self.vendored, *self.linked):
                if chart.name == aliases.get(parts[1], parts[1]):
                    return chart.template("/".join(parts[1:]))
        file = self.folder.joinpath(*parts)
        return file if self.checkout.has_file(file) else self.folder / FILE_NAME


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


def _packed_texts(file: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    room = MAX_FILE_BYTES
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                if (room := room - member.size) < 0:
                    break
                wanted = "/templates/" in member.name
                if wanted and member.isfile() and (stream := archive.extractfile(member)):
                    found[f"{file}/{member.name}"] = stream.read().decode(errors="replace")
    except (OSError, EOFError, tarfile.TarError, zlib.error):
        pass  # Helm will say what is wrong with it.
    return found
