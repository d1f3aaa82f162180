"""Objects of our kinds inside other objects."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from servegate.documents.read import Document, FilePosition, FileProblem, read_text
from servegate.files.repository.interpolation import ACTION
from servegate.files.repository.kinds import Kinds, kinds_held, not_checked
from servegate.files.repository.units import Repository, Unit
from servegate.objects.fields import Field
from servegate.objects.paths import Path as FieldPath
from servegate.objects.raw import Kind, kind_of, text

OPENSHIFT_TEMPLATES = (Kind("template.openshift.io", "Template"), Kind("", "Template"))
# What these hold is compared or described, and never applied.
_GROUPS_WITHOUT_MANIFESTS = (
    "apiextensions.k8s.io",
    "chainsaw.kyverno.io",
    "kuttl.dev",
    "servegate.io",
)
_KEYS_WITHOUT_MANIFESTS = ("metadata", "status", "patches", "postRenderers")


def with_template_objects(documents: list[Document]) -> list[Document]:
    return [
        found
        for document in documents
        for found in (
            *(
                document.objects_under("objects")
                if kind_of(document.object) in OPENSHIFT_TEMPLATES
                else ()
            ),
            document,
        )
    ]


def add_embedded(repository: Repository, kinds: Kinds) -> None:
    """Check what an Argo Workflow applies. Skip other embedded objects, which may be partial."""
    seen: set[FilePosition] = set()
    for unit in list(repository.units):
        for document in unit.documents:
            kind = kind_of(document.object)
            is_expanded = kind in OPENSHIFT_TEMPLATES or kinds.is_ours(document.object)
            if is_expanded or kind.group in _GROUPS_WITHOUT_MANIFESTS:
                continue
            for path, names in _holders(document.object, FieldPath(), kinds):
                if (place := document.place_of(path)) in seen:
                    continue
                seen.add(place)
                if applied := _applied_by_a_workflow(document, path, place):
                    repository.units.append(
                        Unit(applied, unsupplied=kinds.every_name, build=unit.build)
                    )
                else:
                    cause = f"{not_checked(names)}: it is inside a {kind.name}"
                    repository.skipped.append(FileProblem(*place, cause))


def _holders(value: Any, path: FieldPath, kinds: Kinds) -> Iterator[tuple[FieldPath, set[str]]]:
    if isinstance(value, str):
        if "apiVersion" in value and "spec" in value and (names := kinds_held(kinds.ours, value)):
            yield path, names
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _holders(item, path / index, kinds)
    elif isinstance(value, dict):
        if path and "spec" in value and kinds.is_ours(value):
            yield path, {text(value, "kind")}
            return
        for key, child in value.items():
            if key not in _KEYS_WITHOUT_MANIFESTS:
                yield from _holders(child, path / key, kinds)


def _applied_by_a_workflow(
    document: Document, path: FieldPath, place: FilePosition
) -> list[Document]:
    if kind_of(document.object).group != "argoproj.io" or path[-2:] != ("resource", "manifest"):
        return []
    resource = Field(document.object)
    for key in path[:-1]:
        resource = resource[key]
    content = resource["manifest"].text
    if resource["action"].text not in ("create", "apply", "replace"):
        return []
    inputs = read_text(ACTION.sub(_as_variable, content), document.file, repeats=True)

    def origin(inner: Document, inner_path: FieldPath) -> FilePosition:
        # Its text starts below the `|`.
        return place._replace(line=place.line + inner.line_of(inner_path))

    found = [] if inputs.problems else inputs.documents
    return [replace(inner, origin=partial(origin, inner)) for inner in found]


def _as_variable(match: re.Match[str]) -> str:
    """A Workflow's parameter is a value not yet known."""
    return "$(v{})".format(re.sub(r"\W", "", match[0]))
