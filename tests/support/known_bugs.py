"""The fixtures of known bugs, in tests/rules/known_bugs/<system>.yaml.

`objects` are healthy. Under `bugs`, an entry's `triggers` and `spares` each change them: a key is a
path in the first object of the entry's kind, or `Kind:path` in the first of another kind, or
`Kind/name:path`, and null removes the field. `spares`, and any further `spares-...`, changes what
`triggers` has made. An entry without `when` needs none.
"""

from functools import cache

import yaml

from servegate.objects.paths import parse_path
from servegate.objects.raw import clone
from tests.support.engine import ROOT

FOLDER = ROOT / "tests/rules/known_bugs"


@cache
def fixtures():
    files = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in FOLDER.glob("*.yaml")]
    return {key: (file["objects"], case) for file in files for key, case in file["bugs"].items()}


def objects_of(rule, *changes):
    """The object that the entry is about comes first."""
    healthy, case = fixtures()[rule.id]
    objects = sorted(clone(healthy), key=lambda obj: obj["kind"] != rule.on[0].kind.name)
    for name in changes:
        for written, value in case[name].items():
            kind, _, path = written.rpartition(":")
            place = next(
                obj
                for obj in objects
                if kind in ("", obj["kind"], f"{obj['kind']}/{obj['metadata']['name']}")
            )
            *above, last = parse_path(path)
            for key in above:
                place = place[key] if isinstance(key, int) else place.setdefault(key, {})
            if value is None:
                del place[last]
            else:
                place[last] = clone(value)
    return objects
