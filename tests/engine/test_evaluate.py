"""The engine, with rules made for the purpose."""

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from servegate.engine.cluster import Unreadable
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Action, Category, Problem
from servegate.engine.patches import diff
from servegate.engine.rule import rule
from servegate.engine.settings import ExceptionInForce, Mode
from servegate.objects.paths import parse_path
from servegate.systems.rollouts.kinds import ROLLOUT
from tests.support.engine import review_of, verdicts


def made(rule_id, action, function, **options):
    options |= {"since": "0.1", "category": Category.INVALID, "fix": "Fix it."}
    return rule(rule_id, on=ROLLOUT, action=action, **options)(function)


def faults(review):
    for name, level in review.object["spec"].items():
        if level:
            yield Problem(
                parse_path(f"spec.{name}"),
                name,
                subject=name,
                magnitude=level,
                guard=name == "guard",
            )


def add_patched(review):
    review.object["spec"]["patched"] = 0
    yield Problem(parse_path("spec"), "patched")


def crash(review):
    review.object["spec"]["half-done"] = 0
    raise KeyError("hunter2")


def unreadable(review):
    raise Unreadable("may not list things")


FAULTS = made("faults", Action.DENY, faults, guards=True)
PATCH = made("patch", Action.MUTATE, add_patched)


def rollout(spec, **metadata):
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    return kind | {"metadata": {"name": "app", **metadata}, "spec": spec}


def run(rules, spec, old=None, **settings):
    stored = None if old is None else rollout(old)
    return Engine(rules).evaluate(review_of(rollout(spec), old=stored, **settings))


@pytest.mark.parametrize(
    ("old", "new", "enforce", "strict"),
    [
        (None, {"a": 1}, "deny", "deny"),
        ({"a": 1}, {"a": 1}, "warn", "warn"),
        ({"a": 1}, {"a": 1, "other": 0}, "warn", "deny"),
        ({"a": 2}, {"a": 1}, "warn", "deny"),
        ({"a": 1}, {"a": 2}, "deny", "deny"),
        ({"a": 1}, {"b": 1}, "deny", "deny"),
        ({"guard": 1}, {"guard": 1}, "warn", "warn"),
        ({"guard": 1}, {"guard": 1, "other": 0}, "deny", "deny"),
    ],
)
def test_only_a_new_or_worse_fault_denies(old, new, enforce, strict):
    assert verdicts(run([FAULTS], new, old).findings) == [("faults", enforce)]
    assert verdicts(run([FAULTS], new, old, mode=Mode.STRICT).findings) == [("faults", strict)]


@pytest.mark.parametrize(
    ("settings", "ordinary"),
    [
        ({"actions": {"faults": Action.OFF}}, []),
        ({"actions": {"faults": Action.AUDIT}}, ["audit"]),
        ({"mode": Mode.OBSERVE}, ["warn"]),
        ({"exceptions": (ExceptionInForce("faults", "", "a*", "for a reason"),)}, ["audit"]),
    ],
)
def test_no_setting_lifts_a_guard(settings, ordinary):
    findings = run([FAULTS], {"guard": 1, "a": 1}, **settings).findings
    assert [finding.action for finding in findings] == ["deny", *ordinary]


def test_a_policy_raises_a_warning_but_not_a_doubt():
    def doubt(review):
        yield Problem(parse_path(""), "perhaps", action=Action.WARN)

    rules = [made("doubt", Action.DENY, doubt), made("mild", Action.WARN, faults)]
    outcome = run(rules, {"a": 1}, actions={"doubt": Action.DENY, "mild": Action.DENY})
    assert verdicts(outcome.findings) == [("doubt", "warn"), ("mild", "deny")]


def test_a_terminating_object_passes_unpatched():
    terminating = rollout({"guard": 1}, deletionTimestamp="2027-01-01T00:00:00Z")
    outcome = Engine([FAULTS, PATCH]).evaluate(review_of(terminating, old=rollout({})))
    assert (outcome.findings, outcome.patch) == ([], [])


@pytest.mark.parametrize(
    ("action", "verdict"), [(Action.DENY, "deny"), (Action.WARN, "warn"), (Action.MUTATE, "warn")]
)
def test_a_crash_is_shown_and_the_other_rules_still_run(action, verdict):
    outcome = run([made("broken", action, crash), FAULTS, PATCH], {"a": 1})
    assert verdicts(outcome.findings) == [
        ("broken", verdict),
        ("faults", "deny"),
        ("patch", "mutate"),
    ]
    [crashed] = [finding for finding in outcome.findings if finding.crash]
    assert "KeyError" in crashed.message
    assert "hunter2" not in crashed.message


def test_the_edits_of_a_crashed_mutation_are_dropped():
    assert run([made("broken", Action.MUTATE, crash)], {}).patch == []


def test_a_broken_deny_rule_traps_nothing():
    def broken(review):
        raise KeyError

    rules = [made("broken", Action.DENY, broken)]
    assert verdicts(run(rules, {"a": 1}, {"a": 1}).findings) == [("broken", "warn")]
    assert verdicts(run(rules, {"a": 2}, {"a": 1}).findings) == [("broken", "deny")]


def test_what_could_not_be_read_warns_and_is_incomplete():
    [finding] = run([made("reads", Action.DENY, unreadable)], {}).findings
    assert (finding.action, finding.incomplete) == ("warn", True)
    assert "may not list things" in finding.message


def test_observe_mode_validates_the_patched_object_and_patches_nothing():
    def repair(review):
        review.object["spec"]["a"] = 0
        yield Problem(parse_path("spec.a"), "fixed")

    outcome = run(
        [made("repair", Action.MUTATE, repair), FAULTS], {"a": 1, "b": 1}, mode=Mode.OBSERVE
    )
    assert outcome.patch == []
    assert [finding.message for finding in outcome.findings] == [
        "observe mode, would patch: fixed",
        "observe mode, would deny: b",
    ]


def test_the_stored_object_is_never_edited():
    old = rollout({"a": 0})
    Engine([PATCH]).evaluate(review_of(rollout({}), old=old, mode=Mode.OBSERVE))
    assert old == rollout({"a": 0})


def test_our_patch_never_turns_an_update_of_metadata_into_a_denial():
    def spoil(review):
        review.object["spec"]["a"] = 1
        yield Problem(parse_path("spec.a"), "spoilt")

    outcome = run([made("spoil", Action.MUTATE, spoil), FAULTS], {}, {})
    assert (outcome.findings, outcome.patch) == ([], [])


KEYS = st.sampled_from(["a", "b", "0", "-", "x/y", "~"])
VALUES = st.recursive(
    st.sampled_from(["a", "b", 2, None]),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES))
def test_every_patch_applies(before, after):
    assert jsonpatch.apply_patch(before, diff(before, after)) == after
