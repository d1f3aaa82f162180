"""Which hosts may be called. An address in a manifest is a stranger's input, and allows nothing."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from urllib3.util import parse_url

from servegate.errors import InputError

_PORTS = {"http": 80, "https": 443}
_REGION = r"[a-z]{2}(-[a-z]+)+-\d+"
# Only names behind which the provider itself answers. Anyone can rent a server under other names
# of amazonaws.com, googleapis.com or windows.net.
_PROVIDERS = re.compile(
    rf"([a-z0-9.-]+\.)?s3(-fips)?(\.dualstack)?([.-]{_REGION})?\.amazonaws\.com(\.cn)?"
    r"|([a-z0-9._-]+\.)?storage\.googleapis\.com"
    r"|[a-z0-9]{3,24}\.(blob|dfs|file)\.core\.windows\.net"
    r"|((cdn-lfs[a-z0-9-]*|[a-z0-9-]+\.xethub)\.)?(huggingface|hf)\.co"
)
_PATTERN = re.compile(r"(\*\.)?([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::(\d{1,5}))?")
_LONGEST_HOST = 253
# Libraries that parse a URL again would read these differently, and reach another host.
_AMBIGUOUS = re.compile(r"^[^/]*//[^/?#]*[^!-\[\]-~]|[\x00-\x1f\x7f]")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return self.host if self.port == _PORTS[self.scheme] else f"{self.host}:{self.port}"


def origin_of(url: str) -> Origin | None:
    """None unless it is an http or https URL that every parser reads alike."""
    try:
        parts = parse_url(url)
    except ValueError:
        return None
    if _AMBIGUOUS.search(url) or parts.scheme not in _PORTS or not parts.host:
        return None
    if len(parts.host) > _LONGEST_HOST or "%" in parts.host:
        return None
    port = _PORTS[parts.scheme] if parts.port is None else parts.port
    return Origin(parts.scheme, parts.host.removesuffix("."), port)


class HostPattern(NamedTuple):
    host: str
    # None for any.
    port: int | None
    # It stands for the names below the host, and not for the host itself.
    is_wildcard: bool

    def matches(self, origin: Origin) -> bool:
        is_below = origin.host.endswith(f".{self.host}")
        is_named = is_below if self.is_wildcard else origin.host == self.host
        return is_named and self.port in (None, origin.port)


def parse_host_pattern(written: str) -> HostPattern:
    match = _PATTERN.fullmatch(written.lower())
    if match is None or int(match[3] or 0) > 65535:
        raise InputError(f"--allow-host: {written!r} is not HOST, HOST:PORT or *.DOMAIN")
    return HostPattern(match[2], int(match[3]) if match[3] else None, bool(match[1]))


class Hosts:
    def __init__(self, own_urls: Iterable[str] = (), patterns: Iterable[HostPattern] = ()) -> None:
        """`own_urls` are those that the caller has named, in a flag or in the environment."""
        self._own = set(filter(None, map(origin_of, own_urls)))
        self._patterns = tuple(patterns)

    def allows(self, url: str) -> bool:
        if (origin := origin_of(url)) is None:
            return False
        is_secure = (origin.scheme, origin.port) == ("https", 443)
        return (
            origin in self._own
            or (is_secure and _PROVIDERS.fullmatch(origin.host) is not None)
            or self.is_listed(origin)
        )

    def is_listed(self, origin: Origin) -> bool:
        """Whether --allow-host names it."""
        return any(pattern.matches(origin) for pattern in self._patterns)
