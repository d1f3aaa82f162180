"""What the commands on files share: from paths to a report, with no cluster."""

from dataclasses import replace

from servegate.cli.inputs import Given
from servegate.cli.printing import complain, tell_crashes
from servegate.documents.read import grouped, read_paths
from servegate.files.checking import FileResult, Files, FileStore
from servegate.files.repository.evaluation import evaluate_units
from servegate.files.repository.kinds import Kinds
from servegate.files.repository.reading import read_repository
from servegate.files.repository.report import report_of
from servegate.files.repository.units import Repository, Unit
from servegate.files.schemas import Schemas
from servegate.files.snapshot import read_state
from servegate.policy.source import Policies
from servegate.results import Report
from servegate.rules.registry import built_in_engine, built_in_rules


def prepare(given: Given, base: FileStore | None = None) -> tuple[Files, Repository]:
    """Read all that is given, and tell what could not be."""
    engine = built_in_engine()
    policy = Policies(built_in_rules(), given.policy_files, given.backends, given.controllers)
    snapshot = read_state(given.cluster_state) if given.cluster_state is not None else None
    schemas = Schemas(given.crds, snapshot, pulled=True, downloads=given.pull_crds)
    files = Files(engine, policy, snapshot, schemas, base=base)
    if given.building:
        kinds = Kinds(engine.rules, files.needs, given.namespace)
        version = given.building.kube_version or files.kubernetes_version
        building = replace(given.building, kube_version=version)
        repository = read_repository(given.paths, kinds, building, given.excluded)
    else:
        inputs = read_paths(given.paths)
        repository = Repository([Unit(inputs.documents)], inputs.problems)
    for problems in (repository.errors, repository.unchecked, repository.skipped, repository.notes):
        for line in grouped(problems):
            complain(line)
    return files, repository


def check(given: Given, *, rewrite: bool = False) -> tuple[list[FileResult], Report]:
    files, repository = prepare(given)
    results = evaluate_units(repository.units, files, given.namespace, rewrite=rewrite)
    for remark in (*files.schemas.failures, *files.remarks):
        complain(remark)
    report = report_of(results, repository)
    report.advice, report.without_crd = files.schemas.advice, sorted(files.schemas.lacking)
    tell_crashes(report)
    return results, report
