"""What the conditions in `known_bugs.toml` may name."""

from collections.abc import Iterator

from servegate.engine.authoring import Field, Review
from servegate.platform.known_bugs.table import KnownBugs
from servegate.platform.known_bugs.triggers import Vocabulary
from servegate.systems.seldon2.denials import UPSTREAM
from servegate.systems.seldon2.features import SELDON_2
from servegate.systems.seldon2.kinds import EXPERIMENT, MODEL, PIPELINE, SERVER
from servegate.systems.seldon2.steps import source_of, steps, texts


def _is_join(inputs: Field, review: Review) -> bool:
    """Whether the inputs are of several topics. One step's tensors share a topic."""
    return len({source_of(item.text, review.name) for item in texts(inputs)} - {None}) > 1


def _joins(review: Review) -> Iterator[Field]:
    """The steps, and the `output`, that join."""
    yield from (step for step in review.derive(steps).values() if _is_join(step["inputs"], review))
    if _is_join(review.spec["output"]["steps"], review):
        yield review.spec["output"]


def _waiting_joins(review: Review) -> Iterator[Field]:
    for join in _joins(review):
        if "any" not in (join["inputsJoinType"].text, join["stepsJoin"].text):
            yield join


def _batches(review: Review) -> Iterator[Field]:
    """The `batch` of each step that is no join, since a join ignores it."""
    for step in review.derive(steps).values():
        if step["batch"].given and not _is_join(step["inputs"], review):
            yield step["batch"]


def _filled_batches(review: Review) -> list[Field]:
    return [batch for batch in _batches(review) if batch["size"].integer]


KNOWN_BUGS = KnownBugs(
    "servegate.systems.seldon2",
    SELDON_2,
    UPSTREAM,
    (EXPERIMENT, MODEL, PIPELINE, SERVER),
    Vocabulary(
        {
            "join": _joins,
            "waiting_join": _waiting_joins,
            "batch": _batches,
            "filled_batch": _filled_batches,
        },
        neighbours=(MODEL,),
    ),
)
