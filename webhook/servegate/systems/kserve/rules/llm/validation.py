"""What KServe's own webhook refuses, for files, and for specs that only presets make invalid."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import Action, Category, Field, Problem, Review, rule, text
from servegate.systems.kserve.features import DIRECT_KEDA
from servegate.systems.kserve.kinds import LLM_CONFIG, LLM_SERVICE
from servegate.systems.kserve.llm.controller import LORA, release
from servegate.systems.kserve.llm.presets import PRESET_NEEDS, combined, located, size, workloads
from servegate.systems.kserve.pods import install_of

_Fault = tuple[Field, str]
_IN_WORKLOAD_EXCLUDES = (
    ("parallelism.pipeline", "parallelism.data"),
    ("scaling", "replicas"),
    ("scaling.wva.hpa", "scaling.wva.keda"),
)
_IN_WORKLOAD_NEEDS = (
    ("worker", ("parallelism.data", "parallelism.pipeline")),
    ("parallelism.data", ("parallelism.dataLocal",)),
    ("parallelism.dataLocal", ("parallelism.data",)),
    ("scaling", ("scaling.wva", "scaling.keda")),
    ("scaling.wva", ("scaling.wva.hpa", "scaling.wva.keda")),
    ("scaling.wva.keda.idleReplicaCount", ("scaling.minReplicas",)),
    ("kvCacheOffloading.secondary[0]", ("kvCacheOffloading.cpu",)),
)
_IN_ROUTER_EXCLUDES = (
    ("route.http.refs[0]", "route.http.spec"),
    ("route.group", "route.http.refs[0]"),
    ("route.group", "ingress"),
    ("scheduler.config.inline", "scheduler.config.ref"),
)
_IN_ROUTER_NEEDS = (
    ("route.group", ("route.weight",)),
    ("route.weight", ("route.group",)),
    ("scheduler.config", ("scheduler.config.inline", "scheduler.config.ref.name")),
)


@rule(
    "kserve-llm-refused",
    since="0.2",
    on=(LLM_SERVICE, LLM_CONFIG),
    action=Action.DENY,
    category=Category.INVALID,
    reads=PRESET_NEEDS,
    fix="Correct the field.",
)
def refused(review: Review) -> Iterator[Problem]:
    """KServe's own validation refuses the spec.

    This says in files what its webhook would say at apply. The controller validates again once the
    presets are merged in; what only fails then is a warning
    (`v1alpha2/llm_inference_service_validation.go`).
    """
    spec = review.spec
    if text(review.object, "kind") == LLM_CONFIG.kind.name:
        if spec["baseRefs"]:
            message = "KServe refuses a preset that has `baseRefs`"
            yield Problem(spec["baseRefs"], message, "List them all in the service.")
        return
    own = {problem.subject: problem for problem in _problems(review, spec)}
    yield from own.values()
    found = review.derive(combined)
    if found.named and found.has_named:
        later = [problem for problem in _problems(review, found.spec) if problem.subject not in own]
        yield from located(review, (replace(problem, uncertain=True) for problem in later))


def _problems(review: Review, spec: Field) -> Iterator[Problem]:
    faults = [fault for workload in workloads(spec) for fault in _workload(workload)]
    faults += _router(spec["router"])
    faults += _direct_keda(review, spec)
    actuators = {
        wva["hpa"].given for workload in workloads(spec) for wva in workload.select("scaling.wva")
    }
    if len(actuators) > 1:
        faults.append((spec.at("prefill.scaling.wva"), "one phase on `hpa` and one on `keda`"))
    for field, what in faults:
        phase = "prefill " * ("prefill" in field.path)
        yield Problem(field, f"KServe refuses {what}", subject=phase + what)
    for field, what in _adapters(spec["model"], review.name):
        unsure = not review.derive(release).has(LORA)
        yield Problem(field, f"KServe refuses {what}", subject=what, uncertain=unsure)


def _direct_keda(review: Review, spec: Field) -> Iterator[_Fault]:
    """Up to v0.20 the CRD drops `scaling.keda`. OpenShift AI's fork has had it earlier."""
    for scaling in (workload["scaling"] for workload in workloads(spec)):
        if scaling["keda"].given and not scaling["wva"].given:
            ran = review.derive(release)
            if ran.lacks(DIRECT_KEDA) and not install_of(review).fork:
                yield scaling, f"`scaling` without `scaling.wva`: {ran.title} has no `scaling.keda`"


def _pairs(
    under: Field,
    excludes: tuple[tuple[str, str], ...],
    needs: tuple[tuple[str, tuple[str, ...]], ...],
) -> Iterator[_Fault]:
    for one, other in excludes:
        if under.at(one).given and under.at(other).given:
            yield under.at(one), f"`{one}` beside `{other}`".replace("[0]", "")
    for one, others in needs:
        if under.at(one).given and not any(under.at(other).given for other in others):
            wanted = " or ".join(f"`{other}`" for other in others)
            yield under.at(one), f"`{one}` without {wanted}".replace("[0]", "")


def _workload(workload: Field) -> Iterator[_Fault]:
    yield from _pairs(workload, _IN_WORKLOAD_EXCLUDES, _IN_WORKLOAD_NEEDS)
    for key in ("pipeline", "data", "dataLocal"):
        if workload["parallelism"][key].integer is not None and not size(workload, key):
            yield workload["parallelism"][key], f"a `{key}` below 1"
    least, most = workload.at("scaling.minReplicas"), workload.at("scaling.maxReplicas")
    idle = workload.at("scaling.wva.keda.idleReplicaCount")
    if least.integer and most.integer and least.integer > most.integer:
        yield least, "a `minReplicas` above `maxReplicas`"
    if least.integer and idle.integer and idle.integer >= least.integer:
        yield idle, "an `idleReplicaCount` that is not below `minReplicas`"


def _router(router: Field) -> Iterator[_Fault]:
    yield from _pairs(router, _IN_ROUTER_EXCLUDES, _IN_ROUTER_NEEDS)
    routes, gateway = router.at("route.http.refs"), router["gateway"]
    if routes and gateway.given and not gateway["refs"]:
        yield routes, "your own routes beside a `gateway` without `refs`"
    replicas = router.at("scheduler.replicas")
    if replicas.integer is not None and replicas.integer < 1:
        yield replicas, "a scheduler with no replica"


def _adapters(model: Field, service: str) -> Iterator[_Fault]:
    taken = {model["name"].text or service}
    for adapter in model["lora"]["adapters"].objects:
        name = adapter["name"]
        if name.text in ("", ".", ".."):
            yield name, "an adapter without a name"
        elif name.text in taken:
            yield name, f"the name {name.text!r}, which the model or another adapter has"
        taken.add(name.text)
