"""Every backend and controller that a cluster is seen to have, with the evidence."""

import contextlib
from collections.abc import Iterator

from servegate.engine.cluster import Cluster, Need, Unreadable
from servegate.engine.objects import name_of, text
from servegate.engine.settings import Settings
from servegate.ingress.detected import Detected, of_backend
from servegate.ingress.gateway import GATEWAY_NEEDS, detect_gateways
from servegate.ingress.istio import DETECTED_ISTIO, detect_istio
from servegate.ingress.kinds import INGRESS_CLASS
from servegate.ingress.table import from_declaration, from_table
from servegate.systems.flagger.load import FLAGGER_LOADS, detect_flagger
from servegate.systems.kserve.controller import INSTALL, detect_kserve
from servegate.systems.rollouts.controller import CONTROLLERS, detect_rollouts
from servegate.systems.seldon.controller import OPERATORS, detect_ambassador, detect_seldon

DETECTION_NEEDS: tuple[Need, ...] = (
    *(DETECTED_ISTIO, OPERATORS, INSTALL, CONTROLLERS, FLAGGER_LOADS, INGRESS_CLASS),
    *GATEWAY_NEEDS,
)

_INGRESS_CONTROLLERS = {
    "ingress.k8s.aws/alb": "alb",
    "eks.amazonaws.com/alb": "alb",
    "k8s.io/ingress-nginx": "nginx",
    "traefik.io/ingress-controller": "traefik",
}


def detected(cluster: Cluster, settings: Settings | None = None) -> list[Detected]:
    """Backends, then controllers. What cannot be read is left out; `settings` add declared ones."""
    settings = settings or Settings()
    found = [of_backend(from_declaration(each)) for each in settings.backends]
    finders = (
        detect_istio,
        detect_ambassador,
        detect_gateways,
        _ingresses,
        detect_seldon,
        detect_kserve,
        detect_rollouts,
        detect_flagger,
    )
    for find in finders:
        with contextlib.suppress(Unreadable):
            found += find(cluster, settings)
    titles = {each.title for each in found}
    return found + [
        Detected(each.project.name, each.title, "as declared", each.evidence, caveat=each.caveat)
        for each in settings.controllers
        if each.title not in titles
    ]


def _ingresses(cluster: Cluster, settings: Settings) -> Iterator[Detected]:
    for each in cluster.scan(INGRESS_CLASS):
        if name := _INGRESS_CONTROLLERS.get(text(each, "spec", "controller")):
            yield of_backend(from_table(name, "", f"IngressClass {name_of(each)}"))
