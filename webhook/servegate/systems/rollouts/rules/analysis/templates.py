"""The templates of one analysis, which the controller merges into a run."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    kind_of,
    quoted,
    rule,
    text,
    unsafe,
)
from servegate.systems.rollouts.analysis.model import ABORTS, TEMPLATES, selected
from servegate.systems.rollouts.analysis.schedules import repeats
from servegate.systems.rollouts.analysis.uses import (
    ANALYSES,
    ANALYSES_OR_TEMPLATE,
    USERS,
    Place,
    Run,
    reached_from,
    runs_of,
    template_at,
)
from servegate.systems.rollouts.kinds import CLUSTER_ANALYSIS_TEMPLATE

_SELECTORS = ("dryRun", "measurementRetention")


def _missing(review: Review, ref: Field, then: str) -> Iterator[Problem]:
    reference = template_at(review, ref)
    if not reference.name:
        yield Problem(reference.field, f"there is no `templateName`, so {then}", "Set it.")
    if reference.object or not reference.name:
        return
    other = template_at(review, ref, other_scope=True)
    if other.object is None:
        yield from reference.missing(then)
        return
    scope = ref["clusterScope"]
    edit = scope.remove() if scope.is_true else scope.set(True)
    fix = "Remove `clusterScope`." if scope.is_true else "Set `clusterScope: true`."
    message = f"there is {other.title}, but no {reference.resource.kind.name} of that name"
    problem = Problem(reference.field, f"{message}, so {then}", fix, reference.title)
    yield replace(problem, remedy=unsafe(edit), uncertain=not reference.absent)


def _own_refs(review: Review) -> list[Field]:
    """What a template includes. A cluster template's namespaced ones depend on its user."""
    if all(kind_of(review.object) != resource.kind for resource in TEMPLATES):
        return []
    refs = review.spec["templates"].objects
    if text(review.object, "kind") == CLUSTER_ANALYSIS_TEMPLATE.kind.name:
        return [ref for ref in refs if ref["clusterScope"].is_true]
    return refs


@rule(
    "analysis-missing-template",
    since="0.2",
    on=(*TEMPLATES, *USERS),
    only_with=ANALYSES_OR_TEMPLATE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=TEMPLATES,
    fix="Create the template, or correct the name.",
)
def missing_template(review: Review) -> Iterator[Problem]:
    """An analysis names a template that does not exist in that scope, or names none.

    The Rollout is Degraded at once, before its first Pod. In an experiment, the fault shows only
    when the experiment starts (`rollout/controller.go`, `experiments/experiment.go`).
    """
    said = set()
    for problem in _missing_at_each_use(review):
        if not problem.subject or problem.remedy or problem.subject not in said:
            said.add(problem.subject)
            yield problem


def _missing_at_each_use(review: Review) -> Iterator[Problem]:
    """Creating a template fixes all its uses, whereas an edit fixes only the edited use."""
    for ref in _own_refs(review):
        yield from _missing(review, ref, "a Rollout that uses this one will be Degraded")
    for run in review.derive(runs_of):
        use = run.use
        if not use.refs:
            then = (
                "each release aborts at this step"
                if "steps" in use.field.path
                else "it does nothing"
            )
            message = f"the analysis names no template, so {then}"
            yield Problem(use.field, message, "List them under `templates`.")
        for ref in use.refs:
            yield from _missing(review, ref, use.refused)
        for template in run.templates:
            parent, namespaced = template.parent, template.reference.resource.namespaced
            if (
                parent
                and template.reference.absent
                and namespaced
                and not parent.resource.namespaced
            ):
                message = (
                    f"{parent.title} includes {template.title}, which is not in this namespace"
                )
                yield Problem(
                    template.origin, f"{message}, so {use.refused}", subject=template.title
                )


@rule(
    "analysis-template-cycle",
    since="0.2",
    on=TEMPLATES,
    action=Action.WARN,
    category=Category.INVALID,
    reads=TEMPLATES,
    fix="Remove one of the references.",
)
def template_cycle(review: Review) -> Iterator[Problem]:
    """A template includes itself, directly or through others.

    The controller follows references without a limit, so it runs out of stack, and every Rollout
    waits while it restarts (`rollout/controller.go`).
    """
    own = f"{text(review.object, 'kind')} {review.name!r}"
    for template in reached_from(review, _own_refs(review)):
        if template.title == own:
            through = f" through {template.parent.title}" if template.parent else ""
            message = f"it includes itself{through}, so the controller crashes on a Rollout's use"
            yield Problem(template.origin, message)


