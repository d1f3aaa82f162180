"""Reading kubeconfigs as kubectl does.

The Kubernetes client's own loader takes the last file's current context where kubectl takes the
first's, and goes on as anonymous when it cannot get a credential.
"""

import base64
import os
from collections.abc import Iterable
from pathlib import Path

import yaml

from servegate.objects.raw import Json, mapping, mappings, text

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def read_context(paths: Iterable[str], name: str | None) -> tuple[Json, Json, str]:
    """The cluster, user and namespace of a context. The first file to define a thing wins."""
    defined: dict[tuple[str, str], Json] = {}
    for path in paths:
        try:
            content = yaml.safe_load(Path(path).read_bytes()) or {}
        except yaml.YAMLError:
            # The parser's own message quotes the file, which holds credentials.
            raise ValueError("it is not valid YAML") from None
        name = name or text(content, "current-context")
        for kind in ("context", "cluster", "user"):
            for entry in mappings(content, f"{kind}s"):
                settings = _anchored(mapping(entry, kind), Path(path).absolute().parent)
                defined.setdefault((kind, text(entry, "name")), settings)

    def find(kind: str, called: str) -> Json:
        if (kind, called) not in defined:
            raise ValueError(f"it has no {kind} {called!r}")
        return defined[kind, called]

    if not name:
        raise ValueError("it has no current-context; name one with --context")
    context = find("context", name)
    user = text(context, "user")
    cluster = find("cluster", text(context, "cluster"))
    return cluster, find("user", user) if user else {}, text(context, "namespace")


def pem(settings: Json, key: str) -> bytes | Path | None:
    """What a kubeconfig gives either inline or as a file."""
    if inline := text(settings, f"{key}-data"):
        return base64.b64decode(inline)
    return Path(file) if (file := text(settings, key)) else None


def _anchored(settings: Json, folder: Path) -> Json:
    """Paths are relative to the file that holds them."""
    anchored = settings | {key: str(folder / settings[key]) for key in _FILES if settings.get(key)}
    if os.sep in (command := text(settings, "exec", "command")):
        anchored["exec"] = settings["exec"] | {"command": str(folder / command)}
    return anchored
