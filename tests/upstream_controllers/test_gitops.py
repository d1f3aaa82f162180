"""Each of our rewrites under the real controllers of Argo CD and Flux.

The tests simulate Seldon's webhook and operator, and Flux's source-controller.
"""

import copy
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

import pytest
import yaml

from lab import chart, crds, seldon
from lab.cluster import load, reference
from lab.processes import eventually
from lab.webhook import Servegate
from servegate.engine.findings import Action
from servegate.engine.rule import Stage
from servegate.objects.raw import dig
from servegate.rules.registry import built_in_rules
from servegate.systems.rollouts.additions import ADDED_ALBS, ADDED_ROUTES
from tests.support.argocd import ArgoApp, ArgoCd
from tests.support.command import run
from tests.support.flux import Flux, FluxApp
from tests.support.gitops import SERVER_DIFF, WAYS, WITH_WEBHOOKS, Way
from tests.support.interop import Controllers, binary
from tests.support.rewrites import INGRESSES, REWRITES, broken
from tests.support.seldon import (
    MARKER,
    THREE_MIRRORS,
    await_verdict,
    deployment,
    mirrors,
    predictor,
    shadow,
)
from tests.systems.rollouts import builders as shop

ARGO_CD, needs_argo_cd = binary("SERVEGATE_ARGOCD")
REDIS, needs_redis = binary("SERVEGATE_REDIS")
FLUX, needs_flux = binary("SERVEGATE_KUSTOMIZE_CONTROLLER")


def ways(*names):
    marks = {"flux": needs_flux, "argocd": [needs_argo_cd, needs_redis]}
    chosen = [pytest.param(name, marks=marks[WAYS[name].tool]) for name in names or WAYS]
    return pytest.mark.parametrize("way", chosen)


every_rewrite = pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)


@pytest.fixture(scope="module")
def cluster(request):
    """With no more of upstream's CRDs than it needs: each sync reads their schemas."""
    if crds.upstream_folder() is None:
        pytest.skip("lists and maps merge by upstream's CRDs: set SERVEGATE_UPSTREAM")
    cluster = request.getfixturevalue("own_cluster")
    crds.install(cluster, crds.SELDON, crds.ISTIO, crds.ROLLOUTS)
    cluster.apply(reference("v1", "Namespace", "istio-system"), seldon.istiod())
    cluster.apply(reference("v1", "Namespace", "seldon-system"))
    cluster.apply(seldon.operator(ISTIO_ENABLED="true"))
    with seldon.webhook(cluster):
        yield cluster


@pytest.fixture(scope="module")
def servegate(cluster):
    with Servegate(cluster, values={}) as started:
        await_verdict(cluster, "default", "'seldon.io/shadow'")
        yield started
        assert '"traceback"' not in started.log()


@pytest.fixture(scope="module")
def controllers(cluster, servegate):
    started = Controllers(cluster)
    yield started
    started.stop_all()


@pytest.fixture(scope="module")
def flux(cluster, controllers):
    with closing(Flux(cluster, controllers, FLUX)) as started:
        yield started


@pytest.fixture(scope="module")
def argo_cd(cluster, controllers):
    """Gives one installation for each value of the controller's flag."""
    return cache(partial(ArgoCd, cluster, controllers, ARGO_CD, REDIS))


@pytest.fixture
def app_of(request, argo_cd, namespace):
    def deployed(way):
        if way.tool == "flux":
            app = FluxApp(request.getfixturevalue("flux"), namespace)
        else:
            app = ArgoApp(argo_cd(server_side_diff=way.server_side_diff), namespace, way)
        request.addfinalizer(app.abandon)
        return app

    return deployed


@pytest.fixture
def app(app_of, way):
    return app_of(WAYS[way])


def install(app, rewrite, objects=None):
    """One sync, though a Rollout may be sent ahead of what its rewrite rests on."""
    app.commit(*objects or rewrite.objects)
    app.sync()
    app.comes_to(rewrite.is_done)


