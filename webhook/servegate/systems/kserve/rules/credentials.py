"""What a download will lack. Of a Secret, only the names of its keys are ever shown."""

from collections.abc import Iterator

from servegate.engine.authoring import (
    Action,
    Category,
    Field,
    Problem,
    Review,
    nearest,
    quoted,
    rule,
)
from servegate.platform.checks.pods.references import account_missing, pod_reference
from servegate.platform.expansion.shared_check import including
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import REACH_NEEDS, Install, reach_in
from servegate.systems.kserve.downloads import (
    DOWNLOAD_NEEDS,
    Download,
    downloads,
    secret_annotation,
    storage_container,
)
from servegate.systems.kserve.injector.credentials import (
    FORK_ENDPOINT,
    OLD_PREFIXES,
    ROLE,
    S3_SETTINGS,
    SINGLE_KINDS,
    marks,
    s3_id_key,
    s3_setting,
)
from servegate.systems.kserve.injector.secrets import Secret
from servegate.systems.kserve.kinds import INFERENCE_SERVICE
from servegate.systems.kserve.model import annotation_on, is_custom, server_of
from servegate.systems.kserve.pods import PUBLIC, install_of
from servegate.systems.kserve.uris import STORAGE_CONTAINERS

_S3_NAMES = [annotation for annotation, _ in S3_SETTINGS.values()]
_VARIABLES = {
    "S3": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "S3_ENDPOINT"),
    "GCS": ("GOOGLE_APPLICATION_CREDENTIALS",),
    "Azure": ("AZURE_CLIENT_SECRET", "AZURE_STORAGE_ACCESS_KEY"),
    "Hugging Face": ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
}
# With one of these on the ServiceAccount, the cloud supplies the credentials.
_IDENTITIES = (ROLE, "iam.gke.io/gcp-service-account", "azure.workload.identity/client-id")
# The keys of Secrets that Kubernetes itself lists on a ServiceAccount.
_NOT_FOR_STORAGE = {"ca.crt", ".dockercfg", ".dockerconfigjson"}

# The message and the fix.
_Faults = Iterator[tuple[str, str]]


ACCOUNT_RULE = account_missing.reported_as(
    "kserve-account-missing", since="0.2", on=INFERENCE_SERVICE
)


@including(pod_reference)
@rule(
    "kserve-secret-missing",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=DOWNLOAD_NEEDS,
    fix="Create the Secret, or correct the name.",
)
def secret_missing(review: Review) -> Iterator[Problem]:
    """A Secret or a ConfigMap that the download or a Pod needs does not exist, or lacks the key.

    KServe's Pod webhook refuses the Pod for any Secret that the ServiceAccount lists or the
    annotation `storageSecretName` names (`service_account_credentials.go`). Nothing is said where
    servegate may not read Secrets.
    """
    for download in review.derive(downloads):
        for reference in download.listed:
            fix = "Create it, or stop naming it here or in the ServiceAccount's `secrets`."
            yield from reference.missing("KServe refuses the Pods", fix)
        account = download.account
        entries = Field(account and account.object)["secrets"]
        unnamed = not all(entry["name"] for entry in entries)
        if account and unnamed and not secret_annotation(review, download.component):
            message = f"{account.title} lists a Secret without a name, so its Pods are refused"
            yield Problem(download.field, message, "Give that entry a `name`, or remove it.")


@rule(
    "kserve-credentials-unusable",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(*DOWNLOAD_NEEDS, STORAGE_CONTAINERS, *REACH_NEEDS),
    fix="List a Secret with the keys that KServe looks for on the ServiceAccount.",
)
def credentials_unusable(review: Review) -> Iterator[Problem]:
    """Credentials are given, and do not reach the download in a form that works.

    KServe knows a Secret only by the names of its keys, and passes over any other
    (`service_account_credentials.go`). It mixes up two Secrets of one kind, needs both S3 keys and
    an Azure tenant, and drops a session token. The model server's own variables never reach the
    storage initializer. An S3 download with no credentials at all is only audited.
    """
    for download in review.derive(downloads):
        install = review.derive(install_of)
        faults = [*_incomplete(review, download, install)]
        for kind in sorted(download.kinds):
            if download.all_read and not download.secret(kind):
                faults += [*_not_wired(review, download, kind)][:1]
        for message, fix in faults:
            yield Problem(download.field, message, fix, subject=message)
        account = download.account
        bare = "S3" in download.kinds and download.all_read and not download.secret("S3")
        if (
            bare
            and account
            and account.object
            and not (faults or _comes_otherwise(review, download, "S3"))
        ):
            message = f"{account.title} brings no S3 credentials, so it takes a node role"
            yield Problem(download.field, message, action=Action.AUDIT)


