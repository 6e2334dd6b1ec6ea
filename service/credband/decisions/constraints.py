"""Constraints on a search's points: how far they are broken, and how to move onto them."""

from collections.abc import Sequence

import numpy as np

from credband.decisions.axes import Axis
from credband.decisions.expressions import Comparison

TOLERANCE = 1e-9
DUST = 1e-15  # so that 0.1 + 0.2 is no more than 0.3
NEWTON_STEPS = 12
NUDGE = 1e-7
STIRS = 60


class Constraints:
    def __init__(self, comparisons: Sequence[Comparison], axes: Sequence[Axis]) -> None:
        self._comparisons, self._axes = comparisons, axes
        self._relations = np.array([each.relation for each in comparisons], str)
        named = {name for each in comparisons for name in each.names}
        ranges = (at for at, axis in enumerate(axes) if axis.levels is None and axis.name in named)
        self.bound = sorted(ranges, key=lambda at: _fineness(axes[at]))
        """The ranges that they read, the coarsest first."""

    def violation(self, points: np.ndarray) -> np.ndarray:
        """0 where all hold."""
        gaps, sizes = self._gaps(points)
        return np.where(self._broken(gaps, sizes), np.abs(gaps) / sizes + TOLERANCE, 0).sum(1)

    def hardest(self, points: np.ndarray) -> Comparison:
        """The first that the nearest of these points breaks."""
        nearest = points[[self.violation(points).argmin()]]
        return self._comparisons[int(self._broken(*self._gaps(nearest)).argmax())]

    def projected(self, points: np.ndarray, moving: list[int]) -> np.ndarray:
        """Gauss-Newton steps onto the broken ones. A column that hits an end stays there."""
        if not moving:
            return points
        points, axes = points.copy(), [self._axes[at] for at in moving]
        widths = np.transpose([self._axes[at].width_at(points[:, at]) for at in moving])
        ends = np.transpose([(axis.low, axis.high) for axis in axes])
        active = np.zeros((len(points), len(self._comparisons)), bool)
        loose = np.ones((len(points), len(moving)), bool)
        slack = (self._relations != "==") * TOLERANCE
        for _ in range(NEWTON_STEPS):
            gaps, sizes = self._gaps(points)
            if not (broken := self._broken(gaps, sizes) & loose.any(1, keepdims=True)).any():
                break
            active |= broken
            nudged = np.array([points] * len(moving))
            nudged[range(len(moving)), :, moving] += NUDGE * widths.T
            beside = self._gaps(nudged.reshape(-1, points.shape[1]))[0]
            slopes = np.stack(np.split(beside, len(moving)), 2) - gaps[:, :, None]
            slopes *= active[:, :, None] * loose[:, None] / NUDGE
            lengths = np.linalg.norm(slopes, axis=2)
            lengths[lengths == 0] = np.inf
            slopes, misses = slopes / lengths[:, :, None], (gaps + slack * sizes) / lengths
            gram = slopes @ slopes.mT + 1e-12 * np.eye(len(slack))
            step = (slopes.mT @ np.linalg.solve(gram, misses[:, :, None]))[:, :, 0]
            moved = points[:, moving] - step * widths * broken.any(1)[:, None]
            points[:, moving] = moved.clip(*ends)
            loose &= points[:, moving] == moved
        return points

    def rounded(self, points: np.ndarray) -> np.ndarray:
        """Column by column, where those that are left can make up for it."""
        for turn, at in enumerate(self.bound):
            axis, values, trials = self._axes[at], points[:, at], np.array([points, points])
            nearest = trials[0, :, at] = axis.rounded(values)
            beyond = nearest + np.sign(values - nearest) * axis.step_at(values)
            trials[1, :, at] = axis.rounded(beyond)
            near, far = np.split(self.projected(np.vstack(list(trials)), self.bound[turn + 1 :]), 2)
            met = [(self.violation(trial) == 0)[:, None] for trial in (near, far)]
            points = np.select(met, [near, far], near if axis.whole else points)
        tidy = points.copy()
        for at in self.bound:  # one that took up a remainder has float64's dust on it
            tidy[:, at] = self._axes[at].rounded(points[:, at], finer=1e4)
        return np.where((self.violation(tidy) == 0)[:, None], tidy, points)

    def stirred(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Projection leaves points on the edges, and this spreads them evenly through the inside.

        It is ter Braak's differential evolution Metropolis, whose steps keep linear equalities.
        """
        for _ in range(STIRS if self.bound else 0):
            first, second = (rng.permutation(points[:, self.bound]) for _ in range(2))
            trial, odds = points.copy(), np.ones(len(points))
            trial[:, self.bound] += (first - second) * rng.random((len(points), 1)) ** 2
            for at in self.bound:
                axis, values = self._axes[at], trial[:, at]
                change = axis.width_at(points[:, at]) / axis.width_at(axis.within(values))
                odds *= axis.holds(values) * change
            taken = (rng.random(len(points)) < odds) & (self.violation(trial) == 0)
            points = np.where(taken[:, None], trial, points)
        return points

    def _gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points x constraints: the left side less the right, and the size of both."""
        values = {axis.name: cells for axis, cells in zip(self._axes, points.T, strict=True)}
        sides = np.empty((2, len(points), len(self._comparisons)))
        for at, each in enumerate(self._comparisons):
            sides[0, :, at], sides[1, :, at] = each.left(values), each.right(values)
        sides = np.where(np.abs(sides).max(0) < 1e150, sides, np.nan)  # such as a division by zero
        return np.nan_to_num(sides[0] - sides[1], nan=1e150), np.fmax(np.abs(sides).sum(0), 1e-150)

    def _broken(self, gaps: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        equal = np.abs(gaps) <= TOLERANCE * sizes
        cases = [self._relations == relation for relation in ("==", "!=", "<")]
        return np.select(cases, [~equal, equal, gaps >= -DUST * sizes], gaps > DUST * sizes)


def _fineness(axis: Axis) -> tuple[bool, float]:
    return not axis.whole, (axis.high - axis.low) / axis.step_at(np.array([axis.high]))[0]
