"""Traffic splits that are served differently from how they read."""

from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Problem, Review, rule, unsafe
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import AMBASSADOR_CONFIG, ingress, live, predictors, setting


@rule(
    "seldon-negative-weight",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    fix="Use weights from 0 to 100 that add up to 100.",
)
def negative_weight(review: Review) -> Iterator[Problem]:
    """A live predictor has a negative `traffic`.

    Seldon checks only the sum, so 150 and -50 pass. Istio then rejects the route, and the old one
    stays in force.
    """
    for predictor in review.derive(live):
        if predictor.traffic < 0:
            yield Problem(
                predictor.field["traffic"],
                f"{predictor.name!r} has the weight {predictor.traffic}",
                subject=predictor.name,
            )


@rule(
    "seldon-weight-sum",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    fix="Make the `traffic` of the live predictors add up to 100. A shadow's does not count.",
)
def weight_sum(review: Review) -> Iterator[Problem]:
    """The live predictors' weights do not add up to 100.

    Seldon accepts a lone live predictor at 30 beside a shadow at 70, which reads like a split; it
    serves all traffic. With several live predictors Seldon's own webhook rejects the object, and
    this rule tells `servegate check` so beforehand.
    """
    serving = review.derive(live)
    total = sum(predictor.traffic for predictor in serving)
    if len(serving) == 1 and total > 0 and total != 100:
        traffic = serving[0].field["traffic"]
        yield Problem(
            traffic,
            f"{serving[0].name!r} is the only live predictor, so it serves 100%, not {total}%",
            remedy=unsafe(traffic.set(100)),
        )
    elif len(serving) > 1 and total != 100:
        yield Problem(
            review.spec["predictors"], f"the live weights add up to {total}; Seldon requires 100"
        )


@rule(
    "seldon-ambassador-split",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Remove the predictor that should get nothing, or list it first, or run the operator with"
    " AMBASSADOR_VERSION=v2 (from 1.15).",
)
def ambassador_split(review: Review) -> Iterator[Problem]:
    """Ambassador would serve a 100/0 split as 50/50.

    In annotation mode (`AMBASSADOR_VERSION` v1 or unset, and all of Seldon up to 1.14) the first
    predictor's weight is left out of its Mapping, and so is any weight of 0. Ambassador shares
    what remains evenly among those. This only warns when the mode is unknown, or when Istio is on
    as well, since the old charts left Ambassador on whether or not it was installed.
    """
    serving = review.derive(live)
    if len(serving) < 2 or serving[0].index != 0 or serving[0].traffic <= 0:
        return
    idle = [
        predictor
        for predictor in serving
        if not predictor.traffic and AMBASSADOR_CONFIG not in predictor.annotations
    ]
    if not idle or setting(review, "seldon.io/ambassador-config").text:
        return
    backends = review.derive(ingress)
    ambassador = backends.named("ambassador")
    if ambassador is None or ambassador.version == "v2":
        return
    certain = ambassador.version == "v1" and not backends.named("istio")
    first = serving[0]
    share = first.traffic / (len(idle) + 1)
    for predictor in idle:
        yield Problem(
            predictor.field,
            f"{predictor.name!r} has no traffic, but Ambassador in annotation mode would give it"
            f" {share:.3g}% of real users, taken from {first.name!r} ({ambassador.evidence})",
            subject=predictor.name,
            magnitude=share,
            uncertain=not certain,
        )


@rule(
    "seldon-no-ingress",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Turn on Istio or Ambassador in the Seldon operator.",
)
def no_ingress(review: Review) -> Iterator[Problem]:
    """Several predictors, and an operator that writes no routes.

    Only the ingress backend splits or mirrors traffic. Without one, each predictor has its own
    Service and nothing more.
    """
    if len(review.derive(predictors)) > 1 and (backends := review.derive(ingress)).switched_off:
        yield Problem(
            review.spec["predictors"], f"weights and shadows do nothing: {backends.why_none}"
        )
