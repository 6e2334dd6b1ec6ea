"""From rows to a fitted process: optimise or sample its parameters, condition, and calibrate.

The formulas are those of Rasmussen and Williams: "Gaussian processes for machine learning", 5.4.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import lapack

from credband.gp import covariance, neighbours
from credband.gp.covariance import Covariance
from credband.gp.kriging import MEAN, NOISE_VARIANCE, STRETCH, VARIANCE, VARIANTS, krige, shrunk
from credband.gp.posterior import NORMAL_ERRORS, ProcessPosterior
from credband.inference import agess
from credband.inference.ellipse import from_curvature
from credband.inference.interface import Chain, unwatched
from credband.observations import Observations
from credband.predictive.transforms import Transform
from credband.support.progress import Report

STEPS = 80
RATE = 0.35
BLOCK_ROWS = 500
MOST_SAMPLED = 100  # rows, for AGESS on the parameters
ITERATIONS = 1200
BURN_IN = 0.2
MOST_EXACT = 500  # rows, for the variance
MOST_SOLVED = 4000  # rows, for the mean
MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
MOST_QUADRATIC = 8  # numbers: among more, that part mostly fits noise
FEWEST_CALIBRATED = 200
OFF = -60.0  # the log of a part that is switched off


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log posterior of the covariance's log parameters, on standardised targets."""

    points: np.ndarray
    targets: np.ndarray
    numbers: int
    floor: float
    learns_noise: bool

    @cached_property
    def prior(self) -> np.ndarray:
        """The centres and the standard deviations of the normal priors."""
        columns, labels = len(self.points) - self.numbers, len(self.points) - 2 * self.numbers
        wide = math.log(columns)
        quadratic = (-2 * wide - 3, 3) if self.numbers <= MOST_QUADRATIC else (OFF, 1)
        amplitudes = [
            (0, 2),
            (-3, 3),
            (-wide - 2, 2),
            quadratic,
            (-3, 4) if self.learns_noise else (OFF, 1),
        ]
        by_column = (
            [(-wide - 2, 2.5)] * columns + [(-wide - 0.5, 1.5)] * columns + [(-4, 2)] * labels
        )
        return np.transpose(amplitudes + by_column)

    def covariance(self, parameters: np.ndarray) -> Covariance:
        return covariance.unpack(parameters, self.numbers, len(self.points) - 2 * self.numbers)

    def on(self, rows: np.ndarray) -> "Evidence":
        return replace(self, points=self.points.take(rows, 1), targets=self.targets[rows])

    def factor(self, x: np.ndarray) -> np.ndarray | None:
        """Lᵀ, in LAPACK's order, or None if rounding leaves the matrix singular."""
        matrix, c = np.zeros((len(self.targets),) * 2), self.covariance(np.exp(x))
        covariance.fill_matrix(c, self.floor, self.points, matrix, *covariance.scratch(self.points))
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        return None if failed else factor

    def log_density(self, x: np.ndarray) -> float:
        if np.abs(x).max() > 69 or (factor := self.factor(x)) is None:
            return -math.inf
        return self._value(x, factor, lapack.dpotrs(factor, self.targets)[0], 1.0)

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        return self.log_density(x)

    def gradient(self, x: np.ndarray, out: np.ndarray, weight: float = 1.0) -> float:
        """Rows count `weight` times. Where the matrix is singular, it points to more noise."""
        out[:] = 0.0
        if (factor := self.factor(x)) is None:
            out[covariance.NOISE] = len(self.targets)
            return -math.inf
        alpha, natural = lapack.dpotrs(factor, self.targets)[0], np.exp(x)
        value = self._value(x, factor, alpha, weight)
        pull = np.outer(alpha, alpha) - lapack.dpotri(factor, overwrite_c=True)[0].T
        pull.flat[:: len(pull) + 1] *= 0.5
        work = covariance.scratch(self.points)
        covariance.add_slopes(
            self.covariance(natural), self.points, pull, self.covariance(out), *work
        )
        out[:] = weight * out * natural - (x - self.prior[0]) / self.prior[1] ** 2
        return value

    def _value(self, x: np.ndarray, factor: np.ndarray, alpha: np.ndarray, weight: float) -> float:
        fit = -0.5 * self.targets @ alpha - np.log(factor.diagonal()).sum()
        return weight * fit - 0.5 * np.square((x - self.prior[0]) / self.prior[1]).sum()


