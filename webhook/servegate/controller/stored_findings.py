"""The findings of stored objects, kept current by re-evaluating only what a change touches."""

import contextlib
import logging
import sys
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from math import inf
from typing import Any, NamedTuple

from servegate.controller.access import background_engine, followed_kinds
from servegate.controller.dependency_index import DependencyIndex, key_of, keys_read, keys_touched
from servegate.engine.cluster import Resource, Served, Unreadable, View
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Finding
from servegate.engine.recording import Recording, answer_to
from servegate.engine.runner import Runner
from servegate.engine.scope import in_scope
from servegate.engine.settings import Policy
from servegate.kube.observed import ObservedStore
from servegate.objects.raw import Json, is_terminating, name_of, namespace_of
from servegate.results import Subject
from servegate.systems.progress import status_of

log = logging.getLogger(__name__)

# A change that touches more objects than this must not delay the next change.
_MANY = 100
# For what changes too often or too quietly to follow: slow views, and an exception's expiry.
_SECONDS_BETWEEN_ROUNDS = 60.0
_EXCEPTED = key_of("excepted")


class ObjectKey(NamedTuple):
    resource: Resource
    namespace: str
    name: str


class Verdict(NamedTuple):
    subject: Subject
    findings: list[Finding]
    # The rules that did not get through the object, so that their silence proves nothing.
    unchecked: frozenset[str]
    # Taken from the object's own status, since Pods are not watched.
    is_stuck: bool = False


