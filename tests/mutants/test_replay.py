"""Our findings against the recorded verdicts of the real controllers. `lab/mutants` makes them."""

import pytest

from lab.mutants.mutations import FOLDER, Verdict, applications, read_verdicts
from servegate.engine.resources import ANY_CONFIG_MAP, SECRET
from tests.support.engine import evaluate, store_of

SYSTEMS = sorted(path.parent.name for path in FOLDER.glob("*/verdicts.jsonl"))
FAILED = (Verdict.REFUSED, Verdict.ABORTED, Verdict.HANGS)


@pytest.fixture(scope="module", params=SYSTEMS)
def judged(request):
    """Each mutant that reached the controller, with its verdict and our denials and warnings."""
    found = {}
    for mutant, verdict in read_verdicts(request.param).items():
        if verdict is not Verdict.REJECTED:
            objects = mutant.objects(request.param)
            store = store_of(objects)
            # The cluster had no others. In files alone, one that is missing may be kept apart.
            store.captured |= {str(SECRET), str(ANY_CONFIG_MAP)}
            findings = [each for obj in objects for each in evaluate(obj, cluster=store).findings]
            found[mutant] = (verdict, [e for e in findings if e.action in ("deny", "warn")])
    assert {mutant.app for mutant in found} == set(applications(request.param))
    return found


def test_healthy_applications_complete_and_get_no_warning(judged):
    healthy = {mutant.app: found for mutant, found in judged.items() if mutant.change == "none"}
    assert healthy == dict.fromkeys((mutant.app for mutant in judged), (Verdict.COMPLETED, []))


def test_nothing_that_completes_is_denied(judged):
    denied = {
        mutant: each.message
        for mutant, (verdict, findings) in judged.items()
        for each in findings
        if verdict is Verdict.COMPLETED and each.action == "deny"
    }
    assert denied == {}


def test_nineteen_in_twenty_that_fail_get_a_finding(judged):
    failed = {mutant: found for mutant, (verdict, found) in judged.items() if verdict in FAILED}
    missed = [mutant for mutant, findings in failed.items() if not findings]
    assert len(missed) <= len(failed) / 20, "\n".join(map(str, missed))
