import numpy as np
import pytest

from credband.errors import InputError
from credband.observations import Splitter

BLOCKS = np.random.default_rng(0).integers(23, size=200)


def every_split(splitter):
    rng = np.random.default_rng(1)
    return [splitter.hold_out(0.2, rng), *splitter.folds(5, rng)]


def test_groups_stay_on_one_side():
    for kept, held in every_split(Splitter(BLOCKS)):
        assert sorted([*kept, *held]) == list(range(200))
        assert not set(BLOCKS[kept]) & set(BLOCKS[held])
        assert 25 <= len(held) <= 55


def test_ordered_rows_are_predicted_from_earlier_ones():
    for kept, held in every_split(Splitter(BLOCKS, ordered=True)):
        assert BLOCKS[kept].max() < BLOCKS[held].min()


def test_each_row_is_held_out_once_even_beside_one_huge_group():
    folds = list(Splitter(np.r_[np.zeros(96), 1, 2, 3, 4]).folds(5, np.random.default_rng(0)))
    assert all(len(held) for _, held in folds)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(100))


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="Too few groups"):
        every_split(Splitter(np.zeros(50)))
