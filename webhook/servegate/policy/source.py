"""The policies in force: those stored in the cluster, and those of --policy files."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from servegate.documents.read import STDIN, Document, FileProblem, read_paths
from servegate.engine.cluster import Cluster, Fetched, Need, Unreadable, View
from servegate.engine.kinds import NAMESPACE, SERVING_POLICY
from servegate.engine.rule import Rule
from servegate.engine.settings import DeclaredBackend, Settings
from servegate.errors import InputError
from servegate.objects.raw import Json, kind_of, name_of, text
from servegate.objects.versions import VersionRange
from servegate.objects.wording import quoted
from servegate.policy.cel import MISSING
from servegate.policy.merging import PolicySet
from servegate.policy.reading import CHART_POLICY, custom_ids, read_policy
from servegate.policy.shapes import Flaw
from servegate.systems.catalog import BACKEND_NEEDS, DETECTION_NEEDS, EXPANSION_NEEDS


def _stored_policies(cluster: Cluster) -> list[Json] | None:
    try:
        return list(cluster.scan(SERVING_POLICY))
    except Unreadable:
        return None  # Whoever fills the store reports what it may not read.


STORED_POLICIES = View(_stored_policies, reads=(SERVING_POLICY,))


class Policies:
    """A file replaces the stored policy of its name, so that a change can be tried first."""

    needs: tuple[Need, ...] = (
        STORED_POLICIES,
        Fetched(NAMESPACE),
        *BACKEND_NEEDS,
        *DETECTION_NEEDS,
        *EXPANSION_NEEDS,
    )

    def __init__(
        self,
        rules: Mapping[str, Rule],
        files: Sequence[str] = (),
        backends: tuple[DeclaredBackend, ...] = (),
        controllers: tuple[VersionRange, ...] = (),
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._rules = rules
        self._files = files
        self._backends = backends
        self._controllers = controllers
        self._clock = clock
        self._pinned = False
        # The stored policies as last read. None if they never were.
        self._stored: list[Json] | None = None
        self._lenient = False
        self._current: tuple[list[Json] | None, list[Document], PolicySet] | None = None
        # The policies of the files.
        self.documents: list[Document] = []
        # Once set, `reload` takes this in place of the chart's policy among the files.
        self.from_chart: list[Document] | None = None
        self.reload()

    def reload(self) -> bool:
        """Read the files again, and tell whether they changed. On InputError the last ones stay."""
        if self.documents and STDIN in self._files:
            return False
        documents, problems = policies_in(self._files, self._rules)
        if problems:
            raise InputError("\n".join(map(str, problems)))
        if self.from_chart is not None:
            documents = [found for found in documents if name_of(found.object) != CHART_POLICY]
            documents += self.from_chart
        changed = [document.object for document in documents] != [
            document.object for document in self.documents
        ]
        if changed:
            self.documents = documents
        return changed

    @property
    def declared(self) -> Settings:
        """Only the backends and controllers of the command line."""
        return Settings(backends=self._backends, controllers=self._controllers)

    def undeclared(self) -> "Policies":
        """A copy without the backends and controllers of the command line."""
        other = copy.copy(self)
        other._backends, other._controllers, other._current = (), (), None
        return other

    def pin(self, cluster: Cluster) -> None:
        """Ignore policies that the cluster gains from now on.

        Files under check stand in for the cluster, but their author must not exempt them by adding
        a policy to the files.
        """
        self._stored, self._pinned = cluster.view(STORED_POLICIES), True

    def deny_only_once_read(self) -> None:
        """Warn instead of denying until the stored policies have been read.

        They may hold an exception or observe mode, so a denial would rest on a guess. Guards stay,
        and so do mutations: without them shadows would get no copies, and Pods no model.
        """
        self._lenient = True

    @property
    def ever_read(self) -> bool:
        return self._stored is not None

    def in_force(self, cluster: Cluster) -> PolicySet:
        """While the stored policies cannot be read, the last ones stay."""
        stored = None if self._pinned else cluster.view(STORED_POLICIES)
        if stored is None:
            stored = self._stored
        else:
            self._stored = stored
        current, documents = self._current, self.documents
        if current is None or current[0] is not stored or current[1] is not documents:
            everything = [*(stored or ()), *(document.object for document in documents)]
            by_name = {name_of(obj): obj for obj in everything}
            policies = PolicySet(by_name.values(), self._rules, self._backends, self._controllers)
            current = self._current = (stored, documents, policies)
        return current[2]

    def settings_for(self, namespace: str, cluster: Cluster) -> Settings:
        settings = self.in_force(cluster).settings_for(namespace, cluster, self._clock())
        if self.ever_read or not self._lenient:
            return settings
        return replace(settings, lenient=True)

    def doubts(self, namespaces: Iterable[str], cluster: Cluster) -> Iterator[str]:
        """Remarks on what was skipped. Files seldom hold their Namespace, and a policy that selects
        by its labels must not drop out silently.
        """
        for policy in self.in_force(cluster).policies:
            skipped = "is skipped" if policy.usable else "suspends the whole policy"
            for flaw in policy.flaws:
                yield f"ServingPolicy {policy.name!r} has an entry that {skipped}: {flaw}"
        left_out: dict[str, list[str]] = {}
        for namespace in sorted(set(namespaces) - {""}):
            for name in self.in_force(cluster).unselected_in_doubt(namespace, cluster):
                left_out.setdefault(name, []).append(namespace)
        for name, places in left_out.items():
            yield (
                f"ServingPolicy {name!r} is not applied in {quoted(places)}: it selects namespaces"
                " by their labels, and no such Namespace was given"
            )


def policies_in(
    paths: Sequence[str], rules: Mapping[str, Rule]
) -> tuple[list[Document], list[FileProblem]]:
    """The ServingPolicies in files or folders, and all that is wrong with them."""
    documents: list[Document] = []
    problems: list[FileProblem] = []
    for path in dict.fromkeys(paths):
        inputs = read_paths([path])
        found = [
            document
            for document in inputs.documents
            if kind_of(document.object) == SERVING_POLICY.kind
        ]
        if not found and not inputs.problems:
            kinds = sorted({text(document.object, "kind") for document in inputs.documents})
            instead = f", only {', '.join(kinds)}" if kinds else ""
            problems.append(FileProblem(path, 0, f"no ServingPolicy of servegate.io here{instead}"))
        documents += found
        problems += inputs.problems
    custom = {rule_id for document in documents for rule_id in custom_ids(document.object)}
    for document in documents:
        if not name_of(document.object):
            cause = "a ServingPolicy needs a metadata.name"
            problems.append(FileProblem(document.file, document.line_of(), cause))
        policy = read_policy(document.object, rules, custom)
        problems += [
            FileProblem(document.file, document.line_of(flaw.path), str(flaw))
            for flaw in (*policy.flaws, *(Flaw(str(at), MISSING) for at in policy.uncompiled))
        ]
    return documents, problems
