"""With the real kustomize, unless a test puts a script in its place."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from lab.tools import kubernetes_tools
from tests.files.builders import PATCH, STEPS, WEIGHT_LINE, check, rollout, service, write
from tests.support.command import run

BASE = {"base/kustomization.yaml": "resources: [rollout.yaml]\n", "base/rollout.yaml": rollout()}
FAULTY = BASE | {"base/rollout.yaml": rollout(weight=500)}
LIVE = {
    "live/kustomization.yaml": "resources: [../base]\npatches: [{path: more.yaml}]\n",
    "live/more.yaml": PATCH + "  replicas: 7\n",
}
BAD_STEPS = (
    PATCH + "  strategy:\n    canary:\n      steps:\n      - setWeight: 500\n      - pause: {}\n"
)
TARGET = "patches:\n- target: {kind: Rollout}\n  patch: |\n"
STEP = "/spec/strategy/canary/steps"


@pytest.mark.parametrize("program", ["kustomize", "kubectl"])
def test_a_fault_in_a_base_is_one_finding(program, monkeypatch):
    if program == "kubectl":
        monkeypatch.setenv("PATH", str(kubernetes_tools()))
    other = {"test/kustomization.yml": "resources: [../base]\nnamespace: qa\nnamePrefix: qa-\n"}
    outcome = check(FAULTY | LIVE | other)
    assert (outcome.status, outcome.places) == (1, [("base/rollout.yaml", WEIGHT_LINE)])
    assert outcome.findings[0]["build"] == "live"
    written = {str(each) for each in Path().rglob("*") if each.is_file()}
    assert written == set(FAULTY | LIVE | other)


@pytest.mark.parametrize(
    ("patches", "place"),
    [
        ("patches: [{path: p.yaml}]\n", ("live/p.yaml", 8)),
        ("patchesStrategicMerge: [p.yaml]\n", ("live/p.yaml", 8)),
        ("components: [../extra]\n", ("extra/p.yaml", 8)),
        (
            f"{TARGET}    - op: replace\n      path: {STEP}/1/setWeight\n      value: 500\n",
            ("live/kustomization.yaml", 7),
        ),
        (
            f"{TARGET}    - op: add\n      path: {STEP}/-\n      value:\n        setWeight: 500\n",
            ("live/kustomization.yaml", 8),
        ),
    ],
)
def test_a_fault_that_a_patch_brings_points_at_the_patch(patches, place):
    component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
    files = {
        "live/kustomization.yaml": f"resources: [../base]\n{patches}",
        "live/p.yaml": BAD_STEPS,
        "extra/kustomization.yaml": component + "patches: [{path: p.yaml}]\n",
        "extra/p.yaml": BAD_STEPS,
    }
    assert check(BASE | files).places == [place]


def test_a_base_is_checked_alone_only_if_something_deploys_it():
    fixed = LIVE | {"live/more.yaml": BAD_STEPS.replace("500", "50")}
    assert check(FAULTY | fixed).status == 0
    application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\n"
    outcome = check({"apps/a.yaml": application + "spec: {source: {path: base}}\n"})
    assert outcome.found == [(STEPS, "base/rollout.yaml")]


def test_what_flux_patches_is_built_with_its_patches():
    flux = f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: a}}
spec:
  path: ./base
  patches:
  - target: {{kind: Rollout}}
    patch: '[{{"op": "replace", "path": "{STEP}/1/setWeight", "value": 5}}]'
"""
    outcome = check(FAULTY | {"cluster/kustomization.yaml": flux})
    assert (outcome.status, outcome.summary["checked"]) == (0, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bases: ['https://me:hunter2@example.test/a.git?ref=1']", "https://example.test/a.git,"),
        ("Components: [github.com/some/one]", "fetches nothing"),
        ("crds: ['git@example.test:a/b']", "fetches nothing"),
        ("transformers: [remote.yaml]", "fetches nothing"),
        ("generators: [exec.yaml]", "the plugin Secrets"),
        ("helmCharts: [{name: a, repo: 'https://example.test'}]", "helmCharts"),
        ("bases: [../gone]", "'../gone', which is not there"),
        ("configMapGenerator: [{name: a, files: [../../private]}]", "outside the repository"),
        ("bases: [", "invalid YAML"),
    ],
)
def test_what_would_fetch_or_run_something_is_never_started(only_program, line, cause):
    ran = only_program("kustomize")
    builtin = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\n"
    files = {
        "base/kustomization.yaml": f"resources: [rollout.yaml]\n{line}\n",
        "../private": "",
        "base/remote.yaml": builtin + "path: https://example.test/a.yaml\n",
        "base/exec.yaml": "apiVersion: example.test/v1\nkind: Secrets\nmetadata: {name: a}\n",
    }
    outcome = check(BASE | LIVE | files)
    assert (outcome.status, outcome.findings, ran.exists()) == (3, [], False)
    [unchecked] = outcome.summary["unchecked"]
    assert unchecked["file"] == "live/kustomization.yaml"
    assert cause in unchecked["cause"]


