"""The certificate that we serve, kept current without a restart."""

import logging
import ssl
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servegate.certs.checks import certificates_in, check_host, expiry_of, moment
from servegate.certs.files import read_file, read_pair, write_pair
from servegate.certs.issue import KeyPair, issue_ca, issue_leaf
from servegate.certs.managed import Lifetimes, ManagedCertificate
from servegate.errors import InputError
from servegate.identity import DEFAULT_NAMESPACE, service_host
from servegate.kube.cache import Cache
from servegate.kube.changes import Changes
from servegate.kube.client import Client
from servegate.kube.own_deployment import outdated_pods, own_deployment
from servegate.kube.registration import CONFIGURATIONS
from servegate.server.options import Options

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
# After a Deployment has stopped counting a Pod, kube-proxy may still send it new connections.
_SECONDS_TO_LEAVE_THE_SERVICE = 10
_SECONDS_BETWEEN_FILE_READS = 1.0


class Tls(Collector):
    """The server's TLS state, made before the fork so that a bad file ends the command."""

    def __init__(self, options: Options, api: Client) -> None:
        self._options = options
        self._managed: ManagedCertificate | None = None
        self._seconds_between_looks = _SECONDS_BETWEEN_FILE_READS
        self._problem = ""
        if not options.tls_cert:
            lifetimes = Lifetimes(options.ca_lifetime, options.leaf_lifetime)
            namespace = options.namespace or DEFAULT_NAMESPACE
            self._managed = ManagedCertificate(api, namespace, lifetimes)
            # Until the cache has synced, we cannot tell whether earlier Pods are left.
            self._managed.keep_other_cas = True
            self._seconds_between_looks = lifetimes.seconds_between_looks
        self._leaf = self._read_leaf()
        self._client_ca = self._read_client_ca()
        # Until the Secret has been read, the kubelet's probes still need some certificate.
        first = self._leaf or issue_leaf(issue_ca(), ["localhost"])
        self.context = self._newest = _context(first, self._client_ca)
        self.context.sni_callback = self._use_newest
        if self._leaf and not options.namespace:
            self._warn_of_host(self._leaf)

    def why_not_ready(self) -> str:
        if self._leaf:
            return ""
        return f"no certificate yet: {self._problem or 'reading the CA'}"

    def run(self, cache: Cache, stop: threading.Event) -> None:
        """Look again now and then, and at once when a webhook configuration changes."""
        changes = Changes(cache, CONFIGURATIONS, min(self._seconds_between_looks, 30))
        earlier_pods_until = 0.0
        while not stop.is_set():
            if self._managed and cache.synced.is_set():
                if outdated_pods(own_deployment(cache, self._options.namespace)):
                    earlier_pods_until = time.monotonic() + _SECONDS_TO_LEAVE_THE_SERVICE
                self._managed.keep_other_cas = time.monotonic() < earlier_pods_until
            if changes.pending():
                self._refresh()
                if self._problem:
                    changes.look_by(time.monotonic() + 1)
                elif self._managed:
                    changes.look_by(self._managed.next_reload)
            stop.wait(_TICK_SECONDS)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        expiries = GaugeMetricFamily(
            "servegate_certificate_expiry_timestamp_seconds",
            "When the certificate in use, and our CA that signed it, expire.",
            labels=["certificate"],
        )
        authorities = self._managed and self._managed.authorities
        for name, pair in (("leaf", self._leaf), ("ca", authorities and authorities.current)):
            if pair:
                expiries.add_metric([name], expiry_of(pair.certificate).timestamp())
        yield expiries
        yield GaugeMetricFamily(
            "servegate_certificate_problem",
            "1 while the certificate's files, the CA's Secret or caBundle cannot be kept current.",
            value=bool(self._problem),
        )

    def _use_newest(self, connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        """Swap whole contexts, so that no handshake sees a new certificate with an old key."""
        connection.context = self._newest

    def _refresh(self) -> None:
        problem = ""
        for step in (*([self._managed.refresh] if self._managed else []), self._load):
            try:
                step()
            except InputError as error:
                problem = str(error)
            except Exception as error:
                problem = f"cannot renew the certificate: {error!r}"
        if problem and problem != self._problem:
            log.error("%s%s", problem, "; keeping the certificate in use" if self._leaf else "")
        self._problem = problem

    def _load(self) -> None:
        leaf, client_ca = self._read_leaf(), self._read_client_ca()
        if leaf and (leaf, client_ca) != (self._leaf, self._client_ca):
            self._newest = _context(leaf, client_ca)
            self._leaf, self._client_ca = leaf, client_ca
            log.info("serving a certificate valid until %s", moment(expiry_of(leaf.certificate)))

    def _read_leaf(self) -> KeyPair | None:
        options = self._options
        if options.tls_cert and options.tls_key:
            host = options.namespace and service_host(options.namespace)
            return read_pair(options.tls_cert, options.tls_key, host)
        return self._managed.leaf if self._managed else None

    def _read_client_ca(self) -> bytes:
        if not (path := self._options.client_ca):
            return b""
        certificates_in(pem := read_file(path), path)
        return pem

    def _warn_of_host(self, leaf: KeyPair) -> None:
        """With no namespace known, we may be registered by URL, under any name."""
        source = str(self._options.tls_cert)
        try:
            certificate = certificates_in(leaf.certificate, source)[0]
            check_host(certificate, service_host(DEFAULT_NAMESPACE), source)
        except InputError as error:
            log.warning("%s", error)


def _context(leaf: KeyPair, client_ca: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        with tempfile.TemporaryDirectory(prefix="servegate-") as folder:
            context.load_cert_chain(*write_pair(leaf, Path(folder)))
        if client_ca:
            context.load_verify_locations(cadata=client_ca.decode("ascii", errors="ignore"))
            # The kubelet's probes have no certificate. The worker refuses such a caller a review.
            context.verify_mode = ssl.CERT_OPTIONAL
    except OSError as error:
        raise InputError(f"cannot load the certificate: {error}") from None
    return context
