"""Another product's admission webhook, simulated by a Python function."""

import base64
import json
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from lab.cluster import LocalCluster, reference
from lab.processes import LOOPBACK
from lab.webhook import local_service, point_at
from servegate.certs.files import write_pair
from servegate.certs.issue import issue_leaf
from servegate.objects.raw import Json

# From a request's object to a reason for denying it, a JSON patch, or None to allow it as it is.
Decide = Callable[[Json], str | list[Json] | None]


class StandInWebhook:
    """`webhook` holds the fields of its registration, such as `rules`; it fails closed."""

    def __init__(
        self,
        cluster: LocalCluster,
        name: str,
        webhook: Json,
        decide: Decide,
        *,
        mutating: bool = False,
    ) -> None:
        self._cluster = cluster
        self._decide = decide
        self.calls = 0
        self._server = ThreadingHTTPServer((LOOPBACK, 0), self._handler())
        port = self._server.server_port
        self._service = local_service("default", f"stand-in-{port}")
        folder = cluster.folder / f"stand-in-{port}"
        folder.mkdir(exist_ok=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        leaf = issue_leaf(cluster.ca, [f"stand-in-{port}.default.svc"])
        tls.load_cert_chain(*write_pair(leaf, folder))
        self._server.socket = tls.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        kind = f"{'Mutating' if mutating else 'Validating'}WebhookConfiguration"
        registration = {
            "name": "stand-in.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            **webhook,
            "clientConfig": {"service": {"namespace": "default", "name": f"stand-in-{port}"}},
        }
        configuration = reference("admissionregistration.k8s.io/v1", kind, name)
        configuration["webhooks"] = [registration]
        self._configuration = point_at(configuration, port, cluster.ca.certificate)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self._cluster.apply(self._service, self._configuration)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._cluster.delete(self._configuration, self._service)
        finally:
            self._server.shutdown()
            self._server.server_close()

    def _answer(self, review: Json) -> bytes:
        self.calls += 1
        request = review.pop("request")
        outcome = self._decide(request["object"])
        response = {"uid": request["uid"], "allowed": not isinstance(outcome, str)}
        if isinstance(outcome, str):
            response["status"] = {"message": outcome}
        elif outcome:
            patch = base64.b64encode(json.dumps(outcome).encode()).decode()
            response |= {"patchType": "JSONPatch", "patch": patch}
        return json.dumps(review | {"response": response}).encode()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        return Handler