def _conflicts(run: Run) -> Iterator[Problem]:
    seen: dict[tuple[str, str], tuple[str, object]] = {
        (key, field.text): ("this analysis", None)
        for key in _SELECTORS
        for field in run.use.owner.select(f"{key}[].metricName")
    }
    nouns = {"metrics": "a metric named", "args": "different defaults for"}
    for template in run.templates:
        for key in (*nouns, *_SELECTORS):
            for item in template.spec[key].objects:
                name, value = (item["name"] or item["metricName"]).text, item["value"].value
                if key == "args" and value is None:
                    continue
                first, earlier = seen.setdefault((key, name), (template.title, value))
                if first != template.title and (key != "args" or earlier != value):
                    what = f"{nouns.get(key, f'a `{key}` rule for')} {name!r}"
                    message = f"{first} and {template.title} have {what}, so {run.use.refused}"
                    yield Problem(template.origin, message, subject=what)


@rule(
    "analysis-template-conflict",
    since="0.2",
    on=USERS,
    only_with=ANALYSES,
    action=Action.WARN,
    category=Category.INVALID,
    reads=TEMPLATES,
    fix="Rename it in one of them, or use them in separate steps.",
)
def template_conflict(review: Review) -> Iterator[Problem]:
    """The templates of one analysis repeat a metric or a rule, or disagree on a default.

    They are merged before the Rollout's own arguments are put in, so passing a value does not
    help (`utils/analysis/helpers.go`).
    """
    for run in review.derive(runs_of):
        yield from _conflicts(run)


def _selectors(owner: Field, names: list[str] | None) -> Iterator[Problem]:
    """`names` are those of all the run's metrics, if they are known."""
    for key in _SELECTORS:
        patterns = owner.select(f"{key}[].metricName")
        for repeat in repeats(patterns):
            yield Problem(
                repeat, f"{repeat.text!r} is listed twice, so no analysis starts", "Keep one."
            )
        for field in patterns if names and "{{" not in "".join(names) else ():
            found = selected(field.text, names or [])
            if not found:
                fix = "Write .* for all." if field.text == "*" else ""
                message = f"{field.text!r} matches none of {quoted(names or [])}, so {ABORTS}"
                yield Problem(field, message, fix, field.text)
            elif key == "dryRun" and field.text in found and len(found) > 1:
                others = quoted(name for name in found if name != field.text)
                message = f"{field.text!r} also matches {others}, which then cannot fail"
                yield Problem(field, message, f"Write ^{field.text}$.", field.text)


@rule(
    "analysis-metric-selector",
    since="0.2",
    on=(*TEMPLATES, *USERS),
    only_with=ANALYSES_OR_TEMPLATE,
    action=Action.WARN,
    category=Category.GATE,
    reads=TEMPLATES,
    fix="Write a regular expression that matches a metric's name.",
)
def metric_selector(review: Review) -> Iterator[Problem]:
    """A `dryRun` or `measurementRetention` rule is repeated, or matches no metric or too many.

    `metricName` is a regular expression that may match any part of a name. One that matches none
    is an error of the whole run (`utils/analysis/helpers.go`).
    """
    if review.spec["metrics"]:
        names = [field.text for field in review.spec.select("metrics[].name")]
        yield from _selectors(review.spec, None if review.spec["templates"] else names)
    for run in review.derive(runs_of):
        names = [metric.name for _, metric in run.written()]
        for problem in _selectors(run.use.owner, names if run.complete else None):
            if run.use.place is Place.EXPERIMENT:
                # The rules hold for each of its analyses.
                name = run.use.field["name"].text
                yield replace(problem, message=f"for {name!r}, {problem.message}")
            else:
                yield problem


@rule(
    "analysis-dry-run",
    since="0.2",
    on=USERS,
    only_with=ANALYSES,
    action=Action.AUDIT,
    category=Category.GATE,
    reads=TEMPLATES,
    fix="Take a metric out of `dryRun` once you trust it.",
)
def all_dry(review: Review) -> Iterator[Problem]:
    """Every metric of an analysis is a dry run.

    Such an analysis succeeds whatever it measures (`analysis/analysis.go`).
    """
    for run in review.derive(runs_of):
        owners = [run.use.owner, *(template.spec for template in run.templates)]
        patterns = [field.text for owner in owners for field in owner.select("dryRun[].metricName")]
        names = [metric.name for _, metric in run.written()] if patterns and run.complete else []
        if names and {name for p in patterns for name in selected(p, names)} == set(names):
            yield Problem(run.use.field, "every metric is a dry run, so the analysis cannot fail")
