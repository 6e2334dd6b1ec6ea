import numpy as np
import pytest

from credband.decisions.expressions import parse_term
from credband.decisions.space import Space
from credband.errors import InputError

COLUMNS = {
    "a": 2.0,
    "a b": 3.0,
    "dose (mg/l)": 5.0,
    "x-1": 7.0,
    "2020": 11.0,
    "e": 13.0,
    "in": 17.0,
}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a b/a", 1.5),
        ("A + 2*Dose (mg/l)", 12),
        ("x-1 - 1", 6),
        ("`2020` + 2020", 2031),
        ("2020", 11),
        ("1e2 + e + in", 130),
        ("-sqrt(a^4) + abs(\N{MINUS SIGN}1)", -3),
        ("9**9**9**9 * a", np.inf),
    ],
)
def test_formulas(text, value):
    assert parse_term(text, COLUMNS)(COLUMNS) == value


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "a.real",
        "[a]",
        "a if a else a",
        "lambda: 1",
        "a +",
        "",
        "'a'",
        "nope",
        "-" * 900 + "a",
        "(" * 900,
        "a\0",
        "1j",
        "9" * 400,
    ],
    ids=lambda text: text[:12],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="Cannot read"):
        parse_term(text, COLUMNS)


def sampled(model, **space):
    space = Space([model], **space)
    points = space.points(space.sample(256, np.random.default_rng(0)))
    return space.rows(space.require_feasible(points))


def test_a_sample_fills_the_training_ranges_with_values_of_each_kind(process, lab):
    rows = sampled(process)
    assert (rows.a.min(), rows.a.max()) == pytest.approx((lab.a.min(), lab.a.max()), abs=1e-4)
    assert sorted(set(rows.layers)) == list(range(1, 9)) and rows.layers.dtype.kind == "i"
    assert set(rows.kind) == set(lab.kind)
    assert sampled(process, vary={"layers": "1.5:3"}).layers.nunique() > 100


def test_points_are_moved_onto_equalities_and_inequalities(process):
    where = ["a + b b + idle = 1", "0.5 <= a/idle <= 2", "kind != 'tin'", "layers < 4"]
    rows = sampled(process, where=where)
    np.testing.assert_allclose(rows.a + rows["b b"] + rows.idle, 1, rtol=1e-8)
    assert len(rows) > 100 and (rows.a / rows.idle).between(0.5, 2).all()
    assert set(rows.kind) == {"steel", "brass"} and set(rows.layers) == {1, 2, 3}
    assert np.mean(rows.a == rows.a.round(4)) > 0.8


def test_an_equality_holds_with_a_whole_number_in_it(process):
    rows = sampled(process, where="layers + 4*a == 6.5", fix={"KIND": "Tin"})
    np.testing.assert_allclose(rows.layers + 4 * rows.a, 6.5)
    assert set(rows.layers) == {3, 4, 5, 6} and set(rows.kind) == {"tin"}


def test_dates_and_times_are_given_as_the_table_gave_them(blend):
    rows = sampled(
        blend, vary={"day": "01/03/2024:03/03/2024", "hour": "08:00:09:00"}, fix={"new": "yes"}
    )
    assert set(rows.day) == {"2024-03-01", "2024-03-02", "2024-03-03"} and set(rows.new) == {"true"}
    assert (rows.hour.min(), rows.hour.max()) == ("08:00:00", "09:00:00")


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"vary": {"layer": (1, 2)}}, "Did you mean 'layers'"),
        ({"vary": {"a": (1, 0)}}, "lowest and highest"),
        ({"vary": {"a": "0.5"}}, "100:500"),
        ({"vary": {"a": (0, np.inf)}}, "finite"),
        ({"vary": ["a"]}, "as a dict"),
        ({"fix": {"a": "much"}}, "needs a number"),
        ({"fix": {"kind": "steal"}}, "Did you mean 'steel'"),
        ({"fix": {"a": 1}, "vary": {"a": (0, 1)}}, "both"),
        ({"where": "a"}, "one comparison"),
        ({"where": "kind > 1"}, "a label with =="),
        ({"where": "kind == tin"}, "label in quotes"),
        ({"where": "y > 1"}, "no column 'y'"),
        ({"where": ["a > 0.1", "a + idle = 5"]}, "No row meets 'a . idle = 5'"),
        ({"where": "a<" * 900 + "a"}, "comparisons: 900 is past the limit of 50"),
        ({"where": ["a < 1"] * 100_000}, "past the limit of 50"),
        ({"where": ["+".join("a" * 90) + " < 99"] * 6}, "past the limit of 1,000"),
        ({"where": "a / (idle - idle) < 1"}, "No row meets"),
    ],
)
def test_a_bad_space_is_refused_with_its_cause(process, space, cause):
    with pytest.raises(InputError, match=cause):
        sampled(process, **space)
