"""What servegate makes of the cluster around it."""

from collections.abc import Iterator

from servegate.commands.audit import settings_in
from servegate.commands.chart_policy import InvalidChartPolicy
from servegate.doctor.installation import Installation
from servegate.engine.kinds import SERVING_POLICY
from servegate.engine.settings import Mode
from servegate.objects.raw import name_of
from servegate.platform.doctor_types import Result, Status
from servegate.policy.caveats import caveats
from servegate.systems.catalog import detected

_BUSY = 0.8


def policies(install: Installation) -> Iterator[Result]:
    cluster, found = install.cluster, install.policies.in_force(install.cluster)
    gaps = [cluster.unread.get(str(SERVING_POLICY)), install.policy_error]
    for gap in filter(None, gaps):
        if isinstance(gap, InvalidChartPolicy):
            yield Result(Status.FAIL, str(gap), "Correct it: no new Pod starts until then.")
        else:
            fix = "Run it as a cluster admin, and with the webhook's own --policy files."
            yield Result(Status.UNKNOWN, f"could not read every policy: {gap}", fix)
    in_force, overridden = found.policies, found.overridden(cluster)
    tried = {name_of(document.object) for document in install.policies.documents}
    for policy in in_force:
        title = f"ServingPolicy {policy.name}"
        if policy.flaws:
            skipped = "partly skipped" if policy.usable else "skipped"
            fix = f"Correct it with `kubectl edit servingpolicy {policy.name}`."
            yield Result(Status.WARN, f"{title} is {skipped}: {policy.flaws[0]}", fix)
        else:
            mode = ", in observe mode" if policy.mode is Mode.OBSERVE else ""
            verb = "would be" if policy.name in tried else "is"
            lost = "".join(f"; {override}" for override in overridden.get(policy.name, ()))
            yield Result(Status.OK, f"{title} {verb} in force{mode}{lost}")
    if not in_force and not any(gaps):
        yield Result(Status.OK, "no ServingPolicy: every rule has its default")


def backends(install: Installation) -> Iterator[Result]:
    cluster = install.cluster
    found = detected(cluster, install.policies.settings_for("default", cluster))
    for program in found:
        message = f"{program.title}: {program.detail} ({program.evidence})"
        if (program.utilisation or 0) > _BUSY:
            yield Result(Status.WARN, message, "See `servegate explain flagger-capacity`.")
        else:
            yield Result(Status.OK, message)
    for caveat in caveats(cluster, settings_in(cluster, install.policies)):
        yield Result(Status.WARN, caveat, "Upgrade servegate once a release knows it.")
    if cluster.unread:
        message = f"could not list {', '.join(sorted(cluster.unread))}"
        yield Result(Status.UNKNOWN, message, "Run it as a cluster admin.")
    elif not found:
        fix = "If there is one, declare it under `backends` in a ServingPolicy."
        yield Result(Status.WARN, "no ingress backend or controller was detected", fix)
