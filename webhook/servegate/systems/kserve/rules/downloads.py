"""What else a model needs in order to arrive: claims, storage containers and certificates."""

import re
from collections.abc import Iterator
from posixpath import dirname

import orjson

from servegate.engine.authoring import (
    ANY_CONFIG_MAP,
    SECRET,
    Action,
    Answer,
    Category,
    Field,
    Problem,
    Review,
    follow,
    mapping,
    rule,
)
from servegate.platform.checks.pods.claims import claim_missing, claim_shared
from servegate.platform.expansion.shared_check import including
from servegate.systems.kserve import features
from servegate.systems.kserve.controller import INSTALL, Install, seen_install
from servegate.systems.kserve.downloads import (
    DOWNLOAD_NEEDS,
    downloads,
    secret_annotation,
    storage_container,
    with_pods,
)
from servegate.systems.kserve.injector.credentials import s3_setting
from servegate.systems.kserve.injector.storage_spec import add_storage_spec, spec_secret_name
from servegate.systems.kserve.kinds import INFERENCE_SERVICE, STORAGE_CONTAINER
from servegate.systems.kserve.model import is_custom, server_of, storage_uris
from servegate.systems.kserve.pods import INTERNAL, Draft, Refusal, install_of
from servegate.systems.kserve.uris import (
    STORAGE_CONTAINERS,
    oci_mode,
    read_storage_container,
    shown,
)

_BUNDLE_FILE = "cabundle.crt"
_MOST_IMAGES = 10
_MODEL_FILES = (".joblib", ".pkl", ".pickle", ".bst", ".onnx", ".pt", ".mar", ".pb", ".pmml")
# What is wrong with a URI that matches, and the fix.
_SHAPES = {
    r"hf://(?![^/]++/[^/]++$)[^/]": (
        "is not an owner and a model",
        "Write hf://<owner>/<model>, with :<revision> if needed, and no further slash.",
    ),
    r"(s3|gs)://[^/@]*(:\d+|\.amazonaws\.com|\.googleapis\.com)(/|$)": (
        "has a host where the bucket belongs",
        "Start with the bucket. An S3 endpoint goes in the Secret's annotations.",
    ),
    r"pvc://[^/]++//": ("has an absolute path, which no mount can have", "Remove a slash."),
    r"file://(?!/mnt/)": (
        "is looked for inside the storage initializer, which has none of your files",
        "Use a claim, or leave the URI out if the model is in the server's image.",
    ),
    r"https://(github\.com|huggingface\.co)/[^/]++/[^/]++/(blob|tree)/(?!.*raw=)": (
        "is a web page, not the model",
        "Use the file's raw address, or hf:// (from v0.14) for a repository of Hugging Face.",
    ),
}


@including(claim_missing, claim_shared)
@rule(
    "kserve-claim-missing",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    fix="Create the claim in the service's namespace, or correct the name.",
)
def claims(_: Review) -> Iterator[Problem]:
    """The claim of a `pvc://` URI or a volume does not exist, or the Pods cannot share it.

    The Pods stay Pending. Files often leave claims out, so there only one that is given is checked.
    """
    return iter(())


@rule(
    "kserve-storage-path",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL, STORAGE_CONTAINERS),
    fix="Correct the URI.",
)
def storage_path(review: Review) -> Iterator[Problem]:
    """A storage URI has a known scheme, and a form that the download cannot use.

    Such as `hf://` without exactly an owner and a model, or before v0.14; a host in place of the
    bucket; a claim's file where a directory is mounted; or a web page (`kserve_storage.py`). A URI
    that a storage container with another image takes is not checked.
    """
    for component in review.derive(with_pods):
        for field, uri in storage_uris(component):
            if fault := _shape_fault(uri, component, review.derive(install_of)):
                taken = storage_container(review, component, uri)
                if taken is None or "storage-initializer" in str(taken.container.get("image")):
                    yield Problem(field, f"{shown(uri)} {fault[0]}", fault[1], str(component.key))


