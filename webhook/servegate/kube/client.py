"""Calls to the API server, as raw JSON.

The generated API classes cost 25 MiB and seven times the CPU, so they are not used.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypedDict
from urllib.parse import quote, urlencode

import msgspec
import orjson
import urllib3

from servegate.engine.cluster import Resource, Unreadable
from servegate.kube.connection import Connection
from servegate.kube.credentials import NoCredential
from servegate.kube.prefetch import one_ahead
from servegate.kube.throttle import Throttle
from servegate.objects.raw import Json, mappings, name_of, namespace_of, text

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

_PATIENCE = 60.0
_ATTEMPTS = 5
_PAGE = 500
_TRANSPORT_ERRORS = (urllib3.exceptions.HTTPError, OSError)
_ALL_GROUPS = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Unreadable):
    """A call failed. `status` is the HTTP code, or 0 when no answer came."""

    def __init__(self, status: int, message: str, body: Json | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}

    @property
    def has_no_place(self) -> bool:
        """Whether the write's target is gone, or its namespace is terminating."""
        causes = {cause.get("reason") for cause in mappings(self.body, "details", "causes")}
        return self.status == 404 or "NamespaceTerminating" in causes


class OtherVersion(ApiError):
    """The cluster has the resource, in no version that we read."""


class _Offer(TypedDict):
    resource: str


class _Version(TypedDict, total=False):
    resources: list[_Offer]
    freshness: str


class _Group(TypedDict, total=False):
    metadata: Json
    versions: list[_Version]


class _Groups(TypedDict):
    items: list[_Group]


class _Page(TypedDict, total=False):
    """A page of a list. Items are parsed one at a time: 500 parsed Pods take tens of megabytes."""

    metadata: Json
    items: list[msgspec.Raw] | None


_decode_page = msgspec.json.Decoder(_Page).decode


class Listing:
    """The objects of a resource, fetched a page at a time as they are iterated."""

    def __init__(self, api: "Client", path: str, query: Json, kind: Json, *, resume: bool) -> None:
        self._api, self._path, self._query, self._kind = api, path, query, kind
        self._resume = resume
        # Where to start a watch; set once iteration has ended.
        self.resource_version = ""

    def __iter__(self) -> Iterator[Json]:
        if not self._resume:
            yield from self._objects()
            return
        seen: set[str] = set()
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                for obj in self._objects():
                    if (key := f"{namespace_of(obj)}/{name_of(obj)}") not in seen:
                        seen.add(key)
                        yield obj
                return
            except ApiError as error:
                # An expired token that comes without a successor leaves only a fresh start.
                if error.status != 410 or attempt == _ATTEMPTS:
                    raise

    def _objects(self) -> Iterator[Json]:
        # Commands prefetch the next page. Watchers do not, to save memory in the Pod.
        for items in one_ahead(self._pages()) if self._resume else self._pages():
            items.reverse()
            while items:
                # The API server leaves the type off the items of built-in kinds.
                yield self._kind | orjson.loads(memoryview(items.pop()))

    def _pages(self) -> Iterator[list[msgspec.Raw]]:
        query = {**self._query, "limit": _PAGE}
        while True:
            try:
                page = self._api.request("GET", self._path, query=query, decode=_decode_page)
            except ApiError as error:
                if not (self._resume and text(error.body, "metadata", "continue")):
                    raise
                page = error.body
            self.resource_version = text(page, "metadata", "resourceVersion")
            yield page.get("items") or []
            if not (token := text(page, "metadata", "continue")):
                return
            query["continue"] = token


