"""States that real controllers and a real kubelet produced, replayed through a simulated client."""

import random

import pytest

from servegate.commands.parts import InDocuments
from servegate.objects.raw import clone
from servegate.systems.progress import HEALTH_NEEDS, health_of
from tests.commands.audit import estate
from tests.commands.describe import recording, verdicts
from tests.commands.describe.recording import STATES, Replay
from tests.commands.describe.scenarios import scenarios
from tests.rules.test_properties import JUNK, places
from tests.support.command import report_of, run
from tests.support.engine import review_of, store_of

SCENARIOS = scenarios()
every_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda found: found.name)


def of_kind(state, *kinds):
    return [obj for obj in state["items"] if obj["kind"] in kinds]


def health_in(objects, release, now):
    namespace = release["metadata"]["namespace"]
    review = review_of(release, cluster=store_of(objects, HEALTH_NEEDS))
    return health_of(review, InDocuments(objects, namespace, namespace, now))


@every_scenario
def test_health_and_first_cause_are_right_and_the_audit_agrees(scenario):
    replay = Replay(recording.read(scenario.name))
    said, text = verdicts.described(scenario.name, replay)
    print(text)
    verdicts.check_health(scenario, said)
    verdicts.check_text(scenario, text)
    verdicts.check_agreement(scenario, said, verdicts.audited(replay)["stuck"])
    # The controllers, and what they make, are no dependencies.
    assert {
        needed["name"] for needed in said["dependencies"] if needed["kind"] == "Deployment"
    } <= {"shop"}


@every_scenario
def test_a_saved_state_reads_the_same_a_year_later(scenario):
    state = recording.read(scenario.name)
    [release] = of_kind(state, *recording.RELEASES)
    health = health_in(state["items"], release, state["now"] + 365 * 86400)
    assert health.status.health in scenario.health.split()


def test_every_state_has_its_scenario():
    assert {path.stem for path in STATES.iterdir()} == {scenario.name for scenario in SCENARIOS}


def test_a_saved_state_through_the_command():
    result = run("describe", "isvc/shop", STATES / "isvc-out-of-memory.json", "-o", "json")
    [first, *_] = report_of(result)["causes"]
    assert (first["reason"], first["evidence"]["memory limit"]) == ("out-of-memory", "32Mi")


def test_a_run_that_a_timed_out_rollout_waits_for_is_named():
    saved = STATES.with_name("saved") / "analysis-hangs.yaml"
    text = run("describe", "rollout/ledger", "-n", "payments", saved).stdout
    assert "1. metric 'smoke' has been running for 9m57s" in text
    assert "[AnalysisRun ledger-998669874-2-pre]" in text
    # The file lacks them, but the cluster had them.
    assert "MISSING" not in text


def test_pods_that_are_not_ready_get_no_traffic():
    said, _ = verdicts.described("rollout-crash", Replay(recording.read("rollout-crash")))
    [route] = said["traffic"]
    shares = {target["name"]: target["percent"] for target in route["targets"]}
    assert shares == {"old Pods": 100, "new Pods": 0}


def test_a_container_that_waits_to_restart_has_its_log_under_previous():
    """A live container may also show as terminated, and then needs no flag."""
    _, text = verdicts.described("rollout-crash", Replay(recording.read("rollout-crash")))
    assert "-c shop --previous" in text


def test_a_log_is_bounded_and_holds_no_escape_or_password():
    state = recording.read("rollout-crash")
    log = "\x1b[2J\x9b\u202e" + "x" * 9999 + "\n"
    state["logs"] = dict.fromkeys(state["logs"], log * 99 + "no postgres://shop:hunter2@db/shop")
    said, text = verdicts.described("rollout-crash", Replay(state))
    assert "| no postgres://db/shop" in text
    assert "hunter2" not in str(said)
    assert text.replace("\n", "").isprintable()
    assert len(text) < 3000


def test_without_the_right_to_read_logs_the_cause_stands():
    replay = Replay(recording.read("rollout-crash"), forbidden=["log"])
    said, text = verdicts.described("rollout-crash", replay)
    assert (said["causes"][0]["reason"], said["causes"][0]["log"]) == ("crash", ())
    assert text.endswith("Could not see: logs (forbidden).")


def test_without_events_a_liveness_probe_is_not_blamed_for_certain():
    replay = Replay(recording.read("isvc-liveness"), forbidden=["events"])
    said, _ = verdicts.described("isvc-liveness", replay)
    assert said["status"]["health"] == "degraded"
    assert "is killed by" not in said["causes"][0]["message"]


def test_an_audit_that_may_not_list_pods_says_so():
    facts = verdicts.audited(Replay(recording.read("rollout-crash"), forbidden=["pods"]))
    assert (facts["stuck"], facts["stuckUnread"]) == (
        [],
        [{"resource": "pods", "cause": "forbidden"}],
    )


def test_without_replica_sets_the_youngest_pod_is_of_the_new_revision():
    replay = Replay(recording.read("isvc-out-of-memory"), forbidden=["replicasets"])
    assert [stuck["state"] for stuck in verdicts.audited(replay)["stuck"]] == ["stuck"]


def test_the_pods_of_another_rollout_with_the_same_template_are_not_ours():
    state = recording.read("rollout-crash")
    for pod in of_kind(state, "Pod"):
        pod["metadata"]["ownerReferences"][0]["name"] = "other-" + pod["metadata"]["name"]
    [release] = of_kind(state, "Rollout")
    assert health_in(state["items"], release, state["now"]).status.health == "progressing"


@pytest.mark.parametrize(
    "scenario",
    [s for s in SCENARIOS if s.kind == "isvc" and len(s.steps) == 2 and not s.without_controller],
    ids=lambda found: found.name,
)
def test_the_same_pods_say_the_same_of_a_seldon_deployment(scenario):
    """Seldon's operator was not run: KServe's recorded Pods get its label."""
    state = recording.read(scenario.name)
    model = estate.model("shop", estate.predictor("main")) | {"status": {"state": "Available"}}
    model["metadata"]["namespace"] = scenario.name
    for part in of_kind(state, "Pod", "ReplicaSet"):
        part["metadata"]["labels"]["seldon-app"] = "shop-main"
    health = health_in(state["items"], model, state["now"])
    assert health.status.health == scenario.health
    assert [cause.reason for cause in health.causes if cause.blocks][:1] == [
        scenario.reason
    ] * bool(scenario.reason)


def test_any_field_of_a_part_can_have_any_type():
    chance = random.Random(0)
    for scenario in SCENARIOS:
        state = recording.read(scenario.name)
        [release] = of_kind(state, *recording.RELEASES)
        review = review_of(release, cluster=store_of(state["items"], HEALTH_NEEDS))
        for _ in range(8):
            parts = clone(of_kind(state, "Pod", "ReplicaSet", "Event", "AnalysisRun"))
            for part in parts:
                parent, key = chance.choice(list(places(part)))
                parent[key] = clone(chance.choice(JUNK))
            health = health_of(review, InDocuments(parts, scenario.name, "", state["now"]))
            assert all(len(cause.message) < 1500 for cause in health.causes)
