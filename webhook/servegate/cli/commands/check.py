import click

from servegate.cli import options
from servegate.cli.offline import check_paths
from servegate.cli.printing import print_report
from servegate.engine.evidence import Release
from servegate.engine.findings import Action
from servegate.engine.settings import DeclaredBackend


@click.command("check")
@options.paths
@options.policy_files
@options.backends
@options.controllers
@options.default_namespace
@options.cluster_state
@options.fail_on
@options.output("text", "json", "sarif", "junit")
def command(
    paths: tuple[str, ...],
    policy_files: tuple[str, ...],
    backends: tuple[DeclaredBackend, ...],
    controllers: tuple[Release, ...],
    namespace: str,
    cluster_state: str | None,
    fail_on: Action,
    output: str,
) -> None:
    """Give the webhook's verdict on files, with no cluster.

    PATHS are files, folders, or - for standard input. The other documents of the input stand in
    for the cluster. Exits 1 if something is denied, and 2 if some input could not be read.

    \b
    Example:
      helm template ./chart | servegate check - --backend istio@1.22
    """
    _, report = check_paths(
        paths,
        policy_files,
        backends,
        namespace,
        controllers=controllers,
        cluster_state=cluster_state,
    )
    report.fail_on = fail_on
    print_report(report, output)
    raise SystemExit(report.exit_status())
