"""How we know a fact about a cluster, and which releases a program in it may be.

No denial and no patch that depends on the release may rest on an assumption. So a release is a
range, and `has` and `lacks` answer yes only for what holds in all of it.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import reduce
from typing import NamedTuple

Version = tuple[int, int, int]
FIRST: Version = (0, 0, 0)
_ANY = 10**9
LAST: Version = (_ANY, 0, 0)

_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?(?:[-+_].*)?", re.ASCII)
# How far a project may have got since its table was written. A number beyond is somebody's build.
_MAINTAINED_LINES = 3
_FUTURE_PATCHES = 12
_FUTURE_LINES = 30


class Basis(StrEnum):
    DECLARED = "declared"  # by a flag or a policy
    OBSERVED = "observed"  # read from an object
    ASSUMED = "assumed"  # a default that stands in for what we could not see


class Feature(NamedTuple):
    """A behaviour that some releases have."""

    since: Version = FIRST
    # The first release that no longer has it.
    until: Version | None = None

    @property
    def first(self) -> str:
        """The first release with it, for a message: `1.6` or `1.8.3`."""
        return dotted(self.since).removesuffix(".0")


@dataclass(frozen=True, slots=True)
class VersionRange:
    """The releases that a program may be, from `lowest` to `highest`."""

    project: "Project"
    lowest: Version = FIRST
    highest: Version = LAST
    basis: Basis = Basis.ASSUMED
    # As people would write it: `1.8.3`, `1.8` or `1.7.2 or 1.8.3`. Empty where it is unknown.
    number: str = ""
    # Where it was seen or declared, or why it is unknown.
    evidence: str = ""

    def has(self, feature: Feature) -> bool:
        """Whether every release in the range has the feature. In doubt, `lacks` is false too."""
        lasts = feature.until is None or self.highest < feature.until
        return self.known and feature.since <= self.lowest and lasts

    def lacks(self, feature: Feature) -> bool:
        gone = feature.until is not None and feature.until <= self.lowest
        return self.known and (self.highest < feature.since or gone)

    @property
    def known(self) -> bool:
        return self.basis is not Basis.ASSUMED

    @property
    def is_newer(self) -> bool:
        """Whether the program may be newer than any release that we know."""
        return self.known and self.highest == LAST

    @property
    def title(self) -> str:
        return f"{self.project.title} {self.number}".strip()

    @property
    def described(self) -> str:
        """The title, and how we know."""
        return f"{self.title} ({self.evidence})" if self.known else self.title

    @property
    def caveat(self) -> str:
        """What to tell the user if it is newer than any release that we know."""
        if not self.is_newer:
            return ""
        newest = self.project.newest
        return (
            f"{self.described} is newer than {newest}, the last release that servegate knows, so"
            " what changed since is not checked"
        )

    def __or__(self, other: "VersionRange") -> "VersionRange":
        """A range that covers both, for a program that may be either."""
        if not (self.known and other.known):
            return other if self.known else self
        low, high = sorted((self, other), key=lambda release: release.lowest)
        numbers = dict.fromkeys(f"{low.number} or {high.number}".split(" or "))
        return replace(low, highest=max(low.highest, high.highest), number=" or ".join(numbers))


@dataclass(frozen=True, eq=False)
class Project:
    # As in --controller and --backend.
    name: str
    title: str
    # The last release of each line that we know, oldest first.
    releases: tuple[Version, ...]

    @property
    def newest(self) -> str:
        return dotted(self.releases[-1])

    def unknown(self, why: str = "") -> VersionRange:
        return VersionRange(self, evidence=why)

    def observed(self, evidence: str, *written: str) -> VersionRange:
        """The range that tags and labels name, ignoring any that name no release of it."""
        found = [
            release for words in written if (release := self._read(words, Basis.OBSERVED, evidence))
        ]
        if not found:
            return self.unknown(f"{evidence} names no release of {self.title}")
        narrowest = max(
            found, key=lambda release: (release.lowest, release.lowest == release.highest)
        )
        agree = all(release.highest >= narrowest.highest for release in found)
        return narrowest if agree else reduce(VersionRange.__or__, found)

    def declared(self, written: str, source: str) -> VersionRange:
        """The declared range, unknown if it is invalid. `source` completes "declared ..."."""
        evidence = f"declared {source}"
        return self._read(written, Basis.DECLARED, evidence) or self.unknown(evidence)

    def _read(self, written: str, basis: Basis, evidence: str) -> VersionRange | None:
        if not (match := _NUMBER.fullmatch(written)):
            return None
        major, minor, patch = int(match[1]), int(match[2]), match[3] and int(match[3])
        number = dotted((major, minor) if patch is None else (major, minor, int(patch)))
        newest, trusted = self.releases[-1], basis is Basis.DECLARED
        if (major, minor) > newest[:2]:
            near = major == newest[0] and minor <= newest[1] + _FUTURE_LINES
            plausible = trusted or (near and int(patch or 0) <= _FUTURE_PATCHES)
            return VersionRange(self, newest, LAST, basis, number, evidence) if plausible else None
        last = next((release for release in self.releases if release[:2] == (major, minor)), None)
        if last is None:
            return None
        most = last[2] + _FUTURE_PATCHES * (last in self.releases[-_MAINTAINED_LINES:])
        if patch is None:
            return VersionRange(
                self, (major, minor, 0), (major, minor, most), basis, number, evidence
            )
        exact = (major, minor, int(patch))
        plausible = trusted or exact[2] <= most
        return VersionRange(self, exact, exact, basis, number, evidence) if plausible else None


def is_number(written: str) -> bool:
    """`1.22`, `v1.9.1` or `1.30.3-distroless`, whatever the project."""
    return _NUMBER.fullmatch(written) is not None


def releases(written: str) -> tuple[Version, ...]:
    """Parse a list of releases such as `1.0.7 1.1.1`."""
    parts = (map(int, number.split(".")) for number in written.split())
    return tuple((major, minor, patch) for major, minor, patch in parts)


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))
