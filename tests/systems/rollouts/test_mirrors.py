"""Mirror steps: their names in `managedRoutes`, and the routes that they generate."""

import pytest

from servegate.engine.findings import Action, denials
from servegate.engine.rule import Review
from servegate.engine.settings import Settings
from servegate.platform.ingress.kinds import VIRTUAL_SERVICE
from tests.support.engine import ENGINE, evaluate, store_of
from tests.systems.rollouts.builders import (
    ALB,
    ISTIO,
    ONE_POD,
    PAUSE,
    backend,
    controller,
    header,
    ingress,
    mirror,
    placed,
    rollout,
    route,
    routing_of,
    said,
    virtual_service,
)
from tests.systems.rollouts.cases import NO_ROUTES, istio

TWO = {"istio": {"virtualServices": [{"name": "shop"}, {"name": "edge.gateways"}]}}
[EDGE] = placed("gateways", virtual_service(name="edge"))


def managed(obj, cluster, **context):
    patched = evaluate(obj, cluster=cluster, **context).object
    return [each["name"] for each in routing_of(patched).get("managedRoutes", [])]


def test_missing_names_are_appended_once_in_the_order_of_the_steps():
    steps = [header("b"), mirror("a"), PAUSE, {"setMirrorRoute": {"name": "a"}}]
    obj = rollout(TWO, steps, managed=["mine"])
    assert managed(obj, [virtual_service(), EDGE]) == ["mine", "b", "a"]


@pytest.mark.parametrize(
    ("routing", "cluster", "reason"),
    [
        (istio(routes=["shadow"]), [virtual_service()], "weights a route of that name"),
        (TWO, placed("gateways", virtual_service(route("shadow"), name="edge")), "of that name"),
        (ISTIO, [virtual_service(route("shadow"), route())], "has a route of that name"),
        (ISTIO, [virtual_service(route(), route(None), route(None))], "without a unique name"),
        (ISTIO, [virtual_service(route(), route())], "without a unique name"),
        (
            ISTIO | ALB,
            [virtual_service(), ingress("external", backend(), backend("shadow", 80))],
            "has a backend of that name",
        ),
    ],
)
def test_a_name_that_could_cost_a_route_is_not_added_and_the_step_is_denied(
    routing, cluster, reason
):
    obj = rollout(routing, [mirror()])
    assert managed(obj, cluster) == []
    [denial] = said("rollout-unlisted-route", obj, *cluster)
    assert denial.startswith("deny")
    assert reason in denial


@pytest.mark.parametrize(("routing", "cluster"), [(ISTIO, []), (TWO, [virtual_service()])])
def test_a_name_waits_for_every_virtual_service_unless_nothing_would_add_it(routing, cluster):
    obj = rollout(routing, [mirror()])
    assert managed(obj, cluster) == []
    [warning] = said("rollout-unlisted-route", obj, *cluster)
    assert (warning.startswith("warn"), "was not found" in warning) == (True, True)
    off = Settings(actions={"rollout-add-managed-route": Action.OFF})
    review = Review(obj, None, "default", store_of(cluster), off)
    assert [each.rule for each in denials(ENGINE.validate(review))] == ["rollout-unlisted-route"]


def test_nothing_is_added_while_virtual_services_cannot_be_read():
    store = store_of([virtual_service()])
    store.fail(VIRTUAL_SERVICE, "forbidden")
    assert managed(rollout(ISTIO, [mirror()]), store) == []


def test_the_same_manifest_applies_again_while_its_mirror_is_live():
    manifest = rollout(ISTIO, [mirror(), PAUSE])
    stored = evaluate(manifest, cluster=[virtual_service()]).object
    live = [virtual_service(route("shadow"), route())]
    assert evaluate(manifest, cluster=live, old=stored).object == stored


def test_a_stored_name_is_not_carried_over_to_a_further_virtual_service():
    stored = rollout(ISTIO, [mirror()], managed=["shadow"])
    taken = placed("gateways", virtual_service(route("shadow"), name="edge"))
    assert managed(rollout(TWO, [mirror()]), [virtual_service(), *taken], old=stored) == []


@pytest.mark.parametrize(
    ("before", "lost"),
    [
        ([], True),
        ([{"setWeight": 0}], True),
        ([{"setWeight": 5}], False),
        ([ONE_POD], False),
        ([{"setWeight": 5}, {"setCanaryScale": {"replicas": 0}}], True),
        ([ONE_POD, {"setCanaryScale": {"matchTrafficWeight": True}}], True),
    ],
)
def test_a_mirror_is_lost_while_the_canary_has_no_pod(before, lost):
    obj = rollout(ISTIO, [*before, mirror(), ONE_POD, PAUSE], managed=["shadow"])
    assert bool(said("rollout-mirror-ignored", obj)) == lost


