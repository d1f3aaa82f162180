"""When the API server is to call us. The chart's webhook configurations are made of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.rule import Stage

# A finalizer can be removed without us, whatever the failurePolicy.
NOT_TERMINATING = {"not-terminating": "!has(object.metadata.deletionTimestamp)"}


class OnFailure(StrEnum):
    IGNORE = "Ignore"
    FAIL = "Fail"
    CHOSEN = "chosen"  # by the chart's webhooks.failurePolicy


@dataclass(frozen=True)
class Registration:
    # Before `.servegate.io`.
    name: str
    # The route that is called.
    stage: Stage
    kinds: tuple[Resource, ...]
    on_failure: OnFailure = OnFailure.IGNORE
    # CEL, by name. All must hold.
    conditions: Mapping[str, str] = field(default_factory=dict)
    # A label of the namespace, and whether it must be there or must not.
    namespace_label: tuple[str, bool] | None = None
    # It validates, but in the mutating phase, ahead of every validating webhook.
    early: bool = False
    # The kinds' versions do not differ, and no one of them is served everywhere.
    any_version: bool = False


class OwnedRoutes(NamedTuple):
    """Routes that a controller writes for its objects, and that we patch and heal."""

    route: Resource
    owner: Resource
    # An annotation of ours, by which a route is known after it has lost its owner.
    record: str = ""
