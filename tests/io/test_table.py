"""However a table is saved, the values that training gets are the same."""

import base64
import csv
import io
import json
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from credband.errors import InputError
from credband.features.survey import survey_table
from credband.io import delimited, workbooks
from credband.recipe import Recipe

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


@pytest.mark.parametrize("name", ["OD 450", "Conc  (pg/mL)"])
def test_a_lone_column_may_have_spaces_in_its_name(name):
    separator, lines = delimited.split_top(iter([f"{name}\n", "0.314\n", "1.029\n"]), [name])
    assert [cells for _, cells in lines] == [[name], ["0.314"], ["1.029"]] and separator != " "


def test_a_first_row_of_spreadsheet_errors_is_no_row_of_units(file):
    with pytest.raises(InputError, match="#DIV/0!"):
        survey(file("x,y\n#DIV/0!,#DIV/0!\n1,2\n3,4\n5,7\n"))


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(CLEAN, method)(buffer, **{"index": False, **options})
    return buffer.getvalue()


def with_views():
    """Views differ only in the stored schema, which the oldest pyarrow cannot write by itself."""
    table, buffer = pyarrow.Table.from_pandas(CLEAN), io.BytesIO()
    views = table.schema.set(1, pyarrow.field("site", pyarrow.string_view()))
    with parquet.ParquetWriter(buffer, table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(views.serialize())})
    return buffer.getvalue()


