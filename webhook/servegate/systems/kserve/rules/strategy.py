"""How a component's Deployment replaces its Pods."""

import re
from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Matches,
    OneOf,
    Problem,
    Range,
    Review,
    rule,
    violations,
)
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import STANDARD, mode, own_components

_THEN = "no Deployment is made"
_STRATEGY = (
    OneOf("type", ("RollingUpdate", "Recreate"), then=_THEN),
    Matches("rollingUpdate.maxSurge", r"\d+%", "a percentage or an unquoted number", then=_THEN),
    Matches(
        "rollingUpdate.maxUnavailable",
        r"0*(100|\d?\d)%",
        "a percentage up to 100% or an unquoted number",
        then=_THEN,
    ),
    Range("rollingUpdate.maxSurge", 0, then=_THEN),
    Range("rollingUpdate.maxUnavailable", 0, then=_THEN),
)


@rule(
    "kserve-strategy-invalid",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("deploymentStrategy",),
    action=Action.DENY,
    category=Category.INVALID,
    reads=(INSTALL,),
    fix="Correct the strategy.",
)
def strategy_invalid(review: Review) -> Iterator[Problem]:
    """In Standard mode, Kubernetes refuses a component's `deploymentStrategy`.

    KServe copies it into the Deployment unchecked (`deployment_reconciler.go`). Its type must be
    known, `Recreate` takes no `rollingUpdate`, and `maxSurge` and `maxUnavailable` are numbers or
    percentages that are not both 0.
    """
    for component in review.derive(own_components):
        strategy = component["deploymentStrategy"]
        if strategy and (found := review.derive(mode)).name == STANDARD:
            for problem in (*violations(review, _STRATEGY, strategy), *_contradictions(strategy)):
                subject = f"{component.key} {problem.subject or problem.message}"
                yield replace(problem, subject=subject, uncertain=not found.certain)


def _contradictions(strategy: Field) -> Iterator[Problem]:
    rolling = strategy["rollingUpdate"]
    if strategy["type"].text == "Recreate" and rolling.given:
        message = f"the type Recreate takes no `rollingUpdate`, so {_THEN}"
        yield Problem(rolling, message, "Remove it, or use the type RollingUpdate.")
    elif all(
        re.fullmatch("0+%?", str(rolling[key].value)) for key in ("maxSurge", "maxUnavailable")
    ):
        message = f"`maxSurge` and `maxUnavailable` are both 0, so {_THEN}"
        yield Problem(rolling, message, "Raise one of them.")
