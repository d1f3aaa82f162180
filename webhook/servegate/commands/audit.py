"""The audit: a report on the objects stored in a cluster."""

import contextlib
import time
from dataclasses import replace
from functools import cache
from itertools import repeat

from servegate.commands.exceptions import Exceptions
from servegate.commands.ignores import ignore_lines
from servegate.commands.inventory import Inventory, subjects_of, why_unread
from servegate.commands.parts import Lister, OfAllReleases, OfNamespace
from servegate.commands.upgrade import Comparison
from servegate.engine.cluster import Need, Resource, Unreadable
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Action, Finding
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.rule import Review, Stage
from servegate.engine.runner import Runner
from servegate.engine.settings import Settings
from servegate.files.passwords import without_passwords
from servegate.objects.raw import controller_of, kind_of, name_of
from servegate.platform.status.parts import Parts
from servegate.platform.system import Detected
from servegate.policy.source import Policies
from servegate.results import (
    REPORTED_ACTIONS,
    ClusterFacts,
    Entry,
    IgnoreLine,
    Report,
    Stuck,
    Subject,
    without_repeats,
)
from servegate.schemas.files import CrdFiles
from servegate.systems.catalog import SYSTEMS, backends_of, detected
from servegate.systems.progress import HEALTH_NEEDS, health_of

STORED_STAGES = (Stage.MUTATE, Stage.VALIDATE, Stage.INSPECT)
_MOST_CAUSES = 3
_ROUTED_BY = {"networking.istio.io": "istio", "gateway.networking.k8s.io": "gateway-api"}


def audit_needs(engine: Engine) -> list[Need]:
    return [*engine.needs(*STORED_STAGES), *Policies.needs, *HEALTH_NEEDS]


def audited_resources(engine: Engine, namespace: str) -> list[Resource]:
    """The resources to audit. For one namespace, the only cluster-scoped ones are policies."""
    every = subjects_of(rule for rule in engine.rules if rule.stage in STORED_STAGES)
    return [
        resource
        for resource in every
        if resource.namespaced or resource is SERVING_POLICY or not namespace
    ]


def audit(
    inventory: Inventory,
    engine: Engine,
    policy: Policies,
    exceptions: Exceptions | None = None,
    *,
    shared: bool = False,
    crds: CrdFiles | None = None,
) -> Report:
    """`exceptions` collects those that the denials would need. `shared` adds wording for Reports.

    The stored objects are also validated against `crds`, which an upgrade will bring.
    """
    entries: list[Entry] = []
    subjects: list[Subject] = []
    stuck: list[Stuck] = []
    ignores: list[IgnoreLine] = []
    skipped = _skipped_policies(inventory, policy)
    runner = Runner(engine, policy, inventory)
    unseen: dict[str, str] = {}
    parts = OfAllReleases(
        Lister(inventory.api, unseen, why_unread), inventory.namespace, time.time()
    )
    parts_in = cache(lambda namespace: OfNamespace(parts, namespace))
    tally = exceptions or Exceptions(runner, policy)
    declared, comparison = policy.declared, None
    concerned = {backend.name for backend in declared.backends}
    concerned |= {version_range.project.name for version_range in declared.controllers}
    if concerned or crds:
        comparison = Comparison(declared, Runner(engine, policy.undeclared(), inventory), crds)
    for review in runner.reviews(inventory.objects(audited_resources(engine, inventory.namespace))):
        if kind_of(review.object) != SERVING_POLICY.kind or review.name not in skipped:
            subjects.append(Subject.of(review.object, review.namespace))
            findings = runner.stored_findings(review.object)
            public = runner.public_findings(review.object) if shared and findings else repeat(None)
            entries += (
                Entry(finding.enforced(), shareable=worded)
                for finding, worded in zip(findings, public, strict=False)
            )
            ignores += ignore_lines(review, findings, complete=not inventory.unread)
            tally.note_used(review, findings)
            if exceptions:
                exceptions.note_needed(review, findings)
            if comparison:
                comparison.add(review, findings)
            if halted := _stuck(review, findings, parts_in(review.namespace)):
                stuck.append(halted)
            if findings or halted:
                concerned |= programs_of(review)
    for document in policy.documents:
        subjects.append(Subject.of(document.object, "", document.file))
        entries += [
            Entry(finding, document.file, document.line_of(finding.path))
            for finding in runner.stored_findings(document.object)
        ]
    entries.sort(key=_order)
    facts = ClusterFacts(
        inventory.namespace,
        _backends(inventory, policy),
        dict(sorted(inventory.unread.items())),
        inventory.api.throttle.seconds_lost,
        concerned,
        sorted(stuck),
        stuck_unread=unseen,
        ignores=sorted(ignores),
        upgrade=comparison.result() if comparison else None,
    )
    report = Report(without_repeats(entries), len(subjects), sorted(subjects), cluster=facts)
    complete = not (report.incomplete or inventory.left_out)
    facts.exceptions += tally.stale(inventory.namespace, complete=complete)
    return report