HEADER, BODY = TEXT.split("\n", 1)
RECORDS = CLEAN.astype({"day": str}).to_dict("records")
VARIANTS = {
    "units": f"{HEADER}\nµm,,ISO,1/s\n{BODY}",
    "a logger's four rows": f"TOA5,Station,CR1000\n{HEADER}\nm,,TS,V\nAvg,,,Smp\n{BODY}",
    "a unit of one": f"{HEADER}\nµm,name,UTC,1\n{BODY}",
    "no units": f"{HEADER}\n-,,,-\n{BODY}",
    "groups above": f"Inputs,,,Result\n{TEXT}",
    "many comments": '# y is "measured, at each site\n' * 300 + TEXT,
    "a commented header": f"# Saved at 12:00\n# {TEXT}",
    "comments between": TEXT.replace("\n7.0", "\n# drift, checked\n7.0") + "#end\n",
    "a long preamble": "".join(f"Setting {i}: {i} V\n" for i in range(90)) + TEXT,
    "a preamble of pairs": "Target,y\n" + "Gain,5\n" * 70 + TEXT,
    "one unit": CLEAN.assign(y=CLEAN.y.astype(str) + " g/L").to_csv(index=False),
    "one currency": CLEAN.assign(y="R$ " + CLEAN.y.astype(str)).to_csv(index=False),
    "JSON Lines with NaN": "\n".join(map(json.dumps, RECORDS)),
    "JSON Lines with a comment": "\n".join(["// run 7", *map(json.dumps, RECORDS)]),
    "full-width digits": TEXT.replace("1234.5", "".join(chr(ord(c) + 0xFEE0) for c in "1234.5")),
    "Parquet with views": with_views(),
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
    monkeypatch.setattr("credband.io.table._part_rows", lambda width: part_rows)
    monkeypatch.setattr(delimited, "HELD_BYTES", 150)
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
        ("a,y\n" + "red,1\nblue,2\n" * 6 + "Yhteensä,18\n", "Line 14 seems to sum up"),
        ("a,b,c,y\n" + "red,1,1,1\nblue,2,3,2\n" * 6 + "Keskiarvo,,,1.5\n", "sum up"),
        ("a,y\n0,1\n64%,2\n30,3\n", "'64%' in line 3, but '30' in line 4"),
        ("a,y\n1,low\n2,high\n", "has 'low', 'high'. Say which counts as 1"),
        ("a,y\n1,2\n2,3\n3,5\n\nb,c,d\n1,2,3\n", "line 6 has 3 cells.*second table.*--skip 6-"),
        ("a,y\n1,2\n2,3\n3,5\n\nb,c\n1,2\n", "Line 6 has words.*second table.*--skip 6-"),
        ("a,y\n1,2\n2,3\n3,5\nMean,3.3\n", "Line 5 has 'Mean'.*--skip 5"),
        ("a,y\n1,2\n" + "x" * 200_000 + ",3\n", "Line 3 has a cell of more than.*--skip 3"),
        ("a,y\n2024-01-01,2\n2024-01-02,3\n45123,4\n", "line 4.*spreadsheet's day number"),
        ("a,y\n59:30,2\n1:02:10,3\n", "'1:02:10' in line 3, but '59:30' in line 2"),
        ("a,y\n2024-01-01T10:00-05:00,2\n2024-01-02T10:00,3\n", "line 3. Give all a time zone"),
        ("a,yy\n1,2\n", "Did you mean 'yy'"),
        ('{"a": 1, "y": 2}\n{"a": \n', "line 2"),
        ("% kiln\n@RELATION k\n@attribute y real\n@DATA\n1\n2\n", "ARFF.*--skip 1-4"),
        ("day,heat,y\n1,20,5,7\n2,21,25,8\n3,19,5,9\n", "line 2 has 4 cells"),
        ("a b y\n1.5 2 3 4\n2.5 3 4 5\n", "line 2 has 4 cells"),
        ('[\n {"a": 1, "y": 2}\n]', "JSON array"),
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


def column(cells):
    frame, found = survey(pd.DataFrame({"a": cells, "y": np.arange(len(cells)) % 3}), keep="a")
    return found.features["a"], frame.a.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{at}" for row in "ABCDEFGH" for at in range(1, 13)],
        ["E5", "E6", "e7"],
        ["5th", "6th", "7th"],
        ["2WD", "4WD"],
        ["5 mg", "10 mg", "control"],
        ["5 mM", "10 mm"],
        ["<0.05", "<0.1"],
        ["50:50", "60:40", "70:30", "30:70"],
        ["#12", "#13"],
        [f"Jan-{day:02}" for day in range(1, 20)],
    ],
    ids=lambda cells: cells[0],
)
def test_labels_that_look_like_values(cells):
    assert column(cells) == ("label", cells)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["0", "0", "0", "9 g/L", "1.5g/L"], "number", [0, 0, 0, 9, 1.5]),
        (["-4°C", "20 °C"], "number", [-4, 20]),
        (["1 day", "28 days"], "number", [1, 28]),
        (["R$ 1.234,50", "-R$ 2,00"], "number", [1234.5, -2]),
        (["Dec-99", "Jan-00"], "date", list(pd.to_datetime(["1999-12-01", "2000-01-01"]))),
        (["12/2020", "01/2021"], "date", list(pd.to_datetime(["2020-12-01", "2021-01-01"]))),
        (["0:10:00", "142:05:00"], "time", list(pd.to_timedelta([10, 8525], "min"))),
        (["1 days 01:00:00", "-0:30:00"], "time", list(pd.to_timedelta([1500, -30], "min"))),
        (["0:01.5", "61:00.0"], "time", list(pd.to_timedelta([1.5, 3660], "s"))),
    ],
)
def test_spellings(cells, kind, expected):
    assert column(cells) == (kind, expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('x   y\tname\n1.5   2\t"part a"\n2.5   4\t"part b"\n', ["x", "name"]),
        ("# a note\n# x y z\n  1.5   2   7\n  2.5   4   8\n", ["x", "z"]),
        ("# time     y\n   4.84   2\n   6.32   4\n", ["time"]),
        ("#time\ty\n4.84\t2\n6.32\t4\n", ["time"]),
        ("# time,y\n4.84,2\n6.32,4\n", ["time"]),
        ("# beds,# baths,y\n1,3,2\n3,2,4\n", ["# beds", "# baths"]),
        ("# of rooms,y\n1,2\n3,4\n", ["# of rooms"]),
        ("#,x,y\n#1,5,2\n#2,6,4\n", ["#", "x"]),
        ("heat,,y\nlow,high,\n1,5,2\n3,6,4\n", ["heat low", "heat high"]),
        (
            "heat,,rain,,\nlo,hi,lo,hi,y\n5,5,5,5,2\n7,7,7,7,4\n",
            ["heat lo", "heat hi", "rain lo", "rain hi"],
        ),
        ('x,y,to\n1,2,"Lab 3\n12 Main St, Bath, UK"\n2,4,me\n', ["x", "to"]),
    ],
)
def test_headers(file, text, names):
    frame, _ = survey(file(text))
    assert (list(frame), frame.y.tolist()) == (["y", *names], [2, 4])


