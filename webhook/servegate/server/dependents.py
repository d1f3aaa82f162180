"""Telling whoever changes or deletes an object whom that breaks. It never denies."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from servegate.controller.access import depended_on
from servegate.controller.dependency_index import DependencyIndex, key_of, keys_touched
from servegate.controller.events import cut, faults
from servegate.controller.stored_findings import ObjectKey
from servegate.engine.cluster import Cluster, Index, Resource, Unreadable, expand
from servegate.engine.disclosure import Disclosure, MayRead
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Finding
from servegate.engine.kinds import DEPLOYMENT, NAMESPACE
from servegate.engine.overlay import Overlay, affects
from servegate.engine.recording import Recording
from servegate.engine.restricted import Access
from servegate.engine.runner import Runner
from servegate.engine.settings import Policy
from servegate.kube.observed import ObservedStore
from servegate.limits.meter import CpuMeter, TooCostly
from servegate.objects.raw import (
    Json,
    controller_of,
    is_terminating,
    kind_of,
    mappings,
    namespace_of,
    text,
)
from servegate.platform.kubernetes.permissions import account_of
from servegate.results import title_of
from servegate.server.request import Request, parse_request
from servegate.server.response import respond
from servegate.server.rights import Rights
from servegate.systems.catalog import DETECTION_NEEDS

log = logging.getLogger(__name__)

MOST_EVALUATED = 25
_MOST_SHOWN = 5
_CPU_SECONDS = 0.5
# Advice must not take the threads of reviews, nor much of the interpreter. Changes beyond this
# number get no advice.
_MOST_AT_ONCE = 3
_ACCOUNT = "system:serviceaccount:"
_CONTROLLERS = {
    index
    for index in expand(DETECTION_NEEDS)
    if isinstance(index, Index) and index.resource is DEPLOYMENT
}


class Change(NamedTuple):
    resource: Resource
    old: Json
    # None for a delete.
    new: Json | None
    user: Json
    # The stored objects whose findings may depend on the changed object.
    places: list[ObjectKey]


class Dependents:
    def __init__(
        self,
        rights: Rights,
        store: ObservedStore,
        readers: DependencyIndex[ObjectKey],
        engine: Engine,
        policy: Policy,
        meter: CpuMeter,
    ) -> None:
        self._rights, self._store, self._readers = rights, store, readers
        self._engine, self._policy, self._meter = engine, policy, meter
        self._resources = {
            resource.kind: resource for kinds in depended_on(engine) for resource in kinds
        }
        self._at_once = threading.Semaphore(_MOST_AT_ONCE)
        self.outcomes: Counter[str] = Counter()

    def review(self, body: bytes, deadline: float) -> bytes:
        """Raises BadReview."""
        request = parse_request(body)
        change = self.change_in(request)
        return respond(request, [], [], self.advice(change, deadline) if change else [])

    def change_in(self, request: Request) -> Change | None:
        """The change, or None if it affects no other object. This is cheap and never blocks."""
        old, new = request.old, request.object
        resource = self._resources.get(kind_of(old))
        is_subresource = new is None and request.operation != "DELETE"
        if resource is None or old is None:
            return None
        with self._counting_failures():
            if not (is_subresource or self._is_routine(old, request.user_info)):
                if resource.slim:
                    old, new = resource.slim(old), new and resource.slim(new)
                if places := self._touched(resource, old, new):
                    return Change(resource, old, new, request.user_info, places)
            self.outcomes["silent"] += 1
        return None

    def advice(self, change: Change, deadline: float) -> list[str]:
        with self._counting_failures():
            if not self._at_once.acquire(blocking=False):
                raise Unreadable("too many changes are being evaluated")
            try:
                warnings = self._warnings(change, deadline)
            finally:
                self._at_once.release()
            self.outcomes["warned" if warnings else "silent"] += 1
            return warnings
        return []

    @contextlib.contextmanager
    def _counting_failures(self) -> Iterator[None]:
        """Advice that fails must not fail the review."""
        try:
            yield
        except Exception as error:
            self.outcomes["failed"] += 1
            if not isinstance(error, Unreadable):
                log.exception("cannot tell whom a change breaks")

    def _warnings(self, change: Change, deadline: float) -> list[str]:
        resource, old, new, user, places = change
        may_read = self._rights.of(user, deadline)
        # None stands for the faults of an object that the user may not see.
        broken: list[Finding | None] = []
        evaluated: list[ObjectKey] = []

        def evaluate() -> None:
            cluster = Recording(self._store, live=False)
            worlds = [Overlay(cluster, resource, old, form) for form in (old, new)]
            for place in places[:MOST_EVALUATED]:
                if time.monotonic() < deadline:
                    broken.extend(self._new_faults(place, old, worlds, may_read))
                    evaluated.append(place)

        with contextlib.suppress(TooCostly):
            self._meter.trial(_CPU_SECONDS, evaluate)
        opening = f"{'changing' if new else 'deleting'} {resource.kind.name}"
        opening += f" {text(old, 'metadata', 'name')!r} breaks"
        lines = list(_lines(opening, broken))
        if lines and len(evaluated) < len(places):
            lines.append(f"{opening} perhaps more: not all that depend on it were checked")
        return lines

    def _is_routine(self, old: Json, user: Json) -> bool:
        """Whether it is a controller's own write, or part of a deletion that is under way."""
        if is_terminating(old) or is_terminating(self._store.get(NAMESPACE, "", namespace_of(old))):
            return True
        name = text(user, "username")
        if not name.startswith(_ACCOUNT):
            return False
        return controller_of(old) is not None or any(
            name == _ACCOUNT + ":".join(account_of(member))
            for index in _CONTROLLERS
            for member in self._store.members(index)
        )

    def _touched(self, resource: Resource, old: Json, new: Json | None) -> list[ObjectKey]:
        """Enough dependents to tell if there are too many, led by those that name the object."""
        forms = [old, new] if new else [old]
        indexes = self._store.indexes_of(resource)
        keys = [key for form in forms for key in keys_touched(resource, indexes, form)]
        keys += [key_of(view) for view in self._store.views if affects(view, resource, forms)]
        found: dict[ObjectKey, None] = {}
        for key in dict.fromkeys(keys):
            readers = self._readers.of(key, MOST_EVALUATED + 2)
            found |= dict.fromkeys(sorted(readers, key=lambda reader: reader[1:]))
        found.pop(ObjectKey(resource, namespace_of(old), text(old, "metadata", "name")), None)
        return list(found)

    def _new_faults(
        self, place: ObjectKey, changed: Json, worlds: list[Overlay], may_read: MayRead
    ) -> Sequence[Finding | None]:
        obj = self._store.get(*place)
        owners = {
            reference.get("uid") for reference in mappings(obj, "metadata", "ownerReferences")
        }
        if obj is None or text(changed, "metadata", "uid") in owners:
            return []

        was, will_be = (
            Runner(self._engine, self._policy, self._store, through=world) for world in worlds
        )

        def evaluate(cluster: Cluster, runner: Runner = will_be) -> list[Finding]:
            findings = runner.seeing(cluster).admit(obj).findings
            return [finding for finding in findings if not finding.incomplete]

        # The user may see the namespace of the change, which may not be the dependent's.
        home = namespace_of(changed)
        disclosure = Disclosure(self._engine, worlds[1], home)
        if not (after := faults(evaluate(disclosure.cluster))):
            return []
        before = faults(evaluate(worlds[0], was))
        new = [
            finding
            for key, finding in after.items()
            if key not in before or finding.magnitude > before[key].magnitude
        ]
        if new and not (home and place.namespace == home) and not may_read(Access(*place)):
            return [None]
        return disclosure.shown(new, evaluate, may_read)


def _lines(change: str, broken: list[Finding | None]) -> Iterator[str]:
    shown = [finding for finding in broken if finding]
    for finding in shown[:_MOST_SHOWN]:
        yield f"{change} {title_of(finding)}: {cut(finding.message)} [servegate {finding.rule}]"
    if rest := shown[_MOST_SHOWN:]:
        yield cut(f"{change} more in {', '.join(dict.fromkeys(map(title_of, rest)))}")
    if None in broken:
        yield f"{change} something in another namespace [servegate]"
