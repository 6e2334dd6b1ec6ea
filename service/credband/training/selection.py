"""Choose what a recipe leaves to the data, by short trial fits on part of the training rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from credband.evaluation.scores import crps, errors, log_score, ranks
from credband.gp.fitting import fit_process
from credband.model.families import Families
from credband.model.fitted import Model
from credband.model.prediction import as_measured, cdf_range
from credband.predictive.likelihoods import LIKELIHOODS, NORMAL, SHAPES
from credband.predictive.likelihoods.student_t import FREEDOM
from credband.predictive.transforms import fit_transform
from credband.recipe import Recipe, StartSettings
from credband.support.progress import Report
from credband.training.chains import run_chains
from credband.training.dataset import Dataset
from credband.training.defaults import MANY_ROWS, family_of
from credband.training.screening import spike
from credband.training.setup import is_nonnegative, set_up

FEWEST_ROWS = 100  # fewer cannot tell likelihoods apart
FEWEST_BLOCKS = 8
FEWEST_FOR_MIXTURE = 400
SHARE_HELD = 0.25
MOST_HELD = 2000
MOST_FITTED = 15_000
SKEWED = 0.75
VERY_SKEWED = 3.0
TRIAL: dict[str, Any] = {
    "method": "mclmc",
    "chains": 2,
    "iterations": 1200,
    "draws": 64,
    "start": StartSettings(),
    "mclmc": {},
}
MATERIAL_GAIN = 0.05  # in log density per row: more than a mixture gains by merely being normal
NEGLIGIBLE_STEP = 3e-3  # of the target's standard deviation
# Rounding alone causes a squared error of step² / 12, so values predicted better are exact.
BEATS_ROUNDING = 0.8
NEAR_ROUNDING = 3.0  # a short trial that comes this close may have lacked only time
LONGER_TRIAL = 4800
FAR_TAIL = 1e-4
MATERIAL_BIAS = 0.1  # of the errors' standard deviation


class Form(NamedTuple):
    transform: str
    likelihood: str


class Trial:
    """A short fit, and its scores on each of the rows that it has not seen."""

    def __init__(self, model: Model, rows: Dataset) -> None:
        prediction = as_measured(model.predict(rows.frame), rows.observed)
        self.model = model
        weight = rows.observed.weight / rows.observed.weight.mean()
        self.log_density = weight * log_score(prediction, rows.observed)
        self.crps = np.mean(weight * crps(prediction, rows.observed))
        self.squared_error = np.mean(weight * np.square(errors(prediction.mean, rows.observed)))

    def beats(self, other: "Trial") -> bool:
        gain = np.mean(self.log_density - other.log_density)
        return gain > np.log(self.crps / other.crps)  # both scores count, in like units

    def clearly_beats(self, other: "Trial") -> bool:
        """Spikes can flatter a density, so it must win on CRPS too."""
        gain = self.log_density - other.log_density
        clear = gain.mean() > MATERIAL_GAIN + 2 * gain.std() / math.sqrt(len(gain))
        return clear and self.crps < other.crps


def choose(data: Dataset, asked: Recipe, report: Report) -> dict[str, Any]:
    """The `likelihood`, the `transform` and the `resolution`."""
    y = data.observed.values
    step = recording_step(data.observed.exact) if asked.resolution is None else asked.resolution
    scales = _transforms(data, asked, step)
    forms = [Form(t, name) for t in scales for name in _likelihoods(data, asked, t)]
    open_step = asked.resolution is None and step > NEGLIGIBLE_STEP * y.std()
    open_shape = asked.likelihood == "auto" and isinstance(asked.noise, str)
    open_shape &= forms[0].likelihood != "mixture"

    fitted = tested = data
    if held_out := _can_hold_out(data):
        rng = np.random.default_rng(asked.seed)
        kept, held = data.splitter.hold_out(min(SHARE_HELD, MOST_HELD / len(data)), rng)
        fitted, tested = data.subset(kept[:MOST_FITTED]), data.subset(held[:MOST_HELD])
    else:  # a trial on its own rows can still show a lost tail, but cannot rank forms
        scale = _likeliest_scale(data, asked, scales, step)
        forms, open_step = [next(form for form in forms if form.transform == scale)], False
    if not (open_step or open_shape or forms[1:]):
        return {**forms[0]._asdict(), "resolution": step}

    def attempt(forms: list[Form], report: Report, **longer: int) -> dict[Form, Trial]:
        settings = {**TRIAL, **longer, "resolution": step}
        setups = [set_up(fitted, asked, **form._asdict(), **settings) for form in forms]
        runs = run_chains([setup.problem for setup in setups], report)
        return {
            form: Trial(
                setup.model(Families(setup.posterior([chain.draws for chain in run]))), tested
            )
            for form, setup, run in zip(forms, setups, runs, strict=True)
        }

    trials = attempt(forms, report)
    best = _winner(trials, favour_log=_skew(y, "none") > VERY_SKEWED)
    if (
        open_shape
        and best.likelihood != "mixture"
        and _misses_mean_or_tail(trials[best].model, data)
    ):
        mixtures = [Form(form.transform, "mixture") for form in forms]
        if untried := sorted(set(mixtures) - set(trials)):
            trials |= attempt(untried, lambda _: report(1))
        best = _winner({form: trials[form] for form in mixtures}, favour_log=False)
    error, rounding = trials[best].squared_error, step**2 / 12
    if open_step and BEATS_ROUNDING * rounding <= error < NEAR_ROUNDING * rounding:
        error = attempt([best], lambda _: report(1), iterations=LONGER_TRIAL)[best].squared_error
    exact = open_step and error < BEATS_ROUNDING * rounding
    heavy = open_shape and held_out and best.likelihood == "student_t"
    if heavy and _has_normal_errors(trials[best].model, data):
        best = best._replace(likelihood="normal")
    return {**best._asdict(), "resolution": 0.0 if exact else step}


def count_trials(data: Dataset, asked: Recipe) -> int:
    """About how many `choose` runs: one for each form, and perhaps a further one."""
    step = recording_step(data.observed.exact)
    count = sum(len(_likelihoods(data, asked, scale)) for scale in _transforms(data, asked, step))
    settled = len(data) >= MANY_ROWS and step <= NEGLIGIBLE_STEP * data.observed.values.std()
    return 0 if count == 1 and settled else count + 1


def recording_step(y: np.ndarray) -> float:
    """The spacing of the grid that nearly all values lie on, or 0 if there is none."""
    values, counts = np.unique(y, return_counts=True)
    repeated = values[counts > 1]
    if len(repeated) < 2:
        return 0.0
    step = float(f"{np.diff(repeated).min():.6g}")
    places = (y - repeated[0]) / step
    return step if np.mean(np.abs(places - places.round()) < 0.01) > 0.9 else 0.0


def _winner(trials: dict[Form, Trial], favour_log: bool) -> Form:
    """On each scale a mixture must win clearly. Between the scales, the better one wins."""
    by_transform: dict[str, Form] = {}
    for form, trial in trials.items():
        holder = by_transform.setdefault(form.transform, form)
        if trial.clearly_beats(trials[holder]):
            by_transform[form.transform] = form
    plain, *logs = by_transform.values()
    for log in logs:
        ours, theirs = trials[log], trials[plain]
        if ours.beats(theirs) or (favour_log and not theirs.clearly_beats(ours)):
            return log
    return plain


def _transforms(data: Dataset, asked: Recipe, step: float) -> list[str]:
    """A log is worth a trial if it takes most of the skew out of a target with no negatives.

    Run-outs hide the skew of lifetimes, so there a tenfold range is reason enough.
    """
    if asked.transform != "auto":
        return [asked.transform]
    y = data.observed.values
    fixed_on_own_scale = not isinstance(asked.noise, str) or asked.sigma or not _allows_log(asked)
    if fixed_on_own_scale or not is_nonnegative(data, asked) or y.min() < 0 or np.ptp(y) == 0:
        return ["none"]
    name = "log" if y.min() > 10 * step else "log1p"  # a log would magnify rounding near zero
    before, after = _skew(y, "none"), _skew(y, name)
    lifetimes = data.observed.side.max() > 0 and y.max() > 10 * y.min() > 0
    return ["none", name] if lifetimes or before > max(SKEWED, 1.5 * abs(after)) else ["none"]


def _likeliest_scale(data: Dataset, asked: Recipe, scales: list[str], step: float) -> str:
    """A process's marginal likelihood needs no held-out rows. Without one, the skew decides."""
    if not (scales[1:] and data.observed.plain and family_of(asked) != "network"):
        return scales[-1]
    rows = data.sample(FEWEST_ROWS)

    def evidence(name: str) -> float:
        problem = set_up(rows, asked, transform=name, likelihood="normal", resolution=step).process
        process, chain = fit_process(problem, np.random.default_rng(asked.seed), rough=True)
        slopes = problem.transform.log_slope(rows.observed.values) - math.log(process.spread)
        return chain.log_density[-1] + slopes.sum()

    with threadpool_limits(1):
        return max(scales, key=evidence) if np.ptp(rows.observed.values) else scales[-1]


