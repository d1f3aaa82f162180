"""What an object depends on, learnt from what its rules ask the cluster for by name."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from servegate.engine.cluster import Origin, Resource, expand
from servegate.engine.findings import Finding
from servegate.engine.kinds import NAMESPACE
from servegate.engine.recording import Recording
from servegate.engine.references import Answer
from servegate.objects.fields import Field
from servegate.objects.raw import Json, kind_of, name_of
from servegate.platform.kubernetes.selecting import FOUND_ONLY_BY_SELECTOR
from servegate.rules.registry import built_in_rules

_NAMES_NOTHING = ("labels", "matchLabels", "selector", "image")


class State(StrEnum):
    MISSING = "missing"
    UNREADABLE = "unreadable"
    NOT_SUPPLIED = "not supplied"
    FOUND = "found"


class Dependency(NamedTuple):
    kind: str
    namespace: str
    name: str
    state: State

    def is_named_by(self, finding: Finding, obj: Json) -> bool:
        """Whether the finding's subject is this object, or its field holds this name."""
        if finding.subject == f"{self.kind} {self.namespace}/{self.name}":
            return True
        # Other rules look for other kinds under the same name, and find none without any fault.
        rule = built_in_rules().get(finding.rule)
        read = (need for need in expand(rule.reads if rule else ()) if isinstance(need, Resource))
        if all(resource.kind.name != self.kind for resource in read):
            return False
        field = Field(obj)
        for key in finding.path:
            field = field[key]
        return self.name in (*_words(field.text), field["name"].text)


_STATES = {
    Answer.FOUND: State.FOUND,
    Answer.ABSENT: State.MISSING,
    Answer.UNREADABLE: State.UNREADABLE,
    Answer.NOT_SUPPLIED: State.NOT_SUPPLIED,
}


def reviewed(recording: Recording, dependencies: list[Dependency]) -> list[Json]:
    """The dependencies that have rules of their own, such as templates."""
    found = (
        recording.get(*key)
        for key in list(recording.named)
        if key[0].admitted and Dependency(key[0].kind.name, *key[1:], State.FOUND) in dependencies
    )
    return list(filter(None, found))


def dependencies_of(
    recording: Recording, obj: Json, namespace: str, findings: list[Finding]
) -> list[Dependency]:
    """The objects that `obj` names, or that one of those names in turn.

    Other reads are left out: rules also look at controllers, at neighbours and for what should not
    exist.
    """
    asked = {
        key: _STATES[answer]
        for key, answer in recording.named.items()
        if not (_is(obj, key[0], key[2]) or key[0] is NAMESPACE or key[0] in FOUND_ONLY_BY_SELECTOR)
    }
    written = {"", namespace, *_written_in(obj)}
    kept: set[Dependency] = set()
    while named := [
        (resource, home, name)
        for (resource, home, name), state in asked.items()
        if state is State.FOUND
        if (name in written and home in written) or resource.origin is Origin.PLATFORM
    ]:
        for resource, home, name in named:
            kept.add(Dependency(resource.kind.name, home, name, asked.pop((resource, home, name))))
            written |= set(_written_in(recording.get(resource, home, name) or {}))
    found = {dependency.name for dependency in kept}
    for (resource, home, name), state in asked.items():
        dependency = Dependency(resource.kind.name, home, name, state)
        if state is State.MISSING:
            counts = any(dependency.is_named_by(finding, obj) for finding in findings)
        else:
            counts = state is not State.FOUND and name in written - found
        if counts:
            kept.add(dependency)
    return sorted(kept, key=lambda dependency: (list(State).index(dependency.state), dependency))


def _is(obj: Json, resource: Resource, name: str) -> bool:
    return (resource.kind, name) == (kind_of(obj), name_of(obj))


def _written_in(obj: Json) -> Iterator[str]:
    """The names in its spec, and the Secrets of a ServiceAccount. Labels name nothing."""
    waiting = [obj.get("spec"), obj.get("secrets"), obj.get("imagePullSecrets")]
    for value in waiting:
        if isinstance(value, str):
            yield from _words(value)
        elif isinstance(value, dict):
            waiting += [inner for key, inner in value.items() if key not in _NAMES_NOTHING]
        elif isinstance(value, list):
            waiting += value


def _words(written: str) -> list[str]:
    """The text, and the parts of `namespace/name`, `name.namespace` and `pvc://claim/path`."""
    return [written, *re.split(r"[/:]", written), *re.split(r"[/:.]", written)]
