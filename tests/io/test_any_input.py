"""Whatever a table or a row holds, the result is sound or the error is credband's own.

Refusing everything would be sound too, so each test must also see some of its inputs read.

CREDBAND_EXAMPLES=20000 searches for longer, and from a new seed.
"""

import csv
import io
import json
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from credband.errors import InputError
from credband.features.encoder import Column, Encoder
from credband.features.fit import fit_encoder
from credband.features.inputs import Input
from credband.features.notes import explain
from credband.features.survey import survey_table
from credband.io.cells import Columns, as_array
from credband.recipe import Recipe
from tests.searching import search

FEWEST_READ = 3
searched = search(100)

PIECES = [
    *"0159eE.,:;-+/%$#<>()\"' \t\n\rTZy\0²٣",
    "12",
    "2024",
    "999999",
    "Jan",
    "PM",
    "R$",
    "g/L",
]
PIECES += [
    "2024-03-15",
    "0001-01-01",
    "9999-12-31T23:59",
    "-05:00",
    "18:30",
    " days ",
    "Total",
    "NA",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=8)
SCALARS = TEXTS | st.none() | st.booleans() | st.integers() | st.floats()
OBJECTS = st.one_of(
    SCALARS,
    st.decimals(allow_nan=False) | st.just(Decimal("NaN")),
    st.dates(),
    st.datetimes(timezones=st.none() | st.timezones()),
    st.times(),
    st.timedeltas(),
    st.binary(max_size=3),
    st.lists(SCALARS, max_size=2),
    st.sampled_from([pd.NA, pd.NaT, 10**5000, "\ud800", np.timedelta64(1, "D"), np.ones(2), 1j]),
)
ORDINARY = {
    "number": ["1.5", "2", "7"],
    "dose": ["1 g/L", "2 g/L", "9 g/L"],
    "date": ["2024-01-05T10:00+01:00", "2024-02-06T10:00+01:00", "2024-03-07T10:00+01:00"],
    "time": ["1:00:00", "18:30:00", "30:00:00"],
    "label": ["red", "Mean", "blue"],
    "y": ["1", "2.5", "4"],
}
ROWS = [list(row) for row in zip(*ORDINARY.values(), strict=True)] * 4
ENCODER = Encoder(
    (
        Column("number", "number", 0, 1, 2),
        Column("dose", "number", 0, 1, 2),
        Column("date", "date", 0, 1, 2, zoned=True),
        Column("time", "time", 0, 1, 2),
        Column("label", "label", 0, 0, 1, ("red", "blue")),
    ),
    np.array([Input(at, 0) for at in range(5)], float),
    units={"dose": "g/L"},
)


@st.composite
def grids(draw, cells):
    """An ordinary table with some cells, or whole columns, replaced."""
    rows = [list(row) for row in ROWS[: draw(st.integers(1, len(ROWS)))]]
    for _ in range(draw(st.integers(1, 4))):
        at, cell = draw(st.integers(0, len(ORDINARY) - 1)), draw(cells)
        for row in rows[draw(st.integers(0, len(rows) - 1)) :: draw(st.sampled_from([1, 2, 99]))]:
            row[at] = cell
    return rows


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("any") / "table"


@pytest.fixture
def read():
    """What a test's examples gave, if they were not refused."""
    yield (results := [])
    assert len(results) >= FEWEST_READ, "nearly every input was refused"


def check_reading(source, read):
    """The frame of values, or None."""
    with suppress(InputError):
        frame, survey = survey_table(source, Recipe(target="y"))
        assert np.isfinite(frame[survey.target]).all() and frame.index.is_unique
        arrays = (as_array(frame[name]) for name in survey.features)
        encoder = fit_encoder(arrays, survey.features, survey.conventions, ())
        assert explain(frame, survey, encoder) and encoder.describe() and encoder.example()
        read.append(frame)
        return frame
    return None


def check_targets(frame, rows):
    """A row whose target was left alone is there, with that target."""
    if frame is not None:
        for number, (*_, cell) in enumerate(rows, 1):
            if isinstance(cell, str) and cell in ORDINARY["y"]:
                assert frame.y[number] == float(cell)


@searched
@given(grids(TEXTS), st.sampled_from(",;\t "))
def test_any_cells_in_a_file(path, read, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([ORDINARY, *rows])
    path.write_bytes(text.getvalue().encode())
    check_reading(path, read)


@searched
@given(
    st.lists(st.lists(TEXTS | st.just("y"), max_size=4), max_size=8),
    st.sampled_from(",\t "),
    st.none() | st.integers(0, 8),
)
def test_any_lines(path, read, lines, separator, at):
    """Alone, or around a table that starts after `at` of them."""
    if at is not None:
        lines = [*lines[:at], ["x", "y"], *([row[0], row[-1]] for row in ROWS), *lines[at:]]
    path.write_bytes("\n".join(map(separator.join, lines)).encode())
    check_reading(path, read)


@searched
@given(grids(SCALARS | st.lists(SCALARS, max_size=2)))
def test_any_json_lines(path, read, rows):
    path.write_text("\n".join(json.dumps(dict(zip(ORDINARY, row, strict=True))) for row in rows))
    check_reading(path, read)


@searched
@given(grids(OBJECTS))
def test_any_cells_in_a_frame(read, rows):
    cells = np.fromiter((cell for row in rows for cell in row), object).reshape(len(rows), -1)
    frame = pd.DataFrame(cells, columns=list(ORDINARY), dtype=object)
    check_targets(check_reading(frame, read), rows)


def saved(method):
    getattr(pd.DataFrame(ROWS, columns=list(ORDINARY)), method)(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


FILES = [saved(method) for method in ("to_csv", "to_excel", "to_parquet")]


@searched
@given(st.integers(0, 2), st.floats(0, 1), st.binary(max_size=9), st.sampled_from([0, 1, None]))
def test_any_damage(path, read, which, share, damage, resumes):
    content, at = FILES[which], int(share * len(FILES[which]))
    rest = b"" if resumes is None else content[at + resumes * len(damage) :]
    path.write_bytes(content[:at] + damage + rest)
    check_reading(path, read)


@searched
@given(grids(OBJECTS), st.booleans())
def test_any_cells_to_the_encoder(read, rows, by_column):
    given = [row[:-1] for row in rows]
    if by_column:
        columns = zip(ENCODER.names, zip(*given, strict=True), strict=True)
        given = Columns({name: np.fromiter(cells, object) for name, cells in columns})
    with suppress(InputError):
        inputs, warnings, _ = ENCODER.encode(given)
        assert inputs.shape == (len(rows), 5) and not np.isinf(inputs).any()
        assert json.dumps(warnings, ensure_ascii=False).encode()
        read.append(inputs)


def test_a_run_with_no_target_may_have_an_unreadable_time():
    clock = [f"{hour}:30" for hour in range(12)]
    table = pd.DataFrame({"at": [*clock, "soon"], "y": [*np.sqrt(range(12)), None]})
    frame, _ = survey_table(table, Recipe(target="y"))
    assert len(frame) == 12
