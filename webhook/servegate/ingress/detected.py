"""A backend or a controller, as `audit` and `doctor` list it."""

from typing import NamedTuple

from servegate.ingress.table import Backend


class Detected(NamedTuple):
    # A backend of the table, or seldon, kserve, argo-rollouts or flagger.
    name: str
    # With the version, where that is known.
    title: str
    # What it can do, or how it is set up.
    detail: str
    evidence: str
    # Of a Flagger instance's API rate limit; 1.0 is the limit.
    utilisation: float | None = None
    # Set if its release is newer than any that we know.
    caveat: str = ""


def of_backend(backend: Backend) -> Detected:
    words = {None: "shadow limit unknown", 0: "no shadows", 1: "one shadow"}
    limit = words.get(backend.shadows, "many shadows")
    detail = f"{limit}: {backend.reason}"
    return Detected(backend.name, backend.title, detail, backend.evidence, caveat=backend.caveat)


def scope_words(namespace: str) -> str:
    return f"namespace {namespace}" if namespace else "all namespaces"