@dataclass(frozen=True)
class ProcessProblem:
    inputs: np.ndarray
    observed: Observations
    numbers: np.ndarray
    """Which inputs are numbers."""
    labels: np.ndarray
    """Which are labels' codes."""
    fills: np.ndarray
    transform: Transform
    floor: float
    """The least noise variance, on the scale of `observed`."""
    noise: str
    """`varying`, `constant` or `fixed`."""


def fit_process(
    problem: ProcessProblem,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
    report: Report = lambda done: None,
    sample: bool = True,
) -> tuple[ProcessPosterior, Chain]:
    """From a `start` that part of the rows gave, it takes half the steps."""
    columns = np.concatenate([problem.numbers, problem.labels])
    most = max(min(MOST_ROWS, MOST_CELLS // len(columns)), MOST_EXACT)
    kept = np.sort(rng.permutation(len(problem.inputs))[:most])
    rows, y = problem.inputs[kept[:, None], columns], problem.observed.values[kept]
    knots = covariance.find_knots(rows[:, : len(problem.numbers)])
    centre = y.mean()
    spread = y.std() or 1.0
    floor, points = problem.floor / spread**2, covariance.as_points(rows, knots)
    evidence = Evidence(points, (y - centre) / spread, len(knots), floor, problem.noise != "fixed")

    chain = optimise(evidence, rng, start, report)
    if sample and len(y) <= MOST_SAMPLED:
        chain = sample_parameters(evidence, chain.draws[0], rng)
    draws = chain.draws.astype(np.float32)
    order = neighbours.tree_order(points, evidence.covariance(np.exp(chain.draws[0])))
    evidence = evidence.on(order)
    solved = [_condition(evidence, draw) for draw in draws]
    alpha, whitener = (np.array([each[part] for each in solved]) for part in range(2))
    process = ProcessPosterior(
        draws=draws[None],
        columns=columns,
        knots=knots,
        fills=_stratified(problem.fills[columns], rng),
        rows=rows[order],
        targets=evidence.targets,
        alpha=alpha,
        whitener=whitener,
        local=np.empty(0),
        errors=NORMAL_ERRORS,
        floor=floor,
        shrink=1.0,
        centre=float(centre),
        spread=float(spread),
        transform=problem.transform,
    )
    if len(y) >= FEWEST_CALIBRATED and problem.noise != "fixed":
        process = _calibrated(process, solved[0][2], problem.noise == "varying")
    return process, chain


def optimise(
    evidence: Evidence, rng: np.random.Generator, start: np.ndarray | None, report: Report
) -> Chain:
    """Adam, on blocks of rows. Every other block is a neighbourhood, where short distances show."""
    if start is not None and start.shape != evidence.prior[0].shape:  # those rows had other inputs
        start = None
    steps, rate = (STEPS, RATE) if start is None else (STEPS // 2, RATE / 2)
    x = evidence.prior[0].copy() if start is None else start.astype(float)
    count = len(evidence.targets)
    (slope, mean, square), trace = np.zeros((3, len(x))), np.zeros(steps)
    for step in range(steps):
        report(step / steps)
        block = evidence
        if count > BLOCK_ROWS:
            near = step % 2
            block = evidence.on(
                _neighbourhood(evidence, x, rng) if near else rng.choice(count, BLOCK_ROWS, False)
            )
        trace[step] = block.gradient(x, slope, count / len(block.targets))
        mean, square = 0.8 * mean + 0.2 * slope, 0.9 * square + 0.1 * slope**2
        move = mean / (1 - 0.8 ** (step + 1)) / (np.sqrt(square / (1 - 0.9 ** (step + 1))) + 1e-8)
        x = (x + rate * min(2 * (1 - step / steps), 1) * move).clip(OFF - 5, 20)
    return Chain(x[None], np.nan_to_num(trace, neginf=trace[np.isfinite(trace)].min(initial=0)))


def sample_parameters(evidence: Evidence, best: np.ndarray, rng: np.random.Generator) -> Chain:
    """AGESS, from the optimum and an ellipse of the curvature there."""
    slopes = np.zeros((len(best) + 1, len(best)))
    for slope, nudge in zip(slopes, 0.01 * np.eye(*slopes.shape), strict=True):
        evidence.gradient(best + nudge, slope)
    # In units of the prior, no direction is taken to be flatter than the prior alone.
    units = np.outer(evidence.prior[1], evidence.prior[1])
    curvature = (slopes[-1] - slopes[:-1]) / 0.01 * units
    steepness, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    ellipse = from_curvature(best, (axes * steepness.clip(1, 1e6)) @ axes.T / units)
    settings, head_start = agess.AgessSettings(sweep_share=0, burn_in=BURN_IN), 100 * len(best) ** 2
    return agess.sample(
        evidence, best, ellipse, ITERATIONS, VARIANTS, settings, rng, unwatched(), head_start
    )


def _neighbourhood(evidence: Evidence, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    apart = np.abs(evidence.points - evidence.points[:, [rng.integers(len(evidence.targets))]])
    numbers = evidence.numbers
    apart[:numbers] **= 2
    apart[2 * numbers :] = apart[2 * numbers :] > 0
    metric = neighbours.metric_of(evidence.covariance(np.exp(x))).astype(np.float32)
    return np.argpartition(metric @ apart, BLOCK_ROWS)[:BLOCK_ROWS]


def _condition(evidence: Evidence, draw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """K⁻¹y, the packed L⁻¹ and the diagonal of K⁻¹, each empty if the table is too long for it."""
    count, nothing = len(evidence.targets), np.empty(0)
    if count > MOST_SOLVED:
        return nothing, nothing, nothing
    while (factor := evidence.factor(draw.astype(float))) is None:
        draw[covariance.NOISE] = max(draw[covariance.NOISE], -25) + 1
    alpha = lapack.dpotrs(factor, evidence.targets)[0]
    inverse = lapack.dtrtri(factor, overwrite_c=True)[0].T
    packed = inverse[np.tril_indices(count)] if count <= MOST_EXACT else nothing
    return alpha, packed, np.einsum("ij,ij->j", inverse, inverse)


def _stratified(fills: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    every = fills.shape[1] // VARIANTS
    return np.ascontiguousarray(rng.permuted(np.sort(fills)[:, every // 2 :: every], axis=1))


def _calibrated(
    process: ProcessPosterior, precision: np.ndarray, varying: bool
) -> ProcessPosterior:
    """Leave-one-out errors set the errors' shape, and how their size varies from place to place."""

    def left_out(process: ProcessPosterior) -> np.ndarray:
        """By neighbours alone."""
        solver = process.solver._replace(alpha=np.empty((1, 0)), whitener=np.empty((1, 0)))
        return krige(solver, process.rows, np.arange(len(process.rows)))[:, :, 0].T

    near, shrink = left_out(process), 1.0
    errors, latent, noise = process.targets - near[MEAN], near[VARIANCE], near[NOISE_VARIANCE]
    if len(precision):
        errors, exact = process.alpha[0] / precision, np.maximum(1 / precision - noise, 0)
        if not process.whitener.size:
            shrink = float(np.clip(np.median(exact / np.maximum(latent, 1e-300)), 1e-6, 1))
        latent = exact if process.whitener.size else shrunk(latent, shrink)
    errors, local = errors / np.sqrt(latent + noise), np.empty(0)
    if varying:
        sizes = 0.5 * np.log(errors**2 + 0.1 * np.median(errors**2) + 1e-12)
        sizes -= sizes.mean()
        around = np.log(left_out(replace(process, local=sizes))[STRETCH])
        # The slope of a row's own size on its neighbours' says how much of that is beyond chance.
        slope = np.clip(sizes @ around / (around @ around + 1e-12), 0, 1.2)
        if slope * around.std() > 0.1:
            errors, local = errors / np.exp(slope * around), slope * sizes
    return replace(process, shrink=shrink, local=local, errors=_fit_shape(errors))


def _fit_shape(errors: np.ndarray) -> np.ndarray:
    """Three normals with a mean of zero between them, by EM with a few made-up rows for each."""
    typical = np.sqrt(np.mean(errors**2)) + 1e-6
    weight, location, scale = np.array(
        [[0.4, 0.45, 0.15], np.zeros(3), typical * np.array([0.5, 1, 2])]
    )
    start, made_up = scale.copy(), 2.0
    for _ in range(40):
        apart = errors[:, None] - location
        share = special.softmax(np.log(weight / scale) - 0.5 * (apart / scale) ** 2, 1)
        counts = share.sum(0) + made_up
        weight, location = counts / counts.sum(), errors @ share / (counts + 10 * made_up)
        scale = np.sqrt(((share * apart**2).sum(0) + made_up * start**2) / counts)
    return np.column_stack([weight, location - weight @ location, scale])
