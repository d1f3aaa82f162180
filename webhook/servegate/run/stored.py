"""The engine on the objects stored in a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from servegate.engine.cluster import Need, Resource
from servegate.engine.evaluate import Engine, Outcome
from servegate.engine.findings import Action, Finding
from servegate.engine.objects import is_terminating, name_of, namespace_of
from servegate.engine.resources import SERVING_POLICY
from servegate.engine.rule import Review, Stage
from servegate.engine.settings import Settings
from servegate.engine.system import Detected
from servegate.policy.source import Policies
from servegate.run.inventory import Inventory, subjects_of
from servegate.run.report import (
    REPORTED_ACTIONS,
    ClusterFacts,
    Entry,
    Report,
    Subject,
    without_repeats,
)
from servegate.systems.catalog import detected

STORED_STAGES = (Stage.MUTATE, Stage.VALIDATE, Stage.INSPECT)

_DUE = "The stored object lacks this patch. `servegate repair` has the webhook make it."
_HELD = "The stored object lacks this patch, which waits until its other findings are mended."


def audit_needs(engine: Engine) -> list[Need]:
    return [*engine.needs(*STORED_STAGES), *Policies.needs]


def audited_resources(engine: Engine, namespace: str) -> list[Resource]:
    """Of what is cluster-scoped, only policies are a namespace's business."""
    every = subjects_of(rule for rule in engine.rules if rule.stage in STORED_STAGES)
    return [each for each in every if each.namespaced or each is SERVING_POLICY or not namespace]


def reviews(
    inventory: Inventory, resources: Iterable[Resource], policy: Policies
) -> Iterator[tuple[Resource, Review]]:
    """Each stored object as if it were being created, but for those that are being deleted."""
    settings_for = cache(lambda namespace: policy.settings_for(namespace, inventory))
    for resource, obj in inventory.objects(resources):
        if not is_terminating(obj):
            namespace = namespace_of(obj)
            yield resource, Review(obj, None, namespace, inventory, settings_for(namespace))


def audit(inventory: Inventory, engine: Engine, policy: Policies) -> Report:
    entries: list[Entry] = []
    subjects: list[Subject] = []
    skipped = _skipped_policies(inventory, policy)
    resources = audited_resources(engine, inventory.namespace)
    for resource, review in reviews(inventory, resources, policy):
        if resource is not SERVING_POLICY or review.name not in skipped:
            subjects.append(Subject.of(review.object, review.namespace))
            entries += map(Entry, _findings(engine, resource, review))
    for document in policy.documents:
        review = Review(document.object, None, "", inventory, policy.settings_for("", inventory))
        subjects.append(Subject.of(document.object, "", document.file))
        entries += [
            Entry(finding, document.file, document.line_of(finding.field))
            for finding in _findings(engine, SERVING_POLICY, review)
        ]
    entries.sort(key=_order)
    facts = ClusterFacts(
        inventory.namespace,
        _backends(inventory, policy),
        dict(sorted(inventory.unread.items())),
        inventory.api.throttle.seconds_lost,
    )
    return Report(without_repeats(entries), len(subjects), sorted(subjects), cluster=facts)


def _findings(engine: Engine, resource: Resource, review: Review) -> list[Finding]:
    admitted = [] if resource.admitted_once else engine.evaluate(review).findings
    if any(each.action is Action.MUTATE for each in admitted):
        fix = _DUE if readmitted(review, engine).changed else _HELD
        admitted = [replace(f, fix=fix) if f.action is Action.MUTATE else f for f in admitted]
    return admitted + engine.inspect(review)


def readmitted(review: Review, engine: Engine) -> Outcome:
    """What the webhook makes of an update that changes nothing."""
    obj = review.object
    return engine.mutate(Review(obj, obj, review.namespace, review.cluster, review.settings))


def _skipped_policies(inventory: Inventory, policy: Policies) -> set[str]:
    """The stored ones that a file replaces, and those that hold only in other namespaces."""
    skipped = {name_of(document.object) for document in policy.documents}
    if inventory.namespace:
        in_force = policy.in_force(inventory)
        here = in_force.selecting(inventory.namespace, inventory)
        skipped |= {each.name for each in in_force.policies if each.usable and each not in here}
    return skipped


def settings_in(inventory: Inventory, policy: Policies) -> list[Settings]:
    """Those of each audited namespace."""
    namespaces = [inventory.namespace] if inventory.namespace else inventory.namespaces()
    return [policy.settings_for(each, inventory) for each in namespaces or ["default"]]


def _backends(inventory: Inventory, policy: Policies) -> list[Detected]:
    """Policies may declare others for each namespace."""
    settings = settings_in(inventory, policy)
    declared = dict.fromkeys(backend for each in settings for backend in each.backends)
    releases = dict.fromkeys(each.controllers for each in settings)
    views = (replace(settings[0], backends=tuple(declared), controllers=each) for each in releases)
    return list(dict.fromkeys(found for each in views for found in detected(inventory, each)))


def _order(entry: Entry) -> tuple[str, str, str, int, str]:
    """A rule's own findings on an object keep their order."""
    finding = entry.finding
    gravity = REPORTED_ACTIONS.index(finding.action)
    return finding.namespace, finding.kind, finding.name, gravity, finding.rule
