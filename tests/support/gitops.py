"""An application in Git, and the ways to deploy it. argocd.py and flux.py run the two tools."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from lab.processes import eventually
from tests.systems.rollouts.builders import placed


@dataclass(frozen=True)
class Way:
    """A tool, and how it is set up."""

    tool: str
    sync_options: tuple = ()
    compare: str = ""
    # The flag of Argo CD's controller.
    server_side_diff: bool = False
    ignore: tuple = ()


APPLY, SERVER_DIFF = ("ServerSideApply=true",), "ServerSideDiff=true"
WITH_WEBHOOKS = "IncludeMutationWebhook=true"
WAYS = {
    "flux": Way("flux"),
    "default": Way("argocd"),
    "server-apply": Way("argocd", APPLY),
    "replace": Way("argocd", ("Replace=true",)),
    "server-diff": Way("argocd", compare=SERVER_DIFF),
    "server-diff-webhooks": Way("argocd", compare=f"{SERVER_DIFF},{WITH_WEBHOOKS}"),
    "server-both": Way("argocd", APPLY, SERVER_DIFF),
    "server-both-webhooks": Way("argocd", APPLY, f"{SERVER_DIFF}, {WITH_WEBHOOKS}"),
}


class App(ABC):
    """The tool sees a commit only at the next sync or comparison."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self.git = []

    def commit(self, *objects):
        self.git = placed(self.namespace, *objects)

    @abstractmethod
    def try_sync(self, *, force=False):
        """Why the tool says that the sync failed, or an empty string."""

    @abstractmethod
    def drift(self):
        """`Kind/name` of each object that the tool finds to differ from Git."""

    @abstractmethod
    def abandon(self):
        """End the tool's work on the application, and leave its objects."""

    def sync(self):
        error = self.try_sync()
        assert not error, error

    def stored(self):
        """The first object in Git."""
        return self.cluster.get(self.git[0])

    def comes_to(self, holds):
        eventually(lambda: holds(self.stored()), "servegate's rewrite")
