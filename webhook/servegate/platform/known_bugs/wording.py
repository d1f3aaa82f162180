"""What is said of a known bug, in a finding and in the rule reference."""

import re

from servegate.objects.fields import Field
from servegate.objects.versions import FIRST, Feature, Project, dotted
from servegate.platform.known_bugs.entries import Bug

# `{it}` is the value of the finding's field, and `{name}` that of a key below it.
_BLANK = re.compile(r"\{([a-z]+)\}")


def fix_of(bug: Bug, project: Project, affected: Feature) -> str:
    if bug.pending:
        return bug.workaround
    if affected.until:
        upgrade = f"{project.title} {dotted(affected.until)}"
        if bug.workaround:
            return f"{bug.workaround} {upgrade} fixes it."
        return f"Upgrade to {upgrade}."
    where = "; upstream's main branch does" if bug.fixed_on_main else ""
    return f"{bug.workaround} No release up to {project.newest} fixes it{where}.".strip()


def reason_of(bug: Bug, project: Project) -> str:
    kubernetes = f", on Kubernetes {bug.kubernetes}" if bug.kubernetes else ""
    trigger = f" Trigger: `{' '.join(bug.when.split())}`." if bug.when else ""
    origin = f", since commit {bug.introduced_by}" if bug.introduced_by else ""
    return (
        f"Affects {project.title} {' and '.join(bug.affects)}{kubernetes}{origin}."
        f" Consequence: {bug.consequence}.{trigger} Upstream: {bug.upstream}"
    )


def releases_in(project: Project, affected: Feature) -> str:
    """For a message where the release is not known: `KServe from 0.15.2`."""
    since = f" from {affected.first}" if affected.since != FIRST else ""
    until = f" before {dotted(affected.until)}" if affected.until else ""
    return f"{project.title}{since}{until}"


def filled_in(sentence: str, place: Field) -> str:
    return _BLANK.sub(lambda blank: (place if blank[1] == "it" else place[blank[1]]).text, sentence)


def in_general(sentence: str) -> str:
    return _BLANK.sub("...", sentence)
