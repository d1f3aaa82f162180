"""Reading a controller's version and settings from its Deployment."""

import re
from itertools import pairwise

from servegate.objects.raw import (
    Json,
    labels_of,
    mappings,
    name_of,
    namespace_of,
    sequence,
    text,
)
from servegate.objects.versions import Project, VersionRange
from servegate.platform.kubernetes.images import image_tag

VERSION_LABEL = "app.kubernetes.io/version"
# A tenant's Deployment is read too, and many references to one long value would fill the memory.
_LONGEST_FLAG = 4096
_REFERENCE = re.compile(r"\$\((\w+)\)")
# The Operator Lifecycle Manager passes an operator's scope through the Pod's metadata.
_POD_METADATA = re.compile(r"metadata\.(annotations|labels)\['(.+)'\]")


def describe(deployment: Json) -> str:
    return f"Deployment {namespace_of(deployment)}/{name_of(deployment)}"


def containers_of(deployment: Json) -> list[Json]:
    return mappings(deployment, "spec", "template", "spec", "containers")


def container_named(deployment: Json, name: str) -> Json:
    return next(
        (container for container in containers_of(deployment) if container.get("name") == name), {}
    )


def release_of(project: Project, deployment: Json, container: Json, *labels: str) -> VersionRange:
    """The release, by the image's tag and by the label that charts set, or by `labels` in its
    place.
    """
    written = [text(labels_of(deployment), label) for label in labels or [VERSION_LABEL]]
    return project.observed(describe(deployment), image_tag(text(container, "image")), *written)


def environment(deployment: Json, container: Json) -> dict[str, str | None]:
    """The container's variables. None is a value that comes from somewhere we do not read."""
    values: dict[str, str | None] = {}
    for variable in mappings(container, "env"):
        value: str | None = text(variable, "value")
        field = text(variable, "valueFrom", "fieldRef", "fieldPath")
        if field == "metadata.namespace":
            value = namespace_of(deployment)
        elif own := _POD_METADATA.fullmatch(field):
            value = text(deployment, "spec", "template", "metadata", *own.groups()) or None
        elif variable.get("valueFrom"):
            value = None
        values[text(variable, "name")] = value
    return values


def arguments_of(container: Json) -> list[str]:
    """Helm charts put flags in `command`, and Kustomize bases in `args`."""
    return [str(word) for word in sequence(container, "command") + sequence(container, "args")]


def runs_shell(container: Json) -> bool:
    program = next(iter(sequence(container, "command")), "")
    return str(program).rpartition("/")[2] in ("sh", "bash")


def flag_values(container: Json, name: str, *, boolean: bool = False) -> list[str]:
    """Each value given for a flag, which has one or two dashes.

    The value follows `=` or, unless the flag is a boolean, is the next word.
    """
    values = []
    for word, following in pairwise([*arguments_of(container), ""]):
        key, equals, attached = word.partition("=")
        if key in (f"-{name}", f"--{name}"):
            values.append(attached if equals else "true" if boolean else following)
    return values


def flag(deployment: Json, container: Json, name: str, *, boolean: bool = False) -> str | None:
    """The last value of a flag, with the variables that we can read put in."""
    if not (values := flag_values(container, name, boolean=boolean)):
        return None
    variables = environment(deployment, container)

    def substitute(reference: re.Match[str]) -> str:
        known = variables.get(reference[1])
        return reference[0] if known is None or len(known) > _LONGEST_FLAG else known

    return _REFERENCE.sub(substitute, values[-1][:_LONGEST_FLAG])
