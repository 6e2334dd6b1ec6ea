"""What a method is given, what it gives back, and the record that its file states."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from credband.jit.compiler import copy, inline, kernel
from credband.recipe import ChainRecipe, Settings

F = TypeVar("F", bound=Callable[..., Any])


class Target(Protocol):
    """A distribution over float64 vectors. Log densities may leave out a constant."""

    def log_density(self, x: np.ndarray) -> float: ...

    def log_density_along(self, x: np.ndarray, index: int) -> float:
        """The same, where x differs from the last point evaluated in one coordinate alone."""


class SmoothTarget(Target, Protocol):
    @property
    def moving(self) -> int:
        """How many coordinates come before those that `redraw_precisions` draws."""

    def gradient(self, x: np.ndarray, out: np.ndarray) -> float:
        """Write the gradient to `out`, and return the log density."""

    def batch_gradient(
        self, x: np.ndarray, out: np.ndarray, rows: int, rng: np.random.Generator
    ) -> float:
        """An unbiased estimate of both, from about this many rows."""

    def curvature(self, x: np.ndarray) -> np.ndarray:
        """A positive definite matrix near the negative Hessian."""

    def prior_curvature(self, x: np.ndarray, out: np.ndarray) -> None: ...

    def redraw_precisions(self, x: np.ndarray, rng: np.random.Generator) -> None: ...


class Chain(NamedTuple):
    """One run of a sampler."""

    draws: np.ndarray
    """Draws after burn-in x parameters."""
    log_density: np.ndarray
    """At every iteration, with burn-in. For variational inference, the ELBO."""
    failed_steps: int = 0
    """Steps that found no point to move to. For MCLMC, its divergences after burn-in."""


class Meter(NamedTuple):
    """Memory that a running loop shares with its caller, who reads progress and may stop it."""

    done: np.ndarray
    stop: np.ndarray
    share: float = 1.0

    def part(self, share: float) -> "Meter":
        """The meter for a stage that makes up `share` of this one's work."""
        return self._replace(share=self.share * share)


class MethodSettings(Settings):
    """A recipe's table under the method's name. Unless it is variational, it has `burn_in`."""

    def resolved(self, gradients: float) -> Self:
        """With nothing left open, for a table that affords a chain this many gradients."""
        return self


class Method(NamedTuple):
    run: Callable[[SmoothTarget, np.ndarray, ChainRecipe, np.random.Generator, Meter], Chain]
    """One chain from a start. It takes `recipe.length`, and its settings, from the recipe."""
    settings: type[MethodSettings]
    chains: int
    iterations: Callable[[int], int]
    """At normal effort, for a table that affords a chain this many gradients."""
    cost: Callable[[ChainRecipe, int, int], float]
    """Of a chain, in gradients over all rows, given the numbers of rows and weights."""
    hidden: Mapping[int, tuple[int, ...]]
    """The default widths of the mean network, from each number of rows on."""
    most_weights: int
    faster: str
    """The flags to advise when a run would take hours."""
    variational: bool
    """Its draws come from a fitted distribution, so it has no burn-in and gives any number."""
    sweeps: bool
    """It calls `log_density_along`, which the target should then spend memory on."""


def unwatched() -> Meter:
    return Meter(np.zeros(1), np.zeros(1))


@inline
def stopped(meter: Meter) -> bool:
    return meter.stop[0] != 0


@inline
def tick(meter: Meter, steps: int) -> bool:
    """Count one of `steps`, and tell whether to go on."""
    meter.done[0] += meter.share / steps
    return not stopped(meter)


@inline
def keep_if_due(x: np.ndarray, draws: np.ndarray, step: int, steps: int) -> None:
    """Store x if this step is one of `len(draws)`, evenly spaced, that end on the last."""
    slot = (step + 1) * len(draws) // steps
    if step >= 0 and slot > step * len(draws) // steps:
        copy(x, draws[slot - 1])


def sampling_loop(loop: F) -> F:
    """Run `loop(target, ...)` compiled on a named-tuple target, and as plain Python on others."""
    compiled = kernel(loop)

    @wraps(loop)
    def run(target: Any, *arguments: Any) -> Any:
        return (compiled if isinstance(target, tuple) else loop)(target, *arguments)

    return cast(F, run)
