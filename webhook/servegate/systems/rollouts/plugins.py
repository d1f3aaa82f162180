"""The plugins that a Rollout's controller has."""

from servegate.engine.cluster import Cluster, View
from servegate.engine.findings import Problem
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, namespace_of, text
from servegate.objects.wording import nearest, suggestion
from servegate.systems.rollouts.controller import CONTROLLER, CONTROLLER_NEEDS
from servegate.systems.rollouts.kinds import ROLLOUTS_CONFIG
from servegate.systems.rollouts.model import controller_of
from servegate.systems.rollouts.plugin_lists import LISTS, entries_in

# The plugin lists by their keys. None is a list that cannot be read.
Lists = dict[str, list[Json] | None]
CONFIG = f"ConfigMap {ROLLOUTS_CONFIG.only!r}"


def _by_namespace(cluster: Cluster) -> dict[str, Lists]:
    return {
        namespace_of(entry): {key: entries_in(text(entry, "data", key)) for key in LISTS}
        for entry in cluster.scan(ROLLOUTS_CONFIG)
    }


_CONFIGS = View(_by_namespace, reads=(ROLLOUTS_CONFIG,))
PLUGIN_NEEDS = (_CONFIGS, *CONTROLLER_NEEDS)


def configs_of(review: Review) -> list[Lists]:
    """The configurations that the controller may read. Empty if that is unknown."""
    configs = review.cluster.view(_CONFIGS)
    homes = {namespace_of(deployment) for deployment in review.derive(controller_of).deployments}
    if homes and review.cluster.supplies(ROLLOUTS_CONFIG):
        return [configs.get(home, {key: [] for key in LISTS}) for home in sorted(homes)]
    likely = CONTROLLER.config_homes(review.cluster, configs, review.namespace)
    return [configs[home] for home in sorted(homes & configs.keys()) or likely]


def unlisted(review: Review, field: Field, key: str, name: str, then: str) -> list[Problem]:
    """The problem, if no list of that key has the plugin. `then` completes "..., so"."""
    lists = [config[key] for config in review.derive(configs_of)]
    known = [text(entry, "name") for entries in lists for entry in entries or ()]
    if not lists or None in lists or name in known:
        return []
    fix = "List it there, in the controller's namespace, and restart the controller."
    if meant := nearest(name, known, 0.8):
        fix = f"{suggestion(meant)} {fix}"
    message = f"the plugin {name!r} is not under `{key}` in {CONFIG}, so {then}"
    return [Problem(field, message, fix, subject=f"{key} {name}")]
