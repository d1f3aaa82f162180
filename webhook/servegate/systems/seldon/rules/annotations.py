"""Seldon's annotations: where each is read, and what it may hold."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    nearest,
    rule,
    suggestion,
    unsafe,
)
from servegate.systems.seldon.annotations import (
    BREAKERS,
    METADATA,
    POD,
    PREDICTOR,
    PREFIX,
    SPEC,
    levels,
    written,
)
from servegate.systems.seldon.controller import (
    INGRESS_NEEDS,
)
from servegate.systems.seldon.faults import fault, go_integer, ignored
from servegate.systems.seldon.graph import (
    layouts,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    Predictor,
    ingress,
    predictors,
    setting,
)

_LOGGER = ("executor-logger-queue-size", "executor-logger-write-timeout-ms")
_OF_EXECUTOR = ("rest-timeout", "grpc-timeout", "grpc-max-message-size")
_OF_THE_OBJECT = (
    *("istio-gateway", "istio-host", "istio-retries", "istio-retries-timeout", "headless-svc"),
    *("ambassador-config", "ambassador-service-name", "ambassador-header", "ambassador-id"),
    *("ambassador-regex-header", "ambassador-retries", *BREAKERS, *_LOGGER),
)
# The levels on which each annotation is read, the usual one first.
_LEVELS = {
    **dict.fromkeys(_OF_THE_OBJECT, (SPEC, METADATA)),
    **dict.fromkeys(_OF_EXECUTOR, (SPEC, PREDICTOR, POD)),
    **dict.fromkeys(("engine-separate-pod", "no-storage-initializer"), (SPEC,)),
    **dict.fromkeys(("svc-name", "no-engine"), (PREDICTOR,)),
}
# The annotations of the Java engine, with what took their place.
_OBSOLETE = {
    "rest-read-timeout": "rest-timeout",
    "grpc-read-timeout": "grpc-timeout",
    # The executor has no limit for opening a connection: `rest-timeout` is for the whole request.
    **dict.fromkeys(("rest-connection-timeout", "rest-connect-retries"), ""),
    **dict.fromkeys(("executor", "engine-java-opts"), ""),
    **dict.fromkeys(
        ("engine-log-requests", "engine-log-responses", "engine-log-messages-externally"), ""
    ),
}
_SWITCHES = ("engine-separate-pod", "no-storage-initializer", "no-engine")


@rule(
    "seldon-annotation-ignored",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=INGRESS_NEEDS,
    fix="Remove it.",
)
def annotation_ignored(review: Review) -> Iterator[Problem]:
    """One of Seldon's annotations has no effect.

    It is misspelt or obsolete, on a level where nothing reads it, or for a backend that is off. The
    executor finds its timeouts in its pod's annotations: it gets none in a pod of its own, and
    drops them all if any holds a `=` (`executor/k8s/annotation.go`).
    """
    found = review.derive(written)
    effective = {name for name, level, _ in found if level in _LEVELS.get(name, ())}
    for name, level, field in found:
        levels = _LEVELS.get(name)
        if levels is None:
            yield from _unknown(name, level, field)
        elif level not in levels:
            if name not in effective and not _for_ambassador(name, level, review):
                yield _misplaced(field, level, levels[0], review)
        elif name.startswith(("istio-", "ambassador-")):
            backend = name.partition("-")[0]
            if not review.derive(ingress).may_have(backend):
                yield ignored(
                    field,
                    f"the operator does not route through {backend.title()}",
                    action=Action.AUDIT,
                )
        elif name in _OF_EXECUTOR and not _for_ambassador(name, level, review):
            yield from _unseen_by_executor(field, review)
    for predictor in review.derive(predictors):
        if not predictor.has_orchestrator:
            yield from _without_executor(predictor, review)


def _for_ambassador(name: str, level: str, review: Review) -> bool:
    """Ambassador's Mappings take the two timeouts too."""
    read = name in ("rest-timeout", "grpc-timeout") and level in (METADATA, SPEC)
    return read and review.derive(ingress).named("ambassador") is not None


