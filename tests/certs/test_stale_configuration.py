"""The real API server can keep a webhook configuration from before its caBundle was written."""

import threading
import time

import pytest

from lab.cluster import LocalCluster
from lab.processes import LOOPBACK, LabError, eventually
from lab.webhook import Servegate
from servegate.engine.scope import MUTATING
from servegate.kube.client import JSON_PATCH, MERGE_PATCH, ApiError
from servegate.kube.registration import CONFIGURATIONS, RELOADED, call_through

# These match no request. Compiling them widens the race from microseconds to milliseconds.
SLOW_TO_COMPILE = [
    {
        "name": f"w{number}.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}"},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    for number in range(3000)
]
ATTEMPTS = 60


@pytest.fixture(scope="module")
def servegate(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("stale")) as cluster, Servegate(cluster) as started:
        yield started


def is_called(api):
    try:
        call_through(api, "mutate")
    except ApiError:
        return False
    return True


def is_reloaded(api, resource):
    metadata = api.get(resource, "", "servegate")["metadata"]
    return metadata.get("annotations", {}).get(RELOADED) == str(metadata["generation"])


def test_each_generation_is_followed_by_one_update(servegate):
    api = servegate.cluster.api
    eventually(lambda: all(is_reloaded(api, resource) for resource in CONFIGURATIONS), seconds=20)
    change = [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 29}]
    path = api.path(MUTATING, "", "servegate")
    changed = api.request("PATCH", path, body=change, content_type=JSON_PATCH)
    # Sooner than its look every 30 s.
    eventually(lambda: is_reloaded(api, MUTATING), seconds=20)
    stored = api.get(MUTATING, "", "servegate")
    assert stored["metadata"]["generation"] == changed["metadata"]["generation"]


def lose_the_race(api):
    """Write the caBundle as servegate does, during a request, until the API server misses it."""
    webhooks = api.get(MUTATING, "", "servegate")["webhooks"]

    def write(bundle):
        places = (f"/webhooks/{index}/clientConfig/caBundle" for index in range(len(webhooks)))
        patch = [{"op": "add", "path": place, "value": bundle} for place in places]
        api.request(
            "PATCH", api.path(MUTATING, "", "servegate"), body=patch, content_type=JSON_PATCH
        )

    metadata = {"name": "a", "managedFields": [{}]}
    api.request(
        "POST", api.path(MUTATING), body={"metadata": metadata, "webhooks": SLOW_TO_COMPILE}
    )
    for attempt in range(ATTEMPTS):
        touch = {"metadata": metadata | {"labels": {"attempt": str(attempt)}}}
        api.request("PATCH", api.path(MUTATING, "", "a"), body=touch, content_type=MERGE_PATCH)
        write("")
        writer = threading.Thread(target=write, args=[webhooks[0]["clientConfig"]["caBundle"]])
        writer.start()
        # Each attempt sends its request at another moment of the write.
        time.sleep(attempt * 7 % 20 / 1000)
        is_called(api)
        writer.join()
        try:
            eventually(lambda: is_called(api), seconds=1)
        except LabError:
            return True
    return False


@pytest.mark.slow
def test_servegate_gets_called_again_by_itself(servegate):
    api = servegate.cluster.api
    if not lose_the_race(api):
        pytest.skip(f"this API server missed none of {ATTEMPTS} updates")
    eventually(lambda: is_called(api), "servegate to have the configuration read again", seconds=20)
