import numpy as np
import pytest

from credband.model.row_digests import (
    KEPT,
    count_remembered,
    digest_rows,
    may_be_remembered,
    remember,
)


def test_only_whole_rows_match():
    inputs, targets = np.array([[0.0, 1], [2, 3]]), np.array([4.0, 5])
    known = remember(digest_rows(inputs, targets))
    assert count_remembered(known, digest_rows(np.array([[-0.0, 1]]), np.array([4 + 1e-15]))) == 1
    assert count_remembered(known, digest_rows(inputs, targets[::-1])) == 0
    assert count_remembered(known, digest_rows(inputs[:, ::-1], targets)) == 0


def test_a_large_table_keeps_a_sample_that_estimates_the_overlap():
    inputs = np.random.default_rng(0).normal(size=(400_000, 2))
    targets = np.zeros(len(inputs))
    known = remember(digest_rows(inputs[:200_000], targets[:200_000]))
    assert len(known) == KEPT

    def count(start, stop):
        return count_remembered(known, digest_rows(inputs[start:stop], targets[start:stop]))

    assert (count(0, 1000), count(200_000, 400_000)) == (1000, 0)
    assert count(190_000, 230_000) == pytest.approx(10_000, rel=0.1)

    digests = digest_rows(inputs, targets)
    assert may_be_remembered(known, digests[:1000]).all()
    assert not may_be_remembered(known, digests[200_000:]).any()
