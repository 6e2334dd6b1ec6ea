"""Which type the rows propose, how words become 0 and 1, and what is refused."""

import numpy as np
import pandas as pd
import pytest

import credband
from credband.errors import InputError
from credband.recipe import Recipe
from credband.training.dataset import open_dataset
from credband.training.holdout import holdout_folds
from credband.training.target_types import propose

RNG = np.random.default_rng(0)
A = RNG.uniform(0, 1, 60)
FLAGS = np.arange(60) % 3 == 0
LINEAR = {"target": "y", "family": "linear", "effort": "quick", "holdout": 0}


def table_of(y, **more):
    return pd.DataFrame({"a": A, "y": np.resize(y, 60)} | more)


def proposed(table, **choices):
    recipe = Recipe(target="y", **choices)
    return propose(open_dataset(table, recipe).problem(recipe))


@pytest.mark.parametrize(
    ("y", "types"),
    [
        (FLAGS, ["binary"]),
        ([50, 150, 150], ["ordinal"]),
        ([9.99, 14.5, 31], ["ordinal"]),
        ([1, 2, 3, 3, 4, 4, 4, 4, 5, 5], ["ordinal"]),
        ([0, 3, 5, 6, 7, 7, 8, 8, 9, 2] * 5 + [10, 4], ["ordinal", "count"]),
        ([1, 2.5, 3, 3.5, 4, 4.5, 5, 2], ["ordinal"]),
        (RNG.poisson(1.5, 60), ["count", "ordinal"]),
        (RNG.negative_binomial(1, 0.1, 60), ["count", "continuous"]),
        (5 * RNG.integers(10, 15, 60), ["continuous", "ordinal"]),
        (RNG.integers(3000, 6000, 60), ["continuous"]),  # grams
        (RNG.integers(-9, 30, 60), ["continuous"]),
        (10 * RNG.poisson(20 * A**3), ["continuous"]),
        (["<1", 2, 3, 1, 4], ["continuous"]),
    ],
)
def test_the_rows_propose_their_types(y, types):
    names = (scale.target.name if scale.target else "continuous" for scale in proposed(table_of(y)))
    assert list(dict.fromkeys(names)) == types


def test_a_price_list_forbids_no_other_price():
    plans = pd.DataFrame({"a": A[:6], "y": [12.5, 19, 33.3, 41, 58.2, 99]})
    (scale, *_) = proposed(pd.concat([plans] * 10).assign(id=range(60)))
    assert scale.target is None


