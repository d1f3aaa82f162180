"""Which objects concern us, also in text that cannot be parsed."""

import difflib
import re
from collections.abc import Callable, Iterable

from servegate.engine.cluster import Resource
from servegate.engine.objects import Json, kind_of, name_of, namespace_of

# An indented `kind` is mostly a reference, as in an autoscaler, unless `metadata` follows.
_KIND = re.compile(
    r"""^(?:\{\{.*?\}\})?["']?kind["']?[ \t]*:(.*)"""
    r"""|\bkind["']?[ \t]*:([^\n,]{0,200}+),?\s*+(?:["']?apiVersion[^\n,]*+,?\s*+)?["']?metadata""",
    re.MULTILINE,
)
_BUILT_IN = ("", "apps", "networking.k8s.io")
_LITERAL_GROUP = re.compile(r"""^apiVersion: *["']?([\w.-]+\.[\w.-]+)/v""", re.MULTILINE)


def kinds_in(content: str) -> set[str]:
    """The words that may be the kind of an object in this text."""
    return {word for match in _KIND.findall(content) for word in re.findall(r"\w+", "".join(match))}


class Kinds:
    def __init__(
        self,
        ours: Iterable[Resource],
        judged: Iterable[Resource],
        read: Iterable[Resource],
        is_platform: Callable[[Json], bool],
        namespace: str,
    ) -> None:
        # The four systems' own kinds. To leave one unchecked makes a run incomplete.
        self.ours = list(ours)
        # With the routes that have rules. Built-in kinds are judged only for the sake of ours.
        self.judged = [each for each in (*self.ours, *judged) if each.kind.group not in _BUILT_IN]
        self.read = [*self.ours, *judged, *read]
        # Whether an object serves every application, whoever names it.
        self.is_platform = is_platform
        # Of the objects that name none.
        self.namespace = namespace
        self._ours = {each.kind for each in self.ours}
        self._read = {(each.kind, each.only) for each in self.read}
        self._unscoped = {each.kind for each in self.read if not each.namespaced}

    def is_ours(self, obj: Json) -> bool:
        return kind_of(obj) in self._ours

    def is_read(self, obj: Json) -> bool:
        kind = kind_of(obj)
        return (kind, "") in self._read or (kind, name_of(obj)) in self._read

    def namespace_of(self, obj: Json) -> str:
        return "" if kind_of(obj) in self._unscoped else namespace_of(obj) or self.namespace


def held(resources: Iterable[Resource], content: str) -> set[str]:
    """The names of those kinds of which the text seems to hold an object, even misspelt."""
    words = kinds_in(content)
    # Other projects have a Rollout and a Canary too.
    foreign = bool(_LITERAL_GROUP.search(content))
    return {
        kind.name
        for kind in {each.kind for each in resources}
        if (
            difflib.get_close_matches(kind.name, words, cutoff=0.9)
            if kind.group and kind.group in content
            else kind.name in words and not foreign
        )
    }
