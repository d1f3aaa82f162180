"""A policy as the engine sees it: already merged, for one namespace, at one moment."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from servegate.engine.cluster import Cluster
from servegate.engine.evidence import Release
from servegate.engine.findings import Action
from servegate.engine.objects import Json, kind_of
from servegate.engine.resources import SERVING_POLICY

if TYPE_CHECKING:
    from servegate.engine.rule import Rule


class Mode(StrEnum):
    ENFORCE = "enforce"
    OBSERVE = "observe"  # deny and patch nothing; warn of what would have been done
    STRICT = "strict"  # deny old findings too, when the spec changes


class DeclaredBackend(NamedTuple):
    name: str
    version: str
    # Completes "declared ...", such as "by --backend".
    source: str


class ExceptionInForce(NamedTuple):
    rule: str
    # Empty matches any kind; the name may hold shell wildcards.
    kind: str
    name: str
    # Completes "excepted ...", with the policy, the expiry and the reason.
    note: str


@dataclass(frozen=True)
class Settings:
    mode: Mode = Mode.ENFORCE
    # The built-in rules that later releases added do not run. Empty for all of them.
    rules_as_of: str = ""
    backends: tuple[DeclaredBackend, ...] = ()
    # The declared releases of controllers.
    controllers: tuple[Release, ...] = ()
    # By rule id; only what a policy has set.
    actions: Mapping[str, Action] = field(default_factory=dict)
    params: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # All of them, or a search for those that may cover a rule and an object's name.
    exceptions: tuple[ExceptionInForce, ...] | Callable[[str, str], Iterable[ExceptionInForce]] = ()
    custom_rules: tuple["Rule", ...] = ()
    # Seconds since the epoch, for the rules that check policies; others have no use for a clock.
    now: float = 0

    def declared(self, backend: str) -> DeclaredBackend | None:
        return next((each for each in self.backends if each.name == backend), None)

    def release(self, observed: Release) -> Release:
        """The release that is declared of the same project, or else this one."""
        for each in self.controllers:
            if each.project is observed.project:
                return each
        return observed

    def exception(self, rule: str, kind: str, name: str) -> ExceptionInForce | None:
        for each in self.exceptions(rule, name) if callable(self.exceptions) else self.exceptions:
            if each.rule == rule and each.kind in ("", kind) and fnmatchcase(name, each.name):
                return each
        return None

    def for_object(self, obj: Json) -> "Settings":
        """No policy decides how policies are checked, so that none can lock itself in."""
        if obj.get("kind") != SERVING_POLICY.kind.name or kind_of(obj) != SERVING_POLICY.kind:
            return self
        return Settings(rules_as_of=self.rules_as_of, custom_rules=self.custom_rules, now=self.now)

    def settings_for(self, namespace: str, cluster: Cluster) -> "Settings":
        """Plain settings are the policy that is the same everywhere."""
        return self


class Policy(Protocol):
    def settings_for(self, namespace: str, cluster: Cluster) -> Settings: ...
