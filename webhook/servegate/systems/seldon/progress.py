"""What a SeldonDeployment is doing, by its status, and what a change to it will do."""

from collections.abc import Iterator

from servegate.engine.cluster import Unreadable
from servegate.engine.kinds import NAMESPACE
from servegate.engine.rule import Review
from servegate.objects.raw import Json
from servegate.platform.kubernetes.deployments import describe
from servegate.platform.status.parts import Observation, Parts
from servegate.platform.status.pod_health import workload_of
from servegate.platform.status.progress import (
    NO_STATUS,
    Health,
    Plan,
    Status,
    Step,
    conditions_of,
    said_by,
)
from servegate.platform.system import Observer, Reader
from servegate.systems.seldon.controller import OPERATOR, OPERATORS, operators_of
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import live, predictors_of

# The seconds that a server may take to load its model.
_LOADING = 300


def _status(review: Review) -> Iterator[Status]:
    status = review.root["status"]
    state = status["state"].text
    unready = [
        f"{name}: {said_by(condition)}"
        for name, condition in conditions_of(review.object).items()
        if condition.get("status") == "False" and name != "Ready"
    ]
    causes = tuple(filter(None, [status["description"].text, *unready]))
    if not state:
        yield NO_STATUS
    elif state == "Failed":
        yield Status(Health.DEGRADED, state, causes)
    elif state == "Available":
        yield Status(Health.HEALTHY, state)
    elif any("ProgressDeadlineExceeded" in reason for reason in unready):
        yield Status(Health.STUCK, state, causes, vague=True)
    else:
        yield Status(Health.PROGRESSING, state, causes)


def _observe(review: Review, parts: Parts, status: Status) -> Observation:
    seen = Observation(controllers=_operators(review))
    if status is NO_STATUS:
        return seen
    workloads = [
        workload_of(parts, {"seldon-app": predictor.service(review.object)})
        for predictor in predictors_of(review.object)
    ]
    return seen._replace(workloads=workloads, patience=_LOADING, downloaders=("model-initializer",))


def _operators(review: Review) -> list[Json]:
    try:
        ours = {o.evidence for o in operators_of(review.object, review.namespace, review.cluster)}
        deployments = review.cluster.lookup(OPERATOR.index, "")
    except Unreadable:
        return []
    return [deployment for deployment in deployments if describe(deployment) in ours]


def _plan(review: Review) -> Iterator[Plan]:
    serving, steps = review.derive(live), []
    for predictor in serving:
        sizes = (predictor.field["replicas"].integer, review.spec["replicas"].integer, 1)
        pods = next(size for size in sizes if size is not None)
        scaled = predictor.field.select("componentSpecs[].hpaSpec")
        scaled += predictor.field.select("componentSpecs[].kedaSpec")
        weight = predictor.traffic if len(serving) > 1 else 100
        action = f"replace the Pods of {predictor.name}"
        steps.append(Step(action, weight, None if scaled else pods, gates=("readiness",)))
    told = "Seldon checks only readiness: a bad model takes traffic until a person reverts it."
    yield Plan("each changed predictor at once, at its own weight", steps, told)


STATUS = Reader(SELDON_DEPLOYMENT, _status)
OBSERVER = Observer(SELDON_DEPLOYMENT, _observe, (OPERATORS, NAMESPACE))
PLAN = Reader(SELDON_DEPLOYMENT, _plan)
