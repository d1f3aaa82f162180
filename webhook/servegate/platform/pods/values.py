"""What Kubernetes refuses in one value of a Pod: a port, a quantity, a label, a choice."""

from collections.abc import Iterable, Iterator

from servegate.engine.constraints import Constraint
from servegate.engine.findings import Problem
from servegate.objects.edits import Remedy, safe, unsafe
from servegate.objects.fields import Field
from servegate.objects.raw import mapping
from servegate.objects.syntax import (
    is_label_key,
    meant_quantity,
    parse_quantity,
)
from servegate.objects.wording import nearest, suggestion
from servegate.platform.pods.tables import (
    LABEL_VALUE,
    PORT_NAME,
    Grammar,
)

_RESOURCES = ("cpu", "memory", "ephemeral-storage")


class BadQuantity(Problem):
    """Some controllers drop such a value, where Kubernetes would refuse the Pod."""


def refused(
    field: Field,
    message: str,
    fix: str,
    remedy: Remedy | None = None,
    sort: type[Problem] = Problem,
) -> Problem:
    name = field.key if isinstance(field.key, str) else ""
    return sort(field, message, fix, f"{name} {message}", remedy=remedy)


def port_faults(port: Field) -> Iterator[Problem]:
    if type(port.value) is int and 0 < port.value < 65536:
        return
    if port.text.isascii() and port.text.isdecimal() and len(port.text) < 6:
        message = f"the quoted {port.text!r} is read as a port's name, which needs a letter"
        if 0 < int(port.text) < 65536:
            yield refused(port, message, "Remove the quotes.", safe(port.set(int(port.text))))
        else:
            yield refused(port, message, "Use a number from 1 to 65535, without quotes.")
    elif port.text:
        yield from misspelt(PORT_NAME, port)
    elif not 0 < (port.number or 0) < 65536:
        yield refused(port, f"the port is {port.number or 'not set'}", "Use 1 to 65535.")


def resource_faults(partial: bool, resources: Field) -> Iterator[Problem]:
    if _is_plainly_valid(resources.value):
        return
    requests, limits = resources["requests"].entries, resources["limits"]
    for field in requests + limits.entries:
        name, amount = str(field.key), parse_quantity(field.value)
        if amount is None or amount < 0:
            yield from quantity_faults(field)
        if name in _RESOURCES:
            continue
        if not is_label_key(name) or not ("/" in name or name.startswith("hugepages-")):
            meant = "nvidia.com/gpu" if "gpu" in name.lower() else nearest(name, _RESOURCES)
            fix = suggestion(meant, "Use cpu, memory or a name with a /.")
            yield refused(field, f"{name!r} is not a container's resource", fix)
        elif _is_extended(name) and amount and amount != amount.to_integral_value():
            yield refused(field, f"{name} is {field.value}", "Ask for a whole number.")
    for request in requests:
        name, limit = str(request.key), limits[request.key]
        asked, most = parse_quantity(request.value), parse_quantity(limit.value)
        exact = name not in _RESOURCES and (_is_extended(name) or name.startswith("hugepages-"))
        if asked is None:
            continue
        if exact and not limit.given and not partial:
            message = f"{name} has a request and no limit"
            valid = is_label_key(name) and asked >= 0 and asked == asked.to_integral_value()
            remedy = safe(limit.set(request.value)) if valid else None
            yield refused(request, message, "Set the limit to the same amount.", remedy)
        elif most is not None and (asked > most or (exact and asked != most)):
            relation = "is above" if asked > most else "must equal"
            message = f"the {name} request, {request.value}, {relation} its limit, {limit.value}"
            fix = "Make them equal." if exact else "Lower the request, or raise the limit."
            yield refused(request, message, fix)


def _is_plainly_valid(resources: object) -> bool:
    """Whether it names only built-in resources, and each request is within its limit."""
    requests, limits = mapping(resources, "requests"), mapping(resources, "limits")
    for name in requests.keys() | limits.keys():
        asked = parse_quantity(requests.get(name, 0))
        most = parse_quantity(limits[name]) if name in limits else asked
        if name not in _RESOURCES or asked is None or most is None or not 0 <= asked <= most:
            return False
    return True


def _is_extended(name: str) -> bool:
    return "/" in name and "kubernetes.io/" not in name


def quantity_faults(field: Field) -> Iterator[Problem]:
    amount = parse_quantity(field.value)
    if amount is None and field.text:
        meant = meant_quantity(field.text)
        fix = f"Write {meant}." if meant else "Write a quantity such as 500m, 2 or 1Gi."
        remedy = unsafe(field.set(meant)) if meant else None
        yield refused(field, f"{field.text!r} is not a quantity", fix, remedy, BadQuantity)
    elif amount is not None and amount < 0:
        yield refused(field, f"is {field.value}", "Use 0 or more.")


def label_faults(labels: Field, *, annotations: bool = False) -> Iterator[Problem]:
    for entry in labels.entries:
        key = str(entry.key)
        if not is_label_key(key.lower() if annotations else key):
            fix = f"After an optional domain and /, use {LABEL_VALUE[1]}."
            yield refused(entry, f"{key!r} is not a valid key", fix)
        yield from not_a_string(entry)
        if not annotations:
            yield from misspelt(LABEL_VALUE, entry)


def not_a_string(field: Field) -> Iterator[Problem]:
    if type(field.value) in (bool, int, float):
        written = str(field.value).lower()
        # YAML may have changed the spelling, as of 1.10 or `yes`.
        yield refused(field, f"{written} is not a string", "Quote it.", unsafe(field.set(written)))


def broken(row: Constraint, field: Field) -> list[Problem]:
    violation = row.fault(field)
    return [refused(field, *violation)] if violation else []


def unset_keys(keys: Iterable[str], holder: Field) -> Iterator[Problem]:
    if type(holder.value) is dict:
        for key in keys:
            if not holder.value.get(key):
                yield unset(holder[key])


def unset(field: Field) -> Problem:
    return refused(field, f"`{field.key}` is not set", "Set it.")


def misspelt(grammar: Grammar, field: Field) -> Iterator[Problem]:
    accepts, wanted = grammar
    if type(field.value) is str and field.value and not accepts(field.value):
        yield refused(field, f"Kubernetes does not accept {field.text!r} here", f"Use {wanted}.")


def repeated(names: Iterable[Field], what: str) -> Iterator[Problem]:
    seen = set()
    for name in names:
        if name.text and name.text in seen:
            yield refused(name, f"the {what} {name.text!r} is there twice", "Change one of them.")
        seen.add(name.text)


def repeated_in(key: str, what: str, listed: Field) -> Iterable[Problem]:
    several = type(listed.value) is list and len(listed.value) > 1
    return repeated([field[key] for field in listed], what) if several else ()
