import json
from pathlib import Path

import pytest
import yaml

from tests.files.builders import MISSING, STEPS, check, rollout, service

GOOD, WRONG = service(), service(app="other")
USER, FAULTY = rollout(service="next"), rollout(weight=500)
SELECTOR = "rollout-service"

LAYOUTS = {
    "spread": ({"rollouts/a": USER, "services/a": GOOD}, []),
    "a duplicate hides nothing": (
        {"a/r": USER, "a/s": WRONG, "b/r": rollout("b", service="next"), "b/s": GOOD},
        [(SELECTOR, "a/r")],
    ),
    "nor does another environment": (
        {"dev/r/a": USER, "dev/s/a": GOOD, "prod/r/a": USER},
        [(MISSING, "prod/r/a")],
    ),
    "environments share": ({"dev/r": USER, "prod/r": USER, "shared/s": GOOD}, []),
    "environments under kinds": (
        {"r/dev/a": USER, "r/prod/a": USER, "s/dev/a": GOOD, "s/prod/a": WRONG},
        [(SELECTOR, "r/prod/a")],
    ),
    "a duplicate deep in another tree": (
        {"app/r": USER, "platform/examples/r": USER, "platform/services/s": GOOD},
        [],
    ),
    "equally near, one right": ({"app/r": USER, "a/s": WRONG, "b/s": GOOD}, []),
    "equally near, both wrong": (
        {"app/r": USER, "a/s": WRONG, "b/s": WRONG},
        [(SELECTOR, "app/r")],
    ),
    "variants in one folder": (
        {"a": f"{USER}---\n{WRONG}", "b": f"{USER}---\n{GOOD}"},
        [(SELECTOR, "a")],
    ),
    "a folder of variants": ({"app/r": USER, "app/s": GOOD, "try/a": USER, "try/b": USER}, []),
    "variants in each environment": (
        {"dev/a": USER, "dev/b": USER, "dev/s": GOOD, "prod/a": USER, "prod/b": USER},
        [(MISSING, "prod/a"), (MISSING, "prod/b")],
    ),
    "a later step": ({"1": f"{USER}---\n{GOOD}", "2": USER}, []),
    "a templated neighbour": ({"r": USER, "s": service("{{ name }}")}, []),
    "a neighbour with a variable": ({"r": USER, "s": service("${APP}xt")}, []),
    "another templated neighbour": ({"r": USER, "s": service("{{ a }}-db")}, [(MISSING, "r")]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_who_sees_whom(layout):
    files, expected = LAYOUTS[layout]
    outcome = check({f"{name}.yaml": content for name, content in files.items()})
    assert outcome.found == [(rule, f"{name}.yaml") for rule, name in expected]
    assert outcome.summary["objects"] >= len(files) - 1


def test_a_file_linked_into_two_folders_serves_both():
    check(
        {
            "dev/r.yaml": USER,
            "prod/r.yaml": USER,
            "dev/s.yaml": GOOD,
            "dev/x.yaml": FAULTY.replace("name: till", "name: x"),
        }
    )
    Path("prod/s.yaml").symlink_to("../dev/s.yaml")
    Path("prod/x.yaml").symlink_to("../dev/x.yaml")
    Path("loop").symlink_to(".")
    Path("dangling.yaml").symlink_to("nowhere")
    outcome = check({})
    assert (outcome.status, outcome.found) == (1, [(STEPS, "dev/x.yaml")])


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("a.yaml", rollout("{{ name }}"), 3),
        ("a.yaml", "{% if a %}\n" + rollout() + "{% endif %}\n---\n" + rollout("{{ b }}"), 3),
        ("a.yaml.j2", rollout(weight='"{{ weight }}"'), 3),
        ("a.yaml", rollout(weight="#@ data.values.weight"), 3),
        ("a.yaml", rollout() + "${MORE}\n", 3),
        ("a.jsonnet", "{\n  kind: 'Rollout',\n  metadata: {},\n}\n", 3),
        ("a.yaml.tpl", rollout("${NAME}", 500), 1),
        ("a.yaml", FAULTY.replace("{app: till}", "{app: ${APP}}"), 1),
        ("a.yaml", rollout("{{ a }}").replace("argoproj.io", "rollouts.kruise.io"), 0),
        ("a.yaml", service("{{ a }}") + "---\n" + FAULTY, 1),
        ("a.yaml", rollout() + "spec: [\n", 2),
        ("a.yaml", GOOD + "spec: [\n", 2),
        ("a.yaml", service("other") + "spec: {}\n", 0),
        ("a.yaml", rollout().replace("\nspec:", "\nstatus: {}\nspce:"), 1),
        ("a.yaml", "apiVersion: argoproj.io/v1alpha1\nkind: Application\n{{ a }}: b\n", 0),
        ("a.yaml", "kind: Cluster\nmetadata: [\n", 0),
    ],
)
def test_what_cannot_be_read_matters_only_if_it_is_ours(name, content, status):
    outcome = check({f"x/{name}": content, "r.yaml": rollout("r", service="next"), "s.yaml": GOOD})
    assert outcome.status == status
    assert len(outcome.summary["unchecked"]) == (status == 3)