def test_lines_that_are_no_rows_are_noted_and_the_rest_keep_their_numbers(file):
    frame, found = survey(file("Run 7\nx,y\nmm,kN\n1,2\n# paused\n\n3,4\n"))
    assert frame.index.tolist() == [4, 7]
    assert found.notes == [
        "Skipped 1 line(s) of text above the table.",
        "Read line 3 as units or more of the header, not as a row.",
        "Skipped 1 comment(s), the first in line 5.",
    ]


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("names", [range(30, 6, -1), [f"Fiat {at}" for at in range(24)]])
def test_row_names_as_r_writes_them(file, separator, quoting, names):
    options = {"sep": separator, "quoting": quoting, "na_rep": "NA", "index_label": False}
    text = CLEAN.set_axis(map(str, names)).to_csv(**options, decimal=".,"[separator == ";"])
    assert_frame_equal(values(path := file(text)).drop(columns="row.names"), EXPECTED)
    assert list(survey(path)[1].aside) == ["row.names"]


def test_decimal_commas_are_no_separator_if_the_header_has_none(file):
    assert values(file("x y\n1,5 2,5\n2,5 4,5\n")).y.tolist() == [2.5, 4.5]


@pytest.mark.parametrize("at", [0, 1, 8])
def test_a_cell_that_holds_the_targets_name_is_no_header(file, at):
    rows = [f'{n}.5    {n * n}\t"blend {"y" if n == at else "a"} old"\n' for n in range(12)]
    assert values(file("y dose\tname\n" + "".join(rows))).shape == (12, 3)
    rows = [f"{n}.5,{'y' if n == at else 'n'},{n * n}\n" for n in range(12)]
    assert values(file("".join(rows)), columns=["x", "ok", "y"]).shape == (12, 3)


@pytest.mark.parametrize("lines", [1, 2, 3, 5])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_keep_their_numbers_wherever_a_block_ends(file, lines, end, monkeypatch):
    monkeypatch.setattr("credband.io.table._part_rows", lambda width: lines)
    monkeypatch.setattr(delimited, "HELD_BYTES", 5 * lines)
    text = 'y,to\n1,a\n2,"b\n\nc"\n3,a\n\n\n4,NA\n , \n# so, then\n5, "a, b"\n6,a\n\n'
    frame, _ = survey(file(text.replace("\n", end)), keep="to")
    assert frame.index.tolist() == [2, 3, 6, 9, 12, 13]
    assert frame.to.tolist() == ["a", "b c", "a", None, "a, b", "a"]


NAMES = {
    "cp1251": "доза масса цена",
    "gbk": "温度 压力 时间",
    "cp932": "温度 圧力 時間",
    "cp949": "온도 압력 시간",
    "cp1252": "Größe durée heat_°C",
    "cp1253": "θερμοκρασία πίεση χρόνος",
}
NAMES |= dict.fromkeys(["utf-8", "utf-16", "utf-16-le", "utf-32"], "доза 温度 durée")


@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize("rows", [12, 12_000])
def test_a_few_names_among_numbers_tell_the_encoding(file, encoding, rows):
    names = ["y", *NAMES[encoding].split()]
    table = pd.DataFrame(np.random.default_rng(0).random((rows, 4)), columns=names)
    assert list(survey(file(table.to_csv(index=False).encode(encoding)))[0]) == names


