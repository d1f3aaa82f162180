"""One set-up serves many sets of files, and one object can be checked by itself."""

from servegate.documents.read import read_paths
from servegate.engine.kinds import SERVICE
from servegate.files.checking import Files
from servegate.files.snapshot import Snapshot
from servegate.objects.edits import apply_edits
from servegate.policy.source import Policies
from servegate.rules.registry import built_in_rules
from servegate.systems.catalog import for_file
from tests.support.engine import ENGINE, ROOT, declared, verdicts

SHADOWS = read_paths([str(ROOT / "examples/seldon/two-shadows.yaml")]).documents


def files(snapshot=None):
    return Files(ENGINE, Policies(built_in_rules(), backends=declared("istio@1.22")), snapshot)


def service(name):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "shop"}}


def test_each_set_sees_the_snapshot_and_no_other_set():
    shared = files(Snapshot([service("common")]))
    runners = [shared.runner("shop", [service(name)]) for name in ("one", "two")]
    seen = [each.store.some_names(SERVICE, "shop", 9) for each in (*runners, shared.runner("shop"))]
    assert seen == [["common", "one"], ["common", "two"], ["common"]]


def test_a_mutations_remedy_gives_what_render_prints():
    [result] = files().check(SHADOWS, "default")
    [remedy] = {id(each.remedy): each.remedy for each in result.findings if each.remedy}.values()
    assert remedy.safe
    assert apply_edits(result.document.object, remedy.edits) == for_file(result.object)


def test_one_object_gets_the_same_verdict_by_itself_and_no_edits_are_computed():
    [result] = files().check(SHADOWS, "default")
    alone = files().runner("default").admit(SHADOWS[0].object)
    assert verdicts(alone.findings) == verdicts(result.findings) != []
    assert alone.object == result.object
    assert not any(each.remedy for each in alone.findings)
