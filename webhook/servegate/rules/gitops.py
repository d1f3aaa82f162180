"""What our rewrites mean for objects that a GitOps tool keeps in step with Git."""

from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import Json, annotations_of, labels_of, mappings
from servegate.engine.rule import Review, Stage, rule
from servegate.systems.catalog import ADMITTED

_AFTER_EVERY_MUTATION = 1000
_REWRITTEN = tuple(each for each in ADMITTED if each.rewritten)


@rule(
    "argocd-compare-options",
    since="0.1",
    on=_REWRITTEN,
    action=Action.WARN,
    stage=Stage.MUTATE,
    order=_AFTER_EVERY_MUTATION,
    fix="Annotate its Application with `argocd.argoproj.io/compare-options:"
    " ServerSideDiff=true,IncludeMutationWebhook=true`, or run `servegate fix --write`.",
)
def argocd_compare_options(review: Review) -> Iterator[Problem]:
    """servegate rewrote an object that Argo CD tracks.

    Argo CD compares Git with the stored object, and leaves mutating webhooks out of the comparison
    unless told otherwise. It would show the object as OutOfSync for ever.
    """
    if review.object != review.submitted and _tracked(review.object):
        yield Problem(
            review.spec, "rewritten, so Argo CD will show it as OutOfSync", action=Action.WARN
        )


def _tracked(obj: Json) -> bool:
    # Argo CD's older tracking label, app.kubernetes.io/instance, is also on all that Helm installs.
    managers = [each.get("manager") for each in mappings(obj, "metadata", "managedFields")]
    return (
        "argocd.argoproj.io/tracking-id" in annotations_of(obj)
        or "argocd.argoproj.io/instance" in labels_of(obj)
        or "argocd-controller" in managers
        or "argocd-application-controller" in managers
    )
