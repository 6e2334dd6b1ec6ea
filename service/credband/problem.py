"""One fit in numbers alone: the encoded rows, and the model to put on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from credband.density import Density, Rows, make_density, tile_rows
from credband.layout import Layout
from credband.likelihoods import Likelihood
from credband.prior import Prior, make_prior
from credband.recipe import Recipe
from credband.splits import Splitter


@dataclass(frozen=True)
class Problem:
    inputs: np.ndarray
    targets: np.ndarray
    splitter: Splitter
    layout: Layout
    likelihood: Likelihood
    recipe: Recipe
    """With every default filled in."""
    given_start: np.ndarray | None = None
    """The mean network's first weights, if the recipe sets them."""

    @property
    def length(self) -> tuple[int, int]:
        """One chain's iterations, and how many draws it keeps."""
        chains, iterations, draws = self.recipe.chains, self.recipe.iterations, self.recipe.draws
        assert chains and iterations and draws
        return iterations, draws // chains

    @cached_property
    def prior(self) -> Prior:
        return make_prior(self.layout, self.recipe.prior)

    @cached_property
    def rows(self) -> Rows:
        """Shuffled, so that any few tiles make a fair mini-batch."""
        order = np.random.default_rng(self.recipe.seed).permutation(len(self.targets))
        return tile_rows(self.inputs, self.targets, order)

    def density(self, chosen: np.ndarray | None = None, keep_units: bool = False) -> Density:
        """A new density, for one thread, on all rows or the chosen ones."""
        rows = self.rows if chosen is None else tile_rows(self.inputs, self.targets, chosen)
        return make_density(rows, self.layout, self.likelihood, self.prior, keep_units)
