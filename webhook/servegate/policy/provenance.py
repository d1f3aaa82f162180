"""Which policy set what."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from servegate.engine.findings import Action, Category
from servegate.engine.rule import Rule
from servegate.engine.settings import Mode
from servegate.policy.custom import CustomRule
from servegate.policy.merging import globs_on
from servegate.policy.reading import ServingPolicy


def settings_of(
    rule: Rule, policies: Sequence[ServingPolicy], namespace: str, now: float
) -> Iterator[str]:
    """A line for each setting of a rule. `policies` are those of the namespace, strongest first."""

    def line(name: str, default: object, choices: Sequence[tuple[ServingPolicy, object]]) -> str:
        made = [(policy, value) for policy, value in choices if value is not None]
        if not made:
            return f"{name}: {_shown(default)} (the default)"
        (winner, value), *beaten = made
        over = "".join(f"; beats {_shown(lost)} in {other.name!r}" for other, lost in beaten)
        rank = "the base" if winner.is_base else f"priority {winner.priority or 0}"
        source = f"set by ServingPolicy {winner.name!r}, {rank}"
        return f"{name}: {_shown(value)} ({source}{over})"

    actions: list[tuple[ServingPolicy, Action]] = []
    for policy in policies:
        if rule.id in policy.actions:
            actions.append((policy, policy.actions[rule.id]))
        elif rule.id in policy.decided and policy.custom[rule.id] is rule:
            actions.append((policy, rule.action))
    defined = [(policy, rule.action) for policy in policies if policy.custom.get(rule.id) is rule]
    broad = [] if actions else list(_by_glob_and_category(rule, policies))
    yield from broad
    if not broad:
        yield line("action", rule.action, actions or defined)
    if rule.guards and not rule.edits:
        yield "guard: denies, whatever is set here, where a demoted shadow would answer users"
    yield line("mode", Mode.ENFORCE, [(policy, policy.mode) for policy in policies])
    if allowing := [
        (p, str(p.allow_ignore).lower()) for p in policies if p.allow_ignore is not None
    ]:
        yield line("allowIgnore", None, allowing)
    if pins := [
        (serving_policy, serving_policy.rules_as_of)
        for serving_policy in policies
        if serving_policy.rules_as_of
    ]:
        yield line("rulesAsOf", None, pins)
        if not rule.runs_as_of(pins[0][1]):
            yield f"this rule does not run: it came with release {rule.since}"
    if declared := [
        (serving_policy, _backends(serving_policy))
        for serving_policy in policies
        if serving_policy.backends is not None
    ]:
        yield line("backends", None, declared)
    for name in sorted({name for policy in policies for name in policy.controllers}):
        declaring = (
            serving_policy for serving_policy in policies if name in serving_policy.controllers
        )
        numbers = [
            (serving_policy, serving_policy.controllers[name].number)
            for serving_policy in declaring
        ]
        yield line(f"controller {name}", None, numbers)
    for name, param in rule.params.items():
        values = [(policy, policy.params.get((rule.id, name))) for policy in policies]
        yield line(name, param.default, values)
    for policy in policies:
        for entry, _, until in policy.exceptions:
            ids = policy.reach.get(entry.rule, [entry.rule])
            if rule.id in ids and fnmatchcase(namespace, entry.namespace):
                covered = f"{entry.kind} {entry.name}".strip()
                if entry.selector:
                    covered += ", if its labels match"
                if entry.field:
                    covered += f", at {entry.field}"
                if entry.expires:
                    covered += f", {'until' if now < until else 'expired on'} {entry.expires}"
                yield f"exception: {covered} (ServingPolicy {policy.name!r}: {entry.reason})"


def _by_glob_and_category(rule: Rule, policies: Sequence[ServingPolicy]) -> Iterator[str]:
    """The action on each system's objects that a glob singles out, and then on all others."""

    def line(scope: str, action: Action, entry: str, policy: ServingPolicy) -> str:
        source = f"set by {entry} in ServingPolicy {policy.name!r}"
        always_warns = rule.action is Action.AUDIT or rule.category is Category.MISSING
        if action is Action.DENY and rule.action is not Action.DENY and always_warns:
            return f"action{scope}: warn ({source}; only its id raises this rule to deny)"
        if action is Action.DENY and rule.action is Action.WARN:
            source += "; it warns where it is uncertain or depends on another object"
        return f"action{scope}: {action} ({source})"

    left = {resource.kind for resource in rule.on}
    others = ""
    for rule_id, kinds, policy, glob in globs_on(policies):
        if rule_id != rule.id or (kinds is not None and not left & kinds):
            continue
        if kinds is None or left <= kinds:
            yield line(others, policy.globs[glob], f"the glob {glob}", policy)
            return
        scope = f" on {glob.partition('/')[0]}'s objects"
        yield line(scope, policy.globs[glob], f"the glob {glob}", policy)
        left, others = left - kinds, " on other objects"
    follows = not rule.edits and (not isinstance(rule, CustomRule) or rule.has_category)
    for policy in policies if follows else ():
        if action := policy.categories.get(rule.category):
            yield line(others, action, f"the category {rule.category}", policy)
            return
    if others:
        yield f"action{others}: {rule.action} (the default)"


def _backends(policy: ServingPolicy) -> str:
    named = (
        f"{backend.name}@{backend.version}".removesuffix("@") for backend in policy.backends or ()
    )
    return ", ".join(named) or "detected"


def _shown(value: object) -> str:
    return "unset" if value is None else "on" if value is Action.MUTATE else str(value)
