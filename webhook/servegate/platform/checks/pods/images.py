"""Image references that the API server takes, and the kubelet cannot read."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import Action, Category, Field, Problem, Review
from servegate.platform.checks.pods.workloads import containers_of, in_each_pod, is_written
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.expansion.shared_check import shared_check

# Most references match this pattern, and need no further check.
_USUAL = re.compile(r"[-.a-z0-9_]++(?:/[-.a-z0-9_]++)*+(?::[-.\w]++)?", re.ASCII)
_REGISTRY = re.compile(r"(?:[-\w]*+\.[-.\w]++(?::\d++)?|(?:[-\w]++|\[[\w:]++\]):\d++)/", re.ASCII)
_SCHEME = re.compile(r"(?:https?|docker|oci)://")
# A template, or the scheme of a build tool such as ko, is replaced before a Pod has it.
_REPLACED = re.compile(r"[{$]|://")
# The last three are what Helm writes for a value that is not set.
_BLANK = re.compile(r"^[:/@]|[:/@]$|//|/:|:@|<no value>|<nil>|%!s")


@shared_check(
    "pod-image",
    since="0.3",
    aspects=(OBJECTS,),
    action=Action.WARN,
    category=Category.INVALID,
    fix="Write it as registry/repository:tag, with the repository in lower case.",
)
def pod_image(_: Review, expansion: Expansion) -> Iterator[Problem]:
    """An image reference is malformed, so the Pods stay at InvalidImageName.

    The API server does not parse a reference; only the kubelet does. It finds a URL's scheme, a
    blank part, a space, two tags, `+` or `/` in a tag, and capitals in the repository. A word that
    is all capitals, such as `PROJECT_ID`, is taken for a blank that a pipeline fills in.
    """
    return in_each_pod(expansion, _malformed)


def _malformed(workload: Built, pod: Field) -> Iterator[Problem]:
    for container in containers_of(pod):
        image = container["image"]
        if (why := _fault_in(image.text.strip())) and is_written(workload, image):
            message = f"the kubelet cannot read {image.text[:200]!r}, so the Pods do not start"
            yield Problem(image, f"{message}: {why}", subject=container["name"].text)


def _fault_in(reference: str) -> str:
    if _USUAL.fullmatch(reference):
        return ""
    if _SCHEME.match(reference):
        return "an image is not a URL, and has no scheme"
    if _REPLACED.search(reference):
        return ""
    if _BLANK.search(reference):
        return "a part is blank"
    if " " in reference:
        return "it has a space"
    registry = _REGISTRY.match(reference)
    name = reference[registry.end() if registry else 0 :].partition("@")[0]
    repository, _, tag = name.partition(":")
    if ":" in tag:
        return "it has two tags"
    if barred := next((sign for sign in "+/" if sign in tag), ""):
        return f"a tag cannot have {barred!r}"
    words = re.split(r"[-./_]", repository)
    if any(word not in (word.lower(), word.upper()) for word in words):
        return "a repository cannot have capital letters"
    return ""
