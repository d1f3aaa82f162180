"""The kinds of Flagger."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import Kind

CANARY = Resource(Kind("flagger.app", "Canary"), "canaries", ("v1beta1",), admitted=True)
