"""Arguments: what a template declares and uses, and what a Rollout or an Experiment passes."""

import re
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
from servegate.platform.checks.gates import thresholds
from servegate.platform.checks.gates.queries import gate_query
from servegate.platform.expansion.shared_check import including
from servegate.systems.rollouts.analysis.conditions import (
    condition_problems,
    failing_problems,
    passing_problems,
)
from servegate.systems.rollouts.analysis.model import (
    ABORTS,
    TEMPLATES,
    dry_run_metrics,
)
from servegate.systems.rollouts.analysis.placeholders import (
    ARGUMENT,
    PLACEHOLDER,
    open_fields,
)
from servegate.systems.rollouts.analysis.providers import job_problems, provider_problems
from servegate.systems.rollouts.analysis.schedules import repeats, schedule_problems
from servegate.systems.rollouts.analysis.uses import (
    ANALYSES,
    ANALYSES_OR_TEMPLATE,
    USERS,
    Place,
    Use,
    is_experiment,
    runs_of,
    uses_of,
    with_arguments,
)

# What is sent as it is written, to the user's own service or plugin. No remedy edits it.
_FREE_FORM = frozenset(["body", "jsonBody", "plugin"])
_HASHES = ("Latest", "Stable")
_METADATA = re.compile(
    r"metadata\.(?:name|namespace|uid|labels|annotations|(labels|annotations)\['([^']+)'\])"
)
# These are added by the controller, Argo CD, Flux or Helm.
_ADDED_LATER = re.compile(r"(argoproj\.io|fluxcd\.io|helm\.sh)/|^app\.kubernetes\.io/instance$")
# Suggesting a name compares it with each of these.
_MOST_COMPARED = 50


def _meant(name: str, names: list[str]) -> str:
    return nearest(name, names[:_MOST_COMPARED], cutoff=0.8)


@rule(
    "analysis-placeholder",
    since="0.2",
    on=TEMPLATES,
    action=Action.DENY,
    category=Category.GATE,
    fix="Declare the argument under `args`, or correct its name.",
)
def placeholder(review: Review) -> Iterator[Problem]:
    """A metric has a `{{...}}` that names none of the template's arguments.

    The controller must resolve every one, also in a Job's script, and passes on only the
    arguments that a template declares (`utils/template/template.go`). An undeclared argument only
    warns, since another template of a background analysis may declare it.
    """
    names = [entry.text for entry in review.spec.select("args[].name")]
    known = {ARGUMENT + name for name in names}
    for field in open_fields(review.spec["metrics"]):
        matches = PLACEHOLDER.finditer(field.text)
        bad = next(
            (match for match in matches if not match[2] or match[1].strip() not in known), None
        )
        if bad is None:
            continue
        tag, shown = bad[1].strip(), bad[0][:60]
        named = bool(bad[2]) and tag.startswith(ARGUMENT)
        why = "names no argument of the template" if named else "is not of the form {{args.name}}"
        fix, remedy = "" if named else "Use an argument, and no other double braces.", None
        if bad[2] and (meant := _meant(re.sub(r"^[.\w]*?args?\.|^\.", "", tag), names)):
            written = "{{" + ARGUMENT + meant + "}}"
            fix = suggestion(written)
            if _FREE_FORM.isdisjoint(field.path):
                remedy = unsafe(field.set(field.text.replace(bad[0], written)))
        message, action = f"{shown} {why}, so {ABORTS}", Action.WARN if named else None
        yield Problem(field, message, fix, shown, action=action, remedy=remedy)


def _declared(args: Field) -> Iterator[Problem]:
    for arg in args.objects:
        name, source = arg["name"].text, arg["valueFrom"]
        if source.given and arg["value"].given:
            message = (
                f"{name!r} has both `value` and `valueFrom`, so a Rollout that uses the template "
                "in a step or a promotion will be Degraded"
            )
            yield Problem(source, message, "Keep one.", name)
        elif source.given and not source["secretKeyRef"].given:
            message = f"a template can read only a Secret, so {name!r} gets no value from here"
            yield Problem(source, message, "Move `valueFrom` to the Rollout's argument.", name)


