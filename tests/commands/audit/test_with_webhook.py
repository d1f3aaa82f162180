"""The audit beside the live webhook: the same findings, and repairs through it."""

import json
import re

import pytest

from lab import seldon
from lab.cluster import reference
from lab.processes import eventually
from lab.webhook import Servegate
from servegate.engine.rule import Stage
from servegate.kube.client import MERGE_PATCH
from servegate.objects.raw import name_of, namespace_of
from servegate.rules.registry import built_in_rules
from tests.commands.audit import estate as layout
from tests.support import kserve
from tests.support.command import found_in, report_of, run
from tests.support.engine import objects_in
from tests.systems.flagger.builders import canary
from tests.systems.rollouts import builders as argo

KINDS = "seldondeployments,inferenceservices,rollouts,canaries,virtualservices,httproutes"
NEIGHBOURS = "services,ingresses,deployments"


@pytest.fixture(scope="module")
def missed(estate):
    """Written while no webhook was there: a route and a Pod, beside more for `repair --apply`."""
    with layout.visiting(estate, "repairs", "backlog") as store:
        route = store(seldon.route_for(store(layout.with_two_shadows("iris", "repairs"))))
        owner = reference("apps/v1", "ReplicaSet") | {"metadata": {"name": "a", "uid": "1"}}
        pod = store(layout.owned(kserve.pod(namespace="repairs"), owner))

        on_alb = argo.rollout(argo.ALB, [argo.mirror()], managed=["shadow"])
        on_alb["metadata"]["name"] = "on-alb"
        shadows = [layout.predictor(name, shadow=True) for name in ("a", "b")]
        raw = layout.inference_service("raw")
        raw["spec"]["predictor"]["canaryTrafficPercent"] = 10
        backlog = [
            *(argo.rollout(argo.ISTIO, [argo.mirror()]), argo.virtual_service(), *argo.services()),
            *(on_alb, canary("nginx", mirror=True), raw),
            layout.model("undemoted", layout.predictor("main"), *shadows),
        ]
        store(*layout.within("backlog", *backlog))
        yield route, pod


@pytest.fixture(scope="module")
def webhook(estate, missed):
    with Servegate(estate, ["--no-heal"]) as started:
        yield started
        started.unregister()
        probe = layout.model("probe", layout.predictor("a", traffic=-1))
        create = ("create", "--dry-run=server", "-f-")
        eventually(lambda: not estate.kubectl(*create, stdin=probe, check=False).returncode)


def admission_findings(result, due=False):
    """Those that the webhook could give. An audit words a patch as due, and its fix is `repair`."""
    return {
        (
            each["kind"],
            each["namespace"],
            each["name"],
            each["rule"],
            each["action"],
            f"would patch: {each['message']}"
            if each["action"] == "mutate" and due
            else each["message"],
        )
        for each in report_of(result)["findings"]
        if each["namespace"] and built_in_rules()[each["rule"]].stage is not Stage.INSPECT
    }


def as_new(stored):
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in stored["metadata"].items() if key in kept}
    return {key: stored[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}


def readmitted(cluster, obj):
    path, query = cluster.path_of(obj), {"dryRun": "All"}
    return cluster.api.request("PATCH", path, query=query, body={}, content_type=MERGE_PATCH)


def test_audit_check_and_the_webhook_agree(estate, webhook, tmp_path):
    access = ("--kubeconfig", estate.kubeconfig)
    audited = admission_findings(run("audit", *access, "-o", "json"))
    assert {each[4] for each in audited} == {"deny", "warn", "mutate", "audit"}
    assert len({each[0] for each in audited}) == len(KINDS.split(","))

    run("snapshot", tmp_path / "state.yaml", *access)
    dump = estate.kubectl("get", f"{KINDS},{NEIGHBOURS}", "-A", "-o", "yaml").stdout
    checked = run("check", "-", "--cluster-state", tmp_path / "state.yaml", "-ojson", stdin=dump)
    assert admission_findings(checked, due=True) == audited

    # The API server admits a CREATE before it finds the name taken.
    subjects = [
        each
        for each in objects_in(dump)
        if each["kind"] not in ("Service", "Ingress", "Deployment")
    ]
    for obj in subjects:
        told = estate.kubectl("create", "--dry-run=server", "-f-", stdin=as_new(obj), check=False)
        place = (obj["kind"], namespace_of(obj), name_of(obj))
        shown = [each for each in audited if each[:3] == place and each[4] in ("deny", "warn")]
        # An audit tells of a Flagger instance once, and the webhook with each of its Canaries.
        rules = set(re.findall(r"\[servegate ([a-z0-9-]+)\]", told.stderr)) - {"flagger-capacity"}
        assert rules == {each[3] for each in shown} - {"flagger-capacity"}, told.stderr
        assert all(each[5] in told.stderr for each in shown), told.stderr
        denied = any(each[4] == "deny" for each in shown)
        assert ("AlreadyExists" not in told.stderr) == denied, told.stderr
        if not denied:
            patched = readmitted(estate, obj)["spec"] != obj["spec"]
            assert patched == any(each[:3] == place and each[4] == "mutate" for each in audited), (
                place
            )


def repair(cluster, *arguments):
    return run("repair", "--kubeconfig", cluster.kubeconfig, "-n", "repairs", *arguments)


def test_repair(estate, webhook, missed):
    route, pod = missed
    plan = repair(estate)
    assert plan.exit_code == 0
    assert "VirtualService repairs/iris\n  seldon-route-mirrors: mirrors" in plan.stdout
    assert "kubectl delete pod -n repairs iris-predictor-0\n" in plan.stdout
    assert estate.get(route) == route

    reader = layout.user(estate, "reader", layout.role("servegate-audit"))
    eventually(lambda: run("repair", "--kubeconfig", reader).exit_code == 0)
    refused = run("repair", "--kubeconfig", reader, "-n", "repairs", "--apply")
    assert (refused.exit_code, "forbidden" in refused.stdout) == (1, True)

    webhook.stop()
    unreached = repair(estate, "--apply")
    assert unreached.exit_code == 1
    assert "not repaired: the webhook did not patch it" in unreached.stdout
    webhook.start()

    done = repair(estate, "--apply")
    assert (done.exit_code, "Repaired 1 of 1 object." in done.stdout) == (0, True)
    for rule in estate.get(route)["spec"]["http"]:
        assert [each["percentage"]["value"] for each in rule["mirrors"]] == [100, 20]
    assert estate.get(pod) == pod
    elsewhere = reference(route["apiVersion"], "VirtualService", "unpatched", "models")
    assert "mirrors" not in json.dumps(estate.get(elsewhere)["spec"])
    after = run("audit", "--kubeconfig", estate.kubeconfig, "-n", "repairs", "-o", "json")
    assert [each[2] for each in found_in(after) if each[0]] == ["kserve-model-missing"]


def test_repair_fixes_owners_too(estate, webhook):
    access = ("--kubeconfig", estate.kubeconfig, "-n", "backlog")
    result = run("repair", *access, "--apply")
    assert (result.exit_code, "Repaired 2 of 2 objects." in result.stdout) == (0, True)
    assert re.findall(r"^(\w+) backlog/", result.stdout, re.MULTILINE) == [
        "Rollout",
        "SeldonDeployment",
    ]
    assert report_of(run("audit", *access, "-o", "json"))["summary"]["mutate"] == 0
    assert run("repair", *access).stdout == "Nothing to repair.\n"
