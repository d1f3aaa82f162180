"""Which settings of a policy lose to those of another."""

from collections.abc import Iterable, Sequence

from servegate.policy.reading import ServingPolicy


def overridden(selections: Iterable[Sequence[ServingPolicy]]) -> dict[str, list[str]]:
    """Sentences that name each overridden setting, by the losing policy's name.

    Each selection holds the policies of some namespace, the strongest first.
    """
    # By loser and setting, who beats it in each of its selections; None where nothing does.
    winners: dict[tuple[str, str], set[str | None]] = {}
    for policies in selections:
        strongest: dict[str, tuple[str, object]] = {}
        for policy in policies:
            for setting, value in _settings(policy).items():
                name, in_force = strongest.setdefault(setting, (policy.name, value))
                lost_to = None if in_force == value else name
                winners.setdefault((policy.name, setting), set()).add(lost_to)
    sentences: dict[str, list[str]] = {}
    for (loser, setting), names in sorted(winners.items()):
        where = " in some namespaces" if len(names) > 1 else ""
        for name in sorted(filter(None, names)):
            sentences.setdefault(loser, []).append(f"{setting}: overridden by {name!r}{where}")
    return sentences


def _settings(policy: ServingPolicy) -> dict[str, object]:
    declared = [(backend.name, backend.version) for backend in policy.backends or ()]
    actions = {key: policy.custom[key].action for key in policy.decided} | policy.actions
    actions |= policy.globs
    found: dict[str, object] = {
        "mode": policy.mode,
        "rulesAsOf": policy.rules_as_of,
        "allowIgnore": policy.allow_ignore,
        **{f"categories.{name}.action": action for name, action in policy.categories.items()},
        "backends": None if policy.backends is None else declared,
        **{f"controllers.{name}": release.number for name, release in policy.controllers.items()},
        **{f"rules.{key}.action": action for key, action in actions.items()},
        **{f"rules.{key}.params.{name}": value for (key, name), value in policy.params.items()},
        **{f"custom.{key}": rule for key, rule in policy.custom.items()},
    }
    return {setting: value for setting, value in found.items() if value is not None}
