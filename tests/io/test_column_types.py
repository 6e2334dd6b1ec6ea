"""The column types of pandas, Arrow and Polars: the right values, or credband's own error."""

import datetime
import enum
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_array_equal

from credband.client.rows import Batches, encode
from credband.errors import InputError
from credband.features.fit import fit_encoder
from credband.features.survey import survey_table
from credband.io.cells import as_array
from credband.recipe import Recipe

Steel = enum.Enum("Steel", {"MILD": "mild", "TOOL": "tool"})
IDS = [uuid.UUID(int=1), uuid.UUID(int=2)]
DAYS = [datetime.date(2024, 1, 1), datetime.date(2024, 4, 1)]


def arrow(cells, kind=None):
    return pd.arrays.ArrowExtensionArray(pyarrow.array([*cells, None] * 6, kind))


def of_polars(cells, kind=None):
    return polars.Series([*cells, None] * 6, dtype=kind)


def table_of(column):
    columns = {"c": column, "x": np.arange(18.0) % 5, "y": np.arange(18.0) ** 2}
    return (polars if isinstance(column, polars.Series) else pd).DataFrame(columns)


# Each has two values and then a gap, over and over.
READ = {
    "cut": (pd.cut([1, 7, 20] * 6, [0.5, 5.5, 9.5]), "label", ["(0.5, 5.5]", "(5.5, 9.5]"]),
    "enum": ([*Steel, None] * 6, "label", ["mild", "tool"]),
    "uuid": ([*IDS, None] * 6, "label", list(map(str, IDS))),
    "bytes": (arrow([b"a", b"b"]), "label", ["a", "b"]),
    "view": (arrow(["a", "b"], pyarrow.string_view()), "label", ["a", "b"]),
    "polars enum": (of_polars(["a", "b"], polars.Enum(["a", "b"])), "label", ["a", "b"]),
    "period": (pd.PeriodIndex([*DAYS, None] * 6, freq="Q"), "date", list(map(str, DAYS))),
    "date32": (arrow(DAYS), "date", list(map(str, DAYS))),
    "decimal": (arrow([Decimal("0.1"), Decimal(2)]), "number", [0.1, 2]),
    "sparse": (pd.arrays.SparseArray([1, 2, np.nan] * 6), "number", [1, 2]),
    "int128": (of_polars([1, 10**30], polars.Int128), "number", [1, 1e30]),
}


def encoder_of(table):
    frame, survey = survey_table(table, Recipe(target="y"))
    arrays = (as_array(frame[name]) for name in survey.features)
    return fit_encoder(arrays, survey.features, survey.conventions, ())


@pytest.mark.parametrize("name", READ)
def test_a_column_has_the_same_values_in_training_and_in_every_form_of_row(name):
    column, kind, spelled = READ[name]
    encoder = encoder_of(table := table_of(column))
    values, own = encoder.values(table), encoder.columns[0]
    assert (own.kind, list(map(own.spell, values[:2, 0]))) == (kind, spelled)
    assert np.isnan(values[2, 0])
    records = table.to_dict("records") if isinstance(table, pd.DataFrame) else table.to_dicts()
    sent = json.loads(encode({"rows": Batches(table).between(0, len(table))}))["rows"]
    for rows in records, sent:
        assert_array_equal(encoder.values(rows), values)


def test_a_bin_is_the_same_label_with_a_gap_beside_it_or_without():
    encoder = encoder_of(table_of(pd.cut([1, 7, 20] * 6, [0, 5, 9])))
    for cells in pd.cut([1, 7], [0, 5, 9]), ["(0, 5]", "(5, 9]"], ["(0.0, 5.0]", "(5.0, 9.0]"]:
        assert encoder.values(pd.DataFrame({"c": cells, "x": 0}))[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "column",
    [
        np.arange(18) * 1j,
        arrow([[1], [2]]),
        arrow([{"a": 1}, {"a": 2}]),
        of_polars([[1], [2]], polars.List(polars.Int128)),
        of_polars([{"a": 1}, {"a": 2}]),
    ],
)
def test_a_column_of_no_single_values_is_named_and_can_be_dropped(column):
    with pytest.raises(InputError, match=r"Column 'c' .* row 1"):
        encoder_of(table := table_of(column))
    assert list(survey_table(table, Recipe(target="y", drop="c"))[1].features) == ["x"]
