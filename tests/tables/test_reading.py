"""However a table is saved, the values that training gets are the same."""

import io
import sys

import numpy as np
import pandas as pd
import polars
import pytest
from pandas.testing import assert_frame_equal

from credband.errors import InputError
from credband.recipe import Recipe
from credband.tables import reading
from credband.tables.survey import survey_table

CLEAN = pd.DataFrame(
    {
        "größe µm": np.tile([1234.5, -0.25, 7.0, np.nan], 6),
        "site": np.tile(["Zürich", "None", "São Paulo"], 8),
        "day": pd.date_range("2024-01-05", periods=24, freq="5D").as_unit("us"),
        "y": np.arange(24) * 1.5,
    }
)
EXPECTED = CLEAN.astype({"site": object}).sort_index(axis=1)
TEXT = CLEAN.to_csv(index=False)


def survey(source, **choices):
    return survey_table(source, Recipe(**{"target": "y", **choices}))


def values(source, **choices):
    return survey(source, **choices)[0].reset_index(drop=True).sort_index(axis=1)


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(CLEAN, method)(buffer, **{"index": False, **options})
    return buffer.getvalue()


VARIANTS = {
    "plain": TEXT,
    "semicolons and decimal commas": saved("to_csv", sep=";", decimal=","),
    "quoted decimal commas": saved("to_csv", decimal=","),
    "tabs in UTF-16": saved("to_csv", sep="\t", encoding="utf-16"),
    "pipes": saved("to_csv", sep="|"),
    "single spaces": saved("to_csv", sep=" ", na_rep="?"),
    "aligned": CLEAN.to_string(index=False, col_space=14),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old Mac lines": TEXT.replace("\n", "\r"),
    "byte-order mark": saved("to_csv", encoding="utf-8-sig", quoting=1),
    "titles": "Values of y, 2024\nTarget:,y,,\n\n" + TEXT,
    "blank rows": TEXT.replace("\n", "\n\n,,,\n"),
    "trailing separators": TEXT.replace("\n", ",,\n"),
    "stray spaces": TEXT.replace(",", " , "),
    "digit groups": TEXT.replace("1234.5", '"$1,234.50"').replace("-0.25", "(0.25)"),
    "day first": saved("to_csv", date_format="%d/%m/%Y"),
    "month first": saved("to_csv", date_format="%m/%d/%y %I:%M %p"),
    "short year first": saved("to_csv", date_format="%Y/%m/%d"),
    "month names": saved("to_csv", date_format="%B %d, %Y"),
    "workbook": saved("to_excel", startrow=2, startcol=1),
    "Parquet": saved("to_parquet"),
    "JSON Lines": saved("to_json", orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("part_rows", [4000, 7])
def test_every_way_to_save_a_table_gives_the_same_values(file, name, part_rows, monkeypatch):
    monkeypatch.setattr(reading, "_part_rows", lambda width: part_rows)
    assert_frame_equal(values(file(VARIANTS[name])), EXPECTED)


@pytest.mark.parametrize(
    "convert", [polars.from_pandas, pd.DataFrame.convert_dtypes, lambda frame: frame.astype(object)]
)
def test_frames_of_any_types(convert):
    assert_frame_equal(values(convert(CLEAN)), EXPECTED)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved("to_parquet"))))
    assert_frame_equal(values("-"), values(CLEAN))


def test_a_file_without_a_header_loses_no_row(file):
    path = file(saved("to_csv", header=False, sep=";", decimal=","))
    assert_frame_equal(values(path, columns=list(CLEAN)), values(CLEAN))
    assert values(path, target="X4").shape == CLEAN.shape


def test_numbers_as_names(file):
    rows = "".join(f"{i / 7},{i * i}\n" for i in range(12))
    assert values(file("2019,2020\n" + rows), target=2020).shape == (12, 2)


def test_the_sheet_with_the_target_is_found_or_asked_for(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        CLEAN.drop(columns="y").to_excel(book, sheet_name="notes", index=False)
        CLEAN.to_excel(book, sheet_name="all", index=False)
    assert len(values(path)) == 24
    with pytest.raises(InputError, match="--sheet: 'notes', 'all'"):
        values(path, target="größe µm")
    assert len(values(path, target="größe µm", sheet="ALL")) == 18


@pytest.mark.parametrize(
    ("cell", "option", "value"),
    [
        ("1,234", {"decimal": "point"}, 1234),
        ("1.234", {"decimal": "comma"}, 1234),
        ("01/02/2024", {"date_order": "day_first"}, pd.Timestamp("2024-02-01")),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(file, cell, option, value):
    path = file(f"a;y\n{cell};1\n{cell.replace('2', '3', 1)};2\n")
    ((field, choice),) = option.items()
    with pytest.raises(InputError, match=f"'{cell}' in line 2.*{field.replace('_', '-')} {choice}"):
        values(path)
    assert values(path, **option).a[0] == value


def test_another_column_settles_the_decimal_mark(file):
    assert values(file("a;y\n1.234;0,5\n2.500;1\n")).a.tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,y\n", "no rows"),
        ("a,a,y\n1,2,3\n", "2 columns named 'a'"),
        (
            "a,y\n1,2\n2,3\noops,4\n",
            r"'a' needs a number, but line 4 has the text 'oops'.*--missing",
        ),
        ("a,y\n1,2\n2,3\n1e999,4\n", "line 4 has infinity"),
        ("a,y\n1,2\n2,3\n3,high\n", "'y' needs a number, but line 4"),
        ("a;y\n1,5;2\n2.5;3\n", "in one way"),
        ("a,y\n31/01/2024,2\n01/31/2024,3\n", "in one way"),
        ("a,b,y\n1,2,3\n4,5,6\n7,8\n", "line 4 has 2 cells"),
        ("a,b,y\n1,2,3\n4,5,6\n7,8,9,10\n", "line 4 has 4 cells"),
        ('a,b,y\n1,x,3\n4,"y,6\n7,z,9\n2,w",5\n', "quote that opens in line 3"),
        ("a,y\nred,1\nblue,2\nTotal,3\n", "sum up"),
        ("a,y\n" + "red,1\nblue,2\n" * 6 + "合计,18\n", "line, 14, is unlike the others"),
        ("a,b,c,y\n" + "red,1,1,1\nblue,2,3,2\n" * 6 + "Keskiarvo,,,1.5\n", "sum up"),
        ("a,y\n0,1\n64%,2\n30,3\n", "'64%' in line 3, but '30' in line 4"),
        ("a,y\n1,low\n2,high\n", "holds text, such as 'low'"),
        ("a,yy\n1,2\n", "Did you mean 'yy'"),
        ('{"a": 1, "y": 2}\n{"a": \n', "line 2"),
        (b"PAR1 but no more", "Parquet"),
        (b"PK\x03\x04 but no more", "workbook"),
        (bytes(range(256)) * 9, "Save it as CSV"),
        (",".join(f"c{i}" for i in range(2001)) + "\n", "limit of 2,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_its_cause(file, content, cause):
    with pytest.raises(InputError, match=cause):
        values(file(content))
