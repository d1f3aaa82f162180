import time

import click

from servegate.cli import connection, options
from servegate.cli.policies import policies_for
from servegate.cli.printing import complain, print_json
from servegate.engine.findings import Action, Category
from servegate.engine.rule import Rule
from servegate.engine.settings import Mode, Settings
from servegate.engine.tuning import usual_action
from servegate.objects.raw import Kind
from servegate.objects.wording import counted, one_line
from servegate.results import Exit
from servegate.rules.reference import as_json
from servegate.rules.registry import built_in_rules
from servegate.systems.membership import owners_of


@click.command("rules")
@click.option("-n", "--namespace", help="Show the actions in force there, and the custom rules.")
@options.systems
@click.option(
    "--category",
    "categories",
    multiple=True,
    type=click.Choice([category.value for category in Category]),
    help="Only the rules of this category. Repeatable.",
)
@options.policy_files
@options.output("text", "json")
@connection.options
def command(
    namespace: str | None,
    systems: tuple[str, ...],
    categories: tuple[str, ...],
    policy_files: tuple[str, ...],
    output: str,
    access: connection.ClusterAccess,
) -> None:
    """List the rules and their actions.

    The actions are the defaults, unless -n or --policy is given. Policies are then read as by
    `servegate explain`. The text lists known bugs only with --category known-bug.

    \b
    Example:
      servegate rules --system flagger --category gate
      servegate rules --policy production.yaml
    """
    settings, place, status = Settings(), namespace or "default", Exit.CLEAN
    if namespace or policy_files:
        policies, cluster, status = policies_for(place, policy_files, access)
        settings = policies.settings_for(place, cluster, time.time())
    if settings.mode is Mode.OBSERVE:
        complain(f"namespace {place!r} is in observe mode, so deny and mutate only warn")
    every = built_in_rules() | {rule.id: rule for rule in settings.custom_rules}
    later = {key for key, rule in every.items() if not rule.runs_as_of(settings.rules_as_of)}
    if later:
        pin = f"rulesAsOf is {settings.rules_as_of} in namespace {place!r}"
        complain(f"{pin}, which turns off {counted(len(later), 'later rule')}")
    rules = []
    for key, rule in every.items():
        owners = owners_of(rule).items()
        kinds = [resource.kind for resource, owner in owners if not systems or owner in systems]
        if kinds and (not categories or rule.category in categories):
            action = Action.OFF if key in later else _strictest_action(rule, kinds, settings)
            rules.append(as_json(rule) | {"action": action.value})
    if output == "json":
        print_json(rules)
        raise SystemExit(status)
    # There are more known bugs than other rules, and most concern releases that few people run.
    bugs = [] if categories else [row for row in rules if row["category"] == Category.KNOWN_BUG]
    rules = [row for row in rules if not bugs or row["category"] != Category.KNOWN_BUG]
    width = max((len(rule["id"]) for rule in rules), default=4)
    click.echo(f"{'RULE':<{width}}  ACTION  CATEGORY   SUMMARY")
    for row in rules:
        columns = f"{row['id']:<{width}}  {row['action']:<6}  {row['category']:<9}"
        click.echo(f"{columns}  {one_line(row['summary'])}")
    if bugs:
        click.echo(f"And {counted(len(bugs), 'known bug')}, which `--category known-bug` lists.")
    raise SystemExit(status)


def _strictest_action(rule: Rule, kinds: list[Kind], settings: Settings) -> Action:
    """The rule's strictest action on these kinds, since a glob may single out one system's."""
    return min((usual_action(rule, kind, settings) for kind in kinds), key=list(Action).index)