class StoredFindings:
    """Watchers call `changed`. Any thread may use `readers`, `missed_a_change` and `verdict`.

    All else belongs to one thread.
    """

    def __init__(self, store: ObservedStore, engine: Engine, policy: Policy) -> None:
        self._store, self._engine, self._policy = store, background_engine(engine), policy
        self._subjects = followed_kinds(engine)
        self.readers: DependencyIndex[ObjectKey] = DependencyIndex()
        # Each listener is told of every evaluation. None stands for an object that is no longer
        # ours.
        self.listeners: list[Callable[[ObjectKey, Verdict | None], None]] = []
        # Objects, by rule and action, and by rule and what enforcing would do.
        self.counts: Counter[tuple[str, str, str]] = Counter()
        self.evaluations = 0
        self._series: dict[ObjectKey, tuple[tuple[str, str, str], ...]] = {}
        self._answers: dict[View[Any] | Served, Any] = {}
        self._slow = {view for view in store.views if view.slow}
        self._next_round = 0.0
        # Ordered sets. A plain dict takes ever longer to find its first key as it is drained.
        self._soon: OrderedDict[ObjectKey, None] = OrderedDict()
        self._bulk: OrderedDict[ObjectKey, None] = OrderedDict()
        # When a change last came for an object that was still queued for an earlier change.
        self._overtaken: dict[ObjectKey, float] = {}
        self._lock = threading.Lock()
        self._touched: set[int] = set()
        self._written: set[ObjectKey] = set()
        self._everything = True

    @property
    def backlog(self) -> int:
        return len(self._soon) + len(self._bulk)

    def changed(self, resource: Resource, obj: Json | None) -> None:
        """Called with an object as it was and as it is, or with None if readability changed."""
        if obj is None:
            self.doubt_everything()
            return
        keys = keys_touched(resource, self._store.indexes_of(resource), obj)
        with self._lock:
            self._touched.update(keys)
            if resource in self._subjects:
                self._written.add(_place(resource, obj))

    def doubt_everything(self) -> None:
        self._everything = True

    def missed_a_change(self, place: ObjectKey, seconds: float) -> bool:
        """Whether the object was, in the last `seconds`, in a state that was never evaluated."""
        return time.monotonic() - self._overtaken.get(place, -inf) < seconds

    def verdict(self, place: ObjectKey, cluster: Recording | None = None) -> Verdict | None:
        """The object's current verdict, or None if it is no longer ours. Raises Unreadable."""
        obj, cluster = self._store.get(*place), cluster or Recording(self._store, live=False)
        if not obj or is_terminating(obj) or not in_scope(place.namespace, cluster):
            return None
        runner = Runner(self._engine, self._policy, self._store, through=cluster)
        findings = runner.public_findings(obj)
        status = status_of(runner.review(obj))
        return Verdict(
            Subject.of(obj, place.namespace),
            [finding for finding in findings if not finding.incomplete],
            frozenset(finding.rule for finding in findings if finding.incomplete),
            is_stuck=bool(status and status.needs_action),
        )

    def gather(self) -> None:
        """Queue the objects that the changes since the last call have touched."""
        with self._lock:
            touched, self._touched = self._touched, set()
            written, self._written = self._written, set()
        if self._everything:
            self._everything = False
            # Not before the first round, or the changes that fill the cache would pile up.
            self._store.observer = self.changed
            self._bulk |= dict.fromkeys([*self.readers, *self._stored()])
        if due := time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _SECONDS_BETWEEN_ROUNDS
            touched.add(_EXCEPTED)
            self._overtaken = {
                place: when
                for place, when in self._overtaken.items()
                if self.missed_a_change(place, _SECONDS_BETWEEN_ROUNDS)
            }
        for question, answer in list(self._answers.items()):
            if due or question not in self._slow:
                now = self._answers[question] = answer_to(question, self._store)
                if now is not answer and now != answer:
                    touched.add(key_of(question))
        groups = [list(written), *map(self.readers.of, touched)]
        waiting = (p for group in groups for p in group if p in self._soon or p in self._bulk)
        self._overtaken.update(dict.fromkeys(waiting, time.monotonic()))
        for group in groups:
            (self._bulk if len(group) > _MANY else self._soon).update(dict.fromkeys(group))

    def work(self, cpu_seconds: float) -> None:
        """Evaluate queued objects for at most `cpu_seconds`."""
        until = time.thread_time() + cpu_seconds
        while self.backlog and time.thread_time() < until:
            for queue in filter(None, (self._soon, self._bulk)):
                place = next(iter(queue))
                self._soon.pop(place, None)
                self._bulk.pop(place, None)
                try:
                    self._evaluate(place)
                except Unreadable:
                    pass  # Everything is evaluated again once the kind can be read.
                except Exception:
                    log.exception("cannot evaluate %s %s/%s", *place)
                # Yield the interpreter to a waiting review now, and not at the next thread switch.
                time.sleep(0)

    def _stored(self) -> Iterable[ObjectKey]:
        for resource in self._subjects:
            with contextlib.suppress(Unreadable):
                yield from (ObjectKey(resource, *place) for place in self._store.places(resource))

    def _evaluate(self, place: ObjectKey) -> None:
        cluster = Recording(self._store, live=False)
        verdict = self.verdict(place, cluster)
        self.evaluations += verdict is not None
        findings = verdict.findings if verdict else []
        self._note_reads(place, cluster, findings)
        self._count(place, findings)
        for listener in self.listeners:
            listener(place, verdict)

    def _note_reads(self, place: ObjectKey, cluster: Recording, findings: list[Finding]) -> None:
        keys = keys_read(cluster)
        if findings:
            settings = self._policy.settings_for(place.namespace, self._store)
            if any(map(settings.exception_for, findings)):
                keys.add(_EXCEPTED)
        self.readers.note(place, keys)
        for question, answer in cluster.derived.items():
            known = self._answers.setdefault(question, answer)
            # The answer may change back before `gather` asks, leaving this one reader out of date.
            if question not in self._slow and known is not answer and known != answer:
                self._answers[question] = object()

    def _count(self, place: ObjectKey, findings: list[Finding]) -> None:
        series = (
            *{(finding.rule, finding.action.value, "") for finding in findings},
            *{(finding.rule, "", finding.would.value) for finding in findings if finding.would},
        )
        self.counts.subtract(self._series.pop(place, ()))
        self.counts.update(series)
        if series:
            self._series[place] = series


def _place(resource: Resource, obj: Json) -> ObjectKey:
    return ObjectKey(resource, sys.intern(namespace_of(obj)), name_of(obj))