def _allows_log(asked: Recipe) -> bool:
    return asked.likelihood == "auto" or LIKELIHOODS[asked.likelihood].shape == SHAPES[NORMAL]


def _skew(y: np.ndarray, transform: str) -> float:
    return float(np.mean(fit_transform(y, transform, True, True).forward(y) ** 3))


def _likelihoods(data: Dataset, asked: Recipe, transform: str) -> list[str]:
    """Those worth a trial. The first is the one to take with no evidence."""
    if asked.likelihood != "auto":
        return [asked.likelihood]
    if not isinstance(asked.noise, str):
        return ["normal"]
    # With many rows a mixture can mimic the others, and nothing else can hold a spike and the rest.
    if len(data) >= MANY_ROWS or spike(data.observed.exact) not in (None, *(asked.bounds or ())):
        return ["mixture"]
    # Behind a log, t has no mean. With known errors, it would give those its heavy tails too.
    single = "student_t" if transform == "none" and not asked.sigma else "normal"
    return [single, "mixture"] if len(data) >= FEWEST_FOR_MIXTURE else [single]


def _can_hold_out(data: Dataset) -> bool:
    y = data.observed.values
    enough = len(y) >= FEWEST_ROWS and len(np.unique(data.splitter.block)) >= FEWEST_BLOCKS
    return enough and np.mean(y == np.median(y)) < 0.9  # or a part may be constant


