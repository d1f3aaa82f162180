"""Telling an ordinary Pod from the API server, by the address that a review comes from.

No Pods are watched or kept: the API server is asked about an address when it first calls. Only
an address that is known to be an ordinary Pod's is refused.
"""

import asyncio
import ipaddress
import logging
import re
import time
from collections import OrderedDict
from copy import copy
from dataclasses import dataclass
from typing import Any

import msgspec

from servegate.controller.access import API_SERVERS, PODS
from servegate.identity import DEFAULT_NAMESPACE
from servegate.kube.client import Client
from servegate.kube.throttle import Throttle
from servegate.objects.raw import (
    Json,
    integer,
    is_terminating,
    mapping,
    mappings,
    name_of,
    namespace_of,
    sequence,
    text,
)
from servegate.server.options import Options

log = logging.getLogger(__name__)


# The priority of system-cluster-critical. User-defined classes cannot come near it.
_CRITICAL_PRIORITY = 2_000_000_000
# In the name of an image or a program: API servers, and the tunnels that carry their calls.
_CONTROL_PLANE = re.compile(
    r"kube-apiserver|hyperkube|\bk[03]s\b|konnectivity|network-proxy|proxy-(agent|server)"
)
_STARTING = "status.phase=Pending,status.podIP=,spec.nodeName!=,spec.hostNetwork=false"
_LOOKUP_SECONDS = 0.5
_SECONDS_BETWEEN_LOOKUPS = 0.25
# A refusal is soon checked again, because the address may pass to a Konnectivity agent.
_SHORTEST_VERDICT_SECONDS = 1.0
_LONGEST_VERDICT_SECONDS = 30.0
# For this long after its verdict expires, an allowed caller stays allowed while it is checked
# again.
_GRACE_SECONDS = 60.0
_MOST_ADDRESSES = 4096


@dataclass(frozen=True)
class _Verdict:
    # The ordinary Pod that has the address, as namespace/name. Empty for any other caller.
    pod: str
    first_seen: float
    expires: float


class _Unparsed(msgspec.Struct):
    """A list whose items are only counted."""

    items: list[msgspec.Raw] | None = None


def is_ordinary(pod: Json, trusted_namespaces: set[str]) -> bool:
    """Whether the Pod is neither an API server nor a tunnel for one. Labels are not trusted."""
    spec = mapping(pod, "spec")
    programs = (
        str(word).rpartition("/")[2]
        for container in mappings(spec, "containers")
        for word in (text(container, "image"), *sequence(container, "command")[:1])
    )
    return not (
        namespace_of(pod) in trusted_namespaces
        or spec.get("hostNetwork")
        or (integer(spec, "priority") or 0) >= _CRITICAL_PRIORITY
        or any(map(_CONTROL_PLANE.search, programs))
    )


def _has_its_address(pod: Json) -> bool:
    """A Pod that has ended still shows an address, which may be another's by now."""
    if text(pod, "status", "phase") in ("Succeeded", "Failed"):
        return False
    containers = mappings(pod, "status", "containerStatuses")
    running = any("running" in mapping(container, "state") for container in containers)
    return running or not is_terminating(pod)


class Callers:
    """Remembers which addresses belong to ordinary Pods. Use it only from the event loop."""

    def __init__(self, api: Client, options: Options) -> None:
        # With a rate limit of its own, so that busy reviews cannot use up the lookups.
        self._api = copy(api)
        self._api.throttle = Throttle()
        own = options.namespace or DEFAULT_NAMESPACE
        self._trusted = {"kube-system", own, *options.caller_namespaces}
        self._wait_seconds = options.caller_wait.total_seconds()
        self._verdicts: OrderedDict[str, _Verdict] = OrderedDict()
        self._lookups: dict[str, asyncio.Task[_Verdict]] = {}
        self._problem = ""

    async def ordinary_pod_at(self, address: str) -> str:
        """The Pod's namespace/name. Empty for any other caller, and when we cannot tell."""
        known, now = self._verdicts.get(address), time.monotonic()
        if known and now < known.expires:
            return known.pod
        # An address that was refused starts afresh: it may have passed to a Pod that is starting.
        allowed = known if known and not known.pod else None
        if address not in self._lookups:
            self._lookups[address] = asyncio.create_task(self._look_up(address, allowed))
        if allowed and now < allowed.expires + _GRACE_SECONDS:
            return ""
        # Shielded, so that a caller who hangs up does not cancel it for the others.
        return (await asyncio.shield(self._lookups[address])).pod

    async def _look_up(self, address: str, allowed: _Verdict | None) -> _Verdict:
        first_seen = allowed.first_seen if allowed else time.monotonic()
        pod = ""
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS if allowed else self._wait_seconds):
                pod = await self._identify(address, is_new=allowed is None)
            self._problem = ""
        except TimeoutError:
            log.info("could not tell in time whether %s is a Pod, so it gets reviews", address)
        except Exception as error:
            if str(error) != self._problem:
                log.warning("cannot tell whether callers are Pods, so they get reviews: %s", error)
            self._problem = str(error)
        now = time.monotonic()
        # The longer an address has been no ordinary Pod's, the less likely it is to become one.
        seconds = 0 if pod else min(now - first_seen, _LONGEST_VERDICT_SECONDS)
        verdict = _Verdict(pod, first_seen, now + max(seconds, _SHORTEST_VERDICT_SECONDS))
        self._verdicts[address] = verdict
        self._verdicts.move_to_end(address)
        if len(self._verdicts) > _MOST_ADDRESSES:
            self._verdicts.popitem(last=False)
        del self._lookups[address]
        return verdict

    async def _identify(self, address: str, *, is_new: bool) -> str:
        parsed = ipaddress.ip_address(address)
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed
        # A mesh's sidecar and `kubectl port-forward` call from loopback.
        if parsed.is_loopback or str(parsed) in await asyncio.to_thread(self._api_servers):
            return ""
        # A Pod can call a second or two before the kubelet reports its address. The order of the
        # two questions leaves no moment at which it is in neither answer.
        while True:
            may_be_unreported = is_new and await asyncio.to_thread(self._is_any_pod_starting)
            pods = await asyncio.to_thread(self._pods_at, str(parsed))
            if pods or not may_be_unreported:
                break
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKUPS)
        if pods and all(is_ordinary(pod, self._trusted) for pod in pods):
            return f"{namespace_of(pods[0])}/{name_of(pods[0])}"
        return ""

    def _api_servers(self) -> set[str]:
        found = self._api.get(API_SERVERS, "default", API_SERVERS.only, self._wait_seconds)
        endpoints = mappings(found, "endpoints")
        return {address for endpoint in endpoints for address in sequence(endpoint, "addresses")}

    def _pods_at(self, address: str) -> list[Json]:
        pods = mappings(self._pods(f"status.podIP={address}"), "items")
        return list(filter(_has_its_address, pods))

    def _is_any_pod_starting(self) -> bool:
        def count(body: bytes) -> Json:
            return {"count": len(msgspec.json.decode(body, type=_Unparsed).items or ())}

        return bool(self._pods(_STARTING, decode=count)["count"])

    def _pods(self, selector: str, **options: Any) -> Json:
        # With this resourceVersion the API server answers from memory, and does not ask etcd.
        query = {"fieldSelector": selector, "resourceVersion": "0"}
        path = self._api.path(PODS)
        return self._api.request("GET", path, query=query, patience=self._wait_seconds, **options)
