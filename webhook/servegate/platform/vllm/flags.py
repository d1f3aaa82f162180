"""The flags of each release of vLLM, from `releases.toml`, and what `flags.toml` says of some."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import msgspec

from servegate.objects.versions import Version, releases
from servegate.platform.kubernetes.images import image_name, image_tag

_PLAIN_TAG = re.compile(
    r"v?(\d{1,3}\.\d{1,3})\.(\d{1,3})(?:\.(?:post)?\d|-(?:cu\d+|x86_64|aarch64))*"
)
# Others, such as LMCache, publish an image of this name with version numbers of their own.
_OWN_IMAGE = re.compile(r"(^|/)vllm/vllm-openai[^/]*$")
# llm-d's images for other devices are built on other releases of vLLM.
_LLM_D = ("llm-d-cuda", "llm-d-aws")


class Values(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    takes: Literal["nothing", "json", "fraction", "count", "choice"]
    choices: tuple[str, ...] = ()
    needs: str = ""
    # Earlier releases take other values too.
    since: str = ""
    # So does this one release.
    except_in: str = ""


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    llm_d: dict[str, str]
    values: dict[str, Values]
    instead: dict[str, str]


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text("utf-8"))


@cache
def table() -> _Table:
    return msgspec.convert(_load("flags.toml"), _Table)


@cache
def by_release() -> dict[Version, frozenset[str]]:
    """The long flags of each release whose parser was read, oldest first."""
    found: dict[Version, frozenset[str]] = {}
    names: frozenset[str] = frozenset()
    for release, changes in _load("releases.toml").items():
        added, removed = (changes.get(key, "").split() for key in ("added", "removed"))
        found[releases(release)[0]] = names = names.union(added).difference(removed)
    return found


@cache
def ever_known() -> frozenset[str]:
    return frozenset[str]().union(*by_release().values())


def release_in(image: str) -> Version | None:
    """The release of vLLM in an image. None unless the image's name and tag tell it."""
    tag = _PLAIN_TAG.fullmatch(image_tag(image))
    if tag and _OWN_IMAGE.search(image):
        return releases(f"{tag[1]}.{tag[2]}")[0]
    if tag and image_name(image) in _LLM_D and tag[1] in table().llm_d:
        return releases(table().llm_d[tag[1]])[0]
    return None


def meanings(name: str, release: Version | None) -> list[str]:
    """The flags that a name may stand for, since vLLM accepts any start of one that is unique."""
    names = by_release().get(release) if release else None
    if names is None or name in names:
        return [name]
    return sorted(full for full in names if full.startswith(name))
