"""What the text and the page of an audit lead with, and what they leave out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from servegate.engine.findings import Action
from servegate.engine.kinds import SERVING_POLICY
from servegate.objects.wording import counted
from servegate.platform.system import Detected
from servegate.results import (
    CHART_POLICY_UNREAD,
    FORBIDDEN,
    REPORTED_ACTIONS,
    ClusterFacts,
    Entry,
    IgnoreState,
    Report,
    Upgrade,
    UpgradeEffect,
)

STUCK = "stuck"
COLUMNS = (STUCK, *(action.value for action in REPORTED_ACTIONS))
HEADINGS = {
    UpgradeEffect.RESTARTED: "Restarted or released again",
    UpgradeEffect.CHANGED: "Behaviour that it changes",
    UpgradeEffect.BROKEN: "Newly broken",
    UpgradeEffect.REFUSED: "Values that its CRD refuses",
    UpgradeEffect.DROPPED: "Fields that its CRD drops",
    UpgradeEffect.BUG_BROUGHT: "Known bugs that it brings",
    UpgradeEffect.BUG_FIXED: "Known bugs that it fixes",
    UpgradeEffect.MENDED: "Newly mended",
    UpgradeEffect.PATCHED: "Newly patched",
    UpgradeEffect.UNPATCHED: "No longer patched",
}
IGNORE_REMARKS = {
    IgnoreState.USED: "",
    IgnoreState.UNUSED: "(matches no warning: remove it)",
    IgnoreState.DENIAL: "(has no effect on a denial)",
    IgnoreState.FORBIDDEN: "(has no effect: a policy forbids it)",
    IgnoreState.NO_REASON: "(has no effect without a reason)",
    IgnoreState.UNCHECKED: "(this audit cannot tell whether it matches)",
}
# The share of a rate limit below which there is nothing to do.
_NOTABLE_UTILISATION = 0.5
_MOST_NAMED = 3


def totals_by_namespace(report: Report) -> list[tuple[str, Counter[str]]]:
    """Each namespace's counts by `COLUMNS`, the worst first. "" is for what is cluster-scoped."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in report.entries:
        totals[entry.finding.namespace][entry.finding.action.value] += 1
    for release in report.cluster.stuck if report.cluster else ():
        totals[release.namespace][STUCK] += 1
    return sorted(totals.items(), key=lambda row: ([-row[1][c] for c in COLUMNS], row[0]))


def severity_rank(entries: Iterable[Entry]) -> int:
    """Sorts the objects with the most severe findings first."""
    return min(map(Entry.severity_rank, entries))


def backends_shown(cluster: ClusterFacts, also: Collection[str] = ()) -> tuple[list[Detected], str]:
    """The backends that matter to the objects shown, and a sentence on the others."""
    shown = [b for b in cluster.backends if b.name in cluster.concerned or b.name in also]
    shown = [b._replace(detail="", utilisation=None) if _is_at_ease(b) else b for b in shown]
    if not (others := len(cluster.backends) - len(shown)):
        return shown, ""
    return shown, f"{others} detected that nothing above depends on; `-o json` lists all."


def _is_at_ease(program: Detected) -> bool:
    return program.utilisation is not None and program.utilisation < _NOTABLE_UTILISATION


def is_confined(report: Report) -> bool:
    """Whether it audits one namespace, and may not read all that the rules need."""
    refused = any(why.startswith(FORBIDDEN) for why in report.unread.values())
    return bool(report.cluster and report.cluster.namespace and refused)


def without_unseen(report: Report) -> Report:
    """The report without its "could not read" findings, where one sentence sums them up."""
    if not is_confined(report):
        return report
    return replace(
        report, entries=[entry for entry in report.entries if not entry.finding.unreadable]
    )


def unseen_sentence(report: Report) -> str:
    """One sentence on all that a confined audit could not see, which its reader cannot fix."""
    assert report.cluster
    unread = report.cluster.stuck_unread | report.unread
    names = list(unread)
    policies = [name for name in (str(SERVING_POLICY), CHART_POLICY_UNREAD) if name in names]
    kinds = [name.partition(".")[0] for name in names if name not in policies]
    examples = (
        f"{counted(len(kinds), 'kind')} cluster-wide, such as {', '.join(kinds[:_MOST_NAMED])}"
    )
    parts = ["the policies, so actions may differ"] if policies else []
    parts += [examples] if kinds else []
    if len(kinds) <= _MOST_NAMED:
        parts = [f"{name}: {why}" for name, why in unread.items()]
    rules = {entry.finding.rule for entry in report.entries if entry.finding.unreadable}
    skipped = f" {counted(len(rules), 'rule was', 'rules were')} not checked." if rules else ""
    return f"Could not read {'; nor '.join(parts)}.{skipped} `-o json` has the details."


def upgrade_title(upgrade: Upgrade) -> str:
    releases, changes = ", ".join(upgrade.releases), counted(len(upgrade.changes), "change")
    if not upgrade.known:
        known = f", beyond {changes} that known releases bring" if upgrade.changes else ""
        return f"With {releases}: servegate cannot tell what changes{known}"
    compared = ", as far as it was compared" if upgrade.unchecked else ""
    return (
        f"With {releases}: {changes if upgrade.changes else 'no change'} from what is"
        f" observed{compared}"
    )


def observed_sentence(report: Report) -> str:
    """What observe mode withholds, if anything."""
    nouns = {Action.DENY: ("denial", "denials"), Action.MUTATE: ("patch", "patches")}
    withheld = [counted(n, *nouns[action]) for action, n in sorted(report.observed.items())]
    return f"Observe mode holds back {' and '.join(withheld)}." if withheld else ""
