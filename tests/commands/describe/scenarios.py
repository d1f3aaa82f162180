"""Releases that fail, start or run well on a real node, and what must be said of each.

tests/node/test_describe.py plays them with the real controllers and records `states/`, which
test_recorded.py replays. A step's condition reads only the cluster's objects, never servegate.
"""

from collections.abc import Callable
from typing import NamedTuple

from tests.commands.describe import releases as r
from tests.commands.describe import situations as when

# KServe does not watch Pods, so it is chance whether it has called a first load failed.
FAILING = "stuck degraded"


class Step(NamedTuple):
    objects: list
    # Of the namespace's objects, by kind.
    until: Callable[[dict], bool]


class Scenario(NamedTuple):
    # Also its namespace. It starts with the kind of its release, which is named `shop`.
    name: str
    steps: list[Step]
    # One word, or FAILING.
    health: str
    # Of the first cause. Empty if none may block.
    reason: str = ""
    says: tuple[str, ...] = ()
    never_says: tuple[str, ...] = ()
    # The state passes by itself, so only its recording can be checked.
    passing: bool = False
    # Its last step comes after the controllers were scaled to zero.
    without_controller: bool = False
    labels: dict | None = None

    @property
    def kind(self):
        return self.name.partition("-")[0]


# A container's fault: how to have it, how to know that it shows, and what must be said.
POD_FAULTS = {
    "crash": (
        *(r.CRASH, when.backs_off, "crash"),
        ("exits with status 1", "| FATAL: DATABASE_URL is not set", "restarts: ", "kubectl logs"),
    ),
    "bad-image": (r.BAD_IMAGE, when.waits("ImagePullBackOff"), "image", ("shop:nope", "not found")),
    "out-of-memory": (r.OUT_OF_MEMORY, when.backs_off, "out-of-memory", ("memory limit: 32Mi",)),
    "liveness": (
        *(r.BAD_LIVENESS, when.ready_after_restarts(2), "liveness-probe"),
        ("GET :8080/healthz", "statuscode: 404"),
    ),
    "readiness": (
        *(r.BAD_READINESS, when.warned("Readiness probe failed: HTTP", times=4), "not-ready"),
        ("fails its readiness probe", "statuscode: 404"),
    ),
    "missing-secret": (
        *(r.MISSING_SECRET, when.waits("CreateContainerConfigError"), "configuration"),
        ('secret "database" not found',),
    ),
    "unschedulable": (
        *(r.TOO_BIG, when.unschedulable, "unschedulable"),
        ("Insufficient cpu", "requests: cpu 900"),
    ),
    "quota": (r.OVER_QUOTA, when.refused, "pods-refused", ("exceeded quota", "resourcequota")),
}
# These are read alike for every system, so one system has them.
MORE_POD_FAULTS = {
    "startup": (r.BAD_STARTUP, when.backs_off, "startup-probe", ("killed by its startup probe",)),
    "bad-command": (r.BAD_COMMAND, when.backs_off, "crash", ("cannot run its command",)),
    "missing-volume": (
        *(r.MISSING_VOLUME, when.warned("MountVolume.SetUp failed", times=4), "volume"),
        ('secret "keys" not found',),
    ),
    "never-listens": (
        *(r.SILENT, when.runs_unready_for(135), "not-ready"),
        ("fails its readiness probe", "connection refused"),
    ),
}


def _change(build, at_rest, name, change, until, *expected, **options):
    """A healthy release, and then a change to its container."""
    steps = [Step([r.QUOTA, *build(r.WELL)], at_rest), Step(build(change), until)]
    return Scenario(name, steps, *expected, **options)


def _of_pods(kind, build, at_rest, faults):
    for name, (change, until, reason, says) in faults.items():
        # Between kills its Pod is ready, so the release may have been completed.
        passing = name == "liveness"
        health = "degraded" if passing and kind == "isvc" else "stuck"
        if (kind, name) == ("isvc", "quota"):
            until = when.both(until, when.service_not_ready)
        if health == "degraded":
            until = when.both(until, when.has_pods(1))
        expected = (health, reason, says, ("Plan",))
        yield _change(build, at_rest, f"{kind}-{name}", change, until, *expected, passing=passing)
    starting = ("progressing", "", (), ("Why,",))
    slow = when.warned("Readiness probe failed", pod_with="sleep")
    yield _change(build, at_rest, f"{kind}-starting", r.SILENT, slow, *starting, passing=True)
    once = when.runs_after_one_crash
    yield _change(build, at_rest, f"{kind}-crashed-once", r.ONCE, once, *starting, passing=True)
    yield Scenario(f"{kind}-healthy", [Step(build(r.WELL), at_rest)], "healthy", "", ("Plan",))


