"""A Pod template that a controller takes from another workload, and Kubernetes refuses."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Field, Problem, Review, kind_of
from servegate.objects.raw import dig, name_of, text
from servegate.platform.checks.pods.workloads import in_each_pod
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check
from servegate.platform.pods.templates import pod_problems


@shared_check(
    "pod-invalid",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Correct the field in that workload.",
)
def pod_invalid(_: Review, expansion: Expansion) -> Iterator[Problem]:
    """The workload whose Pod template the controller takes over is one that Kubernetes refuses.

    That is a Canary's target, or a Rollout's `workloadRef`. It is never stored, so nothing is
    released. A template in the object itself is held to the same table by its system's rule, which
    can deny.
    """
    return in_each_pod(expansion, _invalid)


def _invalid(workload: Built, pod: Field) -> Iterator[Problem]:
    owner = workload.owner_of(pod.path)
    # What has a UID was stored, and so has passed the API server's own validation.
    if kind_of(owner).group in ("apps", "") and dig(owner, "metadata", "uid") is None:
        kind = text(owner, "kind")
        then = f"{kind} {name_of(owner)!r} is refused"
        for problem in pod_problems(pod, then=then, replicated=kind != "PodTemplate"):
            if isinstance(problem.field, Field) and workload.knows(problem.field):
                yield problem
