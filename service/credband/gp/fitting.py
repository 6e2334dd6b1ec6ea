"""From rows to a fitted process: optimise or sample its parameters, condition, and calibrate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.linalg import lapack

from credband.gp import covariance, neighbours
from credband.gp.evidence import OFF, Evidence
from credband.gp.kriging import MEAN, STRETCH, VARIANCE, VARIANTS, krige, shrunk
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
ROUGH_BLOCK_ROWS = 250  # a step then costs a fifth
MOST_SAMPLED = 100  # rows, for AGESS on the parameters
ITERATIONS = 1200
BURN_IN = 0.2
MOST_EXACT = 500  # rows, for the variance
MOST_SOLVED = 4000  # rows, for the mean
MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
FEWEST_CALIBRATED = 200
SWEEPS = 8  # of expectation propagation, from stand-ins that fitted other parameters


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
    rough: bool = False,
) -> tuple[ProcessPosterior, Chain]:
    """From a `start` that part of the rows gave, it takes half the steps.

    A `rough` fit, for a trial, takes smaller blocks of rows and never samples the parameters.
    """
    columns = np.concatenate([problem.numbers, problem.labels])
    most = max(min(MOST_ROWS, MOST_CELLS // len(columns)), MOST_EXACT)
    kept = np.sort(rng.permutation(len(problem.inputs))[:most])
    rows, observed = problem.inputs[kept[:, None], columns], problem.observed[kept]
    knots = covariance.find_knots(rows[:, : len(problem.numbers)])
    centre, spread = observed.values.mean(), observed.values.std() or 1.0
    observed = observed.mapped(lambda y: (y - centre) / spread)
    points = covariance.as_points(rows, knots)
    # Rows that counted many times would teach it that there is no noise, so the weights are scaled
    # to add up to Kish's effective number of rows.
    weight = observed.weight
    relative = replace(observed, weight=weight / np.average(weight, weights=weight))
    floor = problem.floor / spread**2
    evidence = Evidence.of(points, relative, len(knots), floor, problem.noise != "fixed")

    chain = optimise(evidence, rng, start, ROUGH_BLOCK_ROWS if rough else BLOCK_ROWS, report)
    if not rough and len(rows) <= MOST_SAMPLED:
        chain = sample_parameters(evidence, chain.draws[0], rng)
    draws = chain.draws.astype(np.float32)
    order = neighbours.tree_order(points, evidence.covariance(np.exp(chain.draws[0])))
    evidence = replace(evidence, observed=observed).on(order)
    alpha, whitener, precision = zip(*(_condition(evidence, draw) for draw in draws), strict=True)
    process = ProcessPosterior(
        draws=draws[None],
        columns=columns,
        knots=knots,
        fills=_stratified(problem.fills[columns], rng),
        rows=rows[order],
        targets=evidence.targets,
        variances=evidence.variances(draws[0]),
        alpha=np.array(alpha),
        whitener=np.array(whitener),
        local=np.empty(0),
        errors=NORMAL_ERRORS,
        floor=floor,
        shrink=1.0,
        centre=float(centre),
        spread=float(spread),
        transform=problem.transform,
        batched=evidence.batched,
    )
    for _ in range(SWEEPS if len(rows) > MOST_SOLVED and observed.side.any() else 0):
        near = _left_out(process)
        evidence.match(near[MEAN], near[VARIANCE] + process.variances - evidence.slack)
        process = replace(process, variances=evidence.variances(draws[0]))
    if len(rows) >= FEWEST_CALIBRATED and problem.noise != "fixed":
        process = _calibrated(process, precision[0], observed.plain, problem.noise == "varying")
    return process, chain


def optimise(
    evidence: Evidence,
    rng: np.random.Generator,
    start: np.ndarray | None,
    rows: int,
    report: Report,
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
        if count > rows:
            near = _neighbourhood(evidence, x, rows, rng) if step % 2 else None
            block = evidence.on(rng.choice(count, rows, False) if near is None else near)
        block.settle(x, 1 if block is evidence else SWEEPS // 2)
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


def _neighbourhood(
    evidence: Evidence, x: np.ndarray, rows: int, rng: np.random.Generator
) -> np.ndarray:
    apart = np.abs(evidence.points - evidence.points[:, [rng.integers(len(evidence.targets))]])
    numbers = evidence.numbers
    apart[:numbers] **= 2
    apart[2 * numbers :] = apart[2 * numbers :] > 0
    metric = neighbours.metric_of(evidence.covariance(np.exp(x))).astype(np.float32)
    return np.argpartition(metric @ apart, rows)[:rows]


def _condition(evidence: Evidence, draw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """K⁻¹y, the packed L⁻¹ and the diagonal of K⁻¹, each empty if the table is too long for it."""
    count, nothing = len(evidence.targets), np.empty(0)
    if count > MOST_SOLVED:
        return nothing, nothing, nothing
    evidence.settle(draw.astype(float), SWEEPS)
    while (factor := evidence.factor(draw.astype(float))) is None:
        draw[covariance.NOISE] = max(draw[covariance.NOISE], -25) + 1
    alpha = lapack.dpotrs(factor, evidence.targets)[0]
    inverse = lapack.dtrtri(factor, overwrite_c=True)[0].T
    packed = inverse[np.tril_indices(count)] if count <= MOST_EXACT else nothing
    return alpha, packed, np.einsum("ij,ij->j", inverse, inverse)


def _stratified(fills: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    every = fills.shape[1] // VARIANTS
    return np.ascontiguousarray(rng.permuted(np.sort(fills)[:, every // 2 :: every], axis=1))


def _left_out(process: ProcessPosterior) -> np.ndarray:
    """What each row's neighbours say of it."""
    solver = process.solver._replace(alpha=np.empty((1, 0)), whitener=np.empty((1, 0)))
    return krige(solver, process.rows, np.arange(len(process.rows)))[:, :, 0].T


def _calibrated(
    process: ProcessPosterior, precision: np.ndarray, plain: bool, varying: bool
) -> ProcessPosterior:
    """Leave-one-out errors set the errors' shape, and how their size varies from place to place.

    They show the noise's own shape only if the observations are `plain`.
    """
    near, shrink, noise = _left_out(process), 1.0, process.variances
    errors, latent = process.targets - near[MEAN], near[VARIANCE]
    if len(precision):
        errors, exact = process.alpha[0] / precision, np.maximum(1 / precision - noise, 0)
        if not process.whitener.size:
            shrink = float(np.clip(np.median(exact / np.maximum(latent, 1e-300)), 1e-6, 1))
        latent = exact if process.whitener.size else shrunk(latent, shrink)
    if not plain:
        return replace(process, shrink=shrink)
    errors, local = errors / np.sqrt(latent + noise), np.empty(0)
    if varying:
        sizes = 0.5 * np.log(errors**2 + 0.1 * np.median(errors**2) + 1e-12)
        sizes -= sizes.mean()
        around = np.log(_left_out(replace(process, local=sizes))[STRETCH])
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
