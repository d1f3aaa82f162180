"""All our webhooks: the general ones, which derive from the kinds, and the systems' own."""

from collections.abc import Collection

from servegate.engine.cluster import Resource
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.registration import (
    NOT_TERMINATING,
    OnFailure,
    Registration,
    annotated,
    any_of,
    given,
    list_at,
    too_long,
)
from servegate.engine.rule import Stage
from servegate.systems.catalog import ADMITTED, SYSTEMS
from servegate.systems.membership import OWNERS, chosen_name

OWNED = [owned_routes for system in SYSTEMS for owned_routes in system.owned_routes]
_OWN = [registration for system in SYSTEMS for registration in system.registrations]
_VALIDATED = {
    kind
    for registration in _OWN
    if registration.stage is Stage.VALIDATE
    for kind in registration.kinds
}
_OWNED_BY_A_MODEL = any_of(
    f"{list_at('object.metadata.ownerReferences')}.exists(owner,"
    f" owner.kind in {[owned_routes.owner.kind.name for owned_routes in OWNED]})",
    *(annotated(owned_routes.record) for owned_routes in OWNED if owned_routes.record),
)

# The mutating webhooks are called in this order. They fail open unless they say otherwise: our
# outage must never block a rollback.
REGISTRATIONS = (
    Registration(
        "models.mutate",
        Stage.MUTATE,
        tuple(resource for resource in ADMITTED if resource.rewritten),
    ),
    Registration(
        "routes.mutate",
        Stage.MUTATE,
        tuple(dict.fromkeys(owned_routes.route for owned_routes in OWNED)),
        conditions={"owned-by-a-model": _OWNED_BY_A_MODEL},
        any_version=True,
    ),
    Registration(
        "models.validate",
        Stage.VALIDATE,
        tuple(resource for resource in ADMITTED if resource not in _VALIDATED),
        OnFailure.CHOSEN,
        NOT_TERMINATING,
    ),
    Registration("policies.validate", Stage.VALIDATE, (SERVING_POLICY,)),
    *_OWN,
)


def systems_served(registration: Registration, kind: Resource) -> list[str]:
    """The systems for which the webhook must be called on this kind. Empty if for any."""
    homes = [chosen_name(system) for system in SYSTEMS if registration in system.registrations]
    if registration.stage is Stage.MUTATE:
        homes += [OWNERS[owned.owner] for owned in OWNED if owned.route is kind]
    return sorted({*homes, OWNERS.get(kind, "")} - {""})


def is_registered(registration: Registration, systems: Collection[str]) -> bool:
    """Whether an install for these systems has rules for the webhook. No systems means all."""
    served = [systems_served(registration, kind) for kind in registration.kinds]
    return not systems or any(not names or set(names) & set(systems) for names in served)


# What controllers note on the objects that they run, and no rule reads.
_BOOKKEEPING = [
    "notified.notifications.argoproj.io",
    "rollout.argoproj.io/revision",
    "rollout.argoproj.io/workload-generation",
]
_SAME_ANNOTATIONS = given(
    f"now == before || !{too_long('now', 'before')} && before.all(k, k in now || k in noted) &&"
    " now.all(k, k in before && now[k] == before[k] || k in noted)",
    now="object.metadata.?annotations.orValue({})",
    before="oldObject.metadata.?annotations.orValue({})",
    noted=str(_BOOKKEEPING),
)
_SAME = " && ".join(
    [
        *(
            f"object.{path} == oldObject.{path}"
            for path in ("?spec", "metadata.?labels", "metadata.?ownerReferences")
        ),
        _SAME_ANNOTATIONS,
    ]
)
_MANAGER = "request.?options.?fieldManager.orValue('')"
_BY_A_CONTROLLER = {
    # An apply names its manager. It may take over a list that we added to, and is to converge.
    Stage.MUTATE: f"{_MANAGER} == ''",
    # These tools show our warnings to a pipeline's reader.
    Stage.VALIDATE: f"!{_MANAGER}.startsWith('kubectl') && {_MANAGER} != 'helm'",
}


def not_routine(stage: Stage) -> dict[str, str]:
    """False for a controller's write that changes nothing a rule reads. A person's is reviewed."""
    controller = f"request.userInfo.username.startsWith('system:') && {_BY_A_CONTROLLER[stage]}"
    return {"not-routine": f"oldObject == null || !({controller} && {_SAME})"}


# The match condition of the webhook that tells whom a change breaks. `object` is null on a delete.
MAY_BREAK_OTHERS = {
    "not-terminating": "oldObject != null && !has(oldObject.metadata.deletionTimestamp)",
    "not-kubernetes-itself": "!['system:kube-', 'system:serviceaccount:kube-system:']"
    ".exists(each, request.userInfo.username.startsWith(each))",
    "not-by-its-controller": "!request.userInfo.username.startsWith('system:serviceaccount:') ||"
    f" !{list_at('oldObject.metadata.ownerReferences')}.exists(o, o.?controller.orValue(false))",
    "a-change": f"object == null || !({_SAME})",
}
