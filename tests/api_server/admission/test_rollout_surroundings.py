"""What a Rollout's rules read around it, through the API server. No controller runs."""

import json

from lab.processes import eventually
from tests.systems.rollouts.builders import controller, placed, rollout, services


def test_plugins_roles_and_fetched_routers_are_seen_at_apply(
    cluster, servegate, namespace, tmp_path
):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "argo"}}
    role = rbac | {"kind": "Role", "rules": []}
    binding = rbac | {
        "kind": "RoleBinding",
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "argo"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
    }
    argo = controller("v1.9.1", "--namespaced", namespace=namespace)
    routers = {
        "plugins": {"argoproj-labs/gatewayAPI": {"httpRoute": "shop"}},
        "traefik": {"weightedTraefikServiceName": "shop"},
    }
    manifest = tmp_path / "rollout.json"
    manifest.write_text(json.dumps(placed(namespace, rollout(routers))[0]))

    def warnings():
        return cluster.kubectl("apply", "--dry-run=server", "-f", str(manifest)).stderr

    cluster.apply(*placed(namespace, role, binding, *services()))
    running = cluster.apply(argo)
    try:
        eventually(lambda: "may not get, update httproutes" in warnings(), "the role to be checked")
        assert "is not under `trafficRouterPlugins`" in warnings()
        assert "there is no TraefikService 'shop'" in warnings()
        grant = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "update"]}
        cluster.apply(*placed(namespace, role | {"rules": [grant]}))
        eventually(lambda: "may not" not in warnings(), "the grant to be seen")
    finally:
        cluster.delete(running)