def test_a_named_file_is_held_strictly():
    files = {"a.yaml": service("other") + "spec: [\n", ".gitignore": "a.yaml\n"}
    assert check(files, ".", "a.yaml", "--exclude", "a.yaml").status == 2


def test_gitignore_and_exclude():
    names = ["out/a", "app/a.gen", "app/keep.gen", "app/deep/local", "local", "tests/x/a", "b"]
    files = {f"{name}.yaml": rollout(f"r{n}", 500) for n, name in enumerate(names)}
    ignores = {".gitignore": "/out/\n*.gen.yaml\n!\n", "app/.gitignore": "!keep.*\nlocal.yaml\n"}

    def checked(*arguments):
        return {file.removesuffix(".yaml") for _, file in check(files | ignores, *arguments).found}

    assert checked(".", "--exclude", "tests", "--exclude", "/b.yaml") == {"app/keep.gen", "local"}
    assert checked("app") == {"app/keep.gen"}
    assert checked("out") == {"out/a"}


@pytest.mark.parametrize("value", ["${A}", "$(A)", "${A:=5}", "$WEIGHT", "${{A}}"])
def test_a_variable_is_no_fault_and_hides_none(value):
    content = rollout("${NAME}", 500, value) + f"      maxSurge: {value}\n"
    [finding] = check(
        {"a.yaml": content.replace("pause: {}", f"pause:\n          duration: {value}")}
    ).findings
    assert finding["field"] == "spec.strategy.canary.steps[1].setWeight"


def test_nothing_is_concluded_from_a_variable():
    graph = {"name": "clf", "implementation": "SKLEARN_SERVER", "modelUri": "gs://b/m"}

    def found(traffic):
        shares = {"main": 70, "next": traffic}
        obj = {"apiVersion": "machinelearning.seldon.io/v1", "kind": "SeldonDeployment"}
        predictors = [{"name": name, "traffic": n, "graph": graph} for name, n in shares.items()]
        obj |= {"metadata": {"name": "iris"}, "spec": {"predictors": predictors}}
        return check({"a.json": json.dumps(obj)}, ".", "--backend", "istio@1.22").found

    assert found(20) == [("seldon-weight-sum", "a.json")]
    assert found("${SHARE}") == []


def test_an_openshift_template_has_lines_and_neighbours():
    objects = [yaml.safe_load(each) for each in (rollout("${NAME}", 500, "next"), GOOD)]
    template = {"apiVersion": "template.openshift.io/v1", "kind": "Template", "objects": objects}
    content = yaml.safe_dump(template)
    line = content[: content.index("setWeight")].count("\n") + 1
    assert check({"a.yaml": content}).places == [("a.yaml", line)]


def test_an_empty_standard_input_says_so_loudly():
    assert "NOTHING WAS CHECKED" in check({}, "-", stdin="\n").said


def test_many_duplicates_are_not_checked_beside_each_other(monkeypatch):
    from servegate.engine.store import Store

    added = []
    add = Store.add
    monkeypatch.setattr(Store, "add", lambda *given: (added.append(1), add(*given)))
    files = {
        f"app{n}/{stage}/a.yaml": f"{rollout(f'r{n}', service='next')}---\n{GOOD}"
        for n in range(30)
        for stage in ("dev", "prod")
    }
    outcome = check(files)
    assert (outcome.found, outcome.summary["objects"]) == ([], 120)
    assert 120 <= len(added) <= 240


FLUX = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: till}\n"


@pytest.mark.parametrize("built", [False, True])
def test_what_flux_brings_from_elsewhere_is_not_supplied(built):
    files = {
        "shop/a.yaml": rollout(service="next"),
        "shop/b.yaml": FLUX,
        "other/a.yaml": rollout("b", service="gone"),
    }
    if built:
        files["shop/kustomization.yaml"] = "resources: [a.yaml, b.yaml]"
    assert [each for each in check(files).found if each[0] == MISSING] == [
        (MISSING, "other/a.yaml")
    ]


def test_of_broken_duplicates_only_the_nearest_is_an_error():
    broken = GOOD + "spec: [\n"
    outcome = check({"app/r.yaml": USER, "app/s.yaml": broken, "other/s.yaml": broken})
    assert outcome.status == 2
    assert "app/s.yaml" in outcome.said
    assert "other/s.yaml" not in outcome.said
