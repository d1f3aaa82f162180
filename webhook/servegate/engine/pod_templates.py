"""What the API server refuses in a Pod or a pod template, and a CRD lets through.

From Kubernetes' `pkg/apis/core/validation`. Only what every supported release refuses is here.
Each message stands alone, and `then` adds what follows for the caller's system.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from servegate.engine.fields import Field
from servegate.engine.findings import Problem
from servegate.engine.fixes import Remedy, safe, unsafe
from servegate.engine.pod_tables import (
    CONTAINER_CHOICES,
    CONTAINER_GRAMMARS,
    CONTAINER_NEEDS,
    CONTAINER_RANGES,
    LABEL_KEY,
    LABEL_VALUE,
    POD_CHOICES,
    POD_GRAMMARS,
    POD_NEEDS,
    POD_RANGES,
    PORT_NAME,
    SELECTORS,
    Grammar,
)
from servegate.engine.syntax import (
    is_label_key,
    meant_quantity,
    parse_quantity,
)
from servegate.engine.wording import nearest, quoted

_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_HOOK_HANDLERS = ("exec", "httpGet", "tcpSocket", "sleep")
_PROBE_NUMBERS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold")
_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def template_problems(template: Field, *, then: str = "") -> Iterator[Problem]:
    """Of a whole template, as a ReplicaSet or a Deployment takes it."""
    yield from metadata_problems(template["metadata"], then=then)
    yield from pod_problems(template["spec"], then=then)


def metadata_problems(metadata: Field, *, then: str = "") -> Iterator[Problem]:
    """Of anything that has `labels` and `annotations`."""
    found = [*_labels(metadata["labels"]), *_labels(metadata["annotations"], annotations=True)]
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
    """Of a Pod's spec.

    A `partial` one is merged over another, which may bring containers, their names and images,
    a probe's handler and limits. `volumes` names those that a controller adds; None if it may
    add any. It fills in the image of the `imageless` containers. A `replicated` Pod is a
    ReplicaSet's, and must always restart.
    """
    found = list(_pod(spec, replicated))
    containers = [*spec["containers"].objects, *spec["initContainers"].objects]
    if not partial and not spec["containers"]:
        found.append(_problem(spec["containers"], "the Pod has no container", "Add one."))
    if not partial:
        found += _companions(spec)
    found += _repeated([each["name"] for each in containers], "container")
    if volumes is not None:
        volumes = {*volumes, *(each.text for each in spec.select("volumes[].name"))}
    for each in containers:
        found += container_problems(
            each, partial=partial, volumes=volumes, needs_image=each["name"].text not in imageless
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
    """Of one container, or of what inlines one. `volumes` is all that it can mount, if known."""
    found = [
        *_needs(container, () if partial else ("name", "image") if needs_image else ("name",)),
        *_tables(container, CONTAINER_NEEDS, CONTAINER_CHOICES, CONTAINER_GRAMMARS),
        *_container(container, volumes),
        *_probes(container, partial),
        *(() if partial else _companions(container)),
        *resource_problems(container["resources"], partial=partial),
    ]
    name = container["name"].text
    return _concluded([replace(each, subject=f"{name} {each.subject}") for each in found], then)


def env_problems(holder: Field, *, then: str = "") -> Iterator[Problem]:
    """Of an `env` that a controller copies into a container."""
    env = holder["env"].path
    for each in container_problems(holder, then=then, partial=True):
        if isinstance(each.field, Field) and each.field.path[: len(env)] == env:
            yield each


def resource_problems(
    resources: Field, *, then: str = "", partial: bool = False
) -> Iterator[Problem]:
    """Of `requests` and `limits`."""
    return _concluded(_resources(resources, partial), then)


def _concluded(problems: Iterable[Problem], then: str) -> Iterator[Problem]:
    for each in problems:
        yield replace(each, message=f"{each.message}, so {then}") if then else each


def _problem(field: Field, message: str, fix: str, remedy: Remedy | None = None) -> Problem:
    name = field.key if isinstance(field.key, str) else ""
    return Problem(field, message, fix, f"{name} {message}", remedy=remedy)


def _pod(spec: Field, replicated: bool) -> Iterator[Problem]:
    yield from _tables(spec, POD_NEEDS, POD_CHOICES, POD_GRAMMARS)
    yield from _ranges(spec, POD_RANGES)
    for pattern, operators in SELECTORS.items():
        for selector in spec.select(pattern):
            yield from _selector(selector, operators)
    yield from _labels(spec["nodeSelector"])
    yield from _repeated(spec.select("volumes[].name"), "volume")
    for volume in spec["volumes"].objects:
        sources = [each.key for each in volume.entries if type(each.value) is dict]
        if len(sources) > 1:
            yield _problem(volume, f"a volume has both {quoted(sources)}", "Keep one source.")
    for size in spec.select("volumes[].emptyDir.sizeLimit"):
        yield from _quantity(size)
    for each in spec["tolerations"].objects:
        exists = each["operator"].text == "Exists"
        if exists and each["value"]:
            message = "a toleration has a value and the operator Exists"
            yield _problem(each["value"], message, "Remove the value, or use Equal.")
        elif not exists and not each["key"]:
            yield _problem(each, "a toleration has no key", "Set `key`, or `operator: Exists`.")
        if each["tolerationSeconds"].given and each["effect"].text != "NoExecute":
            message = "`tolerationSeconds` needs the effect NoExecute"
            yield _problem(each["tolerationSeconds"], message, "Remove it, or set that effect.")
    for each in spec["initContainers"].objects:
        for key in () if each["restartPolicy"].text == "Always" else (*_PROBES, "lifecycle"):
            if each[key].given:
                fix = "Remove it, or make this a sidecar with `restartPolicy: Always`."
                yield _problem(each[key], f"an init container cannot have `{key}`", fix)
    policy, deadline = spec["restartPolicy"], spec["activeDeadlineSeconds"]
    if replicated and policy.text not in ("", "Always"):
        message = f"is {policy.text!r}, and a ReplicaSet allows only 'Always'"
        yield _problem(policy, message, "Remove it.", unsafe(policy.remove()))
    if replicated and deadline.given:
        message = "a ReplicaSet's Pods cannot have a deadline"
        yield _problem(deadline, message, "Remove it.", unsafe(deadline.remove()))


def _companions(holder: Field) -> Iterator[Problem]:
    """Values that need a second field, in a Pod or a container."""
    if holder["dnsPolicy"].text == "None":
        yield from _needs(holder, ("dnsConfig",))
        if holder["dnsConfig"]:
            yield from _needs(holder["dnsConfig"], ("nameservers",))
    if (profile := holder["securityContext"]["seccompProfile"])["type"].text == "Localhost":
        yield from _needs(profile, ("localhostProfile",))


def _selector(selector: Field, operators: tuple[str, ...]) -> Iterator[Problem]:
    yield from _labels(selector["matchLabels"])
    for each in selector["matchExpressions"].objects:
        operator, values = each["operator"].text, each["values"]
        yield from _needs(each, ("key", "operator"))
        yield from _spelling(each["key"], LABEL_KEY)
        yield from _choice(each["operator"], operators)
        if operator in ("Exists", "DoesNotExist") and values:
            yield _problem(values, f"the operator {operator} takes no values", "Remove them.")
        elif operator in ("In", "NotIn", "Gt", "Lt") and not values:
            yield _problem(values, f"the operator {operator} has no value", "Add one.")


def _container(container: Field, volumes: Collection[str] | None) -> Iterator[Problem]:
    yield from _ranges(container, CONTAINER_RANGES)
    for each in container["envFrom"].objects:
        if each["configMapRef"].given == each["secretRef"].given:
            yield _problem(each, "needs one of `configMapRef` and `secretRef`", "Name one source.")
    yield from _repeated(container.select("ports[].name"), "port")
    yield from _repeated(container.select("volumeMounts[].mountPath"), "mount path")
    for port in container.select("ports[].containerPort") + container.select("ports[].hostPort"):
        if port:
            yield from _port(port)
    for name in container.select("volumeMounts[].name"):
        if volumes is not None and name.text and name.text not in volumes:
            fix, remedy = "Add it to `volumes`, or remove the mount.", None
            if len(volumes) < 100 and (meant := nearest(name.text, sorted(volumes), 0.8)):
                fix, remedy = f"Did you mean {meant!r}? {fix}", unsafe(name.set(meant))
            yield _problem(name, f"the Pod has no volume {name.text!r}", fix, remedy)
    for variable in container["env"].objects:
        source, name = variable["valueFrom"], variable["name"]
        yield from _string(variable["value"])
        if source.given and variable["value"]:
            message = f"{name.text!r} has both `value` and `valueFrom`"
            yield _problem(source, message, "Keep one.")
        elif source.given and sum(each.given for each in source.entries) != 1:
            yield _problem(source, f"{name.text!r} needs exactly one source", "Name one source.")
    context = container["securityContext"]
    if context["privileged"].is_true and context["allowPrivilegeEscalation"].value is False:
        message = "a privileged container cannot forbid privilege escalation"
        yield _problem(context["privileged"], message, "Remove one of the two settings.")


def _probes(container: Field, partial: bool) -> Iterator[Problem]:
    hooks = [container["lifecycle"][key] for key in ("postStart", "preStop")]
    for probe in (each for each in (*(container[key] for key in _PROBES), *hooks) if each.given):
        known = _HANDLERS if probe.key in _PROBES else _HOOK_HANDLERS
        handlers = [key for key in known if probe[key].given]
        if len(handlers) > 1 or not (handlers or partial):
            message = f"has {quoted(handlers) or 'no handler'}"
            yield _problem(probe, message, f"Set exactly one of {quoted(known)}.")
        for key in handlers:
            if key not in ("exec", "sleep") and (probe[key]["port"].given or not partial):
                yield from _port(probe[key]["port"])
        yield from _choice(probe["httpGet"]["scheme"], ("HTTP", "HTTPS"))
        for key in _PROBE_NUMBERS:
            if (probe[key].number or 0) < 0:
                yield _problem(probe[key], f"is {probe[key].number}", "Use 0 or more.")
        successes = probe["successThreshold"]
        if probe.key != "readinessProbe" and successes.number not in (None, 0, 1):
            message = f"is {successes.number}, and a {probe.key} allows only 1"
            yield _problem(successes, message, "Remove it.", unsafe(successes.remove()))


def _port(port: Field) -> Iterator[Problem]:
    if port.text.isascii() and port.text.isdecimal() and len(port.text) < 6:
        message = f"the quoted {port.text!r} is read as a port's name, which needs a letter"
        yield _problem(port, message, "Remove the quotes.", safe(port.set(int(port.text))))
    elif port.text:
        yield from _spelling(port, PORT_NAME)
    elif not 0 < (port.number or 0) < 65536:
        yield _problem(port, f"the port is {port.number or 'not set'}", "Use 1 to 65535.")


def _resources(resources: Field, partial: bool) -> Iterator[Problem]:
    for each in (*resources["requests"].entries, *resources["limits"].entries):
        name, amount = str(each.key), parse_quantity(each.value)
        yield from _quantity(each)
        if not is_label_key(name) or not (
            "/" in name or name in _RESOURCES or name.startswith("hugepages-")
        ):
            meant = "nvidia.com/gpu" if "gpu" in name.lower() else nearest(name, _RESOURCES)
            fix = f"Did you mean {meant!r}?" if meant else "Use cpu, memory or a name with a /."
            yield _problem(each, f"{name!r} is not a container's resource", fix)
        elif _is_extended(name) and amount and amount != amount.to_integral_value():
            yield _problem(each, f"{name} is {each.value}", "Ask for a whole number.")
    for request in resources["requests"].entries:
        name, limit = str(request.key), resources["limits"][request.key]
        asked, most = parse_quantity(request.value), parse_quantity(limit.value)
        exact = _is_extended(name) or name.startswith("hugepages-")
        if asked is None:
            continue
        if exact and not limit.given and not partial:
            message = f"{name} has a request and no limit"
            remedy = safe(limit.set(request.value))
            yield _problem(request, message, "Set the limit to the same amount.", remedy)
        elif most is not None and (asked > most or (exact and asked != most)):
            relation = "is above" if asked > most else "must equal"
            message = f"the {name} request, {request.value}, {relation} its limit, {limit.value}"
            fix = "Make them equal." if exact else "Lower the request, or raise the limit."
            yield _problem(request, message, fix)


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def _quantity(field: Field) -> Iterator[Problem]:
    amount = parse_quantity(field.value)
    if amount is None and field.text:
        meant = meant_quantity(field.text)
        fix = f"Write {meant}." if meant else "Write a quantity such as 500m, 2 or 1Gi."
        remedy = unsafe(field.set(meant)) if meant else None
        yield _problem(field, f"{field.text!r} is not a quantity", fix, remedy)
    elif amount is not None and amount < 0:
        yield _problem(field, f"is {field.value}", "Use 0 or more.")


def _labels(labels: Field, *, annotations: bool = False) -> Iterator[Problem]:
    for each in labels.entries:
        key = str(each.key)
        if not is_label_key(key.lower() if annotations else key):
            fix = f"After an optional domain and /, use {LABEL_VALUE[1]}."
            yield _problem(each, f"{key!r} is not a valid key", fix)
        yield from _string(each)
        if not annotations:
            yield from _spelling(each, LABEL_VALUE)


def _string(field: Field) -> Iterator[Problem]:
    if type(field.value) in (bool, int, float):
        written = str(field.value).lower()
        # YAML may have changed the spelling, as of 1.10 or `yes`.
        yield _problem(field, f"{written} is not a string", "Quote it.", unsafe(field.set(written)))


def _tables(
    under: Field,
    needs: dict[str, tuple[str, ...]],
    choices: dict[str, tuple[str, ...]],
    grammars: dict[str, Grammar],
) -> Iterator[Problem]:
    for pattern, keys in needs.items():
        for field in under.select(pattern):
            yield from _needs(field, keys)
    for pattern, values in choices.items():
        for field in under.select(pattern):
            yield from _choice(field, values)
    for pattern, grammar in grammars.items():
        for field in under.select(pattern):
            yield from _spelling(field, grammar)


def _ranges(under: Field, ranges: dict[str, range]) -> Iterator[Problem]:
    for pattern, allowed in ranges.items():
        # To Kubernetes, 0 is not set.
        for field in under.select(pattern):
            if field.integer and field.integer not in allowed:
                yield _problem(field, f"is {field.value}", f"Use {allowed[0]} to {allowed[-1]}.")


def _needs(holder: Field, keys: Iterable[str]) -> Iterator[Problem]:
    for key in keys:
        if type(holder.value) is dict and not holder[key]:
            yield _problem(holder[key], f"`{key}` is not set", "Set it.")


def _choice(field: Field, values: tuple[str, ...]) -> Iterator[Problem]:
    if field.text and field.text not in values:
        meant = nearest(field.text, values)
        grade = safe if meant.lower() == field.text.lower() else unsafe
        yield _problem(
            field,
            f"is {field.text!r}, which is none of {quoted(values)}",
            f"Did you mean {meant!r}?" if meant else "Use one of those.",
            grade(field.set(meant)) if meant else None,
        )


def _spelling(field: Field, grammar: Grammar) -> Iterator[Problem]:
    accepts, wanted = grammar
    if field.text and not accepts(field.text):
        yield _problem(field, f"Kubernetes does not accept {field.text!r} here", f"Use {wanted}.")


def _repeated(names: Iterable[Field], what: str) -> Iterator[Problem]:
    seen = set()
    for name in names:
        if name.text and name.text in seen:
            yield _problem(name, f"the {what} {name.text!r} is there twice", "Change one of them.")
        seen.add(name.text)
