"""What Argo CD's and Flux's objects in the repository say about how its folders are deployed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from servegate.documents.parse import Parsed, parse
from servegate.documents.read import Document
from servegate.engine.fields import Field
from servegate.engine.objects import Json, Kind, kind_of, name_of
from servegate.run.repository.charts import Release
from servegate.run.repository.walk import beside, real_path, stays_inside, up_to_the_root

KINDS = {"Application", "Kustomization", "HelmRelease"}
_OF_A_WORKLOAD = frozenset(
    {"Deployment", "DaemonSet", "HorizontalPodAutoscaler", "ScaledObject", "Service", "Ingress"}
)


class Application(NamedTuple):
    # Real.
    folder: Path
    release: Release = Release()
    # Fields of a kustomization that are applied on top of the folder's own.
    added: Json = {}  # noqa: RUF012


def applications_in(documents: Iterable[Document]) -> Iterator[Application]:
    for document in documents:
        if read := _READERS.get(kind_of(document.object)):
            yield from read(Field(document.object)["spec"], document)


def _folder(document: Document, written: str) -> Path | None:
    """A path from the root of the repository, which may be another one than this."""
    if written and "\0" not in written:
        for root in up_to_the_root(Path(document.file).parent):
            if os.path.isdir(folder := root / written.lstrip("/")):
                return real_path(folder)
    return None


def _argo_application(spec: Field, document: Document) -> Iterator[Application]:
    namespace = spec.at("destination.namespace").text
    for source in (spec["source"], *spec["sources"]):
        if not (folder := _folder(document, source["path"].text)):
            continue
        helm = source["helm"]
        files = [_values_file(each.text, folder, document) for each in helm["valueFiles"]]
        if None in files and not helm["ignoreMissingValueFiles"]:
            continue
        parsed = [each.value for each in parse(helm["values"].text) if isinstance(each, Parsed)]
        inline = [helm["valuesObject"].mapping or Field(parsed)[0].mapping]
        inline += [_nested(each["name"].text, each["value"].text) for each in helm["parameters"]]
        name = helm["releaseName"].text or name_of(document.object)
        release = Release([*filter(None, files), *filter(None, inline)], name, namespace)
        yield Application(folder, release, _added(source["kustomize"], folder))


def _values_file(written: str, chart: Path, document: Document) -> Path | None:
    # `$name/` and `/` both start at the root of a repository.
    if written.startswith(("$", "/")):
        parent, name = os.path.split(written.partition("/")[2])
        folder = _folder(document, parent or ".")
        file = folder / name if folder else None
    else:
        file = None if "\0" in written else beside(chart, written)
    usable = file and os.path.isfile(file) and stays_inside(file, Path(document.file).parent)
    return Path(os.path.relpath(file)) if file and usable else None


def _nested(name: str, written: str) -> Json:
    """A `--set`, as values. Those with list indexes or escapes are left out."""
    if not name or "[" in name or "\\" in name:
        return {}
    value: Any = {"true": True, "false": False}.get(written, written)
    if written.isdecimal() and len(written) < 19:
        value = int(written)
    for key in reversed(name.split(".")):
        value = {key: value}
    return dict(value)


def _flux_kustomization(spec: Field, document: Document) -> Iterator[Application]:
    if folder := _folder(document, spec["path"].text):
        yield Application(folder, added=_added(spec, folder))


def _added(settings: Field, folder: Path) -> Json:
    patches = [
        {
            "patch": each["patch"].text,
            **({"target": each["target"].mapping} if each["target"] else {}),
        }
        for each in settings["patches"]
        if each["patch"].text
    ]
    components = [folder / each.text for each in settings["components"]]
    namespace = settings["targetNamespace"].text or settings["namespace"].text
    found = {"patches": patches, "components": components, "namespace": namespace}
    return {key: value for key, value in found.items() if value}


def _flux_release(spec: Field, document: Document) -> Iterator[Application]:
    chart = spec.at("chart.spec")
    from_git = chart.at("sourceRef.kind").text == "GitRepository"
    if from_git and (folder := _folder(document, chart["chart"].text)):
        files = [_values_file(f"/{each.text}", folder, document) for each in chart["valuesFiles"]]
        name = spec["releaseName"].text or name_of(document.object)
        values: list[Path | Json] = [*filter(None, files), spec["values"].mapping]
        yield Application(folder, Release(values, name, spec["targetNamespace"].text))


_READERS = {
    Kind("argoproj.io", "Application"): _argo_application,
    Kind("kustomize.toolkit.fluxcd.io", "Kustomization"): _flux_kustomization,
    Kind("helm.toolkit.fluxcd.io", "HelmRelease"): _flux_release,
}


def brought_from_elsewhere(obj: Json) -> frozenset[str]:
    """The kinds that a Flux object may apply beside its neighbours, from a source of its own."""
    return (
        _OF_A_WORKLOAD
        if kind_of(obj).group.endswith(".toolkit.fluxcd.io") and kind_of(obj) in _READERS
        else frozenset()
    )
