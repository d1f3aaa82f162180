"""Release numbers, as found in image tags and labels."""

import re

Version = tuple[int, int, int]

_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?(?:[-+_].*)?", re.ASCII)


def parse_version(written: str) -> Version | None:
    """`1.22`, `v1.9.1` or `1.30.3-distroless`. None for `latest` and the like."""
    match = _NUMBER.fullmatch(written)
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


def image_name(image: str) -> str:
    """The last part of the path: `flagger` in `ghcr.io/fluxcd/flagger:1.44.0`."""
    return _last_part(image).partition(":")[0]


def image_version(image: str) -> Version | None:
    return parse_version(_last_part(image).partition(":")[2])


def image_tag(image: str) -> str:
    return _last_part(image).partition(":")[2]


def _last_part(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2]
