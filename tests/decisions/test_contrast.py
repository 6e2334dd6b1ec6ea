import numpy as np
import pytest

import credband
from tests.decisions.conftest import truth


def test_near_rows_differ_surely_though_their_intervals_overlap(fitted, lab):
    a = lab[:40].assign(a=0.5)
    found = fitted.contrast(a, b := a.assign(a=0.51))
    assert (fitted.predict(a).mean_interval()[1] > fitted.predict(b).mean_interval()[0]).all()
    lower, upper = found.interval()
    assert found.probability.min() > 0.9
    assert np.mean((lower < truth(b) - truth(a)) & (truth(b) - truth(a) < upper)) > 0.85


def test_draws_agree_with_the_prediction_alone_or_in_a_batch(blend, shop):
    prediction = blend.predict(shop[:70])
    assert prediction.mean_draws.shape == (512, 70)
    np.testing.assert_allclose(prediction.mean_draws.mean(0), prediction.mean, rtol=1e-6)
    np.testing.assert_allclose(prediction.mean_draws.std(0), prediction.model_std, rtol=0.1)
    alone = blend.predict(shop[66:67]).mean_draws[:, 0]
    np.testing.assert_allclose(alone, prediction.mean_draws[:, 66], rtol=1e-5)


def test_one_row_is_compared_with_many_and_ties_with_itself(fitted, lab):
    found = fitted.contrast(lab[:1], lab[:3].assign(idle=[lab.idle[0], 0.5, 7]))
    assert (found.mean[0], found.std[0], found.probability[0]) == (0, 0, 0.5)
    assert [w["code"] for w in found.warnings[2]] == ["out_of_range"] and "3 pair" in repr(found)


def test_a_refusal_names_the_side(model, table):
    with pytest.raises(credband.CredbandError, match="a has 2 rows and b has 3"):
        model.contrast(table[:2], table[:3])
    with pytest.raises(credband.CredbandError, match="In b: ") as refusal:
        model.contrast(table[:1], [{"a": 1, "b": 2}])
    assert refusal.value.loc == ("b", 0, "c")
