"""Fit a Gaussian process: optimise or sample its parameters, condition it, and calibrate it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from credband.families.diagnostics import diagnose_trace, shorten
from credband.families.gp import covariance, neighbours
from credband.families.gp.evidence import OFF, Evidence
from credband.families.gp.kriging import MEAN, STRETCH, VARIANCE, VARIANTS, krige, shrunk
from credband.families.gp.posterior import NORMAL_ERRORS, GpPosterior
from credband.families.gp.propagation import LatentEvidence
from credband.families.interface import Fit, Job, Problem, Run
from credband.features.inputs import CODE, EQUALS
from credband.inference import agess
from credband.inference.adam import climb, new_adam
from credband.inference.ellipse import from_curvature
from credband.inference.interface import Chain, Meter, tick
from credband.observations import Observations
from credband.predictive.transforms import Transform

ROWS_A_COLUMN, MOST_DENSE = 6, 100
STEPS = 80
RATE = 0.35
BLOCK_ROWS = 500
TRIAL_STEPS, TRIAL_BLOCK_ROWS = 56, 250  # a step then costs a fifth
MOST_SAMPLED = 200  # rows, for AGESS on the parameters. More have enough errors to calibrate on
ITERATIONS, FEWEST_ITERATIONS = 1200, 100
SAMPLING_WORK = 1e10
BURN_IN = 0.2
MOST_EXACT = 500  # rows, for the variance
MOST_SOLVED = 4000  # rows, for the mean
MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
SWEEPS = 8  # of expectation propagation, from stand-ins that fitted other parameters


@dataclass(frozen=True)
class GpProblem:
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
    dense: bool = False


def candidates(problem: Problem) -> list["GaussianProcess"]:
    """Noise that varies can also explain a hard signal away, so one level of it is tried too.

    Among few rows for each column, chance makes some columns seem idle, and a search would then
    neglect them. So a prior under which all matter is favoured there.
    """
    asked, rows = problem.recipe.noise, len(problem)
    usual = list(map(GaussianProcess, (asked, "constant") if asked == "varying" else (asked,)))
    is_sparse = rows < min(ROWS_A_COLUMN * len(problem.encoder.columns), MOST_DENSE)
    return [usual[0], GaussianProcess(asked, dense=True)] if is_sparse else usual


class GaussianProcess(NamedTuple):
    noise: str | float
    dense: bool = False

    def cost(self, problem: Problem, run: Run) -> list[float]:
        """This was fitted to timings."""
        rows, inputs = min(len(problem), MOST_ROWS), problem.inputs.shape[1]
        block = min(rows / (TRIAL_BLOCK_ROWS if run.trial else BLOCK_ROWS), 1)
        steps = (1e9 if run.trial else 4e9) * block**2 * (1 + inputs / 50)
        sampled = rows <= MOST_SAMPLED and not run.trial
        sampling = sampled * _iterations(rows, inputs, run) * _iteration_work(rows, inputs)
        solving = 0.3 * rows**3 if rows <= MOST_SOLVED else 0
        sweeps = 3 if problem.observed.discrete else 1
        return [3e8 + sweeps * (steps + solving) + sampling + rows * (4e5 + 0.3 * rows * inputs)]

    def job(self, problem: Problem, run: Run) -> Job:
        functions = problem.encoder.inputs[:, 1]
        functions = np.append(functions, CODE) if problem.encoder.batch else functions
        numbers, labels = (functions != EQUALS) & (functions < CODE), functions == CODE
        kind = self.noise if isinstance(self.noise, str) else "fixed"
        posed = GpProblem(
            inputs=problem.inputs,
            observed=problem.observed,
            numbers=np.flatnonzero(numbers),
            labels=np.flatnonzero(labels),
            fills=problem.fills,
            transform=problem.transform,
            floor=problem.floor,
            noise=kind,
            dense=self.dense,
        )

        def finish(results: list[tuple[GpPosterior, Chain]]) -> Fit:
            ((posterior, chain),) = results
            sampling = diagnose_trace(chain, BURN_IN if len(chain.draws) > 1 else 0.0)
            settings = {"noise": self.noise, "iterations": len(chain.log_density)}
            return Fit(posterior, settings, sampling, shorten([chain]))

        return Job([partial(fit_gp, posed, problem.recipe.seed, run)], finish)


def fit_gp(problem: GpProblem, seed: int, run: Run, meter: Meter) -> tuple[GpPosterior, Chain]:
    """A trial takes smaller blocks of rows, and never samples the parameters."""
    rng, start = np.random.default_rng(seed), run.start.draws[0, 0] if run.start else None
    columns = np.concatenate([problem.numbers, problem.labels])
    most = max(min(MOST_ROWS, MOST_CELLS // len(columns)), MOST_EXACT)
    kept = np.sort(rng.permutation(len(problem.inputs))[:most])
    rows, observed = problem.inputs[kept[:, None], columns], problem.observed[kept]
    knots = covariance.find_knots(rows[:, : len(problem.numbers)])
    points, kind, centre, spread = covariance.as_points(rows, knots), Evidence, 0.0, 1.0
    if observed.discrete:
        kind, relative = LatentEvidence, observed
    else:
        centre, spread = observed.values.mean(), observed.values.std() or 1.0
        observed = observed.mapped(lambda y: (y - centre) / spread)
        # Rows that counted many times would teach it that there is no noise, so the weights are
        # scaled to add up to Kish's effective number of rows.
        weight = observed.weight
        relative = replace(observed, weight=weight / np.average(weight, weights=weight))
    floor = problem.floor / spread**2
    evidence = kind.of(points, relative, len(knots), floor, problem.noise)
    evidence = replace(evidence, dense=problem.dense)

    steps, block = (TRIAL_STEPS, TRIAL_BLOCK_ROWS) if run.trial else (STEPS, BLOCK_ROWS)
    chain = optimise(evidence, rng, start, steps, block, meter)
    if not run.trial and len(rows) <= MOST_SAMPLED:
        iterations = _iterations(len(rows), len(columns), run)
        chain = sample_parameters(evidence, chain.draws[0], iterations, rng, meter.part(0))
    draws = chain.draws.astype(np.float32)
    order = neighbours.tree_order(points, evidence.covariance(np.exp(chain.draws[0])))
    evidence = replace(evidence, observed=observed).on(order)
    alpha, whitener, precision = zip(*(_condition(evidence, draw) for draw in draws), strict=True)
    gp = GpPosterior(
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
        noise_terms=evidence.noise_terms,
        floor=floor,
        shrink=1.0,
        centre=float(centre),
        spread=float(spread),
        transform=problem.transform,
        batched=evidence.batched,
    )
    for _ in range(SWEEPS if len(rows) > MOST_SOLVED and len(evidence.stood_in) else 0):
        evidence.propagate(draws[0], *_left_out(gp, evidence.stood_in)[[MEAN, VARIANCE]])
        gp = replace(gp, variances=evidence.variances(draws[0]))
    if len(rows) > MOST_SAMPLED and (problem.noise != "fixed" or observed.discrete):
        gp = _calibrated(gp, evidence, precision[0], problem.noise == "varying", rng)
    return gp, chain


def optimise(
    evidence: Evidence,
    rng: np.random.Generator,
    start: np.ndarray | None,
    steps: int,
    rows: int,
    meter: Meter,
) -> Chain:
    """Adam, on blocks of rows. Every other block is a neighbourhood, where short distances show.

    From a `start` that part of the rows gave, it takes half the steps.
    """
    if start is not None and start.shape != evidence.prior[0].shape:  # those rows had other inputs
        start = None
    steps, rate = (steps, RATE) if start is None else (steps // 2, RATE / 2)
    x = evidence.prior[0].copy() if start is None else start.astype(float)
    count = len(evidence.targets)
    slope, adam, trace = np.zeros_like(x), new_adam(len(x), 0.8, 0.9), np.zeros(steps)
    for step in range(steps):
        block = evidence
        if count > rows:
            near = _neighbourhood(evidence, x, rows, rng) if step % 2 else None
            chosen = rng.choice(count, rows, False) if near is None else near
            block = evidence.on(chosen)
            block.settle(x, 2)
            evidence.adopt(chosen, block)
        elif step % 2 == 0:
            evidence.settle(x, 1)
        trace[step] = block.gradient(x, slope, count / len(block.targets))
        climb(adam, x, slope, step, rate * min(2 * (1 - step / steps), 1))
        x = x.clip(OFF - 5, 20)
        if not tick(meter, steps):
            break
    return Chain(x[None], np.nan_to_num(trace, neginf=trace[np.isfinite(trace)].min(initial=0)))


def sample_parameters(
    evidence: Evidence, best: np.ndarray, iterations: int, rng: np.random.Generator, meter: Meter
) -> Chain:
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
        evidence.target, best, ellipse, iterations, VARIANTS, settings, rng, meter, head_start
    )


def _iterations(rows: int, inputs: int, run: Run) -> int:
    usual = min(ITERATIONS, SAMPLING_WORK / _iteration_work(rows, inputs))
    return max(int(usual * run.length * run.weight), FEWEST_ITERATIONS)


def _iteration_work(rows: int, inputs: int) -> float:
    return 2e6 + 400 * rows**2 * (1 + inputs / 20)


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
    while not (solved := evidence.whitened(draw.astype(float))):
        draw[covariance.NOISE] = max(draw[covariance.NOISE], -25) + 1
    alpha, inverse, precision = solved
    packed = inverse[np.tri(count, dtype=bool)] if count <= MOST_EXACT else nothing
    return alpha.copy(), packed, precision.copy()


def _stratified(fills: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    every = fills.shape[1] // VARIANTS
    return np.ascontiguousarray(rng.permuted(np.sort(fills)[:, every // 2 :: every], axis=1))


def _left_out(gp: GpPosterior, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """What each of these rows' neighbours say of it."""
    solver = gp.solver._replace(alpha=np.empty((1, 0)), whitener=np.empty((1, 0)))
    return krige(solver, gp.rows[rows], np.arange(len(gp.rows))[rows])[:, :, 0].T


