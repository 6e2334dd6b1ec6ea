import numpy as np
import pandas as pd
import pytest

from credband.errors import InputError
from credband.recipe import Recipe
from credband.tables.columns import fit_encoder
from credband.tables.encoding import Encoder

ROW = {"a": 0.5, "b": 50, "c": 0.25}


@pytest.fixture(scope="module")
def encoder(table):
    return fit_encoder(table, Recipe(target="y"))


def test_every_form_of_rows_gives_the_standardised_values(encoder, table):
    features = table[["a", "b", "c"]]
    expected = (features - features.mean()) / features.std(ddof=0)
    matrix, shuffled = features.to_numpy(), table[["y", "c", "a", "b"]]
    forms = [shuffled, shuffled.astype(object), shuffled.to_dict("records"), matrix.tolist()]
    for rows in [*forms, np.asfortranarray(matrix), list(matrix)]:
        inputs, warnings = encoder.encode(rows)
        assert inputs.dtype == np.float32 and inputs.flags.c_contiguous
        np.testing.assert_allclose(inputs, expected, atol=1e-6)
        assert warnings == [[]] * len(table)


@pytest.mark.parametrize("value", [3, -3, 1e39, 1e308, -1e308, 10**300])
def test_a_value_out_of_range_stays_finite_and_warns(encoder, value):
    inputs, warnings = encoder.encode([ROW, {**ROW, "c": value}])
    assert np.isfinite(inputs).all()
    assert warnings[0] == []
    assert [(w["code"], w["column"]) for w in warnings[1]] == [("out_of_range", "c")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("1.5", "the text '1.5'"),
        (True, "True"),
        (np.True_, "True"),
        ([1], r"\[1\]"),
        (None, "missing value"),
        (np.nan, "missing value"),
        (np.inf, "infinity"),
        (10**400, "infinity"),
    ],
)
def test_a_bad_cell_is_named(encoder, value, cause):
    rows = [ROW, {**ROW, "b": value}]
    for form in (rows, [list(row.values()) for row in rows], pd.DataFrame(rows, dtype=object)):
        with pytest.raises(InputError, match=f"'b'.*row 2.*{cause}") as caught:
            encoder.encode(form)
        assert caught.value.loc == ("rows", 1, "b")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        (np.empty((0, 3)), "no rows"),
        (ROW, "list of dicts"),
        (np.ones(3), "2-D array"),
        ([1, 2, 3], "Row 1 must be a list"),
        (np.ones((2, 4)), "has 4 values.*needs 3"),
        (np.ones((2, 3), bool), "needs a number"),
        (np.ma.masked_equal([[1, 2, 3]], 2), "missing value"),
        ([{"a": 1, "c": 1}], "no column 'b'"),
        (pd.DataFrame([ROW]).rename(columns={"b": "B"}), "no column 'b'. Did you mean 'B'"),
        (pd.DataFrame([[1, 2, 3, 4]], columns=list("abca")), "2 columns named 'a'"),
        (pd.DataFrame([ROW]).assign(b=pd.array([None], "Int64")), "missing value"),
        (pd.DataFrame([ROW]).assign(b=pd.Timestamp("2020-01-01")), "needs a number"),
    ],
)
def test_rows_of_the_wrong_shape_are_refused(encoder, rows, cause):
    with pytest.raises(InputError, match=cause):
        encoder.encode(rows)


def test_the_example_is_valid_and_is_no_training_row(encoder, table):
    assert encoder.encode([encoder.example()]).warnings == [[]]
    assert encoder.example() not in table[encoder.names].to_dict("records")


def test_plain_form_round_trips_and_is_checked(encoder):
    plain = encoder.to_plain()
    assert Encoder.from_plain(plain) == encoder
    plain["columns"][0]["std"] = 0.0
    with pytest.raises(ValueError, match="'a' has no valid scale"):
        Encoder.from_plain(plain)
