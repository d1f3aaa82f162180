"""The model and its adapters: where they come from, and what the download is given."""

from collections.abc import Iterator
from dataclasses import replace

from servegate.engine.authoring import (
    CLAIM,
    SERVICE_ACCOUNT,
    Action,
    Category,
    Field,
    Problem,
    Review,
    follow,
    is_dns_label,
    is_subdomain,
    mappings,
    parse_quantity,
    rule,
    text,
)
from servegate.platform.checks.pods.claims import claim_missing
from servegate.platform.checks.pods.references import account_missing, pod_reference
from servegate.platform.expansion.shared_check import including
from servegate.systems.kserve.kinds import LLM_SERVICE
from servegate.systems.kserve.llm.controller import (
    LORA,
    MERGES_INITIALIZER,
    release,
)
from servegate.systems.kserve.llm.presets import (
    INITIALIZER,
    PRESET_NEEDS,
    combined,
    container,
    is_templated,
    located,
)
from servegate.systems.kserve.llm.vllm import arguments, has_own_command
from servegate.systems.kserve.pods import MODEL_PATH, annotation, install_of
from servegate.systems.kserve.uris import STORAGE_CONTAINERS, oci_mode, oci_off_fix, shown

_ADAPTER_SCHEMES = ("hf://", "s3://", "pvc://")
_MODEL_SCHEMES = (*_ADAPTER_SCHEMES, "oci://", "oci+native://")
_CACHED = "internal.serving.kserve.io/localmodel"
_TOKENS = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
_ON_INITIALIZER = f"an entry of `template.initContainers` named {INITIALIZER}"
_IN_ACCOUNT = "List its Secret in the Pod's ServiceAccount"
# What stands in for each part of a ClusterStorageContainer, on every release.
_INSTEAD = {
    "variables": "give credentials by the Pod's ServiceAccount",
    "memory limit": "raise storageInitializer.memoryLimit in KServe's ConfigMap",
    "image": "set storageInitializer.image in KServe's ConfigMap",
}


@rule(
    "kserve-llm-model-unusable",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.DENY,
    category=Category.INVALID,
    reads=PRESET_NEEDS,
    fix="Use hf://OWNER/MODEL, s3://, pvc:// or oci://.",
)
def model_unusable(review: Review) -> Iterator[Problem]:
    """The model cannot be loaded from `model.uri`.

    An LLMInferenceService takes fewer schemes than an InferenceService, and no
    ClusterStorageContainer adds one. With `storageInitializer.enabled: false` KServe mounts
    nothing, not even a claim, and its presets still serve /mnt/models (`workload_storage.go`).
    """
    written = review.spec["model"]["uri"].text
    # The other faults depend on presets, settings or the release.
    action = None if written and "://" not in written else Action.WARN
    return located(
        review, (replace(problem, action=problem.action or action) for problem in _model(review))
    )


