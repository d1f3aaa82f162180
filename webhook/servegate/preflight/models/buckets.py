"""What a URI of S3, GCS or Azure holds, or else the nearest that exists."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, takewhile
from posixpath import basename, dirname
from typing import NamedTuple, Protocol

from servegate.objects.wording import nearest, quoted
from servegate.platform.expansion.models import Downloader, Model
from servegate.preflight.hosts import origin_of
from servegate.preflight.http import NotAsked
from servegate.preflight.models import stores
from servegate.preflight.models.anonymous_s3 import AnonymousS3
from servegate.preflight.models.contents import MOST_FILES, Contents, Missing
from servegate.preflight.models.credentials import variable
from servegate.preflight.session import Session

_URI = re.compile(
    r"(?P<root>(?:s3://|gs://|https://(?P<account>[a-z0-9]{3,24})\.blob\.core\.windows\.net/)"
    r"(?P<bucket>[A-Za-z0-9$][\w.-]{1,221}))(?:/(?P<key>.*))?",
    re.ASCII,
)
_AWS = re.compile(r"(.+\.)?s3([.-][a-z0-9.-]+)?\.amazonaws\.com(\.cn)?")
_REGION = re.compile(r"(?<![a-z0-9])[a-z]{2}(-[a-z]+){1,2}-\d(?=\.(vpce\.)?amazonaws)")
_MOST_NEIGHBOURS, _MOST_LEVELS_UP = 2000, 4


class Bucket(Protocol):
    host: str

    def keys(self, folder: str, after: str = "") -> Iterator[tuple[str, int]]:
        """The keys and their sizes, at any depth, in order. Pages are fetched as needed."""

    def size(self, key: str) -> int | None: ...

    def read(self, key: str) -> bytes: ...


class _Opened(NamedTuple):
    bucket: Bucket
    # Why the Pod may reach other storage than this.
    doubt: str = ""


def _s3(session: Session, wanted: str | None, name: str) -> _Opened:
    own = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT").rstrip("/")
    origin = origin_of(wanted or "")
    if not wanted or (origin and origin == origin_of(own)):
        is_guess = wanted is None and not own
        doubt = "a Secret may name another endpoint, which AWS_ENDPOINT_URL would tell"
        return _Opened(stores.s3(session, own, name), doubt if is_guess else "")
    if origin and _AWS.fullmatch(origin.host) and not own:
        region = _REGION.search(origin.host)
        return _Opened(stores.s3(session, "", name, region[0] if region else ""))
    if own and (not session.hosts.allows(wanted) or (origin and _AWS.fullmatch(origin.host))):
        # Such as a forwarded port, for an endpoint inside the cluster.
        return _Opened(stores.s3(session, own, name), f"the Pod asks {origin or 'another host'}")
    session.insist_on(wanted)
    return _Opened(AnonymousS3(session, wanted.rstrip("/"), name))


def contents_of(session: Session, model: Model) -> Contents:
    is_azure = model.uri.startswith("https:")
    parts = _URI.fullmatch(model.uri.partition("?")[0] if is_azure else model.uri)
    if parts is None:
        raise NotAsked("it does not start with the name of a bucket")
    key = (parts["key"] or "").strip("/")
    if key and {"", ".", ".."} & set(key.split("/")):
        raise NotAsked("its path has an empty segment, or one of dots")
    if is_azure:
        opened = _Opened(stores.azure(session, parts["account"], parts["bucket"]))
    elif model.uri.startswith("gs:"):
        opened = _Opened(stores.gcs(session, parts["bucket"]))
    else:
        opened = _s3(session, model.endpoint, parts["bucket"])
    try:
        return _listed(opened.bucket, model, parts["root"], key)
    except Missing as missing:
        if not opened.doubt:
            raise
        words = f"{missing} at {opened.bucket.host}, but {opened.doubt}"
        if not (missing.meant or missing.fix):
            # Nothing shows that this is the Pod's storage at all.
            raise NotAsked(f"it {words}") from None
        raise Missing(words, missing.meant, missing.fix, is_certain=False) from None


def _listed(bucket: Bucket, model: Model, root: str, key: str) -> Contents:
    prefix = key and f"{key}/"
    listed = list(islice(bucket.keys(key), MOST_FILES + 1))
    is_kserve = model.downloader is Downloader.KSERVE
    # Consoles make an empty object for each folder. KServe skips all empty ones, except on GCS.
    keeps_empty = not is_kserve or root.startswith("gs:")
    folders = {dirname(path) for path, _ in listed}
    files = {
        path.removeprefix(prefix): size
        for path, size in listed[:MOST_FILES]
        if path.startswith(prefix)
        and not path.endswith("/")
        and (size or (keeps_empty and path not in folders))
    }
    by_prefix = is_kserve and root.startswith("s3:") and key and not model.uri.endswith("/")
    if not files and key and (size := bucket.size(key)):
        return Contents({basename(key): size}, cache(lambda _: bucket.read(key)), is_file=True)
    strays = _strays(bucket, key) if by_prefix else {}
    if not files:
        meant, fix = _nearest(bucket, key)
        words = "holds only empty files or folders" if listed else "does not exist"
        slash = "/" if model.uri.endswith("/") else ""
        raise Missing(words, meant and f"{root}/{meant}{slash}", fix, is_certain=not strays)
    beside = {path.removeprefix(dirname(key)).lstrip("/").partition("/")[0] for path in strays}
    return Contents(
        files | {path.removeprefix(key): size for path, size in strays.items()},
        cache(lambda path: bucket.read(prefix + path if path in files else key + path)),
        is_whole=len(listed) <= MOST_FILES,
        strays=tuple(sorted(beside)),
    )


def _strays(bucket: Bucket, key: str) -> dict[str, int]:
    """KServe asks S3 for a prefix, so that `models/1` brings `models/10` too (`_download_s3`)."""
    # The caller may be allowed to list only the model's own folder.
    with suppress(NotAsked):
        following = islice(bucket.keys(dirname(key), after=key), MOST_FILES)
        alike = takewhile(lambda entry: entry[0].startswith(key), following)
        return {path: size for path, size in alike if size and not path.startswith(f"{key}/")}
    return {}


def _nearest(bucket: Bucket, key: str) -> tuple[str, str]:
    """A key or a folder that is spelt like it, or else words on what the nearest folder holds."""
    parent = key
    with suppress(NotAsked):
        for _ in range(min(key.count("/") + 1, _MOST_LEVELS_UP) if key else 0):
            parent = dirname(parent)
            prefix = parent and f"{parent}/"
            wanted = key.removeprefix(prefix)
            paths = [
                path.removeprefix(prefix).split("/")
                for path, size in islice(bucket.keys(parent), _MOST_NEIGHBOURS)
                if size
            ]
            if not paths:
                continue
            depths = range(1, wanted.count("/") + 3)
            known = sorted({"/".join(path[:depth]) for path in paths for depth in depths})
            moved = (path for path in known if path.endswith(f"/{wanted}"))
            meant = nearest(wanted, known, 0.75) or next(moved, "")
            children = quoted(sorted({path[0] for path in paths}))
            return (
                meant and prefix + meant,
                f"{repr(prefix) if prefix else 'The bucket'} holds {children}.",
            )
    return "", ""
