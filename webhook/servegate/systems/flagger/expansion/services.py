"""The three Services of a Canary (`pkg/router/kubernetes_default.go`)."""

from servegate.engine.rule import Review
from servegate.platform.expansion.built import Built, Derived
from servegate.systems.flagger.expansion.workloads import is_copied
from servegate.systems.flagger.model import Canary, canary_of
from servegate.systems.flagger.target import Target, discovered_ports, target_of

# By the key of its metadata in `spec.service`: the suffix of a Service's name and of its selector.
SUFFIXES = {"apex": ("", "-primary"), "primary": ("-primary",) * 2, "canary": ("-canary", "")}


def services_of(review: Review) -> list[Built]:
    """The apex, primary and canary Services, or none."""
    canary, target = review.derive(canary_of), review.derive(target_of)
    if target is None or not target.label:
        return []
    service, ports = canary.service, _ports(canary, target)
    selected = target.root["spec"]["selector"]["matchLabels"][target.label]
    built = []
    for role, (suffix, pods) in SUFFIXES.items():
        name, written = canary.apex.text + suffix, service[role]
        labels = {entry.key: entry for entry in written["labels"].entries}
        annotations = {
            entry.key: entry for entry in written["annotations"].entries if is_copied(entry)
        }
        metadata = {
            "name": Derived(name, canary.apex),
            "namespace": review.namespace,
            "labels": labels | {target.label: name},
            "annotations": annotations or None,
        }
        spec = {
            "selector": {target.label: Derived(target.value + pods, selected)},
            "ports": ports,
            "clusterIP": "None" if service["headless"].is_true else None,
        }
        tree = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        built.append(Built(tree, canary.apex, [target.reference]))
    return built


def _ports(canary: Canary, target: Target) -> list[Derived]:
    service = canary.service
    main = {
        "name": service["portName"] or Derived("http", service["portName"]),
        "protocol": "TCP",
        "port": service["port"],
        "targetPort": service["targetPort"] or None,
        "appProtocol": service["appProtocol"] or None,
    }
    discovered = (
        {"name": name, "protocol": "TCP", "port": number, "targetPort": number}
        for name, number in discovered_ports(canary, target).items()
    )
    return [
        Derived(main, service, same_shape=True),
        *(Derived(port, service["portDiscovery"]) for port in discovered),
    ]
