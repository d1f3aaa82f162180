"""Gates against a real Prometheus, whose history the tests write."""

import math
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from lab.prometheus import LocalPrometheus
from servegate.preflight.http import Http
from tests.support.command import run
from tests.support.engine import evaluate
from tests.support.gates import (
    DAY,
    a_week_of_checkout,
    counter,
    flagger_canary,
    gauge,
    inline,
    metric,
    preflight,
    rollout,
)

HOSTILE = 'a"} or vector(1) #\\\n'
SUCCESS_RATE = {"name": "request-success-rate", "interval": "2m", "thresholdRange": {"min": 99}}
HASH = [{"name": "hash", "valueFrom": {"podTemplateHashValue": "Latest"}}]
ALL = 'sum(rate(http_requests_total{app="cart"}[2m]))'
ERRORS = 'sum(rate(http_requests_total{app="cart",code=~"5.."}[2m]))'


def dips(first, minutes=1, every=100):
    return lambda offset: 0.8 if (offset // 60 - first) % every < minutes else 0.99


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with LocalPrometheus(tmp_path_factory.mktemp("prometheus")) as started:
        a_week_of_checkout(started)
        cart = {"app": "cart", "code": "200", "namespace": "ingress", "exported_namespace": "shop"}
        for pod in ("cart-a", "cart-b"):
            counter(started, "http_requests_total", 60, pod=pod, **cart)
        counter(started, "http_requests_total", 60, app="search", code="500")
        counter(started, "idle_requests_total", 0, app="cart")
        counter(started, "odd_total", 5, path=HOSTILE)
        gauge(started, "retired", 1, until=-3600)
        gauge(started, "quality", 0.99, service="cart-stable", role="stable", hash="6f7d9")
        gauge(started, "by_hash", 0.99, app="cart", hash="aaa")
        gauge(started, "by_hash", 0.5, app="cart", hash="bbb")
        gauge(started, "dipping", dips(10), 2 * DAY)
        gauge(started, "dipping_later", dips(50), 2 * DAY)
        gauge(started, "nightly", lambda t: math.nan if t // 3600 % 24 == 12 else 0.99, 2 * DAY)
        gauge(started, "latency_ms", lambda t: 100 + t // 60 % 21, 2 * DAY)
        gauge(started, "success_percent", 99.8, 2 * DAY)
        yield started


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tried(server):
    def the_finding(objects, *flags):
        status, (found,) = preflight(objects, "--prometheus", server.url, *flags)
        assert (status == 3) == (found["rule"] == "preflight-not-asked")
        return found

    return the_finding


def words(found):
    return f"{found['rule']} {found['action']}: {found['message']} | {found['fix']}"


def share(found):
    return float(re.search(r"failed ([\d.]+)%", found["message"])[1])


ANSWERS = {
    "sum(http_request_total)": "no-data warn.*no metric 'http_request_total'.*mean 'http_requests_",
    "sum(http_requests)": "no metric 'http_requests'.*mean 'http_requests_total'",
    'sum(http_requests_total{apps="cart"})': "has no label 'apps'.*mean 'app'",
    'sum(http_requests_total{app="carts"})': "no series with app=\"carts\".*mean 'cart'",
    'sum(http_requests_total{app="zzz"})': "There it has 'cart' and 'search'",
    'sum(http_requests_total{namespace="shop"})': "the label 'exported_namespace'",
    'sum(http_requests_total{app="search",pod="cart-a"})': "app=\"search\"} has no label 'pod'",
    'sum(http_requests_total{app="cart",code="500"})': "none until a request fails",
    "sum(retired)": "retired.* had series, but has had none for 15m",
    "sum(quality) > 5": "no-data warn.*though its series exist",
    f"1 - ({ERRORS} or vector(0)) / {ALL}": "replay audit.*failed 0% of",
    f"1 - ({ERRORS} or 0 * {ALL}) / {ALL}": "replay audit",
    f"1 - ({ERRORS.replace('code', 'status')} or vector(0)) / {ALL}": "no label 'status'.*passes",
    "sum(qualty) or vector(1)": "no metric 'qualty', so the gate passes",
    "1 - (sum(panics_total) or vector(0))": "replay audit",
    "sum(old_quality) or sum(quality)": "replay audit",
    "sum(old_quality) or sum(older_quality)": "no metric 'old_quality'",
    "sum(quality) unless sum(maintenance)": "replay audit",
    "absent(maintenance)": "replay audit",
    "http_requests_total": "series warn.*3 series, which differ in 'app'",
    "sum(rate(idle_requests_total[2m])) / sum(rate(idle_requests_total[2m]))": "nan warn.*NaN",
    "avg(rate(http_requests_total[1m]))": "range warn.*sample every 1m.*range of 4m",
    "quality / on() http_requests_total": "refused warn.*duplicate series",
    'sum(quality{track="canary"})': "no label 'track'",
    'sum(quality{role="canary"})': "not-asked.*which series stand for the stable version",
    r'avg(rate(odd_total{path!=""}[1m]))': "range warn.*sample every 1m",
    r'sum(odd_total{path="a\"} or vector(1) #"})': "no series with path=.*Did you mean",
}


@pytest.mark.parametrize(("query", "expected"), ANSWERS.items())
@pytest.mark.parametrize("system", ["rollouts", "flagger"])
def test_an_answer_is_narrowed_down_to_its_cause(tried, system, query, expected):
    objects = (
        rollout(metric(query)) if system == "rollouts" else flagger_canary(inline(query, min=0.9))
    )
    assert re.search(expected, words(tried(objects, "--since=2h")), re.S)


@pytest.mark.parametrize("system", ["rollouts", "flagger"])
def test_a_young_series_is_not_replayed(tried, server, system):
    """It is written here, since it would grow old while other tests run."""
    start, query = time.time() - 300, f"sum(young_{system})"
    server.write(f"young_{system}", {}, ((start + 60 * minute, 0.99) for minute in range(10)))
    objects = (
        rollout(metric(query)) if system == "rollouts" else flagger_canary(inline(query, min=0.9))
    )
    assert re.search("not-asked.*too short to replay", words(tried(objects, "--since=2h")), re.S)


def test_errors_need_no_series_where_the_condition_allows_for_that(tried):
    found = tried(rollout(metric(f"{ERRORS} / {ALL}", "len(result) == 0 || result[0] < 0.1")))
    assert found["rule"] == "preflight-gate-replay"


def test_the_greatest_of_a_list_is_an_error_in_argo_rollouts():
    (template,) = rollout(metric("quality", "max(result) < 1"))[1:]
    (found,) = [f for f in evaluate(template).findings if f.rule == "analysis-condition"]
    assert (found.action, found.remedy) == ("warn", None)
    assert "`max` takes no list" in found.message


def test_several_series_are_fine_if_all_are_compared(tried):
    found = tried(rollout(metric("by_hash", "all(result, # > 0.6)")))
    assert (found["rule"], share(found)) == ("preflight-gate-strict", 100)
    assert "at least 0.49" in found["fix"]


@pytest.mark.parametrize(
    ("query", "options"),
    [
        (
            'quality{service="cart-canary"}',
            {"canaryService": "cart-canary", "stableService": "cart-stable"},
        ),
        (
            'quality{role="canary"}',
            {
                "canaryMetadata": {"labels": {"role": "canary"}},
                "stableMetadata": {"labels": {"role": "stable"}},
            },
        ),
        ('quality{hash="{{args.hash}}"}', {"args": HASH}),
        ('quality{hash=~"{{args.hash}}|none"}', {"args": HASH}),
    ],
)
def test_the_stable_version_stands_in_and_is_named(tried, query, options):
    found = tried(rollout(metric(query), **options))
    assert "(run for the stable version): it would have failed 0%" in found["message"]


def test_of_several_revisions_the_status_tells_the_stable_one(tried):
    objects = rollout(metric('by_hash{hash="{{args.hash}}"}'), args=HASH)
    assert "which is stable" in tried(objects)["message"]
    for name, expected in (("aaa", 0), ("bbb", 100)):
        objects[0]["status"] = {"stableRS": name}
        assert share(tried(objects)) == expected
    objects[0]["status"] = {"stableRS": 'x"} or by_hash{hash="aaa'}
    assert tried(objects)["rule"] == "preflight-not-asked"


WINDOW = {"rangeQuery": {"start": 'now() - duration("5m")', "end": "now()", "step": "1m"}}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        # One minute in a hundred fails, so the share is the number of minutes that are looked at.
        (rollout(metric("dipping", count=10)), 10),
        (rollout(metric("dipping", count=10, interval="2m")), 10),
        (rollout(metric("dipping", count=10, failureLimit=1)), 0),
        (rollout(metric("dipping", count=None, interval=None)), 1),
        (rollout(metric("dipping", count=20, interval="30s")), 10.5),
        (rollout(metric("dipping", "all(result, # > 0.9)", count=5, provider=WINDOW)), 10),
        (rollout(metric("dipping", "mean(result) > 0.98", count=5, provider=WINDOW)), 10),
        (rollout(metric("dipping", "result[0] > 0.9", count=5, provider=WINDOW)), 5),
        (
            rollout(
                metric("dipping", count=None),
                steps=lambda _: [{"pause": {"duration": "19m"}}],
                analysis="USE",
            ),
            20,
        ),
        (
            rollout(metric("dipping", count=None), steps=lambda _: [{"pause": {}}], analysis="USE"),
            61,
        ),
        (flagger_canary(inline("dipping", min=0.9)), 5),
        (flagger_canary(inline("dipping", min=0.9), threshold=2), 0),
        (rollout(metric("nightly")), 4.4),
    ],
)
def test_the_share_of_failed_releases_follows_the_schedule(tried, objects, expected):
    assert share(tried(objects)) == pytest.approx(expected, rel=0.07)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (rollout(metric("dipping", count=2), metric("dipping_later", name="other", count=2)), 4),
        (
            rollout(
                metric("dipping", count=2),
                steps=lambda use: [{"analysis": use}, {"pause": {"duration": "9m"}}] * 3,
            ),
            6,
        ),
        (
            flagger_canary(
                inline("dipping", min=0.9), inline("dipping_later", "other", min=0.9), maxWeight=20
            ),
            4,
        ),
    ],
)
def test_gates_are_replayed_together(server, objects, expected):
    *alone, whole = sorted(
        preflight(objects, "--prometheus", server.url)[1], key=lambda f: f["rule"]
    )
    assert {found["rule"] for found in alone} == {"preflight-gate-replay"}
    assert whole["message"].startswith("together")
    assert share(whole) == pytest.approx(expected, rel=0.07)


