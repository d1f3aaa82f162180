"""`${VAR}`, a vault's placeholder and an encrypted value are values not yet known.

No rule knows of them. A rule that found something runs again with trial values in their place, and
its finding stands only if it is the same whatever they are.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from servegate.objects.raw import Json, annotations_of, mapping, name_of, namespace_of, text
from servegate.platform.kubernetes.deployments import runs_shell

PLACEHOLDER = re.compile(
    # OpenShift's `${{VAR}}`, Flux's `${VAR:=default}`, make's `$(VAR)` and envsubst's `$VAR`.
    r"\$\{\{[^{}\n]+\}\}|\$\{[^{}\n]+\}|\$\([A-Za-z_][\w.-]*\)|\$[A-Z][A-Z0-9_]+\b"
    # argocd-vault-plugin, vals, and the token replacement of Azure Pipelines.
    r"|<path:[^<>#\n]+#[^<>\n]+>|\b(?:secret)?ref\+[a-z0-9]+://[^\s+\"]+\+?|#\{[\w.-]+\}#"
    # A blank such as `<model-name>`, but no comparison, regex group or mistake of Helm's, nor the
    # word that KServe itself puts into a Pod's storage URI.
    r"|(?<![\w?])<(?!nil>|no value>|scheme-placeholder>)"
    r"[A-Za-z](?:(?! (?:and|or|unless) )[\w ./-]){0,80}(?<! )>"
    # SOPS.
    r"|ENC\[AES256_GCM,[^\]\s]*\]"
)
# Each placeholder has one of these, and looking for them is far cheaper than the pattern.
_PLACEHOLDER_MARKS = ("$", "<", "ref+", "#{", "ENC[")
# With this annotation, argocd-vault-plugin also fills in `<key>`.
_VAULT_PATH = "avp.kubernetes.io/path"
_WITH_VAULT_KEYS = re.compile(rf"{PLACEHOLDER.pattern}|<[^<>\n]+>")
# One of each type that a field may want. None stands for a name.
_TRIAL_VALUES = (None, 7, "7m", True)


def is_encrypted(obj: Any) -> bool:
    return bool(text(obj, "sops", "mac"))


def as_applied(obj: Json) -> Json:
    """Without the metadata of SOPS, which decryption removes."""
    return {key: value for key, value in obj.items() if key != "sops"} if is_encrypted(obj) else obj


def _placeholder_in(obj: Json) -> re.Pattern[str]:
    return _WITH_VAULT_KEYS if _VAULT_PATH in annotations_of(obj) else PLACEHOLDER


def _has_placeholder(obj: Json) -> bool:
    written = orjson.dumps(obj).decode()
    is_marked = any(mark in written for mark in _PLACEHOLDER_MARKS)
    return is_marked and bool(_placeholder_in(obj).search(written))


def trials(objects: Sequence[Json]) -> Iterator[list[Json]]:
    """The objects with other values for their placeholders; nothing if they have none."""
    unknown = list(map(_has_placeholder, objects))
    if not any(unknown):
        return
    # These tie objects to each other, so they stay names.
    names = {found for obj in objects for found in _placeholder_in(obj).findall(name_of(obj))}
    for value in _TRIAL_VALUES:
        yield [
            _tried(obj, value, names) if has_any else obj
            for obj, has_any in zip(objects, unknown, strict=True)
        ]


def _tried(obj: Json, trial: object, names: set[str]) -> Json:
    placeholder = _placeholder_in(obj)

    def as_name(written: str) -> str:
        return placeholder.sub(lambda found: f"v{zlib.crc32(found[0].encode()) % 4096:x}", written)

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            # The variables in a shell's script are the shell's, and the rest of it is known.
            kept = ("command", "args") if runs_shell(value) else ()
            return {
                as_name(key): child if key in kept else filled(child)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [filled(item) for item in value]
        if isinstance(value, str) and (found := placeholder.findall(value)):
            return as_name(value) if trial is None or names.issuperset(found) else trial
        return value

    tried: Json = filled(obj)
    # It may well be the namespace of the objects that name none.
    if placeholder.search(namespace_of(obj)):
        del mapping(tried, "metadata")["namespace"]
    return tried
