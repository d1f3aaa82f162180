"""The one HTTP client for everything but the API server."""

import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode, urljoin
from urllib.request import getproxies_environment, proxy_bypass

import orjson
import urllib3
from urllib3.util import parse_url

from servegate import __version__
from servegate.engine.cluster import Unreadable
from servegate.kube.prefetch import begun
from servegate.preflight.hosts import Hosts, Origin, origin_of

MOST_BYTES = 16 * 2**20
MOST_AT_ONCE = 8
MOST_REDIRECTS = 5
REQUEST_SECONDS = 20.0
_CONNECT_SECONDS = 5.0
_CHUNK = 64 * 1024
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
OUT_OF_TIME = "the time of --timeout is used up"


class NotAsked(Unreadable):
    """A question stays open. The text says why, and is shown to the user."""


class Credential(NamedTuple):
    # The headers go only to this URL's scheme, host and port. It must be the caller's own choice.
    url: str
    headers: Mapping[str, str]


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    # After redirects.
    url: str

    def json(self) -> Any:
        """None if the body is not JSON."""
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            return None


def refusal(url: str) -> str:
    """Why a URL is not called. It quotes only the host, since the rest may hold a token."""
    if (origin := origin_of(url)) is None:
        return "the address is not a plain http or https URL"
    return f"{origin} is not an allowed host; pass --allow-host {origin}"


class Http:
    def __init__(self, hosts: Hosts, deadline: float) -> None:
        """`deadline` is by `time.monotonic`."""
        self._hosts, self._deadline = hosts, deadline
        self._slots = threading.BoundedSemaphore(MOST_AT_ONCE)
        self._pools: dict[str, urllib3.PoolManager] = {}

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.clear()

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        form: Mapping[str, Any] | None = None,
        credential: Credential | None = None,
        most_bytes: int = MOST_BYTES,
        truncate: bool = False,
        seconds: float = REQUEST_SECONDS,
    ) -> Response:
        """The answer, whatever its status, or NotAsked. Nothing secret may be in `headers`.

        With `truncate` a longer body is cut at `most_bytes`, and is no error.
        """
        body = None if form is None else urlencode(form, doseq=True).encode()
        for hop in range(MOST_REDIRECTS + 1):
            origin = origin_of(url)
            if origin is None or not self._hosts.allows(url):
                raise NotAsked(f"{'after a redirect, ' if hop else ''}{refusal(url)}")
            sent = {"User-Agent": f"servegate/{__version__}", **(headers or {})}
            if body is not None:
                sent["Content-Type"] = "application/x-www-form-urlencoded"
            if credential and origin_of(credential.url) == origin:
                sent |= credential.headers
            call = _Call(method, url, origin, sent, body, most_bytes, truncate)
            response = self._within(seconds, call)
            location = response.headers.get("Location")
            if response.status not in (301, 302, 303, 307, 308) or not location:
                return response
            try:
                url = urljoin(url, location)
            except ValueError:
                raise NotAsked(f"{origin} redirects to something that is no URL") from None
            if response.status == 303 and method != "HEAD":
                method, body = "GET", None
        raise NotAsked(f"{origin} redirects more than {MOST_REDIRECTS} times")

    def _within(self, seconds: float, call: "_Call") -> Response:
        """Send on a thread: no socket timeout bounds a name lookup or trickling headers."""
        if not self._slots.acquire(timeout=max(self._deadline - time.monotonic(), 0)):
            raise NotAsked(OUT_OF_TIME)
        try:
            if (left := min(seconds, self._deadline - time.monotonic())) <= 0:
                raise NotAsked(OUT_OF_TIME)
            deadline = time.monotonic() + left
            return begun(lambda: self._send(call, deadline)).result(left)
        except TimeoutError:
            raise NotAsked(f"{call.origin} did not answer in time") from None
        finally:
            self._slots.release()

    def _send(self, call: "_Call", deadline: float) -> Response:
        left = max(deadline - time.monotonic(), 0.01)
        try:
            response = self._pool_for(call.origin).urlopen(
                call.method,
                parse_url(call.url)._replace(auth=None, fragment=None).url,
                redirect=False,
                headers=call.headers,
                body=call.body,
                timeout=urllib3.Timeout(connect=min(left, _CONNECT_SECONDS), read=left),
                preload_content=False,
                # No compression is asked for, so none can multiply the size.
                decode_content=False,
            )
            try:
                body = _read(response, call, deadline)
            except BaseException:
                response.close()
                raise
            finally:
                response.release_conn()
        except urllib3.exceptions.ReadTimeoutError:
            raise TimeoutError from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = " ".join(str(error.__cause__ or error).split())[:200]
            raise NotAsked(f"no answer from {call.origin}: {cause}") from None
        except ValueError:
            # The error's own text would quote the header, which may be a token.
            raise NotAsked(f"a header for {call.origin} has a forbidden character") from None
        return Response(response.status, response.headers, body, call.url)

    def _pool_for(self, origin: Origin) -> urllib3.PoolManager:
        is_direct = origin.host in _LOOPBACK or proxy_bypass(str(origin))
        address = "" if is_direct else getproxies_environment().get(origin.scheme, "")
        if address not in self._pools:
            self._pools.setdefault(address, _new_pool(address))
        return self._pools[address]


class _Call(NamedTuple):
    method: str
    url: str
    origin: Origin
    headers: dict[str, str]
    body: bytes | None
    most_bytes: int
    truncate: bool


def _read(response: urllib3.BaseHTTPResponse, call: _Call, deadline: float) -> bytes:
    body = bytearray()
    while chunk := response.read1(_CHUNK, decode_content=False):
        body += chunk
        if len(body) > call.most_bytes:
            if not call.truncate:
                raise NotAsked(f"{call.origin} answers with more than {call.most_bytes:,} bytes")
            response.close()
            return bytes(body[: call.most_bytes])
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)


def _new_pool(proxy_address: str) -> urllib3.PoolManager:
    if not proxy_address:
        return urllib3.PoolManager(retries=False, maxsize=MOST_AT_ONCE)
    proxy = parse_url(proxy_address if "://" in proxy_address else f"http://{proxy_address}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth) if proxy.auth else None)
    url = proxy._replace(auth=None).url
    return urllib3.ProxyManager(url, proxy_headers=login, retries=False, maxsize=MOST_AT_ONCE)
