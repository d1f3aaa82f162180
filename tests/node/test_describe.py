"""`describe` and `audit` on real failures, with the real controllers. It takes about ten minutes.

With SERVEGATE_RECORD=1 it also writes the states that tests/commands/describe replays.
SERVEGATE_SCENARIOS, a regular expression, chooses among them.
"""

import os
import re

import pytest

from lab.node import controllers
from tests.commands.describe import recording, verdicts
from tests.commands.describe.play import Stage
from tests.commands.describe.releases import NAME
from tests.commands.describe.scenarios import scenarios
from tests.support.command import report_of, run

_PROGRAMS = (controllers.ROLLOUTS, controllers.FLAGGER, controllers.KSERVE)
_MISSING = next(filter(None, map(controllers.missing, _PROGRAMS)), "")
pytestmark = pytest.mark.skipif(bool(_MISSING), reason=_MISSING)


def is_wanted(scenario):
    return re.search(os.environ.get("SERVEGATE_SCENARIOS", ""), scenario.name)


@pytest.fixture(scope="module")
def said(cluster, release):
    """By scenario: the description as JSON and as text, and the audit's stuck releases."""
    # A webhook that an earlier test left would inject the initializer that one scenario lacks.
    release.uninstall()
    answers = {}

    def ask(scenario, state):
        if os.environ.get("SERVEGATE_RECORD"):
            recording.write(scenario.name, state)
        if scenario.passing:
            replay = recording.Replay(state)
            stuck = verdicts.audited(replay)["stuck"]
            answers[scenario.name] = (*verdicts.described(scenario.name, replay), stuck)
            return
        where = ("-n", scenario.name, "--kubeconfig", cluster.kubeconfig)
        subject = f"{scenario.kind}/{NAME}"
        answers[scenario.name] = (
            report_of(run("describe", subject, *where, "-o", "json")),
            run("describe", subject, *where).stdout,
            report_of(run("audit", *where, "-o", "json"))["summary"]["stuck"],
        )

    stage = Stage(cluster, is_wanted)
    try:
        stage.play(ask)
    finally:
        controllers.stop_kserve(cluster, stage.controllers["isvc"])
        cluster.delete(*stage.controllers.values())
    return answers


@pytest.mark.parametrize("scenario", list(filter(is_wanted, scenarios())), ids=lambda s: s.name)
def test_health_and_first_cause_are_right_and_the_audit_agrees(said, scenario):
    assert scenario.name in said, "the cluster never reached its state"
    as_json, text, stuck = said[scenario.name]
    print(text)
    verdicts.check_health(scenario, as_json)
    verdicts.check_text(scenario, text)
    verdicts.check_agreement(scenario, as_json, stuck)