def _stuck(review: Review, findings: list[Finding], parts: Parts) -> Stuck | None:
    health = health_of(review, parts, brisk=True)
    if not (health and health.status.needs_action):
        return None
    status, causes = health.status, health.causes
    causes = [cause for cause in causes if cause.blocks] or causes
    said = (cause.message.removesuffix(".") for cause in causes[:_MOST_CAUSES])
    cause = without_passwords("; ".join(said)) or "its status gives no cause"
    if ours := {
        finding.rule for finding in findings if finding.action in (Action.DENY, Action.WARN)
    }:
        cause += f". See also its findings: {', '.join(sorted(ours))}"
    kind = kind_of(review.object).name
    return Stuck(review.namespace, kind, review.name, status.health, status.summary, cause)


def programs_of(review: Review) -> set[str]:
    """The names of the controllers and backends that act on an object, or on its owner."""
    kinds = {kind_of(review.object), kind_of(controller_of(review.object))}
    names = {
        system.project.name
        for system in SYSTEMS
        if system.project and any(resource.kind in kinds for resource in system.kinds)
    }
    names |= {_ROUTED_BY[kind.group] for kind in kinds if kind.group in _ROUTED_BY}
    with contextlib.suppress(Unreadable):
        names |= {backend.name for backend in backends_of(review)}
    return names


def _skipped_policies(inventory: Inventory, policy: Policies) -> set[str]:
    """The stored policies that a file replaces, or that apply only in other namespaces."""
    skipped = {name_of(document.object) for document in policy.documents}
    if inventory.namespace:
        in_force = policy.in_force(inventory)
        here = in_force.selecting(inventory.namespace, inventory)
        skipped |= {
            serving_policy.name
            for serving_policy in in_force.policies
            if serving_policy.usable and serving_policy not in here
        }
    return skipped


def settings_in(inventory: Inventory, policy: Policies) -> list[Settings]:
    """The settings of each audited namespace."""
    namespaces = [inventory.namespace] if inventory.namespace else inventory.namespaces()
    return [policy.settings_for(namespace, inventory) for namespace in namespaces or ["default"]]


def _backends(inventory: Inventory, policy: Policies) -> list[Detected]:
    """The detected programs, with those that policies declare for any audited namespace."""
    settings = settings_in(inventory, policy)
    declared = dict.fromkeys(backend for setting in settings for backend in setting.backends)
    releases = dict.fromkeys(setting.controllers for setting in settings)
    views = (
        replace(settings[0], backends=tuple(declared), controllers=release) for release in releases
    )
    return list(dict.fromkeys(found for view in views for found in detected(inventory, view)))


def _order(entry: Entry) -> tuple[str, str, str, int, str]:
    """A rule's own findings on an object keep their order."""
    finding = entry.finding
    rank = REPORTED_ACTIONS.index(finding.action)
    return finding.namespace, finding.kind, finding.name, rank, finding.rule