def test_a_week_at_the_shortest_interval_stays_within_the_limit_of_points(tried, monkeypatch):
    asked, request = [], Http.request

    def recording(self, method, url, **options):
        asked.append({key: values[0] for key, values in parse_qs(urlsplit(url).query).items()})
        return request(self, method, url, **options)

    monkeypatch.setattr(Http, "request", recording)
    found = tried(flagger_canary(SUCCESS_RATE, interval="10s"))
    points = [(float(q["end"]) - float(q["start"])) / 10 + 1 for q in asked if "step" in q]
    assert "in the last 7 days" in found["message"]
    assert (max(points), sum(points)) == (11_000, 60_481)


def test_the_suggestions_do_what_they_say(tried):
    found = tried(flagger_canary(SUCCESS_RATE, threshold=2))
    assert share(found) > 10
    least, said = re.search(r"at least ([\d.]+) would have failed ([\d.]+)%", found["fix"]).groups()
    loosened = SUCCESS_RATE | {"thresholdRange": {"min": float(least)}}
    assert share(tried(flagger_canary(loosened, threshold=2))) == pytest.approx(
        float(said), abs=0.1
    )
    found = tried(rollout(metric("dipping")))
    assert "tolerating 1 failure would have failed 0%" in found["fix"]


@pytest.mark.parametrize(
    ("query", "condition", "expected"),
    [
        ("latency_ms", "result[0] < 5000", "loose warn.*at most 5000.*was 120.*at most 250"),
        ("latency_ms", "result[0] < 500", "replay audit"),
        ("latency_ms", "result[0] > 1", "replay audit"),
        ("success_percent", "result[0] >= 0.95", "loose warn.*at least 0.95.*at least 99"),
        ("success_percent", "result[0] >= 90", "replay audit"),
        ("1 - success_percent / 100", "result[0] < 0.1", "replay audit"),
    ],
)
def test_a_threshold_that_guards_nothing(tried, query, condition, expected):
    assert re.search(expected, words(tried(rollout(metric(query, condition)))))


