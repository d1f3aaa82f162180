"""Canaries that KServe accepts and then does not run."""

import hashlib
from collections.abc import Iterator

import orjson

from servegate.engine.authoring import Action, Category, Field, Problem, Review, rule, unsafe
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import (
    KNATIVE,
    STANDARD,
    known_mode,
    mode,
    own_components,
    server_of,
)
from servegate.systems.kserve.pods import install_of

# The fields that size or watch a container, and leave its answers as they are.
_OPERATIONAL = ("name", "resources", "livenessProbe", "readinessProbe", "startupProbe")
_WAY_OUT = (
    "Remove canaryTrafficPercent in the same edit to replace the model for all traffic, which is"
    " also how to roll back: no value of it, not even 0, moves traffic in this mode. To try a model"
    " first, run it as a second InferenceService."
)


def _served(component: Field) -> str:
    """A digest of what decides a component's answers."""
    containers = [
        server_of(component),
        *component["containers"].objects,
        *component["initContainers"].objects,
        *component["workerSpec"]["containers"].objects,
    ]
    parts = [
        [
            {k: v for k, v in container.mapping.items() if v and k not in _OPERATIONAL}
            for container in containers
        ],
        [field.value for field in component["storageUris"].objects],
        [volume.value for volume in component["volumes"].objects],
    ]
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _percentages(review: Review) -> Iterator[tuple[str, Field, int]]:
    for component in review.derive(own_components):
        field = component["canaryTrafficPercent"]
        if field.integer is not None:
            yield str(component.key), field, field.integer


@rule(
    "kserve-canary-ignored",
    since="0.1",
    on=INFERENCE_SERVICE,
    only_with=("canaryTrafficPercent",),
    action=Action.DENY,
    category=Category.TRAFFIC,
    reads=(INSTALL,),
    fix="Remove canaryTrafficPercent and try the new model as a second InferenceService, or"
    " recreate this one in Serverless (Knative) mode.",
)
def canary_ignored(review: Review) -> Iterator[Problem]:
    """`canaryTrafficPercent` is set in RawDeployment (Standard) mode, which ignores it.

    Only KServe's Knative reconciler reads the field. In the other mode the Deployment is simply
    rolled, so a model meant for a tenth of the traffic takes all of it, with no message. A value of
    100 does what it says, and only warns.

    A stored object that has the field may still be scaled, resized or relabelled. Changing what it
    serves (the model, image, runtime, arguments or variables) is the harm itself, and is denied
    unless that edit removes the field.
    """
    for role, field, percent in _percentages(review):
        found = review.derive(mode)
        if found.name != STANDARD:
            continue
        ignored = f"KServe ignores canaryTrafficPercent in {found.described}"
        if percent == 100:
            yield Problem(
                field,
                ignored,
                "Remove it.",
                subject=role,
                action=Action.WARN,
                remedy=unsafe(field.remove()),
            )
        elif 0 <= percent < 100:
            message = f"{ignored}: the new {role} would take all traffic, not {percent}%"
            yield Problem(
                field,
                message,
                _WAY_OUT if review.old else "",
                # So that the stored object excuses only the model that it serves already.
                subject=f"{role} {_served(review.spec[role])}",
                uncertain=not found.certain,
            )


@rule(
    "kserve-canary-range",
    since="0.1",
    on=INFERENCE_SERVICE,
    only_with=("canaryTrafficPercent",),
    action=Action.DENY,
    category=Category.INVALID,
    fix="Use a number from 0 to 100.",
)
def canary_range(review: Review) -> Iterator[Problem]:
    """`canaryTrafficPercent` is not between 0 and 100.

    Neither KServe's webhook nor its CRD bounds the field, so the object is stored although no
    route can split traffic that way.
    """
    for role, field, percent in _percentages(review):
        if not 0 <= percent <= 100:
            excess = max(-percent, percent - 100)
            yield Problem(field, f"{percent} is not a percentage", subject=role, magnitude=excess)


@rule(
    "kserve-canary-first",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("canaryTrafficPercent",),
    action=Action.WARN,
    category=Category.GATE,
    reads=(INSTALL,),
    fix="Roll out a first model without canaryTrafficPercent, and set it with the next.",
)
def canary_first(review: Review) -> Iterator[Problem]:
    """In Knative mode, `canaryTrafficPercent` is set before any revision was rolled out.

    With no earlier revision to take the rest, the new one gets all traffic (`ksvc_reconciler.go`).
    A file does not say whether there is one, and is not checked.
    """
    stored = Field(review.old or review.object)
    for role, field, percent in _percentages(review):
        earlier = stored["status"]["components"][role]["latestRolledoutRevision"]
        first = stored["metadata"]["uid"] and not earlier
        if first and 0 <= percent < 100 and review.derive(known_mode) == KNATIVE:
            message = f"no earlier {role} was rolled out, so this one takes all traffic"
            yield Problem(field, f"{message}, not {percent}%", subject=role)


@rule(
    "kserve-canary-unrouted",
    since="0.1",
    on=INFERENCE_SERVICE,
    only_with=("canary",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(INSTALL,),
    fix="Split the traffic with a route of your own, or use a release whose routes carry weights.",
)
def canary_unrouted(review: Review) -> Iterator[Problem]:
    """`spec.canary` is set on a release whose routes ignore it.

    KServe v0.20 makes a Deployment and a Service for each entry, but its routes send them nothing.
    Earlier releases do not have the field.
    """
    if not (canary := review.spec["canary"]).objects:
        return
    release = install_of(review).release
    if not release.known or release.lacks(features.CANARY_WEIGHTS):
        which = f"v{release.number}" if release.known else "up to v0.20"
        yield Problem(canary, f"the routes of KServe {which} send a canary no traffic")
