"""Our findings against the recorded verdicts of the real controllers. `lab/mutants` makes them."""

from typing import NamedTuple

import pytest

from lab.mutants import kserve
from lab.mutants.mutations import FOLDER, Mutant, Verdict, applications, read_verdicts
from servegate.engine.findings import Finding
from servegate.engine.kinds import ANY_CONFIG_MAP, SECRET
from tests.corpora.mutants.pointing import points_at
from tests.support.engine import evaluate, objects_in, store_of


class Limits(NamedTuple):
    """The most mutants of each sort. They are measured, so lower one when the rules improve."""

    # It fails, and no finding points at the change.
    missed: int
    # It fails, and gets more than one finding.
    repeated: int
    # It completes, and gets a warning. Most of these are for a setting that is now ignored.
    warned: int
    # It completes, and gets a warning that does not point at the change.
    warned_elsewhere: int


LIMITS = {
    "flagger": Limits(missed=2, repeated=11, warned=47, warned_elsewhere=2),
    kserve.SYSTEM: Limits(missed=8, repeated=56, warned=14, warned_elsewhere=1),
    "rollouts": Limits(missed=15, repeated=17, warned=21, warned_elsewhere=3),
    "seldon": Limits(missed=16, repeated=8, warned=62, warned_elsewhere=14),
}


class Replay(NamedTuple):
    mutant: Mutant
    completed: bool
    # Only denials and warnings.
    findings: list[Finding]


@pytest.fixture(scope="module", params=LIMITS)
def system(request):
    return request.param


@pytest.fixture(scope="module")
def replays(system):
    """Of each mutant that reached the controller."""
    installed = objects_in(kserve.CONFIG) if system == kserve.SYSTEM else []
    replays = []
    for mutant, verdict in read_verdicts(system).items():
        if verdict is not Verdict.REJECTED:
            objects = mutant.objects(system)
            # KServe's mutants are a whole cluster. The others' clusters had no other Secret or
            # ConfigMap, while in files alone one that is missing may be kept apart.
            store = store_of([*installed, *objects], of_files=not installed)
            store.captured |= {str(SECRET), str(ANY_CONFIG_MAP)}
            findings = [f for obj in objects for f in evaluate(obj, cluster=store).findings]
            shown = [finding for finding in findings if finding.action in ("deny", "warn")]
            replays.append(Replay(mutant, verdict is Verdict.COMPLETED, shown))
    assert len(replays) >= 300
    return replays


def assert_at_most(limit, replays):
    listing = (f"{r.mutant}: {[f'{f.field}: {f.message}' for f in r.findings]}" for r in replays)
    assert len(replays) <= limit, "\n".join(listing)


def test_every_file_of_verdicts_is_replayed():
    folders = {str(path.parent.relative_to(FOLDER)) for path in FOLDER.rglob("verdicts.jsonl")}
    assert folders == set(LIMITS)


def test_healthy_applications_complete_and_get_no_warning(system, replays):
    healthy = {r.mutant.app: (r.completed, r.findings) for r in replays if not r.mutant.path}
    assert healthy == {app: (True, []) for app in applications(system)}


def test_nothing_that_completes_is_denied(replays):
    denied = [r for r in replays if r.completed and any(f.action == "deny" for f in r.findings)]
    assert_at_most(0, denied)


def test_a_mutant_that_fails_gets_a_finding_that_points_at_the_change(system, replays):
    failed = [replay for replay in replays if not replay.completed]
    missed = [r for r in failed if not any(points_at(f, r.mutant, system) for f in r.findings)]
    assert_at_most(LIMITS[system].missed, missed)


def test_few_that_fail_get_several_findings(system, replays):
    repeated = [r for r in replays if not r.completed and len(r.findings) > 1]
    assert_at_most(LIMITS[system].repeated, repeated)


def test_few_that_complete_get_a_warning(system, replays):
    warned = [replay for replay in replays if replay.completed and replay.findings]
    assert_at_most(LIMITS[system].warned, warned)
    elsewhere = [r for r in warned if not all(points_at(f, r.mutant, system) for f in r.findings)]
    assert_at_most(LIMITS[system].warned_elsewhere, elsewhere)
