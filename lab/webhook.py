"""`servegate serve` as a local process that the API server reaches through its Service."""

import base64
import http.client
import ssl
import sys
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

from prometheus_client.parser import text_string_to_metric_families

from lab import chart
from lab.cluster import LocalCluster, reference
from lab.pod import arguments_of
from lab.processes import LOOPBACK, Process, eventually, free_port
from servegate.kube.client import ApiError
from servegate.kube.registration import call_through
from servegate.objects.raw import Json, clone, mapping

NAMESPACE = NAME = "servegate"
COMMAND = Path(sys.executable).with_name("servegate")

_ATTEMPTS_BETWEEN_TOUCHES = 30


def local_service(namespace: str, name: str) -> Json:
    """With this the API server calls a local port by Service reference, as it would a Pod."""
    spec = {"type": "ExternalName", "externalName": "localhost"}
    return reference("v1", "Service", name, namespace) | {"spec": spec}


def point_at(configuration: Json, port: int, ca_certificate: bytes) -> Json:
    """A webhook configuration with only the port and the CA changed."""
    for webhook in configuration["webhooks"]:
        webhook["clientConfig"]["service"]["port"] = port
        webhook["clientConfig"]["caBundle"] = base64.b64encode(ca_certificate).decode()
    return configuration


def install(cluster: LocalCluster, values: Json | None) -> list[Json]:
    """Install all but the webhook configurations, which would block writes, and return those."""
    kinds = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
    configurations = [reference("admissionregistration.k8s.io/v1", kind, NAME) for kind in kinds]
    # Our changes to an earlier install would conflict with this one.
    cluster.delete(local_service(NAMESPACE, NAME), *configurations)
    if values is None:
        cluster.apply_files(chart.INSTALL)
    else:
        # No kubelet would run the Job of a hook.
        flags = ("--take-ownership", "--force-conflicts", "--no-hooks")
        chart.install(cluster.kubeconfig, values, *flags)
    for configuration in configurations:
        configuration["webhooks"] = (cluster.get(configuration) or {})["webhooks"]
    cluster.delete(*configurations)
    service = local_service(NAMESPACE, NAME)
    cluster.patch(service, {"spec": service["spec"] | {"selector": None}})
    return configurations


class Servegate:
    """A replica, run with its Deployment's args and under its own ServiceAccount.

    The first on a cluster installs it: by `helm install` if given `values`, else from install.yaml.
    """

    _installed: ClassVar[WeakKeyDictionary[LocalCluster, list[Json]]] = WeakKeyDictionary()

    def __init__(
        self, cluster: LocalCluster, arguments: Iterable[str] = (), values: Json | None = None
    ) -> None:
        self.cluster = cluster
        self.port, self.metrics_port = free_port(), free_port()
        self.arguments = list(arguments)
        self.process: Process | None = None
        self.folder = cluster.folder / f"servegate-{self.port}"
        self.folder.mkdir()
        self.log_file = self.folder / "servegate.log"
        # Like the kubelet, our own requests check no certificate. The API server's calls do.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        if values is not None or cluster not in self._installed:
            self._installed[cluster] = install(cluster, values)

    def __enter__(self) -> Self:
        try:
            self.start()
            self.register()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def mount(self) -> list[str]:
        """Write the Pod's volumes afresh, and return its args."""
        deployment = self.cluster.get(reference("apps/v1", "Deployment", NAME, NAMESPACE))
        pod = mapping(deployment, "spec", "template")
        return arguments_of(self.cluster, pod, NAMESPACE, self.folder)

    def launch(self, kubeconfig: Path | None = None) -> Process:
        command = [
            *(str(COMMAND), *self.mount()),
            # What a Pod has from its surroundings. Of a flag given twice, the last counts.
            *(f"--host={LOOPBACK}", f"--port={self.port}", f"--metrics-port={self.metrics_port}"),
            f"--namespace={NAMESPACE}",
            f"--kubeconfig={kubeconfig or self.cluster.kubeconfig_of(NAMESPACE, NAME)}",
            *self.arguments,
        ]
        self.process = Process(command, self.log_file)
        return self.process

    def start(self, kubeconfig: Path | None = None, *, wait: bool = True) -> None:
        path = "/readyz" if wait else "/healthz"
        process = self.launch(kubeconfig)
        process.wait_until(lambda: self.status_of(path) == 200, f"{path} of servegate")

    def stop(self) -> None:
        if self.process:
            self.process.kill()

    def configurations(self, port: int | None = None) -> list[Json]:
        """As installed, with only the port changed. servegate itself fills in the caBundle."""
        configurations: list[Json] = clone(self._installed[self.cluster])
        for configuration in configurations:
            for webhook in configuration["webhooks"]:
                webhook["clientConfig"]["service"]["port"] = port or self.port
        return configurations

    def register(self, port: int | None = None) -> None:
        """Apply the webhook configurations, and wait until the API server calls both."""
        configurations = self.configurations(port)
        self.cluster.apply(*configurations)
        attempts = count(1)

        def is_called() -> bool:
            # An API server can miss an update (`generation_to_reload`), and servegate makes up for
            # that only in the managed mode. Any further change has the configuration read again.
            if (attempt := next(attempts)) % _ATTEMPTS_BETWEEN_TOUCHES == 0:
                touch = {"metadata": {"annotations": {"lab.servegate.io/attempt": str(attempt)}}}
                for configuration in configurations:
                    self.cluster.patch(configuration, touch)
            return self.is_called()

        eventually(is_called, "the API server to call servegate")

    def is_called(self) -> bool:
        before = self.reviews()
        try:
            for webhook in before:
                call_through(self.cluster.api, webhook)
        except ApiError:
            return False
        return all(calls > before[webhook] for webhook, calls in self.reviews().items())

    def unregister(self) -> None:
        self.cluster.delete(*self.configurations())

    def reviews(self) -> dict[str, float]:
        """How many each webhook has answered."""
        return {
            webhook: self.metric("servegate_reviews_total", webhook=webhook)
            for webhook in ("mutate", "validate")
        }

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.request("GET", "/metrics")[1].decode())
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def request(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        connection = http.client.HTTPSConnection(LOOPBACK, self.port, timeout=30, context=self.tls)
        try:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def status_of(self, path: str) -> int:
        """0 while nothing answers."""
        try:
            return self.request("GET", path)[0]
        except OSError:
            return 0

    def log(self) -> str:
        return self.log_file.read_text()
