"""Whether Argo CD or Flux keeps an object in step with Git."""

from collections.abc import Collection, Iterator

from servegate.engine.cluster import Index, Origin, Resource
from servegate.engine.kinds import ANY_CONFIG_MAP
from servegate.engine.references import Reference, follow
from servegate.engine.rule import Review
from servegate.objects.raw import (
    Json,
    Kind,
    annotations_of,
    dig,
    labels_of,
    mapping,
    mappings,
    name_of,
    namespace_of,
    text,
)
from servegate.objects.redaction import keeping
from servegate.platform.kubernetes.controllers import (
    ControllerSpec,
    finder,
    kind_written,
)

TRACKING = "argocd.argoproj.io/tracking-id"
COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"
_READ = keeping(
    *("spec.destination.namespace", "spec.syncPolicy", "spec.ignoreDifferences"),
    "status.controllerNamespace",
)


def _as_read(application: Json) -> Json:
    kept = _READ(application)
    if options := text(annotations_of(application), COMPARE_OPTIONS):
        kept.setdefault("metadata", {})["annotations"] = {COMPARE_OPTIONS: options}
    return kept


APPLICATION = Resource(
    Kind("argoproj.io", "Application"),
    "applications",
    ("v1alpha1",),
    slim=_as_read,
    origin=Origin.ELSEWHERE,
)


def _keys(application: Json) -> Iterator[str]:
    yield f"name {name_of(application)}"
    yield f"into {text(application, 'spec', 'destination', 'namespace')}"


_APPLICATIONS = Index(APPLICATION, _keys)
# Argo CD's application controller is a StatefulSet, which we do not watch. Its server runs beside
# that.
_ARGO_CD = ControllerSpec(
    lambda deployment: labels_of(deployment).get("app.kubernetes.io/part-of") == "argocd",
    writes=kind_written(APPLICATION),
    usual_namespaces=("argocd", "argo-cd", "openshift-gitops"),
)
_SERVERS = finder(_ARGO_CD, lambda found: set(map(namespace_of, found)), optional=True)
APPLICATION_NEEDS = (_APPLICATIONS, _SERVERS)


def application_of(review: Review) -> Json | None:
    """The Application that deploys the object.

    Files carry no tracking mark, so for a file it is the only Application that deploys to the
    namespace.
    """
    obj, cluster = review.object, review.cluster
    tracked = text(annotations_of(obj), TRACKING).partition(":")[0]
    marks = (
        text(labels_of(obj), f"{prefix}/instance")
        for prefix in ("argocd.argoproj.io", "app.kubernetes.io")
    )
    # The mark names a namespace only for an Application outside Argo CD's own.
    namespace, _, name = (tracked or next(filter(None, marks), "")).rpartition("_")
    found = cluster.lookup(_APPLICATIONS, f"name {name}")
    found = _kept_in({namespace}, found) or _of_argo_cd(review, found)
    if not found and not cluster.has_seen_all(APPLICATION):
        found = _of_argo_cd(review, cluster.lookup(_APPLICATIONS, f"into {review.namespace}"))
    return found[0] if len(found) == 1 else None


def _kept_in(namespaces: Collection[str], applications: list[Json]) -> list[Json]:
    return [found for found in applications if namespace_of(found) in namespaces]


def _of_argo_cd(review: Review, applications: list[Json]) -> list[Json]:
    """The Applications, except those that a tenant has made under the same name in its own
    namespace.
    """
    homes = review.cluster.view(_SERVERS).at(review.namespace)
    holders = set(map(namespace_of, applications))
    likely = _ARGO_CD.config_homes(review.cluster, holders, review.namespace)
    return _kept_in(homes, applications) or _kept_in(likely, applications)


def self_healing(review: Review) -> Json | None:
    """The object's Application, if it undoes every change."""
    application = application_of(review)
    automated = dig(application, "spec", "syncPolicy", "automated")
    heals = dig(automated, "selfHeal") is True and dig(automated, "enabled") is not False
    return application if heals else None


def ignores(application: Json, kind: Kind, name: str) -> bool:
    """Whether the Application ignores any difference in that object, no matter which."""
    return any(
        text(difference, "group") in (kind.group, "*")
        and text(difference, "kind") in (kind.name, "*")
        and text(difference, "name") in (name, "")
        for difference in mappings(application, "spec", "ignoreDifferences")
    )


def _home_of(application: Json) -> str:
    return text(application, "status", "controllerNamespace") or namespace_of(application)


def config_map(review: Review, application: Json, name: str) -> Reference:
    """One of Argo CD's own ConfigMaps. Declare ANY_CONFIG_MAP."""
    return follow(review, review.root, ANY_CONFIG_MAP, name=name, namespace=_home_of(application))


def settings_of(review: Review, application: Json) -> Json | None:
    return config_map(review, application, "argocd-cm").object


def ignored_everywhere(config: Json | None, kind: Kind) -> bool:
    """Whether `argocd-cm` may ignore any difference in that kind, no matter which."""
    settings, key = mapping(config, "data"), "resource.customizations"
    if any(
        text(settings, f"{key}.ignoreDifferences.{scope}")
        for scope in ("all", f"{kind.group}_{kind.name}")
    ):
        return True
    # The older form is one YAML text, whose keys may have wildcards.
    older = text(settings, key)
    return "ignoreDifferences" in older and (kind.name in older or "*" in older)


def flux_corrects(obj: Json | None) -> bool:
    flux, marks = "kustomize.toolkit.fluxcd.io", labels_of(obj) | annotations_of(obj)
    left_alone = text(marks, f"{flux}/ssa").lower() in ("ifnotpresent", "ignore")
    applied = f"{flux}/name" in marks or "fluxcd.io/sync-checksum" in marks
    return applied and not left_alone and marks.get(f"{flux}/reconcile") != "disabled"


def helm_installs(obj: Json | None) -> bool:
    """Whether Helm installs the object.

    A stored object also needs Helm's annotation, because the label stays on what other tools
    render.
    """
    is_managed = text(labels_of(obj), "app.kubernetes.io/managed-by") == "Helm"
    is_stored = bool(text(obj, "metadata", "uid"))
    return is_managed and (not is_stored or "meta.helm.sh/release-name" in annotations_of(obj))
