"""Credentials for the initializer, from the Pod's ServiceAccount (KServe's pkg/credentials)."""

import re
from collections.abc import Mapping

from servegate.engine.cluster import Unreadable
from servegate.engine.kinds import SERVICE_ACCOUNT
from servegate.objects.raw import Json, annotations_of, mappings, text
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import Install
from servegate.systems.kserve.injector.secrets import (
    Secret,
    access_fix,
    chosen_secret_name,
    read_secret,
)
from servegate.systems.kserve.pods import PUBLIC, Draft, Refusal, add_mount, set_env

ROLE = "eks.amazonaws.com/role-arn"
OLD_PREFIXES = ("serving.kubeflow.org/", "serving.kserve.org/")
# Variable: its annotation and its key in the ConfigMap, in the order in which KServe writes them.
S3_SETTINGS = {
    "S3_USE_HTTPS": ("s3-usehttps", "s3UseHttps"),
    "S3_ENDPOINT": ("s3-endpoint", "s3Endpoint"),
    "S3_VERIFY_SSL": ("s3-verifyssl", "s3VerifySSL"),
    "awsAnonymousCredential": ("s3-useanoncredential", "s3UseAnonymousCredential"),
    "AWS_DEFAULT_REGION": ("s3-region", "s3Region"),
    "S3_USER_VIRTUAL_BUCKET": ("s3-usevirtualbucket", "s3UseVirtualBucket"),
    "S3_USE_ACCELERATE": ("s3-useaccelerate", "s3UseAccelerate"),
    "AWS_CA_BUNDLE": ("s3-cabundle", "s3CABundle"),
    "AWS_CA_BUNDLE_CONFIGMAP": ("s3-cabundle-configmap", "s3CABundleConfigMap"),
}
# A Pod can use only one Secret of each of these kinds.
SINGLE_KINDS = ("S3", "GCS", "HDFS")
_AZURE_PRINCIPAL = ("SUBSCRIPTION_ID", "TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")
_AZURE_OTHERS = (
    "STORAGE_ACCESS_KEY",
    "ACCESS_TOKEN",
    "ACCESS_EXPIRES_ON_SECONDS",
    "ACCOUNT_NAME",
    "SERVICE_URL",
)
# In the Secret of an OpenShift AI connection.
FORK_ENDPOINT = "AWS_S3_ENDPOINT"
_HOST = re.compile(r"[-.\w]+", re.ASCII)


def add_account_credentials(draft: Draft, initializer: Json) -> None:
    name = text(draft.spec, "serviceAccountName") or "default"
    account = _read_account(draft, name)
    if account is None:
        return
    if ROLE in annotations_of(account):
        _add_s3_settings(
            draft, initializer, f"ServiceAccount {name!r}", annotations_of(account), {}
        )
    chosen, annotation = chosen_secret_name(draft)
    listed = [text(entry, "name") for entry in mappings(account, "secrets")]
    first_of_kind: dict[str, str] = {}
    for secret_name in [chosen] if chosen else dict.fromkeys(listed):
        secret = read_secret(draft, secret_name)
        if secret is None:
            origin = f"the annotation {annotation}" if chosen else f"ServiceAccount {name!r}"
            raise Refusal(
                f"Secret {draft.review.namespace}/{secret_name}, which {origin} names, was not"
                " found",
                f"Create the Secret, or remove it from {origin}.",
            )
        _add_secret(draft, initializer, secret, first_of_kind)


def _read_account(draft: Draft, name: str) -> Json | None:
    namespace = draft.review.namespace
    chosen, _ = chosen_secret_name(draft)
    asks_for_credentials = bool(chosen) or name != "default"
    try:
        account = draft.review.cluster.fetch(SERVICE_ACCOUNT, namespace, name)
    except Unreadable as error:
        message = f"cannot read ServiceAccount {namespace}/{name}: {error}"
        if chosen:
            message = f"cannot pass Secret {namespace}/{chosen} to the initializer: {message}"
        # A Pod that asks for credentials is better retried than started without them.
        if asks_for_credentials:
            raise Refusal(message, access_fix(namespace), unreadable=True) from None
        draft.warn(f"the initializer has no credentials: {message}", access_fix(namespace))
        return None
    if account is None and asks_for_credentials:
        unused = f", and without it KServe does not use Secret {chosen!r}" if chosen else ""
        draft.warn(
            f"the initializer has no credentials: ServiceAccount {namespace}/{name} was not"
            f" found{unused}",
            "Create the ServiceAccount; with files, add it to the input.",
        )
    return account


def marks(install: Install) -> dict[str, str]:
    """The keys that KServe tells a Secret's kind by, in the order in which it tries them."""
    s3 = install.text("credentials", "s3", "s3SecretAccessKeyName") or "awsSecretAccessKey"
    gcs = install.text("credentials", "gcs", "gcsCredentialFileName")
    azure = ("AZURE_CLIENT_ID", "AZ_CLIENT_ID", "AZURE_ACCESS_TOKEN", "AZURE_STORAGE_ACCESS_KEY")
    return {
        s3: "S3",
        gcs or "gcloud-application-credentials.json": "GCS",
        **dict.fromkeys(azure, "Azure"),
        "https-host": "HTTP",
        "HDFS_NAMENODE": "HDFS",
        "HF_TOKEN": "Hugging Face",
    }


def mark_of(secret: Secret, install: Install) -> tuple[str, str]:
    """The key and kind that a Secret counts as, whatever the URI. Empty if it is passed over."""
    return next((mark for mark in marks(install).items() if mark[0] in secret.data), ("", ""))


def s3_id_key(install: Install) -> str:
    return install.text("credentials", "s3", "s3AccessKeyIDName") or "awsAccessKeyID"