def _rollouts(prometheus):
    at_rest, aborted = when.phase("Rollout", "Healthy"), when.aborted
    yield from _of_pods("rollout", r.rollout, at_rest, POD_FAULTS | MORE_POD_FAULTS)

    def analysed(name, metric, until, *expected, **options):
        def build(change):
            return r.rollout(change, metric)

        return _change(build, at_rest, f"rollout-{name}", r.NEXT, until, *expected, **options)

    too_high = r.query(prometheus, r.ERRORS + " or vector(0.25)")
    resolved = 'query: sum(errors{app="shop"}) or vector(0.25)'
    yield analysed(
        *("analysis-failed", too_high, aborted, "degraded", "analysis-failed"),
        ("measured 0.25; it passes if result[0] < 0.05", resolved, "retry rollout shop"),
    )
    yield analysed(
        *("no-data", r.query(prometheus, r.ERRORS), aborted, "degraded", "no-data"),
        *(("the query returned nothing", 'sum(errors{app="shop"})'), ("index out of range",)),
    )
    yield analysed(
        *("not-a-number", r.query(prometheus, "vector(0) / vector(0)"), aborted),
        *("degraded", "no-data", ("measured NaN",)),
    )
    yield analysed(
        *("no-prometheus", r.query(r.CLOSED_PORT, r.ERRORS), aborted, "degraded", "analysis-error"),
        ("could not be measured", "connection refused"),
    )
    undecided = too_high | {"failureCondition": "result[0] > 0.5"}
    yield analysed(
        *("inconclusive", undecided, when.phase("Rollout", "Paused"), "stuck"),
        *("analysis-inconclusive", ("measured 0.25", "fails if result[0] > 0.5", "promote shop")),
    )
    yield analysed(
        *("job-failed", r.job("echo 3 of 9 checks failed; exit 3"), aborted),
        *("degraded", "analysis-failed", ("exits with status 3", "| 3 of 9 checks failed")),
    )
    hanging = r.job("echo waiting for the preview; sleep 9999")
    yield analysed(
        *("job-hangs", hanging, when.job_runs_for(r.DEADLINE + 15), "stuck", "analysis-hung"),
        ("has been running for", "[AnalysisRun shop-", "| waiting for the preview"),
    )
    yield analysed("job-running", hanging, when.job_runs_for(1), "progressing", passing=True)
    yield analysed(
        *("job-cannot-start", r.job("true", **r.TOO_BIG), when.unschedulable),
        *("stuck", "analysis-hung", ("its Job cannot run", "Insufficient cpu")),
    )

    passes = r.query(prometheus, "vector(0)")
    steps = [
        Step(r.rollout(r.WELL, too_high), at_rest),
        Step(r.rollout(r.NEXT, too_high), aborted),
        Step(r.rollout(r.FIXED, passes), when.both(when.paused, when.revision(3))),
    ]
    yield Scenario(
        "rollout-after-abort", steps, "waiting", "", (), ("aborted", "Aborted", "0.25", "Failed")
    )

    def hasty(change):
        return r.rollout(change, progressDeadlineSeconds=25, progressDeadlineAbort=True)

    steps = [
        Step(r.rollout(r.WELL), at_rest),
        Step(hasty(r.BAD_IMAGE), when.both(aborted, when.has_pods(1))),
    ]
    yield Scenario("rollout-timed-out", steps, "degraded", "image", ("now deleted", "shop:nope"))
    steps = [Step(r.rollout(r.CRASH), when.backs_off)]
    yield Scenario("rollout-never-ran", steps, "stuck", "crash", (), ("100%",))
    invalid = r.rollout(r.WELL, strategy={"blueGreen": {"activeService": "gone"}})
    steps = [Step(invalid, when.phase("Rollout", "Degraded"))]
    yield Scenario("rollout-invalid", steps, "degraded", "status", ("MISSING: Service gone",))
    steps = [
        Step(r.rollout(r.WELL), at_rest),
        Step([r.of_another_instance(*r.rollout(r.NEXT))], when.unchanged_for(130)),
    ]
    yield Scenario("rollout-unwatched", steps, "stuck", "controller-down", ("has not acted",))
    yield _change(
        *(r.rollout, at_rest, "rollout-dead-controller", r.NEXT, when.unchanged_for(2)),
        *("stuck", "controller-down", ("describe deployment argo-rollouts -n argo-rollouts",)),
        without_controller=True,
    )


