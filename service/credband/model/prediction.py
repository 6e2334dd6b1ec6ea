"""The answer for a batch of rows. The library, the command line and HTTP all read it from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from credband.errors import InputError
from credband.features.encoder import Encoded
from credband.model.ensemble import AnyPosterior
from credband.model.total import Summing, Total
from credband.observations import Observations
from credband.predictive.calibration import outline
from credband.predictive.questions import (
    UNLISTED,
    Listing,
    Questions,
    Summary,
    check_fractions,
    positions,
)
from credband.predictive.transforms import within
from credband.schemas import RowWarning
from credband.support.caches import without_caches
from credband.targets.linked import Linked

if TYPE_CHECKING:
    import pandas as pd

# A row's mixture takes several kilobytes, so long inputs pass in parts that stay in cache.
PART_ROWS = 64
PART_VALUES = 256  # rows x an ordinal target's values, each of which has a chance in every draw
SHOWN_ROWS = 5
SHOWN_COLUMNS = ("mean", "noise_std", "model_std", "lower_95", "upper_95")


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The predictive distribution of each row, in the target's units. Arrays have one entry a row.

    >>> p = model.predict([{"age": 28, "cement": 540}])  # doctest: +SKIP
    >>> lower, upper = p.interval(0.9)  # doctest: +SKIP
    """

    _posterior: AnyPosterior
    _rows: Encoded
    _index: "pd.Index | None" = None
    _sigma: np.ndarray | None = None
    """Each row's known error, on the transformed scale."""
    _kept: list[tuple[slice, Any]] | None = None
    """Its `_parts`, if there are few and many questions to ask."""

    @property
    def mean(self) -> np.ndarray:
        """The expected value."""
        return self._moments.mean

    @property
    def std(self) -> np.ndarray:
        """The standard deviation of a new measurement: `std² = noise_std² + model_std²`."""
        return self._moments.std

    @property
    def noise_std(self) -> np.ndarray:
        """The scatter of measurements at this row. More data would not shrink it."""
        return self._moments.noise_std

    @property
    def model_std(self) -> np.ndarray:
        """The uncertainty about the mean. More data near this row would shrink it."""
        return self._moments.model_std

    @cached_property
    def mean_draws(self) -> np.ndarray:
        """Draws x rows. Each line is one plausible mean function, so rows can be compared on it."""
        draws = moments_of_draws(self)[0].T
        return within(self._posterior.transform, draws + (self.mean - draws.mean(0)))

    @cached_property
    def probabilities(self) -> list[dict[float, float]]:
        """For each row of a binary or an ordinal target, every value with its chance.

        It is empty for other targets, and for a row of more than 100 trials.
        """
        return [row for _, part in self._parts() for row in part.probabilities()]

    @property
    def warnings(self) -> list[list[RowWarning]]:
        """Each row's warnings, as dicts with `code`, `column` and `message`."""
        return [self._rows.warnings.get(row, []) for row in range(len(self))]

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central interval that holds a new measurement with probability `level`."""
        summary = summarise(self, Questions((level,)))
        return summary.lower[:, 0], summary.upper[:, 0]

    def mean_interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The central interval for the mean alone, without the noise."""
        summary = summarise(self, Questions((level,)))
        return summary.mean_lower[:, 0], summary.mean_upper[:, 0]

    def quantile(self, p: ArrayLike) -> np.ndarray:
        """The value that a new measurement stays below with probability `p`."""
        check_fractions(np.ravel(p).tolist(), "quantiles")
        return self._at("quantile", p)

    def quantile_bounds(self, p: float, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """One-sided credible bounds on the population's quantile, as a tolerance bound is.

        The true quantile is above the first with that `confidence`, and likewise below the second.
        """
        summary = summarise(self, Questions((), (p,), (), confidence))
        return summary.quantile_lower[:, 0], summary.quantile_upper[:, 0]

    def total(self) -> Total:
        """The sum of one new measurement of each row."""
        summing = Summing(self._posterior)
        summing.add(self._rows)
        return summing.finish()

    def cdf(self, y: ArrayLike) -> np.ndarray:
        """P(measurement ≤ y), for one value or one per row."""
        return self._at("cdf", y)

    def exceedance(self, threshold: ArrayLike) -> np.ndarray:
        """P(measurement > threshold), accurate far into the tail."""
        return self._at("exceedance", threshold)

    def pmf(self, y: ArrayLike) -> np.ndarray:
        """P(measurement = y). It is 0 for a value that has no mass of its own."""
        return self._at("pmf", y)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """The log density at y, or the log of its `pmf` if it has mass of its own."""
        return self._at("logpdf", y)

    def sample(self, count: int, seed: int | None = None) -> np.ndarray:
        """Simulated measurements: `count` x rows. Each line comes from one posterior draw."""
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"Ask for at least one sample, as a whole number, not {count!r}.")
        # With the same seed, two models' samples are still independent.
        rng = np.random.default_rng(
            [np.random.default_rng(seed).integers(2**63), self._posterior.key]
        )
        draws = rng.integers(self._posterior.size, size=count)
        return np.hstack([part.sample(draws, rng) for _, part in self._parts(joint=True)])

    def to_frame(
        self,
        levels: Sequence[float] = (0.95,),
        quantiles: Sequence[float] = (),
        thresholds: Sequence[float] = (),
        confidence: float | None = None,
    ) -> "pd.DataFrame":
        """A DataFrame with the columns that `credband predict` adds, and the rows' own index."""
        import pandas as pd

        asked = (tuple(np.array(each, object).ravel()) for each in (levels, quantiles, thresholds))
        summary = summarise(
            self,
            Questions._make([*asked, confidence]),
            listing_of(self._posterior, flat=True),
        )
        return pd.DataFrame(summary.columns(), self._index)

    def __len__(self) -> int:
        return len(self._rows.inputs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(without_caches(self))

    def __repr__(self) -> str:
        warned = len(self._rows.warnings)
        shown = summarise(select(self, slice(SHOWN_ROWS)), Questions()).columns()
        lines = zip(*(shown[name] for name in SHOWN_COLUMNS), strict=True)
        return "\n".join(
            [
                f"credband.Prediction of {len(self):,} row(s), {warned:,} with warnings",
                "".join(f"{name:>12}" for name in SHOWN_COLUMNS),
                *("".join(f"{value:12.5g}" for value in line) for line in lines),
                *[f"{'...':>12}"] * (len(self) > SHOWN_ROWS),
            ]
        )

    @cached_property
    def _moments(self) -> Summary:
        return summarise(self, Questions(()))

    def _parts(self, joint: bool = False) -> Iterator[tuple[slice, Any]]:
        if self._kept and not joint:
            yield from self._kept
            return
        step = min(PART_ROWS, PART_VALUES // (len(listing_of(self._posterior, True).values) or 1))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            part: Any = self._posterior.predictive(self._rows.inputs[rows], joint)
            yield rows, part if self._sigma is None else part.widened(self._sigma[rows])

    def _at(self, question: str, values: ArrayLike) -> np.ndarray:
        """Ask it about one value, one per row, or several such lines of values."""
        try:
            given = np.asarray(values, float)
            shape = np.broadcast_shapes(given.shape, (len(self),))
        except (TypeError, ValueError):
            shape = None
        if shape is None or shape[-1] != len(self) or np.isnan(given).any():
            raise InputError(f"Give one number, or one for each of the {len(self)} rows.")
        by_row = np.broadcast_to(given, shape).reshape(-1, len(self)).T
        answers = [getattr(part, question)(by_row[rows]) for rows, part in self._parts()]
        return np.concatenate(answers).T.reshape(shape)


# For credband's other packages. As methods, these would be part of the public interface.


def listing_of(posterior: AnyPosterior, flat: bool = False) -> Listing:
    """What `probabilities` may list, which sizes a reply before any row is predicted.

    The `flat` form needs no column for a yes or a no, whose mean is its probability.
    """
    listing = posterior.target.listing if isinstance(posterior, Linked) else UNLISTED
    return listing._replace(values=()) if flat and not listing.flat else listing


def sums_counts(posterior: AnyPosterior) -> bool:
    """Whether a quantile or an exceedance may take a long sum, as that of a large count does."""
    return isinstance(posterior, Linked) and posterior.target.is_counted


def summarise(prediction: Prediction, questions: Questions, listing: Listing = UNLISTED) -> Summary:
    """Everything that a reply holds, in one pass over the rows."""
    questions.check()
    width, listed = questions.width, list[int]()
    table = np.zeros((len(prediction), width + len(listing.values)))
    for rows, part in prediction._parts():
        part.summarise(questions, table[rows])
        if questions.confidence is not None:
            _bound_quantiles(part, questions, table[rows])
        if listing.values:
            for line, chances in zip(table[rows, width:], part.probabilities(), strict=True):
                line[: len(chances)] = list(chances.values())
                listed.append(len(chances))
    return Summary(questions, table, prediction._rows.warnings, listing, listed)


def _bound_quantiles(part: Any, questions: Questions, table: np.ndarray) -> None:
    """By order statistics, rounded outward, so that they stay on a discrete target's support."""
    assert questions.confidence
    for at in positions(questions)["quantiles"]:
        draws = np.sort(part.quantile_draws(at["p"]))
        rank = int((1 - questions.confidence) * (draws.shape[1] - 1))
        table[:, at["lower"]], table[:, at["upper"]] = draws[:, rank], draws[:, -1 - rank]


def summarise_together(
    predictions: Sequence[Prediction], questions: Questions, listing: Listing
) -> list[Summary]:
    """The same for several predictions of one model, which then share a pass over its draws."""
    if len(predictions) == 1:
        return [summarise(predictions[0], questions, listing)]
    inputs = np.concatenate([each._rows.inputs for each in predictions])
    whole = summarise(
        Prediction(predictions[0]._posterior, Encoded(inputs, {})), questions, listing
    )
    spans = starmap(slice, pairwise(accumulate(map(len, predictions), initial=0)))
    return [
        Summary(questions, whole.table[rows], each._rows.warnings, listing, whole.listed[rows])
        for each, rows in zip(predictions, spans, strict=True)
    ]


def select(prediction: Prediction, rows: slice | np.ndarray) -> Prediction:
    """Some of the rows, for their numbers alone: it has no warnings."""
    sigma = None if prediction._sigma is None else prediction._sigma[rows]
    return Prediction(
        prediction._posterior, Encoded(prediction._rows.inputs[rows], {}), None, sigma
    )


def kept(prediction: Prediction) -> Prediction:
    """One that works out its rows' distributions once, and holds them in memory."""
    return replace(prediction, _kept=list(prediction._parts()))


def as_measured(prediction: Prediction, observed: Observations) -> Prediction:
    """Of these very measurements, which have their known errors on top of the noise."""
    if not observed.sigma.any():
        return prediction
    return replace(
        prediction, _sigma=observed.mapped(prediction._posterior.transform.forward).sigma
    )


def cdf_range(prediction: Prediction, observed: Observations) -> np.ndarray:
    """Where in its distribution each truth lies: two ends, which differ for a limit or a mass."""
    at_most, side = prediction.cdf(observed.values), observed.censoring
    below = np.maximum(at_most - prediction.pmf(observed.values), 0)
    return np.array([np.where(side < 0, 0.0, below), np.where(side > 0, 1.0, at_most)])


def steps(prediction: Prediction) -> np.ndarray:
    """Lines of values at which the rows' CDFs jump."""
    return np.concatenate([part.steps() for _, part in prediction._parts()]).T


def at_least(prediction: Prediction, y: np.ndarray) -> np.ndarray:
    return prediction._at("at_least", y)


def outlines(prediction: Prediction) -> np.ndarray:
    """The means, and then the standard deviations, on the transformed scale."""
    return np.hstack([outline(part.marginal) for _, part in prediction._parts()])


def moments_of_draws(prediction: Prediction) -> np.ndarray:
    """Each draw's means, and then its variances: 2 x rows x draws."""
    return np.concatenate([part.by_draw for _, part in prediction._parts(joint=True)], axis=1)
