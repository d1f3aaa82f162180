"""An example of each rewrite that servegate makes to what Git holds."""

import copy
from collections.abc import Callable
from typing import NamedTuple

from servegate.systems.rollouts.additions import ADDED_ALBS, ADDED_ROUTES
from tests.support.seldon import MARKER, deployment, predictor, shadow, three_shadows
from tests.systems.rollouts import builders as shop

# The ways of syncing in which Argo CD compares without the API server.
LOCAL_DIFF = {"default", "replace", "server-apply"}


class Rewrite(NamedTuple):
    rule: str
    # The first is rewritten.
    objects: list
    is_done: Callable
    # The ways that report it for ever.
    drifts: set


MIRRORING = [shop.ONE_POD, shop.mirror(), shop.PAUSE]
INGRESSES = [shop.ingress("external"), shop.ingress("internal")]
MARKED = predictor("b", annotations={MARKER: "20"})
REWRITES = {
    "shadows": Rewrite(
        "shadow-demotion",
        [three_shadows()],
        lambda obj: MARKER in obj["spec"]["predictors"][3]["annotations"],
        LOCAL_DIFF,
    ),
    "marked-shadow": Rewrite(
        "shadow-demotion",
        [deployment(predictor("main"), shadow("a"), MARKED)],
        lambda obj: obj["spec"]["predictors"][0]["traffic"] == 100,
        {"server-apply"},
    ),
    "first-route": Rewrite(
        "rollout-add-managed-route",
        [shop.rollout(shop.ISTIO, MIRRORING), shop.virtual_service()],
        lambda obj: ADDED_ROUTES.listed(obj) == ["shadow"],
        set(),
    ),
    "further-route": Rewrite(
        "rollout-add-managed-route",
        [shop.rollout(shop.ISTIO, MIRRORING, managed=["mine"]), shop.virtual_service()],
        lambda obj: ADDED_ROUTES.listed(obj) == ["mine", "shadow"],
        LOCAL_DIFF,
    ),
    "ingresses": Rewrite(
        "rollout-add-alb-ingresses",
        [shop.rollout(shop.ALBS, annotations=shop.AUTO), *INGRESSES],
        lambda obj: ADDED_ALBS.listed(obj) == ["internal", "external"],
        LOCAL_DIFF,
    ),
}


def broken(obj):
    """Denied by servegate alone."""
    obj = copy.deepcopy(obj)
    if obj["kind"] == "Rollout":
        obj["spec"]["strategy"]["canary"]["steps"] = [{"setWeight": 150}]
    else:
        obj["spec"]["predictors"][1]["replicas"] = 0
    return obj
