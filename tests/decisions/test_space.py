import numpy as np
import pandas as pd
import pytest

import credband
from credband.decisions.expressions import parse_term
from credband.decisions.space import Space
from credband.decisions.tolerances import Tolerances
from credband.errors import InputError
from credband.features.totals import find_totals
from credband.problem import SearchProblem, gather_problem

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
    space = Space([model], SearchProblem.checked(space))
    points = space.points(space.sample(256, np.random.default_rng(0)))
    return space.rows(space.feasible(points))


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


@pytest.mark.parametrize("levels", ["0.2,0.7,0.4", {0.7, 0.2, 0.4}, [0.2, 0.4, 0.7]])
def test_levels_are_listed_in_any_of_three_ways(process, levels):
    rows = sampled(process, vary={"a": levels, "layers": {2, 5}, "kind": ["Tin", "gold"]})
    assert (set(rows.a), set(rows.layers)) == ({0.2, 0.4, 0.7}, {2, 5})
    assert set(rows.kind) == {"tin", "gold"}


def test_a_range_over_decades_is_sampled_and_rounded_on_a_log_scale(process):
    a = sampled(process, vary={"a": (1e-6, 1)}).a
    assert np.histogram(np.log10(a), range(-6, 1))[0].min() > 35
    assert a.tolist() == [float(f"{value:.3g}") for value in a]


def test_keywords_set_a_files_columns_anew_but_take_no_constraint_away(tmp_path):
    path = tmp_path / "space.toml"
    path.write_text('where="a<1"\nmaximise="y"\nconfidence=0.8\n[vary]\na=[0,2]\nb=[1,3]')
    found = gather_problem(path, {"fix": {"A": 0.5}, "where": "b>2", "match": "y=1", "vary": None})
    assert (found.vary, found.fix, found.where) == ({"b": [1, 3]}, {"A": 0.5}, ("a<1", "b>2"))
    assert (found.maximise, found.match, found.confidence) == ((), "y=1", 0.8)
    for text, cause in ("maximize='y'", "mean 'maximise'"), ("temp=[1,2]", "under .vary."):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            gather_problem(path, {})


@pytest.mark.parametrize("rows", [14, 300])
def test_totals_are_found_through_rounding_and_nowhere_else(rows):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        parts, shares = rng.dirichlet([8, 4, 4, 1], rows) * 100, rng.dirichlet([1, 1], rows)
        free = rng.uniform([80, 0, 999], [180, 1e-3, 1001], (rows, 3))
        found = find_totals(np.hstack([parts.round(1), free, shares]))
        assert [(at.tolist(), total) for at, total in found] == [([0, 1, 2, 3], 100), ([7, 8], 1)]
        assert not list(find_totals(np.hstack([parts[:, :3], free, shares[:, :1]])))


@pytest.fixture(scope="module")
def mixture():
    parts = np.random.default_rng(0).dirichlet([3, 2, 1], 20) * 100
    table = pd.DataFrame(parts, columns=list("abc")).assign(y=np.sin(parts[:, 0] / 30), ph=7)
    return credband.train(table, target="y", family="gp", holdout=0)


@pytest.mark.parametrize("where", ["5*a + 7*b + c < 450", "a / (b + c) < 1", "a + b > c"])
def test_a_cost_or_a_ratio_of_all_parts_leaves_their_total_alone(mixture, where):
    np.testing.assert_allclose(sampled(mixture, where=where).eval("a + b + c"), 100)


def test_a_mixtures_total_is_kept_until_a_constraint_replaces_it(mixture):
    model = mixture
    rows = credband.suggest(model, count=3, maximise="y", vary={"ph": (6, 8)})
    np.testing.assert_allclose(rows.a + rows.b + rows.c, 100)
    assert "a + b + c = 100" in rows.attrs["notes"][-1] and rows.ph.between(6, 8).all()
    assert sampled(model, where="a + b + c <= 120").eval("a + b + c").min() < 80
    np.testing.assert_allclose(sampled(model, where="a = 90 - b - c").eval("a + b + c"), 90)
    with pytest.raises(InputError, match="--where on that sum"):
        sampled(model, fix={"a": 99, "b": 50})


def test_dates_and_times_are_given_as_the_table_gave_them(blend):
    rows = sampled(
        blend, vary={"day": "01/03/2024:03/03/2024", "hour": "08:00:09:00"}, fix={"new": "yes"}
    )
    assert set(rows.day) == {"2024-03-01", "2024-03-02", "2024-03-03"} and set(rows.new) == {"true"}
    assert (rows.hour.min(), rows.hour.max()) == ("08:00:00", "09:00:00")


def test_dates_and_times_may_be_listed(blend):
    rows = sampled(blend, vary={"day": "2024-03-01,2024-03-09", "hour": "08:00,12:00"})
    assert set(rows.day) == {"2024-03-01", "2024-03-09"}
    assert set(rows.hour) == {"08:00:00", "12:00:00"}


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
        ({"where": "y > 1"}, "no column 'y'.* For a target, give its model"),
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


@pytest.mark.parametrize(
    "space", [{}, {"where": "a+b+c=100"}, {"fix": {"a": 50, "b": 30, "c": 20}}]
)
def test_dosing_errors_keep_a_total_however_it_was_given(mixture, space):
    errors = Tolerances(Space([mixture], SearchProblem.checked(space)), {"a": 5})
    around = errors.around(np.array([[50.0, 30, 20]]))
    np.testing.assert_allclose(around.sum(1), 100)
    np.testing.assert_allclose(around[:, 1] / around[:, 2], 1.5)


def test_a_note_says_that_no_model_reads_a_fixed_column(mixture):
    assert "No model reads 'ph'" in Space([mixture], SearchProblem(fix={"ph": 9})).notes[0]
