"""Our own webhook configurations."""

import base64

from servegate.engine.cluster import Resource
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.scope import MUTATING, VALIDATING
from servegate.identity import NAME
from servegate.kube.client import JSON_PATCH, MERGE_PATCH, Client
from servegate.objects.raw import Json, annotations_of, entries, integer, mapping, mappings, text

CONFIGURATIONS = (MUTATING, VALIDATING)
RELOADED = "servegate.io/reloaded-generation"


def publish(api: Client, resource: Resource, stored: Json, namespace: str, bundle: bytes) -> bool:
    """Make `bundle` the caBundle, and tell whether that took a write.

    Webhooks that call another Service are left alone, so that a servegate started with the wrong
    --namespace cannot cut off the real one.
    """
    wanted = base64.b64encode(bundle).decode()
    patch = [
        {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": wanted}
        for index, webhook in entries(stored, "webhooks")
        if mapping(webhook, "clientConfig").get("caBundle") != wanted and _calls(webhook, namespace)
    ]
    if patch:
        # Makes it a 409 if the configuration has changed since it was read.
        version = text(stored, "metadata", "resourceVersion")
        patch.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
        path, query = api.path(resource, "", NAME), {"fieldManager": NAME}
        api.request("PATCH", path, query=query, body=patch, content_type=JSON_PATCH, patience=10)
    return bool(patch)


def generation_to_reload(stored: Json, namespace: str) -> str:
    """The configuration's generation, unless `reload` has followed it or the webhooks are not ours.

    An API server that compiles a configuration just as an update arrives keeps the earlier one
    until the next update (`configurationsCache` in k8s.io/apiserver's `admission/configuration`).
    After our first write, that leaves it without a CA. No probe can reach every API server, so
    every change of the webhooks is followed by a second update.
    """
    generation = str(integer(stored, "metadata", "generation"))
    is_ours = any(_calls(webhook, namespace) for webhook in mappings(stored, "webhooks"))
    return generation if is_ours and annotations_of(stored).get(RELOADED) != generation else ""


def reload(api: Client, resource: Resource, generation: str) -> None:
    """Have every API server read the configuration again. An annotation starts no generation."""
    path, query = api.path(resource, "", NAME), {"fieldManager": NAME}
    patch = {"metadata": {"annotations": {RELOADED: generation}}}
    api.request("PATCH", path, query=query, body=patch, content_type=MERGE_PATCH, patience=10)


def _calls(webhook: Json, namespace: str) -> bool:
    return text(webhook, "clientConfig", "service", "namespace") in ("", namespace)


def call_through(api: Client, webhook: str) -> None:
    """Have the API server call /mutate or /validate. Raises ApiError with its reason if it cannot.

    The chart registers a webhook for just this dry run. Without that webhook, success proves
    nothing.
    """
    probe = {
        "apiVersion": f"{SERVING_POLICY.kind.group}/{SERVING_POLICY.versions[0]}",
        "kind": SERVING_POLICY.kind.name,
        "metadata": {"generateName": "servegate-probe-", "labels": {"servegate.io/probe": webhook}},
        "spec": {},
    }
    api.request("POST", api.path(SERVING_POLICY), query={"dryRun": "All"}, body=probe)
