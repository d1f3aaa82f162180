"""Choosing which of the pulled CRDs to validate against."""

from servegate.objects.raw import Kind
from servegate.objects.versions import Version, VersionRange, dotted
from servegate.schemas import cache
from servegate.schemas.definition import Definition


def release_to_pull(kind: Kind, release: VersionRange) -> Version | None:
    """The newest known release in the range, or None if the cache has it."""
    known = [last for last in release.project.releases if release.lowest <= last <= release.highest]
    version = known[-1] if known else release.lowest
    return None if version in cache.pulled_releases(kind) else version


def pulled_definition(kind: Kind, release: VersionRange) -> Definition | None:
    """The release's pulled CRD, or else the next newer, or the newest: later CRDs refuse less."""
    at_hand = cache.pulled_releases(kind)
    if not at_hand:
        return None
    inside = [version for version in at_hand if release.lowest <= version <= release.highest]
    newer = [version for version in at_hand if version > release.highest]
    version = (inside or newer[:1] or at_hand)[-1]
    # A line such as 1.8 is named by its last release, whose CRD has the fields of them all.
    ends_line = release.lowest[:2] == release.highest[:2] and version in release.project.releases
    certain = release.known and bool(inside) and (release.lowest == release.highest or ends_line)
    origin = f"of {release.project.title} {dotted(version)}"
    return Definition(cache.read_pulled(kind, version), origin, certain)
