"""What the download of a model will lack. Only the names of a Secret's keys are read or shown."""

import re
from collections.abc import Iterator

from servegate.engine.authoring import (
    SECRET,
    SERVICE_ACCOUNT,
    Action,
    Category,
    Field,
    Problem,
    Reference,
    Resource,
    Review,
    follow,
    keys_held,
    mapping,
    mappings,
    quoted,
    rule,
    text,
)
from servegate.platform.checks.pods.references import account_missing
from servegate.platform.checks.pods.workloads import pod_of
from servegate.platform.expansion.shared_check import including
from servegate.systems.seldon.config import (
    CONFIG_NEEDS,
    CREDENTIALS,
    config,
)
from servegate.systems.seldon.downloads import (
    RCLONE_IMAGE,
    Download,
    downloads,
    downloads_by_pod,
    initializer_image,
)
from servegate.systems.seldon.expansion.workloads import workloads
from servegate.systems.seldon.faults import (
    fault,
)
from servegate.systems.seldon.graph import (
    explained,
    pods,
    servers,
)
from servegate.systems.seldon.kinds import SELDON_DEPLOYMENT
from servegate.systems.seldon.model import (
    operator_variable,
)

_REMOTE = re.compile(r"([\w.-]+):", re.ASCII)
_TYPE_KEY = re.compile(r"RCLONE_CONFIG_(\w{1,60})_TYPE")
_DEFAULT_SECRET = "PREDICTIVE_UNIT_DEFAULT_ENV_SECRET_REF_NAME"
_GCS_FILE = "gcloud-application-credentials.json"
# Each reference costs the webhook a call to the API server.
_MOST_FOLLOWED = 20


def _followed(_: Review) -> dict[tuple[Resource, str], Reference]:
    return {}


def _once(review: Review, field: Field, resource: Resource, name: str) -> Reference | None:
    """Predictors mostly share their credentials. None once too many have been read."""
    known = review.derive(_followed)
    if (resource, name) not in known and len(known) < _MOST_FOLLOWED:
        known[resource, name] = follow(review, field, resource, name=name, optional=True)
    return known.get((resource, name))


