"""Release 0.2 wrote the surface and the baseline in 0.2/."""

import pytest

from tests.compatibility import surface
from tests.support.command import run
from tests.support.engine import ENGINE

KEPT = surface.KEPT.with_name("0.2")


@pytest.mark.parametrize("section", ["flags", "rules", "values", "fields"])
def test_nothing_has_gone(section):
    assert not surface.recorded(section, "0.2") - set(getattr(surface, section)())


def test_its_rules_claim_to_be_of_it():
    ids = {line.split()[0] for line in surface.recorded("rules", "0.2")}
    assert ids <= {rule.id for rule in ENGINE.as_of("0.2").rules}


def test_its_baseline_still_covers_what_it_recorded():
    checking = ("check", KEPT / "known.yaml")
    assert run(*checking).exit_code == 1
    assert run(*checking, "--baseline", KEPT / "baseline.json").exit_code == 0