def _incomplete(review: Review, download: Download, install: Install) -> _Faults:
    id_key = s3_id_key(install)
    for secret, kind in download.secrets:
        title, keys = f"Secret {secret.name!r}", secret.data.keys()
        first = download.secret(kind)
        if kind in SINGLE_KINDS and first and first is not secret:
            fix = f"List one of them, or choose with the annotation {PUBLIC}storageSecretName."
            yield (
                f"Secrets {first.name!r} and {secret.name!r} both hold {kind} credentials",
                fix,
            )
        elif kind == "S3" and id_key not in keys:
            yield (
                f"{title} lacks the key {id_key}, so the initializer cannot start",
                "Add that key.",
            )
        elif kind == "HTTP" and "headers" not in keys and kind in download.kinds:
            yield f"{title} has https-host and no key `headers`, so none are sent", "Add that key."
        elif kind in download.kinds:
            yield from _spoilt(review, secret, kind, install)


def _spoilt(review: Review, secret: Secret, kind: str, install: Install) -> _Faults:
    title, keys = f"Secret {secret.name!r}", secret.data.keys()
    used = [s3_id_key(install), *(key for key, its in marks(install).items() if its == kind)]
    if kind in ("S3", "Azure") and (
        bad := [key for key in used if secret.data.get(key, "")[-1:] == "\n"]
    ):
        fix = "Write it without one; `echo` adds it unless given -n."
        yield f"in {title}, {quoted(bad)} ends in a line break, which spoils the signature", fix
    principal = keys & {"AZURE_CLIENT_ID", "AZ_CLIENT_ID", "AZURE_ACCESS_TOKEN"}
    no_tenant = kind == "Azure" and principal and not keys & {"AZURE_TENANT_ID", "AZ_TENANT_ID"}
    token = kind == "S3" and "AWS_SESSION_TOKEN" in keys
    # Where KServe skips the namespace, our own injector copes with both.
    if (no_tenant or token) and not reach_in(review.namespace, review.cluster).skipped:
        if no_tenant:
            yield f"{title} lacks AZURE_TENANT_ID, so the initializer cannot start", "Add that key."
        else:
            fix = "Use lasting keys or an IAM role, or pass it in a ClusterStorageContainer."
            yield f"KServe does not pass on AWS_SESSION_TOKEN of {title}, so its keys fail", fix


def _comes_otherwise(review: Review, download: Download, kind: str) -> bool:
    container = storage_container(review, download.component, download.uri)
    given = Field(container.container if container else None)
    passed = any(field["name"].text in _VARIABLES.get(kind, ()) for field in given["env"])
    return (
        passed or bool(given["envFrom"]) or any(key in download.annotations for key in _IDENTITIES)
    )


def _not_wired(review: Review, download: Download, kind: str) -> _Faults:
    """Report credentials that do not reach the download.

    This takes a sign that they were meant, since a bucket may be public, or a node may have a role.
    """
    install, component = review.derive(install_of), download.component
    if _comes_otherwise(review, download, kind):
        return
    wanted = next(key for key, its in marks(install).items() if its == kind)
    wanted = f"the keys {s3_id_key(install)} and {wanted}" if kind == "S3" else f"the key {wanted}"
    wire = f"Put {wanted} in a Secret, and list it in the ServiceAccount's `secrets`."
    for secret, taken_for in download.secrets:
        keys, title = sorted(secret.data), f"Secret {secret.name!r}"
        if taken_for and any(marks(install).get(key) == kind for key in keys):
            message = f"KServe takes {title} for {taken_for} credentials, and so not for {kind}"
            yield message, "Give each kind a Secret of its own."
        elif not taken_for and _NOT_FOR_STORAGE.isdisjoint(keys) and kind != "HTTP":
            has = f"the keys {quoted(keys)}" if keys else "no keys"
            message = f"KServe passes over {title}, which has {has}, so the download has no"
            yield f"{message} {kind} credentials", f"KServe looks for {wanted}."
    chosen = annotation_on(review, component, PUBLIC + "storageSecretName")
    if chosen and not install.text("credentials", "storageSecretNameAnnotation"):
        message = f"{chosen.key} is not read: {install.source} does not name it"
        yield message, "Set credentials.storageSecretNameAnnotation there."
    account, server = download.account, server_of(component)
    named = bool(component["serviceAccountName"])
    if named and not (account and account.object):
        return
    names = (
        variable.text
        for variable in server.select("env[].name")
        if variable.text in _VARIABLES.get(kind, ())
    )
    if not is_custom(server) and (variable := next(names, "")):
        yield f"{variable} is set on the model server, and the download does not see it", wire


