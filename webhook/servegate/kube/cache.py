"""The webhook's Cluster: a Store that watches keep current, with live reads on top."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol, TypeVar, cast

from servegate.engine.cluster import Cluster, LiveReadNeeded, Need, Resource, Served, View, expand
from servegate.engine.objects import Json
from servegate.engine.resources import NAMESPACE
from servegate.kube.client import ApiError, Client
from servegate.kube.discovery import Discovery
from servegate.kube.observed import ObservedStore
from servegate.kube.watcher import WATCH_SECONDS, Watcher

T = TypeVar("T")
LIVE_READS_AT_ONCE = 32
# Longer than a watcher's backoff, so that it has tried since the API server came back.
STALL_SECONDS = 8.0
_DISCOVERY_SECONDS = 0.5


class Demand(Protocol):
    """Says how much of what a cache has room for is to be followed."""

    def wanted(self, cluster: Cluster) -> Iterable[Need]: ...

    def held(self) -> None:
        """The cache has an answer for all that was last wanted."""


class Cache(ObservedStore):
    """As a Cluster it answers `fetch` from memory; reviews use it through ReviewCluster."""

    def __init__(
        self,
        api: Client,
        needs: Iterable[Need],
        watch_seconds: int = WATCH_SECONDS,
        later: Iterable[Need] = (),
    ) -> None:
        """It has room for `later`, which is followed only while a Demand wants it."""
        needs = list(needs)
        super().__init__([*needs, *later])
        self.api = api
        self._discovery, self._watch_seconds = Discovery(api), watch_seconds
        self._always = _followed(needs)
        self.watchers = [self._watcher(each) for each in self.resources if each in self._always]
        for resource in self.resources:
            if resource not in self._always and not resource.live:
                self.fail(resource, f"{resource} are not watched")
        # What is followed on demand, and what stops each watcher of that.
        self._demanded: set[Resource | Served] = set()
        self._stops: dict[Resource, threading.Event] = {}
        # Set once every resource has been listed or given up, and every slow view computed.
        self.synced = threading.Event()
        self._slow_values: dict[View[Any], Any] = {}
        # A pool, so that reads which were given up and still hang cannot pile up threads.
        self._readers = ThreadPoolExecutor(LIVE_READS_AT_ONCE, "live-read")

    def start(self, stop: threading.Event, demand: Demand | None = None) -> None:
        for watcher in self.watchers:
            _spawn(str(watcher.resource), watcher.run, stop)
        _spawn("views", partial(self._refresh, demand), stop)
        _spawn("stalls", self._give_up_on_stalls, stop)
        _spawn("discovery", self._note_what_is_served, stop)

    def waiting_for(self) -> list[str]:
        return [str(watcher.resource) for watcher in self.watchers if not watcher.synced.is_set()]

    def view(self, view: View[T]) -> T:
        if view not in self._slow_values:
            return super().view(view)
        value = self._slow_values[view]
        if isinstance(value, Exception):
            raise value.with_traceback(None)
        return cast(T, value)

    def read_live(
        self, resource: Resource, namespace: str, name: str, deadline: float
    ) -> Json | None:
        """On another thread, so that the deadline holds whatever the call is waiting for.

        A socket's timeout starts afresh for the connection, the handshake and every packet, and
        covers neither DNS nor the refresh of a token.
        """
        if (patience := deadline - time.monotonic()) > 0:
            read = self._readers.submit(
                lambda: self.api.get(resource, namespace, name, deadline - time.monotonic())
            )
            try:
                return read.result(patience)
            except TimeoutError:
                read.cancel()
        raise ApiError(0, f"no answer from {self.api.host} within the webhook's timeout")

    def _give_up_on_stalls(self, stop: threading.Event) -> None:
        """A resource is to blame only for the time in which the API server could list another."""
        well_since = time.monotonic()
        while not stop.wait(STALL_SECONDS / 8):
            stalled = any(watcher.stalled > STALL_SECONDS / 4 for watcher in self.watchers)
            if not (stalled and self._server_can_list()):
                well_since = time.monotonic()
            elif time.monotonic() - well_since >= STALL_SECONDS:
                for watcher in self.watchers:
                    watcher.give_up(STALL_SECONDS)

    def _server_can_list(self) -> bool:
        """Discovery would not do: it answers without etcd."""
        try:
            self.api.request("GET", self.api.path(NAMESPACE), query={"limit": 1}, patience=2)
        except ApiError as error:
            return error.status == 403
        return True

    def _watcher(self, resource: Resource) -> Watcher:
        return Watcher(self.api, self._discovery, self, resource, self._watch_seconds)

    def _note_what_is_served(self, stop: threading.Event) -> None:
        """While discovery cannot tell, the last answer stays."""
        while True:
            for need in self._always | self._demanded:
                if isinstance(need, Served):
                    known = self._discovery.serves(need.resource)
                    if known is not None:
                        self.served[str(need.resource)] = known
            if stop.wait(_DISCOVERY_SECONDS):
                return

    def _refresh(self, demand: Demand | None, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            started, pause = time.thread_time(), 0.02
            if demand and (self.synced.is_set() or not self.waiting_for()):
                self._follow(demand.wanted(self))
            complete = not self.waiting_for()
            if complete or self.synced.is_set():
                self.compute_slow_views()
                if demand and complete:
                    demand.held()
                self.synced.set()
                # However large the cluster, this takes at most a twentieth of a core from reviews.
                pause = max(0.25, 20 * (time.thread_time() - started))
        self._follow(())

    def _follow(self, needs: Iterable[Need]) -> None:
        self._demanded = _followed(needs) - self._always
        for resource in self._stops.keys() - self._demanded:
            self._stops.pop(resource).set()
            self.watchers = [each for each in self.watchers if each.resource is not resource]
            self.fail(resource, f"{resource} are not watched")
        for need in self._demanded:
            if isinstance(need, Resource) and need not in self._stops:
                watcher, self._stops[need] = self._watcher(need), threading.Event()
                self.watchers = [*self.watchers, watcher]
                _spawn(str(need), watcher.run, self._stops[need])

    def compute_slow_views(self) -> None:
        for view in self.views:
            if view.slow:
                try:
                    self._slow_values[view] = super().view(view)
                except Exception as error:
                    # It surfaces in the rule that reads the view, where it is reported.
                    self._slow_values[view] = error


def _followed(needs: Iterable[Need]) -> set[Resource | Served]:
    return {
        need
        for need in expand(needs)
        if isinstance(need, Served) or (isinstance(need, Resource) and not need.live)
    }


def _spawn(name: str, task: Callable[[threading.Event], None], stop: threading.Event) -> None:
    threading.Thread(target=task, args=(stop,), name=name, daemon=True).start()


class ReviewCluster:
    """The cache as a review sees it: `fetch` goes to the API server, until a deadline.

    Without a deadline it is on the event loop, where it must not wait for anything.
    """

    def __init__(self, cache: Cache, deadline: float | None = None) -> None:
        self.get, self.scan = cache.get, cache.scan
        self.lookup, self.names, self.view = cache.lookup, cache.names, cache.view
        self.some_names, self.supplies = cache.some_names, cache.supplies
        self.has_seen_all, self.serves = cache.has_seen_all, cache.serves
        self._read_live = cache.read_live
        self._deadline = deadline
        self._fetched: dict[tuple[Resource, str, str], Json | None] = {}

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        if self._deadline is None:
            raise LiveReadNeeded
        key = (resource, namespace, name)
        if key not in self._fetched:
            self._fetched[key] = self._read_live(*key, self._deadline)
        return self._fetched[key]
