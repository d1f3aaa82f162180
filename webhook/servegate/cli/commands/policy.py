from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import click

from servegate.cli import connection, options
from servegate.cli.inputs import Given
from servegate.cli.offline import check
from servegate.cli.printing import complain, print_json
from servegate.commands.policy_tests import POLICY_TEST, run_cases
from servegate.commands.policy_validation import cautions_in, misspelt_fields
from servegate.documents.read import STDIN, read_paths
from servegate.engine.findings import Finding
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.rule import Stage
from servegate.engine.runner import Runner
from servegate.engine.settings import DeclaredBackend
from servegate.errors import InputError
from servegate.objects.raw import kind_of
from servegate.objects.versions import VersionRange
from servegate.objects.wording import counted, one_line
from servegate.policy.diff import HEADINGS, Change, Effect, changes_between
from servegate.policy.source import Policies, policies_in
from servegate.results import Exit
from servegate.rules.registry import built_in_engine, built_in_rules

# The findings of one object under the present policies and under the new ones.
Pair = tuple[list[Finding], list[Finding]]


@click.group("policy")
def command() -> None:
    """Try a ServingPolicy before applying it.

    \b
    Example:
      servegate policy diff production.yaml
    """


@command.command()
@click.argument("paths", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@options.policy_files
@options.crds
def validate(paths: tuple[str, ...], policy_files: tuple[str, ...], crds: tuple[str, ...]) -> None:
    """Check ServingPolicy files as the webhook would. Exits 1 if one is invalid.

    Those of PATHS and of --policy are checked together. With the CRDs of a custom rule's kinds,
    from --crds or from `crds pull`, it also finds the fields that the rule misspells.

    \b
    Example:
      servegate policy validate policies/
    """
    if not (paths or policy_files):
        raise click.UsageError("name the files to check, as PATHS or with --policy")
    documents, problems = policies_in([*policy_files, *paths], built_in_rules())
    if not documents:
        raise InputError("\n".join(map(str, problems)))
    problems += misspelt_fields(documents, crds)
    cautions = [caution for document in documents for caution in cautions_in(document)]
    for problem in (*problems, *cautions):
        click.echo(one_line(str(problem)))
    policies = counted(len(documents), "policy", "policies")
    verdict = counted(len(problems), "problem") if problems else "valid"
    also = f", with {counted(len(cautions), 'caution')}" if cautions else ""
    click.echo(f"{policies}: {verdict}{also}.")
    raise SystemExit(Exit.DENIED if problems else Exit.CLEAN)


@command.command()
@options.paths
@options.policy_files
def test(paths: tuple[str, ...], policy_files: tuple[str, ...]) -> None:
    """Run the cases of PolicyTest files. Exits 1 if one fails.

    A --policy joins the policies of every test, or replaces the one of its name.

    \b
    Example:
      servegate policy test policies/tests/
    """
    if STDIN in policy_files:
        raise click.UsageError("--policy cannot be standard input, as it is read for every case")
    inputs = read_paths(paths)
    tests = [document for document in inputs.documents if kind_of(document.object) == POLICY_TEST]
    if inputs.problems or not tests:
        raise InputError("\n".join(map(str, inputs.problems)) or "no PolicyTest in the input")
    outcomes: Counter[bool] = Counter()
    for result in (result for document in tests for result in run_cases(document, policy_files)):
        failed = bool(result.mismatches)
        outcomes[failed] += 1
        mark = click.style("FAIL", fg="red") if failed else click.style("ok  ", fg="green")
        click.echo(f"{mark} {one_line(f'{result.file}: {result.name}')}")
        for mismatch in result.mismatches:
            click.echo(f"       {one_line(mismatch)}")
    click.echo(f"{outcomes[False]} passed, {outcomes[True]} failed")
    raise SystemExit(Exit.DENIED if outcomes[True] else Exit.CLEAN)


@command.command(short_help="Show what a policy would change.")
@click.argument("new", type=click.Path())
@click.argument("paths", nargs=-1, type=click.Path())
@options.policy_files
@options.backends
@options.controllers
@click.option("-n", "--namespace", help="Only this one; on files, that of objects without one.")
@options.output("text", "json")
@connection.options
def diff(
    new: str,
    paths: tuple[str, ...],
    policy_files: tuple[str, ...],
    backends: tuple[DeclaredBackend, ...],
    controllers: tuple[VersionRange, ...],
    namespace: str | None,
    output: str,
    access: connection.ClusterAccess,
) -> None:
    """Show which objects a policy would newly deny, warn about or release.

    NEW replaces the policy of its name, or is added. It is tried on the objects of the live
    cluster, or on PATHS if given, each as if it were created now. Exits 1 if something is newly
    denied.

    \b
    Example:
      servegate policy diff new.yaml deploy/ --policy current.yaml
    """
    if STDIN in (*paths, *policy_files):
        raise click.UsageError("only NEW can be standard input, as the rest is read twice")
    sides = (policy_files, (*policy_files, new))
    unread: list[str] = []
    if paths:
        pairs = _on_files(paths, sides, backends, controllers, namespace or "default")
    else:
        pairs = _on_cluster(access, sides, backends, controllers, namespace or "", unread)
    objects = 0
    changes: list[Change] = []
    for pair in pairs:
        objects += 1
        changes += changes_between(*pair)
        unread += [f"{found.rule}: {found.message}" for found in pair[1] if found.incomplete]
    changes.sort(key=lambda change: list(Effect).index(change.effect))
    counts = Counter(change.effect for change in changes)
    if output == "json":
        summary = {"checked": objects, **{effect.value: counts[effect] for effect in Effect}}
        print_json({"changes": [change.as_json() for change in changes], "summary": summary})
    else:
        _print_changes(changes, objects)
    for reason in dict.fromkeys(unread):
        complain(reason)
    raise SystemExit(Exit.of(failed=counts[Effect.DENIED], incomplete=unread))


def _on_files(
    paths: tuple[str, ...],
    sides: tuple[tuple[str, ...], ...],
    backends: tuple[DeclaredBackend, ...],
    controllers: tuple[VersionRange, ...],
    namespace: str,
) -> Iterator[Pair]:
    runs = []
    for files in sides:
        results, report = check(Given(paths, files, backends, controllers, namespace))
        if report.errors:
            raise SystemExit(Exit.BAD_INPUT)
        runs.append(results)
    for before, after in zip(*runs, strict=True):
        if before.covered or after.covered:
            yield before.findings, after.findings


def _on_cluster(
    access: connection.ClusterAccess,
    sides: tuple[tuple[str, ...], ...],
    backends: tuple[DeclaredBackend, ...],
    controllers: tuple[VersionRange, ...],
    namespace: str,
    unread: list[str],
) -> Iterator[Pair]:
    # Imported here, so that the commands on files do not load the Kubernetes client.
    from servegate.commands.inventory import subjects_of
    from servegate.commands.live_cluster import read_cluster

    engine, stages = built_in_engine(), (Stage.MUTATE, Stage.VALIDATE)
    policies = [Policies(built_in_rules(), files, backends, controllers) for files in sides]
    with access.session() as api:
        needs = [*engine.needs(*stages), *Policies.needs]
        cluster = read_cluster(api, needs, policies[0], namespace)
        subjects = subjects_of(rule for rule in engine.rules if rule.stage in stages)
        before, after = (Runner(engine, policy, cluster) for policy in policies)
        # A stored Pod is never admitted again, and no policy changes how policies are checked.
        for obj in cluster.objects(
            resource
            for resource in subjects
            if not resource.admitted_once and resource is not SERVING_POLICY
        ):
            yield before.admit(obj).findings, after.admit(obj).findings
        unread += [f"could not read {name}: {why}" for name, why in cluster.unread.items()]


def _print_changes(changes: list[Change], objects: int) -> None:
    for effect, group in groupby(changes, key=lambda change: change.effect):
        click.secho(HEADINGS[effect], bold=True)
        for _, before, after, finding, once_enforced in group:
            step = f"{before or 'nothing'} -> {after or 'nothing'}"
            step += ", once enforcing" if once_enforced else ""
            about = f"{finding.kind} {finding.namespace}/{finding.name}"
            click.echo(f"  {one_line(about)}  {finding.rule}  ({step})")
            click.echo(f"      {one_line(finding.message)}")
        click.echo()
    changed = counted(len(changes), "finding") if changes else "nothing"
    click.echo(f"Tried on {counted(objects, 'object')}: {changed} would change.")
