"""A live cluster read once, by paged lists: a call per kind and page, never per object."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from servegate.engine import budget
from servegate.engine.cluster import Need, Resource, Served, Unreadable, expand
from servegate.engine.kinds import NAMESPACE, OWN_WEBHOOKS
from servegate.engine.rule import Rule
from servegate.engine.store import Store
from servegate.errors import InputError
from servegate.kube.client import ApiError, Client, OtherVersion
from servegate.kube.prefetch import side_by_side
from servegate.objects.raw import LAST_APPLIED, Json, annotations_of, name_of, text
from servegate.results import FORBIDDEN
from servegate.schemas.installed import DEFINITIONS, OF_THE_CLUSTER, row_from
from servegate.schemas.pruned import vanished

# The operator keeps a second copy of each Deployment in this annotation.
_SELDONS_COPY = "seldon.io/last-applied"
# Each kind that is being listed holds two pages in memory.
_KINDS_AT_ONCE = 3

# Called with the step under way, and how many of its objects are done. Each step starts with 0.
Progress = Callable[[str, int], None]


def subjects_of(rules: Iterable[Rule]) -> list[Resource]:
    """The resources that rules are on."""
    return sorted({resource for rule in rules for resource in rule.on}, key=str)


class Inventory(Store):
    """A Store filled from a cluster. Making one raises ApiError if the API server does not answer.

    What could not be listed is named in `unread`, and raises Unreadable in the rules that read it.
    With a namespace, `objects` keeps to it; needs are still read everywhere, since a controller or
    a Gateway lives in another.
    """

    def __init__(
        self,
        api: Client,
        needs: Iterable[Need],
        namespace: str = "",
        progress: Progress = lambda step, count: None,
        later: Iterable[Need] = (),
        left_out: Collection[Resource] = (),
    ) -> None:
        """The needs in `later` are declared, but stay unreadable until they are passed to `read`.

        The kinds that are `left_out` read as empty.
        """
        self.left_out = left_out
        needs = [NAMESPACE, *needs]
        super().__init__([*needs, *later])
        self._asked: set[Need] = set()
        self._definitions: dict[str, Json | ApiError | None] = {}
        # A Store drops the last-applied annotation. It is kept here for the few objects that lack
        # fields which it shows.
        self._last_applied: dict[str, str] = {}
        self.api, self.namespace, self.progress = api, namespace, progress
        # Why each resource could not be read, by its name.
        self.unread: dict[str, str] = {}
        # The resources that we may list only in the audited namespace.
        self._confined: set[Resource] = set()
        # A server that is down or refuses our credentials is one error, not one for each kind.
        api.discover(NAMESPACE)
        for resource in self.resources:
            self.fail(resource, f"{resource} were not read")
        self.read([NAMESPACE])
        self._insist_on_namespace()
        self.read(needs)

    def read(self, needs: Iterable[Need]) -> None:
        """Read the needs that have not been read yet."""
        due = [need for need in dict.fromkeys(expand(needs)) if need not in self._asked]
        self._asked.update(due)
        resources = [resource for resource in due if isinstance(resource, Resource)]
        side_by_side(self._fill, resources, _KINDS_AT_ONCE)
        # In an order that does not depend on which list ended first.
        for name in filter(self.unread.__contains__, map(str, resources)):
            self.unread[name] = self.unread.pop(name)
        for need in due:
            if isinstance(need, Served):
                self._discover(need.resource)

    def objects(self, resources: Iterable[Resource]) -> Iterator[Json]:
        """The stored objects. Those that no rule reads back pass through without being kept."""
        for resource in resources:
            try:
                if resource in self._asked:
                    scope = self.namespace if resource.namespaced else ""
                    found = self.scan(resource, scope or None)
                else:
                    found = self._listed(resource, self.namespace)
                for obj in self._counted(f"Checking {resource}", found):
                    if applied := self._last_applied.get(text(obj, "metadata", "uid")):
                        annotations_of(obj)[LAST_APPLIED] = applied
                    yield obj
            except Unreadable as error:
                self.unread.setdefault(str(resource), why_unread(error))

    def namespaces(self) -> list[str]:
        """The names of the namespaces. Empty if we may not list them."""
        return [] if str(NAMESPACE) in self.unread else list(map(name_of, self.scan(NAMESPACE)))

    def get(self, resource: Resource, namespace: str, name: str) -> Json | None:
        self._insist_on_sight(resource, name if resource is NAMESPACE else namespace)
        return super().get(resource, namespace, name)

    def fetch(self, resource: Resource, namespace: str, name: str) -> Json | None:
        """A CRD can weigh megabytes, so each is read once, and only when it is asked for."""
        if resource is OWN_WEBHOOKS:
            if isinstance(self._own_webhooks, ApiError):
                raise Unreadable(f"cannot get {resource}: {why_unread(self._own_webhooks)}")
            return self._own_webhooks
        if resource is not DEFINITIONS:
            return super().fetch(resource, namespace, name)
        if name not in self._definitions:
            try:
                crd = budget.meter.exempt(self.api.get, resource, "", name)
                self._definitions[name] = crd and row_from(crd, OF_THE_CLUSTER)
            except ApiError as error:
                self._definitions[name] = error
        if isinstance(found := self._definitions[name], ApiError):
            raise Unreadable(f"cannot get the CRD {name}: {why_unread(found)}")
        return found

    def kubernetes_version(self) -> str:
        return self._version

    @cached_property
    def _version(self) -> str:
        return budget.meter.exempt(self.api.version)

    @cached_property
    def _own_webhooks(self) -> Json | ApiError | None:
        try:
            return budget.meter.exempt(self.api.get, OWN_WEBHOOKS, "", OWN_WEBHOOKS.only)
        except ApiError as error:
            return error

    def scan(self, resource: Resource, namespace: str | None = None) -> Iterator[Json]:
        self._insist_on_sight(resource, namespace)
        return super().scan(resource, namespace)

    def _insist_on_sight(self, resource: Resource, namespace: str | None) -> None:
        if resource in self._confined and namespace != self.namespace:
            raise Unreadable(f"cannot list {resource} outside namespace {self.namespace}")

    def _insist_on_namespace(self) -> None:
        """A misspelt namespace must not look clean."""
        known = self.namespace and str(NAMESPACE) not in self.unread
        if known and self.get(NAMESPACE, "", self.namespace) is None:
            raise InputError(f"the cluster has no namespace {self.namespace!r}")

    def _discover(self, resource: Resource) -> None:
        try:
            if str(resource) not in self.served:
                self.served[str(resource)] = bool(self.api.discover(resource))
        except OtherVersion:
            self.served[str(resource)] = True
        except ApiError as error:
            self.unread[str(resource)] = why_unread(error)

    def _fill(self, resource: Resource) -> None:
        if resource.live:
            self.fail(resource, f"{resource} are read only at admission")
            return
        try:
            self.replace(resource, self._counted(f"Reading {resource}", self._listed(resource, "")))
        except ApiError as error:
            self.unread[str(resource)] = why_unread(error)
            self.fail(resource, f"cannot list {resource}")
            if (
                error.status == 403
                and self.namespace
                and (resource.namespaced or resource is NAMESPACE)
            ):
                self._fill_own_namespace(resource)

    def _fill_own_namespace(self, resource: Resource) -> None:
        try:
            if resource is NAMESPACE:
                # Kubernetes' `view` role lets its holder get the namespace that it is bound in.
                self.replace(resource, filter(None, [self.api.get(resource, "", self.namespace)]))
            else:
                self.replace(resource, self._listed(resource, self.namespace))
        except ApiError:
            return
        self._confined.add(resource)
        self.unread[str(resource)] = f"{FORBIDDEN} outside namespace {self.namespace}"

    def _listed(self, resource: Resource, namespace: str) -> Iterator[Json]:
        served = self.served[str(resource)] = bool(self.api.discover(resource))
        if served and resource not in self.left_out:
            for obj in self.api.list(resource, namespace, labels=resource.label, resume=True):
                annotations_of(obj).pop(_SELDONS_COPY, None)
                if resource.admitted and vanished(obj):
                    uid = text(obj, "metadata", "uid")
                    self._last_applied[uid] = annotations_of(obj)[LAST_APPLIED]
                yield obj

    def _counted(self, step: str, objects: Iterable[Json]) -> Iterator[Json]:
        self.progress(step, 0)
        for count, obj in enumerate(objects, 1):
            if count % 100 == 0:
                self.progress(step, count)
            yield obj


def why_unread(error: Unreadable) -> str:
    return FORBIDDEN if isinstance(error, ApiError) and error.status == 403 else str(error)
