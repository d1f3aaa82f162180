"""What `check` and `render` share: from paths to a report, with no cluster."""

from servegate.cli.printing import complain, tell_crashes
from servegate.documents.read import read_paths
from servegate.engine.evidence import Release
from servegate.engine.settings import DeclaredBackend
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine, built_in_rules
from servegate.run.files import Checked, Files
from servegate.run.report import Report, report_of_files
from servegate.run.snapshot import read_state


def check_paths(
    paths: tuple[str, ...],
    policy_files: tuple[str, ...],
    backends: tuple[DeclaredBackend, ...],
    namespace: str,
    *,
    controllers: tuple[Release, ...] = (),
    rewrite: bool = False,
    cluster_state: str | None = None,
) -> tuple[list[Checked], Report]:
    policy = Policies(built_in_rules(), policy_files, backends, controllers)
    inputs = read_paths(paths)
    for problem in inputs.problems:
        complain(str(problem))
    snapshot = read_state(cluster_state) if cluster_state is not None else None
    files = Files(built_in_engine(), policy, snapshot)
    results = files.check(inputs.documents, namespace, rewrite=rewrite)
    for remark in files.remarks:
        complain(remark)
    report = report_of_files(results, inputs.problems)
    tell_crashes(report)
    return results, report