def _add_secret(
    draft: Draft, initializer: Json, secret: Secret, first_of_kind: dict[str, str]
) -> None:
    def is_first(kind: str) -> bool:
        first = first_of_kind.setdefault(kind, secret.name)
        if first != secret.name:
            draft.warn(
                f"Secrets {first!r} and {secret.name!r} both hold {kind} credentials; only"
                f" {first!r} is used",
                f"List one of them, or choose with the annotation {PUBLIC}storageSecretName.",
            )
        return first == secret.name

    key, kind = mark_of(secret, draft.install)
    if kind in SINGLE_KINDS and not is_first(kind):
        return
    if kind == "S3":
        _add_s3(draft, initializer, secret, key)
    elif kind == "GCS":
        _mount(draft, initializer, secret, "user-gcp-sa", "/var/secrets/")
        set_env(initializer, "GOOGLE_APPLICATION_CREDENTIALS", f"/var/secrets/{key}")
    elif key == "AZURE_STORAGE_ACCESS_KEY":
        secret.pass_to(initializer, key)
    elif kind == "Azure":
        _add_azure(initializer, secret)
    elif kind == "HTTP":
        _add_headers(draft, initializer, secret)
    elif kind == "HDFS":
        _mount(draft, initializer, secret, "hdfs-secrets", "/var/secrets/kserve-hdfscreds")
    elif kind == "Hugging Face":
        secret.pass_to(initializer, "HF_TOKEN")
        if draft.install.release.has(features.HF_TRANSFER_WITH_TOKEN):
            set_env(initializer, "HF_HUB_ENABLE_HF_TRANSFER", "1")


def _mount(draft: Draft, initializer: Json, secret: Secret, volume: str, path: str) -> None:
    draft.add_volume(volume, "secret", {"secretName": secret.name})
    add_mount(initializer, volume, path, read_only=True)


def _add_azure(initializer: Json, secret: Secret) -> None:
    """KServe refers to a tenant even if the Secret has none, and that Pod never starts."""
    for suffix in _AZURE_PRINCIPAL + _AZURE_OTHERS:
        legacy = suffix in _AZURE_PRINCIPAL and f"AZ_{suffix}" in secret.data
        key = f"AZ_{suffix}" if legacy else f"AZURE_{suffix}"
        if key in secret.data:
            secret.pass_to(initializer, f"AZURE_{suffix}", key)


def _add_headers(draft: Draft, initializer: Json, secret: Secret) -> None:
    if "headers" not in secret.data:
        return
    host = secret.data["https-host"].strip()
    if _HOST.fullmatch(host):
        secret.pass_to(initializer, f"{host}-headers", "headers")
    else:
        draft.warn(
            f"https-host in Secret {secret.name!r} is not a host name, so its headers are not sent",
            "Write the host alone, without a scheme, port or path.",
        )


def _add_s3(draft: Draft, initializer: Json, secret: Secret, secret_key: str) -> None:
    id_key = s3_id_key(draft.install)
    if id_key not in secret.data:
        raise Refusal(
            f"Secret {draft.review.namespace}/{secret.name} has {secret_key} but not {id_key}, so"
            " the initializer could not start",
            f"Add the key {id_key} to the Secret.",
            rests_on="credentials",
        )
    secret.pass_to(initializer, "AWS_ACCESS_KEY_ID", id_key)
    secret.pass_to(initializer, "AWS_SECRET_ACCESS_KEY", secret_key)
    if "AWS_SESSION_TOKEN" in secret.data:
        secret.pass_to(initializer, "AWS_SESSION_TOKEN")
    _add_s3_settings(draft, initializer, f"Secret {secret.name!r}", secret.annotations, secret.data)


def s3_setting(variable: str, annotations: Json, data: Mapping[str, str], install: Install) -> str:
    annotation, key = S3_SETTINGS[variable]
    fallback = data.get(variable, install.text("credentials", "s3", key))
    return text(annotations.get(PUBLIC + annotation, fallback))


def _add_s3_settings(
    draft: Draft, initializer: Json, holder: str, annotations: Json, data: Mapping[str, str]
) -> None:
    values = {}
    for variable, (annotation, _) in S3_SETTINGS.items():
        values[variable] = s3_setting(variable, annotations, data, draft.install)
        for old in (prefix + annotation for prefix in OLD_PREFIXES):
            if old in annotations and PUBLIC + annotation not in annotations:
                draft.warn(
                    f"KServe ignores the annotation {old} on {holder}",
                    f"Rename it to {PUBLIC}{annotation}.",
                )
    if FORK_ENDPOINT in data and draft.install.fork:
        values["S3_ENDPOINT"] = data[FORK_ENDPOINT]
    elif data.get(FORK_ENDPOINT) and not values["S3_ENDPOINT"]:
        draft.warn(
            f"only OpenShift AI's KServe reads {FORK_ENDPOINT} in {holder}, so the download goes"
            " to AWS",
            f"Give the endpoint in the Secret's annotation {PUBLIC}s3-endpoint.",
        )
    endpoint = _endpoint(values.pop("S3_ENDPOINT").strip(), values.pop("S3_USE_HTTPS"))
    for variable, value in (endpoint | values).items():
        if value:
            set_env(initializer, variable, value)


def _endpoint(written: str, use_https: str) -> dict[str, str]:
    if not written:
        return {}
    scheme, separator, host = written.partition("://")
    if separator and scheme.lower() in ("http", "https"):
        use_https, url = "1" if scheme.lower() == "https" else "0", written
    else:
        host, url = written, f"{'http' if use_https == '0' else 'https'}://{written}"
    return {"S3_USE_HTTPS": use_https, "S3_ENDPOINT": host, "AWS_ENDPOINT_URL": url}
