"""Events, Reports and warnings of dependents, on a real API server under the chart's roles."""

from dataclasses import replace

import pytest

from lab import crds, seldon
from lab.cluster import namespace as namespace_named
from lab.cluster import reference
from lab.processes import eventually
from lab.webhook import Servegate
from servegate.controller.events import REFRESH_SECONDS, Events
from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.controller.write_queue import BURST, OURS, PER_SECOND, SETTLE_SECONDS
from servegate.engine.findings import Action, Finding
from servegate.kube.client import Client
from servegate.kube.connection import connect
from servegate.objects.paths import WHOLE
from servegate.results import Subject
from servegate.systems.rollouts.kinds import ROLLOUT
from tests.systems.rollouts.builders import (
    ISTIO,
    controller,
    placed,
    rollout,
    route,
    services,
    virtual_service,
)


@pytest.fixture(scope="module")
def cluster(own_cluster):
    crds.install(own_cluster, *crds.CURRENT, real=False)
    crds.install(own_cluster, "policyreport-openreports-v1alpha1")
    own_cluster.apply(namespace_named("istio-system"), seldon.istiod())
    own_cluster.apply(namespace_named("argo-rollouts"), controller("v1.8.0"))
    return own_cluster


@pytest.fixture(scope="module")
def servegate(cluster):
    values = {"writeReports": True, "dependentsOfSharedKinds": True}
    with Servegate(cluster, values=values) as started:
        yield started
        assert '"traceback"' not in started.log()
        assert "cannot write" not in started.log()


def events_in(cluster, namespace):
    path = f"/api/v1/namespaces/{namespace}/events"
    return cluster.api.request("GET", path, query={"labelSelector": OURS})["items"]


def told(cluster, namespace):
    return sorted((each["type"], each["count"]) for each in events_in(cluster, namespace))


def shop(namespace, steps=({"setWeight": 10}, {"pause": {}})):
    return placed(namespace, rollout(ISTIO, list(steps)), *services(), virtual_service())


def deleting(cluster, obj, *more):
    return cluster.kubectl("delete", "--dry-run=server", "-f-", *more, stdin=obj).stderr


def test_a_deleted_service_is_told_of_until_it_is_back(cluster, servegate, namespace):
    def reported():
        path = f"/apis/openreports.io/v1alpha1/namespaces/{namespace}/reports"
        stored = cluster.api.request("GET", path)["items"]
        return "until these exist" in str(stored)

    release, stable, *rest = shop(namespace)
    # The Rollout comes first, so it is faulty for a moment.
    cluster.apply(release, stable, *rest)
    warning = eventually(lambda: deleting(cluster, stable), "the warning")
    assert f"deleting Service 'shop-stable' breaks Rollout {namespace}/shop: " in warning
    cluster.delete(stable)
    [event] = eventually(lambda: events_in(cluster, namespace), "the Event")
    assert (event["type"], event["reason"]) == ("Warning", "Finding")
    described = cluster.kubectl("describe", "rollout", "shop", "-n", namespace).stdout
    assert "until these exist: Service 'shop-stable'" in described
    eventually(reported, "the Report")
    cluster.apply(stable)
    eventually(lambda: told(cluster, namespace) == [("Normal", 1), ("Warning", 1)], "the clearing")
    eventually(lambda: not reported(), "the Report to follow")


def test_only_a_change_that_breaks_something_warns(cluster, servegate, namespace):
    def applying(*routes):
        [changed] = placed(namespace, virtual_service(*routes))
        flags = ("--server-side", "--force-conflicts", "--dry-run=server", "-f-")
        return cluster.kubectl("apply", *flags, stdin=changed).stderr

    cluster.apply(*shop(namespace))
    warning = eventually(lambda: applying(route("renamed")), "the warning")
    assert f"changing VirtualService 'shop' breaks Rollout {namespace}/shop: " in warning
    assert "'main'" in warning
    assert applying(route(timeout="5s")) == ""
    cluster.delete(namespace_named(namespace))
    eventually(lambda: not applying(route("renamed")), "silence while the namespace goes")


