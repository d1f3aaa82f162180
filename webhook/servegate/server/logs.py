"""Logs as JSON lines on stderr."""

import atexit
import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import orjson

from servegate.objects.raw import name_of, text
from servegate.server.webhook import Decision

_MOST_QUEUED = 4 * 2**20
_MOST_FINDINGS = 30
_LONGEST_TEXT = 500
_LONGEST_TRACEBACK = 8000
# Under load, lines gather for this long: waking a thread for each would slow the reviews.
_GATHER_SECONDS = 0.05


class Backlog:
    """Lines on their way out. While the reader is stuck, those past a limit are only counted."""

    def __init__(self, write: Callable[[str], object], room: int = _MOST_QUEUED) -> None:
        self._write, self._room = write, room
        self._lines: list[str] = []
        self._size = self._dropped = 0
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._waiting = threading.Event()

    def add(self, line: str) -> None:
        with self._lock:
            if self._size + len(line) > self._room:
                self._dropped += 1
            else:
                self._lines.append(line)
                self._size += len(line)
        if not self._waiting.is_set():
            self._waiting.set()

    @property
    def written(self) -> bool:
        return not (self._lines or self._dropped or self._writing.locked())

    def flush(self) -> None:
        with self._writing:
            with self._lock:
                lines, dropped = self._lines, self._dropped
                self._lines, self._size, self._dropped = [], 0, 0
            if dropped:
                message = f"dropped {dropped} log lines, because stderr was not being read"
                lines.append(_line("warning", message, {"dropped": dropped}))
            self._write("".join(lines))

    def run(self) -> None:
        while self._waiting.wait():
            self._waiting.clear()
            self.flush()
            time.sleep(_GATHER_SECONDS)


def _write_stderr(lines: str) -> None:
    """Bypass `sys.stderr`: a stuck write would hold its lock and block the interpreter's exit."""
    rest = memoryview(lines.encode())
    with contextlib.suppress(OSError):
        while rest:
            rest = rest[os.write(2, rest) :]


_emit: Callable[[str], object] = lambda line: sys.stderr.write(line)  # noqa: E731


def write_in_background() -> None:
    """From now on no caller waits for stderr."""
    global _emit
    backlog = Backlog(_write_stderr)
    _emit = backlog.add
    threading.Thread(target=backlog.run, name="log", daemon=True).start()
    atexit.register(_flush_briefly, backlog)


def _flush_briefly(backlog: Backlog) -> None:
    """The writer's thread outlives this call, so a stuck stderr cannot hold up the exit."""
    deadline = time.monotonic() + 0.5
    while not backlog.written and time.monotonic() < deadline:
        time.sleep(_GATHER_SECONDS)


def _cut(value: str, longest: int = _LONGEST_TEXT) -> str:
    return value if len(value) <= longest else value[:longest] + "..."


def _line(level: str, message: str, fields: dict[str, Any]) -> str:
    entry = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    return orjson.dumps(entry, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE).decode()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"traceback": self.formatException(record.exc_info)} if record.exc_info else {}
        message = record.getMessage().encode(errors="replace").decode()
        return _line(record.levelname.lower(), _cut(message, _LONGEST_TRACEBACK), fields)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            _emit(self.format(record))
        except Exception:
            self.handleError(record)


def configure() -> None:
    handler = _Handler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)


def log_decision(decision: Decision, outcome: str, seconds: float) -> None:
    """One line a review. It bypasses `logging`, which would cost as much as the review."""
    request, findings = decision.request, decision.findings
    if len(findings) > _MOST_FINDINGS:
        findings = sorted(
            findings, key=lambda finding: (finding.action != "deny", not finding.incomplete)
        )
    fields: dict[str, Any] = {
        "webhook": decision.stage,
        "uid": _cut(request.uid),
        "operation": request.operation,
        "kind": _cut(text(request.object, "kind")),
        "namespace": _cut(request.namespace),
        "name": _cut(name_of(request.object) or text(request.object, "metadata", "generateName")),
        "user": _cut(request.user),
        "dryRun": request.dry_run,
        "outcome": outcome,
        "milliseconds": round(seconds * 1000, 2),
        "findings": [
            {
                "rule": finding.rule,
                "action": finding.action,
                "field": _cut(finding.field),
                "message": _cut(finding.message),
            }
            for finding in findings[:_MOST_FINDINGS]
        ],
    }
    if len(findings) > _MOST_FINDINGS:
        fields["moreFindings"] = len(findings) - _MOST_FINDINGS
    if crashes := [finding.crash for finding in decision.findings if finding.crash]:
        fields["traceback"] = _cut("\n".join(crashes), _LONGEST_TRACEBACK)
    _emit(_line("error" if crashes else "info", "review", fields))
