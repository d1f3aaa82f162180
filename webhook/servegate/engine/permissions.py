"""What RBAC lets a controller do. Whatever leaves doubt counts as allowed."""

from collections.abc import Iterator

from servegate.engine.cluster import Cluster, Index, Origin, Resource
from servegate.engine.cutting import keeping
from servegate.engine.objects import Json, Kind, dig, mappings, namespace_of, sequence, text


def _rbac(kind: str, *kept: str) -> Resource:
    return Resource(
        Kind("rbac.authorization.k8s.io", kind),
        f"{kind.lower()}s",
        ("v1",),
        namespaced=not kind.startswith("Cluster"),
        slim=keeping(*kept),
        origin=Origin.ELSEWHERE,
    )


ROLE = _rbac("Role", "rules")
CLUSTER_ROLE = _rbac("ClusterRole", "rules", "aggregationRule")
ROLE_BINDING = _rbac("RoleBinding", "subjects", "roleRef")
CLUSTER_ROLE_BINDING = _rbac("ClusterRoleBinding", "subjects", "roleRef")


def _subjects(binding: Json) -> Iterator[str]:
    """Each as `scope subject`. In files, an account's namespace is often left to the installer."""
    for each in mappings(binding, "subjects"):
        name, scope = text(each, "name"), namespace_of(binding)
        if text(each, "kind") == "ServiceAccount":
            name = f"system:serviceaccount:{text(each, 'namespace') or scope}:{name}"
        yield f"{scope} {name}"


_LOCAL, _GLOBAL = Index(ROLE_BINDING, _subjects), Index(CLUSTER_ROLE_BINDING, _subjects)
PERMISSION_NEEDS = (_LOCAL, _GLOBAL, ROLE, CLUSTER_ROLE)


def account_of(deployment: Json) -> tuple[str, str]:
    name = text(deployment, "spec", "template", "spec", "serviceAccountName")
    return namespace_of(deployment), name or "default"


def _rules(cluster: Cluster, deployment: Json, namespace: str) -> list[Json] | None:
    """None unless the account has a binding of its own, and all its roles are there."""

    def bindings(subject: str) -> list[Json]:
        local = cluster.lookup(_LOCAL, f"{namespace} {subject}")
        return local + cluster.lookup(_GLOBAL, f" {subject}")

    home, name = account_of(deployment)
    if not (own := bindings(f"system:serviceaccount:{home}:{name}")):
        return None
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{home}")
    rules = []
    for binding in own + [each for group in groups for each in bindings(group)]:
        place = (
            (ROLE, namespace) if text(binding, "roleRef", "kind") == "Role" else (CLUSTER_ROLE, "")
        )
        role = cluster.get(*place, text(binding, "roleRef", "name"))
        unknown = role is None or dig(role, "aggregationRule")
        if unknown and not cluster.has_seen_all(CLUSTER_ROLE):
            return None
        rules += mappings(role, "rules")
    return rules


def lacking(
    cluster: Cluster, deployment: Json, resource: Resource, namespace: str, verbs: tuple[str, ...]
) -> list[str]:
    """The verbs that the Deployment's ServiceAccount does not have in a namespace."""
    if (rules := _rules(cluster, deployment, namespace)) is None:
        return []

    def names(rule: Json, key: str, value: str) -> bool:
        return any(each in (value, "*") for each in sequence(rule, key))

    fitting = [
        each
        for each in rules
        if names(each, "apiGroups", resource.kind.group)
        and names(each, "resources", resource.plural)
    ]
    return [verb for verb in verbs if not any(names(each, "verbs", verb) for each in fitting)]