def test_another_namespace_is_named_only_to_who_may_see_it(cluster, servegate, namespace):
    metric = {"name": "up", "successCondition": "result == 1"}
    metric["provider"] = {"web": {"url": "http://metrics.example"}}
    template = reference("argoproj.io/v1alpha1", "ClusterAnalysisTemplate", "up")
    step = {"analysis": {"templates": [{"templateName": "up", "clusterScope": True}]}}
    cluster.apply(template | {"spec": {"metrics": [metric]}}, *shop(namespace, [step]))
    assert f"Rollout {namespace}/shop" in eventually(lambda: deleting(cluster, template))
    access = ("--verb=get,delete", "--resource=clusteranalysistemplates")
    cluster.kubectl("create", "clusterrole", "ann", *access)
    cluster.kubectl("create", "clusterrolebinding", "ann", "--clusterrole=ann", "--user=ann")
    assert deleting(cluster, template, "--as=ann") == (
        "Warning: deleting ClusterAnalysisTemplate 'up' breaks something in another namespace"
        " [servegate]\n"
    )


class Replicas:
    """Writers with servegate's own token and a clock that the test turns. It is their evaluator."""

    def __init__(self, cluster, namespace):
        self.now, self.namespace, self._verdicts = 0.0, namespace, {}
        self._api = Client(connect(str(cluster.kubeconfig_of("servegate", "servegate"))))
        self.restart()

    def missed_a_change(self, _place, _seconds):
        return False

    def verdict(self, place):
        return self._verdicts[place]

    def restart(self):
        self.writers = [Events(self._api, self, lambda: self.now) for _ in range(2)]

    def tell(self, *messages, name="shop", unchecked=()):
        subject = Subject(self.namespace, "Rollout", name, "argoproj.io/v1alpha1")
        subject = subject._replace(uid=f"{self.namespace}-{name}")
        fault = Finding("a-rule", Action.WARN, "Rollout", self.namespace, name, WHOLE, "", "Fix.")
        findings = [replace(fault, message=each) for each in messages]
        place = ObjectKey(ROLLOUT, self.namespace, name)
        self._verdicts[place] = Verdict(subject, findings, frozenset(unchecked))
        for writer in self.writers:
            writer.tell(place, self._verdicts[place])

    def wait(self, seconds=SETTLE_SECONDS):
        for passed in (0, seconds):
            self.now += passed
            for writer in self.writers:
                writer.step()


@pytest.fixture
def replicas(cluster, servegate, namespace):
    return Replicas(cluster, namespace)


def test_replicas_and_restarts_write_each_thing_once(cluster, namespace, replicas):
    replicas.tell("passing")
    replicas.wait(SETTLE_SECONDS - 1)
    replicas.tell()
    replicas.wait()
    assert told(cluster, namespace) == []
    for _ in range(2):
        replicas.restart()
        replicas.tell("broken")
        replicas.wait()
        assert told(cluster, namespace) == [("Warning", 1)]
    replicas.tell(unchecked=["a-rule"])
    replicas.wait()
    assert told(cluster, namespace) == [("Warning", 1)]
    for _ in range(2):
        replicas.restart()
        replicas.tell()
        replicas.wait()
        assert told(cluster, namespace) == [("Normal", 1), ("Warning", 1)]
    replicas.tell("broken")
    replicas.wait()
    assert told(cluster, namespace) == [("Normal", 1), ("Warning", 2)]


def test_a_standing_fault_stays_in_sight(cluster, namespace, replicas):
    replicas.tell("broken")
    replicas.wait()
    cluster.kubectl("delete", "events", "--all", "-n", namespace)
    replicas.wait(REFRESH_SECONDS)
    assert told(cluster, namespace) == [("Warning", 1)]
    [event] = events_in(cluster, namespace)
    cluster.patch(
        event | reference("v1", "Event", event["metadata"]["name"], namespace),
        {"lastTimestamp": "2020-01-01T00:00:00Z"},
    )
    replicas.wait(REFRESH_SECONDS)
    assert told(cluster, namespace) == [("Warning", 2)]


def test_a_storm_is_rate_limited_and_nothing_is_lost(cluster, namespace, replicas):
    del replicas.writers[1]
    for number in range(BURST + PER_SECOND + 1):
        replicas.tell("broken", name=f"shop-{number}")
    for seconds, written in ((SETTLE_SECONDS, 0), (1, PER_SECOND), (1, PER_SECOND + 1)):
        replicas.wait(seconds)
        assert len(events_in(cluster, namespace)) == BURST + written
