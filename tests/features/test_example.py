import numpy as np
import pandas as pd
import pytest

from credband.features.encoder import Encoder
from credband.features.fit import with_outline
from credband.recipe import Recipe
from credband.training.dataset import open_dataset

rng = np.random.default_rng(0)
CENSORING, NOISE = np.arange(300) % 2, rng.normal(size=(3, 300))


def encoder_of(columns):
    table = pd.DataFrame(columns).assign(y=lambda rows: rng.normal(size=len(rows)))
    data = open_dataset(table, recipe := Recipe(target="y"))
    encoder = data.encoder(recipe)
    return with_outline(encoder, encoder.values(data.frame))


def as_in_an_older_file(encoder, rows):
    plain = encoder.to_plain()
    for column in plain["columns"]:
        del column["shown"]
    return Encoder.from_plain(plain, rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": 100 * CENSORING + NOISE[0], "b": 7 * CENSORING + 0.1 * NOISE[1]},
        dict(zip("abc", 100 * rng.dirichlet([1, 2, 5], 300).T, strict=True)),
        {name: 1.0 * (np.arange(300) % 3 == at) for at, name in enumerate("abc")},
        {"huge": 1e307 * NOISE[0], "tiny": 1e-300 * NOISE[1], "narrow": 1 + 1e-12 * NOISE[2]},
        {"at": pd.Timestamp("2024-03-01") + pd.to_timedelta(NOISE[0].round(5), "D")},
    ],
    ids=["two clumps", "mixture", "one of three", "extremes", "moments"],
)
def test_the_example_raises_no_warning_and_is_no_rare_cell(columns):
    encoder = encoder_of(columns)
    assert not encoder.encode([encoder.example()]).warnings
    matches = (encoder.values(pd.DataFrame(columns)) == encoder.example_values).sum(0)
    assert all(count == 0 or count >= 5 for count in matches)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("aaaabbbbcccc", "abc"),
        ("a" * 20 + "b" * 5 + "c", "ab"),
        ("a" * 40 + "bbbb", "a"),
        ("abcdefghij" * 3, ""),
        ("aaaaabb" + " " * 93, "a"),
    ],
)
def test_only_common_labels_are_named(cells, labels):
    fitted = encoder_of({"kind": [cell.strip() or None for cell in cells]})
    for encoder in fitted, as_in_an_older_file(fitted, len(cells)):
        (described,) = encoder.describe()
        assert described["labels"] == list(labels) and "rare_examples" not in described
        assert described["rare_labels"] == len(set(cells.strip())) - len(labels)
        assert encoder.example() == {"kind": labels[:1] or None}


def test_only_common_values_and_the_ends_are_listed():
    fitted = encoder_of({"dose": np.repeat([1, 2, 3.5, 5, 9], [30, 30, 4, 30, 1])})
    for encoder in fitted, as_in_an_older_file(fitted, 95):
        assert encoder.describe()[0]["values"] == [1, 2, 5, 9]