def test_a_default_before_the_series_began_is_no_failure(tried):
    assert share(tried(rollout(metric("sum(quality) or vector(0)")))) == 0


def test_a_dry_run_is_only_recorded(tried):
    objects = rollout(metric("dipping", count=10))
    objects[1]["spec"]["dryRun"] = [{"metricName": "gate"}]
    assert re.search("strict audit.*a dry run", words(tried(objects)))


def test_idle_times_are_left_out_where_the_release_brings_its_own_requests(tried):
    hooks = [{"name": "load", "url": "http://tester.test/"}]
    assert share(tried(flagger_canary(inline("nightly", min=0.9), webhooks=hooks))) == 0


def test_a_template_is_tried_alone_unless_a_release_uses_it(tried):
    assert "no metric 'qualty'" in tried(rollout(metric("qualty"))[1:])["message"]
    with_argument = rollout(metric('quality{hash="{{args.hash}}"}'), args=HASH)
    assert "pass a release that uses it" in tried(with_argument[1:])["message"]
    assert "a template is not at hand" in tried(with_argument[:1])["message"]


def test_a_metric_template_is_rendered_for_the_primary(tried, server):
    query = 'avg(istio_requests_total{destination_workload="{{ target }}"} > bool 0)'
    spec = {"provider": {"type": "prometheus", "address": "http://prometheus:9090"}, "query": query}
    template = {"apiVersion": "flagger.app/v1beta1", "kind": "MetricTemplate", "spec": spec}
    template["metadata"] = {"name": "up"}
    gate = {"name": "up", "templateRef": {"name": "up"}, "thresholdRange": {"min": 0.9}}
    assert "stable version" in tried([*flagger_canary(gate), template], "--since=2h")["message"]
    assert "its template is not at hand" in tried(flagger_canary(gate))["message"]
    spec["provider"]["type"] = "datadog"
    assert "only Prometheus is asked" in tried([*flagger_canary(gate), template])["message"]


