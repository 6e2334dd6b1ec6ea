import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from credband.inference.ellipse import Ellipse, absorb, colour, from_curvature, overwrite, whiten


@pytest.fixture(params=[1, 2, 19])
def ellipse(request):
    rng, size = np.random.default_rng(0), request.param
    root = rng.normal(size=(size, 2 * size))
    return Ellipse(rng.normal(size=size), np.linalg.cholesky(root @ root.T).T.copy())


def test_whiten_solves_and_colour_multiplies(ellipse):
    x, white, back = np.random.default_rng(1).normal(size=(3, len(ellipse.centre)))
    whiten(ellipse, x, white)
    colour(ellipse, white, back)
    assert_allclose(white, np.linalg.solve(ellipse.upper.T, x - ellipse.centre))
    assert_allclose(back, x - ellipse.centre)


def test_absorbing_points_follows_the_recursion(ellipse):
    centre, covariance = ellipse.centre.copy(), ellipse.upper.T @ ellipse.upper
    for i, x in enumerate(np.random.default_rng(1).normal(size=(200, len(centre))), start=2):
        weight = i ** (-2 / 3)
        absorb(ellipse, x, weight, np.empty_like(x))
        covariance = (1 - weight) * covariance + weight * np.outer(x - centre, x - centre)
        centre = (1 - weight) * centre + weight * x
    assert_allclose(ellipse.centre, centre)
    assert_allclose(ellipse.upper, np.linalg.cholesky(covariance).T, atol=1e-12)


def test_from_curvature_inverts_it(ellipse):
    found = from_curvature(ellipse.centre, np.linalg.inv(ellipse.upper.T @ ellipse.upper))
    assert_allclose(found.upper, ellipse.upper, atol=1e-10)


def test_overwrite_copies_both_parts(ellipse):
    other = Ellipse(np.zeros_like(ellipse.centre), np.eye(len(ellipse.centre)))
    overwrite(other, ellipse)
    assert_array_equal(other.centre, ellipse.centre)
    assert_array_equal(other.upper, ellipse.upper)