SHORT_NAMES = {
    "cp1252": "año naïve Citroën area_m² kg/m³ °C µg/L € à café Größe été PRODUÇÃO määrä Öl ±",
    "cp1251": "вес доза цемент Цена",
    "gbk": "温度 时间 水泥 面积",
    "cp932": "温度 面積 データ セメント",
    "utf-8": "año m² € вес 水",
}


@pytest.mark.parametrize(
    ("encoding", "name"), [(e, name) for e, names in SHORT_NAMES.items() for name in names.split()]
)
def test_one_short_word_is_read_right_as_a_name_or_a_label(file, encoding, name):
    assert list(values(file(f"y,{name}\n1,2\n2,4\n".encode(encoding))).drop(columns="y")) == [name]
    text = "a,y\n" + f"north,1\n{name},2\n" * 20
    assert values(file(text.encode(encoding))).a[1] == name


def test_a_guessed_code_page_is_told_and_can_be_overruled_for_one_file(file):
    path = file("доза,y\n1,2\n2,3\n".encode("cp1251"))
    assert "as cp1251" in survey(path)[1].notes[0]
    assert list(survey(path, encoding="latin-1")[0]) == ["y", "äîçà"]
    with pytest.raises(InputError, match=r"not readable as utf-8.*--encoding"):
        survey(path, encoding="utf-8")
    assert list(survey(file(b"\xef\xbb\xbfx,y\n1,2\n2,3\n"), encoding="utf-8")[0]) == ["y", "x"]
    assert "ilość" in survey(file("ilość,y\n1,2\n2,3\n".encode("cp1250")), encoding="cp1250")[0]
    assert "encoding" not in Recipe(target="y", encoding="cp1251").model_dump()


@pytest.mark.parametrize("name", ["klingon", "base64", ""])
def test_a_bad_encoding_is_explained(name):
    with pytest.raises(InputError, match="give a text encoding"):
        Recipe.checked({"target": "y", "encoding": name})