def test_text_has_a_sparkline_and_the_page_a_plot(server):
    flags, text = (
        ("--skip=cluster", "--prometheus", server.url),
        yaml.safe_dump_all(rollout(metric("dipping"))),
    )
    lines = run("preflight", "-", *flags, stdin=text).stdout
    assert "last 2 days: 0.8 to 0.99; must be at least 0.9" in lines
    assert re.search(r"[▁█]{56}\n +\^", lines)
    assert "<svg" in run("preflight", "-", *flags, "-o", "html", stdin=text).stdout


def test_a_manifests_address_is_called_only_if_it_is_allowed(server):
    objects = rollout(metric("quality", provider={"address": server.url}))
    status, (found,) = preflight(objects)
    assert (status, "is not an allowed host" in found["message"]) == (3, True)
    assert share(preflight(objects, "--allow-host", server.url.removeprefix("http://"))[1][0]) == 0


@pytest.mark.parametrize("path", ["/../-/quit", "/%2e%2e/x", "/a//b", "/a;b"])
def test_a_manifests_path_is_only_a_prefix(server, path):
    objects = rollout(metric("quality", provider={"address": server.url + path}))
    assert "not a plain URL" in preflight(objects, "--allow-host=127.0.0.1")[1][0]["message"]


def test_what_is_no_prometheus_is_not_asked(server):
    status, (found,) = preflight(rollout(metric("quality")), "--prometheus", f"{server.url}/other")
    assert (status, "answers 404, and not as Prometheus does" in found["message"]) == (3, True)
