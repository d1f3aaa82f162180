"""Kyverno with four CEL checks, where SERVEGATE_KYVERNO names its admission controller, 1.19.

SERVEGATE_KYVERNO_SOURCE names a checkout of the same release, which has the CRDs.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import workload
from benchmarks.bench import Bench
from benchmarks.meters import Target
from lab import LabError, seldon
from lab.cluster import namespace, reference
from lab.processes import LOOPBACK, free_port
from servegate.objects.raw import Json, name_of, text

VARIABLE, SOURCE = "SERVEGATE_KYVERNO", "SERVEGATE_KYVERNO_SOURCE"
_NAME, _POLICY = "kyverno", "seldon"
_IS_SHADOW = "has(p.shadow) && p.shadow"


class _Check(NamedTuple):
    expression: str
    # The same test of the predictors, to know which answer is right.
    holds: Callable[[list[Json]], bool]


# Each is named by its message. Kyverno reports the first that fails.
_CHECKS = {
    "At most one predictor is a shadow.": _Check(
        f"object.spec.predictors.filter(p, {_IS_SHADOW}).size() <= 1",
        lambda predictors: sum(p.get("shadow", False) for p in predictors) <= 1,
    ),
    "A predictor is live.": _Check(
        f"object.spec.predictors.exists(p, !({_IS_SHADOW}))",
        lambda predictors: any(not p.get("shadow") for p in predictors),
    ),
    "Each weight is from 0 to 100.": _Check(
        "object.spec.predictors.all(p, !has(p.traffic) || p.traffic >= 0 && p.traffic <= 100)",
        lambda predictors: all(0 <= p.get("traffic", 0) <= 100 for p in predictors),
    ),
    "Each predictor has a replica.": _Check(
        "object.spec.predictors.all(p, !has(p.replicas) || p.replicas > 0)",
        lambda predictors: all(p.get("replicas", 1) > 0 for p in predictors),
    ),
}
_SETTINGS = {
    "KYVERNO_NAMESPACE": _NAME,
    "KYVERNO_SERVICEACCOUNT_NAME": _NAME,
    "KYVERNO_DEPLOYMENT": _NAME,
    "KYVERNO_POD_NAME": _NAME,
    "INIT_CONFIG": _NAME,
    "METRICS_CONFIG": f"{_NAME}-metrics",
}


def kyverno(stand: Bench, models: list[Json]) -> Target | None:
    """Ready to be timed: it has denied each model that fails a check, for that check, and no other.

    A policy that does not match allows all, and one with an error denies all. Both answer 200.
    """
    if not (program := os.environ.get(VARIABLE)):
        return None
    if not (source := os.environ.get(SOURCE)):
        raise LabError(f"with {VARIABLE}, set {SOURCE} to a checkout of Kyverno")
    expected = list(map(_first_failure, models))
    if set(expected) != {"", *_CHECKS}:
        raise LabError("some models must pass, and some must fail each of Kyverno's checks")
    _install(stand, Path(source))
    target = _start(stand, program)
    denied = next(filter(_first_failure, models))

    def denies() -> bool:
        try:
            return bool(_denial(target, denied))
        except OSError:
            # It has no certificate yet.
            return False

    target.process.wait_until(denies, "its first denial")
    for model, wanted in zip(models, expected, strict=True):
        found = _denial(target, model)
        if bool(found) != bool(wanted) or wanted not in found:
            raise LabError(f"on {name_of(model)}, Kyverno says {found!r} and not {wanted!r}")
    return target


def _first_failure(model: Json) -> str:
    predictors = model["spec"]["predictors"]
    return next((message for message, check in _CHECKS.items() if not check.holds(predictors)), "")


def _denial(target: Target, model: Json) -> str:
    answer = target.answer(workload.review(model))
    return "" if answer["allowed"] else text(answer, "status", "message") or "denied"


def _start(stand: Bench, program: str) -> Target:
    port = free_port()
    command = [
        *("env", *(f"{name}={value}" for name, value in _SETTINGS.items()), program),
        *(f"--kubeconfig={stand.cluster.kubeconfig}", f"--serverIP={LOOPBACK}:{port}"),
        *(f"--webhookServerHost={LOOPBACK}", f"--webhookServerPort={port}"),
        *("--caSecretName=kyverno-ca", "--tlsSecretName=kyverno-pair", "--admissionReports=false"),
        "--omitEvents=PolicyApplied,PolicyViolation,PolicyError,PolicySkipped",
        *("--disableMetrics", "--controllerRuntimeMetricsAddress=0"),
        # Even without metrics it opens their port, by default on every interface.
        *(f"--metricsHost={LOOPBACK}", f"--metricsPort={free_port()}"),
    ]
    return stand.started(_NAME, command, port, f"/vpol/{_POLICY}")


def _install(stand: Bench, source: Path) -> None:
    cluster = stand.cluster
    cluster.apply_files(*sorted((source / "config/crds").rglob("*.yaml")))
    names = (_SETTINGS["INIT_CONFIG"], _SETTINGS["METRICS_CONFIG"])
    cluster.apply(
        namespace(_NAME),
        *(reference("v1", "ConfigMap", name, _NAME) for name in names),
        seldon.controller(_NAME, _NAME, {"app": _NAME}, {"name": _NAME, "image": _NAME}),
    )
    policy = reference("policies.kyverno.io/v1beta1", "ValidatingPolicy", _POLICY)
    policy["spec"] = {
        "validationActions": ["Deny"],
        "matchConstraints": {"resourceRules": seldon.WEBHOOK_RULES},
        "validations": [
            {"expression": check.expression, "message": message}
            for message, check in _CHECKS.items()
        ],
    }
    cluster.apply(policy)
