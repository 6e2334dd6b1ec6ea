import datetime

import numpy as np
import pandas as pd
import polars
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import credband
from credband.errors import InputError
from credband.features.fit import fit_encoder
from credband.features.inputs import ASINH
from credband.io.cells import as_array

ROW = {"size": 2, "colour": "red", "new": True, "day": "2024-02-01", "hour": "18:30", "age": 5}


def answer(model, rows):
    return model.predict(rows).to_frame().to_numpy()


def codes(prediction):
    return [[(w["code"], w["column"]) for w in row] for row in prediction.warnings]


@pytest.mark.parametrize(
    "rows",
    [
        [dict(reversed(ROW.items()), extra=[1])],
        [list(ROW.values())],
        [{f" {name.upper()}": value for name, value in ROW.items()}],
        [ROW | {"colour": " RED", "new": "yes", "hour": "6:30 PM", "day": "01/02/2024"}],
        [ROW | {"new": 1, "day": "2024-02-01T02:00:00+02:00", "size": np.float32(2)}],
        [ROW | {"day": datetime.date(2024, 2, 1), "hour": datetime.time(18, 30)}],
        pd.DataFrame([ROW]).astype(str).iloc[:, ::-1],
        pd.DataFrame([ROW]).astype({"day": "datetime64[s]", "colour": "category"}),
        polars.DataFrame([ROW | {"day": datetime.date(2024, 2, 1)}]),
    ],
)
def test_every_form_of_a_row_gets_the_same_answer(shop_model, rows):
    assert_array_equal(answer(shop_model, rows), answer(shop_model, [ROW]))


@pytest.mark.parametrize("name", ROW)
def test_a_gap_warns_and_gets_the_same_answer_alone_and_among_a_thousand(shop_model, name):
    row = ROW | {name: None}
    batch = [ROW] * 500 + [row] + [ROW] * 499
    assert codes(shop_model.predict([row])) == [[("missing_value", name)]]
    for rows in batch, pd.DataFrame(batch):
        assert_array_equal(answer(shop_model, rows)[500], answer(shop_model, [row])[0])


@pytest.mark.parametrize("name", ["size", "colour"])
def test_intervals_still_hold_without_a_column_that_had_no_gaps(shop_model, shop, name):
    whole, blind = shop_model.evaluate(shop), shop_model.evaluate(shop.assign(**{name: None}))
    assert blind["width"]["0.95"] > 2 * whole["width"]["0.95"]
    assert blind["coverage"]["0.95"] > 0.92


def test_labels_that_are_new_rare_or_spelled_none(shop_model):
    colours = ["green", None, "jet", "tan", "None", "red"]
    prediction = shop_model.predict([ROW | {"colour": colour} for colour in colours])
    assert codes(prediction)[:2] == [[("unseen_category", "colour")], [("missing_value", "colour")]]
    assert codes(prediction)[2:] == [[]] * 4
    new, gap, jet, tan, none, red = prediction.mean
    assert (new, jet) == (gap, tan) and none < new < red


def test_a_sentinel_from_training_is_a_gap(shop_model):
    assert_array_equal(*(answer(shop_model, [ROW | {"age": age}]) for age in (-200, None)))


@pytest.mark.parametrize("change", [{"size": 1e39}, {"age": -1e308}, {"day": "9999-12-31"}])
def test_a_huge_value_gets_a_finite_answer_and_a_warning(shop_model, change):
    assert np.isfinite(answer(shop_model, [ROW | change])[0, :-1].astype(float)).all()
    assert codes(shop_model.predict([ROW | change])) == [[("out_of_range", *change)]]


