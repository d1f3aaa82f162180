"""What a template needs of the cluster: Secrets, plugins, and a controller that knows it."""

from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.authoring import (
    SECRET,
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    follow,
    keys_held,
    namespace_of,
    quoted,
    rule,
    text,
)
from servegate.platform.kubernetes.controllers import finder
from servegate.platform.kubernetes.deployments import environment
from servegate.systems.rollouts.analysis.dry_runs import (
    own_dry_runs,
)
from servegate.systems.rollouts.analysis.model import (
    ABORTS,
    DRY_RUN_FAILS,
    TEMPLATES,
    Metric,
    metrics_of,
)
from servegate.systems.rollouts.analysis.placeholders import is_open
from servegate.systems.rollouts.analysis.uses import ANALYSES_OR_TEMPLATE, USERS, runs_of
from servegate.systems.rollouts.controller import (
    CONTROLLER,
    CONTROLLER_NEEDS,
    container_of,
    controller_for,
)
from servegate.systems.rollouts.features import TEMPLATE_FIELDS
from servegate.systems.rollouts.kinds import ANALYSIS_TEMPLATE
from servegate.systems.rollouts.plugins import PLUGIN_NEEDS, unlisted

_ADDRESS = "ARGO_ROLLOUTS_PROMETHEUS_ADDRESS"
_DATADOG_KEYS = ("api-key", "app-key")
# By provider: the field that names its Secret, the default name, and the keys.
_CREDENTIALS: dict[object, tuple[str, str, tuple[str, ...]]] = {
    "datadog": ("secretRef.name", "datadog", _DATADOG_KEYS),
    "newRelic": ("profile", "newrelic", ("personal-api-key", "account-id")),
    "influxdb": ("profile", "influxdb", ("authToken", "address", "org")),
    "wavefront": ("profile", "wavefront-api-tokens", ()),
}
# Each Secret costs a call to the API server.
_MOST_SECRETS = 10


class _Install(NamedTuple):
    namespace: str
    # None if the controller takes its variables from a ConfigMap or a Secret.
    variables: frozenset[str] | None

    def may_have(self, variable: str) -> bool:
        return self.variables is None or variable in self.variables


def _installs(deployments: list[Json]) -> list[_Install]:
    found = []
    for deployment in deployments:
        container = container_of(deployment) or {}
        variables = (
            None if container.get("envFrom") else frozenset(environment(deployment, container))
        )
        found.append(_Install(namespace_of(deployment), variables))
    return found


_INSTALLS = finder(CONTROLLER, _installs, optional=True)


class _Wanted(NamedTuple):
    field: Field
    # Empty for the namespace of the run.
    namespace: str
    name: str
    keys: tuple[str, ...]


def _wanted(review: Review, spec: Field) -> Iterator[_Wanted]:
    for ref in spec.select("args[].valueFrom.secretKeyRef"):
        yield _Wanted(ref["name"], "", ref["name"].text, (ref["key"].text,))
    for provider in spec.select("metrics[].provider.*"):
        if provider.key not in _CREDENTIALS:
            continue
        at, default, keys = _CREDENTIALS[provider.key]
        named, installs = provider.at(at), review.cluster.view(_INSTALLS).at(review.namespace)
        if provider.key == "wavefront":
            keys = (provider["address"].text,)
        if provider.at("secretRef.namespaced").is_true:
            yield _Wanted(named, "", named.text, keys)
        elif len(installs) == 1 and installs[0].namespace:
            from_variables = provider.key == "datadog" and installs[0].may_have("DD_API_KEY")
            if named or not from_variables:
                yield _Wanted(named or provider, installs[0].namespace, named.text or default, keys)


def _secret_problems(review: Review, wanted: list[_Wanted], whose: str = "") -> Iterator[Problem]:
    distinct = {
        secret[1:]: secret for secret in wanted if secret.name and not is_open(secret.field)
    }
    for field, namespace, name, keys in list(distinct.values())[:_MOST_SECRETS]:
        secret = follow(review, field, SECRET, name=name, namespace=namespace, optional=True)
        then = f"{whose}{ABORTS}"
        yield from secret.missing(then, "Create it in that namespace.")
        held = keys_held(secret.object)
        lacking = [key for key in keys if key and key not in held and "{{" not in key]
        if secret.object and lacking:
            message = f"{secret.title} has no key {quoted(lacking)}, so {then}"
            yield Problem(field, message, "Add it, or correct the key.", secret.title)


