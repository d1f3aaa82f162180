"""A canary that becomes a shadow with a new model, in one edit."""

import json
import re
import shlex

import jsonpatch
import pytest

from lab.seldon import objection, route_for
from servegate.engine.cluster import Unreadable
from servegate.engine.findings import Action
from servegate.objects.raw import clone
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from tests.support.engine import evaluate, store_of, verdicts
from tests.support.seldon import MARKER, deployment, on_kafka, predictor, shadow, three_shadows

SERVING = deployment(predictor("main", 75), predictor("b", 25))
ROLLED_BACK = deployment(predictor("main", 100), predictor("b", 0))
RETRIED = deployment(predictor("main", 100), shadow("b", image="untried"))
DENIED = ("shadow-still-live", "deny")


@pytest.mark.parametrize(
    ("old", "route_of", "backends", "denied"),
    [
        (ROLLED_BACK, ROLLED_BACK, ["istio@1.22"], False),
        (ROLLED_BACK, SERVING, ["istio@1.22"], True),
        (SERVING, ROLLED_BACK, ["istio@1.22"], True),
        (ROLLED_BACK, None, ["istio@1.22"], True),
        (ROLLED_BACK, ROLLED_BACK, ["istio@1.22", "ambassador"], True),
        (ROLLED_BACK, ROLLED_BACK, [], True),
        (deployment(predictor("b", 0), predictor("main", 100)), ROLLED_BACK, ["istio@1.22"], True),
    ],
)
def test_it_passes_only_if_nothing_reaches_the_canary(old, route_of, backends, denied):
    cluster = [route_for(route_of)] if route_of else []
    findings = evaluate(RETRIED, old=old, cluster=cluster, backends=backends).findings
    assert verdicts(findings) == [DENIED] * denied


@pytest.mark.parametrize("old", [SERVING, ROLLED_BACK])
def test_an_unreadable_route_lets_no_former_canary_through(old, monkeypatch):
    store = store_of()
    read = store.get

    def get(resource, *place):
        if resource == VIRTUAL_SERVICE:
            raise Unreadable("forbidden")
        return read(resource, *place)

    monkeypatch.setattr(store, "get", get)
    monkeypatch.setattr(store, "fetch", get)
    new = deployment(predictor("main"), shadow("a"), shadow("b", image="untried"))
    assert DENIED in verdicts(
        evaluate(new, old=old, cluster=store, backends=["istio@1.22"]).findings
    )


def evaluated(new, old=None, route_of=None, **context):
    cluster = [route_for(route_of)] if route_of else []
    return evaluate(new, old=old, cluster=cluster, backends=["istio@1.22"], **context)


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        (SERVING, RETRIED, {"main": 100}),
        (deployment(predictor("main"), shadow("b")), RETRIED, {"main": 100}),
        (
            SERVING,
            deployment(predictor("main", 60), predictor("new", 40), shadow("b", image="untried")),
            {"main": 100},
        ),
        (SERVING, deployment(predictor("new"), shadow("b", image="untried")), None),
    ],
    ids=["one edit", "frozen route", "a new canary", "nobody left"],
)
def test_the_first_step_is_admitted_and_clears_the_way(old, new, left):
    [denial] = evaluated(new, old, SERVING).findings
    commands = re.findall(r"`(kubectl .+?)`", denial.fix)
    assert len(commands) == bool(left)
    for command in commands:
        between = jsonpatch.apply_patch(old, json.loads(shlex.split(command)[-1]))
        assert {each["name"]: each["traffic"] for each in between["spec"]["predictors"]} == left
        assert (evaluated(between, old, SERVING).findings, objection(between)) == ([], None)
        assert evaluated(new, between, between).findings == []


def test_demotion_does_not_adopt_pods_that_a_policy_let_behind_a_live_route():
    new = deployment(predictor("main"), shadow("a"), shadow("b", image="untried"))
    assert DENIED in verdicts(evaluated(new, RETRIED, SERVING).findings)


def streaming(*predictors):
    model = deployment(*predictors)
    model["spec"]["serverType"] = "kafka"
    return model


def test_a_kafka_canary_becomes_a_shadow_by_taking_a_topic_of_its_own():
    live = on_kafka("answers")
    old = streaming(predictor("main", 75, **live), predictor("b", 25, **live))
    new = streaming(predictor("main", **live), shadow("b", **on_kafka("trials")))
    assert evaluated(new, old, old).findings == []


def test_no_policy_lets_a_demoted_shadow_onto_the_live_topic():
    live = on_kafka("answers")
    model = streaming(predictor("main", **live), shadow("a", **live), shadow("b", **live))
    found = evaluated(model, actions={"shadow-kafka-output": Action.OFF}).findings
    assert [each.field for each in found if each.action == "deny"] == [
        "spec.predictors[2].svcOrchSpec.env"
    ]


@pytest.mark.parametrize("keeps_main", [True, False])
def test_our_own_mutation_does_not_make_a_lost_marker_look_like_a_promotion(keeps_main):
    old = evaluated(three_shadows()).object
    new = clone(old)
    main, a, b, c = new["spec"]["predictors"]
    del b["annotations"][MARKER]
    new["spec"]["predictors"] = [main, a, b, c] if keeps_main else [b, a, c]
    assert ("shadow-unmarked", "deny") in verdicts(evaluated(new, old).findings)


def test_a_downgrade_gives_the_first_shadow_its_mirror_back():
    owner = evaluated(three_shadows()).object
    plain = route_for(owner)
    patched = evaluate(plain, cluster=[owner], backends=["istio@1.22"]).object
    assert evaluate(patched, cluster=[owner], backends=["istio@1.19"]).object == plain != patched
    assert evaluate(patched, cluster=[owner]).object == patched
