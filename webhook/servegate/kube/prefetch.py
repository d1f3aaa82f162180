"""Overlapping the waits for a server, with each other and with the caller's work."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

T = TypeVar("T")


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items and errors, in order. The next is fetched while the caller has this one.

    No item may be None.
    """
    fetch: Callable[[], T | None] = partial(next, items, None)
    coming = begun(fetch)
    while (item := coming.result()) is not None:
        coming = begun(fetch)
        yield item


def side_by_side(work: Callable[[T], object], items: list[T], threads: int) -> None:
    """Do the work on each item, on at most `threads` threads. An error is raised in the caller."""
    shared = iter(items)
    for worker in [begun(lambda: list(map(work, shared))) for _ in items[:threads]]:
        worker.result()


def begun(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    # Not an executor: its threads are joined at exit, so Ctrl-C would wait for a stalled server.
    threading.Thread(target=run, daemon=True).start()
    return future
