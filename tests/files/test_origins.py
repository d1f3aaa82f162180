"""Findings and remedies that land in another object than the one under review."""

from pathlib import Path

import pytest

from tests.files.builders import CHART, check, write
from tests.support.command import run

CANARY = """\
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: till}
spec:
  provider: kubernetes
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: till}
  service: {port: 8080}
  analysis:
    interval: 1m
    threshold: 5
    iterations: 3
    webhooks: [{name: test, url: "https://example.test/"}]
"""
ROLLOUT = """\
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: till}
spec:
  selector: {matchLabels: {app: till}}
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: till, scaleDown: onsuccess}
  strategy: {canary: {steps: [{pause: {}}]}}
"""
TARGET = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: till}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers:
      - name: app
        image: "example.test/till:1"
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {tcpSocket: {port: http}}
        resources: {limits: {memory: 512Mi}}
"""
owners = pytest.mark.parametrize("owner", [CANARY, ROLLOUT], ids=["canary", "rollout"])


def fixed(files):
    write(files)
    assert run("fix", ".", "--write", "--unsafe").exit_code == 0
    return {name: Path(name).read_text() for name in files}


@owners
def test_an_object_of_that_name_in_another_api_group_is_not_edited(owner):
    slip = TARGET.replace("512Mi", "512m")
    files = {"a.yaml": owner, "b.yaml": slip, "c.yaml": slip.replace("apps/", "example.test/")}
    assert ("pod-units", "b.yaml") in check(files).found
    assert fixed(files) == files | {"b.yaml": TARGET}


@owners
def test_no_edit_rests_on_a_placeholder(owner):
    files = {"a.yaml": owner, "b.yaml": TARGET.replace("name: http", 'name: "${PORT_NAME}"')}
    assert fixed(files) == files


@owners
def test_an_image_that_a_charts_defaults_leave_open_is_only_recorded(owner):
    files = {
        "chart/Chart.yaml": CHART,
        "chart/values.yaml": "tag: ''\n",
        "chart/templates/a.yaml": owner,
        "chart/templates/b.yaml": TARGET.replace("till:1", "till:{{ .Values.tag }}"),
    }
    found = [found["action"] for found in check(files).findings if found["rule"] == "pod-image"]
    assert found == ["audit"]