@rule(
    "analysis-secret",
    since="0.2",
    on=(*TEMPLATES, *USERS),
    only_with=ANALYSES_OR_TEMPLATE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(SECRET, _INSTALLS, *TEMPLATES),
    fix="Create the Secret with those keys.",
)
def missing_secret(review: Review) -> Iterator[Problem]:
    """The Secret of an argument or of a provider is absent, or lacks a key.

    An argument's is in the Rollout's namespace. Those of Datadog, New Relic, InfluxDB and
    Wavefront are in the controller's (`analysis/analysis.go`, `metricproviders/`). It says
    nothing where servegate may not read Secrets.
    """
    if review.spec["metrics"] or review.spec["args"]:
        namespaced = text(review.object, "kind") == ANALYSIS_TEMPLATE.kind.name
        wanted = [
            secret for secret in _wanted(review, review.spec) if namespaced or secret.namespace
        ]
        yield from _secret_problems(review, wanted)
    # Only its user says where a cluster template's Secret is.
    of_others = [
        secret._replace(field=template.origin)
        for run in review.derive(runs_of)
        for template in run.templates
        if not template.reference.resource.namespaced
        for secret in _wanted(review, template.spec)
        if not secret.namespace and "{{" not in secret.name
    ]
    yield from _secret_problems(review, of_others, "with this template ")


def _after_errors(review: Review, metric: Metric) -> str:
    return DRY_RUN_FAILS if metric.name in review.derive(own_dry_runs) else ABORTS


@rule(
    "analysis-no-address",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.GATE,
    reads=(_INSTALLS,),
    fix=f"Set `address`, or {_ADDRESS} on the controller.",
)
def no_address(review: Review) -> Iterator[Problem]:
    """A Prometheus metric has no address, and the controller has no default.

    Each measurement is then an error (`metricproviders/prometheus/prometheus.go`).
    """
    for metric in review.derive(metrics_of):
        if metric.provider.key == "prometheus" and not (address := metric.provider["address"]):
            installs = review.cluster.view(_INSTALLS).at(review.namespace)
            if not any(install.may_have(_ADDRESS) for install in installs):
                unless = "" if installs else f", unless the controller sets {_ADDRESS}"
                message = f"there is no address, so {_after_errors(review, metric)}{unless}"
                yield Problem(address, message, subject=metric.name, uncertain=not installs)


@rule(
    "analysis-too-new",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=CONTROLLER_NEEDS,
    fix="Upgrade Argo Rollouts and its CRDs, or do without the field.",
)
def too_new(review: Review) -> Iterator[Problem]:
    """A template uses a field that the running release of Argo Rollouts does not have.

    The field is dropped or ignored, and a metric that loses its provider is an error
    (`pkg/apis/rollouts/v1alpha1/analysis_types.go`).
    """
    release = controller_for(
        review.object, review.namespace, review.cluster, review.settings
    ).release
    for at, feature in TEMPLATE_FIELDS.items():
        for field in review.spec.select(at) if release.lacks(feature) else ():
            message = f"`{field.key}` needs {feature.first}, and {release.described} ignores it"
            yield Problem(field, message, subject=at)


@rule(
    "analysis-plugin",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.MISSING,
    reads=PLUGIN_NEEDS,
    fix="List the plugin in the controller's ConfigMap.",
)
def unlisted_plugin(review: Review) -> Iterator[Problem]:
    """A metric uses a plugin that the controller's ConfigMap does not list.

    Each measurement is then an error (`metricproviders/plugin/client/client.go`).
    """
    for metric in review.derive(metrics_of):
        for plugin in metric.field.select("provider.plugin.*"):
            then = _after_errors(review, metric)
            yield from unlisted(review, plugin, "metricProviderPlugins", str(plugin.key), then)
