"""Correct a model's centre and spread on recent rows, by split conformal prediction.

Some of the rows fit a centre and a scale. The others' standardised errors then fix, by their order
statistics, where the intervals must reach (Papadopoulos and others; Lei and others).
"""

from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import optimize, special

from credband.errors import InputError
from credband.evaluation.platt import fit_link_calibration
from credband.evaluation.seen import measured_again
from credband.features.encoder import Encoded
from credband.io.frames import Measured
from credband.io.table import held_open, name_of
from credband.model.ensemble import Ensemble
from credband.model.fitted import FittedModel
from credband.model.lineage import provenance_of
from credband.model.prediction import Prediction, outlines
from credband.model.row_digests import KEPT, remember
from credband.model.tables import read_measured
from credband.observations import Observations
from credband.predictive.calibration import LARGEST, PARTS, Calibration
from credband.recipe import Reading
from credband.schemas import LEVELS
from credband.support.files import readers_of
from credband.targets.linked import Linked

FEWEST_CALIBRATED = 15
FEWEST_FITTED, SHARE_FITTED = 6, 0.2
SCATTERS = (0.0, 0.5, 1.0, 2.0, 5.0)  # in the predictions' median standard deviation
MOST_SHAPED = 500  # errors
MOST_LISTED = 30  # lines, in a message
MARGIN = 1e-3  # in normal scores: more than float32 and the quantile solver can lose


M = TypeVar("M", bound=FittedModel)


class Calibrating(NamedTuple, Generic[M]):
    model: M
    original: M
    measured: Measured


def calibrate(model: M, table: Any, reading: Reading) -> Calibrating[M]:
    """It corrects the parts. A tail stays beside them, unless the new rows show such values too."""
    again = model.ensemble.calibration
    original = replace(model, ensemble=_uncalibrated(model.ensemble)) if again else model
    with held_open(table) as source:
        frame, observed, *_ = measured = read_measured(model, source, reading)
        provenance = provenance_of(source, name_of(table), original)
    if again:
        provenance["parent"] = model.provenance["parent"]
    digests = model.digests_of(frame, observed)
    _require_usable(model, measured, digests)
    inputs = model.encoder.encode(frame).inputs
    ensemble = _calibrated(original.ensemble, inputs, observed, digests)
    new = replace(model, ensemble=ensemble, provenance=provenance)
    return Calibrating(new.restricted(readers_of(table)), original, measured)


def _uncalibrated(ensemble: Ensemble) -> Ensemble:
    return replace(ensemble, calibration=None, gate=ensemble.gate and _uncalibrated(ensemble.gate))


def _calibrated(
    ensemble: Ensemble, inputs: np.ndarray, observed: Observations, digests: np.ndarray
) -> Ensemble:
    seen: dict[str, Any] = {"rows": len(inputs), "row_digests": remember(digests)}
    if isinstance(posterior := ensemble.posterior, Linked):
        line = fit_link_calibration(posterior, inputs, observed)
        return replace(ensemble, calibration=line._replace(**seen))
    if ensemble.gate:  # the guarantee would hold only among the values above zero
        above, seen["levels"] = observed.values > 0, []
        if above.sum() < FEWEST_CALIBRATED:
            raise InputError(
                f"Too few rows above zero: the table has {above.sum()}, and calibrating needs "
                f"{FEWEST_CALIBRATED}."
            )
        gate = _calibrated(ensemble.gate, inputs, replace(observed, values=1.0 * above), digests)
        ensemble, inputs, observed = replace(ensemble, gate=gate), inputs[above], observed[above]
    z = ensemble.transform.forward(observed.values)
    mean, std = outlines(Prediction(ensemble.body, Encoded(inputs, {})))
    tail = None if ensemble.tail is None or ensemble.tail.reaches(z).any() else ensemble.tail
    return replace(ensemble, tail=tail, calibration=fit_calibration(mean, std, z)._replace(**seen))


def conformal_rows(count: int) -> int:
    """How many of the rows set the intervals. One less than a multiple of 20 wastes none."""
    left = count - max(FEWEST_FITTED, int(SHARE_FITTED * count))
    return left - (left + 1) % 20 if left >= 19 else left


def fit_calibration(mean: np.ndarray, std: np.ndarray, z: np.ndarray) -> Calibration:
    """From each row's predicted mean and standard deviation, and its truth, on one scale."""
    order, count = np.random.default_rng(0).permutation(len(z)), conformal_rows(len(z))
    fitted, nothing = order[count:], np.empty(0, np.uint64)
    line = _fit_line(mean[fitted], std[fitted], z[fitted])
    calibration = Calibration._make([*line, nothing, len(z), [], nothing])
    errors = (z - calibration.centre(mean)) / calibration.scale(mean, std)
    if not np.abs(np.r_[errors, line]).max() < LARGEST**0.5:
        raise InputError(
            "Some targets lie a million error bars away. Check their units, or train again."
        )
    ranked, tails = np.sort(errors[order[:count]]), (1 - np.array(LEVELS)) / 2
    ranks = ((count + 1) * tails + 1e-9).astype(int)
    tails, ranks = tails[ranks > 0], ranks[ranks > 0]
    shape = _mixture_with_quantiles(
        errors, np.r_[ranked[ranks - 1], ranked[-ranks]], np.r_[tails, 1 - tails], count
    )
    return calibration._replace(errors=shape, levels=list(LEVELS[: len(tails)]))


