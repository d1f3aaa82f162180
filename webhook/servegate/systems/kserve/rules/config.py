"""KServe's own settings."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Cluster,
    Problem,
    Review,
    View,
    is_dns_label,
    kind_of,
    parse_quantity,
    quoted,
    rule,
)
from servegate.systems.kserve.controller import INSTALL, Install, seen_install
from servegate.systems.kserve.kinds import CONFIG_MAP, INFERENCE_SERVICE
from servegate.systems.kserve.placeholders import template_fault

_SIZES = ("cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit")
_SIZED = ("storageInitializer", "agent", "logger", "batcher", "router")
_TEMPLATES = {
    "domainTemplate": ("Name", "Namespace", "IngressDomain", "Annotations", "Labels"),
    "pathTemplate": ("Name", "Namespace"),
}


@rule(
    "kserve-config-invalid",
    since="0.2",
    on=(CONFIG_MAP, INFERENCE_SERVICE),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Correct that key's JSON in the ConfigMap.",
)
def config_invalid(review: Review) -> Iterator[Problem]:
    """A section of KServe's ConfigMap does not parse.

    Each key of `inferenceservice-config` holds a JSON object. For a syntax error or a value of the
    wrong type, such as `"true"` in quotes, KServe does not fall back to a default: whatever reads
    the section fails. Rules that need the section cannot deny until it is corrected.

    The webhook does not see the ConfigMap, so it tells whoever applies an InferenceService.
    """
    install = seen_install(review)
    itself = kind_of(review.object) == CONFIG_MAP.kind
    if itself and (review.namespace, review.name) != (install.namespace, CONFIG_MAP.only):
        return
    for section, fault in install.faults.items():
        yield Problem(
            review.root["data"][section] if itself else review.root,
            f"the key {section!r} of {install.source} {fault}, so KServe cannot read it, and what"
            " depends on it is not checked",
            subject=section,
            once_per=section,
        )


def _refused(cluster: Cluster) -> list[tuple[str, str]]:
    install = cluster.view(INSTALL)
    sound = [section for section in install.written if section not in install.faults]
    abridged = not {"deploy", "ingress", "credentials", "storageInitializer"} <= {*install.written}
    found = [(section, fault) for section in sound for fault in _faults(install, section)]
    return [refusal for refusal in found if not (abridged and refusal[1].startswith("lacks"))]


_REFUSED = View(_refused, reads=(INSTALL,))


@rule(
    "kserve-config-value",
    since="0.2",
    on=(CONFIG_MAP, INFERENCE_SERVICE),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(_REFUSED,),
    fix="Correct that value in the ConfigMap.",
)
def config_value(review: Review) -> Iterator[Problem]:
    """A section of KServe's ConfigMap parses, and has a value that KServe refuses.

    Such as a size that is no quantity, a request above its limit, a template that does not render,
    or a gateway without its namespace (`v1beta1/configmap.go`). A section replaces the released one
    whole, so a patch must repeat `ingressGateway` and the four sizes. A key that is left out is
    reported only on the ConfigMap, and not on one that is abridged to a few sections.
    """
    for section, fault in review.cluster.view(_REFUSED):
        install = seen_install(review)
        itself = kind_of(review.object) == CONFIG_MAP.kind
        ours = (review.namespace, review.name) == (install.namespace, CONFIG_MAP.only)
        if ours if itself else not fault.startswith("lacks"):
            yield Problem(
                review.root["data"][section] if itself else review.root,
                f"the key {section!r} of {install.source} {fault}, so KServe fails on it",
                "Add what is missing." if fault.startswith("lacks") else "",
                subject=f"{section} {fault}",
                once_per=f"{section} {fault}",
            )


def _faults(install: Install, section: str) -> Iterator[str]:
    if section == "ingress":
        yield from _ingress_faults(install)
    inside = ("resource",) if section == "inferenceService" else ()
    if section not in _SIZED and not inside:
        return
    written = {key: install.text(section, *inside, key) for key in _SIZES}
    if not inside and (missing := [key for key in _SIZES if not written[key]]):
        yield f"lacks {quoted(missing)}"
    sizes = {key: parse_quantity(value) for key, value in written.items()}
    for key, value in written.items():
        if value and sizes[key] is None:
            yield f"has {key} {value!r}, which is not a quantity"
    for name in ("cpu", "memory"):
        request, limit = sizes[name + "Request"], sizes[name + "Limit"]
        if request and limit and request > limit:
            yield f"has a {name}Request above its {name}Limit"
    if install.text(section, "ociModelMode") not in ("", "modelcar", "native", "fetch"):
        yield "has an ociModelMode that is none of modelcar, native and fetch"


def _ingress_faults(install: Install) -> Iterator[str]:
    needed = ["ingressGateway"] + ["ingressDomain"] * bool(install.text("ingress", "pathTemplate"))
    if install.is_on("ingress", "enableGatewayApi"):
        needed.append("kserveIngressGateway")
        parts = install.text("ingress", "kserveIngressGateway").split("/")
        if any(parts) and not (len(parts) == 2 and all(map(is_dns_label, parts))):
            yield "has a kserveIngressGateway that is not <namespace>/<name>"
    if missing := [key for key in needed if not install.text("ingress", key)]:
        yield f"lacks {quoted(missing)}"
    for key, fields in _TEMPLATES.items():
        if fault := template_fault(install.text("ingress", key), fields):
            yield f"has a {key} in which {fault}"
    if install.text("ingress", "pathTemplate")[:1] not in ("", "/", "{"):
        yield "has a pathTemplate that does not start with /"
