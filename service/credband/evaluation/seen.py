"""Which rows of a table a model was trained or calibrated on, and so would be flattered by."""

from dataclasses import replace

import numpy as np

from credband.io.frames import Measured
from credband.model.fitted import FittedModel
from credband.model.prediction import steps
from credband.model.row_digests import KEPT, count_remembered, may_be_remembered

NATURAL_COPIES = 0.2  # of the training rows. Then a third of new rows, or more, equal an old one
BEYOND_CHANCE = 1e-3
PROBED_ROWS = 256


def is_new(model: FittedModel, measured: Measured) -> np.ndarray:
    """Where rows agree with old ones by chance, all count as new.

    Otherwise the likeliest values would be the ones to go, and the intervals would seem to fail.
    """
    natural = len(model.row_digests) < min(KEPT, (1 - NATURAL_COPIES) * model.rows)
    if natural or measured_again(model, measured):
        return np.ones(len(measured.frame), bool)
    return ~_are_old(model, model.digests_of(measured.frame, measured.observed))


def count_seen(model: FittedModel, measured: Measured) -> int:
    digests = model.digests_of(measured.frame, measured.observed)
    count = min(sum(count_remembered(each, digests) for each in _remembered(model)), len(digests))
    return 0 if count and measured_again(model, measured) else count


def measured_again(model: FittedModel, measured: Measured) -> bool:
    """Whether old settings gave their old values afresh, as those of a discrete target often do.

    Either that is likely enough, or some gave another value, as no table that is sent again would.
    """
    frame, observed, *_ = measured
    is_old = _are_old(model, model.digests_of(frame, observed))
    old, new = (np.flatnonzero(each)[:PROBED_ROWS] for each in (is_old, ~is_old))
    if not len(old):
        return False
    if model.predict(frame.iloc[old]).pmf(observed.values[old]).prod() > BEYOND_CHANCE:
        return True
    frame, observed = frame.iloc[new], observed[new]
    return bool(len(new)) and any(
        _are_old(model, model.digests_of(frame, replace(observed, values=values))).any()
        for values in steps(model.predict(frame))
    )


def _are_old(model: FittedModel, digests: np.ndarray) -> np.ndarray:
    return np.any([may_be_remembered(each, digests) for each in _remembered(model)], axis=0)


def _remembered(model: FittedModel) -> list[np.ndarray]:
    later = model.ensemble.calibration
    return [model.row_digests, *([later.row_digests] if later else [])]
