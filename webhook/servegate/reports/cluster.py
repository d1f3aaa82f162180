"""Findings as Report objects in the cluster: one for each object that has any, owned by it."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from servegate.engine.cluster import Resource
from servegate.engine.findings import Action, Finding
from servegate.errors import InputError
from servegate.kube.client import ApiError, Client
from servegate.objects.raw import Json, Kind, name_of, namespace_of, text
from servegate.results import Report, Subject

_SOURCE = "servegate"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_RESULTS = ("pass", "fail", "warn", "error", "skip")
_GRADES = {
    Action.DENY: ("fail", "high"),
    Action.WARN: ("warn", "medium"),
    Action.MUTATE: ("warn", "low"),
    Action.AUDIT: ("skip", "info"),
}


class ReportApi(NamedTuple):
    namespaced: Resource
    cluster_wide: Resource


def _report_api(group: str, version: str, kind: str) -> ReportApi:
    plural = f"{kind.lower()}s"
    return ReportApi(
        Resource(Kind(group, kind), plural, (version,)),
        Resource(Kind(group, f"Cluster{kind}"), f"cluster{plural}", (version,), namespaced=False),
    )


# openreports.io succeeds wgpolicyk8s.io, so it comes first.
REPORT_APIS = (
    _report_api("openreports.io", "v1alpha1", "Report"),
    _report_api("wgpolicyk8s.io", "v1alpha2", "PolicyReport"),
)


@dataclass
class Written:
    # How many were created, updated, deleted and unchanged.
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


def installed_apis(api: Client) -> list[ReportApi]:
    if found := [report_api for report_api in REPORT_APIS if api.discover(report_api.namespaced)]:
        return found
    raise InputError(f"--write-reports needs the CRD {REPORT_APIS[0][0]} or {REPORT_APIS[1][0]}")


def write_reports(api: Client, apis: list[ReportApi], report: Report, namespace: str) -> Written:
    """Bring our reports in step with the first of `apis`, and clear them out of the others."""
    written = Written()
    findings = {
        subject: found for subject, found in report.by_subject().items() if found and subject.uid
    }
    for report_api in apis:
        # An audit of one namespace sees only some of the ServingPolicies.
        for resource in report_api[:1] if namespace else report_api:
            wanted = {
                (subject.namespace, _name(subject)): report_document(
                    resource, subject, [entry.shareable for entry in entries if entry.shareable]
                )
                for subject, entries in findings.items()
                if report_api is apis[0] and bool(subject.namespace) == resource.namespaced
            }
            try:
                if api.discover(resource):
                    # What we could not see may still be wrong.
                    _reconcile(api, resource, namespace, wanted, not report.incomplete, written)
            except ApiError as error:
                written.failures.append(f"cannot write {resource}: {error}")
    return written


def _reconcile(
    api: Client,
    resource: Resource,
    namespace: str,
    wanted: dict[tuple[str, str], Json],
    prune: bool,
    written: Written,
) -> None:
    for outcome, method, path, body in _changes(api, resource, namespace, wanted, prune):
        try:
            if method:
                api.request(method, path, body=body)
            written.counts[outcome] += 1
        except ApiError as error:
            if error.has_no_place:
                continue  # Deleted since we looked.
            # The next write would fare no better.
            if error.status in (0, 401, 403):
                raise
            written.failures.append(f"cannot write {resource}: {error}")


def _changes(
    api: Client,
    resource: Resource,
    namespace: str,
    wanted: dict[tuple[str, str], Json],
    prune: bool,
) -> Iterator[tuple[str, str, str, Json | None]]:
    for stored in api.list(resource, namespace, labels=f"{_MANAGED_BY}={_SOURCE}", resume=True):
        place = (namespace_of(stored), name_of(stored))
        path = api.path(resource, *place)
        document = wanted.pop(place, None)
        if document is None:
            if prune:
                yield "deleted", "DELETE", path, None
        elif all(stored.get(key) == document[key] for key in ("scope", "results", "summary")):
            yield "unchanged", "", path, None
        else:
            yield "updated", "PUT", path, {**document, "metadata": stored["metadata"]}
    for (own, _), document in wanted.items():
        yield "created", "POST", api.path(resource, own), document


def _name(subject: Subject) -> str:
    """Named by the uid, so that a recreated object never inherits the old one's report."""
    digest = hashlib.sha256(subject.uid.encode()).hexdigest()[:10]
    return f"{_SOURCE}-{subject.kind.lower()}-{subject.name[:100].rstrip('.-')}-{digest}"


def report_document(resource: Resource, subject: Subject, findings: list[Finding]) -> Json:
    """The Report object. It has no timestamp, so it changes only when a finding does."""
    owner = {
        "apiVersion": subject.api_version,
        "kind": subject.kind,
        "name": subject.name,
        "uid": subject.uid,
    }
    results = list(map(_result, findings))
    counts = Counter(text(entry, "result") for entry in results)
    return {
        "apiVersion": f"{resource.kind.group}/{resource.versions[0]}",
        "kind": resource.kind.name,
        "metadata": {
            "name": _name(subject),
            "labels": {_MANAGED_BY: _SOURCE},
            "ownerReferences": [owner],
        },
        "scope": owner | ({"namespace": subject.namespace} if subject.namespace else {}),
        "results": results,
        "summary": {result: counts[result] for result in _RESULTS},
    }


def _result(finding: Finding) -> Json:
    result, severity = _GRADES[finding.enforced().action]
    return {
        "source": _SOURCE,
        "policy": finding.rule,
        "rule": finding.rule,
        "result": "error" if finding.incomplete else result,
        "severity": severity,
        "category": finding.category.value,
        "message": finding.message,
        "properties": {
            "action": finding.enforced().action.value,
            "field": finding.field,
            "fix": finding.fix,
        },
    }
