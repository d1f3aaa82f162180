"""Rendering a chart from a staged copy."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from servegate.documents.checkout import VERSION_CONTROL, real_path
from servegate.documents.read import Document, printable, text_of
from servegate.documents.write import to_yaml
from servegate.files.repository.charts import FILE_NAME, Chart
from servegate.files.repository.embedded import with_template_objects
from servegate.files.repository.kinds import Kinds
from servegate.files.repository.kustomize import post_render
from servegate.files.repository.origins import helm_source, templated
from servegate.files.repository.programs import build_with
from servegate.files.repository.staging import MOST_FILES, StagedCopy, staged
from servegate.files.repository.units import BuildError, Building, RefusedError
from servegate.files.repository.untracked import PLACEHOLDER_CONTENT, may_be_in_chart
from servegate.files.repository.walk import patterns
from servegate.objects.fields import Field
from servegate.objects.raw import Json, name_of

# Helm's own default depends on how it was built, and can be as old as 1.20.
_KUBE_VERSION = "1.34.0"
_STAND_IN = "ServegateStandIn"
_SCHEMA = "values.schema.json"
# Helm has these built in. It would fetch any other.
_DRAFT = re.compile(r"https?://json-schema\.org/(draft-0[467]|draft/20(19-09|20-12))/schema#?")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef", "$id", "id", "$schema")


class HelmRelease(NamedTuple):
    """One way in which a chart is installed."""

    # Files, mappings and YAML texts; the later win.
    values: Sequence[Path | Json | str] = ()
    name: str = ""
    namespace: str = ""
    # Each is one argument such as `--set=a[0].b=1`, and names no file. They win over `values`.
    flags: Sequence[str] = ()
    # The name of a value, and the file whose text it is.
    file_values: Sequence[tuple[str, Path]] = ()
    # The settings of kustomizations that are applied to the output, in order.
    post_renderers: Sequence[Json] = ()
    # The helmfile that lists the release, if any.
    listed_in: str = ""


class Rendered(NamedTuple):
    documents: list[Document]
    # The dependencies that these values turn on, and that are not there.
    lacking: list[str]


def render(chart: Chart, release: HelmRelease, kinds: Kinds, building: Building) -> Rendered:
    """An empty chart stands in for each dependency that is not there."""
    remote = [needed["name"].text for part in chart.tree() for needed in part.remote()]
    try:
        built = _template(chart, release, kinds, building)
    except RefusedError as error:
        if not remote:
            raise
        raise RefusedError(
            f"its dependency {remote[0]} is not there; run `helm dep build` ({error})"
        ) from None
    lacking = [name_of(made.object) for made in built if made.object["kind"] == _STAND_IN]
    built = [made for made in built if made.object["kind"] != _STAND_IN]
    for settings in release.post_renderers if built else ():
        built = post_render(built, settings, chart.checkout, building.seconds)
    return Rendered(with_template_objects(built), lacking)


def _template(
    chart: Chart, release: HelmRelease, kinds: Kinds, building: Building
) -> list[Document]:
    with staged(chart.checkout) as stage:
        _copy(chart, stage, stage.folder / "chart", ())
        name = re.sub("[^a-z0-9]+", "-", (release.name or chart.name).lower())[:53].strip("-")
        command: list[str | Path] = ["helm", "template", name or "chart", stage.folder / "chart"]
        command += ["--skip-tests", f"--namespace={release.namespace or kinds.namespace}"]
        command.append(f"--kube-version={building.kube_version or _KUBE_VERSION}")
        command += [f"--api-versions={version}" for version in _api_versions(kinds)]
        if any(map(_may_load_a_schema, stage.originals)):
            command.append("--skip-schema-validation")
        names = {str(stage.folder / "chart"): printable(chart.folder)}
        for number, values in enumerate(release.values, 1):
            # Use a name of our own: Helm takes a comma in a path for a list, and fetches a URL.
            file = stage.write(stage.folder / f"values-{number}.yaml", _as_text(values))
            names[str(file)] = printable(values) if isinstance(values, Path) else "inline values"
            command += ["--values", file]
        for number, (key, original) in enumerate(release.file_values):
            stage.copy(original, stage.folder / f"value-{number}")
            command.append(f"--set-file={key}=value-{number}")
        built = build_with([*command, *release.flags], stage.folder, building.seconds, names)
    return [templated(made, chart.template(helm_source(made)), chart.checkout) for made in built]


def _as_text(values: Path | Json | str) -> str:
    if isinstance(values, Path):
        return text_of(values)
    return values if isinstance(values, str) else to_yaml([values])


def _copy(chart: Chart, stage: StagedCopy, to: Path, above: tuple[Path, ...]) -> None:
    """Copy a chart with its `file://` dependencies inside, as `helm dependency build` would."""
    if (real := real_path(chart.folder)) in above:
        raise BuildError(f"{chart.name} depends on itself")
    packed = [Path("charts", file.name) for file in chart.packed]
    for relative in (*_files_of(chart), *packed):
        if may_be_in_chart(chart.folder, relative) or not chart.checkout.holds(
            chart.folder / relative
        ):
            stage.copy(chart.folder / relative, to / relative)
        else:
            stage.write(to / relative, PLACEHOLDER_CONTENT)
    for number, dependency in enumerate(
        {needed["name"].text: needed for needed in chart.remote()}.values()
    ):
        _write_stand_in(dependency, stage, to / "charts" / f"stand-in-{number}")
    for number, subchart in enumerate((*chart.vendored, *chart.linked)):
        _copy(subchart, stage, to / "charts" / str(number), (*above, real))


def _write_stand_in(dependency: Field, stage: StagedCopy, to: Path) -> None:
    """A chart that renders one object, by which we see that Helm has it turned on."""
    # Helm applies the condition and the alias only to a chart within the range of versions.
    lowest = re.search(r"\d+(\.\d+){0,2}(-[\w.]+)?", str(dependency["version"].value))
    manifest = {
        "apiVersion": "v2",
        "name": dependency["name"].text,
        "version": lowest[0] if lowest else "0.0.0",
    }
    stage.write(to / FILE_NAME, to_yaml([manifest]))
    marker = {"apiVersion": "v1", "kind": _STAND_IN, "metadata": {"name": "{{ .Chart.Name }}"}}
    stage.write(to / "templates/marker.yaml", json.dumps(marker))


def _files_of(chart: Chart) -> Iterator[Path]:
    """What Helm would load, but for subcharts. Like Helm, it follows links to folders."""
    lines = chart.text_of(".helmignore").splitlines()
    # Helm reads `!` otherwise than Git does, so such a file is left for Helm alone to apply.
    negates = any(line.lstrip().startswith("!") for line in lines)
    ignored = patterns(chart.folder, [] if negates else lines, strict=False).spec
    waiting, entered = [Path()], 0
    while waiting:
        folder = waiting.pop()
        if (entered := entered + 1) > MOST_FILES:
            raise BuildError(f"it has more than {MOST_FILES} folders")
        for name in sorted(os.listdir(chart.folder / folder)):
            relative = folder / name
            is_folder = os.path.isdir(path := chart.folder / relative)
            if name in VERSION_CONTROL or relative == Path("charts"):
                continue
            if ignored.match_file(relative.as_posix() + "/" * is_folder):
                continue
            if is_folder and chart.checkout.holds(path):
                if real_path(chart.folder / folder).is_relative_to(real_path(path)):
                    raise BuildError(f"{printable(path)} is a link to a folder that holds it")
                waiting.append(relative)
            elif is_folder or os.path.isfile(path):
                yield relative


def _may_load_a_schema(copy: Path) -> bool:
    """Whether a file can make Helm read a schema from a path or an address."""
    if copy.name != _SCHEMA:
        return copy.suffix == ".tgz"
    pairs: list[tuple[str, Any]] = []
    try:
        json.loads(copy.read_bytes(), object_pairs_hook=pairs.extend)
    except (ValueError, RecursionError):
        return True
    return any(
        key in _REFERENCES
        and isinstance(value, str)
        and not (value.startswith("#") or _DRAFT.fullmatch(value))
        for key, value in pairs
    )


def _api_versions(kinds: Kinds) -> list[str]:
    """The API versions to tell Helm of, since charts omit objects whose API the cluster lacks."""
    return sorted(
        {
            f"{resource.kind.group}/{version}{suffix}"
            for resource in kinds.checked
            for version in resource.versions
            for suffix in ("", f"/{resource.kind.name}")
        }
    )
