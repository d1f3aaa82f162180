"""What is deployed is checked, or else named. Argo CD and helmfile do not run here."""

import subprocess
from pathlib import Path

import pytest

from tests.files.builders import CHART, MISSING, PATCH, STEPS, check, rollout, service, write
from tests.files.test_gitops_input import SHOP, application, manifest
from tests.support.command import run

STAGES = SHOP | {"stages/live/v.yaml": "weight: 140", "stages/test/v.yaml": "weight: 40"}
LIST = "{list: {elements: [{stage: live}, {stage: test}]}}"
ARGO = "https://argoproj.github.io/argo-rollouts/features/kustomize"


def application_set(generator, stage="{{.stage}}", more=""):
    source = f"{{path: chart, helm: {{valueFiles: ['../stages/{stage}/v.yaml']}}}}"
    template = f"{{metadata: {{name: a}}, spec: {{source: {source}}}}}"
    return {
        "a.yaml": manifest(
            "ApplicationSet", f"generators: [{generator}], template: {template}, {more}"
        )
    }


def helmfile(values, more="", name="helmfile.yaml"):
    return {name: f"{more}\nreleases:\n- name: live\n  chart: ./chart\n  {values}\n"}


APPS = {
    "apps/Chart.yaml": CHART,
    "apps/values.yaml": "stage: test",
    "apps/templates/a.yaml": application(
        "path: chart, helm: {valueFiles: ['../stages/{{ .Values.stage }}/v.yaml']}"
    ),
}
DEPLOYS_LIVE = {
    "matrix": application_set(f"{{matrix: {{generators: [{{clusters: {{}}}}, {LIST}]}}}}"),
    "matrix with a parameter": application_set(
        "{matrix: {generators: ["
        + LIST
        + ", {git: {directories: [{path: 'stages/{{.stage}}'}]}}]}}",
        "{{index .path.segments 1}}",
    ),
    "merge": application_set(
        "{merge: {mergeKeys: [id], generators: [{list: {elements: [{id: a, stage: test}]}},"
        " {list: {elements: [{id: a, stage: live}]}}]}}"
    ),
    "git files": application_set(
        "{git: {files: [{path: 'envs/**/c.json'}]}}", "{{.env.stage | lower}}"
    )
    | {"envs/eu/c.json": '{"env": {"stage": "LIVE"}}'},
    "git directories": application_set("{git: {directories: [{path: 'stages/*'}]}}", "{{path[1]}}"),
    "values": application_set("{clusters: {values: {stage: live}}}", "{{values.stage}}"),
    "template patch": application_set(
        "{list: {elements: [{stage: test, w: 140}]}}",
        more="templatePatch: 'spec: {source: {helm: {valuesObject: {weight: {{ .w }} }}}}'",
    ),
    "rendered": APPS | {"apps/values.yaml": "stage: live"},
    "rendered with values": APPS
    | {"a.yaml": application("path: apps, helm: {valuesObject: {stage: live}}")},
    "helmfile": helmfile("values: [stages/live/v.yaml]"),
    "helmfile set": helmfile("set: [{name: weight, value: 140}]"),
    "helmfile environments": helmfile(
        "values:\n  - stages/{{ .Environment.Name }}/v.yaml",
        "environments: {test: {}, live: {}}\n---",
        "helmfile.yaml.gotmpl",
    ),
    "helmfile template": helmfile(
        "inherit: [{template: t}]",
        "templates:\n  t:\n    values:\n    - stages/{{`{{ .Release.Name }}`}}/v.yaml",
    ),
    "helmfile state values": helmfile(
        "values: [v.yaml.gotmpl]", "environments: {a: {values: [{w: 140}]}}"
    )
    | {"v.yaml.gotmpl": "weight: {{ .Values.w }}"},
}


@pytest.mark.parametrize("name", DEPLOYS_LIVE)
def test_the_deployed_values_are_checked_and_not_the_defaults(name):
    outcome = check(STAGES | DEPLOYS_LIVE[name])
    [finding] = outcome.findings
    assert (finding["action"], "140" in finding["message"]) == ("deny", True)


