"""What a component's storage initializer will be given, read when the service is applied."""

import re

from msgspec import Struct

from servegate.engine.cluster import NotSupplied, Unreadable
from servegate.engine.kinds import SECRET, SERVICE_ACCOUNT
from servegate.engine.references import Reference, follow
from servegate.engine.rule import Review
from servegate.objects.fields import Field
from servegate.objects.raw import Json, annotations_of, mappings, text
from servegate.systems.kserve.controller import INSTALL, seen_install
from servegate.systems.kserve.injector.credentials import ROLE, mark_of
from servegate.systems.kserve.injector.secrets import Secret, secret_of
from servegate.systems.kserve.model import (
    MODEL_MESH,
    annotation_on,
    mode,
    own_components,
    server_of,
    storage_uris,
)
from servegate.systems.kserve.uris import STORAGE_CONTAINERS, StorageContainer

DOWNLOAD_NEEDS = (INSTALL, SECRET, SERVICE_ACCOUNT)
# Each Secret costs a call to the API server.
MOST_SECRETS = 5
_KINDS = {"s3": "S3", "gs": "GCS", "hf": "Hugging Face", "hdfs": "HDFS", "webhdfs": "HDFS"}
_AZURE = re.compile(r"https://[^/]*\.(blob|file)\.core\.windows\.net/")


class Download(Struct, frozen=True):
    component: Field
    # Where the credentials are asked for, or else the URI.
    field: Field
    uri: str
    # The kinds of credentials that the URIs can use.
    kinds: frozenset[str]
    # The ServiceAccount. It is None, and was not read, if nothing asks for credentials.
    account: Reference | None
    listed: tuple[Reference, ...]
    # The Secrets that were found, each with the kind that KServe takes it for.
    secrets: tuple[tuple[Secret, str], ...]

    @property
    def annotations(self) -> Json:
        """The ServiceAccount's annotations."""
        return annotations_of(self.account and self.account.object)

    @property
    def has_role(self) -> bool:
        return ROLE in self.annotations

    @property
    def all_read(self) -> bool:
        return len(self.secrets) == len(self.listed) < MOST_SECRETS

    def secret(self, kind: str) -> Secret | None:
        return next((secret for secret, found in self.secrets if found == kind), None)


def with_pods(review: Review) -> list[Field]:
    """The components that get Pods of their own. ModelMesh downloads with its own puller."""
    mesh = review.derive(mode).name == MODEL_MESH
    return [
        component
        for component in review.derive(own_components)
        if not (mesh and component.key == "predictor")
    ]


def _kind_of(uri: str) -> str:
    """The kind of storage that a URI names. Empty for what is mounted rather than downloaded."""
    scheme, separator, _ = uri.partition("://")
    if not separator or scheme.startswith(("pvc", "oci", "file")):
        return ""
    return "Azure" if _AZURE.match(uri) else _KINDS.get(scheme, "HTTP")


def secret_annotation(review: Review, component: Field) -> Field:
    key = seen_install(review).text("credentials", "storageSecretNameAnnotation")
    return annotation_on(review, component, key)


def downloads(review: Review) -> list[Download]:
    """The downloads that take their credentials from the ServiceAccount."""
    found = []
    for component in review.derive(with_pods):
        uris = [uri for uri in storage_uris(component) if _kind_of(uri[1])]
        if uris and not server_of(component)["storage"]:
            found.append(_download(review, component, uris))
    return found


def _download(review: Review, component: Field, uris: list[tuple[Field, str]]) -> Download:
    kinds = frozenset(_kind_of(uri) for _, uri in uris)
    name, chosen = component["serviceAccountName"], secret_annotation(review, component)
    field = chosen or name or uris[0][0]
    account, names = None, []
    if name.text or chosen.text or kinds & {"S3", "HDFS"}:
        account = follow(review, name, SERVICE_ACCOUNT, name=name.text or "default", optional=True)
        names = [text(secret, "name") for secret in mappings(account.object, "secrets")]
    listed = [
        follow(review, field, SECRET, name=secret_name, optional=True)
        for secret_name in [*dict.fromkeys([chosen.text] if chosen.text else names)][:MOST_SECRETS]
        if secret_name
    ]
    install = seen_install(review)
    secrets = [secret_of(reference.object) for reference in listed if reference.object]
    marked = tuple((secret, mark_of(secret, install)[1]) for secret in secrets)
    return Download(component, field, uris[0][1], kinds, account, tuple(listed), marked)


def storage_container(review: Review, component: Field, uri: str) -> StorageContainer | None:
    """The ClusterStorageContainer that KServe uses. None also if they cannot be read."""
    try:
        usable = [
            container
            for container in review.cluster.view(STORAGE_CONTAINERS)
            if not container.why_unusable
        ]
    except NotSupplied:
        raise  # One that comes later in the same apply may take this URI.
    except Unreadable:
        return None
    name = component["storageContainerName"].text
    supporting = (container for container in usable if container.supports(uri))
    return next((container for container in supporting if name in ("", container.name)), None)
