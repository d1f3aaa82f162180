"""What a selector selects in each phase, and whether it was meant for these Pods.

It was if it matches the labels as their author wrote them, or if its object has the name of the
one under review. One that selects another workload's Pods is taken to be for those.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from servegate.engine.authoring import Field, Json, Problem, Review, selects
from servegate.objects.raw import controller_of, kind_of, mapping, mappings, name_of, text
from servegate.platform.expansion.built import Built
from servegate.platform.expansion.expander import PHASES, Expansion
from servegate.platform.expansion.phases import Moment, Phase, Pods, Revision
from servegate.platform.kubernetes.selecting import (
    SERVICES,
    Selecting,
    Selector,
    pairs,
    selected_workloads,
    selector_keys,
)

_LABELS = ("spec", "template", "metadata", "labels")
# Kubernetes, Knative and the meshes add labels to Pods that no template shows.
_ADDED_LATER = (
    *("pod-template-", "controller-revision-hash", "serving.knative.dev/", "linkerd.io/"),
    *("service.istio.io/", "security.istio.io/", "topology.", "leaderworkerset.sigs.k8s.io/"),
)


class Release(NamedTuple):
    # The phases that differ in their Pods' labels, or in whether they last.
    phases: list[Phase]
    # Each `key=value` that a Pod has in any phase, or that its author wrote for it.
    labels: list[str]
    # The Services whose selectors the controller sets.
    steered: frozenset[str]
    # The Pods of all phases.
    pods: list[Pods]

    @property
    def lasting(self) -> list[Phase]:
        return [phase for phase in self.phases if phase.moment in (Moment.STEADY, Moment.PROMOTED)]


def release_of(_: Review, expansion: Expansion) -> Release:
    distinct: dict[object, Phase] = {}
    for phase in expansion[PHASES]:
        running = [(id(pods.labels), pods.revision) for pods in phase.pods]
        distinct.setdefault((phase.moment, phase.seconds == 0, *running), phase)
    phases = list(distinct.values())
    everything = [pods for phase in phases for pods in phase.pods]
    seen: dict[int, Json] = {}
    for pods in everything:
        seen[id(pods.labels)] = pods.labels
        for field in pods.written:
            if type(field.value) is dict:
                seen[id(field.value)] = field.value
    labels = dict.fromkeys(pair for found in seen.values() for pair in pairs(found))
    steered = frozenset().union(*[phase.selectors for phase in phases])
    return Release(phases, list(labels), steered, everything)


def _is_known(key: str, pods: Pods) -> bool:
    workload = pods.workload
    if key in pods.labels:
        return not workload.is_unknown((*_LABELS, key))
    if key.startswith(_ADDED_LATER):
        return False
    return workload.knows(workload.root.at(".".join(_LABELS))[key])


def matches(selector: Json, pods: Pods) -> bool | None:
    """Whether the selector matches the Pods.

    None if that depends on a label that cannot be predicted.
    """
    unknown = {key for key in selector_keys(selector) if not _is_known(key, pods)}
    if not unknown:
        return selects(selector, pods.labels)
    labels, terms = mapping(selector, "matchLabels"), mappings(selector, "matchExpressions")
    known = {
        "matchLabels": {key: value for key, value in labels.items() if key not in unknown},
        "matchExpressions": [term for term in terms if text(term, "key") not in unknown],
    }
    return None if selects(known, pods.labels) else False


def selects_none(selector: Json, pods: Sequence[Pods]) -> bool:
    return all(matches(selector, found) is False for found in pods)


class Change(NamedTuple):
    """A label that the author wrote, and that the Pods do not have."""

    pods: Pods
    written: Field

    @property
    def label(self) -> str:
        return f"{self.written.key}={self.written.value}"

    @property
    def words(self) -> str:
        """Completes "selects 'a=b', but"."""
        key = self.written.key
        if (actual := self.pods.labels.get(str(key))) is None:
            return "the controller leaves that label off the Pods"
        return f"the controller overwrites the Pods' label {key} with {actual!r}"


def change_that_hides(selector: Json, pods: Pods) -> Change | None:
    if not pods.written or matches(selector, pods) is not False:
        return None
    written = {str(entry.key): entry for labels in pods.written for entry in labels.entries}
    as_written = pods.labels | {key: entry.value for key, entry in written.items()}
    if not selects(selector, as_written):
        return None
    changed = (
        key for key in selector_keys(selector) if as_written.get(key) != pods.labels.get(key)
    )
    return next((Change(pods, written[key]) for key in changed), None)


def is_for_others(review: Review, release: Release, selector: Json) -> bool:
    own = {(pods.workload.kind, pods.workload.name) for pods in release.pods}
    return any(
        (kind_of(workload), name_of(workload)) not in own and not is_generated(review, workload)
        for workload in selected_workloads(review, selector)
    )


def is_generated(review: Review, obj: Json) -> bool:
    owner = controller_of(obj)
    return (text(owner, "kind"), text(owner, "name")) == (review.object.get("kind"), review.name)


def of_users(selectors: list[Selector]) -> list[Selector]:
    """The selectors that users wrote.

    An object that a controller owns is not the author's concern.
    """
    return [selector for selector in selectors if not controller_of(selector.object)]


def users_services(review: Review, expansion: Expansion) -> list[Selector]:
    """For `Expansion.derive`: the user's Services that may select these Pods in any phase."""
    return of_users(SERVICES.near(review, expansion.derive(release_of).labels))


