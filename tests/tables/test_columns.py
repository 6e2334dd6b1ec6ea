import numpy as np
import pytest

from credband.errors import InputError
from credband.recipe import Recipe
from credband.tables.columns import fit_encoder


def test_dropped_and_constant_columns_are_no_features(table):
    encoder = fit_encoder(table.assign(id="text", flat=0.1), Recipe(target="y", drop=("id",)))
    assert encoder.names == ["a", "b", "c"]
    assert encoder.notes == ("Column 'flat' is set aside: it is 0.1 in every row.",)


@pytest.mark.parametrize(("offset", "scale"), [(1, 1e-12), (0, 1e300), (0, 1e-300), (1e9, 1)])
def test_a_features_units_do_not_matter(table, offset, scale):
    moved = table.assign(a=offset + scale * table["a"])
    ours, plain = (fit_encoder(t, Recipe(target="y")).encode(t).inputs for t in (moved, table))
    np.testing.assert_allclose(ours, plain, atol=1e-3)


@pytest.mark.parametrize(
    ("drop", "cause"),
    [
        (("nmae",), "no column 'nmae' to drop. Did you mean 'name'"),
        ((), "'name' needs a number.*--drop"),
        (("a", "b", "c", "name"), "No column is left"),
    ],
)
def test_unusable_columns_are_explained(table, drop, cause):
    with pytest.raises(InputError, match=cause):
        fit_encoder(table.assign(name="text"), Recipe(target="y", drop=drop))