class Client:
    def __init__(self, connection: Connection, throttle: Throttle | None = None) -> None:
        self.throttle = throttle or Throttle()
        self.host = connection.host
        self.pod_namespace = connection.pod_namespace
        # The namespace that kubectl uses without -n.
        self.default_namespace = connection.context_namespace or self.pod_namespace or "default"
        self._connection = connection
        # The API version in which each resource was last found.
        self._served: dict[Resource, str] = {}

    def close(self) -> None:
        self._connection.close()

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        patience: float = _PATIENCE,
        decode: Callable[[bytes], Any] = orjson.loads,
        on_warning: Callable[[str], object] | None = None,
    ) -> Json:
        """One call, within `patience` seconds. A 429 is retried, and so is a GET that failed."""
        deadline = time.monotonic() + patience
        attempt = 0
        headers = {} if body is None else {"Content-Type": content_type}
        while True:
            try:
                response = self._open(method, path, query, body, headers, deadline)
                if on_warning:
                    for header in response.headers.getlist("Warning"):
                        on_warning(_warning_in(header))
                return self._read(response, decode)
            except ApiError as error:
                throttled = error.status == 429
                attempt += not throttled
                asked = error.body.get("retryAfter", 1)
                delay = asked if throttled else 0.05 * (3**attempt - 3)
                passing = method == "GET" and error.status in (0, 500, 502, 503, 504)
                in_time = time.monotonic() + delay < deadline and attempt < _ATTEMPTS
                if throttled:
                    self.throttle.wait("server", delay if in_time else 0)
                if not (in_time and (throttled or passing)):
                    raise
                if passing:
                    time.sleep(delay)

    def proxied(
        self, path: str, query: Json, headers: dict[str, str], patience: float, most_bytes: int
    ) -> tuple[int, bytes]:
        """The status and the body of one GET to a proxy subresource. No redirect is followed.

        Whatever is behind the proxy writes the answer, so its size and its time are bounded.
        """
        deadline, body = time.monotonic() + patience, bytearray()
        response = self._open("GET", path, query, None, headers, deadline)
        try:
            while chunk := response.read1(1 << 16, decode_content=False):
                body += chunk
                if len(body) > most_bytes or time.monotonic() > deadline:
                    response.close()
                    raise ApiError(
                        0, f"the answer takes over {most_bytes:,} bytes or {patience:.0f} s"
                    )
        except _TRANSPORT_ERRORS as error:
            raise self._no_answer(error) from None
        finally:
            response.release_conn()
        return response.status, bytes(body)

    def path(self, resource: Resource, namespace: str = "", name: str = "") -> str:
        return _path(resource, self._served.get(resource, resource.versions[0]), namespace, name)

    def get(
        self, resource: Resource, namespace: str, name: str, patience: float = _PATIENCE
    ) -> Json | None:
        if name in ("", ".", "..") or "/" in name or "%" in name:
            return None  # No object has such a name, and the path would name something else.
        return self._unless_absent(self.path(resource, namespace, name), patience)

    def discover(self, resource: Resource) -> str | None:
        """The version in which the cluster serves a resource; None if its CRD is not installed."""
        read = resource.versions
        if self._serves(resource, read[0]):
            self._served[resource] = read[0]
            return read[0]
        group = self._unless_absent(f"/apis/{resource.kind.group}")
        offered = [text(entry, "version") for entry in mappings(group, "versions")]
        for version in read:
            if version in offered and self._serves(resource, version):
                self._served[resource] = version
                return version
        if others := [v for v in offered if v not in read and self._serves(resource, v)]:
            raise OtherVersion(
                406,
                f"the cluster serves {resource} only as {', '.join(others)}, and this servegate"
                f" reads {', '.join(read)}",
            )
        return None

    def version(self) -> str:
        """The API server's minor release, such as `v1.33`. Empty if it does not say."""
        try:
            return ".".join(text(self.request("GET", "/version"), "gitVersion").split(".")[:2])
        except ApiError:
            return ""

    def _serves(self, resource: Resource, version: str) -> bool:
        served = mappings(self._unless_absent(_root(resource, version)), "resources")
        return any(entry.get("name") == resource.plural for entry in served)

    def _unless_absent(self, path: str, patience: float = _PATIENCE) -> Json | None:
        try:
            return self.request("GET", path, patience=patience)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def offered(self, etag: str) -> tuple[str, set[tuple[str, str]]]:
        """A new ETag and each served (group, plural), or a 304. A stale group has only "*"."""
        headers = {"Accept": _ALL_GROUPS} | ({"If-None-Match": etag} if etag else {})
        response = self._open("GET", "/apis", None, None, headers, time.monotonic() + 10)
        groups = self._read(response, msgspec.json.Decoder(_Groups).decode)["items"]
        return response.headers.get("ETag", ""), {
            (text(group, "metadata", "name"), resource["resource"])
            for group in groups
            for version in group.get("versions", [])
            for resource in (
                [{"resource": "*"}]
                if version.get("freshness") == "Stale"
                else version.get("resources", [])
            )
        }

    def list(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        resume: bool = False,
    ) -> Listing:
        """Call `discover` first.

        `resume` is for a list that no watch follows: an expired page token continues on newer
        data, and each page is fetched while the one before is being used.
        """
        version = self._served.get(resource, resource.versions[0])
        kind = {
            "apiVersion": f"{resource.kind.group}/{version}".lstrip("/"),
            "kind": resource.kind.name,
        }
        query = _selector(resource) | ({"labelSelector": labels} if labels else {})
        query |= {"fieldSelector": fields} if fields else {}
        return Listing(self, self.path(resource, namespace), query, kind, resume=resume)

    def watch(self, resource: Resource, resource_version: str, seconds: int) -> Iterator[Json]:
        """Events, until the server ends the watch after `seconds`.

        Only the server enforces that time, so a dead connection is given up a little later.
        """
        query = _selector(resource) | {
            "watch": "true",
            "resourceVersion": resource_version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
        }
        deadline = time.monotonic() + seconds + min(seconds, 15)
        response = self._open("GET", self.path(resource), query, None, {}, deadline)
        if response.status != 200:
            self._read(response)
        try:
            pending = bytearray()
            for chunk in response.stream(None):
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    yield from map(_event, lines)
        except (*_TRANSPORT_ERRORS, orjson.JSONDecodeError) as error:
            raise ApiError(0, f"the watch of {resource} broke: {error}") from None
        finally:
            response.close()
            response.release_conn()

    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None,
        body: Any,
        headers: dict[str, str],
        deadline: float,
    ) -> Any:
        if not self.throttle.take(deadline - time.monotonic()):
            raise ApiError(0, "servegate's own limit on API calls (--qps, --burst) is used up")
        try:
            return self._connection.open(
                method,
                path + (f"?{urlencode(query)}" if query else ""),
                {"Accept": "application/json"} | headers,
                None if body is None else orjson.dumps(body),
                max(deadline - time.monotonic(), 0.01),
            )
        except NoCredential as error:
            raise ApiError(401, str(error)) from None
        except _TRANSPORT_ERRORS as error:
            raise self._no_answer(error) from None

    def _read(self, response: Any, decode: Callable[[bytes], Any] = orjson.loads) -> Json:
        try:
            raw = response.read()
        except _TRANSPORT_ERRORS as error:
            raise self._no_answer(error) from None
        finally:
            response.release_conn()
        try:
            answer = decode(raw) if response.status < 300 else orjson.loads(raw)
        except (orjson.JSONDecodeError, msgspec.DecodeError):
            answer = None
        if response.status < 300 and isinstance(answer, dict):
            return answer
        body = answer if isinstance(answer, dict) else {}
        if (asked := response.headers.get("Retry-After", "")).isdecimal():
            body["retryAfter"] = max(int(asked), 1)
        message = text(body, "message") or f"{self.host} answered {response.status}, not in JSON"
        raise ApiError(response.status, message, body)

    def _no_answer(self, error: Exception) -> ApiError:
        cause = getattr(error, "reason", None) or error.__cause__ or error
        return ApiError(0, f"no answer from {self.host}: {' '.join(str(cause).split())}")


def _warning_in(header: str) -> str:
    """The text of `299 - "text"`, which is sent in UTF-8 and read as Latin-1."""
    quoted = header.encode("latin-1").decode(errors="replace").partition('"')[2].removesuffix('"')
    return re.sub(r"\\(.)", r"\1", quoted)


def _event(line: bytearray) -> Json:
    event: Json = orjson.loads(line)
    if event.get("type") == "ERROR":
        raise ApiError(event["object"].get("code", 0), text(event, "object", "message"))
    return event


def _selector(resource: Resource) -> Json:
    return {"fieldSelector": f"metadata.name={resource.only}"} if resource.only else {}


def _root(resource: Resource, version: str) -> str:
    group = resource.kind.group
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


def _path(resource: Resource, version: str, namespace: str, name: str) -> str:
    scope = ["namespaces", namespace] if namespace and resource.namespaced else []
    parts = [*scope, resource.plural, *([name] if name else [])]
    return "/".join([_root(resource, version), *(quote(part, safe="") for part in parts)])
