"""Whose Event goes first when there are more than the rate allows."""

import pytest

from servegate.controller.events import Events
from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.controller.write_queue import MOST_SECONDS_POSTPONED, SETTLE_SECONDS
from servegate.engine.findings import Action, Finding
from servegate.objects.paths import WHOLE
from servegate.objects.raw import name_of
from servegate.results import Subject
from servegate.systems.rollouts.kinds import ROLLOUT

STORM = range(400)


class Desk:
    """One writer with a clock that the test turns. It simulates the evaluator and the API."""

    def __init__(self):
        self.now, self.stored, self.verdicts, self.behind = 0.0, {}, {}, False
        self.events = Events(self, self, lambda: self.now)

    def missed_a_change(self, _place, _seconds):
        return self.behind

    def verdict(self, place):
        return self.verdicts[place]

    def delete(self, namespace, name):
        self.verdicts[ObjectKey(ROLLOUT, namespace, name)] = None
        self.events.tell(ObjectKey(ROLLOUT, namespace, name), None)

    def list(self, *_, **__):
        return []

    def path(self, *_):
        return ""

    def get(self, _resource, _namespace, name, _patience):
        return self.stored.get(name)

    def request(self, _method, _path, body, patience):
        self.stored[name_of(body)] = body

    def tell(self, namespace, name, *rules, late=False):
        subject = Subject(namespace, "Rollout", name, "argoproj.io/v1alpha1", f"{namespace}-{name}")
        findings = [
            Finding(each, Action.WARN, "Rollout", namespace, name, WHOLE, "broken", "Fix.")
            for each in rules
        ]
        place = ObjectKey(ROLLOUT, namespace, name)
        self.verdicts[place] = Verdict(subject, findings, frozenset())
        if not late:
            self.events.tell(place, self.verdicts[place])

    def wait(self, seconds):
        self.events.step()
        for _ in range(int(seconds)):
            self.now += 1
            self.events.step()

    def told(self, name):
        about = (each for each in self.stored.values() if each["involvedObject"]["name"] == name)
        return [each["type"] for each in about]


@pytest.mark.parametrize(
    "storm",
    [
        pytest.param([("other", f"s{n}", "late") for n in STORM], id="another namespace"),
        pytest.param([("shop", f"s{n}", "early") for n in STORM], id="another rule"),
        pytest.param([(f"n{n}", "s", "early") for n in STORM], id="every namespace"),
        pytest.param([("shop", f"s{n}", *["late"] * 10) for n in range(20)], id="other objects"),
    ],
)
def test_a_storm_does_not_hold_up_an_unrelated_event_and_loses_nothing(storm):
    desk = Desk()
    for each in storm:
        desk.tell(*each)
    desk.wait(SETTLE_SECONDS)
    desk.tell("shop", "web", "late")
    desk.wait(10)
    assert desk.told("web") == ["Warning"]
    assert desk.events.waiting
    desk.wait(100)
    assert len(desk.stored) == 1 + sum(len(each[2:]) for each in storm)
    assert not desk.events.waiting


def test_a_new_fault_goes_before_those_that_cleared():
    desk = Desk()
    for rules in (["same"], []):
        desk.wait(100)
        for number in STORM:
            desk.tell("shop", f"s{number}", *rules)
    desk.tell("shop", "web", "same")
    desk.wait(SETTLE_SECONDS)
    assert desk.told("web") == ["Warning"]
    desk.wait(100)
    assert desk.told(f"s{STORM[-1]}") == ["Warning", "Normal"]


def test_a_fault_that_clears_while_it_waits_for_its_turn_writes_nothing():
    desk = Desk()
    for number in STORM:
        desk.tell("shop", f"s{number}", "same")
    desk.wait(SETTLE_SECONDS)
    desk.tell("shop", f"s{STORM[-1]}")
    desk.wait(100)
    assert desk.told(f"s{STORM[-1]}") == []
    assert len(desk.stored) == len(STORM) - 1


@pytest.mark.parametrize("end", [Desk.delete, Desk.tell], ids=["deleted", "cured"])
def test_what_is_no_longer_to_be_written_leaves_the_queue(end):
    desk = Desk()
    for number in STORM:
        desk.tell("shop", f"s{number}", "same")
    desk.wait(SETTLE_SECONDS - 1)
    for number in STORM:
        end(desk, "shop", f"s{number}")
    desk.wait(0)
    assert not desk.events.waiting
    desk.tell("shop", "web", "same")
    desk.wait(SETTLE_SECONDS)
    assert (desk.told("web"), len(desk.stored)) == (["Warning"], 1)


def test_an_object_is_evaluated_again_before_its_event_is_written():
    desk = Desk()
    desk.tell("shop", "web", "same")
    desk.wait(1)
    desk.tell("shop", "web", late=True)
    desk.wait(100)
    assert (desk.told("web"), desk.events.waiting) == ([], 0)


def test_a_fault_that_returns_before_its_clearing_was_written_is_still_cleared():
    desk = Desk()
    for rules, seconds in ((["same"], 10), ([], 1), (["same"], 1), ([], 10)):
        desk.tell("shop", "web", *rules)
        desk.wait(seconds)
    assert desk.told("web") == ["Warning", "Normal"]


def test_changes_that_the_evaluator_missed_postpone_an_event_but_not_for_ever():
    desk = Desk()
    desk.behind = True
    desk.tell("shop", "web", "same")
    desk.wait(MOST_SECONDS_POSTPONED)
    assert desk.told("web") == []
    desk.wait(2 * SETTLE_SECONDS)
    assert desk.told("web") == ["Warning"]
