"""The pods that the operator builds from a componentSpec."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    rule,
    unsafe,
)
from servegate.platform.checks.pods.claims import claim_missing
from servegate.platform.checks.pods.references import pod_reference
from servegate.platform.expansion.shared_check import including
from servegate.platform.pods.templates import (
    container_problems,
    env_problems,
    metadata_problems,
    pod_problems,
    resource_problems,
)
from servegate.systems.seldon.controller import (
    OPERATOR_NEEDS,
)
from servegate.systems.seldon.downloads import (
    CLAIM_VOLUME,
    MODELS,
    Download,
    downloads_by_pod,
)
from servegate.systems.seldon.faults import (
    fault,
    ignored,
    placed,
)
from servegate.systems.seldon.graph import (
    Pod,
    explained,
    layouts,
    pods,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    predictors,
)
from servegate.systems.seldon.overwritten import is_overwritten
from servegate.systems.seldon.replicas import replica_counts

_REFUSED = "the Deployment is refused"
_ALWAYS_ADDED = ("seldon-podinfo", "podinfo", "seldon-cert-volume", "user-gcp-sa", CLAIM_VOLUME)


@rule(
    "seldon-pod-invalid",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.DENY,
    category=Category.INVALID,
    reads=OPERATOR_NEEDS,
    fix="Correct the field, as you would in a Deployment.",
)
def pod_invalid(review: Review) -> Iterator[Problem]:
    """Kubernetes refuses the Deployment that the operator builds.

    Seldon's CRD checks only the types in a pod's spec. The SeldonDeployment is accepted and then
    Failed. The operator also mounts the model at /mnt/models, and has one volume for a `pvc://`
    claim in each pod (`controllers/model_initializer_injector.go`).
    """
    yield from placed(found for found in _templates(review) if not is_overwritten(found, review))
    counts = [review.spec["replicas"]] if review.spec["replicas"].given else []
    for layout in review.derive(layouts):
        own = layout.predictor.field
        counts += [own["replicas"], *(pod.field["replicas"] for pod in layout.pods)]
        counts += [own["svcOrchSpec"]["replicas"], own["explainer"]["replicas"]]
        if (deadline := own["progressDeadlineSeconds"]).given and (deadline.integer or 0) < 1:
            yield fault(deadline, f"is {deadline.value}, so {_REFUSED}", "Use 1 or more.")
    if any((field.integer or 0) < 0 for field in counts):
        used = (count for own in review.derive(predictors) for count in replica_counts(own, review))
        for count in {field.path: field for field in used if field is not None}.values():
            if (count.integer or 0) < 0:
                yield fault(count, f"is {count.value}, so {_REFUSED}", "Use 0 or more.")
    for of_pod in review.derive(downloads_by_pod):
        yield from _model_volumes(of_pod)


def _templates(review: Review) -> Iterator[Problem]:
    if review.spec["annotations"]:
        yield from metadata_problems(review.spec, then=_REFUSED)
    for layout in review.derive(layouts):
        own = layout.predictor
        if own.annotations or own.field["labels"]:
            yield from metadata_problems(own.field, then=_REFUSED)
        if own.has_orchestrator and (executor := own.field["svcOrchSpec"]):
            yield from resource_problems(executor["resources"], then=_REFUSED)
            yield from env_problems(executor, then=_REFUSED)
    for (_, pod), fetched in zip(
        review.derive(pods), review.derive(downloads_by_pod), strict=False
    ):
        if pod.field["metadata"]:
            yield from metadata_problems(pod.field["metadata"], then=_REFUSED)
        # Images are `seldon-graph-containers`' concern.
        names = {container["name"].text for container in pod.containers}
        volumes = {*_ALWAYS_ADDED, *(download.volume for download in fetched)}
        if spec := pod.field["spec"]:
            found = pod_problems(spec, then=_REFUSED, volumes=volumes, imageless=names)
            # The operator adds the containers of prepackaged nodes.
            yield from (
                problem
                for problem in found
                if not (isinstance(problem.field, Field) and problem.field.key == "containers")
            )
    for _, explainer in review.derive(explained):
        yield from container_problems(explainer["containerSpec"], then=_REFUSED, partial=True)


def _model_volumes(of_pod: list[Download]) -> Iterator[Problem]:
    claims = [download for download in of_pod if download.claim and download.initializer is None]
    for download in claims[1:]:
        message = f"is the pod's second pvc:// URI, and both get one volume name, so {_REFUSED}"
        yield fault(download.uri, message, "Give each of the nodes a componentSpec of its own.")
    for download in of_pod:
        mounts = download.container["volumeMounts"].objects
        if not any(mount["name"].text == download.volume for mount in mounts):
            for path in (m["mountPath"] for m in mounts if m["mountPath"].text == MODELS):
                message = f"the operator mounts the model at {MODELS} too, so {_REFUSED}"
                fix = "Mount it elsewhere. To serve a model from a claim, use `pvc://claim/path`."
                yield fault(path, message, fix)
        declared = [
            name for name in download.pod.select("volumes[].name") if name.text == download.volume
        ]
        if download.initializer is not None and not declared:
            message = f"replaces the operator's, and the pod lacks the volume {download.volume!r}"
            fix = f"Add an `emptyDir` volume of that name, and mount it at {MODELS} here."
            yield fault(download.initializer, f"{message}, so {_REFUSED}", fix)
        elif download.initializer is None and declared:
            message = f"the operator adds a volume {download.volume!r} too, so {_REFUSED}"
            fix = f"Remove it, or name your init container '{download.target}-model-initializer'."
            yield fault(declared[0], message, fix)


@including(pod_reference, claim_missing)
@rule(
    "seldon-pod-reference",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    action=Action.WARN,
    category=Category.MISSING,
    fix="Create it, or correct the name.",
)
def missing_reference(_: Review) -> Iterator[Problem]:
    """A pod names a Secret, a ConfigMap, a key of one, or a claim that is not there.

    Its containers do not start, and the operator writes no route until they do. Where servegate
    may not read the kind, or files do not hold the object, it says nothing.
    """
    return iter(())


@rule(
    "seldon-env-dropped",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("env",),
    action=Action.WARN,
    category=Category.IGNORED,
    reads=OPERATOR_NEEDS,
    fix="Remove the variable. Set ports in `ports`, under the names `http` and `grpc`, and "
    "parameters in the graph.",
)
def env_dropped(review: Review) -> Iterator[Problem]:
    """A container sets a variable that the operator sets too, and so loses its whole `env`.

    This happens with the variables for the two ports, and for a node's parameters and model
    (`SetEnvVar` in `operator/utils`).
    """
    return iter(())


@rule(
    "seldon-field-ignored",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=(
        "oauth_key",
        "oauth_secret",
        "engineResources",
        "initContainers",
        "serviceAccountName",
    ),
    action=Action.WARN,
    category=Category.IGNORED,
    fix="Remove it.",
)
def field_ignored(review: Review) -> Iterator[Problem]:
    """A field that the CRD accepts and the operator does not read here.

    `engineResources` and the OAuth fields are left from earlier releases. A node's settings for
    the download count only where the operator's own init container runs, and its
    `serviceAccountName` becomes the pod's only on a prepackaged server.
    """
    for key in ("oauth_key", "oauth_secret"):
        if review.spec[key]:
            message = "is ignored: Seldon no longer authenticates requests"
            yield fault(
                review.spec[key],
                message,
                "Remove it, and do that at the gateway.",
                action=Action.AUDIT,
            )
    for predictor in review.derive(predictors):
        if any((old := predictor.field["engineResources"]).mapping.values()):
            new = predictor.field["svcOrchSpec"]["resources"]
            message, fix = "is ignored: nothing reads it", "Move it to `svcOrchSpec.resources`."
            yield fault(old, message, fix, remedy=None if new.given else unsafe(old.move(new)))
    for of_pod in review.derive(downloads_by_pod):
        for download in (download for download in of_pod if download.initializer is not None):
            for key in ("envSecretRefName", "storageInitializerImage"):
                if (field := download.field[key]).text:
                    yield ignored(
                        field, "the pod has an initializer of its own", "Set it on that one."
                    )
    for _, pod in review.derive(pods):
        yield from _accounts(pod)


def _accounts(pod: Pod) -> Iterator[Problem]:
    named = [node for node in pod.nodes if node.field["serviceAccountName"].text]
    if not named:
        return
    chosen = [node.field["serviceAccountName"].text for node in named if node.prepackaged]
    runs_as = chosen[-1] if chosen else pod.field["spec"]["serviceAccountName"].text or "default"
    for node in named:
        account = node.field["serviceAccountName"]
        if account.text != runs_as:
            message = f"the pod runs as {runs_as!r}, not as {account.text!r}"
            fix = "Set `serviceAccountName` in the componentSpec, one for each pod."
            # The download still gets the Secrets that the account lists.
            yield fault(
                account, message, fix, action=Action.AUDIT if node.field["modelUri"] else None
            )
