"""Sending stored objects through admission again.

A route written while the webhook was unreachable stays unpatched for ever: its controller sees
nothing left to do. And a Rollout's patch rests on Ingresses and VirtualServices, which come and go
without it. An empty patch changes nothing by itself, but the API server calls the mutating
webhooks for it. So two replicas may heal at once, and neither can overwrite a controller's write.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from servegate.engine.cluster import Index, Unreadable, sources
from servegate.engine.evaluate import Engine
from servegate.engine.registration import OwnedRoutes
from servegate.engine.rule import Stage
from servegate.engine.runner import Runner
from servegate.engine.settings import Policy
from servegate.engine.store import Store
from servegate.kube.changes import Changes
from servegate.kube.client import ApiError, Client
from servegate.kube.readmission import readmit
from servegate.objects.raw import Json, controller_of, kind_of, name_of, namespace_of, text
from servegate.systems.catalog import SYSTEMS
from servegate.systems.webhooks import OWNED

log = logging.getLogger(__name__)

_NOT_PATCHED = "the API server did not reach the webhook, or another one undid its patch"
_FIRST_DELAY = 0.5
# The longest delay while the webhook is unreachable.
_LONGEST_RETRY = 30.0
# While something undoes our patch: at most one write in this time.
_LONGEST_PAUSE = 600.0
# A policy can change with no event, as when an exception expires.
_SWEEP_SECONDS = 10.0
_POLL_SECONDS = 0.25


def _index(owned: OwnedRoutes) -> Index:
    kind = owned.owner.kind
    return Index(owned.route, lambda route: [""] if kind_of(controller_of(route)) == kind else [])


OWNED_ROUTES = tuple(map(_index, OWNED))
HEALED = (*OWNED_ROUTES, *(index for system in SYSTEMS for index in system.to_readmit))


@dataclass
class _Attempts:
    """The retry state. It outlives a success, so that repeated drift is healed ever later."""

    failures: int = 0
    heals: int = 0
    # The spec that we are healing it to.
    wanted: Json | None = None
    due: float = 0.0


@dataclass
class _Watch:
    """The objects of one kind, which are looked at again only when what they rest on changes."""

    index: Index
    changes: Changes
    # The earliest time of the next scan, so that scans take a small share of a core from reviews.
    rested: float = 0.0
    drifted: int = 0
    attempts: dict[str, _Attempts] = field(default_factory=dict)


class Healer:
    def __init__(self, api: Client, store: Store, engine: Engine, policy: Policy) -> None:
        self._api, self._store, self._engine, self._policy = api, store, engine, policy
        self._watches = []
        for index in HEALED:
            mutations = (
                r for r in engine.rules if r.stage is Stage.MUTATE and index.resource in r.on
            )
            reads = [need for rule in mutations for need in rule.reads]
            self._watches.append(
                _Watch(index, Changes(store, sources([index, *reads]), _SWEEP_SECONDS))
            )
        # How attempts on routes have ended.
        self.outcomes: Counter[str] = Counter()

    @property
    def drifted(self) -> int:
        """The routes that lacked our patch at the last look."""
        return sum(watch.drifted for watch in self._watches if watch.index in OWNED_ROUTES)

    def run(self, stop: threading.Event, *, write: bool = True) -> None:
        """Without `write`, drifted routes are only counted."""
        watches = [watch for watch in self._watches if write or watch.index in OWNED_ROUTES]
        pause = 0.0
        while not stop.wait(pause):
            pause = _POLL_SECONDS
            for watch in watches:
                if time.monotonic() >= watch.rested:
                    started = time.thread_time()
                    self._look(watch, write=write)
                    watch.rested = time.monotonic() + 20 * (time.thread_time() - started)

    def _look(self, watch: _Watch, *, write: bool) -> None:
        if watch.changes.pending():
            try:
                self._sweep(watch, write=write)
            except Exception:
                log.exception("cannot look for drifted %s", watch.index.resource)

    def _sweep(self, watch: _Watch, *, write: bool) -> None:
        """Heal what is due."""
        now = time.monotonic()
        drifted = list(self._drifted(watch.index))
        watch.drifted = len(drifted)
        for obj, wanted in drifted if write else ():
            attempts = watch.attempts.setdefault(text(obj, "metadata", "uid"), _Attempts())
            if attempts.wanted != wanted["spec"]:
                # A new spec starts the delays afresh. The first delay lets the controller's own
                # write, which passes through admission anyway, come before ours.
                attempts.wanted, attempts.heals, attempts.failures = wanted["spec"], 0, 0
                attempts.due = now + _FIRST_DELAY
            if time.monotonic() >= attempts.due:
                self._heal(watch.index, obj, attempts)
            watch.changes.look_by(attempts.due)
        watch.attempts = {
            uid: attempt
            for uid, attempt in watch.attempts.items()
            if now - attempt.due < _LONGEST_PAUSE
        }

    def _drifted(self, index: Index) -> Iterator[tuple[Json, Json]]:
        try:
            objects = self._store.lookup(index, "")
        except Unreadable:
            return  # The watcher has logged why.
        for obj in objects:
            if (wanted := self._mutated(obj)) is not obj:
                yield obj, wanted

    def _mutated(self, obj: Json) -> Json:
        return Runner(self._engine, self._policy, self._store).readmit(obj).object

    def _heal(self, index: Index, obj: Json, attempts: _Attempts) -> None:
        resource = index.resource
        place = f"{resource.kind.name} {namespace_of(obj)}/{name_of(obj)}"
        try:
            stored = readmit(self._api, resource, obj)
            unpatched = self._mutated(stored) is not stored
            failure = _NOT_PATCHED if unpatched else ""
        except ApiError as error:
            failure = str(error)
        if failure:
            attempts.failures = min(attempts.failures + 1, 20)
            delay = min(_FIRST_DELAY * 2**attempts.failures, _LONGEST_RETRY)
            log.warning("%s still lacks our patch, retrying in %gs: %s", place, delay, failure)
        else:
            attempts.failures, attempts.heals = 0, min(attempts.heals + 1, 20)
            delay = min(_FIRST_DELAY * 4**attempts.heals, _LONGEST_PAUSE)
            log.info("healed %s", place)
        if index in OWNED_ROUTES:
            self.outcomes["failed" if failure else "healed"] += 1
        attempts.due = time.monotonic() + delay
