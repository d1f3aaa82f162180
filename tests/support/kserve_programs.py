"""Starting KServe's real programs."""

from lab.processes import LOOPBACK, free_port
from servegate.certs.files import write_pair
from servegate.certs.issue import issue_leaf

WEBHOOK_SERVICE = "kserve-webhook-server-service"


def start_program(controllers, name, program):
    """Start the manager or the LLM controller, and return its webhook's port once it works."""
    cluster, port = controllers.cluster, free_port()
    # Where controller-runtime looks, under $TMPDIR.
    certificates = cluster.folder / name / "k8s-webhook-server/serving-certs"
    certificates.mkdir(parents=True)
    write_pair(issue_leaf(cluster.ca, [f"{WEBHOOK_SERVICE}.kserve.svc"]), certificates)
    flags = [f"--{server}-addr={LOOPBACK}:{free_port()}" for server in ("metrics", "health-probe")]
    command = [program, *flags, f"--webhook-port={port}"]
    started = controllers.start(name, command, POD_NAMESPACE="kserve")
    started.wait_until(lambda: "Starting workers" in started.output(), name)
    return port
