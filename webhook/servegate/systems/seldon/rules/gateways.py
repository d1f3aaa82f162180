"""What the operator writes for Istio and for Ambassador, and which operator does."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    NAMESPACE,
    Action,
    Category,
    Field,
    Index,
    Json,
    Problem,
    Review,
    Unreadable,
    name_of,
    namespace_of,
    quoted,
    rule,
    text,
)
from servegate.platform.checks.routes import route_unattached
from servegate.platform.expansion.shared_check import including
from servegate.systems.seldon.annotations import BREAKERS, HEADER, REGEX_HEADER, written
from servegate.systems.seldon.controller import (
    CONTROLLER_ID,
    INGRESS_NEEDS,
    OPERATOR_NEEDS,
    OPERATORS,
    operators_of,
)
from servegate.systems.seldon.faults import fault, go_integer, ignored
from servegate.systems.seldon.features import SEVERAL_HOSTS
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    ingress,
    operator,
    operator_variable,
    predictors,
    release,
    setting,
)

_GATEWAY, _HOST = "seldon.io/istio-gateway", "seldon.io/istio-host"
_PREFIX = "seldon.io/ambassador-service-name"


@including(route_unattached)
@rule(
    "seldon-istio-gateway",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Name a Gateway as `namespace/name`, in `seldon.io/istio-gateway` or the operator's "
    "ISTIO_GATEWAY.",
)
def istio_gateway(review: Review) -> Iterator[Problem]:
    """The route is bound to a Gateway that is not there, or that does not take its host.

    The SeldonDeployment is Available, and the gateway answers 404. Istio looks for a bare name in
    the model's namespace, not in the operator's or its own.
    """
    own, host = setting(review, _GATEWAY), setting(review, _HOST)
    name = own.text or operator_variable(review, "ISTIO_GATEWAY")
    if not (name or host.text) or not review.derive(ingress).may_have("istio"):
        return
    field = own if own.text else review.root["metadata"]["namespace"]
    hosts = [name.strip() for name in host.text.split(",")] if host.text else ["*"]
    if len(hosts) > 1 and release(review).lacks(SEVERAL_HOSTS):
        message = f"is a list, which Seldon splits only from {SEVERAL_HOSTS.first}"
        yield fault(host, f"{message}, so Istio refuses the route", "Name one host.")
    elif any("/" in name or ":" in name for name in hosts):
        yield fault(
            host, "is not a host name, so Istio refuses the route", "Leave out scheme and port."
        )
    elif name == "mesh":
        if hosts == ["*"]:
            yield fault(field, "Istio refuses the host '*' for the mesh", f"Set `{_HOST}`.")
    elif name and "," in name:
        yield fault(field, "is a list of Gateways, so Istio refuses the route", "Name one.")


@rule(
    "seldon-istio-retries-timeout",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("seldon.io/istio-retries-timeout",),
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Set `seldon.io/istio-retries`, and a timeout of 1 or more, in seconds.",
)
def retries_timeout(review: Review) -> Iterator[Problem]:
    """The timeout of Istio's retries is ignored, or refused.

    It is written only with retries above 0, and Istio refuses a route with a timeout of 0.
    """
    timeout = setting(review, "seldon.io/istio-retries-timeout")
    if not timeout.text:
        return
    retries, seconds = setting(review, "seldon.io/istio-retries").text, go_integer(timeout.text)
    if (count := go_integer(retries or "0")) is not None and count <= 0:
        yield fault(timeout, "is ignored without retries", action=Action.AUDIT)
    elif count and seconds is not None and seconds < 1:
        yield fault(timeout, f"is {seconds}, so Istio refuses the route")


@rule(
    "seldon-ambassador-invalid",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=INGRESS_NEEDS,
    fix="Use a whole number without a unit.",
)
def ambassador_invalid(review: Review) -> Iterator[Problem]:
    """The operator cannot build Ambassador's Mappings, and so makes no pods.

    Retries, circuit breakers and the REST timeout must be integers. With AMBASSADOR_VERSION=v2 it
    takes one header, and AMBASSADOR_SINGLE_NAMESPACE makes a name that Kubernetes refuses. It warns
    of an AMBASSADOR_VERSION that is neither v1 nor v2 (`controllers/ambassador`).
    """
    serving = review.derive(operator)
    if serving and serving.ambassador and (mode := serving.unknown_mode) is not None:
        message = f"the operator's AMBASSADOR_VERSION is {mode!r}, on which it fails"
        fix = "Ask a cluster admin to set `ambassador.version` to v1 or v2."
        yield fault(review.spec, message, fix, action=Action.WARN, once_per=serving.evidence)
    single = operator_variable(review, "AMBASSADOR_SINGLE_NAMESPACE") == "true"
    if not (review.derive(written) or single):
        return
    ambassador = review.derive(ingress).named("ambassador")
    if ambassador is None:
        return
    as_objects = ambassador.version == "v2"
    if not as_objects and setting(review, "seldon.io/ambassador-config").text:
        return
    for name in ("rest-timeout", "ambassador-retries", *BREAKERS):
        field = setting(review, f"seldon.io/{name}")
        is_read = field.text or (field.value == "" and name not in BREAKERS)
        if is_read and go_integer(field.text) is None:
            yield fault(field, f"is {field.text!r}, on which the operator fails")
    if as_objects and (header := setting(review, HEADER)).text.count(":") > 1:
        yield fault(
            header, "has several colons, on which the operator fails", "Write one `name:value`."
        )
    if as_objects and single:
        message = "with AMBASSADOR_SINGLE_NAMESPACE the operator gives a Mapping an invalid name"
        fix = "Ask a cluster admin to turn `ambassador.singleNamespace` off."
        yield fault(review.spec, message, fix, action=Action.WARN, once_per=ambassador.evidence)


def _prefix_key(deployment: Json) -> Iterator[str]:
    """The path under which Ambassador serves it, with what tells its requests apart."""
    root = Field(deployment)
    merged = root["metadata"]["annotations"].mapping | root["spec"]["annotations"].mapping
    prefix = text(merged, _PREFIX) or name_of(deployment)
    apart = [text(merged, key) for key in (HEADER, "seldon.io/ambassador-id")]
    if not text(merged, "seldon.io/ambassador-config"):
        yield "/".join([prefix, *apart])


_BY_PREFIX = Index(
    SELDON_DEPLOYMENT,
    lambda deployment: [f"{namespace_of(deployment)}/{key}" for key in _prefix_key(deployment)],
)


@rule(
    "seldon-ambassador-setting",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(_BY_PREFIX, *INGRESS_NEEDS),
    fix="Remove it.",
)
def ambassador_setting(review: Review) -> Iterator[Problem]:
    """An annotation makes Ambassador route otherwise than it reads.

    With AMBASSADOR_VERSION=v2 the operator reads neither `ambassador-config` nor `grpc-timeout` for
    its Mappings. Otherwise each predictor's Service gets the same `ambassador-config`, without
    weights. Two objects under one `ambassador-service-name` share its requests.
    """
    if not review.derive(written) or not (ambassador := review.derive(ingress).named("ambassador")):
        return
    custom, grpc = (
        setting(review, f"seldon.io/{key}") for key in ("ambassador-config", "grpc-timeout")
    )
    if custom.text and ambassador.version == "v2":
        yield ignored(custom, "the operator writes Mapping objects", "Write a Mapping of your own.")
    elif custom.text and len(review.derive(predictors)) > 1:
        yield fault(
            custom, "replaces the Mappings of all predictors, so `traffic` and `shadow` do nothing"
        )
    rest = go_integer(setting(review, "seldon.io/rest-timeout").text or "3000") or 0
    if ambassador.version == "v2" and (go_integer(grpc.text) or 0) > rest:
        message = f"the gRPC Mapping takes the REST timeout, so calls end after {rest} ms"
        yield fault(grpc, message, "Raise `seldon.io/rest-timeout` to the same value.")
    if (regex := setting(review, REGEX_HEADER)).text and setting(review, HEADER).text.count(
        ":"
    ) % 2:
        yield ignored(regex, f"the operator uses the value of `{HEADER}` in its place")
    if (prefix := setting(review, _PREFIX)).text:
        keys = [f"{review.namespace}/{key}" for key in _prefix_key(review.object)]
        sharing = [name for key in keys for name in review.cluster.names(_BY_PREFIX, key)]
        if others := [name for name in sharing if name != review.name]:
            message = f"is also the path of {quoted(others)}, so Ambassador splits requests evenly"
            yield fault(prefix, message, f"Tell them apart with `{HEADER}`.")


@rule(
    "seldon-no-operator",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.MISSING,
    reads=OPERATOR_NEEDS,
    fix="Make the `seldon.io/controller-id` labels of the object and its namespace fit one "
    "operator.",
)
def no_operator(review: Review) -> Iterator[Problem]:
    """None of the Seldon operators serves this object, or two do.

    An operator takes only objects whose `seldon.io/controller-id` label equals its CONTROLLER_ID. A
    cluster-wide one leaves out each namespace that has that label. An object that none takes gets
    no status and no pods (`Reconcile`).
    """
    if review.derive(operator):
        return
    try:
        known = review.cluster.view(OPERATORS).at(review.namespace)
        serving = operators_of(review.object, review.namespace, review.cluster)
    except Unreadable:
        return
    if not known or any(operator.hidden_scope for operator in known):
        return
    label = review.root["metadata"]["labels"][CONTROLLER_ID]
    if serving:
        if review.cluster.supplies(NAMESPACE) or review.cluster.get(
            NAMESPACE, "", review.namespace
        ):
            both = " and ".join(operator.evidence for operator in serving[:2])
            yield fault(label, f"{both} both serve it, and undo each other's work")
    elif any(operator.controller_id == label.text for operator in known):
        message = (
            f"no Seldon operator serves the namespace {review.namespace!r}, so it gets no pods"
        )
        yield fault(review.root["metadata"]["namespace"], message)
    else:
        ids = quoted(sorted({operator.controller_id for operator in known}))
        yield fault(
            label, f"is {label.text!r}, and the operators' ids are {ids}, so it gets no pods"
        )
