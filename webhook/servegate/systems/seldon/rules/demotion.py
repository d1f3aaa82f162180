"""Getting several shadows past Seldon's webhook, which allows one."""

from collections.abc import Iterable, Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Json,
    Mode,
    Problem,
    Review,
    Trigger,
    exception_from,
    mapping,
    quoted,
    rule,
)
from servegate.platform.ingress.istio import prunes_mirrors
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from servegate.systems.seldon.conditions import TO_READMIT
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    AMBASSADOR_CONFIG,
    MARKER,
    SHADOW_LABEL,
    Predictor,
    ill_typed,
    ingress,
    live,
    predictors,
    predictors_of,
    previously_demoted,
    shadows,
    shortened,
    unmarked,
)
from servegate.systems.seldon.route_patch import MIRRORS_RULE


def _keep_demoted(review: Review) -> Iterator[Problem]:
    """Keep demoted shadows demoted when the policy turns demotion off.

    Otherwise Seldon would reject every later apply of the manifest, rollbacks included.
    """
    if kept := _rewrite(review, demote_new=False):
        yield _kept(review, kept, "the policy turns demotion off")
    yield from _unmirrored(review)


@rule(
    "shadow-demotion",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    guards=True,
    when_off=_keep_demoted,
    fix="None needed. To keep Git and the cluster equal, run `servegate fix --write` on the file.",
)
def shadow_demotion(review: Review) -> Iterator[Problem]:
    """Demotes each shadow after the first, so that Seldon accepts several.

    Seldon's webhook rejects a second `shadow: true`. Where Istio 1.20 or later is the only
    backend, each further shadow becomes a predictor without traffic, annotated
    `servegate.io/shadow-percent`; `seldon-route-mirrors` then mirrors requests to it. It keeps the
    `seldon.io/shadow` label, and gets an empty `getambassador.io/config` so that it stays dark if
    Ambassador is turned on later. A lone live predictor gets `traffic: 100`, because Seldon now
    counts several.

    A shadow that is stored demoted stays so on later applies, whatever the backend or the policy
    says by then, unless it has become the only one that could carry `shadow: true`.
    It warns where a policy or an old VirtualService CRD would leave demoted shadows unmirrored.
    """
    found = review.derive(shadows)
    may_demote = len(found) > 1 and review.derive(ingress).serves_many
    if demoted := _rewrite(review, demote_new=may_demote):
        if not may_demote:
            yield _kept(review, demoted, "the backend no longer serves several shadows")
        yield Problem(
            review.spec["predictors"],
            f"demoted {quoted(demoted)}, to be mirrored by the VirtualService",
        )
    else:
        yield Problem(
            review.spec["predictors"],
            "brought the labels, annotations and weights in line with the markers",
        )
    if not found:
        return
    yield from _overwritten_weight(review)
    # Otherwise `_keep_demoted` runs too, and says it of what is really stored.
    if review.settings.mode is not Mode.OBSERVE and not exception_from(shadow_demotion, review):
        yield from _unmirrored(review)


def _overwritten_weight(review: Review) -> Iterator[Problem]:
    """Validation sees only the 100 that we wrote, so `seldon-weight-sum` cannot say this."""
    serving = review.derive(live)
    if len(serving) != 1:
        return
    # A Predictor holds the `traffic` from before our edit.
    [lone] = serving
    if lone.traffic not in (0, 100) and lone.raw["traffic"] == 100:
        yield Problem(
            lone.field["traffic"],
            f"{lone.name!r} is the only live predictor, so it serves 100%, not {lone.traffic}%",
            "Set its `traffic` to 100. A shadow's `traffic` is a share of copies, not of users.",
            action=Action.WARN,
        )


