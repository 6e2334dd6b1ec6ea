import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy import special

from credband.jit import elementary
from credband.jit.compiler import OPTIONS
from credband.jit.simd import LANES, aligned_zeros, load, store
from credband.predictive import likelihoods
from tests.networks import STUDENT_T
from tests.reference import SHAPES

POINTS = 4096 * LANES
TANH, EXP, LOG, TAIL_RATIO, CDF, KERNEL, FALL, LOG_KERNEL = range(8)


@njit(**OPTIONS)
def _all_functions(shape, x, out):
    for at in range(0, len(x), LANES):
        z = load(x, at)
        cdf, kernel, fall = likelihoods.cdf_and_kernel(shape, z)
        store(out[TANH], at, elementary.tanh(z))
        store(out[EXP], at, elementary.exp(z))
        store(out[LOG], at, elementary.log(z))
        store(out[TAIL_RATIO], at, elementary.normal_tail_ratio(z))
        store(out[CDF], at, cdf)
        store(out[KERNEL], at, kernel)
        store(out[FALL], at, fall)
        store(out[LOG_KERNEL], at, likelihoods.log_kernel(shape, z * z)[0])


def evaluate(x, shape=likelihoods.NORMAL):
    """x as float32 holds it, and a line of values for each function."""
    padded, out = np.resize(np.float32(x), POINTS), aligned_zeros(8, POINTS)
    _all_functions(shape, padded, out)
    return padded[: len(x)].astype(float), out[:, : len(x)]


@pytest.mark.parametrize(
    ("function", "exact", "grid"),
    [
        (TANH, np.tanh, np.linspace(-20, 20, POINTS)),
        (TANH, np.tanh, np.geomspace(1e-30, 1e30, POINTS)),
        (EXP, np.exp, np.linspace(-86, 86, POINTS)),
        (LOG, np.log, np.geomspace(1e-37, 1e38, POINTS)),
        (LOG, np.log, np.linspace(0.5, 2, POINTS)),
        (TAIL_RATIO, lambda z: special.erfcx(z / 2**0.5) / 2, np.linspace(0, 12.5, POINTS)),
    ],
)
def test_relative_error_is_a_few_units_in_the_last_place(function, exact, grid):
    x, values = evaluate(grid)
    assert_allclose(values[function], exact(x), rtol=6e-7)


def test_extremes_saturate_and_nan_passes_through():
    _, values = evaluate([-np.inf, np.inf, 0, np.nan])
    assert_allclose(values[TANH], [-1, 1, 0, np.nan], rtol=5e-7)
    assert_allclose(values[EXP, :3], np.exp([-86, 86, 0]), rtol=5e-7)


@pytest.mark.parametrize(("shape", "reach"), [(likelihoods.NORMAL, 12), (STUDENT_T, 1e6)])
def test_shapes_match_scipy_far_into_the_lower_tail(shape, reach):
    half = np.geomspace(1e-3, reach, 2000)
    z, values = evaluate(np.r_[-half, 0, half], shape)
    exact, peak = SHAPES[shape], likelihoods.PEAK_DENSITY[shape]
    assert_allclose(values[CDF], exact.cdf(z), rtol=1e-5)
    assert_allclose(peak * values[KERNEL], exact.pdf(z), rtol=1e-5)
    assert_allclose(np.log(peak) + values[LOG_KERNEL], exact.logpdf(z), rtol=1e-6)
    fall = (exact.logpdf(z - 1e-4) - exact.logpdf(z + 1e-4)) / 2e-4
    assert_allclose(values[FALL], fall, rtol=1e-5, atol=1e-9)
    assert likelihoods.VARIANCE[shape] == pytest.approx(exact.var())