@rule(
    "kserve-s3-setting",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=(*DOWNLOAD_NEEDS, STORAGE_CONTAINERS),
    fix="Put the S3 settings on the Secret that holds the keys.",
)
def s3_settings(review: Review) -> Iterator[Problem]:
    """An S3 setting on the Secret or the ServiceAccount is not read, or does harm.

    KServe reads a ServiceAccount's settings only if it has `eks.amazonaws.com/role-arn`. There an
    endpoint becomes `AWS_ENDPOINT_URL`, which also sends the call that assumes the role to S3.
    Only `"0"` turns HTTPS off (`credentials/s3/utils.go`).
    """
    for download in review.derive(downloads):
        if "S3" in download.kinds:
            for message, fix in _s3_faults(review, download, review.derive(install_of)):
                yield Problem(download.field, message, fix, subject=message)


def _s3_faults(review: Review, download: Download, install: Install) -> _Faults:
    secret, own = download.secret("S3"), download.annotations
    account = download.account.title if download.account else ""
    if secret:
        yield from _settings_faults(f"Secret {secret.name!r}", secret, install)
    if download.has_role:
        yield from _settings_faults(account, Secret("", own, {}), install)
        container = storage_container(review, download.component, download.uri)
        variables = Field(container.container if container else None).select("env[].name")
        redirected = any(field.text == "AWS_ENDPOINT_URL_STS" for field in variables)
        endpoint = s3_setting("S3_ENDPOINT", own, {}, install)
        # Another store may answer the call itself.
        if "amazonaws.com" in endpoint and not (secret or redirected) and download.all_read:
            holder = account if PUBLIC + "s3-endpoint" in own else install.source
            yield (
                f"the S3 endpoint in {holder} sets AWS_ENDPOINT_URL, so the STS call that assumes"
                " the IAM role goes to S3 and fails",
                f"Remove the endpoint; {PUBLIC}s3-region is enough for AWS.",
            )
        return
    theirs = (secret.annotations, secret.data) if secret else ({}, {})
    unread = [
        PUBLIC + name
        for variable, (name, _) in S3_SETTINGS.items()
        if PUBLIC + name in own
        and not (secret and own[PUBLIC + name] == s3_setting(variable, *theirs, install))
    ]
    if unread and (secret or download.all_read):
        yield f"KServe does not read {quoted(unread)} on {account}, which has no IAM role", ""


def _settings_faults(title: str, holder: Secret, install: Install) -> _Faults:
    annotations, data = holder.annotations, holder.data
    misnamed = {
        key: PUBLIC + meant
        for key in annotations
        if key.startswith((PUBLIC, *OLD_PREFIXES))
        and (meant := nearest(key.partition("/")[2], _S3_NAMES, 0.85))
        and PUBLIC + meant not in annotations
    }
    if misnamed:
        yield f"KServe ignores {quoted(misnamed)} on {title}", f"Use {quoted(misnamed.values())}."
    endpoint = s3_setting("S3_ENDPOINT", annotations, data, install)
    https = s3_setting("S3_USE_HTTPS", annotations, data, install)
    if "://" in endpoint and install.release.lacks(features.ENDPOINT_WITH_SCHEME):
        message = f"the endpoint of {title} has a scheme, and {install.release.title} adds another"
        yield message, f'Write host and port alone, with {PUBLIC}s3-usehttps: "0" for HTTP.'
    elif endpoint and "://" not in endpoint and https.lower() in ("false", "no", "off"):
        yield f"s3-usehttps of {title} leaves HTTPS on", 'Write "0", the only value that ends it.'
    other = next((key for key in (FORK_ENDPOINT, "AWS_ENDPOINT_URL") if data.get(key)), "")
    if other and not (endpoint or misnamed or install.fork or install.why_pinned):
        fix = f"Give the endpoint in its annotation {PUBLIC}s3-endpoint."
        yield f"KServe does not read {other} in {title}, so the download goes to AWS", fix
