"""The policy of the chart's values. The webhook reads it from a file, so no list returns it."""

from dataclasses import replace

from servegate.commands.inventory import Inventory
from servegate.documents.read import Document, read_text
from servegate.engine.cluster import Resource, Unreadable
from servegate.engine.kinds import DEPLOYMENT
from servegate.engine.scope import MUTATING
from servegate.identity import DEFAULT_NAMESPACE, NAME
from servegate.kube.client import ApiError, Client
from servegate.objects.raw import Json, Kind, mappings, name_of, text
from servegate.platform.kubernetes.deployments import containers_of, flag_values
from servegate.policy.reading import CHART_POLICY, read_policy
from servegate.policy.source import Policies
from servegate.results import CHART_POLICY_UNREAD
from servegate.rules.registry import built_in_rules

UNREAD = CHART_POLICY_UNREAD

_KEY = "policy.yaml"
_FILE = f"/etc/servegate/config/{_KEY}"
_CONFIG_MAP = Resource(Kind("", "ConfigMap"), "configmaps", ("v1",))
_OWN_DEPLOYMENT = replace(DEPLOYMENT, only=NAME)


class InvalidChartPolicy(Unreadable):
    """The chart's policy is invalid. Running replicas keep an earlier form, which we cannot see."""


def add_chart_policy(
    inventory: Inventory, policies: Policies, namespace: str = ""
) -> Unreadable | None:
    """Add the chart's policy to the stored ones. A failure is noted in `inventory.unread` too.

    As in the webhook, it replaces a stored policy of the same name, and a file of `policies`
    replaces it. `namespace` is servegate's own, if the user has named it.
    """
    given = {name_of(document.object) for document in policies.documents}
    if CHART_POLICY in given:
        return None
    try:
        files, written = _installed(inventory.api, namespace)
        for document in parse_chart_policy(written):
            inventory.add(document.object)
        if (others := sorted(files - {_FILE})) and not given:
            raise Unreadable(f"it is in the Pod's {', '.join(others)}; pass a copy with --policy")
    except Unreadable as error:
        inventory.unread[UNREAD] = str(error)
        return error
    return None


def _installed(api: Client, namespace: str) -> tuple[set[str], str]:
    """The webhook's --policy files, and the text of the chart's."""
    try:
        # Anyone can have a ConfigMap of this name. Only an admin can register the webhooks.
        namespace = namespace or _called_namespace(api)
        deployments = list(api.list(_OWN_DEPLOYMENT, namespace))
        files = _policy_files(deployments)
        if deployments and _FILE not in files:
            return files, ""
        written = text(api.get(_CONFIG_MAP, namespace, NAME), "data", _KEY)
    except ApiError as error:
        # A role that may list Deployments can at least see that there is nothing to read.
        if error.status == 403 and not _policy_files(list(api.list(_OWN_DEPLOYMENT))):
            return set(), ""
        raise
    if deployments and not written:
        raise Unreadable(f"ConfigMap {namespace}/{NAME} is missing, or has no policy.yaml")
    return files, written


def _called_namespace(api: Client) -> str:
    webhooks = mappings(api.get(MUTATING, "", NAME), "webhooks")
    called = (text(webhook, "clientConfig", "service", "namespace") for webhook in webhooks)
    return next(filter(None, called), DEFAULT_NAMESPACE)


def _policy_files(deployments: list[Json]) -> set[str]:
    containers = (
        container for deployment in deployments for container in containers_of(deployment)
    )
    return {value for container in containers for value in flag_values(container, "policy")}


def parse_chart_policy(written: str) -> list[Document]:
    inputs = read_text(written)
    policies = [document.object for document in inputs.documents]
    causes = [problem.cause for problem in inputs.problems]
    causes += [
        str(flaw) for policy in policies for flaw in read_policy(policy, built_in_rules()).flaws
    ]
    if causes:
        raise InvalidChartPolicy(f"the policy of Helm's values is invalid: {'; '.join(causes)}")
    return inputs.documents