def _model(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    uri, install = found.spec["model"]["uri"], install_of(review)
    if is_templated(uri) or not (uri.text or found.has_named):
        return
    if "://" not in uri.text:
        what = f"{shown(uri.text)} has no scheme" if uri.text else "no model is named"
        yield Problem(uri, f"{what}, so KServe makes no workload")
    elif not found.has_named or _CACHED in review.root["metadata"]["labels"]:
        return
    elif not found.downloads:
        server = container(found.spec["template"])
        mounts = (field.text.rstrip("/") for field in server.select("volumeMounts[].mountPath"))
        mounted = any(f"{MODEL_PATH}/".startswith(f"{mount}/") for mount in mounts)
        redirected = any(argument.partition("=")[0] == "--model" for argument in arguments(server))
        if not (mounted or redirected or has_own_command(server)):
            yield Problem(
                found.spec["storageInitializer"]["enabled"],
                f"the server reads {MODEL_PATH}, and nothing is mounted there",
                "Mount the model there, give `main` a `command`, or enable the initializer.",
                # An image of one's own may hold the model.
                action=Action.AUDIT if container(review.spec["template"])["image"] else None,
            )
    elif not uri.text.startswith(_MODEL_SCHEMES):
        message = f"an LLMInferenceService cannot use {shown(uri.text)}, so no workload is made"
        yield Problem(uri, message)
    elif uri.text.startswith("oci://") and not oci_mode(uri.text, install):
        message = "OCI models are switched off, so KServe makes no workload"
        yield Problem(uri, message, oci_off_fix(install))
    else:
        yield from _malformed(uri)


def _malformed(uri: Field) -> Iterator[Problem]:
    scheme, _, rest = uri.text.partition("://")
    parts = rest.split("/")
    if scheme == "hf" and not (len(parts) == 2 and all(parts)):
        message = f"the download refuses {shown(uri.text)}: it takes a whole repository"
        yield Problem(uri, message, "Write hf://OWNER/MODEL, with :REVISION if need be.", uri.text)
    elif scheme == "pvc" and not is_subdomain(parts[0]):
        message = f"{shown(uri.text)} does not start with the name of a claim"
        yield Problem(uri, message, "Write pvc://CLAIM/PATH.", uri.text)


@rule(
    "kserve-llm-adapter-unusable",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.INVALID,
    reads=PRESET_NEEDS,
    fix="Use hf://, s3:// or pvc://.",
)
def adapter_unusable(review: Review) -> Iterator[Problem]:
    """A LoRA adapter cannot be loaded, and so neither can the model.

    Adapters take three schemes, and each needs the storage initializer enabled. The name of one on
    a claim becomes that of a volume (`workload_lora.go`). Before v0.19, `lora` is ignored.
    """
    return located(review, _adapters(review))


def _adapters(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    adapters = found.spec.at("model.lora.adapters")
    if not adapters.objects:
        return
    if review.derive(release).lacks(LORA):
        message = f"{review.derive(release).described} loads no adapters"
        yield Problem(adapters, message, f"Upgrade to v{LORA.first}, or pass --lora-modules.")
        return
    if not found.downloads:
        message = "adapters need the storage initializer, so KServe makes no workload"
        yield Problem(adapters, message, "Remove `storageInitializer.enabled: false`.")
    for field in adapters.objects:
        uri, name = field["uri"], field["name"].text
        if is_templated(uri):
            continue
        if not uri.text.startswith(_ADAPTER_SCHEMES):
            message = f"an adapter cannot come from {shown(uri.text)}, so no workload is made"
            yield Problem(uri, message, subject=name)
        elif uri.text.startswith("pvc://") and 0 < len(name) < 55 and not is_dns_label(f"v{name}"):
            message = f"{name!r} becomes part of a volume's name, which Kubernetes then refuses"
            yield Problem(
                field["name"], message, "Use lower-case letters, digits and dashes.", name
            )
        else:
            yield from _malformed(uri)


@including(account_missing, pod_reference, claim_missing)
@rule(
    "kserve-llm-reference-missing",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.MISSING,
    reads=(*PRESET_NEEDS, CLAIM),
    fix="Create it, or correct the name.",
)
def reference_missing(review: Review) -> Iterator[Problem]:
    """A ServiceAccount, a Secret, a ConfigMap, a key of one, or a claim does not exist.

    KServe reads the ServiceAccount for credentials, and makes no workload without it
    (`workload_single_node.go`). Without the others, the Pods do not start.
    """
    return located(review, _adapter_claims(review))


def _adapter_claims(review: Review) -> Iterator[Problem]:
    """The volumes of adapters are not predicted."""
    found = review.derive(combined)
    for uri in found.spec.select("model.lora.adapters[].uri") if found.downloads else ():
        claim = uri.text.removeprefix("pvc://").partition("/")[0]
        if uri.text.startswith("pvc://") and is_subdomain(claim):
            yield from follow(review, uri, CLAIM, name=claim).missing("the Pods stay pending")


@rule(
    "kserve-llm-download-unconfigured",
    since="0.2",
    on=LLM_SERVICE,
    action=Action.WARN,
    category=Category.IGNORED,
    reads=(*PRESET_NEEDS, SERVICE_ACCOUNT, STORAGE_CONTAINERS),
    fix=f"{_IN_ACCOUNT}, and set the rest in KServe's ConfigMap.",
)
def download_unconfigured(review: Review) -> Iterator[Problem]:
    """Credentials or settings that are meant for the download do not reach it.

    An init container downloads the model, and sees no variable of `main`. Unlike for an
    InferenceService, no ClusterStorageContainer is applied to it: its image and limits are those in
    KServe's ConfigMap. Only from v0.20 can the service change them, by an init container named
    `storage-initializer` (`workload_storage.go`).
    """
    return located(review, _download(review))


def _download(review: Review) -> Iterator[Problem]:
    found = review.derive(combined)
    uri, pod = found.spec["model"]["uri"], found.spec["template"]
    if not (found.downloads and found.has_named and uri.text.startswith(("hf://", "s3://"))):
        return
    if container(pod, INITIALIZER, "initContainers").given:
        return
    ran = review.derive(release)

    def advice(everywhere: str) -> str:
        if ran.lacks(MERGES_INITIALIZER):
            return f"{everywhere}."
        since = "" if ran.has(MERGES_INITIALIZER) else f" (from v{MERGES_INITIALIZER.first})"
        return f"{everywhere}, or set it on {_ON_INITIALIZER}{since}."

    keys = _TOKENS if uri.text.startswith("hf://") else ("AWS_ACCESS_KEY_ID",)
    given = [field for field in container(pod)["env"].objects if field["name"].text in keys]
    if given and not _has_credentials(review, pod):
        name = given[0]["name"]
        message = f"the download does not get {name.text}, and fails if the model is not public"
        yield Problem(name, message, advice(_IN_ACCOUNT), "credentials")
    usable = (
        container
        for container in review.cluster.view(STORAGE_CONTAINERS)
        if not container.why_unusable
    )
    if storage := next(
        (storage_container for storage_container in usable if storage_container.supports(uri.text)),
        None,
    ):
        configured = install_of(review).text("storageInitializer", "memoryLimit") or "1Gi"
        memory = parse_quantity(text(storage.container, "resources", "limits", "memory")) or 0
        lost = {
            "variables": mappings(storage.container, "env"),
            "memory limit": memory > (parse_quantity(configured) or memory),
            "image": "storage-initializer" not in (text(storage.container, "image") or INITIALIZER),
        }
        if parts := [key for key, differs in lost.items() if differs]:
            words, steps = " and ".join(parts), " and ".join(_INSTEAD[key] for key in parts)
            message = (
                f"ClusterStorageContainer {storage.name!r} is not applied to an"
                f" LLMInferenceService, so the download lacks its {words}"
            )
            fix = advice(steps[0].upper() + steps[1:])
            yield Problem(uri, message, fix, storage.name, once_per=storage.name)


def _has_credentials(review: Review, pod: Field) -> bool:
    """Whether the Pod may have credentials: by its own ServiceAccount, the default one, or the
    annotation.
    """
    key = install_of(review).text("credentials", "storageSecretNameAnnotation")
    if pod["serviceAccountName"] or annotation(review, key):
        return True
    account = follow(review, pod, SERVICE_ACCOUNT, name="default", optional=True)
    return bool(mappings(account.object, "secrets"))
