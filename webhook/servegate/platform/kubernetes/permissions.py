"""What RBAC lets a controller do."""

from collections.abc import Iterator

from servegate.engine.cluster import Cluster, Index, Origin, Resource
from servegate.objects.raw import Json, Kind, dig, mappings, namespace_of, sequence, text
from servegate.objects.redaction import keeping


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
    """A binding's subjects, each as `scope subject`.

    In files, an account's namespace is often left to the installer.
    """
    for subject in mappings(binding, "subjects"):
        name, scope = text(subject, "name"), namespace_of(binding)
        if text(subject, "kind") == "ServiceAccount":
            name = f"system:serviceaccount:{text(subject, 'namespace') or scope}:{name}"
        yield f"{scope} {name}"


_LOCAL, _GLOBAL = Index(ROLE_BINDING, _subjects), Index(CLUSTER_ROLE_BINDING, _subjects)
PERMISSION_NEEDS = (_LOCAL, _GLOBAL, ROLE, CLUSTER_ROLE)


def _outside_accounts(binding: Json) -> Iterator[str]:
    for subject in mappings(binding, "subjects"):
        home = text(subject, "namespace")
        if text(subject, "kind") == "ServiceAccount" and home not in ("", namespace_of(binding)):
            yield f"{home}:{text(subject, 'name')}"


_TO_OUTSIDERS = Index(ROLE_BINDING, _outside_accounts)
GRANT_NEEDS = (_TO_OUTSIDERS, _GLOBAL, ROLE, CLUSTER_ROLE)
EVERYWHERE = "*"


def account_of(deployment: Json) -> tuple[str, str]:
    name = text(deployment, "spec", "template", "spec", "serviceAccountName")
    return namespace_of(deployment), name or "default"


def granted_in(cluster: Cluster, deployment: Json, group: str, plural: str) -> set[str]:
    """The other namespaces, or EVERYWHERE, in which its ServiceAccount may write a kind.

    A grant to a group does not count, because a tenant's accounts are in those groups too.
    """
    home, name = account_of(deployment)
    bindings = cluster.lookup(_TO_OUTSIDERS, f"{home}:{name}")
    # In files, the account's namespace is often left to the installer.
    for written in (home, ""):
        bindings += cluster.lookup(_GLOBAL, f" system:serviceaccount:{written}:{name}")

    def allows(binding: Json) -> bool:
        role = _role_of(cluster, binding)
        return role is None or any(
            _names(rule, "apiGroups", group)
            and _names(rule, "resources", plural, f"{plural}/status")
            and _names(rule, "verbs", "update", "patch")
            and not rule.get("resourceNames")
            for rule in mappings(role, "rules")
        )

    return {
        EVERYWHERE if text(binding, "kind") == "ClusterRoleBinding" else namespace_of(binding)
        for binding in bindings
        if allows(binding)
    }


def _role_of(cluster: Cluster, binding: Json) -> Json | None:
    """The role that a binding names.

    None where files do not tell its rules. A role that a cluster lacks has no rules.
    """
    is_local = text(binding, "roleRef", "kind") == "Role"
    place = (ROLE, namespace_of(binding)) if is_local else (CLUSTER_ROLE, "")
    role = cluster.get(*place, text(binding, "roleRef", "name"))
    unknown = role is None or dig(role, "aggregationRule")
    return None if unknown and not cluster.has_seen_all(CLUSTER_ROLE) else role or {}


def _names(rule: Json, key: str, *values: str) -> bool:
    return any(written in (*values, "*") for written in sequence(rule, key))


def rules_of(cluster: Cluster, deployment: Json, namespace: str) -> list[Json] | None:
    """The account's RBAC rules.

    None unless it has a binding of its own, and all its roles are there.
    """

    def bindings(subject: str) -> list[Json]:
        local = cluster.lookup(_LOCAL, f"{namespace} {subject}")
        return local + cluster.lookup(_GLOBAL, f" {subject}")

    home, name = account_of(deployment)
    if not (own := bindings(f"system:serviceaccount:{home}:{name}")):
        return None
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{home}")
    rules = []
    for binding in own + [entry for group in groups for entry in bindings(group)]:
        if (role := _role_of(cluster, binding)) is None:
            return None
        rules += mappings(role, "rules")
    return rules


def lacking(rules: list[Json] | None, resource: Resource, verbs: tuple[str, ...]) -> list[str]:
    """The verbs that an account certainly lacks, given what `rules_of` says of it."""
    if rules is None:
        return []
    fitting = [
        rule
        for rule in rules
        if _names(rule, "apiGroups", resource.kind.group)
        and _names(rule, "resources", resource.plural)
    ]
    return [verb for verb in verbs if not any(_names(rule, "verbs", verb) for rule in fitting)]
