"""Several policies into the settings of one namespace."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from servegate.engine.cluster import Cluster, Unreadable
from servegate.engine.findings import Action, Category
from servegate.engine.kinds import NAMESPACE
from servegate.engine.rule import Rule
from servegate.engine.settings import DeclaredBackend, Kinds, Settings
from servegate.objects.raw import Json, labels_of, mapping, mappings, name_of, text
from servegate.objects.selectors import selects
from servegate.objects.versions import VersionRange
from servegate.policy.exceptions import ExceptionIndex
from servegate.policy.globs import narrowness
from servegate.policy.overrides import overridden
from servegate.policy.reading import ServingPolicy, custom_ids, read_policy

_NAME_LABEL = "kubernetes.io/metadata.name"


class PolicySet:
    def __init__(
        self,
        documents: Iterable[Json],
        rules: Mapping[str, Rule],
        backends: tuple[DeclaredBackend, ...] = (),
        controllers: tuple[VersionRange, ...] = (),
    ) -> None:
        """`backends` and `controllers` are those of the command line, which beat every policy's."""
        documents = list(documents)
        custom = {rule_id for document in documents for rule_id in custom_ids(document)}
        read = (read_policy(document, rules, custom) for document in documents)
        # The strongest first.
        self.policies = sorted(
            read, key=lambda policy: (policy.is_base, -(policy.priority or 0), policy.name)
        )
        self._usable = tuple(policy for policy in self.policies if policy.usable)
        self._selective = any(policy.selector for policy in self._usable)
        self._backends = backends
        self._controllers = {release.project.name: release for release in controllers}
        self.exceptions = ExceptionIndex(self._usable)
        self._merged: dict[tuple[ServingPolicy, ...], Settings] = {}

    def selecting(self, namespace: str, cluster: Cluster) -> tuple[ServingPolicy, ...]:
        """The policies of a namespace, strongest first. "" is for cluster-scoped kinds."""
        if not self._selective:
            return self._usable
        if not namespace:
            return tuple(
                policy for policy in self._usable if not _label_keys(policy.selector or {})
            )
        labels = _labels(namespace, cluster)
        return tuple(policy for policy in self._usable if selects(policy.selector or {}, labels))

    def unselected_in_doubt(self, namespace: str, cluster: Cluster) -> list[str]:
        """The policies left out of a namespace for labels that we have not seen."""
        if not self._selective or _namespace(namespace, cluster) is not None:
            return []
        selected = self.selecting(namespace, cluster)
        return [
            policy.name
            for policy in self._usable
            if policy not in selected and _label_keys(policy.selector or {}) - {_NAME_LABEL}
        ]

    def settings_for(self, namespace: str, cluster: Cluster, now: float) -> Settings:
        policies = self.selecting(namespace, cluster)
        if policies not in self._merged:
            self._merged[policies] = self._merge(policies)
        settings = self._merged[policies]
        if self.exceptions:
            search = partial(self.exceptions.candidates, policies, namespace, now)
            settings = replace(settings, exceptions=search)
        if namespace:
            return settings
        # The object may be a policy, which can name the custom rules of any other.
        custom = (rule for policy in self.policies for rule in policy.custom.values())
        return replace(settings, custom_rules=tuple(custom), now=now)

    def overridden(self, cluster: Cluster) -> dict[str, list[str]]:
        """By policy, the settings that lose to another's in the namespaces that exist."""
        namespaces = [""]
        if self._selective:
            with contextlib.suppress(Unreadable):
                namespaces += map(name_of, cluster.scan(NAMESPACE))
        return overridden({self.selecting(namespace, cluster) for namespace in namespaces})

    def _merge(self, policies: tuple[ServingPolicy, ...]) -> Settings:
        merged = Settings()
        actions: dict[str, Action] = {}
        categories: dict[Category, Action] = {}
        controllers: dict[str, VersionRange] = {}
        params: dict[str, dict[str, float]] = {}
        custom = {
            key: rule
            for serving_policy in reversed(policies)
            for key, rule in serving_policy.custom.items()
        }
        for policy in reversed(policies):
            merged = replace(
                merged,
                mode=policy.mode or merged.mode,
                rules_as_of=policy.rules_as_of or merged.rules_as_of,
                backends=merged.backends if policy.backends is None else tuple(policy.backends),
            )
            if policy.allow_ignore is not None:
                merged = replace(merged, allow_ignore=policy.allow_ignore)
            for (rule_id, name), value in policy.params.items():
                params.setdefault(rule_id, {})[name] = value
            for rule_id in policy.decided:
                if custom[rule_id] is policy.custom[rule_id]:
                    actions.pop(rule_id, None)
            actions |= policy.actions
            categories |= policy.categories
            controllers |= policy.controllers
        return replace(
            merged,
            backends=self._backends or merged.backends,
            controllers=tuple((controllers | self._controllers).values()),
            actions=actions,
            globs=_globs(policies),
            categories=categories,
            uncategorised=frozenset(key for key, rule in custom.items() if not rule.has_category),
            params=params,
            custom_rules=tuple(custom[rule_id] for rule_id in sorted(custom)),
        )


def globs_on(
    policies: Sequence[ServingPolicy],
) -> Iterator[tuple[str, Kinds, ServingPolicy, str]]:
    """Each rule id that a glob tunes, with the kinds, the policy and the glob, the strongest first.

    An action that is written in a custom rule counts as set by its id.
    """
    defining = {key: policy for policy in reversed(policies) for key in policy.custom}
    decided = {key for key, policy in defining.items() if key in policy.decided}
    for policy in policies:
        for glob in sorted(sorted(policy.globs), key=narrowness, reverse=True):
            for rule_id, kinds in policy.reach[glob].items():
                if rule_id not in decided:
                    yield rule_id, kinds, policy, glob


def _globs(policies: Sequence[ServingPolicy]) -> dict[str, tuple[tuple[Kinds, Action], ...]]:
    found: dict[str, tuple[tuple[Kinds, Action], ...]] = {}
    for rule_id, kinds, policy, glob in globs_on(policies):
        found[rule_id] = (*found.get(rule_id, ()), (kinds, policy.globs[glob]))
    return found


def _namespace(name: str, cluster: Cluster) -> Json | None:
    with contextlib.suppress(Unreadable):
        # A namespace made earlier in the same apply may not have reached the cache.
        return cluster.get(NAMESPACE, "", name) or cluster.fetch(NAMESPACE, "", name)
    return None


def _labels(namespace: str, cluster: Cluster) -> Json:
    return {**labels_of(_namespace(namespace, cluster)), _NAME_LABEL: namespace}


def _label_keys(selector: Json) -> set[str]:
    terms = mappings(selector, "matchExpressions")
    return {*mapping(selector, "matchLabels"), *(text(term, "key") for term in terms)}
