"""The kinds of routes and gateways."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import Kind

_GATEWAY_API = "gateway.networking.k8s.io"
_ISTIO_VERSIONS = ("v1", "v1beta1", "v1alpha3")
INGRESS = Resource(Kind("networking.k8s.io", "Ingress"), "ingresses", ("v1",))
INGRESS_CLASS = Resource(
    Kind("networking.k8s.io", "IngressClass"), "ingressclasses", ("v1",), namespaced=False
)
VIRTUAL_SERVICE = Resource(
    Kind("networking.istio.io", "VirtualService"), "virtualservices", _ISTIO_VERSIONS
)
HTTP_ROUTE = Resource(Kind(_GATEWAY_API, "HTTPRoute"), "httproutes", ("v1", "v1beta1"))
GATEWAY = Resource(Kind(_GATEWAY_API, "Gateway"), "gateways", ("v1", "v1beta1"))
GATEWAY_CLASS = Resource(
    Kind(_GATEWAY_API, "GatewayClass"), "gatewayclasses", ("v1", "v1beta1"), namespaced=False
)
REFERENCE_GRANT = Resource(
    Kind(_GATEWAY_API, "ReferenceGrant"), "referencegrants", ("v1", "v1beta1")
)