def test_the_example_raises_no_warning_and_the_file_keeps_the_encoder(shop_model, shop, tmp_path):
    shop_model.save(tmp_path / "shop.joblib")
    loaded = credband.load(tmp_path / "shop.joblib")
    assert loaded.predict([loaded.describe()["example"]]).warnings == [[]]
    assert_array_equal(answer(loaded, shop), answer(shop_model, shop))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("size", cell) for cell in ("1.5", True, [1], np.inf, 10**400)),
        *(("day", cell) for cell in ("soon", "02/31/2024", 45000)),
        ("hour", "25:61"),
        ("colour", {"a": 1}),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_a_bad_cell_is_named(shop_model, name, cell):
    with pytest.raises(InputError, match=f"'{name}'.*row 2") as raised:
        shop_model.predict([ROW, ROW | {name: cell}])
    assert raised.value.loc == ("rows", 1, name)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ({"a": 1}, r"\[row\]"),
        ([1, 2, 3], "must be a list"),
        ([[1, 2]], "needs 3"),
        ([{"a": 1, "b": 2}], "no column 'c'"),
        ([[1, True, 3]], "'b' needs a number"),
        (np.array([[1, np.inf, 3]]), "'b' needs a finite"),
        ([{"a": 1, "b": 2, "C": 3, "c ": 4}], "ambiguous"),
        (pd.DataFrame({"a": [1], "b": [2], "cc": [3]}), "Did you mean 'cc'"),
        (pd.DataFrame([[1, 2, 3, 4]], columns=list("abcc")), "2 columns named"),
    ],
)
def test_bad_rows_are_refused(model, rows, cause):
    with pytest.raises(InputError, match=cause):
        model.predict(rows)


def inputs_of(values, kind="number"):
    frame = pd.DataFrame({"a": values})
    return fit_encoder([as_array(frame.a)], {"a": kind}, {}, ()).encode(frame).inputs


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 1), (1e300, 0), (1e-300, 0)])
def test_any_scale_is_standardised(scale, shift):
    plain = np.linspace(-1, 1, 50)
    assert_allclose(inputs_of(shift + scale * plain)[:, 0], plain / plain.std(), atol=1e-3)


@pytest.mark.parametrize("law", ["standard_cauchy", "lognormal"])
def test_a_long_tail_does_not_swamp_the_rest(law):
    inputs = inputs_of(getattr(np.random.default_rng(0), law)(size=5000) ** 3)
    assert np.abs(inputs).max() < 9 and np.ptp(np.quantile(inputs, [0.25, 0.75])) > 0.3


def test_many_labels_get_a_bounded_width():
    assert inputs_of([f"town {i % 150}" for i in range(3000)], "label").shape == (3000, 65 + 1)


def test_a_date_gives_its_trend_and_cycles():
    days = pd.date_range("2022-01-01", periods=800)
    trend, *year, _, _, weekend = inputs_of(days, "date").T
    assert (np.diff(trend) > 0).all()
    assert_allclose(np.array(year)[:, 365:], np.array(year)[:, :-365], atol=0.01)
    assert_array_equal(weekend > 0, days.day_of_week > 4)


def test_times_that_fill_the_day_range_over_the_whole_clock(shop_model):
    (hour,) = (each for each in shop_model.describe()["features"] if each["name"] == "hour")
    assert (hour["min"], hour["max"]) == ("00:00:00", "23:59:59")


def test_a_long_tail_can_be_left_alone():
    a = np.random.default_rng(0).lognormal(0, 2, 500)
    tamed, plain = (fit_encoder([a], {"a": "number"}, {}, (), tame) for tame in (True, False))
    np.testing.assert_allclose(
        plain.encode(a[:, None]).inputs[:, 0], (a - a.mean()) / a.std(), 1e-5
    )
    assert tamed.encode(a[:, None]).inputs.max() < 5


@pytest.fixture(scope="module")
def lab():
    rng = np.random.default_rng(0)
    minutes, dose = rng.integers(30, 1380, 80), rng.uniform(0.1, 9.7, 80).round(1)
    columns = {
        "elapsed": [f"{each // 60}:{each % 60:02}:00" for each in minutes],
        "dose": [f"{each} g/L" for each in dose],
        "when": [f"2024-03-{10 + at % 20}T12:00:00-05:00" for at in range(80)],
        "kind": rng.choice(["Gentoo", "Adelie"], 80),
    }
    y = minutes / 30 + dose + rng.normal(0, 0.2, 80)
    return pd.DataFrame(columns).assign(y=[f"{each:.2f} kg" for each in y])


@pytest.fixture(scope="module")
def lab_model(lab, tmp_path_factory):
    path = tmp_path_factory.mktemp("lab") / "lab.joblib"
    credband.train(lab, target="y", hidden=np.int64(8), effort="quick", holdout=0).save(path)
    return credband.load(path)


