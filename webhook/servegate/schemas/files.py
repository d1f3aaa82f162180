"""The CRDs that `--crds` names. Each is megabytes of YAML, so it is parsed once, if at all."""

import contextlib
import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from servegate.documents.checkout import Checkout, refuse_escaping_link
from servegate.documents.read import SUFFIXES, read_paths
from servegate.errors import InputError
from servegate.objects.raw import Kind
from servegate.schemas import cache
from servegate.schemas.definition import CRD_KIND, Definition, Schema, schema_of


class CrdFiles:
    def __init__(self, paths: Iterable[str]) -> None:
        self._files = [file for path in paths for file in _files_at(Path(path))]

    def find(self, kind: Kind) -> Definition | None:
        """The last one wins, as when the files are applied in order."""
        for file in reversed(self._files):
            if file.mentions(kind.group) and file.mentions(kind.name):
                for schema in reversed(file.schemas):
                    if schema.of == kind:
                        return Definition(schema, f"in {file.path.name}", certain=True)
        return None


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            refuse_escaping_link(path)
            self._raw = path.read_bytes()
        except OSError as error:
            raise InputError(f"--crds: {path}: {error.strerror}") from None
        self._letters = self._raw.replace(b"\0", b"")  # UTF-16 puts a NUL beside each ASCII letter.

    def mentions(self, word: str) -> bool:
        return word.encode() in self._letters

    @cached_property
    def schemas(self) -> list[Schema]:
        kept = cache.folder() / "parsed" / f"{hashlib.sha256(self._raw).hexdigest()}.json"
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(kept.read_bytes(), type=list[Schema])
        inputs = read_paths([str(self.path)])
        if inputs.problems:
            raise InputError("\n".join(f"--crds: {problem}" for problem in inputs.problems))
        schemas = [
            schema for document in inputs.documents if (schema := schema_of(document.object))
        ]
        # Only time is lost where the cache cannot be written.
        with contextlib.suppress(OSError):
            cache.write(kept, msgspec.json.encode(schemas))
        return schemas


def _files_at(path: Path) -> list[_File]:
    refuse_escaping_link(path)
    own = filter(Checkout.around(path).has_file, path.rglob("*"))
    inside = sorted(file for file in own if file.suffix in SUFFIXES)
    files = [_File(file) for file in (inside if path.is_dir() else [path])]
    found = [file for file in files if file.mentions(CRD_KIND.name)]
    if not any(file.mentions(f"{CRD_KIND.group}/v1") for file in found):
        raise InputError(f"--crds: {path} holds no {CRD_KIND.name}")
    return found
