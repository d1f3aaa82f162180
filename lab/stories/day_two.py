from lab.processes import eventually
from lab.stage import Stage

# After the story of Argo Rollouts, whose Rollout this breaks.
ORDER = 5

_EVENTS = (
    "get events --field-selector=involvedObject.kind=Rollout,type=Warning"
    " -o=custom-columns=OBJECT:.involvedObject.name,MESSAGE:.message"
)
_LOST = "Service 'shop-canary'"


def tell(stage: Stage) -> None:
    stage.chapter("Day two: a Service is deleted, an Event says so, and `describe` explains")
    stage.kubectl("delete service shop-canary", expect="deleted")
    stage.say("Nobody touched the Rollout. Within seconds it has a Warning.")
    eventually(lambda: _LOST in stage.cluster.kubectl(*_EVENTS.split()).stdout, "the Event")
    stage.kubectl(_EVENTS, expect=_LOST)
    stage.servegate("describe rollout/shop", expect="MISSING: Service shop-canary")
