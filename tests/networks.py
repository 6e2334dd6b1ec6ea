"""Small models with random weights, for the tests of the mathematics."""

from dataclasses import dataclass, replace

import numpy as np

from credband.families.network.density import make_density, tile_rows
from credband.families.network.layout import Layout
from credband.families.network.noise import Noise
from credband.families.network.posterior import NetworkPosterior
from credband.families.network.prior import make_prior
from credband.features.encoder import Encoded
from credband.features.inputs import FILLS
from credband.model.ensemble import Ensemble
from credband.model.prediction import Prediction
from credband.observations import Observations
from credband.predictive.likelihoods import LIKELIHOODS, NORMAL, SHAPES
from credband.predictive.transforms import Transform
from credband.recipe import PriorSettings
from tests import reference

STUDENT_T = SHAPES.index(LIKELIHOODS["student_t"].shape)
LEARNED = Noise(NORMAL, 1, 1e-12, 1.0)
FIXED = Noise(NORMAL, 1, 0.25, 0.0)
HEAVY = Noise(STUDENT_T, 1, 0.01, 1.0)
MIXTURE = Noise(NORMAL, 3, 0.01, 1.0)
HEAVY_MIXTURE = Noise(STUDENT_T, 2, 0.01, 1.0)

PLAIN = Transform(20.0, 4.0)
DEFAULT_PRIOR = PriorSettings()
STUDY_PRIOR = PriorSettings(relevance=False, noise="hierarchical")


@dataclass(frozen=True)
class Network:
    mean: tuple
    noise: tuple
    activation: str = "tanh"
    likelihood: Noise = LEARNED
    settings: PriorSettings = DEFAULT_PRIOR
    batches: int = 0

    @property
    def layout(self):
        return Layout(self.mean, self.noise, self.activation, self.batches)

    @property
    def prior(self):
        return make_prior(self.layout, self.settings)

    def table(self, rows, seed=0):
        """Random inputs and targets that float32 holds exactly."""
        values = np.random.default_rng(seed).normal(size=(rows, self.mean[0] + 1))
        values = values.astype(np.float32).astype(float)
        return values[:, 1:], values[:, 0]

    def point(self, seed=0):
        return 0.4 * np.random.default_rng(seed).normal(size=self.prior.parameters)

    def density(self, inputs, y, keep_units=False, **known):
        rows = tile_rows(inputs, Observations.of(y, **known), np.arange(len(y)))
        return make_density(rows, self.layout, self.likelihood, self.prior, keep_units)

    def reference_density(self, x, inputs, y, gradient=None, **known):
        model = self.layout, self.likelihood, self.settings
        return reference.log_density(*model, x, inputs, y, gradient, **known)

    def posterior(self, draws, transform=PLAIN):
        """`draws` is a count of random draws, or the draws themselves."""
        if isinstance(draws, int):
            draws = [self.point(seed) for seed in range(draws)]
        one_chain = np.array([draws], np.float32)
        fills = np.random.default_rng(0).normal(size=(self.mean[0], FILLS)).astype(np.float32)
        return NetworkPosterior(one_chain, self.layout, self.likelihood, transform, fills)


NETWORKS = {
    "default": Network((4, 16, 16, 1), (4, 8, 1)),
    "odd widths": Network((3, 7, 5, 1), (3, 3, 1), settings=STUDY_PRIOR),
    "linear": Network((5, 1), (5, 1)),
    "one unit": Network((1, 1, 1), (0, 1)),
    "deep relu": Network((2, 9, 6, 3, 1), (2, 5, 2, 1), "relu"),
    "constant noise": Network((3, 6, 1), (0, 1), settings=STUDY_PRIOR),
    "fixed noise": Network((3, 5, 5, 1), (1,), "relu", FIXED, PriorSettings(weight_std=5)),
    "own prior": Network(
        (2, 4, 1), (2, 1), settings=PriorSettings(shape=3.5, rate=0.7, bias_std=2, relevance=False)
    ),
    "student t": Network((3, 6, 1), (3, 4, 1), likelihood=HEAVY),
    "mixture": Network((3, 7, 6), (3, 5, 3), likelihood=MIXTURE),
    "student t mixture": Network((2, 5, 4), (0, 2), "relu", HEAVY_MIXTURE, STUDY_PRIOR),
}


def predict(posterior, inputs):
    encoded = Encoded(np.ascontiguousarray(inputs, np.float32), {})
    return Prediction(posterior, encoded)


def humps(locations, scales, likelihood=LEARNED):
    """A posterior whose draws predict these components, on the networks' scale, for any row."""
    draws = [(0, at, -2 * np.log(scale)) for at, scale in zip(locations, scales, strict=True)]
    return Network((1, 1), (0, 1), likelihood=likelihood).posterior(draws)


def network_of(model):
    return next(part.posterior for part in model.ensemble.parts if part.family == "network")


def with_network(model, **changes):
    """The model's network alone, with these fields changed."""
    network = replace(network_of(model), **changes)
    return replace(
        model, ensemble=Ensemble((model.ensemble.lead._replace(weight=1.0, posterior=network),))
    )
