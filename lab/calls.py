"""The calls that the API server makes to servegate, by its own count."""

import re
from collections import Counter
from collections.abc import Callable

from lab.cluster import LocalCluster

_SAMPLE = re.compile(
    rb'^apiserver_admission_webhook_request_total\{.*name="(\S+?)\.servegate\.io".*\} (\S+)$',
    re.MULTILINE,
)


def _calls(cluster: LocalCluster) -> Counter[str]:
    def samples(body: bytes) -> dict[str, list[tuple[bytes, bytes]]]:
        return {"found": _SAMPLE.findall(body)}

    calls: Counter[str] = Counter()
    for name, count in cluster.api.request("GET", "/metrics", decode=samples)["found"]:
        calls[name.decode()] += int(float(count))
    return calls


def calls_during(cluster: LocalCluster, writes: Callable[[], object]) -> Counter[str]:
    """By webhook, such as `models.validate`."""
    before = _calls(cluster)
    writes()
    return _calls(cluster) - before
