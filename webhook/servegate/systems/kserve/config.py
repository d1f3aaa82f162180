"""The sections of KServe's ConfigMap, read as Go's encoding/json reads them."""

from collections.abc import Iterator
from typing import Any

import orjson

from servegate.objects.raw import Json, mapping, text

_MODES = ("Serverless", "RawDeployment", "ModelMesh", "Knative", "Standard")
_SIZES = "cpuRequest cpuLimit memoryRequest memoryLimit"
_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    dict: "an object",
    list: "a list",
}


def _all(kind: type, keys: str) -> Json:
    return dict.fromkeys(keys.split(), kind)


# Go ignores a key that it does not know, and refuses the section for a known one of another type.
_SHAPES: dict[str, Json] = {
    "storageInitializer": {
        **_all(str, "image cpuRequest cpuLimit cpuModelcar memoryRequest memoryLimit"),
        **_all(str, "memoryModelcar caBundleConfigMapName caBundleVolumeMountPath ociModelMode"),
        **_all(bool, "enableModelcar enableOciModelSupport"),
        "uidModelcar": int,
    },
    "credentials": {
        **_all(str, "storageSpecSecretName storageSecretNameAnnotation"),
        "gcs": {"gcsCredentialFileName": str},
        "s3": {
            **_all(str, "s3AccessKeyIDName s3SecretAccessKeyName s3Endpoint s3UseHttps s3Region"),
            **_all(str, "s3VerifySSL s3UseVirtualBucket s3UseAccelerate s3UseAnonymousCredential"),
            **_all(str, "s3CABundleConfigMap s3CABundle"),
        },
    },
    "deploy": {
        "defaultDeploymentMode": str,
        "deploymentRolloutStrategy": {"defaultRollout": _all(str, "maxSurge maxUnavailable")},
    },
    "ingress": {
        **_all(str, "kserveIngressGateway ingressGateway knativeLocalGatewayService localGateway"),
        **_all(str, "localGatewayService ingressDomain ingressClassName domainTemplate urlScheme"),
        **_all(bool, "enableGatewayApi disableIstioVirtualHost disableIngressCreation"),
        "pathTemplate": str,
        "additionalIngressDomains": list,
    },
    "metricsAggregator": _all(str, "enableMetricAggregation enablePrometheusScraping"),
    "inferenceService": {
        "resource": _all(str, _SIZES),
        **_all(list, "serviceAnnotationDisallowedList serviceLabelDisallowedList"),
    },
    **{name: _all(str, f"image {_SIZES}") for name in ("agent", "router")},
    "logger": {**_all(str, f"image caBundle {_SIZES}"), "tlsSkipVerify": bool},
    "batcher": _all(str, f"image maxBatchSize maxLatency {_SIZES}"),
    "autoscaler": _all(
        str, "scaleUpStabilizationWindowSeconds scaleDownStabilizationWindowSeconds"
    ),
    "explainers": {},
    "localModel": {"enabled": bool, **_all(int, "fsGroup jobTTLSecondsAfterFinished")},
    "multiNode": {"customGPUResourceTypeList": list},
    "opentelemetryCollector": {"scrapeInterval": str, "resource": _all(str, _SIZES)},
    "security": {"autoMountServiceAccountToken": bool},
    "service": {"serviceClusterIPNone": bool},
}


def read_section(name: str, written: str) -> tuple[Json | None, str]:
    """A section's values, or None, and why KServe refuses it.

    The reason completes "the key ...".
    """
    try:
        section = orjson.loads(written)
    except orjson.JSONDecodeError as error:
        place = f" (line {error.lineno}, column {error.colno})" if written else ""
        return None, f"is not a JSON object{place}"
    if not isinstance(section, dict | None):
        return None, "is not a JSON object"
    values = lower_keys(section or {})
    fault = next(_wrong_types(values, _SHAPES.get(name, {})), "")
    if name == "deploy" and not fault and text(values, "defaultdeploymentmode") not in _MODES:
        fault = f"needs a defaultDeploymentMode among {', '.join(_MODES)}"
    return values, fault


def _wrong_types(values: Json, shape: Json, path: str = "") -> Iterator[str]:
    for key, wanted in shape.items():
        value: Any = values.get(key.lower())
        kind = dict if type(wanted) is dict else wanted
        if value is not None and type(value) is not kind:
            yield f"needs {_TYPE_NAMES[kind]} in {path}{key}"
        elif value and kind is dict:
            yield from _wrong_types(value, wanted, f"{path}{key}.")


def lower_keys(section: Json, depth: int = 2) -> Json:
    """Go reads keys in any case."""
    return {
        key.lower(): lower_keys(value, depth - 1) if type(value) is dict and depth else value
        for key, value in section.items()
    }


PINNED_RELEASE = "v0.20.0"
DEFAULT_DOMAIN_TEMPLATE = "{{ .Name }}-{{ .Namespace }}.{{ .IngressDomain }}"


# What the pinned release ships, for a cluster or an input without the ConfigMap.
PINNED: dict[str, Json] = {
    "storageInitializer": {
        "image": f"kserve/storage-initializer:{PINNED_RELEASE}",
        "enableModelcar": True,
        "uidModelcar": 1010,
    },
    "credentials": {
        "storageSecretNameAnnotation": "serving.kserve.io/storageSecretName",
        "s3": {
            "s3AccessKeyIDName": "AWS_ACCESS_KEY_ID",
            "s3SecretAccessKeyName": "AWS_SECRET_ACCESS_KEY",
        },
    },
    "deploy": {"defaultDeploymentMode": "Serverless"},
    "ingress": {},
    "metricsAggregator": {},
}


def sections_only(config_map: Json) -> Json:
    """The ConfigMap without its `_example` key, which is most of its size."""
    data = mapping(config_map, "data")
    kept = {key: data[key] for key in PINNED if key in data}
    # Of the other sections, keep only the keys that we know, or the fact that they are broken.
    for name in _SHAPES:
        if name in data and name not in PINNED:
            values = read_section(name, text(data, name))[0]
            known = {
                k: v for k in _SHAPES[name] if (v := (values or {}).get(k.lower())) is not None
            }
            kept[name] = "" if values is None else orjson.dumps(known).decode()
    return {**config_map, "data": kept}