def _fit_line(mean: np.ndarray, std: np.ndarray, z: np.ndarray) -> tuple[float, ...]:
    """A calibration's `LINE`. It departs from the model only as far as the rows insist."""

    def fit(scatter: float) -> tuple[float, ...]:
        weight = 1 / (np.square(std) + scatter**2)
        pivot = np.average(mean, weights=weight)
        axes = np.array([np.ones(len(z)), mean - pivot])
        sizes = np.square(axes) @ weight + 1e-300
        change = axes @ (weight * (z - mean)) / sizes
        variance = weight @ np.square(z - mean - change @ axes) / (len(z) - 2) + 1e-12
        shift, tilt = kept = change * np.maximum(1 - 2 * variance / (sizes * change**2 + 1e-100), 0)
        # A change that was held back may be real. Where all rows have one mean, a slope is moot.
        doubts = np.sqrt(1 / sizes + np.square(change - kept) / variance) * [1, np.ptp(mean) > 0]
        loss = len(z) * np.log(variance) - np.log(weight).sum() + 2 * bool(scatter)  # Akaike's
        return loss, *map(float, (shift - tilt * pivot, 1 + tilt, scatter, pivot, *doubts))

    return min(fit(share * np.median(std)) for share in SCATTERS)[1:]


def _mixture_with_quantiles(
    errors: np.ndarray, ends: np.ndarray, p: np.ndarray, count: int
) -> np.ndarray:
    """The likeliest mixture whose quantile at each `p` lies at its end, or a little further out."""
    middle = np.median(errors)
    unit = np.quantile(np.abs(errors - middle), 0.68) or np.abs(errors - middle).max() or 1.0
    steps = (np.arange(MOST_SHAPED) + 0.5) / MOST_SHAPED
    sample = ((np.quantile(errors, steps) if len(errors) > MOST_SHAPED else errors) - middle) / unit
    ends, outward, wanted = (ends - middle) / unit, np.sign(p - 0.5), special.ndtri(p)
    precision = min(count, MOST_SHAPED) * np.exp(-(wanted**2)) / (2 * np.pi * p * (1 - p))
    far = np.log(np.clip(np.abs(ends).max() / 2, 1.2, None))
    start = np.array([[0, 0, 0, -1], [-0.7, 0, 0.7, 0], [-0.4, -0.4, -0.4, far]], float).ravel()

    def unpack(x: np.ndarray) -> np.ndarray:
        return np.array([special.softmax(x[:PARTS]), x[PARTS:-PARTS], np.exp(x[-PARTS:])])

    def room(shape: np.ndarray) -> np.ndarray:
        beyond = special.ndtr(outward[:, None] * (shape[1] - ends[:, None]) / shape[2]) @ shape[0]
        return special.ndtri(beyond.clip(1e-12, 1 - 1e-12)) + np.abs(wanted)

    def loss(x: np.ndarray) -> float:
        weight, location, scale = shape = unpack(x)
        logs = np.log(weight / scale) - np.square((sample[:, None] - location) / scale) / 2
        fit = np.logaddexp.reduce(logs, 1).sum() - np.square(x - start).sum() / 2
        return (precision @ np.square(room(shape)) - fit) / len(sample)

    reach = np.abs(sample).max() + 1
    bounds = [(-8, 8)] * PARTS + [(-reach, reach)] * PARTS + [(-2, np.log(reach) + 1)] * PARTS
    enough = {"type": "ineq", "fun": lambda x: room(unpack(x)) - 2 * MARGIN}
    found = optimize.minimize(loss, start, method="SLSQP", bounds=bounds, constraints=enough).x
    shape = unpack(found if np.isfinite(found).all() else start)
    while room(shape).min() < MARGIN:  # the guarantee must not depend on the optimiser
        shape[2] *= 1.02
    return shape.T * [1, unit, unit] + [0, middle, 0]


def _require_usable(model: FittedModel, measured: Measured, digests: np.ndarray) -> None:
    frame, observed, *_ = measured

    def places(rows: np.ndarray) -> str:
        return (
            f"{rows.sum():,} of these rows, the first in {frame.index.name} {frame.index[rows][0]}"
        )

    if (model.recipe.increasing or model.recipe.decreasing) and not model.ensemble.target:
        raise InputError(
            "Calibrating moves each mean by its own spread, which could break the model's "
            "direction. Train again with these rows."
        )
    if len(frame) < FEWEST_CALIBRATED:
        raise InputError(
            f"Too few rows: the table has {len(frame)}, and calibrating needs {FEWEST_CALIBRATED}."
        )
    # In a table of few distinct values, new rows equal old ones about as often as the old did.
    known, counted = model.row_digests, model.rows - model.diagnostics.get("copies", 0)
    usual = 1 - len(known) / counted if len(known) < KEPT else 0.0
    trained = np.isin(digests, known)
    if trained.mean() > min(3 * usual, 0.9) and not measured_again(model, measured):
        few = trained.sum() <= MOST_LISTED and frame.index.name == "line"
        skip = f", or --skip {','.join(map(str, frame.index[trained]))}" if few else ""
        raise InputError(
            f"The model was trained on {places(trained)}. Its errors there are too small to "
            f"calibrate on. Give only rows that were measured later{skip}."
        )
    if observed.censoring.any():
        raise InputError(
            f"The target is only a limit in {places(observed.censoring != 0)}. Calibrating needs "
            "exact values, and leaving the limits out would bias it. Train again with these rows."
        )
    if observed.sigma.any():
        raise InputError(
            "These rows have known errors, which calibrating would take for noise. Train again "
            "with them. Or leave out their column, to get intervals for such measurements."
        )
    transform, y = model.ensemble.transform, observed.values
    if model.ensemble.has_mass:
        beyond = np.isinf(model.predict(frame).logpdf(y))
    else:
        beyond = (y < transform.least) | (y > transform.most)
        beyond |= transform.log & (y + transform.offset <= 0)
    if beyond.any():
        raise InputError(
            f"The target is beyond what the model can predict in {places(beyond)}. Correct it, or "
            "train again with these rows."
        )
