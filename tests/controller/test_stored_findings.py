"""Evaluating again only what a change touches, in memory."""

import time

import orjson
import pytest

from lab import ROOT
from servegate.controller.access import cache_needs
from servegate.controller.stored_findings import StoredFindings
from servegate.engine.kinds import SERVICE
from servegate.engine.settings import Settings
from servegate.kube.observed import ObservedStore
from servegate.limits.meter import CpuMeter
from servegate.objects.raw import kind_of, name_of, namespace_of
from servegate.server.dependents import MOST_EVALUATED, Dependents
from servegate.server.rights import Rights
from tests.support.engine import ENGINE, objects_in
from tests.systems.rollouts.builders import (
    ISTIO,
    controller,
    placed,
    rollout,
    services,
    virtual_service,
)
from tests.systems.rollouts.builders import service as named

NEEDS = list(dict.fromkeys(cache_needs(ENGINE)))


class World:
    def __init__(self, objects):
        self.store, self.verdicts = ObservedStore(NEEDS), {}
        for obj in objects:
            self.store.add(obj, "default")
        self.stored_findings = StoredFindings(self.store, ENGINE, Settings())
        self.stored_findings.listeners.append(self.verdicts.__setitem__)
        self.settle()

    def settle(self):
        """How many evaluations that took."""
        before = self.stored_findings.evaluations
        self.stored_findings._next_round = 0
        self.stored_findings.gather()
        self.stored_findings.work(float("inf"))
        return self.stored_findings.evaluations - before

    def delete(self, obj):
        for each in self.store.resources:
            if each.kind == kind_of(obj):
                namespace = (namespace_of(obj) or "default") if each.namespaced else ""
                self.store.remove(each, namespace, name_of(obj))

    def warnings(self, old, new=None, user="ann"):
        request = {"uid": "1", "operation": "UPDATE" if new else "DELETE", "object": new}
        request |= {"oldObject": old, "userInfo": {"username": user}}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        asked = Dependents(
            Rights(None), self.store, self.stored_findings.readers, ENGINE, Settings(), CpuMeter()
        )
        answer = asked.review(orjson.dumps(review | {"request": request}), time.monotonic() + 60)
        return orjson.loads(answer)["response"].get("warnings", [])


def shop(namespace):
    return placed(namespace, rollout(ISTIO), *services(), virtual_service())


def test_a_change_costs_the_same_with_10_000_objects_as_with_1_000(monkeypatch):
    def team(namespace):
        return [*shop(namespace), *placed(namespace, *(named(f"other-{n}") for n in range(16)))]

    def cost(objects):
        world = World(obj for each in range(objects // 20) for obj in team(f"team-{each}"))
        service, parsed, loads = shop("team-7")[1], [], orjson.loads
        with monkeypatch.context() as patch:
            patch.setattr(orjson, "loads", lambda row: parsed.append(1) or loads(row))
            assert world.warnings(service)
            world.delete(service)
            return world.settle(), len(parsed)

    small = cost(1_000)
    assert small[0] == 1
    assert cost(10_000) == small


def test_it_agrees_with_evaluating_everything_as_each_object_comes_and_goes():
    """On a failing fixture of every sixth rule."""
    changes = 0
    for folder in sorted((ROOT / "tests/rules/fixtures").iterdir())[::6]:
        objects = [
            obj for path in sorted(folder.glob("fail*.yaml"))[:1] for obj in objects_in(path)
        ]
        if not 1 < len(objects) < 8:
            continue
        world = World(objects)
        steps = [world.delete, lambda obj, world=world: world.store.add(obj, "default")]
        for obj, step in ((obj, step) for obj in objects for step in steps):
            before = dict(world.verdicts)
            step(obj)
            world.settle()
            changes += before != world.verdicts
            for place, verdict in world.verdicts.items():
                fresh = world.stored_findings.verdict(place)
                assert verdict == fresh, (folder.name, name_of(obj))
    assert changes > 30


def test_a_fault_that_only_shows_once_stored_is_told_too():
    frozen = ROOT / "tests/rules/fixtures/shadow-freezes-route/fail-detected-istio.yaml"
    verdicts = filter(None, World(objects_in(frozen)).verdicts.values())
    assert "shadow-freezes-route" in {found.rule for told in verdicts for found in told.findings}


def test_a_new_listing_touches_only_what_differs():
    world = World([*shop("a"), *shop("b")])
    world.store.replace(SERVICE, [*shop("a")[1:3], shop("b")[1]])
    assert world.settle() == 1


def test_what_cannot_be_read_is_no_fault():
    world = World(shop("a"))
    [healthy] = world.verdicts.values()
    world.store.fail(SERVICE, "forbidden")
    world.settle()
    [blind] = world.verdicts.values()
    assert blind.unchecked
    assert {each.rule for each in blind.findings} <= {each.rule for each in healthy.findings}
    world.store.replace(SERVICE, shop("a")[1:3])
    world.settle()
    assert list(world.verdicts.values()) == [healthy]


def test_a_kind_that_is_only_fetched_is_not_taken_for_absent():
    routed = rollout({"traefik": {"weightedTraefikServiceName": "shop"}})
    [verdict] = World(placed("a", routed, *services())).verdicts.values()
    assert not [each for each in verdict.findings if "TraefikService" in each.message]


@pytest.mark.parametrize(
    ("user", "warned"),
    [
        ("system:serviceaccount:ci:deployer", True),
        ("system:serviceaccount:argo-rollouts:default", False),
    ],
)
def test_a_controllers_own_write_draws_no_warning(user, warned):
    world = World([controller("v1.8.0"), *shop("a")])
    assert bool(world.warnings(shop("a")[1], user=user)) == warned


def test_a_further_break_of_a_broken_release_warns_too():
    release, stable, _, routes = shop("a")
    [warning] = World([release, stable, routes]).warnings(stable)
    assert "'shop-stable'" in warning


def test_the_work_for_a_warning_is_bounded():
    _, service, *rest = shop("a")
    many = [rollout(ISTIO) | {"metadata": {"name": f"r{n}"}} for n in range(MOST_EVALUATED + 5)]
    warnings = World([*placed("a", *many), service, *rest]).warnings(service)
    assert len(warnings) == 7
    assert "not all that depend on it were checked" in warnings[-1]


@pytest.mark.parametrize("keeps_up", [True, False])
def test_it_knows_when_a_change_came_and_went_unevaluated(keeps_up):
    objects = shop("a")
    world = World([controller("v1.8.0"), *objects])
    [place] = [each for each in world.verdicts if each.resource.kind.name == "Rollout"]
    world.delete(objects[1])
    world.stored_findings.gather()
    assert world.stored_findings.verdict(place).findings
    if keeps_up:
        world.settle()
    world.store.add(objects[1])
    world.settle()
    assert not world.stored_findings.verdict(place).findings
    assert world.stored_findings.missed_a_change(place, float("inf")) is not keeps_up
