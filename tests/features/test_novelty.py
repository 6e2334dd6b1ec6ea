import re

import numpy as np
import pandas as pd
import pytest

import credband
from credband.features.novelty import _summarise, fit_clusters

BRIEF = {"hidden": 2, "iterations": 20, "chains": 1, "holdout": 0}


def unusual(model, rows):
    warned = model.predict(rows).warnings
    return np.array([any(w["code"] == "unusual_combination" for w in row) for row in warned])


def test_a_hole_and_a_broken_tie_are_unusual_and_ordinary_rows_are_not():
    rng = np.random.default_rng(0)
    angle, part = rng.uniform(0, 2 * np.pi, 1500), rng.uniform(0, 100, 1500)
    rows = pd.DataFrame({"a": np.cos(angle), "b": np.sin(angle), "c": part, "d": 100 - part})
    model = credband.train(rows[:500].assign(y=rng.normal(size=500)), target="y", **BRIEF)
    assert unusual(model, [[0, 0, 50, 50], [0.6, 0.8, 90, 90]]).all()
    assert unusual(model, rows[500:]).mean() <= 0.02
    assert not unusual(model, [model.describe()["example"], [0, None, 50, 50]]).any()
    (hole,), (tie,) = model.predict([[0, 0, 50, 50], [0.6, 0.8, 90, 90]]).warnings
    assert hole["column"] is None
    assert set(re.findall("'(.)'", hole["message"])) in ({"a"}, {"b"}, {"a", "b"})
    assert set(re.findall("'(.)'", tie["message"])) == {"c", "d"}


@pytest.mark.parametrize("seed", range(3))
def test_a_concrete_mix_that_is_too_heavy_is_unusual(data, seed):
    mixes = pd.read_csv(data / "uci" / "concrete.csv").sample(frac=1, random_state=seed)
    model = credband.train(mixes[:800], target="strength", **BRIEF)
    heavy = [500, 280, 180, 220, 20, 1100, 900, 28]  # 3,200 kg/m³, where all mixes are near 2,350
    assert [w["code"] for w in model.predict([heavy]).warnings[0]] == ["unusual_combination"]
    assert unusual(model, mixes[800:]).mean() <= 0.02


def test_a_search_keeps_closer_to_the_rows_where_they_lie_closer_together():
    rng = np.random.default_rng(0)
    size = rng.uniform(0.02, 1, 2000)
    inputs = np.column_stack([size, size * (1 + 0.3 * rng.normal(size=2000))])
    inputs = ((inputs - 0.5) / 0.3).astype(np.float32)
    clusters = fit_clusters(inputs[:1000], np.arange(2))
    off = (np.array([[0.05, 0.14], [0.8, 0.89]]) - 0.5) / 0.3
    assert (clusters.distances(off) > 1).tolist() == [True, False]
    assert np.mean(clusters.distances(inputs[1000:]) > 1) < 0.05


def test_no_centre_gives_away_one_or_two_rows_and_a_second_fit_is_the_same():
    numbers = np.random.default_rng(0).normal(size=(600, 2))
    numbers[:3] = [30, 0], [0, 30], [0.1, 30]  # k-means starts from the first rows
    whitening, centres = _summarise(numbers)
    strays = np.array([[30, 0], [0.05, 30]]) @ whitening.T
    assert len(centres) > 30 and np.linalg.norm(centres[:, None] - strays, axis=2).min() > 1
    np.testing.assert_array_equal(_summarise(numbers)[1], centres)
