"""Deciding what each problem comes to under the policy, its exceptions and the author's ignores."""

from dataclasses import replace

from servegate.engine.findings import Action, Finding, Problem
from servegate.engine.ignoring import ignores_of
from servegate.engine.rule import Review, Rule, Stage
from servegate.engine.running import Failure, Unread
from servegate.engine.settings import ExceptionInForce, Mode
from servegate.engine.tuning import action_in_force
from servegate.objects.edits import Remedy, unsafe
from servegate.objects.fields import Field
from servegate.objects.raw import text

_VERBS = {Action.DENY: "deny", Action.MUTATE: "patch"}


def apply_policy(
    rule: Rule, problem: Problem, review: Review, *, excused: bool = False
) -> Finding | None:
    """The finding for a problem, or None where the policy has turned the rule off.

    `excused` says that the stored object has the problem too, so denying could trap it.
    """
    action, message = Action.DENY, problem.message
    if not problem.guard:
        action = action_in_force(rule, problem, review)
        if action is Action.OFF:
            return None
        settings = review.settings
        if settings.exceptions and (
            exception := settings.exception_for(
                finding_of(rule, problem, review, action, message), review.object
            )
        ):
            action, message = Action.AUDIT, f"{message} (excepted {exception.note})"
        elif action is Action.WARN and (reason := _reason_to_ignore(rule, problem, review)):
            message = f"{message} (ignored by its author: {reason})"
            return replace(finding_of(rule, problem, review, Action.AUDIT, message), ignored=reason)
    if action is Action.DENY and excused:
        action, message = Action.WARN, f"{message} (let through: the stored object has this too)"
    elif review.settings.mode is Mode.OBSERVE and not problem.guard and action in _VERBS:
        message = f"observe mode, would {_VERBS[action]}: {message}"
        return replace(finding_of(rule, problem, review, Action.WARN, message), would=action)
    return finding_of(rule, problem, review, action, message)


def _reason_to_ignore(rule: Rule, problem: Problem, review: Review) -> str:
    """The author's reason, if any. "Not checked" and softened denials cannot be silenced."""
    settings = review.settings
    if not settings.allow_ignore or settings.lenient or isinstance(problem, Failure):
        return ""
    return review.derive(_reasons).get(rule.id, "")


def _reasons(review: Review) -> dict[str, str]:
    return {rule: reason for rule, reason in ignores_of(review.object) if reason}


def exception_from(rule: Rule, review: Review) -> ExceptionInForce | None:
    return review.settings.exception(rule.id, text(review.object, "kind"), _shown_name(review))


def _shown_name(review: Review) -> str:
    return review.name or text(review.object, "metadata", "generateName")


def finding_of(
    rule: Rule, problem: Problem, review: Review, action: Action, message: str
) -> Finding:
    if origin := problem.origin:
        message += f" (see {origin.path} of {origin.kind} {origin.name!r})"
    failure = problem if isinstance(problem, Failure) else None
    return Finding(
        rule=rule.id,
        action=action,
        kind=text(review.object, "kind"),
        namespace=review.namespace,
        name=_shown_name(review),
        path=problem.field.path if isinstance(problem.field, Field) else problem.field,
        remedy=_graded(rule, problem),
        message=message,
        fix=problem.fix or rule.fix,
        subject=problem.subject,
        magnitude=problem.magnitude,
        category=problem.category or rule.category,
        origin=problem.origin,
        fixed_in=problem.fixed_in,
        details=problem.details,
        value=problem.digest or _scalar_at(problem),
        once_per=problem.once_per,
        incomplete=failure is not None,
        unreadable=isinstance(problem, Unread),
        crash=failure.crash if failure else "",
    )


def _scalar_at(problem: Problem) -> str:
    value = problem.field.value if isinstance(problem.field, Field) else None
    return str(value) if isinstance(value, str | int | float) else ""


def _graded(rule: Rule, problem: Problem) -> Remedy | None:
    """A remedy stays safe only while its rule is sure that the object is refused.

    A shared check cannot know that: the same fault is only a warning where its field may go unused.
    """
    refused = (problem.action or rule.action) in _VERBS and not problem.uncertain
    # A schema rule grades its own remedies: a misspelt kind is refused by every cluster.
    if problem.remedy is None or refused or rule.stage is Stage.SCHEMA:
        return problem.remedy
    return unsafe(*problem.remedy.edits)
