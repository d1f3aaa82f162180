"""The options of the commands on files. A flag beats `.servegate.yaml`, which beats a default."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from servegate.cli import options
from servegate.documents.checkout import refuse_escaping_link
from servegate.engine.settings import DeclaredBackend
from servegate.errors import InputError
from servegate.files.repository.charts import FILE_NAME
from servegate.files.repository.options import NO_OPTIONS, Found, options_for
from servegate.files.repository.units import Building
from servegate.files.repository.walk import Patterns, patterns
from servegate.objects.versions import VersionRange
from servegate.platform.ingress.table import parse_declaration
from servegate.systems.controllers import parse_controller

Command = Callable[..., None]


@dataclass(frozen=True)
class Given:
    paths: tuple[str, ...]
    policy_files: tuple[str, ...]
    backends: tuple[DeclaredBackend, ...]
    controllers: tuple[VersionRange, ...]
    namespace: str
    cluster_state: str | None = None
    # The repository's own options.
    configured: Found = NO_OPTIONS
    # None to take the files as they are, as one unit.
    building: Building | None = None
    excluded: list[Patterns] = field(default_factory=list)
    crds: tuple[str, ...] = ()
    pull_crds: bool = False


def was_given(parameter: str) -> bool:
    source = click.get_current_context().get_parameter_source(parameter)
    return source is not ParameterSource.DEFAULT


def of_files(command: Command) -> Command:
    """Add PATHS and what is known of the cluster. The command takes `given`."""

    @options.paths
    @options.policy_files
    @options.backends
    @options.controllers
    @options.default_namespace
    @options.cluster_state
    @options.crds
    @functools.wraps(command)
    def with_files(
        paths: tuple[str, ...],
        policy_files: tuple[str, ...],
        backends: tuple[DeclaredBackend, ...],
        controllers: tuple[VersionRange, ...],
        namespace: str,
        cluster_state: str | None,
        crds: tuple[str, ...],
        **others: Any,
    ) -> None:
        found = options_for(paths)
        own, source = found.options, f"in {found.file}"
        if cluster_state is None and own.cluster_state:
            cluster_state = str(found.path(own.cluster_state))
        try:
            backends = backends or tuple(
                parse_declaration(backend, source) for backend in own.backends
            )
            controllers = controllers or tuple(parse_controller(c, source) for c in own.controllers)
        except InputError as error:
            raise InputError(f"{found.file}: {error}") from None
        given = Given(
            paths,
            policy_files or tuple(str(found.path(file)) for file in own.policy),
            backends,
            controllers,
            namespace if was_given("namespace") else own.namespace or namespace,
            cluster_state,
            found,
            crds=crds or tuple(str(found.path(crd)) for crd in own.crds),
            pull_crds=own.pull_crds,
        )
        command(given=given, **others)

    return with_files


def of_a_repository(command: Command) -> Command:
    """Like `of_files`, and the paths are read as kustomizations, charts and plain files."""

    @of_files
    @click.option(
        "--exclude",
        multiple=True,
        metavar="GLOB",
        help="Skip what matches, written as in .gitignore. Repeatable.",
    )
    @click.option(
        "--values",
        multiple=True,
        metavar="[CHART=]FILE",
        help="A values file for the chart in folder CHART; by default the chart that holds FILE,"
        " or else every chart. Repeatable.",
    )
    @click.option(
        "--kube-version",
        metavar="VERSION",
        help="The Kubernetes version for Helm; by default the snapshot's, or a recent one.",
    )
    @click.option("--no-build", is_flag=True, help="Run neither kustomize, kubectl nor helm.")
    @functools.wraps(command)
    def with_builds(
        given: Given,
        exclude: tuple[str, ...],
        values: tuple[str, ...],
        kube_version: str | None,
        no_build: bool,
        **others: Any,
    ) -> None:
        found = given.configured
        own = found.options
        releases = _releases(values) or [
            (found.path(chart_values.path), [found.values(file) for file in chart_values.values])
            for chart_values in own.charts
        ]
        excluded = [patterns(found.file.parent, own.exclude)] if own.exclude else []
        if exclude:
            # Relative to the working folder, or to any folder that is checked.
            folders = dict.fromkeys([".", *filter(os.path.isdir, given.paths)])
            excluded += [patterns(Path(folder), map(_as_pattern, exclude)) for folder in folders]
        building = Building(
            own.build and not no_build,
            own.build_seconds,
            releases,
            kube_version or own.kube_version,
        )
        command(given=replace(given, building=building, excluded=excluded), **others)

    return with_builds


def _as_pattern(written: str) -> str:
    """Anchor a pattern such as `./tests/`, which is how a shell completes a folder."""
    return written[1:] if written.startswith("./") else written


def _releases(values: Iterable[str]) -> list[tuple[Path | None, list[Path]]]:
    by_chart: dict[Path | None, list[Path]] = {}
    for written in values:
        folder, _, name = ("", "", written) if os.path.exists(written) else written.rpartition("=")
        if not os.path.isfile(file := Path(name)):
            raise InputError(f"--values: {name!r} is not a file")
        refuse_escaping_link(file)
        above = (path for path in file.parents if os.path.isfile(path / FILE_NAME))
        by_chart.setdefault(Path(folder) if folder else next(above, None), []).append(file)
    for_all = by_chart.get(None, [])
    return [(chart, for_all + own if chart else own) for chart, own in by_chart.items()]