def test_a_selector_leaves_an_element_out():
    generator = LIST[:-1] + ", selector: {matchLabels: {stage: test}}}"
    outcome = check(STAGES | application_set(generator))
    assert (outcome.findings, outcome.summary["checked"]) == ([], 1)


def test_a_helmfile_is_never_run():
    files = helmfile("values: [v.yaml.gotmpl]") | {
        "v.yaml.gotmpl": '{{ exec "touch" (list "ran") }}'
    }
    outcome = check(SHOP | files)
    assert (outcome.status, Path("ran").exists()) == (0, False)
    assert [note["file"] for note in outcome.summary["notes"]] == ["helmfile.yaml"]


def test_like_remarks_are_one_line():
    chart = SHOP | {"chart/values.yaml": "weight: 5"}
    outcome = check({f"{n}/{name}": body for n in range(4) for name, body in chart.items()})
    assert len(outcome.summary["notes"]) == 4
    [line] = [line for line in outcome.said.splitlines() if "only its default values" in line]
    assert "4 places" in line


@pytest.mark.parametrize("listing", [{}, {"app/kustomization.yaml": "resources: [r.yaml, s.yaml]"}])
def test_objects_without_a_namespace_are_in_the_destination(listing):
    files = {"app/r.yaml": rollout(service="next", weight=500), "a.yaml": application("path: app")}
    files["app/s.yaml"] = service().replace("metadata:", "metadata:\n  namespace: shop")
    [finding] = check(files | listing).findings
    assert (finding["rule"], finding["namespace"]) == (STEPS, "shop")


@pytest.mark.parametrize(("recurse", "namespace"), [("true", "shop"), ("false", "default")])
def test_a_folder_below_is_deployed_only_with_recurse(recurse, namespace):
    deployer = application(f"path: app, directory: {{recurse: {recurse}}}")
    [finding] = check({"app/deep/r.yaml": rollout(weight=500), "a.yaml": deployer}).findings
    assert finding["namespace"] == namespace


def test_a_patch_of_another_object_gets_the_finding_that_it_causes():
    patch = "apiVersion: v1\nkind: Service\nmetadata: {name: next}\nspec: {selector: {app: other}}"
    files = {"base/r.yaml": rollout(service="next"), "base/s.yaml": service(), "live/p.yaml": patch}
    files["base/kustomization.yaml"] = "resources: [r.yaml, s.yaml]"
    files["live/kustomization.yaml"] = "resources: [../base]\npatches: [{path: p.yaml}]"
    assert check(files).places == [("live/p.yaml", 4)]


@pytest.mark.parametrize(("other", "is_hinted"), [("till-next-v1", False), ("till-nxt-v2", True)])
def test_another_number_is_no_misspelling(other, is_hinted):
    target = "{apiVersion: apps/v1, kind: Deployment, name: till-next-v2}"
    content = "apiVersion: flagger.app/v1beta1\nkind: Canary\nmetadata: {name: till}\n"
    content += f"spec: {{targetRef: {target}, service: {{port: 80}}, skipAnalysis: true}}"
    found = f"apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {other}}}\n"
    fixes = [finding["fix"] for finding in check({"r.yaml": content, "o.yaml": found}).findings]
    assert fixes
    assert any(other in fix for fix in fixes) is is_hinted


def test_fix_does_not_write_the_destination():
    model = Path(__file__).parents[2] / "examples/seldon/two-shadows.yaml"
    lines = model.read_text().splitlines(keepends=True)
    before = "".join(line for line in lines if not line.startswith("  namespace:"))
    write({"app/m.yaml": before, "a.yaml": application("path: app")})
    run("fix", ".", "--write", "--backend", "istio@1.22")
    after = Path("app/m.yaml").read_text()
    assert (after != before, "namespace: shop" in after) == (True, False)