def test_an_accent_far_into_a_windows_file(file):
    rows = f"{'a' * 1000},1\n" * (4 * delimited.BLOCK_BYTES // 1000)
    assert values(file(f"a,y\n{rows}café,2\n".encode("cp1252"))).a.iloc[-1] == "café"


@pytest.mark.parametrize(
    ("name", "first"), [("plain", 2), ("workbook", 4), ("Parquet", 1), ("JSON Lines", 1), (None, 1)]
)
def test_skip_takes_the_numbers_that_messages_give(file, name, first):
    skip = f"{first + 1},{first + 3}-{first + 5}, {first + 20}-{10**15}"
    frame, _ = survey(file(VARIANTS[name]) if name else CLEAN, skip=skip)
    kept = [0, 2, *range(6, 20)]
    assert frame.index.tolist() == [first + at for at in kept]
    assert frame.y.tolist() == CLEAN.y[kept].tolist()


@pytest.mark.parametrize("skip", ["1,4-4,6-", [1, 4, "6 - 7"], np.array([1, 4, 6, 7])])
def test_a_skipped_line_may_hold_anything(file, skip):
    path = file('{"x"\nx,y\n1,2\n"oops\n3,4\nb;c;d\n1;2;3\n')
    assert values(path, skip=skip).y.tolist() == [2, 4]


@pytest.mark.parametrize("skip", ["0", "5-3", "-2", "a", 1.5])
def test_a_bad_skip_is_explained(skip):
    with pytest.raises(InputError, match=r"skip cannot be.*2,40-45"):
        Recipe.checked({"target": "y", "skip": skip})


def test_too_many_rows_are_refused_before_they_are_parsed(file, monkeypatch):
    monkeypatch.setattr("credband.io.table.MOST_ROWS", 50)
    text = "A title\nx,y\n" + "1,2\n\n3,4\n" * 25
    assert len(values(file(text))) == len(values(file(text + "5,6\n"), skip=3)) == 50
    with pytest.raises(InputError, match="51 is past the limit of 50"):
        values(file(text + "5,unreadable\n"))


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [], [None, "heat", "y"], *([None, 20 + at, at] for at in range(6)):
        book.active.append(row)
    return book


def test_a_merged_cell_holds_for_all_its_rows(book, tmp_path):
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("B7:B8")
    book.save(path := tmp_path / "book.xlsx")
    assert values(path).heat.tolist() == [20, 20, 20, 23, 24, 24]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(book, tmp_path, state):
    copy = book.copy_worksheet(book.active)
    copy.title, copy.sheet_state, copy["C3"] = "old", state, 9
    book.save(path := tmp_path / "book.xlsx")
    assert (values(path).y[0], values(path, sheet="old").y[0]) == (0, 9)


def test_a_far_cell_is_named_unless_it_is_empty_or_on_another_sheet(book, tmp_path):
    book.active["XFD1048576"].number_format = "0.00"
    book.create_sheet("notes").append(["checked"])
    book["notes"]["XFD1048576"] = " "
    book.save(path := tmp_path / "book.xlsx")
    assert b"XFD1048576" in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert len(values(path)) == 6
    with pytest.raises(InputError, match="'notes' has something in cell XFD1048576"):
        values(path, sheet="notes")


@pytest.mark.parametrize(("cell", "place"), [("C4", "'y'.*row 4"), ("B8", "'heat'.*row 8")])
def test_an_error_cell_is_named_as_in_text(book, tmp_path, cell, place, monkeypatch):
    book.active[cell], book.active["C5"] = "#DIV/0!", "#N/A"
    book.save(path := tmp_path / "book.xlsx")
    for size in 1 << 20, 7:
        monkeypatch.setattr(workbooks, "BLOCK_BYTES", size)
        with pytest.raises(InputError, match=f"{place} has the text '#DIV/0!'"):
            values(path)
    assert len(values(path, missing="#DIV/0!")) == 4 + (cell == "B8")


def test_an_error_cell_in_an_open_document(tmp_path):
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    text = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'
    error = text.format('office:string-value="" calcext:value-type="error"', "#REF!")
    rows = [text.format("", "x") + text.format("", "y")]
    rows += [number(at) + (error if at == 3 else number(at * at)) for at in range(6)]
    cells = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{cells}</table:table>')
    with pytest.raises(InputError, match="row 5 has the text '#REF!'"):
        values(path)


@pytest.mark.parametrize("days", [1e15, -1e15])
def test_a_huge_duration_is_our_own_error(book, tmp_path, days):
    book.active["B4"] = days
    book.active["B4"].number_format = "[h]:mm:ss"
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(InputError, match=r"duration.*huge number"):
        values(path)


@pytest.mark.parametrize(
    "cells",
    [
        ["020", "060", "120"],
        ["1.234", "2.500", "0.5"],
        ["1", "-2e3", "+3", "NA"],
        ["nan", "1", "2", "-"],
        ["2024-01-05", "2024-01-06T10:30:00.25", ""],
        ["2024-01-05T10:00+01:00", "2024-01-06T10:00+02:00"],
        ["2024-01", "2024-02"],
        ["20240105", "20240106"],
        ["a", " a ", "b  c", "None", "null"],
    ],
    ids=lambda cells: cells[0],
)
def test_arrow_reads_cells_as_python_does(file, cells):
    table = pd.DataFrame({"y": range(len(cells)), "a": cells}, dtype=object)
    assert_frame_equal(values(file(table.to_csv(index=False)), keep="a"), values(table, keep="a"))


def test_labels_are_tidied_and_counted_across_blocks(file, monkeypatch):
    monkeypatch.setattr("credband.io.table._part_rows", lambda width: 3)
    monkeypatch.setattr(delimited, "HELD_BYTES", 20)
    cells = ["", "", "", "", "a b", "a  b", "# paused", "A B", "a\xa0b ", "c", "gone", "GONE", "c"]
    text = "".join(f"{c}\n" if "#" in c else f"{at % 5},{c}\n" for at, c in enumerate(cells))
    frame, found = survey(file("y,a\n" + text), missing="Gone")
    assert frame.a.fillna("?").tolist() == [*"????", *["a b"] * 4, *"c??c"]
    assert "In 'a', 'a b' and 'A B' are read as one label." in found.notes