def next_release(app):
    """An edit that has nothing to do with the rewrite."""
    edited = copy.deepcopy(app.git[0])
    edited["spec"]["replicas"] = edited["spec"].get("replicas", 1) + 1
    app.commit(edited, *app.git[1:])


def warns(app, servegate):
    """Whether the next release draws `argocd-compare-options`."""

    def count():
        return servegate.metric("servegate_findings_total", rule="argocd-compare-options")

    before = count()
    next_release(app)
    app.sync()
    return count() > before


def test_every_rewrite_of_what_users_write_is_here():
    """The others edit Pods and routes, which controllers make and Git does not hold."""
    assert {each.rule for each in REWRITES.values()} == {
        rule.id
        for rule in built_in_rules().values()
        if rule.action is Action.MUTATE and rule.stage is Stage.MUTATE
        if any(resource.admitted and resource.rewritten for resource in rule.on)
    }


@ways()
@every_rewrite
def test_it_settles_and_the_warning_is_true(app, servegate, rewrite, way):
    install(app, rewrite)
    first = app.stored()
    drifts = way in rewrite.drifts
    assert app.drift() == [f"{first['kind']}/{first['metadata']['name']}"] * drifts

    app.sync()
    second = app.stored()
    assert second["spec"] == first["spec"]
    assert second["metadata"]["generation"] == first["metadata"]["generation"]
    app.sync()
    assert app.stored() == second

    assert warns(app, servegate) == drifts
    assert rewrite.is_done(app.stored())
    assert bool(app.drift()) == drifts


@needs_argo_cd
@needs_redis
@pytest.mark.parametrize(
    ("compare", "flag", "drifts"),
    [("", True, False), ("ServerSideDiff=false", True, True), (WITH_WEBHOOKS, False, True)],
)
def test_the_flag_of_the_controller_counts_as_the_option(app_of, servegate, compare, flag, drifts):
    app = app_of(Way("argocd", compare=compare, server_side_diff=flag))
    install(app, REWRITES["ingresses"])
    assert bool(app.drift()) == drifts
    assert warns(app, servegate) == drifts


def fixed(objects, folder):
    file = folder / "app.yaml"
    file.write_text(yaml.safe_dump_all(objects))
    assert run("fix", file, "--write", "--backend=istio@1.30").exit_code == 0
    return load(file)


@ways("flux", "default", "server-apply", "replace", "server-diff")
@every_rewrite
def test_fix_leaves_it_synced(app, servegate, rewrite, tmp_path):
    """Over what was deployed before, and from nothing."""
    install(app, rewrite)
    before, mended = app.stored()["spec"], fixed(rewrite.objects, tmp_path)
    install(app, rewrite, mended)
    assert not app.drift()
    assert app.stored()["spec"] == before
    assert not warns(app, servegate)

    app.cluster.delete(*app.git)
    install(app, rewrite, mended)
    assert not app.drift()


@ways("flux", "default", "server-apply", "replace")
def test_fix_turns_one_ingress_into_a_list(app, tmp_path):
    objects = [shop.rollout(shop.ALB, annotations=shop.AUTO), *INGRESSES]
    app.commit(*objects)
    app.sync()
    assert not app.drift()
    install(app, REWRITES["ingresses"], fixed(objects, tmp_path))
    assert "ingress" not in shop.routing_of(app.stored())["alb"]
    assert not app.drift()


@ways("flux", "default", "server-apply", "server-diff", "replace")
@pytest.mark.parametrize("name", ["shadows", "further-route", "ingresses"])
def test_a_denial_under_force_deletes_nothing(app, name, way):
    install(app, REWRITES[name])
    before = app.stored()
    app.commit(broken(app.git[0]), *app.git[1:])
    # Replace with force is below.
    error = app.try_sync(force=way != "replace")
    assert ("--force cannot be used" if way == "server-apply" else "[servegate ") in error
    assert app.stored() == before


@ways("flux", "default")
def test_force_does_delete_on_the_422_of_a_schema(app, way):
    """So the test above can fail."""
    install(app, REWRITES["shadows"])
    uid = app.stored()["metadata"]["uid"]
    app.commit(deployment(predictor("main") | {"graph": {}}))
    assert app.try_sync(force=True)
    assert dig(app.stored(), "metadata", "uid") != uid
    # Argo CD then creates the old one again.
    assert (app.stored() is None) == (way == "flux")


