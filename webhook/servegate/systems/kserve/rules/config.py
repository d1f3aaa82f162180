"""KServe's own settings."""

from collections.abc import Iterator

from servegate.engine.findings import Action, Problem
from servegate.engine.objects import kind_of
from servegate.engine.rule import Review, rule
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import CONFIG_MAP, INFERENCE_SERVICE


@rule(
    "kserve-config-invalid",
    since="0.2",
    on=(CONFIG_MAP, INFERENCE_SERVICE),
    action=Action.WARN,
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
    install = review.cluster.view(INSTALL)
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
