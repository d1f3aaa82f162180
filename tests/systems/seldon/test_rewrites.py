"""The exact form of what we store. It is a promise: later releases must read it."""

import pytest

from lab import crds
from lab.seldon import route_for
from servegate.engine.findings import Action
from servegate.engine.settings import ExceptionInForce, Mode
from servegate.systems.seldon.model import predictors_of, shortened
from tests.support.engine import evaluate, verdicts
from tests.support.seldon import (
    MARKER,
    THREE_MIRRORS,
    deployment,
    mirrors,
    predictor,
    shadow,
    three_shadows,
)

ISTIO = ["istio@1.22"]


def stored(model, old=None, backends=ISTIO):
    return evaluate(model, old=old, backends=backends).object


def demoted(name, percent):
    annotations = {MARKER: percent, "getambassador.io/config": ""}
    return predictor(name, annotations=annotations, labels={"seldon.io/shadow": "true"})


def patched(route, owner):
    return evaluate(route, cluster=[owner], backends=ISTIO).object


def test_the_demoted_form():
    model = deployment(predictor("main"), shadow("a", 30), shadow("b", 20), shadow("c", 0))
    assert stored(model) == deployment(
        predictor("main", 100), shadow("a", 30), demoted("b", "20"), demoted("c", "100")
    )


def test_a_canary_split_is_left_as_it_is():
    split = [predictor("main", 75), predictor("canary", 25)]
    assert stored(deployment(*split, shadow("a"), shadow("b")))["spec"]["predictors"][:2] == split


def test_reordering_restarts_nobody():
    old = stored(three_shadows())
    reordered = deployment(predictor("main"), shadow("c", 5), shadow("b", 20), shadow("a"))
    assert stored(reordered, old)["spec"]["predictors"][1:] == old["spec"]["predictors"][:0:-1]


@pytest.mark.parametrize("backends", [ISTIO, ["ambassador"], []])
def test_down_to_one_shadow_nothing_of_ours_is_left(backends):
    last = deployment(predictor("main"), shadow("c", 5))
    outcome = evaluate(last, old=stored(three_shadows()), backends=backends)
    assert (outcome.patch, outcome.findings) == ([], [])


def test_demotion_hides_no_bad_percentage():
    model = deployment(predictor("main"), shadow("a"), shadow("b", 150))
    assert ("shadow-percent", "deny") in verdicts(evaluate(model, backends=ISTIO).findings)


def test_a_shadow_at_index_0_is_denied_only_where_we_demote():
    one, two = [shadow("a"), predictor("main")], [shadow("a"), predictor("main"), shadow("b")]
    assert verdicts(evaluate(deployment(*one), backends=ISTIO).findings) == [
        ("shadow-first", "warn")
    ]
    assert ("shadow-first", "deny") in verdicts(evaluate(deployment(*two), backends=ISTIO).findings)


@pytest.mark.parametrize(
    "fields", [{"traffic": "20"}, {"annotations": []}, {"labels": "x"}, {"shadow": "true"}]
)
def test_no_patch_on_a_guess(fields):
    model = three_shadows()
    model["spec"]["predictors"][3] |= fields
    assert evaluate(model, backends=ISTIO).patch == []


def test_the_patched_route():
    owner = stored(three_shadows())
    plain = route_for(owner)
    for before, after in zip(
        plain["spec"]["http"], patched(plain, owner)["spec"]["http"], strict=True
    ):
        copied = [before["mirror"], *(each["destination"] for each in before["route"][1:])]
        assert after == {key: value for key, value in before.items() if key != "mirror"} | {
            "name": "servegate-mirrors",
            "mirrors": [
                {"destination": destination, "percentage": {"value": percent}}
                for destination, percent in zip(copied, (100, 20, 5), strict=True)
            ],
        }


def test_a_frozen_route_follows_a_new_percentage_and_keeps_the_real_shadow():
    owner = stored(three_shadows())
    route = patched(route_for(owner), owner)
    owner["spec"]["predictors"][3]["annotations"][MARKER] = "50"
    assert mirrors(patched(route, owner)) == THREE_MIRRORS | {"c": 50}


def test_the_route_of_an_earlier_owner_of_that_name_is_left_alone():
    owner = stored(three_shadows(uid="new"))
    route = route_for(stored(three_shadows(uid="old")))
    assert patched(route, owner) is route


def test_a_long_name_is_followed_to_its_hashed_route():
    owner = stored(three_shadows(name="a" * 64))
    route = route_for(owner)
    route["metadata"]["name"] = "seldon-014842d480b571495a4a0363793f7367"
    assert mirrors(patched(route, owner)) == THREE_MIRRORS


@pytest.mark.parametrize(
    ("name", "service"),
    [("a" * 55, "a" * 55 + "-default"), ("a" * 56, "seldon-c2cb36ef434f2f5730db0d6fdbfcd043")],
)
def test_service_names(name, service):
    model = deployment(predictor("default"), name=name)
    assert predictors_of(model)[0].service(model) == shortened(service) == service


def warnings(model, **context):
    findings = evaluate(model, backends=ISTIO, **context).findings
    return [each.message for each in findings if each.action == "warn"]


def test_a_lone_weight_is_not_overwritten_in_silence():
    model = deployment(predictor("main", 70), shadow("a", 20), shadow("b", 10))
    assert warnings(model) == ["'main' is the only live predictor, so it serves 100%, not 70%"]
    assert warnings(three_shadows()) == warnings(stored(model)) == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mode": Mode.OBSERVE}, "observe mode patches no route"),
        ({"actions": {"seldon-route-mirrors": Action.OFF}}, "the policy turns"),
        (
            {"exceptions": (ExceptionInForce("seldon-route-mirrors", "", "iris", ""),)},
            "is excepted",
        ),
    ],
)
def test_a_policy_that_starves_demoted_shadows_is_named(settings, cause):
    old = stored(three_shadows())
    [said] = [
        each for each in warnings(three_shadows(), old=old, **settings) if "no traffic" in each
    ]
    assert said.startswith("'b' and 'c' will get no traffic")
    assert cause in said


def test_a_declared_release_does_not_put_mirrors_into_a_crd_that_prunes_them():
    old_crds = crds.definitions("istio-1.18.7")
    owner = stored(three_shadows())
    assert evaluate(route_for(owner), cluster=[owner, *old_crds], backends=ISTIO).patch == []
    [said] = warnings(three_shadows(), cluster=old_crds)
    assert "the VirtualService CRD has no `mirrors` field" in said
