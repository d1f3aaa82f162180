"""What is installed, read when a check first asks."""

from functools import cached_property

from servegate.commands.chart_policy import UNREAD, add_chart_policy
from servegate.commands.inventory import Inventory
from servegate.engine.cluster import Resource, Unreadable
from servegate.engine.kinds import DEPLOYMENT
from servegate.engine.scope import SELECTOR, in_scope
from servegate.engine.settings import Mode
from servegate.identity import DEFAULT_NAMESPACE, NAME
from servegate.kube.client import Client
from servegate.kube.registration import CONFIGURATIONS
from servegate.objects.raw import Json, mapping, mappings, text
from servegate.platform.kubernetes.deployments import arguments_of, containers_of, flag_values
from servegate.policy.source import Policies
from servegate.systems.catalog import SYSTEMS

_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class Installation:
    def __init__(self, api: Client, namespace: str | None, policies: Policies) -> None:
        """The files of `policies` are taken as if they had been applied."""
        self.api = api
        self.policies = policies
        # Why the policy of Helm's values is not in `cluster`, once that has been read.
        self.policy_error: Unreadable | None = None
        self._namespace = namespace

    @cached_property
    def configurations(self) -> dict[Resource, Json | None]:
        return {resource: self.api.get(resource, "", NAME) for resource in CONFIGURATIONS}

    @property
    def webhooks(self) -> list[Json]:
        stored = self.configurations.values()
        return [
            webhook for configuration in stored for webhook in mappings(configuration, "webhooks")
        ]

    @cached_property
    def namespace(self) -> str:
        if self._namespace:
            return self._namespace
        called = (
            text(webhook, "clientConfig", "service", "namespace") for webhook in self.webhooks
        )
        return next(filter(None, called), DEFAULT_NAMESPACE)

    @cached_property
    def deployment(self) -> Json | None:
        return self.api.get(DEPLOYMENT, self.namespace, NAME)

    @property
    def pod(self) -> Json:
        return mapping(self.deployment, "spec", "template", "spec")

    @property
    def arguments(self) -> list[str]:
        return [
            word
            for container in containers_of(self.deployment or {})
            for word in arguments_of(container)
        ]

    def flag(self, name: str) -> str:
        """The flag's value in the Deployment, or empty."""
        values = [
            v
            for container in containers_of(self.deployment or {})
            for v in flag_values(container, name)
        ]
        return values[-1] if values else ""

    @property
    def systems(self) -> list[str]:
        """The systems that the Deployment names with --system. Empty means all."""
        containers = containers_of(self.deployment or {})
        return [name for container in containers for name in flag_values(container, "system")]

    @property
    def own_ca(self) -> bool:
        return not self.flag("tls-cert")

    @property
    def logs(self) -> str:
        return f"`kubectl -n {self.namespace} logs deploy/{NAME}`"

    @cached_property
    def cluster(self) -> Inventory:
        doctor_checks = (check for system in SYSTEMS for check in system.doctor_checks)
        needs = [
            *Policies.needs,
            *(need for check in doctor_checks for need in check.reads),
            SELECTOR,
        ]
        inventory = Inventory(self.api, needs)
        self.policy_error = add_chart_policy(inventory, self.policies, self._namespace or "")
        inventory.unread.pop(UNREAD, None)
        return inventory

    def covers(self, namespace: str) -> bool:
        return in_scope(namespace, self.cluster)

    def observes(self, namespace: str) -> bool:
        return self.policies.settings_for(namespace, self.cluster).mode is Mode.OBSERVE

    def may(self, verb: str, group: str, resource: str, name: str = "", *, at: str = "") -> bool:
        """Whether servegate's ServiceAccount may do this, in namespace `at` or everywhere."""
        plural, _, subresource = resource.partition("/")
        account = text(self.pod, "serviceAccountName") or NAME
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{self.namespace}"]
        question = {
            "user": f"system:serviceaccount:{self.namespace}:{account}",
            "groups": [*groups, "system:authenticated"],
            "resourceAttributes": {
                "verb": verb,
                "group": group,
                "resource": plural,
                "subresource": subresource,
                "name": name,
                "namespace": at,
            },
        }
        answer = self.api.request("POST", _ACCESS_REVIEWS, body={"spec": question})
        return mapping(answer, "status").get("allowed") is True
