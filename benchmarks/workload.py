"""The objects that are measured. They are varied, and the same in every run."""

import random
from collections.abc import Iterator
from functools import cache

import orjson

from lab import ROOT
from lab.cluster import load, reference
from servegate.engine.objects import Json, clone

_MARKER = "servegate.io/shadow-percent"


def _predictor(name: str, chance: random.Random, **fields: object) -> Json:
    settings = [{"name": f"SETTING_{n}", "value": f"{chance.random():.8f}"} for n in range(3)]
    container = {
        "name": f"{name}-model",
        "image": f"registry.example.org/models/{name}:{chance.randrange(10**6)}",
        "env": settings,
        "resources": {
            "requests": {"cpu": f"{chance.randint(1, 9)}00m", "memory": "512Mi"},
            "limits": {"cpu": "2", "memory": f"{chance.randint(1, 8)}Gi"},
        },
        "ports": [{"name": "http", "containerPort": 9000}],
        "readinessProbe": {"httpGet": {"path": "/health/ping", "port": 9000}, "periodSeconds": 5},
    }
    return {
        "name": name,
        "replicas": chance.randint(1, 4),
        "graph": {"name": container["name"], "type": "MODEL", "logger": {"mode": "all"}},
        "componentSpecs": [{"spec": {"containers": [container]}}],
        **fields,
    }


def seldon_deployment(name: str, chance: random.Random, namespace: str = "default") -> Json:
    """A main, perhaps a canary, and up to three shadows, as validation sees them."""
    canary = chance.choice([0, 10, 25])
    predictors = [_predictor("main", chance, traffic=100 - canary)]
    if canary:
        predictors.append(_predictor("canary", chance, traffic=canary))
    shadows = chance.choice([0, 1, 1, 2, 3])
    if shadows:
        predictors.append(_predictor("shadow-0", chance, shadow=True, traffic=50))
    for number in range(1, shadows):
        annotations = {_MARKER: str(chance.randint(1, 100)), "getambassador.io/config": ""}
        labels = {"seldon.io/shadow": "true"}
        predictors.append(
            _predictor(f"shadow-{number}", chance, annotations=annotations, labels=labels)
        )
    model = reference("machinelearning.seldon.io/v1", "SeldonDeployment", name, namespace)
    model["metadata"]["labels"] = {"team": f"team-{chance.randrange(50)}"}
    return model | {"spec": {"protocol": "v2", "predictors": predictors}}


def _spoil(model: Json, chance: random.Random) -> None:
    predictors = model["spec"]["predictors"]
    first, last = predictors[0], predictors[-1]
    faults: list[tuple[Json, Json]] = [
        (last, {"replicas": 0}),
        (last, {"traffic": 150}),
        (first, {"traffic": -50}),
        (first, {"shadow": True}),
        (last, {"name": "Not_valid"}),
        (last, {"annotations": {"seldon.io/svc-name": f"{model['metadata']['name']}-main"}}),
        (last, {"name": "main-main-model"}),
        (last, {"annotations": {"seldon.io/svc-name": "2nd"}}),
        (last, {"annotations": {_MARKER: "0"}}),
        (last["componentSpecs"][0], {"metadata": {"labels": {"version": "v2"}}}),
        (model["spec"], {"annotations": {"seldon.io/istio-retries": "many"}}),
    ]
    target, fault = chance.choice(faults)
    target |= fault


def seldon_deployments(count: int, faulty: float = 0.1) -> Iterator[Json]:
    chance = random.Random(1)
    for number in range(count):
        model = seldon_deployment(f"model-{number}", chance)
        if chance.random() < faulty:
            _spoil(model, chance)
        yield model


def review(obj: Json, uid: str = "0") -> Json:
    """With all that the API server sends beside the object."""
    group, _, version = obj["apiVersion"].rpartition("/")
    kind = {"group": group, "version": version, "kind": obj["kind"]}
    resource = {"group": group, "version": version, "resource": f"{obj['kind'].lower()}s"}
    request = {
        "uid": uid,
        "kind": kind,
        "requestKind": kind,
        "resource": resource,
        "requestResource": resource,
        "namespace": obj["metadata"].get("namespace", "default"),
        "operation": "CREATE",
        "userInfo": {"username": "ci", "groups": ["deployers", "system:authenticated"]},
        "object": obj,
        "oldObject": None,
        "dryRun": False,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def template(obj: Json) -> bytes:
    """A review for load.lua, which puts a serial number in its uid and in the object."""
    numbered = clone(obj)
    numbered["metadata"].setdefault("annotations", {})["example.org/serial"] = "@"
    return orjson.dumps(review(numbered, "@"))


@cache
def _example(path: str, kind: str) -> Json:
    return next(each for each in load(ROOT / "examples" / path) if each["kind"] == kind)


def _renamed(example: Json, old: str, name: str) -> Json:
    copy: Json = orjson.loads(orjson.dumps(example).replace(old.encode(), name.encode()))
    copy["metadata"]["namespace"] = "default"
    return copy


def rollout(name: str) -> Json:
    return _renamed(_example("rollouts/one-alb.yaml", "Rollout"), "shop", name)


def ingress(name: str) -> Json:
    return _renamed(_example("rollouts/load-balancers.yaml", "Ingress"), "shop", name)


def canary(name: str) -> Json:
    example = _example("flagger/canary.yaml", "Canary")
    return _renamed(example, example["metadata"]["name"], name)


def inference_service(name: str) -> Json:
    model = {"modelFormat": {"name": "sklearn"}, "storageUri": f"s3://models/{name}/"}
    service = reference("serving.kserve.io/v1beta1", "InferenceService", name, "default")
    return service | {"spec": {"predictor": {"model": model}}}


def ingresses_and_canaries(count: int) -> Iterator[Json]:
    """Half of each, all in one namespace."""
    for number in range(count // 2):
        yield from (ingress(f"app-{number}"), canary(f"app-{number}"))


def models(count: int) -> Iterator[Json]:
    """A quarter of each kind that servegate guards."""
    chance = random.Random(2)
    for number in range(count // 4):
        name = f"app-{number}"
        yield from (seldon_deployment(name, chance), inference_service(name))
        yield from (rollout(name), canary(name))