def test_argos_schema_merges_containers():
    address = "https://raw.githubusercontent.com/argoproj/argo-schema-generator/main/schema"
    settings = f"openapi: {{path: '{address}/argo_all_k8s_kustomize_schema.json'}}\n"
    settings += f"configurations: ['{ARGO}/rollout-transform-kustomize-v5.yaml']\nnamePrefix: a-\n"
    outcome = check(
        {
            "kustomization.yaml": settings
            + "resources: [r.yaml, s.yaml]\npatches: [{path: p.yaml}]",
            "r.yaml": rollout(service="next"),
            "s.yaml": service(),
            "p.yaml": PATCH + "  template: {spec: {containers: [{name: app, args: [a]}]}}",
        }
    )
    assert (outcome.status, outcome.findings, outcome.summary["checked"]) == (0, [], 1)


@pytest.mark.parametrize(
    "source", ["envs: [a.env, b.env]", "files: [key.pem]", "files: ['a=https://example.test/a']"]
)
def test_a_generators_file_need_not_be_there(source):
    settings = f"resources: [r.yaml]\nsecretGenerator: [{{name: s, {source}}}]"
    outcome = check({"kustomization.yaml": settings, "r.yaml": rollout(weight=500)})
    assert (outcome.found, outcome.summary["unchecked"]) == ([(STEPS, "r.yaml")], [])


@pytest.mark.parametrize("enabled", [False, True])
def test_a_remote_dependency_matters_only_if_it_is_on(enabled):
    needed = "{name: db, alias: store, version: ~1.2.x, repository: 'https://example.test',"
    needed += " condition: store.enabled}"
    outcome = check(
        {
            "Chart.yaml": f"{CHART}dependencies: [{needed}]",
            "values.yaml": f"store: {{enabled: {enabled}}}",
            "templates/r.yaml": rollout(service="next") + "---\n" + service("other"),
        }
    )
    assert [rule for rule, _ in outcome.found] == ([] if enabled else [MISSING])
    assert (outcome.status, "without the objects of store" in outcome.said) == (0, enabled)


def test_helm_is_told_the_kubernetes_version():
    files = SHOP | {
        "chart/templates/r.yaml": rollout(weight="1{{ .Capabilities.KubeVersion.Minor }}")
    }
    assert "134" in check(files).findings[0]["message"]
    assert "129" in check(files, ".", "--kube-version", "1.29.3").findings[0]["message"]


def indented(content, first="    "):
    return first + content.replace("\n", "\n    ").rstrip() + "\n"


def test_a_template_that_a_kustomization_lists_is_checked():
    template = (
        "apiVersion: template.openshift.io/v1\nkind: Template\nmetadata: {name: t}\nobjects:\n"
    )
    files = {"kustomization.yaml": "resources: [t.yaml]\nnamespace: a"}
    assert check(files | {"t.yaml": template + indented(rollout(weight=500), "  - ")}).places == [
        ("t.yaml", 18)
    ]


def test_an_object_in_a_string_is_named_in_the_report():
    holder = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  r.yaml: |\n"
    outcome = check({"c.yaml": holder + indented(rollout())})
    assert outcome.summary["unchecked"] == [
        {"file": "c.yaml", "line": 5, "cause": "Rollout not checked: it is inside a ConfigMap"}
    ]
    assert (outcome.status, outcome.summary["complete"]) == (0, False)
    assert "Checked 0 of 1 object. Objects in 1 file were not checked." in outcome.said


def test_a_file_with_a_repeated_key_is_checked_and_never_edited():
    content = rollout(weight=5) + "        setWeight: '500'\n"
    write({"r.yaml": content})
    assert ("schema-repeated-key", "r.yaml") in check({}).found
    run("fix", ".", "--write", "--unsafe")
    assert Path("r.yaml").read_text() == content


def test_a_repeated_key_in_a_service_is_a_finding():
    outcome = check({"r.yaml": rollout(), "s.yaml": service() + "spec: {}\n"})
    assert outcome.found == [("schema-repeated-key", "s.yaml")]


def test_two_objects_without_a_separator_are_bad_input():
    assert check({"r.yaml": rollout() + service()}).status == 2