def _canaries(prometheus, webhook):
    at_rest, failed = when.canary_at_rest, when.phase("Canary", "Failed")
    yield from _of_pods("canary", r.canary, at_rest, POD_FAULTS)

    def checked(name, options, until, *expected, **more):
        def build(change):
            return r.canary(change, **options)

        return _change(build, at_rest, f"canary-{name}", r.NEXT, until, *expected, **more)

    errors = 'sum(errors{app="{{ target }}"})'
    too_high = {"address": prometheus, "query": f"{errors} or vector(12)"}
    measured = "metric 'errors' measured 12.00; it passes if at most 5"
    resolved = 'query: sum(errors{app="shop"}) or vector(12)'
    yield checked(
        "analysis-failed", too_high, failed, "degraded", "analysis-failed", (measured, resolved)
    )
    yield checked(
        *("check-failing", too_high | {"threshold": 99}, when.warned("advancement errors")),
        *("progressing", "analysis-failed", (measured, "rolls back at 99")),
        passing=True,
    )
    yield checked(
        *("no-data", {"address": prometheus, "query": errors}, failed, "degraded", "no-data"),
        ("the query returned nothing", 'sum(errors{app="shop"})'),
    )
    yield checked(
        *("bad-query", {"address": prometheus, "query": "sum(errors) by"}, failed),
        *("degraded", "analysis-error", ("could not be measured", "parse error")),
    )
    yield checked(
        *("webhook-failed", {"webhook": webhook}, failed, "degraded", "webhook-failed"),
        ("webhook 'smoke' failed", "url: http://"),
    )
    steps = [
        Step(r.canary(r.WELL), at_rest),
        Step(r.canary(r.CRASH, deadline=30), when.both(failed, when.has_pods(1))),
    ]
    yield Scenario("canary-timed-out", steps, "degraded", "crash", ("now deleted",))
    steps = [Step(r.canary(r.WELL)[-1:], when.both(when.warned("not found"), when.older_than(135)))]
    says = ("its controller fails on it", "MISSING: Deployment shop")
    yield Scenario("canary-no-target", steps, "stuck", "event", says, ("has not acted",))
    low = too_high | {"query": "vector(1)"}
    steps = [
        Step(r.canary(r.WELL, **too_high), at_rest),
        Step(r.canary(r.NEXT, **too_high), failed),
        Step(r.canary(r.FIXED, **low), when.analysing),
    ]
    never = ("12.00", "olling back", "Canary failed")
    yield Scenario("canary-after-rollback", steps, "progressing", "", (), never, passing=True)
    yield _change(
        *(r.canary, at_rest, "canary-dead-controller", r.NEXT, when.has("ReplicaSet", 3)),
        *("stuck", "controller-down", ("describe deployment flagger -n flagger-system",)),
        without_controller=True,
    )


def _services(model):
    at_rest = when.service_ready
    yield from _of_pods("isvc", r.service, at_rest, POD_FAULTS)
    yield Scenario("isvc-downloaded", [Step(r.model(model), at_rest)], "healthy")
    steps = [Step(r.model(f"{model}.gone"), when.backs_off)]
    says = ("cannot download the model", "HTTP resource not found", "-c storage-initializer")
    yield Scenario("isvc-download-failed", steps, FAILING, "download-failed", says)
    steps = [Step(r.model(model), when.backs_off)]
    says = ("no storage initializer", "'control-plane'", "| no model in /mnt/models")
    skipped = {"control-plane": "models"}
    yield Scenario("isvc-no-initializer", steps, FAILING, "model-missing", says, labels=skipped)
    steps = [
        Step(r.service(r.WELL), at_rest),
        Step(r.service(r.CRASH), when.backs_off),
        Step(r.service(r.SILENT), when.warned("Readiness probe failed", pod_with="sleep")),
    ]
    yield Scenario("isvc-fix-is-starting", steps, "progressing", passing=True)
    steps = [Step(r.service(r.WELL), at_rest), Step([], at_rest)]
    yield Scenario(
        "isvc-dead-controller", steps, "healthy", "controller-down", without_controller=True
    )


def scenarios(prometheus="", model=""):
    """The addresses are those of a Prometheus without series, and of a model's file."""
    return [*_rollouts(prometheus), *_canaries(prometheus, f"{model}.gone"), *_services(model)]