API, GET = {"path": {"prefix": "/api"}}, {"method": {"exact": "GET"}}
TESTERS = {"headers": {"X-Canary": {"exact": "yes"}}}
REMOVE = {"setMirrorRoute": {"name": "a"}}


@pytest.mark.parametrize(
    ("steps", "share"),
    [
        ([mirror("a", API), mirror("b", API)], "all"),
        ([mirror("b", API), mirror("a")], "all"),
        ([mirror("a", API), mirror("b", {"path": {"exact": "/api/cart"}} | GET)], "all"),
        ([mirror("a", API), mirror("b", API, GET)], "some"),
        ([header("a"), mirror("b", TESTERS)], "all"),
        ([mirror("a"), header("b")], "all"),
        ([mirror("a", API), mirror("b")], None),
        ([mirror("a", API | GET), mirror("b", API)], None),
        ([mirror("a", {"path": {"regex": "/a.*"}}), mirror("b", API)], None),
        ([mirror("a"), PAUSE, REMOVE, mirror("b")], None),
        ([mirror("a"), PAUSE, mirror("b"), REMOVE], None),
        ([mirror("a"), mirror("a", API), mirror("b")], None),
    ],
)
def test_a_route_is_hidden_by_a_wider_one_that_is_live_and_listed_before_it(steps, share):
    warnings = said("rollout-mirror-hidden", rollout(ISTIO, [*steps, PAUSE], managed=["a", "b"]))
    assert [f"takes {share} of" in each for each in warnings] == ([True] if share else [])


def under(prefix, name, *hosts, **fields):
    return route(name, *hosts, match=[{"uri": {"prefix": prefix}}], **fields)


def with_ports(*ports):
    made = route()
    for destination, port in zip(made["route"], ports, strict=True):
        destination["destination"]["port"] = {"number": port}
    return made


@pytest.mark.parametrize(
    ("routing", "steps", "routes", "words"),
    [
        # argoproj/argo-rollouts#3155
        (ISTIO, [header("a")], [route(rewrite={"uri": "/"})], "lose the 'rewrite'"),
        (ISTIO, [mirror("a", API)], [under("/web", "main", rewrite={"uri": "/"})], None),
        # argoproj/argo-rollouts#4481
        (ISTIO, [mirror("a")], [with_ports(80, 8080)], "mirrors to port 80"),
        (ISTIO, [mirror("a")], [with_ports(80, 80)], None),
        (ISTIO, [mirror("a")], [under("/api", "main"), route("web", ["web"])], "route 'web'"),
        (ISTIO, [mirror("a", API)], [under("/api", "main"), route("web", ["web"])], None),
        (ISTIO, [mirror("a", API)], [under("/api/pay", "pay", ["pay"]), route()], "route 'pay'"),
        (ISTIO, [mirror("a", API)], [under("/pay", "pay", ["pay"]), route()], None),
        (ISTIO, [mirror("a", percentage=150)], [route()], "is 150"),
        (NO_ROUTES, [mirror("a"), {"setWeight": 5}], [route(None)], "only the mirror's route"),
        (NO_ROUTES, [mirror("a"), REMOVE, {"setWeight": 5}], [route(None)], None),
        (NO_ROUTES, [header("b"), mirror("a")], [route()], "Set `routes: [main]`"),
    ],
)
def test_what_a_generated_route_would_change(routing, steps, routes, words):
    obj = rollout(routing, [*steps, PAUSE], managed=["a", "b"])
    warnings = said("rollout-generated-route", obj, virtual_service(*routes))
    assert [words in each for each in warnings] == ([True] if words else [])


@pytest.mark.parametrize(
    ("version", "warns"), [("v1.2.2", False), ("v1.3.0", True), ("v1.8.2", True), ("v1.8.3", False)]
)
def test_a_sole_named_route_was_not_weighted(version, warns):
    """argoproj/argo-rollouts#3884"""
    cluster = [virtual_service(), controller(version)]
    assert bool(said("rollout-virtual-service", rollout(NO_ROUTES), *cluster)) == warns


def test_the_controllers_own_routes_are_not_taken_for_faults():
    obj = rollout(NO_ROUTES, [header(), PAUSE], managed=["testers"])
    live = virtual_service(route("testers", ["shop-canary"]), route(None))
    assert said("rollout-virtual-service", obj, live) == []
