"""Keeps costly reviews out of the way of the others.

A review is tried on the event loop, then on a thread. One that outlasts both trials waits for its
turn: Python runs one thread at a time, so each further costly one would slow every review.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from servegate.limits.meter import REVIEW_SECONDS, CpuMeter, TooCostly

T = TypeVar("T")

_ON_THE_LOOP_SECONDS = 0.02
_ON_A_THREAD_SECONDS = 0.05
# Parsing cannot be stopped, and past this size it may outlast a trial.
_LARGEST_TRIED = 2**20
# Well below the number of threads, which reviews with live reads need too.
MOST_WAITING = 8


class Lanes:
    def __init__(self, meter: CpuMeter) -> None:
        self._meter = meter
        self._places = threading.Semaphore(MOST_WAITING)
        self._turn = threading.Lock()

    def on_the_loop(self, review: Callable[[], T]) -> T:
        """Raises TooCostly."""
        return self._meter.trial(_ON_THE_LOOP_SECONDS, review)

    def on_a_thread(self, review: Callable[[], T], size: int, deadline: float) -> T:
        if size <= _LARGEST_TRIED:
            with contextlib.suppress(TooCostly):
                return self._meter.trial(_ON_A_THREAD_SECONDS, review)
        with contextlib.ExitStack() as held:
            if self._places.acquire(blocking=False):
                held.callback(self._places.release)
                # Half of the time is kept for the review itself.
                if self._turn.acquire(timeout=max(deadline - time.monotonic(), 0) / 2):
                    held.callback(self._turn.release)
                    return self._meter.within(REVIEW_SECONDS, review)
        # It got no turn. The cheap rules still have their say.
        return self._meter.within(0, review)