def test_without_our_kinds_nothing_is_built_and_nothing_is_said(only_program):
    ran = only_program("kustomize")
    scaler = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n"
    files = {
        "a/kustomization.yaml": "resources: [scaler.yaml]\n",
        "a/scaler.yaml": scaler + "spec:\n  scaleTargetRef:\n    kind: Rollout\n    name: a\n",
        "b/kustomization.yaml": "resources: ['https://example.test/b']\n",
        "rollout.yaml": rollout(),
    }
    outcome = check(files)
    assert (outcome.status, outcome.summary["complete"], ran.exists()) == (0, True, False)


def test_one_remote_base_in_a_list_hides_no_other_application():
    top = {"kustomization.yaml": "resources: [live, 'https://example.test/a']\n"}
    outcome = check(FAULTY | LIVE | top)
    assert (outcome.status, outcome.found) == (1, [(STEPS, "base/rollout.yaml")])


def test_no_build_checks_only_what_no_patch_touches(only_program):
    ran = only_program("kustomize")
    files = {
        "alone/kustomization.yaml": "resources: [r.yaml, s.yaml]\n",
        "alone/r.yaml": rollout(weight=500, service="next"),
        "alone/s.yaml": service(),
    }
    outcome = check(FAULTY | LIVE | files, ".", "--no-build")
    assert (outcome.status, outcome.found, ran.exists()) == (1, [(STEPS, "alone/r.yaml")], False)


@pytest.mark.parametrize(
    ("name", "script", "cause"),
    [
        ("other", "", "neither kustomize nor kubectl is installed"),
        ("kustomize", "/bin/sleep 600 & wait", "kustomize took more than 0.2 s"),
        ("kustomize", "echo 'a: ['", "of what kustomize prints"),
    ],
)
def test_a_program_that_fails_us(only_program, name, script, cause):
    only_program(name, script)
    limit = {".servegate.yaml": "buildSeconds: 0.2\n"} if "sleep" in script else {}
    outcome = check(BASE | LIVE | limit)
    assert (outcome.status, outcome.findings) == (3, [])
    assert cause in outcome.said


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"live/more.yaml": PATCH.replace("till", "other") + "  replicas: 7\n"}, "other"),
        ({"base/kustomization.yaml": "resources: [rollout.yaml, ../live]\n"}, "cycle"),
    ],
)
def test_kustomize_names_the_cause(files, cause):
    outcome = check(BASE | LIVE | files)
    assert (outcome.status, outcome.findings) == (3, [])
    assert cause in outcome.summary["unchecked"][0]["cause"]
    assert "servegate-" not in outcome.said


@pytest.mark.parametrize("named", ["live/more.yaml", "live/kustomization.yaml"])
def test_a_named_patch_stands_for_its_kustomization(named):
    assert check(FAULTY | LIVE, named).found == [(STEPS, "base/rollout.yaml")]


def test_so_does_a_named_folder_of_patches():
    files = {
        "live/kustomization.yaml": "resources: [../base]\npatches: [{path: more/a.yaml}]\n",
        "live/more/a.yaml": LIVE["live/more.yaml"],
    }
    assert check(FAULTY | files, "live/more").found == [(STEPS, "base/rollout.yaml")]


def test_a_named_resource_finds_what_its_kustomization_lists():
    files = {
        "app/kustomization.yaml": "resources: [../shared, a.yaml]\n",
        "app/a.yaml": rollout(weight=500, service="next"),
        "shared/kustomization.yaml": "resources: [a.yaml]\n",
        "shared/a.yaml": service(),
    }
    assert check(files, "app/a.yaml").found == [(STEPS, "app/a.yaml")]


def test_files_that_a_kustomization_does_not_list():
    files = {
        "base/kustomization.yaml": "resources: [rollout.yaml, service.yaml]\n",
        "base/service.yaml": service(),
        "base/old.yaml": LIVE["live/more.yaml"],
        "base/second.yaml": rollout("second", 500, "next"),
    }
    outcome = check(BASE | files)
    assert outcome.found == [(STEPS, "base/second.yaml")]
    assert "base/old.yaml:1: not checked: it looks like a patch" in outcome.said


def test_junit_fails_the_object_whose_patch_is_at_fault():
    write(BASE | LIVE | {"live/more.yaml": BAD_STEPS})
    root = ElementTree.fromstring(run("check", ".", "-o", "junit").stdout)
    assert (root.get("tests"), root.get("failures")) == ("1", "1")


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("prefix", "found"), [("vault://", []), ("ftp://", ["kserve-storage-uri"])]
)
def test_a_build_is_served_by_cluster_wide_objects_of_other_units(listed, prefix, found):
    files = {
        "app/kustomization.yaml": "resources: [model.yaml]\n",
        "app/model.yaml": "apiVersion: serving.kserve.io/v1beta1\nkind: InferenceService\n"
        "metadata: {name: churn}\nspec: {predictor: {sklearn: {storageUri: 'vault://a/b'}}}\n",
        "platform/fetcher.yaml": "apiVersion: serving.kserve.io/v1alpha1\n"
        "kind: ClusterStorageContainer\nmetadata: {name: fetcher}\nspec:\n"
        "  container: {name: storage-initializer, image: 'fetcher:1'}\n"
        f"  supportedUriFormats: [{{prefix: '{prefix}'}}]\n",
    }
    if listed:
        files["platform/kustomization.yaml"] = "resources: [fetcher.yaml]\n"
    assert [rule for rule, _ in check(files).found] == found
