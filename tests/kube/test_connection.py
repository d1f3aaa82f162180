import base64
import json
import ssl
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lab.cluster import reference
from servegate.errors import InputError
from servegate.kube import connection
from servegate.kube.client import ApiError, Client
from servegate.kube.connection import Connection, connect


def test_a_pod_without_a_token_is_not_told_of_a_bad_kubeconfig(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.delenv("KUBERNETES_SERVICE_PORT", raising=False)
    with pytest.raises(InputError, match="no token of a ServiceAccount"):
        connect()


def test_a_pod_calls_as_its_service_account(cluster, namespace, monkeypatch, tmp_path):
    cluster.apply(reference("v1", "ServiceAccount", "pod", namespace))
    [user] = yaml.safe_load(cluster.kubeconfig_of(namespace, "pod").read_text())["users"]
    (tmp_path / "token").write_text(user["user"]["token"])
    (tmp_path / "ca.crt").write_bytes(cluster.ca.certificate)
    (tmp_path / "namespace").write_text(namespace)
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    api = Client(connect())
    me = api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
    api.close()
    assert me["status"]["userInfo"]["username"] == f"system:serviceaccount:{namespace}:pod"
    assert api.pod_namespace == namespace
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    assert connect().host == f"https://[::1]:{cluster.port}"


def test_the_server_starts_without_the_kubernetes_client():
    script = "import sys, servegate.server.run; sys.exit('kubernetes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users: [{token: hunter2")
    with pytest.raises(InputError, match="not valid YAML") as refusal:
        connect(str(tmp_path / "config"))
    assert "hunter2" not in str(refusal.value)


def certificate(name, issuer=None, *, is_ca):
    """Without key identifiers or key usage, like those of an old EKS or GKE cluster."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signing_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    builder = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(is_ca, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    )
    return builder.sign(signing_key, hashes.SHA256()), key


def as_pem(pair):
    key = pair[1].private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return pair[0].public_bytes(Encoding.PEM), key


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        [[(_, name)]] = self.connection.getpeercert()["subject"]
        self.wfile.write(f'HTTP/1.0 200 OK\r\n\r\n{{"client": "{name}"}}'.encode())


def test_certificates_are_verified_as_kubectl_does_and_a_renewed_one_is_used(tmp_path):
    root = certificate("root", is_ca=True)
    middle = certificate("middle", root, is_ca=True)
    served = b"".join(as_pem(certificate("kubernetes", middle, is_ca=False)))
    (tmp_path / "server").write_bytes(served + as_pem(middle)[0])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server")
    context.load_verify_locations(cadata=as_pem(root)[0].decode())
    context.verify_mode = ssl.CERT_REQUIRED
    mine = tmp_path / "mine"
    mine.write_bytes(b"".join(as_pem(certificate("me", root, is_ca=False))))

    def trusting(authority):
        cluster = {
            "server": f"https://127.0.0.1:{server.server_port}",
            "tls-server-name": "kubernetes",
            "certificate-authority-data": base64.b64encode(as_pem(authority)[0]).decode(),
        }
        key = base64.b64encode(mine.read_bytes()).decode()
        inline = {"client-certificate-data": key, "client-key-data": key}
        files = {"client-certificate": str(mine), "client-key": str(mine)}
        return Client(Connection(cluster, inline if authority is root else files))

    with HTTPServer(("127.0.0.1", 0), Greeter) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for api in (trusting(root), trusting(middle)):
            assert api.request("GET", "/") == {"client": "me"}
        mine.write_bytes(b"".join(as_pem(certificate("renewed", root, is_ca=False))))
        assert api.request("GET", "/") == {"client": "renewed"}
        with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
            trusting(certificate("root", is_ca=True)).request("POST", "/")
        server.shutdown()


@pytest.mark.parametrize(("context", "namespace"), [(None, "shop"), ("bare", "default")])
def test_the_default_namespace_is_that_of_the_context(tmp_path, context, namespace):
    contexts = {"own": {"cluster": "a", "namespace": "shop"}, "bare": {"cluster": "a"}}
    kubeconfig = {
        "current-context": "own",
        "contexts": [{"name": name, "context": settings} for name, settings in contexts.items()],
        "clusters": [{"name": "a", "cluster": {"server": "http://127.0.0.1"}}],
    }
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    assert Client(connect(str(tmp_path / "config"), context)).default_namespace == namespace
