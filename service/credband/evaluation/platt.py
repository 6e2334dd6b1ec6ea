"""Correct a discrete target's model on recent rows, by a line on its latent scale (after Platt).

Order statistics say little about a few values, so this is the posterior's mode under priors that
favour no change, with Laplace's doubt about it. It carries no guarantee.
"""

import numpy as np
from scipy import optimize

from credband.observations import Observations, some_rows
from credband.targets.interface import Latent
from credband.targets.linked import LinkCalibration, Linked, sizes_of

MOST_ROWS, DRAWS = 2000, 32
PRIOR_STD = np.array([1.0, 0.4, 0.7, 0.5])  # of the shift, slope, log stretch and scatter
NUDGE = 0.02


def fit_link_calibration(
    posterior: Linked, inputs: np.ndarray, observed: Observations
) -> LinkCalibration:
    some = some_rows(len(inputs), MOST_ROWS)
    inputs, y, weight = inputs[some], observed.values[some, None], observed.weight[some]
    draws, target = np.arange(DRAWS) * posterior.size // DRAWS, posterior.target
    latent = Latent(*(each[:, draws] for each in posterior.latent(inputs)))
    pivot, size = float(latent.location.mean()), sizes_of(inputs, target.size_at)

    def calibration(x: np.ndarray) -> LinkCalibration:
        shift, tilt, log_stretch, scatter = (x * PRIOR_STD).tolist()
        return LinkCalibration(shift, 1 + tilt, pivot, float(np.exp(log_stretch)), abs(scatter))

    def loss(x: np.ndarray) -> float:
        corrected = calibration(x).corrected(latent, np.zeros(2))
        return x @ x / 2 - weight @ target.predictive(corrected, size).logpdf(y)[:, 0]

    start, options = np.array([0, 0, 0, 0.3 * target.has_noise]), {"eps": 1e-3}
    bounds = [(-8, 8)] * 2 + [(-8, 8) if target.has_noise else (0, 0)] * 2
    # float32 would blur differences over the default step.
    found = optimize.minimize(loss, start, bounds=bounds, options=options)
    nudges = NUDGE * np.eye(2, 4)
    bends = [(loss(found.x + d) + loss(found.x - d) - 2 * found.fun) / NUDGE**2 for d in nudges]
    shift_doubt, slope_doubt = (PRIOR_STD[:2] / np.sqrt(np.maximum(bends, 1))).tolist()
    return calibration(found.x)._replace(shift_doubt=shift_doubt, slope_doubt=slope_doubt)
