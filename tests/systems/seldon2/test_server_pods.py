"""The checks of Pods see a Server's `podSpec` merged into its ServerConfig's."""

import pytest
import yaml

from tests.support.engine import evaluate, objects_in, store_of

CONFIG = """
apiVersion: mlops.seldon.io/v1alpha1
kind: ServerConfig
metadata: {name: mlserver, namespace: seldon-mesh}
spec:
  podSpec:
    containers:
    - name: mlserver
      image: seldonio/mlserver:1.7.1
      resources: {requests: {memory: 1Gi}}
      volumeMounts: [{name: models, mountPath: /mnt/agent}]
    volumes: [{name: settings, emptyDir: {}}]
  volumeClaimTemplates: [{name: models, spec: {}}]
"""


def rules_on(pod, config=CONFIG):
    server = {"apiVersion": "mlops.seldon.io/v1alpha1", "kind": "Server"}
    server["metadata"] = {"name": "cells", "namespace": "default"}
    server["spec"] = {"serverConfig": "mlserver", "podSpec": yaml.safe_load(pod)}
    store = store_of([server, *(objects_in(config) if config else ())])
    return [finding.rule for finding in evaluate(server, cluster=store).findings]


@pytest.mark.parametrize("config", [CONFIG, None], ids=["seen", "unseen"])
@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ("resources: {limits: {memory: 2Gi}}", []),
        ("volumeMounts: [{name: models, mountPath: /more}, {name: settings, mountPath: /s}]", []),
        ("readinessProbe: {periodSeconds: 5, httpGet: {port: 9000}}", []),
        ("resources: {requests: {memory: 512m}}", ["pod-units"]),
    ],
)
def test_an_override_is_checked_with_or_without_the_config(container, expected, config):
    assert rules_on(f"containers: [{{name: mlserver, {container}}}]", config) == expected


@pytest.mark.parametrize(
    "pod",
    [
        "containers: [{name: ml-server}]",
        "containers: [{name: mlserver, resources: {limits: {memory: 512Mi}}}]",
        "containers: [{name: mlserver, volumeMounts: [{name: settings, mountPath: /mnt/agent}]}]",
    ],
)
def test_a_fault_that_only_the_merge_shows(pod):
    assert rules_on(pod) == ["seldon-v2-server-pod"]
    assert rules_on(pod, config=None) == []
