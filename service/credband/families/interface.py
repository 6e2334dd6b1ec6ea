"""What a family is given, what it gives back, and the record that its module states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, Protocol, Self

import numpy as np
from typing_extensions import TypedDict

from credband.features.encoder import Encoder
from credband.observations import Observations, Splitter
from credband.predictive.distribution import Posterior
from credband.predictive.transforms import Transform
from credband.recipe import Recipe
from credband.schemas import ModelWarning

if TYPE_CHECKING:
    from credband.inference.interface import Meter


class PartPosterior(Posterior, Protocol):
    """A posterior that can be one of a model's parts. Its draws lie as `lay_out` puts them."""

    @property
    def draws(self) -> np.ndarray:
        """float32: chains x draws x parameters."""

    @property
    def between(self) -> np.ndarray:
        """For each draw, the variance of the batches' offsets, or 0."""

    def thinned(self, size: int) -> Self:
        """With this many draws, a multiple of 32. That is its share of a stack's 512."""

    def to_plain(self) -> dict[str, Any]:
        """Plain values and numeric arrays, with `draws` among them."""


@dataclass(frozen=True)
class Problem:
    """A table in numbers alone."""

    inputs: np.ndarray
    """float32, with no gaps. The first `encoder.width` are standardised numbers, and indicators of
    labels. Then come a code for each column of labels, any exposure or trials, and any batch."""
    observed: Observations
    """On the scale of `transform`."""
    splitter: Splitter
    transform: Transform
    floor: float
    """The least variance of the noise. If the recipe fixes the noise, that is all of it."""
    encoder: Encoder
    fills: np.ndarray
    """For each input, values that stand in for it where a new row has NaN."""
    recipe: Recipe
    parent: PartPosterior | None = None
    """That of the model which `recipe.start` names."""
    directions: Mapping[str, int] = field(default_factory=dict)
    """By feature, the way that every draw's mean must go: 1 or -1."""

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, rows: np.ndarray) -> "Problem":
        by_row = {"inputs": self.inputs[rows], "observed": self.observed[rows]}
        return replace(self, splitter=self.splitter.subset(rows), **by_row)


class Run(NamedTuple):
    """How much care a fit is worth."""

    trial: bool = False
    """A trial is brief. It only has to show, out of fold, what the full fit would be worth."""
    weight: float = 1.0
    """Of the part in its model."""
    length: float = 1.0
    """The share of the usual length that there is time for."""
    start: PartPosterior | None = None
    """A trial of the same candidate, which may save it some work."""
    trial_length: float | None = None
    """That trial's `Fit.length`."""


class Mixing(TypedDict):
    """None where a figure is undefined, since JSON has no NaN."""

    r_hat: float | None
    ess: float | None


class DensityMixing(Mixing):
    mean: float | None


class PredictionMixing(Mixing):
    rows: int
    worst_r_hat: float | None
    worst_ess: float | None


class Sampling(TypedDict):
    burn_in: float
    log_density: DensityMixing
    predictions: PredictionMixing
    divergences: NotRequired[int]
    warnings: list[ModelWarning]


class Fit(NamedTuple):
    posterior: PartPosterior
    settings: Mapping[str, Any] = {}
    """The recipe's fields, as this fit filled them in."""
    sampling: Sampling | None = None
    """How it went, if it was sampled. A trial can spare itself this and the traces."""
    traces: np.ndarray = np.empty((0, 0), np.float32)
    """Each chain's log density, in blocks of iterations."""
    length: float = 1.0
    """If a trial chose its own length, the share of its cost that it took."""


class Job(NamedTuple):
    tasks: Sequence[Callable[["Meter"], Any]]
    """Each runs on any core or worker, so it can be pickled, and has its own seed."""
    finish: Callable[[list[Any]], Fit]
    """From the tasks' results."""


class Candidate(Protocol):
    """One way to fit a table. It can be pickled."""

    def cost(self, problem: Problem, run: Run) -> list[float]:
        """The work of each task, to a factor of two. It refuses a job that is past a limit.

        A weight's gradient at a row counts as 1. A recent core does about 1e10 a second.
        """

    def job(self, problem: Problem, run: Run) -> Job: ...


class Family(NamedTuple):
    title: str
    """It completes "It is ..."."""
    candidates: Callable[[Problem], Sequence[Candidate]]
    """Those worth a trial, the plainest first. Serving imports the family, but never calls this."""
    from_plain: Callable[[dict[str, Any], Transform, Encoder], PartPosterior]
    """The inverse of `to_plain`. It raises ValueError for content that makes no sense."""
    prior: float = 1.0
    """Its concentration in the Dirichlet prior on the weights."""
    favours: Callable[[Any], bool] = lambda candidate: False
    """Whether this candidate, and not the plainest, stands unless it is clearly beaten."""
    keeps_directions: bool = False
    """Whether it can promise a monotone mean. If not, it takes no part where one is asked for."""
    is_rigid: bool = False
    """Whether its form is fixed. It would take a peak for noise, so a search follows the others."""
    described_by: Callable[[Recipe], bool] | None = None
    """For the family whose settings a blend's recipe holds: whether these ask for it alone."""
    variants: Callable[[Recipe], dict[str, dict[str, Any]]] = lambda recipe: {}
    """For `compare`: by name, changes to the recipe. With none, the family runs as it is."""
    weight_names: Callable[[Any], list[str]] | None = None
    """Of the first parameters in its posterior's draws, if the report should draw some."""
    stored_rows: Callable[[Any, Encoder], np.ndarray] | None = None
    """Required if its posterior holds training rows: it gives them as `Encoder.values` would."""
