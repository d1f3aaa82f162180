"""What the guard lets a manifest reach. Every request here goes to a server of this module."""

import json
import os
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from servegate.errors import InputError
from servegate.preflight.hosts import Hosts, parse_host_pattern
from servegate.preflight.http import MOST_AT_ONCE, MOST_REDIRECTS, Credential, NotAsked
from servegate.preflight.session import PROMETHEUS_TOKEN, Options, Session
from tests.support.command import run
from tests.support.preflight import rollout


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.seen.append((self.command, self.path, self.headers))
        with suppress(OSError):
            if url.path == "/slow-headers":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                return self.trickle()
            if url.path == "/meet":
                server.meet()
            target = {"/to": parse_qs(url.query).get("url", [""])[0], "/loop": "/loop"}
            self.send_response(302 if url.path in target else 200)
            if url.path in target:
                self.send_header("Location", target[url.path])
            self.end_headers()
            if url.path == "/slow-body":
                self.trickle()
            while url.path == "/endless":
                self.wfile.write(b"x" * 65536)
            self.wfile.write(b'{"ok": true}')
        return None

    def trickle(self):
        while not self.server.ending.wait(0.02):
            self.wfile.write(b"x")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.ending = [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.at_once, self.most_at_once, self.counting = 0, 0, threading.Lock()
        self.barrier = threading.Barrier(MOST_AT_ONCE, timeout=30)

    def meet(self):
        with self.counting:
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        self.barrier.wait()
        with self.counting:
            self.at_once -= 1


@pytest.fixture
def servers():
    both = Server(), Server()
    for server in both:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield both
    for server in both:
        server.ending.set()
        server.shutdown()
        server.server_close()


def allowing(*servers, **options):
    return Session(Options(allow_hosts=tuple(server.host for server in servers), **options))


def redirect(server, url):
    return f"{server.url}/to?url={quote(url)}"


@pytest.mark.parametrize(
    "host",
    [
        *("s3.amazonaws.com", "models.s3.eu-west-1.amazonaws.com", "s3-us-west-2.amazonaws.com"),
        *("a.b.s3.dualstack.us-gov-east-1.amazonaws.com", "s3.cn-north-1.amazonaws.com.cn"),
        *("storage.googleapis.com", "models.storage.googleapis.com", "HuggingFace.co."),
        *("models.blob.core.windows.net", "cdn-lfs-us-1.hf.co", "cas-bridge.xethub.hf.co"),
    ],
)
def test_a_providers_own_endpoint_is_allowed_over_tls(host):
    """Only the names are checked. Nothing is called."""
    assert Hosts().allows(f"https://{host}/bucket?list-type=2")
    assert not Hosts().allows(f"http://{host}/")
    assert not Hosts().allows(f"https://{host}:8443/")


@pytest.mark.parametrize(
    "url",
    [
        *("https://huggingface.co.example.com/", "https://nothuggingface.co/"),
        *("https://huggingface.co@example.com/", "https://example.com/huggingface.co"),
        *("https://example.com#@huggingface.co/", "https://example.com\\@huggingface.co/"),
        *("https://huggingface.co\\@example.com/", "https://huggingface.co\n.example.com/"),
        *("https://huggingface.co%2eexample.com/", "https://huggingface.co:99999/"),
        *("https://s3.execute-api.us-east-1.amazonaws.com/", "https://s3-x.elb.amazonaws.com/"),
        *("https://app.hf.space/", "https://compute.googleapis.com/", "//huggingface.co/"),
        *("ftp://huggingface.co/", "file:///model", "huggingface.co", "", "https://", "https://["),
        *("http://localhost/", "http://192.0.2.1/", "http://[2001:db8::1]/"),
    ],
)
def test_no_other_address_is_allowed(url):
    """Only the names are checked. Nothing is called."""
    assert not Hosts().allows(url)


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("Store.example", "http://store.example:9000", "http://a.store.example"),
        ("store.example:9000", "https://store.example:9000", "https://store.example"),
        ("*.example", "http://a.b.example", "http://anexample"),
        ("[2001:db8::1]:80", "http://[2001:db8::1]", "http://[2001:db8::2]"),
    ],
)
def test_what_a_pattern_allows(pattern, allowed, refused):
    hosts = Hosts(patterns=[parse_host_pattern(pattern)])
    assert (hosts.allows(allowed), hosts.allows(refused)) == (True, False)


@pytest.mark.parametrize("pattern", ["", "*", "http://store.example", "a:99999", "a/b", "a,b"])
def test_a_pattern_that_is_no_host_is_bad_input(pattern):
    with pytest.raises(InputError, match="--allow-host"):
        parse_host_pattern(pattern)


