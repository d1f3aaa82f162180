"""Whether the API server can call servegate, and servegate the API server."""

from collections.abc import Iterator

from servegate.controller.access import cluster_permissions, optional_permissions
from servegate.doctor.installation import Installation
from servegate.doctor.results import REAPPLY
from servegate.engine.kinds import SERVICE, SERVING_POLICY
from servegate.engine.registration import OnFailure
from servegate.engine.rule import Stage
from servegate.engine.scope import MUTATING, VALIDATING
from servegate.identity import CA_SECRET, NAME
from servegate.kube.client import ApiError
from servegate.kube.registration import call_through
from servegate.objects.raw import integer, mappings, text
from servegate.objects.wording import counted
from servegate.platform.doctor_types import Result, Status
from servegate.rules.registry import built_in_engine
from servegate.systems.webhooks import REGISTRATIONS, is_registered

_PATHS = {MUTATING: "mutate", VALIDATING: "validate"}
# Without these an object goes unpatched, or a shadow unguarded.
_ESSENTIAL = {
    resource: [
        registration
        for registration in REGISTRATIONS
        if registration.stage == path
        and (registration.stage is Stage.MUTATE or registration.on_failure is OnFailure.FAIL)
    ]
    for resource, path in _PATHS.items()
}


def registration(install: Installation) -> Iterator[Result]:
    for resource, stored in install.configurations.items():
        title = f"{resource.kind.name} {NAME}"
        names = {text(webhook, "name") for webhook in mappings(stored, "webhooks")}
        wanted = (
            f"{essential.name}.servegate.io"
            for essential in _ESSENTIAL[resource]
            if is_registered(essential, install.systems)
        )
        if stored is None:
            yield Result(Status.FAIL, f"there is no {title}", REAPPLY)
        elif missing := [name for name in wanted if name not in names]:
            yield Result(Status.FAIL, f"{title} lacks {', '.join(missing)}", REAPPLY)
        else:
            yield Result(Status.OK, f"{title} has {counted(len(names), 'webhook')}")
    if install.api.get(SERVICE, install.namespace, NAME) is None:
        yield Result(Status.FAIL, f"there is no Service {install.namespace}/{NAME}", REAPPLY)
    if not install.api.discover(SERVING_POLICY):
        fix = "Run `kubectl apply -f manifests/chart/crds`."
        yield Result(Status.FAIL, f"the CRD {SERVING_POLICY} is not installed", fix)


def replicas(install: Installation) -> Iterator[Result]:
    if install.deployment is None:
        yield Result(Status.FAIL, f"there is no Deployment {install.namespace}/{NAME}", REAPPLY)
        return
    wanted = integer(install.deployment, "spec", "replicas") or 0
    ready = integer(install.deployment, "status", "readyReplicas") or 0
    message = f"{ready} of {counted(wanted, 'replica')} ready"
    if ready < wanted:
        fix = f"See `kubectl -n {install.namespace} describe pods`, and {install.logs}."
        yield Result(Status.WARN, message, fix)
    elif wanted < 2:
        yield Result(Status.WARN, message, "Run two, or every restart is an outage.")
    else:
        yield Result(Status.OK, message)


def rbac(install: Installation) -> Iterator[Result]:
    heal = "--no-heal" not in install.arguments
    needed = cluster_permissions(
        built_in_engine(), own_ca=install.own_ca, heal=heal, systems=install.systems
    )
    if "--events" in install.arguments:
        needed |= optional_permissions()["events"]
    if "--write-reports" in install.arguments:
        needed |= optional_permissions()["reports"]
    if "--refuse-pods" in install.arguments:
        needed |= optional_permissions()["callers"]
    missing = [str(permission) for permission in sorted(needed) if not install.may(*permission)]
    missing += [
        f"{verb} the Secret {install.namespace}/{CA_SECRET}"
        for verb in ("get", "update")
        if install.own_ca and not install.may(verb, "", "secrets", CA_SECRET, at=install.namespace)
    ]
    if missing:
        rest = f", and {len(missing) - 6} more" if missing[6:] else ""
        yield Result(Status.FAIL, f"servegate may not {', '.join(missing[:6])}{rest}", REAPPLY)
    else:
        yield Result(Status.OK, "servegate's ServiceAccount has every permission that it needs")


def reachability(install: Installation) -> Iterator[Result]:
    registered = {text(webhook, "name") for webhook in install.webhooks}
    for path in _PATHS.values():
        if (probe := f"doctor.{path}.servegate.io") not in registered:
            yield Result(Status.FAIL, f"cannot try /{path}: {probe} is not registered", REAPPLY)
            continue
        try:
            call_through(install.api, path)
        except ApiError as error:
            if probe not in str(error):
                raise
            cause = str(error).partition(f'"{probe}": ')[2] or str(error)
            message = f"the API server cannot call /{path}: {cause}"
            yield Result(Status.FAIL, message, _remedy(cause, install))
        else:
            yield Result(Status.OK, f"a server-side dry run reached /{path}")


def _remedy(cause: str, install: Installation) -> str:
    """Choose a fix by the text of the API server's error, which is all that it gives."""
    port = install.flag("port") or "10250"
    client_certificate = (
        "servegate asks for the API server's client certificate, and got none that it accepts."
        " Give the API server one with --admission-control-config-file, or correct or remove"
        " tls.clientCA and tls.clientNames."
    )
    remedies = {
        ("--refuse-pods",): (
            "The API server's calls come through that Pod. Add its namespace to callers.namespaces."
        ),
        ("x509", "root certificates"): (
            f"The API server does not trust the certificate. See above, and {install.logs}."
        ),
        ("no endpoints", "connection refused", "unable to handle"): (
            f"No replica is ready. See `kubectl -n {install.namespace} get pods`, and"
            f" {install.logs}."
        ),
        ("not found",): REAPPLY,
        ("deadline exceeded", "imeout", "no route", "unreachable", "No agent available"): (
            f"Let the control plane reach port {port} of the Pods: check firewall rules, security"
            " groups and networkPolicy.webhookFrom. If it has no route to Pods, set hostNetwork."
        ),
    }
    for signs, remedy in remedies.items():
        if any(sign in cause for sign in signs):
            return remedy
    # The call arrived. A refused certificate can end it with a 403, an alert, a reset or an EOF.
    if install.flag("client-ca"):
        return client_certificate
    return f"See {install.logs}. If it shows no call, a proxy or a mesh's sidecar has ended it."
