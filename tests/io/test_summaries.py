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


def survey(*parts, **choices):
    return survey_table(pd.concat(parts), Recipe(target="y", **choices))


def subtotalled(title):
    blocks = [ROWS[start : start + 8] for start in (0, 8, 16)]
    sums = [summary(b, t="sum").assign(sample=title(at)) for at, b in enumerate(blocks)]
    return [part for pair in zip(blocks, sums, strict=True) for part in pair]


ROWS = measured()


@pytest.mark.parametrize(
    ("parts", "skip"),
    [
        ([ROWS, summary(ROWS, Mean="mean", SD="std")], "25-26"),
        ([ROWS, summary(ROWS, Keskiarvo="mean", Hajonta="std")], "25-26"),
        ([ROWS, summary(ROWS, N="count", Min="min", Median="median", Max="max")], "25-28"),
        ([summary(ROWS, Total="sum"), ROWS], "1"),
        ([summary(ROWS, Everything="sum"), ROWS], "1"),
        ([summary(ROWS, Average="mean"), ROWS], "1"),
        (subtotalled(lambda at: "Subtotal"), "9,18,27"),
        (subtotalled(lambda at: None), "9,18,27"),
        ([*subtotalled(lambda at: f"Total {at}"), summary(ROWS, Total="sum")], "9,18,27-28"),
    ],
)
@pytest.mark.parametrize("drop", [(), "sample"])
def test_the_refusal_gives_the_skip_that_leaves_the_real_rows(parts, skip, drop):
    with pytest.raises(InputError, match=f"--skip {skip}, "):
        survey(*parts, drop=drop)
    assert survey(*parts, skip=skip)[0].y.tolist() == ROWS.y.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_labels_named_like_statistics_are_data(seed):
    rows, rng = measured(seed), np.random.default_rng(seed)
    labels = rng.choice(["Total", "Mean", "Average", "Max", "SD", "Shell", None], len(rows))
    assert len(survey(rows.assign(sample=labels))[0]) == len(rows)


def test_a_lone_name_whose_numbers_disagree_gets_a_warning():
    frame, found = survey(ROWS, pd.DataFrame([{"sample": "Total", "x": 47.0, "y": 190.0}]))
    assert len(frame) == 25 and "row 25 is called 'Total'" in found.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"x": [-1, 1] * 6 + [0] * 3, "y": [60, 80] * 6 + [70] * 3}),
        ROWS.assign(y=np.sort(np.random.default_rng(0).pareto(0.5, 24))),
        ROWS.assign(y=2.0 ** np.arange(24)),
    ],
    ids=["centre points", "a heavy tail", "doubling"],
)
def test_real_rows_at_the_end_stay(rows):
    assert len(survey(rows)[0]) == len(rows)
