"""Flagger, as the rest of servegate sees it."""

from servegate.engine.rule import Review
from servegate.objects.raw import text
from servegate.platform.ingress.named import named_backends
from servegate.platform.ingress.table import Backend
from servegate.platform.system import (
    ControllerSettings,
    Detector,
    Reader,
    System,
    declared_in,
)
from servegate.systems.flagger import kinds, plan, progress
from servegate.systems.flagger.denials import UPSTREAM
from servegate.systems.flagger.expansion.addresses import ADDRESS_PREDICTIONS
from servegate.systems.flagger.expansion.attachment import ROUTE_PREDICTION
from servegate.systems.flagger.expansion.gates import GATE_PREDICTIONS
from servegate.systems.flagger.expansion.objects import CANARY_OBJECTS
from servegate.systems.flagger.expansion.phases import CANARY_PHASES
from servegate.systems.flagger.expansion.writes import CANARY_WRITES
from servegate.systems.flagger.features import FLAGGER
from servegate.systems.flagger.load import FLAGGER_LOADS, detect_flagger
from servegate.systems.flagger.traffic import TRAFFIC


def _backends(review: Review) -> list[Backend]:
    provider = text(review.object, "spec", "provider")
    return named_backends(review, [provider.partition(":")[0]] if provider else None)


SYSTEM = System(
    "flagger",
    FLAGGER.title,
    declared_in(kinds),
    FLAGGER,
    UPSTREAM,
    detectors=(Detector(detect_flagger, (FLAGGER_LOADS,)),),
    settings=ControllerSettings(
        flags=(
            "namespace",
            "ingress-class",
            "kubeconfig-qps",
            "mesh-provider",
            "metrics-server",
            "selector-labels",
            "kubeconfig-service-mesh",
        ),
        switches=("enable-config-tracking", "no-cross-namespace-refs"),
    ),
    backends=(Reader(kinds.CANARY, _backends),),
    traffic=(TRAFFIC,),
    statuses=(progress.STATUS,),
    plans=(plan.PLAN,),
    observers=(progress.OBSERVER,),
    predictions=(
        CANARY_OBJECTS,
        CANARY_PHASES,
        CANARY_WRITES,
        *ADDRESS_PREDICTIONS,
        ROUTE_PREDICTION,
        *GATE_PREDICTIONS,
    ),
)
