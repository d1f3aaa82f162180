"""The findings of stored objects as Events. Names are derived, so replicas share the Events."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

from servegate.controller.access import EVENT
from servegate.controller.fair_queue import Flow
from servegate.controller.stored_findings import ObjectKey, Verdict
from servegate.controller.write_queue import MANAGED_BY, OURS, Evaluator, WriteQueue
from servegate.engine.findings import Action, Finding
from servegate.identity import NAME
from servegate.kube.client import Client
from servegate.objects.raw import Json, integer, name_of, text
from servegate.objects.wording import one_line
from servegate.results import Subject

# A third of the hour for which an API server keeps an Event by default.
REFRESH_SECONDS = 1200
_SECONDS_BETWEEN_ROUNDS = 30
_MOST_PER_OBJECT = 10
_LONGEST_TEXT = 450
_RULE = "servegate.io/rule"
# An object, and the name of one of its Warnings.
_Key = tuple[ObjectKey, str]


@dataclass(slots=True)
class _Notice:
    subject: Subject
    rule: str
    # Empty once the finding has gone.
    message: str
    # When its Warning is to be written again. None while its rule cannot be checked.
    refresh: float | None = None
    magnitude: float = 0
    # Its Warning has yet to be written for the first time.
    news: bool = False


def faults(findings: list[Finding]) -> dict[tuple[str, str, int], Finding]:
    """The denials, then the warnings, each under a key that survives a change of wording."""
    seen: Counter[tuple[str, str]] = Counter()
    found = {}
    for action in (Action.DENY, Action.WARN):
        for finding in findings:
            if finding.action is action:
                # A finding with a magnitude may sum up several faults, and its field moves with
                # them.
                key = (
                    finding.rule,
                    finding.subject or ("" if finding.magnitude else finding.field),
                )
                seen[key] += 1
                found[*key, seen[key]] = finding
    return found


def cut(words: str) -> str:
    words = one_line(words[: _LONGEST_TEXT + 1])
    return words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}..."


class Events(WriteQueue[_Key]):
    what = "Events"

    def __init__(
        self, api: Client, evaluator: Evaluator, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(api, evaluator, clock)
        # By the name of the Warning.
        self._notices: dict[ObjectKey, dict[str, _Notice]] = {}
        # The Warnings that were open when we started, by the uid of their object.
        self._inherited: dict[str, dict[str, Json]] = {}
        self._next_round = 0.0
        self._stale: dict[_Key, None] = {}

    def _resume(self) -> None:
        stored = {
            name_of(entry): entry for entry in self._api.list(EVENT, labels=OURS, resume=True)
        }
        for name, event in stored.items():
            if event.get("type") == "Warning" and _name_of_clearing(event) not in stored:
                kept = {key: event.get(key) for key in ("message", "lastTimestamp")}
                kept["rule"] = text(event, "metadata", "annotations", _RULE)
                self._inherited.setdefault(text(event, "involvedObject", "uid"), {})[name] = kept

    def _take(self, place: ObjectKey, verdict: Verdict | None) -> None:
        notices = self._notices.pop(place, {})
        for name, notice in list(notices.items()):
            if verdict is None or notice.subject.uid != verdict.subject.uid:
                del notices[name]
                self._drop((place, name))
        if verdict is None:
            return
        subject = verdict.subject
        for name, event in self._inherited.pop(subject.uid, {}).items():
            refresh = self._clock() + REFRESH_SECONDS - _age(event)
            notices[name] = _Notice(subject, event["rule"], event["message"], refresh)
        found = {_name(subject, key): finding for key, finding in faults(verdict.findings).items()}
        for name, notice in list(notices.items()):
            if name in found or not notice.message:
                continue
            if notice.news:
                # A replica that did write its Warning also clears it.
                del notices[name]
                self._drop((place, name))
                continue
            notice.refresh = None
            if notice.rule not in verdict.unchecked:
                notice.message = ""
                self._schedule((place, name))
        for name, finding in found.items():
            if (known := notices.get(name)) and known.message:
                self._update((place, name), known, finding)
            elif sum(bool(notice.message) for notice in notices.values()) < _MOST_PER_OBJECT:
                notices[name] = _Notice(
                    subject, finding.rule, _message(finding), inf, finding.magnitude, news=not known
                )
                self._schedule((place, name))
        if notices:
            self._notices[place] = notices

    def _update(self, key: _Key, notice: _Notice, finding: Finding) -> None:
        if (message := _message(finding)) != notice.message or notice.refresh is None:
            notice.message, notice.refresh = message, 0
            # A new wording can wait for the next round. A fault that has grown cannot.
            if finding.magnitude > notice.magnitude and not self._is_scheduled(key):
                self._schedule(key)
        notice.magnitude = finding.magnitude

    def _routine(self, now: float) -> list[_Key]:
        if now >= self._next_round and not self._stale:
            self._next_round = now + _SECONDS_BETWEEN_ROUNDS
            self._stale = {
                (place, name): None
                for place, notices in self._notices.items()
                for name, notice in notices.items()
                if notice.refresh is not None and notice.refresh <= now
            }
        self._stale = {key: None for key in self._stale if not self._is_scheduled(key)}
        return list(self._stale)

    def _notice(self, key: _Key) -> _Notice | None:
        place, name = key
        return self._notices.get(place, {}).get(name)

    def _drop(self, key: _Key) -> None:
        super()._drop(key)
        self._stale.pop(key, None)

    def _place(self, key: _Key) -> ObjectKey:
        return key[0]

    def _is_news(self, key: _Key) -> bool:
        notice = self._notice(key)
        return notice is not None and notice.news

    def _flow(self, key: _Key) -> Flow:
        """Queue by rule first: a burst of Events has one cause, but may reach every namespace."""
        notice, (place, _) = self._notice(key), key
        return (notice.rule if notice else "", place.namespace, place)

    def _write(self, key: _Key) -> None:
        place, name = key
        self._stale.pop(key, None)
        notice = self._notice(key)
        if notice is None or (notice.message and notice.refresh is None):
            return
        # The Events of a cluster-scoped object belong in `default`.
        namespace = place.namespace or "default"
        stored = self._api.get(EVENT, namespace, name, 10)
        is_open = stored and not self._api.get(EVENT, namespace, _name_of_clearing(stored), 10)
        if notice.message:
            self._warn(namespace, name, notice, stored, is_open=bool(is_open))
            return
        if stored and is_open:
            said = text(stored, "message").partition(" Fix: ")[0]
            message = f"No longer found: {said} [servegate {notice.rule}]"
            clearing = _event(_name_of_clearing(stored), notice, "Normal", message)
            self._send("POST", self._api.path(EVENT, namespace), clearing)
        del self._notices[place][name]
        if not self._notices[place]:
            del self._notices[place]

    def _warn(
        self, namespace: str, name: str, notice: _Notice, stored: Json | None, *, is_open: bool
    ) -> None:
        """Write the Warning, unless another replica has lately written the same."""
        is_same = is_open and text(stored, "message") == notice.message
        age = _age(stored) if stored and is_same else inf
        if age >= REFRESH_SECONDS:
            event, age = _event(name, notice, "Warning", notice.message), 0
            if stored is None:
                self._send("POST", self._api.path(EVENT, namespace), event)
            else:
                event |= {key: stored.get(key) for key in ("metadata", "firstTimestamp")}
                event["count"] = (integer(stored, "count") or 0) + 1
                self._send("PUT", self._api.path(EVENT, namespace, name), event)
        notice.refresh, notice.news = self._clock() + REFRESH_SECONDS - age, False


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _name(subject: Subject, key: tuple[str, str, int]) -> str:
    return f"{subject.name[:200].rstrip('.-')}.{_digest(subject.uid, *key)}"


def _name_of_clearing(warning: Json) -> str:
    """The name of the Event that clears a Warning. A rewrite raises the count, which reopens it."""
    digest = _digest(text(warning, "metadata", "uid"), warning.get("count"))
    return f"{name_of(warning)}.{digest}"


def _age(event: Json) -> float:
    written = text(event, "lastTimestamp")
    return time.time() - datetime.fromisoformat(written).timestamp() if written else inf


def _message(finding: Finding) -> str:
    said = cut(f"{finding.field}: {finding.message}".removeprefix(": "))
    stop = "" if said.endswith(("?", ".")) else "."
    return f"{said}{stop} Fix: {cut(finding.fix)} [servegate {finding.rule}]"


def _event(name: str, notice: _Notice, kind: str, message: str) -> Json:
    subject, now = notice.subject, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "labels": MANAGED_BY, "annotations": {_RULE: notice.rule}},
        "involvedObject": {
            "apiVersion": subject.api_version,
            "kind": subject.kind,
            "namespace": subject.namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
        "type": kind,
        "reason": "Finding" if kind == "Warning" else "FindingCleared",
        "message": message,
        "source": {"component": NAME},
        "reportingComponent": NAME,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
