"""Limits, known errors, weights, bounds and batches, from the table to the prediction."""

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import credband
from credband.errors import InputError
from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

QUICK = {"target": "y", "effort": "quick", "holdout": 0}
WAYS = [
    {"family": "gp"},
    {"family": "network"},
    {"method": "vi"},
    {"method": "agess", "hidden": 4},
    {"family": "linear"},
]
each_way = pytest.mark.parametrize("way", WAYS, ids=["gp", "mclmc", "vi", "agess", "linear"])
GRID = pd.DataFrame({"x": np.linspace(-0.9, 0.9, 19)})


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows)
    return pd.DataFrame({"x": x, "y": 2 * x + 0.6 * rng.normal(size=rows)}), rng


@each_way
def test_targets_below_a_limit_count_through_their_tail(way):
    rows, _ = line(300)
    model = credband.train(rows.assign(y=rows.y.where(rows.y > -0.3, "<-0.3")), **way, **QUICK)
    chance = model.predict(GRID).exceedance(-0.3)
    assert np.abs(chance - stats.norm.sf(-0.3, 2 * GRID.x, 0.6)).mean() < 0.04
    assert model.evaluate(line(1000, 1)[0])["coverage"]["0.95"] > 0.88


def test_a_long_table_of_limits_is_solved_among_neighbours(monkeypatch):
    monkeypatch.setattr("credband.families.gp.fit.MOST_SOLVED", 0)
    rows, _ = line(700)
    limited = rows.assign(y=rows.y.clip(upper=0.5), over=rows.y > 0.5)
    chance = credband.train(limited, censored="over", family="gp", **QUICK).predict(GRID).cdf(0.5)
    assert np.abs(chance - stats.norm.cdf(0.5, 2 * GRID.x, 0.6)).mean() < 0.06


def test_an_event_column_counts_as_limits_in_training_and_in_every_score():
    rows, _ = line(120)
    events = rows.assign(y=rows.y.clip(upper=0.5), seen=(rows.y <= 0.5).astype(int))
    limits = rows.assign(y=rows.y.where(rows.y <= 0.5, ">0.5"))
    model = credband.train(events, event="seen", family="gp", **QUICK)
    twin = credband.train(limits, family="gp", **QUICK)
    assert (model.predict(GRID).mean == twin.predict(GRID).mean).all()
    events, limits = events.assign(x=events.x + 0.01), limits.assign(x=limits.x + 0.01)
    assert model.evaluate(events)["nll"] == twin.evaluate(limits)["nll"]
    assert model.evaluate(events)["nll"] != model.evaluate(events.drop(columns="seen"))["nll"]


@each_way
def test_known_errors_are_left_out_of_the_prediction(way):
    rows, rng = line(200)
    sigma = np.geomspace(0.03, 3, 200)
    rows = rows.assign(y=2 * rows.x + sigma * rng.normal(size=200), error=sigma)
    model = credband.train(rows[::2], sigma="error", **way, **QUICK)
    prediction = model.predict(GRID)
    assert model.features == ["x"] and prediction.noise_std.max() < 0.3
    assert np.abs(prediction.mean - 2 * GRID.x).mean() < 0.05
    assert model.evaluate(rows[1::2])["coverage"]["0.9"] > 0.8


@each_way
def test_weights_say_how_much_each_row_counts(way):
    rows, _ = line(200)
    rows = rows.assign(y=rows.y + 4 * (rows.index % 2), w=np.where(rows.index % 2, 0.002, 1))
    model = credband.train(rows, weight="w", **way, **QUICK)
    assert np.abs(model.predict(GRID).mean - 2 * GRID.x).mean() < 0.2


@pytest.mark.parametrize("family", ["gp", "linear", "blend"])
def test_nothing_passes_a_bound(family):
    rows, _ = line(80)
    rows["y"] = (70 + 25 * rows.y).clip(upper=100)
    model = credband.train(rows, bounds="0,100", family=family, **QUICK)
    prediction = model.predict(pd.DataFrame({"x": [-9, -1, 0.9, 9]}))
    for values in prediction.mean, prediction.interval(0.999), prediction.sample(500):
        assert 0 <= np.min(values) <= np.max(values) <= 100
    assert prediction.quantile(0.5)[2] == 100 and np.isfinite(model.evaluate(rows)["nll"])