def _misses_mean_or_tail(model: Model, rows: Dataset) -> bool:
    """Coverage, CRPS and even the log density hardly notice a few rows that a model gives up on."""
    prediction, y = as_measured(model.predict(rows.frame), rows.observed), rows.observed.values
    lower, upper = cdf_range(prediction, rows.observed)
    beyond = max(np.sum(upper < FAR_TAIL), np.sum(1 - lower < FAR_TAIL))
    misses = prediction.mean - y
    biased = abs(misses.mean()) > misses.std() * max(3 / math.sqrt(len(y)), MATERIAL_BIAS)
    biased &= not rows.observed.side.any()  # limits show no mean
    return bool(biased or stats.binom.sf(beyond - 1, len(y), FAR_TAIL) < 1e-3)


def _has_normal_errors(heavy: Model, rows: Dataset) -> bool:
    """Whether a normal fits a Student-t model's standardised errors better than any Student-t."""
    prediction = as_measured(heavy.predict(rows.frame), rows.observed)
    misses = stats.t.ppf(ranks(prediction, rows.observed).clip(1e-7, 1 - 1e-7), FREEDOM)
    spread = math.sqrt(np.mean(np.square(misses)))
    as_t = stats.t.logpdf(misses, FREEDOM, scale=spread * np.linspace(0.2, 1, 33)[:, None])
    return stats.norm.logpdf(misses, scale=spread).mean() > as_t.mean(1).max()
