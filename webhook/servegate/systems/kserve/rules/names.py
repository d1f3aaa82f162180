"""Names that KServe accepts and then cannot build a host or a Service from."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    rule,
)
from servegate.platform.checks.ownership import name_taken
from servegate.systems.kserve.config import DEFAULT_DOMAIN_TEMPLATE
from servegate.systems.kserve.controller import INSTALL, Install, seen_install
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import (
    MODEL_MESH,
    STANDARD,
    mode,
    own_components,
    workload_name,
)
from servegate.systems.kserve.placeholders import filled

_LONGEST_LABEL = 63


@rule(
    "kserve-name-too-long",
    since="0.1",
    on=INFERENCE_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Shorten the name.",
)
def name_too_long(review: Review) -> Iterator[Problem]:
    """The name is too long for the host that KServe builds from it.

    In RawDeployment (Standard) mode each component gets a host by the ConfigMap's
    `domainTemplate`, by default `<name>-predictor-<namespace>.<domain>`. A part of a host, like the
    name of a Service in any mode, holds 63 characters. KServe accepts a longer one, and then fails
    on every reconcile. Where the template or the mode is not known, a long host only warns.
    """
    found = review.derive(mode)
    parts = [*review.derive(own_components)]
    if not review.name or not parts or found.name == MODEL_MESH:
        return
    parts += [field["predictor"] for field in review.spec["canary"].objects]
    label = max((workload_name(review.name, part) for part in parts), key=len)
    install, what, in_doubt = seen_install(review), "the Service name", False
    if found.name == STANDARD:
        host_label = _longest_host_label(label, review.namespace, install)
        if len(host_label) > len(label):
            settings_unknown = install.assumes("ingress") or not found.certain
            in_doubt = settings_unknown and len(label) <= _LONGEST_LABEL
            label, what = host_label, f"by {install.source}, the host's part"
    if (excess := len(label) - _LONGEST_LABEL) > 0:
        yield Problem(
            review.root["metadata"]["name"],
            f"{what} {label!r} would have {len(label)} characters; the limit is {_LONGEST_LABEL}",
            f"Shorten the name by {excess}.",
            magnitude=excess,
            uncertain=in_doubt,
        )


def _longest_host_label(name: str, namespace: str, install: Install) -> str:
    """Empty where the template holds more than we can fill in."""
    domain = install.text("ingress", "ingressDomain") or "example.com"
    values = {".Name": name, ".Namespace": namespace, ".IngressDomain": domain}
    host = filled(install.text("ingress", "domainTemplate") or DEFAULT_DOMAIN_TEMPLATE, values)
    return max((host or "").split("."), key=len)


@rule(
    "kserve-label-too-long",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Shorten the name.",
)
def label_too_long(review: Review) -> Iterator[Problem]:
    """The name is too long for the label that KServe gives its Pods in Standard mode.

    The label `app` is `isvc.<name>-predictor`, and holds 63 characters (`GetRawServiceLabel`).
    """
    names = [
        f"isvc.{workload_name(review.name, component)}"
        for component in review.derive(own_components)
    ]
    label = max(names, key=len, default="")
    excess, found = len(label) - _LONGEST_LABEL, review.derive(mode)
    if excess > 0 and found.name == STANDARD and not any(name_too_long.run(review)):
        yield Problem(
            review.root["metadata"]["name"],
            f"the label {label!r} would have {len(label)} characters, of {_LONGEST_LABEL} allowed",
            f"Shorten the name by {excess}.",
            magnitude=excess,
            uncertain=not found.certain,
        )


name_clash = name_taken.reported_as("kserve-name-clash", since="0.2", on=INFERENCE_SERVICE)
