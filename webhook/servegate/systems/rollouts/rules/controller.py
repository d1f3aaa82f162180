"""Whether a controller takes the Rollout, and whether what is around it lets it do its work."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    dig,
    nameable,
    quoted,
    rule,
    text,
)
from servegate.platform.checks.gitops import gitops_reverts
from servegate.platform.ingress.router_kinds import APISIX_ROUTE
from servegate.platform.kubernetes.permissions import (
    PERMISSION_NEEDS,
    account_of,
    lacking,
    rules_of,
)
from servegate.systems.rollouts.controller import (
    CONTROLLER_NEEDS,
    CONTROLLERS,
    INSTANCE_LABEL,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import controller_of, rollout_of
from servegate.systems.rollouts.plugin_lists import ROUTER_PLUGINS, STEP_PLUGINS
from servegate.systems.rollouts.plugins import CONFIG, PLUGIN_NEEDS, configs_of, unlisted
from servegate.systems.rollouts.weighted import weighted_objects

_PLUGIN_NAME = re.compile(r"[a-zA-Z0-9-]+/[\w.-]+", re.ASCII)
_EDITS = ("get", "update")


@rule(
    "rollout-no-controller",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.MISSING,
    reads=CONTROLLER_NEEDS,
    fix="Match the controller's instance id and namespace, or run a controller for this Rollout.",
)
def rollout_no_controller(review: Review) -> Iterator[Problem]:
    """No running controller takes this Rollout, so it never gets a status or a pod.

    A controller takes only Rollouts whose label `argo-rollouts.argoproj.io/controller-instance-id`
    equals its `--instance-id`, or with none only those without the label. With `--namespaced` it
    sees one namespace (`cmd/rollouts-controller/main.go`). Nothing is said where no controller is
    seen, since one may run outside the cluster.
    """
    scopes = review.cluster.view(CONTROLLERS).at(review.namespace)
    if not scopes or any("$(" in part for scope in scopes for part in scope):
        return
    controller, label = (
        review.derive(controller_of),
        review.root["metadata"]["labels"][INSTANCE_LABEL],
    )
    if not controller.deployments:
        if here := sorted(
            instance for instance, place in scopes if place in ("", review.namespace)
        ):
            ids = " or ".join(repr(instance) if instance else "none" for instance in here)
            message = (
                f"the instance id is {repr(label.text) if label.text else 'not set'}, and the "
                f"controllers of this namespace take only {ids}"
            )
            yield Problem(label, message)
        else:
            watched = quoted(nameable(review.cluster, sorted({place for _, place in scopes})))
            yield Problem(
                review.root.at("metadata.namespace"),
                f"is {review.namespace!r}, and the controllers watch only {watched}",
            )
    elif all(dig(deployment, "spec", "replicas") == 0 for deployment in controller.deployments):
        message = f"its controller, {controller.evidence}, is scaled to 0"
        yield Problem(
            review.spec, message, "Scale the controller up.", once_per=controller.evidence
        )


@rule(
    "rollout-plugin",
    since="0.2",
    on=ROLLOUT,
    only_with=("plugins", "plugin"),
    action=Action.WARN,
    category=Category.MISSING,
    reads=PLUGIN_NEEDS,
    fix="List the plugin in the ConfigMap `argo-rollouts-config` of the controller's namespace, "
    "and restart the controller.",
)
def rollout_plugin(review: Review) -> Iterator[Problem]:
    """The controller does not have a router or step plugin that the Rollout names.

    It loads only what its ConfigMap lists, by exact name, and skips a step plugin that is disabled
    there. A list that it cannot read keeps it from starting (`utils/config/config.go`).
    """
    rollout = review.derive(rollout_of)
    routers, steps = (
        rollout.routing["plugins"].entries,
        rollout.canary.select("steps[].plugin.name"),
    )
    if not routers and not steps:
        return
    configs = review.derive(configs_of)
    for router in routers:
        yield from unlisted(
            review, router, ROUTER_PLUGINS, str(router.key), "no weight is ever set"
        )
    disabled = {
        text(plugin, "name")
        for config in configs
        for plugin in config[STEP_PLUGINS] or ()
        if plugin.get("disabled")
    }
    for name, field in {step.text: step for step in steps}.items():
        yield from unlisted(review, field, STEP_PLUGINS, name, "the release stops at this step")
        if name in disabled:
            message = f"the plugin {name!r} is disabled in {CONFIG}, so the step passes unrun"
            yield Problem(field, message, "Enable it, or remove the step.", f"disabled {name}")
    for key, entries in (item for config in configs for item in config.items()):
        if entries is None or not all(
            _PLUGIN_NAME.fullmatch(text(entry, "name")) and entry.get("location")
            for entry in entries
        ):
            yield Problem(
                (routers or steps)[0],
                f"`{key}` in {CONFIG} is malformed, so the controller cannot start",
                "Write it as a YAML list, each entry with a `name` such as owner/plugin and a "
                "`location`.",
                key,
                once_per=key,
            )


@rule(
    "rollout-permissions",
    since="0.2",
    on=ROLLOUT,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(*PERMISSION_NEEDS, *CONTROLLER_NEEDS),
    fix="Bind a role with these verbs to the controller's ServiceAccount.",
)
def rollout_permissions(review: Review) -> Iterator[Problem]:
    """The controller may not change the route that the Rollout names.

    Its stock role has nothing for the Gateway API, and lacks `create` on ApisixRoutes, which a
    header step needs (`manifests/role/argo-rollouts-clusterrole.yaml`). This is checked only where
    the roles of the controller's ServiceAccount can be seen.
    """
    rollout, needed = review.derive(rollout_of), {}
    for field, resource, namespace, name in review.derive(weighted_objects):
        verbs: tuple[str, ...] = _EDITS if name else (*_EDITS, "list")
        if resource is APISIX_ROUTE and rollout.route_steps:
            verbs = (*verbs, "create", "delete")
        needed[resource, namespace] = field, verbs
    for (resource, namespace), (field, verbs) in needed.items():
        for deployment in review.derive(controller_of).deployments:
            if lacked := lacking(rules_of(review.cluster, deployment, namespace), resource, verbs):
                account = "/".join(account_of(deployment))
                message = (
                    f"the controller's ServiceAccount {account} may not {', '.join(lacked)} "
                    f"{resource} in namespace {namespace!r}, so the release stalls"
                )
                yield Problem(field, message, subject=f"{resource} {namespace}")


rollout_gitops_reverts = gitops_reverts.reported_as(
    "rollout-gitops-reverts", since="0.2", on=ROLLOUT
)
