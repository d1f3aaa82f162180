"""Native code runs in processes of its own, where the kernel limits its CPU time and memory."""

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

from servegate.engine.budget import OverBudget

T = TypeVar("T")

# One each for the costly review and for the background, and one that is soon free.
_MOST_PROCESSES = 3
# -P: the working directory holds the files under review, and no code of ours.
_COMMAND = [sys.executable, "-P", "-m", "servegate.limits.sandboxed"]


class Busy(Exception):
    """No process is idle, and the caller would not wait."""


class Sandboxes:
    """A process starts when first needed, and ends with its input."""

    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._room = threading.Semaphore(_MOST_PROCESSES)

    def call(
        self, work: Callable[..., T], arguments: tuple[Any, ...], seconds: float, *, wait: bool
    ) -> tuple[T, float]:
        """The result, and the CPU time that it took. Raises what `work` does, or OverBudget."""
        request = seconds, pickle.dumps((work, arguments))
        if not self._room.acquire(blocking=wait):
            raise Busy
        try:
            answer = self._exchange(self._take(wait), request)
        finally:
            self._room.release()
        if answer is None:
            raise OverBudget
        result, error, used = answer
        if error:
            raise error
        return result, used

    def _take(self, start: bool) -> subprocess.Popen[bytes]:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        if not start:
            raise Busy
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen(
            _COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True
        )

    def _exchange(self, process: subprocess.Popen[bytes], request: object) -> Any:
        requests, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            pickle.dump(request, requests)
            requests.flush()
            answer = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            # Killed from outside, as when the machine is out of memory.
            process.kill()
            process.communicate()
            return None
        self._idle.append(process)
        return answer
