"""With `serverType: kafka` no route stands between a predictor and its users."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from servegate.engine.authoring import (
    Action,
    Category,
    Problem,
    Review,
    mapping,
    mappings,
    rule,
    text,
)
from servegate.systems.seldon.kafka import BROKER, INPUT, OUTPUT
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import Predictor, live, shadows

_REFERENCE = re.compile(r"\$\(([-.\w]+)\)")
# No topic's name is longer. It also bounds what references to references can grow to.
_LONGEST = 249


class _Stream(NamedTuple):
    brokers: frozenset[str]
    reads: str
    writes: str


def _stream(predictor: Predictor) -> _Stream:
    """The stream, from the orchestrator's variables. Of two with one name, the last holds."""
    values: dict[str, str] = {}
    for variable in mappings(predictor.raw, "svcOrchSpec", "env"):
        value = _REFERENCE.sub(
            lambda found: values.get(found[1], found[0])[:_LONGEST], text(variable, "value")
        )
        for kind in ("configMapKeyRef", "secretKeyRef"):
            if source := mapping(variable, "valueFrom", kind):
                value = f"<{kind} {text(source, 'name')}/{text(source, 'key')}>"
        values[text(variable, "name")] = value
    brokers = frozenset(broker.strip() for broker in values.get(BROKER, "").split(","))
    return _Stream(brokers, values.get(INPUT, ""), values.get(OUTPUT, ""))


@rule(
    "shadow-kafka-output",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.TRAFFIC,
    guards=True,
    fix=f"Give the shadow a `{OUTPUT}` of its own in `svcOrchSpec.env`.",
)
def shadow_kafka_output(review: Review) -> Iterator[Problem]:
    """A shadow publishes its answers to a live predictor's Kafka topic.

    With `serverType: kafka` each predictor is a consumer group of its own. It reads every request
    and publishes an answer, whatever `shadow` and `traffic` say. On the live output topic, users
    cannot tell the shadow's answers from the real ones.

    It only warns if the two name different brokers, which may still be one cluster, if the topic
    depends on a variable that only the pod knows, or if it is the live input topic.
    """
    if text(review.object, "spec", "serverType") != "kafka":
        return
    writers: dict[str, tuple[str, set[str]]] = {}
    readers: dict[str, tuple[str, set[str]]] = {}
    for predictor in review.derive(live):
        if predictor.has_orchestrator:
            stream = _stream(predictor)
            writers.setdefault(stream.writes, (predictor.name, set()))[1].update(stream.brokers)
            readers.setdefault(stream.reads, (predictor.name, set()))[1].update(stream.brokers)
    for shadow in review.derive(shadows):
        stream = _stream(shadow)
        topic = stream.writes
        if not (topic and shadow.has_orchestrator and (topic in writers or topic in readers)):
            continue
        name, brokers = writers.get(topic) or readers[topic]
        if topic not in writers:
            effect, certain = f"{name!r} would take its answers for requests", False
        else:
            certain = bool(stream.brokers & brokers) and "$(" not in topic
            effect = f"it would answer real users beside {name!r}"
        yield Problem(
            shadow.field.at("svcOrchSpec.env"),
            f"with `serverType: kafka` the shadow {shadow.name!r} publishes to the live topic"
            f" {topic!r}, so {effect}" + ("" if certain else ", if it is one topic on one cluster"),
            subject=f"{shadow.name} {topic}",
            uncertain=not certain,
            guard=certain and shadow.demoted,
        )
