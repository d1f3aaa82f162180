"""Building SeldonDeployments, and reading what their routes do."""

import re
import shlex

from lab import seldon
from lab.processes import eventually
from servegate.kube.client import ApiError

MARKER = "servegate.io/shadow-percent"


def predictor(name, traffic=None, *, image=None, **fields):
    container = {"name": f"{name}-model", "image": image or f"example.org/{name}:1"}
    return {
        "name": name,
        "graph": {"name": container["name"], "type": "MODEL"},
        "componentSpecs": [{"spec": {"containers": [container]}}],
        **({} if traffic is None else {"traffic": traffic}),
        **fields,
    }


def shadow(name, traffic=None, **fields):
    return predictor(name, traffic, shadow=True, **fields)


def deployment(*predictors, name="iris", namespace="default", version="v1", **metadata):
    return {
        "apiVersion": f"machinelearning.seldon.io/{version}",
        "kind": "SeldonDeployment",
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": {"predictors": list(predictors)},
    }


def three_shadows(**metadata):
    return deployment(predictor("main"), shadow("a"), shadow("b", 20), shadow("c", 5), **metadata)


THREE_MIRRORS = {"a": 100, "b": 20, "c": 5}


def _agreed(per_route):
    """The HTTP and the gRPC route must say the same."""
    rest, grpc = per_route
    assert rest == grpc
    return rest


def mirrors(route):
    """Percentages by predictor, whether written as `mirror` or as `mirrors`."""

    def of(http):
        assert not ("mirror" in http and "mirrors" in http), "istiod rejects both at once"
        if "mirror" in http:
            return {http["mirror"]["subset"]: http.get("mirrorPercentage", {"value": 100})["value"]}
        listed = http.get("mirrors", [])
        return {each["destination"]["subset"]: each["percentage"]["value"] for each in listed}

    return _agreed(map(of, route["spec"]["http"]))


def weights(route):
    """Who answers users, as Istio reads it: a sole destination gets all, whatever its weight."""

    def of(http):
        found = {each["destination"]["subset"]: each.get("weight", 0) for each in http["route"]}
        return (
            dict.fromkeys(found, 100) if len(found) == 1 else {k: v for k, v in found.items() if v}
        )

    return _agreed(map(of, route["spec"]["http"]))


def dry_run(cluster, obj):
    """The object as it would be stored, as text, or why it would not be."""
    try:
        return str(cluster.create(obj, dry_run=True))
    except ApiError as error:
        return str(error)


def run_first_step(cluster, denial):
    """The command that `shadow-still-live` prints, split as a shell would."""
    [command] = re.findall(r"`kubectl (patch .+?)`", denial)
    cluster.kubectl(*shlex.split(command))


def on_kafka(output):
    """The fields of a predictor that answers on this topic."""
    env = {"BROKER": "kafka:9092", "INPUT_TOPIC": "requests", "OUTPUT_TOPIC": output}
    return {"svcOrchSpec": {"env": [{"name": f"KAFKA_{k}", "value": v} for k, v in env.items()]}}


def await_verdict(cluster, namespace, words):
    """Wait until servegate's cache has caught up, so that three shadows get this answer."""
    probe = three_shadows(name="probe", namespace=namespace)
    eventually(lambda: words in dry_run(cluster, probe), f"a verdict with {words!r}")


def use_operator(cluster, namespace, *, expect, **env):
    """Plays an operator that is confined to this namespace, so that tests stay apart."""
    cluster.apply(seldon.operator(namespace, WATCH_NAMESPACE=namespace, **env))
    await_verdict(cluster, namespace, expect)


def use_istio(cluster, namespace):
    use_operator(cluster, namespace, expect="'seldon.io/shadow'", ISTIO_ENABLED="true")


def use_ambassador(cluster, namespace):
    use_operator(cluster, namespace, expect="AMBASSADOR_ENABLED", AMBASSADOR_ENABLED="true")