@rule(
    "seldon-model-remote",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("modelUri",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(SECRET, *CONFIG_NEEDS),
    fix="Set `envSecretRefName` to a Secret that configures the remote, with keys such as "
    "RCLONE_CONFIG_S3_TYPE.",
)
def model_remote(review: Review) -> Iterator[Problem]:
    """The initializer cannot download the `modelUri`.

    To rclone, `s3://` names a remote called s3, which the variables of a Secret must configure.
    Only `gs` is built in, and it is anonymous. Where the operator is not seen, and may have a
    default Secret, a node without one is only recorded.
    """
    reported = set()
    for download in review.derive(downloads):
        own, default = (
            download.field["envSecretRefName"],
            operator_variable(review, _DEFAULT_SECRET),
        )
        name, keys = own.text or default or "", set()
        if name:
            secret = _once(review, own if own.text else download.uri, SECRET, name)
            if secret and name not in reported:
                reported.add(name)
                yield from secret.missing("the model's init container does not start")
            if secret is None or secret.object is None:
                continue
            keys = keys_held(secret.object)
        match = _REMOTE.match(download.uri.text)
        if match is None or download.claim:
            continue
        initializer = initializer_image(download, review)
        if initializer == RCLONE_IMAGE:
            yield from _remote(download, match[1], name, keys, default is None)
        elif (
            initializer == "storage-initializer"
            and keys
            and all("RCLONE_" in key for key in keys)
            and match[1] != "gs"
        ):
            message = f"Secret {name!r} has only rclone's keys, and the initializer is KServe's"
            yield fault(download.uri, message, "Use Seldon's rclone initializer, or AWS_* keys.")


def _remote(
    download: Download, remote: str, secret: str, keys: set[str], unseen: bool
) -> Iterator[Problem]:
    prefix = f"RCLONE_CONFIG_{remote.upper().replace('-', '_')}"
    configured = sorted(match[1].lower() for key in keys if (match := _TYPE_KEY.fullmatch(key)))
    if remote == "gs":
        has_key = any(key.startswith(f"{prefix}_SERVICE_ACCOUNT") for key in keys)
        if has_key and f"{prefix}_ANONYMOUS" not in keys:
            message = (
                f"the remote 'gs' stays anonymous, so the key in Secret {secret!r} is not used"
            )
            yield fault(download.uri, message, f'Add `{prefix}_ANONYMOUS: "false"` to the Secret.')
        elif "gcs" in configured and "gs" not in configured and download.field["envSecretRefName"]:
            message = f"uses the anonymous remote 'gs', not the 'gcs' of Secret {secret!r}"
            yield fault(download.uri, message, "Start the URI with `gcs://`.")
    elif not secret:
        message = f"names the rclone remote {remote!r}, and no Secret configures it"
        if unseen:
            yield fault(
                download.uri, f"{message}, unless the operator has a default", action=Action.AUDIT
            )
        else:
            yield fault(download.uri, f"{message}, so the download fails")
    elif not {f"{prefix}_TYPE", "RCLONE_CONFIG", f"RCLONE_CONFIG_{remote.upper()}_TYPE"} & keys:
        message = (
            f"Secret {secret!r} has no key {prefix}_TYPE, so rclone knows no remote {remote!r}"
        )
        fix = (
            f"Add it, or use a remote that the Secret has: {quoted(configured)}."
            if configured
            else ""
        )
        yield fault(download.uri, message, fix or f"Give it rclone's keys, such as {prefix}_TYPE.")


@including(account_missing)
@rule(
    "seldon-service-account",
    since="0.2",
    on=SELDON_DEPLOYMENT,
    only_with=("serviceAccountName",),
    action=Action.WARN,
    category=Category.MISSING,
    reads=(SERVICE_ACCOUNT, SECRET, *CONFIG_NEEDS),
    fix="Create it, or correct the name.",
)
def service_account(review: Review) -> Iterator[Problem]:
    """A ServiceAccount is absent, or its Secrets do not reach the download.

    The operator takes an account's Secret only if it has a key of a certain name, and passes over
    the rest without a word (`controllers/resources/credentials`).
    """
    names = [node.field["serviceAccountName"] for node in review.derive(servers)]
    names += [pod.field["spec"]["serviceAccountName"] for _, pod in review.derive(pods)]
    names += [explainer["serviceAccountName"] for _, explainer in review.derive(explained)]
    names += [download.field["serviceAccountName"] for download in review.derive(downloads)]
    named = {entry.text: entry for entry in reversed(names) if entry.text not in ("", "default")}
    if not named:
        return
    of_pods = {pod_of(found.built)["serviceAccountName"].text for found in review.derive(workloads)}
    for name, field in named.items():
        if name not in of_pods and (account := _once(review, field, SERVICE_ACCOUNT, name)):
            yield from account.missing("the download gets no credentials")
    for of_pod in review.derive(downloads_by_pod):
        mounted: list[str] = []
        for download in of_pod:
            own = download.field["serviceAccountName"]
            field = own if own.text else download.pod["serviceAccountName"]
            if field.text in named and download.initializer is None:
                yield from _secrets(download, field, mounted, review)


def _secrets(
    download: Download, field: Field, mounted: list[str], review: Review
) -> Iterator[Problem]:
    """`mounted` collects the pod's GCS Secrets."""
    account, found = _once(review, field, SERVICE_ACCOUNT, field.text), review.derive(config)
    names = mapping(found.sections, CREDENTIALS) if found else {}
    gcs = text(names, "gcs", "gcsCredentialFileName") or _GCS_FILE
    s3 = text(names, "s3", "s3SecretAccessKeyName") or "awsSecretAccessKey"
    s3_id = text(names, "s3", "s3AccessKeyIDName") or "awsAccessKeyID"
    passed_over, used = [], False
    for listed in mappings(account.object if account else None, "secrets"):
        secret = (
            _once(review, field, SECRET, text(listed, "name")) if text(listed, "name") else None
        )
        if secret and secret.absent:
            yield fault(
                field,
                f"lists the {secret.title}, which is not there and is skipped",
                action=Action.AUDIT,
            )
        if secret is None or secret.object is None:
            used = True
            continue
        keys = keys_held(secret.object)
        used = used or s3 in keys or gcs in keys
        if s3 in keys and s3_id not in keys:
            message = (
                f"its {secret.title} has no key {s3_id!r}, so the init container does not start"
            )
            yield fault(field, message, "Add the key.")
        elif s3 not in keys and gcs in keys:
            mounted.append(secret.name)
            yield from _gcs_key(download, field, secret.title, mounted, review)
        elif text(secret.object, "type") in ("", "Opaque"):
            passed_over.append(secret.title)
    wanted = {"gs": gcs, "s3": s3}.get(download.uri.text.partition("://")[0])
    on_node = download.field["serviceAccountName"].text and not download.field["envSecretRefName"]
    if passed_over and wanted and on_node and not used:
        message = f"its {passed_over[0]} has no key {wanted!r}, so the download gets no credentials"
        yield fault(field, message, "Rename the Secret's key to that.")


def _gcs_key(
    download: Download, field: Field, title: str, mounted: list[str], review: Review
) -> Iterator[Problem]:
    anonymous = download.uri.text.startswith("gs://") and not download.field["envSecretRefName"]
    if len(mounted) == 2:
        message = f"its {title} is the pod's second GCS key, so the Deployment is refused"
        yield fault(field, message, "Use one download with one GCS key in each pod.")
    elif (
        anonymous
        and initializer_image(download, review) == RCLONE_IMAGE
        and not operator_variable(review, _DEFAULT_SECRET)
    ):
        message = f"rclone's remote 'gs' is anonymous, so the key in {title} is not used"
        yield fault(field, message, "Configure a remote in a Secret, and set `envSecretRefName`.")
