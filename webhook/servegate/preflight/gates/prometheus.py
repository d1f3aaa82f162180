"""Reaching the Prometheus that a query is for, and reading its HTTP API."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson

from servegate.kube.client import ApiError, Client
from servegate.objects.fields import Field
from servegate.objects.raw import Json
from servegate.platform.expansion.addresses import parse_url
from servegate.platform.expansion.gates import TENANT_HEADER, Query
from servegate.platform.kubernetes.service_hosts import service_of
from servegate.platform.promql.syntax import UNKNOWN
from servegate.preflight.hosts import origin_of
from servegate.preflight.http import MOST_BYTES, NotAsked
from servegate.preflight.session import Session

# Prometheus refuses a range query of more steps (`web/api/v1/api.go`).
MOST_POINTS = 11_000
# A manifest's path may only be a prefix: nothing in it ends the path early or climbs out of it.
_PREFIX = re.compile(r"(/[A-Za-z0-9_][A-Za-z0-9_.:-]*+)*+")
_TENANT = re.compile(r"[A-Za-z0-9!_.*'()|-]{0,150}")
# Proxies commonly refuse a longer request line.
_LONGEST_GET = 4000
_LONGEST_ERROR = 300

# From a path under /api/v1, parameters and headers, to the status and the body.
_Send = Callable[[str, Json, dict[str, str]], tuple[int, bytes]]


class Refused(NotAsked):
    """The server understood the request, and cannot evaluate the query."""


class Series(NamedTuple):
    labels: dict[str, str]
    # Each is a time and a value.
    samples: list[tuple[float, float]]


class Prometheus:
    """Each question is asked once a run, and about the same moment."""

    def __init__(self, session: Session, name: str, send: _Send, tenant: str) -> None:
        self.now, self.since = math.floor(session.now), session.since
        self._session, self._name, self._send, self._tenant = session, name, send, tenant

    def instant(self, query: str) -> list[Series]:
        return self._series(self._ask("query", {"query": query, "time": self.now}))

    def over(self, query: str, start: float, end: float, step: float) -> list[Series]:
        asked = {"query": query, "start": start, "end": end, "step": step}
        return self._series(self._ask("query_range", asked))

    def labels(self, selector: str) -> list[str]:
        """The label names of the series that the selector has matched since `--since`."""
        return self._names("labels", selector)

    def values(self, label: str, selector: str = "") -> list[str]:
        """A label's values since `--since`, in the selected series or else in all."""
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label):
            # Prometheus 3 takes any other name in this escaping.
            label = "U__" + re.sub(
                r"[^A-Za-z0-9]", lambda m: "__" if m[0] == "_" else f"_{ord(m[0]):x}_", label
            )
        return self._names(f"label/{label}/values", selector)

    def _names(self, path: str, selector: str) -> list[str]:
        asked: Json = {"start": self.now - self.since, "end": self.now}
        names = self._ask(path, asked | ({"match[]": selector} if selector else {}))
        return [name.text for name in Field(names)]

    def _series(self, data: Any) -> list[Series]:
        try:
            if data["resultType"] == "scalar":
                return [Series({}, [_sample(data["result"])])]
            found = [
                Series(
                    {str(key): str(value) for key, value in item["metric"].items()},
                    [*map(_sample, item["values"] if "values" in item else [item["value"]])],
                )
                for item in data["result"] or ()
            ]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NotAsked(f"{self._name} answers with something else than numbers") from None
        return [series for series in found if series.samples]

    def _ask(self, path: str, asked: Json) -> Any:
        key = (self._name, self._tenant, path, *asked.items())
        return self._session.once(key, partial(self._data, path, asked))

    def _data(self, path: str, asked: Json) -> Any:
        status, body = self._send(
            path, asked, {TENANT_HEADER: self._tenant} if self._tenant else {}
        )
        try:
            answer = Field(orjson.loads(body))
        except orjson.JSONDecodeError:
            answer = Field(None)
        if status == 200 and answer["status"].text == "success":
            return answer["data"].value
        kind, error = answer["errorType"].text, answer["error"].text[:_LONGEST_ERROR]
        if kind in ("bad_data", "execution") and "query" in asked:
            raise Refused(error)
        if kind:
            raise NotAsked(f"{self._name} answers: {error}")
        if answer["kind"].text == "Status":
            why = answer["message"].text[:_LONGEST_ERROR]
            raise NotAsked(f"the API server does not reach {self._name} ({why}); pass --prometheus")
        if status in (401, 403):
            raise NotAsked(
                f"{self._name} answers {status}; pass --prometheus with a login in the URL, "
                "or with a token in SERVEGATE_PROMETHEUS_TOKEN"
            )
        raise NotAsked(f"{self._name} answers {status}, and not as Prometheus does")


def _sample(pair: Any) -> tuple[float, float]:
    time, value = pair
    if not math.isfinite(time):
        raise ValueError
    return time, float(value)


def prometheus_for(query: Query, session: Session) -> Prometheus:
    """The server for a query. Raises NotAsked unless the caller chose it or it is in-cluster."""
    if UNKNOWN in query.tenant or not _TENANT.fullmatch(query.tenant):
        raise NotAsked(f"its {TENANT_HEADER} is unknown, or is no tenant's name")
    return Prometheus(session, *_route(query, session), query.tenant)


def _route(query: Query, session: Session) -> tuple[str, _Send]:
    if session.prometheus:
        return str(origin_of(session.prometheus)), partial(_direct, session, session.prometheus)
    if not query.address or UNKNOWN in query.address:
        raise NotAsked("the address of its Prometheus is unknown; pass --prometheus")
    url, origin = parse_url(query.address), origin_of(query.address)
    if url is None or origin is None or not _PREFIX.fullmatch(prefix := url.path.rstrip("/")):
        raise NotAsked("the address of its Prometheus is not a plain URL; pass --prometheus")
    # Not `allows`, which admits the storage providers too.
    if session.hosts.is_listed(origin):
        return f"{origin}{prefix}", partial(_direct, session, f"{origin.scheme}://{origin}{prefix}")
    if session.api is None or (host := service_of(url.host, query.caller())) is None:
        raise NotAsked(
            f"{origin} is not an allowed host; pass --prometheus or --allow-host {origin}"
        )
    service = f"{origin.scheme}:{host.name}:{origin.port}"
    root = f"/api/v1/namespaces/{host.namespace}/services/{service}/proxy{prefix}"
    name = f"Service {host.namespace}/{host.name}:{origin.port}{prefix}"
    return name, partial(_proxied, session, session.api, root)


def _direct(
    session: Session, base: str, path: str, asked: Json, headers: dict[str, str]
) -> tuple[int, bytes]:
    root, _, own = base.partition("?")
    url, form = f"{root.rstrip('/')}/api/v1/{path}?", urlencode(asked)
    posts = len(form) > _LONGEST_GET and "query" in asked
    response = session.http.request(
        "POST" if posts else "GET",
        url + "&".join(filter(None, (own, "" if posts else form))),
        headers=headers,
        form=asked if posts else None,
        credential=session.prometheus_credential,
    )
    return response.status, response.body


def _proxied(
    session: Session, api: Client, root: str, path: str, asked: Json, headers: dict[str, str]
) -> tuple[int, bytes]:
    try:
        return api.proxied(
            f"{root}/api/v1/{path}", asked, headers, session.seconds_left(), MOST_BYTES
        )
    except ApiError as error:
        raise NotAsked(f"through the API server's proxy, {error}") from None
