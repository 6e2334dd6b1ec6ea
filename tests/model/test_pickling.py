"""What predicting caches is laid out for this CPU's vectors, so no pickle may hold it."""

import copy
import pickle
from pathlib import Path

import joblib
import pytest
from pandas.testing import assert_frame_equal

import credband
from credband.model.safe_pickle import load_plain


@pytest.fixture(params=["model", "blend", "calibrated"])
def unused(request, tmp_path):
    """A model that has never predicted, and rows for it."""
    rows = request.getfixturevalue("table" if request.param == "model" else "shop")
    model = request.getfixturevalue("model" if request.param == "model" else "blend")
    if request.param == "calibrated":
        model = model.calibrate(rows.assign(y=1.1 * rows.y))
    model.save(tmp_path / "m.joblib")
    return credband.load(tmp_path / "m.joblib"), rows.head(5)


def test_using_a_model_or_a_prediction_adds_nothing_to_its_pickle(unused):
    model, rows = unused
    prediction = model.predict(rows)
    before = [len(pickle.dumps(each)) for each in (model, prediction)]
    assert prediction.mean_draws.size and prediction.sample(2).size
    assert [len(pickle.dumps(each)) for each in (model, prediction)] == before
    for revived in copy.deepcopy(model).predict(rows), pickle.loads(pickle.dumps(prediction)):
        assert_frame_equal(revived.to_frame(), prediction.to_frame(), check_exact=True)


@pytest.mark.parametrize("number", [1, 2])
def test_a_model_pickles_as_plain_data_and_keeps_its_version(number, tmp_path):
    model = credband.load(Path(__file__).parents[1] / "formats" / f"{number}.joblib")
    rows = [model.describe()["example"]]
    mean = model.predict(rows).mean
    joblib.dump(model.__reduce__()[1], tmp_path / "state", protocol=4)
    assert load_plain((tmp_path / "state").read_bytes())[1] == model.version
    joblib.dump(model, tmp_path / "pickle")
    revived = joblib.load(tmp_path / "pickle")
    assert (revived.version, revived.predict(rows).mean) == (model.version, mean)
