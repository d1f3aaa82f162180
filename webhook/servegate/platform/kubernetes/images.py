"""The parts of an image reference that say which program it is, and which release."""

from servegate.objects.memoize import remembered


@remembered
def image_name(image: str) -> str:
    """The last part of the path: `flagger` in `ghcr.io/fluxcd/flagger:1.44.0`."""
    return _last_part(image).partition(":")[0]


def image_tag(image: str) -> str:
    return _last_part(image).partition(":")[2]


def _last_part(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2]
