"""A Pod that runs vLLM, whichever controller builds it."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Field, Problem, Review
from servegate.objects.raw import text
from servegate.platform.checks.pods.workloads import in_each_pod
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.kubernetes.images import image_name
from servegate.platform.vllm.command_line import command_line
from servegate.platform.vllm.faults import flag_problems

_CUDA_IMAGES = ("vllm-openai", "llm-d-cuda")
# Schedulers that share GPUs, and KServe's managed device claims, are asked by an annotation.
_ASKING = ("gpu", "dra-")


@shared_check(
    "vllm-flag",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Correct the argument.",
)
def vllm_flag(_: Review, expansion: Expansion) -> Iterator[Problem]:
    """vLLM exits on one of its arguments.

    The image's release lacks the flag, its value is out of range, or the flag and its value are one
    argument. A model or a model's name that replaces the runtime's is an audit finding.
    """
    return in_each_pod(expansion, _flags, "args", "command")


def _flags(workload: Built, pod: Field) -> Iterator[Problem]:
    for container in pod["containers"].objects:
        if "args" in container or "command" in container:
            yield from flag_problems(container, knows_command=workload.knows(container["command"]))


@shared_check(
    "vllm-no-gpu",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.CAPACITY,
    fix="Add a limit such as `nvidia.com/gpu: 1`, or use an image for CPUs.",
)
def vllm_no_gpu(review: Review, expansion: Expansion) -> Iterator[Problem]:
    """A CUDA build of vLLM runs in a container that asks for no GPU.

    It finds no device and exits, or takes one that the scheduler has given to another Pod. Any
    extended resource, device claim, RuntimeClass or annotation about GPUs counts as asking.
    """
    annotations = review.root["metadata"]["annotations"]
    return in_each_pod(expansion, lambda workload, pod: _without_gpu(workload, pod, annotations))


def _without_gpu(workload: Built, pod: Field, annotations: Field) -> Iterator[Problem]:
    for container in pod["containers"].objects:
        image = text(container.value, "image")
        if image_name(image) not in _CUDA_IMAGES or "cpu" in image:
            continue
        line, resources = command_line(container), container["resources"]
        if not (line and line.is_strict and workload.knows(resources["limits"])):
            continue
        keys = (*annotations.mapping, *pod.beside("metadata")["annotations"].mapping)
        variables = (name.text for name in container.select("env[].name"))
        if not (
            any("/" in name for side in ("limits", "requests") for name in resources[side].mapping)
            or any(word in key for key in keys for word in _ASKING)
            or "NVIDIA_VISIBLE_DEVICES" in variables
            or any((resources["claims"], pod["runtimeClassName"]))
            or container["securityContext"]["privileged"].is_true
        ):
            message = f"{container['name'].text!r} runs vLLM's CUDA build, and asks for no GPU"
            yield Problem(resources, message, subject=container["name"].text)