@needs_argo_cd
@needs_redis
@pytest.mark.parametrize(("compare", "survives"), [("", False), (SERVER_DIFF, True)])
def test_replace_with_force_deletes_first_unless_the_server_compares(app_of, compare, survives):
    app = app_of(replace(WAYS["replace"], compare=compare))
    install(app, REWRITES["shadows"])
    before = app.stored()
    app.commit(broken(app.git[0]))
    assert "[servegate " in app.try_sync(force=True)
    assert app.stored() == (before if survives else None)


ROUTING = "/spec/strategy/canary/trafficRouting"
IGNORES = [
    ("shadows", {"jsonPointers": ["/spec/predictors"]}, False),
    ("shadows", {"jqPathExpressions": [".spec.predictors[] | .shadow, .traffic"]}, False),
    ("shadows", {"jqPathExpressions": [".spec.predictors[].shadow"]}, True),
    ("shadows", {"jqPathExpressions": [".spec.predictors[]?.replicas"]}, True),
    ("shadows", {"jsonPointers": ["/spec/predictors"], "name": "another"}, True),
    ("shadows", {"jsonPointers": ["/spec/predictors"], "namespace": "another"}, True),
    ("ingresses", {"jsonPointers": [f"{ROUTING}/alb/ingresses"]}, False),
    ("ingresses", {"jsonPointers": ["/spec/replicas"]}, True),
    ("ingresses", {"managedFieldsManagers": ["rollouts-controller"]}, True),
    ("ingresses", {"managedFieldsManagers": ["argocd-controller"]}, False),
    ("further-route", {"jsonPointers": [f"{ROUTING}/managedRoutes/1"]}, False),
    ("further-route", {"jqPathExpressions": [f"{ROUTING}/managedRoutes".replace("/", ".")]}, False),
]


@needs_argo_cd
@needs_redis
@pytest.mark.parametrize(("name", "entry", "drifts"), IGNORES)
def test_ignoring_stops_the_warning_if_it_stops_the_drift(app_of, servegate, name, entry, drifts):
    obj = REWRITES[name].objects[0]
    entry = entry | {"group": obj["apiVersion"].partition("/")[0], "kind": obj["kind"]}
    app = app_of(Way("argocd", ignore=(entry,)))
    install(app, REWRITES[name])
    assert bool(app.drift()) == drifts
    assert warns(app, servegate) == drifts


@ways("flux", "default", "server-apply", "server-diff", "server-diff-webhooks", "server-both")
def test_what_git_takes_away_goes(app):
    """Also where the tool sees no difference in what we added, and so would not sync for it."""
    install(app, REWRITES["first-route"])
    app.commit(shop.rollout(shop.ISTIO, [shop.ONE_POD, shop.PAUSE]), shop.virtual_service())
    assert app.drift() == ["Rollout/shop"]
    app.sync()
    app.comes_to(lambda obj: not ADDED_ROUTES.listed(obj))
    assert not app.drift()


@ways("flux", "server-diff", "server-diff-webhooks", "server-both")
def test_an_ingress_that_comes_and_goes_is_no_lasting_drift(app):
    app.commit(*REWRITES["ingresses"].objects[:2])
    app.sync()
    [internal] = shop.placed(app.namespace, INGRESSES[1])
    app.cluster.apply(internal)
    app.comes_to(REWRITES["ingresses"].is_done)
    assert not app.drift()
    app.cluster.delete(internal)
    app.comes_to(lambda obj: ADDED_ALBS.listed(obj) == ["external"])
    assert not app.drift()


@ways("flux", "default", "server-apply", "replace", "server-diff", "server-both")
def test_a_live_mirror_keeps_its_name_through_a_sync(app):
    rewrite = REWRITES["first-route"]
    route = shop.placed(app.namespace, shop.virtual_service())[0]
    app.cluster.apply(route)
    install(app, rewrite, rewrite.objects[:1])
    app.cluster.apply(
        route | {"spec": shop.virtual_service(shop.generated(), shop.route())["spec"]}
    )
    next_release(app)
    app.sync()
    assert rewrite.is_done(app.stored())
    assert not app.drift()