def _shape_fault(uri: str, component: Field, install: Install) -> tuple[str, str] | None:
    release = install.release
    if uri.startswith("hf://") and release.lacks(features.HUGGING_FACE_URIS):
        return f"has a scheme that {release.title} does not know", "Use --model_id, or upgrade."
    mounted = release.has(features.ALWAYS_MOUNTS_CLAIMS) or install.is_on(
        "storageInitializer", "enableDirectPvcVolumeMount"
    )
    stock = not (is_custom(server_of(component)) or component["storageUris"])
    if mounted and stock and uri.startswith("pvc://") and uri.endswith(_MODEL_FILES):
        return "names a file, which is mounted in place of /mnt/models", "Name its directory."
    return next((fault for shape, fault in _SHAPES.items() if re.match(shape, uri)), None)


@rule(
    "kserve-storage-spec",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("storage",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL, SECRET),
    fix="Correct `storage`, or its entry in the Secret.",
)
def storage_spec(review: Review) -> Iterator[Problem]:
    """The `storage` spec's key is not in its Secret, or does not give a type and a bucket.

    KServe's Pod webhook then refuses the Pod (`CreateStorageSpecSecretEnvs`). Nothing is said where
    servegate may not read the Secret.
    """
    for component in review.derive(with_pods):
        server = server_of(component)
        storage, install = server["storage"], review.derive(install_of)
        if not storage["path"].text or server["storageUri"]:
            continue
        chosen = secret_annotation(review, component)
        annotations = {
            chosen.key: chosen.text,
            INTERNAL + "storage-spec-key": storage["key"].text,
            INTERNAL + "storage-spec-param": orjson.dumps(
                {str(entry.key): entry.text for entry in storage["parameters"].entries}
            ).decode(),
        }
        draft = Draft(review.of({"metadata": {"annotations": annotations}}), install, {})
        secret = follow(review, storage, SECRET, name=spec_secret_name(draft), optional=True)
        if secret.answer in (Answer.FOUND, Answer.ABSENT):
            try:
                add_storage_spec(draft, {}, f"<scheme-placeholder>://{storage['path'].text}")
            except Refusal as refusal:
                yield Problem(
                    storage, f"{refusal.message}, so KServe refuses the Pods", refusal.fix
                )


@rule(
    "kserve-ca-bundle",
    since="0.2",
    on=INFERENCE_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(*DOWNLOAD_NEEDS, ANY_CONFIG_MAP),
    fix=f"Create the ConfigMap, with the certificates under the key {_BUNDLE_FILE}.",
)
def ca_bundle(review: Review) -> Iterator[Problem]:
    """The ConfigMap with the download's CA bundle does not exist, or lacks its file.

    The one that KServe's settings name is copied to each namespace, and until that works no
    service is reconciled (`reconcilers/cabundleconfigmap`). The one that `s3-cabundle-configmap`
    names is mounted from the service's namespace.
    """
    install = seen_install(review)
    wanted = []
    for download in review.derive(downloads):
        if name := install.text("storageInitializer", "caBundleConfigMapName"):
            title = f"ConfigMap {install.namespace}/{name}, which {install.source} names,"
            wanted.append((download.field, install.namespace, name, _BUNDLE_FILE, title))
        secret = download.secret("S3")
        if secret or download.has_role:
            held = (secret.annotations, secret.data) if secret else (download.annotations, {})
            name = s3_setting("AWS_CA_BUNDLE_CONFIGMAP", *held, install)
            file = s3_setting("AWS_CA_BUNDLE", *held, install).rpartition("/")[2] or _BUNDLE_FILE
            # Both names may be values of a Secret, so neither is shown.
            title = "the ConfigMap that s3-cabundle-configmap names"
            wanted.append((download.field, review.namespace, name, file, title))
    distinct = {bundle[1:]: bundle for bundle in wanted if bundle[2]}
    for field, namespace, name, file, title in distinct.values():
        found = follow(review, field, ANY_CONFIG_MAP, name=name, namespace=namespace, optional=True)
        files = mapping(found.object, "data") | mapping(found.object, "binaryData")
        if found.absent or (found.object and not files.get(file)):
            lack = "does not exist" if found.absent else "lacks the CA bundle's file"
            yield Problem(field, f"{title} {lack}, so no model is downloaded", subject=title)