def _calibrated(
    gp: GpPosterior,
    evidence: Evidence,
    precision: np.ndarray,
    varying: bool,
    rng: np.random.Generator,
) -> GpPosterior:
    """Leave-one-out errors set the errors' shape, and any local change in their size.

    Known errors, batches and a link hide the noise's own shape, which then stays normal.
    """
    near, shrink, noise = _left_out(gp), 1.0, gp.variances
    errors, latent = gp.targets - near[MEAN], near[VARIANCE]
    if len(precision):
        errors, exact = gp.alpha[0] / precision, np.maximum(1 / precision - noise, 0)
        if not gp.whitener.size:
            shrink = float(np.clip(np.median(exact / np.maximum(latent, 1e-300)), 1e-6, 1))
        latent = exact if gp.whitener.size else shrunk(latent, shrink)
    observed, mean = evidence.observed, gp.targets - errors
    if observed.sigma.any() or evidence.batched or observed.discrete:
        return replace(gp, shrink=shrink)
    std = np.sqrt(latent + evidence.measured(gp.draws[0, 0].astype(float)))
    errors, local = (observed.values - mean) / std, np.empty(0)
    # A limit's error is drawn from the normal tail beyond it.
    beyond = special.log_ndtr(-observed.censoring * errors) + np.log1p(-rng.random(len(errors)))
    errors = np.where(observed.censoring, -observed.censoring * special.ndtri_exp(beyond), errors)
    if varying:
        sizes = 0.5 * np.log(errors**2 + 0.1 * np.median(errors**2) + 1e-12)
        sizes -= sizes.mean()
        around = np.log(_left_out(replace(gp, local=sizes))[STRETCH])
        # The slope of a row's own size on its neighbours' says how much of that is beyond chance.
        slope = np.clip(sizes @ around / (around @ around + 1e-12), 0, 1.2)
        if slope * around.std() > 0.1:
            errors, local = errors / np.exp(slope * around), slope * sizes
    return replace(gp, shrink=shrink, local=local, errors=_mixture_by_em(errors, observed.weight))


def _mixture_by_em(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three normals with a mean of zero between them, by EM with a few made-up rows for each.

    The last starts wide, and stays so if no row needs it: an error may be larger than any seen.
    """
    typical = np.sqrt(np.mean(errors**2)) + 1e-6
    weight, location, scale = np.array(
        [[0.55, 0.44, 0.01], np.zeros(3), typical * np.array([0.6, 1.3, 6])]
    )
    start, made_up = scale.copy(), np.array([2, 2, 0.4])
    for _ in range(40):
        apart = errors[:, None] - location
        share = special.softmax(np.log(weight / scale) - 0.5 * (apart / scale) ** 2, 1)
        share *= weights[:, None] / weights.mean()
        counts = share.sum(0) + made_up
        weight, location = counts / counts.sum(), errors @ share / (counts + 20)
        scale = np.sqrt(((share * apart**2).sum(0) + made_up * start**2) / counts)
    return np.column_stack([weight, location - weight @ location, scale])
