"""Where each project's repository keeps the CRDs of a release."""

from typing import NamedTuple

from servegate.objects.versions import Version

GITHUB = "https://raw.githubusercontent.com"
# This variable names a server with the same paths. No file of a repository can name one.
MIRROR_VARIABLE = "SERVEGATE_CRD_MIRROR"


class Layout(NamedTuple):
    # The first release with these files. A later layout replaces it.
    since: Version
    files: tuple[str, ...]


class Upstream(NamedTuple):
    # On GitHub.
    repository: str
    # The API groups of its CRDs.
    groups: tuple[str, ...]
    layouts: tuple[Layout, ...]
    tag_prefix: str = "v"


def _gateway_api(*plurals: str) -> tuple[str, ...]:
    """The experimental channel has every field of the standard one."""
    return tuple(
        f"config/crd/experimental/gateway.networking.k8s.io_{plural}.yaml" for plural in plurals
    )


_ROLLOUTS = ("rollout", "experiment", "analysis-run", "analysis-template")
_SELDON_CHART = "helm-charts/seldon-core-operator/templates/customresourcedefinition_v1"
_SELDON_2 = (
    Layout((2, 0, 0), ("k8s/yaml/seldon-v2-crds.yaml",)),
    Layout((2, 6, 0), ("k8s/yaml/crds.yaml",)),
)

UPSTREAMS = {
    "argo-rollouts": Upstream(
        "argoproj/argo-rollouts",
        ("argoproj.io",),
        (
            Layout(
                (1, 0, 0),
                tuple(
                    f"manifests/crds/{name}-crd.yaml"
                    for name in (*_ROLLOUTS, "cluster-analysis-template")
                ),
            ),
        ),
    ),
    "flagger": Upstream(
        "fluxcd/flagger", ("flagger.app",), (Layout((1, 6, 0), ("artifacts/flagger/crd.yaml",)),)
    ),
    # `install/` is missing from several tags, and `config/crd` lacks the patches of a build.
    "kserve": Upstream(
        "kserve/kserve",
        ("serving.kserve.io",),
        (
            Layout((0, 7, 0), ("test/crds/serving.kserve.io_inferenceservices.yaml",)),
            Layout((0, 16, 0), ("test/crds/serving.kserve.io_all_crds.yaml",)),
        ),
    ),
    "seldon": Upstream(
        "SeldonIO/seldon-core",
        ("machinelearning.seldon.io", "mlops.seldon.io"),
        (
            Layout(
                (1, 3, 0), (f"{_SELDON_CHART}_seldondeployments.machinelearning.seldon.io.yaml",)
            ),
            *_SELDON_2,
        ),
    ),
    # It follows `seldon`, so that its group is taken to be this project's.
    "seldon2": Upstream("SeldonIO/seldon-core", ("mlops.seldon.io",), _SELDON_2),
    "istio": Upstream(
        "istio/istio",
        ("networking.istio.io",),
        (
            Layout((1, 10, 0), ("manifests/charts/base/crds/crd-all.gen.yaml",)),
            Layout((1, 24, 0), ("manifests/charts/base/files/crd-all.gen.yaml",)),
        ),
        tag_prefix="",
    ),
    "gateway-api": Upstream(
        "kubernetes-sigs/gateway-api",
        ("gateway.networking.k8s.io",),
        (
            Layout(
                (0, 6, 0),
                _gateway_api(
                    "gatewayclasses", "gateways", "httproutes", "grpcroutes", "referencegrants"
                ),
            ),
        ),
    ),
}
