"""KServe's mutants as the webhook sees them: in a whole cluster, with KServe's ConfigMap."""

import pytest

from lab.mutants.kserve import CONFIG, SYSTEM
from lab.mutants.mutations import Verdict, read_verdicts
from tests.mutants.test_replay import (  # noqa: F401 (they run on this module's `judged`)
    test_healthy_applications_complete_and_get_no_warning,
    test_nineteen_in_twenty_that_fail_get_a_finding,
    test_nothing_that_completes_is_denied,
)
from tests.support.engine import evaluate, objects_in, store_of


@pytest.fixture(scope="module")
def judged():
    found, config = {}, objects_in(CONFIG)
    for mutant, verdict in read_verdicts(SYSTEM).items():
        if verdict is not Verdict.REJECTED:
            objects = mutant.objects(SYSTEM)
            store = store_of([*config, *objects], of_files=False)
            findings = [each for obj in objects for each in evaluate(obj, cluster=store).findings]
            found[mutant] = (verdict, [e for e in findings if e.action in ("deny", "warn")])
    assert len(found) >= 300
    return found
