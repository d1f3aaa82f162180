"""What Argo CD and Flux give a build is applied, or else is unknown. Neither of them runs here."""

import re

import pytest

from tests.files.builders import CHART, STEPS, check, rollout, service

TEMPLATE = rollout(weight="{{ .Values.weight | toJson }}")
# Its defaults are denied.
SHOP = {
    "chart/Chart.yaml": CHART,
    "chart/values.yaml": "weight: 500\n",
    "chart/templates/r.yaml": TEMPLATE,
}
BLANK_IMAGE = SHOP | {
    "chart/templates/r.yaml": rollout().replace("example.test/till:1", "{{ .Values.image }}")
}
BASE = {"app/kustomization.yaml": "resources: [r.yaml]\n", "app/r.yaml": rollout(weight=500)}
STEP = "/spec/strategy/canary/steps/1/setWeight"
FIXES = f"{{target: {{kind: Rollout}}, patch: '- {{op: replace, path: {STEP}, value: 5}}'}}"


def manifest(kind, spec, name="a"):
    group = {
        "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
        "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    }
    version = group.get(kind, "argoproj.io/v1alpha1")
    return (
        f"---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"
    )


def application(source):
    return manifest("Application", f"destination: {{namespace: shop}}, source: {{{source}}}")


def release(spec):
    return manifest(
        "HelmRelease",
        f"chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository}}}}}}, {spec}",
    )


def config_map(data, name="v"):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{{data}}}\n"


FROM_V = "valuesFrom: [{kind: ConfigMap, name: v}]"
GIVES_A_WEIGHT = {
    "parameter": {
        "a.yaml": application("path: chart, helm: {parameters: [{name: weight, value: 'N'}]}")
    },
    "indexed parameter": {
        "a.yaml": application(
            "path: chart, helm: {parameters: [{name: 'a[1].b\\.c', value: 'N'}]}"
        ),
        "chart/templates/r.yaml": rollout(weight='{{ index .Values.a 1 "b.c" }}'),
    },
    "file parameter": {
        "a.yaml": application("path: chart, helm: {fileParameters: [{name: w, path: ../w}]}"),
        "w": "N",
        "chart/templates/r.yaml": rollout(weight="{{ .Values.w }}"),
    },
    "override file": {
        "a.yaml": application("path: chart"),
        "chart/.argocd-source-a.yaml": "helm: {parameters: [{name: weight, value: 'N'}]}",
    },
    "list generator": {
        "a.yaml": manifest(
            "ApplicationSet",
            "generators: [{list: {elements: [{env: live}]}}], template: {spec: {source: "
            "{path: chart, helm: {valueFiles: ['../{{ .env }}.yaml']}}}}",
        ),
        "live.yaml": "weight: N",
    },
    "directory generator": {
        "a.yaml": manifest(
            "ApplicationSet",
            "generators: [{git: {directories: [{path: 'ch*'}]}}], template: {spec: {source: "
            "{path: '{{path}}', helm: {valueFiles: ['../{{path.basename}}-live.yaml']}}}}",
        ),
        "chart-live.yaml": "weight: N",
    },
    "valuesFrom": {
        "a.yaml": release(FROM_V),
        "other/v.yaml": config_map("values.yaml: 'weight: N'"),
    },
    "values over valuesFrom": {
        "a.yaml": release(FROM_V + ", values: {weight: N}")
        + config_map("values.yaml: 'weight: 900'")
    },
    "targetPath": {
        "a.yaml": release(
            "valuesFrom: [{kind: ConfigMap, name: v, valuesKey: w, targetPath: weight}]"
        )
        + config_map("w: 'N'")
    },
    "generated ConfigMap": {
        "live/a.yaml": release(FROM_V),
        "live/values.yaml": "weight: N",
        "live/kustomization.yaml": "resources: [a.yaml]\nconfigMapGenerator:\n"
        "- {name: v, files: [values.yaml], options: {disableNameSuffixHash: true}}",
    },
    "patched HelmRelease": {
        "base/a.yaml": release("values: {weight: 900}"),
        "base/kustomization.yaml": "resources: [a.yaml]",
        "live/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]",
        "live/p.yaml": manifest("HelmRelease", "values: {weight: N}"),
    },
    "substituted HelmRelease": {
        "live/a.yaml": release("values: {weight: '${W}'}"),
        "flux.yaml": manifest("Kustomization", "path: live, postBuild: {substitute: {W: 'N'}}"),
    },
    "post-renderer": {
        "a.yaml": release(
            f"postRenderers: [{{kustomize: {{patches: [{FIXES.replace('5}', 'N}')}]}}}}]"
        )
    },
}


@pytest.mark.parametrize("weight", ["5", "700"])
@pytest.mark.parametrize("way", GIVES_A_WEIGHT)
def test_a_chart_gets_what_is_in_the_input(way, weight):
    files = {
        name: re.sub(r"\bN\b", weight, content) for name, content in GIVES_A_WEIGHT[way].items()
    }
    outcome = check(SHOP | files)
    assert [(found["rule"], "700" in found["message"]) for found in outcome.findings] == [
        (STEPS, True)
    ] * (weight == "700")
    assert outcome.status == (weight == "700")


