import numpy as np
import pandas as pd
import pytest

import credband
from credband.checks import Table, table_warnings
from credband.features.survey import survey_table
from credband.recipe import Recipe
from credband.support.progress import Progress

ROWS = 200


@pytest.fixture(scope="module")
def kept():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, ROWS))
    columns = {
        "rownames": np.arange(ROWS),
        "SampleID": rng.permutation(ROWS) * 7,
        "day": np.arange(ROWS),
        "a": a,
        "b": b,
        "code": rng.choice(["020", "060", "120"], ROWS),
        "grade": rng.integers(1, 4, ROWS),
        "colour": rng.choice(["red", "red", "Red ", "blue"], ROWS),
        "ok": rng.choice(["Yes", "no"], ROWS),
        "clock": rng.choice(["6:30 pm", "07:00"], ROWS),
        "comment": [f"sample taken by hand {i}" for i in range(ROWS)],
        "mass": [f"{i} {'kg' if i % 3 else 'lb'}" for i in range(ROWS)],
        "same": 5,
        "nothing": None,
        "y": np.where(np.arange(ROWS) < 3, np.nan, a + rng.normal(size=ROWS)),
    }
    return pd.DataFrame(columns)


def test_each_column_gets_its_kind_or_a_reason(kept):
    frame, survey = survey_table(kept, Recipe(target=" Y", categorical="grade", drop="b,DAY"))
    assert survey.features == {"a": "number", "code": "label", "grade": "label"} | {
        "colour": "label",
        "ok": "boolean",
        "clock": "time",
    }
    reasons = {"rownames": "identifier", "SampleID": "identifier", "comment": "identifier"}
    reasons |= {"mass": "units", "same": "constant", "nothing": "empty", "day": "dropped"}
    assert all(reason in survey.aside[name] for name, reason in reasons.items())
    assert (len(frame), set(frame.colour)) == (ROWS - 3, {"red", "blue"})
    assert any(note.startswith("Left out 3 row(s) with no 'y'.") for note in survey.notes)


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "order_id",
        "SampleID",
        "No.",
        "#",
        "Unnamed: 0",
        "StdOrder",
        "RunOrder",
        "Std",
        "Run",
        "Row names",
        "Sample no",
    ],
)
def test_an_identifier_is_told_by_its_name_and_its_distinct_values(kept, name):
    def features(values, **choices):
        table = kept[["a", "y"]].assign(**{name: values})
        return survey_table(table, Recipe(target="y", **choices))[1].features.keys()

    assert name not in features(np.arange(ROWS)[::-1])
    assert name in features(np.arange(ROWS), keep=name) & features(np.arange(ROWS) // 2)


@pytest.mark.parametrize(
    "name", ["dose", "threads", "No. of cycles", "NO (ppb)", "price_index", "acid"]
)
def test_counting_upward_makes_no_identifier(kept, name):
    table = kept[["a", "y"]].assign(
        **{name: np.arange(ROWS) + 1, "PtType": np.arange(ROWS) % 3 - 1}
    )
    assert survey_table(table, Recipe(target="y"))[1].features.keys() == {"a", name}


def test_what_was_understood_comes_before_any_sampling(kept):
    class Stop(Progress):
        def note(self, text):
            notes.append(" ".join(text.split()))

        def update(self, stage, fraction):
            raise KeyboardInterrupt

    notes = []
    with pytest.raises(KeyboardInterrupt):
        credband.train(kept, target="y", progress=Stop())
    assert {"same set aside constant", "colour label red, blue"} < set(notes)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda t: t, None),
        (lambda t: t.assign(twin=np.exp(t.y)), "Column 'twin' gives the target away"),
        (lambda t: t.assign(rest=t.y - 3 * t.b), "A mix of 'b', 'rest' gives"),
        (lambda t: t.assign(a=t.a.mask(t.index % 9 == 0, -999)), "give --missing -999"),
    ],
)
def test_suspicions(kept, change, warning):
    frame, survey = survey_table(change(kept), recipe := Recipe(target="y"))
    aside, *found = table_warnings(Table(frame, survey, recipe, np.arange(len(frame))))
    assert aside["code"] == "set_aside" and "'SampleID' is an identifier" in aside["message"]
    assert [warning in each["message"] for each in found] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"hidden": (500, 500)}, "Too many parameters"),
        ({"method": "agess", "hidden": (80, 80)}, "AGESS.*--method mclmc"),
        ({"iterations": 10**9}, "fewer --iterations"),
        ({"method": "vi", "draws": 10**8}, "fewer --draws"),
    ],
)
def test_a_job_past_a_limit_is_refused_before_it_starts(table, choices, cause):
    with pytest.raises(credband.CredbandError, match=cause):
        credband.train(table, target="y", **choices)