def _unknown(name: str, level: str, field: Field) -> Iterator[Problem]:
    meant = _OBSOLETE.get(name)
    if meant is None and name.startswith("engine-") and not nearest(name, _SWITCHES, 0.85):
        if level != SPEC:
            yield fault(field, f"is not read in {level}", f"Move it to {SPEC}.")
    elif meant == "":
        yield fault(field, "is ignored: only the former Java engine read it", action=Action.AUDIT)
    elif meant := meant or nearest(name, _LEVELS, 0.8):
        key = PREFIX + meant
        taken = field.parent is not None and key in field.parent
        # A name that is only similar may be another setting, whose value means something else.
        same = name in _OBSOLETE or nearest(name, [meant], 0.9)
        read_here = level in _LEVELS[meant]
        remedy = unsafe(field.rename(key)) if same and read_here and not taken else None
        message, fix = "is not an annotation that Seldon reads", suggestion(key)
        yield fault(field, message, fix, action=Action.AUDIT if taken else None, remedy=remedy)


def _misplaced(field: Field, level: str, home: str, review: Review) -> Problem:
    there = review.spec["annotations"][field.key]
    remedy = unsafe(field.move(there)) if home == SPEC and level == METADATA else None
    return fault(field, f"is not read in {level}", f"Move it to {home}.", remedy=remedy)


def _unseen_by_executor(field: Field, review: Review) -> Iterator[Problem]:
    if (
        all(layout.separate for layout in review.derive(layouts))
        and field.key != f"{PREFIX}grpc-max-message-size"
    ):
        yield fault(field, "does not reach an executor that has a pod of its own")
    elif key := review.derive(_with_equals):
        message = f"is lost, because the executor cannot parse the `=` in the annotation {key!r}"
        yield fault(field, message, "Remove that `=`, or move that annotation to `metadata`.")


def _with_equals(review: Review) -> str:
    of_pods = (annotations for level, annotations in review.derive(levels) if level != METADATA)
    return next(
        (
            str(entry.key)
            for annotations in of_pods
            for entry in annotations.entries
            if "=" in entry.text
        ),
        "",
    )


def _without_executor(predictor: Predictor, review: Review) -> Iterator[Problem]:
    own = predictor.field
    needing = [own["graph"]["logger"], own["ssl"], own["svcOrchSpec"]]
    needing += [review.spec["serverType"]] if review.spec["serverType"].text == "kafka" else []
    for field in filter(None, needing):
        message = f"needs the executor, which `{PREFIX}no-engine` leaves out of {predictor.name!r}"
        yield fault(field, message, "Remove one of the two.")


@rule(
    "seldon-annotation-value",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    fix='Use a whole number without a unit, such as "5000". Times are in milliseconds.',
)
def annotation_value(review: Review) -> Iterator[Problem]:
    """One of Seldon's annotations holds what its reader cannot parse.

    The operator fails on a logger setting that is no integer. It warns where the executor would
    exit or ignore the value, and of a switch that reads otherwise than it works.
    """
    for name, level, field in review.derive(written):
        if level not in _LEVELS.get(name, ()) or type(field.value) is not str:
            continue
        number, shown = go_integer(field.text), f"is {field.text!r}"
        if name in _LOGGER and setting(review, str(field.key)).path == field.path:
            used = any(predictor.has_orchestrator for predictor in review.derive(predictors))
            if used and number is None:
                yield fault(field, f"{shown}, on which the operator fails")
            elif used and (number or 0) < 0:
                yield fault(field, f"{shown}, which the executor cannot use", action=Action.WARN)
        elif name in _OF_EXECUTOR and field.text and number is None:
            yield fault(
                field, f"{shown}, on which the executor exits or ignores it", action=Action.WARN
            )
        elif name in _SWITCHES and field.text.lower() not in ("true", "false"):
            yield fault(field, f"{shown}, which counts as off", 'Write "true".', action=Action.WARN)
        elif name == "headless-svc" and field.text.lower() != "true" and field.text != "false":
            message = f'{shown}, and all but "false" counts as on'
            yield fault(field, message, 'Write "true" or "false".', action=Action.WARN)