@ways("flux", "default", "server-apply")
@pytest.mark.parametrize("name", ["further-route", "ingresses"])
def test_what_a_sync_removes_while_we_are_away_comes_back(app, servegate, name):
    rewrite = REWRITES[name]
    app.cluster.apply(*shop.placed(app.namespace, *rewrite.objects[1:]))
    install(app, rewrite, rewrite.objects[:1])
    if name == "further-route":
        live = shop.virtual_service(shop.generated(), shop.route())
        app.cluster.apply(*shop.placed(app.namespace, live))
    servegate.unregister()
    servegate.stop()
    try:
        eventually(lambda: not (app.try_sync() or rewrite.is_done(app.stored())), "Git's own list")
    finally:
        servegate.start()
        servegate.register()
    app.comes_to(rewrite.is_done)


@ways("flux", "server-diff")
def test_a_denial_in_the_dry_run_holds_back_the_whole_commit(app):
    app.commit(shop.rollout(shop.ISTIO), shop.virtual_service(shop.route("shadow"), shop.route()))
    app.sync()
    app.commit(*REWRITES["first-route"].objects)
    assert "rollout-unlisted-route" in app.try_sync()
    assert len(app.cluster.get(app.git[1])["spec"]["http"]) == 2


@ways("flux", "server-diff", "server-diff-webhooks", "server-both")
def test_the_server_shows_an_edit_of_a_demoted_shadow(app):
    install(app, REWRITES["shadows"])
    assert mirrors(seldon.reconcile(app.cluster, app.stored())) == THREE_MIRRORS
    assert not app.drift()
    app.commit(deployment(predictor("main"), shadow("a"), shadow("b", 70), shadow("c", 5)))
    assert app.drift() == ["SeldonDeployment/iris"]
    app.sync()
    assert app.stored()["spec"]["predictors"][2]["annotations"][MARKER] == "70"
    assert not app.drift()


def commit_our_own(app, servegate):
    """The webhook configurations and the CA's Secret, as they are shipped."""
    shipped = next(
        obj
        for obj in load(chart.INSTALL)
        if (obj["kind"], obj["metadata"]["name"]) == ("Secret", "servegate-ca")
    )
    app.git = [*servegate.configurations(), shipped]


def certificates(app):
    *configurations, secret = map(app.cluster.get, app.git)
    webhooks = [hook for configuration in configurations for hook in configuration["webhooks"]]
    return {hook["clientConfig"].get("caBundle") for hook in webhooks}, secret.get("data")


@ways("flux", "default", "server-apply", "server-diff", "replace")
def test_our_own_certificates_are_no_drift_and_outlast_a_sync(app, servegate, way):
    commit_our_own(app, servegate)
    before = certificates(app)
    for _ in range(2):
        app.sync()
        if way == "replace":
            eventually(lambda: certificates(app) == before, "servegate to put them back")
        assert certificates(app) == before
        assert not app.drift()
    eventually(servegate.is_called, "the API server to call servegate")


@needs_argo_cd
@needs_redis
def test_ignoring_keeps_the_ca_through_a_replace_but_not_the_bundles(app_of, servegate):
    """Argo CD restores Git's whole list of webhooks, since Git has no `caBundle` to ignore."""
    bundles = {"group": "admissionregistration.k8s.io", "kind": "*"}
    bundles["jqPathExpressions"] = [".webhooks[]?.clientConfig.caBundle"]
    ignore = (bundles, {"kind": "Secret", "jsonPointers": ["/data"]})
    app = app_of(Way("argocd", ("Replace=true", "RespectIgnoreDifferences=true"), ignore=ignore))
    commit_our_own(app, servegate)
    before = certificates(app)
    servegate.stop()
    try:
        app.sync()
        assert certificates(app) == ({None}, before[1])
    finally:
        servegate.start()
    eventually(lambda: certificates(app) == before, "servegate to put them back")
