"""Writing verdicts to the cluster: once they are stable, at a bounded rate, and in turns."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from itertools import takewhile
from typing import Generic, Protocol, TypeVar

from servegate.controller.fair_queue import FairQueue, Flow
from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.engine.cluster import Unreadable
from servegate.kube.client import ApiError, Client

log = logging.getLogger(__name__)
Key = TypeVar("Key", bound=Hashable)

MANAGED_BY = {"app.kubernetes.io/managed-by": "servegate"}
OURS = "app.kubernetes.io/managed-by=servegate"
# Longer than most applies, whose objects are faulty until the last has come.
SETTLE_SECONDS = 5.0
# The longest that a write is postponed because changes come faster than they are evaluated.
MOST_SECONDS_POSTPONED = 60.0
PER_SECOND, BURST = 5, 50
_TICK_SECONDS = 0.5
_SECONDS_AFTER_FAILURE = 10.0
_SECONDS_BETWEEN_LOG_LINES = 600


class Evaluator(Protocol):
    def missed_a_change(self, place: ObjectKey, seconds: float) -> bool: ...

    def verdict(self, place: ObjectKey) -> Verdict | None: ...


class WriteQueue(ABC, Generic[Key]):
    """`tell` may be called from any thread. Writes run on their own, so no evaluation waits."""

    what: str

    def __init__(
        self, api: Client, evaluator: Evaluator, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api, self._evaluator, self._clock = api, evaluator, clock
        self._inbox: dict[ObjectKey, Verdict | None] = {}
        # When each key is due, earliest first.
        self._due: dict[Key, float] = {}
        # The keys that are due and wait for the rate limit. New findings go first.
        self._news: FairQueue[Key] = FairQueue()
        self._rest: FairQueue[Key] = FairQueue()
        # When each key was first postponed.
        self._postponed: dict[Key, float] = {}
        self._allowance, self._filled = float(BURST), clock()
        self._resumed = False
        self._quiet_until = 0.0
        self.writes = self.failures = 0

    @property
    def waiting(self) -> int:
        return len(self._due) + len(self._news) + len(self._rest)

    def tell(self, place: ObjectKey, verdict: Verdict | None) -> None:
        if verdict or self._resumed:
            self._inbox[place] = verdict
        else:
            # We may never get to write, and deleted objects must not pile up.
            self._inbox.pop(place, None)

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            pause = _SECONDS_AFTER_FAILURE
            try:
                self.step()
                pause = _TICK_SECONDS
            except ApiError as error:
                self._failed(error)
            except Exception:
                log.exception("cannot write %s", self.what)

    def step(self) -> None:
        if not self._resumed:
            self._resume()
            self._resumed = True
        self._read_inbox()
        now = self._clock()
        self._allowance = min(BURST, self._allowance + (now - self._filled) * PER_SECOND)
        self._filled = now
        for key in list(takewhile(lambda key: self._due[key] <= now, self._due)):
            del self._due[key]
            (self._news if self._is_news(key) else self._rest).add(key, self._flow(key))
        routine = iter(self._routine(now))
        while self._allowance >= 1:
            queue = self._news or self._rest
            if (chosen := queue.pop() if queue else next(routine, None)) is None:
                return
            if self._has_settled(chosen, now):
                self._allowance -= 1
                self._attempt(chosen)

    def _has_settled(self, key: Key, now: float) -> bool:
        """Postpone the write if evaluation fell behind: a fault may have come and gone."""
        missed = self._evaluator.missed_a_change(self._place(key), SETTLE_SECONDS)
        if missed and now < self._postponed.setdefault(key, now) + MOST_SECONDS_POSTPONED:
            self._schedule(key)
            return False
        self._postponed.pop(key, None)
        return True

    def _attempt(self, key: Key) -> None:
        place = self._place(key)
        try:
            # The last verdict may be older than a change that has not been evaluated yet.
            self._take(place, self._evaluator.verdict(place))
        except Unreadable:
            self._schedule(key)
        if self._is_scheduled(key):
            return
        try:
            self._write(key)
        except ApiError as error:
            if error.has_no_place:
                return
            # After a conflict with another replica, a second look finds the work done.
            self._schedule(key)
            if error.status in (0, 401, 429) or error.status >= 500:
                raise
            # One namespace's quota or webhook must not hold up the others.
            if error.status != 409:
                self._failed(error)

    def _failed(self, error: ApiError) -> None:
        self.failures += 1
        if self._clock() >= self._quiet_until:
            self._quiet_until = self._clock() + _SECONDS_BETWEEN_LOG_LINES
            log.warning("cannot write %s, retrying: %s", self.what, error)

    def _read_inbox(self) -> None:
        for place in list(self._inbox):
            self._take(place, self._inbox.pop(place, None))

    def _schedule(self, key: Key) -> None:
        """Queue the key, starting its delay afresh."""
        self._dequeue(key)
        self._due[key] = self._clock() + SETTLE_SECONDS

    def _drop(self, key: Key) -> None:
        """Forget a key with nothing left to write, so that it spends none of the rate."""
        self._dequeue(key)
        self._postponed.pop(key, None)

    def _dequeue(self, key: Key) -> None:
        self._due.pop(key, None)
        self._news.discard(key)
        self._rest.discard(key)

    def _is_scheduled(self, key: Key) -> bool:
        return key in self._due or key in self._news or key in self._rest

    def _send(self, method: str, path: str, body: object = None) -> None:
        self._api.request(method, path, body=body, patience=10)
        self.writes += 1

    def _routine(self, now: float) -> list[Key]:
        """What is to be written again, if the rate leaves room."""
        return []

    @abstractmethod
    def _resume(self) -> None:
        """Learn what was written before we started."""

    @abstractmethod
    def _take(self, place: ObjectKey, verdict: Verdict | None) -> None: ...

    @abstractmethod
    def _place(self, key: Key) -> ObjectKey: ...

    @abstractmethod
    def _is_news(self, key: Key) -> bool: ...

    @abstractmethod
    def _flow(self, key: Key) -> Flow: ...

    @abstractmethod
    def _write(self, key: Key) -> None:
        """Bring the cluster in step. Another replica may have done so."""