@pytest.mark.parametrize(
    ("file", "choices", "rows", "features"),
    [
        ("abalone.csv", {"target": "x9"}, 4177, 8),
        ("air-quality.csv", {"target": "CO(GT)", "missing": -200}, 7674, 14),
        ("ames.csv", {"target": "SalePrice"}, 2930, 79),
        ("auto-mpg.csv", {"target": "mpg"}, 398, 7),
        ("bike-day.csv", {"target": "cnt", "drop": "casual,registered"}, 731, 12),
        ("concrete.csv", {"target": "Concrete compressive strength(MPa, megapascals)"}, 1030, 8),
        ("energy.xlsx", {"target": "Y1", "drop": "Y2"}, 768, 8),
        ("forestfires.csv", {"target": "x13"}, 517, 12),
        ("insurance.csv", {"target": "charges"}, 1338, 6),
        ("mcycle.csv", {"target": "accel"}, 133, 1),
        ("penguins.csv", {"target": "body_mass_g"}, 342, 7),
    ],
)
def test_public_files_train_and_are_recognised(data, file, choices, rows, features):
    path = data / "tables" / file
    brief = {"likelihood": "normal", "transform": "none", "resolution": 0, "iterations": 10}
    model = credband.train(path, hidden=2, chains=1, holdout=0, **brief, **choices)
    assert (model.rows, len(model.features)) == (rows, features)
    assert model.evaluate(path)["trained_rows"] == rows


TARGETS = {"auto-mpg": "mpg", "penguins": "body_mass_g", "air-quality": "CO(GT)", "airfare": "fare"}
TARGETS |= {"municipalities": "expenditures"}


@pytest.mark.parametrize("folder", ["tables", "uci", "wide"])
def test_no_public_table_is_refused_or_loses_a_row_or_a_number(data, folder):
    """pandas, told how each file is laid out, is the witness."""
    for path in sorted((data / folder).iterdir()):
        if path.stem == "motors":  # its targets are limits, such as >8064
            continue
        header = None if path.stem in ("abalone", "forestfires") else 0
        sep = {"forestfires": r"\s+", "air-quality": ";"}.get(path.stem, ",")
        if path.suffix == ".csv":
            plain = pd.read_csv(path, sep=sep, header=header)
        else:
            plain = pd.read_excel(path, engine="openpyxl")
        plain = plain.dropna(axis=1, how="all").rename(
            columns=lambda name: f"x{name + 1}" if isinstance(name, int) else name.strip()
        )
        target = TARGETS.get(path.stem, plain.columns[-1])
        frame, survey = survey_table(path, Recipe(target=target))
        lines = plain.index[plain[target].notna()] + (1 if header is None else 2)
        assert frame.index.tolist() == lines.tolist(), path.name
        numbers = survey.features.keys() & set(plain.select_dtypes("number")) - {"MS SubClass"}
        labels = {name for name, kind in survey.features.items() if kind == "label"}
        assert not numbers & labels, path.name


def test_percentages_and_mixed_units_are_pointed_out(kept):
    doses = [f"{at % 5} {'g' if at % 2 else 'mg'}/L" for at in range(ROWS)]
    shares = [f"{at % 7}%" for at in range(ROWS)]
    table = kept[["a", "y"]].assign(dose=doses, share=shares)
    *_, percent, units = survey_table(table, Recipe(target="y"))[1].notes
    assert percent == "In 'share', 12% is read as 0.12."
    assert "'dose' is read as labels, such as '3 g/L'" in units
    assert units not in survey_table(table, Recipe(target="y", categorical="dose"))[1].notes
