"""What `check` and `render` share: from paths to a report, with no cluster."""

from servegate.cli.printing import complain, tell_crashes
from servegate.documents.read import read_paths
from servegate.engine.evidence import Release
from servegate.engine.settings import DeclaredBackend
from servegate.engine.store import Store
from servegate.policy.caveats import caveats
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine, built_in_rules
from servegate.run.files import FILE_STAGES, Checked, check_documents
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
    engine = built_in_engine()
    store = Store([*engine.needs(*FILE_STAGES), *policy.needs], of_files=True)
    for obj in read_state(cluster_state) if cluster_state is not None else ():
        store.add(obj)
    policy.pin(store)
    results = check_documents(inputs.documents, engine, store, policy, namespace, rewrite=rewrite)
    namespaces = {each.namespace for each in results if each.covered}
    settings = (policy.settings_for(each, store) for each in namespaces)
    for remark in (*policy.doubts(namespaces, store), *caveats(store, settings)):
        complain(remark)
    report = report_of_files(results, inputs.problems)
    tell_crashes(report)
    return results, report
