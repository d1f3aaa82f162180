"""ServingPolicies themselves."""

from collections import Counter
from collections.abc import Iterator

from servegate.engine.authoring import (
    SERVING_POLICY,
    Action,
    Category,
    Problem,
    Review,
    name_of,
    rule,
)
from servegate.policy.cautions import cautions
from servegate.policy.custom import not_checked
from servegate.policy.reading import ServingPolicy, custom_ids, read_policy
from servegate.rules.registry import built_in_rules


def _policy(review: Review) -> ServingPolicy:
    others = [
        entry for entry in review.cluster.scan(SERVING_POLICY) if name_of(entry) != review.name
    ]
    custom = {rule_id for entry in others for rule_id in custom_ids(entry)}
    custom |= {custom_rule.id for custom_rule in review.settings.custom_rules}
    return read_policy(review.object, built_in_rules(), custom)


@rule(
    "policy-invalid",
    since="0.1",
    on=SERVING_POLICY,
    action=Action.DENY,
    category=Category.INVALID,
    reads=(SERVING_POLICY,),
    fix="Correct or remove the entry. `kubectl explain servingpolicy.spec` lists the fields.",
)
def policy_invalid(review: Review) -> Iterator[Problem]:
    """A ServingPolicy has an unknown rule, parameter or key, or CEL that does not compile.

    A misspelt setting would otherwise do nothing, silently. In a policy that was stored all the
    same, such entries are skipped and the rest applies. No policy can tune this rule.
    """
    # A field's index may shift, so an old flaw is known by its cause; one more of a kind is worse.
    seen: Counter[str] = Counter()
    for flaw in review.derive(_policy).flaws:
        seen[flaw.cause] += 1
        yield Problem(flaw.path, flaw.cause, subject=flaw.cause, magnitude=seen[flaw.cause])
    yield from map(not_checked, review.derive(_policy).uncompiled)


@rule(
    "policy-denies-early",
    since="0.3",
    on=SERVING_POLICY,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(SERVING_POLICY,),
    fix="Raise its category or a glob instead.",
)
def denies_early(review: Review) -> Iterator[Problem]:
    """A policy sets `deny` on the id of a rule whose findings can wait for another object.

    An apply writes its objects one by one. A Rollout that comes before its Service is then denied,
    and Helm or Argo CD stops there. A category or a glob never denies such a finding. No policy can
    tune this rule.
    """
    return cautions(review.derive(_policy), built_in_rules())


@rule(
    "policy-exception-expired",
    since="0.1",
    on=SERVING_POLICY,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=(SERVING_POLICY,),
    fix="Remove the exception, or give it a later `expires`.",
)
def exception_expired(review: Review) -> Iterator[Problem]:
    """An exception has expired.

    The rule holds again for the objects that it covered. No policy can tune this rule.
    """
    for entry, path, until in review.derive(_policy).exceptions:
        if until <= review.settings.now:
            covered = f"{entry.rule} for {entry.namespace}/{entry.name}"
            yield Problem(
                path / "expires",
                f"the exception from {covered} expired on {entry.expires} ({entry.reason})",
                subject=covered,
            )
