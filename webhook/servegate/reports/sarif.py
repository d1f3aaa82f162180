"""A report as a SARIF 2.1.0 log. Section numbers are those of the OASIS standard."""

from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePath
from urllib.parse import quote

from servegate import __version__
from servegate.documents.read import STDIN_NAME
from servegate.documents.splice import Change, splice
from servegate.engine.findings import Action, Finding
from servegate.objects.raw import Json
from servegate.platform.known_bugs.table import BugRule
from servegate.reports.known_bugs import bug_summary
from servegate.results import Entry, Report, title_of
from servegate.rules.registry import built_in_rules

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# Each fix parses its document again, and a List can hold a whole cluster.
_LONGEST_FIXED = 100_000
_LEVELS = {Action.DENY: "error", Action.WARN: "warning"}


def sarif_log(report: Report) -> Json:
    examples = {entry.finding.rule: entry.finding for entry in report.entries}
    indexes = {rule_id: index for index, rule_id in enumerate(sorted(examples))}
    problems = (*report.errors, *report.unchecked)
    notifications = [
        *(
            {"message": _message(str(problem)), **_at(problem.file, problem.line)}
            for problem in problems
        ),
        *({"message": _message(f"could not read {k}: {v}")} for k, v in report.unread.items()),
    ]
    invocation = {
        "executionSuccessful": not (report.errors or report.incomplete),
        "exitCode": int(report.exit_status()),
        "toolExecutionNotifications": [
            {"level": "error", **notification} for notification in notifications
        ],
    }
    rules = [_rule(examples[rule_id]) for rule_id in indexes]
    run = {
        "tool": {"driver": {"name": "servegate", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": [_result(entry, indexes[entry.finding.rule]) for entry in report.entries],
        "properties": report.as_json()["summary"] | bug_summary(report.entries),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(finding: Finding) -> Json:
    rule = built_in_rules().get(finding.rule)
    if rule is None:
        description = _message("A custom rule of a ServingPolicy.")
        return {"id": finding.rule, "shortDescription": description, "help": _message(finding.fix)}
    return {
        "id": rule.id,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(rule.reason),
        "help": _message(rule.fix),
        **({"helpUri": rule.bug.upstream} if isinstance(rule, BugRule) else {}),
        "defaultConfiguration": {"level": _LEVELS.get(rule.action, "note")},
        "properties": {"tags": [rule.category.value]},
    }


def _result(entry: Entry, rule_index: int) -> Json:
    finding = entry.finding
    path = "/".join(filter(None, [finding.namespace, finding.kind, finding.name]))
    logical = {"name": finding.name, "fullyQualifiedName": path, "kind": "resource"}
    [location] = _at(entry.file, entry.line).get("locations", [{}])
    about = ": ".join(filter(None, [title_of(finding), finding.field, finding.message]))
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS.get(finding.action, "note"),
        "message": _message(f"{about}\nFix: {finding.fix}"),
        "locations": [{**location, "logicalLocations": [logical]}],
        "properties": {
            "action": finding.action.value,
            "category": finding.category.value,
            "field": finding.field,
            **({"fixedIn": finding.fixed_in} if finding.fixed_in else {}),
        },
        **_suppressions(finding),
        **_fixes(entry),
    }


def _suppressions(finding: Finding) -> Json:
    """The author's annotation is a suppression in the source (3.35.2)."""
    suppression = {"kind": "inSource", "justification": finding.ignored}
    return {"suppressions": [suppression]} if finding.ignored else {}


def _at(file: str, line: int) -> Json:
    if not file:
        return {}
    region = {"region": {"startLine": line}} if line else {}
    return {"locations": [{"physicalLocation": {"artifactLocation": _artifact(file), **region}}]}


def _artifact(file: str) -> Json:
    """GitHub refuses a result without a file, so standard input gets a name too."""
    path = PurePath("stdin" if file == STDIN_NAME else file)
    return {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())}


def _fixes(entry: Entry) -> Json:
    """The remedy, as the lines that `servegate fix` would replace."""
    remedy, document = entry.finding.remedy, entry.document
    if remedy is None or document is None or len(document.parsed.source) > _LONGEST_FIXED:
        return {}
    source, first = document.parsed.source, document.parsed.line
    alone = replace(document, parsed=document.parsed._replace(line=1))
    spliced = splice(source.encode(), [Change(alone, remedy.edits)])
    # A document can start inside a line, and whole lines are then not ours to replace.
    if spliced.refused or not source.endswith("\n"):
        return {}
    old, new = (text.split("\n") for text in (source, spliced.content.decode()))
    replacements = [
        {
            "deletedRegion": {
                "startLine": first + start,
                "startColumn": 1,
                "endLine": first + stop,
                "endColumn": 1,
            },
            "insertedContent": {"text": "".join(f"{line}\n" for line in new[begin:end])},
        }
        for change, start, stop, begin, end in SequenceMatcher(None, old, new).get_opcodes()
        if change != "equal"
    ]
    change = {"artifactLocation": _artifact(document.file), "replacements": replacements}
    fix = {"description": _message(entry.finding.fix), "artifactChanges": [change]}
    return {"fixes": [{**fix, "properties": {"safe": remedy.safe}}]} if replacements else {}


def _message(words: str) -> Json:
    """Users' text must become neither a placeholder (3.11.5) nor a link (3.11.6)."""
    return {"text": words.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
