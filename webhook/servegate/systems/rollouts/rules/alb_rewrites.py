"""ALB fixes that only files can take, and the list form that no webhook ever sees."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Index,
    Json,
    Problem,
    Review,
    Stage,
    annotations_of,
    namespace_of,
    quoted,
    rule,
    safe,
    text,
    unsafe,
)
from servegate.platform.ingress.kinds import INGRESS
from servegate.systems.rollouts.alb import (
    ALB_NEEDS,
    AUTO,
    LISTENER_OR_SERVICE_PORT,
    Fit,
    alb_of,
    read_alb,
    unlisted_albs,
)
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.ingresses import (
    USE_ANNOTATION,
    Ingress,
    port_of,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import controller_of, rollout_of

_NAMES = ("ingress", "ingresses")
_COMMIT = "None needed: commit the output."


def _differing(entries: list[Json]) -> list[str]:
    keys = dict.fromkeys(key for entry in entries for key in entry if key not in _NAMES)
    return [key for key in keys if any(entry.get(key) != entries[0].get(key) for entry in entries)]


def _is_list_of_ingresses(entries: list[Json]) -> bool:
    return bool(entries) and all(
        text(entry, "ingress") and not entry.get("ingresses") for entry in entries
    )


@rule(
    "rollout-alb-list",
    since="0.1",
    on=ROLLOUT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=CONTROLLER_NEEDS,
    fix="Write one `alb` object, with the names under `ingresses` and one `servicePort`.",
)
def rollout_alb_list(review: Review) -> Iterator[Problem]:
    """`alb`, or a list of its Ingresses, has a shape that the API server rejects.

    `alb` as a list of `{ingress, servicePort}` was proposed in argoproj/argo-rollouts#710 and
    never built, and `ingresses` holds only names. The API server answers with a schema error
    before any webhook can help, so only `servegate check` reports this. `servegate fix`
    rewrites a list under `alb` if its entries agree.
    """
    alb = review.derive(rollout_of).routing["alb"]
    if not isinstance(entries := alb.value, list):
        yield from _misshapen_names(alb, review)
        return
    message, fix = "is a list, which the API server rejects: `alb` is one object", ""
    if _is_list_of_ingresses(entries):
        names = ", ".join(dict.fromkeys(entry["ingress"] for entry in entries))
        fix = f"Write one `alb` with `ingresses: [{names}]`"
        if differing := _differing(entries):
            message += f", and all its Ingresses share one {quoted(differing)}"
            fix += f". {LISTENER_OR_SERVICE_PORT}" if "servicePort" in differing else "."
        elif obstacle := review.derive(controller_of).one_alb_only:
            fix += f", after an upgrade to 1.6 or later: {obstacle}."
        else:
            fix += ", or let `servegate fix` do it."
    yield Problem(alb, message, fix)


def _takes_several(review: Review) -> bool:
    return not review.derive(controller_of).one_alb_only


def _misshapen_names(alb: Field, review: Review) -> Iterator[Problem]:
    rejected = "which the API server rejects"
    fix = "Write the names alone, as `ingresses: [first, second]`."
    one, several = alb["ingress"], alb["ingresses"]
    if isinstance(one.value, list):
        movable = one and all(name.text for name in one) and not several.given
        remedy = safe(one.move(several)) if movable and _takes_several(review) else None
        yield Problem(one, f"is a list, {rejected}", fix, "ingress", remedy=remedy)
    if several.objects:
        message = f"holds objects, {rejected}: an Ingress has no settings of its own there"
        yield Problem(several, message, f"{fix} {LISTENER_OR_SERVICE_PORT}", "ingresses")
    elif not isinstance(several.value, list | None):
        is_name = re.fullmatch(r"[\w.-]+", several.text)
        remedy = safe(several.set([several.text])) if is_name and _takes_several(review) else None
        yield Problem(several, f"is not a list, {rejected}", fix, "ingresses", remedy=remedy)


@rule(
    "rollout-rewrite-alb",
    since="0.1",
    on=ROLLOUT,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    stage=Stage.FIX,
    order=10,
    reads=CONTROLLER_NEEDS,
    fix=_COMMIT,
)
def rollout_rewrite_alb(review: Review) -> Iterator[Problem]:
    """In `fix` and `render` only, rewrites a Rollout's `alb` to use `ingresses`.

    It converts `alb` written as a list, if the entries differ in nothing but `ingress`. On a
    Rollout annotated `servegate.io/alb-ingresses: auto` it also converts a single `ingress`, so
    that further Ingresses can be added. Nothing is changed for a controller older than 1.6.
    """
    alb = review.derive(rollout_of).routing["alb"]
    if isinstance(written := alb.value, list):
        entries, was = written, "the list"
    elif annotations_of(review.object).get(AUTO) == "auto":
        entries, was = [written], "`ingress`"
    else:
        return
    if review.derive(controller_of).one_alb_only:
        return
    if _is_list_of_ingresses(entries) and not _differing(entries):
        names = list(dict.fromkeys(entry["ingress"] for entry in entries))
        shared = {key: value for key, value in entries[0].items() if key not in _NAMES}
        yield Problem(
            alb,
            f"rewrote {was} as `ingresses` with {quoted(names)}",
            remedy=safe(alb.set({"ingresses": names, **shared})),
        )


def _action_keys(rollout: Json) -> Iterator[str]:
    alb = read_alb(rollout)
    if alb and alb.auto and alb.uses_list:
        yield f"{namespace_of(rollout)}/{alb.action_service}"


_AUTO_ROLLOUTS = Index(ROLLOUT, _action_keys)


@rule(
    "rollout-rewrite-ingress",
    since="0.1",
    on=INGRESS,
    action=Action.MUTATE,
    category=Category.TRAFFIC,
    stage=Stage.FIX,
    order=20,
    reads=(_AUTO_ROLLOUTS, *ALB_NEEDS),
    fix=_COMMIT,
)
def rollout_rewrite_ingress(review: Review) -> Iterator[Problem]:
    """In `fix` and `render` only, moves an ALB Ingress's backend to `use-annotation`.

    An ALB reads a Rollout's weights only for a backend with the port name `use-annotation`. For a
    Rollout annotated `servegate.io/alb-ingresses: auto`, this edits the backends that lead to its
    Service on `servicePort`, if the Rollout then manages the Ingress. A backend on another port
    is left alone, since its requests would move to `servicePort`.
    """
    ingress = Ingress(review.object)
    for service in ingress.backends:
        owners = review.cluster.lookup(_AUTO_ROLLOUTS, f"{review.namespace}/{service}")
        if len(owners) != 1:
            continue
        owner = Review(owners[0], None, review.namespace, review.cluster, review.settings)
        if moved := _movable(ingress, owner):
            backends = review.spec.select("rules[].http.paths[].backend")
            ports = [backend.at("service.port") for backend in backends if backend.value in moved]
            yield Problem(
                review.spec["rules"],
                f"moved the backend {service!r} to `{USE_ANNOTATION}`, for Rollout {owner.name!r}",
                subject=service,
                remedy=unsafe(*(port.set({"name": USE_ANNOTATION}) for port in ports)),
            )


def _movable(ingress: Ingress, owner: Review) -> list[Json]:
    alb, name = owner.derive(alb_of), ingress.name
    if alb is None or owner.derive(controller_of).one_alb_only:
        return []
    if name not in alb.listed:
        fit = next(
            (unlisted.fit for unlisted in unlisted_albs(owner) if unlisted.name == name), None
        )
        # An action that lies unused now would come alive, and may keep the Ingress out.
        dormant = alb.action_key in ingress.annotations
        ours = ingress.managers_of(alb.action_key) == [owner.name]
        if fit is not Fit.SAFE and (fit is not Fit.NO_EFFECT or (dormant and not ours)):
            return []
    service = alb.action_service
    return [
        backend
        for backend in ingress.backends_to(service)
        if alb.is_service_port(service, port_of(backend), owner.namespace, owner.cluster)
    ]
