import io
import json
from decimal import Decimal
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

import credband
from tests.server.discrete import model_of


def test_the_csv_has_the_input_and_then_the_librarys_numbers(run, model, model_path, table):
    questions = ("--level", 0.5, "--level", 0.975, "--quantile", 0.1, "--threshold", -4)
    status, out, _ = run("predict", model_path, "table.csv", *questions)
    written = pd.read_csv(io.StringIO(out), dtype=str, na_filter=False)
    written = written.astype(dict.fromkeys(written.columns[:-1], float))  # to the last bit
    expected = table.join(model.predict(table).to_frame([0.5, 0.975], [0.1], [-4]))
    assert status == 0
    pd.testing.assert_frame_equal(written, expected, check_exact=True, check_dtype=False)


def test_an_ordinal_target_adds_the_probability_of_each_value(run):
    model_of("stars").save("stars.joblib")
    Path("new.csv").write_text("x\n-1\n2\n")
    written = pd.read_csv(io.StringIO(run("predict", "stars.joblib", "new.csv").out))
    for stars in range(1, 6):
        expected = model_of("stars").predict([[-1], [2]]).pmf(stars)
        assert written[f"probability_{stars}"].to_numpy() == pytest.approx(expected)


def test_input_cells_keep_their_spelling_and_formulas_stay_text(run, model_path):
    Path("new.csv").write_text("id,=note,c,b,a\n007,=1+1,0.50,50,-1\nNA,-,0.5,50,99\n")
    status, out, err = run("predict", model_path, "new.csv", "--out", "answers.csv")
    header, first, second = Path("answers.csv").read_text().splitlines()
    assert (status, out) == (0, "")
    assert header.startswith("id,'=note,c,b,a,mean,")
    assert first.startswith("007,'=1+1,0.50,50,-1,")
    assert second.startswith("NA,-,") and second.endswith(",out_of_range: a")
    assert "out_of_range in 'a', in 1 row(s)" in err


@pytest.mark.parametrize("source", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_each_format_in_parts_gives_the_librarys_answers(
    run, shop, shop_model, source, suffix, monkeypatch
):
    monkeypatch.setattr("credband.io.table._part_rows", lambda width: 128)
    shop_model.save("shop.joblib")
    given = shop.rename(columns=str.upper).assign(note=[None] * 200 + ["text"] * 100)
    getattr(given, f"to_{source.replace('xlsx', 'excel')}")(f"in.{source}", index=False)
    assert run("predict", "shop.joblib", f"in.{source}", "--out", f"out.{suffix}").status == 0
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    written = read.get(suffix, partial(pd.read_json, lines=True))(f"out.{suffix}")
    assert list(written)[: given.shape[1] + 1] == [*given, "mean"]
    assert written["SIZE"].tolist() == pytest.approx(shop["size"].tolist())
    assert written["mean"].tolist() == pytest.approx(shop_model.predict(shop).mean.tolist())


def test_a_file_without_a_header_may_leave_the_target_out(run, table):
    table[["y", "a", "b"]].to_csv("all.txt", sep=" ", header=False, index=False)
    table[["a", "b"]].to_csv("some.txt", sep=" ", header=False, index=False)
    run("train", "all.txt", "--target", "x1", "--iterations", 20, "--holdout", 0)
    whole, part = (run("predict", "all.joblib", name).out for name in ("all.txt", "some.txt"))
    assert [line.partition(",")[2] for line in whole.splitlines()] == part.splitlines()


def test_a_taken_name_needs_a_prefix(run, model_path, table):
    table.assign(mean=1).to_csv("taken.csv", index=False)
    status, out, err = run("predict", model_path, "taken.csv")
    assert (status, out) == (2, "") and "--prefix" in err
    assert ",mean,p_mean," in run("predict", model_path, "taken.csv", "--prefix", "p_").out


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,c\n1,1\n", (), "no column 'b'"),
        ("a,b,c\n1,1,1\n1,[red]high,1\n", (), "line 3 has the text '[red]high'"),
        ("1,2,3\n", (), "--columns"),
        ("a;b;c\n1,234;1;1\n", (), "--decimal"),
        ("a,b,c\n1,1,1\n", ("--out", "new.xlsx"), ".parquet"),
        ("a,b,c\n", (), "no rows"),
        ("a,b,c\n1,1,1\n", ("--level", 95), "write 0.95"),
        ("a,b,c\n1,1,1\n", ("--out", "new.csv"), "reads that file"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(run, model_path, text, flags, cause):
    Path("new.csv").write_text(text)
    status, out, err = run("predict", model_path, "new.csv", *flags)
    assert (status, out) == (2, "")
    assert cause in err


def test_a_line_break_stays_within_its_cell(run, model_path):
    Path("new.csv").write_bytes(b'a,b,c,note\n1,50,0.5,"first\r=1+1"\n1,50,0.5,"a\r\nb"\n')
    assert run("predict", model_path, "new.csv", "--out", "out.csv").status == 0
    assert pd.read_csv("out.csv").note.tolist() == ["first\r=1+1", "a\r\nb"]
    assert Path("out.csv").read_bytes().count(b"\r") == 2


def test_parquets_types_reach_json_lines(run, model_path):
    row = {"a": 1, "b": 50.0, "c": 0.5, "list": [1, 2], "cost": Decimal("0.10"), "on": True}
    row |= {"pair": {"costs": [Decimal("2.5")]}, "count": 2**60 + 1}
    rows = [row, dict.fromkeys(row)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "new.parquet")
    assert run("predict", model_path, "new.parquet", "--out", "out.jsonl").status == 0
    lines = Path("out.jsonl").read_text().splitlines()
    written = [json.loads(line, parse_float=Decimal) for line in lines]
    assert [{name: each[name] for name in row} for each in written] == rows


def test_units_and_skipped_lines_are_not_predicted(run, model_path):
    Path("new.csv").write_text("a,b,c\nmm,kg,-\n1,50,0.5\nbroken\n2,50,0.5\n")
    status, out, err = run("predict", model_path, "new.csv", "--skip", 4)
    assert (status, [line[0] for line in out.splitlines()]) == (0, ["a", "1", "2"])
    assert "line 2 as units" in err


def test_a_model_does_not_carry_its_skip_to_other_tables(run):
    brief = ("--iterations", 20, "--holdout", 0)
    assert run("train", "table.csv", "--target", "y", "--skip", "2,5-9", *brief).status == 0
    assert run("train", "table.csv", "--recipe", "table.joblib", "--out", "new.joblib").status == 0
    first, second = credband.load("table.joblib"), credband.load("new.joblib")
    assert (first.rows, second.rows, first.evaluate("table.csv")["rows"]) == (194, 200, 200)
    assert len(run("predict", "table.joblib", "table.csv").out.splitlines()) == 201


def test_warnings_reach_the_terminal_with_their_remedy(run, shop, shop_model):
    shop_model.save("shop.joblib")
    shop[:2].assign(colour="Bleu").to_csv("new.csv", index=False)
    assert "Did you mean Blue?" in run("predict", "shop.joblib", "new.csv").err
