"""Durations as the controllers read them, with Go's `time.ParseDuration`."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(r"(\d++\.?+\d*+|\.\d++)(ns|us|µs|μs|ms|s|m|h)", re.ASCII)
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_TERM.pattern})++)", re.ASCII)
# A duration is a signed 64-bit count of nanoseconds.
_LONGEST = 2**63 / 1e9


def parse_duration(written: str) -> float | None:
    """The seconds in `1m30s`. None for what Go rejects, such as `5sec`, `1d` or `30`."""
    if not _DURATION.fullmatch(written):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _TERM.findall(written))
    if seconds >= _LONGEST:
        return None
    return -seconds if written.startswith("-") else seconds
