"""The Gaussian process: its covariance and noise, nearest neighbours, fit, and components."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from credband.families.gp.posterior import GpPosterior
from credband.families.interface import Candidate, Family, Problem
from credband.features.encoder import Encoder
from credband.features.inputs import Input
from credband.predictive.transforms import Transform


def _candidates(problem: Problem) -> Sequence[Candidate]:
    from credband.families.gp.fit import candidates  # serving has no need of SciPy

    return candidates(problem)


def _from_plain(plain: dict[str, Any], transform: Transform, encoder: Encoder) -> GpPosterior:
    batched = encoder.batch is not None
    return GpPosterior.from_plain(plain, transform, len(encoder.inputs) + batched, batched)


def _stored_rows(posterior: GpPosterior, encoder: Encoder) -> np.ndarray:
    values = np.zeros((len(posterior.rows), len(encoder.columns)))
    for at, cells in reversed(list(zip(posterior.columns, posterior.rows.T, strict=True))):
        if at < len(encoder.inputs) and (line := Input(*encoder.inputs[at])).invertible:
            values[:, int(line.column)] = line.invert(cells)
    return values


FAMILY = Family(
    "a Gaussian process",
    _candidates,
    _from_plain,
    prior=3.0,
    favours=attrgetter("dense"),
    variants=lambda recipe: {"Gaussian process": {}},
    stored_rows=_stored_rows,
)
