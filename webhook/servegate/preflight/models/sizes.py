"""A model's size against the limits of its Pod."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Problem
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.syntax import parse_quantity
from servegate.platform.checks.pods.amounts import amount_of, in_force
from servegate.platform.checks.pods.workloads import pod_of
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.models import Downloader, Model

_DISK = "ephemeral-storage"
_MOUNT = "/mnt/models"
# The Hub's client buffers in memory. Under KServe's default limit of 1Gi, downloads are reported to
# be killed from about this size (kserve/kserve#5326).
_LARGE_HUB_MODEL, _DEFAULT_INITIALIZER_MEMORY = 8 * 10**9, 2**30


class Limit(NamedTuple):
    # A field of the model's workload, if it has one.
    field: Field
    title: str
    size: int
    # What must fit, and what follows if it does not.
    needed: int
    then: str
    fix: str = ""


def located(model: Model, field: Field, problem: Problem) -> Problem:
    """The problem, moved from a field of the model's workload to the one that a person edits."""
    moved = replace(problem, field=field)
    return next(model.workload.located([moved])) if model.workload else moved


def accelerators(container: Field) -> dict[str, int]:
    """The devices that it asks for, by their resource."""
    asked = container["resources"]["requests"].mapping | container["resources"]["limits"].mapping
    counts = {name: int(parse_quantity(count) or 0) for name, count in asked.items()}
    words = ("gpu", "mig-", "tpu", "gaudi", "neuron", "spyre")
    return {name: n for name, n in counts.items() if n and any(word in name for word in words)}


def uses_accelerator(model: Model) -> bool:
    return bool(accelerators(model.container) or model.container["resources"]["claims"])


def _limit(review: Review, workload: Built, container: Field, name: str) -> Field | None:
    if not container.given:
        return None
    try:
        return in_force(review, workload, container, "limits", name)
    except Unreadable:
        return container["resources"]["limits"][name]


def limits(review: Review, model: Model, downloaded: int, loaded: int) -> Iterator[Limit]:
    """The known limits. `loaded` is what the server holds in memory, or 0 if unknown."""
    workload = model.workload
    if workload is None:
        if loaded and (size := amount_of(model.memory)):
            then = "it is placed on a server that may have no room for it"
            yield Limit(model.memory, "the memory that it declares", int(size), loaded, then)
        return
    memory = model.container["resources"]["limits"]["memory"]
    size = amount_of(_limit(review, workload, model.container, "memory"))
    if loaded and size and not uses_accelerator(model):
        then = "the server runs out of memory"
        yield Limit(memory, "the server's memory limit", int(size), loaded, then)
    if model.downloader is Downloader.SERVER:
        return
    yield from _of_download(review, model, workload, downloaded)
    size = amount_of(_limit(review, workload, model.initializer, "memory"))
    is_buffered = model.uri.startswith("hf:") and "HF_HUB_DISABLE_XET" not in dict(model.variables)
    if (
        is_buffered
        and downloaded > _LARGE_HUB_MODEL
        and 0 < (size or 0) <= _DEFAULT_INITIALIZER_MEMORY
    ):
        yield Limit(
            model.initializer["resources"]["limits"]["memory"],
            "the initializer's memory limit",
            int(size or 0),
            downloaded,
            "the Hub's client is likely to be killed",
            "Give the storage initializer several Gi of memory. It need not hold the whole model.",
        )


def _of_download(review: Review, model: Model, workload: Built, needed: int) -> Iterator[Limit]:
    mounts = model.container["volumeMounts"]
    name = next(
        (mount["name"].text for mount in mounts if mount["mountPath"].text.rstrip("/") == _MOUNT),
        "",
    )
    pod = pod_of(workload)
    scratch = next(
        (volume for volume in pod["volumes"] if volume["name"].text == name), Field(None)
    )["emptyDir"]
    if not scratch.given:
        return
    evicted = "the Pod is evicted"
    if size := amount_of(scratch["sizeLimit"]):
        yield Limit(scratch["sizeLimit"], "its volume's sizeLimit", int(size), needed, evicted)
    if scratch["medium"].text == "Memory":
        if size := amount_of(_limit(review, workload, model.initializer, "memory")):
            then = "the download into a volume in memory is killed"
            yield Limit(
                scratch["medium"], "the initializer's memory limit", int(size), needed, then
            )
        return
    # The kubelet counts volumes against the limit of the whole Pod.
    serving, starting = (
        {
            container: int(amount_of(_limit(review, workload, container, _DISK)) or 0)
            for container in pod[key].objects
        }
        for key in ("containers", "initContainers")
    )
    if total := max(sum(serving.values()), *starting.values(), 0):
        every = serving | starting
        field = max(every, key=every.__getitem__)["resources"]["limits"][_DISK]
        yield Limit(field, "the Pod's limit of ephemeral storage", total, needed, evicted)