@pytest.mark.parametrize(
    ("y", "choices", "values"),
    [
        ([1] + [2, 3, 4] * 19 + [5, 5], {}, [1, 2, 3, 4, 5]),
        ([2] + [3, 4, 6] * 20, {}, [1, 2, 3, 4, 5, 6]),
        ([2] + [3, 4, 6] * 20, {"target_type": "ordinal"}, [2, 3, 4, 5, 6]),
        ([1, 2, 3] * 19 + [4, 3, 3], {}, [1, 2, 3, 4, 5, 6, 7]),
        ([0, 1, 2, 4], {"bounds": "0,5"}, [0, 1, 2, 3, 4, 5]),
        ([2, 3, 4], {"bounds": "1,7"}, [1, 2, 3, 4, 5, 6, 7]),
        ([0.1, 0.2, 0.4], {"target_type": "ordinal"}, [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_an_ordinal_support(y, choices, values):
    assert proposed(table_of(y), **choices)[0].target.values.tolist() == values


def test_out_of_fold_scores_overrule_the_first_type():
    precise = credband.train(table_of((40 * A + RNG.normal(0, 0.5, 60)).round().clip(0)), **LINEAR)
    coarse = credband.train(table_of(5 * (10 + 4 * A + RNG.normal(0, 0.1, 60)).round()), **LINEAR)
    assert (precise.recipe.target_type, coarse.recipe.target_type) == ("continuous", "ordinal")
    assert coarse.predict([[0.5], [1.25]]).quantile(0.9).tolist() == [60, 75]


def test_two_prices_give_only_those():
    found = credband.train(table_of(np.where(A > 0.5, 150, 50)), **LINEAR).predict([[0.1], [0.5]])
    assert np.array(found.interval()).T.tolist() == [[50, 50], [50, 150]]


def test_a_few_values_above_zero_do_not_settle_their_size():
    found = credband.train(table_of([58, 68, 67] + [0] * 57), **LINEAR).predict([[0.5]])
    assert found.pmf(0) == pytest.approx(0.95, abs=0.04)
    assert found.exceedance(130) > 0.1 * found.exceedance(0)


def test_a_floor_wins_where_values_run_down_to_zero():
    model = credband.train(table_of(np.maximum(10 * A - 3 + RNG.normal(0, 0.2, 60), 0)), **LINEAR)
    assert model.ensemble.gate is None
    np.testing.assert_allclose(model.predict([[0.1], [0.6]]).pmf(0), [1, 0], atol=1e-3)


def test_a_short_run_of_whole_numbers_goes_on_as_a_trend():
    model = credband.train(
        table_of((1 + 7.8 * A + RNG.normal(0, 0.3, 60)).round().clip(1, 9)), **LINEAR
    )
    assert model.predict([[1.5]]).mean == pytest.approx(12.7, abs=1.5)


def test_a_holdout_gets_its_share_of_rare_events():
    table = pd.DataFrame({"a": np.arange(200.0), "y": np.arange(200) >= 190})
    for seed in range(5):
        recipe = Recipe(target="y", seed=seed)
        ((_, held),) = holdout_folds(open_dataset(table, recipe), recipe)
        assert table.y[held].sum() == 2
    with pytest.raises(InputError, match="the only ones whose 'y' differs"):
        credband.train(table, target="y", order_by="a")


def test_an_exposure_may_have_a_unit():
    model = credband.train(
        table_of([1, 4, 0], n=[f"{n} m" for n in range(1, 61)]), exposure="n", **LINEAR
    )
    assert model.predict([[0.5, "8 m"]]).mean == 2 * model.predict([[0.5, 4]]).mean


def test_a_resolved_recipe_trains_again():
    for y in FLAGS, RNG.poisson(3, 60), np.where(FLAGS, "red", "blue"):
        first = credband.train(
            table_of(y), success="red" if y.dtype.kind == "U" else None, **LINEAR
        )
        again = credband.train(table_of(y), first.describe()["recipe"])
        assert again.recipe.target_type == first.recipe.target_type


@pytest.mark.parametrize(
    ("one", "zero", "success"),
    [
        ("Yes", "No", None),
        ("TRUE", "FALSE", None),
        ("y", "n", None),
        ("Pass", "FAIL", None),
        ("No", "Yes", "no"),
        ("not detected", "detected", "Not Detected"),
        ("None", "Some", "none"),
        ("2", "1", 2),
        ("<5", ">5", "<5"),
    ],
)
def test_two_words_are_one_and_zero(one, zero, success, tmp_path):
    words = np.where(FLAGS, one, zero).astype(object)
    words[:6] = one.lower(), f" {zero} ", "", one, "NA", zero.upper()
    table_of(words).to_csv(tmp_path / "t.csv", index=False)
    data = open_dataset(tmp_path / "t.csv", Recipe(target="y", success=success))
    np.testing.assert_array_equal(data.observed.values, np.delete(FLAGS, [2, 4]))
    assert data.survey.target_labels == (zero, one)


def test_later_tables_may_have_the_words_or_the_numbers():
    words = table_of(np.where(FLAGS, "cracked", "sound"))
    model = credband.train(words, success="cracked", **LINEAR)
    expected = model.evaluate(words)["nll"]
    assert [model.evaluate(table_of(y))["nll"] for y in (FLAGS, 1.0 * FLAGS)] == [expected] * 2
    assert model.evaluate(words[words.y == "sound"])["bias"] > 0
    with pytest.raises(InputError, match=r"'bent' in row 2. Give 'sound' or 'cracked'"):
        model.evaluate(table_of(["sound", "bent"]))


def test_a_model_of_0_and_1_takes_booleans_and_no_other_number():
    model = credband.train(table_of(1 * FLAGS), **LINEAR)
    assert model.evaluate(table_of(True))["nll"] == model.evaluate(table_of(1))["nll"]
    with pytest.raises(InputError, match="'2' in row 2"):
        model.evaluate(table_of([0, 2]))


def test_settings_that_were_measured_again_are_no_trained_rows():
    model = credband.train(table_of(FLAGS), **LINEAR)
    assert model.evaluate(table_of(FLAGS))["trained_rows"] == 60
    again = table_of([1, 0, 0, 0])
    assert model.evaluate(again)["trained_rows"] == 0
    assert model.calibrate(again).describe()["calibration"]["rows"] == 60


def test_a_model_of_numbers_takes_no_words(model, table):
    with pytest.raises(InputError, match="holds words"):
        model.evaluate(table.assign(y=np.where(table.a > 0, "yes", "no")))


@pytest.mark.parametrize(
    ("y", "choices", "cause"),
    [
        (["red", "green", "blue"], {}, "not unordered classes"),
        (["red", "blue"], {"success": "pink"}, "and not 'pink'"),
        (["pass", "fail", "fail"] * 19 + ["FAILED"], {}, "no result, name it with --failed"),
        (["good", "poor", "fail"], {}, "not unordered classes"),
        (["yes", "no", "Yes"] * 19 + ["yse"], {}, "3 values.* 'yse' in row 58 is a slip"),
        (["yes"], {}, "constant"),
        (["yes", "no"], {"target_type": "count"}, "two words, so it is binary"),
        (["yes", "no"], {"likelihood": "normal"}, "binary, so it cannot have --likelihood"),
        ([1, 2.5], {"target_type": "count"}, "2.5 in row 2. A count is a whole number"),
        ([1, -1], {"exposure": "n"}, "-1 in row 2"),
        ([1, 0], {"exposure": "none"}, "where 'none' is 0.*no exposure"),
        ([0], {"exposure": "n"}, "constant"),
        ([1, 9], {"trials": "n"}, "9 in row 2, where 'n' is 5"),
        ([1, 2], {"trials": "a"}, "'a' needs the trials"),
        ([1, 2], {"exposure": "n", "bounds": "0,9"}, "cannot have --bounds"),
        ([1, 2], {"trials": "y"}, "a column of its own"),
        ([1, 2], {"target_type": "binary"}, "--success"),
        ([1, 2], {"trials": "n", "exposure": "a"}, "different targets"),
        ([1, 2], {"exposure": "n", "target_type": "continuous"}, "different targets"),
        ([1, 2, ">3"], {"exposure": "n"}, "a count, so it cannot have limits"),
        ([1, 2, 3], {"target_type": "ordinal", "sigma": "n"}, "cannot have --sigma"),
        ([1, 2], {"exposure": "n", "drop": "a"}, "No column is left"),
    ],
)
def test_a_refusal_names_its_cause(y, choices, cause):
    with pytest.raises(InputError, match=cause):
        credband.train(table_of(y, n=5, none=0), **LINEAR | choices)
