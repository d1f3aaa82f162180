"""Names and labels from which the operator builds a Service or a route that cannot work."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    entries,
    mapping,
    mappings,
    rule,
    text,
    unsafe,
)
from servegate.systems.seldon.controller import INGRESS_NEEDS
from servegate.systems.seldon.faults import go_integer
from servegate.systems.seldon.graph import layout_of
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    HASHED,
    SERVICE_NAME,
    SUBSET,
    Predictor,
    has_separate_orchestrator,
    ingress,
    predictors,
    services,
    setting,
    shortened,
)

_SERVICE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RETRIES = "seldon.io/istio-retries"


def _may_be_istio(review: Review) -> bool:
    return review.derive(ingress).may_have("istio")


def _is_istio(review: Review) -> bool:
    return review.derive(ingress).named("istio") is not None


@rule(
    "seldon-invalid-name",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=INGRESS_NEEDS,
    fix="Use at most 63 lower-case letters, digits and dashes, starting with a letter and not"
    " ending with a dash.",
)
def invalid_name(review: Review) -> Iterator[Problem]:
    """A name is not valid for the Service or the Istio subset that is made from it.

    Each predictor gets the Service `<deployment>-<predictor>`, or the one that its
    `seldon.io/svc-name` names, and on Istio a subset of its own name. Seldon accepts any name and
    fails later, in the reconciler. A Service name that starts with a digit only warns: Kubernetes
    accepts one by default from 1.36.
    """
    for predictor, service in review.derive(services):
        custom = SERVICE_NAME in predictor.annotations
        if (custom or review.name) and not _SERVICE.fullmatch(service):
            yield Problem(
                predictor.field["annotations" if custom else "name"],
                f"{predictor.name!r} would get the Service {service!r}, which is not a valid name",
                subject=predictor.name,
            )
        elif not SUBSET.fullmatch(predictor.name) and _may_be_istio(review):
            yield Problem(
                predictor.field["name"],
                f"{predictor.name!r} is not a valid name for an Istio subset",
                subject=predictor.name,
                uncertain=not _is_istio(review),
            )
        elif (custom or review.name) and service[0].isdigit():
            yield Problem(
                predictor.field["annotations" if custom else "name"],
                f"{predictor.name!r} would get the Service {service!r}, and Kubernetes before 1.36"
                " refuses a name that starts with a digit",
                subject=predictor.name,
                uncertain=True,
            )


@rule(
    "seldon-service-clash",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    guards=True,
    fix=f"Give each predictor its own name and its own `{SERVICE_NAME}`.",
)
def service_clash(review: Review) -> Iterator[Problem]:
    """Two predictors share a name or a Service.

    One Service then selects the pods of both, and one DestinationRule overwrites the other, so
    the split is lost and a shadow's pods can answer real users. Seldon catches two equal
    `seldon.io/svc-name` values from 1.16, but not one that equals a generated name. Each model in
    a graph gets a Service too, `<deployment>-<predictor>-<model>`, so the predictor `xgb-v2`
    clashes with a predictor `xgb` whose model is called `v2`; the operator then deletes that
    Service and fails to make it again.
    """
    taken: dict[tuple[str, str], Predictor] = {}
    for predictor, service in review.derive(services):
        for key in (("name", predictor.name), ("Service", service)):
            other = taken.setdefault(key, predictor)
            if other is not predictor:
                shared = f"{key[0]} {key[1]!r}"
                yield Problem(
                    predictor.field,
                    f"{other.name!r} and {predictor.name!r} both have the {shared}",
                    subject=shared,
                    magnitude=predictor.shadow + other.shadow == 1,
                    guard=predictor.demoted or other.demoted,
                )
                break
    for predictor in _extended(review):
        for model in _models(predictor):
            service = shortened(f"{review.name}-{predictor.name}-{model}")
            other = taken.get(("Service", service), predictor)
            if other is not predictor:
                shared = f"Service {service!r}"
                yield Problem(
                    other.field,
                    f"{other.name!r} and the model {model!r} of {predictor.name!r} both have the"
                    f" {shared}",
                    "Rename one of the two predictors, or the model.",
                    subject=shared,
                    magnitude=predictor.shadow + other.shadow == 1,
                    guard=predictor.demoted or other.demoted,
                )


def _extended(review: Review) -> Iterator[Predictor]:
    """The predictors whose models' Services could have the name of a predictor's Service: one
    starts as they do, or is a hash.
    """
    names = sorted([service for _, service in review.derive(services)])

    def any_starts(prefix: str) -> bool:
        place = bisect_left(names, prefix)
        return place < len(names) and names[place].startswith(prefix)

    hashed = any_starts(HASHED)
    for predictor in review.derive(predictors):
        if hashed or any_starts(f"{review.name}-{predictor.name}-"):
            yield predictor


def _models(predictor: Predictor) -> Iterator[str]:
    """The nodes of its graph that have a container, whether written out or prepackaged."""
    containers = {
        text(container, "name")
        for component in mappings(predictor.raw, "componentSpecs")
        for container in mappings(component, "spec", "containers")
    }
    nodes = [mapping(predictor.raw, "graph")]
    while nodes:
        node = nodes.pop()
        nodes += mappings(node, "children")
        if (name := text(node, "name")) in containers or text(node, "modelUri"):
            yield name


@rule(
    "seldon-version-label",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=INGRESS_NEEDS,
    fix="Remove the label from `componentSpecs`, or set the same value in the predictor's"
    " `labels.version`.",
)
def version_label(review: Review) -> Iterator[Problem]:
    """A pod's `version` label differs from the one that its Istio subset selects.

    The subset selects the predictor's `labels.version`, or else its name. A `version` in
    `componentSpecs[].metadata.labels` overrides that on the pods, so the subset is empty and every
    request gets 503.
    """
    for predictor in review.derive(predictors):
        for index, component in entries(predictor.raw, "componentSpecs"):
            if "metadata" not in component:
                continue
            selected = mapping(predictor.raw, "labels").get("version", predictor.name)
            actual = mapping(component, "metadata", "labels").get("version", selected)
            if actual == selected or not _takes_requests(index, predictor, review):
                continue
            if _may_be_istio(review):
                label = predictor.field["componentSpecs"][index].at("metadata.labels.version")
                yield Problem(
                    label,
                    f"the pods of {predictor.name!r} are labelled version={actual!r}, but Istio"
                    f" looks for version={selected!r} and would find none",
                    remedy=unsafe(label.remove()),
                    subject=predictor.name,
                    uncertain=not _is_istio(review),
                )


def _takes_requests(index: int, predictor: Predictor, review: Review) -> bool:
    layout = layout_of(predictor, has_separate_orchestrator(review.object))
    return layout.takes_requests(layout.pods[index])


@rule(
    "seldon-istio-retries",
    since="0.1",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=INGRESS_NEEDS,
    fix='Use a whole number, such as "3". The timeout is in seconds, without a unit.',
)
def istio_retries(review: Review) -> Iterator[Problem]:
    """An Istio retry annotation is not an integer.

    Seldon reads `seldon.io/istio-retries` and `seldon.io/istio-retries-timeout` only in the
    reconciler, which then fails before it has created anything.
    """
    if not setting(review, _RETRIES).text:
        return
    for key in (_RETRIES, f"{_RETRIES}-timeout"):
        field = setting(review, key)
        value = field.text
        if type(field.value) is str and go_integer(value) is None and _may_be_istio(review):
            yield Problem(
                field,
                f"`{key}` is {value!r}, on which the operator fails",
                subject=key,
                uncertain=not _is_istio(review),
            )
