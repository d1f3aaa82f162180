"""What a probe may use to ask its questions, and how it says that it could not."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

import urllib3
from urllib3.util import parse_url

from servegate.engine.cluster import Cluster
from servegate.engine.findings import Problem
from servegate.engine.rule import Review, Rule
from servegate.engine.running import Failure
from servegate.errors import InputError
from servegate.kube.client import Client
from servegate.kube.prefetch import side_by_side
from servegate.objects.fields import Field
from servegate.objects.paths import Path
from servegate.preflight.hosts import Hosts, origin_of, parse_host_pattern
from servegate.preflight.http import (
    OUT_OF_TIME,
    REQUEST_SECONDS,
    Credential,
    Http,
    NotAsked,
    refusal,
)
from servegate.rules.preflight.not_asked import NOT_ASKED

T = TypeVar("T")
R = TypeVar("R")

# The variables in which a caller names storage endpoints of their own.
_OWN_ENDPOINTS = (
    *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"),
    *("AZURE_STORAGE_ENDPOINT", "STORAGE_EMULATOR_HOST", "HF_ENDPOINT"),
)
PROMETHEUS_TOKEN = "SERVEGATE_PROMETHEUS_TOKEN"
_QUESTIONS_AT_ONCE = 4


class Options(NamedTuple):
    """Only flags and the environment set these. No file of a repository does."""

    prometheus: str = ""
    # Seconds.
    since: float = 7 * 86400
    allow_hosts: tuple[str, ...] = ()
    timeout: float = 60


class Session:
    """The state that all probes of a run share. They run side by side on threads."""

    def __init__(
        self,
        options: Options,
        api: Client | None = None,
        live: Cluster | None = None,
        show: Callable[[str], None] = lambda doing: None,
    ) -> None:
        # Both are None without a kubeconfig. Unlike a review's cluster, `live` holds no files.
        self.api, self.live = api, live
        self.since = options.since
        # The URL has no login in it, so that it can be shown. It is empty if none was given.
        self.prometheus, self.prometheus_credential = _prometheus(options.prometheus)
        self.now, self.deadline = time.time(), time.monotonic() + options.timeout
        own = [self.prometheus, *(os.environ.get(name, "") for name in _OWN_ENDPOINTS)]
        self.hosts = Hosts(own, map(parse_host_pattern, options.allow_hosts))
        self.http = Http(self.hosts, self.deadline)
        # All that this run tries.
        self.reviews: list[Review] = []
        self._show = show
        self._doing: list[str] = []
        self._results: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def insist_on(self, url: str) -> None:
        """Raise NotAsked unless the host is allowed. Call it before a library gets an endpoint."""
        if not self.hosts.allows(url):
            raise NotAsked(refusal(url))

    def seconds_left(self) -> float:
        """The timeout for one call. Raises NotAsked once the run's time is used up."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise NotAsked(OUT_OF_TIME)
        return min(left, REQUEST_SECONDS)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """The results in order, with a few under way at once. An error is raised here."""
        numbered, results = list(enumerate(items)), {}

        def run(entry: tuple[int, T]) -> None:
            results[entry[0]] = work(entry[1])

        side_by_side(run, numbered, _QUESTIONS_AT_ONCE)
        return [results[index] for index, _ in numbered]

    def once(self, key: Hashable, work: Callable[[], R]) -> R:
        """The result or the error of `work`, which is done once a run however many probes ask."""
        own: Future[R] = Future()
        if (shared := self._results.setdefault(key, own)) is own:
            try:
                own.set_result(work())
            except Exception as error:
                own.set_exception(error)
        result: R = shared.result()
        return result

    @contextmanager
    def progress(self, doing: str) -> Iterator[None]:
        """Shows such words as "Listing s3://models/fraud" on a terminal, meanwhile."""
        with self._lock:
            self._doing.append(doing)
            self._show(doing)
        try:
            yield
        finally:
            with self._lock:
                self._doing.remove(doing)
                self._show(self._doing[-1] if self._doing else "")


Probe = Callable[[Review, Session], Iterable[tuple[Rule, Problem]]]


def not_asked(field: Field | Path, why: object, *, once: bool = False) -> tuple[Rule, Problem]:
    """With `once`, the same words are said once a run, and not for each object."""
    return NOT_ASKED, Failure(field, str(why), once_per=str(why) if once else "")


def parameter(review: Review, rule: Rule, name: str) -> Any:
    """The value that the policy gives to one of a rule's `params`."""
    return review.settings.params.get(rule.id, {}).get(name, rule.params[name].default)


def _prometheus(written: str) -> tuple[str, Credential | None]:
    if not written:
        return "", None
    if origin_of(written) is None:
        raise InputError("--prometheus must be an http or https URL, such as http://localhost:9090")
    parts = parse_url(written)
    url = parts._replace(auth=None, fragment=None).url.rstrip("/")
    if parts.auth:
        login = urllib3.make_headers(basic_auth=unquote(parts.auth, "latin-1"))
        return url, Credential(url, login)
    token = os.environ.get(PROMETHEUS_TOKEN, "").strip()
    return url, Credential(url, {"Authorization": f"Bearer {token}"}) if token else None
