"""The result of looking at many objects, in the one form that every output format reads."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from servegate.documents.read import Document, FileProblem
from servegate.engine.findings import Action, Finding
from servegate.objects.raw import Json, name_of, text
from servegate.platform.system import Detected

REPORTED_ACTIONS = (Action.DENY, Action.WARN, Action.MUTATE, Action.AUDIT)
# In `ClusterFacts.unread`: the key of the chart's policy, and how the cause of a 403 starts.
CHART_POLICY_UNREAD = "the webhook's policy"
FORBIDDEN = "forbidden"


class Exit(IntEnum):
    CLEAN = 0
    DENIED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3

    @classmethod
    def of(cls, *, failed: object, incomplete: object) -> "Exit":
        """A failure wins, because many pipelines tolerate an incomplete run."""
        return cls.DENIED if failed else cls.INCOMPLETE if incomplete else cls.CLEAN


class Entry(NamedTuple):
    finding: Finding
    file: str = ""
    line: int = 0
    # The kustomization or chart whose output has the fault.
    build: str = ""
    # The text that the finding's remedy can be made in, if any.
    document: Document | None = None
    # The finding in words for everyone in its namespace. Only an audit for Reports has it.
    shareable: Finding | None = None

    def severity_rank(self) -> int:
        """Sorts the most severe first."""
        return REPORTED_ACTIONS.index(self.finding.action)

    def as_json(self) -> Json:
        place: Json = {"file": self.file, "line": self.line} if self.file else {}
        place |= {"build": self.build} if self.build else {}
        return {**self.finding.as_json(), **place}


class Subject(NamedTuple):
    """An object that was checked."""

    namespace: str
    kind: str
    name: str
    api_version: str
    # Empty for an object in a file.
    uid: str = ""
    file: str = ""
    build: str = ""

    @classmethod
    def of(cls, obj: Json, namespace: str, file: str = "", build: str = "") -> "Subject":
        name = name_of(obj) or text(obj, "metadata", "generateName")
        uid = "" if file else text(obj, "metadata", "uid")
        return cls(namespace, text(obj, "kind"), name, text(obj, "apiVersion"), uid, file, build)


def title_of(about: "Finding | Subject | Difference | Stuck | IgnoreLine") -> str:
    return f"{about.kind} {f'{about.namespace}/{about.name}'.lstrip('/')}"


class UpgradeEffect(StrEnum):
    """What another release would do to a stored object. The most severe effects come first."""

    RESTARTED = "restarted"
    CHANGED = "changed"
    BROKEN = "broken"
    REFUSED = "refused"
    DROPPED = "dropped"
    BUG_BROUGHT = "bug-brought"
    BUG_FIXED = "bug-fixed"
    MENDED = "mended"
    PATCHED = "patched"
    UNPATCHED = "unpatched"


class Difference(NamedTuple):
    change: UpgradeEffect
    namespace: str
    kind: str
    name: str
    field: str
    message: str
    # Empty where it is the CRD that differs.
    rule: str = ""
    before: Action | None = None
    after: Action | None = None
    # What to do about a restart, or a known bug that comes.
    fix: str = ""

    @property
    def step(self) -> str:
        changed = self.before or self.after
        return f"{self.before or 'nothing'} -> {self.after or 'nothing'}" if changed else ""


class Upgrade(NamedTuple):
    releases: list[str]
    changes: list[Difference]
    # Sentences on what was not compared.
    unchecked: list[str]
    # False if a release is newer than those that we know, so that we cannot tell what it changes.
    known: bool = True
    # Sentences on restarts, and on the releases of Kubernetes that it cannot run on.
    notes: tuple[str, ...] = ()

    def as_json(self) -> Json:
        return self._asdict() | {"changes": [difference._asdict() for difference in self.changes]}


class StaleException(NamedTuple):
    policy: str
    field: str
    # "unused" or "expiring".
    state: str
    message: str


class IgnoreState(StrEnum):
    USED = "used"
    UNUSED = "unused"
    DENIAL = "denial"
    FORBIDDEN = "forbidden"
    NO_REASON = "no-reason"
    UNCHECKED = "unchecked"


class IgnoreLine(NamedTuple):
    """A line of an object's `servegate.io/ignore`."""

    namespace: str
    kind: str
    name: str
    rule: str
    reason: str
    state: IgnoreState


class Stuck(NamedTuple):
    """A release that does not go on by itself."""

    namespace: str
    kind: str
    name: str
    # "stuck" or "degraded".
    state: str
    summary: str
    cause: str


