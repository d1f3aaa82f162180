"""The canary Ingress that the controller makes for NGINX, and the classes of listed Ingresses."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Index,
    Json,
    Problem,
    Review,
    namespace_of,
    quoted,
    rule,
)
from servegate.systems.rollouts.alb import alb_of
from servegate.systems.rollouts.controller import CONTROLLER_NEEDS
from servegate.systems.rollouts.ingresses import (
    INGRESSES,
    ROUTER_CLASSES,
    Ingress,
    class_of,
    existing,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    ROUTER_TITLES,
    Rollout,
    controller_of,
    is_owner,
    rollout_of,
)

_QUALIFIERS = ("canary-by-header-value", "canary-by-header-pattern")
# The names that controllers give their class, for where no IngressClass is seen.
_OTHER_CLASSES = {"alb", "nginx", "traefik", "haproxy", "kong", "contour", "istio", "gce", "cilium"}


def _listed(obj: Json) -> Iterator[str]:
    rollout = Rollout(obj)
    return (f"{namespace_of(obj)}/{name}/{rollout.stable}" for name in rollout.nginx_ingresses)


_BY_INGRESS = Index(ROLLOUT, _listed)


@rule(
    "rollout-nginx",
    since="0.2",
    on=ROLLOUT,
    only_with=("nginx",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(INGRESSES, _BY_INGRESS),
    fix="Let the controller make the canary Ingress, from a stable one with only this "
    "application's paths.",
)
def rollout_nginx(review: Review) -> Iterator[Problem]:
    """The canary Ingress cannot be made, or NGINX would not use it as meant.

    The controller copies each rule that has the stable Service, with all its paths, to the Ingress
    `<rollout>-<ingress>-canary`, which it must own. It puts NGINX's prefix before each key of
    `additionalIngressAnnotations` (`rollout/trafficrouting/nginx/nginx.go`).
    """
    rollout = review.derive(rollout_of)
    if not (config := rollout.routing["nginx"]):
        return
    prefix = config["annotationPrefix"].text or "nginx.ingress.kubernetes.io"
    added = config["additionalIngressAnnotations"].entries
    keys = {
        str(entry.key).removeprefix(f"{prefix}/"): entry
        for entry in added + config["canaryIngressAnnotations"].entries
    }
    for field in added:
        if "/" in (key := str(field.key)) and not key.startswith(prefix):
            message = (
                f"becomes '{prefix}/{key}', which is no valid key, so the canary Ingress is refused"
            )
            yield Problem(field, message, "Move it to `canaryIngressAnnotations` (from 1.8).", key)
    for key in _QUALIFIERS:
        if key in keys and "canary-by-header" not in keys:
            yield Problem(
                keys[key], "does nothing without `canary-by-header`", "Name the header.", key
            )
    place = (review.cluster, review.namespace)
    for ingress in existing(*place, rollout.nginx_ingresses):
        title = f"Ingress {ingress.name!r}"
        for copy in existing(*place, [f"{review.name}-{ingress.name}"[:246] + "-canary"]):
            if not is_owner(review, copy.raw):
                message = (
                    f"Ingress {copy.name!r} exists and is not owned by this Rollout, so the "
                    "controller sets no weight"
                )
                yield Problem(
                    config, message, "Delete it; the controller makes its own.", copy.name
                )
        if ingress.annotations.get(f"{prefix}/canary") == "true":
            message = f"{title} is itself marked as a canary, so NGINX has no main Ingress to split"
            yield Problem(config, message, "Remove its canary annotations.", f"canary {title}")
        rules = Field(ingress.raw).select("spec.rules[]")
        if not all(entry["http"].given for entry in rules):
            message = f"{title} has a rule without `http`, which makes the controller panic"
            yield Problem(config, message, "Give that rule a path, or remove it.", f"http {title}")
        hosts = [
            {service.text for service in entry.select("http.paths[].backend.service.name")}
            for entry in rules
        ]
        if others := sorted(
            {service for host in hosts if rollout.stable in host for service in host}
            - {rollout.stable}
        ):
            yield Problem(
                config,
                f"the canary copy of {title} also holds its paths to {quoted(others)}; NGINX uses "
                "one canary for a path, so a second Rollout there gets no traffic",
                "Give each application an Ingress of its own.",
                f"paths {title}",
                action=None if _is_shared(review, ingress, others) else Action.AUDIT,
            )


def _is_shared(review: Review, ingress: Ingress, services: list[str]) -> bool:
    keys = (f"{review.namespace}/{ingress.name}/{service}" for service in services)
    return any(review.cluster.names(_BY_INGRESS, key) for key in keys)


@rule(
    "rollout-ingress-class",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(INGRESSES, ROUTER_CLASSES, *CONTROLLER_NEEDS),
    fix="Use the router of the Ingress's own controller, or list an Ingress of the right class.",
)
def rollout_ingress_class(review: Review) -> Iterator[Problem]:
    """A listed Ingress is served by another controller than the router's.

    The controller writes its annotations on any Ingress, and another ingress controller ignores
    them. A class of the right controller that `--alb-ingress-classes` or `--nginx-ingress-classes`
    omits is only recorded: weights work, but a change to that Ingress goes unnoticed
    (`ingress/ingress.go`).
    """
    rollout, alb = review.derive(rollout_of), review.derive(alb_of)
    for router, names in (("nginx", rollout.nginx_ingresses), ("alb", alb.listed if alb else [])):
        for ingress in existing(review.cluster, review.namespace, names):
            controller, name = review.derive(controller_of), class_of(ingress)
            flagged = controller.alb_classes if router == "alb" else controller.nginx_classes
            named = {name for value in flagged for name in value.split(",")} or {router}
            served_by = review.cluster.view(ROUTER_CLASSES).get(
                name, "" if name in _OTHER_CLASSES - {router} else None
            )
            field, start = (
                rollout.routing[router],
                f"Ingress {ingress.name!r} has the class {name!r}",
            )
            if name and served_by not in (None, router):
                message = (
                    f"{start}, whose controller does not read the weights for "
                    f"{ROUTER_TITLES[router]}"
                )
                # A fork of the router's controller has a name that we do not know.
                doubt = Action.AUDIT if router in name or name in named else None
                yield Problem(field, message, subject=ingress.name, action=doubt)
            elif name and controller.deployments and name not in named:
                message = f"{start}, which {controller.title} does not watch for changes"
                fix = f"Add --{router}-ingress-classes={name} to the controller."
                yield Problem(field, message, fix, ingress.name, action=Action.AUDIT)
