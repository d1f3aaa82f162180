"""What the API server refuses in a Pod or a pod template, and a CRD lets through.

From Kubernetes' `pkg/apis/core/validation`. Only what every supported release refuses is here.
Each message stands alone, and `then` adds what follows for the caller's system.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial as bound
from itertools import product
from typing import TypeVar

from servegate.engine.findings import Problem
from servegate.objects.edits import unsafe
from servegate.objects.fields import Field
from servegate.objects.path_rules import PathRules
from servegate.objects.wording import nearest, quoted, suggestion
from servegate.platform.pods.tables import (
    CONTAINER_CONSTRAINTS,
    CONTAINER_GRAMMARS,
    CONTAINER_NEEDS,
    LABEL_KEY,
    POD_CONSTRAINTS,
    POD_GRAMMARS,
    POD_NEEDS,
    PROBES,
    PROBES_AND_HOOKS,
    SECCOMP,
    SELECTORS,
)
from servegate.platform.pods.values import (
    broken,
    label_faults,
    misspelt,
    not_a_string,
    port_faults,
    quantity_faults,
    refused,
    repeated,
    repeated_in,
    resource_faults,
    unset,
    unset_keys,
)

T = TypeVar("T")
_Row = tuple[str, Callable[[Field], Iterable[Problem]]]

_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_HOOK_HANDLERS = ("exec", "httpGet", "tcpSocket", "sleep")


def template_problems(template: Field, *, then: str = "") -> Iterator[Problem]:
    """The problems of a whole template, as a ReplicaSet or a Deployment takes it."""
    yield from metadata_problems(template["metadata"], then=then)
    yield from pod_problems(template["spec"], then=then)


def metadata_problems(metadata: Field, *, then: str = "") -> Iterator[Problem]:
    """The problems of anything that has `labels` and `annotations`."""
    found = [
        *label_faults(metadata["labels"]),
        *label_faults(metadata["annotations"], annotations=True),
    ]
    return _concluded(found, then)


def pod_problems(
    spec: Field,
    *,
    then: str = "",
    partial: bool = False,
    volumes: Collection[str] | None = (),
    imageless: Collection[str] = (),
    replicated: bool = True,
) -> Iterator[Problem]:
    """The problems of a Pod's spec.

    A `partial` one is merged over another, which may bring containers, their names and images,
    a probe's handler and limits. `volumes` names those that a controller adds; None if it may
    add any. It fills in the image of the `imageless` containers. A `replicated` Pod is a
    ReplicaSet's, and must always restart.
    """
    found = _OF_A_POD[partial, replicated](spec)
    containers = spec["containers"].objects + spec["initContainers"].objects
    if not partial and not spec["containers"]:
        found.append(refused(spec["containers"], "the Pod has no container", "Add one."))
    if len(containers) > 1:
        found += repeated([field["name"] for field in containers], "container")
    if volumes is not None and "volumes" in spec:
        volumes = {*volumes, *(field.text for field in spec.select("volumes[].name"))}
    for container in containers:
        found += container_problems(
            container,
            partial=partial,
            volumes=volumes,
            needs_image=container["name"].text not in imageless,
        )
    return _concluded(found, then)


def container_problems(
    container: Field,
    *,
    then: str = "",
    partial: bool = False,
    volumes: Collection[str] | None = None,
    needs_image: bool = True,
) -> Iterator[Problem]:
    """The problems of one container, or of what inlines one.

    `volumes` is all that it can mount, if known.
    """
    found = [
        *unset_keys(() if partial else ("name", "image") if needs_image else ("name",), container),
        *(_mounts(container, volumes) if volumes is not None else ()),
        *_OF_A_CONTAINER[partial](container),
    ]
    if found:
        name = container["name"].text
        found = [replace(problem, subject=f"{name} {problem.subject}") for problem in found]
    return _concluded(found, then)


def env_problems(holder: Field, *, then: str = "") -> Iterator[Problem]:
    """The problems of an `env` that a controller copies into a container."""
    env = holder["env"].path
    for problem in container_problems(holder, then=then, partial=True):
        if isinstance(problem.field, Field) and problem.field.path[: len(env)] == env:
            yield problem


def resource_problems(
    resources: Field, *, then: str = "", partial: bool = False
) -> Iterator[Problem]:
    """The problems of `requests` and `limits`."""
    return _concluded(resource_faults(partial, resources), then)


def _concluded(problems: Iterable[Problem], then: str) -> Iterator[Problem]:
    for problem in problems:
        yield replace(problem, message=f"{problem.message}, so {then}") if then else problem


def _volumes(volumes: Field) -> Iterator[Problem]:
    yield from repeated(volumes.select("[].name"), "volume")
    for volume in volumes.objects:
        sources = [entry.key for entry in volume.entries if type(entry.value) is dict]
        if len(sources) > 1:
            yield refused(volume, f"a volume has both {quoted(sources)}", "Keep one source.")


def _tolerations(tolerations: Field) -> Iterator[Problem]:
    for field in tolerations.objects:
        exists = field["operator"].text == "Exists"
        if exists and field["value"]:
            message = "a toleration has a value and the operator Exists"
            yield refused(field["value"], message, "Remove the value, or use Equal.")
        elif not exists and not field["key"]:
            yield refused(field, "a toleration has no key", "Set `key`, or `operator: Exists`.")
        if field["tolerationSeconds"].given and field["effect"].text != "NoExecute":
            message = "`tolerationSeconds` needs the effect NoExecute"
            yield refused(field["tolerationSeconds"], message, "Remove it, or set that effect.")


def _init_container(container: Field) -> Iterator[Problem]:
    for key in () if container["restartPolicy"].text == "Always" else (*PROBES, "lifecycle"):
        if container[key].given:
            fix = "Remove it, or make this a sidecar with `restartPolicy: Always`."
            yield refused(container[key], f"an init container cannot have `{key}`", fix)


def _restart_policy(policy: Field) -> Iterator[Problem]:
    if policy.text not in ("", "Always"):
        message = f"is {policy.text!r}, and a ReplicaSet allows only 'Always'"
        yield refused(policy, message, "Remove it.", unsafe(policy.remove()))


def _deadline(deadline: Field) -> Iterator[Problem]:
    message = "a ReplicaSet's Pods cannot have a deadline"
    yield refused(deadline, message, "Remove it.", unsafe(deadline.remove()))


def _own_dns(policy: Field) -> Iterator[Problem]:
    if policy.text == "None":
        config = policy.beside("dnsConfig")
        yield from unset_keys(("nameservers",), config) if config else [unset(config)]


def _own_profile(profile: Field) -> Iterator[Problem]:
    if profile["type"].text == "Localhost":
        yield from unset_keys(("localhostProfile",), profile)


def _selector(selector: Field) -> Iterator[Problem]:
    yield from label_faults(selector["matchLabels"])
    for expression in selector["matchExpressions"].objects:
        operator, values = expression["operator"].text, expression["values"]
        yield from unset_keys(("key", "operator"), expression)
        yield from misspelt(LABEL_KEY, expression["key"])
        if operator in ("Exists", "DoesNotExist") and values:
            yield refused(values, f"the operator {operator} takes no values", "Remove them.")
        elif operator in ("In", "NotIn", "Gt", "Lt") and not values:
            yield refused(values, f"the operator {operator} has no value", "Add one.")


def _sources(sources: Field) -> Iterator[Problem]:
    for field in sources.objects:
        if field["configMapRef"].given == field["secretRef"].given:
            yield refused(field, "needs one of `configMapRef` and `secretRef`", "Name one source.")


def _mounts(container: Field, volumes: Collection[str]) -> Iterator[Problem]:
    for name in container.select("volumeMounts[].name"):
        if name.text and name.text not in volumes:
            fix, remedy = "Add it to `volumes`, or remove the mount.", None
            if len(volumes) < 100 and (meant := nearest(name.text, sorted(volumes), 0.8)):
                fix, remedy = f"{suggestion(meant)} {fix}", unsafe(name.set(meant))
            yield refused(name, f"the Pod has no volume {name.text!r}", fix, remedy)


def _value_from(source: Field) -> Iterator[Problem]:
    name = source.beside("name").text
    if source.beside("value"):
        yield refused(source, f"{name!r} has both `value` and `valueFrom`", "Keep one.")
    elif sum(entry.given for entry in source.entries) != 1:
        yield refused(source, f"{name!r} needs exactly one source", "Name one source.")


def _privileged(privileged: Field) -> Iterator[Problem]:
    if privileged.is_true and privileged.beside("allowPrivilegeEscalation").value is False:
        message = "a privileged container cannot forbid privilege escalation"
        yield refused(privileged, message, "Remove one of the two settings.")


def _probe(partial: bool, probe: Field) -> Iterator[Problem]:
    known, written = _HANDLERS if probe.key in PROBES else _HOOK_HANDLERS, probe.mapping
    handlers = [key for key in known if written.get(key) is not None]
    if len(handlers) > 1 or not (handlers or partial):
        message = f"has {quoted(handlers) or 'no handler'}"
        yield refused(probe, message, f"Set exactly one of {quoted(known)}.")
    for key in handlers:
        if key not in ("exec", "sleep") and ((port := probe[key]["port"]).given or not partial):
            yield from port_faults(port)
    successes = probe["successThreshold"]
    if successes.value and probe.key != "readinessProbe" and successes.number not in (None, 1):
        message = f"is {successes.number}, and a {probe.key} allows only 1"
        yield refused(successes, message, "Remove it.", unsafe(successes.remove()))


def _rows(check: Callable[[T, Field], Iterable[Problem]], table: Mapping[str, T]) -> list[_Row]:
    return [(pattern, bound(check, argument)) for pattern, argument in table.items()]


def _pod_checks(partial: bool, replicated: bool) -> PathRules[Problem]:
    rows: list[_Row] = [
        *_rows(unset_keys, POD_NEEDS),
        *((row.at, bound(broken, row)) for row in POD_CONSTRAINTS),
        *_rows(misspelt, POD_GRAMMARS),
        *((pattern, _selector) for pattern in SELECTORS),
        ("nodeSelector", label_faults),
        ("volumes", _volumes),
        ("volumes[].emptyDir.sizeLimit", quantity_faults),
        ("tolerations", _tolerations),
        ("initContainers[]", _init_container),
    ]
    if replicated:
        rows += [("restartPolicy", _restart_policy), ("activeDeadlineSeconds", _deadline)]
    if not partial:
        rows += [("dnsPolicy", _own_dns), (SECCOMP, _own_profile)]
    return PathRules(rows)


def _container_checks(partial: bool) -> PathRules[Problem]:
    rows: list[_Row] = [
        *_rows(unset_keys, CONTAINER_NEEDS),
        *((row.at, bound(broken, row)) for row in CONTAINER_CONSTRAINTS),
        *_rows(misspelt, CONTAINER_GRAMMARS),
        ("envFrom", _sources),
        ("ports", bound(repeated_in, "name", "port")),
        ("volumeMounts", bound(repeated_in, "mountPath", "mount path")),
        ("ports[].containerPort", lambda port: port_faults(port) if port.value else ()),
        ("ports[].hostPort", lambda port: port_faults(port) if port.value else ()),
        ("env[].value", not_a_string),
        ("env[].valueFrom", _value_from),
        ("securityContext.privileged", _privileged),
        *_rows(_probe, dict.fromkeys(PROBES_AND_HOOKS, partial)),
        ("resources", bound(resource_faults, partial)),
    ]
    return PathRules(rows if partial else [*rows, (SECCOMP, _own_profile)])


_OF_A_POD = {options: _pod_checks(*options) for options in product((False, True), repeat=2)}
_OF_A_CONTAINER = {partial: _container_checks(partial) for partial in (False, True)}
