"""An admin's test cases for a policy: PolicyTest documents."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import jsonpatch
import jsonpointer
import orjson
from msgspec import Struct, structs

from servegate.documents.checkout import Checkout
from servegate.documents.read import Document, read_paths, read_text
from servegate.engine.evaluate import Engine
from servegate.engine.findings import Action, Finding
from servegate.engine.patches import diff
from servegate.errors import InputError
from servegate.files.checking import FileResult, Files
from servegate.objects.raw import Json, Kind, kind_of, name_of, text
from servegate.platform.ingress.table import parse_declaration
from servegate.policy.reading import known_release, moment
from servegate.policy.shapes import Flaw, convert
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_engine, built_in_rules
from servegate.systems.controllers import parse_controller

POLICY_TEST = Kind("servegate.io", "PolicyTest")

# A path, relative to the test's own file, or an object written in place.
Manifest = str | dict[str, Any]


class ExpectedFinding(Struct, kw_only=True, omit_defaults=True):
    rule: str
    action: Literal["deny", "warn", "audit", "mutate"]
    kind: str = ""
    namespace: str = ""
    name: str = ""
    field: str = ""
    # Words that the message must hold.
    message: str = ""

    def describes(self, finding: Finding) -> bool:
        found, wanted = finding.as_json(), structs.asdict(self)
        words = wanted.pop("message")
        return words in finding.message and all(v in ("", found[k]) for k, v in wanted.items())


class ExpectedPatch(Struct, kw_only=True):
    name: str
    kind: str = ""
    patch: list[dict[str, Any]]


class Expectation(Struct, kw_only=True):
    findings: list[ExpectedFinding]
    patches: list[ExpectedPatch] | None = None


class User(Struct, kw_only=True):
    username: str
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class Case(Struct, kw_only=True, rename="camel"):
    name: str
    manifests: list[Manifest]
    stored: list[Manifest] = []
    namespace: str = "default"
    backends: list[str] = []
    controllers: list[str] = []
    at: str = ""
    user_info: User | None = None
    expect: Expectation


class PolicyTest(Struct, kw_only=True, rename="camel"):
    api_version: Literal["servegate.io/v1alpha1"]
    kind: str
    metadata: dict[str, Any] = {}
    rules_as_of: str | None = None
    policies: list[str]
    cases: list[Case]


class Result(NamedTuple):
    file: str
    name: str
    # Empty if the case passed.
    mismatches: list[str]


def run_cases(document: Document, policy_files: Sequence[str] = ()) -> Iterator[Result]:
    """Raises InputError if the document, or a file that it names, cannot be used."""
    folder = os.path.dirname(document.file)
    try:
        test = convert(document.object, PolicyTest, "")
        if not test.cases:
            raise Flaw("cases", "there are none")
        files = [*(_resolved(path, folder, "policies") for path in test.policies), *policy_files]
        engine = built_in_engine()
        if test.rules_as_of is not None:
            engine = engine.as_of(known_release(test.rules_as_of, "rulesAsOf"))
        for index, case in enumerate(test.cases):
            results = _run(case, engine, files, folder, f"cases[{index}]")
            mismatches = [*_finding_mismatches(case, results), *_patch_mismatches(case, results)]
            yield Result(document.file, case.name, mismatches)
    except Flaw as flaw:
        raise InputError(f"{document.file}:{document.line_of(flaw.path)}: {flaw}") from None


def _run(case: Case, engine: Engine, files: list[str], folder: str, place: str) -> list[FileResult]:
    now = moment(case.at, f"{place}.at") if case.at else time.time()
    backends = tuple(parse_declaration(backend, "by the test case") for backend in case.backends)
    controllers = tuple(
        parse_controller(controller, "by the test case") for controller in case.controllers
    )
    policy = Policies(built_in_rules(), files, backends, controllers, clock=lambda: now)
    documents = _documents(case.manifests, folder, f"{place}.manifests")
    stored = [document.object for document in _documents(case.stored, folder, f"{place}.stored")]
    user = structs.asdict(case.user_info) if case.user_info else None
    results = Files(engine, policy, user=user).check(documents, case.namespace, stored=stored)
    if not any(result.covered for result in results):
        later = {
            kind_of(document.object) for document in documents
        } & built_in_engine().subjects.keys()
        hint = "; `rulesAsOf` leaves out the rules for their kinds" if later else ""
        cause = f"no rule looks at any of them, so the case proves nothing{hint}"
        raise Flaw(f"{place}.manifests", cause)
    return results


def _resolved(path: str, folder: str, place: str) -> str:
    if not path or "\0" in path:
        raise Flaw(place, f"{path!r} is not a path")
    if not Checkout.around(folder).holds(resolved := os.path.join(folder, path)):
        raise Flaw(
            place, f"{path!r} is outside the repository (without Git, run from its top folder)"
        )
    return resolved


def _documents(manifests: list[Manifest], folder: str, place: str) -> list[Document]:
    documents = []
    for index, manifest in enumerate(manifests):
        if isinstance(manifest, str):
            inputs = read_paths([_resolved(manifest, folder, f"{place}[{index}]")])
            problems = [str(problem) for problem in inputs.problems]
        else:
            inputs = read_text(orjson.dumps(manifest).decode())
            problems = [problem.cause for problem in inputs.problems]
        if problems:
            raise Flaw(f"{place}[{index}]", problems[0])
        documents += inputs.documents
    return documents


def _finding_mismatches(case: Case, results: list[FileResult]) -> Iterator[str]:
    left = [finding for result in results for finding in result.findings]
    # The most exact first, so that a loose one does not take the finding that another needs.
    for expected in sorted(
        case.expect.findings, key=lambda finding: structs.astuple(finding).count("")
    ):
        if match := next(filter(expected.describes, left), None):
            left.remove(match)
        else:
            written = ", ".join(f"{k}: {v}" for k, v in structs.asdict(expected).items() if v)
            yield f"expected, but not found: {{{written}}}"
    for finding in left:
        # Where patches are spelt out, they say more than the mutations' findings would.
        if finding.action is not Action.MUTATE or case.expect.patches is None:
            about = f"{finding.action} {finding.rule} on {finding.kind}/{finding.name}"
            yield f"found, but not expected: {about}: {finding.message}"


def _patch_mismatches(case: Case, results: list[FileResult]) -> Iterator[str]:
    if case.expect.patches is None:
        return
    left = list(case.expect.patches)
    for result in results:
        before = result.document.object
        kind, name = text(before, "kind"), name_of(before)
        expected = next(
            (
                expected_patch
                for expected_patch in left
                if expected_patch.name == name and expected_patch.kind in ("", kind)
            ),
            None,
        )
        if expected and result.covered:
            left.remove(expected)
        patch = expected.patch if expected and result.covered else []
        if _applied(before, patch) != result.object:
            actual = orjson.dumps(diff(before, result.object)).decode()
            yield f"the patch of {kind}/{name} is not the expected one; it is {actual}"
    for expected in left:
        yield f"a patch is expected of {expected.name!r}, but no manifest under test has that name"


def _applied(obj: Json, patch: list[Json]) -> Json | None:
    """Patches are compared by their effect, since one change can be written in many ways."""
    try:
        result: Json = jsonpatch.apply_patch(obj, patch)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
        return None
    return result
