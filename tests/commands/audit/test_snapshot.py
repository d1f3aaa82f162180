"""A snapshot gives CI the cluster's verdicts, and holds nothing secret."""

import errno
import json

import pytest

from lab.cluster import namespace
from servegate.documents.write import to_yaml
from servegate.engine.cluster import Resource, View, expand
from servegate.engine.kinds import ANY_CONFIG_MAP, DEPLOYMENT
from servegate.errors import InputError
from servegate.files.passwords import without_passwords
from servegate.files.snapshot import Snapshot, read_state, state_needs, state_of
from servegate.objects.raw import kind_of, name_of
from servegate.systems.catalog import DETECTION_NEEDS, detected
from servegate.systems.flagger.kinds import CANARY
from tests.commands.audit import estate as layout
from tests.support import kserve
from tests.support.cases import all_cases
from tests.support.command import found_in, report_of, run
from tests.support.engine import ENGINE, ROOT, review_of, store_of
from tests.systems.flagger.builders import flagger

THREE = ROOT / "examples/seldon/three-shadows.yaml"


@pytest.fixture(scope="module")
def state(auditor, tmp_path_factory):
    file = tmp_path_factory.mktemp("state") / "production.yaml"
    result = run("snapshot", file, "--kubeconfig", auditor)
    assert (result.exit_code, result.output) == (0, "")
    return file


def test_it_holds_no_secret_and_no_workload_and_is_stable(state, auditor):
    content = state.read_text()
    assert layout.SECRET_VALUE not in content
    assert "frozen" not in content
    assert run("snapshot", "--kubeconfig", auditor).stdout == content


def test_check_and_render_know_the_backend(state):
    assert run("check", THREE).exit_code == 1
    assert run("check", THREE, "--cluster-state", state).exit_code == 0
    assert "servegate.io/shadow-percent" in run("render", THREE, "--cluster-state", state).stdout
    assert run("check", THREE, "--cluster-state", state, "--backend", "ambassador").exit_code == 1


def test_render_knows_kserves_settings(state):
    pod = json.dumps(kserve.pod(namespace="kserve"))
    result = run("render", "-", "--cluster-state", state, "-o", "json", stdin=pod)
    [rendered] = report_of(result)["items"]
    assert kserve.initializer_of(rendered)["image"] == "kserve/storage-initializer:v0.20.0"
    assert "used the defaults" not in result.stderr


def test_the_clusters_policies_hold_and_the_inputs_do_not(state):
    shadow_first = [layout.predictor("next", shadow=True), layout.predictor("main")]
    objects = [layout.model(name, *shadow_first) for name in ("legacy", "new")]
    own = layout.policy("production", exceptions=[{"rule": "shadow-first", "reason": "mine"}])
    result = run(
        "check", "-", "--cluster-state", state, "-ojson", stdin=json.dumps([own, *objects])
    )
    assert [(each[1], each[3]) for each in found_in(result)] == [
        ("legacy", "audit"),
        ("new", "warn"),
    ]


def test_a_policy_file_replaces_the_policy_of_its_name(auditor, tmp_path):
    relaxed = layout.policy("production", rules={"shadow-limit": {"action": "warn"}})
    relaxed["metadata"]["namespace"] = "left-by-kustomize"
    file = tmp_path / "state.yaml"
    run("snapshot", file, "--policy=-", "--kubeconfig", auditor, stdin=json.dumps(relaxed))
    assert "retired in March" not in file.read_text()
    assert run("check", THREE, "--cluster-state", file, "--backend", "ambassador").exit_code == 0


def test_a_partial_snapshot_is_not_written(estate, tmp_path):
    file = tmp_path / "state.yaml"
    file.write_text("as it was")
    result = run("snapshot", file, "--kubeconfig", layout.user(estate, "nobody"))
    assert (result.exit_code, file.read_text()) == (3, "as it was")
    assert "could not read deployments.apps: forbidden" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "not a file from `servegate snapshot`"),
        (THREE.read_text(), "not a file from `servegate snapshot`"),
        ("apiVersion: servegate.io/v2\nkind: ClusterState\n", "upgrade servegate"),
        ("apiVersion: servegate.io/v1alpha1\nkind: ClusterState\n", "damaged"),
        ("apiVersion: servegate.io/v1alpha1\nkind: ClusterState\nobjects: [1]\n", "damaged"),
    ],
)
def test_a_bad_state_file_is_named(tmp_path, content, cause):
    file = tmp_path / "state.yaml"
    if content is not None:
        file.write_text(content)
    result = run("check", THREE, "--cluster-state", file)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


STATE_NEEDS = state_needs(ENGINE)


def cut_down(objects):
    return state_of(store_of(objects, STATE_NEEDS), ENGINE)["objects"]


def test_flags_survive_in_every_spelling_and_nothing_else_does():
    flags = ["-namespace=$(SCOPE)", "--kubeconfig-qps", "7", "-enable-config-tracking=false"]
    instance = flagger("1.44.0", *flags, "-slack-token", "hunter2", "-mesh-provider", "nginx")
    [container] = instance["spec"]["template"]["spec"]["containers"]
    container["env"] = [{"name": "SCOPE", "value": "shop"}, {"name": "TOKEN", "value": "hunter2"}]
    instance["metadata"]["annotations"] = {"note": "hunter2"}
    settings = kserve.config_map(credentials={"s3": {"s3Endpoint": "https://me:hunter2@minio"}})
    kept = cut_down([instance, settings])
    assert "hunter2" not in json.dumps(kept)
    before, after = (store_of(each, DETECTION_NEEDS) for each in ([instance], kept[:1]))
    for view in (need for need in expand(DETECTION_NEEDS) if isinstance(need, View)):
        assert before.view(view) == after.view(view)


