"""Seldon's annotations, on each level where they can be written."""

from servegate.engine.authoring import (
    Field,
    Review,
)
from servegate.systems.seldon.graph import (
    pods,
)
from servegate.systems.seldon.model import (
    predictors,
)

PREFIX = "seldon.io/"
METADATA, SPEC = "metadata.annotations", "spec.annotations"
PREDICTOR, POD = "a predictor's `annotations`", "a componentSpec's `metadata.annotations`"
BREAKERS = tuple(
    f"ambassador-circuit-breakers-max-{limit}"
    for limit in ("connections", "pending-requests", "requests", "retries")
)
HEADER, REGEX_HEADER = "seldon.io/ambassador-header", "seldon.io/ambassador-regex-header"


def levels(review: Review) -> list[tuple[str, Field]]:
    found = [(METADATA, review.root["metadata"]), (SPEC, review.spec)]
    found += [(PREDICTOR, predictor.field) for predictor in review.derive(predictors)]
    found += [(POD, pod.field["metadata"]) for _, pod in review.derive(pods)]
    return [(level, holder["annotations"]) for level, holder in found if "annotations" in holder]


def written(review: Review) -> list[tuple[str, str, Field]]:
    """Each of Seldon's annotations, by its name without the prefix, with its level."""
    return [
        (str(entry.key).removeprefix(PREFIX), level, entry)
        for level, annotations in review.derive(levels)
        for entry in annotations.entries
        if str(entry.key).startswith(PREFIX)
    ]