SAMPLE = {"elapsed": "12:00:00", "dose": 5, "when": "2024-03-20T17:00:00Z", "kind": "Gentoo"}


def test_elapsed_time_does_not_wrap_round_midnight(lab_model):
    times = ["0:10:00", "12:00:00", "23:50:00", "36:00:00"]
    prediction = lab_model.predict([SAMPLE | {"elapsed": time} for time in times])
    assert_allclose(prediction.mean[:3], [5.3, 29, 52.7], atol=2)
    outside = [("out_of_range", "elapsed")]
    assert codes(prediction) == [outside, [], outside, outside]
    assert prediction.warnings[3][0]["message"].startswith("36:00:00 is outside")


def test_a_unit_may_be_given_or_left_out_but_not_changed(lab_model, lab):
    for rows in [SAMPLE | {"dose": "5 g/L"}], pd.DataFrame([SAMPLE | {"dose": "5g/L"}]):
        assert_array_equal(answer(lab_model, rows), answer(lab_model, [SAMPLE]))
    with pytest.raises(InputError, match=r"'5 mg/L'\. The column is in g/L"):
        lab_model.predict(pd.DataFrame([SAMPLE | {"dose": "5 mg/L"}]))
    assert lab_model.evaluate(lab)["rmse"] < 1
    with pytest.raises(InputError, match="The column is in kg"):
        lab_model.evaluate(lab.assign(y=lab.y.str.replace("kg", "lb")))


@pytest.mark.parametrize("zone", ["", "Z", "-05:00"])
def test_a_date_without_trainings_time_zone_gets_a_warning(lab_model, zone):
    row = SAMPLE | {"when": f"2024-03-20T14:00:00{zone}"}
    typed = pd.DataFrame([row]).assign(when=pd.Timestamp(row["when"]))
    for rows in [row], pd.DataFrame([row]), typed:
        assert codes(lab_model.predict(rows)) == [[("no_time_zone", "when")] * (not zone)]


def test_day_numbers_and_dates_are_not_taken_for_each_other(lab_model):
    for form in list, pd.DataFrame:
        for change in {"when": 45123}, {"when": "45123.5"}, {"dose": "2023-07-16"}:
            with pytest.raises(InputError, match="spreadsheet's day number"):
                lab_model.predict(form([SAMPLE | change]))
    with pytest.raises(InputError, match="spreadsheet's day number"):
        lab_model.predict(pd.DataFrame([SAMPLE]).assign(dose=pd.Timestamp("2023-07-16")))


@pytest.mark.parametrize(
    ("label", "hint"),
    [
        ("Gento", "Did you mean Gentoo?"),
        ("adeile", "Did you mean Adelie?"),
        ("Emperor", "They are"),
    ],
)
def test_a_new_label_is_named_with_the_nearest_known(lab_model, label, hint):
    ((warning,),) = lab_model.predict([SAMPLE | {"kind": label}]).warnings
    assert repr(label) in warning["message"] and hint in warning["message"]


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_every_absent_column_is_named(lab_model, form):
    with pytest.raises(InputError, match="no column 'elapsed', 'when' or 'kind'"):
        lab_model.predict(form([{"dose": 1}]))


def test_trainings_extremes_as_float32_are_within_range(model, table):
    ends = table[model.features].agg(["min", "max"]).to_numpy(np.float32)
    for rows in ends, ends.astype(str).astype(float):
        assert not any(w["column"] for row in model.predict(rows).warnings for w in row)
    assert len(model.predict(ends[1:] * 1.0001).warnings[0]) == 3


@pytest.mark.parametrize(
    ("values", "is_logged"),
    [
        (np.r_[0, 0.05 * 2.0 ** np.arange(9)], True),
        (np.arange(1.0, 500), False),
        (np.random.default_rng(0).random(500), False),
        (np.repeat([0, *0.94 * 2.0 ** np.arange(6)], 2)[1:-2], True),
        (np.repeat(np.arange(1.0, 11), 2), False),
        (np.geomspace(1, 30, 20), False),
    ],
)
def test_only_a_dilution_series_or_a_sweep_over_decades_is_encoded_on_a_log_scale(
    values, is_logged
):
    encoder = fit_encoder([values], {"dose": "number"}, {}, ())
    assert (encoder.inputs[0, 1] == ASINH) == is_logged
