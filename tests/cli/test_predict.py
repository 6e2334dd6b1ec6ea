import io
from pathlib import Path

import pandas as pd
import pytest


def test_the_csv_has_the_input_and_then_the_librarys_numbers(run, model, model_path, table):
    questions = ("--level", 0.5, "--level", 0.975, "--quantile", 0.1, "--threshold", -4)
    status, out, _ = run("predict", model_path, "table.csv", *questions)
    written = pd.read_csv(io.StringIO(out), na_filter=False)
    expected = table.join(model.predict(table).to_frame([0.5, 0.975], [0.1], [-4]))
    assert status == 0
    pd.testing.assert_frame_equal(written, expected, check_exact=True, check_dtype=False)


def test_input_cells_keep_their_spelling_and_formulas_stay_text(run, model_path):
    Path("new.csv").write_text("id,=note,c,b,a\n007,=1+1,0.50,50,-1\nNA,-,0.5,50,99\n")
    status, out, err = run("predict", model_path, "new.csv", "--out", "answers.csv")
    header, first, second = Path("answers.csv").read_text().splitlines()
    assert (status, out) == (0, "")
    assert header.startswith("id,'=note,c,b,a,mean,")
    assert first.startswith("007,'=1+1,0.50,50,-1,")
    assert second.startswith("NA,-,") and second.endswith(",out_of_range: a")
    assert "out_of_range in 'a', in 1 of 2 rows" in err


def test_a_taken_name_needs_a_prefix(run, model_path, table):
    table.assign(mean=1).to_csv("taken.csv", index=False)
    status, out, err = run("predict", model_path, "taken.csv")
    assert (status, out) == (2, "") and "--prefix" in err
    assert ",mean,p_mean," in run("predict", model_path, "taken.csv", "--prefix", "p_").out


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("a,c\n1,1\n", (), "no column 'b'"),
        ("a,b,c\n1,1,1\n1,[red]high,1\n", (), "row 2 has the text '[red]high'"),
        ("a,b,c\n1,,1\n", (), "missing value"),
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
