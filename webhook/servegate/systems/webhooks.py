"""All our webhooks: the general ones, which derive from the kinds, and the systems' own."""

from servegate.engine.registration import NOT_TERMINATING, OnFailure, Registration
from servegate.engine.resources import SERVING_POLICY
from servegate.engine.rule import Stage
from servegate.systems.catalog import ADMITTED, SYSTEMS

OWNED = [each for system in SYSTEMS for each in system.owned_routes]
_OWN = [each for system in SYSTEMS for each in system.registrations]
_VALIDATED = {kind for each in _OWN if each.stage is Stage.VALIDATE for kind in each.kinds}
_OWNED_BY_A_MODEL = " || ".join(
    [
        "(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,"
        f" owner.kind in {[each.owner.kind.name for each in OWNED]}))",
        *(
            f"(has(object.metadata.annotations) && '{each.record}' in object.metadata.annotations)"
            for each in OWNED
            if each.record
        ),
    ]
)

# Those of the mutating phase are called in this order. They fail open unless they say otherwise:
# our outage must never block a rollback.
REGISTRATIONS = (
    Registration("models.mutate", Stage.MUTATE, tuple(each for each in ADMITTED if each.rewritten)),
    Registration(
        "routes.mutate",
        Stage.MUTATE,
        tuple(dict.fromkeys(each.route for each in OWNED)),
        conditions={"owned-by-a-model": _OWNED_BY_A_MODEL},
        any_version=True,
    ),
    Registration(
        "models.validate",
        Stage.VALIDATE,
        tuple(each for each in ADMITTED if each not in _VALIDATED),
        OnFailure.CHOSEN,
        NOT_TERMINATING,
    ),
    Registration("policies.validate", Stage.VALIDATE, (SERVING_POLICY,)),
    *_OWN,
)
