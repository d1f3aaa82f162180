"""Releases as ranges."""

import pytest

from servegate.errors import InputError
from servegate.objects.versions import Feature, Project, releases
from servegate.systems.controllers import parse_controller

TOOL = Project("tool", "Tool", releases("1.0.7 1.1.1 1.7.2 1.8.4 1.9.1"))
FIXED = Feature(since=(1, 8, 3))
OLD_WAY = Feature(until=(1, 7, 0))
NOT_YET = Feature(since=(1, 10, 0))


def answer(release, feature):
    assert not (release.has(feature) and release.lacks(feature))
    return "has" if release.has(feature) else "lacks" if release.lacks(feature) else "unsure"


@pytest.mark.parametrize(
    ("written", "number", "answers"),
    [
        (["v1.8.3"], "1.8.3", "has lacks lacks"),
        (["1.8.2-distroless"], "1.8.2", "lacks lacks lacks"),
        (["1.0.7"], "1.0.7", "lacks has lacks"),
        (["1.9.4"], "1.9.4", "has lacks lacks"),
        (["1.8"], "1.8", "unsure lacks lacks"),
        (["1.8", "1.8.4"], "1.8.4", "has lacks lacks"),
        (["1.8.0", "1.8"], "1.8.0", "lacks lacks lacks"),
        (["1.9.1", "1.1.0"], "1.1.0 or 1.9.1", "unsure unsure lacks"),
        (["1.0.42", "1.7.2"], "1.7.2", "lacks lacks lacks"),
        (["1.12.0"], "1.12.0", "has lacks unsure"),
        *(
            ([tag], "", "unsure unsure unsure")
            for tag in ("1.0.42", "1.3.0", "0.1.0", "2.0.0", "2026.1.5", "1.9.417", "latest", "")
        ),
    ],
)
def test_what_holds_for_all_of_the_range(written, number, answers):
    release = TOOL.observed("a Deployment", *written)
    assert release.number == number
    assert " ".join(answer(release, each) for each in (FIXED, OLD_WAY, NOT_YET)) == answers


def test_one_unknown_makes_either_unknown():
    known = TOOL.observed("a Deployment", "1.9.1")
    assert not (known | TOOL.unknown()).known
    assert not (TOOL.unknown() | known).known


def test_only_a_release_past_the_table_has_a_caveat():
    assert (
        "1.12.0 (a Deployment) is newer than 1.9.1"
        in TOOL.observed("a Deployment", "1.12.0").caveat
    )
    assert "newer" in TOOL.declared("2.0", "by a flag").caveat
    assert not TOOL.observed("a Deployment", "1.9.3").caveat
    assert not TOOL.unknown().caveat


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("kserv@0.15", "did you mean 'kserve'"),
        ("kserve", "as in kserve@0.20.0"),
        ("flagger@x", "'x'"),
    ],
)
def test_a_bad_declaration_names_the_cause(written, words):
    with pytest.raises(InputError, match=words):
        parse_controller(written, "by --controller")
