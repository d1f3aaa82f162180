import time

import click

from servegate.cli import connection, options
from servegate.cli.policies import policies_for
from servegate.cli.printing import complain, print_json
from servegate.engine.settings import Mode, Settings
from servegate.engine.wording import one_line
from servegate.rules.reference import as_json
from servegate.rules.registry import built_in_rules
from servegate.run.report import Exit


@click.command("rules")
@click.option("-n", "--namespace", help="Show the actions in force there, and the custom rules.")
@options.policy_files
@options.output("text", "json")
@connection.options
def command(
    namespace: str | None,
    policy_files: tuple[str, ...],
    output: str,
    access: connection.ClusterAccess,
) -> None:
    """List the rules and their actions.

    The actions are the defaults, unless -n or --policy is given. Policies are then read as by
    `servegate explain`.

    \b
    Example:
      servegate rules --policy production.yaml
    """
    settings, place, status = Settings(), namespace or "default", Exit.CLEAN
    if namespace or policy_files:
        policies, cluster, status = policies_for(place, policy_files, access)
        settings = policies.settings_for(place, cluster, time.time())
    if settings.mode is Mode.OBSERVE:
        complain(f"namespace {place!r} is in observe mode, so deny and mutate only warn")
    rules = [
        as_json(rule) | {"action": settings.actions.get(rule.id, rule.action).value}
        for rule in (*built_in_rules().values(), *settings.custom_rules)
    ]
    if output == "json":
        print_json(rules)
        raise SystemExit(status)
    width = max(len(rule["id"]) for rule in rules)
    click.echo(f"{'RULE':<{width}}  ACTION  SUMMARY")
    for rule in rules:
        click.echo(f"{rule['id']:<{width}}  {rule['action']:<6}  {one_line(rule['summary'])}")
    raise SystemExit(status)