@pytest.mark.parametrize(
    ("files", "is_checked"),
    [
        ({"assert-live.yaml": ""}, True),
        ({"01-assert.yaml": ""}, True),
        ({"01-assert.yaml": "", "01-install.yaml": service()}, False),
        (
            {
                "want.yaml": "",
                "t.yaml": "apiVersion: kuttl.dev/v1beta1\nkind: TestStep\nassert: [want.yaml]",
            },
            False,
        ),
        ({"want.yaml": "      (length(steps)): 2\n"}, False),
    ],
)
def test_an_assertion_is_told_by_its_content_or_its_test(files, is_checked):
    first = next(iter(files))
    assert bool(check(files | {first: rollout(weight=500) + files[first]}).findings) is is_checked


SECRET = "hunter2-token"
COPIES = (
    "resources: [r.yaml]\nconfigMapGenerator: [{name: c, %s}]\nreplacements:\n"
    "- source: {kind: ConfigMap, fieldPath: data.token}\n"
    "  targets: [{select: {kind: Rollout}, fieldPaths: [spec.strategy.canary.canaryService]}]"
)
LISTED = {
    "r.yaml": rollout(service="a"),
    "kustomization.yaml": "resources: [r.yaml, s.yaml]",
    "s.yaml": service(),
}
LEAKS = {
    "generator": LISTED
    | {
        "kustomization.yaml": COPIES.replace("r.yaml", "r.yaml, s.yaml")
        % "files: [token=chart/creds.json]"
    },
    "env file": LISTED
    | {"kustomization.yaml": COPIES.replace("r.yaml", "r.yaml, s.yaml") % "envs: [creds.env]"},
    "patch": LISTED
    | {"kustomization.yaml": "resources: [r.yaml]\npatches: [{path: chart/creds.json}]"},
    "files": SHOP | {"chart/templates/r.yaml": rollout() + '{{ fail (.Files.Get "creds.json") }}'},
    "values": SHOP
    | {
        "chart/templates/r.yaml": rollout() + "{{ fail (toJson .Values) }}",
        "a.yaml": application("path: chart, helm: {valueFiles: [creds.json]}"),
    },
    "file parameter": SHOP
    | {
        "chart/templates/r.yaml": rollout() + "{{ fail (toJson .Values) }}",
        "a.yaml": application("path: chart, helm: {fileParameters: [{name: a, path: creds.json}]}"),
    },
    "helmfile": SHOP
    | {"chart/templates/r.yaml": rollout() + "{{ fail (toJson .Values) }}"}
    | helmfile("values: [chart/creds.json]"),
    "git generator": SHOP | application_set("{git: {files: [{path: '*.json'}]}}", "{{.token}}"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_an_untracked_file_is_not_printed(name):
    def printed():
        return run("check", ".").output

    Path(".git").rmdir()
    write(LEAKS[name])
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    write({"chart/creds.json": f'{{"token": "{SECRET}"}}', "creds.env": f"token={SECRET}"})
    assert SECRET not in printed()
    subprocess.run(["git", "add", "."], check=True)
    # Only older releases of kustomize quote a patch that they cannot use.
    assert SECRET in printed() or (name == "patch" and "does not track" not in printed())


def test_new_manifests_and_templates_are_checked_before_git_has_them():
    Path(".git").rmdir()
    write({"README": ""})
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    listed = {
        "k/kustomization.yaml": "resources: [r.yaml]\nnamePrefix: a-",
        "k/r.yaml": rollout(weight=500),
    }
    assert check(SHOP | listed).found == [(STEPS, "k/r.yaml"), (STEPS, "chart/templates/r.yaml")]


def test_the_summary_says_that_values_were_not_applied():
    files = {
        "chart/Chart.yaml": CHART,
        "chart/templates/r.yaml": rollout(),
        "helmfile.yaml": "releases: [{name: a, chart: ./chart, values: [made-in-ci.yaml]}]\n",
    }
    write(files)
    assert "no findings. The input was checked only in part." in run("check", ".").stdout
