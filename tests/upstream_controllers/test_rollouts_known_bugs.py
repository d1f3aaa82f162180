"""Known bugs of Argo Rollouts, seen on v1.9.1 with each entry's trigger and not without it.

The tests play the ReplicaSet controller, an autoscaler, and the commands promote, abort and retry,
and they mark each AnalysisRun successful. No Pod, Job or load balancer runs: the weights are those
in the Rollout's status. This takes about a minute.
"""

from datetime import UTC, datetime
from itertools import count

import pytest

from lab.cluster import reference
from servegate.objects.raw import dig
from tests.support.engine import evaluate
from tests.support.interop import binary
from tests.systems.rollouts.builders import PAUSE, deployment, ingress, rollout, services
from tests.upstream_controllers.test_rollouts import argo, put  # noqa: F401

_, pytestmark = binary("SERVEGATE_ROLLOUTS_CONTROLLER")

ARGO = "argoproj.io/v1alpha1"
ALB = {"alb": {"ingress": "shop", "servicePort": 80}}
WINDOW = {"rollbackWindow": {"revisions": 3}}
ANALYSIS = {"templates": [{"templateName": "gate"}]}
JOB = {
    "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
}
GATE = reference(ARGO, "AnalysisTemplate", "gate") | {
    "spec": {"metrics": [{"name": "test", "provider": {"job": {"spec": JOB}}}]}
}
AUTOSCALER = reference("autoscaling/v2", "HorizontalPodAutoscaler", "shop") | {
    "spec": {
        "maxReplicas": 5,
        "scaleTargetRef": {"apiVersion": ARGO, "kind": "Rollout", "name": "shop"},
    }
}
# One reconciliation may read a stale cache, or only prepare the next.
QUIET_RECONCILIATIONS = 6


def blue_green(spec=None, **fields):
    strategy = {"activeService": "shop-stable", "previewService": "shop-canary"}
    strategy |= {key: value for key, value in fields.items() if value is not None}
    return rollout(spec={"replicas": 2, "strategy": {"blueGreen": strategy}} | (spec or {}))


class Application:
    """A Rollout in a namespace of its own. A version is the tag of its image."""

    def __init__(self, cluster, controller, place):
        self.cluster, self.controller, self.place = cluster, controller, place
        self.rollout = reference(ARGO, "Rollout", "shop", place)
        self.neighbours = []
        # By version: how many of its Pods can become available.
        self.most_available = {}

    def start(self, obj, *neighbours):
        self.neighbours = [*services(), ingress("shop"), GATE, *neighbours]
        put(self.cluster, self.place, *self.neighbours, obj)
        self.wait_for(lambda: self.status("stableRS"), "the first version")
        # The rollback window orders ReplicaSets by their timestamps, which are whole seconds.
        made = datetime.fromisoformat(self.replica_sets()[1]["metadata"]["creationTimestamp"])
        self.wait_for(lambda: datetime.now(UTC).replace(microsecond=0) > made, "a later timestamp")
        self.settle()

    def status(self, *path):
        return dig(self.cluster.get(self.rollout), "status", *path)

    def replica_sets(self):
        listed = self.cluster.list(reference("apps/v1", "ReplicaSet", "", self.place))
        return {
            int(obj["spec"]["template"]["spec"]["containers"][0]["image"][-1]): obj
            for obj in listed
        }

    def sizes(self):
        return {version: obj["spec"]["replicas"] for version, obj in self.replica_sets().items()}

    def is_active(self, version):
        service = self.cluster.get(reference("v1", "Service", "shop-stable", self.place))
        labels = self.replica_sets()[version]["metadata"]["labels"]
        return service["spec"]["selector"].items() <= labels.items()

    def weight(self):
        return self.status("canary", "weights", "canary", "weight")

    def change(self, **spec):
        return self.cluster.patch(self.rollout, {"spec": spec})

    def command(self, **status):
        self.cluster.patch(self.rollout, {"status": status}, "status")
        self.settle()

    def promote(self):
        self.command(pauseConditions=None)

    def release(self, version):
        self.change(
            template={"spec": {"containers": [{"name": "shop", "image": f"shop:{version}"}]}}
        )
        self.settle()

    def wait_until_gone(self, version):
        self.wait_for(lambda: self.sizes()[version] == 0, f"the end of version {version}")
        self.settle()

    def wait_for(self, condition, what):
        polls = count(1)

        def holds():
            self._play()
            # The controller can overwrite a change in its cache with an older copy of the Rollout.
            if next(polls) % 10 == 0:
                self._touch()
            return condition()

        self.controller.wait_until(holds, f"{what} in {self.place}", 40)

    def settle(self):
        """Make the controller reconcile until that changes nothing, which shows a hang at once."""
        seen = []
        while len(seen) < QUIET_RECONCILIATIONS:
            generation = self._touch()
            self.wait_for(
                lambda wanted=generation: int(self.status("observedGeneration")) >= wanted,
                "a reconciliation",
            )
            parts = (*self.replica_sets().values(), *self._runs())
            state = [obj["metadata"]["resourceVersion"] for obj in parts]
            state.append(self.status() | {"observedGeneration": None, "conditions": None})
            seen = [*seen, state] if state in seen else [state]

    def findings(self):
        stored = [
            self.cluster.get(reference(obj["apiVersion"], obj["kind"], name, self.place))
            for obj in self.neighbours
            for name in [obj["metadata"]["name"]]
        ]
        context = {"cluster": stored, "controllers": ["argo-rollouts@1.9.1"]}
        return {
            found.rule for found in evaluate(self.cluster.get(self.rollout), **context).findings
        }

    def _touch(self):
        """Make a change that affects no Pod, and return its generation."""
        limit = self.cluster.get(self.rollout)["spec"].get("revisionHistoryLimit", 10)
        return self.change(revisionHistoryLimit=limit + 1)["metadata"]["generation"]

    def _runs(self):
        return self.cluster.list(reference(ARGO, "AnalysisRun", "", self.place))

    def _play(self):
        for version, obj in self.replica_sets().items():
            wanted = obj["spec"]["replicas"]
            available = min(wanted, self.most_available.get(version, wanted))
            status = {
                "replicas": wanted,
                "readyReplicas": available,
                "availableReplicas": available,
            }
            if any(obj["status"].get(key, 0) != value for key, value in status.items()):
                self.cluster.patch(obj, {"status": status}, "status")
        for run in self._runs():
            if dig(run, "status", "phase") == "Running":
                self.cluster.patch(run, {"status": {"phase": "Successful"}})


