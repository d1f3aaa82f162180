"""Finding the cluster, and reaching it, as kubectl does.

The Kubernetes client is imported only for what is rare, since it takes 13 MiB.
"""

import os
import socket
import ssl
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager

from servegate import __version__
from servegate.errors import InputError
from servegate.kube.credentials import Credential, Credentials, NoCredential, impersonation
from servegate.kube.kubeconfig import pem, read_context
from servegate.objects.raw import Json, text

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# TCP keepalives as in Go's client, so that a load balancer keeps an idle watch open.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 9}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, vars(socket)[k], v) for k, v in _KEEPALIVE.items() if k in vars(socket)),
]
_NEVER_PROXIED = "localhost,127.0.0.0/8,::1"


class Connection:
    """Takes the parts of a kubeconfig's context. `pod_namespace` is None outside a cluster."""

    def __init__(
        self,
        cluster: Json,
        user: Json,
        context_namespace: str = "",
        *,
        pod_namespace: str | None = None,
    ) -> None:
        self.context_namespace, self.pod_namespace = context_namespace, pod_namespace
        self.host = text(cluster, "server").rstrip("/")
        if not self.host:
            raise ValueError("its cluster has no server")
        if "://" not in self.host:
            self.host = f"https://{self.host}"
        self._cluster = cluster
        self._headers = [("User-Agent", f"servegate/{__version__}"), *impersonation(user)]
        self._credentials = Credentials(cluster, user)
        self._lock = threading.Lock()
        credential = self._credentials.current()
        self._identity, self._pool = _identity(credential), self._new_pool(credential)

    def open(
        self, method: str, target: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> urllib3.BaseHTTPResponse:
        """One attempt, with the body unread. Raises NoCredential rather than call as nobody."""
        credential = self._credentials.current()
        with self._lock:
            if (identity := _identity(credential)) != self._identity:
                self._pool, self._identity = self._new_pool(credential), identity
        sent = urllib3.HTTPHeaderDict([*self._headers, *headers.items()])
        if credential.authorization:
            sent["Authorization"] = credential.authorization
        if any("\n" in value or "\r" in value for value in sent.values()):
            # http.client's own error would quote the token.
            raise NoCredential("the token or an impersonated name has a line break in it")
        response = self._pool.urlopen(
            method,
            self.host + target,
            redirect=False,
            body=body,
            headers=sent,
            timeout=urllib3.Timeout(connect=min(seconds, 5), read=seconds),
            preload_content=False,
        )
        if response.status == 401:
            self._credentials.refused()
        return response

    def close(self) -> None:
        """Drops the idle connections. Later calls make new ones."""
        self._pool.clear()

    def _new_pool(self, credential: Credential) -> urllib3.PoolManager:
        # urllib3's own retries would multiply each timeout, so only Client retries.
        settings: dict[str, Any] = {"retries": False, "maxsize": 64}
        settings["socket_options"] = _SOCKET_OPTIONS
        if self.host.startswith("https"):
            context = _trusting(self._cluster)
            _present(credential, context)
            settings |= {"ssl_context": context, "cert_reqs": context.verify_mode}
            settings["server_hostname"] = text(self._cluster, "tls-server-name") or None
        if not (address := text(self._cluster, "proxy-url") or _ambient_proxy(self.host)):
            return urllib3.PoolManager(**settings)
        proxy = urlsplit(address)
        name, password = unquote(proxy.username or ""), unquote(proxy.password or "")
        place = proxy.netloc.rpartition("@")[2]
        if proxy.scheme in ("socks5", "socks5h"):
            # As with kubectl, the proxy resolves the name: often it alone can.
            return SOCKSProxyManager(
                f"socks5h://{place}", name or None, password or None, **settings
            )
        if proxy.scheme not in ("http", "https"):
            raise ValueError("a proxy's URL must start with http://, https:// or socks5://")
        if proxy.scheme == "https":
            settings["proxy_ssl_context"] = _trusting(self._cluster)
        login = urllib3.make_headers(proxy_basic_auth=f"{name}:{password}" if name else None)
        return urllib3.ProxyManager(f"{proxy.scheme}://{place}", proxy_headers=login, **settings)


def connect(kubeconfig: str | None = None, context: str | None = None) -> Connection:
    """The named kubeconfig, else $KUBECONFIG, else ~/.kube/config, else the Pod's own identity."""
    paths, found = _kubeconfigs(kubeconfig)
    if found:
        try:
            return Connection(*read_context(found, context))
        except (NoCredential, OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot use the kubeconfig {paths}: {error}") from None
    if kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise InputError(f"no cluster: {paths} does not exist; name one with --kubeconfig")
    try:
        host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
        if not host or not port:
            raise ValueError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must both be set")
        server = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
        user = {"tokenFile": str(SERVICE_ACCOUNT / "token")}
        home = (SERVICE_ACCOUNT / "namespace").read_text().strip()
        return Connection(cluster, user, pod_namespace=home)
    except (NoCredential, OSError, ValueError) as error:
        raise InputError(f"no kubeconfig, and no token of a ServiceAccount: {error}") from None


def has_cluster() -> bool:
    """Whether `connect` has anything to go by. A CI job's Pod often has no token mounted."""
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and (SERVICE_ACCOUNT / "token").exists()
    return in_pod or any(map(os.path.getsize, _kubeconfigs(None)[1]))


def _kubeconfigs(named: str | None) -> tuple[str, list[str]]:
    """Where to look, and the files that are there."""
    paths = named or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    return paths, list(filter(os.path.exists, map(os.path.expanduser, paths.split(os.pathsep))))


def _ambient_proxy(host: str) -> str:
    proxies = getproxies_environment()
    if not (address := proxies.get(urlsplit(host).scheme)):
        return ""
    from kubernetes.client.rest import should_bypass_proxies

    if should_bypass_proxies(host, f"{_NEVER_PROXIED},{proxies.get('no', '')}"):
        return ""
    return address if "://" in address else f"http://{address}"


def _trusting(cluster: Json) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As Go verifies. Python 3.13's default is strict, and refuses a CA without key identifiers,
    # which long-lived EKS and GKE clusters have.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    authority = pem(cluster, "certificate-authority")
    if cluster.get("insecure-skip-tls-verify") is True:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif authority:
        content = authority.read_bytes() if isinstance(authority, Path) else authority
        try:
            context.load_verify_locations(cadata=content.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise ValueError("its certificate-authority holds no certificate in PEM") from None
    else:
        context.load_default_certs()
    return context


def _identity(credential: Credential) -> list[object]:
    """A value that changes once the client certificate has been renewed."""
    pair = (credential.certificate, credential.key)
    return [path.stat().st_mtime_ns if isinstance(path, Path) else path for path in pair]


def _present(credential: Credential, context: ssl.SSLContext) -> None:
    if not credential.certificate:
        return
    with ExitStack() as stack:

        def as_file(source: bytes | Path) -> Path:
            if isinstance(source, Path):
                return source
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "pem")
            file.write_bytes(source)
            return file

        certificate, key = as_file(credential.certificate), as_file(credential.key or b"")
        try:
            context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise NoCredential("the client certificate and key are not a pair in PEM") from None