def _field_path(review: Review, path: Field, use: Use) -> Iterator[Problem]:
    if path.text.startswith("metadata"):
        match = _METADATA.fullmatch(path.text)
        # `rollout-steps` reports the paths of steps.
        if match is None and "steps" not in path.path:
            fix = "Use metadata.name, metadata.namespace or metadata.labels['key']."
            yield Problem(path, f"{path.text!r} cannot be read, so no analysis starts", fix)
        elif match and match[1] and not _ADDED_LATER.search(match[2]):
            message = f"the Rollout's own {match[1]} lack {match[2]!r}, so the value is empty"
            fix = "Add it to the Rollout's metadata, which is not its pod template's."
            if match[2] not in review.root["metadata"][match[1]]:
                yield Problem(path, message, fix, uncertain=True)
        return
    keys = [key for key in re.split(r"[.\[\]]+", path.text) if key]
    # The controller fills these in.
    if keys[:1] == ["status"] or (review.spec["workloadRef"] and keys[:1] == ["spec"]):
        return
    found = review.root
    for key in keys:
        found = found[int(key) if re.fullmatch(r"[0-9]{1,5}", key) else key]
    if type(found.value) in (dict, list) or (not found.given and keys != ["spec", "replicas"]):
        last = use.field["args"].objects[-1].at("valueFrom.fieldRef.fieldPath").path == path.path
        then = "no analysis starts" if last else "the value is empty, or no analysis starts"
        message = f"{path.text!r} is not a single value of the Rollout, so {then}"
        yield Problem(path, message, "Write a path such as spec.template.spec.containers[0].image.")


def _placeholders_in(value: Field, use: Use) -> Iterator[Problem]:
    names = [field.text for field in use.owner.select("templates[].name")]
    known = [
        f"templates.{n}.{key}" for n in names for key in ("podTemplateHash", "replicaset.name")
    ]
    known += [
        "experiment.availableAt",
        *(["experiment.finishedAt"] if use.owner["duration"] else []),
    ]
    for match in list(PLACEHOLDER.finditer(value.text))[:_MOST_COMPARED]:
        tag, shown = match[1].strip(), match[0][:60]
        if use.place is not Place.EXPERIMENT:
            if tag.startswith((ARGUMENT, "templates.", "experiment.")):
                message = f"{shown} is passed on as it is written: nothing replaces it here"
                yield Problem(value, message, "Write the value, or use `valueFrom`.")
        elif tag not in known:
            meant = _meant(tag, known)
            fix = suggestion(meant and "{{" + meant + "}}", "Name one of its templates.")
            yield Problem(value, f"the experiment has no {shown}, so it ends in an error", fix)


def _passed(review: Review, use: Use, arg: Field) -> Iterator[Problem]:
    name, source = arg["name"].text, arg["valueFrom"]
    which, path = source["podTemplateHashValue"], source.at("fieldRef.fieldPath")
    move = "Move `valueFrom` to the template's own argument, and remove this one."
    yield from _placeholders_in(arg["value"], use)
    if is_experiment(review):
        if source.given and not arg["value"].given:
            yield Problem(source, f"an Experiment passes on no `valueFrom`, as {name!r} has", move)
    elif source["secretKeyRef"].given:
        message = f"only a template can read a Secret: {name!r} is refused here, or left empty"
        yield Problem(source["secretKeyRef"], message, move)
    elif which.given and which.text not in _HASHES:
        meant = nearest(which.text, _HASHES) or ("Latest" if "anary" in which.text else "")
        remedy = unsafe(which.set(meant))
        message = f"is {which.text!r}, not Latest or Stable, so {name!r} is empty"
        yield Problem(which, message, "Use one of those.", remedy=remedy if meant else None)
    elif not source and not arg["value"].given:
        message = f"{name!r} has no value, so it is empty, whatever the template's default"
        yield Problem(arg, message, "Give it a value, or remove it.")
    elif path.text and not which.given:
        yield from _field_path(review, path, use)
    # A hash that is neither Latest nor Stable hides `fieldRef`, and leaves the value as it is.
    replaced = which.text in _HASHES or (path.text and not which.given)
    if arg["value"] and replaced and not is_experiment(review):
        message = f"the `value` of {name!r} is ignored beside `valueFrom`"
        yield Problem(
            arg["value"],
            message,
            "Keep one.",
            action=Action.AUDIT,
            remedy=unsafe(arg["value"].remove()),
        )


