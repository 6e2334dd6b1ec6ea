import numpy as np
import pandas as pd
import pytest

from credband.errors import InputError
from credband.features.survey import survey_table
from credband.recipe import Recipe


def measured(seed=0, rows=24):
    x, noise = np.random.default_rng(seed).normal([[50], [0]], 3, (2, rows))
    names = [f"S{at}" for at in range(rows)]
    return pd.DataFrame({"sample": names, "x": x, "y": 4 * x + noise}).round(1)


def summary(rows, **statistics):
    lines = rows[["x", "y"]].agg(list(statistics.values())).round(1)
    return lines.assign(sample=list(statistics))[list(rows)]


@pytest.fixture(params=["to_csv", "to_excel"])
def survey(request, tmp_path):
    def read(*parts, **choices):
        getattr(pd.concat(parts), request.param)(path := tmp_path / "table.xlsx", index=False)
        return survey_table(path, Recipe(target="y", **choices))

    return read


def subtotalled(title):
    blocks = [ROWS[start : start + 8] for start in (0, 8, 16)]
    sums = [summary(b, t="sum").assign(sample=title(at)) for at, b in enumerate(blocks)]
    return [part for pair in zip(blocks, sums, strict=True) for part in pair]


ROWS = measured()
# The last two rows equal the mean and the spread of the rest.
RATINGS = pd.DataFrame(dict.fromkeys("abcy", [1, 3] * 10 + [2, 2, 2, 1]))


@pytest.mark.parametrize(
    ("parts", "skip"),
    [
        ([ROWS, summary(ROWS, Mean="mean", SD="std")], "26-27"),
        ([ROWS, summary(ROWS, Keskiarvo="mean", Hajonta="std")], "26-27"),
        ([ROWS, summary(ROWS, N="count", Min="min", Median="median", Max="max")], "26-29"),
        ([summary(ROWS, Total="sum"), ROWS], "2"),
        ([summary(ROWS, Everything="sum"), ROWS], "2"),
        ([summary(ROWS, Average="mean"), ROWS], "2"),
        (subtotalled(lambda at: "Subtotal"), "10,19,28"),
        (subtotalled(lambda at: None), "10,19,28"),
        ([*subtotalled(lambda at: f"Total {at}"), summary(ROWS, Total="sum")], "10,19,28-29"),
    ],
)
@pytest.mark.parametrize("drop", [(), "sample"])
def test_the_refusal_gives_the_skip_that_leaves_the_real_rows(survey, parts, skip, drop):
    with pytest.raises(InputError, match=f"--skip {skip}, "):
        survey(*parts, drop=drop)
    assert survey(*parts, skip=skip)[0].y.tolist() == ROWS.y.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_labels_named_like_statistics_are_data(survey, seed):
    rows, rng = measured(seed), np.random.default_rng(seed)
    labels = rng.choice(["Total", "Mean", "Average", "Max", "SD", "Shell", None], len(rows))
    assert len(survey(rows.assign(sample=labels))[0]) == len(rows)


def test_a_lone_name_whose_numbers_disagree_gets_a_warning(survey):
    frame, found = survey(ROWS, pd.DataFrame([{"sample": "Total", "x": 47.0, "y": 190.0}]))
    assert len(frame) == 25 and " 26 is called 'Total'" in found.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"x": [-1, 1] * 6 + [0] * 3, "y": [60, 80] * 6 + [70] * 3}),
        ROWS.assign(y=np.sort(np.random.default_rng(0).pareto(0.5, 24))),
        ROWS.assign(y=2.0 ** np.arange(24)),
        RATINGS,
        RATINGS.assign(y=ROWS.y),
        RATINGS[:-1].assign(a=[*RATINGS.a[:-2], None]),
        pd.DataFrame({"x": range(15), "y": [0, 0, 1] * 4 + [0, 0, 4]}),
        ROWS.assign(u=ROWS.x + 1, v=ROWS.x * 2).mask(lambda t: t.eq(t.iloc[-1])).assign(y=ROWS.y),
    ],
    ids=lambda rows: "-".join(rows),
)
def test_real_rows_at_the_end_stay(survey, rows):
    assert len(survey(rows)[0]) == len(rows)


def test_frames_parquet_and_json_lines_have_no_layout_to_guess(tmp_path):
    rows = pd.concat([ROWS, summary(ROWS, Total="sum")])
    rows.to_parquet(tmp_path / "parquet", index=False)
    rows.to_json(tmp_path / "json", orient="records", lines=True)
    for source in rows, tmp_path / "parquet", tmp_path / "json":
        frame, found = survey_table(source, Recipe(target="y"))
        assert (len(frame), found.notes) == (25, [])
    words = pd.DataFrame({"x": [1, 2, 3, "x"], "y": [1, 2, 4, "y"]})
    with pytest.raises(InputError, match="needs a number, but row 4"):
        survey_table(words, Recipe(target="y"))


def test_a_total_is_found_among_many_names(survey):
    rows = measured(rows=600)
    with pytest.raises(InputError, match=r"602 \('Grand total'\)"):
        survey(rows, summary(rows, t="sum").assign(sample="Grand total"))