@dataclass
class ClusterFacts:
    """What only the report on a live cluster has."""

    # Empty for all of them.
    namespace: str
    backends: list[Detected]
    # Why each resource could not be read.
    unread: dict[str, str]
    # By who throttled: the client or the server.
    seconds_lost: dict[str, float]
    # The names of the backends and controllers that were declared, or that a finding concerns.
    concerned: set[str] = field(default_factory=set)
    stuck: list[Stuck] = field(default_factory=list)
    exceptions: list[StaleException] = field(default_factory=list)
    upgrade: Upgrade | None = None
    # Why each resource that `stuck` needed could not be read. Like `stuck`, it changes no exit
    # status.
    stuck_unread: dict[str, str] = field(default_factory=dict)
    ignores: list[IgnoreLine] = field(default_factory=list)

    def as_json(self) -> Json:
        return {
            "namespace": self.namespace,
            "backends": [backend._asdict() for backend in self.backends],
            "unread": [{"resource": name, "cause": why} for name, why in self.unread.items()],
            "throttledSeconds": {side: round(lost, 3) for side, lost in self.seconds_lost.items()},
            "stuck": [release._asdict() for release in self.stuck],
            "stuckUnread": [
                {"resource": name, "cause": why} for name, why in self.stuck_unread.items()
            ],
            "exceptions": [exception._asdict() for exception in self.exceptions],
            "ignores": [line._asdict() for line in self.ignores],
            **({"upgrade": self.upgrade.as_json()} if self.upgrade else {}),
        }


@dataclass
class Report:
    entries: list[Entry]
    objects: int
    # The objects of a kind that some rule looks at.
    subjects: list[Subject]
    errors: list[FileProblem] = field(default_factory=list)
    cluster: ClusterFacts | None = None
    # The mildest action that fails the run.
    fail_on: Action = Action.DENY
    # Builds and templates that hold our kinds, and could not be checked.
    unchecked: list[FileProblem] = field(default_factory=list)
    # Objects that may never be deployed as they stand, and were not checked. They fail no run.
    skipped: list[FileProblem] = field(default_factory=list)
    # What was checked only in part, such as a chart with its default values.
    notes: list[FileProblem] = field(default_factory=list)
    # The kinds whose fields were not checked, for lack of a CRD.
    without_crd: list[str] = field(default_factory=list)
    # How to get more checked.
    advice: str = ""
    # With a baseline: how many findings it covered, and its entries that matched none.
    baselined: int | None = None
    stale: list[Json] = field(default_factory=list)
    # Why a preflight could not read each resource of the cluster.
    gaps: dict[str, str] = field(default_factory=dict)

    @property
    def checked(self) -> int:
        return len(self.subjects)

    @property
    def counts(self) -> Counter[Action]:
        return Counter(entry.finding.action for entry in self.entries)

    @property
    def observed(self) -> Counter[Action]:
        """The denials and patches that observe mode withholds."""
        return Counter(entry.finding.would for entry in self.entries if entry.finding.would)

    @property
    def unread(self) -> dict[str, str]:
        return self.cluster.unread if self.cluster else self.gaps

    @property
    def incomplete(self) -> bool:
        upgrade = self.cluster.upgrade if self.cluster else None
        gaps = bool(self.unread or self.unchecked or (upgrade and not upgrade.known))
        return gaps or any(entry.finding.incomplete for entry in self.entries)

    def fails(self, finding: Finding) -> bool:
        return finding.action in (Action.DENY, self.fail_on)

    def by_subject(self) -> dict[Subject, list[Entry]]:
        """Every checked object, with its findings. Objects of one name in a file count as one."""
        found: dict[tuple[str, ...], list[Entry]] = {}
        for entry in self.entries:
            finding = entry.finding
            key = (finding.namespace, finding.kind, finding.name, entry.build or entry.file)
            found.setdefault(key, []).append(entry)
        return {
            subject: found.get((*subject[:3], subject.build or subject.file), [])
            for subject in self.subjects
        }

    def exit_status(self, *, unwritten: bool = False) -> Exit:
        if self.errors:
            return Exit.BAD_INPUT
        failed = any(self.fails(entry.finding) for entry in self.entries)
        return Exit.of(failed=failed, incomplete=self.incomplete or unwritten)

    def as_json(self) -> Json:
        counts = self.counts
        baseline = {"baselined": self.baselined, "stale": self.stale}
        of_files: Json = {
            "unchecked": [problem._asdict() for problem in (*self.unchecked, *self.skipped)],
            "notes": [problem._asdict() for problem in self.notes],
            "withoutCrd": self.without_crd,
        }
        if self.gaps:
            of_files["unread"] = [
                {"resource": name, "cause": why} for name, why in self.gaps.items()
            ]
        return {
            "findings": [entry.as_json() for entry in self.entries],
            "summary": {
                "objects": self.objects,
                "checked": self.checked,
                **{action.value: counts[action] for action in REPORTED_ACTIONS},
                "observed": {action.value: count for action, count in self.observed.items()},
                "errors": [error._asdict() for error in self.errors],
                "complete": not (self.incomplete or self.errors or self.skipped),
                **(self.cluster.as_json() if self.cluster else of_files),
                **({} if self.baselined is None else baseline),
            },
        }


def without_repeats(entries: Iterable[Entry]) -> list[Entry]:
    """Keep the first of the findings that share a rule and a `once_per` key.

    The action counts too, or an excepted object would hide the finding of all the others.
    """
    seen: set[tuple[str, str, Action]] = set()
    kept = []
    for entry in entries:
        key = (entry.finding.rule, entry.finding.once_per, entry.finding.action)
        if not entry.finding.once_per or key not in seen:
            seen.add(key)
            kept.append(entry)
    return kept
