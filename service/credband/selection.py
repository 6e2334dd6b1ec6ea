"""Choose what a recipe leaves to the data, by short trial fits on part of the training rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from credband.chains import run_chains
from credband.dataset import Dataset
from credband.defaults import MANY_ROWS
from credband.evaluation import crps
from credband.model import Model
from credband.recipe import MclmcSettings, Recipe, StartSettings
from credband.setting_up import set_up
from credband.shapes import FREEDOM

FEWEST_ROWS = 100  # fewer cannot tell likelihoods apart
FEWEST_BLOCKS = 8
FEWEST_FOR_MIXTURE = 400
SHARE_HELD = 0.25
MOST_HELD = 2000
TRIAL = {
    "method": "mclmc",
    "chains": 2,
    "iterations": 1200,
    "draws": 64,
    "start": StartSettings(),
    "mclmc": MclmcSettings(),
}
MATERIAL_GAIN = 0.05  # in log density per row: more than a mixture gains by merely being normal
NEGLIGIBLE_STEP = 3e-3  # of the target's standard deviation


def choose(data: Dataset, asked: Recipe, report: Callable[[float], None]) -> dict[str, Any]:
    """The `likelihood` and the `resolution`."""
    step = recording_step(data.y) if asked.resolution is None else asked.resolution
    likelihoods = _likelihoods(data, asked)
    step_in_doubt = asked.resolution is None and step > NEGLIGIBLE_STEP * data.y.std()
    shape_in_doubt = asked.likelihood == "auto" and likelihoods[0] == "student_t"
    if not (_can_try(data) and (step_in_doubt or shape_in_doubt)):
        return {"likelihood": likelihoods[0], "resolution": step}

    rng = np.random.default_rng(asked.seed)
    kept, held = data.splitter.hold_out(min(SHARE_HELD, MOST_HELD / len(data.y)), rng)
    fitted, tested = data.subset(kept), data.subset(held[:MOST_HELD])
    setups = [
        set_up(fitted, asked, likelihood=name, resolution=step, **TRIAL) for name in likelihoods
    ]
    runs = run_chains([setup.problem for setup in setups], report)
    first, *mixtures = (
        setup.model([c.draws for c in run]) for setup, run in zip(setups, runs, strict=True)
    )

    likelihood = likelihoods[0]
    if mixtures and _clearly_better(mixtures[0], first, tested):
        likelihood = "mixture"
    elif shape_in_doubt and _has_normal_errors(first, data):
        likelihood = "normal"
    exact = step_in_doubt and _beats_rounding(first, tested, step)
    return {"likelihood": likelihood, "resolution": 0.0 if exact else step}


def recording_step(y: np.ndarray) -> float:
    """The spacing of the grid that nearly all values lie on, or 0 if there is none."""
    values, counts = np.unique(y, return_counts=True)
    repeated = values[counts > 1]
    if len(repeated) < 2:
        return 0.0
    step = float(f"{np.diff(repeated).min():.6g}")
    places = (y - repeated[0]) / step
    return step if np.mean(np.abs(places - places.round()) < 0.01) > 0.9 else 0.0


def _likelihoods(data: Dataset, asked: Recipe) -> list[str]:
    """Those worth a trial. The first is the one to take with no evidence."""
    if asked.likelihood != "auto":
        return [asked.likelihood]
    if not isinstance(asked.noise, str):
        return ["normal"]
    if len(data.y) >= MANY_ROWS:  # with this many rows, a mixture can mimic the others
        return ["mixture"]
    return ["student_t", "mixture"] if len(data.y) >= FEWEST_FOR_MIXTURE else ["student_t"]


def _can_try(data: Dataset) -> bool:
    enough = len(data.y) >= FEWEST_ROWS and len(np.unique(data.splitter.block)) >= FEWEST_BLOCKS
    return enough and np.mean(data.y == np.median(data.y)) < 0.9  # or a part may be constant


def _clearly_better(challenger: Model, holder: Model, rows: Dataset) -> bool:
    """Spikes can flatter a density, so the challenger must win on CRPS too."""
    new, old = challenger.predict(rows.frame), holder.predict(rows.frame)
    gain = new.logpdf(rows.y) - old.logpdf(rows.y)
    clear = gain.mean() > MATERIAL_GAIN + 2 * gain.std() / math.sqrt(len(gain))
    return clear and crps(new, rows.y).mean() < crps(old, rows.y).mean()


def _has_normal_errors(heavy: Model, rows: Dataset) -> bool:
    """Whether a normal fits a Student-t model's standardised errors better than any Student-t."""
    errors = stats.t.ppf(heavy.predict(rows.frame).cdf(rows.y).clip(1e-7, 1 - 1e-7), FREEDOM)
    spread = math.sqrt(np.mean(np.square(errors)))
    as_t = stats.t.logpdf(errors, FREEDOM, scale=spread * np.linspace(0.2, 1, 33)[:, None])
    return stats.norm.logpdf(errors, scale=spread).mean() > as_t.mean(1).max()


def _beats_rounding(model: Model, rows: Dataset, step: float) -> bool:
    """Rounding alone causes an error of step/√12, so values predicted better are exact."""
    return np.mean(np.square(model.predict(rows.frame).mean - rows.y)) < 0.8 * step**2 / 12
