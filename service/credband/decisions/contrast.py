"""Is B better than A? The two means err together, so their difference is the better known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from credband.errors import InputError
from credband.model.fitted import FittedModel
from credband.predictive.questions import check_fractions
from credband.schemas import RowWarning


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """The mean at `b` less the mean at `a`, in the target's units. Arrays have one entry a pair."""

    _draws: np.ndarray
    warnings: list[list[RowWarning]]
    """Those of each pair's two rows."""

    @property
    def mean(self) -> np.ndarray:
        """The expected difference."""
        return self._draws.mean(1)

    @property
    def std(self) -> np.ndarray:
        """The uncertainty about it. Single measurements also differ by their noise."""
        return self._draws.std(1)

    @property
    def probability(self) -> np.ndarray:
        """That the mean at `b` is the higher. A tie counts as half."""
        return (1 + np.sign(self._draws).mean(1)) / 2

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central credible interval of the difference."""
        return central_interval(self._draws, level)

    def __len__(self) -> int:
        return len(self._draws)

    def __repr__(self) -> str:
        pairs = zip(self.mean[:5], *self.interval(), self.probability, strict=False)
        line = "  {:+.4g} (95%: {:+.4g} to {:+.4g}); b is higher with probability {:.2f}"
        lines = [f"credband.Contrast of {len(self):,} pair(s)", *(line.format(*p) for p in pairs)]
        return "\n".join([*lines, "  ..."] if len(self) > 5 else lines)


def contrast(model: FittedModel, a: Any, b: Any) -> Contrast:
    sides = []
    for name, rows in ("a", a), ("b", b):
        try:
            sides.append(model.predict(rows))
        except InputError as error:
            raise type(error)(f"In {name}: {error}", (name, *error.loc[1:])) from None
    first, second = sides
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(
            f"a has {len(first):,} rows and b has {len(second):,}. Give as many of each, or one "
            "row to compare with all the others.",
            ("b",),
        )
    draws = np.ascontiguousarray((second.mean_draws - first.mean_draws).T)
    draws[np.abs(draws) <= 1e-7 * second.std[:, None]] = 0.0  # rounding must not decide a tie
    pairs = zip(*(side.warnings * (len(draws) // len(side)) for side in sides), strict=True)
    return Contrast(draws, [one + [w for w in other if w not in one] for one, other in pairs])


def central_interval(draws: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Over the last axis."""
    check_fractions([level], "levels")
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1).astype(float)
    return lower, upper


def to_records(found: Contrast, levels: Sequence[float]) -> list[dict[str, Any]]:
    """A `schemas.RowContrast` for each pair."""
    check_fractions(levels, "levels")
    tails = (1 - np.array(levels, float)) / 2
    lower, upper = (np.quantile(found._draws, p, axis=1).T.tolist() for p in (tails, 1 - tails))
    figures = np.column_stack([found.mean, found.std, found.probability]).tolist()
    return [
        {
            "mean": mean,
            "std": std,
            "intervals": [
                {"level": level, "lower": low, "upper": high}
                for level, low, high in zip(levels, lower[at], upper[at], strict=True)
            ],
            "probability": probability,
            "warnings": found.warnings[at],
        }
        for at, (mean, std, probability) in enumerate(figures)
    ]
