"""A policy's exceptions as an audit sees them: the stale ones, and those that enforcing needs."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec

from servegate.engine.findings import Action, Finding
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.rule import Review, Stage
from servegate.engine.runner import Runner
from servegate.engine.settings import ExceptionInForce
from servegate.objects.raw import Json
from servegate.policy.schema import API_VERSION
from servegate.policy.source import Policies
from servegate.results import StaleException

POLICY_NAME = "audit-exceptions"
_SOON = timedelta(days=30)
_GRANTED_FOR = timedelta(days=90)


class Exceptions:
    """Tracks exceptions. It must see every object's findings, before repeats are left out."""

    def __init__(self, runner: Runner, policy: Policies) -> None:
        self._runner = runner
        self._in_force = policy.in_force(runner.store)
        self._now = runner.settings_for("").now
        self._used: set[tuple[str, str]] = set()
        # The greatest magnitude of each fault that needs an exception.
        self._needed: dict[tuple[str, ...], float] = {}
        # The denials that no exception lifts.
        self.unliftable: list[Finding] = []

    def note_used(self, review: Review, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.action is Action.AUDIT:
                here = self._in_force.selecting(review.namespace, review.cluster)
                covering = self._in_force.exceptions.covering(
                    here, self._now, finding, review.object
                )
                self._used.update((policy.name, str(dated.path)) for policy, dated in covering)

    def note_needed(self, review: Review, findings: list[Finding]) -> None:
        if not (denied := _denied(findings)):
            return
        # Only the engine knows which problems are guards, so it is asked.
        trial = tuple(ExceptionInForce(finding.rule, "", "*", "") for finding in denied)
        settings = replace(review.settings, exceptions=trial)
        excepted = Runner(self._runner.engine, settings, self._runner.store).stored_findings(
            review.object
        )
        staying = {(finding.rule, finding.path, finding.subject) for finding in _denied(excepted)}
        for finding in denied:
            if (finding.rule, finding.path, finding.subject) in staying:
                self.unliftable.append(finding)
            else:
                key = (
                    finding.namespace,
                    finding.kind,
                    finding.name,
                    finding.rule,
                    finding.field,
                    finding.fault,
                )
                self._needed[key] = max(finding.magnitude, self._needed.get(key, finding.magnitude))

    def stale(self, namespace: str, *, complete: bool) -> Iterator[StaleException]:
        """The expiring exceptions, and the unused ones if all that they cover was seen."""
        elsewhere = (Stage.FIX, Stage.SCHEMA, Stage.PREFLIGHT)
        for_files = {rule.id for rule in self._runner.engine.rules if rule.stage in elsewhere}
        policies = self._in_force.policies
        if namespace:
            policies = list(self._in_force.selecting(namespace, self._runner.store))
        for policy in policies:
            for entry, path, until in policy.exceptions if policy.usable else ():
                used = (policy.name, str(path)) in self._used
                seen = complete and namespace in ("", entry.namespace)
                if until <= self._now or not (used or namespace in ("", entry.namespace)):
                    continue
                about = f"the exception from {entry.rule} for {entry.namespace}/{entry.name}"
                if (
                    seen
                    and not used
                    and not for_files.issuperset(policy.reach.get(entry.rule, [entry.rule]))
                ):
                    state, told = "unused", "matches no finding on a stored object"
                elif until <= self._now + _SOON.total_seconds():
                    state, told = "expiring", f"expires soon, on {entry.expires}"
                else:
                    continue
                message = f"{about} {told} ({entry.reason})"
                yield StaleException(policy.name, str(path), state, message)

    def as_policy(self) -> Json:
        """The needed exceptions as a policy. It keeps those of the policy that it will replace."""
        today = datetime.fromtimestamp(self._now, UTC).date()
        entries = [
            {key: value for key, value in msgspec.to_builtins(entry).items() if value}
            for policy in self._in_force.policies
            if policy.name == POLICY_NAME
            for entry, _, until in policy.exceptions
            if until > self._now
        ]
        needed = self._needed.items()
        entries += [
            {
                "rule": rule,
                "kind": kind,
                **({"namespace": glob.escape(namespace)} if namespace else {}),
                "name": glob.escape(name),
                **({"field": field} if field else {}),
                "fault": fault,
                **({"magnitude": magnitude} if magnitude else {}),
                "reason": f"had this fault in the audit of {today}",
                "expires": str(today + _GRANTED_FOR),
            }
            for (namespace, kind, name, rule, field, fault), magnitude in sorted(needed)
        ]
        return {
            "apiVersion": API_VERSION,
            "kind": SERVING_POLICY.kind.name,
            "metadata": {"name": POLICY_NAME},
            "spec": {"exceptions": entries},
        }


def _denied(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if Action.DENY in (finding.action, finding.would)]