@pytest.mark.parametrize(("forced", "status"), [("true", 0), ("false", 1)])
def test_a_forced_string_stays_text(forced, status):
    template = rollout().replace(
        "name: app,", "name: app, env: [{name: A, value: {{ toJson .Values.a }} }],"
    )
    source = f"path: chart, helm: {{parameters: [{{name: a, value: '1', forceString: {forced}}}]}}"
    assert (
        check(SHOP | {"chart/templates/r.yaml": template, "a.yaml": application(source)}).status
        == status
    )


@pytest.mark.parametrize(
    "deployer",
    [
        release(FROM_V),
        release("valuesFrom: [{kind: Secret, name: v}]"),
        application("path: chart, helm: {valueFiles: [$other/live.yaml]}"),
        application("path: chart, helm: {valueFiles: ['s3://a/b'], ignoreMissingValueFiles: true}"),
        application("path: chart, plugin: {name: a}"),
    ],
)
def test_nothing_is_denied_for_want_of_input_that_is_elsewhere(deployer):
    outcome = check(BLANK_IMAGE | {"a.yaml": deployer})
    assert (outcome.status, outcome.findings) == (0, [])
    assert "chart is built without" in outcome.said
    assert [(found["rule"], found["action"]) for found in check(SHOP).findings] == [(STEPS, "warn")]


def test_an_unknown_target_path_hides_no_other_fault():
    deployer = release("valuesFrom: [{kind: Secret, name: v, targetPath: image}]")
    assert check(BLANK_IMAGE | {"a.yaml": deployer}).findings == []
    assert check(SHOP).status == 1


def test_argo_cds_kustomize_options():
    options = "nameSuffix: -live, images: ['example.test/till=other:2'], commonLabels: {a: b}"
    files = {
        "a.yaml": application(f"path: app, kustomize: {{{options}}}"),
        "app/kustomization.yaml": "resources: [r.yaml]\nnameSuffix: -replaced\n",
    }
    assert [found["name"] for found in check(BASE | files).findings] == ["till-live"]
    assert (
        check({"a.yaml": application(f"path: app, kustomize: {{patches: [{FIXES}]}}")}).status == 0
    )


def test_a_fault_in_a_deployers_patch_points_at_the_deployer():
    flux = manifest("Kustomization", f"path: app, patches: [{FIXES.replace('5}', '700}')}]")
    assert check(BASE | {"flux.yaml": flux}).places == [("flux.yaml", 5)]


@pytest.mark.parametrize("built", ["app", "network"])
def test_a_folder_that_flux_builds_still_sees_and_is_seen(built):
    files = {"app/r.yaml": rollout(service="next"), "network/s.yaml": service()}
    flux = manifest("Kustomization", f"path: {built}, postBuild: {{substitute: {{A: b}}}}")
    outcome = check(files | {"cluster/flux.yaml": flux})
    assert (outcome.findings, outcome.summary["checked"]) == ([], 1)


def test_a_folder_that_flux_builds_is_checked_only_if_it_is_among_the_paths():
    flux = manifest("Kustomization", "path: app, namePrefix: a-")
    assert check({"app/r.yaml": rollout(weight=500), "cluster/a.yaml": flux}, "cluster").status == 0
    assert check({}, ".", "--exclude", "app").status == 0
    assert check({}).status == 1


def test_flux_patches_a_folder_without_a_kustomization():
    flux = manifest("Kustomization", f"path: app, patches: [{FIXES}]")
    outcome = check({"app/deep/r.yaml": rollout(weight=500), "flux.yaml": flux})
    assert (outcome.status, outcome.findings, outcome.summary["checked"]) == (0, [], 1)


@pytest.mark.parametrize(
    ("post_build", "status"),
    [
        ("substitute: {W: '5'}", 0),
        ("substitute: {W: '500'}", 1),
        ("substituteFrom: [{kind: ConfigMap, name: v}]", 1),
        ("substituteFrom: [{kind: ConfigMap, name: v}], substitute: {W: '5'}", 0),
        ("substituteFrom: [{kind: ConfigMap, name: v}, {kind: Secret, name: s}]", 0),
    ],
)
def test_flux_substitutes_after_the_build(post_build, status):
    flux = manifest("Kustomization", f"path: app, postBuild: {{{post_build}}}") + config_map(
        "W: '500'"
    )
    assert (
        check(BASE | {"app/r.yaml": rollout(weight="${W:=1}"), "flux.yaml": flux}).status == status
    )


@pytest.mark.parametrize(
    ("value", "annotation", "status"),
    [
        ("<path:kv/data/a#weight>", "a", 0),
        ("<path:kv/data/a#weight | base64decode>", "a", 0),
        ("<weight>", "avp.kubernetes.io/path", 0),
        ("<weight>", "a", 0),
        ("<weight|x>", "avp.kubernetes.io/path", 0),
        ("<weight|x>", "a", 1),
        ("<no value>", "a", 1),
        ("ref+vault://kv/a#/weight", "a", 0),
        ("'#{weight}#'", "a", 0),
    ],
)
def test_a_placeholder_is_not_known(value, annotation, status):
    name = f"till\n  annotations: {{{annotation}: kv/a}}"
    content = rollout(name).replace("pause: {}", f"pause:\n          duration: {value}")
    assert check({"r.yaml": content}).status == status
