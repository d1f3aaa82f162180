"""Shadows on a gateway that is known only by its controllerName, and what many shadows cost."""

import pytest

from lab.seldon import istiod
from servegate.engine.cluster import Unreadable
from servegate.objects.raw import clone
from tests.support import kserve
from tests.support.counting import CountingStore
from tests.support.engine import ENGINE, evaluate, review_of, store_of, verdicts
from tests.support.kserve import mirrors_of, route, shadow

PRIMARY = kserve.inference_service()
SETTINGS = kserve.config_map(**kserve.GATEWAY_SETTINGS)
ISTIO, ENVOY = "istio.io/gateway-controller", "gateway.envoyproxy.io/gatewayclass-controller"
SHADOWS = [shadow("a"), shadow("b"), shadow("c", percent=10)]


def silent_gateway(controller):
    gateway, its_class = kserve.gateway()
    return [gateway, its_class | {"spec": {"controllerName": controller}, "status": {}}]


def envoy_gateway(release):
    container = {"name": "envoy-gateway", "image": f"envoyproxy/gateway:{release}"}
    spec = {"template": {"spec": {"containers": [container]}}}
    labels = {"control-plane": "envoy-gateway"}
    return kserve.manifest("apps/v1", "Deployment", "envoy-gateway", labels=labels, spec=spec)


@pytest.mark.parametrize(
    ("controller", "running", "mirrored", "warned"),
    [
        (ISTIO, [istiod("1.24.0")], "abc", ""),
        (ISTIO, [istiod("1.22.0")], "ab", "c"),
        (ISTIO, [istiod("1.19.0")], "a", "bc"),
        (ISTIO, [], "abc", "c"),
        (ENVOY, [envoy_gateway("v1.4.0")], "abc", ""),
        (ENVOY, [envoy_gateway("v1.3.2")], "ab", "c"),
        ("networking.gke.io/gateway", [], "a", "bc"),
        ("traefik.io/gateway-controller", [], "", "abc"),
        ("example.com/other", [], "", "abc"),
    ],
)
def test_the_table_limits_patches_and_denies_nothing(controller, running, mirrored, warned):
    cluster = [SETTINGS, PRIMARY, *silent_gateway(controller), *running, *SHADOWS]
    outcome = evaluate(route(PRIMARY), cluster=cluster)
    assert "".join(name[0] for name, *_ in mirrors_of(outcome.object)) == mirrored
    assert "route-gateway-mirrors" not in dict(verdicts(outcome.findings))
    findings = [x for each in SHADOWS for x in evaluate(each, cluster=cluster).findings]
    # GKE also refuses the timeouts that KServe writes by default.
    findings = [finding for finding in findings if finding.rule != "route-feature-unsupported"]
    assert [(x.name, x.action) for x in findings] == [(name, "warn") for name in warned]


def test_what_a_class_publishes_beats_the_table():
    gateway, its_class = kserve.gateway()
    its_class["spec"]["controllerName"] = ISTIO
    findings = evaluate(shadow("a"), cluster=[SETTINGS, PRIMARY, gateway, its_class]).findings
    assert verdicts(findings) == [("kserve-shadow-unsupported", "deny")]


KNATIVE = kserve.inference_service(annotations={"serving.kserve.io/deploymentMode": "Serverless"})


@pytest.mark.parametrize(
    ("live", "expected"), [(KNATIVE, ["deny"]), (PRIMARY, []), (None, []), (Unreadable(), ["warn"])]
)
def test_a_primarys_mode_is_confirmed_live(live, expected):
    def fetch(*_):
        if isinstance(live, Unreadable):
            raise live
        return live

    cache = store_of([SETTINGS, *kserve.gateway("RequestMirror"), KNATIVE])
    cache.fetch = fetch
    assert [each.action for each in evaluate(shadow("a"), cluster=cache).findings] == expected


def test_a_shadow_costs_the_same_beside_a_thousand_others():
    def reads(count):
        shadows = [shadow(f"s{number:04}") for number in range(count)]
        store = CountingStore([SETTINGS, PRIMARY, *kserve.gateway(*kserve.ALL_MIRRORS), *shadows])
        return store.reads_of(lambda: ENGINE.validate(review_of(shadows[-1], cluster=store)))

    assert reads(1000) == reads(20)


def test_an_orphaned_route_loses_our_mirrors_and_keeps_one_of_the_same_name():
    cluster = [SETTINGS, *kserve.gateway(*kserve.ALL_MIRRORS), shadow("a")]
    written = route(PRIMARY)
    theirs = {"backendRef": {"name": "a-predictor", "namespace": "lab", "port": 80}}
    written["spec"]["rules"][0]["filters"] = [{"type": "RequestMirror", "requestMirror": theirs}]
    stored = evaluate(written, cluster=cluster).object
    assert len(mirrors_of(stored)) == 2
    orphan = clone(stored)
    del orphan["metadata"]["ownerReferences"]
    assert evaluate(orphan, old=stored, cluster=cluster).object["spec"] == written["spec"]
