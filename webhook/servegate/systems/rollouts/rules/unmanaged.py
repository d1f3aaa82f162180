"""Ingresses that lead to the application and get no canary traffic."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    Trigger,
    annotated,
    annotations_of,
    any_of,
    is_terminating,
    quoted,
    rule,
    text,
)
from servegate.systems.rollouts.additions import ADDED_ALBS
from servegate.systems.rollouts.alb import (
    ALB_NEEDS,
    AUTO,
    Alb,
    Fit,
    Unlisted,
    alb_of,
    unlisted_albs,
)
from servegate.systems.rollouts.features import SEVERAL_NGINX
from servegate.systems.rollouts.ingresses import (
    existing,
    is_of_router,
    reaching,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import controller_of, rollout_of

_IF_LISTED = {
    Fit.OVERWRITES_ACTION: "listing it would overwrite that action",
    Fit.NO_EFFECT: "listing it would change nothing, as the ALB reads no weights there",
    Fit.DEGRADES: "listing it as it is would turn the Rollout Degraded",
    Fit.CRASHES: "listing it as it is would make the controller panic",
}


@rule(
    "rollout-unmanaged-ingress",
    since="0.1",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=ALB_NEEDS,
    fix="List the Ingress first in `alb.ingresses` or `nginx.stableIngresses`. If it is meant to "
    "stay on the stable version, make a policy exception for the Rollout.",
)
def rollout_unmanaged_ingress(review: Review) -> Iterator[Problem]:
    """An ALB or NGINX Ingress reaches the application but gets no canary traffic.

    The controller weights only the Ingresses that the Rollout lists. With an internal and an
    external load balancer and one of them listed, the other's users never meet the canary, and
    then get the new version all at once. Listing an Ingress can also do harm, so the warning says
    what this one needs first. An Ingress that leads only to the canary Service is a preview, and
    is left alone.
    """
    if alb := review.derive(alb_of):
        listed = alb.listed
        for found in review.derive(unlisted_albs):
            message = f"ALB Ingress {found.name!r} is not managed by this Rollout: it {found.state}"
            if found.fit is not Fit.SAFE:
                if alb.auto and alb.uses_list:
                    message = f"left out ALB Ingress {found.name!r}: it {found.state}"
                message += f"; {_IF_LISTED[found.fit]}"
            yield Problem(
                alb.field, message, _remedy(found, alb, listed, review), subject=found.name
            )
    yield from _unmanaged_nginx(review)


def _remedy(found: Unlisted, alb: Alb, listed: list[str], review: Review) -> str:
    # The controller stops at the first Ingress that needs no change, so a new one goes first.
    names = f"`ingresses: [{', '.join([found.name, *listed[:10]])}]`"
    if len(listed) > 10:
        names = f"{found.name!r} first in `ingresses`"
    listing = f"set {names}" if alb.uses_list else f"replace `ingress` with {names}"
    if obstacle := review.derive(controller_of).one_alb_only:
        listing = f"upgrade Argo Rollouts and its CRDs to 1.6 or later ({obstacle}), and {listing}"
    elif alb.auto and alb.uses_list and found.edit:
        listing = "apply the Rollout again"
    elif len(listed) <= 10:
        listing += ", in that order"
    if found.edit:
        return f"{found.edit}, then {listing}."
    return f"{listing[0].upper()}{listing[1:]}."


def _unmanaged_nginx(review: Review) -> Iterator[Problem]:
    rollout = review.derive(rollout_of)
    listed, service = set(rollout.nginx_ingresses), rollout.stable
    if not listed or not service:
        return
    controller, nginx = review.derive(controller_of), rollout.routing["nginx"]
    prefix = nginx["annotationPrefix"].text or "nginx.ingress.kubernetes.io"
    listing = "list it with the others in `nginx.stableIngresses`, in place of `stableIngress`"
    if not nginx["stableIngress"].text:
        listing = "add it to `nginx.stableIngresses`"
    if controller.may_lack(SEVERAL_NGINX):
        listing = f"upgrade {controller.title} to 1.5 or later, and {listing}"
    for ingress in reaching(review.cluster, review.namespace, {service}):
        name = ingress.name
        if (
            name in listed
            or is_terminating(ingress.raw)
            or ingress.annotations.get(f"{prefix}/canary") == "true"
            or not is_of_router(ingress, "nginx", controller.nginx_classes, review.cluster)
        ):
            continue
        message = f"NGINX Ingress {name!r} is not managed by this Rollout: it "
        if not ingress.backends_to(service):
            message += f"reaches {service!r} only as its `defaultBackend`; "
            message += _IF_LISTED[Fit.DEGRADES]
            fix = f"Give it a rule whose backend is {service!r}, then {listing}."
        elif ingress.crashes_controller(service):
            message += f"has a `resource` backend ahead of its path to {service!r}; "
            message += _IF_LISTED[Fit.CRASHES]
            fix = f"Move the path to {service!r} ahead of it, then {listing}."
        else:
            message += f"sends all its requests to {service!r}"
            fix = f"{listing[0].upper()}{listing[1:]}."
        yield Problem(nginx, message, fix, subject=name)


@rule(
    "rollout-add-alb-ingresses",
    since="0.1",
    on=ROLLOUT,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    reads=ALB_NEEDS,
    fix="None needed. To keep Git and the cluster equal, run `servegate fix --write` on it.",
)
def rollout_add_alb_ingresses(review: Review) -> Iterator[Problem]:
    """Adds the application's other ALB Ingresses to a Rollout that asks for it.

    With the annotation `servegate.io/alb-ingresses: auto`, each Ingress that is safe to manage is
    put at the front of `alb.ingresses`: the controller stops at the first Ingress that needs no
    change, so one at the back would wait for the next release. A listed one that is waiting so
    is moved to the front too. `rollout-unmanaged-ingress` says why any other was left out.

    What was added is recorded in the annotation `servegate.io/added-alb-ingresses`, and is taken
    back once that Ingress is deleted or no longer safe to manage. `servegate serve` does both
    without a further apply.

    A Rollout that uses `alb.ingress` is not changed at admission. Its next apply would arrive with
    both fields, and turn it Degraded if servegate were down. `servegate fix` converts it.
    """
    value, ours = annotations_of(review.object).get(AUTO), ADDED_ALBS.ours(review)
    if value is None and ADDED_ALBS.annotation not in annotations_of(review.object):
        return
    alb = review.derive(alb_of)
    if alb is None or not alb.auto or not alb.uses_list:
        ADDED_ALBS.record(review.object, ())
        yield from _handed_over(review, ours) if value is None else _not_possible(review, value)
    elif not review.derive(controller_of).one_alb_only:
        yield Problem(alb.field, _list_safe_albs(alb, ours, review))


ADDING = Trigger(
    rollout_add_alb_ingresses, any_of(annotated(AUTO), annotated(ADDED_ALBS.annotation))
)


def _list_safe_albs(alb: Alb, ours: set[str], review: Review) -> str:
    """List the ALB Ingresses that are safe to add, and say what was done."""
    config = alb.config.mapping
    given = config["ingresses"]
    # The Ingresses that we added must qualify again, as if the manifest had come without them.
    config["ingresses"] = [name for name in given if text(name) not in ours]
    found = unlisted_albs(review)
    safe = [unlisted.name for unlisted in found if unlisted.fit is Fit.SAFE]
    added, gone = [name for name in safe if name not in ours], ours.difference(safe)
    # Ingresses added by an earlier apply keep their order, so that the same apply changes nothing.
    places = {name: place for place, name in enumerate(ADDED_ALBS.listed(review.old))}
    added.sort(key=lambda name: places.get(name, -1))
    names = added + [name for name in given if text(name) not in gone]
    waiting = _waiting_for_action(safe + alb.listed, alb, review)
    config["ingresses"] = sorted(names, key=lambda name: text(name) not in waiting)
    ADDED_ALBS.record(review.object, safe)
    done = []
    if added:
        done.append(f"added {quoted(added)} in front")
    elif config["ingresses"] != names:
        done.append(f"moved {quoted(sorted(waiting))} in front, to be given the weights at once")
    if gone:
        done.append(f"took back {quoted(sorted(gone))}, now deleted or no longer safe to manage")
    if left_out := [unlisted.name for unlisted in found if unlisted.fit is not Fit.SAFE]:
        done.append(f"left out {quoted(left_out)} (see rollout-unmanaged-ingress)")
    return ", and ".join(done) or "noted that the listed Ingresses are now your own"


def _handed_over(review: Review, ours: set[str]) -> Iterator[Problem]:
    """Report Ingresses that we added and no longer manage.

    A manifest that now lists them looks the same as one that Helm 3 has merged with our additions.
    """
    if ours:
        yield Problem(
            review.derive(rollout_of).routing.at("alb.ingresses"),
            f"still holds {quoted(sorted(ours))}, which servegate added and no longer looks after",
            "Unless your manifest lists the same, remove that with `kubectl edit`.",
            action=Action.WARN,
        )


def _waiting_for_action(names: list[str], alb: Alb, review: Review) -> set[str]:
    """The Ingresses that the controller has not written to yet, while it has to others."""
    written = {
        ingress.name: review.name in ingress.managers_of(alb.action_key)
        for ingress in existing(review.cluster, review.namespace, names)
    }
    return {name for name in written if not written[name]} if any(written.values()) else set()


def _not_possible(review: Review, value: object) -> Iterator[Problem]:
    alb = review.derive(alb_of)
    if value != "auto":
        why, fix = f"its value is {value!r}", "Set it to `auto`, or remove it."
    elif "alb" not in review.derive(rollout_of).routers:
        why, fix = "the Rollout does not route with an ALB", "Remove the annotation."
    elif alb is None or not alb.config["ingress"].text or alb.config["ingresses"]:
        return
    elif obstacle := review.derive(controller_of).one_alb_only:
        why, fix = obstacle, "Upgrade Argo Rollouts and its CRDs to 1.6 or later."
    else:
        why = "the Rollout uses `alb.ingress`, which cannot safely be changed at admission"
        fix = f"Write `ingresses: [{alb.listed[0]}]`, or run `servegate fix --write` on it."
    field = review.root["metadata"]["annotations"][AUTO]
    yield Problem(field, f"has no effect: {why}", fix, action=Action.WARN)