# Each of these plays a story, with the trigger or without it, and tells whether the bug showed.


def retry_skips_the_pause(app, triggered):
    delay = 600 if triggered else 1
    app.start(blue_green(autoPromotionEnabled=False, abortScaleDownDelaySeconds=delay))
    app.release(2)
    app.command(abort=True)
    assert app.is_active(1)
    if not triggered:
        app.wait_until_gone(2)
    app.command(abort=False)
    assert app.sizes()[2] == 2
    return app.is_active(2)


def next_version_inherits_the_promotion(app, triggered):
    app.start(blue_green(autoPromotionEnabled=False, previewReplicaCount=1 if triggered else None))
    app.release(2)
    app.most_available[2] = app.sizes()[2]
    app.promote()
    app.release(3)
    return app.is_active(3)


def rollback_sticks(app, triggered, **gate):
    app.start(blue_green(WINDOW if triggered else None, scaleDownDelaySeconds=1, **gate))
    app.release(2)
    app.promote()
    app.wait_until_gone(1)
    app.release(1)
    app.promote()
    assert app.sizes()[1] == 2
    return app.is_active(2) and app.status("message") == "active service cutover pending"


def rollback_floods_one_pod(app, triggered):
    spec = {"replicas": 10} | (WINDOW if triggered else {})
    app.start(rollout(ALB, [{"setWeight": 80}], scaleDownDelaySeconds=1, spec=spec))
    app.release(2)
    app.wait_until_gone(1)
    app.most_available[1] = 1
    app.release(1)
    return app.weight() == 80


def deployment_keeps_its_pods(app, triggered):
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"workloadRef": workload | {"scaleDown": "onsuccess"}, "template": None}
    app.start(blue_green(spec, postPromotionAnalysis=ANALYSIS if triggered else None), deployment())
    assert app.status("phase") == "Healthy"
    return (
        app.cluster.get(reference("apps/v1", "Deployment", "shop", app.place))["spec"]["replicas"]
        > 0
    )


def replicas_are_not_followed(app, triggered):
    app.start(rollout(spec={"replicas": 2}), AUTOSCALER)
    app.change(paused=triggered)
    app.settle()
    app.change(replicas=5)
    app.settle()
    return app.sizes() == {1: 2}


def release_never_gets_healthy(app, triggered):
    options = {"minPodsPerReplicaSet": 2 if triggered else 1, "scaleDownDelaySeconds": 1}
    app.start(rollout(ALB, [{"setWeight": 20}], spec={"replicas": 1}, **options))
    app.release(2)
    app.wait_until_gone(1)
    app.change(progressDeadlineSeconds=2)
    ends = {"NewReplicaSetAvailable", "ProgressDeadlineExceeded"}
    app.wait_for(lambda: ends & {state["reason"] for state in app.status("conditions")}, "its end")
    return app.status("phase") == "Degraded"


def abort_leaves_traffic(app, triggered):
    steps = [{"setWeight": 20}, {"setWeight": 50}] if triggered else [{"setWeight": 50}]
    options = {"dynamicStableScale": True, "abortScaleDownDelaySeconds": 600}
    app.start(rollout(ALB, [*steps, PAUSE], spec={"replicas": 10}, **options))
    app.release(2)
    app.command(abort=True)
    return app.weight() > 0


STORIES = {
    "bug-rollouts-retry-skips-promotion-gate": retry_skips_the_pause,
    "bug-rollouts-preview-checkpoint-inherited": next_version_inherits_the_promotion,
    "bug-rollouts-rollback-window-never-promotes": lambda app, triggered: rollback_sticks(
        app, triggered, autoPromotionEnabled=False
    ),
    "bug-rollouts-rollback-window-awaits-analysis": lambda app, triggered: rollback_sticks(
        app, triggered, prePromotionAnalysis=ANALYSIS
    ),
    "bug-rollouts-rollback-window-floods": rollback_floods_one_pod,
    "bug-rollouts-deployment-stays-after-analysis": deployment_keeps_its_pods,
    "bug-rollouts-paused-does-not-scale": replicas_are_not_followed,
    "bug-rollouts-min-pods-above-replicas": release_never_gets_healthy,
    "rollout-abort-stalls": abort_leaves_traffic,
}


@pytest.mark.parametrize("triggered", [True, False], ids=["trigger", "control"])
@pytest.mark.parametrize("bug", STORIES)
def test_the_bug_and_its_finding_show_only_with_the_trigger(real_cluster, argo, bug, triggered):  # noqa: F811
    app = Application(real_cluster, argo, f"{bug}-{int(triggered)}")
    assert STORIES[bug](app, triggered) == triggered
    assert (bug in app.findings()) == triggered
