"""The record of the names that we added to a Rollout's lists, so that we can take them back.

An apply that leaves a list alone hands our additions back to us, as if the user had written them.
The record holds only for the very list that we left: whoever changes the list owns all of it.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from servegate.engine.rule import Review
from servegate.objects.raw import (
    LAST_APPLIED,
    Json,
    annotations_of,
    dig,
    mapping,
    mappings,
    sequence,
    text,
)
from servegate.systems.rollouts.model import names_in, parsed

_ROUTING = ("spec", "strategy", "canary", "trafficRouting")


@dataclass(frozen=True)
class Additions:
    annotation: str
    path: tuple[str, ...]

    def listed(self, obj: Json | None) -> list[str]:
        entries = sequence(obj, *self.path)
        return [text(entry) or text(entry, "name") for entry in entries]

    def recorded(self, obj: Json | None) -> set[str]:
        record = parsed(annotations_of(obj).get(self.annotation))
        if record is None or text(record, "list") != self._digest(obj):
            return set()
        return set(names_in(record, "names"))

    def dropped(self, obj: Json | None) -> set[str]:
        """The names that a write took from the list while servegate was down, leaving the record
        behind.
        """
        record = parsed(annotations_of(obj).get(self.annotation))
        return set(names_in(record, "names")).difference(self.listed(obj)) if record else set()

    def ours(self, review: Review) -> set[str]:
        """The recorded names, less those that this request shows to be in the user's manifest."""
        obj, old = review.object, review.old
        if not (names := self.recorded(obj)):
            return names
        claimed = self.unwritten(old) and not self.unwritten(obj)
        if claimed and self.listed(obj) == self.listed(old):
            return set()
        return names - set(self.listed(last_applied(obj)))

    def unwritten(self, obj: Json | None) -> bool:
        """No client wrote the list: the API server gives no manager to what a webhook adds."""
        managers = mappings(obj, "metadata", "managedFields")
        path = [f"f:{key}" for key in self.path]
        wrote_the_rest = any(dig(manager, "fieldsV1", *path[:-1]) for manager in managers)
        return wrote_the_rest and all(
            dig(manager, "fieldsV1", *path) is None for manager in managers
        )

    def record(self, obj: Json, names: Iterable[str]) -> None:
        """Record the names. Call this once the list is as it will be stored."""
        metadata, annotations = mapping(obj, "metadata"), annotations_of(obj)
        if names := sorted(names):
            value = orjson.dumps({"names": names, "list": self._digest(obj)}).decode()
            metadata["annotations"] = annotations | {self.annotation: value}
        elif annotations.pop(self.annotation, None) is not None and not annotations:
            del metadata["annotations"]

    def _digest(self, obj: Json | None) -> str:
        return hashlib.sha256(orjson.dumps(self.listed(obj))).hexdigest()[:12]


ADDED_ROUTES = Additions("servegate.io/added-managed-routes", (*_ROUTING, "managedRoutes"))
ADDED_ALBS = Additions("servegate.io/added-alb-ingresses", (*_ROUTING, "alb", "ingresses"))


def last_applied(obj: Json | None) -> Json:
    """The last applied manifest, which only a client-side apply records."""
    return mapping(parsed(annotations_of(obj).get(LAST_APPLIED)))


def has_record(obj: Json) -> bool:
    return any(
        additions.annotation in annotations_of(obj) for additions in (ADDED_ROUTES, ADDED_ALBS)
    )


def without_records(obj: Json) -> Json:
    """The object without our records, for a file: what the user commits is theirs."""
    if has_record(obj):
        obj = obj | {"metadata": obj["metadata"] | {"annotations": dict(annotations_of(obj))}}
        for additions in (ADDED_ROUTES, ADDED_ALBS):
            additions.record(obj, ())
    return obj
