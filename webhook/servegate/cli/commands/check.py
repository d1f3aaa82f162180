import click

from servegate.cli import options
from servegate.cli.given import Given, of_a_repository, was_given
from servegate.cli.offline import check
from servegate.cli.printing import print_report
from servegate.engine.findings import Action


@click.command("check")
@of_a_repository
@options.fail_on
@options.output("text", "json", "sarif", "junit")
def command(given: Given, fail_on: Action, output: str) -> None:
    """Give the webhook's verdict on files, with no cluster.

    PATHS are files, folders, or - for standard input. Each kustomization and chart is built and
    judged by itself, and plain files beside their neighbours. A .servegate.yaml can hold the
    options. Exits 1 if something is denied, 2 if some input could not be read, and 3 if something
    could not be built or checked.

    \b
    Examples:
      servegate check .
      helm template ./chart | servegate check - --backend istio@1.22
    """
    _, report = check(given)
    configured = given.configured.options.fail_on
    report.fail_on = Action(configured) if configured and not was_given("fail_on") else fail_on
    print_report(report, output)
    raise SystemExit(report.exit_status())
