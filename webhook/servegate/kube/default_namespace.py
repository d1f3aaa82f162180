"""The namespace that kubectl would use without -n."""

import os
from pathlib import Path

import yaml

from servegate.objects.raw import mappings, text


def context_namespace(kubeconfig: str | None, context: str | None) -> str:
    """The context's namespace, or empty. Connect first, which proves the files readable."""
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    found = filter(os.path.exists, map(os.path.expanduser, paths.split(os.pathsep)))
    files = [yaml.safe_load(Path(path).read_bytes()) for path in found]
    name = context or next(filter(None, (text(config, "current-context") for config in files)), "")
    defined = (entry for file in files for entry in mappings(file, "contexts"))
    return text(next((e for e in defined if e.get("name") == name), None), "context", "namespace")