@rule(
    "analysis-argument",
    since="0.2",
    on=(*TEMPLATES, *USERS),
    only_with=ANALYSES_OR_TEMPLATE,
    action=Action.WARN,
    category=Category.GATE,
    fix="Give the argument one source that can be read there.",
)
def argument_source(review: Review) -> Iterator[Problem]:
    """An argument's value comes from a source that cannot be read where it is written.

    Only a template reads Secrets, only a Rollout reads its own fields and pod template hashes,
    and only an experiment replaces `{{templates...}}`. Most mistakes give an empty value without
    a word (`utils/analysis/factory.go`, `experiments/experiment.go`).
    """
    yield from _declared(review.spec["args"])
    for name in repeats(review.spec.select("args[].name")):
        yield Problem(name, f"{name.text!r} is declared twice", "Keep one.")
    for use in review.derive(uses_of):
        for arg in use.field["args"].objects:
            yield from _passed(review, use, arg)


@rule(
    "analysis-missing-argument",
    since="0.2",
    on=USERS,
    only_with=ANALYSES,
    action=Action.WARN,
    category=Category.GATE,
    reads=TEMPLATES,
    fix="Pass it under `args`, or give it a default in the template.",
)
def missing_argument(review: Review) -> Iterator[Problem]:
    """An analysis passes no value for a template's argument, or one that no template declares.

    Each declared argument needs a value, used or not. A value that none declares is dropped,
    which is only recorded unless the name looks misspelt (`utils/analysis/helpers.go`).
    """
    for run in review.derive(runs_of):
        if not run.complete:
            continue
        names = {arg["name"].text for _, arg in run.declared}
        filled = {a["name"].text for _, a in run.declared if a["value"].given or a["valueFrom"]}
        spare = [name for name in run.passed if name not in names]
        unpassed = {a["name"].text: t for t, a in run.declared if a["name"].text not in run.passed}
        for name, template in unpassed.items():
            needed, misspelt = name not in filled, _meant(name, spare)
            wants = f"{template.title} has the argument {name!r}"
            then = run.use.refused if needed else "its default is used"
            if misspelt:
                spare.remove(misspelt)
                field = run.passed[misspelt]["name"]
                message, fix = f"{wants}, not {misspelt!r}, so {then}", f"Write {name}."
                yield Problem(field, message, fix, name, remedy=unsafe(field.set(name)))
            elif needed:
                message = f"{wants}, which gets no value, so {then}"
                yield Problem(template.origin, message, subject=name)
        for name in spare if run.templates else ():
            message, fix = f"no template declares {name!r}, so it is dropped", "Remove it."
            yield Problem(run.passed[name], message, fix, name, action=Action.AUDIT)


_CHECKS = (
    *(schedule_problems, provider_problems, job_problems),
    *(condition_problems, passing_problems, failing_problems),
)


@including(gate_query, thresholds.cannot_pass, thresholds.cannot_fail, thresholds.no_data)
@rule(
    "analysis-argument-value",
    since="0.2",
    on=USERS,
    only_with=ANALYSES,
    action=Action.WARN,
    category=Category.GATE,
    reads=TEMPLATES,
    fix="Pass another value, or change the template.",
)
def argument_value(review: Review) -> Iterator[Problem]:
    """With the arguments of this analysis, a metric is invalid, cannot fail or cannot pass.

    Each metric is checked again with the passed and default values put in, as the controller
    puts them (`utils/analysis/factory.go`).
    """
    for run in review.derive(runs_of):
        if not run.values:
            continue
        dry = {name for used in run.templates for name in dry_run_metrics(used.spec, run.use.owner)}
        for (template, written), (_, metric) in zip(run.written(), run.metrics, strict=True):
            for check in _CHECKS if written.field.value != metric.field.value else ():
                # What is wrong with any arguments is reported on the template.
                if (found := next(check(metric), None)) and not any(check(written)):
                    is_dry = check is not schedule_problems and metric.name in dry
                    title = f"metric {metric.name!r} of {template.title}"
                    yield with_arguments(template, title, found, dry=is_dry)
