"""What the conditions in `known_bugs.toml` may name."""

from collections.abc import Iterator

from servegate.engine.authoring import Field, Review
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.seldon2.denials import UPSTREAM
from servegate.systems.seldon2.features import SELDON_2
from servegate.systems.seldon2.kinds import EXPERIMENT, MODEL, PIPELINE, SERVER
from servegate.systems.seldon2.steps import source_of, steps, texts


def _batched_joins(review: Review) -> Iterator[Field]:
    """The `batch` of each step that reads several topics. One step's tensors share a topic."""
    for step in review.derive(steps).values():
        topics = {source_of(item.text, review.name) for item in texts(step["inputs"])}
        if step["batch"]["size"] and len(topics - {None}) > 1:
            yield step["batch"]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.seldon2",
    SELDON_2,
    UPSTREAM,
    (EXPERIMENT, MODEL, PIPELINE, SERVER),
    Vocabulary({"batched_join": _batched_joins}, neighbours=(MODEL,)),
)
