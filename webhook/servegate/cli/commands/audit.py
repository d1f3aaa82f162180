from typing import TYPE_CHECKING

import click

from servegate.cli import connection, options
from servegate.cli.printing import complain, print_report, tell_crashes, tell_gaps
from servegate.cli.progress import progress_bar
from servegate.commands.exceptions import Exceptions
from servegate.documents.write import to_yaml, write_whole
from servegate.engine.findings import Action
from servegate.engine.settings import DeclaredBackend
from servegate.objects.versions import VersionRange
from servegate.objects.wording import counted
from servegate.policy.caveats import caveats
from servegate.policy.source import Policies
from servegate.results import title_of
from servegate.rules.registry import built_in_engine, built_in_rules
from servegate.schemas.files import CrdFiles
from servegate.systems.narrowing import kinds_of_others, narrowed

if TYPE_CHECKING:
    from servegate.reports.cluster import Written


@click.command("audit")
@options.scope
@options.policy_files
@options.backends
@options.controllers
@options.crds
@options.systems
@options.fail_on
@options.output("text", "json", "sarif", "junit", "html")
@click.option(
    "--write-reports",
    is_flag=True,
    help="Also keep the findings in the cluster, as Reports or PolicyReports.",
)
@click.option(
    "--write-exceptions",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Write a ServingPolicy that excepts all that enforcing would deny today.",
)
@connection.options
def command(
    namespace: str,
    policy_files: tuple[str, ...],
    backends: tuple[DeclaredBackend, ...],
    controllers: tuple[VersionRange, ...],
    crds: tuple[str, ...],
    systems: tuple[str, ...],
    fail_on: Action,
    output: str,
    write_reports: bool,
    write_exceptions: str | None,
    access: connection.ClusterAccess,
) -> None:
    """Tell what is already wrong in a live cluster.

    It gives the webhook's verdict on every stored object, and what only shows afterwards, such as
    a Pod without its model. It needs only read access, and no webhook. Exits 1 if something would
    be denied, and 3 if it could not see everything. With --controller, --backend or --crds it
    also tells what that release would change.

    \b
    Example:
      servegate audit -o html > audit.html
      servegate audit --controller kserve@0.20
    """
    # Imported here, so that `servegate --help` does not load the Kubernetes client.
    from servegate.commands.audit import audit, audit_needs, audited_resources, settings_in
    from servegate.commands.live_cluster import read_cluster
    from servegate.engine.runner import Runner
    from servegate.reports import cluster as policy_reports
    from servegate.reports.traffic import PAGE_NEEDS, models

    engine, given = narrowed(built_in_engine(), systems), CrdFiles(crds) if crds else None
    policy = Policies(built_in_rules(), policy_files, backends, controllers)
    needs = [*audit_needs(built_in_engine()), *(PAGE_NEEDS if output == "html" else ())]
    unwritten = False
    with access.session(tell_time_lost=output != "text") as api:
        report_apis = policy_reports.installed_apis(api) if write_reports else []
        with progress_bar(needs, audited_resources(engine, namespace)) as progress:
            inventory = read_cluster(
                api, needs, policy, namespace, progress, kinds_of_others(systems)
            )
            needed = Exceptions(Runner(engine, policy, inventory), policy)
            report = audit(
                inventory,
                engine,
                policy,
                needed if write_exceptions else None,
                shared=write_reports,
                crds=given,
            )
        report.fail_on = fail_on
        if write_reports:
            written = policy_reports.write_reports(api, report_apis, report, namespace)
            _tell(written, str(report_apis[0].namespaced))
            unwritten = bool(written.failures)
    tell_crashes(report)
    for caveat in caveats(inventory, settings_in(inventory, policy)):
        complain(caveat)
    if output == "html":
        from servegate.reports.page import html_page

        for chunk in html_page(report, list(models(inventory, policy))):
            click.echo(chunk.encode(), nl=False)
        tell_gaps(report)
    else:
        print_report(report, output)
    if write_exceptions:
        _write_exceptions(write_exceptions, needed)
    raise SystemExit(report.exit_status(unwritten=unwritten))


def _write_exceptions(file: str, needed: Exceptions) -> None:
    policy = needed.as_policy()
    write_whole(file, to_yaml([policy]).encode())
    complain(f"wrote {counted(len(policy['spec']['exceptions']), 'exception')} to {file}")
    for finding in needed.unliftable:
        complain(f"no exception lifts {finding.rule} on {title_of(finding)}: fix it first")


def _tell(written: "Written", resource: str) -> None:
    outcomes = ("created", "updated", "deleted", "unchanged")
    complain(
        f"{resource}: {', '.join(f'{written.counts[outcome]} {outcome}' for outcome in outcomes)}"
    )
    for failure in written.failures:
        complain(failure)