def lots(seed=0):
    rng = np.random.default_rng(seed)
    offset, lot, x = rng.normal(0, 2, 20), np.arange(160) // 8, rng.uniform(-1, 1, 160)
    y = 2 * x + offset[lot] + 0.5 * rng.normal(size=160)
    return pd.DataFrame({"x": x, "lot": [f"L{at}" for at in lot], "y": y}), offset


@each_way
def test_a_known_batch_gets_its_offset_and_a_new_one_both_scatters(way):
    rows, offset = lots()
    model = credband.train(rows, group="lot", **way, **QUICK)
    known = model.predict([{"x": 0, "lot": f"l{at}"} for at in range(20)])
    assert np.abs(known.mean - offset).mean() < 0.25 and known.std.max() < 0.8
    new = model.predict([{"x": 0}, {"x": 0, "lot": "L99"}, {"x": 0, "lot": None}, [0]])
    assert len(set(new.std)) == 1 and not any(new.warnings) and model.features == ["x"]
    assert new.noise_std[0] == pytest.approx(np.hypot(offset.std(), 0.5), rel=0.3)
    scatter = model.diagnostics["batches"]
    assert (scatter["between"], scatter["within"]) == pytest.approx((offset.std(), 0.5), rel=0.3)


def test_every_route_takes_a_batch(tmp_path):
    model = credband.train(lots()[0], group="lot", iterations=200, **QUICK)
    model.save(tmp_path / "m.joblib")
    row = {"x": 0.5, "lot": "L3"}
    expected = pytest.approx(model.predict([row]).mean[0], rel=1e-6)
    assert model.predict([{"x": 0.5}]).mean[0] != expected
    settings = ServerSettings(paths=[tmp_path], port=0)
    with serve_in_background(settings) as url, httpx.Client(base_url=url) as client:
        split = {"columns": list(row), "data": [list(row.values())]}
        for path, body in [
            ("/predict", {"rows": [row]}),
            ("/invocations", {"dataframe_records": [row]}),
            ("/invocations", {"dataframe_split": split}),
            ("/invocations", {"inputs": {"x": [0.5], "lot": ["L3"]}}),
        ]:
            assert client.post(path, json=body).json()["predictions"][0]["mean"] == expected
        tensors = [
            {"name": name, "shape": [1], "datatype": kind, "data": [row[name]]}
            for name, kind in (("x", "FP64"), ("lot", "BYTES"))
        ]
        reply = client.post("/v2/models/m/infer", json={"inputs": tensors}).json()
        assert reply["outputs"][0]["data"] == [expected]
        assert client.post("/predict", json={"rows": [row | {"lot": [1]}]}).status_code == 422


def test_precise_rows_decide_the_blend():
    """The others could not tell this curve from a parabola."""
    rng = np.random.default_rng(6)
    x, sigma = rng.uniform(0, 6, 540), rng.permutation(np.geomspace(0.03, 1.5, 40))
    truth = np.sin(x + rng.uniform(0, 6)) + 0.3 * x
    rows = pd.DataFrame({"x": x[:40], "y": rng.normal(truth[:40], sigma), "error": sigma})
    model = credband.train(rows, target="y", sigma="error", holdout=0)
    assert np.std(model.predict(x[:, None]).mean - truth) < 0.06


def test_run_outs_give_a_long_and_uncertain_life(data):
    model = credband.train(data / "tables" / "motors.csv", target="hours", holdout=0)
    lower, median, upper = model.predict([[150]]).quantile([[0.025], [0.5], [0.975]])[:, 0]
    assert model.rows == 40 and median > 8064 and upper > 4 * lower
    assert not model.diagnostics["warnings"]


def test_run_outs_put_a_log_first_though_they_hide_the_range():
    rng = np.random.default_rng(0)
    heat = rng.uniform(170, 220, 30)
    life = np.exp(15 - 0.04 * heat + 0.2 * rng.normal(size=30))
    rows = pd.DataFrame({"heat": heat, "hours": [">1200" if h > 1200 else h for h in life]})
    model = credband.train(rows, target="hours", holdout=0)
    lower, upper = model.predict([{"heat": 170}]).interval(0.9)
    assert model.recipe.transform == "log" and lower[0] < np.exp(15 - 0.04 * 170) < upper[0]


def test_bounds_in_percent_are_refused_for_cells_that_are_read_as_fractions(table):
    rows = table.assign(y=[f"{share:.1%}" for share in table.c])
    with pytest.raises(InputError, match="0,1"):
        credband.train(rows.drop(columns="c"), target="y", bounds="0,100")
