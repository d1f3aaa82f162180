import shutil
import sys
import time

import click

from servegate.cli import connection, options
from servegate.cli.given import Given, of_a_repository, was_given
from servegate.cli.printing import print_json
from servegate.engine.cluster import Resource
from servegate.engine.syntax import is_dns_label
from servegate.engine.wording import did_you_mean
from servegate.errors import InputError
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_rules
from servegate.run.report import Exit
from servegate.systems.catalog import SYSTEMS
from servegate.systems.progress import RELEASED


def _kind_and_name(written: str) -> tuple[Resource, str]:
    """As kubectl takes a kind: in any case, short or plural, and with its group or version."""
    known = {short: kind for system in SYSTEMS for short, kind in system.short_names.items()}
    known |= {word: each for each in RELEASED for word in (each.plural, each.kind.name.lower())}
    kind, _, name = written.partition("/")
    word, _, group = kind.lower().partition(".")
    if not name:
        raise InputError(f"{written!r} is not KIND/NAME, such as rollout/cart")
    if (found := known.get(word)) and f".{group}" in (".", *_qualifiers(found)):
        return found, name
    kinds = ", ".join(each.kind.name.lower() for each in RELEASED)
    raise InputError(f"cannot describe a {kind!r}; {did_you_mean(word, known, f'only {kinds}')}")


def _qualifiers(resource: Resource) -> list[str]:
    group = resource.kind.group
    return [f".{group}", *(f".{version}.{group}" for version in resource.versions)]


@click.command("describe")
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
    # Imported here, so that `servegate --help` does not load the Kubernetes client.
    from servegate.cli.offline import prepare
    from servegate.kube.default_namespace import context_namespace
    from servegate.reports.describe import as_json, text_lines
    from servegate.run.describe import describe
    from servegate.run.describe_sources import InCluster, InFiles, Wanted
    from servegate.run.snapshot import read_state

    resource, name = _kind_and_name(release)
    if not is_dns_label(given.namespace):
        raise InputError(f"{given.namespace!r} is not the name of a namespace")
    namespace, status = given.namespace if was_given("namespace") else "", Exit.CLEAN
    if given.paths:
        policy = Policies(built_in_rules(), given.policy_files, given.backends, given.controllers)
        files, repository = prepare(given)
        snapshot = None if given.cluster_state is None else read_state(given.cluster_state)
        wanted = Wanted(resource, namespace, name)
        source = InFiles(repository, files, wanted, given.namespace, snapshot)
        described = describe(source, policy, time.time())
        status = Exit.BAD_INPUT if repository.errors else status
    else:
        # A .servegate.yaml in the working folder speaks of its files, not of this cluster.
        policy = Policies(
            built_in_rules(),
            given.policy_files if was_given("policy_files") else (),
            given.backends if was_given("backends") else (),
            given.controllers if was_given("controllers") else (),
        )
        with access.session(tell_time_lost=False) as api:
            namespace = namespace or context_namespace(access.kubeconfig, access.context)
            wanted = Wanted(resource, namespace or api.pod_namespace or "default", name)
            described = describe(InCluster(api, wanted, policy), policy, time.time())
    if output == "json":
        print_json(as_json(described))
    else:
        width = min(shutil.get_terminal_size().columns, 120) if sys.stdout.isatty() else None
        click.echo("\n".join(text_lines(described, width)))
    raise SystemExit(status)


next(each for each in command.params if each.name == "paths").required = False
