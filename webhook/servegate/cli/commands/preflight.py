import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from servegate.cli import connection, options
from servegate.cli.inputs import Given, of_a_repository, was_given
from servegate.cli.offline import prepare
from servegate.cli.printing import complain, print_report, tell_crashes, tell_gaps
from servegate.cli.progress import status_line
from servegate.cli.releases import kind_and_name, names_a_release, policy_for_cluster
from servegate.commands.describe.source import Wanted
from servegate.engine.findings import Action
from servegate.errors import InputError
from servegate.files.repository.evaluation import evaluate_units
from servegate.files.repository.report import report_of
from servegate.objects.durations import parse_duration
from servegate.objects.syntax import is_dns_label
from servegate.policy.source import Policies
from servegate.results import Report
from servegate.rules.registry import built_in_rules

if TYPE_CHECKING:
    from servegate.preflight.session import Options

_DAYS = {"d": 1, "w": 7}
_LONGEST = 366 * 86400


def _seconds(_context: click.Context, _option: click.Parameter, written: str) -> float:
    days = re.fullmatch(r"([0-9]{1,4})([dw])", written)
    seconds = int(days[1]) * _DAYS[days[2]] * 86400 if days else parse_duration(written)
    if seconds is None or not 0 < seconds <= _LONGEST:
        raise click.BadParameter(f"{written!r} is not a time of up to a year, such as 90s or 7d")
    return seconds


@click.command("preflight", short_help="Try a release against the cluster, metrics and model.")
@of_a_repository
@click.option(
    "--prometheus",
    metavar="URL",
    default="",
    help="Where to run gates' queries. Default: the one that they name, if it is in the cluster.",
)
@click.option(
    "--since",
    metavar="TIME",
    default="7d",
    show_default=True,
    callback=_seconds,
    help="How far back to replay gates.",
)
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="A host that a manifest may have called, without your credentials. Repeatable.",
)
@click.option(
    "--skip",
    "skipped",
    multiple=True,
    type=click.Choice(["cluster", "gates", "models"]),
    help="Leave a part out. Repeatable.",
)
@click.option(
    "--timeout",
    metavar="TIME",
    default="60s",
    show_default=True,
    callback=_seconds,
    help="What is unanswered by then counts as not asked.",
)
@options.fail_on
@options.output("text", "json", "sarif", "junit", "github", "markdown", "html")
@connection.options
def command(
    given: Given,
    prometheus: str,
    since: float,
    allow_hosts: tuple[str, ...],
    skipped: tuple[str, ...],
    timeout: float,
    fail_on: Action,
    output: str,
    access: connection.ClusterAccess,
) -> None:
    """Try a release against the real cluster, metrics and model, and change nothing.

    It takes a live KIND/NAME, or PATHS as `check` does, which are checked beside the cluster.
    Without a kubeconfig it does the parts that need none. Exits 1 if something is denied, 2 on bad
    input, and 3 if something could not be asked.

    \b
    Examples:
      servegate preflight rollout/cart -n shop
      servegate preflight deploy/ --prometheus http://localhost:9090
    """
    # Imported here, so that no other command loads what calls other hosts.
    from servegate.preflight.session import Options

    if not is_dns_label(given.namespace):
        raise InputError(f"{given.namespace!r} is not the name of a namespace")
    asking = Options(prometheus, since, allow_hosts, timeout)
    configured = given.configured.options.fail_on
    if len(given.paths) == 1 and names_a_release(given.paths[0]):
        report, configured = _of_stored(given, asking, skipped, access), None
    else:
        report = _of_files(given, asking, skipped, access)
    report.fail_on = Action(configured) if configured and not was_given("fail_on") else fail_on
    tell_crashes(report)
    if output == "html":
        from servegate.reports.page.preflight import html_page

        sys.stdout.buffer.write(html_page(report).encode())
        tell_gaps(report)
    else:
        print_report(report, output)
    raise SystemExit(report.exit_status())


next(param for param in command.params if param.name == "paths").metavar = "KIND/NAME | PATHS..."


def _of_stored(
    given: Given, asking: "Options", skipped: tuple[str, ...], access: connection.ClusterAccess
) -> Report:
    from servegate.preflight.session import Session
    from servegate.preflight.sources import Live, try_stored

    resource, name = kind_and_name(given.paths[0], "try")
    policy = policy_for_cluster(given)
    with access.session() as api, status_line() as show:
        namespace = given.namespace if was_given("namespace") else api.default_namespace
        live = Live(api, namespace, policy)
        session = Session(asking, api, live, show)
        return try_stored(live, Wanted(resource, namespace, name), policy, session, skipped)


def _of_files(
    given: Given, asking: "Options", skipped: tuple[str, ...], access: connection.ClusterAccess
) -> Report:
    from servegate.kube.connection import has_cluster
    from servegate.preflight.session import Session
    from servegate.preflight.sources import BesideLive, Live, try_files

    api, live = None, None
    with ExitStack() as stack:
        if access.kubeconfig or access.context or has_cluster():
            if was_given("cluster_state"):
                raise click.UsageError("--cluster-state is for a run without a kubeconfig")
            api = stack.enter_context(access.session())
            is_named = was_given("namespace") or given.configured.options.namespace
            namespace = given.namespace if is_named else api.default_namespace
            given = replace(given, namespace=namespace, cluster_state=None)
            live = Live(api, namespace, Policies(built_in_rules(), given.policy_files))
        # No file in the repository may cause a call to another host, so CRDs are not pulled.
        files, repository = prepare(replace(given, pull_crds=False), BesideLive(live))
        files.keeps_reviews = True
        with status_line() as show:
            results = evaluate_units(repository.units, files, given.namespace)
            try_files(results, repository.units, Session(asking, api, live, show), skipped)
    for remark in files.remarks:
        complain(remark)
    report = report_of(results, repository)
    report.without_crd, report.gaps = sorted(files.schemas.lacking), live.gaps if live else {}
    return report
