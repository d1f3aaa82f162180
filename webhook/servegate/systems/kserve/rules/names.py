"""Names that KServe accepts and then cannot build a host or a Service from."""

import re
from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.rule import Review, rule
from servegate.systems.kserve.controller import INSTALL, Install
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import MODEL_MESH, STANDARD, components, mode, workload_name

_LONGEST_LABEL = 63
_DEFAULT_TEMPLATE = "{{ .Name }}-{{ .Namespace }}.{{ .IngressDomain }}"
_PLACEHOLDER = re.compile(r"\{\{\s*\.(Name|Namespace|IngressDomain)\s*\}\}")


@rule(
    "kserve-name-too-long",
    since="0.1",
    on=INFERENCE_SERVICE,
    action=Action.DENY,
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
    parts = components(review.root)
    if not review.name or not parts or found.name == MODEL_MESH:
        return
    parts += [each["predictor"] for each in review.spec["canary"].objects]
    label = max((workload_name(review.name, each) for each in parts), key=len)
    install, what, in_doubt = review.cluster.view(INSTALL), "the Service name", False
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
    values = {"Name": name, "Namespace": namespace, "IngressDomain": domain}
    template = install.text("ingress", "domainTemplate") or _DEFAULT_TEMPLATE
    host = _PLACEHOLDER.sub(lambda match: values[match[1]], template)
    return "" if "{{" in host else max(host.split("."), key=len)
