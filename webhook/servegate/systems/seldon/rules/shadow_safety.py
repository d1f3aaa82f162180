"""The ways in which a shadow could come to answer real users."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Problem, Review, quoted, rule
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.features import REFUSES_LONE_SHADOW
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    AMBASSADOR_CONFIG,
    MARKER,
    SHADOW_LABEL,
    ingress,
    live,
    previously_demoted,
    release,
    setting,
    shadows,
    unmarked,
)


@rule(
    "shadow-needs-live",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    guards=True,
    reads=INGRESS_NEEDS,
    fix="Add a live predictor, or promote a shadow.",
)
def shadow_needs_live(review: Review) -> Iterator[Problem]:
    """Every predictor is a shadow.

    There is nothing to copy requests from. Worse, a demoted shadow would be the route's only
    destination, and Istio gives a sole destination all traffic even at weight 0.

    Behind Ambassador, a lone shadow with `seldon.io/ambassador-service-name` mirrors the object of
    that name. Seldon's webhook refuses this from 1.3, so it is denied only on such a release.
    """
    found = review.derive(shadows)
    if not found or review.derive(live):
        return
    if len(found) == 1 and not found[0].demoted and _mirrors_another_object(review):
        if (seldon := release(review)).has(REFUSES_LONE_SHADOW):
            message = f"{seldon.described} refuses a shadow as the only predictor"
            fix = "Move the shadow into the SeldonDeployment that it mirrors."
            yield Problem(review.spec["predictors"], message, fix)
    else:
        demoted = [predictor.name for predictor in found if predictor.demoted]
        effect = f"{quoted(demoted)} would answer real users" if demoted else "nothing would answer"
        yield Problem(
            review.spec["predictors"],
            f"there is no live predictor, only shadows, so {effect}",
            magnitude=len(demoted),
            guard=bool(demoted),
        )


def _mirrors_another_object(review: Review) -> bool:
    path = setting(review, "seldon.io/ambassador-service-name").text
    return path not in ("", review.name) and review.derive(ingress).may_have("ambassador")


@rule(
    "shadow-has-traffic",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    guards=True,
    fix=f"To promote it, remove its `{MARKER}` annotation. To keep it a shadow, remove `traffic`"
    " and set the percentage in that annotation.",
)
def shadow_has_traffic(review: Review) -> Iterator[Problem]:
    """A demoted shadow has a `traffic` weight.

    On a demoted shadow `traffic` is a share of real users, not a mirror percentage. The usual
    cause is a promotion by `kubectl edit` that left the marker in place.
    """
    for shadow in review.derive(shadows):
        if shadow.demoted and shadow.traffic:
            yield Problem(
                shadow.field["traffic"],
                f"{shadow.name!r} is marked as a shadow, yet `traffic: {shadow.traffic}` would have"
                " it answer real users",
                subject=shadow.name,
                guard=True,
            )


@rule(
    "shadow-unmarked",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    guards=True,
    fix=f"To keep it a shadow, keep its `{MARKER}` annotation or set `shadow: true`. To promote it,"
    f" give it `traffic`; for a share of 0, write `traffic: 0` and remove its `{SHADOW_LABEL}`"
    " label.",
)
def shadow_unmarked(review: Review) -> Iterator[Problem]:
    """A demoted shadow loses its marker, and nothing says that it is promoted.

    A patch that replaces a predictor's `annotations` drops the marker with them. The shadow would
    become a live predictor: it gets no more copies, no guard watches it, and Ambassador's
    annotation mode gives it real users. An edit promotes plainly if it gives the predictor a share
    of `traffic`. Without the `seldon.io/shadow` label, `traffic: 0` does too, and so does leaving
    it as the only live predictor.
    """
    for predictor in review.derive(unmarked).values():
        yield Problem(
            predictor.field["annotations"],
            f"{predictor.name!r} is stored as a shadow, and this edit would make it a live"
            " predictor without promoting it",
            subject=predictor.name,
            guard=True,
        )


@rule(
    "shadow-ambassador-exposed",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    guards=True,
    fix=f"Remove the `{MARKER}` annotation and use `shadow: true`, on one predictor.",
)
def shadow_ambassador_exposed(review: Review) -> Iterator[Problem]:
    """A demoted shadow could get live traffic through Ambassador.

    In annotation mode Seldon leaves a weight of 0 out of the Mapping, and Ambassador shares
    traffic evenly among Mappings without a weight. So no shadow may be newly demoted while
    Ambassador is on. Ambassador can also be turned on later, with no admission of this object; an
    empty `getambassador.io/config` on the predictor keeps the shadow dark then.
    """
    for shadow in review.derive(shadows):
        if not shadow.demoted:
            continue
        is_new = shadow.name not in review.derive(previously_demoted)
        if is_new and (ambassador := review.derive(ingress).named("ambassador")):
            yield Problem(
                shadow.field["annotations"],
                f"{shadow.name!r} is marked as a demoted shadow while Ambassador is on"
                f" ({ambassador.evidence}), where a predictor of weight 0 can answer real users",
                subject=f"{shadow.name} marked",
                guard=True,
            )
        elif shadow.annotations.get(AMBASSADOR_CONFIG) != "":
            yield Problem(
                shadow.field["annotations"],
                f"the demoted shadow {shadow.name!r} lacks an empty `{AMBASSADOR_CONFIG}`"
                " annotation, so Ambassador could send real users to it",
                f'Set `{AMBASSADOR_CONFIG}: ""` on it, or make it the first shadow, which is not'
                " demoted.",
                subject=f"{shadow.name} mapped",
                guard=True,
            )


@rule(
    "shadow-first",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    guards=True,
    fix="List a live predictor first.",
)
def shadow_first(review: Review) -> Iterator[Problem]:
    """The first predictor is a shadow.

    Seldon's `status.address.url` points at the first predictor, so callers who use that address
    are answered by the shadow. This warns on a plain object, and denies one with demoted shadows.
    """
    found = review.derive(shadows)
    if found and found[0].index == 0 and review.derive(live):
        first, any_demoted = found[0], any(predictor.demoted for predictor in found)
        yield Problem(
            first.field,
            f"the shadow {first.name!r} comes first, so it answers callers of status.address.url",
            subject=first.name,
            magnitude=any_demoted + first.demoted,
            action=Action.DENY if any_demoted else None,
            # Ambassador gives the first predictor no weight, and so a share of what is left.
            guard=first.demoted,
        )