@rule(
    "kserve-storage-container-unfit",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("storageContainerName",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(STORAGE_CONTAINER,),
    fix="Create or correct the ClusterStorageContainer, or remove `storageContainerName`.",
)
def storage_container_unfit(review: Review) -> Iterator[Problem]:
    """`storageContainerName` names one that is absent, disabled or not for this URI.

    KServe does not fall back to another, and refuses the Pods (`GetStorageContainerSpec`).
    """
    predictor = review.spec["predictor"]
    name = predictor["storageContainerName"]
    if not name.text or not (uris := [uri for _, uri in storage_uris(predictor)]):
        return
    found = follow(review, name, STORAGE_CONTAINER)
    yield from found.missing("no Pod is made")
    if found.object:
        container = read_storage_container(found.object)
        fits = container.unclear or container.supports(uris[0])
        if fault := container.why_unusable or ("" if fits else f"does not take {shown(uris[0])}"):
            yield Problem(name, f"{found.title} {fault}, so no Pod is made")


@rule(
    "kserve-storage-uris",
    since="0.2",
    on=INFERENCE_SERVICE,
    only_with=("storageUris",),
    action=Action.WARN,
    category=Category.INVALID,
    reads=(INSTALL, STORAGE_CONTAINERS),
    fix="Correct `storageUris`.",
)
def several_uris(review: Review) -> Iterator[Problem]:
    """`storageUris` cannot be fetched together, or mounts other files than it names.

    The first URI alone picks the storage container, which needs `supportsMultiModelDownload`. A
    claim is mounted whole, whatever path follows its name. A Pod takes ten OCI images, and each
    modelcar needs a parent directory of its own (`CommonStorageInitialization`).
    """
    for component in review.derive(with_pods):
        if entries := component["storageUris"].objects:
            faults = [*_containers(review, component, entries), *_mounts(review, entries)]
            for field, message, fix in faults:
                yield Problem(field, message, fix, subject=message)


def _containers(
    review: Review, component: Field, entries: list[Field]
) -> Iterator[tuple[Field, str, str]]:
    first = entries[0]["uri"]
    used = storage_container(review, component, first.text)
    if used and not used.takes_several:
        message = f"ClusterStorageContainer {used.name!r} cannot serve `storageUris`"
        fix = "Set `supportsMultiModelDownload: true` on it, if its image can."
        yield first, f"{message}, so no model is downloaded", fix
    for uri in (entry["uri"] for entry in entries[1:]):
        own = storage_container(review, component, uri.text)
        stock = own and "storage-initializer" in str(own.container.get("image"))
        if own and own is not used and (not stock or own.container.get("env")):
            message = f"the first URI picks the container, so {own.name!r} is not used for this one"
            yield uri, message, "Use one ClusterStorageContainer for all of them."


def _mounts(review: Review, entries: list[Field]) -> Iterator[tuple[Field, str, str]]:
    install, taken = review.derive(install_of), []
    for entry in entries:
        uri, path = entry["uri"], entry["mountPath"].text or "/mnt/models"
        claim, _, inside = uri.text.removeprefix("pvc://").partition("/")
        # `kserve-storage-uri` reports a URI that names no claim.
        if uri.text.startswith("pvc://") and claim and inside.strip("/"):
            message = f"the path in {shown(uri.text)} is dropped, and the whole claim is mounted"
            yield uri, message, "Name the claim alone, and add the path where the server reads it."
        if uri.text.startswith("oci://") and (how := oci_mode(uri.text, install)):
            place = path if how == "native" else dirname(path.rstrip("/"))
            if place in taken:
                fix = "Give each a directory of its own, such as /mnt/a/model and /mnt/b/model."
                yield entry, f"two OCI models would be mounted at {place}, so neither is", fix
            taken.append(place)
            if len(taken) > _MOST_IMAGES:
                yield entry, f"a Pod takes at most {_MOST_IMAGES} OCI models", "Use fewer."
                return


@rule(
    "kserve-storage-container-regex",
    since="0.2",
    on=STORAGE_CONTAINER,
    action=Action.WARN,
    category=Category.INVALID,
    fix="Use a prefix, or a regex in RE2's syntax, which has no lookahead.",
)
def storage_container_regex(review: Review) -> Iterator[Problem]:
    """A ClusterStorageContainer has a regex that Go refuses.

    KServe tries the containers in turn and stops at the error, so other services' downloads fail
    too (`IsStorageUriSupported`).
    """
    found = read_storage_container(review.object)
    if found.unclear and not found.why_unusable:
        message = "a regex here does not compile, so KServe fails on any URI that it tries it on"
        yield Problem(review.spec["supportedUriFormats"], message)