def place(review: Review, workload: Built, field: Field | None = None) -> Field:
    """`field` if it is in the object under review, and otherwise the field that causes the Pods."""
    root = field
    while root is not None and root.parent is not None:
        root = root.parent
    is_own = root is not None and root.value is review.object
    return field if field is not None and is_own else workload.cause


class Miss(NamedTuple):
    """A selector that was meant for the Pods, and that selects none of them in a lasting phase."""

    selector: Selector
    phase: Phase
    pods: Pods
    change: Change | None

    def problem(self, review: Review, consequence: str) -> Problem:
        """`consequence` completes "..., so"."""
        selector, change = self.selector, self.change
        when = "after a promotion " if self.phase.moment is Moment.PROMOTED else ""
        subject = f"{selector.name} {selector.part}".strip()
        if change is None:
            message = f"{selector.title} has this object's name, and selects none of its Pods"
            fix = "Select labels that the Pods have: `servegate render --expand` shows them."
            return Problem(self.pods.workload.cause, f"{message}, so {consequence}", fix, subject)
        message = f"{selector.title} selects {change.label!r}, but {when}{change.words}"
        key, fix = str(change.written.key), "Select a label that the Pods keep."
        if key in self.pods.labels:
            fix = f"Select '{key}={self.pods.labels[key]}', or a label that the controller keeps."
        field = place(review, self.pods.workload, change.written)
        return Problem(field, f"{message}, so {consequence}", fix, subject)


def misses(
    review: Review, release: Release, kind: Selecting, near: list[Selector]
) -> Iterator[Miss]:
    """The selectors that miss their Pods, at most one for each part of an object."""
    if not (release.phases and release.phases[0].pods):
        return
    told: set[tuple[str, str]] = set()
    for selector in of_users([*near, *kind.named(review, review.name)]):
        if (selector.name, selector.part) in told:
            continue
        found = _miss(review, release, selector)
        if found and not is_for_others(review, release, selector.labels):
            told.add((selector.name, selector.part))
            yield found


def _miss(review: Review, release: Release, selector: Selector) -> Miss | None:
    for phase in release.lasting:
        # Old Pods that are about to go do not count.
        staying = [pods for pods in phase.pods if phase.moment is Moment.STEADY or pods.least != 0]
        if selects_none(selector.labels, staying):
            for pods in staying:
                if (change := change_that_hides(selector.labels, pods)) and _is_consistent(pods):
                    return Miss(selector, phase, pods, change)
    steady = release.phases[0]
    if selector.name != review.name or selector.part or not _is_consistent(steady.pods[0]):
        return None
    if steady.pods[0].revision is Revision.EXPERIMENT:
        return None
    is_lost = selects_none(selector.labels, release.pods)
    return Miss(selector, steady, steady.pods[0], None) if is_lost else None


def _is_consistent(pods: Pods) -> bool:
    """Whether the workload selects its Pods' labels. If not, another rule reports that."""
    own = pods.workload.root["spec"]["selector"].mapping
    return bool(pods.labels) and matches(own, pods) is not False


def is_covered(pods: Pods, selectors: Sequence[Selector]) -> bool:
    return any(matches(selector.labels, pods) is not False for selector in selectors)


def left_out(
    release: Release, selectors: Sequence[Selector]
) -> tuple[Selector, Phase, Pods] | None:
    """A new version that no selector selects, while one selects the stable Pods beside it."""
    for phase in release.phases:
        stable = [pods for pods in phase.pods if pods.revision is Revision.STABLE]
        new = [pods for pods in phase.pods if pods.revision is Revision.CANARY]
        if not new or phase.moment not in (Moment.STEADY, Moment.STEP):
            continue
        covering = (s for s in selectors if any(matches(s.labels, pods) for pods in stable))
        if selector := next(covering, None):
            for pods in new:
                if not is_covered(pods, selectors):
                    return selector, phase, pods
    return None


def during(phase: Phase) -> str:
    return "" if phase.moment is Moment.STEADY else f" during {phase.title}"