@pytest.mark.slow
def test_no_fixture_is_evaluated_otherwise_for_being_cut_down():
    """Fails once a rule reads a field of the cluster that a snapshot drops."""
    replaced, differing = 0, []
    for case in all_cases():
        if str(case) == "flagger-instance/fail-flag":
            continue  # An unknown flag could hold a token, so it is dropped on purpose.
        objects = [namespace("default"), *case.objects]
        kept = cut_down(objects)
        read = [need for need in STATE_NEEDS if isinstance(need, Resource)]
        kinds = {(kept.kind, kept.only) for kept in read if kept.snapshot or kept is DEPLOYMENT}
        kinds.remove((DEPLOYMENT.kind, ""))
        controllers = {name_of(each) for each in kept if kind_of(each) == DEPLOYMENT.kind}
        rest = [
            each
            for each in objects
            if kinds.isdisjoint({(kind_of(each), ""), (kind_of(each), name_of(each))})
            and not (kind_of(each) == DEPLOYMENT.kind and name_of(each) in controllers)
        ]
        replaced += len(kept) - 1
        whole, cut = store_of(objects), store_of(rest)
        Snapshot(kept).fill(cut)
        # No snapshot holds what is read live.
        for each in objects:
            if kind_of(each) == ANY_CONFIG_MAP.kind:
                cut.put(ANY_CONFIG_MAP, each, "default")
        for obj in rest:
            verdicts = [
                ENGINE.evaluate(review_of(obj, cluster=store, backends=case.backends)).findings
                for store in (whole, cut)
            ]
            if verdicts[0] != verdicts[1]:
                differing += [f"{case}: {[each.message for each in side]}" for side in verdicts]
        seen = [
            detected(store_of(each, [*DETECTION_NEEDS, CANARY])) for each in (objects, kept + rest)
        ]
        assert seen[0] == seen[1], str(case)
    assert not differing, "\n".join(differing)
    assert replaced > 30


def test_a_failed_write_keeps_the_previous_file(auditor, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    file, link = tmp_path / "state.yaml", tmp_path / "link"
    file.write_text("as it was")
    file.chmod(0o640)
    link.symlink_to(file)
    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", full_disk)
        result = run("snapshot", link, "--kubeconfig", auditor)
    assert (result.exit_code, file.read_text()) == (2, "as it was")
    assert sorted(tmp_path.iterdir()) == [link, file]
    run("snapshot", link, "--kubeconfig", auditor)
    assert read_state(str(file)).objects
    assert file.stat().st_mode & 0o777 == 0o640


def test_a_snapshot_cut_off_anywhere_is_refused_and_one_without_marks_opens(tmp_path):
    state = state_of(store_of([namespace("a", {"b": "c"}), namespace("d")], STATE_NEEDS), ENGINE)
    whole, file = to_yaml([state]).rstrip(), tmp_path / "state.yaml"
    for length in range(len(whole)):
        file.write_text(whole[:length])
        with pytest.raises(InputError):
            read_state(str(file))
    file.write_text(to_yaml([{key: state[key] for key in ("apiVersion", "kind", "objects")}]))
    assert read_state(str(file)).objects == state["objects"]


@pytest.mark.parametrize("odd", ["/", "@", " ", '"', "'", "#", "?", "://", "\\", "\n", "é", ":"])
@pytest.mark.parametrize("user", ["me", "me@corp.example", ""])
def test_no_password_survives_wherever_it_stands(odd, user):
    login = f"{user}:12{odd}hunter2@minio:9000"
    url = f"https://{login}/models"
    s3 = {"s3Endpoint": login, "other": url, "kept": "https://sts:443/a"}
    settings = kserve.config_map(credentials={"s3": s3})
    settings["data"] |= {"plain": url, "broken": json.dumps({"a": url})[:-1]}
    custom = [{"expression": f"uri == {json.dumps(url)}", "message": f"use {url}"}]
    kept = cut_down(
        [settings, layout.policy("p", custom=custom), flagger("1.44.0", "-namespace", url)]
    )
    assert "hunter2" not in json.dumps(kept)
    [data] = [each["data"] for each in kept if each["kind"] == "ConfigMap"]
    cleaned = {"s3Endpoint": "minio:9000", "other": "https://minio:9000/models"}
    assert json.loads(data["credentials"])["s3"] == s3 | cleaned


@pytest.mark.parametrize(
    "harmless",
    [
        {"image": f"oci://registry:5000/model@sha256:{'0' * 64}"},
        {"prefix": "abfss://models@account.dfs.core.windows.net"},
        {"expression": "uri.startsWith('https://minio:9000/') && owner.endsWith('@corp.example')"},
        {"expression": "!uri.matches('^https://[^/]+:.+@')"},
    ],
)
def test_what_only_looks_like_a_password_stays(harmless):
    assert without_passwords(harmless) == harmless
