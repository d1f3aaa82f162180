"""Quantities that are valid, and in the wrong unit."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    mapping,
    parse_quantity,
    suggestion,
    unsafe,
)
from servegate.objects.memoize import remembered
from servegate.platform.checks.pods.workloads import containers_of, in_each_pod
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
# No process runs in less than 1 MB, and the clouds' largest machines have less than 32 TiB.
_LEAST_BYTES, _MOST_MEMORY = 10**6, 32 * 2**40
# The container runtime's own start-up counts against the limit. Docker refuses less than 6 MiB.
_LEAST_MEMORY_LIMIT = 5 * 2**20
# From 100 CPUs on, the suffix `m` was probably forgotten. Few nodes have more than 256.
_MANY_CPUS, _MOST_CPUS = 100, 256
_LEAST_CPU = Decimal("0.001")
_IN_BYTES = ("memory", "ephemeral-storage", "sizeLimit")


class Slip(NamedTuple):
    # Completes "512m is".
    means: str
    meant: str


def slip_of(field: Field) -> Slip | None:
    """The mistake of unit, if any, in a request, a limit or a `sizeLimit`."""
    amount = parse_quantity(field.value)
    if not amount or amount < 0:
        return None
    if field.key == "cpu":
        if amount < _LEAST_CPU:
            return Slip("less than the smallest share of a CPU, 1m", _with_unit(field, ""))
        if amount > _MOST_CPUS or (amount >= _MANY_CPUS and _lacks_memory_for(amount, field)):
            return Slip(f"{amount:,.0f} CPUs", _with_unit(field, "m"))
    elif field.key in _IN_BYTES and amount < _LEAST_BYTES:
        number = parse_quantity(_with_unit(field, "")) or 0
        means = "one byte" if amount == 1 else f"{amount.normalize():f} bytes"
        return Slip(means, _with_unit(field, "Gi" if number < 32 else "Mi"))
    elif field.path[-2:] == ("limits", "memory") and amount < _LEAST_MEMORY_LIMIT:
        meant = _with_unit(field, "Gi") if "M" in field.text else ""
        return Slip("less than it takes to start a process", meant)
    elif field.key == "memory" and amount > _MOST_MEMORY:
        return Slip("more memory than any node has", "")
    return None


def _with_unit(field: Field, unit: str) -> str:
    number = _NUMBER.match(str(field.value))
    return number[0] + unit if number else ""


def _lacks_memory_for(cpus: Decimal, field: Field) -> bool:
    """A Pod that really takes a hundred CPUs has a GiB for every four, or has accelerators."""
    beside = field.parent.mapping if field.parent else {}
    memory = parse_quantity(beside.get("memory")) or 0
    return memory < cpus * 2**28 and not any("/" in str(name) for name in beside)


@shared_check(
    "pod-units",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.CAPACITY,
    fix="Write memory with Mi or Gi, and a share of a CPU with m.",
)
def pod_units(_: Review, expansion: Expansion) -> Iterator[Problem]:
    """A quantity is valid, and far from what was meant.

    `512m` of memory is half a byte, `512` is 512 bytes, and `500` of cpu is 500 CPUs. It finds
    memory or storage below 1 MB, a memory limit below 5 MiB, memory above 32 TiB, less than 1m of
    cpu, more than 256 CPUs, and 100 or more without the memory that goes with them. A limit that is
    too high, beside a sound request, is only audited.
    """
    return in_each_pod(expansion, _slips)


def _slips(_: Built, pod: Field) -> Iterator[Problem]:
    for holder in (pod, *containers_of(pod)):
        for name in _IS_USUAL if _has_unusual(holder.mapping) else ():
            resources = holder["resources"]
            yield from _of_resource(resources["requests"][name], resources["limits"][name], holder)
    for limit in pod.select("volumes[].emptyDir.sizeLimit"):
        if slip := slip_of(limit):
            yield _problem([limit], slip, "the Pods are evicted once they write to it", "")


def _is_usual(name: str, written: str) -> bool:
    """Whether a quantity is plainly in the right unit.

    Many CPUs never are, since only the memory beside them can justify them. A mistake in a request
    is one in a limit too.
    """
    return slip_of(Field({"limits": {name: written}})["limits"][name]) is None


_IS_USUAL = {
    name: remembered(partial(_is_usual, name)) for name in ("cpu", "memory", "ephemeral-storage")
}


def _has_unusual(holder: Json) -> bool:
    for side in ("requests", "limits"):
        for name, amount in mapping(holder, "resources", side).items():
            if name in _IS_USUAL and not (type(amount) is str and _IS_USUAL[name](amount)):
                return True
    return False


def _of_resource(request: Field, limit: Field, holder: Field) -> Iterator[Problem]:
    slips = [(field, slip) for field in (limit, request) if (slip := slip_of(field))]
    asked, most = parse_quantity(request.value), parse_quantity(limit.value)
    # A request above its limit makes the Pod invalid, which another rule reports.
    if not slips or (asked is not None and most is not None and asked > most):
        return
    field, slip = slips[0]
    action, amount = None, parse_quantity(field.value) or 0
    if amount >= (_MANY_CPUS if field.key == "cpu" else _MOST_MEMORY):
        then = "no node has room for the Pods"
        if field is limit and request.given and len(slips) == 1:
            then, action = "it limits nothing", Action.AUDIT
    elif field is request:
        then = "nothing is reserved for the container"
    else:
        then = "the container cannot run"
    # The same slip in the request and in the limit is one finding, with one remedy.
    fields = [field for field, _ in slips]
    yield _problem(fields, slip, then, holder["name"].text, action)


def _problem(
    fields: list[Field], slip: Slip, then: str, owner: str, action: Action | None = None
) -> Problem:
    field = fields[0]
    slips = [(other, found.meant) for other in fields if (found := slip_of(other))]
    is_evident = all(meant for _, meant in slips)
    return Problem(
        field,
        f"{field.key} {field.value} is {slip.means}, so {then}",
        suggestion(slip.meant),
        f"{owner} {field.key}",
        action=action,
        remedy=unsafe(*(other.set(meant) for other, meant in slips)) if is_evident else None,
    )
