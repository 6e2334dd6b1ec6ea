import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import credband
from tests.cli.discrete import QUICK, RECIPES, model_of, rows_of

SMALL = credband.BayesianRegressor(hidden=(4,), chains=1, iterations=200, likelihood="normal")


UNEQUAL = {"check_sample_weight_equivalence_on_dense_data": "Copies of a row count once."}


@parametrize_with_checks([SMALL], expected_failed_checks=lambda _: UNEQUAL)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_cross_validation(table):
    pipeline = make_pipeline(StandardScaler(), SMALL)
    assert cross_val_score(pipeline, table.drop(columns="y"), table.y, cv=3).min() > 0.9


def test_a_frame_with_labels_gives_a_file_that_answers_alike(shop, tmp_path):
    rows = shop.drop(columns="y").set_axis(np.arange(300)[::-1])
    fitted = clone(SMALL).set_params(recipe={"missing": -200}).fit(rows, shop.y.rename("price"))
    fitted.save(tmp_path / "price.joblib")
    model = credband.load(tmp_path / "price.joblib")
    served, revived = model.predict(rows), pickle.loads(pickle.dumps(fitted))
    assert (model.target, model.features) == ("price", list(rows))
    assert_array_equal(revived.predict(rows, return_std=True), (served.mean, served.std))
    assert_array_equal(fitted.predict_interval(rows, 0.8).T, served.interval(0.8))
    assert_allclose(fitted.predict_quantiles(rows, [0.1, 0.9]).T, served.interval(0.8), rtol=1e-6)


def test_a_bad_parameter_is_named(table):
    with pytest.raises(ValueError, match="method cannot be 'best'"):
        credband.BayesianRegressor(method="best").fit(table[["a"]], table.y)


def test_an_array_of_objects_may_hold_labels(shop):
    rows = shop[["size", "colour"]].to_numpy(object)
    fitted = clone(SMALL).set_params(hidden=np.int64(4)).fit(rows, shop.y)
    assert [each["kind"] for each in fitted.model_.describe()["features"]] == ["number", "label"]
    assert_array_equal(fitted.predict(rows.tolist()), fitted.model_.predict(rows).mean)


def test_rows_with_no_weight_are_left_out(table):
    rows, weights = table.drop(columns="y"), np.arange(200) < 150
    fitted = clone(SMALL).fit(rows, table.y.where(weights, 99), sample_weight=weights)
    assert_array_equal(
        fitted.predict(rows), clone(SMALL).fit(rows[:150], table.y[:150]).predict(rows)
    )


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_boolean_target_is_one_and_zero(table, dtype):
    rows, high = table[["a"]], table.y > 10
    fits = (clone(SMALL).fit(rows, high.astype(each)) for each in (dtype, float))
    assert_array_equal(*(each.predict(rows) for each in fits))


@pytest.mark.parametrize("kind", RECIPES)
def test_each_type_of_target_is_fitted_as_train_fits_it(kind):
    rows = rows_of(kind)
    y = rows.pop("y")
    estimator = credband.BayesianRegressor(recipe=QUICK | RECIPES[kind])
    fitted, model = estimator.fit(rows, y == "pass" if kind == "words" else y), model_of(kind)
    assert fitted.model_.recipe.target_type == model.recipe.target_type
    assert_allclose(fitted.predict(rows), model.predict(rows).mean, rtol=1e-3)
    assert_allclose(fitted.predict_interval(rows).T, model.predict(rows).interval(), rtol=1e-3)


def test_an_error_advises_the_recipe_and_no_flag(table):
    bounded = clone(SMALL).set_params(recipe={"bounds": (0, 1)})
    with pytest.raises(ValueError, match=r'other `bounds`\..* recipe=\{"bounds": '):
        bounded.fit(table[["a"]], table.y)
