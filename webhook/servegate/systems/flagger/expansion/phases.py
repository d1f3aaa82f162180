"""The phases of a Canary's release. Its Services never change their selectors."""

from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import mapping
from servegate.platform.expansion.expander import PHASES, Prediction
from servegate.platform.expansion.phases import Moment, Phase, Pods, Revision
from servegate.systems.flagger.expansion.services import services_of
from servegate.systems.flagger.expansion.workloads import WORKLOAD_NEEDS, Sized, workloads_of
from servegate.systems.flagger.kinds import CANARY
from servegate.systems.flagger.load import interval_of
from servegate.systems.flagger.model import Canary, Strategy, canary_of
from servegate.systems.flagger.plan import analysed_steps


def _pods(sized: Sized, revision: Revision, written: tuple[Field, ...] = ()) -> Pods:
    labels = mapping(sized.workload.object, "spec", "template", "metadata", "labels")
    is_apart = revision is Revision.CANARY
    return Pods(sized.workload, revision, labels, sized.least, sized.most, written, is_apart)


def _cause(canary: Canary) -> Field:
    progressive = canary.strategy is Strategy.PROGRESSIVE
    keys = ("stepWeight", "stepWeights") if progressive else ("iterations",)
    return next(filter(None, (canary.analysis[key] for key in keys)), canary.analysis)


def phases_of(review: Review) -> list[Phase]:
    if (workloads := review.derive(workloads_of)) is None:
        return []
    canary, target = review.derive(canary_of), review.spec["targetRef"]["name"]
    own = workloads.canary.workload
    written = own.origin(own.root.at("spec.template.metadata.labels").path).field
    stable = (_pods(workloads.primary, Revision.STABLE, (written,)),)
    both = (*stable, _pods(workloads.canary, Revision.CANARY))
    services = review.derive(services_of)
    selectors = {built.name: mapping(built.object, "spec", "selector") for built in services}
    interval = interval_of(review.object)
    phases = [
        Phase(Moment.STEADY, "the time between releases", target, stable, selectors, 0),
        Phase(Moment.STEP, "the start of a release", target, both, selectors, 0, interval),
    ]
    cause = _cause(canary)
    for number, step in enumerate(analysed_steps(canary) if canary.analyses else (), 1):
        seconds = (step.seconds or 1) * interval
        title = f"step {number}"
        phases.append(Phase(Moment.STEP, title, cause, both, selectors, step.weight, seconds))
    phases.append(
        Phase(Moment.PROMOTED, "the time after a promotion", target, stable, selectors, 0)
    )
    if canary.analyses:
        title = "the time after a rollback"
        phases.append(Phase(Moment.ABORTED, title, canary.analysis, stable, selectors, 0))
    return phases


CANARY_PHASES = Prediction(PHASES, CANARY, phases_of, WORKLOAD_NEEDS)
