"""What Istio makes of the subsets and weights that the controller writes."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    DEPLOYMENT,
    NAMESPACE,
    SERVICE,
    Action,
    Category,
    Field,
    Json,
    Problem,
    Review,
    follow,
    labels_of,
    namespace_of,
    quoted,
    rule,
    text,
    unsafe,
)
from servegate.platform.checks.route_backends import of_destinations
from servegate.platform.expansion.shared_check import including
from servegate.platform.ingress.kinds import DESTINATION_RULE, VIRTUAL_SERVICE
from servegate.systems.rollouts.istio_routes import (
    existing_virtual_services,
    own_routes,
    weighted_routes,
)
from servegate.systems.rollouts.kinds import ROLLOUT
from servegate.systems.rollouts.model import (
    HASH_LABEL,
    HEADER,
    VirtualServiceRef,
    names_in,
    rollout_of,
)
from servegate.systems.rollouts.pods import pod_labels, ports_of

_NO_PODS = "so its requests fail with 503"


def _weighted(review: Review) -> list[tuple[VirtualServiceRef, Json, Json]]:
    """Each weighted HTTP route, after its reference and its VirtualService."""
    rollout = review.derive(rollout_of)
    return [
        (reference, found, route)
        for reference, found in review.derive(existing_virtual_services)
        for route in weighted_routes(reference, own_routes(found, rollout))
    ]


def _service(destination: Field) -> str:
    return destination["host"].text.partition(".")[0]


@rule(
    "rollout-destination-rule",
    since="0.2",
    on=ROLLOUT,
    only_with=("destinationRule",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(DESTINATION_RULE, VIRTUAL_SERVICE, DEPLOYMENT),
    fix="Give the Rollout a DestinationRule of its own, with just the two subsets, on a Service "
    "that selects all its pods.",
)
def rollout_destination_rule(review: Review) -> Iterator[Problem]:
    """The DestinationRule is absent, or its subsets cannot reach the stable and canary pods.

    The controller adds a pod hash to the two subsets that the Rollout names, says nothing if they
    are not there, and deletes every other (`UpdateHash` in
    `rollout/trafficrouting/istio/istio.go`).
    """
    rollout = review.derive(rollout_of)
    if not (config := rollout.subsets):
        return
    stable, canary = config["stableSubsetName"], config["canarySubsetName"]
    if stable.text and stable.text == canary.text:
        yield Problem(canary, "is also the `stableSubsetName`, so nothing is split", subject="same")
    found = follow(review, config["name"], DESTINATION_RULE)
    yield from found.missing("the controller sets no weight")
    if found.object is None:
        return
    spec, labels = Field(found.object)["spec"], review.derive(pod_labels)
    subsets = {subset["name"].text: subset for subset in spec["subsets"].objects}
    for field, role in ((stable, "stableMetadata"), (canary, "canaryMetadata")):
        if field.text not in subsets:
            yield Problem(
                field,
                f"{found.title} has no subset {field.text!r}, {_NO_PODS}",
                subject=f"subset {field.text}",
            )
            continue
        has = labels | rollout.canary[role]["labels"].mapping
        wanted = subsets[field.text]["labels"].entries
        lacked = [
            f"{label.key}={label.value}"
            for label in wanted
            if label.key != HASH_LABEL and has.get(str(label.key)) != label.value
        ]
        if labels and lacked:
            message = (
                f"the subset {field.text!r} selects on {quoted(lacked)}, which the pods lack, "
                f"{_NO_PODS}"
            )
            yield Problem(
                field,
                message,
                "Give both subsets labels of the pod template.",
                f"labels {field.text}",
            )
    if (
        {stable.text, canary.text} <= subsets.keys()
        and (others := sorted(subsets.keys() - {stable.text, canary.text}))
        and not rollout.spec.select("strategy.canary.steps[].experiment")
    ):
        message = f"the controller deletes the subset {quoted(others)} from {found.title}"
        yield Problem(config["name"], message, "Move it to a DestinationRule of its own.", "others")
    host = _service(spec)
    if host and host in (rollout.stable, rollout.canary_service):
        message = (
            f"{found.title} is for {host!r}, which the controller pins to one revision, so the "
            "other subset has no pod"
        )
        fix = "Remove `stableService` and `canaryService`: subsets do not need them."
        yield Problem(config["name"], message, fix, "pinned")
    routed = {
        _service(entry)
        for _, _, route in review.derive(_weighted)
        for entry in Field(route).select("route[].destination")
        if entry["subset"].text in (stable.text, canary.text)
    }
    if routed and "*" not in host and host not in routed:
        message = (
            f"{found.title} is for {host!r}, but the route uses its subsets on "
            f"{quoted(sorted(routed))}, {_NO_PODS}"
        )
        yield Problem(config["name"], message, "Give both the same `host`.", "host")


@including(of_destinations())
@rule(
    "rollout-istio-destination",
    since="0.2",
    on=ROLLOUT,
    only_with=("istio",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(VIRTUAL_SERVICE, SERVICE),
    fix="Give a weighted route just the stable and the canary destination, each with a host and a"
    " port that exist.",
)
def rollout_istio_destination(review: Review) -> Iterator[Problem]:
    """A weighted route has a destination that the controller deletes or Istio cannot reach.

    The controller drops every destination but its own (`processRoutes` in
    `rollout/trafficrouting/istio/istio.go`), and compares hosts only up to the first dot. A route
    that has both destinations and is not under `routes` keeps its weights, which is only recorded.
    """
    rollout = review.derive(rollout_of)
    if not rollout.virtual_services:
        return
    services = {rollout.stable, rollout.canary_service, *rollout.ping_pong} - {""}
    pair = {rollout.subsets[f"{role}SubsetName"].text for role in ("stable", "canary")} - {""}
    subsets = pair | set(names_in(rollout.subsets.value, "additionalSubsetNames"))
    experiments = rollout.spec.select("strategy.canary.steps[].experiment")
    faults: dict[str, Field] = {}
    for reference, found, route in review.derive(_weighted):
        destinations = Field(route).select("route[].destination")
        ours = [
            destination
            for destination in destinations
            if _service(destination) in services or destination["subset"].text in subsets
        ]
        said = [
            fault for entry in ours if (fault := _unreachable(review, entry, namespace_of(found)))
        ]
        # With fewer of ours, `rollout-virtual-service` reports the one that is missing.
        if 2 <= len(ours) < len(destinations) and not experiments:
            hosts = [
                destination["host"].text for destination in destinations if destination not in ours
            ]
            said.append(
                f"has the further destination {quoted(hosts)}, which the controller deletes"
            )
        faults |= {f"VirtualService {reference.name!r} {fault}": reference.field for fault in said}
    for message, field in faults.items():
        yield Problem(field, message, subject=message)
    for reference, found in review.derive(existing_virtual_services):
        listed = {
            name
            for other in rollout.virtual_services
            if other.name == reference.name
            for name in other.routes
        }
        routes = own_routes(found, rollout)
        # A listed name that is not there may be meant for it, and has a finding of its own.
        names = {text(route, "name") for route in routes}
        for route in routes if listed and listed <= names else ():
            reached = {
                destination["subset"].text if pair else _service(destination)
                for destination in Field(route).select("route[].destination")
            }
            if (
                len(reached & (pair or services)) > 1
                and (name := text(route, "name")) not in listed
            ):
                message = (
                    f"the route {name!r} has both destinations and is not under `routes`, so its "
                    "weights never change"
                )
                yield Problem(
                    reference.field,
                    message,
                    "List it, if it should follow the release.",
                    f"unlisted {name}",
                    action=Action.AUDIT,
                )


def _unreachable(review: Review, destination: Field, home: str) -> str:
    host = destination["host"].text
    namespace = [*host.split("."), home][1]
    if namespace != review.namespace:
        return f"sends to {host!r}, which Istio looks for outside the Rollout's namespace"
    return ""


@rule(
    "rollout-mesh-bypassed",
    since="0.2",
    on=ROLLOUT,
    only_with=("istio",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(VIRTUAL_SERVICE, SERVICE, NAMESPACE),
    fix="Name the Service's port `http`, and in an ambient namespace give it a waypoint.",
)
def rollout_mesh_bypassed(review: Review) -> Iterator[Problem]:
    """Istio does not apply the HTTP routes that the controller weights.

    Inside the mesh, a port that is declared as TCP or TLS is not routed by HTTP rules, and in
    ambient mode nothing is without a waypoint. The release looks healthy while its weights do
    nothing. A VirtualService that is bound to a gateway is not checked.
    """
    for reference, found in review.derive(existing_virtual_services):
        spec = Field(found)["spec"]
        if (
            not spec["http"]
            or spec["tcp"]
            or spec["tls"]
            or any(gateway.text != "mesh" for gateway in spec["gateways"])
        ):
            continue
        space = labels_of(review.cluster.get(NAMESPACE, "", review.namespace))
        for name in dict.fromkeys(host.text.partition(".")[0] for host in spec["hosts"]):
            service = review.cluster.get(SERVICE, review.namespace, name)
            protocols = {
                (port["appProtocol"] or port["name"]).text.partition("-")[0].lower()
                for port in ports_of(review, name)
            }
            if protocols and protocols <= {"tcp", "tls", "https"}:
                why = f"Service {name!r} declares its ports as {quoted(sorted(protocols))}"
            elif (
                service
                and space.get("istio.io/dataplane-mode") == "ambient"
                and "istio.io/use-waypoint" not in space | labels_of(service)
            ):
                why = f"Service {name!r} is in an ambient namespace and has no waypoint"
            else:
                continue
            message = f"{why}, so the weights of VirtualService {reference.name!r} do nothing there"
            yield Problem(reference.field, message, subject=name)


@rule(
    "rollout-header-stops-weights",
    since="0.2",
    on=ROLLOUT,
    only_with=("setHeaderRoute",),
    action=Action.WARN,
    category=Category.TRAFFIC,
    reads=(VIRTUAL_SERVICE,),
    fix="List the VirtualService's route under `routes`.",
)
def rollout_header_stops_weights(review: Review) -> Iterator[Problem]:
    """While a header route is live, `setWeight` no longer finds the route to weight.

    With `routes` omitted the controller takes the only route, or else the first without a name
    (`getHttpRouteIndexesToPatch` in `rollout/trafficrouting/istio/istio.go`). Beside a generated
    route, a named one is neither.
    """
    rollout = review.derive(rollout_of)
    begun = [
        route_step.position
        for route_step in rollout.route_steps
        if route_step.kind == HEADER and not route_step.removes
    ]
    if not begun:
        return
    ends = [
        step.position for step in rollout.route_steps if step.removes and step.position > begun[0]
    ]
    if any(step["setWeight"].given for step in rollout.steps[begun[0] : min(ends, default=None)]):
        for reference, _, route in review.derive(_weighted):
            if not reference.routes and (name := text(route, "name")):
                yield Problem(
                    reference.field,
                    f"omits `routes`, so the weights of {name!r} stand still while a header route "
                    "is live",
                    f"Set `routes: [{name}]`.",
                    reference.name,
                    remedy=unsafe(reference.field["routes"].set([name])),
                )
