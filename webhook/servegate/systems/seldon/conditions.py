"""What the API server can tell of a SeldonDeployment's shadows before it calls us, in CEL."""

from servegate.engine.registration import any_of, given, has_key, list_at, too_long, value_at
from servegate.systems.seldon.model import AMBASSADOR_CONFIG, MARKER, SHADOW_LABEL

_NOW = list_at("object.spec.predictors")
_BEFORE = list_at("oldObject.spec.predictors")
_FLAGGED = f"{value_at('p.shadow')} == true"
_MARKED = has_key("p.annotations", MARKER)
_SEVERAL_FLAGGED = f"now.filter(p, {_FLAGGED}).size() > 1"


def _was_marked(condition: str) -> str:
    """A predictor `p` that meets the condition has the name of a stored one with the marker."""
    same_name = f"now.exists(p, {value_at('p.name')} == {value_at('o.name')} && {condition})"
    found = any_of(too_long("now", "before"), same_name)
    marked = has_key("o.annotations", MARKER)
    return given(f"before.exists(o, {marked} && {found})", before=_BEFORE)


SEVERAL_FLAGGED = given(_SEVERAL_FLAGGED, now=_NOW)

_HAS_TRAFFIC = f"type({value_at('p.traffic')}) == int && p.traffic > 0"
_COULD_EXPOSE = any_of(
    _SEVERAL_FLAGGED,
    f"now.exists(p, {_MARKED})",
    _was_marked(f"!({_FLAGGED}) && !({_HAS_TRAFFIC})"),
)
# A new spec, in which a shadow could answer users unless we look.
GUARDED = (
    "!has(object.metadata.deletionTimestamp) &&"
    " (oldObject == null || object.?spec != oldObject.?spec) &&"
    f" {given(_COULD_EXPOSE, now=_NOW)}"
)

_AS_DEMOTED = (
    f"!({_FLAGGED}) && '{AMBASSADOR_CONFIG}' in p.annotations &&"
    f" {has_key('p.labels', SHADOW_LABEL)} && p.labels['{SHADOW_LABEL}'] == 'true'"
)
_LONE_BELOW_100 = given(
    f"live.size() == 1 && live.exists(p, {value_at('p.traffic')} != 100)",
    live=f"now.filter(p, !({_FLAGGED}) && !{_MARKED})",
)
# False for at most one shadow, and for several in the form that demotion leaves.
TO_READMIT = given(
    any_of(
        too_long("now"),
        _SEVERAL_FLAGGED,
        f"now.exists(p, {_MARKED} && (!({_AS_DEMOTED}) || {_LONE_BELOW_100}))",
        _was_marked(f"!{_MARKED}"),
    ),
    now=_NOW,
)