def test_a_host_that_is_not_allowed_gets_no_request_nor_by_a_redirect(servers):
    allowed, other = servers
    http = allowing(allowed).http
    for url in (f"{other.url}/?token=hidden", redirect(allowed, f"{other.url}/?token=hidden")):
        with pytest.raises(NotAsked, match=f"--allow-host {other.host}$") as refusal:
            http.request("GET", url)
        assert "hidden" not in str(refusal.value)
    assert (len(allowed.seen), other.seen) == (1, [])


@pytest.mark.parametrize("target", ["file:///model.bin", "http://[", "gopher://127.0.0.1/"])
def test_a_redirect_to_no_http_url_is_not_followed(servers, target):
    with pytest.raises(NotAsked, match="redirect"):
        allowing(servers[0]).http.request("GET", redirect(servers[0], target))


def test_a_repositorys_options_have_no_crd_downloaded(servers, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CRD_MIRROR", servers[0].url)
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    (tmp_path / ".servegate.yaml").write_text("{pullCrds: true, controllers: [argo-rollouts@1.9]}")
    (tmp_path / "cart.yaml").write_text(json.dumps(rollout("shop")))
    assert run("preflight", tmp_path, "--skip=cluster").exit_code == 0
    assert servers[0].seen == []
    run("check", tmp_path)
    assert servers[0].seen != []


def test_redirects_end(servers):
    with pytest.raises(NotAsked, match="redirects more than"):
        allowing(servers[0]).http.request("GET", f"{servers[0].url}/loop")
    assert len(servers[0].seen) == MOST_REDIRECTS + 1


def test_a_credential_stays_with_its_host(servers):
    own, other = servers
    http, credential = allowing(own, other).http, Credential(own.url, {"Authorization": "mine"})
    answer = http.request("GET", redirect(own, redirect(other, own.url)), credential=credential)
    http.request("GET", f"http://author:chosen@{other.host}/", credential=credential)
    assert answer.json() == {"ok": True}
    assert [headers.get("Authorization") for *_, headers in own.seen] == ["mine", "mine"]
    assert [headers.get("Authorization") for *_, headers in other.seen] == [None, None]


def test_the_callers_own_endpoints_need_no_flag(servers, monkeypatch):
    prometheus, store = servers
    monkeypatch.setenv("AWS_ENDPOINT_URL", store.url)
    session = Session(Options(prometheus=f"http://me:p%40ss@{prometheus.host}/sub/"))
    assert session.prometheus == f"{prometheus.url}/sub"
    for url in (session.prometheus, store.url):
        session.http.request("GET", url, credential=session.prometheus_credential)
    assert prometheus.seen[0][2]["Authorization"] == "Basic bWU6cEBzcw=="
    assert "Authorization" not in store.seen[0][2]


def test_a_broken_token_is_not_quoted(servers, monkeypatch):
    monkeypatch.setenv(PROMETHEUS_TOKEN, "hidden\nhidden")
    session = Session(Options(prometheus=servers[0].url))
    with pytest.raises(NotAsked) as refusal:
        session.http.request("GET", session.prometheus, credential=session.prometheus_credential)
    assert "hidden" not in str(refusal.value)


def test_an_endless_answer_is_refused_or_cut(servers):
    http, url = allowing(servers[0]).http, f"{servers[0].url}/endless"
    with pytest.raises(NotAsked, match="more than 100,000 bytes"):
        http.request("GET", url, most_bytes=100_000)
    assert http.request("GET", url, most_bytes=10, truncate=True).body == b"x" * 10


@pytest.mark.parametrize("path", ["/slow-headers", "/slow-body"])
def test_an_answer_that_trickles_in_is_given_up(servers, path):
    with pytest.raises(NotAsked, match="did not answer in time"):
        allowing(servers[0]).http.request("GET", servers[0].url + path, seconds=0.2)


def test_nothing_is_sent_once_the_time_is_used_up(servers):
    session = allowing(servers[0], timeout=0)
    assert session.deadline <= time.monotonic()
    with pytest.raises(NotAsked, match="--timeout"):
        session.http.request("GET", servers[0].url)
    assert servers[0].seen == []


def test_only_so_many_requests_are_under_way(servers):
    http, url = allowing(servers[0]).http, f"{servers[0].url}/meet"
    callers = [threading.Thread(target=http.request, args=("GET", url)) for _ in range(24)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert (len(servers[0].seen), servers[0].most_at_once) == (24, MOST_AT_ONCE)
