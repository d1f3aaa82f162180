"""CEL in its real sandbox."""

import pytest

from servegate.engine import budget
from servegate.limits.meter import CpuMeter
from servegate.policy import cel, cel_linear

LONG = {"env": [{"name": f"V{n}"} for n in range(8000)], "text": "a" * 100_000}


@pytest.fixture(scope="module")
def holds():
    meter = CpuMeter()

    def evaluate(source, obj=LONG, seconds=20):
        return meter.within(seconds, cel.compile_condition(source), cel.bind(obj, None, {}))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "meter", meter)
        yield evaluate
    for process in meter._sandboxes._idle:
        process.communicate()


def test_a_long_list_gets_its_right_verdict(holds):
    unique = "object.env.map(e, e.name).distinct().size() == object.env.size()"
    assert holds(unique)
    assert not holds(unique, {"env": [*LONG["env"], {"name": "V7"}]})
    assert holds("object.env.filter(e, e.name != 'V1').size() == 7999")


@pytest.mark.parametrize(
    ("source", "seconds"),
    [
        ("object.text.replace('a', object.text).size() > 0", 20),
        ("object.env.all(e, e in object.env)", 0.1),
        ("object.env.all(e, lists.range(9000).sort().size() > 0)", 0.1),
    ],
)
def test_a_costly_expression_is_stopped_and_the_next_one_runs(holds, source, seconds):
    with pytest.raises(budget.OverBudget):
        holds(source, seconds=seconds)
    assert holds("object.env[1].name == 'V1'")


def test_an_error_comes_back_with_its_cause(holds):
    with pytest.raises(cel.CelError, match="absent"):
        holds("object.env.map(e, e.absent).size() > 0", {"env": LONG["env"][:900]})


@pytest.mark.parametrize(
    "source",
    [
        "object.l.map(x, [x, [x]]) == [[1, [1]], [2, [2]], [1, [1]]]",
        "object.l.map(x, x > 1, (x + 1) * 2) == [6]",
        "object.l.filter(x, object.l.filter(y, y == x).size() > 1).distinct() == [1]",
        """object.l.map(x, ').map(' + "\\")" + r'\\d(').distinct() // (\n .size() == 1""",
        "object.mixed.map(x, type(x)) == [double, null_type, bool, map, list, string]",
        "[].map(x, x) == []",
        "[1u].map(x, type(x)) == [uint]",
    ],
)
def test_rewriting_keeps_the_meaning(source):
    variables = cel.bind({"l": [1, 2, 1], "mixed": [1.0, None, True, {"a": 1}, [], ""]}, None, {})
    assert cel._evaluate(source, variables)
    assert cel._evaluate(cel_linear.rewritten(source), variables)
