"""A changed file: as a diff, or in its place."""

import difflib
import io
import os

from servegate.documents.write import write_whole
from servegate.errors import InputError

_NO_LINE_END = b"\n\\ No newline at end of file\n"


def unified_diff(name: str, before: bytes, after: bytes) -> bytes:
    """For `git apply`, which compares bytes and ends lines only at a line feed."""
    old, new = (io.BytesIO(content).readlines() for content in (before, after))
    lines = difflib.diff_bytes(
        difflib.unified_diff, old, new, _label(f"a/{name}"), _label(f"b/{name}")
    )
    return b"".join(line if line.endswith(b"\n") else line + _NO_LINE_END for line in lines)


def _label(name: str) -> bytes:
    raw = os.fsencode(name.replace(os.sep, "/"))
    if name.isprintable() and '"' not in name:
        # The tab tells `patch` where a name with spaces ends.
        return raw + b"\t" * (b" " in raw)
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in raw)


def replace_file(path: str, before: bytes, after: bytes) -> None:
    """Replace a file, unless it is read-only or has changed since it was read."""
    try:
        with open(path, "r+b") as current:
            if current.read() != before:
                raise InputError(f"{path} changed meanwhile, and is left as it is")
            owner = os.fstat(current.fileno())
        write_whole(path, after)
        # Root, as in a container, would otherwise take the file from its owner.
        if os.stat(path).st_uid == 0 != owner.st_uid:
            os.chown(path, owner.st_uid, owner.st_gid)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