def _unmirrored(review: Review) -> Iterator[Problem]:
    """The backend serves many, so `shadow-limit` is silent, but the route will not be patched."""
    demoted = [predictor.name for predictor in predictors_of(review.object) if predictor.demoted]
    if not demoted or not review.derive(ingress).serves_many:
        return
    settings = review.settings
    fix = "Ask a cluster admin to change the policy, or go down to one shadow."
    if settings.mode is Mode.OBSERVE:
        cause = "observe mode patches no route"
    elif settings.actions.get(MIRRORS_RULE) is Action.OFF:
        cause = f"the policy turns `{MIRRORS_RULE}` off"
    elif settings.exception(MIRRORS_RULE, VIRTUAL_SERVICE.kind.name, shortened(review.name)):
        cause = f"the route is excepted from `{MIRRORS_RULE}`"
    elif prunes_mirrors(review.cluster):
        cause = "the VirtualService CRD has no `mirrors` field, whatever Istio release is declared"
        fix = "Install the CRDs of Istio 1.20 or later, or go down to one shadow."
    else:
        return
    yield Problem(
        review.spec["predictors"],
        f"{quoted(demoted)} will get no traffic: {cause}",
        fix,
        action=Action.WARN,
    )


def _remarks(review: Review) -> Iterable[Problem]:
    return (
        _unmirrored(review)
        if any(predictor.demoted for predictor in review.derive(shadows))
        else ()
    )


DEMOTION = Trigger(shadow_demotion, TO_READMIT, _remarks)


def _kept(review: Review, names: list[str], although: str) -> Problem:
    return Problem(
        review.spec["predictors"],
        f"kept {quoted(names)} demoted although {although}, or Seldon would reject this update",
        "Go down to one shadow, and the object no longer depends on servegate.",
        action=Action.WARN,
    )


def _rewrite(review: Review, *, demote_new: bool) -> list[str]:
    """Edit the predictors, and return the names of those that lost `shadow: true`."""
    was_demoted = review.derive(previously_demoted)
    found, serving = review.derive(shadows), review.derive(live)
    # With no live predictor a demoted shadow would be the route's sole destination.
    if not serving or not (found or was_demoted) or ill_typed(review.object):
        return []
    # Nothing here may make these look promoted, or `shadow-unmarked` would let them through.
    in_doubt = review.derive(unmarked)
    flagged = [predictor for predictor in found if predictor.flagged]
    plain = [predictor for predictor in flagged if MARKER not in predictor.annotations]
    fresh = [predictor for predictor in plain if predictor.name not in was_demoted]
    stays = next(iter(fresh or plain), None)
    demoting = [
        predictor
        for predictor in flagged
        if predictor is not stays and (demote_new or predictor.name in was_demoted)
    ]
    for predictor in demoting:
        _demote(predictor)
    demoted = [predictor for predictor in predictors_of(review.object) if predictor.demoted]
    for predictor in demoted:
        predictor.annotations.setdefault(AMBASSADOR_CONFIG, "")
        _section(predictor, "labels")[SHADOW_LABEL] = "true"
    for predictor in review.derive(predictors):
        settled = predictor.name in was_demoted and predictor.name not in in_doubt
        if settled and MARKER not in mapping(predictor.raw, "annotations"):
            _remove_leftovers(predictor)
    if (
        demoted
        and len(serving) == 1
        and not in_doubt
        and not any(shadow.traffic for shadow in demoted)
    ):
        serving[0].raw["traffic"] = 100
    return [predictor.name for predictor in demoting]


def _demote(predictor: Predictor) -> None:
    # To Seldon a shadow's traffic of 0 means all of it.
    percent = predictor.traffic or predictor.marked_percent or 100
    del predictor.raw["shadow"]
    predictor.raw.pop("traffic", None)
    _section(predictor, "annotations")[MARKER] = str(percent)


def _remove_leftovers(predictor: Predictor) -> None:
    """A promotion by `kubectl edit` removes the marker, and may forget what came with it."""
    for section, key, ours in (
        ("annotations", AMBASSADOR_CONFIG, ""),
        ("labels", SHADOW_LABEL, "true"),
    ):
        if mapping(predictor.raw, section).get(key) == ours:
            del predictor.raw[section][key]


def _section(predictor: Predictor, name: str) -> Json:
    if predictor.raw.get(name) is None:
        predictor.raw[name] = {}
    return mapping(predictor.raw, name)
