"""Which objects concern us, also in text that cannot be parsed."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace

from servegate.documents.read import Document
from servegate.engine.cluster import Index, Need, Origin, Resource, expand
from servegate.engine.kinds import DEPLOYMENT
from servegate.engine.rule import Rule
from servegate.engine.store import NODE_KIND
from servegate.objects.raw import Json, kind_of, name_of, namespace_of
from servegate.objects.syntax import is_dns_label
from servegate.objects.wording import quoted
from servegate.platform.ingress.system import SYSTEM as INGRESS
from servegate.systems.catalog import KINDS, SYSTEMS

# An indented `kind` is mostly a reference, as in an autoscaler, unless `metadata` follows.
_KIND = re.compile(
    r"""^(?:\{\{.*?\}\})?["']?kind["']?[ \t]*:(.*)"""
    r"""|\bkind["']?[ \t]*:([^\n,]{0,200}+),?\s*+(?:["']?apiVersion[^\n,]*+,?\s*+)?["']?metadata""",
    re.MULTILINE,
)
_LITERAL_GROUP = re.compile(r"""^apiVersion: *["']?([\w.-]+\.[\w.-]+)/v""", re.MULTILINE)


def kinds_in(content: str) -> set[str]:
    """The words that may be the kind of an object in this text."""
    return {word for match in _KIND.findall(content) for word in re.findall(r"\w+", "".join(match))}


class Kinds:
    def __init__(self, rules: Iterable[Rule], needs: Iterable[Need], namespace: str) -> None:
        # The schema rules are on every kind that is read, such as Roles and Applications.
        own_rules = (rule for rule in rules if not rule.id.startswith("schema-"))
        with_rules = dict.fromkeys(on for rule in own_rules for on in rule.on)
        # Built-in kinds are checked only for the sake of the others, and are no reason to build.
        self.checked = [resource for resource in with_rules if resource.has_crd]
        # The systems' own kinds, without the routes. Leaving one unchecked makes a run incomplete.
        own = {kind for system in SYSTEMS if system is not INGRESS for kind in system.kinds}
        self.ours = [resource for resource in self.checked if resource in own]
        needed = dict.fromkeys(expand(needs))
        self.read = [*with_rules, *(need for need in needed if isinstance(need, Resource))]
        self.every_name = frozenset(resource.kind.name for resource in self.read)
        # The namespace of objects that name none.
        self.namespace = namespace
        self._ours = {resource.kind for resource in self.ours}
        self._read = {(resource.kind, resource.only) for resource in self.read} | {(NODE_KIND, "")}
        self._unscoped = {resource.kind for resource in self.read if not resource.namespaced} | {
            NODE_KIND
        }
        self._platform = {
            (resource.kind, resource.only)
            for resource in self.read
            if resource.origin is not Origin.APPLICATION and not resource.live
        } | {(NODE_KIND, "")}
        indexes = (index for index in needed if isinstance(index, Index))
        self._controllers = {index for index in indexes if index.resource is DEPLOYMENT}

    def is_platform(self, obj: Json) -> bool:
        """Whether an object serves every application, whoever names it."""
        kind = kind_of(obj)
        if kind == DEPLOYMENT.kind:
            return any(list(index.keys(obj)) for index in self._controllers)
        return (kind, "") in self._platform or (kind, name_of(obj)) in self._platform

    def is_ours(self, obj: Json) -> bool:
        return kind_of(obj) in self._ours

    def is_read(self, obj: Json) -> bool:
        kind = kind_of(obj)
        return (kind, "") in self._read or (kind, name_of(obj)) in self._read

    def namespace_of(self, obj: Json) -> str:
        return "" if kind_of(obj) in self._unscoped else namespace_of(obj) or self.namespace

    def deployed_to(self, namespace: str, document: Document) -> Document:
        """The document with a sync tool's destination, if that decides the object's namespace."""
        is_open = (
            not namespace_of(document.object) and kind_of(document.object) not in self._unscoped
        )
        return (
            replace(document, destination=namespace)
            if is_open and is_dns_label(namespace)
            else document
        )


def not_checked(kinds: set[str]) -> str:
    return quoted(sorted(kinds)).replace("'", "") + " not checked"


def kinds_held(resources: Iterable[Resource], content: str) -> set[str]:
    """The names of those kinds of which the text seems to hold an object, even misspelt."""
    words = kinds_in(content)
    # One real kind is no misspelling of another.
    names = {resource.kind.name for resource in KINDS}
    # Other projects have a Rollout and a Canary too.
    foreign = bool(_LITERAL_GROUP.search(content))
    return {
        kind.name
        for kind in {resource.kind for resource in resources}
        if (
            difflib.get_close_matches(kind.name, words - (names - {kind.name}), cutoff=0.9)
            if kind.group and kind.group in content
            else kind.name in words and not foreign
        )
    }
