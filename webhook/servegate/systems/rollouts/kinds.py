"""The kinds of Argo Rollouts."""

from servegate.engine.cluster import Resource
from servegate.engine.objects import Kind

ROLLOUT = Resource(Kind("argoproj.io", "Rollout"), "rollouts", ("v1alpha1",))
