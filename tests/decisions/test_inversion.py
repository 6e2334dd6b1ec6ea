import numpy as np
import pandas as pd
import pytest
from scipy import stats

import credband
from credband.errors import InputError
from tests.server.discrete import model_of

LINEAR = {"target": "y", "family": "linear", "holdout": 0, "noise": "constant"}
RNG = np.random.default_rng(0)
X, NOISE = RNG.uniform(1, 9, 40), RNG.normal(0, 0.5, 40)


@pytest.fixture(scope="module")
def line():
    table = pd.DataFrame({"x": X, "tool": ["a", "b"] * 20, "y": 3 - 2 * X + [0, 4] * 20 + NOISE})
    return credband.train(table, likelihood="normal", transform="none", **LINEAR)


@pytest.fixture(scope="module")
def hump():
    table = pd.DataFrame({"x": X, "y": 20 - (X - 5) ** 2 + 0.2 * NOISE})
    return credband.train(table, likelihood="normal", transform="none", **LINEAR)


def test_a_line_gives_the_classical_interval(line):
    rows = pd.DataFrame({"y": [-7.0, -3.0], "tool": ["a", "b"], "x": "ignored"}, index=[5, 9])
    found = line.invert(rows, "x")
    assert found.index.tolist() == [5, 9] and not found.warnings.any()
    np.testing.assert_allclose(found.estimate, 5, atol=0.1)
    half = stats.t.ppf(0.975, 37) * NOISE.std(ddof=3) * np.sqrt(1 + 1 / 20) / 2
    np.testing.assert_allclose(found.upper - found.lower, 2 * half, rtol=0.12)


def test_the_ends_are_where_the_predictions_interval_meets_the_target(line):
    for of, interval in ("measurement", "interval"), ("mean", "mean_interval"):
        (found,) = line.invert([{"y": -7, "tool": "a"}], "X", of=of, level=0.8).itertuples()
        at = line.predict([[x, "a"] for x in (found.lower, found.upper, found.estimate)])
        lower, upper = getattr(at, interval)(0.8)
        centre = at.mean if of == "mean" else at.quantile(0.5)
        np.testing.assert_allclose([lower[0], upper[1], centre[2]], -7, atol=1e-3)


def test_it_tells_of_no_solution_of_several_and_of_one_beyond_the_rows(hump, line):
    none, both = hump.invert([{"y": 30}, {"y": 16}], "x").itertuples()
    assert np.isnan(none[1:4]).all() and none.warnings == "no_solution: x"
    assert both.warnings == "several_solutions: x"
    np.testing.assert_allclose(both[1:4], [3, 3, 7], atol=0.15)
    far, limit = line.invert([{"y": y, "tool": "a"} for y in (-19, "<-10")], "x").itertuples()
    assert far.warnings == "out_of_range: x" and far.estimate == pytest.approx(11, abs=0.3)
    assert limit.lower == pytest.approx(6, abs=0.3) and limit.upper == np.inf


def test_every_type_of_target_is_inverted():
    """Each has its middle where 1.5 x is 1."""
    for name, row in [
        ("words", {"y": 0.5}),
        ("trials", {"y": 5, "n": 10}),
        ("stars", {"y": 3.95}),
        ("zeros", {"y": 4}),
    ]:
        (found,) = model_of(name).invert([row], "x", of="mean", level=0.99).itertuples()
        assert found.lower < 2 / 3 < found.upper < found.lower + 1, name
    # These counts are off their truth: a Poisson regression on them reaches 2 at 0.809.
    (rate,) = model_of("count").invert([{"y": 2, "n": 20}], "x", of="mean").itertuples()
    np.testing.assert_allclose(rate[1:4], [0.809, 0.715, 0.91], atol=0.03)
    (counted,) = model_of("trials").invert([{"y": 50, "n": 100}], "x").itertuples()
    np.testing.assert_allclose(counted[1:4], 2 / 3 + np.array([0, -0.28, 0.28]), atol=0.1)
    (passed,) = model_of("words").invert([{"y": "Pass"}], "x").itertuples()
    assert passed.lower == pytest.approx(-1.8, abs=0.6) and passed.upper == np.inf


@pytest.mark.parametrize(
    ("rows", "feature", "choices", "cause"),
    [
        ([{"y": 1, "x": 1}], "tool", {}, "has labels"),
        ([{"y": 1, "tool": "a"}], "z", {}, "'z'"),
        ([{"tool": "a"}], "x", {}, "Row 1 has no 'y'"),
        ([{"y": "n/a", "tool": "a"}], "x", {}, "Row 1 has no 'y'"),
        ([{"y": "many", "tool": "a"}], "x", {}, "needs a number"),
        ([{"y": 1}], "x", {}, "no column 'tool'"),
        ([[1, "a"]], "x", {}, "keyed by column name"),
        ([{"y": "<1", "tool": "a"}], "x", {"of": "mean"}, "no limit"),
        ([{"y": 1, "tool": "a"}], "x", {"of": "median"}, "'measurement' or 'mean'"),
        ([{"y": 1, "tool": "a"}], "x", {"level": 95}, "write 0.95"),
    ],
)
def test_a_refusal_names_its_cause(line, rows, feature, choices, cause):
    with pytest.raises(InputError, match=cause):
        line.invert(rows, feature, **choices)


@pytest.mark.parametrize("y", [2.5, -1])
def test_a_measured_count_is_whole(y):
    with pytest.raises(InputError, match="Row 2 has no count in 'y'"):
        model_of("count").invert([{"y": 2, "n": 9}, {"y": y, "n": 9}], "x")


def test_real_curves(data):
    model = credband.train(data / "tables" / "dnase.csv", target="density", holdout=0)
    (found,) = model.invert([{"density": 1.5}], "conc").itertuples()
    np.testing.assert_allclose([found.lower, found.upper], [7.3, 8.8], rtol=0.1)
    model = credband.train(
        data / "tables" / "menarche.csv", target="Menarche", trials="Total", holdout=0
    )
    half = model.invert([{"Menarche": 0.5, "Total": 1}], "Age", of="mean")
    assert half.estimate[0] == pytest.approx(13.01, abs=0.1)
