"""A live cluster as the runner's source, read no further than the rules in force need."""

from collections.abc import Callable, Iterable

from servegate.engine.cluster import Need
from servegate.engine.evaluate import Engine
from servegate.engine.rule import RELEASES
from servegate.kube.client import Client
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine
from servegate.run.chart_policy import add_chart_policy
from servegate.run.inventory import Inventory, Progress


def read_cluster(
    api: Client,
    needs_of: Callable[[Engine], Iterable[Need]],
    *policies: Policies,
    namespace: str = "",
    progress: Progress = lambda step, count: None,
) -> tuple[Inventory, Engine]:
    """With the rules that some of `policies` lets run. The chart's policy joins the first."""
    engine = built_in_engine()
    # The policies, which say how much more there is to read, are among the first release's needs.
    first = needs_of(engine.as_of(RELEASES[0]))
    inventory = Inventory(api, first, namespace, progress, later=needs_of(engine))
    add_chart_policy(inventory, policies[0])
    releases = (each.newest_release(inventory, namespace) for each in policies)
    engine = engine.as_of(max(releases, key=RELEASES.index))
    inventory.read(needs_of(engine))
    return inventory, engine
