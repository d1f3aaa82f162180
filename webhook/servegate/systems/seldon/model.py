"""A SeldonDeployment's predictors, as the operator sees them and as we mark them."""

import hashlib
import re

from msgspec import Struct

from servegate.engine.cluster import Unreadable
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import (
    Json,
    dig,
    entries,
    integer,
    mapping,
    name_of,
    text,
)
from servegate.objects.versions import VersionRange
from servegate.systems.seldon.controller import Ingress, Operator, ingress_of, operators_of
from servegate.systems.seldon.features import SELDON

# On a demoted shadow: the percentage of requests to mirror. It sits on the predictor, because a
# marker in `metadata` would outlive a promotion by `kubectl apply`.
MARKER = "servegate.io/shadow-percent"
# Empty on a demoted shadow. It overwrites the Mapping that Ambassador's annotation mode would get.
AMBASSADOR_CONFIG = "getambassador.io/config"
SHADOW_LABEL = "seldon.io/shadow"
SERVICE_NAME = "seldon.io/svc-name"
# Starts the name that replaces one which is too long.
HASHED = "seldon-"

SUBSET = re.compile(r"[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?")
_PERCENT = re.compile(r"100|[1-9][0-9]?")


class Predictor(Struct, gc=False):
    field: Field
    index: int
    raw: Json
    name: str
    traffic: int
    annotations: Json
    # `shadow: true`: a shadow to Seldon itself.
    flagged: bool
    # To Seldon an ordinary predictor of weight 0; a shadow by our marker.
    demoted: bool
    shadow: bool
    has_orchestrator: bool

    @property
    def marked_percent(self) -> int | None:
        """The marker's value, if it is a valid one."""
        written = text(self.annotations, MARKER)
        return int(written) if _PERCENT.fullmatch(written) else None

    def service(self, deployment: Json) -> str:
        """The name of its Service and DestinationRule (`GetPredictorKey` in the operator)."""
        if SERVICE_NAME in self.annotations:
            return text(self.annotations, SERVICE_NAME)
        return shortened(f"{name_of(deployment)}-{self.name}")


def predictors_of(deployment: Json | None) -> list[Predictor]:
    return _predictors_in(Field(deployment))


def _predictors_in(deployment: Field) -> list[Predictor]:
    found = []
    listed = deployment["spec"]["predictors"]
    for index, raw in entries(listed.value):
        annotations = mapping(raw, "annotations")
        flagged = raw.get("shadow") is True
        demoted = not flagged and MARKER in annotations
        name, traffic = text(raw, "name"), integer(raw, "traffic") or 0
        field, shadow = Field(raw, listed, index), flagged or demoted
        orchestrated = text(annotations, "seldon.io/no-engine").lower() != "true"
        roles = flagged, demoted, shadow, orchestrated
        found.append(Predictor(field, index, raw, name, traffic, annotations, *roles))
    return found


def ill_typed(deployment: Json) -> tuple[Field, str] | None:
    """The first field that demotion would have to guess at, and the type that it should have."""
    for predictor in Field(deployment)["spec"]["predictors"]:
        raw = predictor.value
        for key, wanted, holds in (
            ("name", "a string", bool(text(raw, "name"))),
            ("shadow", "true or false", isinstance(dig(raw, "shadow"), bool | None)),
            (
                "traffic",
                "an integer",
                dig(raw, "traffic") is None or integer(raw, "traffic") is not None,
            ),
            ("annotations", "a mapping", isinstance(dig(raw, "annotations"), dict | None)),
            ("labels", "a mapping", isinstance(dig(raw, "labels"), dict | None)),
        ):
            if not holds:
                return predictor[key], wanted
    return None


def shortened(name: str) -> str:
    """Seldon replaces a name that is too long for a label; it does not cut it."""
    if len(name) <= 63:
        return name
    return HASHED + hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()


def setting(review: Review, key: str) -> Field:
    """One of Seldon's tuning annotations; that in the spec wins."""
    in_spec, in_metadata = review.derive(_annotations)
    return (in_spec if key in in_spec else in_metadata)[key]


def _annotations(review: Review) -> tuple[Field, Field]:
    return review.spec["annotations"], review.root["metadata"]["annotations"]


def has_invalid_subset(review: Review, predictor_name: str) -> bool:
    """`seldon-invalid-name` denies the name, so no other rule needs to."""
    is_valid = SUBSET.fullmatch(predictor_name)
    return not is_valid and review.derive(ingress).named("istio") is not None


def has_separate_orchestrator(deployment: Json) -> bool:
    written = text(deployment, "spec", "annotations", "seldon.io/engine-separate-pod")
    return written.lower() == "true"


# The functions below are for `Review.derive`.


def predictors(review: Review) -> list[Predictor]:
    return _predictors_in(review.root)


def services(review: Review) -> list[tuple[Predictor, str]]:
    return [
        (predictor, predictor.service(review.object)) for predictor in review.derive(predictors)
    ]


def shadows(review: Review) -> list[Predictor]:
    return [predictor for predictor in review.derive(predictors) if predictor.shadow]


def live(review: Review) -> list[Predictor]:
    return [predictor for predictor in review.derive(predictors) if not predictor.shadow]


def previously_demoted(review: Review) -> set[str]:
    return {predictor.name for predictor in predictors_of(review.old) if predictor.demoted}


def unmarked(review: Review) -> dict[str, Predictor]:
    """By name, the stored demoted shadows that lost their marker and are not plainly promoted."""
    was_demoted, serving = review.derive(previously_demoted), review.derive(live)

    def is_promoted(predictor: Predictor) -> bool:
        labelled = mapping(predictor.raw, "labels").get(SHADOW_LABEL) == "true"
        says_zero = predictor.raw.get("traffic") is not None
        return predictor.traffic > 0 or (not labelled and (says_zero or len(serving) == 1))

    return {
        predictor.name: predictor
        for predictor in serving
        if predictor.name in was_demoted and not is_promoted(predictor)
    }


def ingress(review: Review) -> Ingress:
    return ingress_of(review.object, review.namespace, review.cluster, review.settings)


def operator(review: Review) -> Operator | None:
    """The operator that serves the object, if we can tell."""
    try:
        found = operators_of(review.object, review.namespace, review.cluster)
    except Unreadable:
        return None
    return found[0] if len(found) == 1 else None


def release(review: Review) -> VersionRange:
    serving = review.derive(operator)
    return review.settings.release(serving.release if serving else SELDON.unknown())


def operator_variable(review: Review, name: str) -> str | None:
    """The value of the operator's variable. None where the operator, or the value, is not seen."""
    serving = review.derive(operator)
    return serving.variables[name] if serving else None
