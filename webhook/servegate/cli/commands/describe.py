import sys
import time

import click

from servegate.cli import connection, options
from servegate.cli.inputs import Given, of_a_repository, was_given
from servegate.cli.offline import prepare
from servegate.cli.printing import print_json
from servegate.cli.releases import kind_and_name, policy_for_cluster
from servegate.commands.describe.description import Description, describe
from servegate.commands.describe.in_files import InFiles
from servegate.commands.describe.source import Wanted
from servegate.errors import InputError
from servegate.files.snapshot import read_state
from servegate.objects.syntax import is_dns_label
from servegate.policy.source import Policies
from servegate.reports.describe import as_json, text_lines
from servegate.reports.wrapping import width_of
from servegate.results import Exit
from servegate.rules.registry import built_in_rules


@click.command("describe", short_help="Say why a release is stuck, and what the next will do.")
@click.argument("release", metavar="KIND/NAME")
@of_a_repository
@options.output("text", "json")
@connection.options
def command(release: str, given: Given, output: str, access: connection.ClusterAccess) -> None:
    """Say what a release is doing, why it is stuck, and what the next one will do.

    Without PATHS it reads the cluster, for which access to one namespace is enough; without -n,
    the namespace of the kubeconfig's context. With PATHS it reads those files, as `check` does.

    \b
    Examples:
      servegate describe rollout/cart -n shop
      servegate describe canary/web deploy/
    """
    resource, name = kind_and_name(release, "describe")
    if not is_dns_label(given.namespace):
        raise InputError(f"{given.namespace!r} is not the name of a namespace")
    wanted = Wanted(resource, given.namespace if was_given("namespace") else "", name)
    if given.paths:
        described, status = _in_files(wanted, given)
    else:
        described, status = _in_cluster(wanted, given, access), Exit.CLEAN
    if output == "json":
        print_json(as_json(described))
    else:
        click.echo("\n".join(text_lines(described, width_of(sys.stdout))))
    raise SystemExit(status)


next(param for param in command.params if param.name == "paths").required = False


def _in_files(wanted: Wanted, given: Given) -> tuple[Description, Exit]:
    policy = Policies(built_in_rules(), given.policy_files, given.backends, given.controllers)
    files, repository = prepare(given)
    snapshot = None if given.cluster_state is None else read_state(given.cluster_state)
    source = InFiles(repository, files, wanted, given.namespace, snapshot, time.time())
    status = Exit.BAD_INPUT if repository.errors else Exit.CLEAN
    return describe(source, policy), status


def _in_cluster(wanted: Wanted, given: Given, access: connection.ClusterAccess) -> Description:
    # Imported here, so that neither files nor `servegate --help` load the Kubernetes client.
    from servegate.commands.describe.in_cluster import InCluster

    policy = policy_for_cluster(given)
    with access.session(tell_time_lost=False) as api:
        wanted = wanted._replace(namespace=wanted.namespace or api.default_namespace)
        return describe(InCluster(api, wanted, policy, time.time()), policy)
