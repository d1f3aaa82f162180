"""A repository of the Hugging Face Hub.

The library finds the caller's token and builds addresses. Requests go through the guarded client,
since the library's own follows redirects.
"""

from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from huggingface_hub import get_token, hf_hub_url
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from servegate.objects.raw import integer, mappings, text
from servegate.objects.wording import nearest, quoted
from servegate.platform.expansion.models import Model
from servegate.preflight.hosts import origin_of
from servegate.preflight.http import Credential, NotAsked, Response
from servegate.preflight.models.contents import (
    MOST_FILES,
    MOST_METADATA_BYTES,
    Contents,
    Missing,
    whole_number,
)
from servegate.preflight.models.credentials import variable
from servegate.preflight.session import Session

_HUB = "https://huggingface.co"
_MOST_SIZES_ASKED = 200


class Repository(NamedTuple):
    # Why it cannot be downloaded without a token. It completes "URI ...".
    restriction: str
    # None if the caller's token cannot see the repository either.
    contents: Contents | None


def _token(endpoint: str) -> Credential | None:
    try:
        token = get_token()
    except (OSError, ValueError):
        raise NotAsked("your Hugging Face token cannot be read") from None
    return Credential(endpoint, {"Authorization": f"Bearer {token}"}) if token else None


def repository_of(session: Session, model: Model) -> Repository:
    name, _, revision = model.uri.removeprefix("hf://").partition(":")
    try:
        validate_repo_id(name)
    except HFValidationError:
        raise NotAsked("it is not the name of a repository") from None
    own = variable("HF_ENDPOINT").rstrip("/") or _HUB
    endpoint = (model.endpoint or own).rstrip("/")
    session.insist_on(endpoint)
    is_own = origin_of(endpoint) == origin_of(own)
    endpoint = own if is_own else endpoint
    token = _token(own) if is_own else None
    api = f"{endpoint}/api/models/{name}"
    url = f"{api}/revision/{quote(revision or 'main', safe='')}?blobs=true"
    # First as a Pod without a token would ask.
    answer = session.http.request("GET", url)
    is_hidden = _is_hidden(answer)
    if is_hidden and token:
        answer = session.http.request("GET", url, credential=token)
    if _is_hidden(answer):
        return Repository("is private or does not exist", None)
    if answer.headers.get("X-Error-Code") == "RevisionNotFound":
        refs = session.http.request("GET", f"{api}/refs", credential=token if is_hidden else None)
        known = [
            text(ref, "name") for key in ("branches", "tags") for ref in mappings(refs.json(), key)
        ]
        meant = nearest(revision, known)
        fix = f"The repository has {quoted(known)}." if known else ""
        raise Missing("names a revision that does not exist", meant and f"hf://{name}:{meant}", fix)
    described = answer.json()
    if answer.status != 200 or not isinstance(described, dict) or "siblings" not in described:
        raise NotAsked(f"{origin_of(endpoint)} answers {answer.status}, with no list of files")
    restriction = "is private" if is_hidden else "is gated" if described.get("gated") else ""
    commit = text(described, "sha") or revision or None

    def ask(method: str, path: str) -> Response:
        address = hf_hub_url(name, path, revision=commit, endpoint=endpoint)
        credential = token if restriction else None
        file = session.http.request(
            method, address, credential=credential, most_bytes=MOST_METADATA_BYTES
        )
        if file.status != 200:
            hint = "; set HF_TOKEN to a token that may read it" if restriction else ""
            raise NotAsked(f"{origin_of(endpoint)} answers {file.status} for {path!r}{hint}")
        return file

    def size_of(path: str) -> int | None:
        with suppress(NotAsked):
            length = ask("HEAD", path).headers.get("Content-Length")
            return None if length is None else whole_number(length)
        return None

    listed = mappings(described, "siblings")
    sizes = {text(file, "rfilename"): integer(file, "size") for file in listed[:MOST_FILES]}
    # A mirror may list no sizes.
    unsized = [path for path, size in sizes.items() if size is None][:_MOST_SIZES_ASKED]
    sizes |= dict(zip(unsized, session.map(size_of, unsized), strict=True))
    contents = Contents(
        {path: size or 0 for path, size in sizes.items()},
        cache(lambda path: ask("GET", path).body),
        is_whole=len(listed) <= MOST_FILES,
        has_sizes=None not in sizes.values(),
    )
    return Repository(restriction, contents)


def _is_hidden(answer: Response) -> bool:
    """The Hub answers alike for a repository that is private and one that does not exist."""
    return answer.status == 401 or answer.headers.get("X-Error-Code") == "RepoNotFound"
